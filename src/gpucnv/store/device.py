"""Choosing the device, and keeping compiled kernels between runs."""

import os
import shutil
import subprocess
from typing import Any

import jax
from platformdirs import user_cache_path

from gpucnv.errors import GpucnvError
from gpucnv.store.layout import LEAST_TILE, padded_width

# Larger tiles would outgrow a block's share of the host's memory.
_GPU_TILE, _MOST_GPU_VALUES = 1 << 16, 1 << 22
# Room for eight threads, whose kernels each hold up to 64 arrays of a tile's size.
_CARD_BYTES_PER_VALUE = 8 * 64 * 4


def choose_device(name: str) -> Any:
    """JAX's first GPU or its CPU. "auto" takes a GPU when JAX sees one."""
    if name not in ("auto", "cpu", "gpu"):
        raise GpucnvError(f"The device {name!r} is unknown. Choose auto, cpu or gpu.")
    try:
        return jax.devices(None if name == "auto" else name)[0]
    except RuntimeError as error:
        raise GpucnvError(unused_gpu() or "This machine shows no GPU. Choose the device cpu.") from error


def nvidia_gpus() -> list[str]:
    """The cards that this process may use, as ``CUDA_VISIBLE_DEVICES`` takes them."""
    if not shutil.which("nvidia-smi"):
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card for card in visible.split(",") if card not in ("", "-1")]
    asked = subprocess.run(
        ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True, text=True
    )
    return [] if asked.returncode else asked.stdout.split()


def unused_gpu() -> str | None:
    """What to do about an NVIDIA GPU that JAX does not see."""
    if jax.default_backend() != "cpu" or not nvidia_gpus():
        return None
    if jax.config.jax_platforms == "cpu":  # type: ignore[attr-defined]
        return "This machine has an NVIDIA GPU, but JAX_PLATFORMS keeps JAX off it. Unset that to use it."
    install = f'pip install "jax[cuda12]=={jax.__version__}"'
    return f"This machine has an NVIDIA GPU, but JAX cannot use it. Run: {install}"


def tile_height(device: Any, samples: int) -> int:
    """Probes per kernel call on so many samples: few enough for a CPU's cache, or enough to fill a GPU."""
    if device.platform == "cpu":
        return LEAST_TILE
    values = min(device.memory_stats()["bytes_limit"] // _CARD_BYTES_PER_VALUE, _MOST_GPU_VALUES)
    return min(max(1 << (values // padded_width(samples)).bit_length() - 1, LEAST_TILE), _GPU_TILE)


def regression_values(device: Any) -> int:
    """Likewise, dosages per kernel call."""
    return 1 << (19 if device.platform == "cpu" else 24)


def sampler_windows(device: Any) -> int:
    """Likewise, windows per call of the Gibbs sampler."""
    return 128 if device.platform == "cpu" else 8192


def keep_compiled_kernels() -> None:
    """Use the user's cache folder, unless JAX has been given another."""
    if jax.config.jax_compilation_cache_dir is None:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(user_cache_path("gpucnv") / "jax"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

"""What can be known without a GPU about running on one."""

import importlib
import pkgutil
import re

import jax
import numpy as np
import pandas as pd
import pytest
from jax.extend.core import ClosedJaxpr, Jaxpr
from planted import Planted
from wrapping import is_kernel, wrapped

import gpucnv
from gpucnv.store import device
from gpucnv.store.layout import LEAST_TILE, padded_width

SAMPLES, MOST_SHAPES = 30, 6
# Enough for an optimiser's steps or a sampler's sweeps, and far fewer than a chromosome's probes.
MOST_STEPS = 512


def exercise(folder):
    planted = Planted(samples=SAMPLES, spacing=8000).with_baf().mosaic(0, 1500, 9, 3, 0.3)
    planted.plant(1600, 1620, slice(8), 1).plant(2000, 2030, [7], 3).unbalance(1600, 1620, slice(8), 0.5)
    sheet = pd.DataFrame({"sample": planted.names})
    sheet = sheet.assign(case=np.arange(SAMPLES) % 2, height=planted.rng.normal(size=SAMPLES))
    cohort = planted.cohort(samples=sheet, gc=planted.rng.uniform(0.3, 0.6, len(planted.pos)))
    for methods in (
        {"caller": "cbs", "waves": "loess"},
        {"caller": "cnvmix", "waves": "gc"},
        {"caller": "cnvfinder", "genotyper": "flank"},
        {"caller": "mgvd"},
        {"paper": "park"},
        {"caller": "bayes"},
        {},
    ):
        result = gpucnv.run(cohort, folder / "out", **methods)
    for trait in ("case", "height"):
        gpucnv.associate(result, trait)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Each kernel, with the arguments of one call for each shape that a run of every method gives it."""
    for module in pkgutil.walk_packages(gpucnv.__path__, "gpucnv."):
        if module.name.startswith(("gpucnv.kernels", "gpucnv.methods", "gpucnv.population")):
            importlib.import_module(module.name)
    seen = {}

    def recording(kernel):
        shapes = seen.setdefault(kernel, {})

        def call(*args, **kwargs):
            leaves = jax.tree.leaves((args, kwargs))
            inner = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
            shapes[None if inner else tuple(map(np.shape, leaves))] = args, kwargs
            return kernel(*args, **kwargs)

        return call

    with wrapped(is_kernel, recording):
        exercise(tmp_path_factory.mktemp("gpu"))
    return seen


@pytest.fixture(scope="module")
def outermost(calls):
    """One call of each kernel that is not only called by others."""
    own = {
        kernel: [each for key, each in shapes.items() if key is not None] for kernel, shapes in calls.items()
    }
    return [(kernel, *each[0]) for kernel, each in own.items() if each]


def loop_lengths(jaxpr):
    for equation in jaxpr.eqns:
        if equation.primitive.name == "scan":
            yield equation.params["length"]
        for inner in jax.tree.leaves(equation.params):
            if isinstance(inner, Jaxpr | ClosedJaxpr):
                yield from loop_lengths(inner)


def test_every_kernel_is_met_and_in_few_shapes(calls):
    shapes = {kernel.__name__: len(each) for kernel, each in calls.items()}
    assert [name for name, n in shapes.items() if not 1 <= n <= MOST_SHAPES] == [], str(shapes)


def test_kernels_lower_for_cuda_and_multiply_in_full_precision(outermost):
    products = 0
    for kernel, args, kwargs in outermost:
        text = jax.export.export(kernel, platforms=["cuda"])(*args, **kwargs).mlir_module()
        assert "callback" not in text, kernel.__name__
        # On a CPU these are batches of LAPACK, of which two at once can hang.
        assert "cusolver" not in text, kernel.__name__
        for line in re.findall(r".*stablehlo\.(?:dot_general|convolution).*", text):
            products += 1
            assert "HIGHEST" in line or "f32" not in line, (kernel.__name__, line)
    assert products > 10


def test_no_loop_steps_probe_by_probe_or_sample_by_sample(outermost):
    loops = {
        (kernel.__name__, length)
        for kernel, args, kwargs in outermost
        for length in loop_lengths(kernel.trace(*args, **kwargs).jaxpr)
    }
    per_sample = SAMPLES, padded_width(SAMPLES)
    assert len(loops) > 10
    assert [(name, length) for name, length in loops if length > MOST_STEPS or length in per_sample] == []


def test_a_tile_is_sent_to_the_device_once_in_each_pass(calls):
    later = {"corrected_log2", "channel_flags", "scores_at", "window_evidence", "shape_sums"}
    sent = {
        kernel.__name__: max(
            np.size(leaf) * (not isinstance(leaf, jax.Array))
            for key, arguments in shapes.items()
            if key is not None
            for leaf in jax.tree.leaves(arguments)
        )
        for kernel, shapes in calls.items()
        if kernel.__name__ in later
    }
    assert sent.keys() == later
    assert max(sent.values()) < LEAST_TILE * SAMPLES / 2, sent


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="JAX has a GPU here")
def test_a_gpu_that_jax_cannot_use_is_pointed_out(tmp_path, monkeypatch):
    program = tmp_path / "nvidia-smi"
    program.write_text("#!/bin/sh\necho GPU-first; echo GPU-second\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert device.nvidia_gpus() == ["GPU-first", "GPU-second"]

    cohort = Planted().cohort()
    with pytest.raises(gpucnv.GpucnvError, match="has an NVIDIA GPU"):
        gpucnv.run(cohort, tmp_path / "out", device="gpu")
    assert "has an NVIDIA GPU" in gpucnv.run(cohort, tmp_path / "out").record["notes"][-1]
    assert not gpucnv.run(cohort, tmp_path / "out", device="cpu").record["notes"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert device.unused_gpu() is None

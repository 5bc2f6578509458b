"""Checksummed Zarr arrays, in groups that say what they are."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike, NDArray
from zarr.abc.store import ByteRequest
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import StorePath, WrapperStore

from gpucnv.errors import GpucnvError
from gpucnv.store.places import exists, is_free, place_of, zarr_store

PathLike = str | os.PathLike[str]
Progress = Callable[[str, int, int], None]

TILE_VALUES = 1 << 20
MIN_TILE_PROBES = 4096
MAX_TILE_SAMPLES = 256
_FEW_ROWS = 1024

# The file that marks a run's cache.
CACHE_MARKER = ".made-by-gpucnv"


def tile_shape(n_probes: int, n_samples: int) -> tuple[int, int]:
    """Probes and samples in one chunk: about 4 MiB of float32, or less if that holds the cohort."""
    # Kernels pad every chunk to the first one's width, so the last should be nearly as wide.
    columns = max(-(-n_samples // MAX_TILE_SAMPLES), 1)
    samples = max(n_samples, 1) if columns == 1 else -(-n_samples // (16 * columns)) * 16
    probes = MIN_TILE_PROBES
    while probes < n_probes and 2 * probes * samples <= 1.5 * TILE_VALUES:
        probes *= 2
    return probes, samples


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices of `step` items that cover `length`."""
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]


def evenly(items: NDArray, most: int) -> NDArray:
    """All of them, or so many at even steps."""
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most).round().astype(int)]


def create_array(
    group: zarr.Group,
    name: str,
    shape: tuple[int, ...],
    dims: tuple[str, ...],
    dtype: DTypeLike,
    chunks: tuple[int, ...] | None = None,
    fill_value: Any = None,
) -> zarr.Array:
    """Add an array, of `str` for text. Floats are filled with NaN, and matrices are tiled."""
    is_float = np.dtype(dtype).kind == "f"
    if chunks is None:
        chunks = tile_shape(*shape) if len(shape) == 2 else tuple(max(1, min(n, 1 << 18)) for n in shape)
    return group.create_array(
        name,
        shape=shape,
        dtype=dtype,
        chunks=chunks,
        dimension_names=dims,
        fill_value=np.nan if is_float and fill_value is None else fill_value,
        # Noise does not compress, so floats only get the checksum.
        compressors=[Crc32cCodec()] if is_float else [BloscCodec(cname="lz4"), Crc32cCodec()],
        config={"write_empty_chunks": True},
        overwrite=True,
    )


def open_array(group: zarr.Group, name: str) -> zarr.Array:
    """An array of the group that, like a new one, writes even the chunks that hold only the fill value."""
    try:
        array = zarr.open_array(group.store_path / name, mode="r" if group.read_only else "r+")
    except (OSError, ValueError) as error:
        raise damaged(group.store_path / name, "it cannot be opened") from error
    return array.with_config({"write_empty_chunks": True})


def read_array(array: zarr.Array, selection: Any = Ellipsis) -> NDArray[Any]:
    """Read slices or sorted indices, one per axis. A missing or corrupted chunk is an error."""
    metadata: Any = array.metadata
    strict = StorePath(_EveryChunkRequired(array.store), array.path)
    try:
        return np.asarray(zarr.Array(zarr.AsyncArray(metadata, strict)).oindex[selection])
    except FileNotFoundError as error:
        raise damaged(array.store_path, f"chunk {error} is missing") from error
    except ValueError as error:
        raise damaged(array.store_path, "a chunk does not match its checksum") from error


def read_rows(array: zarr.Array, rows: NDArray[np.integer], *columns: slice) -> NDArray[Any]:
    """Some sorted rows. Zarr picks a few quickly, and slices many more quickly."""
    if len(rows) <= _FEW_ROWS:
        return read_array(array, (rows, *columns))
    by_chunk = np.split(rows, np.flatnonzero(np.diff(rows // array.chunks[0])) + 1)
    return np.concatenate(
        [read_array(array, (slice(each[0], each[-1] + 1), *columns))[each - each[0]] for each in by_chunk]
    )


def create_group(path: Path, kind: str, version: int) -> zarr.Group:
    """Start a store of this kind. `open_group` refuses it until `finish_group` has been called."""
    check_replaceable(path, kind)
    attributes = {"format": f"gpucnv {kind}", "version": version, "finished": False}
    return zarr.create_group(path, overwrite=True, attributes=attributes)


def finish_group(group: zarr.Group, **attributes: Any) -> None:
    """Mark a store as complete, and add these attributes."""
    group.update_attributes({**attributes, "finished": True})


def open_group(path: Path, kind: str, version: int) -> zarr.Group:
    """Open, read-only, a finished store of this kind and of at most this format version."""
    group = _group_of_kind(path, kind)
    if group is None:
        problem = f"is not a gpucnv {kind} store" if exists(path) else "does not exist"
        raise GpucnvError(f"{path} {problem}. Check the path.")
    found: Any = group.attrs["version"]
    if found > version:
        raise GpucnvError(
            f"{path} was written by a newer gpucnv (format version {found}; this one reads up to {version}). "
            "Upgrade gpucnv."
        )
    if not group.attrs.get("finished"):
        raise GpucnvError(f"{path} is unfinished: the command that wrote it was interrupted. Run it again.")
    return group


def is_store(path: Path, kind: str) -> bool:
    """Whether gpucnv wrote a store of this kind here, finished or not."""
    return _group_of_kind(path, kind) is not None


def is_finished(path: Path, kind: str) -> bool:
    group = _group_of_kind(path, kind)
    return group is not None and bool(group.attrs.get("finished"))


def check_replaceable(path: Path, kind: str) -> None:
    """Refuse a path that holds anything but an empty folder or a store of this kind."""
    if not is_store(path, kind) and not is_free(path):
        raise GpucnvError(
            f"{path} exists and is not a gpucnv {kind} store, so it is not replaced. Choose another path."
        )


def damaged(where: StorePath | Path, problem: str) -> GpucnvError:
    """The error for stored data that cannot be read. A cache goes whole, or its done markers would remain."""
    path = place_of(where) if isinstance(where, StorePath) else where
    cache = next((folder for folder in path.parents if exists(folder / CACHE_MARKER)), None)
    fix = f"the cache {cache} and run again" if cache else "the store and make it again from its inputs"
    return GpucnvError(f"{path} is damaged: {problem}. Delete {fix}.")


def _group_of_kind(path: Path, kind: str) -> zarr.Group | None:
    try:
        group = zarr.open_group(zarr_store(path), mode="r", zarr_format=3, use_consolidated=False)
    except (OSError, ValueError):
        return None
    return group if group.attrs.get("format") == f"gpucnv {kind}" else None


class _EveryChunkRequired(WrapperStore):
    """Zarr reads a missing chunk as the fill value, which would pass for data."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer:
        chunk = await super().get(key, prototype, byte_range)
        if chunk is None:
            raise FileNotFoundError(key)
        return chunk

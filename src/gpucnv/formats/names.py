"""A column of probe names that lies on disk, since millions of them outweigh all else about the probes."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api.extensions import ExtensionArray, ExtensionDtype

from gpucnv.store.arrays import spans

# The most probes that are worked on at once.
PART_PROBES = 1 << 20
TEXT = pd.StringDtype("pyarrow")

_LONG_TEXT = pa.large_string()
_ODD = np.uint64(0x9E3779B97F4A7C15)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def parts(length: int) -> list[slice]:
    return spans(length, PART_PROBES)


class NameFiles:
    """Names in a file for each batch. A mapped page counts as memory, so one file is mapped at a time."""

    def __init__(self, scratch: Path | None) -> None:
        self._folder, self._edges = Path(tempfile.mkdtemp(prefix="gpucnv-", dir=scratch)), [0]
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def append(self, names: pd.Series) -> None:
        batch = pa.record_batch({"name": one_array(names)})
        with pa.ipc.new_file(str(self._folder / str(self._edges[-1])), batch.schema) as file:
            file.write(batch)
        self._edges.append(self._edges[-1] + len(batch))

    def column(self, rows: range | None = None) -> ExtensionArray:
        """Some or all of the names: as ordinary text, if they are no more than a part."""
        rows = range(self._edges[-1]) if rows is None else rows
        if len(rows) > PART_PROBES:
            return NamesOnDisk(self, rows)
        return self.read(np.arange(rows.start, rows.stop, rows.step))

    def read(self, rows: NDArray[np.integer]) -> ExtensionArray:
        order = None if (rows[1:] >= rows[:-1]).all() else np.argsort(rows)
        names = pa.chunked_array(self._read_ascending(rows if order is None else rows[order]), _LONG_TEXT)
        if order is not None:
            back = np.empty_like(order)
            back[order] = np.arange(len(order))
            names = names.take(back)
        return pd.arrays.ArrowStringArray(names)

    def _read_ascending(self, rows: NDArray[np.integer]) -> Iterator[pa.Array]:
        cuts = pairwise(np.searchsorted(rows, self._edges))
        for first, (low, high) in zip(self._edges[:-1], cuts, strict=True):
            if low < high:
                with pa.memory_map(str(self._folder / str(first))) as file:
                    yield pa.ipc.open_file(file).get_batch(0)[0].take(rows[low:high] - first)


class _OnDisk(ExtensionDtype):
    name, type = "names on disk", str


class NamesOnDisk(ExtensionArray):
    """Just enough of a pandas array to sit in a DataFrame of probes.

    Rows that are taken, and slices no longer than a part, come back as ordinary text.
    """

    dtype = _OnDisk()

    def __init__(self, files: NameFiles, rows: range) -> None:
        self._files, self._rows = files, rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, key: Any) -> Any:
        return self._files.column(self._rows[key]) if isinstance(key, slice) else self.take([key])[0]

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> Any:
        rows = np.asarray(indices, np.intp)
        if ((rows < 0) | (rows >= len(self))).any():
            raise IndexError("names on disk are taken by rows from 0 to their length")
        return self._files.read(self._rows.start + self._rows.step * rows)

    def copy(self) -> Self:
        return self

    def equals(self, other: Any) -> bool:
        return len(self) == len(other) and all(self[part].equals(other[part]) for part in parts(len(self)))


def matching(names: pd.Series, pattern: str) -> Iterator[NDArray[np.bool_]]:
    """Whether each name begins with a regular expression, a part at a time."""
    return (names.iloc[part].str.match(pattern).to_numpy(bool) for part in parts(len(names)))


def hashed(names: pd.Series) -> NDArray[np.uint64]:
    """A number for each name, made eight bytes at a time. Different names may share one."""
    text = one_array(names)
    offsets = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1, 8 * text.offset)
    padded = text.buffers()[2][: offsets[-1]].to_pybytes() + bytes(8)
    words = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    hashes, at, left = np.zeros(len(text), np.uint64), offsets[:-1], np.diff(offsets)
    rows = np.arange(len(text))
    while len(rows):
        hashes[rows] = mixed(hashes[rows] ^ words[at] & _FIRST_BYTES[np.minimum(left, 8)])
        longer = left > 8
        rows, at, left = rows[longer], at[longer] + 8, left[longer] - 8
    return hashes


def mixed(numbers: NDArray[np.integer]) -> NDArray[np.uint64]:
    """Spreads regular numbers, such as the starts of bins, evenly over all remainders."""
    product = numbers.astype(np.uint64) * _ODD
    return product ^ product >> np.uint64(32)


def one_array(names: pd.Series, kind: pa.DataType = _LONG_TEXT) -> pa.Array:
    """pandas may hold its text in several chunks."""
    text = pa.array(names, kind)
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text

"""Values parked in the order they were read, until the probes' order is known."""

import uuid
from abc import ABC, abstractmethod
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.store.arrays import MAX_TILE_SAMPLES, spans

# How much of a file is mapped into memory at once.
WINDOW_VALUES = 1 << 24
_FEW_COLUMNS = 32
_TOO_FEW_TO_MAP = 1 << 16


class Values(ABC):
    """A matrix of `length` rows and `width` columns, which is best read in bands of `band` columns."""

    length: int
    width: int
    band: int

    def take(self, rows: NDArray[np.integer], columns: slice | None = None) -> NDArray[np.float32]:
        first, stop, _ = (columns or slice(None)).indices(self.width)
        windows = spans(self.length, max(1, WINDOW_VALUES // min(self.band, self.width)))
        edges = [first, *range(first - first % self.band + self.band, stop, self.band), stop]
        if len(windows) == 1 and len(edges) == 2:
            return self._pick(windows[0], rows, slice(first, stop))
        values = np.empty((len(rows), stop - first), np.float32, _order(self.band))
        for window in windows:
            (inside,) = np.nonzero((rows >= window.start) & (rows < window.stop))
            if not len(inside):
                continue
            targets = slice(None) if len(inside) == len(rows) else inside
            for low, high in pairwise(edges):
                picked = self._pick(window, rows[inside] - window.start, slice(low, high))
                values[targets, low - first : high - first] = picked
        return values

    @abstractmethod
    def _pick(self, window: slice, rows: NDArray[np.integer], columns: slice) -> NDArray[np.float32]:
        """Some rows of a window, counted from its first, in some columns of one band."""


class Spool(Values):
    """A matrix that grows by rows, kept as a file per band of columns."""

    def __init__(self, scratch: Path, width: int) -> None:
        self.length, self.width, self.band = 0, width, min(width, MAX_TILE_SAMPLES)
        self._path = new_file(scratch)

    def append(self, values: NDArray[np.float32]) -> None:
        for band in spans(self.width, self.band):
            with self._file(band.start).open("ab") as file:
                file.write(np.ascontiguousarray(values[:, band], np.float32).data)
        self.length += len(values)

    def _pick(self, window: slice, rows: NDArray[np.integer], columns: slice) -> NDArray[np.float32]:
        first = columns.start - columns.start % self.band
        shape = window.stop - window.start, min(self.band, self.width - first)
        offset = 4 * window.start * shape[1]
        with self._file(first).open("rb") as file:
            if shape[0] * shape[1] <= _TOO_FEW_TO_MAP:
                values = np.fromfile(file, np.float32, shape[0] * shape[1], offset=offset).reshape(shape)
            else:
                values = np.asarray(np.memmap(file, np.float32, "r", offset, shape))
        return values.take(rows, axis=0)[:, columns.start - first : columns.stop - first]

    def _file(self, first_column: int) -> Path:
        return self._path.with_suffix(f".{first_column}")


class Grid(Values):
    """A matrix of known size that is filled cell by cell, kept as a file with one column after another."""

    def __init__(self, scratch: Path, length: int, width: int) -> None:
        self.length, self.width = length, width
        self.band = min(max(1, WINDOW_VALUES // length), MAX_TILE_SAMPLES)
        self._path = new_file(scratch)
        # Written out, since a full disk would end the process while a mapped page is filled.
        with self._path.open("wb") as file:
            for cells in spans(length * width, 1 << 20):
                file.write(np.full(cells.stop - cells.start, np.nan, np.float32).data)

    def put(self, rows: NDArray[np.integer], columns: NDArray[np.integer], values: NDArray) -> None:
        """Fill some cells. A NaN leaves its cell as it is."""
        given = slice(None) if not np.isnan(values).any() else ~np.isnan(values)
        cells = columns[given] * np.int64(self.length) + rows[given]
        np.asarray(np.memmap(self._path, np.float32, "r+"))[cells] = values[given]

    def count_values(self) -> NDArray[np.intp]:
        """How many of each column's cells are filled."""
        with self._path.open("rb") as file:
            sizes = ((band.stop - band.start) * self.length for band in spans(self.width, self.band))
            bands = (np.fromfile(file, np.float32, size).reshape(-1, self.length) for size in sizes)
            return np.concatenate([self.length - np.isnan(band).sum(axis=1) for band in bands])

    def _pick(self, window: slice, rows: NDArray[np.integer], columns: slice) -> NDArray[np.float32]:
        mapped = np.asarray(np.memmap(self._path, np.float32, "r", shape=(self.width, self.length)))
        return mapped[columns, window].take(rows, axis=1).T


class RowMap:
    """For each of the cohort's probes, its row in one file, or -1. On disk, since there may be thousands."""

    def __init__(self, scratch: Path, rows: NDArray[np.integer]) -> None:
        self._path = new_file(scratch).with_suffix(".npy")
        # The extra -1 answers for all probes that later files add.
        np.save(self._path, np.concatenate([rows, [-1]], dtype=np.int32))

    def held(self) -> NDArray[np.intp]:
        """The probes that the file has."""
        return np.flatnonzero(np.load(self._path, mmap_mode="r") >= 0)

    def __getitem__(self, probes: NDArray[np.integer]) -> NDArray[np.int32]:
        return np.asarray(np.load(self._path, mmap_mode="r")).take(probes, mode="clip")


class _Part(NamedTuple):
    values: Values
    rows: RowMap
    columns: NDArray[np.intp]
    least: int
    most: int


class JoinedValues:
    """Matrices put together by the cohort's probes and samples. What none of them holds is NaN."""

    def __init__(self) -> None:
        self.parts: list[_Part] = []

    def add(self, values: Values, rows: RowMap, columns: NDArray[np.intp]) -> None:
        """`columns` has the cohort's column for each of the matrix's, or -1."""
        self.parts.append(_Part(values, rows, columns, int(columns.min()), int(columns.max())))

    def take(self, probes: NDArray[np.integer], columns: slice) -> NDArray[np.float32]:
        shape = len(probes), columns.stop - columns.start
        joined = np.full(shape, np.nan, np.float32, _order(self.parts[0].values.band))
        row_map = None
        for part in self.parts:
            if part.least >= columns.stop or part.most < columns.start:
                continue
            if part.rows is not row_map:
                row_map, rows = part.rows, part.rows[probes]
                held = slice(None) if rows.min() >= 0 else np.flatnonzero(rows >= 0)
                rows = rows[held]
            (own,) = np.nonzero((part.columns >= columns.start) & (part.columns < columns.stop))
            if not len(rows) or not len(own):
                continue
            targets = part.columns[own] - columns.start
            # Runs of columns that are neighbours on both sides are copied together.
            cuts = np.flatnonzero((np.diff(own) != 1) | (np.diff(targets) != 1)) + 1
            for first, last in zip([0, *cuts], [*cuts - 1, len(own) - 1], strict=True):
                values = part.values.take(rows, slice(int(own[first]), int(own[last]) + 1))
                joined[held, targets[first] : targets[last] + 1] = values
        return joined


def new_file(scratch: Path) -> Path:
    return scratch / uuid.uuid4().hex


def _order(band: int) -> Literal["C", "F"]:
    """The layout in which to gather bands of this width."""
    return "F" if band < _FEW_COLUMNS else "C"

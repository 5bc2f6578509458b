"""Values parked on disk in the order they were read, until the probes' order is known."""

import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpucnv.store.arrays import MAX_TILE_SAMPLES, spans

# How much of a file is mapped into memory at once.
WINDOW_VALUES = 1 << 24


class Spool:
    """A matrix that grows by rows, kept as a file per band of columns."""

    def __init__(self, scratch: Path, width: int) -> None:
        self.width = width
        self.length = 0
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._bands = spans(width, MAX_TILE_SAMPLES)

    def append(self, values: NDArray[np.float32]) -> None:
        for band in self._bands:
            with self._file(band).open("ab") as file:
                file.write(np.ascontiguousarray(values[:, band]).data)
        self.length += len(values)

    def take(self, rows: NDArray[np.integer]) -> NDArray[np.float32]:
        values = np.empty((len(rows), self.width), np.float32)
        self.copy_to(values, rows, 0)
        return values

    def copy_to(self, target: NDArray[np.float32], rows: NDArray[np.integer], first_column: int) -> None:
        """Copy the rows that are not -1 to a target that starts at this column, perhaps a negative one."""
        for band in self._bands:
            low, high = max(band.start, first_column), min(band.stop, first_column + target.shape[1])
            if low >= high:
                continue
            width = band.stop - band.start
            for window in spans(self.length, max(1, WINDOW_VALUES // width)):
                (inside,) = np.nonzero((rows >= window.start) & (rows < window.stop))
                if len(inside):
                    shape = window.stop - window.start, width
                    mapped = np.memmap(self._file(band), np.float32, "r", 4 * window.start * width, shape)
                    values = mapped[rows[inside] - window.start, low - band.start : high - band.start]
                    target[inside, low - first_column : high - first_column] = values

    def _file(self, band: slice) -> Path:
        return self._folder / str(band.start)


class RowMap:
    """For each of the cohort's probes, its row in one file, or -1. On disk, since there may be thousands."""

    def __init__(self, scratch: Path, rows: NDArray[np.integer]) -> None:
        self._path = Path(tempfile.mkdtemp(dir=scratch)) / "rows.npy"
        # The extra -1 answers for all probes that later files add.
        np.save(self._path, np.concatenate([rows, [-1]], dtype=np.int32))

    def __getitem__(self, probes: NDArray[np.intp]) -> NDArray[np.int32]:
        return np.asarray(np.load(self._path, mmap_mode="r")).take(probes, mode="clip")


class JoinedSpools:
    """Spools side by side, read by the cohort's probes. What none of them holds is NaN."""

    def __init__(self) -> None:
        self.parts: list[tuple[Spool, RowMap, int]] = []

    def add(self, spool: Spool, rows: RowMap, first_column: int) -> None:
        self.parts.append((spool, rows, first_column))

    def take(self, probes: NDArray[np.intp], columns: slice) -> NDArray[np.float32]:
        values = np.full((len(probes), columns.stop - columns.start), np.nan, np.float32)
        for spool, rows, first in self.parts:
            if first < columns.stop and first + spool.width > columns.start:
                spool.copy_to(values, rows[probes], columns.start - first)
        return values

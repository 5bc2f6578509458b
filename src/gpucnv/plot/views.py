"""The signal under a track, read a block at a time so that memory does not grow with the probes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind
from gpucnv.plot.places import CALLED, track_of_probes
from gpucnv.plot.tracks import Track
from gpucnv.store.arrays import read_array
from gpucnv.store.result import Result
from gpucnv.store.signal import StoredSignal

_BLOCK_VALUES, _BLOCK_PROBES = 1 << 21, 1 << 18
_PROBES_IN_A_BIN = 10


class Layers(NamedTuple):
    """(probes, samples) in log2, also for read depth."""

    raw: NDArray
    corrected: NDArray
    wave: NDArray


@dataclass(frozen=True)
class View:
    stored: StoredSignal
    track: Track
    rows: slice

    @classmethod
    def of(cls, result: Result, region: str | None, kinds: Collection[Kind] = CALLED) -> Self:
        stored = result.stored_signal()
        cohort, track = stored.cohort, track_of_probes(result, stored.cohort, region, kinds)
        if region is None:
            return cls(
                stored, track, slice(cohort.contig(track.names[0]).first, cohort.contig(track.names[-1]).stop)
            )
        rows = cohort.rows(track.names[0], int(track.start[0]), int(track.end[0]))
        if rows.start == rows.stop:
            raise GpucnvError(f"There are no probes in {region}. Choose a wider region.")
        return cls(stored, track, rows)

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start

    def blocks(self, samples: int) -> Iterator[slice]:
        """Of whole chunks, so that none is read twice."""
        chunk = self.stored.corrected.chunks[0]
        height = chunk * max(min(_BLOCK_VALUES // samples, _BLOCK_PROBES) // chunk, 1)
        for first in range(self.rows.start // chunk * chunk, self.rows.stop, height):
            yield slice(max(first, self.rows.start), min(first + height, self.rows.stop))

    def x(self, rows: slice) -> NDArray:
        """The middle of each probe; NaN on a chromosome that the track skips."""
        cohort = self.stored.cohort
        origins = pd.Series(self.track.origin, self.track.names).reindex(cohort.names).to_numpy()
        middle = (read_array(cohort.start, rows) + read_array(cohort.end, rows)) / 2
        return middle + origins[cohort.contig_of(np.arange(rows.start, rows.stop))]

    def layers(self, rows: slice, columns: NDArray[np.intp]) -> Layers:
        raw, corrected, wave = self.stored.read(rows, columns)
        return Layers(raw if self.stored.library is None else corrected + wave, corrected, wave)

    def bin_count(self, most: int) -> int:
        return int(np.clip(len(self) // _PROBES_IN_A_BIN, 1, most))

    def bins(self, x: NDArray, count: int) -> NDArray[np.intp]:
        """Which of so many equal parts of the track each lies in, or -1."""
        low, high = self.track.limits
        return np.nan_to_num(((x - low) / (high - low) * count).clip(0, count - 1), nan=-1).astype(np.intp)


class BinMeans:
    """The means of some columns in bins, over rows that arrive in blocks. Bin -1 is thrown away."""

    def __init__(self, bins: int, columns: int) -> None:
        self._sums, self._counts = np.zeros((2, bins + 1, columns))

    def add(self, bins: NDArray[np.intp], values: NDArray) -> None:
        first, present = np.flatnonzero(np.diff(bins, prepend=-2)), np.isfinite(values)
        np.add.at(self._sums, bins[first], np.add.reduceat(np.where(present, values, 0), first))
        np.add.at(self._counts, bins[first], np.add.reduceat(present, first, dtype=np.int32))

    def means(self) -> NDArray:
        return (self._sums / np.where(self._counts, self._counts, np.nan))[:-1]

"""Many samples' chromosomes in one array, without their missing values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.store.strips import Strip

# No caller looks further than this along a series.
_GAP = 10


@dataclass(frozen=True)
class Series:
    """`flat` holds each series' `length` values from its `first` place on, with NaN around them."""

    flat: NDArray[np.float32]
    first: NDArray[np.int64]
    length: NDArray[np.int64]
    _dropped_before: NDArray[np.int64]

    @classmethod
    def of(cls, parts: Sequence[NDArray]) -> Self:
        """A series for each column of each (probes, samples) part, in that order."""
        columns = [column for part in parts for column in np.ascontiguousarray(part.T)]
        flat = np.full(sum(len(column) + _GAP for column in columns) + _GAP, np.nan, np.float32)
        edges, dropped = [_GAP], []
        for column in columns:
            missing = np.isnan(column)
            gaps = np.flatnonzero(missing)
            flat[edges[-1] : edges[-1] + len(column) - len(gaps)] = column[~missing] if len(gaps) else column
            dropped.append(edges[-1] + gaps - np.arange(len(gaps)))
            edges.append(edges[-1] + len(column) - len(gaps) + _GAP)
        return cls(flat[: edges[-1]], np.array(edges[:-1]), np.diff(edges) - _GAP, np.concatenate(dropped))

    def __iter__(self) -> Iterator[NDArray]:
        return (self.flat[first : first + n] for first, n in zip(self.first, self.length, strict=True))

    def row(self, series: NDArray, at: NDArray) -> NDArray:
        """Which of its column's probes each series' value at this index was."""
        first = self.first[series]
        return (
            at
            + self._dropped_before.searchsorted(first + at, "right")
            - self._dropped_before.searchsorted(first)
        )


@dataclass(frozen=True)
class SampleSeries(Series):
    """The series of a strip, with each one's `sample` and its chromosome's first row, `origin`."""

    sample: NDArray[np.int64]
    origin: NDArray[np.int64]

    @classmethod
    def of_strip(cls, strip: Strip, values: NDArray) -> Self:
        chromosomes, parts = zip(*strip.each(values), strict=True)
        samples = np.arange(strip.columns.start, strip.columns.stop)
        firsts = [each.first for each in chromosomes]
        labels = np.tile(samples, len(parts)), np.repeat(firsts, len(samples))
        return cls(*vars(Series.of(parts)).values(), *labels)  # type: ignore[call-arg]

    def table(self, first: NDArray, stop: NDArray) -> pd.DataFrame:
        """``sample first stop`` in the cohort's rows, from places in `flat`."""
        which = self.first.searchsorted(first, "right") - 1
        first, last = (
            self.origin[which] + self.row(which, at - self.first[which]) for at in (first, stop - 1)
        )
        return pd.DataFrame({"sample": self.sample[which], "first": first, "stop": last + 1})

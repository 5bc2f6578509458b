"""Cutting series into overlapping windows, and making calls of what the windows say of their own rows."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges
from gpucnv.methods.series import Series


class Frames(NamedTuple):
    """Each window's `series` and its `rows` from `first` on, in the flat array.

    It answers for those from `own_first` to `own_stop`, which lie at least half an overlap from its ends.
    """

    series: NDArray
    first: NDArray
    rows: NDArray
    own_first: NDArray
    own_stop: NDArray

    @classmethod
    def of(cls, series: Series, window: int, overlap: int) -> Self:
        """As few evenly spread windows as cover each series."""
        counts = np.where(
            series.length > 1, np.maximum(-((overlap - series.length) // (window - overlap)), 1), 0
        )
        which, rank = expand_ranges(0 * counts, counts)
        origin, length, last = series.first[which], series.length[which], counts[which] - 1
        rows = np.minimum(length, window)
        before, first, after = (
            origin + (rank + by) * (length - rows) // np.maximum(last, 1) for by in (-1, 0, 1)
        )
        own_first = np.where(rank == 0, first, (before + first + rows) // 2)
        return cls(
            which, first, rows, own_first, np.where(rank == last, first + rows, (first + after + rows) // 2)
        )

    def values(self, flat: NDArray, window: int) -> NDArray:
        row = np.arange(window)
        return np.where(row < self.rows[:, None], flat.take(self.first[:, None] + row, mode="clip"), np.nan)

    def write(self, flat: NDArray, values: NDArray) -> None:
        """Put the own rows of (windows, rows) values into a flat array."""
        window, place = expand_ranges(self.own_first, self.own_stop)
        flat[place] = values[window, place - self.first[window]]


def runs(sign: NDArray) -> tuple[NDArray, NDArray]:
    """The first and stop places of each run of -1 or of 1, in an array that starts and ends with 0."""
    changes = np.flatnonzero(sign[1:] != sign[:-1]) + 1
    first, stop = changes[:-1], changes[1:]
    return first[sign[first] != 0], stop[sign[first] != 0]

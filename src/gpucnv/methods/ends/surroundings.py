"""The probes around an interval's two ends, as a window of fixed size, and the way back from it to bases."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers
from gpucnv.methods.bayes.draws import QUANTILES
from gpucnv.methods.steps import ENDS
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Layout

INTERVALS = [f"{end}_{label}" for end in ("start", "end") for label in QUANTILES]
# How many probes an end may move: at first, and if its interval then comes within the margin of that.
_FIRST_REACH, FURTHEST_REACH, _MARGIN = 31, 255, 4


@dataclass(frozen=True)
class Surroundings:
    """A window's slots each hold one of the probes from `low` to `high`, but the middle one holds the rest.

    An end may move by `reach`, and not past the `floor` or the `ceiling`.
    """

    reach: int
    first: Integers
    stop: Integers
    floor: Integers
    ceiling: Integers

    @classmethod
    def of(cls, intervals: pd.DataFrame, reach: int) -> Self:
        return cls(reach, *intervals[[*ENDS, "floor", "ceiling"]].to_numpy(np.int64).T)

    @cached_property
    def low(self) -> Integers:
        return np.maximum(self.first - self.reach, self.floor)

    @cached_property
    def high(self) -> Integers:
        return np.minimum(self.stop + self.reach, self.ceiling)

    @cached_property
    def skipped(self) -> Integers:
        """The probes in the middle slot, beyond its first."""
        return np.maximum(self.high - self.low - self.size, 0)

    @property
    def size(self) -> int:
        return 4 * self.reach + 1

    @property
    def middle(self) -> int:
        return 2 * self.reach

    @property
    def slots(self) -> Integers:
        """How many of its slots each window uses."""
        return self.high - self.low - self.skipped

    def row(self, slot: Integers, window: Integers | slice = slice(None)) -> Integers:
        """The first probe in a slot."""
        return self.low[window] + slot + self.skipped[window] * (slot > self.middle)

    def inside(self, row: Integers, window: Integers) -> NDArray[np.bool_]:
        return (row >= self.first[window]) & (row < self.stop[window])

    def by_slot(self, window: Integers, slot: Integers, values: NDArray) -> NDArray:
        """(windows, slots) sums."""
        shape = len(self.first), self.size
        return np.bincount(window * self.size + slot, values, np.prod(shape)).reshape(shape)

    def ranges(self) -> tuple[tuple[Integers, Integers], tuple[Integers, Integers]]:
        """The least and most edge for a start, and for a stop. What they bound must overlap the interval."""
        long = self.skipped > 0
        last_start = np.where(long, self.middle, self.stop - 1 - self.low)
        first_stop = np.where(long, self.middle, self.first - self.low) + 1
        return (0 * self.low, last_start), (first_stop, self.slots)

    def in_rows(self, edges: pd.DataFrame) -> pd.DataFrame:
        """From edges such as ``start_low`` to rows, with whether an interval is ``cramped`` by the window.

        An end whose median is so cramped lies beyond the window, and is NaN.
        """
        ((_, last_start), (first_stop, _)), long = self.ranges(), self.skipped > 0
        roomy = {
            "start": (_MARGIN * (self.low > self.floor), last_start - _MARGIN * long),
            "stop": (first_stop + _MARGIN * long, self.slots - _MARGIN * (self.high < self.ceiling)),
        }
        edges, cramped = edges.copy(), np.zeros(len(edges), bool)
        for end, (least, most) in roomy.items():
            names = [f"{end}_{label}" for label in QUANTILES]
            slots = edges[names].to_numpy().T
            outside = (slots < least) | (slots > most)
            edges[names] = np.where(outside[0], np.nan, self.row(slots)).T
            cramped |= outside.any(axis=0)
        return edges.assign(cramped=cramped)


def within_chromosomes(intervals: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Add the ``floor`` and ``ceiling`` of each one's chromosome, or of the part that has one ploidy."""
    firsts, stops = np.reshape([each[:2] for each in layout.chromosomes()], (-1, 2)).T
    chromosome = firsts.searchsorted(intervals["first"], "right") - 1
    # Another tool's call may run on into a pseudoautosomal region.
    return intervals.assign(
        floor=firsts[chromosome], ceiling=np.maximum(stops[chromosome], intervals["stop"])
    )


def widening(place: Callable[[pd.Index, int], pd.DataFrame], index: pd.Index) -> pd.DataFrame:
    """Place all ends within a short reach, then the ``cramped`` ones within a longer. `place` takes both."""
    placed = place(index, _FIRST_REACH)
    again = index[placed["cramped"].reindex(index, fill_value=False)]
    return pd.concat([placed.drop(again), place(again, FURTHEST_REACH)]) if len(again) else placed


def in_bases(placed: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """The `INTERVALS`, from rows. A true end may lie anywhere between two probes, or within a long one."""
    return _starts(placed, cohort).join(_ends(placed, cohort), how="outer").astype("Int64")


def _starts(placed: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    rows = placed[["start_median", "start_low", "start_high"]].dropna().astype(np.int64)
    median, earliest, latest = rows.to_numpy().T
    previous = _beside(earliest, -1, cohort)
    starts, ends = _places(cohort, median, earliest, previous, latest)
    low = np.where(previous == earliest, 0, np.minimum(starts[2] + 1, starts[1]))
    return rows.assign(start_median=starts[0], start_low=low, start_high=np.maximum(ends[3] - 1, starts[0]))


def _ends(placed: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    rows = placed[["stop_median", "stop_low", "stop_high"]].dropna().astype(np.int64)
    median, earliest, latest = rows.to_numpy().T - 1
    starts, ends = _places(cohort, median, earliest, latest, _beside(latest, 1, cohort))
    low, high = np.minimum(starts[1] + 1, ends[0]), np.max([ends[0], ends[2], ends[3] - 1], axis=0)
    return pd.DataFrame({"end_median": ends[0], "end_low": low, "end_high": high}, rows.index)


def _beside(rows: Integers, step: int, cohort: Cohort) -> Integers:
    """Each probe's neighbour on its chromosome, or else itself."""
    other = (rows + step).clip(0, cohort.n_probes - 1)
    return np.where(cohort.contig_of(other) == cohort.contig_of(rows), other, rows)


def _places(cohort: Cohort, *rows: Integers) -> tuple[Integers, Integers]:
    """The probes' starts and their ends, each with a row for each of these arrays."""
    start, end = cohort.edges(np.concatenate(rows), np.concatenate(rows) + 1)
    return start.reshape(len(rows), -1), end.reshape(len(rows), -1)

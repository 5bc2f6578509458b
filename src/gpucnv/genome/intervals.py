"""Vectorised operations on half-open intervals.

Every interval belongs to a group, such as a chromosome or a sample's chromosome, and meets only
intervals of the same group. Groups are labels of any kind; integers are the quickest.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]

# Groups are laid end to end on one axis, this far apart: longer than any chromosome.
CONTIG_SPAN = 1 << 36
POSITION_LIMIT = CONTIG_SPAN // 2


def overlapping_pairs(
    group_a: ArrayLike,
    start_a: ArrayLike,
    end_a: ArrayLike,
    group_b: ArrayLike,
    start_b: ArrayLike,
    end_b: ArrayLike,
) -> tuple[Integers, Integers]:
    """Indices into a and b of every pair that shares a position, ordered by a and then b.

    Neither side need be sorted. Intervals that only touch, and empty ones, overlap nothing.
    """
    origin_a, origin_b = _origins(group_a, group_b)
    start_a, end_a = _on_axis(origin_a, start_a), _on_axis(origin_a, end_a)
    start_b, end_b = _on_axis(origin_b, start_b), _on_axis(origin_b, end_b)
    # Of two intervals that overlap, one starts inside the other. Equal starts are counted once.
    outer_a, inner_b = _points_within(start_a, end_a, start_b)
    outer_b, inner_a = _points_within(start_b + 1, end_b, start_a)
    a, b = np.concatenate([outer_a, inner_a]), np.concatenate([inner_b, outer_b])
    solid = (end_a > start_a)[a] & (end_b > start_b)[b]
    a, b = a[solid], b[solid]
    order = np.lexsort((b, a))
    return a[order], b[order]


def overlapping_rows(
    a: Integers, b: Integers, group_a: ArrayLike = 0, group_b: ArrayLike = 0
) -> tuple[Integers, Integers]:
    """`overlapping_pairs` of two (intervals, 2) arrays, by default all of one group."""
    group_a, group_b = np.broadcast_to(group_a, len(a)), np.broadcast_to(group_b, len(b))
    return overlapping_pairs(group_a, a[:, 0], a[:, 1], group_b, b[:, 0], b[:, 1])


def covered_length(group: ArrayLike, start: ArrayLike, end: ArrayLike) -> int:
    """How many positions lie in at least one interval, summed over the groups."""
    (origin,) = _origins(group)
    return int(np.diff(merge_rows(np.column_stack([_on_axis(origin, start), _on_axis(origin, end)]))).sum())


def probe_ranges(
    group: ArrayLike, start: ArrayLike, end: ArrayLike, probe_group: ArrayLike, probe_position: ArrayLike
) -> tuple[Integers, Integers]:
    """Each interval as a half-open range of ranks among the probes, sorted by group and position.

    Groups rank in order of first appearance, so for a cohort's sorted probes the ranks are rows.
    """
    probe_origin, origin = _origins(probe_group, group)
    positions = np.sort(_on_axis(probe_origin, probe_position))
    first, stop = (np.searchsorted(positions, _on_axis(origin, edge)) for edge in (start, end))
    return first, stop


def expand_ranges(first: Integers, stop: Integers) -> tuple[Integers, Integers]:
    """Every integer of every range, as (index of the range, integer)."""
    lengths = np.maximum(stop - first, 0)
    owner = np.repeat(np.arange(len(first)), lengths)
    return owner, np.arange(len(owner)) + (first - (np.cumsum(lengths) - lengths))[owner]


def place_names(intervals: pd.DataFrame) -> pd.Series:
    """``chrom_start_end``."""
    return intervals["chrom"].astype(str).str.cat(intervals[["start", "end"]].astype(str), sep="_")


def numbered_names(intervals: pd.DataFrame) -> pd.Series:
    """`place_names`, with ``_2`` for the second of the same place, and so on."""
    names = place_names(intervals)
    again = names.groupby(names).cumcount()
    return names.mask(again > 0, names + "_" + (again + 1).astype(str))


def distinct_rows(rows: NDArray[np.integer]) -> tuple[Integers, Integers]:
    """The distinct rows of a matrix in order, and each row's index among them.

    Sorting one number at a time is many times quicker than `np.unique`, which compares rows as bytes.
    """
    order = np.argsort(rows[:, 0])
    earlier = rows[:, 0][order].astype(np.int64)
    rank = _ranks(earlier)
    for column in rows.T[1:]:
        # Against the column before, ends become lengths, and small enough to share a number with a rank.
        values = column[order] - earlier
        values -= values.min(initial=0)
        if (int(values.max(initial=0)) + 1) * len(rows) >= 1 << 63:
            values = np.unique(values, return_inverse=True)[1]
        values += rank * (values.max(initial=0) + 1)
        within = np.argsort(values, kind="stable")
        order, rank = order[within], _ranks(values[within])
        earlier = column[order].astype(np.int64)
    index = np.empty(len(rows), np.int64)
    index[order] = rank
    return rows.take(order[np.diff(rank, prepend=-1) > 0], axis=0).astype(np.int64, copy=False), index


def best_of_each(group: NDArray[np.integer], *merits: NDArray) -> Integers:
    """For each group in ascending order, the row with the most of the first merit, then of the next."""
    rows = np.argsort(group)
    first = np.flatnonzero(np.diff(group[rows], prepend=-1))
    best, sizes = rows[first], np.diff(first, append=len(rows))
    # Most groups have one row.
    rows, contested = rows[np.repeat(sizes > 1, sizes)], sizes > 1
    for merit in (*merits, None):
        first = np.flatnonzero(np.diff(group[rows], prepend=-1))
        values = -rows if merit is None else np.nan_to_num(merit[rows], nan=-np.inf)
        rows = rows[values == np.maximum.reduceat(values, first).repeat(np.diff(first, append=len(rows)))]
    best[contested] = rows
    return best


def merge_rows(ends: Integers) -> Integers:
    """The union of (intervals, 2) `ends`, in order. Intervals that only touch stay apart."""
    start, end = ends[np.argsort(ends[:, 0])].T
    reach = np.maximum.accumulate(end)
    opens = start >= np.r_[start[:1], reach[:-1]]
    return np.column_stack([start[opens], reach[np.roll(opens, -1)]])


def _ranks(ordered: Integers) -> Integers:
    return np.cumsum(np.diff(ordered, prepend=ordered[:1]) > 0)


def _points_within(start: Integers, end: Integers, points: Integers) -> tuple[Integers, Integers]:
    order = np.argsort(points)
    ordered = points[order]
    interval, rank = expand_ranges(np.searchsorted(ordered, start), np.searchsorted(ordered, end))
    return interval, order[rank]


def _origins(*groups: ArrayLike) -> list[Integers]:
    labels = [np.asarray(group) for group in groups]
    # An empty list is an array of floats, which must not decide the type of the others.
    codes, _ = pd.factorize(np.concatenate([each for each in labels if len(each)] or labels))
    return np.split(
        codes.astype(np.int64) * CONTIG_SPAN, np.cumsum([len(each) for each in labels[:-1]], dtype=int)
    )


def _on_axis(origin: Integers, position: ArrayLike) -> Integers:
    return origin + np.asarray(position, dtype=np.int64)

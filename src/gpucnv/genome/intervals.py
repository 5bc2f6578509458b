"""Vectorised operations on half-open intervals.

Every interval belongs to a group, such as a chromosome or a sample's chromosome, and meets only
intervals of the same group. Groups are labels of any kind; integers are the quickest.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]

# Groups are laid end to end on one axis, this far apart: longer than any chromosome.
_GROUP_SPAN = 1 << 36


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


def overlapping_rows(a: Integers, b: Integers) -> tuple[Integers, Integers]:
    """`overlapping_pairs` of two (intervals, 2) arrays that all belong to one group."""
    return overlapping_pairs(np.zeros(len(a)), a[:, 0], a[:, 1], np.zeros(len(b)), b[:, 0], b[:, 1])


def shared_rows(a: Integers, b: Integers) -> tuple[Integers, Integers, Integers]:
    """`overlapping_rows`, and how many positions each pair has in common."""
    i, j = overlapping_rows(a, b)
    return i, j, np.minimum(a[i, 1], b[j, 1]) - np.maximum(a[i, 0], b[j, 0])


def covered_length(group: ArrayLike, start: ArrayLike, end: ArrayLike) -> int:
    """How many positions lie in at least one interval, summed over the groups."""
    (origin,) = _origins(group)
    start, end = _on_axis(origin, start), _on_axis(origin, end)
    order = np.argsort(start)
    start, end = start[order], end[order]
    start[1:] = np.maximum(start[1:], np.maximum.accumulate(end)[:-1])
    return int(np.maximum(end - start, 0).sum())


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
        codes.astype(np.int64) * _GROUP_SPAN, np.cumsum([len(each) for each in labels[:-1]], dtype=int)
    )


def _on_axis(origin: Integers, position: ArrayLike) -> Integers:
    return origin + np.asarray(position, dtype=np.int64)

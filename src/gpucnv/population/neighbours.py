"""Finding the intervals that are nearly alike, without trying every pair. All are (intervals, 2) ends."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, best_of_each, distinct_rows, expand_ranges, overlapping_rows
from gpucnv.store.arrays import spans
from gpucnv.store.threads import on_cores

# From intervals, how often each occurs, and the pairs that are alike: the one that leads each one's group.
Rule = Callable[[Integers, Integers, Integers, Integers], Integers]

# Lengths fall into classes, each this many bits wide on an axis of its own.
_CLASSES_PER_DOUBLING, _CLASS_BITS = 2, 56
# Past so many neighbours of one interval, or of all together, close ones are taken for the same.
MOST_NEIGHBOURS, MOST_IN_ALL, _FEW_NEIGHBOURS = 4000, 60_000_000, 40
# In turn, ends are rounded to these parts of the length.
_FINENESS = (128, 32, 16, 8, 4)
_AT_ONCE = 1 << 17
ROUNDING = 1e-9


def shared_length(a: Integers, b: Integers) -> Integers:
    """Row by row."""
    return (np.minimum(a[:, 1], b[:, 1]) - np.maximum(a[:, 0], b[:, 0])).clip(0)


def reciprocal_overlap(a: Integers, b: Integers) -> NDArray[np.float64]:
    """Row by row, the share of the longer that is in both."""
    return shared_length(a, b) / np.maximum(a[:, 1] - a[:, 0], b[:, 1] - b[:, 0]).clip(1)


def alike_pairs(a: Integers, b: Integers, overlap: float) -> tuple[Integers, Integers]:
    """Rows of the pairs with at least this reciprocal overlap, which is above 0."""
    (i, j), (j_later, i_later) = _followers(a, b, overlap), _followers(b, a, overlap)
    later = a[i_later, 0] > b[j_later, 0]
    return np.r_[i, i_later[later]], np.r_[j, j_later[later]]


def covering_pairs(a: Integers, b: Integers, cover: float) -> tuple[Integers, Integers]:
    """Rows of the pairs in which `a` holds some of `b`, and at least this share of it, ordered by `a`."""
    order, found = np.argsort(b.sum(axis=1)), [np.empty((2, 0), int)]
    middles = b.sum(axis=1)[order]
    for some in spans(len(a), _AT_ONCE):
        if cover >= 0.5:  # Then it holds the middle, which is far quicker to search for.
            low, high = middles.searchsorted(2 * a[some, 0]), middles.searchsorted(2 * a[some, 1], "right")
            i, rank = expand_ranges(low, high)
            j = order[rank]
        else:
            i, j = overlapping_rows(a[some], b)
        enough = shared_length(a[some][i], b[j]) >= np.maximum(cover * np.diff(b)[j, 0], 1)
        found.append(np.stack([i[enough] + some.start, j[enough]]))
    i, j = np.concatenate(found, axis=1)
    return i, j


def group_alike(ends: Integers, copies: Integers, overlap: float, rule: Rule) -> Integers:
    """Apply a rule that links only pairs with this overlap, to distinct intervals in order."""
    kept, stand_in, crowd = _thinned(ends, copies, overlap)
    ends, copies = ends[kept], np.bincount(stand_in, copies, len(kept)).astype(int)

    def apply(part: slice) -> Integers:
        one, other = _followers(ends[part], ends[part], overlap)
        ordered = one < other
        return part.start + rule(ends[part], copies[part], one[ordered], other[ordered])

    return kept[np.concatenate(list(on_cores(apply, _independent_parts(ends, crowd, overlap))))[stand_in]]


def _length_class(length: NDArray) -> Integers:
    return (np.log2(np.maximum(length, 1)) * _CLASSES_PER_DOUBLING).astype(np.int64)


def _slack(ends: Integers, overlap: float) -> Integers:
    """How much later than each an interval that is alike can start."""
    return (np.diff(ends)[:, 0] * (1 - overlap + ROUNDING)).astype(np.int64)


def _by_class(ends: Integers) -> tuple[Integers, Integers]:
    key = (_length_class(np.diff(ends)[:, 0]) << _CLASS_BITS) + ends[:, 0]
    order = np.argsort(key, kind="stable")
    return order, key[order]


def _followers(a: Integers, b: Integers, overlap: float) -> tuple[Integers, Integers]:
    """The pairs that are alike, and in which `b` starts no earlier than `a`."""
    (order, keys), found = _by_class(b), [np.empty((2, 0), int)]
    length, slack, least = np.diff(a)[:, 0], _slack(a, overlap), overlap - ROUNDING
    for some in spans(len(a), _AT_ONCE):
        row, size = expand_ranges(
            _length_class(length[some] * least), _length_class(length[some] / least) + 1
        )
        row += some.start
        low = (size << _CLASS_BITS) + a[row, 0]
        window, rank = expand_ranges(keys.searchsorted(low), keys.searchsorted(low + slack[row], "right"))
        i, j = row[window], order[rank]
        alike = reciprocal_overlap(a.take(i, axis=0), b.take(j, axis=0)) >= least
        found.append(np.stack([i[alike], j[alike]]))
    i, j = np.concatenate(found, axis=1)
    return i, j


def _crowding(ends: Integers, overlap: float) -> Integers:
    """For each interval, how many of about its length start near it."""
    (order, keys), crowd = _by_class(ends), np.empty(len(ends), int)
    slack = _slack(ends, overlap)[order]
    crowd[order] = keys.searchsorted(keys + slack, "right") - keys.searchsorted(keys - slack)
    return crowd


def _thinned(ends: Integers, copies: Integers, overlap: float) -> tuple[Integers, Integers, Integers]:
    """The rows that are kept, which of those stands for each interval, and the crowding that is left."""
    kept, stand_in, crowd = np.arange(len(ends)), np.arange(len(ends)), _crowding(ends, overlap)
    for fineness in _FINENESS:
        crowded = np.flatnonzero(crowd > (_FEW_NEIGHBOURS if crowd.sum() > MOST_IN_ALL else MOST_NEIGHBOURS))
        if not len(crowded):
            break
        cells = ends[kept[crowded]]
        bits = np.log2(np.diff(cells) / fineness).clip(0).astype(np.int64)
        # The lowest bit that is set keeps cells of different sizes apart.
        cell = distinct_rows((cells >> bits << bits) * 2 + (1 << bits))[1]
        target = np.arange(len(kept))
        target[crowded] = crowded[best_of_each(cell, np.bincount(stand_in, copies)[crowded])][cell]
        stays = target == np.arange(len(kept))
        kept, stand_in = kept[stays], (np.cumsum(stays) - 1)[target][stand_in]
        crowd = _crowding(ends[kept], overlap)
    return kept, stand_in, crowd


def _independent_parts(ends: Integers, crowd: Integers, overlap: float) -> Iterator[slice]:
    """Runs of intervals of which none is like one of another run, each with few enough pairs."""
    reach = np.maximum.accumulate(ends[:, 0] + _slack(ends, overlap))
    cuts = np.flatnonzero(ends[1:, 0] > reach[:-1]) + 1
    cuts = cuts[np.diff(np.cumsum(crowd)[cuts - 1] // _AT_ONCE, prepend=0) > 0]
    return (slice(*rows) for rows in pairwise([0, *cuts.tolist(), len(ends)]))

"""Rules that turn the calls of many samples into shared regions. Intervals lie on one axis."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, shared_rows


def reciprocal_overlaps(a: Integers, b: Integers) -> tuple[Integers, Integers, NDArray[np.float64]]:
    """The overlapping pairs of two (intervals, 2) arrays, and the share of the longer that is in both."""
    i, j, shared = shared_rows(a, b)
    return i, j, shared / np.maximum(np.diff(a)[i, 0], np.diff(b)[j, 0])


def reciprocal_groups(ends: Integers, overlap: float) -> tuple[Integers, Integers]:
    """The (groups, 2) intervals that stand for (intervals, 2) `ends`, and each interval's group.

    The interval that agrees best with the rest takes all that overlap it reciprocally; then the best
    of those left does the same. So no chain of overlaps can join two intervals that are unlike.
    """
    distinct, position, copies = np.unique(ends, axis=0, return_inverse=True, return_counts=True)
    one, other, share = reciprocal_overlaps(distinct, distinct)
    alike = share >= overlap
    one, other, share = one[alike], other[alike], share[alike]
    edges = np.searchsorted(one, np.arange(len(distinct) + 1))
    support = np.bincount(one, share * copies[other], len(distinct))
    leader = np.where(np.diff(edges) == 1, np.arange(len(distinct)), -1)
    best_first = np.argsort(-support, kind="stable")
    for index in best_first[leader[best_first] < 0]:
        if leader[index] < 0:
            near = other[edges[index] : edges[index + 1]]
            leader[near[leader[near] < 0]] = index
    leaders, group = np.unique(leader, return_inverse=True)
    return distinct[leaders], group[position.ravel()]


def closest_regions(ends: Integers, regions: Integers, overlap: float = 0) -> Integers:
    """For each interval, the region with the highest reciprocal overlap; -1 if none reaches `overlap`."""
    interval, region, share = reciprocal_overlaps(ends, regions)
    ranked = np.lexsort((-share, interval))
    best = ranked[np.unique(interval[ranked], return_index=True)[1]]
    closest = np.full(len(ends), -1)
    closest[interval[best]] = np.where(share[best] >= overlap, region[best], -1)
    return closest

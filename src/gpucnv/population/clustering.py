"""Grouping calls that are one variant: about a typical call, or hierarchically (CLUSTER, Teo et al. 2010)."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, best_of_each, distinct_rows, expand_ranges, overlapping_rows
from gpucnv.population.neighbours import ROUNDING, alike_pairs, group_alike, reciprocal_overlap, shared_length

LINKAGES = ("complete", "average", "single")


def jaccard(a: Integers, b: Integers) -> NDArray[np.float64]:
    """Row by row, the share of the positions in either interval that are in both."""
    return shared_length(a, b) / (np.maximum(a[:, 1], b[:, 1]) - np.minimum(a[:, 0], b[:, 0]))


def reciprocal_groups(ends: Integers, overlap: float) -> tuple[Integers, Integers]:
    """The (groups, 2) intervals that stand for (intervals, 2) `ends`, and each interval's group.

    The interval that agrees best with the rest takes all that overlap it reciprocally; then the best
    of those left does the same. So no chain of overlaps can join two intervals that are unlike.
    """
    distinct, position = distinct_rows(ends)
    leader = group_alike(distinct, np.bincount(position), overlap, _follow_leaders)
    leaders, group = np.unique(leader, return_inverse=True)
    return distinct[leaders], group[position]


def closest_regions(ends: Integers, regions: Integers, overlap: float = 0) -> Integers:
    """For each interval, the region with the highest reciprocal overlap; -1 if none reaches `overlap`."""
    distinct, position = distinct_rows(ends)
    pairs = alike_pairs(distinct, regions, overlap) if overlap else overlapping_rows(distinct, regions)
    interval, region = pairs
    best = best_of_each(interval, reciprocal_overlap(distinct[interval], regions[region]), -region)
    closest = np.full(len(distinct), -1)
    closest[interval[best]] = region[best]
    return closest[position]


def cluster(ends: Integers, copies: Integers, similarity: float, linkage: str) -> Integers:
    """Number the clusters of distinct intervals in order, which occur so many times each.

    They are those of a dendrogram of all occurrences, cut where Jaccard's index is `similarity`.
    """
    rule = partial(_agglomerate, least=similarity - ROUNDING, linkage=linkage)
    return np.unique(group_alike(ends, copies, similarity, rule), return_inverse=True)[1]


def _follow_leaders(ends: Integers, copies: Integers, one: Integers, other: Integers) -> Integers:
    everyone = np.arange(len(ends))
    one, other = np.r_[one, other, everyone], np.r_[other, one, everyone]
    support = np.bincount(one, reciprocal_overlap(ends[one], ends[other]) * copies[other])
    edges, other = np.r_[0, np.bincount(one).cumsum()], other[np.argsort(one, kind="stable")]
    leader = np.where(np.diff(edges) == 1, everyone, -1)
    best_first = np.argsort(-support.round(9), kind="stable")
    for index in best_first[leader[best_first] < 0].tolist():
        if leader[index] < 0:
            near = other[edges[index] : edges[index + 1]]
            leader[near[leader[near] < 0]] = index
    return leader


def _agglomerate(
    ends: Integers, copies: Integers, a: Integers, b: Integers, least: float, linkage: str
) -> Integers:
    """Join all clusters that are each other's closest, until none is close enough.

    With these linkages a union is never closer to a third cluster than its closer part was. So the
    order of joining does not matter, and a pair that is too far apart can be forgotten.
    """
    n, similar = len(ends), jaccard(ends.take(a, axis=0), ends.take(b, axis=0))
    leader, size = np.arange(n), copies.astype(float)
    # Ties are settled by lot, since by position a regular chain would take a round for each link.
    lot = (ends.view(np.uint64) * np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)).sum(axis=1)
    while (close := similar >= least).any():
        a, b, similar = a[close], b[close], similar[close]
        target = np.arange(n)
        if linkage == "single":
            np.minimum.at(target, b, a)
            while (target != (target := target[target])).any():
                pass
        else:
            joined = _mutually_best(a, b, similar, n)
            joined = joined[_mutually_best(a[joined], b[joined], lot[a[joined]] ^ lot[b[joined]], n)]
            target[b[joined]] = a[joined]
        leader, parts, weight = target[leader], np.bincount(target, minlength=n), size[a] * size[b]
        a, b, size = target[a], target[b], np.bincount(target, size, n)

        pair = np.minimum(a, b) * n + np.maximum(a, b)
        order = np.flatnonzero(a != b)
        order = order[np.argsort(pair[order])]
        first = np.flatnonzero(np.diff(pair[order], prepend=-1))
        a, b = np.divmod(pair[order[first]], n)
        all_close = np.diff(first, append=len(order)) == parts[a] * parts[b]
        if linkage == "single":
            similar = np.ones(len(a))
        elif linkage == "complete":
            similar = np.minimum.reduceat(similar[order], first) * all_close
        else:
            similar = np.add.reduceat((similar * weight)[order], first)
            similar[~all_close] = _total_jaccard(ends, copies, leader, a[~all_close], b[~all_close])
            similar /= size[a] * size[b]
    return leader


def _mutually_best(a: Integers, b: Integers, merit: NDArray, n: int) -> Integers:
    """The pairs that have the most merit of all that either of their members is in."""
    most = np.zeros(n, merit.dtype)
    np.maximum.at(most, a, merit)
    np.maximum.at(most, b, merit)
    return np.flatnonzero((merit == most[a]) & (merit == most[b]))


def _total_jaccard(ends: Integers, copies: Integers, leader: Integers, a: Integers, b: Integers) -> NDArray:
    """Summed over every occurrence in one cluster and every one in the other."""
    members, edges = np.argsort(leader), np.r_[0, np.bincount(leader, minlength=len(ends)).cumsum()]
    pair, i = expand_ranges(edges[a], edges[a + 1])
    row, j = expand_ranges(edges[b[pair]], edges[b[pair] + 1])
    i, j = members[i[row]], members[j]
    return np.bincount(pair[row], jaccard(ends[i], ends[j]) * copies[i] * copies[j], len(a))

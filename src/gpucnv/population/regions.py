"""Rules that turn the calls of many samples into regions that do not overlap.

Calls and regions are (intervals, 2) ends on one axis. No region crosses one of the `breaks`.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtrc

from gpucnv.genome.intervals import CONTIG_SPAN, Integers, distinct_rows, expand_ranges, merge_rows


class Pile(NamedTuple):
    """The calls' total weight, which is `height` from each of the `edges` to the next.

    Weights are whole multiples of a `unit`, so that they add up exactly and cancel to exactly 0.
    """

    edges: Integers
    height: NDArray[np.float64]
    unit: float

    @classmethod
    def of(cls, ends: Integers, sample: Integers, weight: NDArray, breaks: Integers) -> Self:
        """Where a sample's calls overlap, only the heaviest counts."""
        unit = 10.0 ** math.ceil(math.log10(max(weight.sum(), 1e-100) / 2**50))
        ends, weight = _heaviest_layer(ends, sample, np.round(weight / unit))
        edges, at = distinct_rows(np.r_[ends.ravel(), breaks][:, None])
        first, stop = at[: ends.size].reshape(-1, 2).T
        steps = np.bincount(first, weight, len(edges)) - np.bincount(stop, weight, len(edges))
        return cls(edges[:, 0], np.cumsum(steps)[:-1], unit)

    def percentile(self, percent: float, length: int) -> float:
        """Of the height at all `length` positions, zeros included, interpolated as NumPy does."""
        covered = np.flatnonzero(self.height)
        covered = covered[np.argsort(self.height[covered])]
        counts, heights = np.diff(self.edges)[covered], np.r_[0, self.height[covered]]
        rank = max(length - 1, 0) * percent / 100
        below = np.cumsum(np.r_[max(length, 1) - counts.sum(), counts])
        low, high = heights[np.searchsorted(below, [math.floor(rank), math.ceil(rank)], "right")]
        return float(low + (high - low) * (rank % 1)) * self.unit

    def runs(self, least: float, breaks: Integers) -> Integers:
        """The longest runs in which the height is at least this, and above 0."""
        high = np.flatnonzero(self.height >= max(round(least / self.unit), 1))
        opens = (np.diff(high, prepend=-2) > 1) | np.isin(self.edges[high], breaks)
        return np.column_stack([self.edges[high[opens]], self.edges[high[np.roll(opens, -1)] + 1]])


def poisson_degree(breakpoints: int, markers: int, alpha: float) -> int:
    """The least number of breakpoints at a marker that chance gives any marker with probability `alpha`."""
    mean = breakpoints / markers
    degree = np.arange(1, mean + 20 * math.sqrt(mean) + 100, dtype=int)
    return int(degree[np.argmax(pdtrc(degree - 1, mean) < alpha / markers)])


def graph_edges(ends: Integers, markers: NDArray, lone_span: int) -> Integers:
    """The calls that stay in the breakpoint graph: all but long ones that occur once."""
    position = distinct_rows(ends)[1]
    return ends[(np.bincount(position)[position] > 1) | (markers < lone_span)]


def graph_regions(ends: Integers, degree: int) -> Integers:
    """The spans of the components with a marker of this degree, where each call joins its end markers."""
    from scipy.sparse import coo_array, csgraph  # Most runs can do without its tenth of a second.

    markers, vertex = distinct_rows((ends - np.arange(2)).reshape(-1, 1))
    n, links = len(markers), distinct_rows(vertex.reshape(-1, 2))[0]
    graph = coo_array((np.ones(len(links), bool), tuple(links.T.astype(np.int32))), shape=(n, n))
    component = csgraph.connected_components(graph, directed=False)[1]
    first, last = np.full(n, n), np.zeros(n, int)
    np.minimum.at(first, component, np.arange(n))
    np.maximum.at(last, component, np.arange(n))
    kept = np.unique(component[np.bincount(vertex, minlength=n) >= degree])
    return merge_rows(np.column_stack([markers[first[kept], 0], markers[last[kept], 0] + 1]))


def pieces_within(ends: Integers, regions: Integers) -> tuple[Integers, Integers, Integers]:
    """For each call in each region that it overlaps: the call, the region, and the call's ends there."""
    low, high = regions[:, 1].searchsorted(ends[:, 0], "right"), regions[:, 0].searchsorted(ends[:, 1])
    call, region = expand_ranges(low, np.where(ends[:, 1] > ends[:, 0], high, low))
    return call, region, ends[call].clip(regions[region, :1], regions[region, 1:])


def _heaviest_layer(ends: Integers, sample: Integers, weight: NDArray) -> tuple[Integers, NDArray]:
    """The same calls, with those of one sample that overlap cut into pieces that do not."""
    places, rank = distinct_rows(ends.reshape(-1, 1))
    own = rank.reshape(-1, 2) + sample[:, None].astype(np.int64) * CONTIG_SPAN
    order = np.argsort(own[:, 0], kind="stable")
    follows = own[order[1:], 0] < np.maximum.accumulate(own[order, 1])[:-1]
    tangled = np.zeros(len(ends), bool)
    tangled[order[1:][follows]] = tangled[order[:-1][follows]] = True

    cuts, at = np.unique(own[tangled], return_inverse=True)
    call, piece = expand_ranges(*at.reshape(-1, 2).T)
    heaviest = np.zeros(len(cuts))
    np.maximum.at(heaviest, piece, weight[tangled][call])
    piece = np.flatnonzero(heaviest)
    pieces = places[cuts[np.column_stack([piece, piece + 1])] % CONTIG_SPAN, 0]
    return np.r_[ends[~tangled], pieces], np.r_[weight[~tangled], heaviest[piece]]

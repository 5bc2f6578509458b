"""Whether a piece's best arc is more than chance, and which of its two cuts stand.

These are DNAcopy's tests, but nearly all its permutations are replaced by their saddlepoint approximation,
from each piece's own values. So heavy tails count as they do there.
"""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.arc_tails import SHORT_ARC, arc_widths, leading_share, long_arc_tail
from gpucnv.kernels.arcs import Arcs
from gpucnv.kernels.saddlepoint import sum_tails
from gpucnv.methods.cbs.searching import find_arcs
from gpucnv.store.blocks import in_batches, take

# In longer pieces, DNAcopy permutes for short arcs only.
_MOST_PERMUTED = 200
# Statistics that need no test, if they are over enough values.
_SURE_SPLIT, _SURE_CUT, _SURE_WIDTH = 7.0, 5.0, 10
# A piece is permuted if it has this few values, a tie has this share of alpha, and p is this close in logs.
_FEW, _COARSE, _CLOSE = 64, 0.05, 0.7
# In rounds, until the count is so many SDs from what alpha would give.
_ROUND, _PERMUTATIONS, _DECIDED, _TIE = 512, 4096, 1.7, 0.9999
_BINS, _VALUES_PER_LANE = 64, 1 << 12
_log_factorial = np.vectorize(lambda n: math.lgamma(n + 1), otypes=[float])


class _Sides(NamedTuple):
    """A range of the values, cut in two: the `width` of the smaller side, and sums of squares."""

    first: NDArray
    n: NDArray
    width: NDArray
    between: NDArray
    total: NDArray
    lowest: NDArray
    highest: NDArray

    @property
    def t(self) -> NDArray:
        within = np.where(self.total <= self.between + 1e-4, 1, self.total - self.between)
        return np.sqrt(self.between * (self.n - 2) / within)

    @property
    def z(self) -> NDArray:
        return np.sqrt(self.between * (self.n - 1) / np.maximum(self.total, 1e-30))

    @property
    def same_draw(self) -> NDArray:
        """The chance of drawing just the smaller side's values again."""
        return np.exp(
            _log_factorial(self.width) + _log_factorial(self.n - self.width) - _log_factorial(self.n)
        )


@dataclass(frozen=True)
class Judge:
    alpha: float
    min_width: int

    def standing(
        self, flat: NDArray, first: NDArray, n: NDArray, arcs: Arcs, budget: int
    ) -> tuple[NDArray, NDArray]:
        """Whether the low and the high cut of each piece's arc stand."""
        sums, totals = arcs.sums.astype(float), arcs.totals.astype(float)
        sizes = np.column_stack([arcs.low, arcs.high - arcs.low, n - arcs.high])
        width = np.minimum(sizes[:, 1], n - sizes[:, 1])
        whole = _Sides(
            first, n, width, arcs.squares.astype(float), totals.sum(axis=1), arcs.lowest, arcs.highest
        )
        splits = self._splits(flat, whole, budget)

        tested = np.flatnonzero(splits & (arcs.low > 0))
        cuts = []
        for start, pair in ((first, slice(0, 2)), (first + arcs.low, slice(1, 3))):
            size, level = sizes[tested, pair], sums[tested, pair]
            of_mean = level.sum(axis=1) ** 2 / size.sum(axis=1)
            between = np.maximum((level**2 / size).sum(axis=1) - of_mean, 0)
            total = totals[tested, pair].sum(axis=1) - of_mean
            cuts.append(
                (
                    start[tested],
                    size.sum(axis=1),
                    size.min(axis=1),
                    between,
                    total,
                    arcs.lowest[tested],
                    arcs.highest[tested],
                )
            )
        low, high = np.zeros(len(n), bool), splits
        both = _Sides(*map(np.concatenate, zip(*cuts, strict=True)))
        low[tested], high[tested] = np.split(self._differ(flat, both, budget), 2)
        return low, high

    def _splits(self, flat: NDArray, arcs: _Sides, budget: int) -> NDArray[np.bool_]:
        splits = (arcs.t >= _SURE_SPLIT) & (arcs.width >= _SURE_WIDTH)
        at = np.flatnonzero(~splits & (arcs.t > _least_t(self.alpha)[np.minimum(arcs.n, _MOST_PERMUTED) - 1]))
        n = arcs.n[at]
        long = np.where(n > _MOST_PERMUTED, long_arc_tail(arcs.t[at], np.maximum(n, _MOST_PERMUTED)), 0)
        at, long = at[long <= self.alpha], long[long <= self.alpha]
        if len(at):
            arcs = take(arcs, at)
            width, count = arc_widths(
                arcs.n, self.min_width, np.where(arcs.n > _MOST_PERMUTED, SHORT_ARC, arcs.n // 2)
            )
            tail, variance = _tails(flat, arcs, width, budget)
            clumps = (count * tail * leading_share(arcs.t, arcs.z, variance, width, arcs.n)).sum(axis=(0, 1))
            tie = arcs.n * arcs.same_draw
            p = _with_ties(long - np.expm1(-clumps), tie)
            # A few values make too few distinct arcs for a smooth tail, so there a close call is permuted.
            coarse = (
                (arcs.n <= _FEW)
                & (tie > _COARSE * self.alpha)
                & (np.abs(np.log(p / self.alpha + 1e-9)) < _CLOSE)
            )
            for index in np.flatnonzero(coarse):
                p[index] = self._permuted(
                    flat[arcs.first[index] :][: arcs.n[index]], arcs.between[index], budget
                )
            splits[at] = p <= self.alpha
        return splits

    def _permuted(self, values: NDArray, squares: float, budget: int) -> float:
        """The same permutations for every piece, so that no result depends on what else is in the run."""
        rng, n, as_good = np.random.default_rng(0), np.full(_ROUND, len(values)), 0
        for done in range(_ROUND, _PERMUTATIONS + 1, _ROUND):
            permuted = np.pad(rng.permuted(np.tile(values, (_ROUND, 1)), axis=1).ravel(), (0, 2 * _FEW))
            as_good += (
                find_arcs(permuted, n.cumsum() - n, n, self.min_width, budget).squares >= _TIE * squares
            ).sum()
            if abs(as_good - self.alpha * done) > _DECIDED * math.sqrt(self.alpha * done):
                break
        return as_good / done

    def _differ(self, flat: NDArray, sides: _Sides, budget: int) -> NDArray[np.bool_]:
        """The two-sided test of the means on either side of one cut."""
        possible = (sides.width > 1) & (sides.same_draw <= self.alpha) & (sides.z > 0.5)
        sure = (sides.t > _SURE_CUT) & (sides.width >= _SURE_WIDTH)
        differ = possible & (sure | (sides.z**2 * self.alpha >= 1))  # The latter is Chebyshev's bound.
        if len(at := np.flatnonzero(possible & ~differ)):
            sides = take(sides, at)
            tail = _tails(flat, sides, sides.width[None], budget)[0].sum(axis=(0, 1))
            differ[at] = _with_ties(tail, sides.same_draw) <= self.alpha
        return differ


def _with_ties(tail: NDArray, tie: NDArray) -> NDArray:
    """A saddlepoint counts only half the chance of a tie, and no p-value is less than all of it."""
    return np.maximum(tail + tie / 2, tie)


@cache
def _least_t(alpha: float) -> NDArray:
    """By the number of values: a piece's arcs are worth more than that many separate tests."""
    return np.array([-NormalDist().inv_cdf(alpha / (2 * n)) for n in range(1, _MOST_PERMUTED + 1)])


def _tails(flat: NDArray, sides: _Sides, width: NDArray, budget: int) -> tuple[NDArray, NDArray]:
    """`sum_tails` at each range's own z."""
    counts = np.empty((len(sides.n), _BINS), np.float32)
    scale = (_BINS - 1) / (sides.highest - sides.lowest)
    zero = sides.lowest - 0.5 / scale
    for row, (first, n) in enumerate(zip(sides.first.tolist(), sides.n.tolist(), strict=True)):
        bins = ((flat[first : first + n] - zero[row]) * scale[row]).astype(np.intp)
        counts[row] = np.bincount(bins, minlength=_BINS)[:_BINS]

    def lanes_last(*batch: NDArray) -> list[NDArray]:
        return [np.asarray(each).T for each in sum_tails(*(each.T for each in batch))]

    per_range = (each.astype(np.float32) for each in (counts, width.T, (sides.z + 0 * width).T))
    tail, variance = in_batches(lanes_last, budget // _VALUES_PER_LANE, tuple(per_range))
    return tail.T, variance.T

"""Whether a piece's best arc is more than chance, and which of its two cuts stand."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.arc_tails import SHORT_ARC, long_arc_tail, short_arc_tail, sum_tails
from gpucnv.kernels.arcs import EVERY_ARC, best_arcs

_MOST_PERMUTED = 200
_NO_SPLIT, _SURE_SPLIT, _SURE_CUT, _SURE_WIDTH = 0.1, 7.0, 5.0, 10
_TIE = 0.99999
_BATCH, _SHORTEST = 128, 32
# Permuting stops once the count is this many SDs from what a p-value of alpha would give.
_ACCEPT_SDS, _REJECT_SDS = 2.3, 4.0


def arc_shape(n: int, budget: int = 0) -> tuple[int, int]:
    """The shape that `best_arcs` takes for pieces of `n` values. Short ones are batched like permutations."""
    length = max(1 << (n - 1).bit_length(), _SHORTEST)
    return _BATCH if length <= EVERY_ARC else max(budget // (4 * length), 1), length * 3 // 2


@dataclass(frozen=True)
class Judge:
    alpha: float
    permutations: int
    min_width: int

    def cuts(self, pieces: list[NDArray], low: NDArray, high: NDArray, squares: NDArray) -> list[list[int]]:
        """For centred pieces and their best arcs, the cuts that stand."""
        n = np.array([len(each) for each in pieces])
        total = np.array([np.einsum("i,i", each, each, dtype=float) for each in pieces])
        t = np.sqrt(squares * (n - 2) / np.where(total <= squares + 1e-4, 1, total - squares))
        width = np.minimum(high - low, n - high + low)
        sure = (t >= _SURE_SPLIT) & (width >= _SURE_WIDTH)
        # The tail formula falls again toward a t of zero, where no arc is significant.
        long = np.where(n > _MOST_PERMUTED, long_arc_tail(np.maximum(t, 2), np.maximum(n, _MOST_PERMUTED)), 0)
        cuts: list[list[int]] = [[] for _ in pieces]
        for at in np.flatnonzero((t > _NO_SPLIT) & (sure | (long <= self.alpha))):
            if sure[at] or self._splits(pieces[at], squares[at] * _TIE, int(width[at]), long[at]):
                cuts[at] = self._standing(pieces[at], int(low[at]), int(high[at]))
        return cuts

    def _splits(self, centred: NDArray, squares: float, width: int, long_tail: float) -> bool:
        n = len(centred)
        if n > _MOST_PERMUTED:
            return short_arc_tail(centred, squares, self.min_width) + long_tail <= self.alpha
        # This many permutations keep the arc's own values together.
        if n / math.comb(n, width) > 2 * self.alpha:
            return False

        def as_good(permuted: NDArray) -> int:
            sums = np.cumsum(permuted, axis=1).take(np.arange(-1, arc_shape(n)[1] - 1), axis=1, mode="wrap")
            return int(
                (
                    np.asarray(best_arcs(sums, np.full(_BATCH, n, np.int32), self.min_width)[2]) >= squares
                ).sum()
            )

        return self._is_rare(centred, n, as_good)

    def _standing(self, centred: NDArray, low: int, high: int) -> list[int]:
        if low == 0:
            return [high]
        return [low] * self._differ(centred[:high], low) + [high] * self._differ(centred[low:], high - low)

    def _differ(self, values: NDArray, cut: int) -> bool:
        """The two-sided permutation test of the means on either side of a cut."""
        n, width = len(values), min(cut, len(values) - cut)
        if width == 1:
            return False
        centred = values - np.float32(values.mean(dtype=float))
        size = abs((centred[:cut] if cut == width else centred[cut:]).sum(dtype=float)) * _TIE
        squares, total = size**2 * n / (width * (n - width)), np.einsum("i,i", centred, centred, dtype=float)
        z_squared = squares * (n - 1) / max(total, 1e-30)
        if squares * (n - 2) > _SURE_CUT**2 * (total - squares) and width >= _SURE_WIDTH:
            return True
        if z_squared * self.alpha >= 1:  # Chebyshev's bound.
            return True
        if n <= _MOST_PERMUTED:
            return self._is_rare(centred, width, lambda drawn: int((np.abs(drawn.sum(axis=1)) >= size).sum()))
        if width > SHORT_ARC or z_squared < 0.1:
            return math.erfc(math.sqrt(z_squared / 2)) <= self.alpha
        return bool(sum_tails(centred, np.full(width, size))[-1] <= self.alpha)

    def _is_rare(self, values: NDArray, width: int, count: Callable[[NDArray], int]) -> bool:
        """Whether at most a share alpha of permutations, cut to their first `width` values, pass `count`."""
        seen, batches = 0, -(-self.permutations // _BATCH)
        for batch in range(batches):
            seen += count(values[_orders(len(values), batch)[:, :width]])
            expected = self.alpha * _BATCH * (batch + 1)
            if not -_ACCEPT_SDS < (seen - expected) / math.sqrt(expected) < _REJECT_SDS:
                break
        return seen <= expected


@lru_cache(maxsize=2048)
def _orders(n: int, batch: int) -> NDArray[np.uint8]:
    """Every piece of a length meets the same permutations, so no result depends on what else is in the run."""
    return np.random.default_rng([n, batch]).random((_BATCH, n), np.float32).argsort(axis=1).astype(np.uint8)

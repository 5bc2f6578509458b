"""P-values that hold at rare loci, where a few carriers' traits are far from a normal sample.

A locus's score is the sum of its carriers' residuals. Were the carriers drawn at random, its cumulant
generating function would follow from that of all residuals, and a saddlepoint gives its tails.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logsumexp, ndtr

_BINS, _HALVINGS = 256, 30
_TILTS = np.geomspace(1e-5, 1e3, 2000)
# The normal tail stands where the next terms of its Edgeworth series change it by less than this share.
_NEGLIGIBLE, _LEAST_Z = 0.1, 1.0
# Covariates move a residual a little, and a person must still count as equal to itself.
_NEARLY = 0.98


def saddlepoint_tail(surprise: NDArray, tilt: NDArray) -> NDArray[np.float64]:
    """Barndorff-Nielsen's tail, from the Chernoff bound's negative log and the standardised tilt."""
    root = np.sqrt(2 * np.maximum(surprise, 1e-12))
    return np.minimum(
        ndtr(-root - np.log(np.maximum(tilt, 1e-300) / root) / root), np.exp(-np.maximum(surprise, 0))
    )


class Residuals:
    """A trait's residuals without any dosage. `step` is how far apart the values of a binary one lie."""

    def __init__(self, residuals: NDArray, step: float) -> None:
        ordered = np.sort(residuals - residuals.mean())
        values, shares = _binned(ordered)
        sd = np.sqrt(shares @ values**2)
        values, self.ordered, self.step = values / sd, ordered / sd, step / sd
        self.skew, self.kurtosis = shares @ values**3, shares @ values**4 - 3

        self.tilts = np.r_[-_TILTS[::-1], 0, _TILTS]
        exponent = np.outer(self.tilts, values) + np.log(shares)
        log_total = logsumexp(exponent, axis=1)
        tilted = np.exp(exponent - log_total[:, None])
        mean = tilted @ values
        self.cumulants = log_total, mean, (tilted * (values - mean[:, None]) ** 2).sum(axis=1)

    def tail(self, z: NDArray, levels: pd.DataFrame) -> NDArray[np.float64]:
        """Two-sided p-values of score tests, or 0 where the normal one is good enough.

        `levels` has ``locus level count``, by locus.
        """
        locus, level, count = (levels[name].to_numpy() for name in ("locus", "level", "count"))

        def total(values: NDArray) -> NDArray:
            return np.bincount(locus, count * values, len(z))

        n, size = total(1 + 0 * level).clip(1), np.abs(np.nan_to_num(z))
        centred = level - (total(level) / n)[locus]
        second, third, fourth = (total(centred**power) for power in (2, 3, 4))
        second = second.clip(1e-12)
        skew, kurtosis = self.skew * third / second**1.5, self.kurtosis * fourth / second**2
        doubtful = (size > _LEAST_Z) & (
            np.abs(skew) * size**3 / 6 + np.abs(kurtosis) * size**4 / 24 > _NEGLIGIBLE
        )

        # Where most people share a dosage, only the others are drawn.
        usual, most = np.zeros(len(z)), 2 * count > n[locus]
        usual[locus[most]] = level[most]
        level = np.where((total(most) > 0)[locus], level - usual[locus], centred)
        drawn = doubtful[locus] & (level != 0)
        loci, locus = np.unique(locus[drawn], return_inverse=True)
        sd = np.sqrt(np.bincount(locus, (count * level**2)[drawn]))
        score = (size[loci] - self.step / 2 / sd).clip(0.1)
        p = np.zeros(len(z))
        p[loci] = sum(
            self._upper(score, locus, side * level[drawn] / sd[locus], count[drawn]) for side in (1, -1)
        )
        return p.clip(max=1)

    def _upper(self, score: NDArray, locus: NDArray, weight: NDArray, count: NDArray) -> NDArray:
        def cumulant(order: int, tilt: NDArray) -> NDArray:
            each = np.interp(tilt[locus] * weight, self.tilts, self.cumulants[order])
            return np.bincount(locus, count * each * weight**order, len(score))

        largest = np.zeros(len(score))
        np.maximum.at(largest, locus, np.abs(weight))
        low, high = np.full(len(score), 1e-3), _TILTS[-1] / largest
        for _ in range(_HALVINGS):
            tilt = np.sqrt(low * high)
            short = cumulant(1, tilt) < score
            low, high = np.where(short, tilt, low), np.where(short, high, tilt)
        smooth = saddlepoint_tail(tilt * score - cumulant(0, tilt), tilt * np.sqrt(cumulant(2, tilt)))

        # A few outlying people make the tail lumpy, and any one of them among the carriers may suffice.
        below = np.searchsorted(self.ordered, _NEARLY * score[locus] / weight) / len(self.ordered)
        falls_short = np.where(weight > 0, below, 1 - below).clip(1e-300)
        return np.maximum(smooth, -np.expm1(np.bincount(locus, count * np.log(falls_short), len(score))))


def _binned(ordered: NDArray) -> tuple[NDArray, NDArray]:
    """Means and shares of bins that narrow to single values in the tails."""
    ranks = np.geomspace(1, len(ordered) / 2, _BINS // 2).astype(int)
    first = np.unique(np.r_[0, ranks, len(ordered) - ranks, np.diff(ordered).argmax() + 1])
    sizes = np.diff(first, append=len(ordered))
    return np.add.reduceat(ordered, first) / sizes, sizes / len(ordered)

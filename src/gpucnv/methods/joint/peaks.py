"""Where a cohort's sums point to a CNV that single samples do not show.

Three signs count. Many samples each give a little evidence for the same window. Or, where so many
people are carriers that the probes' fit has taken them for noise, neighbouring probes rise and fall
together, or one noisy probe falls into clusters.
"""

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges
from gpucnv.kernels.scan import WIDTHS, CohortSums
from gpucnv.kernels.spread import quantile
from gpucnv.store.layout import Tile

_LEAST_SAMPLES = 8
_LEAST_CORRELATION = 0.15
_CORRELATION_EVIDENCE = 9.0
# Kurtosis less squared skewness is 2.5 for clipped normal noise, and falls to 1 for two tight clusters.
_CLUSTERED_SHAPE = 2.0
_CLUSTERED_NOISE = 1.5


def find_peaks(
    sums: CohortSums, tile: Tile, probe_noise: NDArray, thresholds: NDArray | float, sparse: bool
) -> NDArray[np.int64]:
    """(peaks, 2) first and stop rows of the peaks that begin in the tile's own rows."""
    n, *powers = np.asarray(sums.moments)
    mean, second, third, fourth = (power / np.maximum(n, 1) for power in powers)
    variance = np.maximum(second - mean**2, 1e-6)
    skewness = (third - 3 * mean * variance - mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    clustered = np.flatnonzero(
        ((kurtosis - skewness**2 < _CLUSTERED_SHAPE) | sparse)
        & (probe_noise > _CLUSTERED_NOISE)
        & (n >= _LEAST_SAMPLES)
    )

    pairs = np.minimum(n[:-1], n[1:])
    covariance = np.asarray(sums.products)[:-1] / np.maximum(pairs, 1) - mean[:-1] * mean[1:]
    correlation = covariance / np.sqrt(variance[:-1] * variance[1:])
    usable = (pairs >= _LEAST_SAMPLES) & (np.diff(tile.stretch) == 0)
    correlated = _correlated_runs(np.where(usable, correlation, np.nan), pairs, tile.stretch)

    clustered = np.setdiff1d(clustered, expand_ranges(*correlated.T)[1])
    windows = _window_peaks(np.asarray(sums.evidence) - np.expand_dims(thresholds, -1), tile.stretch)
    peaks = np.concatenate([correlated, windows, np.c_[clustered, clustered + 1]])
    own = (peaks[:, 0] >= tile.own.start) & (peaks[:, 0] < tile.own.stop)
    return peaks[own] + tile.rows.start - tile.own.start


def _window_peaks(excess: NDArray, stretch: NDArray) -> NDArray[np.int64]:
    """The windows over their threshold that overlap no better one."""
    excess = excess.max(axis=(0, 1))
    width, first = np.nonzero(excess > 0)
    order = np.argsort(-excess[width, first])
    taken, peaks = np.zeros(len(stretch), bool), []
    for low, high in zip(first[order], (first + np.array(WIDTHS)[width])[order], strict=True):
        if high <= len(stretch) and stretch[low] == stretch[high - 1] >= 0 and not taken[low:high].any():
            taken[low:high] = True
            peaks.append((low, high))
    return np.array(peaks, np.int64).reshape(-1, 2)


def _correlated_runs(correlation: NDArray, n: NDArray, stretch: NDArray) -> NDArray[np.int64]:
    """Runs of probes that each correlate with the next. One dull probe does not end a run."""
    excess = correlation - np.fmax(quantile(correlation), 0)
    (high,) = np.nonzero(excess > np.maximum(_LEAST_CORRELATION, 1.8 / np.sqrt(np.maximum(n, 1))))
    if not len(high):
        return np.empty((0, 2), np.int64)
    starts = np.flatnonzero(np.r_[True, (np.diff(high) > 3) | (np.diff(stretch[high]) != 0)])
    evidence = np.add.reduceat(n[high] * excess[high] ** 2 / 2 - 1, starts)
    # A flank that correlates faintly would outweigh the CNV's probes, which look noisy.
    strong = excess[high] > 0.4 * np.repeat(
        np.maximum.reduceat(excess[high], starts), np.diff(starts, append=len(high))
    )
    first = np.minimum.reduceat(np.where(strong, high, len(n)), starts)
    return np.c_[first, np.maximum.reduceat(high * strong, starts) + 2][evidence > _CORRELATION_EVIDENCE]

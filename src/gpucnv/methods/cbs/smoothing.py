"""DNAcopy's measure of noise, and its smoothing of single outliers."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.arcs import beyond_neighbours
from gpucnv.kernels.spread import quantile
from gpucnv.methods.series import Series
from gpucnv.store.layout import pad

# The largest 5% of steps are left out, and this factor makes up for them in normal noise.
_KEPT_STEPS, _INFLATION = 0.95, 1.317798
_REACH, _OUTLIER_SDS, _SMOOTHED_SDS = 10, 4, 2
_BATCH = 1 << 17


def trimmed_sd(values: NDArray) -> float:
    """The noise that the steps between neighbours imply; 0 without any."""
    kept = round(_KEPT_STEPS * (len(values) - 1))
    if kept < 1:
        return 0.0
    squares = np.partition(np.diff(values) ** 2, kept - 1)[:kept]
    return float(np.sqrt(_INFLATION * squares.mean(dtype=float) / 2))


def smooth_outliers(series: Series, sd: NDArray) -> None:
    """Move each value that lies far beyond all its neighbours to just beyond their median, in place."""
    flat, bar, found = series.flat, _OUTLIER_SDS * sd[series.length > 1].min(initial=np.inf), []
    for low in range(0, len(flat), _BATCH):
        around = pad(flat[low : low + _BATCH + 2 * _REACH], _BATCH + 2 * _REACH)
        excess = np.asarray(beyond_neighbours(around, _REACH))[_REACH:-_REACH]
        at = np.flatnonzero(np.abs(excess) > bar)
        found.append((low + _REACH + at, excess[at]))
    at, excess = map(np.concatenate, zip(*found, strict=True))
    own_sd = sd[series.first.searchsorted(at, "right") - 1]
    outlier = np.abs(excess) > _OUTLIER_SDS * own_sd
    windows = flat[at[outlier, None] + np.arange(-_REACH, _REACH + 1)]
    flat[at[outlier]] = quantile(windows, axis=1) + (_SMOOTHED_SDS * own_sd * np.sign(excess))[outlier]

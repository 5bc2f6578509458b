"""DNAcopy's measure of noise, and its smoothing of single outliers."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.arcs import beyond_neighbours
from gpucnv.kernels.spread import quantile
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


def smooth_outliers(series: list[NDArray], sd: NDArray) -> list[NDArray]:
    """Copies of the series, in which a value far beyond all its neighbours lies just beyond their median."""
    gap = np.full(_REACH, np.nan, np.float32)
    flat = np.concatenate([gap, *(part for each in series for part in (each, gap))])
    firsts = np.cumsum([_REACH, *(len(each) + _REACH for each in series)])
    excess = np.concatenate(
        [
            np.asarray(
                beyond_neighbours(pad(flat[low : low + _BATCH + 2 * _REACH], _BATCH + 2 * _REACH), _REACH)
            )[_REACH:-_REACH]
            for low in range(0, len(flat), _BATCH)
        ]
    )
    at = np.flatnonzero(np.abs(excess) > _OUTLIER_SDS * sd.min(initial=np.inf))
    excess, own_sd = excess[at], sd[np.searchsorted(firsts, at + _REACH, "right") - 1]
    outlier = np.abs(excess) > _OUTLIER_SDS * own_sd
    windows = flat[at[outlier, None] + np.arange(2 * _REACH + 1)]
    flat[at[outlier] + _REACH] = (
        quantile(windows, axis=1) + (_SMOOTHED_SDS * own_sd * np.sign(excess))[outlier]
    )
    return [flat[first : first + len(each)] for first, each in zip(firsts, series, strict=False)]

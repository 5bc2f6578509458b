"""Each sample's sex, from the level of its X and Y."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.likelihood import make_platform
from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.store.sketch import Sketch

# On no platform are the sexes closer than this.
_LEAST_X_GAP, _LEAST_Y_GAP = 0.25, 0.5
# An X this far from the autosomes has another copy number than the array's reference.
_X_SHIFT = 0.1
# A Y below this is background.
_NO_Y = -1.8
# Log odds, at most. Y is the surer sign, since XXY and X0 differ from their sex on X alone.
_SHEET_WEIGHT, _X_WEIGHT, _Y_WEIGHT = 5, 10, 20


def sex_levels(sketch: Sketch, centre: NDArray) -> tuple[NDArray, NDArray]:
    """Each sample's level on X and on Y, against its `centre` on the autosomes; NaN without probes."""

    def level(kind: Kind) -> NDArray:
        if kind not in sketch.rows:
            return np.full(len(centre), np.nan)
        own = sketch.per_sample(kind, lambda _, values: quantile(values))
        return own - centre * (sketch.main == Kind.AUTOSOME)

    # Read depth has no reference sample, so its X is set against the midpoint of one and two copies.
    midpoint = make_platform(depth=True).levels[1] / 2 if sketch.depth and sketch.main == Kind.AUTOSOME else 0
    return level(Kind.X) - midpoint, level(Kind.Y)


def infer_sex(
    x: NDArray, y: NDArray, declared: NDArray[np.str_], passed: NDArray[np.bool_]
) -> NDArray[np.str_]:
    """M, F or an empty string for each sample. The `declared` sex decides only where the signal does not."""
    sheet = (declared == "M").astype(int) - (declared == "F")
    from_x, from_y = _male_log_odds(-x, passed, _LEAST_X_GAP), _male_log_odds(y, passed, _LEAST_Y_GAP)
    if np.isfinite(y[passed]).any() and not (y[passed] > _NO_Y).any():
        male = np.nan_to_num(np.sign(y - _NO_Y))
    elif from_x.any() or from_y.any():
        male = from_x.clip(-_X_WEIGHT, _X_WEIGHT) + from_y.clip(-_Y_WEIGHT, _Y_WEIGHT) + _SHEET_WEIGHT * sheet
    else:
        # All are alike. An X level with the autosomes only says that they match the array's reference.
        level = quantile(x[passed])
        male = np.isfinite(x) * (-level if abs(level) > _X_SHIFT else sheet.sum())
    male = np.where(male == 0, sheet, male)
    return np.select([male > 0, male < 0], ["M", "F"], "")


def _male_log_odds(level: NDArray, passed: NDArray[np.bool_], least_gap: float) -> NDArray:
    """From a level that is higher in males; all zero unless the cohort falls into two groups."""
    ordered = np.sort(level[passed & np.isfinite(level)])
    if len(ordered) < 2:
        return np.zeros(len(level))
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    females, males = np.split(ordered, [between.argmax() + 1])
    low, high = quantile(females), quantile(males)
    spread = max(float(robust_sd(np.r_[females - low, males - high])), 0.03)
    # One normal group, cut in the middle, has halves 2.4 of their own SDs apart.
    two_groups = high - low >= max(least_gap, 3 * spread)
    return two_groups * np.nan_to_num((high - low) * (level - (low + high) / 2) / spread**2)

"""Each sample's sex, from the level of its X and Y."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.store.sketch import Sketch

# On no platform are the sexes closer than this, on X and on Y.
_LEAST_GAP = {Kind.X: 0.25, Kind.Y: 0.5}
# An X this far from the autosomes has another copy number than the array's reference.
_X_SHIFT = 0.1
# A Y below this is background.
_NO_Y = -1.8
_DECLARED_LOG_ODDS = 5.0


def infer_sex(sketch: Sketch, passed: NDArray[np.bool_]) -> NDArray[np.object_]:
    """ "M", "F" or None for each sample. The sheet's sex decides only where the signal does not."""
    declared = sketch.cohort.samples["sex"].map({"M": 1.0, "F": -1.0}).to_numpy(float, na_value=0.0)
    x, y = (_level(sketch, kind) for kind in (Kind.X, Kind.Y))
    evidence = [_male_log_odds(-x, passed, _LEAST_GAP[Kind.X]), _male_log_odds(y, passed, _LEAST_GAP[Kind.Y])]
    has_y = y > _NO_Y
    if np.isfinite(y).any() and not has_y[passed].any():
        male = np.where(np.isfinite(y), np.where(has_y, 1, -1), declared)
    elif any(odds is not None for odds in evidence):
        # Y is the surer sign: XXY and X0 differ from their sex on X alone.
        caps = 2 * _DECLARED_LOG_ODDS, 4 * _DECLARED_LOG_ODDS
        clipped = [
            np.clip(odds, -cap, cap) for odds, cap in zip(evidence, caps, strict=True) if odds is not None
        ]
        male = np.nansum(clipped, axis=0) + _DECLARED_LOG_ODDS * declared
    else:
        male = np.where(np.isfinite(x) | np.isfinite(y), _one_sex(x[passed], y[passed], declared), declared)
    return np.select([male > 0, male < 0], [np.array("M", object), np.array("F", object)], None)  # type: ignore


def _level(sketch: Sketch, kind: Kind) -> NDArray:
    """Each sample's level on a sex chromosome, against its autosomes."""
    if kind not in sketch.rows:
        return np.full(sketch.cohort.n_samples, np.nan)
    # Most of Y is unmappable, so its read depth is judged on the best part.
    share = 0.75 if sketch.depth and kind == Kind.Y else 0.5
    level = np.concatenate([quantile(values, share) for _, values in sketch.tiles(kind)])
    if sketch.main != Kind.AUTOSOME:
        return level
    return level - np.concatenate([quantile(values) for _, values in sketch.tiles(Kind.AUTOSOME)])


def _male_log_odds(level: NDArray, passed: NDArray[np.bool_], least_gap: float) -> NDArray | None:
    """From a level that is higher in males; None unless the cohort falls into two groups."""
    ordered = np.sort(level[passed & np.isfinite(level)])
    if len(ordered) < 2:
        return None
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * below[::-1])
    females, males = np.split(ordered, [between.argmax() + 1])
    low, high = quantile(females), quantile(males)
    spread = max(float(robust_sd(np.r_[females - low, males - high])), 0.03)
    # One normal group, cut in the middle, has halves 2.4 of their own SDs apart.
    if high - low < max(least_gap, 3 * spread):
        return None
    return (high - low) * (level - (low + high) / 2) / spread**2


def _one_sex(x: NDArray, y: NDArray, declared: NDArray) -> float:
    """1 if a cohort that is all alike is male, -1 if female, 0 if nothing tells."""
    level = quantile(x)
    if abs(level) > _X_SHIFT:
        return -float(np.sign(level))
    return float(np.sign(declared.sum()) or np.isfinite(y).any())

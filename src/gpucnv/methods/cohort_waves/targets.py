"""Centring samples on a targeted panel, where one CNV can hold most of the probes."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.stretches import GAP_BASES
from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.store.model import SMALL_COHORT
from gpucnv.store.sketch import RUN, Sketch

# Among more targets than this, no single one can move a sample's centre.
_MOST_TARGETS = 30
_USUAL_DEVIATIONS, _FEW_TARGETS = 3, 0.15


def find_targets(sketch: Sketch) -> list[NDArray[np.intp]]:
    """The sketch's main rows by stretch, if those are few and each short enough to lie in one CNV."""
    rows = sketch.rows[sketch.main]
    targets = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(sketch.layout.stretch(rows))) + 1)
    if len(targets) > _MOST_TARGETS or max(map(len, targets)) >= RUN:
        return []
    start, end = sketch.cohort.edges(*np.array([(rows[each[0]], rows[each[-1]] + 1) for each in targets]).T)
    return targets if (end - start < GAP_BASES).all() else []


def target_centres(levels: NDArray, panel: NDArray[np.int64]) -> NDArray:
    """Each sample's centre, from its (targets, samples) levels. Every target has one vote.

    A sample is moved only as far as the panel's targets move together, unless it is far out on nearly all.
    """
    level = quantile(levels)
    usual = quantile(level[panel])
    if len(panel) < SMALL_COHORT:
        return level
    trust, spread = 0.0, float(robust_sd(level[panel] - usual))
    if len(levels) > 1:
        one, other = (quantile(levels[half::2, panel]) for half in (0, 1))
        together, apart = (robust_sd(each - quantile(each)) ** 2 for each in (one + other, one - other))
        trust = float(np.clip((together - apart) / 4 / max(spread**2, 1e-9), 0, 1))
    low, high = quantile(levels - usual, [_FEW_TARGETS, 1 - _FEW_TARGETS])
    far = (np.maximum(low, -high) > _USUAL_DEVIATIONS * spread) & (len(levels) > 2)
    return usual + np.where(far, 1, trust) * (level - usual)

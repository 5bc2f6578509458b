"""Which samples are fit to shape the model."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.store.sketch import Sketch

# A sample is very noisy if it stands out by both measures: some cohorts are uniform, others are not.
_NOISE_RATIO = 1.6
_NOISE_DEVIATIONS = 3.5
# At this noise an array cannot tell one copy from two, whatever the rest of the cohort is like.
_HOPELESS_NOISE = 0.6
_MOST_MISSING = 0.3


def screen_samples(sketch: Sketch) -> NDArray:
    """Each sample's centre, noise (NaN without signal) and missing share before any fit: (3, samples)."""
    parts = []
    for _, values in sketch.tiles(sketch.main):
        lowest, centre, highest = quantile(values, [0, 0.5, 1])
        noise = np.nan_to_num(robust_sd(np.diff(values, axis=0))) / np.sqrt(2)
        parts.append([centre, np.where(highest > lowest, noise, np.nan), np.isnan(values).mean(axis=0)])
    return np.hstack(parts)


def failure_reasons(noise: NDArray, missing: NDArray, depth: bool) -> NDArray[np.str_]:
    """Why each sample fails, or an empty string."""
    log_noise = np.log(np.maximum(noise, 1e-3))
    excess = log_noise - quantile(log_noise)
    noisy = excess > np.fmax(np.log(_NOISE_RATIO), _NOISE_DEVIATIONS * robust_sd(np.minimum(excess, 0.2)))
    hopeless = (noise > _HOPELESS_NOISE) & (not depth)
    sparse = missing > quantile(missing) + _MOST_MISSING
    return np.select([np.isnan(noise), sparse, noisy | hopeless], ["no_signal", "missing", "noisy"], "")

"""Which samples are fit to shape the model."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.kernels.spread import quantile, robust_sd, steps
from gpucnv.store.sketch import Sketch

# A sample is very noisy if it stands out by both measures: some cohorts are uniform, others are not.
_NOISE_RATIO, _NOISE_DEVIATIONS = 1.6, 3.5
# At this noise an array cannot tell one copy from two, whatever the rest of the cohort is like.
_HOPELESS_NOISE = 0.6
# The share of missing values beyond the cohort's median.
_MOST_MISSING = 0.3


class Screen(NamedTuple):
    """Each sample before any fit. `noise` is NaN without signal; `copy` marks exact repeats of another."""

    centre: NDArray
    noise: NDArray
    missing: NDArray
    copy: NDArray[np.bool_]


def screen_samples(sketch: Sketch) -> Screen:
    def screen(_: slice, values: NDArray) -> NDArray:
        lowest, centre, highest = quantile(values, [0, 0.5, 1])
        noise = np.nan_to_num(robust_sd(steps(values))) / np.sqrt(2)
        checksum = [zlib.crc32(column) for column in np.ascontiguousarray(values.T)]
        return np.stack(
            [centre, np.where(highest > lowest, noise, np.nan), np.isnan(values).mean(axis=0), checksum]
        )

    measures = sketch.per_sample(sketch.main, screen)
    by_name = pd.DataFrame(measures.T).iloc[sketch.cohort.samples["sample"].argsort()]
    centre, noise, missing, _ = measures
    return Screen(centre, noise, missing, by_name.duplicated().sort_index().to_numpy() & (noise > 0))


def failure_reasons(screen: Screen, noise: NDArray, depth: bool) -> NDArray[np.str_]:
    """Why each sample fails, or an empty string."""
    log_noise = np.log(np.maximum(noise, 1e-3))
    excess = log_noise - quantile(log_noise)
    # Capping keeps the noisy samples themselves from widening the range.
    limit = np.fmax(np.log(_NOISE_RATIO), _NOISE_DEVIATIONS * robust_sd(np.minimum(excess, 0.2)))
    reasons = {
        "no_signal": np.isnan(noise),
        "duplicate": screen.copy,
        "missing": screen.missing > quantile(screen.missing) + _MOST_MISSING,
        "noisy": (excess > limit) | ((noise > _HOPELESS_NOISE) & (not depth)),
    }
    return np.select(list(reasons.values()), list(reasons), "")

"""How much signal varies, at the scale of single probes and of runs of them."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.spread import densest_half, mean, quantile, robust_sd, run_means, steps
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import in_threads

# So few samples stay in the cache.
_AT_ONCE = 64
LEAST_NOISE = 0.02
_SHORT_RUN, _EVENT_RUN, _LONG_RUN = 8, 16, 64
_LEAST_EVENT, _LEAST_RUNS = 0.15, 5
# A wave's variance shows at least this share of itself from one run to the next. A long CNV's does not.
_LEAST_RESTLESSNESS = 0.25
# The share of a wave's variance that removing it takes out of short runs.
_WAVE_REMOVED = 0.7


def step_noise(values: NDArray) -> NDArray:
    """Each column's noise, from the steps between neighbours."""
    return np.fmax(robust_sd(steps(values)) / np.sqrt(2), LEAST_NOISE)


def sample_spreads(residual: NDArray, probe_noise: NDArray) -> NDArray:
    """Each sample's noise, waviness and drift, (3, samples), from (probes, samples) residuals."""
    parts = (residual[:, some] for some in spans(residual.shape[1], _AT_ONCE))
    return np.hstack(list(in_threads(partial(_spreads, probe_noise), parts)))


def _spreads(probe_noise: NDArray, residual: NDArray) -> NDArray:
    z = without_long_events(residual + 0 * probe_noise[:, None]) / probe_noise[:, None]
    noise = step_noise(z)
    z = np.clip(z, -3 * noise, 3 * noise)
    step_variance = mean(steps(z) ** 2) / 2
    weight = np.where(np.isnan(z), np.nan, probe_noise[:, None] ** -2)

    def shared_variance(run: int, lag: int) -> NDArray:
        """What the precision-weighted means of runs vary by, beyond their noise."""
        precision = run_means(weight, run)
        means = run_means(z / probe_noise[:, None], run) / precision
        from_noise = step_variance * quantile(1 / precision) / min(run, len(z))
        restless = robust_sd(means[lag:] - means[:-lag]) ** 2 / 2 - from_noise
        shared = np.minimum(robust_sd(means) ** 2 - from_noise, restless / _LEAST_RESTLESSNESS)
        return np.fmax(shared, 0) * (len(means) >= _LEAST_RUNS)

    wave_variance = shared_variance(_LONG_RUN, int(np.clip(len(z) // (16 * _LONG_RUN), 1, 4)))
    drift_variance = np.fmax(shared_variance(_SHORT_RUN, 2) - _WAVE_REMOVED * wave_variance, 0)
    return np.stack([noise, np.sqrt(wave_variance), np.sqrt(drift_variance)]).astype(np.float32)


def offset_spreads(centred: NDArray) -> tuple[float, float]:
    """The SD of what all samples share at a probe, and of what neighbouring probes share of that."""
    n = centred.shape[1]
    if n < 2:
        return 0.0, 0.0
    # Halves that are alike in noise, whatever the samples' order.
    centred = centred[:, np.argsort(np.nan_to_num(robust_sd(centred)), kind="stable")]

    def shared_variance(values: NDArray) -> float:
        one, other = (
            mean(half, axis=1) if n < 6 else quantile(half, axis=1)
            for half in (values[:, ::2], values[:, 1::2])
        )
        return float(np.fmax(robust_sd((one + other) / 2) ** 2 - robust_sd((one - other) / 2) ** 2, 0))

    single, run = shared_variance(centred), shared_variance(run_means(centred, _SHORT_RUN))
    return single**0.5, max(run - single / _SHORT_RUN, 0) ** 0.5


def without_long_events(residual: NDArray) -> NDArray:
    """NaN over the runs of probes in which a sample leaves its usual range."""
    short = run_means(residual, _EVENT_RUN)
    apart = np.zeros(short.shape, bool)
    for runs in (1, _LONG_RUN // _EVENT_RUN):
        means = run_means(short, runs)
        centre, spread = densest_half(means)
        far = (np.abs(means - centre) > np.fmax(4 * spread, _LEAST_EVENT)) & (len(means) >= _LEAST_RUNS)
        apart |= np.repeat(far, runs, axis=0)[: len(short)]
    return np.where(np.repeat(apart, _EVENT_RUN, axis=0)[: len(residual)], np.nan, residual)

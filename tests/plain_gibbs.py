"""The one-event sampler in plain vectorised NumPy: a twin for the tests, and the benchmark's baseline."""

import numpy as np


def sample_one_event(values, sweeps, amplitude_sd, noise_shape, noise_scale, seed=0):
    """(sweeps, windows) starts, stops, amplitudes and noise SDs, from (windows, probes) values."""
    rng, (n, rows) = np.random.default_rng(seed), values.shape
    total, squares = (
        np.pad(values.cumsum(axis=1), ((0, 0), (1, 0))).astype(np.float32),
        (values**2).sum(axis=1),
    )
    window, edge = np.arange(n), np.arange(rows + 1, dtype=np.float32)

    def draw(log_weight, allowed):
        log_weight = np.where(allowed, log_weight, -np.inf)
        # Below this floor NumPy's exp takes a slow path.
        below = np.exp(np.maximum(log_weight - log_weight.max(axis=1, keepdims=True), -80)).cumsum(axis=1)
        return (below > rng.random((n, 1), np.float32) * below[:, -1:]).argmax(axis=1)

    start, stop, variance, draws = np.zeros(n, int), np.full(n, rows), values.var(axis=1), []
    for _ in range(sweeps):
        precision = amplitude_sd**-2 + (stop - start) / variance
        amplitude = rng.normal(
            (total[window, stop] - total[window, start]) / variance / precision, precision**-0.5
        )
        pull, cost = (
            each.astype(np.float32)[:, None] for each in (amplitude / variance, amplitude**2 / variance / 2)
        )
        gain = pull * total - cost * edge
        start = draw(-gain, edge < stop.astype(np.float32)[:, None])
        stop = draw(gain, edge > start.astype(np.float32)[:, None])
        misfit = squares - amplitude * (
            2 * (total[window, stop] - total[window, start]) - amplitude * (stop - start)
        )
        variance = (noise_scale + misfit / 2) / rng.gamma(noise_shape + rows / 2, size=n)
        draws.append((start, stop, amplitude, np.sqrt(variance)))
    return np.swapaxes(draws, 0, 1)

"""MGVD's evidence that a cohort changes between two probes, as sums over samples."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.median import count
from gpucnv.kernels.shifts import ahead, window_sum

WIDENING = 4
# In SDs. A wild value in one sample should not cut them all.
_WILDEST = 6


@partial(jax.jit, static_argnames="window")
def moving_average(values: jax.Array, stretch: jax.Array, window: int) -> jax.Array:
    """Centred means of (probes, samples) values that skip NaN and stay within a stretch."""
    present = ~jnp.isnan(values)
    both = jnp.stack([jnp.where(present, values, 0), present.astype(jnp.float32)])
    total, n = lax.map(lambda each: window_sum(each, stretch, [1.0] * window), both)
    return total / n


@jax.jit
def neighbour_sums(smoothed: jax.Array, trusted: jax.Array) -> jax.Array:
    """For the probe before (u) and each probe (v), (7, probes): n, Σu, Σv, Σu², Σv², Σuv and Σ|u − v|."""
    before = ahead(smoothed, -1, jnp.nan)
    both = trusted & ~jnp.isnan(before + smoothed)
    u, v = jnp.where(both, before, 0), jnp.where(both, smoothed, 0)
    return jnp.stack(
        [count(both), *(each.sum(axis=1) for each in (u, v, u * u, v * v, u * v, jnp.abs(u - v)))]
    )


@partial(jax.jit, static_argnames=("window", "scales"))
def step_sums(values: jax.Array, noise: jax.Array, window: int, scales: int) -> jax.Array:
    """(2, scales, probes): χ² between the windows that meet before each probe, and its degrees.

    Each scale's windows are `WIDENING` times the last's. A sample whose noise is NaN is left out.
    """
    z = jnp.clip(values / noise, -_WILDEST, _WILDEST)
    single = jnp.stack([jnp.nan_to_num(z), (~jnp.isnan(z)).astype(jnp.float32)], axis=1)
    margin = window * WIDENING**scales
    padding = (margin, margin), (0, 0), (0, 0)

    def widen(padded: jax.Array, width: jax.Array) -> tuple[jax.Array, jax.Array]:
        def moved(windows: int) -> jax.Array:
            return lax.dynamic_slice_in_dim(padded, margin + windows * width, len(z))

        (before, n_before), (after, n_after) = moved(-1).swapaxes(0, 1), moved(0).swapaxes(0, 1)
        spread = n_before * n_after * (n_before + n_after)
        squares = (after * n_before - before * n_after) ** 2 / jnp.maximum(spread, 1)
        wider = jnp.pad(sum(map(moved, range(WIDENING))), padding)
        return wider, jnp.stack([squares.sum(axis=1), count(spread > 0)])

    narrowest = jnp.pad(sum(ahead(single, by) for by in range(window)), padding)
    return lax.scan(widen, narrowest, window * WIDENING ** jnp.arange(scales))[1].swapaxes(0, 1)

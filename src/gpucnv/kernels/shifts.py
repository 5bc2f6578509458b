"""Looking along the probe axis."""

import jax
import jax.numpy as jnp
from jax import lax


def ahead(values: jax.Array, by: int, fill: float = 0) -> jax.Array:
    """Row i holds ``values[i + by]``, or `fill` past either end. `by` may be negative."""
    padding = [(-by, by, 0)] + [(0, 0, 0)] * (values.ndim - 1)
    return lax.pad(values, jnp.asarray(fill, values.dtype), padding)


def window_sum(values: jax.Array, stretch: jax.Array, weights: list[float]) -> jax.Array:
    """Weighted sums of (rows, samples) values over centred windows that stay within a stretch."""
    reach = len(weights) // 2
    total = jnp.zeros_like(values)
    for by, weight in enumerate(weights, start=-reach):
        total += weight * (ahead(stretch, by, -1) == stretch)[:, None] * ahead(values, by)
    return total

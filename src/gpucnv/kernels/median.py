"""Medians and other quantiles without sorting, which XLA does slowly."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike


def median(values: jax.Array, axis: int = -1, steps: int = 12, share: ArrayLike = 0.5) -> jax.Array:
    """The value that half, or another `share`, lie below. NaN is skipped; NaN where there is nothing else.

    Bisects on counts, then snaps to the values on either side. The answer is exact unless other
    values lie within ``range / 2**steps`` of the middle ones, and is off by no more than that.
    """
    values = jnp.moveaxis(values, axis, -1)
    present = ~jnp.isnan(values)
    rank = count(present) * share

    def lowest(keep: jax.Array) -> jax.Array:
        return jnp.where(keep, values, jnp.inf).min(axis=-1)

    def highest(keep: jax.Array) -> jax.Array:
        return jnp.where(keep, values, -jnp.inf).max(axis=-1)

    def halve(_: int, bracket: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        low, high = bracket
        middle = (low + high) / 2
        enough = count(values <= middle[..., None]) >= rank
        return jnp.where(enough, low, middle), jnp.where(enough, middle, high)

    _, high = lax.fori_loop(0, steps, halve, (lowest(present), highest(present)))
    below = values <= high[..., None]
    lower = highest(below)
    upper = jnp.where(count(below) > rank, lower, lowest(present & ~below))
    return (lower + upper) / 2


def count(flags: jax.Array, axis: int = -1) -> jax.Array:
    """How many flags are set, as float32: XLA sums floats fastest."""
    return flags.astype(jnp.float32).sum(axis=axis)

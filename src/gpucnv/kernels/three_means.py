"""The best three clusters of values on a line."""

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.median import count

_CUTS_AT_ONCE = 256


@jax.jit
def three_means(ordered: jax.Array) -> jax.Array:
    """The (rows, 3) centroids of exact k-means, for rows in ascending order with NaN last.

    The optimum is a pair of cuts, and all pairs are tried. A row of under three values repeats one.
    """
    n, centre = count(~jnp.isnan(ordered)), jnp.nanmean(ordered, axis=1)
    # The values are centred, so what lies above a cut is minus what lies below.
    below = jnp.cumsum(jnp.nan_to_num(ordered.T - centre), axis=0)
    size = jnp.arange(1, len(below) + 1, dtype=jnp.float32)[:, None]
    lowest = below**2 / size

    def two_clusters(total: jax.Array, members: jax.Array) -> jax.Array:
        """What the values up to a cut explain, by where they are cut again."""
        return jnp.where(size < members, lowest + (total - below) ** 2 / (members - size), -1)

    best_two = lax.map(lambda cut: two_clusters(*cut).max(axis=0), (below, size), batch_size=_CUTS_AT_ONCE)
    upper = jnp.where((size > 1) & (size < n), best_two + below**2 / (n - size), -1).argmax(axis=0)
    high_sum = jnp.take_along_axis(below, upper[None], 0)[0]
    lower = two_clusters(high_sum, upper + 1).argmax(axis=0)
    low_sum = jnp.take_along_axis(below, lower[None], 0)[0]

    means = [low_sum / (lower + 1), (high_sum - low_sum) / (upper - lower), -high_sum / (n - upper - 1)]
    few = jnp.stack([ordered[:, 0], ordered[:, 0], jnp.fmax(ordered[:, 0], ordered[:, 1])], axis=1)
    return jnp.where((n < 3)[:, None], few, jnp.stack(means, axis=1) + centre[:, None])

"""The best three clusters of values on a line."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.median import count

_CUTS_AT_ONCE = 256
MOST_CUTS = 1024


@jax.jit
def three_means(ordered: jax.Array) -> jax.Array:
    """The (rows, 3) centroids of exact k-means, for rows in ascending order with NaN last.

    The optimum is a pair of cuts, and all pairs are tried; in a longer row, those of `MOST_CUTS` evenly
    spaced levels. A row of under three values repeats one.
    """
    n, centre = count(~jnp.isnan(ordered)), jnp.nanmean(ordered, axis=1)
    # The values are centred, so what lies above a cut is minus what lies below.
    below = jnp.cumsum(jnp.nan_to_num(ordered.T - centre), axis=0)
    size = jnp.arange(1, len(below) + 1, dtype=jnp.float32)[:, None]
    if len(below) > MOST_CUTS:
        levels = jnp.linspace(ordered[:, 0], jnp.nanmax(ordered, axis=1), MOST_CUTS, axis=1)
        ranks = jax.vmap(partial(jnp.searchsorted, side="right"))(ordered, levels).T
        # With the lowest two, there is always a pair to try.
        ranks = jnp.maximum(ranks, 1).at[:2].set(jnp.array([[1], [2]]))
        below, size = jnp.take_along_axis(below, ranks - 1, 0), ranks.astype(jnp.float32)
    lowest = below**2 / size

    def two_clusters(total: jax.Array, members: jax.Array) -> jax.Array:
        """What the values up to a cut explain, by where they are cut again."""
        return jnp.where(size < members, lowest + (total - below) ** 2 / (members - size), -1)

    best_two = lax.map(lambda cut: two_clusters(*cut).max(axis=0), (below, size), batch_size=_CUTS_AT_ONCE)
    upper = jnp.where((size > 1) & (size < n), best_two + below**2 / (n - size), -1).argmax(axis=0)

    def at(cut: jax.Array) -> list[jax.Array]:
        return [jnp.take_along_axis(each, cut[None], 0)[0] for each in jnp.broadcast_arrays(below, size)]

    high_sum, high_n = at(upper)
    low_sum, low_n = at(two_clusters(high_sum, high_n).argmax(axis=0))
    means = [low_sum / low_n, (high_sum - low_sum) / (high_n - low_n), -high_sum / (n - high_n)]
    few = jnp.stack([ordered[:, 0], ordered[:, 0], jnp.fmax(ordered[:, 0], ordered[:, 1])], axis=1)
    return jnp.where((n < 3)[:, None], few, jnp.stack(means, axis=1) + centre[:, None])

"""Drawing one of a window's edges, in one pass over them."""

import jax
import jax.numpy as jnp

from gpucnv.kernels.events import look_up

RUN = 32
# An edge this much likelier than the reference would overflow. A chain that has settled meets none.
_MOST_LOG_WEIGHT = 75.0


def draw_edge(
    log_weight: jax.Array,
    least: jax.Array,
    most: jax.Array,
    uniform: jax.Array,
) -> jax.Array:
    """An edge from `least` to `most` in each window: first a run of edges, then one within it.

    `log_weight` is (edges, windows), against some likely edge, which spares a pass to find the largest.
    `uniform` is (2, windows).
    """

    edge = jnp.arange(len(log_weight))[:, None]
    weight = jnp.where(
        (edge >= least) & (edge <= most), jnp.exp(jnp.minimum(log_weight, _MOST_LOG_WEIGHT)), 0
    )
    run = draw_row(weight.reshape(-1, RUN, weight.shape[-1]).sum(axis=1), uniform[0])
    within = draw_row(look_up(weight, run * RUN + edge[:RUN]), uniform[1])
    # Rounding can pick an edge of no weight, and a spare event's range means nothing.
    return jnp.clip(run * RUN + within, least, most).clip(0, len(edge) - 1)


def draw_row(weights: jax.Array, uniform: jax.Array) -> jax.Array:
    """A row of each column, in proportion to its weight."""
    below = jnp.matmul(jnp.tri(len(weights)), weights, precision="highest")
    return (below[:-1] <= uniform * below[-1]).sum(axis=0)

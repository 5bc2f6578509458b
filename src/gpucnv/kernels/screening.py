"""Which clones could have clusters, so that the others need no mixture."""

import jax
import jax.numpy as jnp

from gpucnv.kernels.median import count, median
from gpucnv.kernels.shifts import ahead
from gpucnv.kernels.spread import MAD_TO_SD

# In the clone's own SDs: a value that is far out, and two neighbours in one sample that are so together.
FAR, _FAR_TOGETHER, _PAIR_SUM = 4.0, 3.0, 7.0
# Clusters of any size would have widened a clone to more than this many times the usual.
_WIDE = 1.6


@jax.jit
def may_have_clusters(values: jax.Array, usual_sd: jax.Array, least_far: jax.Array) -> jax.Array:
    """For (clones, samples) values in genome order. It takes `least_far` far values on one side."""
    deviation = values - median(values, steps=10)[:, None]
    sd = MAD_TO_SD * median(jnp.minimum(jnp.abs(deviation), 4 * usual_sd), steps=7)
    z = deviation / jnp.maximum(sd, usual_sd / 2)[:, None]
    far = jnp.maximum(count(z > FAR), count(z < -FAR))
    together = jnp.zeros(len(z), bool)
    for by in (-1, 1):
        other = ahead(z, by)
        both = (jnp.minimum(jnp.abs(z), jnp.abs(other)) > _FAR_TOGETHER) & (jnp.abs(z + other) > _PAIR_SUM)
        together |= count(both) > 0
    return (sd > _WIDE * usual_sd) | (far >= least_far) | together

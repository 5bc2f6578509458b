"""CNVfinder's unit of noise."""

import jax
import jax.numpy as jnp

from gpucnv.kernels.median import median

ONE_SD = 0.682


@jax.jit
def in_noise_units(values: jax.Array, least: jax.Array, most: jax.Array) -> jax.Array:
    """(samples, probes) values over SDe: the 68.2th percentile of their size, within these bounds."""
    return values / jnp.clip(median(jnp.abs(values), steps=16, share=ONE_SD), least, most)[:, None]

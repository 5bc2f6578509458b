"""Applying a fitted baseline to samples."""

from functools import partial

import jax
import jax.numpy as jnp

from gpucnv.kernels.regression import predict
from gpucnv.kernels.scales import response, to_log2
from gpucnv.kernels.waves import own_wave

# No value counts for more than this in a bin, so that a short CNV does not move it far.
_WIDEST = 1.2


@jax.jit
def less_centres(values: jax.Array, centre: jax.Array, stretch: jax.Array) -> jax.Array:
    """(probes, samples) values against each sample's centre; NaN in the rows that are in no stretch."""
    return jnp.where(stretch[:, None] < 0, jnp.nan, values - centre)


@partial(jax.jit, static_argnames=("depth", "bin_probes"))
def corrected_log2(
    centred: jax.Array,
    coefficients: jax.Array,
    probe_noise: jax.Array,
    stretch: jax.Array,
    terms: jax.Array,
    sample_noise: jax.Array,
    waviness: jax.Array,
    largest_wave: jax.Array,
    depth: bool,
    bin_probes: int,
) -> tuple[jax.Array, jax.Array]:
    """Log2 ratios against each sample's expected ploidy, from (probes, samples) on the working scale.

    Removes the probes' offsets, the cohort's factors and the sample's own wave. A probe or sample
    whose noise is NaN comes out as NaN. With them come the means of bins, with that wave left in.
    """
    gain = response(coefficients[:, :1], depth)
    noise = probe_noise[:, None] * sample_noise / gain
    residual = (centred - predict(coefficients, terms)) / gain + 0 * noise
    log2 = to_log2(residual - own_wave(residual, noise, stretch, waviness, largest_wave), depth)
    weight = jnp.where(jnp.isnan(residual), 0, noise**-2)
    weighted = jnp.where(jnp.isnan(residual), 0, jnp.clip(residual, -_WIDEST, _WIDEST)) * weight
    total, weight = (each.reshape(-1, bin_probes, log2.shape[1]).sum(axis=1) for each in (weighted, weight))
    return log2, total / weight

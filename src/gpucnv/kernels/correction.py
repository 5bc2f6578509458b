"""Applying a fitted baseline to samples."""

from functools import partial

import jax

from gpucnv.kernels.regression import predict
from gpucnv.kernels.scales import response, to_log2
from gpucnv.kernels.waves import own_wave


@partial(jax.jit, static_argnames="depth")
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
) -> jax.Array:
    """Log2 ratios against each sample's expected ploidy, from (probes, samples) on the working scale.

    Removes the probes' offsets, the cohort's factors and the sample's own wave. A probe or sample
    whose noise is NaN comes out as NaN.
    """
    gain = response(coefficients[:, :1], depth)
    noise = probe_noise[:, None] * sample_noise / gain
    residual = (centred - predict(coefficients, terms)) / gain + 0 * noise
    return to_log2(residual - own_wave(residual, noise, stretch, waviness, largest_wave), depth)

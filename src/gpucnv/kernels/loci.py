"""The probes of many loci at once: (loci, rows, samples), with some rows of flank on either side."""

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.likelihood import Platform, log_likelihood, shift
from gpucnv.kernels.mixture import Mixture, fitted_platform
from gpucnv.kernels.regression import Design, fit_rows, predict, student_weight


@jax.jit
def summarise(
    residual: jax.Array, row_noise: jax.Array, inside: jax.Array, sample_noise: jax.Array, platform: Platform
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each sample's robust mean over the rows inside each locus, its variance, and its number of probes.

    All are (loci, samples). A probe that is far noisier than the others hardly counts.

    `inside` is the (loci, rows) weight of each row. The variance grows where a sample's probes
    disagree, so a mean that rests on a few wild probes counts for little.
    """
    noise = row_noise[..., None] * sample_noise
    present = ~jnp.isnan(residual + noise)
    residual = jnp.where(present, residual, 0)
    variance = jnp.where(present, (platform.scale * noise) ** 2, 1)
    weight = jnp.where(present, inside[..., None], 0)
    df = jnp.minimum(jnp.min(platform.df), 10)

    def mean_by(precision: jax.Array) -> tuple[jax.Array, jax.Array]:
        total = precision.sum(axis=1)
        return (precision * residual).sum(axis=1) / total, 1 / total

    def reweight(_: int, estimate: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        square = (residual - estimate[0][:, None]) ** 2 / variance
        return mean_by(weight * student_weight(square, df) / variance)

    mean, error = lax.fori_loop(0, 4, reweight, mean_by(weight / variance))
    # One probe keeps its own scale; many reach the large-sample variance of Student's estimator.
    effective = (weight / variance).sum(axis=1) ** 2 / (weight / variance**2).sum(axis=1)
    n = jnp.fmax(jnp.minimum(weight.sum(axis=1), 1.25 * effective), 1)
    return mean, error * (df + 3 - 2 / n) / (df + 1), n


@jax.jit
def row_support(
    residual: jax.Array,
    row_noise: jax.Array,
    level: jax.Array,
    mixture: Mixture,
    variant: jax.Array,
    carrier: jax.Array,
    fitted: jax.Array,
    sample_noise: jax.Array,
    ploidy: jax.Array,
    platform: Platform,
) -> jax.Array:
    """How much better each row is explained as part of its locus than as flank: (loci, rows).

    Inside a locus the residuals of non-carriers lie at `level`, and a sample has the `variant` copy
    number with probability `carrier`.
    """

    def one_locus(
        residual: jax.Array, noise: jax.Array, level: jax.Array, mixture: Mixture, variant: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        own = fitted_platform(mixture, platform)

        def support(copies: jax.Array) -> jax.Array:
            # Zero copies is so diffuse that only its level should count, not its spread.
            alike = jnp.where(copies == 0, 0, ploidy)
            flank = log_likelihood(residual + shift(alike, ploidy, own), noise, alike, ploidy, own)
            return log_likelihood(residual - level, noise, copies, ploidy, own) - flank

        return support(variant), support(ploidy)

    noise = row_noise[..., None] * sample_noise
    changed, unchanged = jax.vmap(one_locus)(residual, noise, level, mixture, variant)
    return jnp.where(fitted[:, None], unchanged + carrier[:, None] * (changed - unchanged), 0).sum(axis=-1)


@jax.jit
def refit(
    residual: jax.Array,
    coefficients: jax.Array,
    carried: jax.Array,
    gain: jax.Array,
    typical: jax.Array,
    design: Design,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """New residuals, coefficients and noise, from a fit to the signal less what samples carry.

    `carried` is (loci, samples), and NaN leaves a sample out. It moves each row by its `gain`.
    """
    signal = residual + predict(coefficients, design.terms)
    coefficients, noise = fit_rows(signal - gain[..., None] * carried[:, None], design, typical)
    return signal - predict(coefficients, design.terms), coefficients, noise

"""Genotyping by EM: a mixture over integer copy numbers, for many loci side by side.

Each sample is one value per locus. The clusters sit at ``centre + spacing × shift`` for the platform's
shifts, except zero copies, which has a level of its own. Their weights follow from four alleles of
0 to 3 copies, in Hardy-Weinberg proportions with some inbreeding. Which cluster is two copies is
therefore settled by three things: the prior on the centre, the spacing, and the proportions.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gpucnv.kernels.likelihood import COPIES, Platform, by_side, shift, student_log_density, within_levels
from gpucnv.kernels.regression import student_weight
from gpucnv.kernels.scales import ROOT

TWO_PLACES = 1.5
_ITERATIONS = 12
_ALLELES = np.arange(4)
_PAIRS = (_ALLELES[:, None, None] + _ALLELES[:, None] == COPIES).astype(np.float32)
_SINGLES = np.eye(len(_ALLELES), len(COPIES), dtype=np.float32)
_REFERENCE = (_ALLELES == 1).astype(np.float32)
_FIRST_ALLELES = np.array([0.1, 0.8, 0.09, 0.01], np.float32)
# Allows for the mixed ancestry of a cohort, which makes homozygotes commoner.
_INBREEDING = 0.05
# An allele that nobody has keeps this count, so that a clear carrier can still be seen.
_LEAST_COUNT = np.array([0.02, 0.02, 0.02, 0.001], np.float32)
_EXTRA_ALLELE_COST = 2.5
# Variant alleles are seldom the commoner ones, and duplications least of all.
_FREQUENCY_COST = np.array([3, 0, 6, 40], np.float32)
_CENTRE_DF = 3.0
_CARRIER_SCATTER = np.array([0.25, 0.1, 0, 0.1, 0.1, 0.1, 0.2], np.float32)


class Summaries(NamedTuple):
    """The data of some loci.

    Attributes
    ----------
    value, variance, fitted
        (loci, samples): the uncentred level, NaN if missing; its variance; whether it shapes the fit.
    df, wild
        (loci, 2) tails of a value, as in `Platform`.
    centre_sd
        (loci,) how far from zero the level of the expected ploidy usually lies.
    trust
        (loci,) how many samples' worth of belief `variance` deserves.
    places
        (loci,) how many probes a value stands for, counting replicates once.
    """

    value: jax.Array
    variance: jax.Array
    fitted: jax.Array
    df: jax.Array
    wild: jax.Array
    centre_sd: jax.Array
    trust: jax.Array
    places: jax.Array


class Mixture(NamedTuple):
    """Fitted parameters, (loci,) each but for `alleles`, (loci, 4)."""

    centre: jax.Array
    spacing: jax.Array
    zero: jax.Array
    inflation: jax.Array
    alleles: jax.Array


class Genotypes(NamedTuple):
    """(loci, samples) each.

    Attributes
    ----------
    copies, log_error
        The most probable copy number, and the log probability that it is wrong.
    variant, variant_shift
        The most probable copy number other than the expected ploidy, and its level above the centre.
    log_odds, log_ratio
        Of being a carrier: posterior odds, and likelihood ratio of `variant`.
    """

    copies: jax.Array
    log_error: jax.Array
    variant: jax.Array
    variant_shift: jax.Array
    log_odds: jax.Array
    log_ratio: jax.Array


@partial(jax.jit, static_argnames="depth")
def fit_mixtures(
    data: Summaries, start: jax.Array, variable: jax.Array, ploidy: jax.Array, platform: Platform, depth: bool
) -> tuple[Mixture, jax.Array]:
    """Fit each locus from a (loci, 2) first centre and spacing. Where not `variable`, everyone has the expected ploidy.

    Returns the mixtures and their log posteriors, which are comparable within a locus.
    """
    return jax.vmap(partial(_fit, ploidy=ploidy, platform=platform, depth=depth))(data, start, variable)


@jax.jit
def genotype(data: Summaries, mixture: Mixture, ploidy: jax.Array, platform: Platform) -> Genotypes:
    """Apply fitted mixtures to each sample alone."""
    return jax.vmap(partial(_genotype, ploidy=ploidy, platform=platform))(data, mixture)


def _clusters(
    data: Summaries, mixture: Mixture, ploidy: jax.Array, platform: Platform
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each cluster's level above the centre, and each value's deviation and variance: (copies, samples)."""
    spaced = mixture.spacing * platform.levels
    level = shift(COPIES[:, None], ploidy, platform._replace(levels=spaced.at[0].set(mixture.zero)))
    scatter = jnp.minimum(_CARRIER_SCATTER, platform.scatter)[:, None] * level
    value = within_levels(jnp.nan_to_num(data.value - mixture.centre), platform._replace(levels=spaced))
    return level, value - level, mixture.inflation * data.variance + scatter**2


def _proportions(alleles: jax.Array) -> jax.Array:
    """The share of each copy number among haploid and diploid samples: (2, copies)."""
    pairs = (1 - _INBREEDING) * jnp.outer(alleles, alleles) + _INBREEDING * jnp.diag(alleles)
    return jnp.stack([(alleles[:, None] * _SINGLES).sum(0), (pairs[..., None] * _PAIRS).sum((0, 1))]) + 1e-30


def _prior(alleles: jax.Array, ploidy: jax.Array) -> jax.Array:
    haploid, diploid = _proportions(alleles)[..., None]
    return jnp.where(ploidy == 1, haploid, diploid)


def _fit(
    data: Summaries, start: jax.Array, variable: jax.Array, ploidy: jax.Array, platform: Platform, depth: bool
) -> tuple[Mixture, jax.Array]:
    fitted = data.fitted & ~jnp.isnan(data.value)
    data = data._replace(variance=jnp.where(fitted, data.variance, 1))
    levels = jnp.asarray(platform.levels)
    # Read depth is proportional to copy number, so its spacing follows from its centre.
    slope, spacing_sd, zero_sd = (1 / ROOT, 0.06, 0.05) if depth else (0.0, 0.2, 0.4)
    # A CNV within one clone may cover only part of it.
    single = data.places < TWO_PLACES
    spacing_sd = jnp.where(single, 2 * spacing_sd, spacing_sd)
    least_spacing = jnp.where(single, 0.3, 0.45)
    zero_sd = zero_sd * levels[0]
    steps = jnp.where(COPIES[:, None] == 0, -levels[ploidy], shift(COPIES[:, None], ploidy, platform))
    by_ploidy = jnp.stack([ploidy == 1, ploidy != 1])[:, None]

    def expect(mixture: Mixture) -> tuple[jax.Array, ...]:
        _, deviation, variance = _clusters(data, mixture, ploidy, platform)
        joint = _prior(mixture.alleles, ploidy) * jnp.exp(student_log_density(deviation, variance, by_side(deviation, data.df)))
        total = joint.sum(axis=0) + by_side(data.value - mixture.centre, jnp.exp(data.wild))
        return jnp.where(fitted, joint / total, 0), deviation, variance, jnp.where(fitted, total, 1)

    def improve(_: int, mixture: Mixture) -> Mixture:
        centre, spacing, zero, inflation, alleles = mixture
        share, deviation, variance, _ = expect(mixture)
        weight = share * student_weight(deviation**2 / variance, by_side(deviation, data.df)) / variance
        pull = weight * deviation

        zero_step = (pull[0].sum() - (zero - spacing * levels[0]) / zero_sd**2) / (
            weight[0].sum() + zero_sd**-2
        )
        zero = jnp.minimum(zero + zero_step, 2.2 * spacing * levels[1])

        # One Newton step in centre and spacing together. Zero copies says little about either.
        weight_, pull_, step = weight[1:], pull[1:], steps[1:]
        centre_precision = student_weight((centre / data.centre_sd) ** 2, _CENTRE_DF) / data.centre_sd**2
        stray = (spacing - 1 - slope * centre) / spacing_sd**2
        cc = weight_.sum() + centre_precision + (slope / spacing_sd) ** 2
        cs = (weight_ * step).sum() - slope / spacing_sd**2
        ss = (weight_ * step**2).sum() + spacing_sd**-2
        toward_centre = pull_.sum() - centre * centre_precision + slope * stray
        toward_spacing = (pull_ * step).sum() - stray
        determinant = cc * ss - cs**2
        centre += (ss * toward_centre - cs * toward_spacing) / determinant
        usual = jnp.maximum(1 + slope * centre, 0.1)
        spacing = jnp.clip(
            spacing + (cc * toward_spacing - cs * toward_centre) / determinant, least_spacing * usual, 2 * usual
        )

        from_noise = inflation * data.variance / variance
        squares = inflation * (pull * deviation * from_noise).sum()
        inflation = jnp.maximum((squares + data.trust) / ((share * from_noise).sum() + data.trust), 0.05)

        people = (share * by_ploidy).sum(axis=-1)
        counts = alleles * jax.grad(lambda q: (people * jnp.log(_proportions(q))).sum())(alleles)
        # Taking half a count off lets alleles that only soak up noise die out.
        counts = jnp.maximum(counts - 0.5, _LEAST_COUNT)
        return Mixture(
            centre, spacing, zero, inflation, jnp.where(variable, counts / counts.sum(), _REFERENCE)
        )

    spacing = jnp.maximum(1 + slope * start[0], 0.1) if depth else start[1]
    alleles = jnp.where(variable, _FIRST_ALLELES, _REFERENCE)
    first = Mixture(start[0], spacing, spacing * levels[0], jnp.ones_like(spacing), alleles)
    mixture = lax.fori_loop(0, _ITERATIONS, improve, first)

    centre, spacing, zero, inflation, alleles = mixture
    share, _, variance, total = expect(mixture)
    usual = jnp.maximum(1 + slope * centre, 0.1)
    spacing_information = (share * steps**2 / variance)[1:].sum() * variable
    n = fitted.sum()
    others = ((alleles * n > 0.15) & (_ALLELES != 1)).sum()
    log_prior = (
        student_log_density(centre, data.centre_sd**2, _CENTRE_DF)
        - (jnp.log(spacing / usual) / spacing_sd) ** 2 / 2
        - jnp.log(1 + spacing_information * spacing_sd**2) / 2
        - (_FREQUENCY_COST * alleles).sum()
        - ((zero - spacing * levels[0]) / zero_sd) ** 2 / 2
        - data.trust * (jnp.log(inflation) + 1 / inflation - 1) / 2
        - _EXTRA_ALLELE_COST * jnp.maximum(others - 1, 0)
    )
    # A cohort that is all alike shows a quirk of the probes or of the reference, not a variant.
    alike = (n > 3) & (jnp.where(COPIES[:, None] != ploidy, share, 0).sum(axis=1).max() > share.sum() - 0.5)
    return mixture, jnp.where(variable & alike, -jnp.inf, jnp.log(total).sum() + log_prior)


def _genotype(data: Summaries, mixture: Mixture, ploidy: jax.Array, platform: Platform) -> Genotypes:
    level, deviation, variance = _clusters(data, mixture, ploidy, platform)
    density = student_log_density(deviation, variance, by_side(deviation, data.df))
    density = jnp.maximum(density, by_side(data.value - mixture.centre, data.wild))
    density = jnp.where(jnp.isnan(data.value), 0, density)
    joint = density + jnp.log(_prior(mixture.alleles, ploidy))
    copies = COPIES[:, None]

    def at(values: jax.Array, chosen: jax.Array) -> jax.Array:
        return jnp.where(copies == chosen, values, 0).sum(axis=0)

    def without(chosen: jax.Array) -> jax.Array:
        return jnp.where(copies == chosen, -jnp.inf, joint)

    best, variant = joint.argmax(axis=0), without(ploidy).argmax(axis=0)
    return Genotypes(
        copies=best.astype(jnp.int8),
        log_error=jax.nn.logsumexp(without(best), axis=0) - jax.nn.logsumexp(joint, axis=0),
        variant=variant.astype(jnp.int8),
        variant_shift=at(level, variant),
        log_odds=jax.nn.logsumexp(without(ploidy), axis=0) - at(joint, ploidy),
        log_ratio=at(density, variant) - at(density, ploidy),
    )

"""Copy number as a mixture, for many loci side by side.

Each sample is one value per locus. The clusters sit at ``centre + spacing × shift`` for the platform's
shifts, except zero copies, which has a level of its own. Their weights follow from four alleles of
0 to 3 copies, in Hardy-Weinberg proportions with some inbreeding.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from gpucnv.kernels.likelihood import COPIES, Platform, by_side, open_ended, shift, student_log_density

ALLELES = np.arange(4)
_PAIRS = (ALLELES[:, None, None] + ALLELES[:, None] == COPIES).astype(np.float32)
_SINGLES = np.eye(len(ALLELES), len(COPIES), dtype=np.float32)
# Allows for the mixed ancestry of a cohort, which makes homozygotes commoner.
_INBREEDING = 0.05
# The least log density that float32 can still add up.
_LEAST_WILD = -80
# How carriers of one copy number differ, as a share of their shift. Single probes differ more.
_CARRIER_SCATTER = np.array([0.25, 0.1, 0, 0.1, 0.1, 0.1, 0.2], np.float32)
_DILUTED_SCATTER = 0.3
_CLEAR_DEVIATIONS = 3.0


class Summaries(NamedTuple):
    """The data of some loci.

    Attributes
    ----------
    value, variance, probes, fitted
        (loci, samples): the uncentred level, NaN if missing; its variance; how many probes it rests
        on; whether it shapes the fit.
    most_df
        (loci, 2) a limit on the degrees of freedom below and above a level.
    centre_sd
        (loci,) how far from zero the level of the expected ploidy usually lies.
    places
        (loci,) how many probes the locus has, counting replicates once.
    alleles
        (loci, 4, samples) the BAF's log-likelihood ratios of 0, 1, 3 and 4 copies against two; or None.
    """

    value: Any
    variance: Any
    probes: Any
    fitted: Any
    most_df: Any
    centre_sd: Any
    places: Any
    alleles: Any = None


class Mixture(NamedTuple):
    """Parameters, (loci,) each but for `scatter`, (loci, 2), and `alleles`, (loci, 4).

    `inflation` multiplies the values' variances, and `scatter` those between people with zero
    copies and between other carriers. `diluted` is 1 where the probes also match a paralogue, whose
    copies stay when all of the locus's are lost; it is never fitted.
    """

    centre: Any
    spacing: Any
    zero: Any
    inflation: Any
    scatter: Any
    alleles: Any
    diluted: Any

    @classmethod
    def of_rows(cls, rows: Any) -> "Mixture":
        """From a matrix whose columns are the fields in order."""
        centre, spacing, zero, inflation = rows[:, :4].T
        return cls(centre, spacing, zero, inflation, rows[:, 4:6], rows[:, 6:-1], rows[:, -1])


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

    copies: Any
    log_error: Any
    variant: Any
    variant_shift: Any
    log_odds: Any
    log_ratio: Any


class Clusters(NamedTuple):
    """One locus's values against each copy number: (copies, samples), but `wild` is per sample."""

    level: jax.Array
    deviation: jax.Array
    variance: jax.Array
    df: jax.Array
    log_density: jax.Array
    prior: jax.Array
    wild: jax.Array
    from_alleles: jax.Array | float


def proportions(alleles: jax.Array) -> jax.Array:
    """The share of each copy number among haploid and diploid samples: (copies, 2)."""
    pairs = (1 - _INBREEDING) * jnp.outer(alleles, alleles) + _INBREEDING * jnp.diag(alleles)
    shares = (alleles[:, None] * _SINGLES).sum(0), (pairs[..., None] * _PAIRS).sum((0, 1))
    return jnp.stack(shares, axis=1) + 1e-30


def fitted_platform(mixture: Mixture, platform: Platform) -> Platform:
    """The platform with one locus's own levels."""
    return platform._replace(levels=jnp.where(COPIES, mixture.spacing * platform.levels, mixture.zero))


def by_copies(alleles: Any) -> Any:
    """A locus's `Summaries.alleles` for every copy number. Five or more may look like three or like four."""
    if alleles is None:
        return 0.0
    none, one, three, four = alleles
    many = jnp.maximum(three, four)
    return jnp.stack([none, one, 0 * one, three, four, many, many])


def clusters(data: Summaries, mixture: Mixture, ploidy: jax.Array, platform: Platform) -> Clusters:
    level = shift(COPIES[:, None], ploidy, fitted_platform(mixture, platform))
    value = jnp.nan_to_num(data.value - mixture.centre)
    # Zero copies is less erratic where more background is left.
    zero = jnp.maximum(platform.levels[0], jnp.where(mixture.diluted, _DILUTED_SCATTER, 1) * mixture.zero)
    scatter = jnp.minimum(_CARRIER_SCATTER, platform.scatter)[:, None] * jnp.where(
        COPIES[:, None], level, zero
    )
    deviation = open_ended(value - level, level, COPIES[:, None])
    variance = (
        mixture.inflation * data.variance + jnp.where(COPIES[:, None], *mixture.scatter[::-1]) * scatter**2
    )
    # Tails thin out as probes are averaged, and it takes several wild probes to make a wild mean.
    df = jnp.minimum(
        by_side(deviation, platform.df) * jnp.maximum(data.probes - 0.5, 1), by_side(deviation, data.most_df)
    )
    wild = jnp.maximum(by_side(value, platform.wild) * (0.4 + 0.6 * data.probes), _LEAST_WILD)
    shares = proportions(mixture.alleles)
    prior = jnp.where(ploidy == 1, shares[:, :1], shares[:, 1:])
    density = student_log_density(deviation, variance, df)
    return Clusters(level, deviation, variance, df, density, prior, wild, by_copies(data.alleles))


@jax.jit
def genotype(data: Summaries, mixture: Mixture, ploidy: jax.Array, platform: Platform) -> Genotypes:
    """Apply fitted mixtures to each sample alone."""
    return jax.vmap(partial(_genotype, ploidy=ploidy, platform=platform))(data, mixture)


def _genotype(data: Summaries, mixture: Mixture, ploidy: jax.Array, platform: Platform) -> Genotypes:
    each = clusters(data, mixture, ploidy, platform)
    copies, deviations = COPIES[:, None], each.deviation / jnp.sqrt(each.variance)

    def at(values: jax.Array, chosen: jax.Array) -> jax.Array:
        return jnp.where(copies == chosen, values, 0).sum(axis=0)

    # The outer clusters are the widest, and would take in whatever falls between the inner ones.
    falls_short = (copies == 0) & (ploidy > 0) & (deviations[1] > _CLEAR_DEVIATIONS)
    falls_short |= (copies > ploidy + 1) & (at(deviations, ploidy + 1) < -_CLEAR_DEVIATIONS)
    density = jnp.where(falls_short, -jnp.inf, jnp.maximum(each.log_density, each.wild) + each.from_alleles)
    density = jnp.where(jnp.isnan(data.value), 0, density)
    joint = density + jnp.log(each.prior)

    def without(chosen: jax.Array) -> jax.Array:
        return jnp.where(copies == chosen, -jnp.inf, joint)

    best, variant = joint.argmax(axis=0), without(ploidy).argmax(axis=0)
    return Genotypes(
        copies=best.astype(jnp.int8),
        log_error=jax.nn.logsumexp(without(best), axis=0) - jax.nn.logsumexp(joint, axis=0),
        variant=variant.astype(jnp.int8),
        variant_shift=at(each.level, variant),
        log_odds=jax.nn.logsumexp(without(ploidy), axis=0) - at(joint, ploidy),
        log_ratio=at(density, variant) - at(density, ploidy),
    )

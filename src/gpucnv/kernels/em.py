"""Fitting the mixtures of `mixture` by EM.

Which cluster has the expected ploidy is settled by three things together: the prior on the centre,
the spacing of the clusters, and their proportions.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from gpucnv.kernels.likelihood import COPIES, Platform, shift, student_log_density
from gpucnv.kernels.mixture import ALLELES, Mixture, Summaries, clusters, proportions
from gpucnv.kernels.regression import predict, student_weight
from gpucnv.kernels.scales import ROOT

# Fewer places than this is one probe, however often it is repeated.
TWO_PLACES = 1.5
NO_VARIANT = (ALLELES == 1).astype(np.float32)
_ITERATIONS = 4
_PLOIDIES = np.array([1, 2])
# An allele that nobody has keeps this count, so that a clear carrier can still be seen.
_LEAST_COUNT = np.array([0.02, 0.02, 0.02, 0.001], np.float32)
# Variant alleles are seldom the commoner ones, and a locus seldom has several.
_FREQUENCY_COST = np.array([3, 0, 6, 40], np.float32)
_EXTRA_ALLELE_COST, _NO_REFERENCE_COST, _LEAST_REFERENCE = 2.5, 6.0, 0.02
# Beside two copies of a paralogue, one copy is 3/4 of the signal and none is 1/2: in log2, 0.42 of the usual
# step, and 2.4 such steps. Few loci are like that.
DILUTED_SPACING, DILUTED_ZERO, _DILUTED_ZERO_SD, _DILUTED_COST = 0.42, 2.4, 0.2, 5.0
_SCATTER_TRUST, _MOST_SCATTER = 1.0, 2.0


class _Totals(NamedTuple):
    """The E step's sums over samples, by copy number and ploidy: (copies, 2)."""

    people: jax.Array
    weight: jax.Array
    pull: jax.Array
    squares: jax.Array
    noise_squares: jax.Array
    noise_people: jax.Array


class _Prior(NamedTuple):
    """The usual spacing is ``1 + slope × centre``. `trust` is samples' worth of belief in the variances."""

    centre_sd: jax.Array
    centre_df: jax.Array
    slope: float
    spacing_sd: jax.Array
    least_spacing: jax.Array
    zero_sd: jax.Array
    trust: jax.Array
    most_alike: jax.Array
    diluted: jax.Array

    def usual_spacing(self, centre: jax.Array) -> jax.Array:
        return jnp.where(self.diluted, DILUTED_SPACING, jnp.maximum(1 + self.slope * centre, 0.1))

    def usual_zero(self, spacing: jax.Array, platform: Platform) -> jax.Array:
        """On an array, background follows the spacing only loosely."""
        background = platform.levels[0] * (spacing if self.slope else jnp.sqrt(spacing))
        return jnp.where(self.diluted, DILUTED_ZERO * spacing * platform.levels[1], background)


@partial(jax.jit, static_argnames="depth")
def improve_mixtures(
    data: Summaries, mixture: Mixture, ploidy: jax.Array, unseen: jax.Array, platform: Platform, depth: bool
) -> tuple[Mixture, jax.Array, jax.Array]:
    """A few iterations for each locus. One whose alleles are `NO_VARIANT` stays without variants.

    `unseen` counts further haploid and diploid samples, which are known to have no variant.
    Returns the mixtures, their log posteriors, and what the last iteration added to those. Log
    posteriors can be compared within a locus.
    """
    improve = partial(_improve, ploidy=ploidy, unseen=unseen, platform=platform, depth=depth)
    return jax.vmap(improve)(data, mixture)


def _improve(
    data: Summaries, mixture: Mixture, ploidy: jax.Array, unseen: jax.Array, platform: Platform, depth: bool
) -> tuple[Mixture, jax.Array, jax.Array]:
    unseen = unseen * (COPIES[:, None] == _PLOIDIES)
    data = data._replace(variance=jnp.where(data.fitted, data.variance, 1))
    prior, variable = _prior(data, mixture.diluted > 0, depth), mixture.alleles[0] > 0

    def iterate(mixture: Mixture, _: None) -> tuple[Mixture, jax.Array]:
        totals, log_likelihood = _expect(data, mixture, ploidy, platform)
        totals_of_all = totals._replace(people=totals.people + unseen)
        log_likelihood += (unseen * jnp.log(proportions(mixture.alleles))).sum()
        score = log_likelihood + _log_prior(mixture, totals_of_all, prior, platform)
        alleles = jnp.where(variable, _count_alleles(mixture.alleles, totals_of_all.people), NO_VARIANT)
        return _move_clusters(mixture, totals, prior, platform)._replace(alleles=alleles), score

    mixture, scores = lax.scan(iterate, mixture, length=_ITERATIONS)
    return mixture, scores[-1], scores[-1] - scores[-2]


def _prior(data: Summaries, diluted: jax.Array, depth: bool) -> _Prior:
    # Read depth is proportional to copy number, so its spacing follows from its centre.
    slope, spacing_sd, zero_sd = (1 / ROOT, 0.06, 0.05) if depth else (0.0, 0.2, 0.45)
    # A CNV within one clone may cover only part of it.
    single = data.places < TWO_PLACES
    return _Prior(
        data.centre_sd,
        # Many samples can vouch for an odd offset. A few that share a long one more likely share a CNV.
        jnp.clip(10 * (1 + data.places) / jnp.maximum(data.fitted.sum(), 1), 3, 50),
        slope,
        jnp.where(single | diluted, 2 * spacing_sd, spacing_sd),
        jnp.where(single & ~diluted, 0.3, 0.45),
        jnp.where(diluted, _DILUTED_ZERO_SD, zero_sd),
        # One probe may well be noisy; that several are so together, hardly.
        jnp.minimum(1.5 * data.places**3, 40),
        # A small family may well share a CNV, if it is long enough to believe.
        jnp.select([single, data.places < 8], [0, 3.5], 5.5),
        diluted,
    )


def _expect(
    data: Summaries, mixture: Mixture, ploidy: jax.Array, platform: Platform
) -> tuple[_Totals, jax.Array]:
    each = clusters(data, mixture, ploidy, platform)
    joint = each.prior * jnp.exp(each.log_density + each.from_alleles)
    total = joint.sum(axis=0) + jnp.exp(each.wild)
    share = joint * jnp.where(data.fitted, 1 / total, 0)
    weight = share * student_weight(each.deviation**2 / each.variance, each.df) / each.variance
    from_noise = mixture.inflation * data.variance / each.variance
    squares = weight * each.deviation**2
    terms = share, weight, weight * each.deviation, squares, squares * from_noise, share * from_noise
    by_ploidy = (_PLOIDIES[:, None] == ploidy).astype(jnp.float32)
    log_likelihood = jnp.log(jnp.where(data.fitted, total, 1)).sum()
    return _Totals(*(predict(term, by_ploidy) for term in terms)), log_likelihood


def _steps(platform: Platform) -> jax.Array:
    """How far the spacing moves each cluster but that of zero copies: (copies - 1, 2)."""
    return shift(COPIES[1:, None], _PLOIDIES, platform)


def _move_clusters(mixture: Mixture, totals: _Totals, prior: _Prior, platform: Platform) -> Mixture:
    centre, spacing, zero, inflation, scatter, alleles, diluted = mixture
    usual_zero = prior.usual_zero(spacing, platform)
    zero_variance = (prior.zero_sd * usual_zero) ** 2
    zero_pull = totals.pull[0].sum() - (zero - usual_zero) / zero_variance
    zero += zero_pull / (totals.weight[0].sum() + 1 / zero_variance)

    # One Newton step in centre and spacing together. Zero copies says little about either.
    weight, pull, step = totals.weight[1:], totals.pull[1:], _steps(platform)
    to_zero = student_weight((centre / prior.centre_sd) ** 2, prior.centre_df) / prior.centre_sd**2
    to_usual = prior.spacing_sd**-2
    stray = spacing - jnp.where(prior.diluted, DILUTED_SPACING, 1 + prior.slope * centre)
    in_centre = weight.sum() + to_zero + to_usual * prior.slope**2
    in_both = (weight * step).sum() - to_usual * prior.slope
    in_spacing = (weight * step**2).sum() + to_usual
    on_centre = pull.sum() - to_zero * centre + to_usual * stray * prior.slope
    on_spacing = (pull * step).sum() - to_usual * stray
    determinant = in_centre * in_spacing - in_both**2
    centre += (in_spacing * on_centre - in_both * on_spacing) / determinant
    spacing += (in_centre * on_spacing - in_both * on_centre) / determinant
    usual = prior.usual_spacing(centre)
    spacing = jnp.clip(spacing, prior.least_spacing * usual, 2 * usual)

    inflation = _rescaled(inflation, totals.noise_squares.sum(), totals.noise_people.sum(), prior.trust)
    squares, people = (
        jnp.stack([part[0].sum(), part[1:].sum()])
        for part in (totals.squares - totals.noise_squares, totals.people - totals.noise_people)
    )
    scatter = jnp.minimum(_rescaled(scatter, squares, people, _SCATTER_TRUST), _MOST_SCATTER)
    zero = jnp.minimum(zero, 2.2 * spacing * platform.levels[1])
    return Mixture(centre, spacing, zero, inflation, scatter, alleles, diluted)


def _rescaled(factor: jax.Array, squares: jax.Array, people: jax.Array, trust: ArrayLike) -> jax.Array:
    """The next factor on one part of the variance, shrunk toward one."""
    return (factor * squares + trust) / (people + trust)


def _count_alleles(alleles: jax.Array, people: jax.Array) -> jax.Array:
    # The gradient shares each copy number out among the pairs of alleles that add up to it.
    counts = alleles * jax.grad(lambda shares: (people * jnp.log(proportions(shares))).sum())(alleles)
    # Taking half a count off lets alleles that only soak up noise die out.
    counts = jnp.maximum(counts - 0.5, _LEAST_COUNT)
    return counts / counts.sum()


def _log_prior(mixture: Mixture, totals: _Totals, prior: _Prior, platform: Platform) -> jax.Array:
    centre, spacing, zero, inflation, scatter, alleles, diluted = mixture
    n = totals.people.sum()
    present = alleles * n > 0.15
    spacing_information = (totals.weight[1:] * _steps(platform) ** 2).sum()
    log_prior = (
        student_log_density(centre, prior.centre_sd**2, prior.centre_df)
        - (jnp.log(spacing / prior.usual_spacing(centre)) / prior.spacing_sd) ** 2 / 2
        - jnp.log(1 + spacing_information * prior.spacing_sd**2) / 2
        - (jnp.log(zero / prior.usual_zero(spacing, platform)) / prior.zero_sd) ** 2 / 2
        - prior.trust * (jnp.log(inflation) + 1 / inflation - 1) / 2
        - _SCATTER_TRUST * (jnp.log(scatter) + 1 / scatter - 1).sum() / 2
        - (_FREQUENCY_COST * alleles).sum()
        - _DILUTED_COST * diluted
        - _EXTRA_ALLELE_COST * jnp.maximum((present & (ALLELES != 1)).sum() - 1, 0)
        # Any misfit grows with the cohort, and so must the cost of a story in which hardly anyone is normal.
        - (_NO_REFERENCE_COST + n / 4) * ((alleles[1] < _LEAST_REFERENCE) & (n > 10))
    )
    # A cohort that is all alike shows a quirk of the probes or of the reference, not a variant.
    commonest = jnp.where(COPIES[:, None] != _PLOIDIES, totals.people, 0).sum(axis=1).max()
    # The highest copy number is open-ended, so it would explain anyone if it could hold most people.
    impossible = (n > prior.most_alike) & ((commonest > n - 0.5) | (totals.people[-1].sum() > n / 2))
    return log_prior - 1e4 * impossible

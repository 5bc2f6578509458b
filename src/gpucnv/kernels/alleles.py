"""The B allele frequency's terms of the one likelihood.

A value lies at either end if the sample is homozygous, in the heterozygous cluster, or astray. One copy
has no heterozygotes, and three or four copies split their cluster. At zero copies it is noise.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from gpucnv.kernels.median import count

# The copy numbers that `allele_ratios` answers for.
ALLELIC_COPIES = (1, 3, 4)
# Nearer than this to either end is no heterozygote of two copies.
HETEROZYGOUS_FROM = 0.25
# Neighbours are linked and people are inbred, so a homozygous probe is less news than its frequency says.
_OUTBRED = 0.6
# A value further than this from the ends, and from the middle in SDs, fits no genotype.
_STRAY_FROM, _STRAY_DEVIATIONS = 0.12, 3.0


class ProbeAlleles(NamedTuple):
    """The B allele's `frequency`, NaN at a probe without alleles; the heterozygotes' `offset` from one
    half; and the density of `stray` values."""

    frequency: Any
    offset: Any
    stray: Any


class SampleAlleles(NamedTuple):
    """The heterozygotes' `offset` from one half and their `noise`, NaN if the sample's BAF is not used;
    the scale of the homozygotes' `tail`; and the density of `stray` values."""

    offset: Any
    noise: Any
    tail: Any
    stray: Any


class _Densities(NamedTuple):
    """`from_middle` is in SDs, `step` is an SD's worth of imbalance, and `height` a cluster's peak."""

    homozygous: jax.Array
    stray: jax.Array
    share: jax.Array
    from_middle: jax.Array
    step: jax.Array
    height: jax.Array

    def at(self, *imbalances: ArrayLike) -> jax.Array:
        """With heterozygotes at each of these distances from one half, on either side."""
        sides = [self.from_middle + sign * each * self.step for each in imbalances for sign in (-1, 1)]
        # Student's t with seven degrees of freedom.
        cluster = self.height * sum((1 + z * z / 7) ** -4 for z in sides) / len(sides)
        return (1 - self.share) * self.homozygous + self.share * cluster + self.stray


def _densities(baf: jax.Array, probe: ProbeAlleles, sample: SampleAlleles) -> _Densities:
    step = 1 / sample.noise
    return _Densities(
        homozygous=(1 + jnp.minimum(baf, 1 - baf) / sample.tail) ** -3 / sample.tail,
        stray=probe.stray + sample.stray,
        share=_OUTBRED * 2 * probe.frequency * (1 - probe.frequency),
        from_middle=from_middle(baf, probe, sample),
        step=step,
        height=0.385 * step,
    )


def from_middle(baf: Any, probe: ProbeAlleles, sample: SampleAlleles) -> Any:
    """How many SDs a value lies above where heterozygotes of two copies do."""
    return (baf - 0.5 - probe.offset - sample.offset) / sample.noise


@jax.jit
def allele_ratios(baf: jax.Array, probe: ProbeAlleles, sample: SampleAlleles) -> tuple[jax.Array, ...]:
    """Log-likelihood ratios of `ALLELIC_COPIES` against two; 0 without BAF. All arguments broadcast."""
    each = _densities(baf, probe, sample)
    changed = each.homozygous + each.stray, each.at(1 / 6), each.at(0, 1 / 4)
    ratios = (jnp.log(density / each.at(0)) for density in changed)
    return tuple(jnp.where(jnp.isnan(ratio), 0, ratio) for ratio in ratios)


@jax.jit
def single_copy_ratios(baf: jax.Array, probe: ProbeAlleles, sample: SampleAlleles) -> tuple[jax.Array, ...]:
    """Those of one and three copies alone, which saves computing the last."""
    return allele_ratios(baf, probe, sample)[:2]


@jax.jit
def imbalance_ratios(
    baf: jax.Array, probe: ProbeAlleles, sample: SampleAlleles, imbalances: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """One sample's summed log-likelihood ratio of each imbalance, and the heterozygotes to be expected.

    An imbalance of one half is the loss of a chromosome in all cells.
    """
    each = _densities(baf, probe, sample)
    split = each.at(imbalances[:, None])
    density = jnp.where(imbalances[:, None] < 0.5, split, each.homozygous + each.stray)
    return jnp.nansum(jnp.log(density / each.at(0)), axis=1), jnp.nansum(each.share / _OUTBRED + 0 * baf)


@jax.jit
def probe_totals(baf: jax.Array, sample: SampleAlleles) -> jax.Array:
    """Sums over the samples of (probes, samples) values, as (5, probes).

    They are: the samples, their B alleles, the heterozygotes, their offsets, and the stray values.
    """
    baf = baf + 0 * sample.noise
    offset, from_end = baf - 0.5 - sample.offset, jnp.minimum(baf, 1 - baf)
    heterozygous = from_end > HETEROZYGOUS_FROM
    offsets = jnp.where(heterozygous, offset, 0).sum(axis=1)
    centre = (offsets / (count(heterozygous) + 1))[:, None]
    stray = (from_end > _STRAY_FROM) & (jnp.abs(offset - centre) > _STRAY_DEVIATIONS * sample.noise)
    alleles = jnp.where(heterozygous, 0.5, baf > 0.5).sum(axis=1)
    return jnp.stack([count(~jnp.isnan(baf)), alleles, count(heterozygous), offsets, count(stray)])

"""One look at a tile of corrected signal: each sample's own intervals, and the cohort's sums."""

from functools import partial
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.likelihood import MAX_COPIES, Platform, log_likelihood, log_ratio
from gpucnv.kernels.median import count
from gpucnv.kernels.scales import response, to_log2, to_working
from gpucnv.kernels.segments import best_intervals
from gpucnv.kernels.shifts import ahead

# Each width is the sum of the two before it. Wider CNVs show in single samples.
WIDTHS = (1, 2, 3, 5, 8)
_LARGEST_RATIO = 1e9
# What a probe pays to stand for zero copies, or for many, where one copy more or less is the rule.
_EXTREME_COST = 2.0
_TYPICAL_WIDTH = 4
_NEXT_LEVEL = 1.5
_Pair = tuple[jax.Array, jax.Array]


class CohortSums(NamedTuple):
    """Sums over samples, so they add up across tiles.

    Attributes
    ----------
    evidence
        (directions, shares, widths, probes): log(1 - p + p·exp L) for the window from each probe on.
    moments
        (5, probes): powers 0 to 4 of the standardised values.
    products
        (probes,): a probe's standardised value times the next probe's.
    """

    evidence: Any
    moments: Any
    products: Any


@partial(jax.jit, static_argnames="depth")
def direction_scores(
    log2: jax.Array,
    probe_noise: jax.Array,
    probe_weight: jax.Array,
    sample_noise: jax.Array,
    drift: jax.Array,
    ploidy: jax.Array,
    platform: Platform,
    depth: bool,
    alleles: tuple[jax.Array, ...] | None = None,
) -> tuple[jax.Array, ...]:
    """Three (probes, samples) log-likelihood ratios, and the standardised values.

    The ratios are of a loss and of a gain against the expected ploidy, and of an extreme (no copies,
    or many) against one copy more or less, which shows an extreme within a longer event. `alleles` are
    the BAF's own ratios of one and of three copies.
    """
    value, noise = to_working(log2, depth), probe_noise[:, None] * sample_noise
    # A loop makes XLA compute each likelihood once, not again for every score that uses it.
    cases = jnp.stack(jnp.broadcast_arrays(ploidy, jnp.maximum(ploidy - 1, 0), ploidy + 1, 0, MAX_COPIES))
    expected, *changed = lax.map(lambda copies: log_likelihood(value, noise, copies, ploidy, platform), cases)
    loss, gain, none, many = (each - expected for each in changed)
    # The broad densities of CNVs reach past the expected ploidy, where values count against them.
    against = -jnp.minimum(jnp.abs(value / noise), 8) / 2
    low, extreme = value < 0, jnp.where(value < 0, none, many) - _EXTREME_COST
    scores = (
        jnp.where(low, jnp.maximum(loss, extreme), jnp.minimum(loss, against)),
        jnp.where(low, jnp.minimum(gain, against), jnp.maximum(gain, extreme)),
        extreme - jnp.maximum(jnp.where(low, loss, gain), 0),
    )
    if alleles:
        # Beyond the next level a value is of zero copies, or four, of which these ratios say nothing.
        lost, gained = (
            jnp.where(jnp.abs(value) < _NEXT_LEVEL * jnp.abs(platform.levels[copies]) + 2 * noise, ratio, 0)
            for copies, ratio in zip((1, 3), alleles, strict=False)
        )
        scores = scores[0] + lost, scores[1] + gained, scores[2]
    # What neighbours share does not average out, so each of them is less than a new piece of evidence.
    independence = 1 / (1 + _TYPICAL_WIDTH * (drift / sample_noise) ** 2)
    weight, z = probe_weight[:, None] * independence, value / noise
    return *(jnp.where(jnp.isnan(z), 0, weight * score) for score in scores), z


own_intervals = jax.jit(best_intervals)


@jax.jit
def channel_flags(loss: jax.Array, gain: jax.Array, extreme: jax.Array) -> tuple[jax.Array, jax.Array]:
    """From what lies in each channel's intervals: a byte of three flags, and what a loss or gain claims."""
    bits = (each.astype(jnp.uint8) << bit for bit, each in enumerate((loss, gain, extreme)))
    return next(bits) | next(bits) | next(bits), loss | gain


@jax.jit
def scores_at(cells: jax.Array, scores: list[jax.Array]) -> list[jax.Array]:
    """Each channel's scores at some flat indices, so that the rest need not leave the device."""
    return [each.ravel()[cells] for each in scores]


@jax.jit
def window_evidence(score: jax.Array, claimed: jax.Array, trusted: jax.Array, shares: jax.Array) -> jax.Array:
    """The cohort's evidence in one direction: (shares, widths, probes).

    Values that a sample's own interval has `claimed` are left out, so a peak is always news.
    """
    padding = (0, WIDTHS[-1]), (0, 0)
    single = jnp.exp(jnp.pad(jnp.where(claimed | ~trusted, 0, score), padding))

    def widen(ratios: _Pair, width: jax.Array) -> tuple[_Pair, jax.Array]:
        narrower, ratio = ratios
        # Four samples share a logarithm; their product still fits a float32.
        quarters = jnp.split(jnp.minimum(ratio[: len(score)], _LARGEST_RATIO) - 1, 4, axis=1)
        evidence = [jnp.log(prod(1 + share * part for part in quarters)).sum(axis=1) for share in shares]
        following = lax.dynamic_slice_in_dim(narrower, width, len(score))
        wider = jnp.pad(jnp.clip(ratio[: len(score)] * following, 1e-18, 1e18), padding, constant_values=1)
        return (ratio, wider), jnp.stack(evidence)

    return lax.scan(widen, (single, single), jnp.array(WIDTHS))[1].swapaxes(0, 1)


@jax.jit
def shape_sums(z: jax.Array, trusted: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The `moments` and `products` of `CohortSums`, from (probes, samples) standardised values."""
    present = trusted & ~jnp.isnan(z)
    z = jnp.where(present, jnp.clip(z, -2, 2), 0)
    moments = [count(present), *((z**power).sum(axis=1) for power in range(1, 5))]
    return jnp.stack(moments), (z * ahead(z, 1)).sum(axis=1)


@partial(jax.jit, static_argnames="depth")
def call_scores(
    log2: jax.Array,
    level: jax.Array,
    offset: jax.Array,
    noise: jax.Array,
    strength: jax.Array,
    copies: jax.Array,
    ploidy: jax.Array,
    platform: Platform,
    depth: bool,
) -> tuple[jax.Array, jax.Array]:
    """For values that each have their own copy number: the log2 ratio, and the log-likelihood ratio.

    `level` is how far the expected ploidy turned out to lie above the probe's `offset`, and
    `strength` the share of the usual shift that the copy number is expected to make.
    """
    gain = response(offset + level, depth)
    value = (to_working(log2, depth) * response(offset, depth) - level) / gain
    ratio = log_ratio(value / strength, noise / gain / strength, copies, ploidy, platform)
    return to_log2(value, depth), ratio

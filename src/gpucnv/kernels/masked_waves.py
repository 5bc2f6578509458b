"""Marioni's wave: which probes to leave out of a sample's loess, and what to pad its ends with."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gpucnv.kernels.compiling import compiled
from gpucnv.kernels.loess import BINS_PER_TILE, bin_sums, robust_loess, spread_bins
from gpucnv.kernels.median import median
from gpucnv.kernels.segments import LANE, best_intervals
from gpucnv.kernels.spread import MAD_TO_SD


class Limits(NamedTuple):
    """Per sample: the `cutoff` for one value, and the area (`penalty`) beyond `level` that makes an event."""

    cutoff: Any
    level: Any
    penalty: Any


@compiled("tile", "protect")
def masked_wave(
    values: jax.Array,
    limits: Limits,
    known: jax.Array,
    draws: jax.Array,
    n: jax.Array,
    window: jax.Array,
    tile: int,
    protect: bool,
) -> jax.Array:
    """The wave of (samples, probes) values on one chromosome.

    `known` marks the probes in known CNVs. `draws` are standard normal where the ends are to be
    padded, and NaN elsewhere; `n` counts the padding. With `protect`, long events are masked too.
    """
    cutoff = limits.cutoff[:, None]
    if protect:
        values = jnp.where(_long_events(values, limits, tile), jnp.nan, values)
    centre = jnp.nan_to_num(median(values))[:, None]
    spread = MAD_TO_SD * median(jnp.abs(values - centre), steps=10)[:, None]
    values = jnp.where(jnp.isnan(draws), values, centre + draws * spread / 4)
    return robust_loess(values, (jnp.abs(values) <= cutoff) & ~known, n, window, tile)


def _long_events(values: jax.Array, limits: Limits, tile: int) -> jax.Array:
    """A first segmentation, on bins. The mask reaches half a bin beyond each event."""
    present, reach = ~jnp.isnan(values), 2 * limits.cutoff[:, None]
    totals = bin_sums(jnp.where(present, jnp.clip(values, -reach, reach), 0), tile)
    allowed = limits.level[:, None] * bin_sums(present.astype(jnp.float32), tile)
    scores = (jnp.stack([totals, -totals]) - allowed) / limits.penalty[:, None]
    bins = values.shape[1] // tile * BINS_PER_TILE
    scores = jnp.pad(scores.reshape(-1, bins).T, ((0, -bins % LANE), (0, 0)), constant_values=-1)
    inside = best_intervals(scores, jnp.zeros(len(scores), jnp.int32), jnp.float32(1))[:bins]
    return spread_bins(inside.T.reshape(2, -1, bins).any(axis=0).astype(jnp.float32), tile) > 0

"""Robust, masked loess of whole chromosomes: limma's `weightedLowess`, with x the probe's index.

Where little is masked all samples share one window, so the sums of every probe's regression are
banded matrix products. Near masked runs each sample's window stretches until it holds enough probes;
there the regression is on bins of probes. Runs without any probes are bridged by a straight line.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.median import count, median

PASSES = 4
BINS_PER_TILE = 8
# Past this tile, every window is fitted on bins: a band would cost more, and change nothing visible.
_WIDEST_BAND = 512
# In bins. A tile is at least half a window, so a window can stretch to 8 times its width or more.
_FURTHEST = 64
# A window that stretches by less than this share counts as the shared one.
_SAME_WIDTH = 0.1
_LEAST_FILLED = 0.25


class _Sums(NamedTuple):
    """Of weights v, distances d in tiles, and values y."""

    v: jax.Array
    vd: jax.Array
    vdd: jax.Array
    vy: jax.Array
    vdy: jax.Array


def tile_for(window: int) -> int:
    """The tile that `robust_loess` needs: a power of two, so that windows share compiled kernels."""
    return max(1 << ((window + 1) // 2 - 1).bit_length(), 2 * BINS_PER_TILE)


def robust_loess(values: jax.Array, kept: jax.Array, n: jax.Array, window: jax.Array, tile: int) -> jax.Array:
    """The fit to the first `n` columns of (samples, probes) values, of which only the `kept` ones count.

    The probes come in whole tiles. `window` is in probes; as in limma, a window must hold that
    number times the share of the chromosome that is kept. A sample with nothing kept gets zeros.
    """
    window = jnp.minimum(window, n)
    values, weight = jnp.where(kept, values, 0), kept.astype(jnp.float32)
    needed = window * count(kept)[:, None] / n
    per_bin = bin_sums(weight, tile)
    half_width, within_reach = _stretched_widths(per_bin, needed, tile)
    shared = jnp.abs(half_width * tile - window / 2) <= _SAME_WIDTH * window / 2
    supported = (per_bin > 0) & (within_reach >= _LEAST_FILLED * needed)
    widest = jnp.where(per_bin > 0, half_width, 0).max()
    furthest = jnp.minimum(widest * BINS_PER_TILE + 2, _FURTHEST).astype(int)
    use_band = (spread_bins(shared.astype(jnp.float32), tile) > 0.99) | (count(kept) == n)[:, None]

    def refit(index: jax.Array, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        fit, on_bins = state
        v = lax.cond(index > 0, lambda: _robustness(values - fit, kept), lambda: weight)
        on_bins = _line(_stretched_sums(v, v * values, half_width, furthest, tile), on_bins)
        bridged = lax.cond(index == PASSES - 1, lambda: _bridge(on_bins, supported), lambda: on_bins)
        fit = spread_bins(bridged, tile)
        if tile <= _WIDEST_BAND:
            fit = jnp.where(use_band, _line(_band_sums(v, v * values, window, tile), fit), fit)
            fit = _with_exact_ends(
                fit, values, v, kept & (needed > (1 - _SAME_WIDTH) * window), n, window, tile
            )
        return fit, on_bins

    return lax.fori_loop(0, PASSES, refit, (jnp.zeros_like(values), jnp.zeros_like(per_bin)))[0]


def bin_sums(values: jax.Array, tile: int, power: int = 0) -> jax.Array:
    """Each bin's sum of values times their distance from its centre, in tiles, to this power."""
    distance = _from_bin_centres(jnp.arange(BINS_PER_TILE), tile)
    inside = jnp.abs(distance) < 0.5 / BINS_PER_TILE
    return _by_tiles(values.reshape(len(values), -1, tile), inside * distance**power)


def spread_bins(on_bins: jax.Array, tile: int) -> jax.Array:
    """Every probe's value, on straight lines between the centres of bins."""
    distance = _from_bin_centres(jnp.arange(-BINS_PER_TILE, 2 * BINS_PER_TILE), tile)
    tent = jnp.maximum(1 - jnp.abs(distance) * BINS_PER_TILE, 0)
    return _by_tiles(_with_neighbours(on_bins, BINS_PER_TILE, "edge"), tent.T)


def _from_bin_centres(bins: jax.Array, tile: int) -> jax.Array:
    return (jnp.arange(tile)[:, None] + 0.5) / tile - (bins + 0.5) / BINS_PER_TILE


def _with_neighbours(values: jax.Array, tile: int, mode: str = "constant") -> jax.Array:
    """(samples, tiles, 3 × tile): each tile between the one before it and the one after."""
    tiles = jnp.pad(values, ((0, 0), (tile, tile)), mode).reshape(len(values), -1, tile)
    return jnp.concatenate([tiles[:, :-2], tiles[:, 1:-1], tiles[:, 2:]], axis=2)


def _by_tiles(tiles: jax.Array, matrix: jax.Array) -> jax.Array:
    product = jnp.matmul(tiles.reshape(-1, len(matrix)), matrix, precision="highest")
    return product.reshape(len(tiles), -1)


def _tricube(distance: jax.Array) -> jax.Array:
    return jnp.maximum(1 - jnp.abs(distance) ** 3, 0) ** 3


def _line(sums: _Sums, otherwise: jax.Array) -> jax.Array:
    """The weighted line's height at distance zero; `otherwise` where the window has no weight."""
    centre, mean = sums.vd / sums.v, sums.vy / sums.v
    spread = sums.vdd - centre * sums.vd
    slope = jnp.where(spread > 1e-4 * sums.vdd, (sums.vdy - centre * sums.vy) / spread, 0)
    return jnp.where(sums.v > 1e-6, mean - slope * centre, otherwise)


def _robustness(residual: jax.Array, kept: jax.Array) -> jax.Array:
    size = jnp.where(kept, jnp.abs(residual), jnp.nan)
    # No median exceeds twice the mean, so capping there only sharpens the bisection.
    mean = jnp.nanmean(size, axis=1, keepdims=True)
    scale = jnp.maximum(6 * median(jnp.minimum(size, 2 * mean), steps=13), 1e-7)[:, None]
    return jnp.where(kept, jnp.maximum(1 - (residual / scale) ** 2, 0) ** 2, 0)


def _weighted_sums(v: jax.Array, vy: jax.Array, distance: jax.Array, half_width: jax.Array) -> _Sums:
    """Tiles of weights and weighted values, times the windows of (points, anchors) distances."""
    kernels = [_tricube(distance / half_width) * distance**power for power in range(3)]
    return _Sums(*(_by_tiles(v, each) for each in kernels), *(_by_tiles(vy, each) for each in kernels[:2]))


def _band_sums(v: jax.Array, vy: jax.Array, window: jax.Array, tile: int) -> _Sums:
    distance = (jnp.arange(-tile, 2 * tile)[:, None] - jnp.arange(tile)) / tile
    return _weighted_sums(_with_neighbours(v, tile), _with_neighbours(vy, tile), distance, window // 2 / tile)


def _with_exact_ends(
    fit: jax.Array,
    values: jax.Array,
    v: jax.Array,
    whole: jax.Array,
    n: jax.Array,
    window: jax.Array,
    tile: int,
) -> jax.Array:
    """Near an end the window is the outermost probes. Samples share it if all of those are `whole`."""
    inward = jnp.arange(2 * tile)
    columns = jnp.stack([inward, jnp.maximum(n - 1 - inward, 0)])
    in_window, anchors = inward < window, inward[:tile]
    weight = v[:, columns] * in_window
    half_width = jnp.maximum(window - 1 - anchors, 1) / tile
    sums = _weighted_sums(weight, weight * values[:, columns], (inward[:, None] - anchors) / tile, half_width)
    targets = columns[:, :tile].ravel()
    usable = (whole[:, columns] | ~in_window).all(axis=2).repeat(tile, axis=1)
    ends = jnp.where(usable, _line(sums, fit[:, targets]), fit[:, targets])
    return fit.at[:, jnp.where(jnp.tile(2 * anchors < window, 2), targets, fit.shape[1])].set(
        ends, mode="drop"
    )


def _either_side(padded: jax.Array, offset: jax.Array) -> list[jax.Array]:
    """Of bins padded by `_FURTHEST`, those so many before and after each."""
    length = padded.shape[-1] - 2 * _FURTHEST
    return [lax.dynamic_slice_in_dim(padded, _FURTHEST + by, length, axis=-1) for by in (-offset, offset)]


def _pad_bins(on_bins: jax.Array) -> jax.Array:
    return jnp.pad(on_bins, ((0, 0), (_FURTHEST, _FURTHEST)))


def _stretched_widths(per_bin: jax.Array, needed: jax.Array, tile: int) -> tuple[jax.Array, jax.Array]:
    """The half-width, in tiles, that holds the needed probes about each bin; and the probes in reach."""
    padded = _pad_bins(per_bin)

    def widen(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        offset, bins, held = state
        more = sum(_either_side(padded, offset))
        return offset + 1, bins + jnp.clip((needed - held) / jnp.maximum(more, 1e-3), 0, 1), held + more

    def any_short(state: tuple[jax.Array, ...]) -> jax.Array:
        return (state[0] <= _FURTHEST) & ((state[2] < needed) & beside_probes).any()

    beside_probes = per_bin + sum(_either_side(padded, jnp.int32(1))) > 0
    start: tuple[jax.Array, ...] = jnp.int32(1), jnp.full_like(per_bin, 0.5), per_bin
    _, bins, held = lax.while_loop(any_short, widen, start)
    return bins / BINS_PER_TILE, held


def _stretched_sums(
    v: jax.Array, vy: jax.Array, half_width: jax.Array, furthest: jax.Array, tile: int
) -> _Sums:
    own = _Sums(*(bin_sums(each, tile, power) for each, power in ((v, 0), (v, 1), (v, 2), (vy, 0), (vy, 1))))
    padded = _Sums(*map(_pad_bins, own))

    def add(offset: jax.Array, total: _Sums) -> _Sums:
        away = offset / BINS_PER_TILE
        before, after = (
            _Sums(*side) for side in zip(*(_either_side(x, offset) for x in padded), strict=True)
        )
        both, lean = jax.tree.map(jnp.add, after, before), jax.tree.map(jnp.subtract, after, before)
        moved = both._replace(
            vd=both.vd + away * lean.v,
            vdd=both.vdd + 2 * away * lean.vd + away**2 * both.v,
            vdy=both.vdy + away * lean.vy,
        )
        return jax.tree.map(lambda old, new: old + _tricube(away / half_width) * new, total, moved)

    return lax.fori_loop(1, furthest + 1, add, own)


def _bridge(on_bins: jax.Array, supported: jax.Array) -> jax.Array:
    """Straight lines between supported bins, level ones beyond the outermost, and zero if there is none."""
    length = on_bins.shape[1]
    index = jnp.arange(length)
    before = lax.cummax(jnp.where(supported, index, -1), axis=1)
    after = lax.cummin(jnp.where(supported, index, length), axis=1, reverse=True)
    before, after = jnp.where(before < 0, after, before), jnp.where(after == length, before, after)
    low, high = (jnp.take_along_axis(on_bins, at, axis=1, mode="clip") for at in (before, after))
    line = low + (high - low) * (index - before) / jnp.maximum(after - before, 1)
    return jnp.where(supported.any(axis=1, keepdims=True), line, 0)

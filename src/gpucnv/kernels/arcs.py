"""The statistic of circular binary segmentation: the arc of a piece that differs most from the rest."""

from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from gpucnv.kernels.compiling import compiled
from gpucnv.kernels.shifts import ahead

# Every arc up to this width is tried. Longer ones are first tried on blocks, at 8 to 16 blocks an arc.
WRAP = 32
_FIRST_BLOCK, _BLOCKS = 4, range(8, 17)


class Arcs(NamedTuple):
    """Per piece: its best arc, and what its significance depends on.

    Attributes
    ----------
    low, high
        The arc's cuts. A `low` of 0 is no cut.
    squares
        The sum of squares between the arc and the rest, n·S²/(k(n − k)).
    mean, lowest, highest
        Of the piece's values.
    sums, totals
        (pieces, 3): before, within and after the arc, the sums of the centred values and of their squares.
    """

    low: Any
    high: Any
    squares: Any
    mean: Any
    lowest: Any
    highest: Any
    sums: Any
    totals: Any


@compiled()
def best_arcs(values: jax.Array, n: jax.Array, min_width: jax.Array) -> Arcs:
    """For rows whose length is a power of two, each a piece of `n` values and then its first `WRAP` again.

    The best long arc on blocks is moved to its exact place, one end at a time.
    """
    n, position = n[:, None], jnp.arange(values.shape[1])
    own = position < n
    mean = jnp.where(own, values, 0).sum(axis=1, keepdims=True) / n
    centred = jnp.where(position < n + WRAP, values - mean, 0)
    sums = _partial_sums(centred)

    def at(cut: jax.Array) -> jax.Array:
        return jnp.take_along_axis(sums, cut, axis=1)

    def weight(width: jax.Array) -> jax.Array:
        allowed = (width >= min_width) & (n - width >= min_width)
        return jnp.where(allowed, n / (width * (n - width).astype(jnp.float32)), 0)

    def partner(cut: jax.Array) -> tuple[jax.Array, jax.Array]:
        return _best(jnp.where(own, (sums - at(cut)) ** 2 * weight(jnp.abs(position - cut)), 0))

    widths, starts = jnp.arange(1, WRAP + 1), values.shape[1] - WRAP
    weights = weight(widths)
    by_width = [
        (sums[:, k : k + starts] - sums[:, :starts]) ** 2 * weights[:, k - 1, None]
        for k in range(2, WRAP + 1)
    ]
    one, squares = _best(jnp.where(own[:, :starts], reduce(jnp.maximum, by_width), 0))
    other = (one + 1 + ((at(one + widths) - at(one)) ** 2 * weights).argmax(axis=1, keepdims=True)) % n

    high, low = (_blocks(jnp.where(own, sums, 0), _FIRST_BLOCK, keep) for keep in (jnp.maximum, jnp.minimum))
    if starts > 2 * WRAP:
        end = partner(_long_start(high, low, n))[0]
        start, long = partner(end)
        one, other, squares = (
            jnp.where(long > squares, *pair) for pair in ((start, one), (end, other), (long, squares))
        )

    # DNAcopy lets the arc between the lowest and the highest sum compete, even if it is one value.
    lowest, highest = centred.min(axis=1, keepdims=True), centred.max(axis=1, keepdims=True)
    step = jnp.maximum(highest, -lowest)
    spans_all = step * (1 + 1e-5) >= high.max(axis=1, keepdims=True) - low.min(axis=1, keepdims=True)
    lone = spans_all & (step**2 * n / (n - 1) > squares)
    extreme = lax.cond(lone.any(), lambda: _best(jnp.abs(centred))[0] % n, lambda: one)
    one, other = jnp.where(lone, extreme, one), jnp.where(lone, (extreme + 1) % n, other)
    squares = jnp.where(lone, step**2 * n / (n - 1), squares)

    first, last = jnp.minimum(one, other), jnp.maximum(one, other)
    parts = [at(first), at(last) - at(first), -at(last)]
    ranges = [(0 * n, first), (first, last), (last, n)]
    totals = [jnp.where((position >= a) & (position < b), centred**2, 0).sum(axis=1) for a, b in ranges]
    columns = (each[:, 0] for each in (first, last, squares, mean, lowest + mean, highest + mean))
    return Arcs(*columns, jnp.concatenate(parts, axis=1), jnp.stack(totals, axis=1))  # type: ignore[call-arg]


def _partial_sums(values: jax.Array) -> jax.Array:
    """The sum before each place. A triangular matrix does most of it, far faster than XLA's own scan."""
    runs = values.reshape(len(values), -1, WRAP)
    within = jnp.matmul(runs, np.triu(np.ones((WRAP, WRAP), np.float32), 1), precision="highest")
    totals = within[..., -1] + runs[..., -1]
    return (within + (totals.cumsum(axis=1) - totals)[..., None]).reshape(values.shape)


def _best(scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each row's highest place and score, as columns. In two steps, since XLA's argmax is slow."""
    parts = scores.reshape(len(scores), -1, WRAP)
    lane = parts.max(axis=1).argmax(axis=1, keepdims=True)
    within = jnp.take_along_axis(parts, lane[:, None], axis=2)[..., 0]
    return within.argmax(axis=1, keepdims=True) * WRAP + lane, within.max(axis=1, keepdims=True)


def _blocks(values: jax.Array, size: int, keep: Any) -> jax.Array:
    return reduce(keep, [values[:, offset::size] for offset in range(size)])


def _long_start(high: jax.Array, low: jax.Array, n: jax.Array) -> jax.Array:
    """Roughly where the best long arc starts, from the highest and lowest sum of each of the first blocks."""
    starts, block = high.shape[1], _FIRST_BLOCK
    circle = jnp.arange(starts * 3 // 2) % -(-n // block)
    high, low = (jnp.take_along_axis(each, circle, axis=1, mode="promise_in_bounds") for each in (high, low))
    levels = []
    while starts >= 2 * _BLOCKS[-1]:
        index = np.arange(high.shape[1], dtype=np.int32)
        levels.append(
            (
                high,
                low,
                np.full(len(index), block, np.float32),
                np.where(index < starts, index * block + block // 2, -1),
            )
        )
        high, low = _blocks(high, 2, jnp.maximum), _blocks(low, 2, jnp.minimum)
        starts, block = starts // 2, block * 2
    # All sizes of block lie end to end, which compiles several times faster than one by one.
    high, low, size, place = (jnp.concatenate(each, axis=-1) for each in zip(*levels, strict=True))
    length = len(place) - _BLOCKS[-1]
    by_width = []
    for apart in _BLOCKS:
        ends, width = slice(apart, apart + length), apart * size[:length]
        rise = jnp.maximum(high[:, ends] - low[:, :length], high[:, :length] - low[:, ends])
        by_width.append(jnp.where(2 * (width - size[:length]) <= n, rise**2 / (width * (n - width)), 0))
    scores = jnp.where(place[:length] >= 0, reduce(jnp.maximum, by_width), 0)
    return place[_best(jnp.pad(scores, ((0, 0), (0, -length % WRAP))))[0]] % n


@compiled("reach")
def beyond_neighbours(values: jax.Array, reach: int) -> jax.Array:
    """How far each value lies above (+) or below (−) all others within `reach`; 0 if it does not.

    NaN is skipped, so it can keep series apart. A value with no neighbours gets NaN.
    """
    others = [ahead(values, by, jnp.nan) for by in range(-reach, reach + 1) if by]
    return values - jnp.clip(values, reduce(jnp.fmin, others), reduce(jnp.fmax, others))

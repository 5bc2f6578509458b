"""The statistic of circular binary segmentation: the arc of a piece that differs most from the rest."""

from functools import reduce

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.compiling import compiled
from gpucnv.kernels.shifts import ahead

# In pieces up to this long every arc is tried, and in longer ones every arc up to `_SHORT` probes.
EVERY_ARC = 256
_SHORT = 32
# Longer arcs are first tried on blocks, at 8 to 16 blocks an arc.
_FIRST_BLOCK, _BLOCKS = 4, range(8, 17)
_ROW = 64


@compiled()
def best_arcs(sums: jax.Array, n: jax.Array, min_width: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each piece's best arc: its two cuts, in order, and its sum of squares n·S²/(k(n − k)).

    A row of `sums` holds the partial sums of a centred piece of `n` values, from zero and round
    the circle again, for 1.5 times a power of two. The best long arc on blocks is moved to the exact
    optimum, one end at a time.
    """
    length, n = sums.shape[1] * 2 // 3, n[:, None]
    position = jnp.arange(length)

    def weight(width: jax.Array | int) -> jax.Array:
        allowed = (width >= min_width) & (n - width >= min_width)
        return jnp.where(allowed, n / (width * (n - width).astype(jnp.float32)), 0)

    def partner(cut: jax.Array) -> tuple[jax.Array, jax.Array]:
        rise = sums[:, :length] - jnp.take_along_axis(sums, cut, axis=1)
        return _best(jnp.where(position < n, rise**2 * weight(jnp.abs(position - cut)), 0))

    widths = range(1, (length // 2 if length <= EVERY_ARC else _SHORT) + 1)
    weights = weight(jnp.array(widths))
    by_start = [(sums[:, k : k + length] - sums[:, :length]) ** 2 * weights[:, k - 1, None] for k in widths]
    start = _best(reduce(jnp.maximum, by_start))[0] % n
    arcs = [(start, *partner(start)), _lone_extreme(sums[:, : length + 1], n)]
    if length > EVERY_ARC:
        cut = _long_start(sums, length, n) % n
        arcs.append(lax.fori_loop(0, 3, lambda _, arc: (arc[1], *partner(arc[1])), (cut, cut, arcs[0][2])))

    one, other, squares = reduce(lambda a, b: tuple(map(jnp.where, [b[2] > a[2]] * 3, b, a)), arcs)  # type: ignore[arg-type,return-value]
    return jnp.minimum(one, other)[:, 0], jnp.maximum(one, other)[:, 0], squares[:, 0]


def _best(scores: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each row's first highest place and score, as columns. Two steps, since XLA's argmax is slow."""
    parts = scores.reshape(len(scores), -1, min(_ROW, scores.shape[1]))
    part = parts.max(axis=2).argmax(axis=1, keepdims=True)
    within = jnp.take_along_axis(parts, part[..., None], axis=1)[:, 0]
    return part * parts.shape[2] + within.argmax(axis=1, keepdims=True), within.max(axis=1, keepdims=True)


def _lone_extreme(sums: jax.Array, n: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """DNAcopy lets the arc between the lowest and the highest sum compete, even if it is one value."""
    at, step = _best(jnp.abs(jnp.diff(sums)))
    spans_all = step >= sums.max(axis=1, keepdims=True) - sums.min(axis=1, keepdims=True)
    return at % n, (at + 1) % n, jnp.where(spans_all, step**2 * n / (n - 1), 0)


def _long_start(sums: jax.Array, length: int, n: jax.Array) -> jax.Array:
    """Roughly where the best long arc starts, from the highest and lowest sum of each block."""
    high, low, block = sums, sums, 1
    found = []
    while 2 * block * _BLOCKS[0] < length // 2:
        high, low = jnp.maximum(high[:, ::2], high[:, 1::2]), jnp.minimum(low[:, ::2], low[:, 1::2])
        block *= 2
        if block >= _FIRST_BLOCK:
            starts, scores = length // block, []
            for apart in _BLOCKS:
                ends, width = slice(apart, apart + starts), float(apart * block)
                rise = jnp.maximum(high[:, ends] - low[:, :starts], high[:, :starts] - low[:, ends])
                scores.append(rise**2 * jnp.where(2 * (width - block) <= n, n / (width * (n - width)), 0))
            at, score = _best(reduce(jnp.maximum, scores))
            found.append((at * block + block // 2, score))
    places, best = (jnp.concatenate(each, axis=1) for each in zip(*found, strict=True))
    return jnp.take_along_axis(places, best.argmax(axis=1, keepdims=True), axis=1)


@compiled("reach")
def beyond_neighbours(values: jax.Array, reach: int) -> jax.Array:
    """How far each value lies above (+) or below (−) all others within `reach`; 0 if it does not.

    NaN is skipped, so it can keep series apart. A value with no neighbours gets NaN.
    """
    others = [ahead(values, by, jnp.nan) for by in range(-reach, reach + 1) if by]
    return values - jnp.clip(values, reduce(jnp.fmin, others), reduce(jnp.fmax, others))

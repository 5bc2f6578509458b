"""The tail of a sum drawn without replacement, by Skovgaard's double saddlepoint."""

import math

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.compiling import compiled

_ITERATIONS = 7


@compiled()
def sum_tails(counts: jax.Array, width: jax.Array, z: jax.Array) -> tuple[jax.Array, jax.Array]:
    """P(the sum of `width` values lies `z` of its SDs below its mean, or above), as (2, widths, pieces).

    `counts` is (bins, pieces): each piece's values, on an even grid. `width` and `z` are (widths, pieces).
    Also returns the variance that the values have in such a sum, against their usual one.
    """
    n, grid = counts.sum(axis=0), jnp.arange(len(counts), dtype=jnp.float32)[:, None]
    grid = grid - (counts * grid).sum(axis=0) / n
    grid /= jnp.sqrt((counts * grid**2).sum(axis=0) / n)
    share = width / n
    mean = z * jnp.sqrt((1 - share) * n / (n - 1) / width)
    return lax.map(
        lambda x: lax.map(lambda case: _tail(counts, x, *case), (share, mean)), jnp.stack([-grid, grid])
    )


def _tail(counts: jax.Array, x: jax.Array, share: jax.Array, mean: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each value is drawn with log odds a + θx. Newton's method finds the a and θ that give this mean."""
    n = counts.sum(axis=0)
    width, top = n * share, jnp.where(counts > 0, x, 0).max(axis=0)

    def moments(a: jax.Array, theta: jax.Array) -> tuple[jax.Array, ...]:
        chance = jax.nn.sigmoid(a + theta * x)
        drawn = counts * chance
        spread = drawn * (1 - chance)
        total = spread.sum(axis=0) + 1e-9
        centre = (spread * x).sum(axis=0) / total
        variance = jnp.maximum((spread * x**2).sum(axis=0) / total - centre**2, 1e-6)
        return drawn.sum(axis=0), (drawn * x).sum(axis=0), total, centre, variance

    def improve(_: int, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        a, theta = state[:2]
        drawn, reached, total, centre, variance = moments(a, theta)
        # The count is mended first, in logs, since it may be off by a large factor.
        lift = jnp.log(width / drawn) * jnp.minimum(drawn / total, 3)
        shortfall = mean * width - (reached + centre * (width - drawn))
        turn = jnp.clip(shortfall / (variance * total * width / drawn), -theta / 2, theta / 2)
        return a + lift - turn * centre, theta + turn, total, variance

    theta = jnp.minimum(mean / (1 - share), (3 - jnp.log(share)) / top * 1.5)
    a = jnp.log(share / (1 - share)) - theta * jnp.minimum(mean, theta) / 2
    a, theta, total, variance = lax.fori_loop(0, _ITERATIONS, improve, (a, theta, n, n))
    exponent = (counts * jax.nn.softplus(a + theta * x)).sum(axis=0) - (a + theta * mean) * width
    exponent += width * jnp.log(share) + (n - width) * jnp.log1p(-share)
    u = theta * jnp.sqrt(total * variance)
    mills = 2 / math.sqrt(2 * math.pi) / (u + jnp.sqrt(u**2 + 8 / math.pi))
    factor = mills * jnp.sqrt(width * (1 - share) / jnp.maximum(total, 1 / (2 * math.pi)))
    return jnp.minimum(jnp.exp(exponent) * factor, 1), variance

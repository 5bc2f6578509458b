"""The best set of intervals along each sample, at every width at once."""

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.shifts import ahead

LANE = 64
_Clamp = tuple[jax.Array, jax.Array, jax.Array]


def best_intervals(score: jax.Array, stretch: jax.Array, penalty: jax.Array) -> jax.Array:
    """Which probes lie in the intervals that maximise their total score, less `penalty` for each.

    Takes (probes, samples) scores in whole lanes, and (probes,) stretch numbers. No interval
    crosses stretches. This is Viterbi's path of a two-state chain: a probe is in an interval if the
    best path through it there beats the best path through it outside.
    """
    before, after = (
        _advantage(score, ahead(stretch, by, -1) != stretch, penalty / 2, reverse=by > 0) for by in (-1, 1)
    )
    return before + score + after > 0


def _advantage(score: jax.Array, fresh: jax.Array, toll: jax.Array, reverse: bool) -> jax.Array:
    """What the probes already passed add to being in an interval: a running sum, clamped to ±toll.

    Adding and clamping many times is again one addition and one clamp. So all lanes of probes are
    first reduced to that form side by side, then chained, then filled in side by side.
    """

    def in_lanes(values: jax.Array) -> jax.Array:
        return values.reshape(-1, LANE, values.shape[-1]).swapaxes(0, 1)

    def enter(advantage: jax.Array, fresh: jax.Array) -> jax.Array:
        return jnp.where(fresh, -toll, advantage)

    def advance(advantage: jax.Array, probe: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        advantage = enter(advantage, probe[1])
        return jnp.clip(advantage + probe[0], -toll, toll), advantage

    def compose(lane: _Clamp, probe: tuple[jax.Array, jax.Array]) -> tuple[_Clamp, None]:
        total, low, high = lane
        return (total + probe[0], advance(low, probe)[0], advance(high, probe)[0]), None

    def cross(advantage: jax.Array, lane: _Clamp) -> tuple[jax.Array, jax.Array]:
        return jnp.clip(advantage + lane[0], lane[1], lane[2]), advantage

    probes = in_lanes(score), in_lanes(fresh[:, None])
    zero = jnp.zeros_like(probes[0][0])
    lanes, _ = lax.scan(compose, (zero, zero - toll, zero + toll), probes, reverse=reverse)
    _, entering = lax.scan(cross, zero[0] - toll, lanes, reverse=reverse)
    _, advantage = lax.scan(advance, entering, probes, reverse=reverse)
    return advantage.swapaxes(0, 1).reshape(score.shape)

"""The model of Zhang and Gerstein 2010: rectangular events on a zero baseline, in normal noise.

Windows lie side by side on the last axis. An event covers the rows from its `start` edge up to its
`stop` edge, so that any sum over it is a difference of two running sums.
"""

import math
from functools import reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import erfc, logsumexp
from jax.scipy.stats import gamma, norm
from jax.typing import ArrayLike

# Further on the wrong side, the normal tail is too thin for single precision.
_LEAST_LEAD = -8.0


class Sums(NamedTuple):
    """Of the rows' values times their weights, and of the weights. A row's variance is σ² / weight."""

    total: Any
    weight: Any

    def at(self, edge: jax.Array) -> "Sums":
        """From (edges, windows) running sums, those at (..., windows) edges."""
        return Sums(*(look_up(each, edge) for each in self))

    def since(self, earlier: "Sums") -> "Sums":
        return Sums(self.total - earlier.total, self.weight - earlier.weight)


class Limits(NamedTuple):
    """(events, windows) least and most, both allowed. Every placement within them is equally likely."""

    least_start: Any
    most_start: Any
    least_stop: Any
    most_stop: Any
    least_width: Any
    most_width: Any

    def of_event(self, event: ArrayLike) -> "Limits":
        return Limits(*(each[event] for each in self))

    def starts(self, stop: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The range of the start, given the stop."""
        return (
            jnp.maximum(self.least_start, stop - self.most_width),
            jnp.minimum(self.most_start, stop - self.least_width),
        )

    def stops(self, start: jax.Array) -> tuple[jax.Array, jax.Array]:
        return (
            jnp.maximum(self.least_stop, start + self.least_width),
            jnp.minimum(self.most_stop, start + self.most_width),
        )


class Prior(NamedTuple):
    """An amplitude is one of the (levels, windows) `levels`, plus normal noise of `amplitude_variance`.

    So one level gives a normal prior, and no variance a discrete one. With a `sign` it is half normal:
    the one level is zero, and amplitudes lie on that side of it. σ² is inverse gamma.
    """

    levels: Any
    amplitude_variance: Any
    noise_shape: Any
    noise_scale: Any
    sign: Any = None


class Windows(NamedTuple):
    """(edges, windows) running `sums`, each window's weighted `squares` and `rows`, and its priors."""

    sums: Sums
    squares: Any
    rows: Any
    limits: Limits
    prior: Prior

    def inside(self, start: jax.Array, stop: jax.Array) -> Sums:
        return self.sums.at(stop).since(self.sums.at(start))


class Draw(NamedTuple):
    """(events, windows) events in order, of which the spare ones are all zero; and each window's σ²."""

    start: Any
    stop: Any
    amplitude: Any
    variance: Any


def side_by_side(listed: Windows) -> Windows:
    """The host lists windows on the first axis, from which a batch is a slice."""
    return jax.tree.map(jnp.transpose, listed)


def look_up(table: jax.Array, row: jax.Array) -> jax.Array:
    """Each window's own rows of a (rows, windows) table."""
    return table.at[row, jnp.arange(table.shape[-1])].get(
        mode="promise_in_bounds", wrap_negative_indices=False
    )


def level_factors(inside: Sums, precision: jax.Array, prior: Prior) -> list[jax.Array]:
    """At each level, the log Bayes factor of an event with these sums. `precision` is 1 / σ²."""
    total, weight = precision * inside.total, precision * inside.weight
    shrinkage = 1 + weight * prior.amplitude_variance
    if prior.sign is not None:
        lead = signed_lead(total, shrinkage, prior)
        return [lead**2 / 2 + jnp.log(erfc(-lead / math.sqrt(2)) / jnp.sqrt(shrinkage))]
    shared = prior.amplitude_variance * total**2
    return [
        ((shared + level * (2 * total - level * weight)) / shrinkage - jnp.log(shrinkage)) / 2
        for level in prior.levels
    ]


def signed_lead(total: jax.Array, shrinkage: jax.Array, prior: Prior) -> jax.Array:
    """How many SDs toward the prior's sign an amplitude's posterior would lie, were it free."""
    return jnp.maximum(prior.sign * total * jnp.sqrt(prior.amplitude_variance / shrinkage), _LEAST_LEAD)


def event_factor(inside: Sums, precision: jax.Array, prior: Prior) -> jax.Array:
    """The same, with the level summed out too."""
    return reduce(jnp.logaddexp, level_factors(inside, precision, prior)) - math.log(len(prior.levels))


def misfit(windows: Windows, start: jax.Array, stop: jax.Array, amplitude: jax.Array) -> jax.Array:
    """The weighted sum of squared residuals about (events, windows) events that do not overlap."""
    inside = windows.inside(start, stop)
    explained = amplitude * (2 * inside.total - amplitude * inside.weight)
    return jnp.maximum(windows.squares - explained.sum(axis=0), 0)


def log_likelihood(windows: Windows, draw: Draw) -> jax.Array:
    """Of the values times the roots of their weights."""
    squares = misfit(windows, draw.start, draw.stop, draw.amplitude)
    return -(windows.rows * jnp.log(2 * math.pi * draw.variance) + squares / draw.variance) / 2


def log_prior(prior: Prior, draw: Draw) -> jax.Array:
    """Of the amplitudes and σ². That of the ends is a constant."""
    around = norm.logpdf(draw.amplitude, prior.levels[:, None], jnp.sqrt(prior.amplitude_variance))
    amplitudes = jnp.where(prior.amplitude_variance > 0, logsumexp(around, axis=0), 0) - math.log(len(around))
    amplitudes += math.log(2) * (prior.sign is not None)
    noise = gamma.logpdf(1 / draw.variance, prior.noise_shape, scale=1 / prior.noise_scale)
    return jnp.where(draw.stop > 0, amplitudes, 0).sum(axis=0) + noise - 2 * jnp.log(draw.variance)

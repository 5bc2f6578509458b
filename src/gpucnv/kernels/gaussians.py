"""Univariate Gaussian mixtures by EM, many at once, with the rules of mclust for stopping and giving up.

Fits take from 2 to over 1,000 iterations. So each lane of the last axis works on one fit, and
takes the next from the queue as soon as it is done.
"""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.compiling import compiled

_TOLERANCE = 1e-5
_LEAST_MEMBERS, _LEAST_VARIANCE = 2.0**-26, 2.0**-52
_ITERATIONS_PER_REFILL = 6
# mclust has no such limit. Rounding could keep a fit from ever meeting its tolerance.
_MOST_ITERATIONS = 5000


class Gaussians(NamedTuple):
    """(components, …) arrays."""

    share: Any
    mean: Any
    variance: Any


class Fits(NamedTuple):
    """Mixtures, and their log-likelihoods: NaN if one collapsed."""

    mixture: Gaussians
    log_likelihood: Any


class Queue(NamedTuple):
    """Each fit's row of the values and whether its components share a variance; and the least variance."""

    row: Any
    pooled: Any
    floor: Any


class _Lanes(NamedTuple):
    job: jax.Array
    fits: Fits
    iterations: jax.Array
    done: jax.Array


@compiled("lanes")
def fit_gaussians(values: jax.Array, queue: Queue, start: Gaussians, jobs: jax.Array, lanes: int) -> Fits:
    """Run the first `jobs` fits of the queue, from (components, fits) starts.

    `values` is (rows, samples), with NaN for missing.
    """
    size = len(queue.row)

    def work(state: tuple[_Lanes, jax.Array, Fits]) -> tuple[_Lanes, jax.Array, Fits]:
        busy, taken, results = state
        job = jnp.where(busy.done, taken + jnp.cumsum(busy.done) - 1, busy.job)
        row, pooled = queue.row[job], queue.pooled[job]
        new = _Lanes(job, Fits(jax.tree.map(lambda x: x[:, job], start), jnp.inf), 0, job >= jobs)  # type: ignore[arg-type]
        now = jax.tree.map(partial(jnp.where, busy.done), new, busy)
        own = jnp.nan_to_num(values[row].T), (~jnp.isnan(values[row].T)).astype(jnp.float32)
        now = lax.fori_loop(
            0, _ITERATIONS_PER_REFILL, lambda _, x: _iterate(x, *own, pooled, queue.floor), now
        )
        slot = jnp.where(job < jobs, job, size)
        results = jax.tree.map(
            lambda every, some: every.at[..., slot].set(some, mode="drop"), results, now.fits
        )
        return now, taken + busy.done.sum(), results

    def unfinished(state: tuple[_Lanes, jax.Array, Fits]) -> jax.Array:
        return (state[1] < jobs) | ~state[0].done.all()

    results, zero = Fits(start, jnp.full(size, jnp.nan)), jnp.zeros(lanes, jnp.int32)
    idle = _Lanes(zero, jax.tree.map(lambda x: x[..., zero], results), zero, zero == 0)
    return lax.while_loop(unfinished, work, (idle, jnp.int32(0), results))[2]


def log_density(values: Any, component: Gaussians) -> Any:
    """A component's share times its density, in logs. Takes NumPy or JAX arrays, which broadcast."""
    xp = values.__array_namespace__()
    height = xp.log(component.share) - xp.log(2 * math.pi * component.variance) / 2
    return height - (values - component.mean) ** 2 * (0.5 / component.variance)


def _iterate(
    lanes: _Lanes, values: jax.Array, present: jax.Array, pooled: jax.Array, floor: jax.Array
) -> _Lanes:
    """An E step and, unless that shows convergence, an M step."""
    mixture, earlier = lanes.fits
    members, first, second, log_likelihood = _expect(values, present, mixture)
    converged = jnp.abs(log_likelihood - earlier) <= _TOLERANCE * (1 + jnp.abs(log_likelihood))
    converged |= lanes.iterations >= _MOST_ITERATIONS

    move, n = first / members, members.sum(axis=0)
    squares = second - move * first
    variance = jnp.maximum(jnp.where(pooled, squares.sum(axis=0) / n, squares / members), floor)
    collapsed = ~converged & ~((members > _LEAST_MEMBERS) & (variance > _LEAST_VARIANCE)).all(axis=0)

    stay = lanes.done | converged
    mixture = jax.tree.map(
        partial(jnp.where, stay), mixture, Gaussians(members / n, mixture.mean + move, variance)
    )
    log_likelihood = jnp.where(lanes.done, earlier, jnp.where(collapsed, jnp.nan, log_likelihood))
    return _Lanes(lanes.job, Fits(mixture, log_likelihood), lanes.iterations + 1, stay | collapsed)


def _expect(values: jax.Array, present: jax.Array, mixture: Gaussians) -> tuple[jax.Array, ...]:
    """Each component's members and their moments about its mean, and the log-likelihood."""
    top = reduce(jnp.maximum, [log_density(values, Gaussians(*each)) for each in zip(*mixture, strict=True)])
    # Loops over the components make XLA compute each density once, not again for every sum.
    density = lax.map(lambda component: jnp.exp(log_density(values, component) - top), mixture)
    total = reduce(jnp.add, density)
    scale = present / total

    def moments(component: tuple[jax.Array, jax.Array]) -> list[jax.Array]:
        member, deviation = component[0] * scale, values - component[1]
        return [(member * deviation**power).sum(axis=0) for power in range(3)]

    return *lax.map(moments, (density, mixture.mean)), (present * (top + jnp.log(total))).sum(axis=0)

"""Fitting the shape of a platform's noise."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from numpy.typing import NDArray

from gpucnv.kernels.likelihood import student_log_density

# Bins of |z|, finer near zero. The last takes everything beyond.
EDGES = np.linspace(0, 6, 121, dtype=np.float32) ** 2
_STEPS = 400
# Scale, degrees of freedom above two and wild share, in logs: where few values leave the fit.
_PRIOR = np.log(np.array([0.9, 6.0, 6.0, 1e-3, 1e-3], np.float32))


def count_sides(z: NDArray) -> NDArray[np.int64]:
    """The (2, bins) counts of z below and above zero, on the host. NaN and exact zeros are left out."""
    z, bins = z[np.abs(z) > 0], len(EDGES) - 1
    index = np.minimum(np.sqrt(np.abs(z) / EDGES[1]), bins - 1).astype(np.int32) + bins * (z > 0)
    return np.bincount(index, minlength=2 * bins).reshape(2, bins)


@jax.jit
def fit_tails(counts: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Student's t plus wild values, fitted to the counts of `count_sides`.

    Returns the scale, and for each side the degrees of freedom and the wild values' density per unit of z.
    """
    middle, width = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)

    def unpack(logs: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
        values = jnp.exp(logs)
        return values[0], 2 + values[1:3], values[3:] / (2 * EDGES[-1])

    def loss(logs: jax.Array) -> jax.Array:
        scale, df, wild = unpack(logs)
        mass = (jnp.exp(student_log_density(middle, scale**2, df[:, None])) + wild[:, None]) * width
        fit = (counts * jnp.log(mass / mass.sum(axis=1, keepdims=True))).sum()
        fit -= ((logs - _PRIOR) ** 2).sum() / 2
        return -fit / (1 + counts.sum())

    optimiser = optax.adam(optax.cosine_decay_schedule(0.1, _STEPS), eps=1e-12)

    def step(_: int, state: tuple[jax.Array, optax.OptState]) -> tuple[jax.Array, optax.OptState]:
        logs, memory = state
        update, memory = optimiser.update(jax.grad(loss)(logs), memory)
        return logs + update, memory

    start = jnp.asarray(_PRIOR)
    return unpack(lax.fori_loop(0, _STEPS, step, (start, optimiser.init(start)))[0])

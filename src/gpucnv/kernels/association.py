"""Regressions of one trait on the dosage of each of many loci, with the same covariates.

Dosages are (loci, people), and each locus leaves out those who are not `typed` there. Covariates are
(people, terms), with the constant among them, and best orthogonal: sums are in single precision.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from gpucnv.kernels.compiling import compiled

# Keeps a term that is constant among the typed from making the system singular.
RIDGE = 1e-4


class FirthStep(NamedTuple):
    """What is known at some coefficients, of which the last is the dosage's.

    Attributes
    ----------
    coefficients
        After one more step of Newton's method.
    likelihood, gain, null_gain
        The penalised log-likelihood, less a constant; what that step should add; and what a step of the
        covariates alone should add.
    variance, z
        Of the dosage's coefficient; and the score test for moving it.
    """

    coefficients: Any
    likelihood: Any
    gain: Any
    null_gain: Any
    variance: Any
    z: Any


def products(terms: np.ndarray) -> np.ndarray:
    """(people, pairs) each term times itself and each later one."""
    i, j = np.triu_indices(terms.shape[1])
    return terms[:, i] * terms[:, j]


@compiled()
def linear_sums(
    dosage: jax.Array, typed: jax.Array, terms: jax.Array, pairs: jax.Array
) -> tuple[jax.Array, ...]:
    """The terms' products among the untyped; and the dosage's with the terms and with itself."""
    centred = _centred(dosage, typed)
    lost = _dot((~typed).astype(jnp.float32), pairs)
    return _unpacked(lost, terms.shape[1]), _dot(centred, terms), (centred**2).sum(axis=1)


@compiled()
def firth_step(
    dosage: jax.Array,
    typed: jax.Array,
    coefficients: jax.Array,
    case: jax.Array,
    usual: jax.Array,
    terms: jax.Array,
    pairs: jax.Array,
    null: bool,
) -> FirthStep:
    """Logistic regression with Firth's penalty. `usual` is about each person's log-likelihood.

    With `null`, the dosage's coefficient stays where it is.
    """
    g, n_terms = _centred(dosage, typed), terms.shape[1]

    def predict(coefficients: jax.Array) -> jax.Array:
        return _dot(coefficients[:, :-1], terms.T) + coefficients[:, -1:] * g

    def project(values: jax.Array) -> jax.Array:
        return jnp.column_stack([_dot(values, terms), (values * g).sum(axis=1)])

    def gram(weight: jax.Array) -> jax.Array:
        last, square = project(weight * g), _unpacked(_dot(weight, pairs), n_terms)
        upper = jnp.concatenate([square, last[:, :-1, None]], axis=2)
        return jnp.concatenate([upper, last[:, None]], axis=1) + RIDGE * jnp.eye(n_terms + 1)

    eta = predict(coefficients)
    odds = jnp.exp(-jnp.abs(eta))
    rarer = odds / (1 + odds)
    risk, weight = jnp.where(eta < 0, rarer, 1 - rarer), jnp.where(typed, rarer * (1 - rarer), 0)
    log_likelihood = jnp.where(typed, case * eta - jnp.maximum(eta, 0) + jnp.log(1 - rarer) - usual, 0)

    inverse, log_determinant = _inverted(gram(weight), n_terms + 1)
    i, j = np.triu_indices(n_terms)
    cross = jnp.column_stack([2 * inverse[:, -1, :-1], inverse[:, -1, -1]])
    leverage = weight * (_dot(inverse[:, i, j] * np.where(i == j, 1, 2), pairs.T) + g * predict(cross))
    plain = project(jnp.where(typed, case - risk, 0))
    score = plain + project(leverage * (0.5 - risk))

    # The penalty is like adding half a case and half a control of each person's leverage.
    curvature = gram(weight * (1 + leverage))
    step, null_step = (
        (_inverted(curvature, size)[0] * score[:, None, :size]).sum(axis=2) for size in (n_terms + 1, n_terms)
    )
    step = jnp.where(null, jnp.pad(null_step, ((0, 0), (0, 1))), step)
    # Far from the optimum the likelihood is exponential, and Newton's step is that much too long.
    reach = jnp.maximum(jnp.abs(jnp.where(typed, predict(step), 0)).max(axis=1, keepdims=True), 1)
    return FirthStep(
        coefficients + step * (1 + jnp.log(reach)) / reach,
        log_likelihood.sum(axis=1) + log_determinant / 2,
        (step * score).sum(axis=1) / 2,
        (null_step * score[:, :-1]).sum(axis=1) / 2,
        inverse[:, -1, -1],
        (inverse[:, -1] * plain).sum(axis=1) / jnp.sqrt(inverse[:, -1, -1]),
    )


def _dot(a: ArrayLike, b: ArrayLike) -> jax.Array:
    return jnp.matmul(a, b, precision="highest")


def _inverted(matrices: jax.Array, size: int) -> tuple[jax.Array, jax.Array]:
    """The inverse and log determinant of the first `size` rows and columns of positive definite matrices.

    By Gauss and Jordan's elimination. On a CPU, two of `jnp.linalg`'s batches at once can each wait for
    ever on the thread that the other holds.
    """

    def eliminate(at: jax.Array, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        (matrices, log_determinant), here = state, jnp.arange(size) == at
        pivot = matrices[:, at, at, None]
        row = (jnp.where(here, 1, matrices[:, at]) / pivot)[:, None]
        rest = jnp.where(here, 0, matrices) - matrices[:, :, at, None] * row
        return jnp.where(here[:, None], row, rest), log_determinant + jnp.log(jnp.abs(pivot[:, 0]))

    return lax.fori_loop(0, size, eliminate, (matrices[:, :size, :size], jnp.zeros(len(matrices))))


def _centred(dosage: jax.Array, typed: jax.Array) -> jax.Array:
    values = jnp.where(typed, dosage, 0).astype(jnp.float32)
    mean = values.sum(axis=1, keepdims=True) / jnp.maximum(typed.sum(axis=1, keepdims=True), 1)
    return jnp.where(typed, values - mean, 0)


def _unpacked(pairs: jax.Array, n_terms: int) -> jax.Array:
    index = np.zeros((n_terms, n_terms), int)
    index[np.triu_indices(n_terms)] = np.arange(pairs.shape[1])
    return pairs[:, np.maximum(index, index.T)]

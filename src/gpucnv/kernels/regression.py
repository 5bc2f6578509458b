"""Robust ridge regression of many rows on one design."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike
from numpy.typing import NDArray

from gpucnv.kernels.median import count, median
from gpucnv.kernels.spread import MAD_TO_SD

_DF = 5.0
_ITERATIONS = 4
# E[w z²] for normal z, where w is `student_weight`: makes the fitted scale a standard deviation.
_NORMAL_WEIGHTED_SQUARE = 0.807


class Design(NamedTuple):
    """What the regressions of all rows share. Build it with `make_design`."""

    terms: Any
    noise: Any
    prior_precision: Any
    covariance: Any
    reach: Any


def make_design(terms: NDArray, noise: NDArray, prior_sd: NDArray, reach: float = np.inf) -> Design:
    """Prepare a design on the host.

    Parameters
    ----------
    terms
        (columns, terms). The first term is the intercept.
    noise
        (columns,) standard deviation; NaN leaves a column out of the fit.
    prior_sd
        (terms,) scale of each coefficient's heavy-tailed prior about zero; 0 pins it there.
    reach
        The intercept's search starts no further than this from zero.
    """
    weight = np.nan_to_num(noise.astype(float) ** -2)
    precision = np.maximum(prior_sd, 1e-6) ** -2.0
    covariance = np.linalg.inv(terms.T @ (terms * weight[:, None]) + np.diag(precision))
    return Design(*(np.asarray(part, np.float32) for part in (terms, noise, precision, covariance, reach)))


def leverage(design: Design) -> NDArray:
    """The share of each column's own noise that a row's fit takes up."""
    terms = design.terms / design.noise[:, None]
    return np.nan_to_num((terms @ design.covariance * terms).sum(axis=1)).clip(max=0.9)


def student_weight(square: jax.Array, df: jax.Array | float = _DF) -> jax.Array:
    """The weight of a squared standardised residual under Student's t."""
    return (df + 1) / (df + square)


def predict(coefficients: ArrayLike, terms: ArrayLike) -> jax.Array:
    """(…, terms) coefficients and (columns, terms) terms give (…, columns)."""
    return jnp.matmul(coefficients, jnp.transpose(terms), precision="highest")


@jax.jit
def fit_rows(values: jax.Array, design: Design, typical: ArrayLike = 1.0) -> tuple[jax.Array, jax.Array]:
    """Fit each row of (…, columns) values, skipping NaN.

    Returns the coefficients (…, terms), and each row's noise (…) as a multiple of the design's,
    shrunk toward `typical`. Outliers are down-weighted in the gradient only, so every row shares
    one normal matrix and an iteration is two matrix products.
    """
    terms, noise, prior_precision, covariance, reach = map(jnp.asarray, design)
    values = jnp.where(jnp.isnan(noise), jnp.nan, values)
    n = count(~jnp.isnan(values))
    # In a handful of columns a large residual is more likely a CNV than a noisy or an odd row.
    prior_n = 8 + 200 / jnp.maximum(n, 1)

    prior_df = (_DF + 45 / jnp.maximum(n, 1))[..., None]

    def shrunk(total: jax.Array) -> jax.Array:
        return (total + prior_n * typical**2) / (n + prior_n)

    def step(_: int, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        coefficients, variance = state
        z = (values - predict(coefficients, terms)) / noise
        z = jnp.where(jnp.isnan(z), 0, z)
        pull = z * student_weight(z**2 / variance[..., None])
        gradient = predict(pull, jnp.nan_to_num(terms / noise[:, None]).T)
        restoring = coefficients * prior_precision
        gradient -= restoring * student_weight(coefficients * restoring / variance[..., None], prior_df)
        variance = shrunk((pull * z).sum(axis=-1) / _NORMAL_WEIGHTED_SQUARE)
        return coefficients + predict(gradient, covariance), variance

    centre = jnp.clip(jnp.nan_to_num(median(values, steps=9)), -reach, reach)
    spread = MAD_TO_SD * jnp.nan_to_num(median(jnp.abs(values - centre[..., None]) / noise, steps=7))
    start = centre[..., None] * (jnp.arange(terms.shape[1]) == 0)
    coefficients, variance = lax.fori_loop(0, _ITERATIONS, step, (start, shrunk(n * spread**2)))
    return coefficients, jnp.sqrt(variance)

"""The one likelihood: how probable a value is, given a copy number.

A value is Student's t about the copy number's level, on the working scale of `scales`. Its variance
is the noise plus a scatter in proportion to the level, since probes respond unevenly. No density
falls below that of a wild value, so one wild probe cannot make a call.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from gpucnv.kernels.scales import ROOT

MAX_COPIES = 6
COPIES = np.arange(MAX_COPIES + 1)


class Platform(NamedTuple):
    """How a platform responds to copy number, and the shape of its noise.

    Attributes
    ----------
    levels, scatter
        By copy number: the value against two copies, and a probe's SD about it as a share of the shift.
    scale
        Of the t distribution of standardised noise.
    df, wild
        Below and above the level: its degrees of freedom, and the log density of a wild value.
    """

    levels: Any
    scatter: Any
    scale: Any
    df: Any
    wild: Any


def make_platform(
    depth: bool,
    loss: float = -0.55,
    gain: float = 0.35,
    scale: Any = 0.9,
    df: Any = (8.0, 8.0),
    wild: Any = (-9.0, -9.0),
) -> Platform:
    """A platform from its one-copy levels. Read depth needs none: it is proportional to copy number."""
    if depth:
        levels = ROOT * (np.sqrt(np.maximum(COPIES, 0.02) / 2) - 1)
        scatter = np.array([0.1, 0.1, 0, 0.1, 0.1, 0.1, 0.2])
    else:
        # Arrays compress gains evenly. Zero copies leaves only background, which is low and erratic.
        levels = np.r_[5 * loss, loss, gain * np.log(COPIES[2:] / 2) / math.log(1.5)]
        scatter = np.array([0.45, 0.2, 0, 0.2, 0.2, 0.2, 0.3])
    return Platform(*(np.asarray(part, np.float32) for part in (levels, scatter, scale, df, wild)))


def student_log_density(deviation: ArrayLike, variance: ArrayLike, df: ArrayLike) -> jax.Array:
    """Student's t with this squared scale."""
    # The first term of the gamma functions' series: off by under 0.005 from two degrees of freedom up.
    constant = -0.5 * math.log(2 * math.pi) - 1 / (4 * df)
    return constant - 0.5 * (jnp.log(variance) + (df + 1) * jnp.log(1 + deviation**2 / (df * variance)))


def by_side(deviation: jax.Array, pair: ArrayLike) -> jax.Array:
    """The first of a pair below zero and the second above: arrays drop out, and reads pile up."""
    below, above = jnp.asarray(pair)
    return jnp.where(deviation < 0, below, above)


def shift(copies: ArrayLike, ploidy: ArrayLike, platform: Platform) -> jax.Array:
    """The expected value at a copy number, against the expected ploidy."""
    return _look_up(platform.levels, copies) - _look_up(platform.levels, ploidy)


def _look_up(table: ArrayLike, copies: ArrayLike) -> jax.Array:
    """``table[copies]``. XLA would repeat an index inside each loop that uses it, and not vectorise them."""
    return jnp.matmul(jax.nn.one_hot(copies, len(COPIES)), table, precision="highest")


def log_likelihood(
    value: jax.Array, noise: ArrayLike, copies: ArrayLike, ploidy: ArrayLike, platform: Platform
) -> jax.Array:
    """Log density of corrected values at a copy number; 0 where the value is NaN. All broadcast."""
    level = shift(copies, ploidy, platform)
    variance = (platform.scale * noise) ** 2 + (_look_up(platform.scatter, copies) * level) ** 2
    deviation = open_ended(value - level, level, copies)
    density = student_log_density(deviation, variance, by_side(deviation, platform.df))
    return jnp.where(jnp.isnan(density), 0, jnp.maximum(density, by_side(value, platform.wild)))


def open_ended(deviation: jax.Array, level: jax.Array, copies: ArrayLike) -> jax.Array:
    """The highest copy number stands for all above it, and no value is too low for zero copies."""
    lowest = jnp.where(copies == 0, level, -jnp.inf)
    highest = jnp.where(copies == MAX_COPIES, 0.3 * level, jnp.inf)
    return jnp.clip(deviation, lowest, highest)


def log_ratio(
    value: jax.Array, noise: ArrayLike, copies: ArrayLike, ploidy: ArrayLike, platform: Platform
) -> jax.Array:
    """Log-likelihood ratio of a copy number against the expected ploidy."""
    changed, expected = (log_likelihood(value, noise, n, ploidy, platform) for n in (copies, ploidy))
    return changed - expected

"""The scale on which noise is even: log2 ratios for arrays, a square root for read depth.

The root is scaled to agree with log2 near a ratio of one. On it a count's variance no longer follows
its mean, and no reads at all is an ordinary value, ``-ROOT``.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp

ROOT = 2 / math.log(2)
_LEAST_ROOT = 1 / 16
_LEAST_RESPONSE = 0.1


def to_working(log2: Any, depth: bool) -> Any:
    """Log2 ratios, in a NumPy or a JAX array, on the working scale."""
    return ROOT * (2 ** (log2 / 2) - 1) if depth else log2


def to_log2(working: jax.Array, depth: bool) -> jax.Array:
    """The inverse of `to_working`. No reads at all comes out as -8."""
    return 2 * jnp.log2(jnp.maximum(1 + working / ROOT, _LEAST_ROOT)) if depth else working


def response(offset: Any, depth: bool) -> Any:
    """How far a change of copy number moves a probe, against a typical one.

    A bin that catches few reads has few to lose. Takes a NumPy or a JAX array, and returns the same.
    """
    return (1 + depth * offset / ROOT).clip(min=_LEAST_RESPONSE)

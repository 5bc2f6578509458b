"""The scale on which noise is even: log2 ratios for arrays, a square root for read depth.

The root is scaled to agree with log2 near a ratio of one. On it a count's variance no longer follows
its mean, and no reads at all is an ordinary value, ``-ROOT``.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = 2 / math.log(2)
_LEAST_ROOT = 1 / 16
_LEAST_RESPONSE = 0.1


def working_signal(raw: NDArray, library: NDArray, depth: bool) -> NDArray:
    """Stored (probes, samples) values on the working scale. `library` is each sample's usual depth."""
    return ROOT * (np.sqrt(raw / library) - 1) if depth else raw


def to_working(log2: Any, depth: bool) -> Any:
    """Log2 ratios, in a NumPy or a JAX array, on the working scale."""
    return ROOT * (2 ** (log2 / 2) - 1) if depth else log2


def to_log2(working: Any, depth: bool) -> Any:
    """The inverse of `to_working`. No reads at all comes out as -8."""
    if not depth:
        return working
    return 2 * working.__array_namespace__().log2((1 + working / ROOT).clip(min=_LEAST_ROOT))


def response(offset: Any, depth: bool) -> Any:
    """How far a change of copy number moves a probe, against a typical one.

    A bin that catches few reads has few to lose. Takes a NumPy or a JAX array, and returns the same.
    """
    return (1 + depth * offset / ROOT).clip(min=_LEAST_RESPONSE)

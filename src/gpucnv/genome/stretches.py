"""Which probes are neighbours: runs without a large gap, and replicates at one position."""

import numpy as np
from numpy.typing import NDArray

GAP_BASES = 1_000_000
GAP_SPACINGS = 50


def gap_rows(start: NDArray[np.int64]) -> NDArray[np.int64]:
    """The rows of one chromosome's sorted probes that follow a gap too large for a call to assume."""
    steps = np.diff(start)
    if not steps.any():
        return np.empty(0, np.int64)
    return 1 + np.flatnonzero(steps > max(GAP_BASES, GAP_SPACINGS * np.median(steps[steps > 0])))


def replicate_weights(stretch: NDArray, start: NDArray, end: NDArray) -> NDArray[np.float32]:
    """Weights that make consecutive probes at one place add up to one probe."""
    moved = (np.diff(stretch) != 0) | (np.diff(start) != 0) | (np.diff(end) != 0)
    place = np.cumsum(np.r_[0, moved])
    return (1 / np.bincount(place)[place]).astype(np.float32)

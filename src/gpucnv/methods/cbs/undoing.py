"""DNAcopy's sdundo: taking back the cuts between segments of nearly one level."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

_STANDARD_ERRORS = 4


def undo_cuts(
    values: NDArray, edges: list[int], sd: float, undo_sd: float, least_shift: float | None
) -> tuple[list[int], list[float]]:
    """The edges that remain, both ends included, and the medians between them. The weakest cut goes first."""
    medians = {ends: _median(values[slice(*ends)]) for ends in pairwise(edges)}
    while len(edges) > 2 and undo_sd * sd > 0:
        needed = np.full(len(edges) - 2, undo_sd * sd)
        if least_shift is not None:
            variance = sd**2 / np.diff(edges)
            visible = _STANDARD_ERRORS * np.sqrt(variance[1:] + variance[:-1])
            needed = np.minimum(needed, np.maximum(visible, least_shift))
        strength = np.abs(np.diff([medians[ends] for ends in pairwise(edges)])) / needed
        if strength.min() >= 1:
            break
        edges = np.delete(edges, 1 + np.flatnonzero(strength == strength.min())).tolist()
        medians |= {ends: _median(values[slice(*ends)]) for ends in pairwise(edges) if ends not in medians}
    return edges, [medians[ends] for ends in pairwise(edges)]


def _median(values: NDArray) -> float:
    """As `numpy.median`, at a fraction of its cost."""
    middle = len(values) // 2
    ordered = np.partition(values, middle)
    return float(ordered[middle] + (ordered[middle] if len(values) % 2 else ordered[:middle].max())) / 2

"""DNAcopy's sdundo: taking back the cuts between segments of nearly one level."""

import math
from itertools import pairwise
from typing import NamedTuple

from numpy.typing import NDArray

_STANDARD_ERRORS = 4


class Segment(NamedTuple):
    low: int
    high: int
    median: float


def undo_cuts(
    values: NDArray, cuts: list[int], sd: float, undo_sd: float, least_shift: float | None
) -> list[Segment]:
    """The segments that remain. The weakest cut goes first."""

    def segment(low: int, high: int) -> Segment:
        return Segment(low, high, median(values[low:high]))

    def strength(left: Segment, right: Segment) -> float:
        needed = undo_sd * sd
        if least_shift is not None:
            error = sd * math.sqrt(1 / (left.high - left.low) + 1 / (right.high - right.low))
            needed = min(needed, max(_STANDARD_ERRORS * error, least_shift))
        return abs(left.median - right.median) / needed if needed > 0 else math.inf

    sd = float(sd)
    segments = [segment(*ends) for ends in pairwise([0, *cuts, len(values)]) if len(values)]
    strengths = [strength(*pair) for pair in pairwise(segments)]
    while strengths and (weakest := min(strengths)) < 1:
        at = strengths.index(weakest)
        segments[at : at + 2] = [segment(segments[at].low, segments[at + 1].high)]
        before = max(at - 1, 0)
        strengths[before : at + 2] = [strength(*pair) for pair in pairwise(segments[before : at + 2])]
    return segments


def median(values: NDArray) -> float:
    """As `numpy.median`, at a fraction of its cost; NaN of nothing."""
    if not len(values):
        return math.nan
    middle, ordered = len(values) // 2, values.copy()
    ordered.partition(middle)
    return float(ordered[middle] + (ordered[middle] if len(values) % 2 else ordered[:middle].max())) / 2

"""Each call's surroundings in its own sample, as the sampler takes them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges, overlapping_rows
from gpucnv.methods.bayes.scale import EvenScale
from gpucnv.methods.ends.readings import CarrierReader
from gpucnv.methods.ends.surroundings import Surroundings
from gpucnv.methods.steps import ends_of, near

# Between its two ends, so many evenly spread probes speak for a long call.
_MIDDLE_PROBES = 512
# In noise SDs: how far out a lone probe must lie to be wild.
_FURTHEST = 3.0


class CallWindows(NamedTuple):
    """(calls, slots) values and weights, and the SD that a weight of one stands for: NaN without signal."""

    values: NDArray
    weights: NDArray
    noise: NDArray

    def excess(self, events: pd.DataFrame, around: Surroundings) -> NDArray:
        """How much more the probes vary within each window's event than their noise in the flanks implies."""
        slot = np.arange(around.size)
        start, stop, amplitude = (
            events[["start_median", "stop_median", "amplitude_median"]].to_numpy().T[..., None]
        )
        single = (self.weights > 0) & ((slot != around.middle) | (around.skipped == 0)[:, None])
        inside = (slot >= start) & (slot < stop)
        squares = self.weights * np.nan_to_num(self.values - amplitude * inside) ** 2
        (within, flank), (n, beside) = (
            [(each * single * side).sum(axis=1) for side in (inside, ~inside)] for each in (squares, 1)
        )
        weight = (self.weights * single * inside).sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(n > 1, (within / (n - 1) - flank / beside) * n / weight, np.nan)


def read_windows(
    calls: pd.DataFrame,
    around: Surroundings,
    all_calls: pd.DataFrame,
    reader: CarrierReader,
    scale: EvenScale,
) -> CallWindows:
    middle = np.minimum(around.skipped, _MIDDLE_PROBES)
    call, slot = expand_ranges(0 * middle, around.slots + middle)
    further = np.maximum(slot - around.slots[call] + 1, 0)
    slot = np.where(further, around.middle, slot)
    row = around.row(slot, call) + further * around.skipped[call] // np.maximum(middle[call], 1)

    sample = calls["sample"].to_numpy()
    read = reader.read(row, sample[call])
    value = scale.of_working(read.value)
    nested, hosted = _nesting(calls, near(all_calls, around.low, around.high), call, row)
    within, value[nested] = around.inside(row, call), np.nan
    host = hosted & ~within
    value[host] -= _medians(value, call, host)[call[host]]
    level = _medians(value, call, within)
    if scale.robust:
        value = _pulled_in(value, _FURTHEST * read.noise, level[call], call)

    noise = reader.correction.of_samples("noise", around.first, sample)
    weight = np.where(np.isnan(value), 0, read.weight * (noise[call] / read.noise) ** 2)
    total, weights = (around.by_slot(call, slot, each) for each in (np.nan_to_num(weight * value), weight))
    return CallWindows(total / np.where(weights > 0, weights, np.nan), weights, noise + 0 * level)


def _medians(value: NDArray, call: NDArray, chosen: NDArray[np.bool_]) -> NDArray:
    return pd.Series(value[chosen]).groupby(call[chosen]).median().reindex(range(call[-1] + 1)).to_numpy()


def _pulled_in(value: NDArray, slack: NDArray, level: NDArray, call: NDArray) -> NDArray:
    """No value lies more than `slack` beyond all of the baseline, its call's level and its two neighbours."""
    beside = (np.where(np.roll(call, by) == call, np.roll(value, by), 0) for by in (-1, 1))
    usual = np.nan_to_num([0 * level, level, *beside])
    return value.clip(usual.min(axis=0) - slack, usual.max(axis=0) + slack)


def _nesting(calls: pd.DataFrame, others: pd.DataFrame, call: NDArray, row: NDArray) -> NDArray[np.bool_]:
    """Which cells lie in a call within their own, and which in one around it: say, zero copies in a loss."""
    ours, theirs = overlapping_rows(ends_of(calls), ends_of(others), calls["sample"], others["sample"])
    ends, flags = ends_of(others)[theirs], np.zeros((2, len(row)), bool)
    inward = (ends - ends_of(calls)[ours]) * [1, -1]
    for flag, nests in zip(flags, (inward >= 0, inward <= 0), strict=True):
        pair = nests.all(axis=1) & inward.any(axis=1)
        flag[overlapping_rows(np.c_[row, row + 1], ends[pair], call, ours[pair])[0]] = True
    return flags

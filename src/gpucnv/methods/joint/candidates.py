"""From segments and peaks to the intervals that are worth genotyping."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.kernels.likelihood import Platform
from gpucnv.methods.joint.scanning import CLEAR_SCORE, EXTREME
from gpucnv.methods.joint.windows import END_REACH
from gpucnv.methods.steps import ends_of, near
from gpucnv.population.neighbours import shared_length
from gpucnv.store.layout import Layout

# Pieces are one event if the probes between them are at most this share of their own.
_BRIDGED_SHARE = 0.15

_MISMATCHED_SHARE, _STRONG_PROBE = 0.3, 1.5
# No one sample counts for more than this in choosing among near-equal intervals.
_MOST_SUPPORT = 50

# For some candidates, the ``candidate sample`` pairs, in order, where the sample clearly has a CNV with
# other ends. ``within`` marks those that lie mostly within the candidate. All at once they might not fit.
Others = Callable[[NDArray[np.int64]], pd.DataFrame]


def join_pieces(segments: pd.DataFrame, layout: Layout, platform: Platform) -> pd.DataFrame:
    """Rejoin what tile borders, gaps and a few dull probes have cut, where the level stays the same."""
    loss, gain = platform.levels[[1, 3]]
    rules = {"sample": "first", "channel": "first", "first": "min", "stop": "max"}
    rules |= dict.fromkeys(["probes", "score", "total"], "sum")
    while True:
        order = segments["first"], segments["channel"] == EXTREME, segments["sample"]
        segments = segments.iloc[np.lexsort(order)]
        sample, channel, first, stop, probes, _, total = (segments[name].to_numpy() for name in rules)
        level = np.maximum(total / probes, 2.5 * loss)
        gap = first[1:] - stop[:-1]
        small_gap = gap <= np.minimum(
            _BRIDGED_SHARE * (probes[1:] + probes[:-1]), np.minimum(probes[1:], probes[:-1])
        )
        alike = np.abs(np.diff(level)) < 0.6 * np.where(level[1:] < 0, -loss, gain)
        tile_border = (gap == 0) & (layout.stretch(first[1:]) == layout.stretch(stop[:-1] - 1))
        neighbours = ~np.diff([sample, channel, layout.contig(first), layout.region(first)]).any(axis=0)
        joins = neighbours & (tile_border | (alike & small_gap))
        if not joins.any():
            return segments
        segments = segments.groupby(np.cumsum(np.r_[0, ~joins])).agg(rules)


def choose_candidates(segments: pd.DataFrame, peaks: NDArray, passed: NDArray[np.bool_]) -> NDArray[np.int64]:
    """(candidates, 2) first and stop rows, in order.

    Genotyping will move the ends, so of near-equal intervals the best supported stands for all.
    Failed samples come last.
    """
    # One wild value alone can never be a call.
    segments = segments[(segments["probes"] > 1) | segments.duplicated(["first", "channel"], keep=False)]
    support = segments["score"].clip(upper=_MOST_SUPPORT) * passed[segments["sample"]]
    own = support.groupby([segments["first"], segments["stop"]]).sum()
    own = own.sort_values(ascending=False, kind="stable")
    stops_at: dict[int, list[int]] = defaultdict(list)
    for first, stop in [*own.index[own > 0], *peaks.tolist(), *own.index[own <= 0]]:
        slack = min(END_REACH - 1, (stop - first) // 3)
        nearby = (other for row in range(first - slack, first + slack + 1) for other in stops_at.get(row, ()))
        if not any(abs(other - stop) <= slack for other in nearby):
            stops_at[first].append(stop)
    chosen = sorted((first, stop) for first, stops in stops_at.items() for stop in stops)
    return np.array(chosen, np.int64).reshape(-1, 2)


def are_like(candidates: NDArray[np.int64], peaks: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Which candidates overlap a peak by half of both."""
    candidate, peak = overlapping_rows(candidates, peaks)
    pairs = candidates[candidate], peaks[peak]
    alike = 2 * shared_length(*pairs) >= np.maximum(*map(np.diff, pairs))[:, 0]
    return np.bincount(candidate, alike, len(candidates)) > 0


def other_events(ends: NDArray[np.int64], segments: pd.DataFrame) -> Others:
    """At a candidate that its CNV only partly covers, a sample would form a cluster half a copy away."""
    return partial(_other_events, ends, segments[segments["score"] > CLEAR_SCORE])


def _other_events(every: NDArray[np.int64], clear: pd.DataFrame, numbers: NDArray[np.int64]) -> pd.DataFrame:
    candidates = every[numbers]
    clear = near(clear, *candidates.T)
    ends = ends_of(clear)
    candidate, segment = overlapping_rows(candidates, ends)
    (first, stop), (own_first, own_stop) = candidates[candidate].T, ends[segment].T
    shared = np.minimum(stop, own_stop) - np.maximum(first, own_first)
    pairs = clear.iloc[segment].assign(
        candidate=numbers[candidate],
        extreme=lambda pairs: pairs["channel"] == EXTREME,
        shared=shared,
        width=stop - first,
        beyond=own_stop - own_first - shared,
    )
    sums = dict.fromkeys(["shared", "beyond", "score", "probes"], "sum") | {"width": "first"}
    pairs = pairs.groupby(["candidate", "sample", "extreme"], as_index=False).agg(sums)
    # An extreme that fills the candidate is an event of its own, whatever it lies within.
    pairs = pairs[~pairs["extreme"] | (2 * pairs["shared"] > pairs["width"])]
    pairs = pairs.drop_duplicates(["candidate", "sample"], keep="last")
    short = pairs["width"] - pairs["shared"]
    slack = _MISMATCHED_SHARE * pairs["width"] + END_REACH
    longer = (pairs["beyond"] > END_REACH) & (pairs["beyond"] + short > slack + END_REACH)
    # A weak segment may stop short by chance, as all do where half the cohort are carriers.
    per_probe = pairs["score"] / pairs["probes"]
    shorter = (short > slack) & (per_probe > _STRONG_PROBE) & (short * per_probe > 2 * CLEAR_SCORE)
    other = (longer | shorter) & (pairs["shared"] > 0.1 * pairs["width"])
    return pairs.assign(within=~longer).loc[other, ["candidate", "sample", "within"]]

"""From segments and peaks to the intervals that are worth genotyping."""

from collections import defaultdict

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.kernels.likelihood import Platform
from gpucnv.methods.joint.windows import END_REACH
from gpucnv.store.layout import Layout

# Pieces are one event if the probes between them are at most this share of their own.
_BRIDGED_SHARE = 0.15

_CLEAR_SCORE = 20


def join_pieces(segments: pd.DataFrame, layout: Layout, platform: Platform) -> pd.DataFrame:
    """Rejoin what tile borders, gaps and a few dull probes have cut, where the level stays the same."""
    levels = np.asarray(platform.levels)
    while True:
        segments = segments.sort_values(["sample", "first", "stop"], ignore_index=True)
        sample, first, stop, direction, probes = (
            segments[name].to_numpy() for name in ("sample", "first", "stop", "direction", "probes")
        )
        level = (segments["total"] / probes).clip(lower=2.5 * levels[1]).to_numpy()
        gap = first[1:] - stop[:-1]
        shorter = np.minimum(probes[1:], probes[:-1])
        alike = np.abs(np.diff(level)) < 0.6 * np.where(direction[1:] < 0, -levels[1], levels[3])
        border = (gap == 0) & (layout.stretch(first[1:]) == layout.stretch(stop[:-1] - 1))
        joins = (
            (np.diff(sample) == 0)
            & (np.diff(direction) == 0)
            & (np.diff(layout.contig(first)) == 0)
            & (np.diff(layout.region(first)) == 0)
            & (border | alike & (gap <= np.minimum(_BRIDGED_SHARE * (probes[1:] + probes[:-1]), shorter)))
        )
        if not joins.any():
            return segments
        rules = {"sample": "first", "first": "min", "stop": "max", "direction": "first"}
        segments = segments.groupby(np.cumsum(np.r_[0, ~joins])).agg(
            rules | dict.fromkeys(["probes", "score", "total"], "sum")
        )


def choose_candidates(segments: pd.DataFrame, peaks: NDArray, passed: NDArray[np.bool_]) -> NDArray[np.int64]:
    """(candidates, 2) first and stop rows, in order.

    Genotyping will move the ends, so of near-equal intervals the best supported stands for all."""
    support = segments["score"].clip(upper=50) * passed[segments["sample"]]
    own = (
        support.groupby([segments["first"], segments["stop"]])
        .sum()
        .sort_values(ascending=False, kind="stable")
    )
    stops_at: dict[int, list[int]] = defaultdict(list)
    for first, stop in [*own.index, *peaks.tolist()]:
        slack = min(END_REACH - 1, (stop - first) // 3)
        nearby = (other for row in range(first - slack, first + slack + 1) for other in stops_at.get(row, ()))
        if not any(abs(other - stop) <= slack for other in nearby):
            stops_at[first].append(stop)
    chosen = sorted((first, stop) for first, stops in stops_at.items() for stop in stops)
    return np.array(chosen, np.int64).reshape(-1, 2)


def in_longer_events(candidates: NDArray[np.int64], segments: pd.DataFrame) -> pd.DataFrame:
    """The (``candidate``, ``sample``) pairs where the sample has a clear and much longer segment."""
    segments = segments[segments["score"] > _CLEAR_SCORE]
    clear = segments[["first", "stop"]].to_numpy()
    candidate, segment = overlapping_rows(candidates, clear)
    inner, outer = candidates[candidate], clear[segment]
    width = inner[:, 1] - inner[:, 0]
    shared = np.minimum(inner[:, 1], outer[:, 1]) - np.maximum(inner[:, 0], outer[:, 0])
    longer = (2 * shared > width) & (outer[:, 1] - outer[:, 0] > 1.5 * width + 2 * END_REACH)
    return pd.DataFrame(
        {"candidate": candidate[longer], "sample": segments["sample"].to_numpy()[segment[longer]]}
    )

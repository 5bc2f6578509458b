"""Streaming the corrected signal through the scans: each sample's segments, and the cohort's peaks."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.kernels import scan
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.scales import response
from gpucnv.methods.joint.peaks import find_peaks
from gpucnv.store.blocks import Arrays
from gpucnv.store.layout import Block, Tile
from gpucnv.store.model import Correction

# The channels of `scan.direction_scores`.
LOSS, GAIN, EXTREME = range(3)
# Segments are only candidates, so the bar is low: genotyping decides.
LEAST_PENALTY = 9.0


class Look(NamedTuple):
    """The scans of one tile of probes and samples."""

    tile: Tile
    segments: pd.DataFrame
    z: jax.Array
    claimed: NDArray[np.bool_]
    trusted: NDArray[np.bool_]
    probe_noise: NDArray[np.float32]
    sums: scan.CohortSums


@dataclass(frozen=True)
class Scanner:
    """`penalty` is the score that makes a segment, and `thresholds` the evidence that makes a peak."""

    correction: Correction
    platform: Platform
    penalty: float = LEAST_PENALTY
    thresholds: NDArray | float = np.inf

    def __call__(self, block: Block) -> Arrays:
        """A block's ``segments`` and the ``peaks`` that pass the thresholds."""
        segments = [no_segments()]
        totals: dict[int, Look] = {}
        for look in self.looks(block):
            segments.append(look.segments)
            total = totals.setdefault(look.tile.rows.start, look)
            if total is not look:
                totals[look.tile.rows.start] = total._replace(
                    sums=jax.tree.map(np.add, total.sums, look.sums)
                )
        peaks = [
            find_peaks(look.sums, look.tile, look.probe_noise, self.thresholds, block.layout.sparse)
            for look in totals.values()
        ]
        return {
            "segments": pd.concat(segments),
            "peaks": np.concatenate([np.empty((0, 2), np.int64), *peaks]),
        }

    def looks(self, block: Block) -> Iterator[Look]:
        correction, layout, tiles = self.correction, block.layout, list(block.tiles())
        probe_noise = block.read(correction.probes.noise)
        weight = block.read(correction.probes.weight)
        if correction.depth:
            probe_noise /= response(block.read(correction.probes.coefficients, slice(1), 1)[:, 0], True)
        shares = np.array([min(max(2 / correction.passed.sum(), 0.003), 0.05), 0.2], np.float32)
        for columns in layout.sample_tiles():
            log2 = block.read(correction.log2, columns, layout.tile_width)
            trusted = layout.across(correction.passed, columns, fill=False)
            for tile in tiles:
                baseline = correction.baselines[tile.kind]
                noise, values = tile.cut(probe_noise), log2[tile.view]
                *scores, z = scan.direction_scores(
                    values,
                    noise,
                    weight[tile.view],
                    layout.across(baseline.noise, columns),
                    layout.across(baseline.drift, columns),
                    layout.across(baseline.ploidy, columns, fill=0),
                    self.platform,
                    correction.depth,
                )
                inside = [
                    np.asarray(scan.own_intervals(score, tile.stretch, self.penalty)) for score in scores
                ]
                claimed = np.logical_or(inside[LOSS], inside[GAIN])
                evidence = [
                    scan.window_evidence(score, claimed, trusted, shares) for score in scores[:EXTREME]
                ]
                sums = scan.CohortSums(np.stack(evidence), *map(np.asarray, scan.shape_sums(z, trusted)))
                found = [
                    _segments(tile, columns.start, inside[channel], np.asarray(score), values, channel)
                    for channel, score in enumerate(scores)
                ]
                yield Look(tile, pd.concat(found), z, claimed, trusted, noise, sums)


def no_segments() -> pd.DataFrame:
    """``first`` and ``stop`` are rows; ``total`` is the sum of the log2 ratios of ``probes`` probes."""
    whole = {name: np.empty(0, np.int64) for name in ("sample", "first", "stop", "channel", "probes")}
    return pd.DataFrame({**whole, "score": np.empty(0), "total": np.empty(0)})


def _segments(
    tile: Tile, first_sample: int, inside: NDArray, score: NDArray, log2: NDArray, channel: int
) -> pd.DataFrame:
    """The runs of flagged probes among a tile's own rows, less any missing values at their ends."""
    row, column = np.divmod(np.flatnonzero(inside[tile.own]), inside.shape[1])
    order = np.argsort(column, kind="stable")
    row, column = row[order] + tile.own.start, column[order]
    steps = np.diff([row - np.arange(len(row)), column, tile.stretch[row]], prepend=-1)
    run = np.cumsum(steps.any(axis=0))
    present = ~np.isnan(log2[row, column])
    row, column, run = row[present], column[present], run[present]
    starts, ends = np.flatnonzero(np.diff(run, prepend=-1)), np.flatnonzero(np.diff(run, append=-1))
    origin = tile.rows.start - tile.own.start
    return pd.DataFrame(
        {
            "sample": first_sample + column[starts],
            "first": origin + row[starts],
            "stop": origin + row[ends] + 1,
            "channel": np.full(len(starts), channel),
            "probes": ends - starts + 1,
            "score": np.add.reduceat(score[row, column], starts, dtype=float),
            "total": np.add.reduceat(log2[row, column], starts, dtype=float),
        }
    )

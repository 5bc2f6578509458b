"""Streaming the corrected signal through the scans: each sample's segments, and the cohort's peaks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels import scan
from gpucnv.kernels.alleles import ProbeAlleles, SampleAlleles, single_copy_ratios
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.scales import response
from gpucnv.methods.joint.peaks import find_peaks
from gpucnv.store.blocks import Arrays, in_batches, take
from gpucnv.store.layout import Block, Tile
from gpucnv.store.model import Correction

# The channels of `scan.direction_scores`.
LOSS, GAIN, EXTREME = range(3)
# Segments are only candidates, so the bar is low: genotyping decides.
LEAST_PENALTY = 9.0
CLEAR_SCORE = 20
_CELLS_AT_ONCE = 1 << 12
# The cohort scan tries two shares of carriers: about two people, within these bounds, and many.
_RARE_SHARES, _COMMON_SHARE = (0.003, 0.05), 0.2


class Rows(NamedTuple):
    """Some probes in a tile of samples, with each probe's noise, weight and alleles."""

    log2: Any
    noise: Any
    weight: Any
    baf: Any
    alleles: ProbeAlleles | None


class _View(NamedTuple):
    tile: Tile
    columns: slice
    rows: Rows


class Look(NamedTuple):
    """The scans of one tile of probes and samples."""

    tile: Tile
    segments: pd.DataFrame
    z: jax.Array
    claimed: jax.Array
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
        segments, totals = gather_looks(self.looks(block))
        peaks = [
            find_peaks(each.sums, each.tile, each.probe_noise, self.thresholds, block.layout.sparse)
            for each in totals
        ]
        return {"segments": segments, "peaks": np.concatenate([np.empty((0, 2), np.int64), *peaks])}

    def segments(self, block: Block) -> Arrays:
        """A block's ``segments`` alone."""
        return {"segments": pd.concat([_no_segments(), *(self._own(view)[0] for view in self._views(block))])}

    def looks(self, block: Block) -> Iterator[Look]:
        return map(self._look, self._views(block))

    def scores(self, rows: Rows, kind: Kind, columns: slice) -> tuple[jax.Array, ...]:
        """As `scan.direction_scores`."""
        correction, ratios = self.correction, None
        baseline, across = correction.baselines[kind], partial(correction.layout.across, columns=columns)
        if correction.alleles:
            of_samples = SampleAlleles(*map(across, correction.alleles.of_samples(baseline.ploidy)))
            ratios = single_copy_ratios(rows.baf, rows.alleles, of_samples)
        samples = across(baseline.noise), across(baseline.drift), across(baseline.ploidy, fill=0)
        return scan.direction_scores(*rows[:3], *samples, self.platform, correction.depth, ratios)

    def _views(self, block: Block) -> Iterator[_View]:
        correction, layout, tiles = self.correction, block.layout, list(block.tiles())
        probe_noise, weight = block.read(correction.probes.noise), block.read(correction.probes.weight)
        if correction.depth:
            probe_noise /= response(correction.probes.offsets(block), depth=True)
        alleles = correction.alleles
        of_probes = alleles and alleles.of_probes(block)
        for columns in layout.sample_tiles():
            log2 = block.read(correction.log2, columns, layout.tile_width)
            baf = alleles and block.read(alleles.baf, columns, layout.tile_width)
            for tile in tiles:
                rows = take(Rows(log2, probe_noise, weight, baf, of_probes), tile.view)
                yield _View(tile, columns, rows._replace(noise=tile.cut(probe_noise)))

    def _own(self, view: _View) -> tuple[pd.DataFrame, list[jax.Array], jax.Array, jax.Array]:
        """The segments, the scores by channel, what lies in a loss or gain, and standardised values."""
        tile, columns, rows = view
        *scores, z = self.scores(rows, tile.kind, columns)
        bits, claimed = scan.channel_flags(
            *(scan.own_intervals(each, tile.stretch, self.penalty) for each in scores)
        )
        flags = np.asarray(bits)
        cells = np.flatnonzero(flags[tile.own] > 0) + tile.own.start * flags.shape[1]
        segments = []
        for channel, score in enumerate(in_batches(scan.scores_at, _CELLS_AT_ONCE, (cells,), scores)):
            inside = flags.ravel()[cells] >> channel & 1 > 0
            segments.append(_segments(tile, columns.start, cells[inside], score[inside], rows.log2, channel))
        return pd.concat(segments), scores, claimed, z

    def _look(self, view: _View) -> Look:
        correction, (segments, scores, claimed, z) = self.correction, self._own(view)
        trusted = correction.layout.across(correction.passed, view.columns, fill=False)
        shares = np.array([np.clip(2 / correction.passed.sum(), *_RARE_SHARES), _COMMON_SHARE], np.float32)
        evidence = [
            scan.window_evidence(scores[channel], claimed, trusted, shares) for channel in (LOSS, GAIN)
        ]
        sums = scan.CohortSums(np.stack(evidence), *map(np.asarray, scan.shape_sums(z, trusted)))
        return Look(view.tile, segments, z, claimed, trusted, view.rows.noise, sums)


def gather_looks(looks: Iterable[Look]) -> tuple[pd.DataFrame, list[Look]]:
    """All segments, and for each tile of probes one look whose sums cover all samples."""
    segments = [_no_segments()]
    totals: dict[int, Look] = {}
    for look in looks:
        segments.append(look.segments)
        key = look.tile.rows.start
        sums = jax.tree.map(np.add, totals[key].sums, look.sums) if key in totals else look.sums
        totals[key] = look._replace(sums=sums)
    return pd.concat(segments), list(totals.values())


def _no_segments() -> pd.DataFrame:
    """``first`` and ``stop`` are rows; ``total`` is the sum of the log2 ratios of ``probes`` probes."""
    whole = {name: np.empty(0, np.int64) for name in ("sample", "first", "stop", "channel", "probes")}
    return pd.DataFrame({**whole, "score": np.empty(0), "total": np.empty(0)})


def _segments(
    tile: Tile, first_sample: int, cells: NDArray, score: NDArray, log2: NDArray, channel: int
) -> pd.DataFrame:
    """The runs of these flat indices, which have these scores, less any missing values at their ends."""
    row, column = np.divmod(cells, log2.shape[1])
    order = np.argsort(column, kind="stable")
    row, column = row[order], column[order]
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
            "score": np.add.reduceat(score[order][present], starts, dtype=float),
            "total": np.add.reduceat(log2[row, column], starts, dtype=float),
        }
    )

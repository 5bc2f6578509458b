"""The corrected signal as the published callers see it: against two copies, even where few people have two.

The cohort's correction sets each probe's commonest level to zero. At a very common CNV that is the
carriers' level, and everyone else would be called the other way. So offsets that look like a CNV
are put back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import compress, pairwise
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges
from gpucnv.kernels.scales import response, to_log2, to_working
from gpucnv.kernels.scan import own_intervals
from gpucnv.kernels.spread import mean
from gpucnv.store.arrays import read_array, spans
from gpucnv.store.blocks import Arrays, Runner, Step, in_threads
from gpucnv.store.layout import HALO, Block, Tile
from gpucnv.store.model import Correction, per_probe

_RUNS, _RUN, _AT_ONCE = 64, 1024, 64
# A run of offsets is weighed as this log2 ratio against zero, and must reach these log odds.
_SHIFT, _PENALTY = 0.3, 9.0
# The most that one probe adds. Where samples differ more than noise explains, one probe may suffice.
_MOST_SCORE, _MOST_VARIED_SCORE, _VARIED = 4.0, 12.0, 2.0
# A shift that fewer samples than this lack is a quirk of the probes, or a CNV in the array's reference.
_LEAST_DISSENT, _FEWEST_DISSENTERS = 0.05, 2


class _Run(NamedTuple):
    """Rows of a tile's view whose offsets are shifted to this level."""

    tile: Tile
    rows: slice
    level: float


@dataclass(frozen=True)
class Ratios:
    """`restored` is, for each probe, the offset that is put back. The `step` wrote it."""

    correction: Correction
    restored: zarr.Array
    step: Step

    @classmethod
    def of(
        cls, correction: Correction, runner: Runner, unanimous: bool = False, near: NDArray | None = None
    ) -> Self:
        """With `unanimous`, a shift that all samples share is put back too.

        `near` saves time where only some (intervals, 2) rows will be read.
        """
        if not correction.has_offsets:
            return cls.uncentred(correction, runner)
        step = runner.step("Checking offsets", correction.step, unanimous, near)
        return cls._with(partial(_shared_shifts, correction, unanimous, near), correction, runner, step)

    @classmethod
    def uncentred(cls, correction: Correction, runner: Runner) -> Self:
        """With every offset put back, for a caller that finds the normal level by itself."""
        step = runner.step("Restoring offsets", correction.step)
        return cls._with(partial(correction.probes.offsets, halo=False), correction, runner, step)

    @classmethod
    def _with(
        cls, offsets: Callable[[Block], NDArray], correction: Correction, runner: Runner, step: Step
    ) -> Self:
        restored = per_probe(step, "restored", correction.layout)
        runner.map_blocks(partial(_write, offsets, restored), correction.layout.blocks(), step)
        return cls(correction, restored, step)

    def read(self, rows: slice | NDArray, columns: slice) -> NDArray:
        return self._restore(
            read_array(self.correction.log2, (rows, columns)), read_array(self.restored, rows)
        )

    def read_block(self, block: Block, columns: slice) -> NDArray:
        """As `Block.read`, to the width of a tile."""
        values = block.read(self.correction.log2, columns, block.layout.tile_width)
        return self._restore(values, np.nan_to_num(block.read(self.restored)))

    def restored_probes(self) -> pd.Series:
        """The offsets that are put back, by row. Unless all are, they are few."""
        parts = []
        for block in self.correction.layout.blocks():
            offsets = read_array(self.restored, block.rows)
            parts.append(pd.Series(offsets[offsets != 0], block.rows.start + np.flatnonzero(offsets)))
        return pd.concat(parts)

    def per_sample(self, measure: Callable[[NDArray], NDArray]) -> NDArray:
        """Join what `measure` makes of (probes, samples) values: 65,536 probes at most, in spread runs."""
        layout = self.correction.layout
        first = np.linspace(0, layout.n_probes, _RUNS + 1).astype(int)
        rows = expand_ranges(first[:-1], np.minimum(first[:-1] + _RUN, first[1:]))[1]
        wanted = slice(None) if len(rows) == layout.n_probes else rows

        def of_tile(columns: slice) -> NDArray:
            values = self.read(wanted, columns)
            return np.concatenate(
                [measure(values[:, some]) for some in spans(values.shape[1], _AT_ONCE)], axis=-1
            )

        return np.concatenate(list(in_threads(of_tile, layout.sample_tiles())), axis=-1)

    def _restore(self, log2: NDArray, offset: NDArray) -> NDArray:
        rows, depth = np.flatnonzero(offset), self.correction.depth
        offset = offset[rows, None]
        log2[rows] = to_log2(to_working(log2[rows], depth) * response(offset, depth) + offset, depth)
        return log2


def range_means(values: pd.Series, ends: NDArray) -> NDArray:
    """Over (ranges, 2) rows, of values that are listed by row and otherwise zero."""
    below = np.r_[0, values.to_numpy().cumsum(dtype=float)][values.index.searchsorted(ends.ravel())]
    return (below[1::2] - below[::2]) / np.diff(ends)[:, 0]


def _write(offsets: Callable[[Block], NDArray], restored: zarr.Array, block: Block) -> Arrays:
    restored[block.rows] = offsets(block)
    return {}


def _shared_shifts(correction: Correction, unanimous: bool, near: NDArray | None, block: Block) -> NDArray:
    offsets, noise = correction.probes.offsets(block), block.read(correction.probes.noise)
    weight, restored = block.read(correction.probes.weight), np.zeros_like(offsets)
    runs = []
    for tile in block.tiles():
        if near is not None and not ((near[:, 0] < tile.rows.stop) & (near[:, 1] > tile.rows.start)).any():
            continue
        baseline, varied = correction.baselines[tile.kind], tile.cut(noise)
        offset = tile.cut(offsets) + 0 * varied
        variance = max(baseline.prior_sd[0] ** 2 + baseline.offset_drift**2, 1e-4)
        most = np.where(varied > _VARIED, _MOST_VARIED_SCORE, _MOST_SCORE)[:, None]
        score = np.clip((np.outer(offset, [-1, 1]) - _SHIFT / 2) * _SHIFT / variance, -most, most)
        score = np.nan_to_num(score * weight[tile.view, None]).astype(np.float32)
        sign = np.asarray(own_intervals(score, tile.stretch, _PENALTY)) @ [-1, 1]
        for first, stop in pairwise(np.flatnonzero(np.diff(sign, prepend=0, append=0))):
            if sign[first] and first < tile.own.stop and stop > tile.own.start:
                runs.append(_Run(tile, slice(first, stop), float(mean(offset[first:stop]))))

    if runs and not unanimous:
        runs = list(compress(runs, _has_dissent(correction, block, runs)))
    for tile, rows, _ in runs:
        own = slice(max(rows.start, tile.own.start), min(rows.stop, tile.own.stop))
        restored[tile.view][own] = offsets[tile.view][own]
    return restored[HALO : HALO + block.height]


def _has_dissent(correction: Correction, block: Block, runs: list[_Run]) -> NDArray:
    """In each run, whether enough passed samples lie clearly nearer to zero than to the run's level."""
    counts = np.zeros((len(runs), 2))
    for columns in block.layout.sample_tiles():
        values = block.read(correction.log2, columns, columns.stop - columns.start)
        passed = correction.passed[columns]
        for count, (tile, rows, level) in zip(counts, runs, strict=True):
            gain, noise = response(np.float32(level), correction.depth), correction.baselines[tile.kind].noise
            means = mean(to_working(values[tile.view][rows], correction.depth) * gain)[passed]
            error = noise[columns][passed] / np.sqrt(rows.stop - rows.start)
            count += (
                (-np.sign(level) * means > np.maximum(abs(level) / 2, 3 * error)).sum(),
                np.isfinite(means).sum(),
            )
    return counts[:, 0] >= np.maximum(_LEAST_DISSENT * counts[:, 1], _FEWEST_DISSENTERS)

"""The level and noise of each called probe, among the samples that have no call there.

The fit to all samples is no yardstick at a common CNV: carriers have moved its offset and swollen its noise.
"""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges
from gpucnv.kernels.scales import response, to_working
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.steps import ENDS
from gpucnv.methods.weighing import Yardstick, in_block
from gpucnv.store.arrays import read_array, read_rows
from gpucnv.store.blocks import Arrays, Runner
from gpucnv.store.layout import Block
from gpucnv.store.model import per_probe

# The usual probe counts as this many samples. Values further out than so many SDs may be uncalled carriers.
_PRIOR_SAMPLES, _FURTHEST = 4, 5


def measure_noncarriers(calls: pd.DataFrame, ratios: Ratios, runner: Runner) -> Yardstick:
    correction, calls = ratios.correction, calls[["sample", *ENDS, "direction"]]
    step = runner.step("Measuring non-carriers", correction.step, ratios.step, calls)
    probes = Yardstick(
        per_probe(step, "level", correction.layout), per_probe(step, "noise", correction.layout), step
    )
    runner.map_blocks(partial(_measure_block, calls, ratios, probes), correction.layout.blocks(), step)
    return probes


def _measure_block(calls: pd.DataFrame, ratios: Ratios, probes: Yardstick, block: Block) -> Arrays:
    correction = ratios.correction
    level, noise = -read_array(ratios.restored, block.rows), read_array(correction.probes.noise, block.rows)
    calls, ends = in_block(calls, block)
    call, row = expand_ranges(*ends)
    rows, row = np.unique(row, return_inverse=True)
    if len(rows):
        # A noisy probe is called both ways. Only the commoner is left out, so the other shows its noise.
        direction = calls["direction"].to_numpy()[call]
        gained = np.bincount(row, direction) > 0
        commoner = (direction > 0) == gained[row]
        call, row = call[commoner], row[commoner]
        gain = response(correction.probes.offsets(block, halo=False)[rows, None], correction.depth)
        sums, sample = np.zeros((5, len(rows))), calls["sample"].to_numpy()[call]
        for columns in block.layout.sample_tiles():
            log2 = read_rows(correction.log2, block.rows.start + rows, columns)
            here = (sample >= columns.start) & (sample < columns.stop)
            log2[row[here], sample[here] - columns.start] = np.nan
            samples = np.arange(columns.start, columns.stop)
            sd = correction.of_samples("noise", block.rows.start + rows[:, None], samples)
            z = (to_working(log2, correction.depth) * gain - level[rows, None]) / sd
            sums += _moments(np.where(correction.passed[columns], z.clip(-_FURTHEST, _FURTHEST), np.nan), sd)
        n, precision, pull, below, above = sums
        shift = pull / np.maximum(precision * (1 + _PRIOR_SAMPLES / np.maximum(n, 1)), 1e-9)
        spread = (np.maximum(below + above, 2 * np.where(gained, below, above)) + _PRIOR_SAMPLES) / (
            n + _PRIOR_SAMPLES
        )
        level[rows] += shift
        noise[rows] = np.sqrt(np.maximum(spread, 1)) + 0 * noise[rows]
    probes.level[block.rows], probes.noise[block.rows] = level, noise
    return {}


def _moments(z: NDArray, sd: NDArray) -> list[NDArray]:
    present = ~np.isnan(z)
    z, weight = np.where(present, z, 0), np.where(present, 1 / sd, 0)
    return [
        each.sum(axis=1) for each in (present, weight**2, z * weight, z.clip(max=0) ** 2, z.clip(min=0) ** 2)
    ]

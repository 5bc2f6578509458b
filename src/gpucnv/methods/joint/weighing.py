"""Measuring possible calls on all their probes, so that overlapping ones can be compared."""

from functools import partial

import numpy as np
import pandas as pd

from gpucnv.genome.intervals import expand_ranges
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.scan import call_scores
from gpucnv.store.arrays import read_array
from gpucnv.store.blocks import Arrays, Runner, Step, in_batches
from gpucnv.store.layout import Block
from gpucnv.store.model import Correction

_BATCH = 1 << 16
_SUMS = ["probes", "log2", "score"]


def weigh_calls(
    calls: pd.DataFrame, correction: Correction, platform: Platform, runner: Runner, after: Step
) -> pd.DataFrame:
    """Add ``probes``, the mean ``log2`` against the locus's level, and the log-likelihood ratio ``score``.

    `calls` has ``sample first stop cn ploidy noise level``.
    """
    work = partial(_weigh_block, calls, correction, platform)
    parts = runner.map_blocks(work, correction.layout.blocks(), runner.step("Weighing calls", after))
    sums = parts.table("sums").groupby("call")[_SUMS].sum().reindex(calls.index, fill_value=0)
    return calls.assign(
        probes=sums["probes"].astype(int), log2=sums["log2"] / sums["probes"], score=sums["score"]
    )


def _weigh_block(calls: pd.DataFrame, correction: Correction, platform: Platform, block: Block) -> Arrays:
    rows = block.rows
    calls = calls[(calls["first"] < rows.stop) & (calls["stop"] > rows.start)]
    sums = [np.empty((0, 1 + len(_SUMS)))]
    coefficients, probe_noise, weight = (read_array(array, rows) for array in correction.probes)
    for columns in block.layout.sample_tiles():
        here = calls[calls["sample"].between(columns.start, columns.stop - 1)]
        if here.empty:
            continue
        call, row = expand_ranges(
            *(np.clip(here[end].to_numpy(), rows.start, rows.stop) - rows.start for end in ("first", "stop"))
        )
        sample, cn, ploidy, noise, level = (
            here[name].to_numpy()[call] for name in ("sample", "cn", "ploidy", "noise", "level")
        )
        log2 = read_array(correction.log2, (rows, columns))[row, sample - columns.start]
        batched = log2, level.astype(np.float32), coefficients[row, 0], probe_noise[row] * noise, cn, ploidy
        log2, score = in_batches(call_scores, _BATCH, batched, platform, correction.depth)
        parts = ~np.isnan(log2), np.nan_to_num(log2), score * weight[row]
        sums.append(np.column_stack([here.index, *(np.bincount(call, part, len(here)) for part in parts)]))
    return {"sums": pd.DataFrame(np.concatenate(sums), columns=["call", *_SUMS]).astype({"call": int})}

"""Measuring possible calls on all their probes, with the one likelihood."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges
from gpucnv.kernels.alleles import ALLELIC_COPIES, ProbeAlleles, allele_ratios
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.scan import call_scores
from gpucnv.methods.steps import ENDS, near
from gpucnv.store.arrays import read_array, read_rows
from gpucnv.store.blocks import Arrays, Runner, Step, in_batches, take
from gpucnv.store.layout import Block
from gpucnv.store.model import Alleles, Correction

_BATCH = 1 << 16
_GIVEN = ["sample", *ENDS, "cn", "ploidy", "noise", "level", "strength"]
_SUMS = ["probes", "log2", "score"]


class Yardstick(NamedTuple):
    """Per probe: how far the expected ploidy lies above its offset, and its noise against a typical probe."""

    level: zarr.Array
    noise: zarr.Array
    step: Step


def weigh_calls(
    calls: pd.DataFrame,
    correction: Correction,
    platform: Platform,
    runner: Runner,
    probes: Yardstick | None = None,
) -> pd.DataFrame:
    """Add ``probes``, the mean ``log2`` against the locus's level, and the log-likelihood ratio ``score``.

    `calls` has ``sample first stop cn ploidy noise``. It may have a ``level`` above the probes' own,
    and a ``strength``: the share of the usual shift to expect.
    """
    given = calls.reindex(columns=_GIVEN).fillna({"level": 0, "strength": 1}).reset_index(drop=True)
    step = runner.step("Weighing calls", correction.step, platform, given, probes and probes.step)
    work = partial(_weigh_block, given, correction, platform, probes)
    parts = runner.map_blocks(work, correction.layout.blocks(), step)
    sums = (
        parts.table("sums")
        .groupby("call")[_SUMS]
        .sum()
        .reindex(given.index, fill_value=0)
        .set_axis(calls.index)
    )
    return calls.assign(
        probes=sums["probes"].astype(int), log2=sums["log2"] / sums["probes"], score=sums["score"]
    )


def in_block(calls: pd.DataFrame, block: Block) -> tuple[pd.DataFrame, NDArray]:
    """The calls that reach into a block, and their (2, calls) ends within it."""
    rows = block.rows
    calls = near(calls, rows.start, rows.stop)
    return calls, np.clip(calls[ENDS].to_numpy(int).T, rows.start, rows.stop) - rows.start


def _weigh_block(
    calls: pd.DataFrame, correction: Correction, platform: Platform, probes: Yardstick | None, block: Block
) -> Arrays:
    rows, sums = block.rows, [np.empty((0, 1 + len(_SUMS)))]
    coefficients, probe_noise, weight = (read_array(array, rows) for array in correction.probes)
    probe_level, probe_noise = (
        (read_array(each, rows) for each in probes[:2]) if probes else (0 * weight, probe_noise)
    )
    for columns in block.layout.sample_tiles():
        here, ends = in_block(calls[calls["sample"].between(columns.start, columns.stop - 1)], block)
        if here.empty:
            continue
        call, row = expand_ranges(*ends)
        sample, cn, ploidy = (here[name].to_numpy(np.int32)[call] for name in ("sample", "cn", "ploidy"))
        noise, level, strength = (
            here[name].to_numpy(np.float32)[call] for name in ("noise", "level", "strength")
        )
        needed = np.flatnonzero(np.bincount(row))
        read, at = rows.start + needed, needed.searchsorted(row)
        log2 = read_rows(correction.log2, read, columns)[at, sample - columns.start]
        batched = (
            log2,
            level + probe_level[row],
            coefficients[row, 0],
            probe_noise[row] * noise,
            strength,
            cn,
            ploidy,
        )
        log2, score = in_batches(call_scores, _BATCH, batched, platform, correction.depth)
        if correction.alleles:
            score += _allele_scores(correction.alleles, read, at, columns, sample, cn, ploidy)
        parts = ~np.isnan(log2), np.nan_to_num(log2), score * weight[row]
        sums.append(np.column_stack([here.index, *(np.bincount(call, part, len(here)) for part in parts)]))
    return {"sums": pd.DataFrame(np.concatenate(sums), columns=["call", *_SUMS]).astype({"call": int})}


def _allele_scores(
    alleles: Alleles,
    rows: NDArray,
    row: NDArray,
    columns: slice,
    sample: NDArray,
    cn: NDArray,
    ploidy: NDArray,
) -> NDArray:
    """The BAF's log-likelihood ratio of each value, which lies in a `row` of these `rows` of the cohort."""
    baf = read_rows(alleles.baf, rows, columns)[row, sample - columns.start]
    probes = ProbeAlleles(*read_rows(alleles.probes, rows)[row].T)
    ratios = in_batches(allele_ratios, _BATCH, (baf, probes, take(alleles.samples, sample)))
    return np.select([(cn == copies) & (ploidy == 2) for copies in ALLELIC_COPIES], ratios, np.float32(0))

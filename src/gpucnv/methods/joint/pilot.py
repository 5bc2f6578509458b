"""Learning the platform from a first look at part of the cohort."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.calibration import EDGES, count_sides, fit_tails
from gpucnv.kernels.likelihood import Platform, make_platform
from gpucnv.kernels.scan import WIDTHS
from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.methods.joint.scanning import CLEAR_SCORE, EXTREME, LEAST_PENALTY, Look, Scanner, gather_looks
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, Runner
from gpucnv.store.layout import LEAST_TILE, Block
from gpucnv.store.model import SMALL_COHORT, Correction

_PILOT_VALUES = 1 << 22
_MOST_BANDS, _MOST_LOOKS = 32, 3
_LEAST_EVIDENCE, _PEAK_DEVIATIONS = 4.0, 6
_CLEAR_PROBES, _LONG_PROBES, _MANY_PIECES = 3, 400, 8
_DOUBTFUL_PER_CLEAR, _SPARE_SEGMENTS = 4, 200
# In logs, about the usual levels: how platforms differ in both, how in one alone, and how CNVs differ.
_SHARED_SD, _OWN_SD, _EVENT_SD = 0.35, 0.15, 0.25


def calibrate_scanner(correction: Correction, runner: Runner) -> Scanner:
    """A scanner with the platform's levels and tails, and with bars that suit this cohort.

    Large cohorts magnify any error in the model, so thresholds come from the windows themselves.
    """
    layout = replace(correction.layout, tile_height=LEAST_TILE)
    bands = spans(layout.n_probes, LEAST_TILE)
    wanted = min(len(bands), _MOST_BANDS, -(-_PILOT_VALUES // (LEAST_TILE * layout.n_samples)))
    blocks = [Block(layout, bands[int(at)]) for at in (np.arange(wanted) + 0.25) * len(bands) / wanted]

    platform = make_platform(correction.depth)
    for _ in range(_MOST_LOOKS):
        step = runner.step("Learning the platform", correction.step, platform)
        seen = runner.map_blocks(partial(_observe, Scanner(correction, platform)), blocks, step)
        segments = seen.table("segments")
        segments = segments[correction.passed[segments["sample"]]]
        earlier, platform = platform, _platform(segments, np.sum(seen.each("histogram"), axis=0), correction)
        # Segments found with the wrong levels are a biased sample, so a large change needs another look.
        if np.allclose(platform.levels, earlier.levels, rtol=0.15):
            break

    evidence = np.concatenate(seen.each("evidence"), axis=-1)
    usual = quantile(evidence, axis=-1)
    spread = robust_sd(evidence - usual[..., None], axis=-1)
    thresholds = np.fmax(usual + _PEAK_DEVIATIONS * spread, _LEAST_EVIDENCE)
    return Scanner(correction, platform, _penalty(segments["score"].to_numpy()), thresholds)


def _observe(scanner: Scanner, block: Block) -> Arrays:
    """A block's segments, the histogram of its standardised values, and a sample of its evidence."""
    histogram = np.zeros((2, len(EDGES) - 1), np.float32)

    def counted(look: Look) -> Look:
        # A lone claimed probe is as likely wild as a CNV, and leaving it out would hide the tail.
        claimed, own = np.asarray(look.claimed), look.tile.own
        in_run = claimed & (np.roll(claimed, 1, axis=0) | np.roll(claimed, -1, axis=0))
        histogram[...] += count_sides(np.asarray(look.z)[own][~in_run[own] & look.trusted])
        return look

    segments, totals = gather_looks(map(counted, scanner.looks(block)))
    if scanner.correction.passed.sum() < SMALL_COHORT:
        # There the probes' offsets take up part of a CNV.
        offsets = np.nancumsum(scanner.correction.probes.offsets(block))
        first, stop = (offsets[segments[end] - block.with_halo.start - 1] for end in ("first", "stop"))
        segments["total"] += stop - first
    evidence = [np.empty((2, 2, len(WIDTHS), 0))]
    evidence += [each.sums.evidence[..., each.tile.own][..., ::4] for each in totals]
    return {"segments": segments, "histogram": histogram, "evidence": np.concatenate(evidence, axis=-1)}


def _platform(segments: pd.DataFrame, histogram: NDArray, correction: Correction) -> Platform:
    diploid = correction.layout.kind(segments["first"].to_numpy()) == Kind.AUTOSOME
    segments = segments[diploid & (segments["channel"] != EXTREME)]
    # A long event may be in only some of the cells, and would have a vote for each of its pieces.
    together = segments.groupby(["sample", "channel", correction.layout.contig(segments["first"].to_numpy())])
    short = (together["probes"].transform("sum") < _LONG_PROBES) & (
        together["probes"].transform("size") < _MANY_PIECES
    )
    levels = _levels(segments[short], int(correction.passed.sum()))
    scale, df, wild_per_z = map(np.asarray, fit_tails(histogram))
    noise = np.nan_to_num(quantile(correction.main.noise), nan=1)
    return make_platform(correction.depth, *levels, scale, df, np.log(wild_per_z / noise))


def _penalty(scores: NDArray) -> float:
    """The bar above which doubtful segments no longer swamp the clear ones.

    Nearly all below it would fail genotyping, which looks at every sample for each of them.
    """
    allowed = _DOUBTFUL_PER_CLEAR * (scores > CLEAR_SCORE).sum() + _SPARE_SEGMENTS
    return max(float(np.sort(scores)[-allowed]), LEAST_PENALTY) if len(scores) > allowed else LEAST_PENALTY


def _levels(segments: pd.DataFrame, n_samples: int) -> tuple[float, float]:
    """The log2 ratios of one and three copies, from clear and rare segments, shrunk toward the usual.

    At a common CNV the probes' offsets are not yet those of two copies.
    """
    clear = segments[(segments["score"] > CLEAR_SCORE) & (segments["probes"] >= _CLEAR_PROBES)]
    ends = clear[["first", "stop"]].to_numpy()
    company = np.bincount(overlapping_rows(ends, ends)[0], minlength=len(clear))
    usual = np.asarray(make_platform(False).levels)[[1, 3]]
    observed, information = np.zeros(2), np.zeros(2)
    for index, level in enumerate(usual):
        ratio = (clear["total"] / clear["probes"]).to_numpy() / level
        single = (company <= max(2, 0.15 * n_samples)) & (ratio > 0.2) & (ratio < 2.4)
        if single.any():
            observed[index] = quantile(np.log(ratio[single]))
            information[index] = (1 / company[single]).sum() / _EVENT_SD**2
    prior = np.linalg.inv(_SHARED_SD**2 + _OWN_SD**2 * np.eye(2))
    loss, gain = usual * np.exp(np.linalg.solve(prior + np.diag(information), information * observed))
    return float(loss), float(gain)

"""Learning the platform from a first look at part of the cohort."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.calibration import EDGES, fit_tails
from gpucnv.kernels.likelihood import make_platform
from gpucnv.kernels.scan import WIDTHS
from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.methods.joint.scanning import EXTREME, LEAST_PENALTY, Scanner, no_segments
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, Runner
from gpucnv.store.layout import LEAST_TILE, Block
from gpucnv.store.model import Correction

_PILOT_VALUES = 1 << 22
_SMALL_COHORT = 10
_LEAST_EVIDENCE = 4.0
_CLEAR_SCORE, _CLEAR_PROBES = 20, 3
_DOUBTFUL_PER_CLEAR, _SPARE_SEGMENTS = 4, 200
# In logs, about the usual levels: how platforms differ in both, how in one alone, and how CNVs differ.
_SHARED_SD, _OWN_SD, _EVENT_SD = 0.35, 0.15, 0.25


def calibrate_scanner(correction: Correction, runner: Runner) -> Scanner:
    """A scanner with the platform's levels and tails, and with bars that suit this cohort.

    Large cohorts magnify any error in the model, so thresholds come from the windows themselves.
    """
    layout = replace(correction.layout, tile_height=LEAST_TILE)
    bands = spans(layout.n_probes, LEAST_TILE)
    wanted = min(len(bands), 32, -(-_PILOT_VALUES // (LEAST_TILE * layout.n_samples)))
    blocks = [Block(layout, bands[int(at)]) for at in (np.arange(wanted) + 0.25) * len(bands) / wanted]

    platform = make_platform(correction.depth)
    for _ in range(3):
        step = runner.step("Learning the platform", correction.step, platform)
        seen = runner.map_blocks(partial(_observe, Scanner(correction, platform)), blocks, step)
        earlier, segments = platform, seen.table("segments")
        diploid = layout.kind(segments["first"].to_numpy()) == Kind.AUTOSOME
        segments = segments[
            diploid & (segments["channel"] != EXTREME) & correction.passed[segments["sample"]]
        ]
        scale, df, wild = map(np.asarray, fit_tails(np.sum(seen.each("histogram"), axis=0, dtype=np.float32)))
        noise = np.fmax(quantile(next(iter(correction.baselines.values())).noise), 0.02)
        levels = _levels(segments, int(correction.passed.sum()))
        platform = make_platform(correction.depth, *levels, scale, df, np.log(wild / noise))
        # Segments found with the wrong levels are a biased sample, so a large change needs another look.
        if np.allclose(platform.levels, earlier.levels, rtol=0.15):
            break

    evidence = np.concatenate(seen.each("evidence"), axis=-1)
    usual = quantile(evidence, axis=-1)
    thresholds = np.fmax(usual + 6 * robust_sd(evidence - usual[..., None], axis=-1), _LEAST_EVIDENCE)
    return Scanner(correction, platform, _penalty(seen.table("segments")["score"].to_numpy()), thresholds)


def _penalty(scores: NDArray) -> float:
    """The bar above which doubtful segments no longer swamp the clear ones.

    Nearly all below it would fail genotyping, which looks at every sample for each of them.
    """
    allowed = _DOUBTFUL_PER_CLEAR * (scores > _CLEAR_SCORE).sum() + _SPARE_SEGMENTS
    return max(float(np.sort(scores)[-allowed]), LEAST_PENALTY) if len(scores) > allowed else LEAST_PENALTY


def _observe(scanner: Scanner, block: Block) -> Arrays:
    histogram, segments = np.zeros((2, len(EDGES) - 1), np.int64), [no_segments()]
    evidence: dict[int, NDArray] = {}
    offsets = np.cumsum(np.nan_to_num(block.read(scanner.correction.probes.coefficients, slice(1), 1)))
    offsets *= scanner.correction.passed.sum() < _SMALL_COHORT
    for look in scanner.looks(block):
        # In a small cohort the probes' offsets take up part of a CNV.
        first, stop = (offsets[look.segments[end] - block.with_halo.start - 1] for end in ("first", "stop"))
        segments.append(look.segments.assign(total=look.segments["total"] + stop - first))
        # A lone claimed probe is as likely wild as a CNV, and leaving it out would hide the tail.
        lone = np.zeros_like(look.claimed)
        lone[1:-1] = ~(look.claimed[:-2] | look.claimed[2:])
        z = np.asarray(look.z)[look.tile.own][((lone | ~look.claimed) & look.trusted)[look.tile.own]]
        z, n_bins = z[np.abs(z) > 0], histogram.shape[1]
        bins = np.minimum(np.sqrt(np.abs(z) / EDGES[1]), n_bins - 1).astype(np.uint8) + np.uint8(n_bins) * (
            z > 0
        )
        histogram += np.bincount(bins, minlength=histogram.size).reshape(2, -1)
        key = look.tile.rows.start
        evidence[key] = evidence.get(key, 0) + look.sums.evidence[..., look.tile.own][..., ::4]
    return {
        "histogram": histogram,
        "segments": pd.concat(segments),
        "evidence": np.concatenate(
            [np.empty((2, 2, len(WIDTHS), 0), np.float32), *evidence.values()], axis=-1
        ),
    }


def _levels(segments: pd.DataFrame, n_samples: int) -> tuple[float, float]:
    """The log2 ratios of one and three copies, from clear and rare segments, shrunk toward the usual.

    At a common CNV the probes' offsets are not yet those of two copies.
    """
    clear = segments[(segments["score"] > _CLEAR_SCORE) & (segments["probes"] >= _CLEAR_PROBES)]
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

"""Which samples are fit to shape the model."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.scales import to_working
from gpucnv.kernels.spread import mean, quantile, robust_sd, steps
from gpucnv.methods.checks import QC
from gpucnv.methods.cohort_waves.spreads import sample_spreads
from gpucnv.store.arrays import read_rows
from gpucnv.store.blocks import in_threads
from gpucnv.store.model import Correction
from gpucnv.store.sketch import Sketch

# A sample is very noisy if it stands out by both measures: some cohorts are uniform, others are not.
_NOISE_RATIO, _NOISE_DEVIATIONS = 1.6, 3.5
# At this noise an array cannot tell one copy from two, whatever the rest of the cohort is like.
_HOPELESS_NOISE = 0.6
# The share of missing values beyond the cohort's median.
_MOST_MISSING = 0.3
# Each limit is so many times the cohort's median, and at least the second number.
_USUAL_TIMES = {"waviness": (3, 0.08), "baf_drift": (5, 0.01)}
# Another person's DNA moves this share of the probes off the ends, which a mosaic does not.
_MIXED_SHARE, _HOMOZYGOUS_WITHIN = 0.08, 0.1
# BAF drift is the median of some parts of the genome, so that one long event does not fail a sample.
_PARTS, _PART_PROBES, _LEAST_BAF_PROBES = 7, 500, 200
# As in PennCNV, values beyond this are left out of the SD.
_WIDEST_LOG2 = 2
_REASONS = {
    "missing": "missing",
    "noise": "noisy",
    "lrr_sd": "noisy",
    "dlrs": "noisy",
    "baf_drift": "baf_drift",
    "waviness": "wavy",
}

Limits = dict[str, float]


class Screen(NamedTuple):
    """Each sample before any fit. `copy` marks exact repeats of another.

    `measures` has ``lrr_sd dlrs raw_waviness missing baf_drift``, where ``dlrs`` is NaN without signal.
    `heterozygous` is the share of probes that are not homozygous, by kind.
    """

    centre: NDArray
    copy: NDArray[np.bool_]
    measures: pd.DataFrame
    heterozygous: dict[Kind, NDArray]


def screen_samples(sketch: Sketch) -> Screen:
    def screen(_: slice, values: NDArray) -> NDArray:
        lowest, centre, highest = quantile(values, [0, 0.5, 1])
        dlrs = np.where(highest > lowest, np.nan_to_num(robust_sd(steps(values))) / np.sqrt(2), np.nan)
        checksum = [zlib.crc32(column) for column in np.ascontiguousarray(values.T)]
        tame = np.where(np.abs(values - centre) < _WIDEST_LOG2, values, np.nan)
        lrr_sd = np.sqrt(mean((tame - mean(tame)) ** 2))
        return np.stack(
            [centre, checksum, lrr_sd, dlrs, _waviness(values - centre), np.isnan(values).mean(axis=0)]
        )

    names = ["centre", "checksum", "lrr_sd", "dlrs", "raw_waviness", "missing"]
    table = pd.DataFrame(sketch.per_sample(sketch.main, screen).T, columns=names)
    repeats = table[["centre", "checksum"]].iloc[sketch.cohort.samples["sample"].argsort()].duplicated()
    of_baf = {
        kind: sketch.per_sample_baf(kind, _baf_shares) for kind in sketch.rows.keys() & {sketch.main, Kind.X}
    }
    return Screen(
        table["centre"].to_numpy(),
        (repeats.sort_index() & (table["dlrs"] > 0)).to_numpy(),
        table[names[2:]].assign(baf_drift=of_baf[sketch.main][0]),
        {kind: shares[1] for kind, shares in of_baf.items()},
    )


def cohort_limits(measures: pd.DataFrame, screen: Screen, sketch: Sketch) -> Limits:
    """The most that a sample may have of each measure, and of probes that are not homozygous."""
    log_noise = np.log(np.maximum(measures["noise"].to_numpy(), 1e-3))
    usual = quantile(log_noise)
    # Capping keeps the noisy samples themselves from widening the range.
    spread = robust_sd(np.minimum(log_noise - usual, 0.2))
    noise = np.exp(usual + np.fmax(np.log(_NOISE_RATIO), _NOISE_DEVIATIONS * spread))
    limits = {
        "noise": noise if sketch.depth else min(noise, _HOPELESS_NOISE),
        "missing": quantile(measures["missing"]) + _MOST_MISSING,
        **{
            name: np.fmax(times * quantile(measures[name]), least)
            for name, (times, least) in _USUAL_TIMES.items()
        },
        "heterozygous": np.fmin(quantile(screen.heterozygous[sketch.main]) + _MIXED_SHARE, 1),
    }
    return {name: float(limit) for name, limit in limits.items()}


def with_settings(limits: Limits, settings: QC) -> Limits:
    return limits | {name: limit for name, limit in settings.values().items() if limit is not None}


def failure_reasons(measures: pd.DataFrame, screen: Screen, limits: Limits, main: Kind) -> NDArray[np.str_]:
    """Why each sample fails, or an empty string."""
    over = [(measures[name] > limits.get(name, np.inf)).to_numpy() for name in _REASONS]
    reasons = np.select(
        [measures["noise"].isna().to_numpy(), screen.copy, *over],
        ["no_signal", "duplicate", *_REASONS.values()],
        "",
    )
    mixed = (reasons == "baf_drift") & (screen.heterozygous[main] > limits["heterozygous"])
    return np.where(mixed, "baf_mixture", reasons)


def corrected_waviness(sketch: Sketch, correction: Correction) -> NDArray:
    def measure(columns: slice) -> NDArray:
        return _waviness(
            to_working(read_rows(correction.log2, sketch.rows[sketch.main], columns), sketch.depth)
        )

    return np.concatenate(list(in_threads(measure, sketch.layout.sample_tiles())))


def _waviness(centred: NDArray) -> NDArray:
    return sample_spreads(centred, np.ones(len(centred), np.float32))[1]


def _baf_shares(baf: NDArray) -> NDArray:
    """Each sample's BAF drift, and its share of probes that are not homozygous."""
    from_end = np.minimum(baf, 1 - baf)
    drifted = ((from_end >= 0.2) & (from_end <= 0.25)) + 0 * baf
    parts = np.array_split(drifted, int(np.clip(len(baf) // _PART_PROBES, 1, _PARTS)))
    shares = quantile(list(map(mean, parts))), mean((from_end > _HOMOZYGOUS_WITHIN) + 0 * baf)
    return np.where(np.isfinite(baf).sum(axis=0) >= _LEAST_BAF_PROBES, shares, np.nan)

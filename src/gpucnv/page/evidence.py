"""The signal behind some loci, reduced to what the page draws."""

import base64
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.kernels.likelihood import MAX_COPIES
from gpucnv.kernels.spread import mean, quantile, run_means
from gpucnv.store.arrays import evenly, read_array, read_rows, spans
from gpucnv.store.genotypes import Genotypes
from gpucnv.store.signal import StoredSignal
from gpucnv.store.threads import on_cores

_INSIDE, _FLANK = 32, 8
_CARRIERS, _OTHERS, _BINS = 16, 8, 40
# A value is one byte: this many to a log2 unit, with the lowest for a missing one.
STEPS_PER_LOG2, _MISSING = 32, -128
_WAVE_PROBES, _WAVE_POINTS = 8192, 80


class _Shown(NamedTuple):
    """A locus's probes with their flanks, which of those are `inside`, and the samples in its heatmap."""

    rows: NDArray[np.int64]
    inside: slice
    samples: NDArray[np.intp]


def locus_evidence(
    loci: pd.DataFrame, passed: NDArray[np.bool_], genotypes: Genotypes, signal: StoredSignal
) -> dict[int, dict[str, Any]]:
    """By each locus's row: a heatmap of some samples, and a histogram of all that passed by copy number."""
    ends = np.column_stack(signal.cohort.row_ranges(loci))
    index, ends = loci.index.to_numpy()[ends[:, 1] > ends[:, 0]], ends[ends[:, 1] > ends[:, 0]]
    if not len(index):
        return {}
    copies = genotypes.take(index, np.arange(len(passed)))
    copies[:, ~passed] = -1
    usual = copies == genotypes.ploidy[genotypes.kind[index]]
    shown = [_choose(*each, signal) for each in zip(ends, copies, usual, strict=True)]
    means, maps = _read(shown, signal)
    evidence = {}
    for at, (each, values) in enumerate(zip(shown, maps, strict=True)):
        # At a common CNV the correction has centred the signal on the carriers.
        level = np.nan_to_num(quantile(means[at, usual[at]].astype(np.float32)))
        values[:, each.inside] -= level
        steps = np.nan_to_num(np.clip(values * STEPS_PER_LOG2, -127, 127).round(), nan=_MISSING)
        evidence[int(index[at])] = {
            "values": base64.b64encode(steps.astype(np.int8).tobytes()).decode(),
            "inside": [each.inside.start, each.inside.stop],
            "samples": each.samples.tolist(),
            "copies": copies[at, each.samples].tolist(),
            **_histogram(means[at].astype(np.float32) - level, copies[at]),
        }
    return evidence


def wave_example(samples: pd.DataFrame, signal: StoredSignal) -> dict[str, Any] | None:
    """The waviest sample that passed, along the start of the longest chromosome."""
    waviness = samples["raw_waviness"][samples["passed"]].dropna()
    if waviness.empty:
        return None
    name, first, stop = max(signal.cohort.contigs, key=lambda contig: contig.stop - contig.first)
    rows = slice(first, min(stop, first + _WAVE_PROBES))
    column = int(waviness.index.to_numpy()[waviness.argmax()])
    _, corrected, wave = (each[:, 0] for each in signal.read(rows, np.array([column])))
    run = -(-len(corrected) // _WAVE_POINTS)
    lines = {
        "mb": read_array(signal.cohort.start, rows) / 1e6,
        "before": corrected + wave - np.nan_to_num(quantile(corrected + wave)),
        "after": corrected,
    }
    points = pd.DataFrame({key: run_means(values, run) for key, values in lines.items()}).astype(float)
    return {"sample": column, "chrom": name, "run": run, **points.dropna().round(4).to_dict("list")}  # type: ignore[dict-item]


def _choose(ends: NDArray, copies: NDArray, usual: NDArray[np.bool_], signal: StoredSignal) -> _Shown:
    first, stop = ends
    _, low, high = signal.cohort.contigs[signal.cohort.contig_of(first)]
    step = -(-(stop - first) // _INSIDE)
    before, after = first - step * np.arange(_FLANK, 0, -1), stop + step * np.arange(_FLANK)
    before, inside = before[before >= low], np.arange(first, stop, step)
    carriers = np.flatnonzero(~usual & (copies >= 0))
    carriers = carriers[np.argsort(copies[carriers], kind="stable")]
    samples = np.r_[evenly(carriers, _CARRIERS), np.flatnonzero(usual)[:_OTHERS]]
    rows, within = np.r_[before, inside, after[after < high]], slice(len(before), len(before) + len(inside))
    return _Shown(rows, within, samples[np.argsort(copies[samples], kind="stable")])


def _read(shown: list[_Shown], signal: StoredSignal) -> tuple[NDArray, list[NDArray]]:
    """Every sample's mean at each locus, and each (samples, probes) heatmap."""
    rows, n_samples = np.unique(np.concatenate([each.rows for each in shown])), signal.cohort.n_samples
    positions = [rows.searchsorted(each.rows) for each in shown]
    means = np.empty((len(shown), n_samples), np.float16)
    maps = [np.empty((len(each.samples), len(each.rows)), np.float32) for each in shown]

    def fill(columns: slice) -> None:
        tile = read_rows(signal.corrected, rows, columns)
        for at, (each, position) in enumerate(zip(shown, positions, strict=True)):
            values, here = tile[position], (each.samples >= columns.start) & (each.samples < columns.stop)
            means[at, columns] = mean(values[each.inside].clip(-8, 8))
            maps[at][here] = values[:, each.samples[here] - columns.start].T

    list(on_cores(fill, spans(n_samples, signal.corrected.chunks[1])))
    return means, maps


def _histogram(means: NDArray, copies: NDArray) -> dict[str, Any]:
    known = np.isfinite(means) & (copies >= 0)
    means, copies = means[known], np.minimum(copies[known], MAX_COPIES)
    low, high = float(means.min(initial=-0.3)) - 0.05, float(means.max(initial=0.3)) + 0.05
    counts = np.histogram2d(copies, means, (MAX_COPIES + 1, _BINS), ((0, MAX_COPIES + 1), (low, high)))[0]
    bars = np.c_[np.argwhere(counts), counts[counts > 0]].astype(int)
    return {"range": [round(low, 3), round(high, 3)], "bins": _BINS, "bars": bars.tolist()}

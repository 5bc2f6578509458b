"""The share of the cells that have a long event, from its level and its heterozygotes."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.kernels.alleles import ProbeAlleles, imbalance_ratios
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.scales import to_log2
from gpucnv.kernels.spread import quantile
from gpucnv.methods.mosaics.scanning import bin_contigs, imbalance, level_variance, mixed_level
from gpucnv.methods.steps import ENDS, Study, lengths_of
from gpucnv.store.arrays import read_array
from gpucnv.store.blocks import Arrays, take
from gpucnv.store.findings import PHRED
from gpucnv.store.layout import pad
from gpucnv.store.model import Correction

_GRID = np.arange(10, 101, dtype=np.float32) / 100
# Imbalance without a change of level is a loss of heterozygosity, which is no CNV.
_NEUTRAL = np.linspace(0, 0.5, 51, dtype=np.float32)
# Against no event, and against such a one.
_LEAST_EVIDENCE, _LEAST_MARGIN = 10.0, 3.0
_LEAST_FROM_ALLELES = 3.0
# A mosaic must be this much more likely than an event in all cells, and in at most this share of them.
_ALL_CELLS_PRIOR, _MOST_MOSAIC = 1.0, 0.88
# The SD of what no length averages out of a level: at least, and as a share of the sample's waviness.
_LEAST_ERROR, _ERROR_WITHOUT_BAF, _LONG_WAVE = 0.01, 0.02, 0.6
# How far an array's response to a long event may differ from the platform's, and how far read depth's.
_RESPONSE_SD, _DEPTH_RESPONSE_SD = 0.15, 0.07
# The clusters' shape is not known well enough to believe more heterozygotes than this.
_MOST_HETEROZYGOTES, _LEAST_HETEROZYGOTES, _MOST_PROBES = 200, 10, 4096
_RUN = 512
_COLUMNS = ["cn", "log2", "step", "score", "margin", "cell_fraction", "has_baf"]


def estimate_fractions(
    events: pd.DataFrame, study: Study, platform: Platform
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The events that hold up, with the columns of `Mosaics.table`; and those of the alleles alone."""
    correction, events = study.correction, events.astype(int).reset_index(drop=True)
    step = study.runner.step("Estimating cell fractions", correction.step, platform, events)
    work = partial(_estimate_samples, correction, platform, events)
    found = study.runner.map_blocks(work, correction.layout.sample_tiles(), step).table("events")
    is_neutral = (found["score"] - found["margin"] > _LEAST_EVIDENCE) & (found["margin"] <= _LEAST_MARGIN)
    holds = (found["score"] > _LEAST_EVIDENCE) & (found["margin"] > _LEAST_MARGIN)
    held = found[holds].astype({"cn": int, "has_baf": bool})
    return held.assign(probes=lengths_of(held), quality=PHRED * held["margin"]), found[is_neutral]


def _estimate_samples(
    correction: Correction, platform: Platform, events: pd.DataFrame, columns: slice
) -> Arrays:
    layout, events = correction.layout, events[events["sample"].between(columns.start, columns.stop - 1)]
    assert correction.bins is not None
    levels = read_array(correction.bins, (slice(None), columns)) if len(events) else np.empty((0, 0))
    autosomal, size, estimates = bin_contigs(layout) >= 0, layout.bin_probes, {}
    for sample, own in events.groupby("sample"):
        level, elsewhere = levels[:, int(str(sample)) - columns.start], autosomal.copy()
        for first, stop in own[ENDS].to_numpy():
            elsewhere[first // size : -(-stop // size)] = False
        # A long event has drawn the sample's centre toward itself.
        centre = np.nan_to_num(quantile(level[elsewhere]))
        for event in own.itertuples():
            estimates[event.Index] = _estimate(event, level - centre, correction, platform)
    table = pd.DataFrame(list(estimates.values()), list(estimates), _COLUMNS, float)
    return {"events": events.join(table)}


def _estimate(event: Any, levels: NDArray, correction: Correction, platform: Platform) -> tuple[float, ...]:
    layout, depth = correction.layout, correction.depth
    at = np.array([event.first]), np.array([event.sample])
    ploidy, waviness = int(correction.of_samples("ploidy", *at)[0]), correction.of_samples("waviness", *at)
    inside = levels[-(-event.first // layout.bin_probes) : event.stop // layout.bin_probes]
    cn, level = ploidy + event.direction, float(quantile(inside))
    from_alleles, neutral = (
        _allele_evidence(event, correction) if ploidy == 2 and correction.alleles else (None, 0.0)
    )

    floor = max(_ERROR_WITHOUT_BAF if from_alleles is None else _LEAST_ERROR, _LONG_WAVE * waviness[0])
    variance = (
        level_variance(levels[:, None], waviness, layout)[0] / max(np.isfinite(inside).sum(), 1) + floor**2
    )
    expected = mixed_level(_GRID, cn, ploidy, platform, depth)
    spread = variance + ((_DEPTH_RESPONSE_SD if depth else _RESPONSE_SD) * expected) ** 2
    ratios = (level**2 / variance - (level - expected) ** 2 / spread - np.log(spread / variance)) / 2
    ratios = np.nan_to_num(ratios if from_alleles is None else ratios + from_alleles, nan=-np.inf)
    best = _GRID[ratios.argmax()]
    is_everywhere = best > _MOST_MOSAIC or ratios[-1] + _ALL_CELLS_PRIOR > ratios.max()
    # A wave moves the level but not the heterozygotes.
    if from_alleles is not None and not is_everywhere and from_alleles[ratios.argmax()] < _LEAST_FROM_ALLELES:
        ratios = np.zeros_like(ratios)
    log2, step = to_log2(np.array([level, expected[-1]]), depth)
    return (
        cn,
        log2,
        step,
        ratios.max(),
        ratios.max() - neutral,
        1.0 if is_everywhere else best,
        from_alleles is not None,
    )


def _allele_evidence(event: Any, correction: Correction) -> tuple[NDArray | None, float]:
    """The BAF's log-likelihood ratio of each share of the cells, and the best without a change of copies."""
    alleles = correction.alleles
    assert alleles
    rows = np.arange(event.first, event.stop)
    if len(rows) > _MOST_PROBES:
        firsts = np.linspace(event.first, event.stop - _RUN, _MOST_PROBES // _RUN).astype(int)
        rows = (firsts[:, None] + np.arange(_RUN)).ravel()
    baf = pad(read_array(alleles.baf, (rows, event.sample)), _MOST_PROBES)
    probes = ProbeAlleles(*pad(read_array(alleles.probes, rows), _MOST_PROBES).T)
    tried = np.concatenate([imbalance(_GRID, event.direction), _NEUTRAL])
    ratios, heterozygotes = map(
        np.asarray, imbalance_ratios(baf, probes, take(alleles.samples, event.sample), tried)
    )
    if heterozygotes < _LEAST_HETEROZYGOTES:
        return None, 0.0
    ratios = ratios * min(1, _MOST_HETEROZYGOTES / heterozygotes)
    return ratios[: len(_GRID)], float(ratios[len(_GRID) :].max())

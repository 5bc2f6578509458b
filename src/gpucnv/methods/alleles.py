"""Fitting what the likelihood needs to know of B allele frequencies, for each sample and each probe."""

from dataclasses import replace
from functools import partial

import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.kernels.alleles import HETEROZYGOUS_FROM, ProbeAlleles, SampleAlleles, probe_totals
from gpucnv.kernels.spread import mean, quantile, robust_sd
from gpucnv.methods.cohort_waves.probes import PANEL, choose_panel
from gpucnv.methods.steps import Study
from gpucnv.store.arrays import read_array
from gpucnv.store.blocks import Arrays
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Block, pad, padded_width
from gpucnv.store.model import Alleles, Correction, per_probe
from gpucnv.store.sketch import Sketch

# What a probe is taken to be before the cohort speaks, and how many samples that is worth.
_USUAL_FREQUENCY, _FREQUENCY_SAMPLES, _PFB_SAMPLES = 0.25, 2, 100
_OFFSET_SAMPLES, _STRAY_SAMPLES = 6, 50
# Stray values are spread over about this much of the range, and never less dense than the second number.
_STRAY_RANGE, _LEAST_STRAY = 0.45, 0.015
# So many stray values at a probe may well be those of carriers.
_CARRIER_SHARE = 0.03
_LEAST_NOISE, _LEAST_TAIL, _LEAST_HETEROZYGOUS = 0.015, 0.002, 20
# A long event widens the heterozygous cluster, so its noise is that of the quieter parts of the genome.
_PARTS, _PART_PROBES, _QUIET_SHARE = 8, 500, 0.3
# The SD of Student's t with seven degrees of freedom, as its median size implies it, in units of its scale.
_ROBUST_SD_OF_T = 1.054


def with_alleles(study: Study, known: zarr.Array | None = None) -> Study:
    """The study with its BAF fitted, if it has any. The probes' part may be `known` from an earlier run."""
    cohort, correction, runner = study.cohort, study.correction, study.runner
    if cohort.baf is None or correction.alleles:
        return study
    sketch, step = study.sketch, runner.step("Fitting alleles", correction.step)
    rows, probes = sketch.rows[sketch.main], known
    if probes is None:
        probes = per_probe(step, "probes", correction.layout, len(ProbeAlleles._fields))
        rough = Alleles(cohort.baf, probes, _measure_samples(sketch, np.zeros(len(rows)), correction))
        work = partial(_fit_probes, cohort, correction, rough, choose_panel(cohort, correction.passed, PANEL))
        runner.map_blocks(work, correction.layout.blocks(), step)
    fitted = ProbeAlleles(*read_array(probes, rows).T)
    samples = _measure_samples(sketch, fitted.offset + 0 * fitted.frequency, correction)
    return replace(
        study, correction=replace(correction, step=step, alleles=Alleles(cohort.baf, probes, samples))
    )


def _measure_samples(sketch: Sketch, probe_offset: NDArray, correction: Correction) -> SampleAlleles:
    """A failed sample's BAF is not used: in a mixture of two people, all of it looks like a gain."""

    def measure(baf: NDArray) -> NDArray:
        baf = baf + 0 * probe_offset[:, None]
        from_end = np.minimum(baf, 1 - baf)
        heterozygous = np.where(from_end > HETEROZYGOUS_FROM, baf - 0.5 - probe_offset[:, None], np.nan)
        offset = quantile(heterozygous)
        parts = np.array_split(heterozygous - offset, int(np.clip(len(baf) // _PART_PROBES, 1, _PARTS)))
        noise = quantile([robust_sd(part) for part in parts], _QUIET_SHARE) / _ROBUST_SD_OF_T
        enough = np.isfinite(heterozygous).sum(axis=0) >= _LEAST_HETEROZYGOUS
        # One value in a hundred lies nine scales out.
        tail = quantile(np.where(from_end <= HETEROZYGOUS_FROM, from_end, np.nan), 0.99) / 9
        stray = (
            quantile([mean(_between_clusters(part)) for part in np.array_split(from_end, len(parts))]) / 0.2
        )
        noise = np.where(enough, np.maximum(noise, _LEAST_NOISE), np.nan)
        return np.stack([offset, noise, np.fmax(tail, _LEAST_TAIL), np.fmax(stray, _LEAST_STRAY)])

    samples = SampleAlleles(*sketch.per_sample_baf(sketch.main, measure).astype(np.float32))
    return samples._replace(noise=np.where(correction.passed, samples.noise, np.nan))


def _between_clusters(from_end: NDArray) -> NDArray:
    """Whether a value lies in a fifth of the range where no genotype of two copies does."""
    return (np.abs(from_end - 0.2) < 0.05) + 0 * from_end


def _fit_probes(
    cohort: Cohort, correction: Correction, alleles: Alleles, panel: NDArray, block: Block
) -> Arrays:
    single, totals = len(block.layout.sample_tiles()) == 1, np.zeros((5, block.height), np.float32)
    # A slice is read more quickly than a choice of columns.
    chosen = np.arange(cohort.n_samples) if single else panel
    baf = block.read(alleles.baf, slice(None) if single else chosen, padded_width(len(chosen)))
    for tile in block.tiles():
        samples = alleles.of_samples(correction.baselines[tile.kind].ploidy)
        samples = SampleAlleles(*(pad(each[chosen], baf.shape[1]) for each in samples))
        totals[:, block.within(tile.rows)] = np.asarray(probe_totals(baf[tile.view], samples))[:, tile.own]
    n, b_alleles, heterozygous, offsets, stray = totals

    stated = np.full(block.height, np.nan) if cohort.pfb is None else read_array(cohort.pfb, block.rows)
    prior = np.nan_to_num(stated, nan=_USUAL_FREQUENCY)
    weight = np.where(stated >= 0, _PFB_SAMPLES, _FREQUENCY_SAMPLES)
    # Where well over half are heterozygous, the two alleles are those of two places, or there are none.
    has_alleles = ~(stated > 1) & (heterozygous <= n / 2 + 1.5 * np.sqrt(n))
    frequency = np.where(has_alleles, (b_alleles + weight * prior) / (n + weight), np.nan)
    stray = np.maximum(stray - _CARRIER_SHARE * n - 1, 0)
    fitted = (
        frequency,
        offsets / (heterozygous + _OFFSET_SAMPLES),
        stray / (n + _STRAY_SAMPLES) / _STRAY_RANGE,
    )
    alleles.probes[block.rows] = np.column_stack(fitted)
    return {}

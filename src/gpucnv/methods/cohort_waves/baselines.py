"""Measuring every sample on the sketch, against probes fitted on a panel of good samples."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind, expected_ploidy
from gpucnv.kernels.regression import fit_rows, make_design
from gpucnv.kernels.spread import mean, quantile, robust_sd
from gpucnv.methods.cohort_waves.factors import shared_factors
from gpucnv.methods.cohort_waves.probes import fit_probes
from gpucnv.methods.cohort_waves.spreads import (
    offset_spreads,
    sample_spreads,
    step_noise,
    without_long_events,
)
from gpucnv.methods.cohort_waves.targets import find_targets, target_centres
from gpucnv.store.blocks import in_batches
from gpucnv.store.layout import HALO, LEAST_TILE, pad
from gpucnv.store.model import FIRST_FACTOR, SMALL_COHORT, TERMS, X_TERM, Baseline
from gpucnv.store.sketch import Sketch

# Probes differ by about this share in how they tell one X from two.
_X_RESPONSE_SD = 0.3
_LEAST_OFFSET_SD = 0.05
# How far two copies may lie from zero once a user has subtracted each probe's median.
_CENTRED_OFFSET_DRIFT = 0.2
# A sample's measures on a sex chromosome lean on its autosomal ones with the weight of this many probes.
_PRIOR_PROBES = 100
_LEAST_PEERS, _LEAST_ANEUPLOIDY = 3, 0.2

# The coefficients and noise of some probes.
ProbeFit = tuple[NDArray, NDArray]


def fit_baselines(
    sketch: Sketch, panel: NDArray[np.int64], usable: NDArray[np.bool_], sex: NDArray, factors: int
) -> dict[Kind, Baseline]:
    """A baseline for each kind of chromosome. Samples that are not `usable` get no noise, so no calls."""
    main = _with_all_samples(sketch, panel, _panel_baseline(sketch, panel, factors))
    # Noise is measured against probes fitted to these very scores, as it will be in the full pass.
    noise, waviness, drift = measure_spreads(
        sketch, sketch.main, _fit_sketch(sketch, sketch.main, panel, main), main
    )
    if main.target_levels is not None:  # There a sample's own CNVs would pass for its drift.
        waviness, drift = (np.full_like(each, quantile(each[panel])) for each in (waviness, drift))
    main = replace(main, noise=np.where(usable, noise, np.nan), waviness=waviness, drift=drift)
    return {
        kind: main if kind == Kind.AUTOSOME else _sex_baseline(sketch, kind, panel, sex, main)
        for kind in sketch.rows
    }


def _panel_baseline(sketch: Sketch, panel: NDArray, factors: int) -> Baseline:
    """A first baseline, which knows the panel only."""
    n, values = sketch.cohort.n_samples, sketch.of_samples(sketch.main, panel)
    zeros = np.zeros(n, np.float32)
    centre, noise = zeros.copy(), zeros + np.nan
    centre[panel] = quantile(values)
    residual = values - centre[panel]
    if len(panel) > 2:
        residual -= quantile(residual, axis=1)[:, None]
    noise[panel] = step_noise(residual)

    scores = shared_factors(without_long_events(residual), noise[panel], factors)
    terms, prior_sd = np.zeros((n, TERMS), np.float32), np.zeros(TERMS, np.float32)
    used = slice(FIRST_FACTOR, FIRST_FACTOR + scores.shape[1])
    terms[:, 0], terms[panel, used], prior_sd[used] = 1, scores, 1
    baseline = Baseline(np.full(n, 2, np.int8), centre, terms, noise, zeros, zeros, prior_sd, 0.0, 0.0)
    return _with_offset_prior(sketch, sketch.main, panel, baseline)


def _with_all_samples(sketch: Sketch, panel: NDArray, baseline: Baseline) -> Baseline:
    fit = _fit_sketch(sketch, sketch.main, panel, baseline)
    size = np.sqrt((baseline.terms[panel] ** 2).mean(axis=0))
    centre, terms = measure_scores(sketch, fit, size, quantile(baseline.noise))
    # The loadings were shrunk, so scores measured with them come out stretched.
    terms *= size / np.maximum(np.sqrt((terms[panel] ** 2).mean(axis=0)), 1e-9)
    levels = target_levels(sketch, fit, terms) if find_targets(sketch) else None
    if levels is not None:
        centre = target_centres(levels.T, panel).astype(np.float32)
    return replace(baseline, centre=centre, terms=terms, target_levels=levels)


def measure_scores(sketch: Sketch, fit: ProbeFit, size: NDArray, noise: NDArray) -> tuple[NDArray, NDArray]:
    """The probes' regression, turned on its side, gives any sample its centre and its terms.

    `size` is how large each term usually is, and `noise` that of a usual sample.
    """
    coefficients, probe_noise = fit
    rows = max(LEAST_TILE, 1 << (len(coefficients) - 1).bit_length())
    loadings = pad(np.c_[np.ones(len(coefficients)), coefficients[:, 1:]], rows, fill=0)
    design = make_design(loadings, pad(probe_noise * noise, rows), 3 * size)

    def measure(values: NDArray) -> NDArray:
        own = pad(without_long_events(values - coefficients[:, :1]).T, rows, axis=1)
        return in_batches(fit_rows, sketch.layout.tile_width, (own,), design)[0].T

    terms = sketch.per_sample(sketch.main, lambda _, values: measure(values)).T
    centre, terms[:, 0] = terms[:, 0].copy(), 1
    return centre, terms


def target_levels(sketch: Sketch, fit: ProbeFit, terms: NDArray) -> NDArray:
    """(samples, targets) on a targeted panel."""
    targets = find_targets(sketch)

    def levels(columns: slice, values: NDArray) -> NDArray:
        residual = values - fit[0] @ terms[columns].T
        return np.stack([quantile(residual[rows]) for rows in targets])

    return sketch.per_sample(sketch.main, levels).T


def _sex_baseline(sketch: Sketch, kind: Kind, panel: NDArray, sex: NDArray, main: Baseline) -> Baseline:
    ploidy, level = expected_ploidy(kind, sex), np.zeros(len(sex))
    fitted = panel[(np.isfinite(main.noise) & (ploidy > 0))[panel]]
    if kind != Kind.PAR:
        level = own_levels(sketch, kind, main)
        level = without_aneuploidy(level, ploidy, level[fitted], ploidy[fitted])
    x_level, prior_sd = x_levels(kind, level, sex), main.prior_sd.copy()
    prior_sd[X_TERM] = _X_RESPONSE_SD
    baseline = at_level(main, ploidy, level, x_level - mean(x_level[fitted]), prior_sd)
    baseline = _with_offset_prior(sketch, kind, fitted, baseline)
    return with_sex_spreads(sketch, kind, _fit_sketch(sketch, kind, panel, baseline), baseline)


def at_level(main: Baseline, ploidy: NDArray, level: NDArray, x_term: NDArray, prior_sd: NDArray) -> Baseline:
    """The autosomes' baseline, moved to each sample's `level` on a sex chromosome."""
    terms = main.terms.copy()
    terms[:, X_TERM] = np.nan_to_num(x_term)
    centre, noise = (main.centre + level).astype(np.float32), np.where(ploidy > 0, main.noise, np.nan)
    return replace(main, ploidy=ploidy, centre=centre, terms=terms, noise=noise, prior_sd=prior_sd)


def with_sex_spreads(sketch: Sketch, kind: Kind, fit: ProbeFit, baseline: Baseline) -> Baseline:
    """From a baseline that still has the autosomes' spreads."""
    trust = len(sketch.rows[kind]) / (len(sketch.rows[kind]) + _PRIOR_PROBES)
    autosomal = np.stack([baseline.noise, baseline.waviness, baseline.drift])
    noise, waviness, drift = np.sqrt(
        trust * measure_spreads(sketch, kind, fit, baseline) ** 2 + (1 - trust) * autosomal**2
    )
    return replace(baseline, noise=noise, waviness=waviness, drift=drift)


def own_levels(sketch: Sketch, kind: Kind, main: Baseline) -> NDArray:
    """Each sample's own level on X or Y, so that no call merely reflects its sex."""
    return sketch.per_sample(kind, lambda _, values: quantile(without_long_events(values))) - main.centre


def without_aneuploidy(level: NDArray, ploidy: NDArray, peer_level: NDArray, peer_ploidy: NDArray) -> NDArray:
    """A sample far outside its sex's range has a chromosome more or less, and gets its sex's level."""
    for copies in (1, 2):
        peers = peer_level[peer_ploidy == copies]
        if len(peers) >= _LEAST_PEERS:
            usual = quantile(peers)
            reach = max(5 * robust_sd(peers - usual), _LEAST_ANEUPLOIDY * (1 + 1 / len(peers)))
            level = np.where((ploidy == copies) & (np.abs(level - usual) > reach), usual, level)
    return level


def x_levels(kind: Kind, level: NDArray, sex: NDArray) -> NDArray:
    """What the probes respond to unevenly. Those of the pseudoautosomal regions often respond to sex too."""
    return -0.5 * (sex == "M") if kind == Kind.PAR else level


def _with_offset_prior(sketch: Sketch, kind: Kind, fitted: NDArray, baseline: Baseline) -> Baseline:
    values, n = sketch.of_samples(kind, fitted), len(fitted)
    offset_sd, offset_drift = offset_spreads(values - baseline.centre[fitted])
    large = n >= SMALL_COHORT
    # Medians that vary far less than noise alone would make them have been subtracted already.
    if large and robust_sd(quantile(values, axis=1)) < 0.5 * quantile(baseline.noise[fitted]) / n**0.5:
        offset_drift = _CENTRED_OFFSET_DRIFT
    prior_sd = np.r_[max(offset_sd, _LEAST_OFFSET_SD * large), baseline.prior_sd[1:]].astype(np.float32)
    reach = np.inf if large or (sketch.depth and n > 1) else offset_sd * max(1.5, n / 2)
    return replace(baseline, prior_sd=prior_sd, offset_drift=offset_drift, reach=reach)


def _fit_sketch(sketch: Sketch, kind: Kind, panel: NDArray, baseline: Baseline) -> ProbeFit:
    centred = sketch.of_samples(kind, panel) - baseline.centre[panel]
    return fit_probes(centred, baseline.design(panel), sketch.depth, sketch.layout.tile_height + 2 * HALO)


def measure_spreads(sketch: Sketch, kind: Kind, fit: ProbeFit, baseline: Baseline) -> NDArray:
    """Each sample's noise, waviness and drift."""
    coefficients, probe_noise = fit

    def measure(columns: slice, values: NDArray) -> NDArray:
        expected = baseline.centre[columns] + coefficients @ baseline.terms[columns].T
        return sample_spreads(values - expected, probe_noise)

    return sketch.per_sample(kind, measure)

"""Measuring every sample on the sketch, against probes fitted on a panel of good samples."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind, expected_ploidy
from gpucnv.kernels.regression import Design, fit_rows, make_design
from gpucnv.kernels.spread import densest_half, mean, quantile, robust_sd, run_means
from gpucnv.methods.cohort_waves.factors import shared_factors
from gpucnv.store.blocks import in_batches
from gpucnv.store.layout import HALO, LEAST_TILE, pad
from gpucnv.store.model import FIRST_FACTOR, TERMS, Baseline
from gpucnv.store.sketch import Sketch

_LEAST_NOISE, _NOISY_PROBE = 0.02, 2.5
# Under 1% of the usual depth, on the working scale.
_NO_READS = -2.6
_SHORT_RUN, _LONG_RUN = 8, 64
_LEAST_EVENT, _LEAST_RUNS = 0.15, 5
# Probes differ by about this share in how they tell one X from two.
_X_RESPONSE_SD = 0.3
# From this many samples on, the median of a probe is trusted wherever it lies.
_LARGE_COHORT = 10
# A sample's measures on a sex chromosome lean on its autosomal ones with the weight of this many probes.
_PRIOR_PROBES = 100


def fit_baselines(
    sketch: Sketch, panel: NDArray[np.int64], usable: NDArray[np.bool_], sex: NDArray, factors: int
) -> dict[Kind, Baseline]:
    """A baseline for each kind of chromosome. Samples that are not `usable` get no noise, so no calls."""
    main = _main_baseline(sketch, panel, usable, factors)
    main = replace(main, ploidy=expected_ploidy(sketch.main, sex))
    baselines = {}
    for kind in sketch.rows:
        baselines[kind] = main if kind == Kind.AUTOSOME else _sex_baseline(sketch, kind, panel, sex, main)
    return baselines


def fit_probes(centred: NDArray, design: Design, depth: bool, height: int) -> tuple[NDArray, NDArray]:
    """The coefficients and noise of (probes, padded panel) values; NaN noise where a probe tells nothing."""
    coefficients, noise = in_batches(fit_rows, height, (centred,), design)
    # What a very noisy probe seems to share with the factors is mostly the zeros of a common deletion.
    coefficients[:, FIRST_FACTOR:] *= np.minimum(_NOISY_PROBE / noise, 1)[:, None] ** 2
    if depth:
        # Where nobody has reads the bin is unmappable, not deleted.
        reads = (centred > _NO_READS) & np.isfinite(design.noise)
        noise = np.where(reads.any(axis=1), noise, np.nan)
    return coefficients, noise


def _main_baseline(sketch: Sketch, panel: NDArray, usable: NDArray, factors: int) -> Baseline:
    n, kind = sketch.cohort.n_samples, sketch.main
    values = sketch.of_samples(kind, panel)
    centre, noise = np.zeros(n, np.float32), np.full(n, np.nan, np.float32)
    centre[panel] = quantile(values)
    centred = values - centre[panel]
    offset = quantile(centred, axis=1)
    residual = centred - offset[:, None] * (len(panel) > 2)
    noise[panel] = np.fmax(robust_sd(np.diff(residual, axis=0)) / np.sqrt(2), _LEAST_NOISE)

    scores = shared_factors(_without_long_events(residual), noise[panel], factors)
    terms, prior_sd = np.zeros((n, TERMS), np.float32), np.zeros(TERMS, np.float32)
    used = slice(FIRST_FACTOR, FIRST_FACTOR + scores.shape[1])
    terms[:, 0], terms[panel, used], prior_sd[used] = 1, scores, 1
    zeros = np.zeros(n, np.float32)
    baseline = Baseline(np.full(n, 2, np.int8), centre, terms, noise, zeros, zeros, prior_sd, 0.0, 0.0)
    baseline = _with_offset_prior(baseline, centred, sketch.depth)
    coefficients, probe_noise = _fit_sketch(sketch, kind, panel, baseline)

    # The same regression turned on its side gives any sample its centre and scores, from its own values.
    rows = max(LEAST_TILE, 1 << (len(coefficients) - 1).bit_length())
    score_sd = np.r_[10, np.sqrt((terms[panel, 1:] ** 2).mean(axis=0)) * 3]
    loadings = np.c_[np.ones(len(coefficients)), coefficients[:, 1:]]
    design = make_design(pad(loadings, rows, fill=0), pad(probe_noise * quantile(noise), rows), score_sd)
    for columns, values in sketch.tiles(kind):
        own = pad(_without_long_events(values - coefficients[:, :1]).T, rows, axis=1)
        fitted, _ = in_batches(fit_rows, sketch.layout.tile_width, (own,), design)
        centre[columns], terms[columns, 1:] = fitted[:, 0], fitted[:, 1:]
    # The loadings were shrunk, so scores measured with them come out stretched.
    terms[:, used] *= np.linalg.norm(scores, axis=0) / np.linalg.norm(terms[panel, used], axis=0)
    # Noise is measured against probes fitted to these very scores, as it will be in the full pass.
    baseline = _with_spreads(sketch, kind, panel, baseline)
    return replace(baseline, noise=np.where(usable, baseline.noise, np.nan))


def _sex_baseline(sketch: Sketch, kind: Kind, panel: NDArray, sex: NDArray, main: Baseline) -> Baseline:
    ploidy = expected_ploidy(kind, sex)
    noise = np.where(ploidy > 0, main.noise, np.nan)
    in_panel = np.isin(np.arange(len(sex)), panel) & np.isfinite(noise)
    level = _levels(sketch, kind, main, ploidy, in_panel) if kind != Kind.PAR else np.zeros(len(sex))
    x_level = level if kind != Kind.PAR else -0.5 * (sex == "M")
    terms, prior_sd = main.terms.copy(), main.prior_sd.copy()
    terms[:, 1], prior_sd[1] = (
        np.nan_to_num(x_level - mean(x_level[in_panel])),
        _X_RESPONSE_SD * (in_panel.sum() > 1),
    )
    centre = (main.centre + level).astype(np.float32)
    baseline = replace(main, ploidy=ploidy, centre=centre, terms=terms, noise=noise, prior_sd=prior_sd)
    fitted = np.flatnonzero(in_panel)
    baseline = _with_offset_prior(baseline, sketch.of_samples(kind, fitted) - centre[fitted], sketch.depth)
    measured = _with_spreads(sketch, kind, panel, baseline)

    trust = len(sketch.rows[kind]) / (len(sketch.rows[kind]) + _PRIOR_PROBES)
    noise, waviness, drift = (
        np.sqrt(trust * getattr(measured, name) ** 2 + (1 - trust) * getattr(baseline, name) ** 2)
        for name in ("noise", "waviness", "drift")
    )
    return replace(baseline, noise=noise, waviness=waviness, drift=drift)


def _levels(sketch: Sketch, kind: Kind, main: Baseline, ploidy: NDArray, in_panel: NDArray) -> NDArray:
    """Each sample's own level on X or Y, so that no call merely reflects its sex.

    A sample far outside the range of its sex has an extra or a missing chromosome, and gets the
    level of its sex instead.
    """
    level = np.concatenate([quantile(values) for _, values in sketch.tiles(kind)]) - main.centre
    for copies in (1, 2):
        peers = level[in_panel & (ploidy == copies)]
        if len(peers) >= _LARGE_COHORT:
            usual = quantile(peers)
            apart = np.abs(level - usual) > max(5 * robust_sd(peers - usual), 0.2)
            level = np.where((ploidy == copies) & apart, usual, level)
    return level


def _with_offset_prior(baseline: Baseline, centred: NDArray, depth: bool) -> Baseline:
    """Estimate how much of a probe's value all samples share. One sample shares nothing."""
    n = centred.shape[1]

    def shared_sd(values: NDArray) -> float:
        if n < 2:
            return 0.0
        halves = [
            mean(values[:, half::2], axis=1) if n < 6 else quantile(values[:, half::2], axis=1)
            for half in (0, 1)
        ]
        together, apart = (robust_sd((halves[0] + sign * halves[1]) / 2) for sign in (1, -1))
        return float(np.sqrt(np.fmax(together**2 - apart**2, 0)))

    centred = centred[:, np.argsort(np.nan_to_num(robust_sd(centred)), kind="stable")]
    offset_sd, run_sd = shared_sd(centred), shared_sd(run_means(centred, _SHORT_RUN))
    large = n >= _LARGE_COHORT
    prior_sd = baseline.prior_sd.copy()
    prior_sd[0] = max(offset_sd, 0.05 * large)
    return replace(
        baseline,
        prior_sd=prior_sd,
        offset_drift=float(np.sqrt(max(run_sd**2 - offset_sd**2 / _SHORT_RUN, 0))),
        reach=np.inf if large or (depth and n > 1) else offset_sd * max(1.5, n / 2),
    )


def _fit_sketch(sketch: Sketch, kind: Kind, panel: NDArray, baseline: Baseline) -> tuple[NDArray, NDArray]:
    design = baseline.design(panel)
    centred = pad(sketch.of_samples(kind, panel) - baseline.centre[panel], len(design.noise), axis=1)  # type: ignore[arg-type]
    return fit_probes(centred, design, sketch.depth, sketch.layout.tile_height + 2 * HALO)


def _with_spreads(sketch: Sketch, kind: Kind, panel: NDArray, baseline: Baseline) -> Baseline:
    """Split each sample's residual variance into single probes, short runs and long runs."""
    coefficients, probe_noise = _fit_sketch(sketch, kind, panel, baseline)
    spreads = []
    for columns, values in sketch.tiles(kind):
        residual = values - baseline.centre[columns] - coefficients @ baseline.terms[columns].T
        residual = _without_long_events(residual + 0 * probe_noise[:, None])
        z = residual / probe_noise[:, None]
        noise = np.fmax(robust_sd(np.diff(z, axis=0)) / np.sqrt(2), _LEAST_NOISE)
        # Weighting as the callers do makes a run's variance that of its noise, plus what its probes share.
        weight = np.where(np.isnan(z), np.nan, probe_noise[:, None] ** -2)
        tame = weight * np.clip(z, -3 * noise, 3 * noise) * probe_noise[:, None]
        step_variance = mean(np.diff(np.clip(z, -3 * noise, 3 * noise), axis=0) ** 2) / 2
        short, long = (
            robust_sd(run_means(tame, run) / run_means(weight, run)) ** 2
            - step_variance * quantile(1 / run_means(weight, run)) / min(run, len(z))
            for run in (_SHORT_RUN, _LONG_RUN)
        )
        waviness = np.sqrt(np.fmax(long, 0)) * (len(z) >= 4 * _LONG_RUN)
        drift = np.sqrt(np.fmax(short - 0.7 * waviness**2, 0))
        spreads.append(np.stack([noise, waviness, drift]))
    noise, waviness, drift = np.hstack(spreads).astype(np.float32)
    return replace(baseline, noise=noise, waviness=waviness, drift=drift)


def _without_long_events(residual: NDArray) -> NDArray:
    """NaN over the runs of probes in which a sample leaves its usual range."""
    length = _LONG_RUN // 4
    short = run_means(residual, length)
    apart = np.zeros(short.shape, bool)
    for runs in (1, 4):
        means = run_means(short, runs)
        centre, spread = densest_half(means)
        far = (np.abs(means - centre) > np.fmax(4 * spread, _LEAST_EVENT)) & (len(means) >= _LEAST_RUNS)
        apart |= np.repeat(far, runs, axis=0)[: len(short)]
    return np.where(np.repeat(apart, length, axis=0)[: len(residual)], np.nan, residual)

"""Measuring new samples against probes that were fitted before."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind, expected_ploidy
from gpucnv.kernels.spread import mean, quantile
from gpucnv.methods.cohort_waves.baselines import (
    ProbeFit,
    at_level,
    measure_scores,
    measure_spreads,
    own_levels,
    target_levels,
    with_sex_spreads,
    without_aneuploidy,
    x_levels,
)
from gpucnv.methods.cohort_waves.targets import target_centres
from gpucnv.store.arrays import read_array
from gpucnv.store.model import X_TERM, Baseline
from gpucnv.store.reference import Reference
from gpucnv.store.sketch import Sketch


def measure_baselines(
    sketch: Sketch, reference: Reference, usable: NDArray[np.bool_], sex: NDArray
) -> dict[Kind, Baseline]:
    fits = {
        kind: (read_array(reference.probes.coefficients, rows), read_array(reference.probes.noise, rows))
        for kind, rows in sketch.rows.items()
    }
    main = _main_baseline(sketch, reference.peers[sketch.main], fits[sketch.main])
    main = replace(main, noise=np.where(usable, main.noise, np.nan))
    return {
        kind: main if kind == Kind.AUTOSOME else _sex_baseline(sketch, kind, reference, fits[kind], sex, main)
        for kind in sketch.rows
    }


def _main_baseline(sketch: Sketch, peers: Baseline, fit: ProbeFit) -> Baseline:
    centre, terms = measure_scores(sketch, fit, np.sqrt((peers.terms**2).mean(axis=0)), quantile(peers.noise))
    if peers.target_levels is not None:
        levels = np.concatenate([peers.target_levels, target_levels(sketch, fit, terms)])
        known = np.arange(len(peers.noise))
        centre = target_centres(levels.T, known)[len(known) :].astype(np.float32)
    baseline = replace(peers, ploidy=np.full(len(centre), 2, np.int8), centre=centre, terms=terms)
    noise, waviness, drift = measure_spreads(sketch, sketch.main, fit, baseline)
    if peers.target_levels is not None:
        waviness, drift = (np.full_like(noise, quantile(each)) for each in (peers.waviness, peers.drift))
    return replace(baseline, noise=noise, waviness=waviness, drift=drift, target_levels=None)


def _sex_baseline(
    sketch: Sketch, kind: Kind, reference: Reference, fit: ProbeFit, sex: NDArray, main: Baseline
) -> Baseline:
    peers, ploidy = reference.peers[kind], expected_ploidy(kind, sex)
    level, called = np.zeros(len(sex)), peers.ploidy > 0
    peer_level = peers.centre - reference.peers[sketch.main].centre
    if kind != Kind.PAR:
        level = without_aneuploidy(
            own_levels(sketch, kind, main), ploidy, peer_level[called], peers.ploidy[called]
        )
    peer_sex = reference.norms.sexes["declared"].to_numpy(str)
    usual = mean((x_levels(kind, peer_level, peer_sex) - peers.terms[:, X_TERM])[called])
    baseline = at_level(main, ploidy, level, x_levels(kind, level, sex) - usual, peers.prior_sd)
    return with_sex_spreads(sketch, kind, fit, baseline)

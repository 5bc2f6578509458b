"""What each probe and each sample adds to the signal, whatever the copy number."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.simulation.platforms import Platform

Floats = NDArray[np.float32]

_GC_OFFSET_CORRELATION = 0.35
_WILD_PROBE_SHARE, _WILD_PROBE_NOISE = 0.01, 2.5
_DEAD_BIN_SHARE = 0.012
_MEDIAN_READS, _LIBRARY_SPREAD = 65, 0.35
_CENTRE = 0.02


@dataclass(frozen=True)
class ProbeArtefacts:
    offset: Floats
    patterns: Floats  # (probes, factors), of unit variance
    noise: Floats  # relative to a typical probe
    response: Floats
    missing_rate: Floats
    b_frequency: Floats


@dataclass(frozen=True)
class SampleArtefacts:
    centre: Floats
    loadings: Floats  # (factors, samples)
    noise: Floats
    own_wave: Floats


def draw_probe_artefacts(platform: Platform, count: int, rng: np.random.Generator) -> ProbeArtefacts:
    # The later patterns of real cohorts are rougher than the first.
    smooth_shares = platform.smooth_share / np.arange(1, len(platform.factors) + 1)
    patterns = np.stack(
        [_pattern(count, share, platform.wave_probes, rng) for share in smooth_shares], axis=1
    )
    offset = platform.offset * _blend(patterns[:, 0], rng.normal(size=count), _GC_OFFSET_CORRELATION**2)
    if platform.signal_kind == "depth":
        offset[rng.random(count) < _DEAD_BIN_SHARE] = -np.inf
    wild = np.where(rng.random(count) < _WILD_PROBE_SHARE, _WILD_PROBE_NOISE, 1)
    # Most probes never fail, and a few fail often.
    missing = (
        rng.beta(0.15, 0.15 * (1 / platform.missing - 1), count) if platform.missing else np.zeros(count)
    )
    return ProbeArtefacts(
        offset=offset,
        patterns=patterns,
        noise=(wild * rng.lognormal(0, platform.probe_noise_spread, count)).astype(np.float32),
        response=np.maximum(rng.normal(1, platform.response_spread, count), 0.1).astype(np.float32),
        missing_rate=missing.astype(np.float32),
        b_frequency=rng.beta(0.75, 0.75, count).astype(np.float32),  # makes 30% of genotypes heterozygous
    )


def draw_sample_artefacts(
    platform: Platform, samples: pd.DataFrame, rng: np.random.Generator
) -> SampleArtefacts:
    count, factors = len(samples), len(platform.factors)
    batch, batches = pd.factorize(samples["batch"])
    weights = _blend(
        rng.normal(size=(factors, len(batches)))[:, batch], rng.normal(size=(factors, count)), 0.4
    )
    failure = np.where(samples["bad"], 2 * 3 ** rng.random(count), 1)
    waviness = np.where(samples["bad"], 2, 1)
    if platform.signal_kind == "depth":
        centre = np.log2(_MEDIAN_READS * rng.lognormal(0, _LIBRARY_SPREAD, count))
    else:
        centre = rng.normal(0, _CENTRE, count)
    noise = platform.noise * failure * rng.lognormal(0, platform.sample_noise_spread, count)
    return SampleArtefacts(
        centre=centre.astype(np.float32),
        loadings=(np.outer(platform.factors, waviness) * weights).astype(np.float32),
        noise=noise.astype(np.float32),
        own_wave=(platform.own_wave * waviness * rng.lognormal(0, 0.3, count)).astype(np.float32),
    )


def _blend(a: np.ndarray, b: np.ndarray, share: float) -> Floats:
    """A mix of two independent unit-variance terms, in which `a` has `share` of the variance."""
    return (np.sqrt(share) * a + np.sqrt(1 - share) * b).astype(np.float32)


def _pattern(count: int, smooth_share: float, wave_probes: int, rng: np.random.Generator) -> Floats:
    """Like GC content, it has structure at several scales as well as from probe to probe."""
    smooth = np.zeros(count)
    for step in (wave_probes / 8, wave_probes, wave_probes * 4):
        knots = rng.normal(size=int(count / step) + 2)
        smooth += np.interp(np.arange(count) / step, np.arange(len(knots)), knots)
    # Each of the three interpolated terms has variance 2/3.
    return _blend(smooth / np.sqrt(2), rng.normal(size=count), smooth_share)

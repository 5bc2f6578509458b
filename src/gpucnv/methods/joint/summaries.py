"""One value per sample and candidate, with an honest variance."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels import loci
from gpucnv.kernels.mixture import Genotypes, Summaries
from gpucnv.kernels.spread import quantile
from gpucnv.methods.joint.batches import batch_shifts
from gpucnv.methods.joint.setting import Setting
from gpucnv.methods.joint.windows import Windows

# Neighbouring probes share their drift, and a sample's wave, over about this many probes.
_DRIFT_PROBES, _WAVE_PROBES = 32, 128
# A long candidate is sampled at this many places, so no more average out.
_MOST_INDEPENDENT = 8
_LEAST_CENTRE_SD = 0.01
_MOST_DF = 50.0
# Homozygous runs are common, so however long one is, it says only so much for a loss.
_MOST_FROM_HOMOZYGOSITY, _MOST_FROM_ALLELES = 3.0, 40.0
# About three clear heterozygotes rule out one copy, since low intensity has other causes too.
_VETO = -11.0


def summarise(windows: Windows, eligible: NDArray[np.bool_], setting: Setting) -> Summaries:
    """Each sample's level with the probes' offsets left in, since carriers may have moved those."""
    platform, baseline = setting.platform, setting.baseline
    per_locus = *windows.evened(setting.depth), windows.weight * windows.inside
    value, variance, probes = setting.run(loci.summarise, per_locus, setting.noise, platform)

    first, stop = windows.ends()
    width, places = stop - first, np.maximum(windows.places(), 1)
    drifts, waves = (np.minimum(1 + width / n, _MOST_INDEPENDENT) for n in (_DRIFT_PROBES, _WAVE_PROBES))
    variance += np.outer(1 / drifts, setting.drift**2)
    # The wave is removed around a short CNV, but not from under a long one.
    variance += np.outer(np.minimum(width / _WAVE_PROBES, 1) / waves, setting.waviness**2)
    # Noise was measured on residuals, and a sample in a small cohort pulls the fit toward itself.
    variance /= 1 - setting.leverage

    alleles = None
    if windows.alleles is not None:
        alleles, vetoed = _allele_evidence(windows, value, variance, platform.levels[1])
        value[vetoed] = np.nan

    centre_variance = baseline.prior_sd[0] ** 2 / places + baseline.offset_drift**2 + _LEAST_CENTRE_SD**2
    return Summaries(
        value=value + windows.mean_offset()[:, None],
        variance=variance,
        probes=probes,
        fitted=eligible & setting.passed & ~np.isnan(value),
        most_df=np.full((len(places), 2), _MOST_DF),
        centre_sd=np.sqrt(centre_variance),
        places=places,
        alleles=alleles,
    )


def _allele_evidence(
    windows: Windows, value: NDArray, variance: NDArray, loss: float
) -> tuple[NDArray, NDArray]:
    """What the BAF of each candidate's rows says; and whose mean residual `value` it shows to be no loss.

    Such a sample has no genotype: left in, it would be taken for whichever copy number is most diffuse.
    """
    assert windows.alleles is not None
    rows = (windows.weight * windows.inside).astype(np.float32)
    one, three, four = np.einsum("lr,lrcs->cls", rows, windows.alleles)
    # At a common duplication the offsets are high, and two copies lie below them.
    highest = value + np.maximum(windows.mean_offset(), 0)[:, None]
    like_one_copy = (highest < np.minimum(0.25 * loss, -3 * np.sqrt(variance))) & (value > 1.7 * loss)
    one = np.clip(one, -_MOST_FROM_ALLELES, _MOST_FROM_HOMOZYGOSITY)
    # Zero copies has no BAF to speak of, but must not take in the losses that heterozygotes speak against.
    none = np.minimum(one, 0) * like_one_copy
    # The cap is on the evidence of a gain, and leaves the choice between three copies and four.
    excess = np.maximum(np.maximum(three, four) - _MOST_FROM_ALLELES * (highest > 0), 0)
    gains = np.maximum([three - excess, four - excess], -_MOST_FROM_ALLELES)
    return np.stack([none, one, *gains], axis=1), like_one_copy & (one < _VETO)


def without_batches(summaries: Summaries, setting: Setting, known: Genotypes | None) -> Summaries:
    """Take out each batch's shift, judged apart from the genotypes that are `known` so far."""
    if setting.batch.max() < 1:
        return summaries
    value = np.where(summaries.fitted, summaries.value, np.nan)
    if known:
        value -= np.where(known.log_odds > 0, known.variant_shift, 0)
    deviation = value - quantile(value, axis=1)[:, None]
    # What lies nearer to another copy number is a genotype, not a batch.
    deviation[np.abs(deviation) > 0.6 * setting.gain_level] = np.nan
    shifts = batch_shifts(deviation, summaries.variance, setting.batch)
    return summaries._replace(value=summaries.value - shifts)

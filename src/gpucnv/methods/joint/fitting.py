"""Choosing each candidate's mixture among the attempts, and weighing it against no variant."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.em import improve_mixtures
from gpucnv.kernels.mixture import Genotypes, Mixture, Summaries, genotype
from gpucnv.methods.joint.attempts import Attempts, list_attempts
from gpucnv.methods.joint.setting import Setting
from gpucnv.store.blocks import take

# An attempt is given up when `_HOPE` more iterations like its last would still leave it behind.
_MOST_ROUNDS, _HOPE, _CONVERGED = 6, 20, 0.05
_LEAST_SEPARATION, _MISFIT_PER_SAMPLE = 3.0, 0.02
_SEX_CORRELATION, _LEAST_SEXED = 0.8, 16


class Fit(NamedTuple):
    """Mixtures at some candidates.

    `evidence` and `margin` are log Bayes factors: against no variant, and against any other cluster
    being the expected ploidy.
    """

    summaries: Summaries
    mixture: Mixture
    genotypes: Genotypes
    evidence: NDArray
    margin: NDArray

    @property
    def carrier(self) -> NDArray:
        """Each sample's probability of being a carrier."""
        return 0.5 + 0.5 * np.tanh(self.genotypes.log_odds / 2)


def fit_candidates(summaries: Summaries, setting: Setting, earlier: Mixture | None) -> Fit:
    attempts = list_attempts(summaries, setting.platform, setting.depth, earlier)
    mixtures, score = _converge(attempts, summaries, setting)
    locus, variable = attempts.locus, mixtures.alleles[:, 0] > 0

    def best_of(wanted: NDArray[np.bool_]) -> NDArray[np.int64]:
        order = np.lexsort((-score, ~wanted, locus))
        return order[np.searchsorted(locus[order], np.arange(len(summaries.value)))]

    best, null = best_of(variable), best_of(~variable)
    mixture = take(mixtures, best)
    moved = np.abs(mixtures.centre - mixture.centre[locus]) / (mixture.spacing[locus] * setting.gain_level)
    rivals = variable & (moved > 0.5)
    margin = np.full(len(best), np.inf)
    np.minimum.at(margin, locus[rivals], (score[best][locus] - score)[rivals])

    genotypes = setting.run(genotype, (summaries, mixture), setting.ploidy, setting.platform)
    fit = Fit(summaries, mixture, genotypes, score[best] - score[null], margin)
    return fit._replace(evidence=_credible_evidence(fit, setting))


def _converge(attempts: Attempts, summaries: Summaries, setting: Setting) -> tuple[Mixture, NDArray]:
    """Each attempt's mixture and score. Only those that are still climbing, and may win, go on."""
    mixtures, score = attempts.start, np.zeros(len(attempts.locus))
    going = np.arange(len(score))
    for _ in range(_MOST_ROUNDS):
        per_locus = (
            take(summaries, attempts.locus[going])._replace(most_df=attempts.most_df[going]),
            take(mixtures, going),
        )
        improved, reached, gain = setting.run(
            improve_mixtures, per_locus, setting.ploidy, setting.unseen, setting.platform, setting.depth
        )
        for parameter, values in zip(mixtures, improved, strict=True):
            parameter[going] = values
        score[going] = np.nan_to_num(reached, nan=-1e9) - attempts.cost[going]
        best = np.full(len(summaries.value), -np.inf)
        np.maximum.at(best, attempts.locus, score)
        hopeful = score[going] + _HOPE * (np.abs(gain) + 0.5) > best[attempts.locus[going]]
        going = going[(np.abs(gain) > _CONVERGED) & (hopeful | (improved.alleles[:, 0] == 0))]
        if not len(going):
            break
    return mixtures, score


def _credible_evidence(fit: Fit, setting: Setting) -> NDArray:
    """The evidence that is left once the model is allowed to be a little wrong.

    Overlapping clusters can mimic any shape of noise, and gain a little on every sample by it.
    """
    summaries = fit.summaries
    carrier = fit.carrier * summaries.fitted
    k = carrier.sum(axis=1) + 1e-9
    separation = np.abs(fit.genotypes.variant_shift) / np.sqrt(
        fit.mixture.inflation[:, None] * summaries.variance
    )
    if summaries.alleles is not None:
        # A log-likelihood ratio of L is what clusters √(2L) SDs apart give.
        from_alleles = np.where(fit.genotypes.variant > 2, summaries.alleles[:, 2:].max(axis=1), 0)
        separation = np.sqrt(separation**2 + 2 * np.maximum(from_alleles, 0))
    apart = (carrier * np.nan_to_num(separation)).sum(axis=1) / k > _LEAST_SEPARATION
    misfit = np.minimum(np.maximum(k - 3, 0), _MISFIT_PER_SAMPLE * summaries.fitted.sum(axis=1))
    credible = apart & ~_follows_sex(carrier, summaries.fitted & (setting.sex != 0), setting.sex)
    return np.where(credible, fit.evidence - misfit, np.minimum(fit.evidence, 0))


def _follows_sex(carrier: NDArray, known: NDArray[np.bool_], sex: NDArray) -> NDArray[np.bool_]:
    """Whether the carriers are one sex, as they are where probes also match X or Y."""
    n = known.sum(axis=1, keepdims=True)
    a, b = (known * (x - (known * x).sum(axis=1, keepdims=True) / np.maximum(n, 1)) for x in (carrier, sex))
    squared = (a * b).sum(axis=1) ** 2 / ((a**2).sum(axis=1) * (b**2).sum(axis=1) + 1e-6)
    smaller_sex = (n[:, 0] - np.abs(known @ sex)) / 2
    return (squared > _SEX_CORRELATION**2) & (n[:, 0] >= _LEAST_SEXED) & (smaller_sex >= _LEAST_SEXED / 4)

"""Genotyping every sample at the candidates, refitting their probes without the carriers' signal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels import loci
from gpucnv.kernels.em import improve_mixtures
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.mixture import Genotypes, Mixture, Summaries, genotype
from gpucnv.kernels.spread import quantile
from gpucnv.methods.joint.attempts import Attempts, list_attempts
from gpucnv.methods.joint.batches import batch_shifts
from gpucnv.methods.joint.candidates import END_REACH
from gpucnv.methods.joint.windows import ROWS, Windows, gather_windows
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, in_batches
from gpucnv.store.findings import MISSING_GENOTYPE
from gpucnv.store.layout import pad, padded_width
from gpucnv.store.model import Baseline, Correction

PHRED = 10 / np.log(10)
_BATCH_VALUES, _GROUP_VALUES = 1 << 19, 1 << 23
# A candidate goes on if the cohort, or one failed sample alone, gives this much evidence.
_LEAST_EVIDENCE, _LEAST_RATIO = 1.0, 9.0
# An attempt is given up when this many more iterations like its last would still leave it behind.
_MOST_ROUNDS, _HOPE, _CONVERGED = 6, 20, 0.05
_INFLATED_NOISE = 1.3
_LEAST_SEPARATION, _MISFIT_PER_SAMPLE = 3.0, 0.02
# Neighbouring probes share their drift, and a sample's wave, over about this many probes.
_DRIFT_PROBES, _WAVE_PROBES = 32, 128

Tree = TypeVar("Tree")


class Group(NamedTuple):
    """Candidates on one kind of chromosome, and who has a longer event there (``candidate``, ``sample``)."""

    kind: Kind
    candidates: pd.DataFrame
    longer: pd.DataFrame


class Fit(NamedTuple):
    """Mixtures at some candidates.

    Attributes
    ----------
    evidence, margin
        Log Bayes factors: against no variant, and against any other cluster being the expected ploidy.
    offset
        The mean of the probes' offsets, which the summaries include.
    """

    summaries: Summaries
    mixture: Mixture
    genotypes: Genotypes
    evidence: NDArray
    margin: NDArray
    offset: NDArray


def make_groups(candidates: pd.DataFrame, longer: pd.DataFrame, correction: Correction) -> list[Group]:
    size = int(np.clip(_GROUP_VALUES // (ROWS * padded_width(correction.layout.n_samples)), 4, 512))
    groups = []
    for kind, of_kind in candidates.groupby(correction.layout.kind(candidates["first"].to_numpy())):
        for rows in spans(len(of_kind), size):
            part = of_kind.iloc[rows]
            near = longer.iloc[slice(*longer["candidate"].searchsorted([part.index[0], part.index[-1] + 1]))]
            groups.append(
                Group(
                    Kind(str(kind)),
                    part,
                    near.assign(candidate=part.index.get_indexer(near["candidate"])).query("candidate >= 0"),
                )
            )
    # An empty group gives the tables their columns.
    return groups or [Group(next(iter(correction.baselines)), candidates, longer)]


def genotype_group(correction: Correction, platform: Platform, batch: NDArray, group: Group) -> Arrays:
    """The ``loci`` that survive, their likely ``carriers``, and everyone's ``copies`` and ``quality``."""
    genotyper = _Genotyper(correction, correction.baselines[group.kind], platform, batch)
    windows = gather_windows(correction, *group.candidates[["first", "stop"]].to_numpy().T)
    eligible = np.tile(np.isfinite(genotyper.noise), (len(windows.row), 1))
    eligible[group.longer["candidate"], group.longer["sample"]] = False

    fit = genotyper.fit(windows, eligible, None)
    windows, eligible, fit = _take((windows, eligible, fit), _promising(fit, eligible))
    windows = genotyper.move_ends(windows, fit)
    distinct = np.sort(np.unique(np.column_stack(_ends(windows)), axis=0, return_index=True)[1])
    windows, eligible, fit = _take((windows, eligible, fit), distinct)
    fit = genotyper.fit(genotyper.refit_probes(windows, fit, eligible), eligible, fit)
    windows, eligible, fit = _take((windows, eligible, fit), _promising(fit, eligible))
    return _tables(windows, eligible, fit, correction.layout.n_samples)


@dataclass(frozen=True)
class _Genotyper:
    correction: Correction
    baseline: Baseline
    platform: Platform
    batch: NDArray[np.int64]

    def padded(self, per_sample: NDArray, fill: float = np.nan) -> NDArray:
        return pad(per_sample, padded_width(len(per_sample)), fill=fill)

    @cached_property
    def noise(self) -> NDArray:
        return self.padded(self.baseline.noise)

    @cached_property
    def ploidy(self) -> NDArray:
        return self.padded(self.baseline.ploidy, fill=0)

    def run(self, kernel: Any, batched: tuple[Any, ...], *shared: Any) -> Any:
        size = int(np.clip(_BATCH_VALUES // (ROWS * len(self.noise)), 2, 64))
        return in_batches(kernel, size, batched, *shared)

    def fit(self, windows: Windows, eligible: NDArray, earlier: Fit | None) -> Fit:
        """Fit each candidate with no variant, and with variants from each plausible start."""
        if not earlier:
            # Where most probes look noisy, carriers have made them so, and clusters would drown in that noise.
            usual = quantile(np.where(windows.inside, windows.noise / windows.typical, np.nan), 0.6, axis=1)
            capped = np.minimum(windows.noise, windows.typical)
            windows = windows._replace(noise=np.where(usual[:, None] > _INFLATED_NOISE, capped, windows.noise))
        summaries, offset = self.summarise(windows, eligible)
        summaries = self.without_batches(summaries, earlier)
        attempts = list_attempts(summaries, self.platform, self.correction.depth, earlier and earlier.mixture)
        mixtures, score = self.converge(summaries, attempts)
        locus, variable = attempts.locus, mixtures.alleles[:, 0] > 0
        rankings = (np.lexsort((-score, later, locus)) for later in (~variable, variable))
        best, null = (order[np.searchsorted(locus[order], np.arange(len(offset)))] for order in rankings)
        step = 0.5 * mixtures.spacing[best] * np.asarray(self.platform.levels)[3]
        rivals = variable & (np.abs(mixtures.centre - mixtures.centre[best][locus]) > step[locus])
        margin = np.full(len(offset), np.inf)
        np.minimum.at(margin, locus[rivals], (score[best][locus] - score)[rivals])
        mixture = _take(mixtures, best)
        genotypes = self.run(genotype, (summaries, mixture), self.ploidy, self.platform)
        evidence = _discounted(score[best] - score[null], summaries, mixture, genotypes)
        return Fit(summaries, mixture, genotypes, evidence, margin, offset)

    def converge(self, summaries: Summaries, attempts: Attempts) -> tuple[Mixture, NDArray]:
        """Each attempt's mixture and score. Only those that are still climbing, and may win, go on."""
        mixtures, score = attempts.start, np.zeros(len(attempts.locus))
        going = np.arange(len(score))
        for _ in range(_MOST_ROUNDS):
            data = _take(summaries, attempts.locus[going])._replace(df=attempts.df[going])
            batched = data, _take(mixtures, going)
            improved, reached, gain = self.run(improve_mixtures, batched, self.ploidy, self.platform, self.correction.depth)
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

    def summarise(self, windows: Windows, eligible: NDArray) -> tuple[Summaries, NDArray]:
        baseline, weight = self.baseline, windows.weight * windows.inside
        value, variance = self.run(
            loci.summarise, (windows.residual, windows.noise, weight), self.noise, self.platform
        )
        offset = _mean_offset(windows)
        first, stop = _ends(windows)
        width, rows = (stop - first).astype(np.float32), np.maximum(weight.sum(axis=1), 1)
        # The wave is removed around a short CNV, but not from under a long one.
        wave_left = np.minimum(width / _WAVE_PROBES, 1) / np.minimum(1 + width / _WAVE_PROBES, 8)
        variance += np.outer(1 / np.minimum(1 + width / _DRIFT_PROBES, 8), self.padded(baseline.drift) ** 2)
        variance += np.outer(wave_left, self.padded(baseline.waviness) ** 2)
        centre_sd = np.sqrt(baseline.prior_sd[0] ** 2 / rows + baseline.offset_drift**2 + 0.01**2)
        summaries = Summaries(
            value + offset[:, None],
            variance,
            eligible & self.padded(self.correction.passed, fill=False),
            np.minimum(np.outer((1 + rows) / 2, self.platform.df), 50),
            np.maximum(np.outer(0.4 + 0.6 * rows, self.platform.wild), -80),
            centre_sd,
            
            rows,
        )
        return jax.tree.map(lambda x: x if x.dtype == bool else x.astype(np.float32), summaries), offset

    def without_batches(self, summaries: Summaries, earlier: Fit | None) -> Summaries:
        if self.batch.max() < 1:
            return summaries
        value = np.where(summaries.fitted, summaries.value, np.nan)
        if earlier:
            value -= np.where(earlier.genotypes.log_odds > 0, earlier.genotypes.variant_shift, 0)
        deviation = value - quantile(value, axis=1)[:, None]
        # What lies nearer to another copy number is a genotype, not a batch.
        near = np.abs(deviation) < 0.6 * np.asarray(self.platform.levels)[3]
        shifts = batch_shifts(
            np.where(near, deviation, np.nan), summaries.variance, self.padded(self.batch, fill=-1)
        )
        return summaries._replace(value=summaries.value - shifts)

    def move_ends(self, windows: Windows, fit: Fit) -> Windows:
        """Give each candidate the run of rows that its carriers support most."""
        carrier = _probability(fit.genotypes.log_odds)
        batched = (
            windows.residual,
            windows.noise,
            fit.mixture.centre - fit.offset,
            fit.mixture.spacing,
            fit.genotypes.variant,
            carrier,
            fit.summaries.fitted,
        )
        support = self.run(loci.row_support, batched, self.noise, self.ploidy, self.platform)
        # A slight pull toward the old ends settles ties, and keeps missing probes off them.
        support = np.where(windows.weight > 0, windows.weight * support, 0) + np.where(
            windows.inside & (windows.weight > 0), 0.01, -0.01
        )
        total = np.cumsum(np.pad(support, ((0, 0), (1, 0))), axis=1)
        index, last = np.arange(ROWS + 1), END_REACH + windows.inside.sum(axis=1)[:, None]
        may_start, may_stop = (
            index <= 3 * END_REACH - 1,
            np.abs(index - last) <= np.where(index > last, END_REACH, 2 * END_REACH - 1),
        )
        allowed = may_start[:, None] & may_stop[:, None] & (index[:, None] < index)
        gain = np.where(allowed, total[:, None] - total[..., None], -np.inf)
        first, stop = np.divmod(gain.reshape(len(gain), (ROWS + 1) ** 2).argmax(axis=1), ROWS + 1)
        moved = (index[:-1] >= first[:, None]) & (index[:-1] < stop[:, None])
        has_carriers = (fit.summaries.fitted & (carrier > 0.5)).any(axis=1) & (
            moved & (windows.weight > 0)
        ).any(axis=1)
        return windows._replace(inside=np.where(has_carriers[:, None], moved, windows.inside))

    def refit_probes(self, windows: Windows, fit: Fit, eligible: NDArray) -> Windows:
        """Fit the probes again with the carriers' shifts taken out, since they biased the first fit."""
        genotypes = fit.genotypes
        shift = _probability(genotypes.log_odds) * genotypes.variant_shift
        shift = np.where(eligible & (genotypes.copies > 0), shift, np.nan)
        design = self.baseline.design(np.arange(len(self.baseline.noise)), self.correction.passed)
        batched = windows.residual, windows.coefficients, shift, windows.typical
        residual, coefficients, noise = self.run(loci.refit, batched, design)
        return windows._replace(residual=residual, coefficients=coefficients, noise=noise)


def _discounted(evidence: NDArray, summaries: Summaries, mixture: Mixture, genotypes: Genotypes) -> NDArray:
    """The evidence that is left once the noise is allowed not to be quite Student's t.

    Overlapping clusters can mimic any shape of noise, and gain a little on every sample by it.
    """
    fitted = summaries.fitted & ~np.isnan(summaries.value)
    carrier = _probability(genotypes.log_odds) * fitted
    k = carrier.sum(axis=1) + 1e-9
    separation = np.abs(genotypes.variant_shift) / np.sqrt(mixture.inflation[:, None] * summaries.variance)
    apart = (carrier * np.nan_to_num(separation)).sum(axis=1) / k > _LEAST_SEPARATION
    misfit = np.minimum(np.maximum(k - 3, 0), _MISFIT_PER_SAMPLE * fitted.sum(axis=1))
    return np.where(apart, evidence - misfit, np.minimum(evidence, 0))


def _probability(log_odds: NDArray) -> NDArray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def _take(tree: Tree, rows: NDArray) -> Tree:
    return jax.tree.map(lambda values: values[rows], tree)


def _promising(fit: Fit, eligible: NDArray) -> NDArray[np.bool_]:
    return (fit.evidence > _LEAST_EVIDENCE) | (eligible & ~fit.summaries.fitted & (fit.genotypes.log_ratio > _LEAST_RATIO)).any(axis=1)


def _precision(windows: Windows) -> NDArray:
    return windows.weight * windows.inside / windows.noise**2 + 1e-12


def _mean_offset(windows: Windows) -> NDArray:
    return np.average(windows.coefficients[..., 0], axis=1, weights=_precision(windows))


def _ends(windows: Windows) -> tuple[NDArray, NDArray]:
    first = np.where(windows.inside, windows.row, np.iinfo(np.int64).max).min(axis=1)
    return first, np.where(windows.inside, windows.row, 0).max(axis=1) + 1


def _tables(windows: Windows, eligible: NDArray, fit: Fit, n_samples: int) -> Arrays:
    genotypes, present = fit.genotypes, ~np.isnan(fit.summaries.value)
    first, stop = _ends(windows)
    found = pd.DataFrame(
        {
            "first": first,
            "stop": stop,
            "places": (windows.weight * windows.inside).sum(axis=1),
            "evidence": fit.evidence,
            "fitted": (fit.summaries.fitted & present).sum(axis=1),
            "centre": fit.mixture.centre,
            "margin": fit.margin,
            "level": fit.mixture.centre - _mean_offset(windows),
        }
    )
    likely = np.nonzero(
        eligible & present & ((genotypes.log_odds > 0) | (genotypes.log_ratio > _LEAST_RATIO))
    )
    carriers = pd.DataFrame(
        {
            "locus": likely[0],
            "sample": likely[1],
            "cn": genotypes.variant[likely],
            "log_odds": genotypes.log_odds[likely],
            "log_ratio": genotypes.log_ratio[likely],
        }
    )
    log_error = np.logaddexp(genotypes.log_error, -np.logaddexp(0, fit.margin)[:, None])
    return {
        "loci": found,
        "carriers": carriers,
        "mixtures": np.column_stack(fit.mixture),
        "copies": np.where(present, genotypes.copies, MISSING_GENOTYPE)[:, :n_samples].astype(np.int8),
        "quality": np.where(present, np.clip(-PHRED * log_error, 0, 99), 0)[:, :n_samples]
        .round()
        .astype(np.uint8),
    }

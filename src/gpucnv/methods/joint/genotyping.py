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
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.mixture import Genotypes, Mixture, Summaries, fit_mixtures, genotype
from gpucnv.kernels.spread import quantile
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
# A candidate goes on if the cohort, or one sample alone, gives this much evidence.
_LEAST_EVIDENCE, _LEAST_RATIO = 2.0, 7.0
# Samples' worth of belief in a locus's variance: little while carriers still inflate the probes' noise.
_FIRST_TRUST, _TRUST = 3.0, 20.0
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
        summaries, offset = self.summarise(windows, eligible, _TRUST if earlier else _FIRST_TRUST)
        summaries = self.without_batches(summaries, earlier)
        locus, start, variable = self.starts(summaries, earlier)
        mixtures, score = self.run(
            fit_mixtures,
            (_take(summaries, locus), start, variable),
            self.ploidy,
            self.platform,
            self.correction.depth,
        )
        score = np.nan_to_num(score, nan=-1e9, neginf=-1e9)
        ranked = np.lexsort((-score, ~variable, locus))
        best = ranked[np.searchsorted(locus[ranked], np.arange(len(offset)))]
        step = 0.5 * mixtures.spacing[best] * np.asarray(self.platform.levels)[3]
        rivals = variable & (np.abs(mixtures.centre - mixtures.centre[best][locus]) > step[locus])
        margin = np.full(len(offset), np.inf)
        np.minimum.at(margin, locus[rivals], (score[best][locus] - score)[rivals])
        mixture = _take(mixtures, best)
        genotypes = self.run(genotype, (summaries, mixture), self.ploidy, self.platform)
        return Fit(summaries, mixture, genotypes, score[best] - score[~variable], margin, offset)

    def summarise(self, windows: Windows, eligible: NDArray, trust: float) -> tuple[Summaries, NDArray]:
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
            np.minimum(self.platform.df * rows, 50),
            np.maximum(self.platform.wild + 0.6 * self.platform.wild * (rows - 1), -40),
            centre_sd,
            np.full(len(offset), trust),
        )
        return jax.tree.map(lambda x: x if x.dtype == bool else x.astype(np.float32), summaries), offset

    def without_batches(self, summaries: Summaries, earlier: Fit | None) -> Summaries:
        if self.batch.max() < 1:
            return summaries
        value = np.where(summaries.fitted, summaries.value, np.nan)
        if earlier:
            value -= np.where(earlier.genotypes.log_odds > 0, earlier.genotypes.variant_shift, 0)
        deviation = value - quantile(value, axis=1)[:, None]
        # What lies a copy away is a genotype, not a batch.
        near = np.abs(deviation) < np.asarray(self.platform.levels)[3]
        shifts = batch_shifts(
            np.where(near, deviation, np.nan), summaries.variance, self.padded(self.batch, fill=-1)
        )
        return summaries._replace(value=summaries.value - shifts)

    def starts(self, summaries: Summaries, earlier: Fit | None) -> tuple[NDArray, NDArray, NDArray]:
        """Each fit's candidate, first centre, and whether it allows variants; the first fits do not.

        The commonest genotype may be any, unless nearly everyone sits together near zero.
        """
        value = np.where(summaries.fitted, summaries.value, np.nan)
        middle = np.nan_to_num(quantile(value, axis=1))
        levels = np.asarray(self.platform.levels)
        spread = quantile(value, 0.9, axis=1) - quantile(value, 0.1, axis=1)
        noise = quantile(np.where(summaries.fitted, summaries.variance, np.nan), axis=1) ** 0.5
        doubtful = (spread > np.minimum(0.7 * levels[3] + noise, 4 * noise)) | (
            np.abs(middle) > 0.4 * levels[3]
        )
        usual = earlier.mixture.centre if earlier else middle
        options = [
            middle,
            usual,
            middle - levels[1],
            middle - levels[3],
            quantile(value, 0.9, axis=1),
            0 * middle,
        ]
        option, locus = np.nonzero([np.ones_like(doubtful)] * 2 + [doubtful] * (len(options) - 2))
        return locus, np.nan_to_num(np.array(options, np.float32)[option, locus]), option > 0

    def move_ends(self, windows: Windows, fit: Fit) -> Windows:
        """Give each candidate the run of rows that its carriers support most."""
        carrier = np.exp(-np.logaddexp(0, -fit.genotypes.log_odds))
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
        shift = np.exp(-np.logaddexp(0, -genotypes.log_odds)) * genotypes.variant_shift
        shift = np.where(eligible & (genotypes.copies > 0), shift, np.nan)
        design = self.baseline.design(np.arange(len(self.baseline.noise)), self.correction.passed)
        batched = windows.residual, windows.coefficients, shift, windows.typical
        residual, coefficients, noise = self.run(loci.refit, batched, design)
        return windows._replace(residual=residual, coefficients=coefficients, noise=noise)


def _take(tree: Tree, rows: NDArray) -> Tree:
    return jax.tree.map(lambda values: values[rows], tree)


def _promising(fit: Fit, eligible: NDArray) -> NDArray[np.bool_]:
    return (fit.evidence > _LEAST_EVIDENCE) | (eligible & (fit.genotypes.log_ratio > _LEAST_RATIO)).any(
        axis=1
    )


def _mean_offset(windows: Windows) -> NDArray:
    precision = windows.weight * windows.inside / windows.noise**2 + 1e-12
    return (precision * windows.coefficients[..., 0]).sum(axis=1) / precision.sum(axis=1)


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

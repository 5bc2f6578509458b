"""Genotyping every sample at the candidates, in two rounds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.alleles import ALLELIC_COPIES
from gpucnv.kernels.scales import response
from gpucnv.kernels.spread import quantile
from gpucnv.methods.joint.first_round import first_fit
from gpucnv.methods.joint.fitting import Fit, fit_candidates
from gpucnv.methods.joint.refining import move_ends, refit_probes
from gpucnv.methods.joint.setting import Setting
from gpucnv.methods.joint.summaries import summarise, without_batches
from gpucnv.methods.joint.windows import ROWS, Windows, gather_windows
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, Outputs, take
from gpucnv.store.findings import PHRED
from gpucnv.store.layout import padded_width
from gpucnv.store.model import Correction

_GROUP_VALUES = 1 << 23
# A candidate goes on if the cohort, or one failed sample alone, gives this much evidence.
_LEAST_EVIDENCE, LEAST_RATIO = 3.0, 9.0
# About what one heterozygote at a third says.
_SHOWS_THIRDS = 2.0


class Group(NamedTuple):
    """Candidates on one kind of chromosome: (candidates, 2) `ends`, and who has an `other` event there.

    `within` marks those of the latter that lie mostly within the candidate.
    """

    kind: Kind
    ends: NDArray[np.int64]
    other: tuple[NDArray[np.int64], NDArray[np.int64]]
    within: NDArray[np.bool_]

    def eligible(self, windows: Windows, setting: Setting) -> NDArray[np.bool_]:
        """(candidates, samples) who is genotyped. BAF may show that a gain goes on beyond its signal."""
        eligible = np.tile(np.isfinite(setting.noise), (len(self.ends), 1))
        eligible[self.other] = False
        if windows.alleles is not None:
            candidate, sample = (each[self.within] for each in self.other)
            inside = windows.inside[candidate]
            thirds = windows.alleles[candidate, :, ALLELIC_COPIES.index(3), sample] * inside
            is_early = 2 * inside.cumsum(axis=1) <= inside.sum(axis=1, keepdims=True)
            halves = ((thirds * half).sum(axis=1) for half in (is_early, ~is_early))
            eligible[candidate, sample] = np.minimum(*halves) > _SHOWS_THIRDS
        return eligible


def make_groups(ends: NDArray[np.int64], other: pd.DataFrame, correction: Correction) -> list[Group]:
    """Groups that fit in memory. There is always one, if only to give the tables their columns."""
    layout = correction.layout
    size = int(np.clip(_GROUP_VALUES // (ROWS * padded_width(layout.n_samples)), 4, 512))
    candidate, sample, within = (other[name].to_numpy() for name in ("candidate", "sample", "within"))
    groups: list[Group] = []
    for region in layout.regions:
        low, high = np.searchsorted(ends[:, 0], [region.first, region.stop]).tolist()
        for part in spans(high - low, size) or [slice(0, 0)] * (not groups):
            first, stop = low + part.start, low + part.stop
            pairs = slice(*np.searchsorted(candidate, [first, stop]))
            groups.append(
                Group(region.kind, ends[first:stop], (candidate[pairs] - first, sample[pairs]), within[pairs])
            )
    return groups


@dataclass(frozen=True)
class Genotyper:
    """Loci that are `given` keep their ends, and are genotyped whatever their evidence."""

    correction: Correction
    settings: dict[Kind, Setting]
    given: bool = False

    def __call__(self, group: Group) -> Arrays:
        """The ``loci`` that survive, their likely ``carriers``, and everyone's ``copies`` and ``quality``."""
        setting = self.settings[group.kind]
        windows = gather_windows(self.correction, *group.ends.T)
        eligible = group.eligible(windows, setting)

        fit, first_offset = first_fit(windows, eligible, setting)
        if not self.given:
            level = fit.mixture.centre - first_offset
            windows, eligible, fit, level = take((windows, eligible, fit, level), _promising(fit, eligible))
            windows = move_ends(windows, level, fit, setting)
            distinct = np.sort(np.unique(np.column_stack(windows.ends()), axis=0, return_index=True)[1])
            windows, eligible, fit = take((windows, eligible, fit), distinct)

        refitted = refit_probes(windows, fit, eligible, setting)
        summaries = summarise(refitted, eligible, setting)
        # Other rows and weights give the same people another level.
        moved = np.nan_to_num(quantile(summaries.value - fit.summaries.value, axis=1))
        earlier = fit.mixture._replace(centre=fit.mixture.centre + moved)
        fit = fit_candidates(without_batches(summaries, setting, fit.genotypes), setting, earlier)
        kept = take((refitted, windows.mean_offset(), eligible, fit), self.given | _promising(fit, eligible))
        return genotyped_arrays(*kept, self.correction)


def genotyped_tables(genotyped: Outputs, correction: Correction) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All groups' loci, and their possible carriers with what is known of each sample there."""
    loci, carriers = genotyped.table("loci"), genotyped.table("carriers")
    loci["row"] = loci.groupby("block").cumcount()
    carriers["locus"] += loci["block"].searchsorted(carriers["block"])
    carriers = carriers.join(loci[["first", "stop", "level", "strength"]], on="locus")
    sample, first = carriers["sample"].to_numpy(), carriers["first"].to_numpy()
    carriers["ploidy"], carriers["noise"] = (
        correction.of_samples(name, first, sample) for name in ("ploidy", "noise")
    )
    carriers["passed"] = correction.passed[sample]
    carriers["direction"] = np.sign(carriers["cn"] - carriers["ploidy"])
    return loci, carriers


def _promising(fit: Fit, eligible: NDArray[np.bool_]) -> NDArray[np.bool_]:
    failed = eligible & ~fit.summaries.fitted
    return (fit.evidence > _LEAST_EVIDENCE) | (failed & (fit.genotypes.log_ratio > LEAST_RATIO)).any(axis=1)


def genotyped_arrays(
    windows: Windows, offset: NDArray, eligible: NDArray[np.bool_], fit: Fit, correction: Correction
) -> Arrays:
    """`offset` is the mean of those that the corrected signal is set against, before any refit."""
    n_samples, depth = correction.layout.n_samples, correction.depth
    genotypes, mixture, present = fit.genotypes, fit.mixture, ~np.isnan(fit.summaries.value)
    first, stop = windows.ends()
    loci = {
        "first": first,
        "stop": stop,
        "window_first": windows.gathered[:, 0],
        "window_stop": windows.gathered[:, 1],
        "places": windows.places(),
        "evidence": fit.evidence,
        "margin": fit.margin,
        "fitted": fit.summaries.fitted.sum(axis=1),
        "frequency": 1 - mixture.alleles[:, 1],
        "centre": mixture.centre,
        "level": mixture.centre - offset,
        "strength": np.minimum(mixture.spacing / response(mixture.centre, depth), 1),
    }
    likely = np.nonzero(eligible & present & ((genotypes.log_odds > 0) | (genotypes.log_ratio > LEAST_RATIO)))
    carriers = {
        "locus": likely[0],
        "sample": likely[1],
        "cn": genotypes.variant[likely],
        "log_odds": genotypes.log_odds[likely],
        "log_ratio": genotypes.log_ratio[likely],
    }
    # A genotype is also wrong if another cluster is the expected ploidy.
    log_error = np.logaddexp(genotypes.log_error, -np.logaddexp(0, fit.margin)[:, None])
    quality = np.where(present, np.clip(-PHRED * log_error, 0, 99), 0).round()
    return {
        "loci": pd.DataFrame(loci),
        "carriers": pd.DataFrame(carriers),
        "mixtures": np.column_stack(mixture).astype(np.float32),
        **{name: getattr(windows, name) for name in ("inside", "coefficients", "noise")},
        "copies": np.where(present, genotypes.copies, MISSING_GENOTYPE)[:, :n_samples].astype(np.int8),
        "quality": quality[:, :n_samples].astype(np.uint8),
    }

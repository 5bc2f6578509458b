"""Genotyping every sample at the candidates, in two rounds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.genome.intervals import expand_ranges
from gpucnv.kernels.alleles import ALLELIC_COPIES
from gpucnv.kernels.scales import response
from gpucnv.kernels.spread import quantile
from gpucnv.methods.joint.candidates import Others
from gpucnv.methods.joint.first_round import first_fit
from gpucnv.methods.joint.fitting import Fit, fit_candidates
from gpucnv.methods.joint.groups import Group
from gpucnv.methods.joint.refining import move_ends, refit_probes
from gpucnv.methods.joint.setting import Setting, Settings
from gpucnv.methods.joint.summaries import summarise, without_batches
from gpucnv.methods.joint.windows import Windows, gather_windows
from gpucnv.store.blocks import Arrays, Outputs, take
from gpucnv.store.findings import PHRED
from gpucnv.store.model import Correction

# A candidate goes on if the cohort, or one failed sample alone, gives this much evidence.
_LEAST_EVIDENCE, LEAST_RATIO = 3.0, 9.0
# About what one heterozygote at a third says.
_SHOWS_THIRDS = 2.0


class Fitted(NamedTuple):
    """`offset` is the mean of those that the corrected signal is set against, before any refit."""

    windows: Windows
    offset: NDArray
    eligible: NDArray[np.bool_]
    fit: Fit


@dataclass(frozen=True)
class Genotyping(ABC):
    """The work on one task's groups."""

    settings: Settings
    others: Others

    def __call__(self, groups: list[Group]) -> Arrays:
        """The ``loci`` that survive, their likely ``carriers``, and each group's genotypes."""
        parts, arrays, n_loci = [], dict[str, Any](), 0
        requests = [group.request for group in groups]
        other = self.others(np.concatenate([each.candidates for each in requests]))
        for number, windows in enumerate(gather_windows(self.settings.correction, requests)):
            setting = self.settings.of(groups[number].kind, requests[number].samples)
            part = _arrays(*self.fit(windows, _eligible(other, windows, setting), setting), setting)
            part["loci"]["group"] = number
            part["carriers"]["locus"] += n_loci
            n_loci += len(part["loci"])
            arrays |= {f"{name}{number}": part.pop(name) for name in ("samples", "copies", "quality")}
            parts.append(part)
        for name, first in parts[0].items():
            join: Any = pd.concat if isinstance(first, pd.DataFrame) else np.concatenate
            arrays[name] = join([part[name] for part in parts])
        return arrays

    @abstractmethod
    def fit(self, windows: Windows, eligible: NDArray[np.bool_], setting: Setting) -> Fitted:
        """The candidates that are kept."""


@dataclass(frozen=True)
class Genotyper(Genotyping):
    """Loci that are `given` keep their ends, and are genotyped whatever their evidence."""

    given: bool = False

    def fit(self, windows: Windows, eligible: NDArray[np.bool_], setting: Setting) -> Fitted:
        fit, first_offset = first_fit(windows, eligible, setting)
        if not self.given:
            level = fit.mixture.centre - first_offset
            windows, eligible, fit, level = take((windows, eligible, fit, level), _promising(fit, eligible))
            windows = move_ends(windows, level, fit, setting)
            windows, eligible, fit = take((windows, eligible, fit), windows.distinct())

        refitted = refit_probes(windows, fit, eligible, setting)
        summaries = summarise(refitted, eligible, setting)
        # Other rows and weights give the same people another level.
        moved = np.nan_to_num(quantile(summaries.value - fit.summaries.value, axis=1))
        earlier = fit.mixture._replace(centre=fit.mixture.centre + moved)
        fit = fit_candidates(without_batches(summaries, setting, fit.genotypes), setting, earlier)
        fitted = Fitted(refitted, windows.mean_offset(), eligible, fit)
        return take(fitted, self.given | _promising(fit, eligible))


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


def _eligible(other: pd.DataFrame, windows: Windows, setting: Setting) -> NDArray[np.bool_]:
    """(candidates, samples) who is genotyped. BAF may show that a gain goes on beyond its signal."""
    eligible = np.tile(np.isfinite(setting.noise), (len(windows.candidate), 1))
    listed = other["candidate"].to_numpy()
    candidate, row = expand_ranges(
        *(listed.searchsorted(windows.candidate, side) for side in ("left", "right"))
    )  # type: ignore[call-overload]
    sample = pd.Index(setting.samples).get_indexer(pd.Index(other["sample"].to_numpy()[row]))
    candidate, sample, within = take((candidate, sample, other["within"].to_numpy()[row]), sample >= 0)
    eligible[candidate, sample] = False
    if windows.alleles is not None:
        candidate, sample = candidate[within], sample[within]
        inside = windows.inside[candidate]
        thirds = windows.alleles[candidate, :, ALLELIC_COPIES.index(3), sample] * inside
        is_early = 2 * inside.cumsum(axis=1) <= inside.sum(axis=1, keepdims=True)
        halves = ((thirds * half).sum(axis=1) for half in (is_early, ~is_early))
        eligible[candidate, sample] = np.minimum(*halves) > _SHOWS_THIRDS
    return eligible


def _promising(fit: Fit, eligible: NDArray[np.bool_]) -> NDArray[np.bool_]:
    failed = eligible & ~fit.summaries.fitted
    return (fit.evidence > _LEAST_EVIDENCE) | (failed & (fit.genotypes.log_ratio > LEAST_RATIO)).any(axis=1)


def _arrays(
    windows: Windows, offset: NDArray, eligible: NDArray[np.bool_], fit: Fit, setting: Setting
) -> dict[str, Any]:
    n_samples, depth = len(setting.samples), setting.depth
    genotypes, mixture, present = fit.genotypes, fit.mixture, ~np.isnan(fit.summaries.value)
    first, stop = windows.ends()
    loci = {
        "candidate": windows.candidate,
        "row_in_group": np.arange(len(first)),
        "genotyped": n_samples,
        "first": first,
        "stop": stop,
        "window_first": windows.gathered[:, 0],
        "window_stop": windows.gathered[:, 1],
        "places": windows.places(),
        "evidence": fit.evidence,
        "margin": fit.margin,
        "fitted": fit.summaries.fitted.sum(axis=1) + int(setting.unseen.sum()),
        "frequency": 1 - mixture.alleles[:, 1],
        "centre": mixture.centre,
        "level": mixture.centre - offset,
        "strength": np.minimum(mixture.spacing / response(mixture.centre, depth), 1),
    }
    likely = np.nonzero(eligible & present & ((genotypes.log_odds > 0) | (genotypes.log_ratio > LEAST_RATIO)))
    carriers = {
        "locus": likely[0],
        "sample": setting.samples[likely[1]],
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
        "samples": setting.samples,
        "copies": np.where(present, genotypes.copies, MISSING_GENOTYPE)[:, :n_samples].astype(np.int8),
        "quality": quality[:, :n_samples].astype(np.uint8),
    }

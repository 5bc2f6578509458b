"""Genotyping new samples at the model's loci, and finding the CNVs that are their own."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.kernels.mixture import Mixture, Summaries, genotype
from gpucnv.kernels.regression import predict
from gpucnv.kernels.scales import response
from gpucnv.methods.joint.candidates import choose_candidates, join_pieces, other_events
from gpucnv.methods.joint.concluding import conclude
from gpucnv.methods.joint.fitting import Fit
from gpucnv.methods.joint.genotyping import (
    LEAST_RATIO,
    Fitted,
    Genotyping,
    genotyped_tables,
)
from gpucnv.methods.joint.groups import RARE_SHARE, make_tasks
from gpucnv.methods.joint.refining import move_ends
from gpucnv.methods.joint.scanning import Scanner
from gpucnv.methods.joint.selection import COMMON_FREQUENCY, select_against
from gpucnv.methods.joint.setting import Setting, Settings
from gpucnv.methods.joint.summaries import summarise
from gpucnv.methods.joint.windows import Windows
from gpucnv.methods.steps import Called, Study, ends_of
from gpucnv.methods.weighing import weigh_calls
from gpucnv.population.neighbours import shared_length
from gpucnv.store.blocks import in_batches, take
from gpucnv.store.model import KnownLoci, Model
from gpucnv.store.reference import Reference


def call_against(reference: Reference, study: Study) -> Called:
    correction, runner, platform, known = study.correction, study.runner, reference.platform, reference.loci
    layout, scanner = correction.layout, Scanner(correction, platform, known.penalty)
    scanning = runner.step("Scanning", correction.step)
    segments = join_pieces(
        runner.map_blocks(scanner.segments, layout.blocks(), scanning).table("segments"), layout, platform
    )
    own = _outside_known(choose_candidates(segments, np.empty((0, 2), np.int64), correction.passed), known)

    settings = Settings(correction, platform, study.sex, np.full(layout.n_samples, -1))
    ends, n_known = np.concatenate([ends_of(known.table), own]), len(known.table)
    others = other_events(ends, segments)
    may_be_rare = np.r_[known.table["frequency"] < RARE_SHARE, np.ones(len(own), bool)]
    windows = known.table[["window_first", "window_stop"]].to_numpy()
    tasks = make_tasks(windows, may_be_rare[:n_known], others, scanner, study)
    tasks += make_tasks(ends, may_be_rare, others, scanner, study, first=n_known)
    genotyping = runner.step("Genotyping", scanning)
    genotyped = runner.map_blocks(_Genotyper(settings, others, known), tasks, genotyping)
    loci, carriers = genotyped_tables(genotyped, correction)
    saved = known.table.reindex(loci["candidate"]).set_axis(loci.index)
    loci = loci.assign(**saved[["loss_odds", "gain_odds", "carriers"]], fitted=loci["fitted"] + known.fitted)
    carriers = weigh_calls(carriers, correction, platform, runner)
    return conclude(
        study,
        loci,
        carriers,
        lambda some: (select_against(loci, some, known.density), known.density),
        genotyped,
        genotyping,
        Model(correction, platform),
        known.penalty,
    )


def _outside_known(candidates: NDArray[np.int64], known: KnownLoci) -> NDArray[np.int64]:
    """Within a common CNV the offsets are not those of two copies, so only its own mixture can judge."""
    common = ends_of(known.table[known.table["frequency"] > COMMON_FREQUENCY])
    candidate, locus = overlapping_rows(candidates, common)
    shared = np.bincount(candidate, shared_length(candidates[candidate], common[locus]), len(candidates))
    return candidates[2 * shared < np.diff(candidates)[:, 0]]


@dataclass(frozen=True)
class _Genotyper(Genotyping):
    """Candidates are numbered as the `known` loci, and then on."""

    known: KnownLoci

    def fit(self, windows: Windows, eligible: NDArray[np.bool_], setting: Setting) -> Fitted:
        # A new sample has not pulled the probes' fit toward itself.
        setting = replace(setting, leverage=0 * setting.leverage)
        known, rows = self.known, windows.candidate
        if (rows >= len(known.table)).all():
            return self._own(windows, eligible, setting)
        windows = windows._replace(inside=known.inside[rows])
        # The mixture belongs to the probes as they were fitted again, without the carriers' signal.
        coefficients = known.coefficients[rows]
        moved = in_batches(predict, 64, (windows.coefficients - coefficients,), setting.design.terms)
        refitted = windows._replace(
            residual=windows.residual + moved, coefficients=coefficients, noise=known.noise[rows]
        )
        fit = _apply(summarise(refitted, eligible, setting), Mixture.of_rows(known.mixtures[rows]), setting)
        fit = fit._replace(margin=known.table["margin"].to_numpy()[rows])
        return Fitted(refitted, windows.mean_offset(), eligible, fit)

    def _own(self, windows: Windows, eligible: NDArray[np.bool_], setting: Setting) -> Fitted:
        def fit(windows: Windows) -> Fit:
            mixture = _rare_variant(windows.mean_offset(), self.known.fitted, setting)
            return _apply(summarise(windows, eligible, setting), mixture, setting)

        windows = move_ends(windows, np.zeros(len(eligible)), fit(windows), setting)
        final = fit(windows)
        has_carrier = (eligible & (final.genotypes.log_ratio > LEAST_RATIO)).any(axis=1)
        return take(Fitted(windows, windows.mean_offset(), eligible, final), windows.distinct() & has_carrier)


def _rare_variant(centre: NDArray, n_samples: int, setting: Setting) -> Mixture:
    """The platform's own clusters, with alleles that one of so many samples might have."""
    spacing, ones, rare = response(centre, setting.depth), np.ones(len(centre)), 1 / (2 * n_samples + 4)
    alleles = np.outer(ones, [rare, 1 - 2.1 * rare, rare, rare / 10])
    zero = spacing * setting.platform.levels[0]
    return Mixture(centre, spacing, zero, ones, np.ones((len(centre), 2)), alleles, 0 * ones)


def _apply(summaries: Summaries, mixture: Mixture, setting: Setting) -> Fit:
    genotypes = setting.run(genotype, (summaries, mixture), setting.ploidy, setting.platform)
    unweighed = np.full(len(summaries.value), np.inf)
    return Fit(summaries, mixture, genotypes, unweighed, unweighed)

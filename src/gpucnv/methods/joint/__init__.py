"""The default caller: scan samples and cohort together, then genotype everyone at what was found."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from gpucnv.methods.alleles import with_alleles
from gpucnv.methods.cohort_waves import with_offsets
from gpucnv.methods.joint.candidates import are_like, choose_candidates, join_pieces, other_events
from gpucnv.methods.joint.concluding import conclude
from gpucnv.methods.joint.genotyping import Genotyper, genotyped_tables
from gpucnv.methods.joint.groups import make_tasks
from gpucnv.methods.joint.pilot import calibrate_scanner
from gpucnv.methods.joint.selection import select_calls, without_outvoted, without_twins
from gpucnv.methods.joint.setting import Settings
from gpucnv.methods.steps import Called, Caller, Study
from gpucnv.methods.weighing import weigh_calls
from gpucnv.population.roster import number_batches
from gpucnv.store.model import Model


@dataclass(frozen=True)
class Joint(Caller):
    """Find CNVs in each sample and in the cohort, and genotype them with mixtures of copy numbers.

    Parameters
    ----------
    batches
        Whether the sheet's ``batch`` may shift a locus's clusters.
    baf
        Whether B allele frequencies, if there are any, add to the evidence.
    """

    name: ClassVar[str] = "joint"
    has_loci: ClassVar[bool] = True
    genotyper: ClassVar[str] = "mixture"
    batches: bool = True
    baf: bool = True

    def call(self, study: Study) -> Called:
        study = with_offsets(study)
        study = with_alleles(study) if self.baf else study
        cohort, correction, runner = study.cohort, study.correction, study.runner
        layout = correction.layout
        scanner = calibrate_scanner(correction, runner)
        platform = scanner.platform

        scanning = runner.step("Scanning", correction.step)
        scanned = runner.map_blocks(scanner, layout.blocks(), scanning)
        segments = join_pieces(scanned.table("segments"), layout, platform)
        peaks = np.concatenate(scanned.each("peaks"))
        candidates = choose_candidates(segments, peaks, correction.passed)

        genotyping = runner.step("Genotyping", scanning, self)
        batch = number_batches(cohort.samples if self.batches else cohort.samples[["sample"]])
        others = other_events(candidates, segments)
        tasks = make_tasks(candidates, ~are_like(candidates, peaks), others, scanner, study)
        work = Genotyper(Settings(correction, platform, study.sex, batch), others)
        genotyped = runner.map_blocks(work, tasks, genotyping)
        loci, carriers = genotyped_tables(genotyped, correction)
        carriers = without_outvoted(without_twins(carriers, loci, cohort.n_samples), loci, platform)
        carriers = weigh_calls(carriers, correction, platform, runner)
        select, model = partial(select_calls, loci, layout=layout), Model(correction, platform)
        return conclude(study, loci, carriers, select, genotyped, genotyping, model, scanner.penalty)

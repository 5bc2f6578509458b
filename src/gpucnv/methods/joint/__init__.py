"""The default caller: scan samples and cohort together, then genotype everyone at what was found."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpucnv.methods.joint.assembly import assemble
from gpucnv.methods.joint.batches import number_batches
from gpucnv.methods.joint.candidates import choose_candidates, join_pieces, with_other_events
from gpucnv.methods.joint.genotyping import Genotyper, genotyped_tables, make_groups
from gpucnv.methods.joint.pilot import calibrate_scanner
from gpucnv.methods.joint.selection import select_calls, without_outvoted
from gpucnv.methods.joint.setting import Setting
from gpucnv.methods.joint.weighing import weigh_calls
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.findings import Findings
from gpucnv.store.model import Correction, Model


@dataclass(frozen=True)
class Joint:
    """Find CNVs in each sample and in the cohort, and genotype them with mixtures of copy numbers.

    Parameters
    ----------
    batches
        Whether the sheet's ``batch`` may shift a locus's clusters.
    """

    batches: bool = True

    def call(
        self, cohort: Cohort, correction: Correction, sex: NDArray, runner: Runner
    ) -> tuple[Findings, Model]:
        layout = correction.layout
        scanner = calibrate_scanner(correction, runner)
        platform = scanner.platform

        scanning = runner.step("Scanning", correction.step)
        scanned = runner.map_blocks(scanner, layout.blocks(), scanning)
        segments = join_pieces(scanned.table("segments"), layout, platform)
        candidates = choose_candidates(segments, np.concatenate(scanned.each("peaks")), correction.passed)

        genotyping = runner.step("Genotyping", scanning, self)
        batch = number_batches(cohort.samples if self.batches else cohort.samples[["sample"]])
        settings = {kind: Setting.of(correction, kind, platform, sex, batch) for kind in correction.baselines}
        groups = make_groups(candidates, with_other_events(candidates, segments), correction)
        genotyped = runner.map_blocks(Genotyper(correction, settings), groups, genotyping)

        loci, carriers = genotyped_tables(genotyped, correction)
        carriers = without_outvoted(carriers, loci, platform)
        carriers = weigh_calls(carriers, correction, platform, runner, genotyping)
        findings, chosen = assemble(
            cohort, layout, loci, select_calls(loci, carriers, layout), genotyped, genotyping
        )
        return findings, Model(correction, platform, np.concatenate(genotyped.each("mixtures"))[chosen])

"""The default caller: scan samples and cohort together, then genotype everyone at what was found."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from gpucnv.methods.joint.assembly import assemble
from gpucnv.methods.joint.batches import number_batches
from gpucnv.methods.joint.candidates import choose_candidates, in_longer_events, join_pieces
from gpucnv.methods.joint.genotyping import genotype_group, make_groups
from gpucnv.methods.joint.pilot import learn_platform
from gpucnv.methods.joint.scanning import Scanner
from gpucnv.methods.joint.selection import outvoted, select_calls
from gpucnv.methods.joint.weighing import weigh_calls
from gpucnv.store.blocks import Outputs, Runner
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

    def call(self, cohort: Cohort, correction: Correction, runner: Runner) -> tuple[Findings, Model]:
        layout = correction.layout
        platform, thresholds = learn_platform(correction, runner)

        scanning = runner.step("Scanning", correction.step)
        scanned = runner.map_blocks(
            partial(Scanner(correction, platform), thresholds), layout.blocks(), scanning
        )
        segments = join_pieces(scanned.table("segments"), layout, platform)
        candidates = choose_candidates(segments, np.concatenate(scanned.each("peaks")), correction.passed)

        genotyping = runner.step("Genotyping", scanning, self)
        groups = make_groups(candidates, in_longer_events(candidates, segments), correction)
        batch = (
            number_batches(cohort.samples["batch"])
            if self.batches and "batch" in cohort.samples
            else np.full(cohort.n_samples, -1)
        )
        genotyped = runner.map_blocks(
            partial(genotype_group, correction, platform, batch), groups, genotyping
        )

        loci, carriers = _tables(genotyped, correction)
        carriers = carriers[~carriers["locus"].isin(outvoted(loci, 0.6 * np.asarray(platform.levels)[3]))].reset_index(drop=True)
        decided = select_calls(
            loci, weigh_calls(carriers, correction, platform, runner, genotyping), layout.n_probes, layout.spacing
        )
        findings, chosen = assemble(cohort, layout, loci, decided, genotyped, genotyping)
        return findings, Model(correction, platform, np.concatenate(genotyped.each("mixtures"))[chosen])


def _tables(genotyped: Outputs, correction: Correction) -> tuple[pd.DataFrame, pd.DataFrame]:
    """All groups' loci, and their possible carriers with what is known of each sample there."""
    loci, carriers = genotyped.table("loci"), genotyped.table("carriers")
    loci["row"] = loci.groupby("block").cumcount()
    carriers["locus"] += loci["block"].searchsorted(carriers["block"])
    carriers = carriers.join(loci[["first", "stop", "level"]], on="locus")
    sample, kind = carriers["sample"].to_numpy(), correction.layout.kind(carriers["first"].to_numpy())
    ploidy, noise = (
        np.select(
            [kind == name for name in correction.baselines],
            [getattr(each, field)[sample] for each in correction.baselines.values()],
        )
        for field in ("ploidy", "noise")
    )
    return loci, carriers.assign(
        ploidy=ploidy,
        noise=noise,
        passed=correction.passed[sample],
        direction=np.sign(carriers["cn"] - ploidy),
    )

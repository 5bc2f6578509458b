"""Genotyping with mixtures at loci that were chosen in another way."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.methods.joint.assembly import gather
from gpucnv.methods.joint.genotyping import Genotyper, genotyped_tables
from gpucnv.methods.joint.groups import make_tasks
from gpucnv.methods.joint.matrix import write_genotypes
from gpucnv.methods.joint.pilot import calibrate_scanner
from gpucnv.methods.joint.setting import Settings
from gpucnv.methods.steps import Genotyped, Study
from gpucnv.population.roster import number_batches
from gpucnv.store.model import Model


def genotype_given(ends: NDArray[np.int64], elsewhere: pd.DataFrame, study: Study) -> Genotyped:
    """At (loci, 2) rows. `elsewhere` lists who (``sample``) has a CNV with other ends ``at`` a locus."""
    correction, runner = study.correction, study.runner
    scanner = calibrate_scanner(correction, runner)
    settings = Settings(correction, scanner.platform, study.sex, number_batches(study.cohort.samples))
    empty = ends[:, 1] == ends[:, 0]
    # A locus without probes is fitted at any one, for its place in the arrays, and then blanked.
    ends = np.where(empty[:, None], correction.layout.regions[0].first + np.arange(2), ends)
    other = pd.DataFrame({"candidate": elsewhere["at"].to_numpy(), "sample": elsewhere["sample"].to_numpy()})
    other = other.assign(within=False).sort_values(["candidate", "sample"])

    def others(_: NDArray[np.int64]) -> pd.DataFrame:
        return other

    step = runner.step("Genotyping", correction.step, ends, empty, other)
    # Nothing says which of them are too weak to show in single samples, so none counts as rare.
    tasks = make_tasks(ends, np.zeros(len(ends), bool), others, scanner, study)
    genotyped = runner.map_blocks(Genotyper(settings, others, given=True), tasks, step)
    loci, carriers = genotyped_tables(genotyped, correction)
    loci, no_verdicts = loci.sort_values("candidate"), carriers[:0].assign(quality=0.0)
    copies, quality = write_genotypes(loci, no_verdicts, genotyped, scanner, runner, step)
    copies.oindex[np.flatnonzero(empty)] = MISSING_GENOTYPE
    model = Model(correction, scanner.platform, gather(genotyped, "mixtures", loci))
    return Genotyped(copies, quality, model)

"""Genotyping with mixtures at loci that were chosen in another way."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.methods.joint.assembly import gather
from gpucnv.methods.joint.batches import number_batches
from gpucnv.methods.joint.genotyping import Genotyper, genotyped_tables, make_groups
from gpucnv.methods.joint.pilot import calibrate_scanner
from gpucnv.methods.joint.setting import make_settings
from gpucnv.methods.steps import Genotyped, Study
from gpucnv.store.arrays import spans
from gpucnv.store.genotypes import genotype_arrays
from gpucnv.store.model import Model


def genotype_given(ends: NDArray[np.int64], elsewhere: pd.DataFrame, study: Study) -> Genotyped:
    """At (loci, 2) rows. `elsewhere` lists who (``sample``) has a CNV with other ends ``at`` a locus."""
    correction, runner = study.correction, study.runner
    platform, batch = calibrate_scanner(correction, runner).platform, number_batches(study.cohort.samples)
    settings = make_settings(correction, platform, study.sex, batch)

    empty = ends[:, 1] == ends[:, 0]
    # A locus without probes is fitted at any one, for its place in the arrays, and then blanked.
    ends = np.where(empty[:, None], correction.layout.regions[0].first + np.arange(2), ends)
    order = np.argsort(ends[:, 0], kind="stable")
    rank = np.argsort(order)
    other = pd.DataFrame({"candidate": rank[elsewhere["at"]], "sample": elsewhere["sample"].to_numpy()})
    other = other.assign(within=False).sort_values(["candidate", "sample"])
    step = runner.step("Genotyping", correction.step, ends, empty, other)
    work = Genotyper(correction, settings, given=True)
    genotyped = runner.map_blocks(work, make_groups(ends[order], other, correction), step)

    source = genotyped_tables(genotyped, correction)[0].iloc[rank]
    copies, quality = genotype_arrays(step, len(ends), study.cohort.n_samples)
    for rows in spans(len(ends), copies.chunks[0]):
        cn, certainty = (gather(genotyped, name, source.iloc[rows]) for name in ("copies", "quality"))
        copies[rows], quality[rows] = np.where(empty[rows, None], MISSING_GENOTYPE, cn), certainty
    return Genotyped(
        copies, quality, Model(correction, platform, np.concatenate(genotyped.each("mixtures"))[rank])
    )

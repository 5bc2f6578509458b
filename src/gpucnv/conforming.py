"""Putting new samples on the probes of the model that they are to be called against."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpucnv.cache import COHORTS
from gpucnv.errors import GpucnvError
from gpucnv.formats.probes import pair
from gpucnv.genome.chromosomes import contig_key
from gpucnv.store.arrays import read_array, spans
from gpucnv.store.cohort import Cohort, CohortWriter
from gpucnv.store.reference import Reference
from gpucnv.store.rulers import Probes

# Two exports of one array differ by a few probes. Two arrays of one family share up to nine in ten.
_LEAST_SHARED = 0.95


def conform(cohort: Cohort, reference: Reference, label: str, work: Path) -> Cohort:
    """The cohort with the model's probes, build and sex chromosomes. `label` names its files."""
    ruler = reference.ruler
    if cohort.signal_kind != reference.signal_kind:
        raise GpucnvError(
            f"{label} holds {cohort.signal_kind}, but the model in {reference.path} is of "
            f"{reference.signal_kind}. Leave out --model, or give one of this assay."
        )
    if cohort.build and ruler.build and cohort.build != ruler.build:
        raise GpucnvError(
            f"{label} is on {cohort.build}, but the model in {reference.path} is on {ruler.build}."
        )
    if not _has_same_probes(cohort, ruler):
        cohort = _on_other_probes(cohort, reference, label, work)
    build = ruler.build or cohort.build
    return replace(cohort, build=build, sex_chromosomes=ruler.sex_chromosomes, regions=reference.regions)


def _has_same_probes(cohort: Cohort, ruler: Probes) -> bool:
    ours, theirs = ([(contig_key(name), stop) for name, _, stop in each.contigs] for each in (cohort, ruler))
    ends = ((cohort.start, ruler.start), (cohort.end, ruler.end))
    return ours == theirs and all(np.array_equal(read_array(a), read_array(b)) for a, b in ends)


def _on_other_probes(cohort: Cohort, reference: Reference, label: str, work: Path) -> Cohort:
    wanted, offered = (
        each.probe_table().assign(end=read_array(each.end)) for each in (reference.ruler, cohort)
    )
    rows = pair(wanted, offered.assign(chrom=reference.ruler.spell(offered["chrom"])))
    shared = int((rows >= 0).sum())
    if shared < _LEAST_SHARED * max(len(wanted), len(offered)):
        raise GpucnvError(
            f"{label} is of another array design than the model in {reference.path}: of its "
            f"{len(offered):,} probes and the model's {len(wanted):,}, {shared:,} have the same position. "
            "Leave out --model or, if only the build differs, give the model's positions with --probes."
        )
    note = (
        f"Probes only in the model: {len(wanted) - shared:,}; only in the input: {len(offered) - shared:,}."
    )
    counts = cohort.report["probes"]
    dropped = counts["dropped"] | {"not in the model": len(offered) - shared}
    report = cohort.report | {
        "notes": [*cohort.report["notes"], note],
        "probes": counts | {"used": shared, "dropped": dropped},
    }
    names = pd.Series(read_array(cohort.probe_names).astype(object)[rows]).where(rows >= 0, "")
    writer = CohortWriter(
        work / COHORTS / f"{cohort.fingerprint}-{reference.identity}.zarr",
        wanted.assign(probe=names),
        cohort.samples,
        signal_kind=cohort.signal_kind,
        has_baf=cohort.baf is not None,
        report=report,
    )
    for some in spans(len(rows), writer.tile[0]):
        for columns in spans(cohort.n_samples, writer.tile[1]):
            found = rows[some, None] >= 0
            stored = (array for array in (cohort.signal, cohort.baf) if array is not None)
            values = (read_array(array, (rows[some].clip(0), columns)) for array in stored)
            writer.write(some, columns, *(np.where(found, each, np.nan) for each in values))
    return writer.finish()

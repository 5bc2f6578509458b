"""Putting the calls, loci and genotypes of any methods into genome coordinates."""

from dataclasses import replace

import numpy as np
import pandas as pd

from gpucnv.formats.labels import labels
from gpucnv.genome.departures import Departures
from gpucnv.methods.ends.pooling import pool_ends
from gpucnv.methods.overlap import Overlap
from gpucnv.methods.steps import ENDS, Called, Genotyped, Study, located, locus_kinds
from gpucnv.population.roster import Roster
from gpucnv.stages.inheritance import judge_inheritance
from gpucnv.stages.marking import Marker
from gpucnv.store.findings import Findings
from gpucnv.store.genotypes import GenotypeList, GenotypeMatrix, Genotypes
from gpucnv.store.rulers import Probes, Ruler


def with_signal(
    called: Called, genotyped: Genotyped, study: Study, roster: Roster, marker: Marker
) -> Findings:
    assert called.loci is not None
    kinds = locus_kinds(called.loci, study.cohort)
    if genotyped.columns is not None:
        called = replace(called, loci=called.loci.join(genotyped.columns))
    genotypes = GenotypeMatrix(kinds, roster.ploidy, genotyped.copies, genotyped.quality)
    with study.runner.timed("pool ends"):
        called = replace(called, loci=pool_ends(called, genotypes, genotyped.model, study))
    return _findings(called, genotypes, study.cohort, roster, marker, study)


def without_signal(
    called: Called, overlap: Overlap, ruler: Ruler, roster: Roster, marker: Marker
) -> Findings:
    assert called.loci is not None
    listed = Departures.of_cells(overlap.carriers(called), locus_kinds(called.loci, ruler), roster.ploidy)
    return _findings(called, GenotypeList.of(listed), ruler, roster, marker, None)


def _findings(
    called: Called, genotypes: Genotypes, ruler: Ruler, roster: Roster, marker: Marker, study: Study | None
) -> Findings:
    assert called.loci is not None
    calls, loci = located(called.calls, ruler), marker.mark_loci(located(called.loci, ruler))
    if "start" not in called.calls:
        calls["score"] = calls["score"].astype(float).round(2)
    marked = marker.mark_calls(calls)
    verdicts = judge_inheritance(replace(called, calls=calls), ruler.kinds(calls), roster, study)
    # Cell lines and blood rearrange their immune loci, which would pass for new CNVs.
    verdicts[(verdicts == "de_novo") & ~replace(called, calls=marked).unfiltered()] = "unknown"
    calls = _typed(marked).assign(inheritance=verdicts)

    loci["probes"] = (
        (loci["stop"] - loci["first"]) if isinstance(ruler, Probes) else pd.Series(pd.NA, loci.index, "Int64")
    )
    if "type" not in loci:
        loci["type"] = _locus_types(
            calls, (calls["direction"] != 0) & roster.shaping[calls["sample"]], genotypes
        )
    order = _by_sample_and_place(calls)
    calls = calls.drop(columns=[*ENDS, "contig"]).iloc[order[calls["direction"].to_numpy()[order] != 0]]
    unused = None if called.unused is None else _typed(called.unused)
    return Findings(calls, loci.drop(columns=[*ENDS, "contig"]), genotypes, called.tables, unused)


def _typed(calls: pd.DataFrame) -> pd.DataFrame:
    """With ``type``, and without a ``cn`` that is only a guess."""
    calls = calls.assign(type=labels(calls["direction"] > 0, ["loss", "gain"]))
    if "guessed" in calls:
        cn = pd.arrays.IntegerArray(calls["cn"].to_numpy(np.int8), calls["guessed"].to_numpy(bool))
        calls = calls.assign(cn=cn, probes=calls["probes"].round().astype("Int32"))
    return calls


def _locus_types(calls: pd.DataFrame, counted: pd.Series, genotypes: Genotypes) -> np.ndarray:
    """By the calls. Given loci may have none, and then go by their genotypes."""
    rows = (counted & (calls["locus"] >= 0)).to_numpy()
    cell = 2 * calls["locus"].to_numpy(int)[rows] + (calls["direction"].to_numpy()[rows] > 0)
    seen = np.bincount(cell, minlength=2 * genotypes.shape[0]).reshape(-1, 2) > 0
    if not (called := seen[:, 0] | seen[:, 1]).all():
        for loci, some in genotypes.departures():
            typed = np.column_stack([some.total(some.change < 0), some.total(some.change > 0)]) > 0
            seen[loci] |= typed & ~called[loci, None]
    lost, gained = seen.T
    return np.select([lost == gained, lost], ["mixed", "loss"], "gain")


def _by_sample_and_place(calls: pd.DataFrame) -> np.ndarray:
    sample, contig, start = (calls[name].to_numpy(np.int64) for name in ("sample", "contig", "start"))
    chromosome = pd.factorize(sample * (contig.max(initial=0) + 1) + contig, sort=True)[0]
    return np.argsort(chromosome * (start.max(initial=0) + 1) + start, kind="stable")

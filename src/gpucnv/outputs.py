"""From an analysis to the files of a result folder."""

import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import zarr

from gpucnv import __version__
from gpucnv.formats.tsv import write_tsv
from gpucnv.formats.vcf import write_vcf
from gpucnv.genome.ploidy import Kind
from gpucnv.stages.statistics import locus_statistics
from gpucnv.stages.tables import tabulate_calls, tabulate_loci, tabulate_samples
from gpucnv.store.cohort import Cohort
from gpucnv.store.findings import Findings
from gpucnv.store.folder import VCF, Folder
from gpucnv.store.genotypes import store_genotypes
from gpucnv.store.result import finish_result, start_result
from gpucnv.store.samples import examples
from gpucnv.store.signal import SignalSource

if TYPE_CHECKING:
    from gpucnv.pipeline import Analysis

MOST_VCF_GENOTYPES = 10**9


def write_outputs(
    folder: Folder, cohort: Cohort, analysis: "Analysis", parameters: Mapping[str, Any], import_seconds: float
) -> None:
    """Stage every output, then publish them together."""
    started = time.perf_counter()
    findings = analysis.findings
    group = start_result(folder.staged)
    analysis.model.save(group.create_group("model"))

    samples = tabulate_samples(cohort.samples, analysis.samples, findings.calls if findings else None)
    tables, notes = {"samples": samples}, list(cohort.report.get("notes", []))
    rows_by_kind: Counter[str] = Counter()
    for first, stop, kind in cohort.regions:
        rows_by_kind[kind.value] += stop - first
    unsexed = samples["sample"][samples["sex"].isna() & samples["noise"].notna()].tolist()
    if unsexed and rows_by_kind.keys() & {Kind.X, Kind.Y}:
        notes.append(
            f"X and Y are not called in {examples(unsexed)}, since the signal does not show their sex. "
            "Give it in the sheet's sex column."
        )
    if findings:
        fits_vcf = findings.copies.size <= MOST_VCF_GENOTYPES
        loci = _write_genotypes(findings, samples, group, folder.staged / VCF if fits_vcf else None)
        tables = {"calls": tabulate_calls(findings.calls, loci, samples), "loci": loci, **tables}
        tables |= findings.tables
        if not fits_vcf:
            notes.append(
                f"No VCF was written, since {findings.copies.size:,} genotypes are too many for one. "
                "Read them with gpucnv.load(...).genotypes()."
            )
    for name, table in tables.items():
        write_tsv(table, folder.staged / f"{name}.tsv")

    seconds = {"import": import_seconds, **analysis.seconds, "write": time.perf_counter() - started}
    record = {
        "version": __version__,
        "parameters": parameters,
        "device": analysis.device,
        "seconds": {step: round(taken, 3) for step, taken in seconds.items()},
        "probes": cohort.report["probes"] | {"by_kind": dict(rows_by_kind)},
        "samples": cohort.report["samples"] | _quality_control(samples),
        "summary": analysis.summary,
        "notes": notes,
    }
    finish_result(group, tables, SignalSource.of(folder.path, cohort.path, analysis.corrected), record)
    folder.publish(record)


def _write_genotypes(
    findings: Findings, samples: pd.DataFrame, group: zarr.Group, vcf: Path | None
) -> pd.DataFrame:
    """Store the genotypes, and return the table of loci that they give."""
    genotypes = store_genotypes(group, findings, samples["sex"])
    loci = tabulate_loci(findings.loci, locus_statistics(genotypes, findings.loci["type"], samples))
    if vcf:
        write_vcf(vcf, loci, samples["sample"], genotypes.blocks())
    return loci.drop(columns="allele")


def _quality_control(samples: pd.DataFrame) -> dict[str, Any]:
    reasons = Counter(samples["reason"][~samples["passed"]])
    return {"passed": int(samples["passed"].sum()), "failed": dict(reasons)}

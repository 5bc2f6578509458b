"""From an analysis to the files of a result folder."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import zarr

from gpucnv import __version__
from gpucnv.formats.tsv import write_tsv
from gpucnv.formats.vcf import write_vcf
from gpucnv.genome.ploidy import KINDS, Kind
from gpucnv.page.report import Report
from gpucnv.population.roster import Roster
from gpucnv.stages.annotating import Annotation, annotate
from gpucnv.stages.statistics import locus_statistics
from gpucnv.stages.tables import tabulate_calls, tabulate_loci, tabulate_populations, with_call_counts
from gpucnv.store.cohort import Cohort
from gpucnv.store.findings import Findings, is_mosaic
from gpucnv.store.folder import REPORT, VCF, Folder
from gpucnv.store.genotypes import open_genotypes
from gpucnv.store.reference import save_reference
from gpucnv.store.result import finish_result, start_result
from gpucnv.store.samples import examples
from gpucnv.store.signal import SignalSource, StoredSignal

if TYPE_CHECKING:
    from gpucnv.pipeline import Analysis

MOST_VCF_GENOTYPES = 10**9
_DOUBTS = {
    "not_converged": "Calls whose chains have not converged, and need more sweeps of bayes or refine",
    "end_out_of_reach": "Calls whose CNV goes on too far for one of its ends to be placed",
    "unrefined": "Calls without signal, which are left unrefined",
}


def write_outputs(
    folder: Folder,
    cohort: Cohort | None,
    analysis: "Analysis",
    parameters: Mapping[str, Any],
    import_seconds: float,
    annotations: Sequence[Annotation] = (),
) -> None:
    """Stage every output, then publish them together."""
    started = time.perf_counter()
    findings, samples, source, signal = analysis.findings, analysis.roster.table, None, None
    group = start_result(folder.staged)
    if cohort and analysis.model and analysis.corrected is not None:
        analysis.model.save(saved := group.create_group("model"))
        if analysis.norms:
            save_reference(saved, analysis.model, cohort, analysis.norms)
        source = SignalSource.of(folder.path, cohort.path, analysis.corrected)
        library = analysis.model.correction.library if cohort.signal_kind == "depth" else None
        signal = StoredSignal(cohort, analysis.corrected, library)
    notes = [
        *(cohort.report.get("notes", []) if cohort else []),
        *analysis.notes,
        *_unsexed(cohort, findings, samples),
    ]
    tables = {"samples": samples}
    if findings:
        tables = _write_findings(findings, analysis.roster, annotations, folder, group)
        if (count := int(np.prod(findings.genotypes.shape))) > MOST_VCF_GENOTYPES:
            notes.append(
                f"No VCF was written, since {count:,} genotypes are too many for one. "
                "If you need it, run gpucnv export --format genotypes."
            )
        notes += _outside_loci(tables["calls"])
    sampled = _count_sampled(tables["calls"]) if findings and "converged" in tables["calls"] else None
    notes += [f"{text}: {sampled[why]:,}." for why, text in _DOUBTS.items() if sampled and sampled.get(why)]
    for name, table in tables.items():
        write_tsv(table, folder.staged / f"{name}.tsv")

    seconds = {"import": import_seconds, **analysis.seconds, "write": time.perf_counter() - started}
    read = cohort.report["samples"] if cohort else {"read": len(samples), "used": len(samples), "dropped": {}}
    record: dict[str, Any] = {
        "version": __version__,
        "parameters": parameters,
        "device": analysis.device,
        "seconds": {step: round(taken, 3) for step, taken in seconds.items()},
        "input": cohort and {name: cohort.report.get(name) for name in ("formats", "signal")},
        "genome": analysis.genome,
        "probes": cohort and _count_probes(cohort),
        "samples": read | _quality_control(samples),
        "calls": _count_calls(tables["calls"]) if findings else None,
        "sampled": sampled,
        "summary": analysis.summary,
        "notes": notes,
    }
    started, genotypes = time.perf_counter(), open_genotypes(group) if findings else None
    Report(record, tables, len(annotations), analysis.roster, genotypes, signal).write(folder.staged / REPORT)
    record["seconds"]["report"] = round(time.perf_counter() - started, 3)
    finish_result(group, tables, source, record)
    folder.publish(record)


def _write_findings(
    findings: Findings, roster: Roster, annotations: Sequence[Annotation], folder: Folder, group: zarr.Group
) -> dict[str, pd.DataFrame]:
    """Store the genotypes, and return all the tables."""
    genotypes, samples = findings.genotypes.save(group), with_call_counts(roster.table, findings.calls)
    statistics = locus_statistics(genotypes, findings.loci["type"], roster)
    loci = tabulate_loci(findings.loci, statistics.loci)
    if np.prod(genotypes.shape) <= MOST_VCF_GENOTYPES:
        write_vcf(folder.staged / VCF, loci, samples["sample"], genotypes.blocks())
    loci = annotate(loci.drop(columns="allele"), annotations)
    tables = {"calls": tabulate_calls(findings, loci, samples), "loci": loci, "samples": samples}
    if len(roster.populations[1]):
        tables["populations"] = tabulate_populations(statistics.populations, loci)
    return tables | findings.tables


def _unsexed(cohort: Cohort | None, findings: Findings | None, samples: pd.DataFrame) -> list[str]:
    unsexed = samples["sample"][samples["sex"].isna() & (samples["reason"] != "no_signal")].tolist()
    if cohort:
        kinds = {each.kind for each in cohort.regions}
        problem = "are not called in {}, since the signal does not show their sex"
    else:
        assert findings
        kinds = {KINDS[index] for index in np.unique(findings.genotypes.kind)}
        problem = "have no genotypes in {}, whose sex is unknown"
    advice = f"X and Y {problem.format(examples(unsexed))}. Give it in the sheet's sex column."
    return [advice] if unsexed and kinds & {Kind.X, Kind.Y} else []


def _outside_loci(calls: pd.DataFrame) -> list[str]:
    """A mosaic is no genotype, so it is not missed."""
    count = int((calls["locus"].isna() & (calls["filter"] == "PASS") & ~is_mosaic(calls)).sum())
    return [f"Calls that pass but belong to no locus: {count:,}."] if count else []


def _count_probes(cohort: Cohort) -> dict[str, Any]:
    by_kind: Counter[str] = Counter()
    for first, stop, kind in cohort.regions:
        by_kind[kind.value] += stop - first
    return cohort.report["probes"] | {"by_kind": dict(by_kind)}


def _count_calls(calls: pd.DataFrame) -> dict[str, dict[str, int]]:
    """Those that pass by type, and the others by their first reason."""
    counts: dict[str, Counter[str]] = {"passed": Counter(loss=0, gain=0), "marked": Counter()}
    sizes = calls.groupby(["filter", "type"], observed=True).size().reset_index()
    for reasons, kind, count in sizes.to_numpy(object):
        if reasons == "PASS":
            counts["passed"][kind] += count
        else:
            counts["marked"][reasons.partition(";")[0]] += count
    return {name: dict(each) for name, each in counts.items()}


def _count_sampled(calls: pd.DataFrame) -> dict[str, int]:
    converged = calls["converged"].astype("boolean")
    flags = {"converged": converged, "not_converged": ~converged}
    if "start_median" in calls:
        unplaced = calls["start_median"].isna() | calls["end_median"].isna()
        flags |= {"end_out_of_reach": unplaced & converged.notna(), "unrefined": converged.isna()}
    return {name: int(flag.sum()) for name, flag in flags.items()}


def _quality_control(samples: pd.DataFrame) -> dict[str, Any]:
    reasons = Counter(samples["reason"][~samples["passed"]])
    return {"passed": int(samples["passed"].sum()), "failed": dict(reasons)}

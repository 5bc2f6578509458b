"""The steps of a run, in order."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import zarr

from gpucnv.formats.calls.listing import CallList
from gpucnv.methods import Imported, Overlap
from gpucnv.methods.choices import Plan
from gpucnv.methods.steps import Study
from gpucnv.population.roster import Roster
from gpucnv.stages.assembling import with_signal, without_signal
from gpucnv.stages.measuring import judge_by_sheet, measure_samples
from gpucnv.stages.tables import tabulate_samples
from gpucnv.store.arrays import Progress
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.device import choose_device, keep_compiled_kernels, tile_height
from gpucnv.store.findings import Findings
from gpucnv.store.layout import Layout
from gpucnv.store.model import Model
from gpucnv.store.rulers import Ruler
from gpucnv.store.sketch import Sketch


@dataclass(frozen=True)
class Analysis:
    """What a run has computed. Without signal nothing is `corrected`. Arrays lie in the folders `steps`."""

    roster: Roster
    corrected: zarr.Array | None
    model: Model | None
    findings: Findings | None
    seconds: dict[str, float]
    device: str
    genome: dict[str, Any]
    summary: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    steps: frozenset[Path] = frozenset()


def analyse(
    cohort: Cohort,
    listed: CallList | None,
    plan: Plan,
    work: Path,
    *,
    controls: str | None = None,
    until: Literal["correct"] | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Analysis:
    """Measure, correct, call, refine and genotype. Blocks already finished in `work` are not done again."""
    keep_compiled_kernels()
    runner = Runner(work, choose_device(device), progress)
    with runner.timed("measure"):
        sketch = Sketch(cohort, Layout.of(cohort, tile_height(runner.device)))
        table, samples = measure_samples(sketch, plan.waves)
        roster = Roster.of(tabulate_samples(cohort.samples, table), controls)
        if isinstance(plan.caller, Imported):
            assert listed
            placed = plan.caller.place(listed, cohort, roster, cohort.report.get("files", {}))
        else:
            plan.caller.check_size(int(samples.passed.sum()), cohort.n_samples)
    with runner.timed("correct"):
        correction = plan.waves.correct(sketch, samples, runner)
    findings, model, summary, notes = None, Model(correction), {}, []
    if until != "correct":
        study = Study(cohort, correction, samples.sex, runner)
        with runner.timed("call"):
            called = (
                plan.caller.measure(placed, study)
                if isinstance(plan.caller, Imported)
                else plan.caller.call(study)
            )
        with runner.timed("regions"):
            called = plan.regions.find(called, cohort, roster)
        if plan.refine:
            with runner.timed("refine"):
                called = plan.refine.refine(called, study)
        with runner.timed("genotype"):
            genotyped = plan.genotyper.genotype(called, study, roster)
            findings = with_signal(called, genotyped, study, roster)
        model, summary, notes = genotyped.model, called.summary, called.notes
    summary = model.summary() | summary
    return Analysis(
        roster,
        correction.log2,
        model,
        findings,
        runner.seconds,
        runner.device.device_kind,
        cohort.describe(),
        summary,
        notes,
        frozenset(runner.folders),
    )


def analyse_calls(
    listed: CallList,
    ruler: Ruler,
    sheet: pd.DataFrame,
    plan: Plan,
    work: Path,
    *,
    controls: str | None = None,
) -> Analysis:
    """Without signal there is nothing to measure or correct, and genotypes come by overlap."""
    assert isinstance(plan.caller, Imported) and isinstance(plan.genotyper, Overlap)
    runner = Runner(work, choose_device("cpu"))
    with runner.timed("call"):
        roster = Roster.of(tabulate_samples(*judge_by_sheet(sheet, listed)), controls)
        called = plan.caller.place(listed, ruler, roster, {})
    with runner.timed("regions"):
        called = plan.regions.find(called, ruler, roster)
    with runner.timed("genotype"):
        findings = without_signal(called, plan.genotyper, ruler, roster)
    return Analysis(
        roster, None, None, findings, runner.seconds, "cpu", ruler.describe(), called.summary, called.notes
    )

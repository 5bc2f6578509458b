"""The steps of a run, in order."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import zarr

from gpucnv.formats.calls.listing import CallList
from gpucnv.methods import Imported, Overlap
from gpucnv.methods.call_counts import count_calls
from gpucnv.methods.choices import Plan
from gpucnv.methods.cohort_waves import CohortWaves
from gpucnv.methods.reuse import Reuse
from gpucnv.methods.steps import Study
from gpucnv.population.roster import Roster
from gpucnv.stages.assembling import with_signal, without_signal
from gpucnv.stages.marking import Marker
from gpucnv.stages.measuring import Measured, judge_by_sheet, measure_samples
from gpucnv.stages.quality import corrected_waviness
from gpucnv.stages.tables import tabulate_samples
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.device import keep_compiled_kernels, tile_height
from gpucnv.store.findings import Findings
from gpucnv.store.layout import Layout
from gpucnv.store.model import Model, Norms
from gpucnv.store.rulers import Ruler
from gpucnv.store.sketch import Sketch


@dataclass(frozen=True)
class Analysis:
    """What a run has computed. Without signal nothing is `corrected`. Arrays lie in the folders `steps`.

    With `norms`, new samples can be called against the model.
    """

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
    norms: Norms | None = None


def analyse(
    cohort: Cohort,
    listed: CallList | None,
    plan: Plan,
    runner: Runner,
    *,
    reuse: Reuse | None = None,
    controls: str | None = None,
    until: Literal["correct"] | None = None,
) -> Analysis:
    """Measure, correct, call, refine and genotype. Blocks that are already finished are not done again."""
    keep_compiled_kernels()
    marker = Marker.of(plan.filter, cohort)

    def roster_of(measured: Measured) -> Roster:
        table = tabulate_samples(cohort.samples, measured.table)
        return Roster.of(table, controls, cohort.females_are_heterogametic)

    with runner.timed("measure"):
        depths = (reuse.reference.norms.depth_scale, reuse.reference.probes.noise) if reuse else None
        layout = Layout.of(cohort, tile_height(runner.block_device, cohort.signal.chunks[1]))
        sketch = Sketch(cohort, layout, runner, depths)
        measured = measure_samples(sketch, reuse or plan.waves, plan.qc)
        samples, roster = measured.samples, roster_of(measured)
        runner.context = samples.passed, samples.sex
        if isinstance(plan.caller, Imported):
            assert listed
            placed = plan.caller.place(listed, cohort, roster, cohort.report.get("files", {}))
        else:
            plan.caller.check_size(int(samples.passed.sum()), cohort.n_samples)
    with runner.timed("correct"):
        correction = (reuse or plan.waves).correct(sketch, samples, runner)
        measured.table["corrected_waviness"] = corrected_waviness(sketch, correction)
    findings, model, summary, notes = None, Model(correction), {}, []
    if until != "correct":
        study = Study(sketch, correction, samples.sex, runner, measured.norms.limits.get("calls"))
        with runner.timed("call"):
            called = (
                plan.caller.measure(placed, study)
                if isinstance(plan.caller, Imported)
                else (reuse or plan.caller).call(study)
            )
            if not isinstance(plan.caller, Imported) or plan.qc.calls is not None:
                counts = count_calls(called.calls, cohort.n_samples)
                measured = measured.with_call_counts(
                    counts if called.first_counts is None else called.first_counts
                )
        roster = roster_of(measured)
        with runner.timed("regions"):
            called = plan.regions.find(called, cohort, roster)
        if plan.refine:
            with runner.timed("refine"):
                called = plan.refine.refine(called, study)
        with runner.timed("genotype"):
            genotyped = plan.genotyper.genotype(called, study, roster)
            findings = with_signal(called, genotyped, study, roster, marker)
        model, summary, notes = genotyped.model, called.summary, called.notes
    summary = model.summary() | summary | {"qc_limits": measured.norms.shown()}
    return Analysis(
        roster_of(measured),
        correction.log2,
        model,
        findings,
        runner.seconds,
        runner.block_device.device_kind,
        cohort.describe(),
        summary,
        notes,
        frozenset(runner.folders),
        measured.norms if model.loci and isinstance(plan.waves, CohortWaves) and not reuse else None,
    )


def analyse_calls(
    listed: CallList,
    ruler: Ruler,
    sheet: pd.DataFrame,
    plan: Plan,
    runner: Runner,
    *,
    controls: str | None = None,
) -> Analysis:
    """Without signal there is nothing to measure or correct, and genotypes come by overlap."""
    assert isinstance(plan.caller, Imported) and isinstance(plan.genotyper, Overlap)
    with runner.timed("call"):
        roster = Roster.of(
            tabulate_samples(*judge_by_sheet(sheet, listed)), controls, ruler.females_are_heterogametic
        )
        called = plan.caller.place(listed, ruler, roster, {})
    with runner.timed("regions"):
        called = plan.regions.find(called, ruler, roster)
    with runner.timed("genotype"):
        findings = without_signal(called, plan.genotyper, ruler, roster, Marker.of(plan.filter, ruler))
    return Analysis(
        roster, None, None, findings, runner.seconds, "cpu", ruler.describe(), called.summary, called.notes
    )

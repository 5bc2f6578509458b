"""The steps of a run, in order."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
import zarr

from gpucnv.methods.choices import Plan
from gpucnv.methods.steps import Study
from gpucnv.stages.assembling import make_findings
from gpucnv.stages.measuring import measure_samples
from gpucnv.store.arrays import Progress
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.device import choose_device, keep_compiled_kernels, tile_height
from gpucnv.store.findings import Findings
from gpucnv.store.layout import Layout
from gpucnv.store.model import Model
from gpucnv.store.sketch import Sketch


@dataclass(frozen=True)
class Analysis:
    """What a run has computed. The arrays lie in the folders `steps`."""

    samples: pd.DataFrame
    corrected: zarr.Array
    model: Model
    findings: Findings | None
    seconds: dict[str, float]
    device: str
    summary: dict[str, Any]
    steps: frozenset[Path]


def analyse(
    cohort: Cohort,
    work: Path,
    plan: Plan,
    *,
    until: Literal["correct"] | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Analysis:
    """Measure, correct, call and genotype. Blocks already finished in `work` are not done again."""
    keep_compiled_kernels()
    runner = Runner(work, choose_device(device), progress)
    with runner.timed("measure"):
        sketch = Sketch(cohort, Layout.of(cohort, tile_height(runner.device)))
        table, samples = measure_samples(sketch, plan.waves)
        plan.caller.check_size(int(samples.passed.sum()), cohort.n_samples)
    with runner.timed("correct"):
        correction = plan.waves.correct(sketch, samples, runner)
    findings, model = None, Model(correction)
    if until != "correct":
        study = Study(cohort, correction, samples.sex, runner)
        with runner.timed("call"):
            called = plan.caller.call(study)
        with runner.timed("genotype"):
            called = plan.regions.find(called, study)
            genotyped = plan.genotyper.genotype(called, study)
            findings, model = make_findings(called, genotyped, study), genotyped.model
    return Analysis(
        table,
        correction.log2,
        model,
        findings,
        runner.seconds,
        runner.device.device_kind,
        model.summary(),
        frozenset(runner.folders),
    )

"""The stepwise Bayesian model of Zhang and Gerstein 2010, in overlapping windows along each sample."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.methods.bayes.segmenter import Segmenter
from gpucnv.methods.bayes.stepwise import Stepwise
from gpucnv.methods.grading import PublishedCaller
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.steps import Called, Study, ends_of
from gpucnv.store.strips import make_strips


@dataclass(frozen=True, kw_only=True)
class Bayes(Stepwise, PublishedCaller):
    """Choose each window's number of events by Bayes factor, sample them, and call what they cover."""

    name: ClassVar[str] = "bayes"
    strip_bytes: ClassVar[int] = 24
    refines: ClassVar[bool] = True

    def call(self, study: Study) -> Called:
        correction, runner = study.correction, study.runner
        ratios, step = Ratios.of(correction, runner), runner.step("Sampling events", correction.step, self)
        # Sampling is slow beside reading, so small strips keep all workers busy.
        strips = make_strips(correction.layout, 3 * correction.layout.kernel_values)
        found = runner.map_blocks(Segmenter.of(self, self.fewest_probes(study), ratios, study), strips, step)

        called, windows = self.grade(found.table("calls"), ratios, study), found.table("windows")
        calls, unsettled = called.calls, windows[~windows["converged"]]
        ends = ends_of(calls), ends_of(unsettled)
        doubted, _ = overlapping_rows(*ends, calls["sample"], unsettled["sample"])
        calls = calls.assign(converged=~np.isin(np.arange(len(calls)), doubted))
        return replace(called, calls=calls, tables={"bayes.windows": study.by_sample(windows).round(3)})

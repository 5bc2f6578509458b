"""Calling new samples against a finished run's model. Nothing is fitted but each sample's own measures."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind
from gpucnv.methods.alleles import with_alleles
from gpucnv.methods.choices import Plan
from gpucnv.methods.cohort_waves import CohortWaves
from gpucnv.methods.cohort_waves.correcting import Corrector, start_correction
from gpucnv.methods.joint import Joint
from gpucnv.methods.mixture import Mixture
from gpucnv.methods.regions import OwnRegions
from gpucnv.methods.reuse.baselines import measure_baselines
from gpucnv.methods.reuse.calling import call_against
from gpucnv.methods.steps import Called, Samples, Study
from gpucnv.store.arrays import PathLike
from gpucnv.store.blocks import Runner
from gpucnv.store.model import Baseline, Correction
from gpucnv.store.reference import Reference
from gpucnv.store.sketch import Sketch


@dataclass(frozen=True)
class Reuse:
    """Takes the place of both the default correction and the default caller, whose parameters it keeps."""

    reference: Reference
    waves: CohortWaves
    caller: Joint

    @classmethod
    def of(cls, model: PathLike, plan: Plan) -> Self:
        waves, caller = plan.waves, plan.caller
        is_default = isinstance(plan.regions, OwnRegions) and isinstance(plan.genotyper, Mixture)
        if not (is_default and isinstance(waves, CohortWaves) and isinstance(caller, Joint)):
            raise GpucnvError(
                "--model works with the default methods only. Leave out the other choice, or --model."
            )
        return cls(Reference.open(model), waves, caller)

    def fit(
        self, sketch: Sketch, passed: NDArray[np.bool_], usable: NDArray[np.bool_], sex: NDArray
    ) -> dict[Kind, Baseline]:
        return measure_baselines(sketch, self.reference, usable, sex)

    def correct(self, sketch: Sketch, samples: Samples, runner: Runner) -> Correction:
        cohort, layout = sketch.cohort, sketch.layout
        inputs = cohort.fingerprint, self.reference.identity, self.waves, layout.tile_height
        step = runner.step("Correcting waves", *inputs)
        correction = start_correction(step, sketch, samples, self.reference.probes)
        runner.map_blocks(Corrector(cohort, None, self.waves.largest_wave, correction), layout.blocks(), step)
        return correction

    def call(self, study: Study) -> Called:
        return call_against(
            self.reference, with_alleles(study, self.reference.alleles) if self.caller.baf else study
        )

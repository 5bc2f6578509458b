"""The default correction: what the cohort shares is fitted per probe, and the rest of a wave per sample."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.methods.cohort_waves.baselines import fit_baselines
from gpucnv.methods.cohort_waves.correcting import Corrector, start_correction
from gpucnv.methods.cohort_waves.probes import PANEL, choose_panel
from gpucnv.methods.parameters import parameter
from gpucnv.methods.steps import Samples, Study, Waves
from gpucnv.store.blocks import Runner
from gpucnv.store.model import FIRST_FACTOR, TERMS, X_TERM, Baseline, Correction, ProbeModel
from gpucnv.store.sketch import Sketch

_MOST_FACTORS = TERMS - FIRST_FACTOR


@dataclass(frozen=True)
class CohortWaves(Waves):
    """Remove each probe's offset, the factors that samples share, and each sample's own wave.

    Parameters
    ----------
    factors
        The most factors to remove, 0 to 10. Only those that the data support are used.
    panel
        The most samples to fit the probes on. Every sample is corrected.
    largest_wave
        A run of probes further than this from its expected log2 ratio is never taken for a wave.
    """

    name: ClassVar[str] = "cohort"
    factors: int = parameter(_MOST_FACTORS, 0, _MOST_FACTORS)
    panel: int = parameter(PANEL, 1)
    largest_wave: float = parameter(0.2)

    def fit(
        self, sketch: Sketch, passed: NDArray[np.bool_], usable: NDArray[np.bool_], sex: NDArray
    ) -> dict[Kind, Baseline]:
        """Measure every `usable` sample against a fit to those that `passed`."""
        return fit_baselines(
            sketch, choose_panel(sketch.cohort, passed, self.panel), usable, sex, self.factors
        )

    def correct(self, sketch: Sketch, samples: Samples, runner: Runner) -> Correction:
        """Fit every probe, and write every sample's corrected log2 ratios."""
        cohort, layout, (baselines, passed, _) = sketch.cohort, sketch.layout, samples
        waviness = baselines[sketch.main].waviness
        step = runner.step("Correcting waves", cohort.fingerprint, self, waviness, layout.tile_height)
        correction = start_correction(step, sketch, samples, ProbeModel.of(step, layout))
        work = Corrector(cohort, choose_panel(cohort, passed, self.panel), self.largest_wave, correction)
        runner.map_blocks(work, layout.blocks(), step)
        return correction


def remove_offsets(sketch: Sketch, samples: Samples, runner: Runner) -> Correction:
    """Fit each probe's offset and noise, and leave the waves in."""
    waves, usable = CohortWaves(factors=0), np.isfinite(samples.baselines[sketch.main].noise)
    baselines = waves.fit(sketch, samples.passed, usable, samples.sex)
    # Probes respond unevenly to the level of X, which signal that is already centred no longer shows.
    for kind, each in baselines.items():
        each.terms[:, X_TERM] = samples.baselines[kind].terms[:, X_TERM]
    waveless = {kind: each.with_waves_left() for kind, each in baselines.items()}
    return replace(waves.correct(sketch, samples._replace(baselines=waveless), runner), baselines=baselines)


def with_offsets(study: Study) -> Study:
    """The study with the probes fitted, which mixtures need, if its correction has not done so."""
    earlier = study.correction
    if earlier.has_offsets:
        return study
    cohort = replace(study.cohort.with_log2(earlier.log2, earlier.step.folder.name), baf=None)
    sketch = Sketch(cohort, earlier.layout, study.runner)
    correction = remove_offsets(sketch, Samples(earlier.baselines, earlier.passed, study.sex), study.runner)
    return replace(study, correction=correction.with_waves_left())

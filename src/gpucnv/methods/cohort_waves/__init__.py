"""The default correction: what the cohort shares is fitted per probe, and the rest of a wave per sample."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind
from gpucnv.methods.cohort_waves.baselines import fit_baselines
from gpucnv.methods.cohort_waves.correcting import Corrector
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.model import FIRST_FACTOR, TERMS, Baseline, Correction, ProbeModel
from gpucnv.store.sketch import Sketch

_MOST_FACTORS = TERMS - FIRST_FACTOR


@dataclass(frozen=True)
class CohortWaves:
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

    factors: int = _MOST_FACTORS
    panel: int = 512
    largest_wave: float = 0.2

    def __post_init__(self) -> None:
        if not 0 <= self.factors <= _MOST_FACTORS:
            raise GpucnvError(f"factors is {self.factors}. Choose 0 to {_MOST_FACTORS}.")
        if self.panel < 1:
            raise GpucnvError(f"panel is {self.panel}. Choose 1 or more.")
        if not self.largest_wave >= 0:
            raise GpucnvError(f"largest_wave is {self.largest_wave}. Choose 0 or more.")

    def fit(
        self, sketch: Sketch, passed: NDArray[np.bool_], usable: NDArray[np.bool_], sex: NDArray
    ) -> dict[Kind, Baseline]:
        """Measure every `usable` sample against a fit to those that `passed`."""
        return fit_baselines(sketch, self._panel(sketch.cohort, passed), usable, sex, self.factors)

    def correct(
        self, sketch: Sketch, baselines: dict[Kind, Baseline], passed: NDArray[np.bool_], runner: Runner
    ) -> Correction:
        """Fit every probe, and write every sample's corrected log2 ratios."""
        cohort, layout = sketch.cohort, sketch.layout
        step = runner.step("Correcting waves", cohort.fingerprint, self, layout.tile_height)
        blocks = layout.blocks()
        n, height = cohort.n_probes, blocks[0].height
        probes = ProbeModel(
            step.array("coefficients", (n, TERMS), ("probe", "term"), np.float32, (height, TERMS)),
            step.array("noise", (n,), ("probe",), np.float32, (height,)),
            step.array("weight", (n,), ("probe",), np.float32, (height,)),
        )
        log2 = step.array("log2", cohort.signal.shape, ("probe", "sample"), np.float32, layout.chunks)
        correction = Correction(step, layout, sketch.depth, passed, baselines, probes, log2)
        work = Corrector(cohort, sketch.library, self._panel(cohort, passed), self.largest_wave, correction)
        runner.map_blocks(work, blocks, step)
        return correction

    def _panel(self, cohort: Cohort, passed: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Chosen by name, so that the order of the samples does not matter."""
        good = np.flatnonzero(passed)
        lots = [zlib.crc32(name.encode()) for name in cohort.samples["sample"].iloc[good]]
        return np.sort(good[np.argsort(lots)[: self.panel]])

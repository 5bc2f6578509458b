"""Log2 ratios against each sample's own level: the start of every correction that treats samples alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.methods.cohort_waves import remove_offsets
from gpucnv.methods.cohort_waves.spreads import sample_spreads
from gpucnv.methods.parameters import parameter
from gpucnv.methods.steps import Samples, Waves
from gpucnv.store.arrays import read_array
from gpucnv.store.blocks import Arrays, Runner, Step
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Block
from gpucnv.store.model import TERMS, Baseline, Correction, ProbeModel, weigh_replicates
from gpucnv.store.sketch import RUN, Sketch

# Samples are measured on so many of the sketch's probes, in runs.
_MEASURED_PROBES = 4096


@dataclass(frozen=True, kw_only=True)
class NoWaves(Waves):
    """Remove no waves. X and Y are still set against the level of the sample's sex.

    Parameters
    ----------
    centre
        Whether to subtract each sample's level on the autosomes.
    """

    name: ClassVar[str] = "none"
    centre: bool = parameter(True, paper=False)

    def correct(self, sketch: Sketch, samples: Samples, runner: Runner) -> Correction:
        if not self.centre:
            level = samples.baselines[sketch.main].centre
            shifted = {
                kind: replace(each, centre=each.centre - level) for kind, each in samples.baselines.items()
            }
            samples = samples._replace(baselines=shifted)
        step = runner.step("Centring", sketch.cohort.fingerprint, self, sketch.layout.tile_height)
        centred = Centred.prepare(sketch, samples, runner, step, sketch.layout.chunks[1])
        return centred.write_less(None, runner)


@dataclass(frozen=True)
class Centred:
    """Log2 ratios, which are `source` less the `centres`, and a `correction` still to be written."""

    source: zarr.Array
    centres: dict[Kind, NDArray]
    correction: Correction

    @classmethod
    def prepare(cls, sketch: Sketch, samples: Samples, runner: Runner, step: Step, chunk_width: int) -> Self:
        cohort, layout = sketch.cohort, sketch.layout
        log2 = step.array(
            "log2", cohort.signal.shape, ("probe", "sample"), np.float32, (layout.chunks[0], chunk_width)
        )
        if sketch.depth:
            # Reads become a ratio only against those that other samples have in the same bin.
            ratios = remove_offsets(sketch, samples, runner)
            centres = {kind: 0 * each.noise for kind, each in ratios.baselines.items()}
            return cls(ratios.log2, centres, replace(ratios, step=step, log2=log2))

        baselines = {kind: _without_fit(sketch, kind, each) for kind, each in samples.baselines.items()}
        probes = ProbeModel.of(step, layout)
        runner.map_blocks(partial(_all_alike, cohort, probes), layout.blocks(), step.part("probes"))
        correction = Correction(step, layout, False, sketch.library, samples.passed, baselines, probes, log2)
        return cls(
            cohort.signal,
            {kind: each.centre + 0 * each.noise for kind, each in baselines.items()},
            correction,
        )

    def read(self, rows: slice | NDArray, columns: slice) -> NDArray:
        """NaN where a sample is not called."""
        values = read_array(self.source, (rows, columns))
        index = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        centred = np.full_like(values, np.nan)
        for first, stop, kind in self.correction.layout.regions:
            part = slice(*np.searchsorted(index, [first, stop]))
            np.subtract(values[part], self.centres[kind][columns], out=centred[part])
        return centred

    def write_less(self, wave: Callable[[slice, slice], NDArray] | None, runner: Runner) -> Correction:
        """Finish the correction with a wave that is known at any rows and columns. Slow waves are left."""
        correction = self.correction
        runner.map_blocks(partial(self._write, wave), correction.layout.blocks(), correction.step)
        return correction.with_waves_left()

    def _write(self, wave: Callable[[slice, slice], NDArray] | None, block: Block) -> Arrays:
        for columns in block.layout.sample_tiles():
            values = self.read(block.rows, columns)
            self.correction.log2[block.rows, columns] = values - wave(block.rows, columns) if wave else values
        return {}


def _all_alike(cohort: Cohort, probes: ProbeModel, block: Block) -> Arrays:
    probes.coefficients[block.rows] = np.zeros((block.height, TERMS), np.float32)
    probes.noise[block.rows], probes.weight[block.rows] = 1, weigh_replicates(cohort, block)
    return {}


def _without_fit(sketch: Sketch, kind: Kind, baseline: Baseline) -> Baseline:
    """The samples' noise with the probes' offsets left in."""

    n = len(sketch.rows[kind])
    rows = np.flatnonzero(np.arange(n) // RUN % -(-n // _MEASURED_PROBES) == 0)

    def measure(columns: slice, values: NDArray) -> NDArray:
        return sample_spreads(values[rows] - baseline.centre[columns], np.ones(len(rows), np.float32))

    noise, waviness, drift = sketch.per_sample(kind, measure)
    noise = np.fmax(noise, baseline.noise) + 0 * baseline.noise
    return replace(baseline, noise=noise, waviness=waviness, drift=drift, prior_sd=0 * baseline.prior_sd)

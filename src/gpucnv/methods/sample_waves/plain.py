"""Log2 ratios against each sample's own level: the start of every correction that treats samples alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.scales import to_log2, working_signal
from gpucnv.methods.cohort_waves.spreads import sample_spreads
from gpucnv.methods.parameters import parameter
from gpucnv.methods.steps import Waves
from gpucnv.store.arrays import read_array
from gpucnv.store.blocks import Arrays, Runner, Step
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Block
from gpucnv.store.model import TERMS, Baseline, Correction, ProbeModel, weigh_replicates
from gpucnv.store.sketch import NO_READS, Sketch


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

    def correct(
        self, sketch: Sketch, baselines: dict[Kind, Baseline], passed: NDArray[np.bool_], runner: Runner
    ) -> Correction:
        if not self.centre:
            level = baselines[sketch.main].centre
            baselines = {kind: replace(each, centre=each.centre - level) for kind, each in baselines.items()}
        step = runner.step("Centring", sketch.cohort.fingerprint, self, sketch.layout.tile_height)
        centred = Centred.prepare(sketch, baselines, passed, runner, step, sketch.layout.chunks[1])
        return centred.write_less(None, runner)


@dataclass(frozen=True)
class Centred:
    """A cohort's centred log2 ratios, and a `correction` whose own are still to be written."""

    cohort: Cohort
    correction: Correction

    @classmethod
    def prepare(
        cls,
        sketch: Sketch,
        baselines: dict[Kind, Baseline],
        passed: NDArray[np.bool_],
        runner: Runner,
        step: Step,
        chunk_width: int,
    ) -> Self:
        """Describe the probes as all alike, and measure the samples' noise with the offsets left in."""
        cohort, layout = sketch.cohort, sketch.layout
        baselines = {kind: _without_fit(sketch, kind, each) for kind, each in baselines.items()}
        probes, chunks = ProbeModel.of(step, layout), (layout.chunks[0], chunk_width)
        log2 = step.array("log2", cohort.signal.shape, ("probe", "sample"), np.float32, chunks)
        correction = Correction(step, layout, sketch.depth, sketch.library, passed, baselines, probes, log2)
        centred = cls(cohort, correction)
        runner.map_blocks(centred._describe_probes, layout.blocks(), step.part("probes"))
        return centred

    def read(self, rows: slice | NDArray, columns: slice) -> NDArray:
        """NaN where a sample is not called, and where a bin is unmappable."""
        correction = self.correction
        values = self._working(rows, columns)
        index = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        centred = np.full_like(values, np.nan)
        for first, stop, kind in correction.layout.regions:
            baseline, part = correction.baselines[kind], slice(*np.searchsorted(index, [first, stop]))
            np.subtract(values[part], (baseline.centre + 0 * baseline.noise)[columns], out=centred[part])
        if correction.depth:
            centred += 0 * read_array(correction.probes.noise, rows)[:, None]
        return to_log2(centred, correction.depth)

    def write_less(self, wave: Callable[[slice, slice], NDArray] | None, runner: Runner) -> Correction:
        """Finish the correction with a wave that is known at any rows and columns. Slow waves are left."""
        correction = self.correction
        runner.map_blocks(partial(self._write, wave), correction.layout.blocks(), correction.step)
        baselines = {kind: each.with_waves_left() for kind, each in correction.baselines.items()}
        return replace(correction, baselines=baselines)

    def _write(self, wave: Callable[[slice, slice], NDArray] | None, block: Block) -> Arrays:
        for columns in block.layout.sample_tiles():
            values = self.read(block.rows, columns)
            self.correction.log2[block.rows, columns] = values - wave(block.rows, columns) if wave else values
        return {}

    def _working(self, rows: slice | NDArray, columns: slice) -> NDArray:
        raw = read_array(self.cohort.signal, (rows, columns))
        return working_signal(raw, self.correction.library[columns], self.correction.depth)

    def _describe_probes(self, block: Block) -> Arrays:
        correction, mappable = self.correction, np.full(block.height, not self.correction.depth)
        for columns in block.layout.sample_tiles() if correction.depth else []:
            mappable |= ((self._working(block.rows, columns) > NO_READS) & correction.passed[columns]).any(
                axis=1
            )
        stored = correction.probes
        stored.coefficients[block.rows] = np.zeros((block.height, TERMS), np.float32)
        stored.noise[block.rows] = np.where(mappable, 1, np.nan)
        stored.weight[block.rows] = weigh_replicates(self.cohort, block)
        return {}


def _without_fit(sketch: Sketch, kind: Kind, baseline: Baseline) -> Baseline:
    def measure(columns: slice, values: NDArray) -> NDArray:
        return sample_spreads(values - baseline.centre[columns], np.ones(len(values), np.float32))

    noise, waviness, drift = sketch.per_sample(kind, measure)
    noise = np.fmax(noise, baseline.noise) + 0 * baseline.noise
    return replace(baseline, noise=noise, waviness=waviness, drift=drift, prior_sd=0 * baseline.prior_sd)

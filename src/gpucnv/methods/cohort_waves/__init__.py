"""The default correction: what the cohort shares is fitted per probe, and the rest of a wave per sample."""

import zlib
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind
from gpucnv.genome.stretches import replicate_weights
from gpucnv.kernels.correction import corrected_log2
from gpucnv.methods.cohort_waves.baselines import fit_baselines
from gpucnv.methods.cohort_waves.probes import fit_probes
from gpucnv.store.blocks import Arrays, Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import HALO, Block, pad, padded_width
from gpucnv.store.model import FIRST_FACTOR, TERMS, Baseline, Correction, ProbeModel
from gpucnv.store.sketch import Sketch, working_signal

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
        n, height = cohort.n_probes, blocks[0].rows.stop
        probes = ProbeModel(
            step.array("coefficients", (n, TERMS), ("probe", "term"), np.float32, (height, TERMS)),
            step.array("noise", (n,), ("probe",), np.float32, (height,)),
            step.array("weight", (n,), ("probe",), np.float32, (height,)),
        )
        log2 = step.array("log2", cohort.signal.shape, ("probe", "sample"), np.float32, layout.chunks)
        correction = Correction(step, layout, sketch.depth, passed, baselines, probes, log2)
        work = partial(self._correct_block, cohort, sketch.library, self._panel(cohort, passed), correction)
        runner.map_blocks(work, blocks, step)
        return correction

    def _panel(self, cohort: Cohort, passed: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Chosen by name, so that the order of the samples does not matter."""
        good = np.flatnonzero(passed)
        lots = [zlib.crc32(name.encode()) for name in cohort.samples["sample"].iloc[good]]
        return np.sort(good[np.argsort(lots)[: self.panel]])

    def _correct_block(
        self, cohort: Cohort, library: NDArray, panel: NDArray, correction: Correction, block: Block
    ) -> Arrays:
        layout, depth, tiles = block.layout, correction.depth, list(block.tiles())
        height = block.rows.stop - block.rows.start

        def read(columns: slice | NDArray, width: int) -> NDArray:
            return working_signal(
                block.read(cohort.signal, columns, width), pad(library[columns], width), depth
            )

        whole = read(slice(None), layout.tile_width) if len(layout.sample_tiles()) == 1 else None
        width = padded_width(len(panel))
        of_panel = read(panel, width) if whole is None else pad(whole.take(panel, axis=1), width, axis=1)
        designs = {kind: baseline.design(panel) for kind, baseline in correction.baselines.items()}
        coefficients, noise = np.zeros((height, TERMS), np.float32), np.full(height, np.nan, np.float32)
        fits = []
        for tile in tiles:
            centred = tile.cut(of_panel) - pad(correction.baselines[tile.kind].centre[panel], width)
            fits.append(fit_probes(centred, designs[tile.kind], depth, len(centred)))
            for array, fitted in zip((coefficients, noise), fits[-1], strict=True):
                array[block.within(tile.rows)] = fitted[tile.own]

        for columns in layout.sample_tiles():
            values = read(columns, layout.tile_width) if whole is None else whole
            log2 = np.full((height, columns.stop - columns.start), np.nan, np.float32)
            for tile, fit in zip(tiles, fits, strict=True):
                baseline = correction.baselines[tile.kind]
                centre, *sample = (
                    layout.across(each, columns)
                    for each in (baseline.centre, baseline.terms, baseline.noise, baseline.waviness)
                )
                corrected = corrected_log2(
                    tile.cut(values) - centre, *fit, tile.stretch, *sample, self.largest_wave, depth
                )
                log2[block.within(tile.rows)] = np.asarray(corrected)[tile.own, : log2.shape[1]]
            correction.log2[block.rows, columns] = log2

        rows = np.arange(block.with_halo.start, block.with_halo.stop)
        weight = replicate_weights(layout.stretch(rows), block.read(cohort.start), block.read(cohort.end))
        for stored, values in zip(
            correction.probes, (coefficients, noise, weight[HALO:][:height]), strict=True
        ):
            stored[block.rows] = values
        return {}

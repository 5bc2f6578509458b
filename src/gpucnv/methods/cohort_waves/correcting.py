"""Correcting a block: fit its probes on the panel, then apply the fit to every sample."""

from dataclasses import dataclass

import jax
import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.correction import corrected_log2, less_centres
from gpucnv.kernels.scales import working_signal
from gpucnv.methods.cohort_waves.baselines import ProbeFit
from gpucnv.methods.cohort_waves.probes import fit_probes
from gpucnv.methods.steps import Samples
from gpucnv.store.blocks import Arrays, Step
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Block, Tile, pad, padded_width
from gpucnv.store.model import TERMS, Correction, ProbeModel, weigh_replicates
from gpucnv.store.sketch import Sketch


def start_correction(step: Step, sketch: Sketch, samples: Samples, probes: ProbeModel) -> Correction:
    """With the arrays that a `Corrector` fills."""
    layout, size = sketch.layout, sketch.layout.bin_probes
    log2 = step.array("log2", sketch.cohort.signal.shape, ("probe", "sample"), np.float32, layout.chunks)
    shape = -(-layout.n_probes // size), layout.n_samples
    chunks = -(-layout.blocks()[0].height // size), layout.chunks[1]
    bins = step.array("bins", shape, ("bin", "sample"), np.float32, chunks)
    fit = samples.passed, samples.baselines, probes
    return Correction(step, layout, sketch.depth, sketch.library, *fit, log2, has_offsets=True, bins=bins)


@dataclass(frozen=True)
class Corrector:
    """Fills in the arrays of `correction`, a block at a time. Only with a `panel` are probes fitted."""

    cohort: Cohort
    panel: NDArray[np.int64] | None
    largest_wave: float
    correction: Correction

    def __call__(self, block: Block) -> Arrays:
        layout, tiles = block.layout, list(block.tiles())
        if self.panel is None:
            fits, of_all = self._stored_fits(block, tiles), None
        else:
            # Where one tile holds all samples, it is read once and serves as the panel too.
            single = len(layout.sample_tiles()) == 1
            chosen = np.arange(layout.n_samples) if single else self.panel
            of_panel = self._centred(
                block, tiles, slice(None) if single else chosen, padded_width(len(chosen))
            )
            fitted = np.isin(chosen, self.panel)
            fits = [self._fit(*each, chosen, fitted) for each in zip(tiles, of_panel, strict=True)]
            self._store_probes(block, tiles, fits)
            of_all = of_panel if single else None

        assert self.correction.bins is not None
        size = layout.bin_probes
        for columns in layout.sample_tiles():
            centred = of_all or self._centred(block, tiles, columns, layout.tile_width)
            log2 = np.full((block.height, columns.stop - columns.start), np.nan, np.float32)
            bins = np.full((-(-block.height // size), log2.shape[1]), np.nan, np.float32)
            for tile, fit, values in zip(tiles, fits, centred, strict=True):
                corrected, means = (
                    each[:, : log2.shape[1]] for each in self._apply(tile, fit, values, columns)
                )
                log2[block.within(tile.rows)] = corrected[tile.own]
                own = _whole_bins(block.within(tile.rows), size)
                bins[own] = means[_whole_bins(tile.own, size)]
            self.correction.log2[block.rows, columns] = log2
            first = block.rows.start // size
            self.correction.bins[first : first + len(bins), columns] = bins
        return {}

    def _centred(
        self, block: Block, tiles: list[Tile], columns: slice | NDArray, width: int
    ) -> list[jax.Array]:
        """Each tile's values, which stay on the device from here on."""
        correction, raw = self.correction, block.read(self.cohort.signal, columns, width)
        values = working_signal(raw, pad(correction.library[columns], width), correction.depth)
        return [
            less_centres(
                values[tile.view], pad(correction.baselines[tile.kind].centre[columns], width), tile.stretch
            )
            for tile in tiles
        ]

    def _fit(
        self, tile: Tile, centred: jax.Array, samples: NDArray[np.int64], fitted: NDArray[np.bool_]
    ) -> ProbeFit:
        design = self.correction.baselines[tile.kind].design(samples, fitted)
        return fit_probes(centred, design, self.correction.depth, len(centred))

    def _stored_fits(self, block: Block, tiles: list[Tile]) -> list[ProbeFit]:
        stored = self.correction.probes
        coefficients = np.nan_to_num(block.read(stored.coefficients, slice(None), TERMS))
        noise = block.read(stored.noise)
        return [(coefficients[tile.view], tile.cut(noise)) for tile in tiles]

    def _apply(self, tile: Tile, fit: ProbeFit, centred: jax.Array, columns: slice) -> list[NDArray]:
        baseline = self.correction.baselines[tile.kind]
        per_sample = baseline.terms, baseline.noise, baseline.waviness
        rest = (self.correction.layout.across(each, columns) for each in per_sample)
        fixed = self.largest_wave, self.correction.depth, self.correction.layout.bin_probes
        return list(map(np.asarray, corrected_log2(centred, *fit, tile.stretch, *rest, *fixed)))

    def _store_probes(self, block: Block, tiles: list[Tile], fits: list[ProbeFit]) -> None:
        coefficients = np.zeros((block.height, TERMS), np.float32)
        noise = np.full(block.height, np.nan, np.float32)
        for tile, fit in zip(tiles, fits, strict=True):
            rows = block.within(tile.rows)
            coefficients[rows], noise[rows] = fit[0][tile.own], fit[1][tile.own]

        stored = self.correction.probes
        stored.coefficients[block.rows], stored.noise[block.rows] = coefficients, noise
        stored.weight[block.rows] = weigh_replicates(self.cohort, block)


def _whole_bins(rows: slice, size: int) -> slice:
    return slice(-(-rows.start // size), rows.stop // size)

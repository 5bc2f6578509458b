"""Correcting a block: fit its probes on the panel, then apply the fit to every sample."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.correction import corrected_log2
from gpucnv.kernels.scales import working_signal
from gpucnv.methods.cohort_waves.probes import fit_probes
from gpucnv.store.blocks import Arrays
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Block, Tile, pad, padded_width
from gpucnv.store.model import TERMS, Correction, weigh_replicates

ProbeFit = tuple[NDArray, NDArray]


@dataclass(frozen=True)
class Corrector:
    """Fills in the arrays of `correction`, a block at a time."""

    cohort: Cohort
    panel: NDArray[np.int64]
    largest_wave: float
    correction: Correction

    def __call__(self, block: Block) -> Arrays:
        layout, tiles = block.layout, list(block.tiles())
        # Where one tile holds all samples, it is read once and serves as the panel too.
        single = len(layout.sample_tiles()) == 1
        chosen = np.arange(layout.n_samples) if single else self.panel
        of_panel = self._read(block, slice(None) if single else chosen, padded_width(len(chosen)))
        fits = [self._fit(tile, of_panel, chosen) for tile in tiles]
        self._store_probes(block, tiles, fits)

        for columns in layout.sample_tiles():
            values = of_panel if single else self._read(block, columns, layout.tile_width)
            log2 = np.full((block.height, columns.stop - columns.start), np.nan, np.float32)
            for tile, fit in zip(tiles, fits, strict=True):
                log2[block.within(tile.rows)] = self._apply(tile, fit, values, columns)[
                    tile.own, : log2.shape[1]
                ]
            self.correction.log2[block.rows, columns] = log2
        return {}

    def _read(self, block: Block, columns: slice | NDArray, width: int) -> NDArray:
        raw = block.read(self.cohort.signal, columns, width)
        return working_signal(raw, pad(self.correction.library[columns], width), self.correction.depth)

    def _fit(self, tile: Tile, values: NDArray, samples: NDArray[np.int64]) -> ProbeFit:
        baseline = self.correction.baselines[tile.kind]
        centred = tile.cut(values) - pad(baseline.centre[samples], values.shape[1])
        design = baseline.design(samples, np.isin(samples, self.panel))
        return fit_probes(centred, design, self.correction.depth, len(centred))

    def _apply(self, tile: Tile, fit: ProbeFit, values: NDArray, columns: slice) -> NDArray:
        baseline = self.correction.baselines[tile.kind]
        per_sample = baseline.centre, baseline.terms, baseline.noise, baseline.waviness
        centre, *rest = (self.correction.layout.across(each, columns) for each in per_sample)
        centred = tile.cut(values) - centre
        return np.asarray(
            corrected_log2(centred, *fit, tile.stretch, *rest, self.largest_wave, self.correction.depth)
        )

    def _store_probes(self, block: Block, tiles: list[Tile], fits: list[ProbeFit]) -> None:
        coefficients = np.zeros((block.height, TERMS), np.float32)
        noise = np.full(block.height, np.nan, np.float32)
        for tile, fit in zip(tiles, fits, strict=True):
            rows = block.within(tile.rows)
            coefficients[rows], noise[rows] = fit[0][tile.own], fit[1][tile.own]

        stored = self.correction.probes
        stored.coefficients[block.rows], stored.noise[block.rows] = coefficients, noise
        stored.weight[block.rows] = weigh_replicates(self.cohort, block)

"""The wave correction of Marioni et al. (2007): a masked loess of each sample and chromosome."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpucnv.formats.bed import read_bed
from gpucnv.genome.intervals import merge_rows
from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.loess import tile_for
from gpucnv.kernels.masked_waves import Limits, masked_wave
from gpucnv.methods.parameters import parameter
from gpucnv.methods.sample_waves.plain import Centred
from gpucnv.methods.steps import Samples, Waves
from gpucnv.store.blocks import Arrays, Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import pad, padded_length
from gpucnv.store.model import Correction
from gpucnv.store.sketch import Sketch
from gpucnv.store.strips import Strip, make_strips, sample_batches, write_seams

_PUBLISHED_WINDOW, _WIDEST_WINDOW = 50, 100_000
# A run is an event if it stays beyond this many SDs of the sample's waves, or beyond these log2 ratios.
_EVENT_WAVE_SDS, _EVENT_LEVELS = 2.0, (0.12, 0.18)
# It must outdo a wave's bumps, of this many SDs for this share of a window, and noise by these log odds.
_BUMP_SDS, _BUMP_WINDOWS, _NOISE_ODDS = 3.5, 0.7, 12


@dataclass(frozen=True, kw_only=True)
class Loess(Waves):
    """Subtract a robust loess of each sample and chromosome, fitted without the likely CNVs.

    Parameters
    ----------
    window
        In probes. None takes as many as span `window_bp`, and at least 50.
    window_bp
        The window in base pairs, at the array's usual density.
    cutoff
        Values further than this from the sample's level are masked.
    cutoff_sds
        The cutoff is at least this many noise SDs.
    protect
        Whether to mask long events that a first segmentation finds.
    pad
        Whether to pad both ends with a window of quiet values, which keeps the fit level there.
    known
        A BED of known CNVs. Those of two or more probes are masked.
    """

    name: ClassVar[str] = "loess"
    strip_bytes: ClassVar[int] = 32
    window: int | None = parameter(None, 10, _WIDEST_WINDOW, paper=_PUBLISHED_WINDOW)
    window_bp: int = parameter(1_000_000, 1)
    cutoff: float = parameter(0.3, 0.01)
    cutoff_sds: float = parameter(3.0, paper=0.0)
    protect: bool = parameter(True, paper=False)
    pad: bool = True
    known: Path | str | None = None

    def correct(self, sketch: Sketch, samples: Samples, runner: Runner) -> Correction:
        cohort, layout = sketch.cohort, sketch.layout
        window = self.window or int(np.clip(self.window_bp / layout.pitch, _PUBLISHED_WINDOW, _WIDEST_WINDOW))
        known, strips = self._known(cohort), make_strips(layout)
        step = runner.step("Fitting waves", cohort.fingerprint, self, known, layout.tile_height)
        centred = Centred.prepare(sketch, samples, runner, step, strips[0].columns.stop)
        written = runner.map_blocks(partial(self._correct_strip, centred, known, window), strips, step)
        write_seams(centred.correction.log2, strips, written)
        return centred.correction

    def _known(self, cohort: Cohort) -> NDArray[np.bool_]:
        known = np.zeros(cohort.n_probes, bool)
        if self.known is not None:
            first, stop = cohort.row_ranges(read_bed(Path(self.known), cohort))
            for low, high in merge_rows(np.c_[first, stop][stop - first > 1]):
                known[low:high] = True
        return known

    def _correct_strip(self, centred: Centred, known: NDArray, window: int, strip: Strip) -> Arrays:
        correction, log2 = centred.correction, centred.read(strip.rows, strip.columns)
        for (first, stop, kind), values in strip.each(log2):
            limits = Limits(*(each[strip.columns] for each in self._limits(correction, kind, window)))
            self._subtract_waves(values, limits, known[first:stop], window, correction.layout.kernel_values)
        return strip.write(correction.log2, log2)

    def _limits(self, correction: Correction, kind: Kind, window: int) -> Limits:
        noise, waviness = np.nan_to_num(correction.baselines[kind].noise), correction.main.waviness
        level = np.clip(_EVENT_WAVE_SDS * waviness, *_EVENT_LEVELS)
        bump = np.maximum(_BUMP_SDS * waviness - level, 0) * _BUMP_WINDOWS * window
        cutoff = np.maximum(self.cutoff, self.cutoff_sds * noise)
        return Limits(cutoff, level, bump + _NOISE_ODDS * noise**2 / (2 * level))

    def _subtract_waves(
        self, values: NDArray, limits: Limits, known: NDArray, window: int, budget: int
    ) -> None:
        """From one chromosome's (probes, samples) values, in place."""
        window = min(window, max(len(values), _PUBLISHED_WINDOW))
        margin, tile = window * self.pad, tile_for(window)
        own, n = slice(margin, margin + len(values)), len(values) + 2 * margin
        length = padded_length(max(n, 2 * tile))
        draws = np.full(length, np.nan, np.float32)
        draws[:margin], draws[own.stop : n] = np.random.default_rng(0).standard_normal((2, margin))
        masked = np.pad(known, (margin, length - own.stop))

        for columns, batch in sample_batches(values, length, budget, margin):
            some = Limits(*(pad(each[columns], len(batch), fill=1) for each in limits))
            wave = masked_wave(batch, some, masked, draws, n, window, tile, self.protect)
            values[:, columns] -= np.asarray(wave)[: columns.stop - columns.start, own].T

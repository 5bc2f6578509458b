"""Regression of each sample on the probes' GC content."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.gc import read_gc
from gpucnv.formats.probes import MIN_SHARED
from gpucnv.kernels.regression import fit_rows, make_design
from gpucnv.kernels.spread import quantile
from gpucnv.methods.parameters import parameter
from gpucnv.methods.sample_waves.plain import Centred
from gpucnv.methods.steps import Samples, Waves
from gpucnv.store.arrays import read_array
from gpucnv.store.blocks import Runner, in_batches, in_threads
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import pad
from gpucnv.store.model import Correction
from gpucnv.store.sketch import Sketch

_FITTED_PROBES, _SAMPLES_AT_ONCE = 1 << 14, 16
# A polynomial runs wild beyond its data, so the most extreme probes count as less so.
_FURTHEST_SDS = 4


@dataclass(frozen=True, kw_only=True)
class GCWaves(Waves):
    """Subtract each sample's robust regression on GC content. No event is too long to survive this.

    Parameters
    ----------
    model
        A PennCNV gcmodel, or any table of probes with a GC column. None takes the GC that was read
        with the cohort.
    degree
        Of the polynomial in GC.
    """

    name: ClassVar[str] = "gc"
    probe_bytes: ClassVar[int] = 20
    model: Path | str | None = None
    degree: int = parameter(2, 1, 4, paper=1)

    def correct(self, sketch: Sketch, samples: Samples, runner: Runner) -> Correction:
        cohort, layout = sketch.cohort, sketch.layout
        gc = _standardised(self._gc(cohort))
        step = runner.step("Regressing on GC", cohort.fingerprint, self, gc, layout.tile_height)
        centred = Centred.prepare(sketch, samples, runner, step, layout.chunks[1])

        is_known = np.zeros(len(gc), bool)
        for first, stop, kind in layout.regions:
            is_known[first:stop] = ~np.isnan(gc[first:stop]) & (kind == sketch.main)
        known = np.flatnonzero(is_known)
        rows = known[:: max(1, -(-len(known) // _FITTED_PROBES))]
        terms = pad(_powers(gc[rows], self.degree), _FITTED_PROBES, fill=0)
        noise = pad(np.full(len(rows), quantile(centred.correction.main.noise)), _FITTED_PROBES)
        design = make_design(terms, noise, np.ones(self.degree + 1))

        def fit(columns: slice) -> NDArray:
            values = pad(centred.read(rows, columns).T, _FITTED_PROBES, axis=1)
            return in_batches(fit_rows, _SAMPLES_AT_ONCE, (values,), design)[0]

        coefficients = np.concatenate(list(in_threads(fit, layout.sample_tiles())))
        return centred.write_less(partial(_wave, gc, coefficients), runner)

    def _gc(self, cohort: Cohort) -> NDArray:
        if self.model is not None:
            return read_gc(Path(self.model), cohort)
        if cohort.gc is None:
            raise GpucnvError(
                "The probes have no GC content. Give a probe map with a GC column with --probes MAP, or a "
                "PennCNV gcmodel with --set gc.model=FILE; --waves loess needs neither."
            )
        return read_array(cohort.gc)


def _standardised(gc: NDArray) -> NDArray:
    """So that percentages and fractions give the same fit."""
    known = np.isfinite(gc)
    if known.mean() < MIN_SHARED:
        raise GpucnvError(
            f"Only {known.sum():,} of {len(gc):,} probes have a GC content. Check the GC column."
        )
    gc = np.where(known, gc, np.nan)
    # One mistyped value must not set the scale.
    low, high = quantile(gc, [0.01, 0.99])
    if low == high:
        raise GpucnvError("The GC content is the same at every probe. Check the GC column.")
    gc = np.clip(gc, 2 * low - high, 2 * high - low)
    return np.clip((gc - np.nanmean(gc)) / np.nanstd(gc), -_FURTHEST_SDS, _FURTHEST_SDS)


def _powers(gc: NDArray, degree: int) -> NDArray:
    return np.vander(np.nan_to_num(gc), degree + 1, increasing=True).astype(np.float32)


def _wave(gc: NDArray, coefficients: NDArray, rows: slice, columns: slice) -> NDArray:
    """A probe of unknown GC is taken to have the mean."""
    return np.einsum(
        "pt,ts->ps", _powers(gc[rows], coefficients.shape[1] - 1), coefficients[columns].T.copy()
    )

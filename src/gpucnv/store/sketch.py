"""A few thousand probes of each kind, spread over the genome, from which samples are measured."""

from collections.abc import Callable
from functools import partial

import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.intervals import expand_ranges
from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.scales import ROOT, working_signal
from gpucnv.kernels.spread import mean, quantile
from gpucnv.store.arrays import evenly, read_array, read_rows
from gpucnv.store.blocks import Arrays, Runner, in_threads
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Layout

# A bin is unmappable if no sample reaches this share of its usual depth there.
_LEAST_DEPTH = 0.04
NO_READS = ROOT * (_LEAST_DEPTH**0.5 - 1)
# Whole runs of neighbours, since waves show only there.
RUN = 256
_RUNS = {Kind.AUTOSOME: 32, Kind.X: 8, Kind.Y: 4, Kind.PAR: 4}
MOST_SKETCHED = RUN * sum(_RUNS.values())


class Sketch:
    """The chosen `rows` of each kind that the cohort has, on the working scale.

    `main` is the kind that samples are judged on, and `library` each sample's usual depth: its mean
    times `depth_scale`. An earlier cohort's scale may be `known`, with its probes' noise.
    """

    def __init__(
        self, cohort: Cohort, layout: Layout, runner: Runner, known: tuple[float, zarr.Array] | None = None
    ) -> None:
        self.cohort, self.layout, self.depth = cohort, layout, cohort.signal_kind == "depth"
        self.rows = {kind: rows for kind in _RUNS if len(rows := _spread_rows(cohort, kind))}
        if not self.rows:
            raise GpucnvError("The cohort has mitochondrial probes only, and those are never called.")
        self.main = next(iter(self.rows))
        self.library = np.ones(cohort.n_samples, np.float32)
        # The runs lie in many chunks, so they are copied out once.
        step = runner.step("Sketching", cohort.fingerprint, layout.chunks)
        self._copied = runner.map_blocks(partial(_copy, cohort, self.rows), layout.sample_tiles(), step)
        self._chosen: dict[Kind, tuple[NDArray, NDArray]] = {}
        self._mappable: dict[Kind, NDArray] = {}
        self.depth_scale = 1.0
        if self.depth and known:
            self.depth_scale, noise = known
            self._mappable = {
                kind: np.isfinite(read_array(noise, rows))[:, None] for kind, rows in self.rows.items()
            }
            self.library = self._mean_depths() * np.float32(self.depth_scale)
        elif self.depth:
            self._weigh_libraries()

    def per_sample(self, kind: Kind, measure: Callable[[slice, NDArray], NDArray]) -> NDArray:
        """Join what `measure` makes of each sample tile's columns and (rows, samples) values."""

        def of_tile(columns: slice) -> NDArray:
            return measure(
                columns, working_signal(self._raw(kind, columns), self.library[columns], self.depth)
            )

        return np.concatenate(list(in_threads(of_tile, self.layout.sample_tiles())), axis=-1)

    def per_sample_baf(self, kind: Kind, measure: Callable[[NDArray], NDArray]) -> NDArray:
        """Join what `measure` makes of each sample tile's BAF. Without any, it sees one row of NaN."""

        def of_tile(columns: slice) -> NDArray:
            if self.cohort.baf is None:
                return measure(np.full((1, columns.stop - columns.start), np.nan, np.float32))
            return measure(self._read(f"{kind}_baf", columns))

        return np.concatenate(list(in_threads(of_tile, self.layout.sample_tiles())), axis=-1)

    def of_samples(self, kind: Kind, chosen: NDArray[np.int64]) -> NDArray:
        """The values of some samples, in the cohort's order."""
        if kind not in self._chosen or not np.array_equal(self._chosen[kind][0], chosen):
            wanted = np.isin(np.arange(self.cohort.n_samples), chosen)
            values = self.per_sample(kind, lambda columns, values: values.compress(wanted[columns], axis=1))
            self._chosen[kind] = chosen, values
        return self._chosen[kind][1]

    def _read(self, name: str, columns: slice) -> NDArray:
        return self._copied.of_block(columns.start // self.layout.chunks[1], name)

    def _raw(self, kind: Kind, columns: slice) -> NDArray:
        values = self._read(kind, columns)
        return np.where(self._mappable[kind], values, np.nan) if kind in self._mappable else values

    def _weigh_libraries(self) -> None:
        """Empty bins would pass for a sample's usual depth, so they are found first and left out."""
        for _ in range(2):
            self.library = self._mean_depths()
            for kind in self.rows:
                best = self.per_sample(kind, lambda _, values: (values > NO_READS).any(axis=1, keepdims=True))
                self._mappable[kind] = best.max(axis=1, keepdims=True)
        # Means compare samples best, but the scale must put the median bin at zero.
        middle = quantile(self.per_sample(self.main, lambda _, values: quantile(values)))
        self.depth_scale = float(np.fmax(1 + middle / ROOT, 0.1) ** 2)
        self.library *= self.depth_scale

    def _mean_depths(self) -> NDArray:
        return np.concatenate(
            [_usual_depth(self._raw(self.main, each)) for each in self.layout.sample_tiles()]
        )


def _copy(cohort: Cohort, rows: dict[Kind, NDArray], columns: slice) -> Arrays:
    arrays = {"": cohort.signal, "_baf": cohort.baf}
    return {
        f"{kind}{name}": read_rows(array, own, columns)
        for kind, own in rows.items()
        for name, array in arrays.items()
        if array is not None
    }


def _spread_rows(cohort: Cohort, kind: Kind) -> NDArray[np.int64]:
    regions = [region for region in cohort.regions if region.kind == kind]
    runs = [(row, min(row + RUN, stop)) for first, stop, _ in regions for row in range(first, stop, RUN)]
    rows = expand_ranges(*evenly(np.array(runs, np.int64).reshape(-1, 2), _RUNS[kind]).T)[1]
    # Replicates share their noise, so the step from one to the next would understate it.
    places = [read_array(cohort.start, rows), read_array(cohort.end, rows), rows - np.arange(len(rows))]
    return rows[np.diff(places, prepend=-1).any(axis=0)]


def _usual_depth(depth: NDArray) -> NDArray:
    """Each sample's mean depth where it has reads, with pile-ups clipped; NaN if it has none."""
    covered = np.where(depth > 0, depth, np.nan)
    return mean(np.minimum(covered, quantile(covered, 0.95)))

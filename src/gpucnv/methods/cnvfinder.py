"""CNVfinder (Fiegler et al. 2006): thresholds on each sample and chromosome."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.kernels.spread import quantile
from gpucnv.kernels.thresholds import ONE_SD, in_noise_units
from gpucnv.methods.grading import PublishedCaller
from gpucnv.methods.parameters import parameter
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.series import Series
from gpucnv.methods.steps import Called, Study, intervals_table
from gpucnv.store.blocks import Arrays
from gpucnv.store.layout import pad, padded_length
from gpucnv.store.strips import Strip, make_strips, sample_batches

_LEAST_NOISE = 1e-6


@dataclass(frozen=True, kw_only=True)
class CNVfinder(PublishedCaller):
    """Call runs of probes beyond multiples of SDe, the 68.2th percentile of a chromosome's absolute ratios.

    Parameters
    ----------
    single
        One probe beyond this many SDe starts a call.
    pair
        So do two neighbours beyond this many.
    extend
        A call extends over neighbours beyond this many.
    join
        Two calls join across one probe beyond this many.
    noise_ratio
        A chromosome's SDe stays within this factor of the genome's, so that a long event cannot hide
        in the noise that it makes. None sets no bound.
    """

    name: ClassVar[str] = "cnvfinder"
    strip_bytes: ClassVar[int] = 24
    single: float = parameter(6.0, 1)
    pair: float = parameter(4.0, 1)
    extend: float = parameter(3.0, 1)
    join: float = parameter(1.0)
    noise_ratio: float | None = parameter(1.1, 1, paper=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extend > min(self.single, self.pair):
            raise GpucnvError(
                f"cnvfinder.extend is {self.extend:g}, more than it takes to start a call. "
                f"Choose 1 to {min(self.single, self.pair):g}, or raise single and pair."
            )

    def call(self, study: Study) -> Called:
        ratios = Ratios.of(study.correction, study.runner)
        step = study.runner.step("Thresholding", study.correction.step, self)
        bounds = np.tile(np.array([[0], [np.inf]], np.float32), study.cohort.n_samples)
        if self.noise_ratio is not None:
            genome = ratios.per_sample(lambda values: quantile(np.abs(values), ONE_SD))
            bounds = np.stack([genome / self.noise_ratio, genome * self.noise_ratio])
        work = partial(self._call_strip, ratios, np.maximum(bounds, _LEAST_NOISE))
        found = study.runner.map_blocks(work, make_strips(study.correction.layout), step)
        return self.grade(found.table("calls"), ratios, study)

    def _call_strip(self, ratios: Ratios, bounds: NDArray, strip: Strip) -> Arrays:
        calls, budget = [], ratios.correction.layout.kernel_values
        for chromosome, values in strip.each(ratios.read(strip.rows, strip.columns)):
            for columns, batch in sample_batches(values, padded_length(len(values)), budget):
                least, most = pad(bounds[:, strip.columns][:, columns], len(batch), axis=1)
                z = np.asarray(in_noise_units(batch, least, most))[:, : len(values)]
                origin = strip.columns.start + columns.start, chromosome.first, chromosome.first, 0, 0
                calls.append(self._runs(Series.of([z.T])) + origin)
        return {"calls": intervals_table(np.concatenate(calls))}

    def _runs(self, z: Series) -> NDArray:
        """Rows of ``sample first stop direction score``, from multiples of SDe."""
        found = []
        for direction in (-1, 1):
            first, last, peak = self._one_way(direction * z.flat)
            sample = z.first.searchsorted(first, "right") - 1
            first, last = (z.row(sample, at - z.first[sample]) for at in (first, last))
            found.append(np.c_[sample, first, last + 1, np.full(len(first), direction), peak])
        return np.concatenate(found)

    def _one_way(self, z: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Each call's first and last place, and its highest value."""
        at = np.flatnonzero(z > self.extend)
        run = np.cumsum(np.diff(at, prepend=-2) > 1)
        seed = (z[at] > self.single) | (np.minimum(z[at], z[at + 1]) > self.pair)
        at = at[np.bincount(run, seed)[run] > 0]
        step = np.diff(at, prepend=-3)
        starts = np.flatnonzero((step > 2) | ((step == 2) & (z[at - 1] <= self.join)))
        return at[starts], np.maximum.reduceat(at, starts), np.maximum.reduceat(z[at], starts)

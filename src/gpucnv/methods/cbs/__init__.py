"""Circular binary segmentation (Olshen et al. 2004; Venkatraman and Olshen 2007), as DNAcopy decides it."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpucnv.methods.cbs.significance import Judge
from gpucnv.methods.cbs.smoothing import smooth_outliers, trimmed_sd
from gpucnv.methods.cbs.splitting import split_series
from gpucnv.methods.cbs.undoing import median, undo_cuts
from gpucnv.methods.grading import PublishedCaller
from gpucnv.methods.parameters import parameter
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.series import SampleSeries, Series
from gpucnv.methods.steps import Called, Study
from gpucnv.store.blocks import Arrays
from gpucnv.store.strips import Strip, make_strips


@dataclass(frozen=True, kw_only=True)
class CBS(PublishedCaller):
    """Cut each sample's chromosomes into segments of one level, and call those that are off centre.

    Parameters
    ----------
    alpha
        The significance level of a cut.
    min_width
        The fewest probes in a changed segment.
    smooth
        Whether to pull single outliers in first, as DNAcopy's smooth.CNA does.
    undo_sd
        Undo a cut between medians that are closer than this many noise SDs, as sdundo does. 0 undoes none.
    least_shift
        A cut between segments long enough to show this log2 difference is never undone, and a segment
        this far off centre is a call. None always undoes, and calls what is one noise SD off centre.
    """

    name: ClassVar[str] = "cbs"
    strip_bytes: ClassVar[int] = 40
    long_probes: int | None = parameter(None, 10)
    alpha: float = parameter(0.01, 0.00001, 0.5)
    min_width: int = parameter(2, 2, 5)
    smooth: bool = True
    undo_sd: float = parameter(2.0)
    least_shift: float | None = parameter(0.15, 0.01, paper=None)

    def call(self, study: Study) -> Called:
        ratios = Ratios.of(study.correction, study.runner)
        step = study.runner.step("Segmenting", study.correction.step, self)
        centre, raw_sd, sd = ratios.per_sample(self._measure)
        work = partial(self._segment_strip, ratios, raw_sd, sd)
        segments = study.runner.map_blocks(work, make_strips(study.correction.layout), step).table("segments")

        shift, noise = segments["median"] - centre[segments["sample"]], sd[segments["sample"]]
        score = shift.abs() / np.maximum(noise, 1e-6) * np.sqrt(segments["probes"])
        found = segments.assign(direction=np.where(shift < 0, -1, 1), score=score)
        called = self.grade(found[shift.abs() > (self.least_shift or noise)], ratios, study)
        return replace(called, tables={"cbs.segments": study.by_sample(segments).round(4)})

    def _measure(self, values: NDArray) -> NDArray:
        """Each sample's median, and its noise before and after smoothing."""
        series = Series.of([values])
        centre, raw_sd = (np.array(list(map(measure, series))) for measure in (median, trimmed_sd))
        if self.smooth:
            smooth_outliers(series, raw_sd)
        return np.array([centre, raw_sd, list(map(trimmed_sd, series))])

    def _segment_strip(self, ratios: Ratios, raw_sd: NDArray, sd: NDArray, strip: Strip) -> Arrays:
        series = SampleSeries.of_strip(strip, ratios.read(strip.rows, strip.columns))
        if self.smooth:
            smooth_outliers(series, raw_sd[series.sample])
        cuts = split_series(series, Judge(self.alpha, self.min_width), ratios.correction.layout.kernel_values)

        kept = []
        for values, own_cuts, at, sample in zip(series, cuts, series.first, series.sample, strict=True):
            segments = undo_cuts(values, own_cuts, sd[sample], self.undo_sd, self.least_shift)
            kept += [
                (at + low, at + high, values[low:high].mean(dtype=float), level)
                for low, high, level in segments
            ]
        found = np.reshape(kept, (-1, 4)).T
        first, stop = found[:2].astype(int)
        return {
            "segments": series.table(first, stop).assign(probes=stop - first, mean=found[2], median=found[3])
        }

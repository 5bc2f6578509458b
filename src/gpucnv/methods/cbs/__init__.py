"""Circular binary segmentation (Olshen et al. 2004; Venkatraman and Olshen 2007), as DNAcopy decides it."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.methods.cbs.significance import Judge
from gpucnv.methods.cbs.smoothing import smooth_outliers, trimmed_sd
from gpucnv.methods.cbs.splitting import split_series
from gpucnv.methods.cbs.undoing import undo_cuts
from gpucnv.methods.grading import PublishedCaller
from gpucnv.methods.parameters import parameter
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.steps import Called, Study
from gpucnv.store.blocks import Arrays
from gpucnv.store.strips import Strip, make_strips

_SEGMENT = np.dtype(
    [(name, int) for name in ("sample", "first", "stop", "probes")] + [("mean", float), ("median", float)]
)


@dataclass(frozen=True, kw_only=True)
class CBS(PublishedCaller):
    """Cut each sample's chromosomes into segments of one level, and call those that are off centre.

    Parameters
    ----------
    alpha
        The significance level of a cut.
    permutations
        The most permutations of a piece of up to 200 probes. Longer pieces need none.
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
    alpha: float = parameter(0.01, 0.00001, 0.5)
    permutations: int = parameter(10_000, 100, 1_000_000)
    min_width: int = parameter(2, 2, 5)
    smooth: bool = True
    undo_sd: float = parameter(2.0)
    least_shift: float | None = parameter(0.15, 0.01, paper=None)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha * self.permutations < 1:
            raise GpucnvError(
                f"{self.permutations:,} permutations cannot show a p-value of {self.alpha:g}. "
                f"Set cbs.permutations to {int(np.ceil(1 / self.alpha)):,} or more."
            )

    def call(self, study: Study) -> Called:
        ratios, step = Ratios.of(study), study.runner.step("Segmenting", study.correction.step, self)
        centre, raw_sd, sd = ratios.per_sample(self._measure)
        work = partial(self._segment_strip, ratios, raw_sd, sd)
        segments = study.runner.map_blocks(work, make_strips(study.correction.layout), step).table("segments")

        shift, noise = segments["median"] - centre[segments["sample"]], sd[segments["sample"]]
        score = shift.abs() / np.maximum(noise, 1e-6) * np.sqrt(segments["probes"])
        found = segments.assign(direction=np.where(shift < 0, -1, 1), score=score)
        called = self.grade(found[shift.abs() > (self.least_shift or noise)], ratios, study)
        return replace(called, tables={"cbs.segments": _table(segments, study)})

    def _measure(self, values: NDArray) -> NDArray:
        """Each sample's median, and its noise before and after smoothing."""
        series = [column[~np.isnan(column)] for column in np.ascontiguousarray(values.T)]
        centre = [np.median(each) if len(each) else np.nan for each in series]
        raw_sd = np.array([trimmed_sd(each) for each in series])
        sd = [trimmed_sd(each) for each in smooth_outliers(series, raw_sd)] if self.smooth else raw_sd
        return np.array([centre, raw_sd, sd])

    def _segment_strip(self, ratios: Ratios, raw_sd: NDArray, sd: NDArray, strip: Strip) -> Arrays:
        places, series = [], []
        for chromosome, values in strip.each(ratios.read(strip.rows, strip.columns)):
            for sample, column in enumerate(np.ascontiguousarray(values.T), strip.columns.start):
                if not (missing := np.isnan(column)).all():
                    places.append(
                        (sample, chromosome.first, np.flatnonzero(missing) - np.arange(missing.sum()))
                    )
                    series.append(column[~missing])
        if self.smooth:
            series = smooth_outliers(series, raw_sd[[sample for sample, *_ in places]])
        judge = Judge(self.alpha, self.permutations, self.min_width)
        cuts = split_series(series, judge, ratios.correction.layout.kernel_values)

        segments = []
        for (sample, origin, present_before), values, edges in zip(places, series, cuts, strict=True):
            edges, medians = undo_cuts(values, edges, sd[sample], self.undo_sd, self.least_shift)
            for (low, high), median in zip(pairwise(edges), medians, strict=True):
                first, last = (
                    origin + at + present_before.searchsorted(at, "right") for at in (low, high - 1)
                )
                segments.append(
                    (sample, first, last + 1, high - low, values[low:high].mean(dtype=float), median)
                )
        return {"segments": np.array(segments, _SEGMENT)}


def _table(segments: pd.DataFrame, study: Study) -> pd.DataFrame:
    table = study.cohort.locate(segments.sort_values(["sample", "first"], ignore_index=True))
    table["sample"] = study.cohort.samples["sample"].array[table["sample"].to_numpy()]
    return table[["sample", "chrom", "start", "end", "probes", "mean", "median"]].round(4)

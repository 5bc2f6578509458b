"""MGVD (Park et al. 2011): cut all samples at shared breakpoints, and find segments of several levels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from gpucnv.errors import GpucnvError
from gpucnv.formats.bed import read_bed
from gpucnv.genome.intervals import overlapping_rows as overlapping_rows
from gpucnv.kernels.spread import quantile as quantile
from gpucnv.methods.grading import PublishedCaller
from gpucnv.methods.mgvd import scoring as scoring
from gpucnv.methods.mgvd.clustering import Segments as Segments
from gpucnv.methods.mgvd.clustering import cluster_segments as cluster_segments
from gpucnv.methods.mgvd.cutting import Evidence as Evidence
from gpucnv.methods.mgvd.cutting import column_cuts as column_cuts
from gpucnv.methods.mgvd.cutting import step_cuts as step_cuts
from gpucnv.methods.mgvd.search import Search
from gpucnv.methods.mgvd.zones import described
from gpucnv.methods.parameters import parameter
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.regions import Reciprocal
from gpucnv.methods.steps import ENDS, Called, Study
from gpucnv.methods.steps import intervals_table as intervals_table

_WINDOW_BP, _WIDEST_WINDOW = 550, 51
_CORRELATION, _DISTANCE = 0.8, 0.075


@dataclass(frozen=True, kw_only=True)
class MGVD(PublishedCaller):
    """Cut the cohort where it changes, cluster each segment's samples in three, and score the spread.

    Parameters
    ----------
    window
        The probes in the moving average, an odd number. None takes as many as span 550 bp.
    disjoint
        Whether to cut where the windows on either side differ, by χ². Otherwise it cuts where
        neighbouring columns of the moving average differ, by `correlation` and `distance`.
    tail
        The χ² tail at which to cut.
    correlation
        θ_pcc: cut where the columns' absolute correlation is lower.
    distance
        θ_dist: cut where their mean absolute difference is higher.
    score
        θ_CNVZ: a segment must score higher.
    outlier
        θ_outlier: a segment that scores higher suggests that the reference has no copies.
    keep_outliers
        Whether to keep such segments, of which most are deletions of both copies.
    errors
        A flagged centroid, and a carrier's own mean, must lie this many standard errors from zero.
    least_shift
        And this far in log2.
    robust
        Whether to flag centroids by their median and MAD, not their mean and SD.
    merge_bp
        Join what lies closer than this. None joins across twice the window.
    least_bp
        Then drop what is shorter than this. None drops what is shorter than the window.
    by_carriers
        Whether zones join only where their calls overlap reciprocally, so that one long event does not
        swallow the zones within it.
    truth
        A BED of true CNVs, against which to sweep the paper's grid of `distance` and `score`.
    """

    name: ClassVar[str] = "mgvd"
    strip_bytes: ClassVar[int] = 24
    least_samples: ClassVar[int] = 3
    has_loci: ClassVar[bool] = True
    window: int | None = parameter(None, 1, _WIDEST_WINDOW, paper=11)
    disjoint: bool = parameter(True, paper=False)
    tail: float = parameter(1e-6, 1e-15, 0.1)
    correlation: float = parameter(_CORRELATION, 0, 1)
    distance: float = parameter(_DISTANCE)
    score: float = parameter(0.0, paper=0.5)
    outlier: float = parameter(3.5)
    keep_outliers: bool = parameter(True, paper=False)
    errors: float = parameter(3.0, paper=0.0)
    least_shift: float = parameter(0.15, paper=0.0)
    robust: bool = parameter(True, paper=False)
    merge_bp: int | None = parameter(None, paper=1000)
    least_bp: int | None = parameter(None, paper=500)
    by_carriers: bool = parameter(True, paper=False)
    truth: Path | str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is not None and self.window % 2 == 0:
            raise GpucnvError(
                f"mgvd.window is {self.window}, and must be odd. "
                f"Choose {self.window - 1} or {self.window + 1}."
            )
        if self.disjoint and (self.correlation, self.distance) != (_CORRELATION, _DISTANCE):
            raise GpucnvError(
                "mgvd.correlation and mgvd.distance belong to the published rule for breakpoints. "
                "Add --paper park or --set mgvd.disjoint=false; the default rule has mgvd.tail instead."
            )
        if self.score >= self.outlier and not self.keep_outliers:
            raise GpucnvError(
                f"mgvd.score is {self.score:g}, which leaves no zone. "
                f"Choose less than mgvd.outlier, {self.outlier:g}."
            )

    def call(self, study: Study) -> Called:
        truth = None if self.truth is None else read_bed(Path(self.truth), study.cohort)
        spanned = min(int(_WINDOW_BP / study.correction.layout.pitch) | 1, _WIDEST_WINDOW)
        # Read depth has no reference sample. What all samples share there is how well the bins are read.
        ratios = Ratios.of(study.correction, study.runner, unanimous=not study.correction.depth)
        search = Search(self, self.window or spanned, ratios, study)
        segments = search.segments()
        candidates = search.candidates(segments)
        called = self.grade(search.carriers(segments, candidates), ratios, study)

        zones = (
            Reciprocal().loci(called.calls[study.correction.passed[called.calls["sample"]]])
            if self.by_carriers
            else search.tidying.zones(candidates)
        )
        calls = described(called.calls[ENDS], candidates)
        tables = {} if truth is None else {"mgvd.sweep": search.sweep(truth)}
        marked = called.calls.assign(filter=np.where(calls["label"].notna(), "reference_variant", ""))
        return replace(called, calls=marked, loci=described(zones, candidates), tables=tables)

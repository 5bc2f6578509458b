"""MGVD (Park et al. 2011): cut all samples at shared breakpoints, and find segments of several levels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.bed import read_bed
from gpucnv.genome.intervals import overlapping_rows
from gpucnv.kernels.spread import quantile
from gpucnv.methods.grading import PublishedCaller
from gpucnv.methods.mgvd import scoring
from gpucnv.methods.mgvd.clustering import Segments, cluster_segments
from gpucnv.methods.mgvd.cutting import Evidence, column_cuts, step_cuts
from gpucnv.methods.mgvd.zones import Tidying, score_zones
from gpucnv.methods.parameters import parameter
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.regions import Reciprocal
from gpucnv.methods.steps import ENDS, Called, Study, intervals_table

_WINDOW_BP, _WIDEST_WINDOW = 550, 51
_SWEPT_DISTANCES = (0.025 + 0.0125 * np.arange(9)).round(4)
_SWEPT_SCORES = (0.05 + 0.15 * np.arange(10)).round(2)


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
    least_samples: ClassVar[int] = 3
    has_loci: ClassVar[bool] = True
    window: int | None = parameter(None, 1, _WIDEST_WINDOW, paper=11)
    disjoint: bool = parameter(True, paper=False)
    tail: float = parameter(1e-6, 1e-15, 0.1)
    correlation: float = parameter(0.8, 0, 1)
    distance: float = parameter(0.075)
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
        if self.score >= self.outlier and not self.keep_outliers:
            raise GpucnvError(
                f"mgvd.score is {self.score:g}, which leaves no zone. "
                f"Choose less than mgvd.outlier, {self.outlier:g}."
            )

    def call(self, study: Study) -> Called:
        truth = None if self.truth is None else read_bed(Path(self.truth), study.cohort)
        spanned = min(int(_WINDOW_BP / study.correction.layout.pitch) | 1, _WIDEST_WINDOW)
        run = _Run(self, self.window or spanned, Ratios.of(study, unanimous=True), study)
        segments = run.segments()
        candidates = run.candidates(segments)
        called = self.grade(run.carriers(segments, candidates), run.ratios, study)

        zones = Reciprocal().loci(called.calls, study) if self.by_carriers else run.tidying.zones(candidates)
        calls = _described(called.calls[ENDS], candidates)
        tables = {} if truth is None else {"mgvd.sweep": run.sweep(truth)}
        marked = called.calls.assign(filter=np.where(calls["label"].notna(), "reference_variant", ""))
        return replace(called, calls=marked, loci=_described(zones, candidates), tables=tables)


@dataclass(frozen=True)
class _Run:
    method: MGVD
    window: int
    ratios: Ratios
    study: Study

    @property
    def tidying(self) -> Tidying:
        return Tidying(self.method.merge_bp, self.method.least_bp, self.window, self.study)

    def segments(self) -> Segments:
        method, runner, correction = self.method, self.study.runner, self.study.correction
        step = runner.step("Finding breakpoints", correction.step, self.window, method.disjoint)
        measured = runner.map_blocks(
            Evidence(self.ratios, self.window, method.disjoint), correction.layout.blocks(), step
        )
        evidence = np.concatenate(measured.each("evidence"), axis=-1)
        if method.disjoint:
            cuts = step_cuts(evidence, self.window, method.tail, correction.layout)
        else:
            cuts = column_cuts(evidence, method.correlation, method.distance)
        smoothing = 1 if method.disjoint else self.window
        return cluster_segments(cuts, smoothing, self.ratios, runner, runner.step("Clustering", step, cuts))

    def candidates(self, segments: Segments) -> pd.DataFrame:
        """The chosen segments, by number: ``first stop score label``, and the flags of their clusters."""
        method, correction = self.method, self.study.correction
        first, centroids, cutoff = segments.first, segments.centroids, np.zeros(len(segments.first))
        for low, high, kind in correction.layout.chromosomes():
            part, baseline = slice(*first.searchsorted([low, high])), correction.baselines[kind]
            noise, drift = (quantile(each[correction.passed]) for each in (baseline.noise, baseline.drift))
            visible = self._visible(noise, drift, (segments.stop - first)[part])
            cutoff[part] = np.fmax(scoring.centroid_cutoff(centroids[part], method.robust), visible)
        flags = scoring.flag(centroids, cutoff[:, None])
        score = scoring.score(centroids, flags)
        label = scoring.reference_label(flags, score >= method.outlier)

        table = pd.DataFrame({"first": first, "stop": segments.stop, "score": score, "label": label})
        table[["low", "middle", "high"]] = flags
        if not method.keep_outliers:
            return table[(score > method.score) & (score < method.outlier)]
        return table[((score > method.score) & flags.any(axis=1)) | (label != "")]

    def carriers(self, segments: Segments, candidates: pd.DataFrame) -> pd.DataFrame:
        """Each sample's calls, merged and pruned."""
        correction, found = self.study.correction, [np.empty((0, 5))]
        for block, group in enumerate(segments.groups):
            if (here := candidates.loc[group.start : group.stop - 1]).empty:
                continue
            means, counts = (
                segments.stored.of_block(block, name)[here.index - group.start]
                for name in ("means", "counts")
            )
            centroids, flags = segments.centroids[here.index], here[["low", "middle", "high"]].to_numpy()
            cluster = sum(means > (centroids[:, k, None] + centroids[:, k + 1, None]) / 2 for k in range(2))
            direction = np.take_along_axis(flags, np.asarray(cluster), axis=1)
            if self.method.errors:
                # Zero copies can take two of the three clusters, so here a sample's own mean decides.
                direction = np.sign(np.nan_to_num(means)).astype(int)
            row, sample = np.nonzero(
                (direction != 0) & (counts > 0) & (np.abs(means) >= self.method.least_shift)
            )
            first, stop, score = here[[*ENDS, "score"]].to_numpy()[row].T
            noise, drift = (correction.of_samples(name, first, sample) for name in ("noise", "drift"))
            clear = np.abs(means[row, sample]) >= self._visible(noise, drift, counts[row, sample])
            found.append(np.c_[sample, first, stop, direction[row, sample], score][clear])
        return self.tidying.calls(intervals_table(np.concatenate(found)))

    def sweep(self, truth: pd.DataFrame) -> pd.DataFrame:
        scores = []
        for distance in _SWEPT_DISTANCES:
            method = replace(self.method, disjoint=False, distance=distance, score=0)
            segments = replace(self, method=method).segments()
            candidates = replace(self, method=method).candidates(segments)
            for least in _SWEPT_SCORES:
                zones = self.tidying.zones(candidates[candidates["score"] > least])
                scores.append(
                    score_zones(zones, truth, self.study.cohort).assign(distance=distance, score=least)
                )
        table = pd.concat(scores, ignore_index=True)
        return table[["distance", "score", *table.columns[:-2]]]

    def _visible(self, noise: NDArray, drift: NDArray, probes: NDArray) -> NDArray:
        """The least shift that counts in a mean of so many probes."""
        return np.fmax(self.method.errors * np.sqrt(noise**2 / probes + drift**2), self.method.least_shift)


def _described(zones: pd.DataFrame, candidates: pd.DataFrame) -> pd.DataFrame:
    """Add the highest ``score`` within each zone, and the ``label`` that over half of its probes have."""
    ends = zones[ENDS].to_numpy(int)
    zone, at = overlapping_rows(ends, candidates[ENDS].to_numpy(int))
    parts = candidates.iloc[at].assign(zone=zone).reset_index(drop=True)
    parts["share"] = (parts["stop"] - parts["first"]) / np.diff(ends)[zone, 0]
    labelled = (
        parts[parts["label"] != ""]
        .sort_values("share")
        .groupby("zone")
        .agg({"share": "sum", "label": "last"})
    )
    zones = pd.DataFrame(ends, columns=ENDS)
    label = labelled["label"][labelled["share"] > 0.5].astype("string")
    return zones.assign(
        score=parts.groupby("zone")["score"].max().astype(float).round(3), label=label.reindex(zones.index)
    )

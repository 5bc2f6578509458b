"""From a cohort to its candidate segments and their carriers, and the sweep over thresholds."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.kernels.spread import quantile
from gpucnv.methods.mgvd import scoring
from gpucnv.methods.mgvd.clustering import Segments, cluster_segments
from gpucnv.methods.mgvd.cutting import Evidence, column_cuts, step_cuts
from gpucnv.methods.mgvd.zones import Tidying, score_zones
from gpucnv.methods.ratios import Ratios, range_means
from gpucnv.methods.steps import ENDS, Study, intervals_table
from gpucnv.store.cohort import Region
from gpucnv.store.memory import require

if TYPE_CHECKING:
    from gpucnv.methods.mgvd import MGVD

_SEGMENT_BYTES = 250
_SWEPT_DISTANCES = (0.025 + 0.0125 * np.arange(9)).round(4)
_SWEPT_SCORES = (0.05 + 0.15 * np.arange(10)).round(2)


@dataclass(frozen=True)
class Search:
    """The steps of MGVD on one cohort, with the `window` that its probes call for."""

    method: "MGVD"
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
        height = correction.layout.blocks()[0].height

        def cuts_on(chromosome: Region) -> NDArray[np.int64]:
            first, stop, _ = chromosome
            blocks = [measured.of_block(at, "evidence") for at in range(first // height, -(-stop // height))]
            evidence = np.concatenate(blocks, axis=-1)[..., first % height :][..., : stop - first]
            if not method.disjoint:
                return first + np.flatnonzero(column_cuts(evidence, method.correlation, method.distance))
            stretch = correction.layout.stretch(np.arange(first, stop))
            return first + np.flatnonzero(step_cuts(evidence, self.window, method.tail, stretch))

        cuts = np.concatenate(list(map(cuts_on, correction.layout.chromosomes())))
        require(len(cuts) * _SEGMENT_BYTES, "MGVD's segments")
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
        # The correction knows of shifts in everyone that are too slight to flag all three clusters.
        restored = self.ratios.restored_probes().sub(
            Ratios.of(correction, self.study.runner).restored_probes(), fill_value=0
        )
        shared = range_means(restored.apply(np.sign), np.c_[first, segments.stop])
        flags[np.abs(shared) > 0.5] = np.sign(shared)[np.abs(shared) > 0.5, None]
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
            if self.method.errors:
                # Zero copies can take two of the three clusters, so here a sample's own mean decides.
                direction = np.sign(np.nan_to_num(means)).astype(int)
            else:
                centroids, flags = segments.centroids[here.index], here[["low", "middle", "high"]].to_numpy()
                cluster = sum(
                    means > (centroids[:, k, None] + centroids[:, k + 1, None]) / 2 for k in range(2)
                )
                direction = np.take_along_axis(flags, np.asarray(cluster), axis=1)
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
            search = replace(self, method=replace(self.method, disjoint=False, distance=distance, score=0))
            candidates = search.candidates(search.segments())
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

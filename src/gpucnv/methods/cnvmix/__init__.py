"""CNVmix (Marioni et al. 2007): a mixture of all samples at each clone."""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.kernels.screening import FAR as FAR
from gpucnv.kernels.screening import may_have_clusters
from gpucnv.kernels.spread import mean, quantile
from gpucnv.kernels.spread import robust_sd as robust_sd
from gpucnv.methods.cnvmix.fitting import Search, fit_mixtures
from gpucnv.methods.cnvmix.labelling import assign, by_cluster, by_component
from gpucnv.methods.cnvmix.reading import Clones, measure_clones
from gpucnv.methods.cnvmix.signs import COMPLEX, MISSING, calls_of, kept_in, nonzero_signs
from gpucnv.methods.cnvmix.tables import clone_table, overlapping_clones, paper_matrix
from gpucnv.methods.grading import PublishedCaller
from gpucnv.methods.parameters import parameter
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.regions import Reciprocal
from gpucnv.methods.steps import Called, Study
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, Outputs
from gpucnv.store.layout import pad, padded_width

# With screening, the search ends when this many further components have not helped.
_PATIENCE = 2
_MOST_MATRIX_CELLS = 20_000_000


@dataclass(frozen=True, kw_only=True)
class CNVmix(PublishedCaller):
    """Fit Gaussian mixtures to all samples at each clone or probe, and call those outside the normal cluster.

    Parameters
    ----------
    components
        The most components, each with pooled and with free variances.
    rescale
        Whether to scale the samples to a common median size. That evens their noise, but spreads the
        carriers' levels.
    screen
        Whether to fit only the clones that could have clusters, and to stop adding components once
        two more have not helped.
    floor
        No component's SD falls below this share of a usual clone's.
    percentile
        A clone's statistics are unusual above this percentile of all clones.
    separation
        Merge components whose means are fewer SDs apart, and flag a clone that then has samples outside
        its normal cluster. None flags by the percentiles alone, and takes zero for normal.
    bic_gain
        A flagged clone's BIC must beat that of one component by this much.
    least_shift
        The least log2 ratio of a loss or gain.
    complex_shift
        At a complex clone, samples further than this from zero are called. None calls nobody there.
    by_carriers
        Whether clones join into a locus where their calls do. Otherwise those that overlap join.
    """

    name: ClassVar[str] = "cnvmix"
    least_samples: ClassVar[int] = 10
    has_loci: ClassVar[bool] = True
    probe_bytes: ClassVar[int] = 20
    components: int = parameter(9, 2, 9)
    rescale: bool = parameter(False, paper=True)
    screen: bool = parameter(True, paper=False)
    floor: float = parameter(0.4, 0, 1, paper=0.0)
    percentile: float = parameter(95.0, 50, 100)
    separation: float | None = parameter(3.0, 1, paper=None)
    bic_gain: float = parameter(10.0, paper=0.0)
    least_shift: float = parameter(0.05)
    complex_shift: float | None = parameter(None, paper=0.15)
    by_carriers: bool = parameter(True, paper=False)

    def call(self, study: Study) -> Called:
        layout = study.correction.layout
        source = measure_clones(Ratios.uncentred(study.correction, study.runner), self.rescale)
        step = study.runner.step("Fitting mixtures", study.correction.step, self)
        capacity = max(2 * layout.kernel_values // (1 << (layout.n_samples - 1).bit_length()), 16)
        blocks = spans(layout.n_probes, capacity * (4 if self.screen else 1))
        fitted = study.runner.map_blocks(partial(self._fit_block, source, capacity), blocks, step)

        clones = self._flag(fitted)
        cells = nonzero_signs(clones, fitted)
        called = self.grade(calls_of(clones, cells, layout), source.ratios, study)
        if self.separation is not None:
            clones, cells = kept_in(called.calls, clones, fitted)
        loci = (
            Reciprocal().loci(called.calls[study.correction.passed[called.calls["sample"]]])
            if self.by_carriers
            else overlapping_clones(clones, study)
        )
        tables, notes = {"cnvmix.clones": clone_table(clones, cells, study)}, []
        if (size := len(clones) * layout.n_samples) <= _MOST_MATRIX_CELLS:
            tables["cnvmix.matrix"] = paper_matrix(clones, cells, fitted, study)
        else:
            notes.append(f"cnvmix.matrix.tsv was not written, since {size:,} cells are too many for it.")
        return replace(called, loci=loci, tables=tables, notes=notes)

    def _fit_block(self, source: Clones, capacity: int, rows: slice) -> Arrays:
        """Every clone's statistics, and for those with a mixture, each sample's sign."""
        correction = source.ratios.correction
        passed, before = correction.passed, min(rows.start, 1)
        with_neighbours = source.read(slice(rows.start - before, rows.stop + 1))
        own = slice(before, before + rows.stop - rows.start)
        values, chosen = with_neighbours[own], np.arange(rows.stop - rows.start)
        if self.screen:
            padded = pad(
                pad(with_neighbours[:, passed], 4 * capacity + 2), padded_width(passed.sum()), axis=1
            )
            chosen = chosen[np.asarray(may_have_clusters(padded, source.usual_sd, source.least_far))[own]]

        trusted = values[:, passed]
        n, (low, high) = (~np.isnan(trusted)).sum(axis=1), quantile(trusted, [0.05, 0.95], axis=1)
        variance = mean((trusted - mean(trusted, axis=1)[:, None]) ** 2, axis=1) * n / np.maximum(n - 1, 1)
        spreads = {"sd": np.sqrt(variance), "spread": high - low}
        chosen = chosen[n[chosen] >= self.least_samples]
        parts = spans(len(chosen), capacity) or [slice(0)]
        fits = (self._fit(values[chosen[part]], source, capacity) for part in parts)
        tables, signs = zip(*fits, strict=True)
        clones = pd.concat(list(tables)).assign(
            row=rows.start + chosen, **{name: each[chosen] for name, each in spreads.items()}
        )
        beyond = np.where(np.abs(values[chosen]) > (self.complex_shift or np.inf), np.sign(values[chosen]), 0)
        return {
            **{name: each.astype(np.float32) for name, each in spreads.items()},
            "clones": clones,
            "signs": np.concatenate(signs),
            "beyond": beyond.astype(np.int8),
        }

    def _fit(self, values: NDArray, source: Clones, capacity: int) -> tuple[pd.DataFrame, NDArray]:
        correction = source.ratios.correction
        search = Search(
            self.components,
            _PATIENCE if self.screen else self.components,
            (self.floor * source.usual_sd) ** 2,
        )
        lanes = int(
            np.clip(
                correction.layout.kernel_values // (8 * padded_width(values.shape[1])) // 64 * 64,
                16,
                capacity,
            )
        )
        best = fit_mixtures(values[:, correction.passed], search, capacity, lanes)
        clusters = assign(values, correction.passed, best)
        if self.separation is None:
            signs = by_component(clusters, self.least_shift)
        else:
            signs = by_cluster(values, clusters, self.least_shift, self.separation, source.offset_sd)
        lowest, highest = np.fmin.reduce(clusters.mixture.mean), np.fmax.reduce(clusters.mixture.mean)
        table = {
            "components": best.components,
            "pooled": best.pooled,
            "bic": best.bic,
            "bic_gain": best.gain,
            "range": highest - lowest,
            "largest": np.maximum(highest, -lowest),
            "modal_mean": clusters.modal_mean(),
            "within_sd": clusters.within_sd(),
            "carriers": (signs[:, correction.passed] != 0).sum(axis=1),
        }
        return pd.DataFrame(table), np.where(np.isnan(values), MISSING, signs)

    def _flag(self, fitted: Outputs) -> pd.DataFrame:
        """The flagged clones with their ``rule``, and their ``block`` and place ``in_block``."""
        clones = fitted.table("clones")
        # A column at a time, since there is a row for every probe.
        spreads = {name: np.concatenate(fitted.each(name)) for name in ("sd", "spread")}

        def unusual(name: str, among: NDArray) -> pd.Series:
            return clones[name] > pd.Series(among, copy=False).quantile(self.percentile / 100)

        wide = unusual("sd", spreads["sd"]) & unusual("spread", spreads["spread"])
        if self.separation is None:
            # A clone that the screen passed over has one component, so no range.
            among = {name: np.zeros(len(spreads["sd"])) for name in ("range", "largest")}
            for name, values in among.items():
                values[clones["row"]] = clones[name]
            rules = [*(unusual(name, values[spreads["sd"] > 0]) for name, values in among.items()), wide]
        else:
            rules = [
                clones["carriers"] > 0,
                wide & False,
                wide & (clones["range"] > self.separation * clones["within_sd"]),
            ]
        clones["rule"] = np.select(rules, [1, 2, COMPLEX], 0) * (clones["bic_gain"] >= self.bic_gain)

        clones["in_block"] = clones.groupby("block").cumcount()
        return clones[clones["rule"] > 0].reset_index(drop=True)

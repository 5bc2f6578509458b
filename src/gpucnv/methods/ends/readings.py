"""Carriers' values around their CNVs, against probes that are fitted again on the samples with none there.

The first fit is no yardstick at a common CNV: its offset and its factors have taken up part of the signal.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, expand_ranges
from gpucnv.kernels.regression import fit_rows
from gpucnv.kernels.scales import response, to_working
from gpucnv.kernels.spread import quantile
from gpucnv.methods.cohort_waves.probes import PANEL, choose_panel
from gpucnv.methods.steps import ENDS, ends_of, near
from gpucnv.store.arrays import read_rows
from gpucnv.store.blocks import in_batches
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Layout, pad
from gpucnv.store.model import SMALL_COHORT, Baseline, Correction

# A CNV may reach a few probes further than it was called.
_MARGIN = 4
_BATCH = 512


class Readings(NamedTuple):
    """Values on the working scale, their noise SD, and their weight among replicates.

    `level_error` is the part of the noise that all samples share at that probe.
    """

    value: NDArray
    noise: NDArray
    weight: NDArray
    level_error: NDArray


@dataclass(frozen=True)
class CarrierReader:
    """`changed` has the ``sample first stop`` of every known CNV.

    The first fit stands where no more than a `negligible` share of the panel has one.
    """

    correction: Correction
    panel: Integers
    changed: pd.DataFrame
    negligible: float

    @classmethod
    def of(cls, cohort: Cohort, correction: Correction, changed: pd.DataFrame, negligible: float = 0) -> Self:
        panel = choose_panel(cohort, correction.passed, PANEL)
        if not correction.has_offsets and len(panel) >= SMALL_COHORT:
            baselines = {kind: _with_free_offset(each) for kind, each in correction.baselines.items()}
            correction = replace(correction, baselines=baselines)
        changed = changed[changed["sample"].isin(panel)][["sample", *ENDS]]
        changed = changed.assign(first=changed["first"] - _MARGIN, stop=changed["stop"] + _MARGIN)
        return cls(correction, panel, changed, negligible)

    def read(self, row: Integers, sample: Integers) -> Readings:
        correction, (at, rows) = self.correction, pd.factorize(row, sort=True)
        old, probe_noise, weight = (read_rows(array, rows) for array in correction.probes)
        stale, carried = self._carried(rows)
        of_panel, value = self._residuals(rows, old[:, :1], stale, at, sample)
        of_panel[carried] = np.nan

        new, error, kinds = old.copy(), np.zeros_like(probe_noise), correction.layout.kind(rows)
        for kind, baseline in correction.baselines.items():
            if not (ours := kinds == kind).any():
                continue
            design, again = baseline.design(self.panel), stale[ours[stale]]
            # The factors' first loadings stand, unless the non-carriers correct them.
            signal = pad(of_panel[ours[stale]], len(design.noise), axis=1) + old[again, :1]
            fitted, probe_noise[again] = in_batches(fit_rows, _BATCH, (signal,), design)
            new[again] = np.c_[fitted[:, 0], fitted[:, 1:] + old[again, 1:]]
            cells = np.flatnonzero(np.isin(at, again, kind="table"))
            value[cells] += np.einsum("ct,ct->c", (old - new)[at[cells]], baseline.terms[sample[cells]])

            precision = np.nan_to_num(design.noise**-2)
            known = np.full(len(rows), precision.sum())
            known[again] = np.where(np.isnan(signal), 0, precision).sum(axis=1)
            error[ours] = (known / probe_noise**2 + design.prior_precision[0])[ours] ** -0.5

        gain = response(new[:, 0], correction.depth)[at]
        noise = np.hypot(probe_noise[at] * correction.of_samples("noise", row, sample), error[at]) / gain
        return Readings(value / gain + 0 * noise, noise, weight[at], error[at] / gain)

    def _carried(self, rows: Integers) -> tuple[Integers, tuple[Integers, Integers]]:
        """Which of the rows need a new fit, and the carriers' cells in those rows and the panel's columns."""
        changed = near(self.changed, rows, rows + 1)
        interval, covered = expand_ranges(*rows.searchsorted(ends_of(changed).T))
        shifted = np.bincount(covered, minlength=len(rows)) > self.negligible * len(self.panel)
        shifted |= not self.correction.has_offsets
        stale, kept = np.flatnonzero(shifted), shifted[covered]
        return stale, (
            stale.searchsorted(covered[kept]),
            self.panel.searchsorted(changed["sample"])[interval[kept]],
        )

    def _residuals(
        self, rows: Integers, offset: NDArray, stale: Integers, at: Integers, sample: Integers
    ) -> tuple[NDArray, NDArray]:
        """Of the first fit: the panel's in the `stale` rows, and the cells'."""
        correction, of_panel, value = self.correction, [], np.empty(len(at), np.float32)
        for columns in correction.layout.sample_tiles():
            own, fitted = ((each >= columns.start) & (each < columns.stop) for each in (sample, self.panel))
            log2 = read_rows(correction.log2, rows, columns)
            value[own] = log2[at[own], sample[own] - columns.start]
            of_panel.append(log2[stale].take(self.panel[fitted] - columns.start, axis=1))
        gain = response(offset, correction.depth)
        return (
            to_working(np.hstack(of_panel), correction.depth) * gain[stale],
            to_working(value, correction.depth) * gain[at, 0],
        )


def in_groups(intervals: pd.DataFrame, cells: NDArray, most: int, layout: Layout) -> list[pd.Index]:
    """The index of sorted intervals, in groups that start in one block and have about `most` cells."""
    block = intervals["first"].to_numpy() // layout.blocks()[0].height
    part = pd.Series(cells).groupby(block).cumsum().to_numpy() // most
    return [intervals.index[each] for each in intervals.groupby([block, part]).indices.values()]


def _with_free_offset(baseline: Baseline) -> Baseline:
    """Offsets that were left in are part of the noise, and so are no larger."""
    return replace(baseline, prior_sd=np.r_[np.nan_to_num(quantile(baseline.noise)), baseline.prior_sd[1:]])

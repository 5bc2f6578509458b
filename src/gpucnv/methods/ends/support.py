"""How much a locus's carriers support each probe around it, by the one likelihood."""

from dataclasses import dataclass

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, expand_ranges, overlapping_rows
from gpucnv.kernels.likelihood import MAX_COPIES, Platform, log_ratio
from gpucnv.methods.ends.readings import CarrierReader, Readings
from gpucnv.methods.ends.surroundings import Surroundings
from gpucnv.methods.steps import ENDS, ends_of, near
from gpucnv.store.blocks import in_batches, take

_BATCH = 1 << 14
# A locus shows some share of the platform's usual shift: its SD about one, and its range.
_STRENGTH_SD, _STRENGTHS = 0.25, (0.3, 2.0)
_log_ratio = jax.jit(log_ratio)


@dataclass(frozen=True)
class Support:
    """`calls` has everyone's ``sample first stop cn locus``."""

    reader: CarrierReader
    platform: Platform
    calls: pd.DataFrame

    def of_slots(self, carriers: pd.DataFrame, around: Surroundings) -> NDArray:
        """(windows, slots) log-likelihood ratios that each ``window``'s carriers have their ``cn`` there."""
        carrier, slot = expand_ranges(np.zeros(len(carriers), int), around.slots[carriers["window"]])
        window, sample, cn, ploidy = (
            carriers[name].to_numpy(np.int32)[carrier] for name in ("window", "sample", "cn", "ploidy")
        )
        row, cn = around.row(slot, window), np.minimum(cn, MAX_COPIES)
        read, inside = self.reader.read(row, sample), around.inside(row, window)
        shift = self.platform.levels[cn] - self.platform.levels[ploidy]
        strength = _strengths(read, shift * inside, window * (MAX_COPIES + 1) + cn)
        cases = (read.value / strength).astype(np.float32), (read.noise / strength).astype(np.float32), ploidy
        ratio = self._ratio(cn, *cases)

        # In a flank, a carrier's other CNV takes the place of the expected ploidy.
        cell, other = self._in_other_calls(carriers, around, carrier, row)
        ratio[cell] -= np.where(inside[cell], 0, self._ratio(other, *take(cases, cell)))

        # Carriers share a probe's uneven response and the error in its level, so many count for fewer.
        shared = ((self.platform.scatter[cn] * strength * shift) ** 2 + read.level_error**2) / read.noise**2
        parts = ratio * read.weight, np.nan_to_num(shared), ~np.isnan(shared)
        total, shared, present = (around.by_slot(window, slot, each) for each in parts)
        return total * (1 + shared / np.maximum(present, 1)) / (1 + shared)

    def _ratio(self, cn: NDArray, value: NDArray, noise: NDArray, ploidy: NDArray) -> NDArray:
        return in_batches(_log_ratio, _BATCH, (value, noise, cn, ploidy), self.platform)

    def _in_other_calls(
        self, carriers: pd.DataFrame, around: Surroundings, carrier: Integers, row: Integers
    ) -> tuple[Integers, NDArray]:
        """The cells that lie in their sample's call at another locus, and its copy number."""
        calls, spans = near(self.calls, around.low, around.high), np.c_[around.low, around.high]
        whose, call = overlapping_rows(
            spans[carriers["window"]], ends_of(calls), carriers["sample"], calls["sample"]
        )
        other = calls["locus"].to_numpy()[call] != carriers["locus"].to_numpy()[whose]
        pair, cell = expand_ranges(*carrier.searchsorted([whose[other], whose[other] + 1]))
        first, stop, cn = calls[[*ENDS, "cn"]].to_numpy()[call[other][pair]].T
        within = (row[cell] >= first) & (row[cell] < stop)
        return cell[within], np.minimum(cn[within], MAX_COPIES).astype(np.int32)


def _strengths(read: Readings, shift: NDArray, group: NDArray) -> NDArray:
    """For each cell, the share of the expected `shift` that the values of its group show."""
    weight = np.nan_to_num(read.weight * shift / read.noise**2) * ~np.isnan(read.value)
    shown, expected = (np.bincount(group, weight * np.nan_to_num(each)) for each in (read.value, shift))
    return ((shown + _STRENGTH_SD**-2) / (expected + _STRENGTH_SD**-2)).clip(*_STRENGTHS)[group]

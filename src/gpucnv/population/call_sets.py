"""A set of CNVs from any source, as calls, as loci, and as genotypes at any loci."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gpucnv.genome.intervals import CONTIG_SPAN, Integers, best_of_each, distinct_rows, expand_ranges
from gpucnv.population.clustering import closest_regions, reciprocal_groups
from gpucnv.population.concordance import PLACE, shared_labels
from gpucnv.population.neighbours import covering_pairs, reciprocal_overlap
from gpucnv.store.rulers import Ruler

_SAME_VARIANT = 0.5


@dataclass(frozen=True, eq=False)
class CallSet:
    """`calls` has ``sample chrom start end type cn score`` and, with `own_loci`, each call's ``locus`` row.

    Attributes
    ----------
    samples, complete
        The samples that it names, and whether those without any CNV are among them.
    own_loci
        ``chrom start end`` and perhaps ``carrier_frequency``. Without them, like calls are grouped.
    read_cells
        With `own_loci`, gives ``locus sample direction cn`` wherever a genotype is not the expected one.
        The direction is 0 if it is missing.
    """

    calls: pd.DataFrame
    samples: pd.Index
    complete: bool
    own_loci: pd.DataFrame | None = None
    read_cells: Callable[[], pd.DataFrame] | None = None

    @cached_property
    def loci(self) -> pd.DataFrame:
        return self._grouped[0] if self.own_loci is None else self.own_loci

    @cached_property
    def call_loci(self) -> Integers:
        return self._grouped[1] if self.own_loci is None else self.calls["locus"].to_numpy(int)

    @cached_property
    def cells(self) -> pd.DataFrame:
        return self.read_cells() if self.read_cells else _as_cells(self.calls).assign(locus=self.call_loci)

    @cached_property
    def carried(self) -> pd.DataFrame:
        """``sample chrom start end`` of each carrier's locus, or of its own call if there are no loci."""
        if self.own_loci is None:
            return self.calls
        carriers = self.cells[self.cells["direction"] != 0]
        return self.loci[PLACE].iloc[carriers["locus"]].assign(sample=carriers["sample"].array)

    @property
    def variants(self) -> pd.DataFrame:
        """Every distinct CNV, whoever has it."""
        return (self.calls if self.own_loci is None else self.own_loci)[PLACE].drop_duplicates()

    def with_samples(self, samples: pd.Index, change: Callable[[pd.DataFrame], pd.DataFrame]) -> Self:
        """`change` brings its calls and its cells into line with them."""
        read_cells = self.read_cells and (lambda: change(self.cells))
        return replace(self, calls=change(self.calls), samples=samples, read_cells=read_cells)

    def frequencies(self) -> pd.Series:
        if "carrier_frequency" in self.loci:
            return self.loci["carrier_frequency"]
        cells = self.cells.drop_duplicates(["locus", "sample"])
        carriers, missing = (
            pd.Series(np.bincount(cells["locus"], where, len(self.loci)))
            for where in (cells["direction"] != 0, cells["direction"] == 0)
        )
        return carriers / (len(self.samples) - missing)

    def genotypes_at(self, loci: Integers, ruler: Ruler, overlap: float) -> pd.DataFrame:
        """As `cells`, at (loci, 2) rows: by its own locus if one matches, else by calls that cover them."""
        parts, rest = [], np.arange(len(loci))
        if self.own_loci is not None:
            match = closest_regions(loci, rows_of(self.own_loci, ruler), overlap)
            pairs, rest = pd.DataFrame({"at": rest, "locus": match}), rest[match < 0]
            parts.append(
                pairs.merge(self.cells, on="locus").drop(columns="locus").rename(columns={"at": "locus"})
            )
        distinct, position = distinct_rows(rows_of(self.calls, ruler))
        interval, at = covering_pairs(distinct, loci[rest], overlap)
        first = np.searchsorted(interval, np.arange(len(distinct) + 1))
        call, pair = expand_ranges(first[position], first[position + 1])
        cells = _as_cells(self.calls).iloc[call].assign(locus=rest[at[pair]])
        likeness = reciprocal_overlap(distinct[interval], loci[rest[at]])[pair]
        best = best_of_each(cells.groupby(["locus", "sample"], observed=True).ngroup().to_numpy(), likeness)
        return pd.concat([*parts, cells.iloc[best]], ignore_index=True)

    @cached_property
    def _grouped(self) -> tuple[pd.DataFrame, Integers]:
        (label,) = shared_labels([self.calls], [])
        ends = self.calls[["start", "end"]].to_numpy(np.int64) + label[:, None] * CONTIG_SPAN
        typical, group = reciprocal_groups(ends, _SAME_VARIANT)
        chrom = self.calls["chrom"].array[np.unique(group, return_index=True)[1]]
        return pd.DataFrame(typical % CONTIG_SPAN, columns=["start", "end"]).assign(chrom=chrom), group


def rows_of(table: pd.DataFrame, ruler: Ruler) -> Integers:
    """(intervals, 2) rows, which are empty on a chromosome that the ruler lacks."""
    chrom = ruler.spell(table["chrom"])
    return np.column_stack(ruler.row_ranges(table.assign(chrom=chrom))) * chrom.notna().to_numpy()[:, None]


def _as_cells(calls: pd.DataFrame) -> pd.DataFrame:
    direction, cn = np.where(calls["type"] == "loss", -1, 1), calls["cn"].to_numpy(float, na_value=np.nan)
    return pd.DataFrame({"sample": calls["sample"].array, "direction": direction, "cn": cn})

"""Marking the calls that are small, weak, or in regions where calls are not to be trusted."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.formats.bed import read_bed
from gpucnv.formats.labels import labels, same_label
from gpucnv.genome.intervals import CONTIG_SPAN, merge_rows
from gpucnv.genome.landmarks import landmarks
from gpucnv.methods.checks import Filter
from gpucnv.store.rulers import Ruler


@dataclass(frozen=True)
class Marker:
    """`regions` has, by reason, disjoint intervals on one axis along which the contigs lie far apart."""

    limits: Filter
    regions: dict[str, NDArray[np.int64]]

    @classmethod
    def of(cls, limits: Filter, ruler: Ruler) -> Self:
        tables = [landmarks(ruler.build, limits.margin)] if ruler.build and limits.landmarks else []
        if limits.exclude:
            tables.append(read_bed(Path(limits.exclude), ruler, limits.one_based).assign(reason="excluded"))
        regions: dict[str, NDArray[np.int64]] = {}
        for table in tables:
            placed = table.assign(contig=ruler.spell(table["chrom"]).cat.codes).query("contig >= 0")
            regions |= {
                str(why): merge_rows(_on_axis(rows)) for why, rows in placed.groupby("reason", sort=False)
            }
        return cls(limits, regions)

    def mark_calls(self, calls: pd.DataFrame) -> pd.DataFrame:
        """From ``contig start end probes quality``. What is unknown is not marked."""
        limits = self.limits
        small = {
            "few_probes": (calls["probes"], limits.least_probes),
            "short": (calls["end"] - calls["start"], limits.least_length),
            "low_quality": (calls["quality"], limits.least_quality),
        }
        marks = {
            why: values.astype(float).to_numpy() < least for why, (values, least) in small.items() if least
        }
        return _with_marks(calls, self._in_regions(calls) | marks)

    def mark_loci(self, loci: pd.DataFrame) -> pd.DataFrame:
        """With a ``filter`` only if there are regions to be in."""
        if not self.regions:
            return loci
        marked = _with_marks(loci, self._in_regions(loci))
        return marked.assign(filter=marked["filter"].astype(str).replace("", "PASS"))

    def _in_regions(self, table: pd.DataFrame) -> dict[str, NDArray[np.bool_]]:
        ends, marks = _on_axis(table) if self.regions else np.empty((0, 2)), {}
        for reason, regions in self.regions.items():
            # How many of the regions' bases lie before each end.
            lengths = np.diff(regions)[:, 0]
            before = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])
            shared = np.diff(np.interp(ends, regions.ravel(), before.ravel()))[:, 0].round()
            marks[reason] = (shared > 0) & (shared >= self.limits.overlap * np.diff(ends)[:, 0])
        return marks


def _on_axis(table: pd.DataFrame) -> NDArray[np.int64]:
    origin = table["contig"].to_numpy(np.int64)[:, None] * CONTIG_SPAN
    return origin + table[["start", "end"]].to_numpy(np.int64)


def _with_marks(table: pd.DataFrame, marks: dict[str, NDArray[np.bool_]]) -> pd.DataFrame:
    """Add each reason to the ``filter`` of the rows that it marks, unless they have it already."""
    if not marks:
        return table
    earlier = pd.Categorical(table["filter"]) if "filter" in table else same_label("", len(table))
    bits = sum(marked.astype(np.int64) << at for at, marked in enumerate(marks.values()))
    codes, cases = pd.factorize((earlier.codes.astype(np.int64) << len(marks)) + bits)

    def spell(case: int) -> str:
        added = (reason for at, reason in enumerate(marks) if case >> at & 1)
        reasons = earlier.categories[case >> len(marks)].split(";")
        return ";".join(dict.fromkeys([*reasons, *added])).strip(";")

    distinct, texts = pd.factorize(pd.Index(map(spell, cases), dtype=str))
    return table.assign(filter=labels(distinct[codes], texts))

"""The calls and samples that an export holds, whatever its format."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.chromosomes import contig_kinds, genome_order, standard_name
from gpucnv.genome.ploidy import KINDS, Kind
from gpucnv.store.arrays import Progress
from gpucnv.store.findings import is_mosaic
from gpucnv.store.result import Names, Result
from gpucnv.store.rulers import kinds_of_intervals
from gpucnv.store.samples import examples


@dataclass(frozen=True)
class Selection:
    """`columns` are the chosen samples' places in the result. `marked` keeps the calls that did not pass."""

    result: Result
    columns: NDArray[np.intp]
    marked: bool
    progress: Progress | None = None

    @classmethod
    def of(cls, result: Result, samples: Names, marked: bool, progress: Progress | None) -> Self:
        """Samples that are asked for by name are taken even if they failed QC."""
        passed = result.samples["passed"].to_numpy(bool)
        if samples is not None:
            return cls(result, pd.unique(result.positions("sample", samples)), marked, progress)
        if not (marked or passed.any()):
            raise GpucnvError(f"No sample in {result.path} passed QC. To export them even so, give --all.")
        return cls(result, np.flatnonzero(passed | marked), marked, progress)

    @cached_property
    def samples(self) -> pd.DataFrame:
        return self.result.samples.iloc[self.columns].reset_index(drop=True)

    @cached_property
    def ploidy(self) -> NDArray[np.int8]:
        return self.result.stored_genotypes().ploidy[:, self.columns]

    @cached_property
    def own_calls(self) -> pd.DataFrame:
        """All calls of these samples, with ``sample`` as a row of `samples`."""
        calls = self.result.compact_calls().astype(
            {"sample": "category", "chrom": "category", "filter": "category"}
        )
        rows = pd.Index(self.samples["sample"]).get_indexer(calls["sample"].cat.categories)
        calls["sample"] = np.append(rows, -1)[calls["sample"].cat.codes]
        return calls[calls["sample"] >= 0]

    @cached_property
    def calls(self) -> pd.DataFrame:
        """Those exported, in genome order, with their ``kind`` and ``ploidy``, and always with a ``cn``."""
        calls = self.own_calls
        if not self.marked:
            calls = calls[calls["filter"].isin(["PASS", "failed_sample"]) & ~is_mosaic(calls)]
        order = sorted(calls["chrom"].cat.categories, key=genome_order)
        calls = calls.assign(chrom=calls["chrom"].cat.reorder_categories(order))
        calls = calls.iloc[
            np.lexsort((calls["sample"], calls["end"], calls["start"], calls["chrom"].cat.codes))
        ]
        by_contig = np.array([KINDS.index(kind) for kind in self.contig_kinds(order).values()], np.int8)
        kind = kinds_of_intervals(by_contig[calls["chrom"].cat.codes], calls, self._genome.get("build"))
        step = np.where(calls["type"] == "loss", -1, 1)
        cn, ploidy = calls["cn"].to_numpy(float, na_value=np.nan), self.ploidy[kind, calls["sample"]]
        # Without a sex, a gain of two copies or a loss of the only one is a male's.
        ploidy = np.where(ploidy > 0, ploidy, np.where((cn == 2) & (step > 0), 1, 2)).astype(np.int8)
        cn = np.where(np.isnan(cn), ploidy + step, cn).astype(np.int8)
        return calls.assign(kind=kind, ploidy=ploidy, cn=cn).reset_index(drop=True)

    def contig_kinds(self, names: Iterable[str]) -> dict[str, Kind]:
        kinds, recorded = contig_kinds(names, None, "X,Y"), self._genome.get("chromosomes")
        if recorded is None:
            return kinds
        return {
            name: Kind(recorded.get(name, Kind.MT if kind == Kind.MT else Kind.AUTOSOME))
            for name, kind in kinds.items()
        }

    def standard_chromosomes(self, names: Iterable[str]) -> list[str]:
        """As PennCNV and PLINK know them: 1, X, Y, XY and MT."""
        return [standard_name(name, kind) for name, kind in self.contig_kinds(names).items()]

    def left_out(self, has_calls: bool, by_name: bool) -> list[str]:
        """Notes on what --all would add, and on what nothing can. `by_name`, no other sample is missed."""
        names, notes = self.result.samples["sample"], []
        failed = names[~self.result.samples["passed"] & ~names.index.isin(self.columns)].tolist()
        if failed and not by_name:
            notes.append(f"Samples left out that failed QC: {len(failed):,} ({examples(failed)}). See --all.")
        if has_calls and (marked := len(self.own_calls) - len(self.calls)):
            notes.append(f"Calls left out that are mosaic, or marked in their filter: {marked:,}. See --all.")
        unknown = self.result.record["calls"]["marked"].get("unknown_sample") if has_calls else 0
        if unknown and not by_name:
            notes.append(f"Calls left out, of samples that the run did not have: {unknown:,}.")
        return notes

    def advance(self, done: int, total: int) -> None:
        if self.progress:
            self.progress("Exporting", done, total)

    @property
    def _genome(self) -> dict:
        return self.result.record.get("genome", {})

"""The one axis on which calls and loci are ``first`` and ``stop`` rows: of probes, or else of bases."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.builds import pseudoautosomal
from gpucnv.genome.chromosomes import SexChromosomes, contig_key, contig_kinds, has_z_and_w, match_names
from gpucnv.genome.intervals import CONTIG_SPAN, Integers
from gpucnv.genome.ploidy import KINDS, Kind
from gpucnv.store.arrays import read_array


class Contig(NamedTuple):
    """A chromosome, as the input spells it, and its rows."""

    name: str
    first: int
    stop: int


@dataclass(frozen=True, eq=False, repr=False)
class Ruler(ABC):
    """Chromosomes end to end, in genome order."""

    contigs: tuple[Contig, ...]
    build: str | None
    sex_chromosomes: SexChromosomes

    @abstractmethod
    def row_ranges(self, intervals: pd.DataFrame) -> tuple[Integers, Integers]:
        """The first and stop rows that overlap each ``chrom start end``, in our spelling."""

    @abstractmethod
    def edges(self, first: Integers, stop: Integers) -> tuple[Integers, Integers]:
        """The start and end, in bases, of ranges of rows."""

    @property
    def names(self) -> list[str]:
        return [contig.name for contig in self.contigs]

    @property
    def length(self) -> int:
        return sum(stop - first for _, first, stop in self.contigs)

    @property
    def females_are_heterogametic(self) -> bool:
        return has_z_and_w(contig_kinds(self.names, self.build, self.sex_chromosomes))

    def breaks(self) -> Integers:
        """The rows at which a locus must end."""
        return np.array([contig.first for contig in self.contigs], np.int64)

    def contig(self, name: str) -> Contig:
        """The contig of this name, in any spelling."""
        for contig in self.contigs:
            if contig_key(contig.name) == contig_key(str(name)):
                return contig
        raise GpucnvError(
            f"The cohort has no probes on chromosome {name}. Choose from {', '.join(self.names[:30])}."
        )

    def contig_of(self, rows: Integers) -> Integers:
        return np.searchsorted([contig.first for contig in self.contigs], rows, "right") - 1

    def spell(self, chromosomes: pd.Series) -> pd.Series:
        """These names as a categorical of our contigs, or NA."""
        codes, theirs = pd.factorize(chromosomes)
        kinds = contig_kinds(self.names, self.build, self.sex_chromosomes)
        ours = pd.Index(self.names).get_indexer(pd.Index(match_names(theirs, kinds), dtype=object))
        spelled = pd.Categorical.from_codes(np.append(ours, -1)[codes], pd.Index(self.names))
        return pd.Series(spelled, chromosomes.index)

    def place(self, intervals: pd.DataFrame) -> pd.DataFrame:
        """Add ``contig first stop`` to a table of ``chrom start end`` in our spelling."""
        first, stop = self.row_ranges(intervals)
        return intervals.assign(contig=self._index(intervals["chrom"]), first=first, stop=stop)

    def place_loci(self, loci: pd.DataFrame) -> pd.DataFrame:
        """`place` for a file's loci: in genome order, with their index, and without those on MT."""
        loci = self.place(loci[self.kinds(loci) != KINDS.index(Kind.MT)])
        return loci.sort_values(["contig", "start", "end"], kind="stable")

    def locate(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add ``contig chrom start end`` to a table of ``first`` and ``stop`` rows."""
        first, stop = table["first"].to_numpy(int), table["stop"].to_numpy(int)
        contig, (start, end) = self.contig_of(first), self.edges(first, stop)
        return table.assign(contig=contig, chrom=np.array(self.names, object)[contig], start=start, end=end)

    def kinds(self, intervals: pd.DataFrame) -> NDArray[np.int8]:
        """The index in `KINDS` of the middle of each ``chrom start end``, in our spelling."""
        by_name = contig_kinds(self.names, self.build, self.sex_chromosomes)
        kinds = np.array([KINDS.index(kind) for kind in by_name.values()], np.int8)
        return kinds_of_intervals(kinds[self._index(intervals["chrom"])], intervals, self.build)

    def describe(self) -> dict[str, Any]:
        """The build, and the kind of each chromosome that is no autosome."""
        kinds = contig_kinds(self.names, self.build, self.sex_chromosomes)
        others = {name: kind.value for name, kind in kinds.items() if kind != Kind.AUTOSOME}
        return {"build": self.build, "chromosomes": others}

    def _index(self, chromosomes: pd.Series) -> NDArray[np.integer]:
        return self.spell(chromosomes).cat.codes.to_numpy(np.int32)


@dataclass(frozen=True, eq=False, repr=False)
class Probes(Ruler):
    """A row is a probe. `start` and `end` are 0-based and half-open."""

    start: zarr.Array
    end: zarr.Array

    def probe_table(self) -> pd.DataFrame:
        """Every probe's ``chrom`` and ``start``."""
        chrom = pd.Categorical(self.names).repeat([stop - first for _, first, stop in self.contigs])
        return pd.DataFrame({"chrom": chrom, "start": read_array(self.start)})

    def row_ranges(self, intervals: pd.DataFrame) -> tuple[Integers, Integers]:
        first, stop = np.zeros((2, len(intervals)), np.int64)
        for name, at in intervals.groupby("chrom", observed=True).indices.items():
            _, low, high = self.contig(str(name))
            start, end = (read_array(array, slice(low, high)) for array in (self.start, self.end))
            first[at] = low + np.searchsorted(
                np.maximum.accumulate(end), intervals["start"].iloc[at], "right"
            )
            stop[at] = low + np.searchsorted(start, intervals["end"].iloc[at])
        return first, np.maximum(first, stop)

    def edges(self, first: Integers, stop: Integers) -> tuple[Integers, Integers]:
        def at(array: zarr.Array, rows: Integers) -> Integers:
            position, needed = pd.factorize(rows, sort=True)
            return read_array(array, needed)[position]

        return at(self.start, first), at(self.end, stop - 1)


@dataclass(frozen=True, eq=False, repr=False)
class Bases(Ruler):
    """A row is a base. A chromosome is taken to end where its last call does."""

    @classmethod
    def of(cls, lengths: dict[str, int], build: str | None, sex_chromosomes: SexChromosomes) -> Self:
        contigs = (
            Contig(name, index * CONTIG_SPAN, index * CONTIG_SPAN + length)
            for index, (name, length) in enumerate(lengths.items())
        )
        return cls(tuple(contigs), build, sex_chromosomes)

    def row_ranges(self, intervals: pd.DataFrame) -> tuple[Integers, Integers]:
        origin = self._index(intervals["chrom"]) * np.int64(CONTIG_SPAN)
        return origin + intervals["start"].to_numpy(int), origin + intervals["end"].to_numpy(int)

    def edges(self, first: Integers, stop: Integers) -> tuple[Integers, Integers]:
        return first % CONTIG_SPAN, stop % CONTIG_SPAN


def kinds_of_intervals(
    kinds: NDArray[np.int8], intervals: pd.DataFrame, build: str | None
) -> NDArray[np.int8]:
    """The `kinds` of the intervals' chromosomes, except where their middle is pseudoautosomal."""
    kinds = kinds.copy()
    for kind in (Kind.X, Kind.Y):
        rows = np.flatnonzero(kinds == KINDS.index(kind))
        middle = (intervals["start"].to_numpy(int)[rows] + intervals["end"].to_numpy(int)[rows]) // 2
        within = np.searchsorted(np.ravel(pseudoautosomal(build, kind)), middle, "right") % 2
        kinds[rows[within == 1]] = KINDS.index(Kind.PAR)
    return kinds


def find_contigs(chrom: pd.Series) -> tuple[Contig, ...]:
    """From the chromosomes of probes in genome order."""
    listed = chrom.astype("category").cat
    codes, names = listed.codes.to_numpy(), listed.categories
    edges = [0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]
    return tuple(Contig(str(names[codes[first]]), first, stop) for first, stop in pairwise(edges))

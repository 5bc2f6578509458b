"""Genotypes as a list of those that are not the expected ones, which is all that statistics need to see."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, expand_ranges

MISSING_GENOTYPE = -1
ALLELES = ("DEL", "DUP", "CNV")


def usual_genotypes(ploidy: NDArray[np.int8]) -> NDArray[np.int8]:
    """Those of samples without a CNV: missing where no copies are expected."""
    return np.where(ploidy > 0, ploidy, np.int8(MISSING_GENOTYPE))


@dataclass(frozen=True)
class Departures:
    """Everyone who is not listed at a locus has the expected copies there.

    Attributes
    ----------
    locus, sample, copies
        A row for each carrier and each `MISSING_GENOTYPE`, by locus and then sample. Nobody is listed
        where no copies are expected.
    kind, ploidy
        Each locus's row in `ploidy`, and the (kinds, samples) copies expected.
    """

    locus: NDArray[np.integer]
    sample: NDArray[np.integer]
    copies: NDArray[np.int8]
    kind: NDArray[np.integer]
    ploidy: NDArray[np.int8]

    @classmethod
    def of_matrix(cls, copies: NDArray[np.int8], kind: NDArray[np.integer], ploidy: NDArray[np.int8]) -> Self:
        expected = ploidy[kind]
        locus, sample = np.divmod(np.flatnonzero((copies != expected) & (expected > 0)), copies.shape[1])
        return cls(locus, sample, copies[locus, sample], kind, ploidy)

    @classmethod
    def of_cells(cls, cells: pd.DataFrame, kind: NDArray[np.integer], ploidy: NDArray[np.int8]) -> Self:
        """From a sorted table of ``locus sample cn``."""
        locus, sample = (cells[name].to_numpy(np.int32) for name in ("locus", "sample"))
        listed = cls(locus, sample, cells["cn"].to_numpy(np.int8), kind, ploidy)
        departs = (listed.copies != listed.expected) & (listed.expected > 0)
        return listed if departs.all() else listed.where(departs)

    @property
    def n_loci(self) -> int:
        return len(self.kind)

    @property
    def n_samples(self) -> int:
        return self.ploidy.shape[1]

    @cached_property
    def expected(self) -> NDArray[np.int8]:
        return self.ploidy[self.kind.repeat(np.diff(self._first_rows)), self.sample]

    @cached_property
    def missing(self) -> NDArray[np.bool_]:
        return self.copies < 0

    @cached_property
    def change(self) -> NDArray[np.int8]:
        """Copies beyond the expected; 0 where the genotype is missing."""
        return np.where(self.missing, np.int8(0), self.copies - self.expected)

    def where(self, rows: NDArray | slice) -> Self:
        return replace(self, locus=self.locus[rows], sample=self.sample[rows], copies=self.copies[rows])

    def at(self, loci: slice) -> Self:
        """Some loci, numbered from 0."""
        edges = np.array([loci.start, loci.stop], self.locus.dtype)
        some = self.where(slice(*np.searchsorted(self.locus, edges)))
        return replace(some, locus=some.locus - loci.start, kind=self.kind[loci])

    def among(self, samples: Integers) -> Self:
        """Some samples, in ascending order, numbered from 0."""
        if len(samples) == self.n_samples:
            return self
        position = np.full(self.n_samples, -1, np.int32)
        position[samples] = np.arange(len(samples))
        some = self.where(position[self.sample] >= 0)
        return replace(some, sample=position[some.sample], ploidy=self.ploidy[:, samples])

    def matrix(self) -> NDArray[np.int8]:
        """(loci, samples) copies."""
        copies = usual_genotypes(self.ploidy)[self.kind]
        copies[self.locus, self.sample] = self.copies
        return copies

    def total(self, values: NDArray, group: Integers | None = None) -> Integers:
        """Sum a whole number per row, by locus or by (locus, each sample's `group`)."""
        n = 1 if group is None else group.max(initial=0) + 1
        if group is None or n == 1:
            sums = np.diff(np.r_[0, np.cumsum(values, dtype=np.int64)][self._first_rows])
            return sums if group is None else sums[:, None]
        cell = self.locus * np.int64(n) + group[self.sample]
        return np.bincount(cell, values, self.n_loci * n).reshape(-1, n).astype(int)

    def typed(self, ploidy: int, group: Integers | None = None) -> Integers:
        """How many samples of this ploidy have a genotype, as `total` counts."""
        untyped = self.where(self.missing)
        missing = untyped.total(untyped.expected == ploidy, group)
        counts = np.zeros((len(self.ploidy), *missing.shape[1:]), int)
        for kind in np.unique(self.kind):
            has = self.ploidy[kind] == ploidy
            counts[kind] = has.sum() if group is None else np.bincount(group[has], minlength=counts.shape[1])
        return counts[self.kind] - missing

    def called(self, group: Integers | None = None) -> Integers:
        """How many samples of any ploidy have a genotype."""
        return self.typed(1, group) + self.typed(2, group)

    def look_up(self, locus: NDArray, sample: NDArray) -> tuple[NDArray[np.int8], NDArray[np.int8]]:
        """The copies found and the copies expected, at indices that broadcast."""
        wanted, expected = locus * np.int64(self.n_samples) + sample, self.ploidy[self.kind[locus], sample]
        if not wanted.size:
            return expected, expected
        row = np.searchsorted(self._cells, wanted)
        listed = np.append(self._cells, -1)[row] == wanted
        copies = usual_genotypes(expected)
        copies[listed] = self.copies[row[listed]]
        return copies, expected

    def of_sets(self, sets: Integers) -> tuple[Integers, NDArray[np.int8], NDArray[np.int8]]:
        """Wherever one of (sets, members) samples is a carrier: the locus, and `look_up` of all members."""
        order, counts = np.argsort(sets, axis=None), np.bincount(sets.ravel(), minlength=self.n_samples)
        first, carriers = np.r_[0, counts.cumsum()], self.where((counts > 0)[self.sample] & ~self.missing)
        row, member = expand_ranges(first[carriers.sample], first[carriers.sample + 1])
        touched = carriers.locus[row] * np.int64(len(sets)) + order[member] // sets.shape[1]
        locus, which = np.divmod(np.unique(touched), max(len(sets), 1))
        return locus, *self.look_up(locus[:, None], sets[which])

    @cached_property
    def _first_rows(self) -> Integers:
        return np.searchsorted(self.locus, np.arange(self.n_loci + 1, dtype=self.locus.dtype))

    @cached_property
    def _cells(self) -> Integers:
        return self.locus * np.int64(self.n_samples) + self.sample

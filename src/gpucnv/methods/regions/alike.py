"""Loci that are the size of their calls: a caller's own, typical calls, or those of a file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.bed import list_intervals, read_bed
from gpucnv.methods.parameters import parameter
from gpucnv.methods.steps import ENDS, Called, Regions, ends_of
from gpucnv.population.clustering import closest_regions, reciprocal_groups
from gpucnv.population.roster import Roster
from gpucnv.store.rulers import Ruler


@dataclass(frozen=True, kw_only=True)
class OwnRegions(Regions):
    """The loci of the caller, or of a matrix of genotypes. Without any, it is `Reciprocal`."""

    name: ClassVar[str] = "own"

    def find(self, called: Called, ruler: Ruler, roster: Roster) -> Called:
        assert called.loci is not None
        if "locus" in called.calls:
            return called
        return _with_loci(called, _distinct(called.loci, ruler), 0)


@dataclass(frozen=True, kw_only=True)
class Reciprocal(Regions):
    """Group the passed samples' calls by overlap. A locus has the ends of its most typical call.

    Parameters
    ----------
    overlap
        The share of their probes that a call and its locus must each have in common with the other.
    """

    name: ClassVar[str] = "reciprocal"
    overlap: float = parameter(0.51, 0.01, 1)

    def find(self, called: Called, ruler: Ruler, roster: Roster) -> Called:
        loci = self.loci(called.calls[ENDS][called.trusted(roster)])
        return _with_loci(called, _distinct(loci, ruler), self.overlap)

    def loci(self, calls: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(reciprocal_groups(ends_of(calls), self.overlap)[0], columns=ENDS)


@dataclass(frozen=True, kw_only=True)
class GivenRegions(Regions):
    """The loci of a file, with their own ends and names. `--regions FILE` is short for this.

    Parameters
    ----------
    file
        A BED, or any table of chromosome, start and end.
    overlap
        The reciprocal overlap, in probes, at which a call belongs to a locus.
    one_based
        Whether a table's starts count from 1. A BED's never do.
    """

    name: ClassVar[str] = "given"
    file: Path | str | None = None
    overlap: float = parameter(0.25, 0.01, 1)
    one_based: bool = False

    def chromosomes(self) -> list[str]:
        return list_intervals(self._path())["chrom"].unique().tolist()

    def find(self, called: Called, ruler: Ruler, roster: Roster) -> Called:
        loci = ruler.place_loci(read_bed(self._path(), ruler, self.one_based)).reset_index(drop=True)
        return _with_loci(called, loci, self.overlap)

    def _path(self) -> Path:
        if self.file is None:
            raise GpucnvError("The given loci have no file. Write --regions FILE.bed.")
        return Path(self.file)


def _distinct(loci: pd.DataFrame, ruler: Ruler) -> pd.DataFrame:
    """Probes may share a position, so loci of different probes may too."""
    loci = loci.sort_values(ENDS, ignore_index=True)
    places = ruler.locate(loci)[["contig", "start", "end"]].drop_duplicates()
    return loci.loc[places.sort_values(list(places.columns)).index].reset_index(drop=True)


def _with_loci(called: Called, loci: pd.DataFrame, overlap: float) -> Called:
    locus = closest_regions(ends_of(called.calls), ends_of(loci), overlap).astype(np.int32)
    return replace(
        called,
        calls=called.calls.assign(locus=locus),
        loci=loci,
        genotyped=None,
        members=None,
        from_matrix=False,
    )

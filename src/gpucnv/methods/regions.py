"""The choices of rule by which calls become loci."""

from dataclasses import dataclass, replace
from typing import ClassVar

import pandas as pd

from gpucnv.methods.parameters import parameter
from gpucnv.methods.steps import ENDS, Called, Regions, Study
from gpucnv.population.regions import closest_regions, reciprocal_groups


@dataclass(frozen=True, kw_only=True)
class OwnRegions(Regions):
    """The caller's own loci. A caller that has none gets `Reciprocal`."""

    name: ClassVar[str] = "own"

    def find(self, called: Called, study: Study) -> Called:
        assert called.loci is not None
        return called if called.genotyped else _with_loci(called, called.loci, 0, study)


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

    def find(self, called: Called, study: Study) -> Called:
        return _with_loci(called, self.loci(called.calls, study), self.overlap, study)

    def loci(self, calls: pd.DataFrame, study: Study) -> pd.DataFrame:
        ends = calls[ENDS].to_numpy(int)[study.correction.passed[calls["sample"]]]
        return pd.DataFrame(reciprocal_groups(ends, self.overlap)[0], columns=ENDS)


def _with_loci(called: Called, loci: pd.DataFrame, overlap: float, study: Study) -> Called:
    # Probes may share a position, so loci of different probes may too.
    loci = loci.sort_values(ENDS, ignore_index=True)
    place = study.cohort.locate(loci).groupby(["contig", "start", "end"]).ngroup()
    closest = closest_regions(called.calls[ENDS].to_numpy(int), loci[ENDS].to_numpy(int), overlap)
    calls = called.calls.assign(locus=place.reindex(closest, fill_value=-1).to_numpy())
    distinct = loci.loc[place.drop_duplicates().sort_values().index].reset_index(drop=True)
    return replace(called, calls=calls, loci=distinct, genotyped=None)

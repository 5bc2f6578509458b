"""What the rules share whose regions span ragged calls: which calls shape them, and CLUSTER within them."""

from abc import ABC
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import CONTIG_SPAN, Integers, best_of_each, distinct_rows, place_names
from gpucnv.methods.parameters import choice, parameter
from gpucnv.methods.steps import ENDS, Called, Regions, ends_of
from gpucnv.population.clustering import LINKAGES, closest_regions, cluster
from gpucnv.population.regions import pieces_within
from gpucnv.population.roster import Roster
from gpucnv.store.rulers import Ruler

Mask = NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True)
class SpanningRegions(Regions, ABC):
    """The parameters that all such rules have.

    Parameters
    ----------
    longest_bp
        Calls longer than this shape no region. They still count as carriers.
    by_type
        Whether losses and gains get regions of their own.
    cluster
        Split each region into subregions of similar calls, by complete, average or single linkage.
    similarity
        Clusters are cut at this Jaccard index: the share of two calls' bases that are in both.
    """

    longest_bp: int = parameter(10_000_000, 1)
    by_type: bool = False
    cluster: str | None = choice(None, *LINKAGES)
    similarity: float = parameter(0.6, 0.05, 1)

    def shaping(self, called: Called, ruler: Ruler, roster: Roster) -> Mask:
        start, end = ruler.edges(*ends_of(called.calls)[trusted := called.trusted(roster)].T)
        trusted[trusted] = end - start <= self.longest_bp
        return trusted

    def sides(self, called: Called) -> list[Mask]:
        """The sets of calls that get regions apart from each other."""
        direction = called.calls["direction"].to_numpy()
        return [direction <= 0, direction >= 0] if self.by_type else [np.ones(len(direction), bool)]

    def assign(
        self, called: Called, ruler: Ruler, regions: list[Integers], counted: Mask, shaping: Mask
    ) -> Called:
        """Make loci of each side's regions, and give them the `counted` calls."""
        ends, tables, listed, before = ends_of(called.calls), [], [], 0
        for side, own in zip(self.sides(called), regions, strict=True):
            rows = np.flatnonzero(side & counted).astype(np.int32)
            call, at, pieces = pieces_within(ends[rows], own)
            loci = pd.DataFrame(own, columns=ENDS)
            if self.cluster:
                loci, at = self._subregions(pieces, shaping[rows[call]], own, ruler)
            shared, at = np.diff(pieces)[:, 0], np.where(at < 0, at, at + before)
            listed.append(pd.DataFrame({"call": rows[call], "at": at, "shared": shared})[at >= 0])
            tables.append(loci)
            before += len(loci)
        loci, members = pd.concat(tables, ignore_index=True), pd.concat(listed, ignore_index=True)
        loci = loci.sort_values(ENDS, kind="stable")
        members["at"] = np.argsort(loci.index).astype(np.int32)[members["at"].to_numpy()]

        best = members.iloc[best_of_each(members["call"].to_numpy(), members["shared"].to_numpy())]
        locus = np.full(len(ends), -1, np.int32)
        locus[best["call"]] = best["at"]
        calls, loci = called.calls.assign(locus=locus), loci.reset_index(drop=True)
        return replace(called, calls=calls, loci=loci, members=members, genotyped=None, from_matrix=False)

    def _subregions(
        self, pieces: Integers, shaping: Mask, regions: Integers, ruler: Ruler
    ) -> tuple[pd.DataFrame, Integers]:
        """The clusters' spans with their ``region``, and each piece's cluster or -1."""
        assert self.cluster
        distinct, position = distinct_rows(pieces)
        # Pieces of different probes can have the same bases.
        origin = ruler.contig_of(distinct[:, 0])[:, None] * CONTIG_SPAN
        in_bases, place = distinct_rows(np.column_stack(ruler.edges(*distinct.T)) + origin)
        copies = np.bincount(place[position[shaping]], minlength=len(in_bases))
        label, used = np.full(len(in_bases), -1), copies > 0
        label[used] = cluster(in_bases[used], copies[used], self.similarity, self.cluster)
        spans = (
            pd.DataFrame(distinct, columns=ENDS).groupby(label[place]).agg({"first": "min", "stop": "max"})
        )
        # Any other call, such as a failed sample's, goes with the shaping call that is most like it.
        closest = closest_regions(in_bases[~used], in_bases[used], self.similarity)
        label[~used] = np.append(label[used], -1)[closest]

        spans = spans.drop(index=-1, errors="ignore").reset_index(drop=True)
        names = place_names(ruler.locate(pd.DataFrame(regions, columns=ENDS)))
        parent = regions[:, 0].searchsorted(spans["first"].to_numpy(int), "right") - 1
        return spans.assign(region=names.array[parent]), label[place][position]

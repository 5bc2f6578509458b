"""Regions from recurring breakpoints (Ionita-Laza et al. 2008)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.methods.parameters import parameter
from gpucnv.methods.regions.spanning import Mask, SpanningRegions
from gpucnv.methods.steps import Called, ends_of
from gpucnv.population.regions import graph_edges, graph_regions, poisson_degree
from gpucnv.population.roster import Roster
from gpucnv.store.rulers import Probes, Ruler


@dataclass(frozen=True, kw_only=True)
class Graph(SpanningRegions):
    """Link the two end probes of each call, and keep the linked sets in which many calls end at one probe.

    Parameters
    ----------
    degree
        How many ends one probe must have. None takes the least number that chance would not give.
    alpha
        The chance, for None, that scattered ends give any probe that many.
    lone_probes
        A call of this many probes is left out of the graph unless another has the very same ends.
    """

    name: ClassVar[str] = "graph"
    degree: int | None = parameter(None, 1, paper=7)
    alpha: float = parameter(0.05, 1e-12, 1)
    lone_probes: int = parameter(20, 1)

    def find(self, called: Called, ruler: Ruler, roster: Roster) -> Called:
        shaping, ends = self.shaping(called, ruler, roster), ends_of(called.calls)
        probes, markers = self._count_probes(called, shaping, ruler)
        graphs = [
            graph_edges(ends[shaping & side], probes[shaping & side], self.lone_probes)
            for side in self.sides(called)
        ]
        degree = self.degree or poisson_degree(sum(edges.size for edges in graphs), markers, self.alpha)
        regions = [graph_regions(edges, degree) for edges in graphs]
        called = replace(called, summary={**called.summary, "graph_degree": degree})
        return self.assign(called, ruler, regions, np.ones_like(shaping), shaping)

    def _count_probes(self, called: Called, shaping: Mask, ruler: Ruler) -> tuple[NDArray, int]:
        """In each call, and on the whole array. Without a map, the calls' own density stands for it."""
        rows = np.diff(ends_of(called.calls))[:, 0]
        if isinstance(ruler, Probes) or not shaping.any():
            return rows, max(ruler.length, 1)
        probes = called.calls["probes"].to_numpy(float, na_value=np.nan)
        counted = shaping & (probes > 0)
        if not counted.any():
            raise GpucnvError(
                "The breakpoint graph counts probes, but these calls do not say how many they have. "
                "Add a column 'probes', or give the array's map with --probes."
            )
        density = np.median(probes[counted] / rows[counted])
        return np.where(probes > 0, probes, rows * density), max(round(ruler.length * density), 1)

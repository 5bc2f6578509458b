"""The choices of rule by which calls become loci."""

from gpucnv.methods.regions.alike import GivenRegions, OwnRegions, Reciprocal
from gpucnv.methods.regions.graph import Graph
from gpucnv.methods.regions.piled import Composite, Cover, Union

__all__ = ["Composite", "Cover", "GivenRegions", "Graph", "OwnRegions", "Reciprocal", "Union"]

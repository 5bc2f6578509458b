"""The choices of method. Each is a frozen dataclass of its parameters."""

from gpucnv.methods.bayes import Bayes
from gpucnv.methods.cbs import CBS
from gpucnv.methods.checks import QC, Filter
from gpucnv.methods.cnvfinder import CNVfinder
from gpucnv.methods.cnvmix import CNVmix
from gpucnv.methods.cohort_waves import CohortWaves
from gpucnv.methods.ends.refining import Refine
from gpucnv.methods.flank import Flank
from gpucnv.methods.imported import Imported
from gpucnv.methods.joint import Joint
from gpucnv.methods.mgvd import MGVD
from gpucnv.methods.mixture import Mixture
from gpucnv.methods.overlap import Overlap
from gpucnv.methods.regions import Composite, Cover, GivenRegions, Graph, OwnRegions, Reciprocal, Union
from gpucnv.methods.sample_waves import GCWaves, Loess, NoWaves

__all__ = [
    "CBS",
    "MGVD",
    "QC",
    "Bayes",
    "CNVfinder",
    "CNVmix",
    "CohortWaves",
    "Composite",
    "Cover",
    "Filter",
    "Flank",
    "GCWaves",
    "GivenRegions",
    "Graph",
    "Imported",
    "Joint",
    "Loess",
    "Mixture",
    "NoWaves",
    "Overlap",
    "OwnRegions",
    "Reciprocal",
    "Refine",
    "Union",
]

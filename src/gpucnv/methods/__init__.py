"""The choices of method. Each is a frozen dataclass of its parameters."""

from gpucnv.methods.cbs import CBS
from gpucnv.methods.cnvfinder import CNVfinder
from gpucnv.methods.cnvmix import CNVmix
from gpucnv.methods.cohort_waves import CohortWaves
from gpucnv.methods.genotypers import Mixture, Overlap
from gpucnv.methods.joint import Joint
from gpucnv.methods.mgvd import MGVD
from gpucnv.methods.regions import OwnRegions, Reciprocal
from gpucnv.methods.sample_waves import GCWaves, Loess, NoWaves

__all__ = [
    "CBS",
    "MGVD",
    "CNVfinder",
    "CNVmix",
    "CohortWaves",
    "GCWaves",
    "Joint",
    "Loess",
    "Mixture",
    "NoWaves",
    "Overlap",
    "OwnRegions",
    "Reciprocal",
]

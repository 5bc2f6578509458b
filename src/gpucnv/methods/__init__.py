"""The choices of method. Each is a frozen dataclass of its parameters."""

from gpucnv.methods.cohort_waves import CohortWaves
from gpucnv.methods.joint import Joint

__all__ = ["CohortWaves", "Joint"]

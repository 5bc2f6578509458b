"""Find and genotype copy-number variants in whole cohorts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpucnv.errors import GpucnvError

if TYPE_CHECKING:
    from gpucnv import methods
    from gpucnv.api import Demo, compare, demo, load, run
    from gpucnv.formats.arrays import from_arrays
    from gpucnv.formats.importing import read
    from gpucnv.population.comparison import Comparison
    from gpucnv.simulation.cohorts import Simulation, simulate
    from gpucnv.store.cohort import Cohort
    from gpucnv.store.result import Result
    from gpucnv.store.signal import Signal

__all__ = [
    "Cohort",
    "Comparison",
    "Demo",
    "GpucnvError",
    "Result",
    "Signal",
    "Simulation",
    "compare",
    "demo",
    "from_arrays",
    "load",
    "methods",
    "read",
    "run",
    "simulate",
]

# Importing these takes seconds, which `gpucnv --help` should not wait for.
_HOMES = {
    "api": ("Demo", "compare", "demo", "load", "run"),
    "formats.arrays": ("from_arrays",),
    "formats.importing": ("read",),
    "population.comparison": ("Comparison",),
    "simulation.cohorts": ("Simulation", "simulate"),
    "store.cohort": ("Cohort",),
    "store.result": ("Result",),
    "store.signal": ("Signal",),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name == "methods":
        return import_module(f"{__name__}.methods")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

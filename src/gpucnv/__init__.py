"""Find and genotype copy-number variants in whole cohorts."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gpucnv.errors import GpucnvError

if TYPE_CHECKING:
    from gpucnv import methods, plot
    from gpucnv.api import Demo, demo, load, run
    from gpucnv.associating import Association, Components, associate, pca
    from gpucnv.comparing import Comparison, compare
    from gpucnv.exporting import Export, export
    from gpucnv.formats.signal.arrays import from_arrays
    from gpucnv.formats.signal.importing import read
    from gpucnv.methods.bayes.posterior import Posterior
    from gpucnv.segmenting import segment
    from gpucnv.simulation.cohorts import Simulation, simulate
    from gpucnv.store.cohort import Cohort
    from gpucnv.store.result import Result
    from gpucnv.store.signal import Signal

__all__ = [
    "Association",
    "Cohort",
    "Comparison",
    "Components",
    "Demo",
    "Export",
    "GpucnvError",
    "Posterior",
    "Result",
    "Signal",
    "Simulation",
    "associate",
    "compare",
    "demo",
    "export",
    "from_arrays",
    "load",
    "methods",
    "pca",
    "plot",
    "read",
    "run",
    "segment",
    "simulate",
]

# Importing these takes seconds, which `gpucnv --help` should not wait for.
_HOMES = {
    "api": ("Demo", "demo", "load", "run"),
    "associating": ("Association", "Components", "associate", "pca"),
    "comparing": ("Comparison", "compare"),
    "exporting": ("Export", "export"),
    "formats.signal.arrays": ("from_arrays",),
    "formats.signal.importing": ("read",),
    "methods.bayes.posterior": ("Posterior",),
    "segmenting": ("segment",),
    "simulation.cohorts": ("Simulation", "simulate"),
    "store.cohort": ("Cohort",),
    "store.result": ("Result",),
    "store.signal": ("Signal",),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in ("methods", "plot"):
        return import_module(f"{__name__}.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

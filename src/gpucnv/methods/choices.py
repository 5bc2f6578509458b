"""From the names, papers and settings that a user gives, to the methods of a run."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls import CallFiles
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
from gpucnv.methods.parameters import Method, one_of
from gpucnv.methods.regions import Composite, Cover, GivenRegions, Graph, OwnRegions, Reciprocal, Union
from gpucnv.methods.sample_waves import GCWaves, Loess, NoWaves
from gpucnv.methods.steps import Caller, Genotyper, Regions, Waves
from gpucnv.store.arrays import PathLike

# Each step's first method is its default, but the caller decides the genotyper.
CHOICES: dict[str, tuple[type[Method], ...]] = {
    "waves": (CohortWaves, Loess, GCWaves, NoWaves),
    "caller": (Joint, CNVfinder, CNVmix, MGVD, CBS, Bayes, Imported),
    "regions": (OwnRegions, Reciprocal, Cover, Composite, Graph, Union, GivenRegions),
    "genotyper": (Mixture, Overlap, Flank),
    "refine": (Refine,),
    "qc": (QC,),
    "filter": (Filter,),
}
PAPERS = {
    "marioni": {"waves": "loess", "caller": "cnvmix"},
    "park": {"waves": "none", "caller": "mgvd"},
    "teo": {"regions": "cover", "genotyper": "overlap"},
    "zhang": {"waves": "none", "caller": "bayes", "regions": "reciprocal"},
    "ionita": {"waves": "loess", "caller": "cbs", "regions": "graph", "genotyper": "flank"},
}


@dataclass(frozen=True)
class Plan:
    waves: Waves
    caller: Caller | Imported
    regions: Regions
    genotyper: Genotyper
    qc: QC
    filter: Filter
    refine: Refine | None = None

    def files(self) -> list[Path]:
        """The files that the methods will read. A missing one should not wait for a long import."""
        files = [file for method in vars(self).values() if method for file in method.files()]
        for file in files:
            if not file.is_file():
                raise GpucnvError(f"There is no file {file}. Check the path.")
        return files


def make_plan(
    given: Mapping[str, PathLike | Method | bool | None],
    paper: str | None,
    settings: Mapping[str, Any],
    calls: CallFiles | None = None,
    shared: Mapping[str, Any] | None = None,
) -> Plan:
    """A paper's choices and values give way to the choices `given`, and both to `settings`.

    `shared` values go to every method that has a field of their name.
    """
    if paper not in (None, *PAPERS):
        raise GpucnvError(f"paper is {paper!r}. Choose {one_of(PAPERS)}.")
    chosen: dict[str, Any] = {}
    given = {**given, "caller": given["caller"] or (Imported.name if calls else None)}
    for step, methods in CHOICES.items():
        if step == "refine":
            continue
        usual = chosen["caller"].genotyper if step == "genotyper" else methods[0].name
        choice = PAPERS.get(paper or "", {}).get(step, usual) if given.get(step) is None else given[step]
        chosen[step] = _method(step, choice, published=paper is not None)
    if isinstance(chosen["caller"], Imported) != bool(calls):
        problem = "takes the place of a caller. Leave out --caller" if calls else "is missing. Name the calls"
        raise GpucnvError(f"--calls FILE {problem}.")
    if chosen["regions"] == OwnRegions() and not (calls or chosen["caller"]).has_loci:
        chosen["regions"] = Reciprocal()
    refine = chosen["caller"].refines if given["refine"] is None else given["refine"]
    if not isinstance(refine, bool | np.bool_ | Refine):
        raise GpucnvError(f"refine is {refine!r}. Choose True, False or a gpucnv.methods.Refine(...).")
    if refine:
        chosen["refine"] = _method(
            "refine", refine if isinstance(refine, Refine) else "refine", paper is not None
        )

    by_method: dict[str, dict[str, Any]] = {
        method.name: {name: value for name, value in (shared or {}).items() if name in method.values()}
        for method in chosen.values()
    }
    for key, value in settings.items():
        name, _, parameter = key.strip().lower().replace("-", "_").partition(".")
        if name not in by_method:
            raise GpucnvError(f"Cannot set {key}. {_not_chosen(name, list(by_method))}")
        by_method[name][parameter] = value
    if refine and not isinstance(refine, Refine) and isinstance(chosen["caller"], Bayes):
        # A caller's priors and chains serve for its calls' intervals too.
        values = chosen["caller"].with_settings(by_method[Bayes.name]).values()
        chosen["refine"] = Refine(**{name: values[name] for name in Refine().values()})
    return Plan(**{step: method.with_settings(by_method[method.name]) for step, method in chosen.items()})


def describe(name: str | None) -> str:
    """A line for each method, or the manual of one."""
    named = [(step, method) for step, methods in CHOICES.items() for method in methods]
    if name is None:
        lines = [f"{_option(step, method)}\n    {method.summary()}" for step, method in named]
        return "\n".join([*lines, "", "For a method's parameters: gpucnv methods NAME"])
    for _, method in named:
        if method.name == name.lower():
            return method.manual()
    raise GpucnvError(f"There is no method {name!r}. Choose {one_of(method.name for _, method in named)}.")


def _method(step: str, choice: object, published: bool) -> Method:
    for method in CHOICES[step]:
        if isinstance(choice, method):
            return choice
        if isinstance(choice, str) and choice.lower() == method.name:
            return method.published() if published else method()
    names = one_of(method.name for method in CHOICES[step] if method not in (Imported, GivenRegions))
    if step == "regions":
        is_file_name = isinstance(choice, str) and (Path(choice).suffix or Path(choice).is_file())
        if is_file_name or isinstance(choice, os.PathLike):
            return GivenRegions(file=Path(str(choice)))
        names += ", or give a BED file"
    example = f"gpucnv.methods.{CHOICES[step][0].__name__}(...)"
    raise GpucnvError(f"{step} is {choice!r}. Choose {names}; from Python also one such as {example}.")


def _option(step: str, method: type[Method]) -> str:
    special = {
        Imported.name: "--calls FILE",
        GivenRegions.name: "--regions FILE, which is named given",
        Refine.name: "--refine",
        QC.name: "every run's qc",
        Filter.name: "every run's filter",
    }
    return special.get(method.name, f"--{step} {method.name}")


def _not_chosen(name: str, in_use: list[str]) -> str:
    for step, methods in CHOICES.items():
        for method in (method for method in methods if method.name == name):
            return f"This run does not use {name}: add {_option(step, method)}."
    return f"Write NAME.FIELD=VALUE, where NAME is one of this run's methods: {one_of(in_use)}."

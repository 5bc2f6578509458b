"""From the names, papers and settings that a user gives, to the methods of a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpucnv.errors import GpucnvError
from gpucnv.methods.cbs import CBS
from gpucnv.methods.cnvfinder import CNVfinder
from gpucnv.methods.cnvmix import CNVmix
from gpucnv.methods.cohort_waves import CohortWaves
from gpucnv.methods.genotypers import Mixture, Overlap
from gpucnv.methods.joint import Joint
from gpucnv.methods.mgvd import MGVD
from gpucnv.methods.parameters import Method, one_of
from gpucnv.methods.regions import OwnRegions, Reciprocal
from gpucnv.methods.sample_waves import GCWaves, Loess, NoWaves
from gpucnv.methods.steps import Caller, Genotyper, Regions, Waves

# Each step's first method is its default, but the caller decides the genotyper.
CHOICES: dict[str, tuple[type[Method], ...]] = {
    "waves": (CohortWaves, Loess, GCWaves, NoWaves),
    "caller": (Joint, CNVfinder, CNVmix, MGVD, CBS),
    "regions": (OwnRegions, Reciprocal),
    "genotyper": (Mixture, Overlap),
}
PAPERS = {
    "marioni": {"waves": "loess", "caller": "cnvmix"},
    "park": {"waves": "none", "caller": "mgvd"},
}


@dataclass(frozen=True)
class Plan:
    waves: Waves
    caller: Caller
    regions: Regions
    genotyper: Genotyper

    def files(self) -> list[Path]:
        """The files that the methods will read. A missing one should not wait for a long import."""
        files = [file for method in vars(self).values() for file in method.files()]
        for file in files:
            if not file.is_file():
                raise GpucnvError(f"There is no file {file}. Check the path.")
        return files


def make_plan(
    given: Mapping[str, str | Method | None], paper: str | None, settings: Mapping[str, Any]
) -> Plan:
    """A paper's choices and values give way to the choices `given`, and both to `settings`."""
    if paper not in (None, *PAPERS):
        raise GpucnvError(f"paper is {paper!r}. Choose {one_of(PAPERS)}.")
    chosen: dict[str, Any] = {}
    for step, methods in CHOICES.items():
        usual = chosen["caller"].genotyper if step == "genotyper" else methods[0].name
        choice = PAPERS.get(paper or "", {}).get(step, usual) if given[step] is None else given[step]
        chosen[step] = _method(step, choice, published=paper is not None)
    if chosen["regions"] == OwnRegions() and not chosen["caller"].has_loci:
        chosen["regions"] = Reciprocal()

    by_method: dict[str, dict[str, Any]] = {method.name: {} for method in chosen.values()}
    for key, value in settings.items():
        name, _, parameter = key.strip().lower().replace("-", "_").partition(".")
        if name not in by_method:
            raise GpucnvError(f"Cannot set {key}. {_not_chosen(name, list(by_method))}")
        by_method[name][parameter] = value
    return Plan(**{step: method.with_settings(by_method[method.name]) for step, method in chosen.items()})


def describe(name: str | None) -> str:
    """A line for each method, or the manual of one."""
    named = [(step, method) for step, methods in CHOICES.items() for method in methods]
    if name is None:
        lines = [f"--{step} {method.name}\n    {method.summary()}" for step, method in named]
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
    names = one_of(method.name for method in CHOICES[step])
    example = f"gpucnv.methods.{CHOICES[step][0].__name__}(...)"
    raise GpucnvError(f"{step} is {choice!r}. Choose {names}; from Python also one such as {example}.")


def _not_chosen(name: str, in_use: list[str]) -> str:
    for step, methods in CHOICES.items():
        if any(method.name == name for method in methods):
            return f"This run does not use {name}: add --{step} {name}."
    return f"Write NAME.FIELD=VALUE, where NAME is one of this run's methods: {one_of(in_use)}."

"""Running a cohort, and loading and scoring the result."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from gpucnv.cache import clear_stale, import_once, outlive_process
from gpucnv.errors import GpucnvError
from gpucnv.formats.calls import read_calls
from gpucnv.formats.inputs import Inputs, input_paths
from gpucnv.formats.sheets import Sheet
from gpucnv.formats.tsv import unguard, write_tsv
from gpucnv.genome.chromosomes import SexChromosomes
from gpucnv.outputs import write_outputs
from gpucnv.population.comparison import Comparison, compare_calls
from gpucnv.store.arrays import PathLike, Progress
from gpucnv.store.cohort import Cohort
from gpucnv.store.folder import claim
from gpucnv.store.result import Result

if TYPE_CHECKING:
    from gpucnv.methods.parameters import Method
    from gpucnv.methods.steps import Caller, Genotyper, Regions, Waves
    from gpucnv.simulation.cohorts import Simulation

Calls = Result | pd.DataFrame | PathLike


def run(
    inputs: Cohort | Inputs,
    out: PathLike,
    *,
    waves: "str | Waves | None" = None,
    caller: "str | Caller | None" = None,
    regions: "str | Regions | None" = None,
    genotyper: "str | Genotyper | None" = None,
    paper: str | None = None,
    settings: Mapping[str, Any] | None = None,
    until: Literal["correct"] | None = None,
    device: str = "auto",
    progress: Progress | None = None,
    samples: Sheet | None = None,
    probes: PathLike | None = None,
    baf: PathLike | None = None,
    signal: str | None = None,
    build: str | None = None,
    sex_chromosomes: SexChromosomes = None,
    one_based: bool = False,
) -> Result:
    """Call and genotype a cohort's CNVs, and write the result folder `out`.

    Parameters
    ----------
    inputs
        A `Cohort`, or anything that `read` takes.
    waves, caller, regions, genotyper
        A method's name, or one of `gpucnv.methods` with its parameters. The defaults are "cohort",
        "joint", "own", and "mixture" after joint or else "overlap".
    paper
        "marioni" or "park": that paper's methods, and the published values of every method chosen by name.
    settings
        Parameters by method and field, as in ``{"cbs.alpha": 0.001}``. They win over all else.
    until
        "correct" stops before calling. Running again without it continues from there.
    device
        "auto", "cpu" or "gpu".
    progress
        Called with a step's label, the amount done and the total.
    samples, probes, baf, signal, build, sex_chromosomes, one_based
        As in `read`.
    """
    # JAX takes a second to import, which loading and comparing results can do without.
    from gpucnv.methods.choices import make_plan
    from gpucnv.pipeline import analyse
    from gpucnv.store.device import choose_device

    chosen = {"waves": waves, "caller": caller, "regions": regions, "genotyper": genotyper}
    plan = make_plan(chosen, paper, settings or {})
    if until not in (None, "correct"):
        raise GpucnvError(f"A run cannot stop at {until!r}. Give until='correct', or leave it out.")
    choose_device(device)  # A missing GPU should not wait for a long import.
    files = _given(samples=samples, probes=probes, baf=baf)
    reading = files | _given(signal=signal, build=build, sex_chromosomes=sex_chromosomes, one_based=one_based)
    if isinstance(inputs, Cohort) and reading:
        raise GpucnvError(f"This cohort is already read. Give {next(iter(reading))} to gpucnv.read instead.")
    paths = [inputs.path] if isinstance(inputs, Cohort) else input_paths(inputs)
    parameters = {
        "inputs": [str(path.absolute()) for path in paths],
        "reading": {name: _describe_option(value) for name, value in reading.items()},
        "paper": paper,
        **{step: _describe_method(method) for step, method in vars(plan).items()},
        "until": until,
    }

    also_read = [Path(file) for file in files.values() if not isinstance(file, pd.DataFrame)]
    with claim(Path(out), [*paths, *also_read, *plan.files()]) as folder:
        started = time.perf_counter()
        if isinstance(inputs, Cohort):
            cohort = outlive_process(inputs, folder.work)
        else:
            cohort = import_once(paths, reading, folder.work, progress)
        import_seconds = time.perf_counter() - started
        analysis = analyse(cohort, folder.work, plan, until=until, device=device, progress=progress)
        write_outputs(folder, cohort, analysis, parameters, import_seconds)
        if until is None:
            clear_stale(folder.work, in_use=[cohort.path, *analysis.steps])
        return Result(out)


def load(out: PathLike) -> Result:
    """The result that a run wrote to the folder `out`."""
    return Result(out)


def compare(
    calls: Calls,
    truth: Calls,
    *,
    cohort: Cohort | PathLike | None = None,
    overlap: float = 0.5,
    passed: bool = False,
    out: PathLike | None = None,
) -> Comparison:
    """Score calls against the truth, by event and by base pair.

    Parameters
    ----------
    calls, truth
        A `Result`, a result folder, or a file or DataFrame of ``sample chrom start end type``.
    cohort
        The cohort, or its store, in whose probes overlap is counted. The default is a result's own;
        with neither, overlap is in base pairs.
    overlap
        A call matches a true event of the same sample and type when each covers this share of the other.
    passed
        Leave out, on both sides, the samples that failed a result's QC.
    out
        A file for the table of scores. It replaces an earlier such table, and nothing else.
    """
    sides = [_open_calls(calls), _open_calls(truth)]
    results = [side for side in sides if isinstance(side, Result)]
    called, true = (side.calls if isinstance(side, Result) else side for side in sides)
    if passed:
        if not results:
            raise GpucnvError("A table does not say which samples passed QC. Give the result folder instead.")
        failed = pd.concat(result.samples["sample"][~result.samples["passed"]] for result in results)
        called, true = (table[~table["sample"].astype(str).isin(failed)] for table in (called, true))
    if cohort is None and results:
        cohort = results[0].cohort()
    if cohort is not None and not isinstance(cohort, Cohort):
        cohort = Cohort.open(cohort)
    probes = None if cohort is None else cohort.probe_table()
    comparison = compare_calls(called, true, probes=probes, overlap=overlap)
    if out is not None:
        _write_scores(comparison.table().reset_index(), Path(out))
    return comparison


@dataclass(frozen=True)
class Demo:
    """A simulated cohort, its result, and how they compare in the samples that passed QC."""

    simulation: "Simulation"
    result: Result
    comparison: Comparison


def demo(out: PathLike = "gpucnv-demo", *, progress: Progress | None = None) -> Demo:
    """Simulate a small cohort in `out`/simulation, run it into `out`, and score the calls."""
    from gpucnv.simulation.cohorts import simulate

    simulation = simulate(Path(out) / "simulation")
    result = run(simulation.cohort, out, progress=progress)
    return Demo(simulation, result, compare(result, simulation.truth, passed=True))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False}


def _describe_option(value: object) -> str | bool:
    return "a DataFrame" if isinstance(value, pd.DataFrame) else value if value is True else str(value)


def _describe_method(method: "Method") -> dict[str, Any]:
    return {"method": type(method).__name__, **method.values()}


def _open_calls(source: Calls) -> Result | pd.DataFrame:
    if isinstance(source, Result | pd.DataFrame):
        return source
    if Path(source).is_dir():
        return Result(source)
    calls = read_calls(source)
    return calls.assign(sample=unguard(calls["sample"]))


def _write_scores(scores: pd.DataFrame, path: Path) -> None:
    header = "\t".join(scores.columns).encode() + b"\n"
    if path.is_file():
        with path.open("rb") as file:
            if file.readline(len(header)) not in (header, b""):
                raise GpucnvError(f"{path} exists and is not a table of scores. Choose another name.")
    write_tsv(scores, path)

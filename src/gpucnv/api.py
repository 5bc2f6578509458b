"""Running a cohort, and loading the result."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from gpucnv.comparing import Comparison, compare
from gpucnv.errors import GpucnvError
from gpucnv.formats.calls import CallSource, open_calls
from gpucnv.formats.inputs import Inputs, as_paths, input_paths
from gpucnv.formats.maps import ProbeMap
from gpucnv.formats.sheets import Sheet
from gpucnv.formats.signal.assembly import check_options
from gpucnv.formats.signal.sources import InMemory, is_in_memory
from gpucnv.genome.chromosomes import SexChromosomes
from gpucnv.store.arrays import PathLike, Progress
from gpucnv.store.cohort import Cohort
from gpucnv.store.memory import limited
from gpucnv.store.places import locate
from gpucnv.store.result import Result
from gpucnv.store.urls import refuse_secrets, refuse_urls

if TYPE_CHECKING:
    from gpucnv.methods import QC, Filter, Imported, Refine
    from gpucnv.methods.steps import Caller, Genotyper, Regions, Waves
    from gpucnv.simulation.cohorts import Simulation


def run(
    inputs: "Cohort | InMemory | Inputs | None" = None,
    out: PathLike | None = None,
    *,
    calls: CallSource | None = None,
    waves: "str | Waves | None" = None,
    caller: "str | Caller | Imported | None" = None,
    regions: "PathLike | Regions | None" = None,
    genotyper: "str | Genotyper | None" = None,
    refine: "bool | Refine | None" = None,
    model: "Result | PathLike | None" = None,
    qc: "QC | None" = None,
    filter: "Filter | None" = None,
    exclude: PathLike | None = None,
    paper: str | None = None,
    settings: Mapping[str, Any] | None = None,
    annotate: PathLike | Iterable[PathLike] = (),
    controls: str | None = None,
    until: Literal["correct"] | None = None,
    seed: int | None = None,
    device: str = "auto",
    memory: str | int | None = None,
    work: PathLike | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    samples: Sheet | None = None,
    probes: ProbeMap | None = None,
    baf: PathLike | pd.DataFrame | None = None,
    signal: str | None = None,
    invert: bool = False,
    build: str | None = None,
    sex_chromosomes: SexChromosomes = None,
    one_based: bool = False,
) -> Result:
    """Call and genotype a cohort's CNVs, and write the result folder `out`.

    Parameters
    ----------
    inputs
        A `Cohort`, or anything that `read` takes. With `calls` it may be left out.
    calls
        Any tool's calls, in place of a caller's: files, a folder, a DataFrame or a `Result`. A matrix of
        copy numbers serves too.
    waves, caller, regions, genotyper
        A method's name, or one of `gpucnv.methods` with its parameters. The defaults are "cohort",
        "joint", "own", and "mixture" after joint or else "overlap". `regions` may be a BED file.
    refine
        Whether to add credible intervals to every call, or a `gpucnv.methods.Refine` with its priors.
        By default only the caller "bayes" does.
    model
        A finished run, or its folder. The samples are then called against its fit, however few they are.
    qc, filter
        A `gpucnv.methods.QC` with the limits by which samples fail, and a `gpucnv.methods.Filter` with those
        by which calls are marked.
    exclude
        A BED, in whose intervals calls are marked.
    paper
        "marioni", "park", "teo", "zhang" or "ionita": that paper's methods, and the published values of
        every method chosen by name.
    settings
        Parameters by method and field, as in ``{"cbs.alpha": 0.001}``. They win over all else.
    annotate
        BED, GTF or GFF files. Each adds a column to the loci, with the names that overlap them.
    controls
        As in "status=control": test Hardy-Weinberg proportions only in the samples that the sheet marks so.
    until
        "correct" stops before calling. Running again without it continues from there.
    seed
        Of the random numbers in "bayes" and `refine`. Nothing else is random.
    device
        "auto", "cpu" or "gpu".
    memory
        The most that the run may take, such as "8G". The default is 2 GiB.
    work
        A folder or URL for the cache, in place of `out`/work. Any number of runs may share it.
    scheduler
        "local" starts a worker for each GPU of this machine, and an address joins a Dask cluster.
    progress
        Called with a step's label, the amount done and the total.
    samples, probes, baf, signal, invert, build, sex_chromosomes, one_based
        As in `read`.
    """
    # JAX takes a second to import, which loading and comparing results can do without.
    from gpucnv.job import Job
    from gpucnv.methods.choices import make_plan
    from gpucnv.methods.reuse import Reuse

    if out is None:
        raise GpucnvError("No output folder. Give one as out.")
    if until not in (None, "correct"):
        raise GpucnvError(f"A run cannot stop at {until!r}. Give until='correct', or leave it out.")
    refuse_secrets(f"tcp://{scheduler}", scheduler)
    refuse_urls(out, samples, probes, baf, regions, exclude, *(settings or {}).values())
    check_options(signal, build, sex_chromosomes)
    reading = _given(samples=samples, probes=probes, baf=baf, signal=signal, build=build)
    reading |= _given(sex_chromosomes=sex_chromosomes, one_based=one_based, invert=invert)
    chosen: dict[str, Any] = {
        "waves": waves,
        "caller": caller,
        "regions": regions,
        "genotyper": genotyper,
        "refine": refine,
        "qc": qc,
        "filter": filter,
    }
    source: Cohort | InMemory | list[Path] = []
    if inputs is not None or calls is None:
        is_read = isinstance(inputs, Cohort) or is_in_memory(inputs)
        source = inputs if is_read else input_paths([] if inputs is None else inputs)  # type: ignore[assignment,arg-type]

    with limited(memory), nullcontext() if calls is None else open_calls(calls) as files:
        plan = make_plan(
            chosen, paper, settings or {}, files, _given(one_based=one_based, seed=seed, exclude=exclude)
        )
        reuse = None if model is None else Reuse.of(model.path if isinstance(model, Result) else model, plan)
        job = Job(
            signal=source,
            calls=files,
            plan=plan,
            reading=reading,
            paper=paper,
            annotate=as_paths(annotate),
            controls=controls,
            until=until,
            device=device,
            progress=progress,
            reuse=reuse,
            scheduler=scheduler,
            work=None if work is None else locate(work),
        )
        return job.run(Path(out))


def load(out: PathLike) -> Result:
    """The result that a run wrote to the folder `out`."""
    return Result(out)


@dataclass(frozen=True)
class Demo:
    """A simulated cohort, its result, and how they compare in the samples that passed QC."""

    simulation: "Simulation"
    result: Result
    comparison: Comparison


def demo(out: PathLike = "gpucnv-demo", *, progress: Progress | None = None) -> Demo:
    """Simulate a small cohort in `out`/simulation, run it into `out`, and score the calls."""
    from gpucnv.simulation.cohorts import simulate

    refuse_urls(out)
    simulation = simulate(Path(out) / "simulation")
    result = run(simulation.cohort, out, progress=progress)
    return Demo(simulation, result, compare(result, simulation.truth, passed=True))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None and value is not False}

"""One run as the user asked for it: what it reads, and the way from that to its result folder."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from gpucnv.cache import clear_stale, clear_unfinished, import_once, outlive_process
from gpucnv.conforming import conform
from gpucnv.errors import GpucnvError
from gpucnv.formats.calls import CallFiles
from gpucnv.formats.calls.cohorts import read_without_signal
from gpucnv.formats.calls.listing import CallList
from gpucnv.formats.inputs import is_cohort_store
from gpucnv.formats.signal.importing import read
from gpucnv.formats.signal.sources import InMemory
from gpucnv.genome.chromosomes import SexChromosomes
from gpucnv.methods import Overlap
from gpucnv.methods.choices import Plan
from gpucnv.methods.reuse import Reuse
from gpucnv.outputs import write_outputs
from gpucnv.pipeline import Analysis, analyse, analyse_calls
from gpucnv.stages.annotating import Annotation, read_annotations, spell_annotations
from gpucnv.stages.footprint import check_footprint
from gpucnv.store.arrays import Progress
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.device import choose_device, unused_gpu
from gpucnv.store.folder import RESULT, claim
from gpucnv.store.memory import require
from gpucnv.store.places import needing_room
from gpucnv.store.result import Result
from gpucnv.store.samples import examples

_FILE_OPTIONS = ("samples", "probes", "baf")
_CALL_BYTES = 500


@dataclass(frozen=True)
class Job:
    """`signal` is a cohort, data in memory, or files, of which there may be none.

    `reading` has the options given.
    """

    signal: "Cohort | InMemory | list[Path]"
    calls: CallFiles | None
    plan: Plan
    reading: Mapping[str, Any]
    paper: str | None
    annotate: list[Path]
    controls: str | None
    until: Literal["correct"] | None
    device: str
    progress: Progress | None
    reuse: Reuse | None = None
    scheduler: str | None = None
    work: Path | None = None

    def __post_init__(self) -> None:
        if isinstance(self.signal, Cohort) and self._signal_options:
            option = next(iter(self._signal_options))
            raise GpucnvError(f"This cohort is already read. Give {option} to gpucnv.read instead.")
        if not self.scheduler:
            choose_device(self.device)  # A missing GPU should leave no folder behind.
        if not self._has_signal and (needy := self._option_for_signal()):
            raise GpucnvError(f"{needy} needs the signal, and there are only calls. Give it as INPUT too.")

    def run(self, out: Path) -> Result:
        options = [self.reading[name] for name in _FILE_OPTIONS if name in self.reading]
        files = [*self._paths, *(Path(each) for each in options if not isinstance(each, pd.DataFrame))]
        files += [*self.plan.files(), *self.annotate, *(self.calls.paths if self.calls else [])]
        files += [self.reuse.reference.path / RESULT] if self.reuse else []
        with (
            needing_room(out, *filter(None, [self.work])),
            claim(out, files, self.work) as folder,
            self._runner(folder.work.absolute()) as runner,
        ):
            clear_unfinished(folder.work)
            started = time.perf_counter()
            annotations = read_annotations(self.annotate, "one_based" in self.reading)
            cohort = imported = self._cohort(folder.work)
            if cohort and self.reuse:
                cohort = conform(
                    cohort, self.reuse.reference, examples(self._paths) or "The signal", folder.work
                )
            if cohort:
                check_footprint(cohort, filter(None, vars(self.plan).values()), folder.work, folder.path)
            analysis, annotations = self._analyse(cohort, annotations, runner)
            if cohort and self.device == "auto" and not self.scheduler and (advice := unused_gpu()):
                analysis.notes.append(advice)
            reading = time.perf_counter() - started - sum(analysis.seconds.values())
            write_outputs(folder, cohort, analysis, self._parameters(), reading, annotations)
            if self.until is None:
                clear_stale(
                    folder.work, in_use=[*(each.path for each in (imported, cohort) if each), *analysis.steps]
                )
            return Result(out)

    def _option_for_signal(self) -> str | None:
        asked = {
            **{f"--{name}": name in self.reading for name in ("baf", "signal", "invert")},
            "until": self.until,
            f"--genotyper {self.plan.genotyper.name}": not isinstance(self.plan.genotyper, Overlap),
            "--refine": self.plan.refine,
            "--scheduler": self.scheduler,
        }
        return next((option for option, given in asked.items() if given), None)

    @contextmanager
    def _runner(self, work: Path) -> Iterator[Runner]:
        if not self.scheduler:
            yield Runner(work, choose_device(self.device if self._has_signal else "cpu"), self.progress)
            return
        from gpucnv.store.cluster import connect  # Dask is an extra.

        with connect(self.scheduler, self.device, work) as cluster:
            # The GPUs are the workers'.
            yield Runner(work, choose_device("cpu"), self.progress, cluster)

    @property
    def _paths(self) -> list[Path]:
        if isinstance(self.signal, Cohort):
            return [self.signal.path]
        return self.signal if isinstance(self.signal, list) else []

    @property
    def _has_signal(self) -> bool:
        return bool(self._paths) or not isinstance(self.signal, list)

    @property
    def _signal_options(self) -> dict[str, Any]:
        """With a cohort that is already read, it is the other files whose starts count from 1."""
        for_others = any(map(is_cohort_store, self._paths)) and (
            self.calls or self.plan.files() or self.annotate
        )
        return {
            name: value for name, value in self.reading.items() if not (name == "one_based" and for_others)
        }

    def _cohort(self, work: Path) -> Cohort | None:
        if isinstance(self.signal, Cohort):
            return outlive_process(self.signal, work)
        if not isinstance(self.signal, list):
            return outlive_process(read(self.signal, **self.reading, progress=self.progress), work)
        return import_once(self.signal, self._signal_options, work, self.progress) if self.signal else None

    def _listed(self, sex_chromosomes: SexChromosomes) -> CallList | None:
        if not self.calls:
            return None
        values = self.plan.caller.values()
        listed = self.calls.read(values["one_based"], sex_chromosomes, values["least_shift"])
        require(len(listed.calls) * _CALL_BYTES, f"{len(listed.calls):,} calls")
        return listed

    def _analyse(
        self, cohort: Cohort | None, annotations: list[Annotation], runner: Runner
    ) -> tuple[Analysis, list[Annotation]]:
        """The annotations are checked against the chromosomes first, since a run may take hours."""
        if cohort:
            annotations, listed = spell_annotations(annotations, cohort), self._listed(cohort.sex_chromosomes)
            options: dict[str, Any] = {"until": self.until, "controls": self.controls, "reuse": self.reuse}
            return analyse(cohort, listed, self.plan, runner, **options), annotations
        listed = self._listed(self.reading.get("sex_chromosomes"))
        assert listed
        listed, ruler, sheet = read_without_signal(listed, self.plan.regions.chromosomes(), **self.reading)
        annotations = spell_annotations(annotations, ruler)
        return analyse_calls(listed, ruler, sheet, self.plan, runner, controls=self.controls), annotations

    def _parameters(self) -> dict[str, Any]:
        steps = {
            step: each and {"method": type(each).__name__, **each.values()}
            for step, each in vars(self.plan).items()
        }
        return {
            "inputs": [str(path.absolute()) for path in self._paths],
            "calls": self.calls.names if self.calls else None,
            "reading": {name: _describe_option(value) for name, value in self.reading.items()},
            "model": str(self.reuse.reference.path) if self.reuse else None,
            "paper": self.paper,
            **steps,
            **({} if self._has_signal else {"waves": None}),
            "annotate": [str(path.absolute()) for path in self.annotate],
            "controls": self.controls,
            "until": self.until,
            "work": self.work and str(self.work.absolute()),
        }


def _describe_option(value: object) -> str | bool:
    return "a DataFrame" if isinstance(value, pd.DataFrame) else value if value is True else str(value)

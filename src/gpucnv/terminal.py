"""What the commands print: progress while they work, and a summary when they finish."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich.console import Console

from gpucnv.store.folder import OUTPUTS
from gpucnv.store.samples import examples

if TYPE_CHECKING:
    from gpucnv import Cohort, Comparison, Demo, Result, Simulation


@contextmanager
def progress_bars(waiting_for: str | None = None) -> Iterator[Callable[[str, int, int], None] | None]:
    """A callback that draws a bar for each step, or None when nobody is watching."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield None
        return
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True) as bars:
        tasks: dict[str, TaskID] = {}

        def advance(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(step)
            bars.update(tasks[step], completed=done, total=total)

        if waiting_for:
            bars.add_task(waiting_for, total=None)
        yield advance


def show_cohort(cohort: "Cohort") -> None:
    _say(f"Imported {_size(cohort.n_probes, cohort.n_samples)} into {_short(cohort.path)}")
    _show_attention(cohort.report.get("notes", []))


def show_simulation(simulation: "Simulation") -> None:
    cohort, truth = simulation.cohort, _count(len(simulation.truth), "true CNV")
    _say(f"Simulated {_size(cohort.n_probes, cohort.n_samples)} with {truth} in {_short(cohort.path.parent)}")


def show_result(result: "Result") -> None:
    record, calls, samples = result.record, result.calls, result.samples
    kept = calls["type"][calls["filter"] == "PASS"]
    found = f"Found {_count(len(calls), 'call')} at {_count(len(result.loci), 'locus', 'loci')}"
    kinds = [_count((kept == "loss").sum(), "loss", "losses"), _count((kept == "gain").sum(), "gain")]
    failed = calls["filter"].str.contains("failed_sample").sum()
    marked = {"in failed samples": failed, "at variants of the reference": len(calls) - len(kept) - failed}
    kinds += [f"{number:,} {why}" for why, number in marked.items() if number]
    _say(f"{found}: {', '.join(kinds)}", "bold")
    size, seconds = _size(record["probes"]["used"], len(samples)), sum(record["seconds"].values())
    _say(f"{size}; the steps took {seconds:,.1f} s on {record['device']}")
    _show_attention([*_doubts_about(samples), *record["notes"]])
    files = [
        name for name in OUTPUTS if (result.path / name).exists() and not name.endswith((".tbi", ".csi"))
    ]
    _say(f"\nResults are in {_short(result.path)}: {', '.join(files)}")


def show_comparison(comparison: "Comparison", overlap: float, unit: str) -> None:
    _say(f"A call matches a true event at {overlap:.0%} reciprocal overlap in {unit}.")
    _say(comparison.table().to_string(float_format="{:.3f}".format, na_rep="NA", index_names=False))


def show_demo(demo: "Demo") -> None:
    show_simulation(demo.simulation)
    show_result(demo.result)
    _say("\nAgainst the truth, in samples that passed QC", "bold")
    show_comparison(demo.comparison, 0.5, "probes")


def _doubts_about(samples: pd.DataFrame) -> Iterator[str]:
    for reason, names in samples["sample"][~samples["passed"]].groupby(samples["reason"]):
        yield f"{_count(len(names), 'sample')} failed QC ({reason}): {examples(names.tolist())}"
    sexed = samples.dropna(subset=["sex", "declared_sex"])
    if odd := sexed["sample"][sexed["sex"] != sexed["declared_sex"]].tolist():
        yield f"The signal contradicts the sheet's sex in {_count(len(odd), 'sample')}: {examples(odd)}"


def _show_attention(notes: Iterable[str]) -> None:
    if listed := "\n".join(f"  - {note}" for note in notes):
        _say("\nNeeds attention", "bold yellow")
        _say(listed)


def _say(text: str, style: str | None = None) -> None:
    # `out` reads no markup and wraps no lines, so names and paths come out as they are.
    console = Console()
    printable = text.encode(console.encoding, "backslashreplace").decode(console.encoding)
    console.out(printable, style=style, highlight=False)


def _size(probes: int, samples: int) -> str:
    return f"{_count(probes, 'probe')} x {_count(samples, 'sample')}"


def _count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

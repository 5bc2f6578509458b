"""What the commands print: progress while they work, and a summary when they finish."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich.console import Console

from gpucnv.page.summary import doubts, headline, size
from gpucnv.store.folder import OUTPUTS
from gpucnv.store.samples import counted, examples

if TYPE_CHECKING:
    from gpucnv import Association, Cohort, Comparison, Components, Demo, Export, Result, Simulation


_BEST_LOCI = 10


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
    _say(f"Imported {size(cohort.n_probes, cohort.n_samples)} into {_short(cohort.path)}")
    _show_attention(cohort.report.get("notes", []))


def show_simulation(simulation: "Simulation") -> None:
    cohort, truth = simulation.cohort, counted(len(simulation.truth), "true CNV")
    _say(f"Simulated {size(cohort.n_probes, cohort.n_samples)} with {truth} in {_short(cohort.path.parent)}")


def show_result(result: "Result") -> None:
    record, samples = result.record, result.samples
    _say(headline(record, len(result.loci)), "bold")
    taken = f"the steps took {sum(record['seconds'].values()):,.1f} s on {record['device']}"
    _say(f"{size(record['probes'] and record['probes']['used'], len(samples))}; {taken}")
    _show_attention(doubts(record, samples))
    files = [
        name for name in OUTPUTS if (result.path / name).exists() and not name.endswith((".tbi", ".csi"))
    ]
    _say(f"\nResults are in {_short(result.path)}: {', '.join(files)}")


def show_scores(comparison: "Comparison") -> None:
    _say(comparison.rule)
    _say(comparison.table().to_string(float_format="{:.3f}".format, na_rep="NA", index_names=False))


def show_measures(comparison: "Comparison") -> None:
    _say("\nShares, with 95% intervals", "bold")
    _say(comparison.measures().to_string(float_format="{:.4f}".format, na_rep="NA", index_names=False))
    _say("\nRegions that the other side has too, and that it has not", "bold")
    _show_table(comparison.regions())


def show_association(association: "Association", out: Path | None) -> None:
    loci, groups = association.loci.dropna(subset="p"), association.groups
    models = {"linear": "linear regression", "groups": f"Fisher's test across {len(groups)} groups"}
    model = models.get(association.test) or f"Firth's logistic regression of {groups[1]} against {groups[0]}"
    found = counted(int((loci["q"] < 0.05).sum()), "locus", "loci")
    _say(f"{found} of {len(loci):,} at a false discovery rate of 5%", "bold")
    _say(f"{association.trait} in {counted(len(association.people), 'person', 'people')}, by {model}\n")
    _show_table(loci.nsmallest(_BEST_LOCI, "p").drop(columns=["chrom", "start", "end"]))
    _say("\nBurden per person", "bold")
    _show_table(association.burden)
    _show_attention(association.notes)
    _say(f"\nResults are in {_short(out)}" if out else "\nTo keep all results, add -o DIR.")


def show_components(components: "Components", out: Path) -> None:
    shares = ", ".join(f"{name} {share:.1%}" for name, share in components.variance.items())
    people = counted(components.scores["fitted"].sum(), "unrelated person", "unrelated people")
    _say(f"Fitted on {people}. Variance: {shares}")
    _say(f"Every sample's scores are in {_short(out)}")


def show_export(export: "Export") -> None:
    calls = "" if export.calls is None else f"{counted(export.calls, 'call')} of "
    _say(f"Wrote {calls}{counted(export.samples, 'sample')} to {examples(list(map(_short, export.files)))}")
    _show_attention(export.notes)


def show_plot(path: Path) -> None:
    _say(f"Wrote {_short(path)}")


def show_demo(demo: "Demo") -> None:
    show_simulation(demo.simulation)
    show_result(demo.result)
    _say("\nAgainst the truth, in samples that passed QC", "bold")
    show_scores(demo.comparison)


def _show_attention(notes: Iterable[str]) -> None:
    if listed := "\n".join(f"  - {note}" for note in notes):
        _say("\nNeeds attention", "bold yellow")
        _say(listed)


def _show_table(table: pd.DataFrame) -> None:
    if len(table):
        _say(table.to_string(float_format="{:.3g}".format, na_rep="NA", index=False))


def _say(text: str, style: str | None = None) -> None:
    # `out` reads no markup and wraps no lines, so names and paths come out as they are.
    console = Console()
    printable = text.encode(console.encoding, "backslashreplace").decode(console.encoding)
    console.out(printable, style=style, highlight=False)


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

"""How the regions change with their thresholds."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.plot.colours import INK
from gpucnv.plot.panels import Panels, heading, key, legend, limit_line, panels, percent
from gpucnv.store.result import ResultSource, opened


class _Sweep(NamedTuple):
    """The parameter along x, and the one with a line for each value, each with its label."""

    x: tuple[str, str]
    lines: tuple[str, str] | None
    measures: tuple[str, ...]


_OF_REGIONS = ("loci", "median_bp", "hwe_failed", "discordance", "recall")
_SWEEPS = {
    "cover": _Sweep(("percentile", "Percentile of scores, c"), ("samples", "Samples, u"), _OF_REGIONS),
    "composite": _Sweep(("percentile", "Percentile of sums, v"), None, _OF_REGIONS),
    "mgvd": _Sweep(("score", "Least score"), ("distance", "Distance"), ("zones", "sensitivity", "fdr", "f1")),
}
_COUNTS = {"loci": "Loci", "zones": "Zones", "median_bp": "Median size (kb)", "f1": "F1"}
_SHARES = {
    "hwe_failed": "Loci that fail Hardy-Weinberg",
    "discordance": "Discordance",
    "recall": "Recall",
    "sensitivity": "Sensitivity",
    "fdr": "False discovery rate",
}


def sweep(result: ResultSource, ax: Panels = None, *, method: str | None = None) -> NDArray:
    """A panel for each measure of a threshold sweep: three or, with a truth, five; and four for MGVD.

    `method` is "cover", "composite" or "mgvd", and by default the first of these that the run swept.
    """
    result = opened(result)
    tables = {name: result.tables[f"{name}.sweep"] for name in _SWEEPS if f"{name}.sweep" in result.tables}
    if not tables:
        raise GpucnvError(
            f"The run in {result.path} made no sweep. Run it with --regions cover --set cover.sweep=true, "
            "the same for composite, or --caller mgvd --set mgvd.truth=FILE."
        )
    if (name := method or next(iter(tables))) not in tables:
        raise GpucnvError(f"The run in {result.path} has no sweep of {name!r}. Choose {' or '.join(tables)}.")
    table, ((x, x_label), lines, measures) = tables[name], _SWEEPS[name]
    table = table[table["chrom"] == "all"] if "chrom" in table else table
    table = table.assign(median_bp=table["median_bp"] / 1000) if "median_bp" in table else table
    series: list[tuple[Any, Any]] = list(table.groupby(lines[0])) if lines else [(None, table)]
    # The lines are ordered, which a ramp shows and categories do not.
    colours = list(map(to_hex, colormaps["viridis"](np.linspace(0, 0.85, len(series))))) if lines else [INK]
    used = _settings(result.record["parameters"], name)

    shown = [measure for measure in measures if measure in table]
    axes = panels(ax, (1 + 2.7 * len(shown), 3.3), [1] * len(shown), across=True)
    for each, measure in zip(axes, shown, strict=True):
        for (_, rows), colour in zip(series, colours, strict=True):
            each.plot(rows[x], rows[measure].to_numpy(float), color=colour, marker="o", markersize=3, lw=1.1)
        each.locator_params(axis="x", nbins=5)
        each.set(xlabel=x_label, ylabel=(_COUNTS | _SHARES)[measure])
        each.set_ylim(0, 1.08 * (np.nan_to_num(table[measure].to_numpy(float)).max(initial=0) or 1))
        each.yaxis.set_major_locator(
            MaxNLocator(5, integer=measure in ("loci", "zones"), steps=[1, 2, 5, 10])
        )
        if measure in _SHARES:
            each.yaxis.set_major_formatter(percent)
        if x in used:
            limit_line(each, used[x], vertical=True)
    entries = {
        f"{value:g}": key(colour, "") for (value, _), colour in zip(series, colours, strict=True) if lines
    }
    legend(axes[-1], entries, lines and lines[1])
    settings = ", ".join(f"{parameter} {value:g}" for parameter, value in used.items())
    heading(axes[0], f"Sweep of {name.upper()}", f"The run used {settings}.")
    return axes


def _settings(parameters: dict[str, Any], name: str) -> dict[str, float]:
    """The run's own thresholds. A score takes the place of a percentile."""
    own, lines = parameters["caller" if name == "mgvd" else "regions"], _SWEEPS[name].lines
    names = ["percentile" if own["score"] is None else "score", *(lines[:1] if lines else [])]
    return {each: own[each] for each in names}

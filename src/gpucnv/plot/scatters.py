"""A point for each sample: its quality, its sex and its ancestry."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.plot.colours import INK, MUTED, NEUTRAL, Group, groups
from gpucnv.plot.panels import (
    Panels,
    dot_size,
    dots,
    heading,
    key,
    legend,
    limit_line,
    name_points,
    panel,
    panels,
    plain,
)
from gpucnv.plot.places import sample_groups
from gpucnv.store.result import Result, ResultSource, opened
from gpucnv.store.samples import counted

if TYPE_CHECKING:
    from gpucnv.associating import Components

_MOST_NAMED = 8
_MEASURES = {"waviness": "Waviness (log2)", "calls": "Calls", "baf_drift": "BAF drift"}


def qc(result: ResultSource, ax: Panels = None) -> NDArray:
    """Waviness, the number of calls and any BAF drift, each against noise, with the limits of QC."""
    result = opened(result)
    samples, limits = _measured(result), result.record["summary"].get("qc_limits", {})
    measures = [name for name in _MEASURES if name in samples and samples[name].notna().any()]
    passed, noise = samples["passed"].to_numpy(bool), samples["noise"].to_numpy(float)
    failures = [group for group in groups(samples["reason"]) if group.name != "unknown"]
    axes = panels(ax, (1.3 + 3.4 * len(measures), 3.9), [1] * len(measures), across=True)
    for each, name in zip(axes, measures, strict=True):
        y = samples[name].to_numpy(float)
        entries = _scatter(each, noise, y, [Group("passed", passed, NEUTRAL, "o")])
        entries |= _scatter(each, noise, y, failures, size=6)
        each.locator_params(axis="x", nbins=5, steps=[1, 2, 5, 10])
        each.set(xlabel="Noise (log2)", ylabel=_MEASURES[name])
        if name == "calls" and y.max() > 20 * max(np.median(y), 5):
            each.set_yscale("symlog", linthresh=1, linscale=0.3)
            each.yaxis.set_major_formatter("{x:,.0f}")
        for measure in {"noise", name} & limits.keys():
            if np.isfinite(limits[measure]):
                limit_line(each, limits[measure], vertical=measure == "noise")
        worst = np.flatnonzero(~passed)[np.argsort(-y[~passed])][:_MOST_NAMED]
        name_points(each, noise[worst], y[worst], map(plain, samples["sample"].iloc[worst]))
    legend(axes[-1], entries | {"limit": key(MUTED, "", linestyle="--", linewidth=0.8)})
    heading(axes[0], f"{passed.sum():,} of {counted(len(passed), 'sample')} passed QC", _unmeasured(noise))
    return axes


def sex(result: ResultSource, ax: Panels = None) -> Axes:
    """Each sample's level on X against that on Y, by the sex that the run used.

    A ring marks one that contradicts the sheet, or has an unusual karyotype.
    """
    result = opened(result)
    samples = _measured(result)
    levels = samples.reindex(columns=["x_level", "y_level"]).astype(float).dropna(axis=1, how="all")
    if levels.empty:
        raise GpucnvError(
            f"The run in {result.path} has no levels of X or Y. If the input has those chromosomes "
            "under other names, run it again with --sex-chromosomes."
        )
    names = {f"{kind.lower()}_level": name for name, kind in result.record["genome"]["chromosomes"].items()}
    labels = [f"Level of chromosome {plain(names[str(column)])}" for column in levels]
    x = levels.iloc[:, 0].to_numpy()
    y = levels.iloc[:, 1].to_numpy() if len(labels) == 2 else np.arange(1.0, len(x) + 1)

    ax = panel(ax, (6.5, 4.5))
    entries = _scatter(ax, x, y, groups(samples["sex"].replace({"F": "female", "M": "male"})))
    ax.set(xlabel=labels[0], ylabel=[*labels, "Row in samples.tsv"][1])
    checks = samples["sex_check"].fillna("ok").to_numpy(str)
    if len(odd := np.flatnonzero(checks != "ok")):
        dots(ax, x[odd], y[odd], INK, 10, markerfacecolor="none", markeredgewidth=0.9)
        entries[f"to check ({len(odd):,})"] = key(INK, "o", markerfacecolor="none", markersize=8)
        odd = odd[:_MOST_NAMED]
        name_points(ax, x[odd], y[odd], (f" {plain(samples['sample'].iloc[at])}: {checks[at]}" for at in odd))
    legend(ax, entries)
    heading(ax, f"Sex of {counted(len(x), 'sample')}", _unmeasured(x + y))
    return ax


def pca(
    result_or_components: "ResultSource | Components",
    ax: Panels = None,
    *,
    components: tuple[int, int] = (1, 2),
    by: str | None = None,
) -> Axes:
    """Two principal components of the genotypes, counted from 1.

    Colours are `by` a column of the samples: population, if there is one.
    """
    from gpucnv import associating  # It imports JAX.

    if np.shape(components) != (2,) or not all(isinstance(n, int | np.integer) and n > 0 for n in components):
        raise GpucnvError(f"The components are {components!r}. Give two numbers from 1, such as 1,2.")
    if isinstance(found := result_or_components, associating.Components):
        labels = sample_groups(found.scores, by)
    else:
        labels = sample_groups((result := opened(found)).samples, by)
        found = associating.pca(result, components=max(components))
    if max(components) > len(found.variance):
        raise GpucnvError(
            f"There is no component {max(components)}, only {len(found.variance)}. Choose lower ones."
        )
    names = [f"PC{number}" for number in components]
    x, y = (found.scores[name].to_numpy(float) for name in names)
    ax, everyone = panel(ax, (6.5, 4.8)), [Group("samples", np.ones(len(x), bool), NEUTRAL, "o")]
    entries = _scatter(ax, x, y, everyone if labels is None else groups(labels))
    x_label, y_label = (f"{name} ({found.variance[name]:.1%} of the variance)" for name in names)
    ax.set(xlabel=x_label, ylabel=y_label)
    if labels is not None:
        legend(ax, entries, plain(labels.name))
    people = counted(int(found.scores["fitted"].sum()), "unrelated person", "unrelated people")
    heading(ax, f"Principal components of {counted(len(x), 'sample')}", f"Fitted on {people}.")
    return ax


def _measured(result: Result) -> pd.DataFrame:
    if not result.has_signal:
        raise GpucnvError(f"The run in {result.path} had no signal to measure samples by. Give it some.")
    return result.samples


def _unmeasured(values: NDArray) -> str:
    count = int(np.isnan(values).sum())
    return f"Without {counted(count, 'sample')} with no signal." * bool(count)


def _scatter(
    ax: Axes, x: NDArray, y: NDArray, shown: list[Group], size: float | None = None
) -> dict[str, Line2D]:
    """The largest group lies lowest. Returns the legend's entries."""
    for _, members, colour, marker in sorted(shown, key=lambda group: -group.members.sum()):
        dots(ax, x[members], y[members], colour, size or 1.3 * dot_size(len(x)), marker=marker, alpha=0.8)
    return {
        f"{plain(name)} ({members.sum():,})": key(colour, marker) for name, members, colour, marker in shown
    }

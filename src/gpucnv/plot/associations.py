"""An association's p-values, along the genome and against chance."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpucnv.errors import GpucnvError
from gpucnv.formats.table import open_table
from gpucnv.formats.tsv import unguard
from gpucnv.plot.colours import BAND, FAINT, GAIN, INK, LOSS, MUTED, NEUTRAL
from gpucnv.plot.panels import (
    WIDE,
    Panels,
    dot_size,
    dots,
    heading,
    key,
    legend,
    limit_line,
    name_points,
    panel,
    plain,
)
from gpucnv.plot.thinning import visible
from gpucnv.plot.tracks import Track
from gpucnv.store.arrays import PathLike
from gpucnv.store.samples import counted
from gpucnv.store.urls import refuse_urls

if TYPE_CHECKING:
    from gpucnv.associating import Association

_ALPHA, _MOST_NAMED = 0.05, 5
_TEXT, _NUMBERS = ("locus", "chrom", "type"), ("start", "end", "p", "q")
_TYPES = {"loss": (LOSS, "v"), "gain": (GAIN, "^"), "mixed": (INK, "D")}
_LOG_P = "−log10 p"


def manhattan(association: "Association | PathLike", ax: Panels = None) -> Axes:
    """Each locus's p-value along the genome. Those at a false discovery rate of 5% are coloured by type."""
    loci, title, note = _tested(association)
    track = Track.around(loci.assign(end=1.02 * loci["end"]))
    loci = track.place(loci)
    x, y = ((loci["left"] + loci["right"]) / 2).to_numpy(), loci["log_p"].to_numpy()
    found, shown = (loci["q"] < _ALPHA).to_numpy(), visible(x, y)

    ax, entries = panel(ax, (WIDE, 3.8)), {}
    dots(ax, x[shown & ~found], y[shown & ~found], NEUTRAL, max(dot_size(len(x)), 2.5))
    for kind, (colour, marker) in _TYPES.items():
        if (these := found & (loci["type"] == kind).to_numpy()).any():
            dots(ax, x[these & shown], y[these & shown], colour, 6, marker=marker)
            entries[f"{kind}, q < {_ALPHA} ({these.sum():,})"] = key(colour, marker)
    bonferroni = -np.log10(_ALPHA / len(x))
    entries[f"Bonferroni {_ALPHA}"] = limit_line(ax, bonferroni)
    ax.set(ylim=(0, 1.12 * max(y.max(), bonferroni)), ylabel=_LOG_P)
    track.draw([ax])
    best = np.flatnonzero(found)[:_MOST_NAMED]
    name_points(ax, x[best], y[best], map(plain, loci["locus"].iloc[best]))
    legend(ax, entries)
    heading(ax, title, note)
    return ax


def qq(association: "Association | PathLike", ax: Panels = None) -> Axes:
    """The sorted p-values against uniform ones, with each rank's 95% interval and the inflation λ."""
    from scipy.special import betaincinv, chdtri

    loci, title, note = _tested(association)
    count, observed = len(loci), loci["log_p"].to_numpy()
    rank = np.arange(1, count + 1)
    expected = -np.log10(rank / (count + 1))
    some = np.unique(np.geomspace(1, count, 200).round())
    low, high = (-np.log10(betaincinv(some, count + 1 - some, share)) for share in (0.975, 0.025))

    ax, shown = panel(ax, (5, 4.6)), visible(expected, observed)
    ax.fill_between(-np.log10(some / (count + 1)), low, high, facecolor=BAND, edgecolor=FAINT, linewidth=0.5)
    ax.plot([0, expected[0]], [0, expected[0]], color=MUTED, linewidth=0.8)
    dots(ax, expected[shown], observed[shown], INK, max(dot_size(count), 3))
    ax.set(xlabel=f"Expected {_LOG_P}", ylabel=f"Observed {_LOG_P}", xlim=(0, None), ylim=(0, None))
    inflation = chdtri(1, loci["p"].median()) / chdtri(1, 0.5)
    heading(ax, title, f"λ = {inflation:.2f}. Grey is the 95% band.", note)
    return ax


def _tested(association: "Association | PathLike") -> tuple[pd.DataFrame, str, str]:
    """The loci with a p-value, the smallest first; a title; and a note of the others."""
    if isinstance(association, str) or hasattr(association, "__fspath__"):
        every, trait = _read(association), ""  # type: ignore[arg-type]
    elif hasattr(association, "trait"):
        every, trait = association.loci, f" against {plain(association.trait)}"
    else:
        raise GpucnvError(
            f"A {type(association).__name__} has no p-values. Give what gpucnv.associate returns."
        )
    loci = every.dropna(subset="p").sort_values("p", kind="stable")
    if loci.empty:
        raise GpucnvError("No locus has a p-value, since none varies among the people who were tested.")
    untested = len(every) - len(loci)
    return (
        loci.assign(log_p=-np.log10(loci["p"].clip(lower=np.finfo(float).tiny))),
        counted(len(loci), "locus", "loci") + trait,
        f"Without {untested:,} that could not be tested." * bool(untested),
    )


def _read(folder: PathLike) -> pd.DataFrame:
    refuse_urls(folder)
    path = Path(folder) if Path(folder).is_file() else Path(folder, "association.tsv")
    if not path.is_file():
        raise GpucnvError(
            f"{folder} holds no association.tsv. Give the folder that gpucnv associate wrote with -o."
        )
    table = open_table(path)
    at = {name: table.require(name, advice="Give what gpucnv associate wrote") for name in _TEXT + _NUMBERS}
    cells = table.read()
    text = {name: unguard(cells.iloc[:, at[name]]) for name in _TEXT}
    return pd.DataFrame(
        text | {name: pd.to_numeric(cells.iloc[:, at[name]], errors="coerce") for name in _NUMBERS}
    )

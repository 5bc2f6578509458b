"""Samples × probes around a locus, with the carriers together."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gpucnv.kernels.spread import mean, quantile
from gpucnv.plot.colours import INK, copy_colours, diverging
from gpucnv.plot.panels import SMALL, Panels, colour_bar, heading, panel, plain
from gpucnv.plot.places import LEAST_NONCARRIERS, Locus, calls_on, genotype_name, has_calls, is_locus
from gpucnv.plot.thinning import passed_samples, share_note
from gpucnv.plot.tracks import bars
from gpucnv.plot.views import BinMeans, View
from gpucnv.store.arrays import evenly, read_array
from gpucnv.store.result import Result, ResultSource, opened

MOST_SAMPLES, MOST_COLUMNS = 400, 500
_MOST_NAMED = 30
# The log2 ratios of the darkest loss, a loss, a gain and the darkest gain.
_SHADES = -1.6, -0.7, 0.55, 1.1


def heatmap(result: ResultSource, locus_or_region: str, ax: Panels = None) -> Axes:
    """The corrected signal, with a column for each probe and a row for each sample that passed QC.

    Rows are sorted by the genotype at a locus, or in a region by each sample's longest call.
    """
    result = opened(result)
    view = View.of(result, str(locus_or_region))
    locus = Locus.of(result, locus_or_region) if is_locus(result, locus_or_region) else None
    states = _genotypes(locus) if locus else _longest_calls(result, view)
    passed, failed_note = passed_samples(result.samples)
    columns = _choose(passed, states["direction"].to_numpy()[passed] != 0)
    states, run = states.iloc[columns], -(-len(view) // MOST_COLUMNS)
    values, x = _read(view, columns, run)

    inside, uncentred = slice(0, len(x)), ""
    if locus:
        rows = view.stored.cohort.rows(locus.chrom, locus.start, locus.end)
        inside = slice((rows.start - view.rows.start) // run, -((view.rows.start - rows.stop) // run))
        # At a common CNV the carriers have pulled the probes' offsets their way.
        usual = values[inside][:, (states["direction"] == 0).to_numpy()]
        by_probe = usual if usual.shape[1] >= LEAST_NONCARRIERS else usual.reshape(1, -1)
        values[inside] -= np.nan_to_num(quantile(by_probe, axis=1))[:, None]
        uncentred = "Nobody has the expected copies, so white may not be their level." * (not usual.shape[1])
    order = np.lexsort((mean(values[inside]), states["rank"], states["direction"]))
    states, values = states.iloc[order], values[:, order]

    ax = panel(ax, (7.5, 5))
    shades = diverging(_SHADES)
    style = {"aspect": "auto", "interpolation": "nearest", "extent": (0, len(x), len(states), 0)}
    image = ax.imshow(values.T, cmap=shades, vmin=_SHADES[0], vmax=_SHADES[-1], **style)  # type: ignore[arg-type]
    colour_bar(ax, image, "Corrected log2 ratio")
    if locus:
        ax.vlines([inside.start, inside.stop], 0, len(states), colors=INK, linewidth=0.6)
    ticks = np.unique(np.linspace(0, len(x) - 1, view.track.most_ticks(ax) + 2)[1:-1].round().astype(int))
    ax.set_xticks(ticks + 0.5, view.track.spell(x[ticks], more_decimals=1))
    ax.set_xlabel(f"{view.track.label}, {'a probe' if run == 1 else f'{run:,} probes'} to a column")
    _label_rows(ax, states, result.samples["sample"].iloc[columns[order]], len(x))
    thinned = share_note(len(columns), len(passed), "samples, favouring carriers")
    heading(ax, plain(locus.name) if locus else view.track.title, thinned, uncentred, failed_note)
    return ax


def _genotypes(locus: Locus) -> pd.DataFrame:
    """Each sample's ``direction``, its ``rank`` within that, and its ``colour`` and ``label``."""
    change = np.where(locus.typed, locus.copies - locus.ploidy, np.nan)
    label = list(map(genotype_name, locus.copies.tolist(), locus.ploidy.tolist()))
    colour = np.where(locus.typed, copy_colours(change, locus.copies), "white")
    return pd.DataFrame(
        {"direction": np.sign(change), "rank": locus.copies, "colour": colour, "label": label}
    )


def _longest_calls(result: Result, view: View) -> pd.DataFrame:
    """As `_genotypes`. Calls with the same ends come together."""
    direction, rank = np.zeros((2, len(result.samples)))
    if has_calls(result):
        calls = calls_on(result, view.track)
        calls = calls.iloc[np.argsort(calls["left"] - calls["right"], kind="stable")].drop_duplicates(
            "sample"
        )
        at = result.positions("sample", calls["sample"])
        direction[at], rank[at] = calls["direction"], calls.groupby(["left", "right"]).ngroup()
    label = np.array(["loss", "no call", "gain"])[direction.astype(int) + 1]
    colour = copy_colours(direction, 2 + direction)
    return pd.DataFrame({"direction": direction, "rank": rank, "colour": colour, "label": label})


def _choose(samples: NDArray, carries: NDArray[np.bool_]) -> NDArray:
    """Carriers may take three quarters of the rows, or more if there are few others."""
    carriers = evenly(samples[carries], MOST_SAMPLES - min(int((~carries).sum()), MOST_SAMPLES // 4))
    return np.union1d(carriers, evenly(samples[~carries], MOST_SAMPLES - len(carriers)))


def _read(view: View, columns: NDArray, run: int) -> tuple[NDArray, NDArray]:
    """The means of each `run` of probes, and where they lie."""
    count = -(-len(view) // run)
    values, x = BinMeans(count, len(columns)), BinMeans(count, 1)
    for rows in view.blocks(len(columns)):
        bins = (np.arange(rows.start, rows.stop) - view.rows.start) // run
        values.add(bins, read_array(view.stored.corrected, (rows, columns)))
        x.add(bins, view.x(rows)[:, None])
    return values.means(), x.means()[:, 0]


def _label_rows(ax: Axes, states: pd.DataFrame, names: pd.Series, width: int) -> None:
    """A strip in the colour of each group, named by its samples if they are few."""
    first = np.flatnonzero(states.groupby(["colour", "label"]).ngroup().diff() != 0)
    stop, count = np.append(first[1:], len(states)), len(states)
    bars(ax, -0.03 * width, -0.008 * width, first, stop, states["colour"].iloc[first].tolist())
    ax.set_xlim(-0.03 * width, width)
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    if count <= _MOST_NAMED:
        labels = [f"{plain(name)}: {label}" for name, label in zip(names, states["label"], strict=True)]
        ax.set_yticks(np.arange(count) + 0.5, labels, fontsize=SMALL - 1)
        return
    # Small groups push their neighbours' labels aside.
    gap = 1.4 * SMALL * ax.figure.dpi / 72 / ax.bbox.height * count
    steps = gap * np.arange(len(first))
    middle = np.minimum(np.maximum.accumulate((first + stop) / 2 - steps), count - steps[-1]) + steps
    labels = [f"{label} ({n:,})" for label, n in zip(states["label"].iloc[first], stop - first, strict=True)]
    ax.set_yticks(middle, labels)
    ax.set_ylim(count, 0)

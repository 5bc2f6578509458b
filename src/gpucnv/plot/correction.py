"""What the correction took off, and how the samples cluster before and after."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.chromosomes import contig_kinds, match_names
from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.spread import mean, quantile
from gpucnv.plot.colours import INK, MUTED, Group, diverging, groups
from gpucnv.plot.panels import MOST_VECTORS, SMALL, WIDE, Panels, colour_bar, heading, panels, plain
from gpucnv.plot.places import sample_groups
from gpucnv.plot.thinning import passed_samples, share_note
from gpucnv.plot.tracks import bars
from gpucnv.plot.views import BinMeans, View
from gpucnv.store.arrays import evenly, read_array
from gpucnv.store.result import ResultSource, opened
from gpucnv.store.samples import counted, examples

MOST_WAVES, MOST_LEAVES = 500, 2000
_MOST_BINS, _MOST_NAMED_WAVES, _MOST_NAMED_LEAVES = 900, 30, 60
_MOST_BORDERS, _MOST_VALUES = 60, 1 << 27
# Zero copies reads so erratically that it would outweigh all else.
_WIDEST_LOG2 = 2


def waves(result: ResultSource, region: str | None = None, ax: Panels = None) -> NDArray:
    """Each sample's fitted wave along a region, or the autosomes, in Ward's order.

    If the probes have a GC content, it is in a first panel.
    """
    result = opened(result)
    view, total = View.of(result, region, [Kind.AUTOSOME]), len(result.samples)
    # Samples that lie side by side are read from the fewest chunks.
    columns, gc, count = np.arange(min(total, MOST_WAVES)), view.stored.cohort.gc, view.bin_count(_MOST_BINS)
    of_waves, of_gc = BinMeans(count, len(columns)), BinMeans(count, 1)
    for rows in view.blocks(len(columns)):
        bins = view.bins(view.x(rows), count)
        of_waves.add(bins, view.layers(rows, columns).wave)
        if gc is not None:
            of_gc.add(bins, read_array(gc, rows)[:, None])
    values = of_waves.means()
    values -= quantile(values)
    order = _leaves(_ward(_products(values))) if len(columns) > 1 else columns

    axes = panels(ax, (WIDE, 5.5), [1] if gc is None else [1, 4])
    reach = max(float(np.nan_to_num(quantile(np.abs(values).ravel(), 0.99))), 0.01)
    shades = diverging((-1.5 * reach, -reach, reach, 1.5 * reach))
    style = {"aspect": "auto", "interpolation": "nearest", "extent": (*view.track.limits, len(order), 0)}
    image = axes[-1].imshow(values.T[order], cmap=shades, vmin=-1.5 * reach, vmax=1.5 * reach, **style)
    colour_bar(axes[-1], image, "Fitted wave (log2)")
    for border in (view.track.origin + view.track.start)[1:_MOST_BORDERS]:
        axes[-1].axvline(border, color=MUTED, linewidth=0.6)
    axes[-1].set(yticks=[], ylabel=f"{counted(len(order), 'sample')}, in Ward's order")
    if len(order) <= _MOST_NAMED_WAVES:
        names = list(map(plain, result.samples["sample"].iloc[order]))
        axes[-1].set_yticks(np.arange(len(order)) + 0.5, names, fontsize=SMALL - 1)
    notes = [f"Shows the first {len(columns):,} of {total:,} samples." * (len(columns) < total)]
    if gc is None:
        notes.append("The input has no GC content.")
    else:
        notes.append(_draw_gc(axes[0], view, of_gc.means()[:, 0], mean(values, axis=1)))
    heading(axes[0], f"Waves on {view.track.title}", *notes)
    view.track.draw(axes)
    return axes


def dendrogram(
    result: ResultSource, leave_out: str | Iterable[str] = (), ax: Panels = None, *, by: str | None = None
) -> NDArray:
    """Ward's clustering of the samples' autosomal log2 ratios, before and after correction.

    `leave_out` names chromosomes. Colours are `by` a column of the samples: population, if there is one.
    """
    result = opened(result)
    view, labels = View.of(result, None, [Kind.AUTOSOME]), sample_groups(result.samples, by)
    left_out = _chromosomes(view, leave_out)
    passed, failed_note = passed_samples(result.samples)
    if len(columns := evenly(passed, MOST_LEAVES)) < 2:
        raise GpucnvError("A dendrogram needs two samples that passed QC, and this result has one.")
    products, used, total = _all_products(view, columns, left_out)

    coloured = [] if labels is None else groups(labels.iloc[columns])
    names = result.samples["sample"].iloc[columns]
    axes = panels(ax, (WIDE, 6.5 + 0.3 * len(coloured)), [1, 1])
    notes = [
        share_note(len(columns), len(passed), "samples"),
        f"From {used:,} of {total:,} probes." if used < total else f"From {counted(total, 'probe')}.",
        f"Without chromosome {examples(list(map(plain, left_out)), 6)}." * bool(left_out),
        failed_note,
    ]
    for each, title, between in zip(axes, ("Before correction", "After correction"), products, strict=True):
        _draw_tree(each, _ward(between / used), coloured, names)
        heading(each, title, *notes * (each is axes[0]))
    return axes


def _draw_gc(ax: Axes, view: View, gc: NDArray, wave: NDArray) -> str:
    edges = np.linspace(*view.track.limits, len(gc) + 1)
    ax.plot((edges[1:] + edges[:-1]) / 2, gc, color=INK, linewidth=0.7)
    ax.set_ylabel("GC")
    both = np.isfinite(gc + wave)
    if both.sum() < 3 or not np.ptp(gc[both]) * np.ptp(wave[both]):
        return ""
    return f"The mean wave against GC: r = {np.corrcoef(gc[both], wave[both])[0, 1]:.2f}."


def _chromosomes(view: View, leave_out: str | Iterable[str]) -> list[str]:
    cohort = view.stored.cohort
    given = str(leave_out).split(",") if isinstance(leave_out, str | int) else list(map(str, leave_out))
    given = [name for name in given if name.strip()]
    names = match_names(given, contig_kinds(cohort.names, cohort.build, cohort.sex_chromosomes))
    if None in names:
        raise GpucnvError(
            f"There is no chromosome {given[names.index(None)]!r} to leave out. "
            f"Choose from {examples(view.track.names, 26)}."
        )
    if set(view.track.names) <= set(names):
        raise GpucnvError(f"Without {examples(given, 26)} no autosome is left. Leave out fewer.")
    return list(map(str, names))


def _all_products(view: View, columns: NDArray, left_out: list[str]) -> tuple[NDArray, int, int]:
    """Of the raw and the corrected signal, from some of the blocks; their probes, and those of all."""
    cohort = view.stored.cohort
    wanted = np.isin(cohort.names, [name for name in view.track.names if name not in left_out])

    def kept(rows: slice) -> NDArray[np.bool_]:
        return wanted[cohort.contig_of(np.arange(rows.start, rows.stop))]

    blocks = [rows for rows in view.blocks(len(columns)) if kept(rows).any()]
    total = sum(
        contig.stop - contig.first for contig, used in zip(cohort.contigs, wanted, strict=True) if used
    )
    most = max(len(blocks) * _MOST_VALUES // (total * len(columns)), 1)
    products, used = np.zeros((2, len(columns), len(columns))), 0
    for rows in evenly(np.array(blocks), most):
        layers, probes = view.layers(rows, columns), kept(rows)
        for product, values in zip(products, (layers.raw, layers.corrected), strict=True):
            product += _products(values[probes].clip(-_WIDEST_LOG2, _WIDEST_LOG2))
        used += int(probes.sum())
    return products, used, total


def _products(values: NDArray) -> NDArray:
    """(samples, samples) sums over the rows, in which a missing value is its row's mean."""
    centred = np.nan_to_num(values - mean(values, axis=1)[:, None])
    return centred.T @ centred


def _ward(products: NDArray) -> NDArray:
    from scipy.cluster.hierarchy import linkage  # Slow to import, and most plots do without.

    squares = np.diag(products)
    distances = np.sqrt((squares[:, None] + squares - 2 * products).clip(0))
    return linkage(distances[np.triu_indices(len(squares), 1)], "ward")


def _leaves(tree: NDArray) -> NDArray:
    from scipy.cluster.hierarchy import leaves_list

    return leaves_list(tree)


def _draw_tree(ax: Axes, tree: NDArray, coloured: list[Group], names: pd.Series) -> None:
    """SciPy's own drawing recurses too deeply for 2,000 leaves. A branch of one group has its colour."""
    count, order, top = len(names), _leaves(tree), max(tree[-1, 2], 1e-6)
    # Noise keeps even the closest samples far apart, so the axis starts just under them.
    floor = max(tree[0, 2] - 0.15 * max(top - tree[0, 2], 0.1 * top), 0)
    x, y, colours = list(np.argsort(order) + 0.5), [floor] * count, np.full(count, MUTED)
    for group in coloured:
        colours[group.members] = group.colour
    shades, lines, line_shades = colours.tolist(), [], []
    for *pair, height, _ in tree:
        a, b = map(int, pair)
        x.append((x[a] + x[b]) / 2)
        y.append(height)
        shades.append(shades[a] if shades[a] == shades[b] else MUTED)
        lines += [[(x[at], y[at]), (x[at], height), (x[-1], height)] for at in (a, b)]
        line_shades += [shades[a], shades[b]]
    widths = np.clip(60 * tree[:, 3] / count, 0.3, 1.1).repeat(2)
    is_dense = len(lines) > MOST_VECTORS
    ax.add_collection(LineCollection(lines, colors=line_shades, linewidths=widths, rasterized=is_dense))

    # A row for each group tells them apart without their colours too.
    step = (top - floor) * 0.075
    ticks = [each for each in MaxNLocator(4).tick_values(floor, top) if floor + step / 2 <= each <= top]
    labels = [f"{each:.3g}" for each in ticks]
    for row, group in enumerate(coloured):
        left, high = np.flatnonzero(group.members[order]), floor - (row + 0.3) * step
        bars(ax, left, left + 1, high - 0.8 * step, high, group.colour, linewidth=0.2)
        ticks.append(high - 0.4 * step)
        labels.append(plain(group.name))
    ax.set_yticks(ticks, labels)
    ax.set(
        xlim=(0, count), ylim=(floor - (len(coloured) + 0.3) * step, top + step / 2), ylabel="Ward distance"
    )
    ax.spines["bottom"].set_visible(False)
    ax.tick_params(axis="x", bottom=False, labelbottom=False)
    if count <= _MOST_NAMED_LEAVES:
        # The panels share their x but not their order, so these cannot be ticks.
        style: dict[str, Any] = {
            "xycoords": ("data", "axes fraction"),
            "textcoords": "offset points",
            "rotation": 90,
        }
        for at, name in enumerate(names.iloc[order]):
            ax.annotate(
                plain(name), (at + 0.5, 0), (0, -2), ha="center", va="top", fontsize=SMALL - 1, **style
            )

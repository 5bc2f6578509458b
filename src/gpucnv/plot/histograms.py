"""Each sample's level at a locus, against the copy numbers that were fitted."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.kernels.scales import response, to_working
from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.plot.colours import FAINT, copy_colours
from gpucnv.plot.panels import Panels, dots, heading, key, legend, panel, plain
from gpucnv.plot.places import LEAST_NONCARRIERS, Locus, genotype_name
from gpucnv.plot.thinning import passed_samples, share_note
from gpucnv.plot.tracks import bars
from gpucnv.store.arrays import evenly, read_array, spans
from gpucnv.store.result import Result, ResultSource, opened
from gpucnv.store.samples import counted
from gpucnv.store.signal import StoredSignal

if TYPE_CHECKING:
    from gpucnv.plot.components import Curves, FittedMixture

_MOST_PROBES, _MOST_BINS, _MOST_TICKS = 1000, 110, 300
_LEAST_ALIKE, _MOST_ALIKE, _LEAST_SD = 10, 200, 0.005
# On an array zero copies reads far down and erratically, so the axis is squeezed below this log2 ratio.
_KNEE, _SQUEEZE = -1.0, 6.0
_LOG2_TICKS = [-12, -8, -6, -4, -2, -1, -0.5, 0, 0.5, 1, 2, 3]
# Beside a bar this tall, that of one carrier could not be seen.
_TALL = 300
_DEPTH_RATIOS = np.array([0, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 9])


def histogram(result: ResultSource, locus: str, ax: Panels = None) -> Axes:
    """The mean corrected signal at a locus of each sample that passed QC, coloured by its copy number.

    If the run genotyped with mixtures, curves show the fitted components.
    """
    result = opened(result)
    stored, at = result.stored_signal(), Locus.of(result, locus)
    rows, depth = stored.cohort.rows(at.chrom, at.start, at.end), stored.library is not None
    probes = evenly(np.arange(rows.start, rows.stop), _MOST_PROBES)
    passed, failed_note = passed_samples(result.samples)
    people = pd.DataFrame({"ploidy": at.ploidy, "copies": np.where(at.typed, at.copies, -1)})
    people = people.iloc[passed].assign(value=np.nan)
    if len(probes):
        people["value"] = _means(stored, probes, _weights(stored, probes, people.query("copies > 0")))[passed]
    people = people.dropna()
    if people.empty:
        raise GpucnvError(f"No sample has any signal at {locus}. Choose a locus with probes.")

    mixture = _fitted_mixture(result, at.row, depth)
    levels = mixture.curves(1.0, len(probes)).level if mixture else None
    people["value"] = _against_expected(people, levels, depth)
    sd = _spread(people)
    curves = mixture.curves(sd, len(probes)) if mixture else None

    ax = panel(ax, (6.5, 4))
    squeeze = _SQUEEZE if not depth and people["value"].min() < 1.5 * _KNEE else 1
    _draw(ax, people, sd, curves, squeeze)
    ax.set(xlabel="Mean corrected log2 ratio", ylabel="Samples")
    limits = ax.get_xlim()
    if squeeze > 1:
        ax.set_xscale(
            "function", functions=(partial(_bent, slope=1 / squeeze), partial(_bent, slope=squeeze))
        )
        ax.set_xticks(_LOG2_TICKS, [f"{each:g}".replace("-", "−") for each in _LOG2_TICKS])
        ax.set(xlim=limits, xlabel="Mean corrected log2 ratio, squeezed below −1")
    elif depth:
        with np.errstate(divide="ignore"):
            ax.set_xticks(to_working(np.log2(_DEPTH_RATIOS), True), [f"{each:g}" for each in _DEPTH_RATIOS])
        ax.set(xlim=limits, xlabel="Read depth over the expected, on a square-root scale")
    size = rows.stop - rows.start
    used = share_note(len(probes), size, "probes") or f"{counted(size, 'probe')}."
    fit = "Curves: fitted mixture." if curves else "The run fitted no mixture."
    heading(ax, plain(at.name), used, fit, failed_note)
    return ax


def _fitted_mixture(result: Result, row: int, depth: bool) -> "FittedMixture | None":
    stored: Any = result.stored_group()
    if "model/mixtures" not in stored:
        return None
    from gpucnv.plot.components import FittedMixture  # It imports JAX, which most plots do without.

    return FittedMixture.of(stored["model"], row, depth)


def _weights(stored: StoredSignal, probes: NDArray, typed: pd.DataFrame) -> NDArray:
    """A noisy probe counts for little, as in genotyping. The model's noise would take a common CNV for it."""
    alike: Any = max(typed.groupby(["copies", "ploidy"]).groups.values(), key=len, default=[])
    if len(alike) < _LEAST_ALIKE:
        return np.ones(len(probes))
    values = _working(stored, probes, np.asarray(alike)[:_MOST_ALIKE])
    noise = robust_sd(values - quantile(values, axis=1)[:, None], axis=1)
    return np.nan_to_num(np.maximum(noise, np.fmax(quantile(noise), _LEAST_SD)) ** -2.0)


def _working(stored: StoredSignal, probes: NDArray, columns: slice | NDArray) -> NDArray:
    return to_working(read_array(stored.corrected, (probes, columns)), stored.library is not None)


def _means(stored: StoredSignal, probes: NDArray, weight: NDArray) -> NDArray:
    means = []
    for columns in spans(stored.corrected.shape[1], stored.corrected.chunks[1]):
        values = _working(stored, probes, columns)
        total = weight @ ~np.isnan(values)
        means.append(weight @ np.nan_to_num(values) / np.where(total, total, np.nan))
    return np.concatenate(means)


def _against_expected(people: pd.DataFrame, levels: NDArray | None, depth: bool) -> NDArray:
    """With the expected ploidy at zero, from where common carriers have moved it through the offsets."""
    value, ploidy, copies = (people[name].to_numpy() for name in ("value", "ploidy", "copies"))
    known, shift = copies == ploidy, np.zeros(1)
    if known.sum() < LEAST_NONCARRIERS and levels is not None:
        known = copies > 0
        shift = levels[ploidy[known], copies[known]]
    centre = np.nan_to_num(quantile((value[known] - shift) / response(shift, depth)))
    return (value - centre) / response(centre, depth)


def _spread(people: pd.DataFrame) -> float:
    """The SD within the largest group of one genotype."""
    values = max((values for _, values in people.groupby("copies")["value"]), key=len)
    return max(float(robust_sd(values - values.median())), _LEAST_SD)


def _bent(x: NDArray, slope: float) -> NDArray:
    return np.where(x < _KNEE, _KNEE + slope * (x - _KNEE), x)


def _draw(ax: Axes, people: pd.DataFrame, sd: float, curves: "Curves | None", squeeze: float) -> None:
    """Bins look equally wide on an axis that is so squeezed."""
    drawn = _bent(np.append(people["value"], 0), 1 / squeeze)
    low, high = drawn.min() - 4 * sd, drawn.max() + 4 * sd
    width = max(sd * min(3.5 / len(people) ** (1 / 3), 0.8), (high - low) / _MOST_BINS)
    edges = width * (np.arange(np.floor(low / width), np.ceil(high / width) + 2) - 0.5)
    typed, grid = people[people["copies"] >= 0], np.linspace(edges[0], edges[-1], 600)
    edges, grid = _bent(edges, squeeze), _bent(grid, squeeze)
    widths = width * np.where(grid < _KNEE, squeeze, 1)
    stacked, entries, heights = np.zeros(len(edges) - 1), {}, dict[tuple[int, str], NDArray]()

    genotypes = people.assign(ploidy=people["ploidy"].where(people["copies"] >= 0, 0))
    for _, some in genotypes.groupby([genotypes["copies"] < 0, genotypes["copies"], genotypes["ploidy"]]):
        copies, ploidy = int(some["copies"].iloc[0]), int(some["ploidy"].iloc[0])
        colour = str(copy_colours(copies - ploidy, copies)) if ploidy else FAINT
        counts = np.histogram(some["value"], edges)[0]
        full = counts > 0
        ends = edges[:-1][full], edges[1:][full], stacked[full], (stacked + counts)[full]
        bars(ax, *ends, colour, alpha=0.75, edgecolor="white", linewidth=0.3)
        stacked += counts
        ticks = evenly(np.sort(some["value"]), _MOST_TICKS)
        style = {"marker": "|", "markeredgewidth": 0.7, "transform": ax.get_xaxis_transform()}
        dots(ax, ticks, np.full(len(ticks), 0.02), colour, 5, **style)
        entries[f"{genotype_name(copies, ploidy)} ({len(some):,})"] = key(colour)
        if curves and ploidy:
            height = curves.density(ploidy, copies, grid) * widths * (typed["ploidy"] == ploidy).sum()
            # On X the expected copies of males and of females lie at one level, and their bars are stacked.
            component = (0 if copies == ploidy else 10 * copies + ploidy), colour
            heights[component] = heights.get(component, 0) + height
    for (_, colour), height in heights.items():
        ax.plot(grid, np.where(height > 0.005 * height.max(), height, np.nan), color=colour, linewidth=1.4)

    top = np.clip(max(map(np.max, heights.values()), default=0), stacked.max(), 1.5 * stacked.max())
    if top > _TALL:
        ax.set_yscale("symlog", linthresh=1, linscale=0.5)
        ax.yaxis.set_major_formatter("{x:,.0f}")
        ax.set_ylim(-0.4, 1.5 * top)
    else:
        ax.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
        ax.set_ylim(-0.05 * top, 1.05 * top)
    ax.set_xlim(edges[0], edges[-1])
    legend(ax, entries, inside=True)

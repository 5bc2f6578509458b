"""One sample's signal along the genome, or a family's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.intervals import expand_ranges
from gpucnv.genome.pedigree import find_families
from gpucnv.kernels.spread import quantile
from gpucnv.plot.colours import GAIN, INK, LOSS, MUTED, NEUTRAL, STATES
from gpucnv.plot.panels import WIDE, Panels, dot_size, dots, heading, key, legend, panels, plain
from gpucnv.plot.places import calls_on, has_calls
from gpucnv.plot.thinning import share_note
from gpucnv.plot.tracks import bars
from gpucnv.plot.views import BinMeans, View
from gpucnv.store.arrays import read_array
from gpucnv.store.result import Result, ResultSource, opened
from gpucnv.store.samples import counted

MOST_PROBES = 30_000
# A call of up to this many probes keeps them all, since thinning could leave it none.
_SHORT_CALL = 100
_LEAST_WAVE_POINTS, _MOST_WAVE_POINTS = 150, 600
_WIDEST_LOG2 = -3.0, 3.0


class _Points(NamedTuple):
    """The probes that are drawn, with (probes, samples) values; and the wave at fewer places."""

    row: NDArray
    x: NDArray
    raw: NDArray
    corrected: NDArray
    baf: NDArray
    wave_x: NDArray
    wave: NDArray


def profile(
    result: ResultSource, sample: str, region: str | None = None, ax: Panels = None, *, wave: bool = True
) -> NDArray:
    """A sample along a region, or the genome, in up to three panels.

    They are the signal as read with the fitted `wave`; the corrected signal with the calls; and any BAF.
    """
    result = opened(result)
    return _draw(result, result.positions("sample", str(sample)), [""], region, ax, wave)


def trio(
    result: ResultSource, child: str, region: str | None = None, ax: Panels = None, *, wave: bool = True
) -> NDArray:
    """The panels of `profile` for the father, the mother and the child. One parent is enough."""
    result = opened(result)
    (column,) = result.positions("sample", str(child))
    family = np.append(find_families(result.samples)[1][column], column)
    if (family[:2] < 0).all():
        raise GpucnvError(
            f"No parent of {child} is in the result. Name a child, or run again with a sample sheet "
            "that has the columns father and mother."
        )
    roles = np.array(["Father ", "Mother ", "Child "])[family >= 0].tolist()
    return _draw(result, family[family >= 0], roles, region, ax, wave)


def _draw(
    result: Result, columns: NDArray, roles: Sequence[str], region: str | None, ax: Panels, wave: bool
) -> NDArray:
    view, people = View.of(result, region), result.samples.iloc[columns]
    calls = _calls(result, view, people["sample"].tolist())
    points, has_baf = _read(view, columns, calls), view.stored.cohort.baf is not None
    shares = [0.8] * wave + [1.0] + [0.7] * has_baf
    height = (1.9 if len(columns) == 1 else 1.15) * sum(shares) + 0.45
    axes = panels(ax, (WIDE, 0.5 + height * len(columns)), shares * len(columns))

    size, limits = dot_size(len(points.x)), _limits(points.corrected, calls["log2"])
    raw_limits = _limits(points.raw[~np.isnan(points.corrected)], calls["log2"])
    for at, (own_axes, person) in enumerate(
        zip(axes.reshape(len(columns), -1), people.itertuples(), strict=True)
    ):
        own, main = calls[calls["sample"] == person.sample], own_axes[int(wave)]
        colours = _probe_colours(points.row, own)
        if wave:
            _signal(
                own_axes[0], points.x, points.raw[:, at], np.full(len(colours), NEUTRAL), size, raw_limits
            )
            own_axes[0].plot(points.wave_x, points.wave[:, at], color=INK, linewidth=1)
            own_axes[0].set_ylabel("Raw log2")
            legend(own_axes[0], {} if at else {"fitted wave": key(INK, "")})
        _signal(main, points.x, points.corrected[:, at], colours, size, limits)
        main.axhline(0, color=MUTED, linewidth=0.6)
        main.set_ylabel("Corrected")
        _mark_calls(main, own, limits)
        if has_baf:
            _signal(own_axes[-1], points.x, points.baf[:, at], colours, size, (0, 1))
            own_axes[-1].set(ylabel="BAF", yticks=[0, 0.5, 1])
        verdict = "" if person.passed else f", failed QC ({plain(person.reason)})"
        found = f": {counted(len(own), 'call')}" if has_calls(result) else ""
        thinned = (
            "" if at else share_note(len(points.x), len(view), "probes, with all of those in short calls")
        )
        heading(own_axes[0], f"{roles[at]}{plain(person.sample)}{found}{verdict}", thinned)

    entries = {name: key(colour) for colour, name in STATES.items() if (calls["colour"] == colour).any()}
    marked = {"marked": key(MUTED, "v", markerfacecolor="white")} if (calls["filter"] != "PASS").any() else {}
    legend(axes[int(wave)], entries | marked)
    view.track.draw(axes)
    axes[0].figure.align_ylabels(axes)
    return axes


def _calls(result: Result, view: View, samples: list[str]) -> pd.DataFrame:
    """With their rows, and the longest first, so that one inside another is drawn over it."""
    if not has_calls(result):
        numbers = pd.DataFrame(columns=["first", "stop", "left", "right", "direction", "log2"], dtype=int)
        return numbers.assign(sample="", colour="", filter="")
    calls = calls_on(result, view.track, samples)
    first, stop = view.stored.cohort.row_ranges(calls)
    return calls.assign(first=first, stop=stop).iloc[np.argsort(first - stop, kind="stable")]


def _read(view: View, columns: NDArray, calls: pd.DataFrame) -> _Points:
    short, baf = calls[calls["stop"] - calls["first"] <= _SHORT_CALL], view.stored.cohort.baf
    wanted = np.union1d(
        np.arange(view.rows.start, view.rows.stop, -(-len(view) // MOST_PROBES)),
        expand_ranges(short["first"].to_numpy(), short["stop"].to_numpy())[1],
    )
    count, parts = max(view.bin_count(_MOST_WAVE_POINTS), _LEAST_WAVE_POINTS), []
    waves = BinMeans(count, 1 + len(columns))
    for rows in view.blocks(len(columns)):
        x, layers = view.x(rows), view.layers(rows, columns)
        waves.add(view.bins(x, count), np.column_stack([x, layers.wave]))
        row = wanted[slice(*wanted.searchsorted([rows.start, rows.stop]))]
        alleles = layers.raw[:, :0] if baf is None else read_array(baf, (rows, columns))
        parts.append([row, *(each[row - rows.start] for each in (x, layers.raw, layers.corrected, alleles))])
    row, x, raw, corrected, alleles = map(np.concatenate, zip(*parts, strict=True))

    # The line breaks between chromosomes, and where no probe lies for long.
    means = waves.means()
    means = means[~np.isnan(means[:, 0])]
    chromosome = (view.track.origin + view.track.start).searchsorted(means[:, 0], "right")
    apart = (np.diff(chromosome) > 0) | (np.diff(means[:, 0]) > 8 * np.ptp(view.track.limits) / len(means))
    means = np.insert(means, np.flatnonzero(apart) + 1, np.nan, axis=0)
    return _Points(row, x, raw, corrected, alleles, means[:, 0], means[:, 1:])


def _limits(values: NDArray, called: pd.Series) -> tuple[float, float]:
    """Room for the calls, and for all but the wildest probes."""
    levels = np.r_[
        quantile(values.ravel(), [0.002, 0.998]), called.to_numpy(float, na_value=np.nan), -0.7, 0.5
    ]
    low, high = np.clip([np.nanmin(levels) - 0.3, np.nanmax(levels) + 0.3], *_WIDEST_LOG2)
    return low, high


def _probe_colours(row: NDArray, calls: pd.DataFrame) -> NDArray[np.str_]:
    colours = np.full(len(row), NEUTRAL)
    ends = (row.searchsorted(calls[name]) for name in ("first", "stop"))
    for first, stop, colour in zip(*ends, calls["colour"], strict=True):
        colours[first:stop] = colour
    return colours


def _signal(
    ax: Axes, x: NDArray, y: NDArray, colours: NDArray, size: float, limits: tuple[float, float]
) -> None:
    """A value beyond the limits is drawn at them."""
    for colour in (NEUTRAL, *STATES):
        if (these := colours == colour).any():
            alpha, larger = (0.6, 1) if colour == NEUTRAL else (0.9, 1.15)
            dots(ax, x[these], y[these].clip(*limits), colour, size * larger, alpha=alpha)
    margin = 0.04 * np.ptp(limits)
    ax.set_ylim(limits[0] - margin, limits[1] + margin)


def _mark_calls(ax: Axes, calls: pd.DataFrame, limits: tuple[float, float]) -> None:
    """A line at each one's level, and above it a triangle that points its way, however narrow it is."""
    if calls.empty:
        return
    left, right, colours = calls["left"], calls["right"], calls["colour"].tolist()
    bars(ax, left, right, 0, 1, colours, alpha=0.1, zorder=0, transform=ax.get_xaxis_transform())
    level = calls["log2"].to_numpy(float, na_value=np.nan).clip(*limits)
    ax.hlines(level, left, right, colors=colours, linewidth=2, zorder=3)
    for (direction, passes), some in calls.groupby([calls["direction"], calls["filter"] == "PASS"]):
        marker, colour = ("v", LOSS) if direction == -1 else ("^", GAIN)
        middle, face = (some["left"] + some["right"]) / 2, colour if passes else "white"
        style = {"marker": marker, "markerfacecolor": face, "markeredgewidth": 0.8, "clip_on": False}
        dots(ax, middle, np.full(len(some), limits[1]), colour, 5, **style)

"""Calls and loci along the genome. Neither needs signal."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from numpy.typing import NDArray

from gpucnv.plot.colours import GAIN, INK, LOSS, MUTED, STATES
from gpucnv.plot.panels import SMALL, WIDE, Panels, heading, key, legend, panel, percent, plain
from gpucnv.plot.places import calls_on, track_of_calls
from gpucnv.plot.thinning import passed_samples, share_note, visible
from gpucnv.plot.tracks import bars
from gpucnv.store.arrays import evenly
from gpucnv.store.result import Result, ResultSource, opened
from gpucnv.store.samples import counted

MOST_ROWS = 500
_MOST_NAMED = 40
# A locus narrower than this share of the axis is drawn as a line, which another may hide.
_NARROW = 1e-3


def calls(result: ResultSource, region: str | None, ax: Panels = None) -> Axes:
    """A row of calls for each sample that has one and passed QC, under the loci. Marked calls are pale."""
    result = opened(result)
    track = track_of_calls(result, region)
    passed, failed_note = passed_samples(result.samples)
    found = calls_on(result, track, result.samples["sample"].iloc[passed].tolist())
    found = found.iloc[np.argsort(found["left"] - found["right"], kind="stable")]
    carriers = found.drop_duplicates("sample").sort_values(["direction", "left", "right", "cn"])["sample"]
    names = pd.Index(evenly(carriers.to_numpy(object), MOST_ROWS))
    drawn = found[found["sample"].isin(names)]
    row, height = names.get_indexer(pd.Index(drawn["sample"], dtype=object)), max(len(names), 8)

    ax, loci = panel(ax, (WIDE, float(np.clip(1.5 + 0.13 * len(names), 3, 6)))), track.place(result.loci)
    thickness = 0.75 if len(names) <= 3 * _MOST_NAMED else 1
    marked = (drawn["filter"] != "PASS").to_numpy()
    colours = to_rgba_array(drawn["colour"].tolist())
    colours[marked, :3] = (1 + colours[marked, :3]) / 2
    bars(ax, drawn["left"], drawn["right"], row, row + thickness, colours, linewidth=0.6)
    strip = height * max(0.025, 0.5 / height)
    bars(
        ax,
        loci["left"],
        loci["right"],
        -2 * strip,
        -strip,
        to_rgba_array(INK, 0.4),
        edgecolor=INK,
        linewidth=0.6,
    )
    is_named = len(names) <= _MOST_NAMED
    labels = list(map(plain, names)) * is_named
    ax.set_yticks(
        [-1.5 * strip, *np.arange(len(labels)) + thickness / 2], ["loci", *labels], fontsize=SMALL - 1
    )
    ax.set(ylim=(height + strip / 2, -2.5 * strip), ylabel="" if is_named else counted(len(names), "sample"))
    ax.tick_params(axis="y", length=0)
    track.draw([ax])
    legend(ax, {name: key(colour) for colour, name in STATES.items() if (drawn["colour"] == colour).any()})
    heading(
        ax,
        f"{counted(len(found), 'call')} in {counted(len(carriers), 'sample')}, on {track.title}",
        share_note(len(names), len(carriers), "samples"),
        f"Pale: {counted(int(marked.sum()), 'call')} that a filter marked." * bool(marked.any()),
        failed_note,
    )
    return ax


def frequency(result: ResultSource, ax: Panels = None, *, region: str | None = None) -> Axes:
    """Each locus's carrier frequency among unrelated people: gains upward, and losses downward."""
    result = opened(result)
    track = track_of_calls(result, region)
    loci = track.place(result.loci)
    carriers, lost = np.nan_to_num(loci["carrier_frequency"].to_numpy(float)), _share_lost(result, loci)
    left, right = loci["left"].to_numpy(), loci["right"].to_numpy()

    ax, is_wide = panel(ax, (WIDE, 3.8)), right - left > _NARROW * np.ptp(track.limits)
    heights = {GAIN: carriers * (1 - lost), LOSS: -carriers * lost}
    for colour, height in heights.items():
        drawn = (height != 0) & (is_wide | visible(left, height))
        bars(ax, left[drawn], right[drawn], 0, height[drawn], colour, linewidth=0.8)
    reach = max(carriers.max(initial=0), 0.01)
    ax.set_ylim(heights[LOSS].min(initial=0) - 0.08 * reach, heights[GAIN].max(initial=0) + 0.08 * reach)
    ax.axhline(0, color=MUTED, linewidth=0.6)
    ax.yaxis.set_major_formatter(percent)
    ax.set_ylabel("Carriers among unrelated people")
    track.draw([ax])
    legend(ax, {"gain": key(GAIN, "^"), "loss": key(LOSS, "v")})
    unseen = int((carriers == 0).sum())
    note = f"No unrelated person is a carrier at {unseen:,} of them." * bool(unseen)
    heading(ax, f"{counted(len(loci), 'locus', 'loci')} along {track.title}", note)
    return ax


def _share_lost(result: Result, loci: pd.DataFrame) -> NDArray:
    """A mixed locus is divided as its calls are."""
    share = loci["type"].map({"loss": 1.0, "gain": 0.0}).astype(float)
    if share.isna().any():
        found = result.compact_calls()
        found = found[found["locus"].isin(loci["locus"][share.isna()])]
        of_calls = (found["type"] == "loss").groupby(found["locus"].astype(str)).mean()
        share = share.fillna(loci["locus"].map(of_calls).astype(float)).fillna(0.5)
    return share.to_numpy()

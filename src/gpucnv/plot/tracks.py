"""The genomic axis: a part of one chromosome in its own bases, or many chromosomes end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import Formatter, Locator, MaxNLocator
from numpy.typing import ArrayLike, NDArray

from gpucnv.genome.chromosomes import genome_order
from gpucnv.plot.colours import BAND
from gpucnv.plot.panels import LETTER, MOST_VECTORS, plain, width_in_points

_MEGABASE, _KILOBASE = 10**6, 10**3
# Between chromosomes, as a share of them all.
_GAPS = 0.04


@dataclass(frozen=True)
class Track:
    """Each chromosome's name, the bases shown of it, and the x of its base 0."""

    names: list[str]
    start: NDArray
    end: NDArray
    origin: NDArray

    @classmethod
    def of(cls, names: Sequence[str], start: ArrayLike, end: ArrayLike) -> Self:
        start, end = np.atleast_1d(start).astype(float), np.atleast_1d(end).astype(float)
        lengths = end - start + _GAPS * (end - start).sum() / max(len(names), 8)
        return cls(list(names), start, end, np.cumsum(lengths) - lengths - start + start[0])

    @classmethod
    def around(cls, intervals: pd.DataFrame) -> Self:
        """Each chromosome that a table has, from 0 to its last ``end``."""
        ends = intervals.groupby("chrom", observed=True)["end"].max()
        names = sorted(ends.index, key=genome_order)
        return cls.of(names, np.zeros(len(names)), ends[names].to_numpy())

    @property
    def limits(self) -> tuple[float, float]:
        return self.start[0], self.origin[-1] + self.end[-1]

    @property
    def title(self) -> str:
        if len(self.names) > 1:
            return f"{len(self.names):,} chromosomes"
        return f"{plain(self.names[0])}:{self.start[0]:,.0f}-{self.end[0]:,.0f}"

    def place(self, intervals: pd.DataFrame) -> pd.DataFrame:
        """The rows of ``chrom start end`` that reach into the track, with their ``left`` and ``right`` x."""
        codes, theirs = pd.factorize(intervals["chrom"])
        at = np.append(pd.Index(self.names).get_indexer(pd.Index(theirs, dtype=object)), -1)[codes]
        start, end = (intervals[name].to_numpy(float, na_value=np.nan) for name in ("start", "end"))
        on = (at >= 0) & (start < self.end[at]) & (end > self.start[at])
        at = at[on]
        left, right = (self.origin[at] + edge[on].clip(self.start[at], self.end[at]) for edge in (start, end))
        return intervals[on].assign(left=left, right=right)

    def draw(self, axes: Sequence[Axes] | NDArray) -> None:
        """On panels that lie above one another, of which the last is labelled."""
        left, right, last = self.origin + self.start, self.origin + self.end, axes[-1]
        names = dict(zip((left + right) / 2, map(_short, self.names), strict=True))
        for ax in axes:
            ax.set_xlim(self.limits)
            ax.tick_params(axis="x", labelbottom=ax is last)
            if len(self.names) == 1:
                ax.xaxis.set_major_locator(MaxNLocator(self.most_ticks(last), steps=[1, 2, 5, 10]))
                ax.xaxis.set_major_formatter(_Bases(self))
            else:
                bars(ax, left[1::2], right[1::2], 0, 1, BAND, zorder=-1, transform=ax.get_xaxis_transform())
                ax.xaxis.set_major_locator(_Names(names, last))
                ax.xaxis.set_major_formatter(lambda x, _: names.get(x, ""))
                ax.tick_params(axis="x", length=0)
        last.set_xlabel(self.label)

    @property
    def label(self) -> str:
        if len(self.names) > 1:
            return "Chromosome"
        return f"Chromosome {_short(self.names[0])} ({'Mb' if self._unit == _MEGABASE else 'kb'})"

    def most_ticks(self, ax: Axes) -> int:
        return int(np.clip(width_in_points(ax) / (12 * LETTER), 2, 9))

    def spell(self, positions: ArrayLike, more_decimals: int = 0) -> list[str]:
        """In the unit of `label`, with the decimals that tell neighbours apart."""
        values = np.asarray(positions, float) / self._unit
        steps = np.diff(np.unique(values))
        decimals = int(np.clip(np.ceil(-np.log10(steps.min()) - 1e-6), 0, 6)) if len(steps) else 3
        return [f"{value:,.{decimals + more_decimals}f}" for value in values]

    @property
    def _unit(self) -> int:
        is_long = self.end[0] >= _MEGABASE and self.end[0] - self.start[0] >= 20 * _KILOBASE
        return _MEGABASE if is_long else _KILOBASE


def bars(
    ax: Axes, left: ArrayLike, right: ArrayLike, low: ArrayLike, high: ArrayLike, colours: Any, **style: Any
) -> PolyCollection:
    """Rectangles. Given a `linewidth`, none is too narrow to be seen."""
    left, right, low, high = np.broadcast_arrays(left, right, low, high)
    corners = np.array([[left, low], [left, high], [right, high], [right, low]], float).transpose(2, 0, 1)
    style = {"linewidth": 0, "edgecolor": colours, "rasterized": len(corners) > MOST_VECTORS} | style
    drawn = PolyCollection(corners, facecolor=colours, **style)  # type: ignore[arg-type]
    ax.add_collection(drawn, autolim=False)
    return drawn


class _Names(Locator):
    """The middles of the chromosomes whose names fit, which is known only once the figure is laid out."""

    def __init__(self, names: dict[float, str], ax: Axes) -> None:
        self.names, self.ax = names, ax

    def __call__(self) -> list[float]:
        letter = LETTER * np.ptp(self.ax.get_xlim()) / width_in_points(self.ax)
        ticks, reached = [], -np.inf
        for middle, name in self.names.items():
            half = (len(name) + 0.4) * letter / 2
            if middle - half >= reached:
                ticks.append(middle)
                reached = middle + half
        return ticks


class _Bases(Formatter):
    def __init__(self, track: Track) -> None:
        self.track = track

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.track.spell([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return self.track.spell(values)


def _short(name: str) -> str:
    return plain(name[3:] if name.lower().startswith("chr") and 3 < len(name) <= 6 else name)

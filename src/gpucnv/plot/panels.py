"""Axes, and the words on them. Everything is set on the artists, and nothing in rcParams."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox
from numpy.typing import ArrayLike, NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.tsv import one_field
from gpucnv.plot.colours import INK, MUTED

Panels = Axes | Sequence[Axes] | NDArray | None

SMALL, NORMAL, LARGE = 8, 9, 11
WIDE = 10.0
# The width of a small letter, in points.
LETTER = 0.62 * SMALL
# More marks than this go into an SVG or PDF as one image.
MOST_VECTORS = 2000
_LONGEST_NAME = 32


def panel(ax: Panels, size: tuple[float, float]) -> Axes:
    return panels(ax, size, [1])[0]


def panels(ax: Panels, size: tuple[float, float], shares: Sequence[float], across: bool = False) -> NDArray:
    """One axes for each share of the height or, `across`, of the width. `size` is a new figure's."""
    shape: dict[str, Any] = (
        {"nrows": 1, "ncols": len(shares), "width_ratios": shares}
        if across
        else {"nrows": len(shares), "ncols": 1, "height_ratios": shares}
    )
    if ax is None:
        # It starts a backend, which those who bring their own axes may not want.
        from matplotlib import pyplot

        grid = pyplot.figure(figsize=size, layout="constrained").add_gridspec(**shape)
        ax = grid.subplots(sharex=not across)
    elif isinstance(ax, Axes) and len(shares) > 1 and (place := ax.get_subplotspec()):
        whole, ax = ax, place.subgridspec(**shape).subplots(sharex=not across)
        whole.remove()
    axes = np.array(ax, object).ravel()
    if len(axes) != len(shares) or not all(isinstance(each, Axes) for each in axes):
        raise GpucnvError(f"This plot needs {len(shares)} matplotlib axes. Give that many as ax, or none.")
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.spines[:].set_color(MUTED)
        each.tick_params(which="both", labelsize=SMALL, color=MUTED, labelcolor=INK)
        for axis in (each.xaxis, each.yaxis):
            axis.label.set(fontsize=NORMAL, color=INK)
    return axes


def plain(name: object) -> str:
    """A user's name as one short line that matplotlib does not take for mathematics."""
    text = one_field(str(name))
    if len(text) > _LONGEST_NAME:
        text = f"{text[: _LONGEST_NAME // 2]}…{text[1 - _LONGEST_NAME // 2 :]}"
    return text.replace("$", r"\$")


def percent(share: float, _: object = None) -> str:
    return f"{round(100 * abs(share), 6):g}%"


def width_in_points(ax: Axes) -> float:
    return ax.bbox.width * 72 / ax.figure.dpi


def heading(ax: Axes, title: str, *notes: str) -> None:
    """A title, and under it whichever notes are not empty."""
    lines = textwrap.wrap(" ".join(filter(None, notes)), max(int(1.25 * width_in_points(ax) / LETTER), 20))
    if lines:
        place: dict[str, Any] = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        ax.annotate("\n".join(lines), (0, 1), (0, 4), fontsize=SMALL, color=MUTED, **place)
    ax.set_title(title, loc="left", fontsize=LARGE, color=INK, pad=7 + 1.25 * SMALL * len(lines))


def key(colour: str, marker: str = "s", **style: Any) -> Line2D:
    """A legend's entry: a marker or, without one, a line."""
    return Line2D([], [], color=colour, marker=marker, **{"linestyle": "" if marker else "-", **style})


def legend(ax: Axes, entries: Mapping[str, Artist], title: str | None = None, inside: bool = False) -> None:
    if not entries:
        return
    place: dict[str, Any] = {"loc": "best"} if inside else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    style: dict[str, Any] = {
        "frameon": False,
        "fontsize": SMALL,
        "title_fontsize": SMALL,
        "alignment": "left",
    }
    # The labels come afterwards, since matplotlib may drop those that begin with an underscore.
    drawn = ax.legend(list(entries.values()), ["-"] * len(entries), title=title, **style, **place)
    for text, label in zip(drawn.get_texts(), entries, strict=True):
        text.set_text(label)


def colour_bar(ax: Axes, image: AxesImage, label: str) -> None:
    """As a part of `ax`, so that it moves no other axes."""
    holder = ax.inset_axes((1.02, 0.15, min(0.04, 8 / width_in_points(ax)), 0.7))
    bar = ax.figure.colorbar(image, cax=holder, extend="both")
    bar.set_label(label, fontsize=SMALL, color=INK)
    holder.spines[:].set_visible(False)
    holder.tick_params(labelsize=SMALL, color=MUTED, labelcolor=INK)


def dots(ax: Axes, x: ArrayLike, y: ArrayLike, colour: str, size: float, **style: Any) -> Line2D:
    """Markers of one kind, which a line draws many times faster than a scatter does."""
    style = {"marker": "o", "markeredgewidth": 0, "rasterized": np.size(x) > MOST_VECTORS, **style}
    return ax.plot(x, y, linestyle="", color=colour, markersize=size, **style)[0]


def dot_size(count: int) -> float:
    return float(np.clip(16 / max(count, 1) ** 0.25, 1.3, 5))


def limit_line(ax: Axes, value: float, vertical: bool = False) -> Line2D:
    return (ax.axvline if vertical else ax.axhline)(
        value, color=MUTED, linewidth=0.8, linestyle="--", zorder=1
    )


def name_points(ax: Axes, x: Iterable[float], y: Iterable[float], names: Iterable[str]) -> None:
    """Label points in the order given, but for those whose label would cover an earlier one."""
    ax.autoscale_view()
    taken: list[Bbox] = []
    scale = ax.figure.dpi / 72
    for point, name in zip(zip(x, y, strict=True), names, strict=True):
        (left, middle), width = ax.transData.transform(point), (len(name) + 1) * LETTER * scale
        side = 1 if left + width < ax.bbox.x1 else -1
        box = Bbox.from_bounds(left - width * (side < 0), middle, width, 1.2 * SMALL * scale)
        if np.isfinite(point).all() and not any(map(box.overlaps, taken)):
            taken.append(box)
            place: dict[str, Any] = {"textcoords": "offset points", "ha": "left" if side > 0 else "right"}
            ax.annotate(name, point, (5 * side, 2), fontsize=SMALL - 1, color=INK, in_layout=False, **place)

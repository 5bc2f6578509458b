"""The colours of every plot: Okabe and Ito's, which colour-blind readers can tell apart."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import Colormap, LinearSegmentedColormap
from numpy.typing import ArrayLike, NDArray

LOSS, GAIN, NEUTRAL = "#D55E00", "#0072B2", "#8C8C8C"
DEEP_LOSS, DEEP_GAIN = "#7A3000", "#00375A"
INK, MUTED, FAINT, BAND = "#222222", "#666666", "#C8C8C8", "#F2F2F2"
STATES = {DEEP_LOSS: "0 copies", LOSS: "loss", GAIN: "gain", DEEP_GAIN: "4 or more"}
# Those that also mean loss and gain come late, and yellow, which is faint on white, last.
CATEGORIES = ("#E69F00", "#56B4E9", "#009E73", "#CC79A7", "#000000", GAIN, LOSS, "#F0E442")
_MARKERS = "os^D"
_MOST_GROUPS = 16


class Group(NamedTuple):
    name: str
    members: NDArray[np.bool_]
    colour: str
    marker: str


def copy_colours(direction: ArrayLike, copies: ArrayLike) -> NDArray[np.str_]:
    """By the sign of the change, and darker for no copies and for four or more."""
    loss, gain, copies = np.less(direction, 0), np.greater(direction, 0), np.asarray(copies)
    states = [loss & (copies == 0), loss, gain & (copies >= 4), gain]
    return np.select(states, [DEEP_LOSS, LOSS, DEEP_GAIN, GAIN], NEUTRAL)


def groups(labels: pd.Series) -> list[Group]:
    """The commonest labels in order of name, then in grey the ``other`` and the ``unknown``."""
    text = labels.astype("string")
    names = sorted(text.value_counts().index[:_MOST_GROUPS])
    found = [
        Group(name, text.isin([name]).to_numpy(), category(at), _MARKERS[(at + at // 8) % len(_MARKERS)])
        for at, name in enumerate(names)
    ]
    found.append(Group("other", (text.notna() & ~text.isin(names)).to_numpy(), NEUTRAL, "v"))
    found.append(Group("unknown", text.isna().to_numpy(), NEUTRAL, "o"))
    return [group for group in found if group.members.any()]


def category(number: int) -> str:
    return CATEGORIES[number % len(CATEGORIES)]


def diverging(values: tuple[float, float, float, float]) -> Colormap:
    """White at zero, and the shades of loss and gain at four ascending values. No data is grey."""
    nodes = np.insert(np.array(values, float), 2, 0)
    shades = zip((nodes - nodes[0]) / np.ptp(nodes), (DEEP_LOSS, LOSS, "white", GAIN, DEEP_GAIN), strict=True)
    return LinearSegmentedColormap.from_list("copies", list(shades)).with_extremes(bad="#E0E0E0")

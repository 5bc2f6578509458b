"""Choosing what to draw when there is more than a picture can show."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.store.samples import counted

# Finer than any marker.
_GRID = 1500, 500


def evenly(items: NDArray, most: int) -> NDArray:
    """All of them, or so many at even steps."""
    return items if len(items) <= most else items[np.linspace(0, len(items) - 1, most).round().astype(int)]


def visible(x: NDArray, y: NDArray) -> NDArray[np.bool_]:
    """The points that do not lie right under an earlier one."""
    if not len(x):
        return np.zeros(0, bool)
    column, row = (
        ((values - values.min()) / (np.ptp(values) or 1) * (cells - 1)).astype(int)
        for values, cells in zip((x, y), _GRID, strict=True)
    )
    return ~pd.Index(column * _GRID[1] + row).duplicated()


def passed_samples(samples: pd.DataFrame) -> tuple[NDArray[np.intp], str]:
    """The columns of those that passed QC, or of all if none did; and a note of the others."""
    passed = samples["passed"].to_numpy(bool)
    if passed.all() or not passed.any():
        return np.arange(len(passed)), ""
    return np.flatnonzero(passed), f"Without {counted(int((~passed).sum()), 'sample')} that failed QC."


def share_note(drawn: int, total: int, things: str) -> str:
    return f"Shows {drawn:,} of {total:,} {things}." if drawn < total else ""

"""Choosing what to draw when there is more than a picture can show."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.population.roster import Roster
from gpucnv.store.samples import counted

# Finer than any marker.
_GRID = 1500, 500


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
    columns = np.flatnonzero(Roster.of(samples).shaping)
    failed = len(samples) - len(columns)
    return columns, f"Without {counted(failed, 'sample')} that failed QC." if failed else ""


def share_note(drawn: int, total: int, things: str) -> str:
    return f"Shows {drawn:,} of {total:,} {things}." if drawn < total else ""

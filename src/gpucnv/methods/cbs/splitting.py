"""The recursion of CBS, on all the pieces of one size at a time, so that they share kernel calls."""

import numpy as np

from gpucnv.methods.cbs.searching import find_arcs, row_length
from gpucnv.methods.cbs.significance import Judge
from gpucnv.methods.series import Series


def split_series(series: Series, judge: Judge, budget: int) -> list[list[int]]:
    """Each series' cuts, in order. A kernel call takes a fraction of `budget` values."""
    flat = np.concatenate([series.flat, np.zeros(row_length(series.length).max(), np.float32)])
    pieces, cuts = np.column_stack([series.first, series.first + series.length]), [np.empty(0, int)]
    # The longest go first, so that what is left of them can fill the batches of the shorter.
    while len(pieces := pieces[np.diff(pieces)[:, 0] >= 2 * judge.min_width]):
        length = row_length(np.diff(pieces)[:, 0])
        (first, stop), waiting = pieces[length == length.max()].T, pieces[length < length.max()]
        arcs = find_arcs(flat, first, stop - first, judge.min_width, budget)
        keep_low, keep_high = judge.standing(flat, first, stop - first, arcs, budget)
        low = np.where(keep_low, first + arcs.low, first)
        high = np.where(keep_high, first + arcs.high, stop)
        cuts += [low[keep_low], high[keep_high]]
        parts = np.column_stack([first, low, low, high, high, stop])[keep_low | keep_high]
        pieces = np.concatenate([waiting, parts.reshape(-1, 2)])
    ordered = np.sort(np.concatenate(cuts))
    by_series = np.split(ordered, ordered.searchsorted(series.first[1:]))
    return [(each - first).tolist() for each, first in zip(by_series, series.first, strict=True)]

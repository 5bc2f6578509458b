"""The recursion of CBS, on all the pieces of one size at a time, so that they share kernel calls."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gpucnv.kernels.arcs import WRAP, Arcs, best_arcs
from gpucnv.methods.cbs.significance import Judge
from gpucnv.methods.series import Series
from gpucnv.store.arrays import spans
from gpucnv.store.layout import pad


def split_series(series: Series, judge: Judge, budget: int) -> list[list[int]]:
    """Each series' cuts, in order. A kernel call takes a fraction of `budget` values."""
    flat = np.concatenate([series.flat, np.zeros(_row_length(series.length).max(), np.float32)])
    pieces, cuts = np.column_stack([series.first, series.first + series.length]), [np.empty(0, int)]
    # The longest go first, so that what is left of them can fill the batches of the shorter.
    while len(pieces := pieces[np.diff(pieces)[:, 0] >= 2 * judge.min_width]):
        length = _row_length(np.diff(pieces)[:, 0])
        (first, stop), waiting = pieces[length == length.max()].T, pieces[length < length.max()]
        arcs = _find_arcs(flat, first, stop - first, int(length.max()), judge.min_width, budget // 4)
        keep_low, keep_high = judge.standing(flat, first, stop - first, arcs, budget)
        low = np.where(keep_low, first + arcs.low, first)
        high = np.where(keep_high, first + arcs.high, stop)
        cuts += [low[keep_low], high[keep_high]]
        parts = np.column_stack([first, low, low, high, high, stop])[keep_low | keep_high]
        pieces = np.concatenate([waiting, parts.reshape(-1, 2)])
    ordered = np.sort(np.concatenate(cuts))
    by_series = np.split(ordered, ordered.searchsorted(series.first[1:]))
    return [(each - first).tolist() for each, first in zip(by_series, series.first, strict=True)]


def _row_length(n: NDArray) -> NDArray:
    return 1 << np.ceil(np.log2(n + WRAP + 1)).astype(int)


def _find_arcs(flat: NDArray, first: NDArray, n: NDArray, length: int, min_width: int, values: int) -> Arcs:
    size, wrap, found = max(values // max(length, 256), 1), np.arange(WRAP), []
    for part in spans(len(first), size):
        starts, lengths = (pad(each[part], size, fill=each[0])[:, None] for each in (first, n))
        rows = sliding_window_view(flat, length)[starts[:, 0]]
        np.put_along_axis(rows, lengths + wrap, flat[starts + wrap % lengths], axis=1)
        found.append(best_arcs(rows, lengths[:, 0].astype(np.int32), min_width))
    return Arcs(*(np.concatenate(parts)[: len(first)] for parts in zip(*found, strict=True)))

"""Pieces of a long array, in the batches that the kernel for arcs takes."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gpucnv.kernels.arcs import WRAP, Arcs, best_arcs
from gpucnv.store.arrays import spans
from gpucnv.store.layout import pad


def row_length(n: NDArray) -> NDArray:
    return 1 << np.ceil(np.log2(n + WRAP + 1)).astype(int)


def find_arcs(flat: NDArray, first: NDArray, n: NDArray, min_width: int, budget: int) -> Arcs:
    """`flat` must go on for a `row_length` after each piece's first value."""
    length = int(row_length(n).max())
    size, wrap, found = max(budget // 4 // max(length, 256), 1), np.arange(WRAP), []
    for part in spans(len(first), size):
        starts, lengths = (pad(each[part], size, fill=each[0])[:, None] for each in (first, n))
        rows = sliding_window_view(flat, length)[starts[:, 0]]
        np.put_along_axis(rows, lengths + wrap, flat[starts + wrap % lengths], axis=1)
        found.append(best_arcs(rows, lengths[:, 0].astype(np.int32), min_width))
    return Arcs(*(np.concatenate(parts)[: len(first)] for parts in zip(*found, strict=True)))

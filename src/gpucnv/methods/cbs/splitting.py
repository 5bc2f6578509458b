"""The recursion of CBS, a generation of pieces at a time, so that pieces of one size share kernel calls."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.arcs import best_arcs
from gpucnv.methods.cbs.significance import Judge, arc_shape
from gpucnv.store.arrays import spans


class _Piece(NamedTuple):
    series: int
    first: int
    stop: int


def split_series(series: list[NDArray], judge: Judge, budget: int) -> list[list[int]]:
    """The edges of each series' segments, both ends included. A kernel call takes about `budget` values."""
    edges = [[0, len(values)] for values in series]
    pieces = [_Piece(index, 0, len(values)) for index, values in enumerate(series)]
    while pieces := [piece for piece in pieces if piece.stop - piece.first >= 2 * judge.min_width]:
        parents, pieces = pieces, []
        for shape, batch in _batches(parents, budget):
            values = [series[index][first:stop] for index, first, stop in batch]
            for (index, first, stop), cuts in zip(batch, _cut(values, shape, judge), strict=True):
                ends = [first, *(first + cut for cut in cuts), stop]
                edges[index] += ends[1:-1]
                pieces += [
                    _Piece(index, low, high) for low, high in zip(ends, ends[1:], strict=False) if cuts
                ]
    return [sorted(each) for each in edges]


def _batches(pieces: list[_Piece], budget: int) -> Iterator[tuple[tuple[int, int], list[_Piece]]]:
    by_shape = defaultdict(list)
    for piece in pieces:
        by_shape[arc_shape(piece.stop - piece.first, budget)].append(piece)
    for shape, alike in by_shape.items():
        for part in spans(len(alike), shape[0]):
            yield shape, alike[part]


def _cut(pieces: list[NDArray], shape: tuple[int, int], judge: Judge) -> list[list[int]]:
    sums, n = np.zeros(shape, np.float32), np.full(shape[0], shape[1] // 2, np.int32)
    centred = [values - np.float32(values.mean(dtype=float)) for values in pieces]
    for row, values in enumerate(centred):
        n[row] = filled = len(values)
        sums[row, 1:filled] = np.cumsum(values[:-1], dtype=float)
        while filled < shape[1]:
            sums[row, filled : 2 * filled] = sums[row, : min(filled, shape[1] - filled)]
            filled *= 2
    arcs = (np.asarray(each)[: len(pieces)] for each in best_arcs(sums, n, judge.min_width))
    return judge.cuts(centred, *arcs)

"""Each sample's mean in the shared segments, and the three clusters of those means."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.breaks import moving_average
from gpucnv.kernels.three_means import MOST_CUTS, three_means
from gpucnv.methods.ratios import Ratios
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, Outputs, Runner, Step, in_batches
from gpucnv.store.layout import Block, Layout, pad, padded_width

_MEANS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Segments:
    """Runs of rows that together cover the called chromosomes, and their (segments, 3) centroids.

    `stored` has the samples' ``means`` and ``counts`` of probes, a block for each of the `groups`.
    """

    first: NDArray[np.int64]
    stop: NDArray[np.int64]
    centroids: NDArray[np.float32]
    groups: list[slice]
    stored: Outputs


def cluster_segments(
    cuts: NDArray[np.int64], window: int, ratios: Ratios, runner: Runner, step: Step
) -> Segments:
    """The means are of the moving average over `window` probes."""
    layout = ratios.correction.layout
    first = np.union1d(cuts, layout.stretch_firsts)
    stop = np.r_[first[1:], layout.n_probes]
    region_stop = np.array([0, *(region.stop for region in layout.regions)])[layout.region(first) + 1]
    first, stop = first[first < region_stop], stop[first < region_stop]

    most = max(_MEANS_AT_ONCE // layout.n_samples, 1)
    edges = np.unique(
        np.searchsorted(first, [block.rows.start for block in layout.blocks()] + [layout.n_probes])
    )
    groups = [
        slice(at, min(at + most, high))
        for low, high in pairwise(edges.tolist())
        for at in range(low, high, most)
    ]
    stored = runner.map_blocks(partial(_cluster, ratios, window), [(first[g], stop[g]) for g in groups], step)
    return Segments(first, stop, np.concatenate(stored.each("centroids")), groups, stored)


def _cluster(ratios: Ratios, window: int, ends: tuple[NDArray, NDArray]) -> Arrays:
    layout, passed = ratios.correction.layout, ratios.correction.passed
    total, counts = _sums(ratios, window, *ends, layout)
    means = total / np.where(counts > 0, counts, np.nan)
    width = padded_width(int(passed.sum()))
    ordered = pad(np.sort(means[:, passed], axis=1), width, axis=1)
    size = int(np.clip(4 * layout.kernel_values // (width * min(width, MOST_CUTS)), 1, 4096))
    return {"means": means, "counts": counts, "centroids": in_batches(three_means, size, (ordered,))}


def _sums(ratios: Ratios, window: int, first: NDArray, stop: NDArray, layout: Layout) -> NDArray:
    sums = np.zeros((2, len(first), layout.n_samples), np.float32)
    for part in spans(stop[-1] - first[0], 2 * layout.blocks()[0].height):
        block = Block(layout, slice(first[0] + part.start, first[0] + part.stop))
        for columns in layout.sample_tiles():
            values = ratios.read_block(block, columns)
            for tile in block.tiles():
                raw = values[tile.view]
                own = np.asarray(moving_average(raw, tile.stretch, window)) if window > 1 else raw
                own = own[tile.own, : columns.stop - columns.start]
                present = ~np.isnan(raw[tile.own, : own.shape[1]])
                at = slice(
                    first.searchsorted(tile.rows.start, "right") - 1, first.searchsorted(tile.rows.stop)
                )
                starts = np.maximum(first[at] - tile.rows.start, 0)
                sums[0, at, columns] += np.add.reduceat(np.where(present, own, 0), starts)
                sums[1, at, columns] += np.add.reduceat(present, starts, dtype=np.float32)
    return sums

"""Blocks of whole chromosomes, for methods that look along one sample at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, Outputs
from gpucnv.store.cohort import Cohort, Region
from gpucnv.store.layout import Layout

# Short chromosomes share a strip up to the first size; long ones have their samples split to fit the second.
_USUAL_VALUES, _MOST_VALUES = 5 << 20, 3 << 22
_MOST_BATCHED = 32


@dataclass(frozen=True)
class Strip:
    """Some samples on some consecutive chromosomes. A pseudoautosomal region counts as a chromosome."""

    chromosomes: tuple[Region, ...]
    rows: slice
    columns: slice

    def each(self, values: NDArray) -> Iterator[tuple[Region, NDArray]]:
        """Every chromosome with its rows of the strip's (probes, samples) values."""
        for chromosome in self.chromosomes:
            yield chromosome, values[chromosome.first - self.rows.start : chromosome.stop - self.rows.start]

    def write(self, array: zarr.Array, values: NDArray) -> Arrays:
        """Write the chunks that no other strip shares, and return the rest for `write_seams`."""
        height, (first, stop) = array.chunks[0], (self.rows.start, self.rows.stop)
        low = min(-(-first // height) * height, stop)
        high = max(stop // height * height, low)
        if low < high:
            array[low:high, self.columns] = values[low - first : high - first]
        return {"head": values[: low - first], "tail": values[high - first :]}


def make_strips(layout: Layout, usual_values: int = _USUAL_VALUES) -> list[Strip]:
    """Strips that cover every row, and whose width is that of the first but for the last."""
    chromosomes = layout.chromosomes()
    longest, width = max(stop - first for first, stop, _ in chromosomes), layout.chunks[1]
    while width > 1 and longest * width > _MOST_VALUES:
        width = -(-width // 2)
    # Strips of about one size keep all workers busy to the end.
    height = layout.n_probes / -(-layout.n_probes * width // usual_values)
    groups = [
        list(group) for _, group in groupby(chromosomes, lambda each: (each.first + each.stop) / 2 // height)
    ]
    edges = [0, *(group[0].first for group in groups[1:]), layout.n_probes]
    return [
        Strip(tuple(group), slice(first, stop), columns)
        for columns in spans(layout.n_samples, width)
        for group, first, stop in zip(groups, edges, edges[1:], strict=False)
    ]


def largest_strip(cohort: Cohort) -> int:
    """About the most values that one strip has."""
    longest, width = max(stop - first for _, first, stop in cohort.contigs), cohort.signal.chunks[1]
    return max(longest, min(max(longest * width, _USUAL_VALUES), _MOST_VALUES, cohort.n_probes * width))


def sample_batches(
    values: NDArray, length: int, budget: int, margin: int = 0
) -> Iterator[tuple[slice, NDArray]]:
    """Columns of (probes, samples) values, as (samples, `length`) arrays of about `budget` values.

    NaN fills the rest, and the first `margin` places of each row.
    """
    size = int(np.clip(budget // length, 1, _MOST_BATCHED))
    for columns in spans(values.shape[1], size):
        batch = np.full((size, length), np.nan, np.float32)
        batch[: columns.stop - columns.start, margin : margin + len(values)] = values[:, columns].T
        yield columns, batch


def write_seams(array: zarr.Array, strips: list[Strip], written: Outputs) -> None:
    """Write the chunks that strips share, each once."""
    height = array.chunks[0]
    pieces: list[NDArray] = []
    for index, strip in enumerate(strips):
        head, tail = (written.of_block(index, name) for name in ("head", "tail"))
        for piece, stop in ((head, strip.rows.start + len(head)), (tail, strip.rows.stop)):
            pieces.append(piece)
            if stop % height == 0 or stop == array.shape[0]:
                seam, pieces = np.concatenate(pieces), []
                array[stop - len(seam) : stop, strip.columns] = seam

"""How a cohort's probes and samples are cut into the fixed shapes that kernels compile for."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.genome.stretches import gap_rows
from gpucnv.store.arrays import read_array, spans
from gpucnv.store.cohort import Cohort, Region

HALO = 256
LEAST_TILE = 4096
_BLOCK_VALUES = 1 << 22
_SPARSE_SPACING, _CLONE_LENGTH = 60_000, 20_000
_MEASURED_PROBES = 1 << 20
_BIN_BASES = 300_000
_KERNEL_WIDTH, _PITCH_RUN = 64, 32


def padded_width(n: int) -> int:
    """The next of a few sizes, so that cohorts share compiled kernels."""
    step = 32 if 16 < n <= 128 else 16
    return max(-(-n // step), 1) * step


def padded_length(n: int) -> int:
    """The next power of two, or one and a half times one, for kernels that take whole chromosomes."""
    power = 1 << (n - 1).bit_length()
    return power * 3 // 4 if n <= power * 3 // 4 and power > 1024 else max(power, 256)


def pad(values: NDArray, length: int, axis: int = 0, fill: float = np.nan) -> NDArray:
    """Lengthen one axis."""
    if values.shape[axis] == length:
        return values
    widths = [(0, 0)] * values.ndim
    widths[axis] = (0, length - values.shape[axis])
    return np.pad(values, widths, constant_values=fill)


def _pitch(start: NDArray[np.int64]) -> float:
    runs = np.diff(start[::_PITCH_RUN]) / _PITCH_RUN if len(start) > 4 * _PITCH_RUN else np.diff(start)
    return float(np.median(runs[runs > 0])) if (runs > 0).any() else 1.0


class Tile(NamedTuple):
    """The rows that one kernel call sees, all of one kind.

    Attributes
    ----------
    view
        Those rows, halo included, in what `Block.read` returns.
    own
        The rows within the view that the tile answers for, and `rows`, the same in the cohort.
    stretch
        The stretch of each row of the view; -1 outside the tile's region.
    """

    kind: Kind
    view: slice
    own: slice
    rows: slice
    stretch: NDArray[np.int32]

    def cut(self, values: NDArray) -> NDArray:
        """The tile's view of a block's values, with NaN outside its region."""
        values, outside = values[self.view], self.stretch < 0
        return (
            np.where(outside.reshape(-1, *[1] * (values.ndim - 1)), np.nan, values)
            if outside.any()
            else values
        )


@dataclass(frozen=True)
class Layout:
    """A cohort's shape and stretches: runs of probes on one chromosome without a large gap.

    `spacing` is the usual distance between two neighbours, and `pitch` the usual mean of it over a run.
    """

    n_probes: int
    n_samples: int
    regions: tuple[Region, ...]
    contig_firsts: NDArray[np.int64]
    stretch_firsts: NDArray[np.int64]
    chunks: tuple[int, ...]
    spacing: float
    pitch: float
    probe_length: float
    tile_height: int

    @classmethod
    def of(cls, cohort: Cohort, tile_height: int) -> Self:
        contig_firsts = np.array([contig.first for contig in cohort.contigs])
        firsts = [contig_firsts, np.array([region.first for region in cohort.regions])]
        # A draft genome has thousands of contigs in one chunk.
        for _, run in groupby(cohort.contigs, lambda contig: contig.first // _MEASURED_PROBES):
            contigs = list(run)
            start, low = read_array(cohort.start, slice(contigs[0].first, contigs[-1].stop)), contigs[0].first
            firsts += [first + gap_rows(start[first - low : stop - low]) for _, first, stop in contigs]
        start, end = (read_array(array, slice(_MEASURED_PROBES)) for array in (cohort.start, cohort.end))
        while tile_height > LEAST_TILE and tile_height >= 2 * cohort.n_probes:
            tile_height //= 2
        return cls(
            cohort.n_probes,
            cohort.n_samples,
            tuple(region for region in cohort.regions if region.kind != Kind.MT),
            contig_firsts,
            np.unique(np.concatenate(firsts)),
            cohort.signal.chunks,
            float(np.median(np.abs(np.diff(start, prepend=0)))),
            _pitch(start),
            float(np.median(end - start)),
            tile_height,
        )

    @property
    def sparse(self) -> bool:
        """Whether probes are so far apart or so long that most CNVs cover just one, as on a BAC array."""
        return self.spacing > _SPARSE_SPACING or self.probe_length > _CLONE_LENGTH

    @property
    def bin_probes(self) -> int:
        """How many probes make one of the bins in which long events are looked for."""
        return int(2 ** np.clip(np.floor(np.log2(_BIN_BASES / self.pitch)), 2, 8))

    @property
    def kernel_values(self) -> int:
        """How many values suit one call of a kernel on this device."""
        return self.tile_height * _KERNEL_WIDTH

    @property
    def tile_width(self) -> int:
        return padded_width(self.chunks[1])

    def sample_tiles(self) -> list[slice]:
        return spans(self.n_samples, self.chunks[1])

    def across(self, per_sample: NDArray, columns: slice, fill: float = np.nan) -> NDArray:
        """A sample tile's part of a per-sample array, padded to the tile's width."""
        return pad(per_sample[columns], self.tile_width, fill=fill)

    def stretch(self, rows: NDArray) -> NDArray[np.int32]:
        return (np.searchsorted(self.stretch_firsts, rows, "right") - 1).astype(np.int32)

    def contig(self, rows: NDArray) -> NDArray[np.int64]:
        return np.searchsorted(self.contig_firsts, rows, "right") - 1

    def region(self, rows: NDArray) -> NDArray[np.int64]:
        return np.searchsorted([region.first for region in self.regions], rows, "right") - 1

    def kind(self, rows: NDArray) -> NDArray[np.str_]:
        return np.array([region.kind.value for region in self.regions], str)[self.region(rows)]

    def chromosomes(self) -> list[Region]:
        """The regions, cut where chromosomes meet."""
        pieces = []
        for first, stop, kind in self.regions:
            cuts = self.contig_firsts[(self.contig_firsts > first) & (self.contig_firsts < stop)].tolist()
            pieces += [Region(*rows, kind) for rows in pairwise([first, *cuts, stop])]
        return pieces

    def blocks(self) -> list["Block"]:
        """Bands of whole chunks and whole tiles, so that each chunk has one writer."""
        unit = max(self.chunks[0], self.tile_height)
        height = unit * max(1, _BLOCK_VALUES // (unit * padded_width(self.n_samples)))
        return [Block(self, rows) for rows in spans(self.n_probes, height)]


@dataclass(frozen=True)
class Block:
    """A band of probes: the unit of reading, writing and resuming."""

    layout: Layout
    rows: slice

    @property
    def height(self) -> int:
        return self.rows.stop - self.rows.start

    @property
    def with_halo(self) -> slice:
        """The cohort's rows that `read` covers, which may run past either end of the cohort."""
        tiles = len(spans(self.height, self.layout.tile_height))
        return slice(self.rows.start - HALO, self.rows.start + tiles * self.layout.tile_height + HALO)

    def read(self, array: zarr.Array, columns: slice | NDArray | None = None, width: int = 0) -> NDArray:
        """The band and its halo, padded with NaN (or 0) to whole tiles, and to `width` columns."""
        first, stop = self.with_halo.start, self.with_halo.stop
        rows = slice(max(first, 0), min(stop, array.shape[0]))
        values = read_array(array, rows if columns is None else (rows, columns))
        widths = [(rows.start - first, stop - rows.stop)] + [(0, width - n) for n in values.shape[1:]]
        return np.pad(values, widths, constant_values=np.nan if values.dtype.kind == "f" else 0)

    def tiles(self) -> Iterator[Tile]:
        """Tiles lie on one grid for the whole cohort; one that spans two regions comes once for each."""
        height = self.layout.tile_height
        for first in range(self.rows.start, self.rows.stop, height):
            rows = np.arange(first - HALO, first + height + HALO)
            view = slice(first - self.rows.start, first - self.rows.start + len(rows))
            for region in self.layout.regions:
                low, high = max(first, region.first), min(first + height, self.rows.stop, region.stop)
                if low < high:
                    inside = (rows >= region.first) & (rows < region.stop)
                    stretch = np.where(inside, self.layout.stretch(rows), np.int32(-1))
                    yield Tile(
                        region.kind, view, slice(low - rows[0], high - rows[0]), slice(low, high), stretch
                    )

    def within(self, rows: slice) -> slice:
        """Rows of the cohort, counted from the band's first."""
        return slice(rows.start - self.rows.start, rows.stop - self.rows.start)

"""Genotypes, read in blocks of whole loci so that loci × samples is never in memory.

With signal they are a matrix on Zarr. Without it they are a list, since they follow from the calls.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.genome.departures import MISSING_GENOTYPE, Departures
from gpucnv.store.arrays import create_array, open_array, read_array, spans

if TYPE_CHECKING:
    from gpucnv.store.blocks import Step

UNKNOWN_QUALITY = 255
BLOCK_GENOTYPES = 1 << 21
TILE_SAMPLES = 4096
_LISTED = ("locus", "sample", "copies")


class GenotypeBlock(NamedTuple):
    """(loci, samples) copies found, their quality, and the copies expected."""

    rows: slice
    copies: NDArray[np.int8]
    quality: NDArray[np.uint8]
    ploidy: NDArray[np.int8]


@dataclass(frozen=True)
class Genotypes(ABC):
    """`kind` and `ploidy` are as in `Departures`."""

    kind: NDArray[np.integer]
    ploidy: NDArray[np.int8]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.kind), self.ploidy.shape[1]

    def blocks(self) -> Iterator[GenotypeBlock]:
        """All loci in order. There is always a block, if only an empty one."""
        for rows in self.spans(_block_height(*self.shape)):
            yield GenotypeBlock(
                rows, self.copies_at(rows), self._quality_at(rows), self.ploidy[self.kind[rows]]
            )

    @abstractmethod
    def departures(self) -> Iterator[tuple[slice, Departures]]:
        """Likewise, in blocks that are numbered from 0."""

    @abstractmethod
    def take(self, loci: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.int8]:
        """The copies of some loci and samples, in any order."""

    def save(self, group: zarr.Group) -> Self:
        _write(group, "kind", self.kind.astype(np.int8), ("locus",))
        _write(group, "ploidy", self.ploidy, ("kinds", "sample"))
        return self

    @abstractmethod
    def copies_at(self, rows: slice) -> NDArray[np.int8]: ...

    def _quality_at(self, rows: slice) -> NDArray[np.uint8]:
        return np.full((rows.stop - rows.start, self.shape[1]), UNKNOWN_QUALITY, np.uint8)

    def spans(self, height: int) -> list[slice]:
        return spans(len(self.kind), height) or [slice(0, 0)]


@dataclass(frozen=True)
class GenotypeMatrix(Genotypes):
    """(loci, samples) total copies or `MISSING_GENOTYPE`, and the quality of each.

    A quality is -10 log10 P(the copies are wrong), at most 99; or `UNKNOWN_QUALITY`.
    """

    copies: zarr.Array
    quality: zarr.Array

    def departures(self) -> Iterator[tuple[slice, Departures]]:
        for rows in self.spans(self.copies.chunks[0]):
            yield rows, Departures.of_matrix(read_array(self.copies, rows), self.kind[rows], self.ploidy)

    def take(self, loci: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.int8]:
        return read_array(self.copies, (loci, samples))

    def save(self, group: zarr.Group) -> Self:
        """In tiles of which a row makes one block."""
        copies = _retile(self.copies, group, "copies", MISSING_GENOTYPE)
        return replace(super().save(group), copies=copies, quality=_retile(self.quality, group, "quality", 0))

    def copies_at(self, rows: slice) -> NDArray[np.int8]:
        return read_array(self.copies, rows)

    def _quality_at(self, rows: slice) -> NDArray[np.uint8]:
        return read_array(self.quality, rows)


@dataclass(frozen=True)
class GenotypeList(Genotypes):
    listed: Departures

    @classmethod
    def of(cls, listed: Departures) -> Self:
        return cls(listed.kind, listed.ploidy, listed)

    def departures(self) -> Iterator[tuple[slice, Departures]]:
        height = BLOCK_GENOTYPES * len(self.kind) // max(4 * len(self.listed.locus), 1)
        for rows in self.spans(int(np.clip(height, 1, 1 << 15))):
            yield rows, self.listed.at(rows)

    def take(self, loci: NDArray[np.intp], samples: NDArray[np.intp]) -> NDArray[np.int8]:
        copies = np.empty((len(loci), len(samples)), np.int8)
        for row, locus in zip(copies, loci, strict=True):
            row[:] = self.copies_at(slice(locus, locus + 1))[0, samples]
        return copies

    def save(self, group: zarr.Group) -> Self:
        holder = group.create_group("departures")
        for name in _LISTED:
            _write(holder, name, getattr(self.listed, name), ("departure",))
        return super().save(group)

    def copies_at(self, rows: slice) -> NDArray[np.int8]:
        return self.listed.at(rows).matrix()


def open_genotypes(group: zarr.Group) -> Genotypes:
    kind, ploidy = (read_array(open_array(group, name)) for name in ("kind", "ploidy"))
    if "departures" not in group:
        return GenotypeMatrix(kind, ploidy, open_array(group, "copies"), open_array(group, "quality"))
    locus, sample, copies = (read_array(open_array(group, f"departures/{name}")) for name in _LISTED)
    return GenotypeList.of(Departures(locus, sample, copies, kind, ploidy))


def genotype_arrays(step: "Step", n_loci: int, n_samples: int) -> tuple[zarr.Array, zarr.Array]:
    """Copies and quality for a step to fill, in chunks of whole loci."""
    shape, dims = (n_loci, n_samples), ("locus", "sample")
    chunks = _block_height(n_loci, n_samples), n_samples
    copies = step.array("copies", shape, dims, np.int8, chunks)
    return copies, step.array("quality", shape, dims, np.uint8, chunks)


def _block_height(n_loci: int, n_samples: int) -> int:
    return max(1, min(n_loci, BLOCK_GENOTYPES // max(n_samples, 1)))


def _write(group: zarr.Group, name: str, values: NDArray, dims: tuple[str, ...]) -> None:
    chunks = tuple(max(1, min(n, BLOCK_GENOTYPES)) for n in values.shape)
    create_array(group, name, values.shape, dims, values.dtype, chunks)[...] = values


def _retile(source: zarr.Array, group: zarr.Group, name: str, fill_value: int) -> zarr.Array:
    n_loci, n_samples = source.shape
    height = _block_height(n_loci, n_samples)
    tile = height, min(n_samples, TILE_SAMPLES)
    target = create_array(group, name, source.shape, ("locus", "sample"), source.dtype, tile, fill_value)
    # Copying at least a source tile's height at a time decodes each tile at most twice.
    for rows in spans(n_loci, height * -(-source.chunks[0] // height)):
        for columns in spans(n_samples, tile[1]):
            target[rows, columns] = source[rows, columns]
    return target

"""Genotypes on Zarr, read in blocks of whole loci so that loci × samples is never in memory."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind, expected_ploidy
from gpucnv.store.arrays import create_array, read_array, spans
from gpucnv.store.findings import MISSING_GENOTYPE, Findings

if TYPE_CHECKING:
    from gpucnv.store.blocks import Step

BLOCK_GENOTYPES = 1 << 21
TILE_SAMPLES = 4096


class GenotypeBlock(NamedTuple):
    """(loci, samples) copies found, their quality, and the copies expected."""

    rows: slice
    copies: NDArray[np.int8]
    quality: NDArray[np.uint8]
    ploidy: NDArray[np.int8]


@dataclass(frozen=True)
class Genotypes:
    """Stored genotypes, with each locus's `Kind` and each sample's sex."""

    copies: zarr.Array
    quality: zarr.Array
    kinds: pd.Series
    sex: pd.Series

    def blocks(self) -> Iterator[GenotypeBlock]:
        """All loci in order. There is always a block, if only an empty one."""
        sex = self.sex.to_numpy(object, na_value="")
        ploidy = np.array([expected_ploidy(kind, sex) for kind in Kind])
        kind = pd.Index([kind.value for kind in Kind]).get_indexer(pd.Index(self.kinds.astype(str)))
        for rows in spans(len(kind), self.copies.chunks[0]) or [slice(0, 0)]:
            copies, quality = read_array(self.copies, rows), read_array(self.quality, rows)
            yield GenotypeBlock(rows, copies, quality, ploidy[kind[rows]])


def genotype_arrays(step: "Step", n_loci: int, n_samples: int) -> tuple[zarr.Array, zarr.Array]:
    """Copies and quality for a step to fill, in chunks of whole loci."""
    shape, dims = (n_loci, n_samples), ("locus", "sample")
    chunks = max(1, min(n_loci, BLOCK_GENOTYPES // n_samples)), n_samples
    return step.array("copies", shape, dims, np.int8, chunks), step.array(
        "quality", shape, dims, np.uint8, chunks
    )


def store_genotypes(group: zarr.Group, findings: Findings, sex: pd.Series) -> Genotypes:
    """Copy a caller's genotypes into `group`, in tiles of which a row makes one block."""
    copies = _retile(findings.copies, group, "copies", MISSING_GENOTYPE)
    quality = _retile(findings.quality, group, "quality", 0)
    return Genotypes(copies, quality, findings.loci["kind"], sex)


def _retile(source: zarr.Array, group: zarr.Group, name: str, fill_value: int) -> zarr.Array:
    n_loci, n_samples = source.shape
    height = max(1, min(n_loci, BLOCK_GENOTYPES // n_samples))
    tile = height, min(n_samples, TILE_SAMPLES)
    target = create_array(group, name, source.shape, ("locus", "sample"), source.dtype, tile, fill_value)
    # Copying at least a source tile's height at a time decodes each tile at most twice.
    for rows in spans(n_loci, height * -(-source.chunks[0] // height)):
        for columns in spans(n_samples, tile[1]):
            target[rows, columns] = source[rows, columns]
    return target

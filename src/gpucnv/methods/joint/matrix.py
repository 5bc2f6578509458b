"""Everyone's genotypes at the chosen loci, written a block of loci at a time."""

from functools import partial

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.methods.joint.scanning import Scanner
from gpucnv.methods.joint.screening import interval_ratios
from gpucnv.methods.steps import ends_of
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, Outputs, Runner, Step
from gpucnv.store.findings import PHRED
from gpucnv.store.genotypes import genotype_arrays

_TOSS_UP, _SUREST = 3, 99
_CHUNKS_AT_ONCE = 16


def write_genotypes(
    loci: pd.DataFrame,
    verdicts: pd.DataFrame,
    genotyped: Outputs,
    scanner: Scanner,
    runner: Runner,
    step: Step,
) -> tuple[zarr.Array, zarr.Array]:
    """Copies and quality. `verdicts` has the ``locus sample cn quality`` that overrule the mixtures."""
    arrays = genotype_arrays(step, len(loci), scanner.correction.layout.n_samples)
    # A block that must screen the samples reads them all, so it should have many loci.
    is_screened = (loci["genotyped"] < arrays[0].shape[1]).any()
    blocks = spans(len(loci), arrays[0].chunks[0] * (_CHUNKS_AT_ONCE if is_screened else 1))
    verdicts = verdicts[["locus", "sample", "cn", "quality"]]
    runner.map_blocks(
        partial(_write, loci, verdicts, genotyped, scanner, arrays), blocks, step.part("matrix")
    )
    return arrays


def _write(
    loci: pd.DataFrame,
    verdicts: pd.DataFrame,
    genotyped: Outputs,
    scanner: Scanner,
    arrays: tuple[zarr.Array, zarr.Array],
    rows: slice,
) -> Arrays:
    loci = loci.iloc[rows].reset_index(drop=True)
    copies, quality = _of_noncarriers(loci, scanner)
    for _, some in loci.groupby(["block", "group"]):
        block, group = some[["block", "group"]].iloc[0]
        cells = np.ix_(some.index.to_numpy(), genotyped.of_block(block, f"samples{group}"))
        for name, matrix in (("copies", copies), ("quality", quality)):
            matrix[cells] = genotyped.of_block(block, f"{name}{group}")[some["row_in_group"]]
    here = verdicts[verdicts["locus"].between(rows.start, rows.stop - 1)]
    cell = here["locus"].to_numpy() - rows.start, here["sample"].to_numpy()
    # A genotype is no surer than its call, and one that was overruled is a toss-up.
    limit = np.where(copies[cell] == here["cn"], here["quality"].round(), _TOSS_UP)
    copies[cell], quality[cell] = here["cn"], np.minimum(quality[cell], limit)
    arrays[0][rows], arrays[1][rows] = copies, quality
    return {}


def _of_noncarriers(loci: pd.DataFrame, scanner: Scanner) -> tuple[NDArray[np.int8], NDArray[np.uint8]]:
    """Those outside a locus's company have the expected ploidy, as surely as the screen says."""
    correction, shape = scanner.correction, (len(loci), scanner.correction.layout.n_samples)
    copies, quality = np.empty(shape, np.int8), np.empty(shape, np.uint8)
    loci = loci[loci["genotyped"] < shape[1]]
    if loci.empty:
        return copies, quality
    rarity = -np.log(2 * loci["frequency"].to_numpy(np.float32))[:, None]
    surest = np.clip(PHRED * np.logaddexp(0, loci["margin"].to_numpy(np.float32)), 0, _SUREST)[:, None]
    ends, index = ends_of(loci), loci.index.to_numpy()
    for part, columns, ratios in interval_ratios(ends, scanner):
        ploidy = correction.of_samples("ploidy", ends[part[:1], 0], np.arange(columns.start, columns.stop))
        missing = np.isnan(ratios)
        sureness = np.minimum(np.maximum(PHRED * (rarity[part] - ratios), _TOSS_UP), surest[part]) + 0.5
        copies[index[part], columns] = np.where(missing, np.int8(MISSING_GENOTYPE), ploidy.astype(np.int8))
        quality[index[part], columns] = np.where(missing, 0, sureness)
    return copies, quality

"""The calls as VCF: a record for each interval and direction that some sample has."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.exports.selection import Selection
from gpucnv.formats.vcf import INTERVALS, write_vcf
from gpucnv.genome.departures import MISSING_GENOTYPE, usual_genotypes
from gpucnv.genome.intervals import Integers, distinct_rows, numbered_names, overlapping_pairs
from gpucnv.store.arrays import spans
from gpucnv.store.genotypes import BLOCK_GENOTYPES, UNKNOWN_QUALITY, GenotypeBlock

MOST_CELLS = 10**10
_PLACE = ["chrom", "start", "end"]


def write_calls_vcf(selection: Selection, path: Path) -> list[str]:
    calls, samples = selection.calls, selection.samples["sample"]
    keys = [calls["chrom"].cat.codes, calls["start"], calls["end"], calls["type"] == "gain"]
    record = distinct_rows(np.column_stack(keys).astype(np.int64))[1]
    records = calls.iloc[np.unique(record, return_index=True)[1]].reset_index(drop=True)
    if len(records) * len(samples) > MOST_CELLS:
        raise GpucnvError(
            f"{len(records):,} distinct calls in {len(samples):,} samples are too many for a VCF. "
            "Choose --format bed for the calls, or genotypes for the loci."
        )
    sites = records[[*_PLACE, "probes"]].astype({"chrom": str})
    sites = sites.assign(
        locus=numbered_names(sites), allele=np.where(records["type"] == "loss", "DEL", "DUP")
    )
    pooled = selection.result.loci.reindex(columns=[*_PLACE, *INTERVALS]).drop_duplicates(_PLACE)
    sites = sites.merge(pooled.astype({"chrom": str}), "left", _PLACE).assign(allele_frequency=np.nan)
    write_vcf(path, sites, samples, _blocks(selection, records, record))
    return []


def _blocks(selection: Selection, records: pd.DataFrame, record: Integers) -> Iterator[GenotypeBlock]:
    """A sample without the call has the expected copies, unless most of the record is in doubt for it."""
    doubts, order = _doubts(selection, records["chrom"].cat.categories), np.argsort(record, kind="stable")
    sample, cn, own_ploidy = (selection.calls[name].to_numpy()[order] for name in ("sample", "cn", "ploidy"))
    record = record[order]
    for rows in spans(len(records), max(1, BLOCK_GENOTYPES // len(selection.samples))):
        ploidy = selection.ploidy[records["kind"].to_numpy()[rows]]
        copies = usual_genotypes(ploidy)
        copies[_mostly_covered(records[rows], doubts)] = MISSING_GENOTYPE
        own = slice(*np.searchsorted(record, [rows.start, rows.stop]))
        cells = record[own] - rows.start, sample[own]
        copies[cells], ploidy[cells] = cn[own], own_ploidy[own]
        yield GenotypeBlock(rows, copies, np.full(copies.shape, UNKNOWN_QUALITY, np.uint8), ploidy)
        selection.advance(rows.stop, len(records))


def _doubts(selection: Selection, chromosomes: pd.Index) -> pd.DataFrame:
    """``contig start end sample`` of every call, marked or not, and of every missing genotype."""
    result, parts = selection.result, [selection.own_calls[[*_PLACE, "sample"]].astype({"chrom": str})]
    row_of_sample = np.full(len(result.samples), -1)
    row_of_sample[selection.columns] = np.arange(len(selection.columns))
    for rows, departures in result.stored_genotypes().departures():
        untyped = departures.where(departures.missing & (row_of_sample[departures.sample] >= 0))
        places = result.loci[_PLACE].iloc[rows.start + untyped.locus]
        parts.append(places.assign(sample=row_of_sample[untyped.sample]))
    doubts = pd.concat(parts, ignore_index=True)
    return doubts.assign(contig=chromosomes.get_indexer(pd.Index(doubts["chrom"]))).drop(columns="chrom")


def _mostly_covered(records: pd.DataFrame, doubts: pd.DataFrame) -> tuple[Integers, Integers]:
    contig, start, end = records["chrom"].cat.codes.to_numpy(), *records[["start", "end"]].to_numpy(int).T
    near = doubts[doubts["contig"].between(contig[0], contig[-1])]
    low, high, sample = near[["start", "end", "sample"]].to_numpy(int).T
    row, doubt = overlapping_pairs(contig, start, end, near["contig"], low, high)
    shared = np.minimum(end[row], high[doubt]) - np.maximum(start[row], low[doubt])
    mostly = 2 * shared > (end - start)[row]
    return row[mostly], sample[doubt[mostly]]

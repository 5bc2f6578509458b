"""A matrix of copy numbers, with a row for each locus and a column for each sample."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpucnv.formats.bed import NAME, list_intervals
from gpucnv.formats.calls.listing import CallList, Reading, matrix_calls
from gpucnv.formats.calls.tables import PROBES, TYPE
from gpucnv.formats.cells import column_key, is_missing
from gpucnv.formats.headings import CHROM
from gpucnv.formats.rows import INTERVAL_COLUMNS, Rows, line_of
from gpucnv.formats.streaming import Columns
from gpucnv.formats.table import Table
from gpucnv.formats.tsv import unguard
from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.store.samples import examples

_ANNOTATIONS = ("", "length", "size", "width", "strand", "band", "cytoband", "genes", "frequency", "index")
_OF_LOCI = {
    column_key(name)
    for names in (*INTERVAL_COLUMNS.values(), NAME, PROBES, TYPE, _ANNOTATIONS)
    for name in names
}
_PLACE_IN_NAME = r"^(?P<chrom>.+?)[_:](?P<start>\d+)[_-](?P<end>\d+)(?:_\d)?$"
# As PLINK and others write a missing genotype.
_MISSING = (-1, -9)
# At a few loci most people do have no copy.
_MANY_LOCI = 10


def matrix_columns(table: Table) -> tuple[dict[int, str], list[str]]:
    """Of the columns that say nothing of the locus: the samples, and the names of those that hold words."""
    rows, samples, ignored = table.head(20), {}, []
    for at, name in enumerate(table.columns):
        if column_key(name) not in _OF_LOCI:
            cells = (row[at] for row in rows if not is_missing(row[at]))
            is_number = (cell.lstrip("-")[:1].isdecimal() for cell in cells)
            if next(is_number, True) or any(is_number):
                samples[at] = name
            else:
                ignored.append(name)
    return samples, ignored


def read_matrix(table: Table, reading: Reading) -> CallList:
    columns, ignored = matrix_columns(table)
    samples = unguard(pd.Series(list(columns.values()), dtype=str))
    for name in samples[samples.duplicated()]:
        raise table.error(f"sample name {name} is repeated. Rename one.")
    loci = _read_loci(table, reading.one_based)
    sexed = loci["chrom"].map(reading.is_sexed).to_numpy(bool)

    cells, done = [np.empty((3, 0), int)], 0
    reader = Columns(table, [_label(table)], [], list(columns))
    for block in reader.blocks():
        untyped = np.isnan(block.numbers) | np.isin(block.numbers, _MISSING)
        copies = np.where(untyped, MISSING_GENOTYPE, block.numbers)
        if (wrong := (copies < MISSING_GENOTYPE) | (copies != np.round(copies.clip(max=1e6)))).any():
            row, column = np.argwhere(wrong)[0]
            problem = f"{copies[row, column]:g} in column '{samples[column]}' is not a copy number"
            raise reader.error(
                block, row, f"{problem}. Give whole numbers; signal goes before --calls, as INPUT."
            )
        row, column = np.nonzero((copies != 2) | sexed[done : done + len(copies), None])
        cells.append(np.stack([row + done, column, copies[row, column].astype(int)]))
        done += len(copies)
    locus, sample, cn = np.concatenate(cells, axis=1)
    if len(loci) >= _MANY_LOCI and 2 * (cn[~sexed[locus]] == 0).sum() > len(loci) * len(samples):
        raise table.error(
            "most of the matrix is 0, so it seems to count alleles or changes. "
            "Give total copy numbers, in which 2 is normal."
        )
    listed = matrix_calls(loci, samples.tolist(), locus, sample, cn=cn.astype(np.float32))
    note = f"Columns of {table.path} that hold words, and are not read: {examples(ignored)}."
    return replace(listed, notes=[note] if ignored else [])


def read_regions(path: Path, reading: Reading) -> CallList:
    """A matrix without samples."""
    nothing = np.empty(0, int)
    return matrix_calls(list_intervals(path, reading.one_based), [], nothing, nothing, cn=nothing)


def _label(table: Table) -> int:
    return next(at for at in (table.find(*CHROM), table.find(*NAME), 0) if at is not None)


def _read_loci(table: Table, one_based: bool) -> pd.DataFrame:
    if table.has(*CHROM):
        rows = Rows.of_table(table, {} if (at := table.find(*NAME)) is None else {"name": at}, {})
    else:
        blocks = Columns(table, [_label(table)], [], []).blocks()
        names = pd.Series([name for block in blocks for name in block.text[0].to_pylist()], dtype=str)
        places = names.str.extract(_PLACE_IN_NAME).astype({"start": float, "end": float})
        rows = Rows(table.path, places, lambda row: line_of(table, row))
        problem = "no place. Add the columns chrom, start and end, or name each locus like 1_5000_9000."
        rows.refuse(places["chrom"].isna(), problem)
    loci = rows.with_intervals(one_based).frame
    rows.refuse(loci["end"] == loci["start"], "the locus is empty. If starts count from 1, give --one-based.")
    return loci.astype({"name": "string"}) if "name" in loci else loci

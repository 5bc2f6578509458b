"""Lists of intervals: BED, or any table with a chromosome, a start and an end."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls import INTERVAL_COLUMNS, read_intervals
from gpucnv.formats.table import open_table
from gpucnv.store.cohort import Cohort
from gpucnv.store.samples import examples


def read_bed(path: Path, cohort: Cohort) -> pd.DataFrame:
    """``chrom start end`` on the cohort's chromosomes, as it spells them; 0-based and half-open."""
    table = open_table(path, INTERVAL_COLUMNS["chrom"])
    if len(table.columns) >= len(INTERVAL_COLUMNS) and table.columns[1][:1].isdecimal():
        # BED has no header, and its further columns may hold anything.
        further = [""] * (len(table.columns) - len(INTERVAL_COLUMNS))
        table = replace(table, columns=(*INTERVAL_COLUMNS, *further), header_line=table.header_line - 1)
    intervals = read_intervals(table, table.read())
    if intervals.empty:
        raise table.error("no rows follow the header. List the intervals.")
    chrom = cohort.spell(intervals["chrom"])
    if chrom.isna().all():
        raise GpucnvError(
            f"{path} has intervals on {examples(intervals['chrom'].unique().tolist())}, but the cohort has "
            f"probes on {examples([contig.name for contig in cohort.contigs])}. Give a list for this cohort."
        )
    return intervals.assign(chrom=chrom).dropna()

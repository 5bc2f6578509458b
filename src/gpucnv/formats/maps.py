"""A table of probes alone: a map of their positions, or their GC content."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import zarr

from gpucnv.errors import GpucnvError
from gpucnv.formats.headings import PROBE
from gpucnv.formats.probe_rows import ProbeColumns, ProbeRows, open_probe_table, probe_columns
from gpucnv.formats.probes import pair, place
from gpucnv.formats.table import Table
from gpucnv.genome.chromosomes import SexChromosomes
from gpucnv.store.arrays import PathLike
from gpucnv.store.rulers import Probes, find_contigs

ProbeMap = PathLike | pd.DataFrame


def open_map(source: ProbeMap) -> Table:
    """A BED's fourth column is the probe's name."""
    table = open_probe_table(source if isinstance(source, pd.DataFrame) else Path(source), "probe map")
    if not table.has_header and table.columns[1:4] == ("start", "end", ""):
        return replace(table, columns=(*table.columns[:3], "probe", *table.columns[4:]))
    return table


def read_probes(
    table: Table,
    need_positions: bool,
    one_based: bool = False,
    wanted: pd.Series | None = None,
    scratch: Path | None = None,
) -> pd.DataFrame:
    """Whichever of ``probe chrom start end control gc pfb`` a table has.

    Of several columns of names, as GEO's platforms have, ``probe`` is that with most of the `wanted` names.
    """
    columns = probe_columns(table, need_positions=need_positions)
    names = [at for at in dict.fromkeys(map(table.find, PROBE)) if at is not None]
    if wanted is not None and len(names) > 1:
        counts = [_count_listed(wanted, table, at, scratch) for at in names]
        columns = replace(columns, name=names[np.argmax(counts)])
    return _read(table, columns, one_based, scratch)


def _count_listed(wanted: pd.Series, table: Table, column: int, scratch: Path | None) -> int:
    listed = _read(table, ProbeColumns(column), False, scratch)
    return int((pair(wanted.to_frame("probe"), listed, repeats=False) >= 0).sum())


def _read(table: Table, columns: ProbeColumns, one_based: bool, scratch: Path | None) -> pd.DataFrame:
    rows = ProbeRows(table, columns, one_based, scratch=scratch)
    for block in rows.blocks():
        rows.keep(block)
    return rows.probes()


def read_map(source: ProbeMap, one_based: bool, build: str | None, sex_chromosomes: SexChromosomes) -> Probes:
    table = open_map(source)
    probes = place(read_probes(table, True, one_based)).probes
    if probes.empty:
        raise GpucnvError(f"{table.path} has no probe with a chromosome and a position. Check those columns.")
    start, end = (
        zarr.create_array({}, data=probes[name].to_numpy(np.int64), compressors=None)
        for name in ("start", "end")
    )
    return Probes(find_contigs(probes["chrom"]), build, sex_chromosomes, start, end)

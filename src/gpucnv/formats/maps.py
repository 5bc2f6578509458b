"""A table of probes alone: a map of their positions, or their GC content."""

from pathlib import Path

import pandas as pd
import zarr

from gpucnv.errors import GpucnvError
from gpucnv.formats.joining import Joiner
from gpucnv.formats.layouts import open_probe_table, probe_columns
from gpucnv.formats.probes import place
from gpucnv.formats.table import Table
from gpucnv.genome.chromosomes import SexChromosomes
from gpucnv.store.rulers import Probes, find_contigs


def read_probes(table: Table, need_positions: bool, one_based: bool = False) -> pd.DataFrame:
    """Whichever of ``probe chrom start end gc`` a table has."""
    reader = Joiner(table.path.parent, scale=None, one_based=one_based, has_map=True, advance=lambda _: None)
    return reader.read_probes(table, probe_columns(table, need_names=False, need_positions=need_positions))


def read_map(path: Path, one_based: bool, build: str | None, sex_chromosomes: SexChromosomes) -> Probes:
    probes = place(read_probes(open_probe_table(path), True, one_based)).probes
    if probes.empty:
        raise GpucnvError(f"{path} has no probe with a chromosome and a position. Check those columns.")
    start, end = (
        zarr.create_array({}, data=probes[name].to_numpy(), compressors=None) for name in ("start", "end")
    )
    return Probes(find_contigs(probes["chrom"]), build, sex_chromosomes, start, end)

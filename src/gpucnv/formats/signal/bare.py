"""A matrix of numbers alone, as UK Biobank's are: its rows are a .bim's, and its columns a .fam's."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from gpucnv.formats.cells import is_number
from gpucnv.formats.headings import file_type
from gpucnv.formats.inputs import companions
from gpucnv.formats.maps import open_map
from gpucnv.formats.probe_rows import ProbeColumns
from gpucnv.formats.sheets import Sheet, read_sheet
from gpucnv.formats.signal.descriptions import BIOBANK
from gpucnv.formats.signal.layouts import Layout
from gpucnv.formats.table import Table
from gpucnv.genome.chromosomes import contig_key

_CHROMOSOME_IN_NAME = re.compile(r"(?:chr|_c)(\d+|XY|MT|X|Y)(?![a-z\d])", re.IGNORECASE)


def is_bare(table: Table) -> bool:
    first = table.columns[:1000]
    return table.has_header and bool(first[0]) and all(map(is_number, first)) and table.path.is_file()


def chromosome_in_name(path: Path) -> str | None:
    return contig_key(match[1]) if (match := _CHROMOSOME_IN_NAME.search(path.name)) else None


@dataclass(frozen=True)
class Companions:
    """Finds a matrix's .bim and .fam: those that the options name, or else those beside it."""

    probes: Table | None
    sheet: Sheet | None

    def layout(self, table: Table) -> Layout:
        row_map = self.probes or open_map(_beside(table, ".bim", "--probes"))
        fam = self.fam(table)
        names = self._names(fam)
        if len(names) != len(table.columns):
            raise table.error(
                f"it has no header and {len(table.columns):,} columns, but {fam} lists "
                f"{len(names):,} samples. Give its own .fam with --samples."
            )
        samples = dict(zip(names, range(len(names)), strict=True))
        return Layout(
            table.headed(*names), BIOBANK, ProbeColumns(None), samples, scale=BIOBANK.scale, row_map=row_map
        )

    def fam(self, table: Table) -> Path:
        """Another sheet is joined by name, and its order says nothing of the columns."""
        if isinstance(self.sheet, str | os.PathLike) and file_type(Path(self.sheet)) == ".fam":
            return Path(self.sheet)
        return _beside(table, ".fam", "--samples")

    @cached_property
    def _names(self) -> Callable[[Path], list[str]]:
        return cache(lambda fam: read_sheet(fam)["sample"].tolist())


def _beside(table: Table, suffix: str, option: str) -> Path:
    files = companions(table.path.parent, suffix)
    if len(files) > 1:
        files = [file for file in files if chromosome_in_name(file) == chromosome_in_name(table.path)]
    if len(files) != 1:
        raise table.error(
            f"it holds numbers without a header. Add one or, if it is a matrix like UK Biobank's, give its "
            f"{suffix} with {option}."
        )
    return files[0]

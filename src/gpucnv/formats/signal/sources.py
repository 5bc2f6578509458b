"""Opening the inputs, and telling the signal among them from BAF tables, maps and other files."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls.penncnv import is_rawcnv
from gpucnv.formats.headings import CHROM, PLACE, POS, PROBE, SAMPLE, START, file_type
from gpucnv.formats.inputs import files_in, is_vcf_zarr
from gpucnv.formats.maps import ProbeMap, open_map
from gpucnv.formats.probe_rows import open_probe_table, probe_columns
from gpucnv.formats.signal.bare import Companions, is_bare
from gpucnv.formats.signal.descriptions import GENERAL
from gpucnv.formats.signal.labelled import Labelled
from gpucnv.formats.signal.layouts import Layout, NoSignal, signal_layout
from gpucnv.formats.signal.scales import piles_like_baf
from gpucnv.formats.signal.vcf import VariantFile, has_signal, is_variant_file
from gpucnv.formats.table import Table
from gpucnv.formats.text import first_line
from gpucnv.store.folder import OUTPUTS, RESULT
from gpucnv.store.samples import examples

if TYPE_CHECKING:
    import xarray

InMemory: TypeAlias = "pd.DataFrame | xarray.Dataset | xarray.DataArray"
Source = Layout | VariantFile | Labelled

# What mosdepth, CNVkit and GATK write beside the file that is wanted, in the same format.
_BY_PRODUCTS = re.compile(r"\.(per-base|quantized|thresholds)\.bed|antitargetcoverage|\.cns\b|standardizedCR")


@dataclass
class Sources:
    """What the inputs hold. A `baf` table's columns of signal are its frequencies."""

    signal: list[Source] = field(default_factory=list)
    baf: list[Layout] = field(default_factory=list)
    maps: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def probe_map(self, given: Table | None) -> Table | None:
        """The map to apply: the one given or, if some signal has no positions, the one among the inputs."""
        if all(isinstance(each, Layout) and each.row_map for each in self.signal):
            return None
        tables = [each for each in self.signal if isinstance(each, Layout) and not each.row_map]
        unplaced = [each for each in tables if not each.probes.has_positions]
        if given or not unplaced:
            return given
        if not self.maps:
            probe_columns(unplaced[0].table, need_positions=True)
        if len(self.maps) > 1:
            names = examples([table.path for table in self.maps])
            raise unplaced[0].table.error(
                f"no positions, and several maps: {names}. Choose with --probes MAP."
            )
        self.notes.append(f"Took the probes' positions from {self.maps[0].path}.")
        return self.maps[0]


def is_in_memory(inputs: object) -> TypeGuard[InMemory]:
    return isinstance(inputs, pd.DataFrame) or hasattr(inputs, "dims") and hasattr(inputs, "coords")


def open_in_memory(data: Any, companions: Companions) -> Sources:
    return Sources([_open(data, companions) if isinstance(data, pd.DataFrame) else Labelled.of_xarray(data)])


def open_baf(source: ProbeMap, companions: Companions) -> list[Layout]:
    """A table, or those of a folder that hold fractions."""
    if isinstance(source, pd.DataFrame):
        found = [_open(source, companions)]
    elif Path(source).is_dir():
        found = [each for each in _open_folder(Path(source), set(), companions)[0] if _is_baf(each)]
    else:
        found = [_open(Path(source), companions)]
    if not found or not all(isinstance(each, Layout) for each in found):
        raise GpucnvError(f"{source} holds no table of B allele frequencies. Give one with --baf.")
    return [each for each in found if isinstance(each, Layout)]


def open_files(paths: list[Path], claimed: set[Path], companions: Companions, find_baf: bool) -> Sources:
    """Every file named must serve, whereas a folder may hold others. Options have `claimed` some."""
    sources, others = Sources(), list[Path]()
    passable: set[Path] = set()
    for path in paths:
        if path.is_dir() and not is_vcf_zarr(path):
            found, maps, rest = _open_folder(path, claimed, companions)
            if not found:
                raise GpucnvError(
                    f"{path} holds no signal file. Name the files, or the folder that has them."
                )
            sources.signal += found
            sources.maps += maps
            passable |= {each.path for each in found}
            others += rest
        elif len(paths) == 1 or path.resolve() not in claimed:
            _add_file(sources, path, companions, may_be_map=len(paths) > 1)
    others += _set_aside(sources, passable, find_baf)
    if not sources.signal:
        raise GpucnvError(
            f"There is no signal in {examples(paths)}. A probe map goes with --probes, and BAF with --baf."
        )
    if sources.baf:
        sources.notes.append(
            f"Took B allele frequencies from {examples([each.path for each in sources.baf])}."
        )
    if others:
        names = examples([path.name for path in sorted(others)], 5)
        sources.notes.append(f"Files not read as signal: {len(others):,} ({names}). A sheet needs --samples.")
    return sources


def _open(source: Path | pd.DataFrame, companions: Companions) -> Source:
    if isinstance(source, Path) and is_vcf_zarr(source):
        return Labelled.of_zarr(source)
    if isinstance(source, Path) and is_variant_file(source):
        if not has_signal(source):
            raise NoSignal(
                GpucnvError(f"{source} has no FORMAT field LRR. A VCF of calls goes with --calls.")
            )
        return VariantFile(source)
    table = open_probe_table(source)
    if isinstance(source, Path) and is_rawcnv(first_line(source)):
        raise NoSignal(GpucnvError(f"{source} holds PennCNV's calls. Give it with --calls."))
    return companions.layout(table) if is_bare(table) else signal_layout(table)


def _add_file(sources: Sources, path: Path, companions: Companions, may_be_map: bool) -> None:
    try:
        sources.signal.append(_open(path, companions))
    except NoSignal as other:
        if not (may_be_map and _is_map(other.table)):
            raise
        sources.maps.append(open_map(path))


def _open_folder(
    folder: Path, claimed: set[Path], companions: Companions
) -> tuple[list[Source], list[Table], list[Path]]:
    """Its signal files of the best rank and its BAF tables, its maps, and its other files."""
    files = [file for file in files_in(folder) if not claimed or file.resolve() not in claimed]
    results = OUTPUTS if (folder / RESULT).exists() else ()
    found, maps, broken = [], [], {}
    for file in (file for file in files if file.name not in results):
        try:
            if not _BY_PRODUCTS.search(file.name) and file_type(file) != ".fam":
                found.append(_open(file, companions))
        except NoSignal as other:
            maps += [open_map(file)] if _is_map(other.table) else []
        except GpucnvError as error:
            broken[file_type(file)] = error
    found = _best_ranked(_without_sheets(found))
    # A picture may be passed over, but not a broken file that is named like the signal files.
    for kind in {file_type(each.path) for each in found} if found else {".txt", ".tsv", ".csv"}:
        if kind in broken:
            raise GpucnvError(f"{broken[kind]} If it is not signal, name the signal files, not their folder.")
    used = {each.path for each in found}
    if any(isinstance(each, Layout) and each.row_map for each in found):
        used |= {file for file in files if file_type(file) in (".bim", ".fam")}
    return found, maps, [file for file in files if file not in used]


def _without_sheets(found: list[Source]) -> list[Source]:
    """A table of ages or of call rates would pass for signal, but its rows are the others' samples."""
    tables = [each for each in found if isinstance(each, Layout)]
    samples = {name for each in tables if each.probes.has_positions for name in each.samples}

    def is_sheet(source: Source) -> bool:
        if not isinstance(source, Layout) or source.probes.has_positions or source.probes.name is None:
            return False
        names = [row[source.probes.name] for row in source.table.head(50)]
        return 2 * len(samples.intersection(names)) > min(len(names), len(samples))

    return list(filterfalse(is_sheet, found)) if samples else found


def _best_ranked(found: list[Source]) -> list[Source]:
    """The signal of the best rank, and tables of any rank with the BAF that its samples lack."""
    ranks = (_rank(each) for each in sorted(found, key=_rank) if not _is_baf(each))
    best = next(ranks, min(map(_rank, found), default=0))
    tables = [each for each in found if isinstance(each, Layout) and _rank(each) == best]
    lacking = {name for each in tables if not each.baf for name in each.samples}

    def adds_baf(source: Source) -> bool:
        return isinstance(source, Layout) and not lacking.isdisjoint(source.samples) and _is_baf(source)

    return [each for each in found if _rank(each) == best or adds_baf(each)]


def _rank(source: Source) -> int:
    return source.form.rank if isinstance(source, Layout) else 0


def _is_map(table: Table | None) -> bool:
    if table is None or table.has(*SAMPLE):
        return False
    has_names = table.has(*PROBE) or not table.has_header and len(table.columns) > 3
    has_positions = table.has(*CHROM) and table.has(*POS, *START)
    return has_names and (has_positions or table.has(*PLACE) or bool(table.closing))


def _set_aside(sources: Sources, passable: set[Path], find_baf: bool) -> list[Path]:
    """Of tables that have the same samples, keep the signal. Returns those that were passed over."""
    tables = [each for each in sources.signal if isinstance(each, Layout)]
    names = Counter(name for each in tables for name in each.samples)
    rivals = [
        each for each in tables if not each.signal or any(names[name] > 1 for name in each.samples[:100])
    ]
    baf = [each for each in rivals if _is_baf(each)]
    copies = [
        each for each in rivals if each.path in passable and each.signal and _is_copies(_first_values(each))
    ]
    aside = {id(each) for each in baf + copies}
    if len(aside) == len(sources.signal) and all(each.signal for each in tables):
        return []
    sources.signal = [each for each in sources.signal if id(each) not in aside]
    sources.baf = baf if find_baf else []
    return [each.path for each in (copies if find_baf else copies + baf)]


def _first_values(layout: Layout) -> NDArray[np.float64]:
    columns, decimal = list(layout.signal.values())[:200], layout.table.decimal
    cells = (row[at] for row in layout.table.head(max(50, 2000 // len(columns))) for at in columns)
    values = pd.to_numeric(pd.Series(list(cells), dtype=str).str.replace(decimal, "."), errors="coerce")
    return values[values != layout.form.missing].dropna().to_numpy(float)


def _is_baf(source: Source) -> bool:
    """Fractions that pile up as frequencies do, or any fractions in a file that is named so."""
    if not isinstance(source, Layout) or source.form.signal and source.signal and source.form.rank < GENERAL:
        return False
    if not source.signal:
        return True
    values = _first_values(source)
    values = values[values != 2]
    if not len(values) or values.min() < 0 or values.max() > 1 or (values % 1 == 0).all():
        return False
    return bool(piles_like_baf(values)) or source.row_map is not None or "baf" in source.path.name.lower()


def _is_copies(values: NDArray[np.float64]) -> bool:
    return len(values) > 0 and bool((values % 1 == 0).all() and np.median(values) == 2)

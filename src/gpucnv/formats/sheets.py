"""Sample sheets, and PLINK's .fam."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.cells import is_missing
from gpucnv.formats.headings import file_type
from gpucnv.formats.table import Table, find_column, open_table
from gpucnv.formats.tsv import unguard
from gpucnv.genome.pedigree import find_cycle
from gpucnv.store.arrays import PathLike
from gpucnv.store.samples import join_sheet, sample_table

Sheet = PathLike | pd.DataFrame

SHEET_COLUMNS = {
    "sample": ("sample", "sample id", "sample name", "iid", "id"),
    "father": ("father", "father id", "paternal id", "pat", "dad"),
    "mother": ("mother", "mother id", "maternal id", "mat", "mom"),
    "sex": ("sex", "gender"),
    "individual": ("individual", "individual id"),
    "population": ("population", "pop"),
    "batch": ("batch", "plate"),
}
FAMILY = ("family", "fid", "family id")
_FAM_COLUMNS = ("family", "sample", "father", "mother", "sex", "phenotype")


def read_sheet(sheet: Sheet) -> pd.DataFrame:
    """A sheet, from a file or a DataFrame, with our names for its columns."""
    if isinstance(sheet, pd.DataFrame):
        return _without_cycle(sample_table(_with_our_names(sheet)), sheet)
    table = open_table(sheet, SHEET_COLUMNS["sample"])
    if file_type(table.path) == ".fam" and not table.has(*SHEET_COLUMNS["sample"]):
        table = Table(table.path, _FAM_COLUMNS, " ", ".", header_line=0, row_bytes=table.row_bytes)
        frame = table.read().replace({"phenotype": {"-9": ""}})
        if frame["phenotype"].str.match("Batch_|UKBiLEVE").any():  # UK Biobank keeps the batch there.
            frame = frame.rename(columns={"phenotype": "batch"})
    else:
        frame = _named_columns(table).read()
    if frame.empty:
        raise table.error("no rows follow the header. List the samples, or leave out --samples.")
    frame = _without_decimals(_with_our_names(frame.loc[:, frame.columns != ""]))
    for role in frame.columns.intersection(["sample", "individual", "father", "mother", "family"]):
        frame[role] = unguard(frame[role])
    family = find_column(frame, *FAMILY)
    if family and frame["sample"].duplicated().any() and not frame.duplicated([family, "sample"]).any():
        # PLINK's names need only be unique within a family.
        for role in (role for role in ("father", "mother", "sample") if role in frame):
            named = frame[role].isin(frame["sample"]) | (frame[role] != "0") & ~frame[role].map(is_missing)
            frame[role] = frame[role].mask(named, family_names(frame[family], frame[role]))
    names = frame["sample"]
    for line, name in names[(names == "") | names.duplicated()].items():
        problem = f"sample {name} is listed again. Keep one row" if name else "no sample name. Add it"
        raise table.error(f"{problem}.", int(str(line)))
    # NA is a fine name for a sample, so also for the individual that it comes from.
    missing = frame.apply(lambda column: column.isin(list(filter(is_missing, column.unique()))))
    kept = ~missing | frame.eq(names, axis=0) & frame.columns.isin(["sample", "individual"])
    return _without_cycle(sample_table(frame.where(kept)), sheet)


def family_names(family: pd.Series, names: pd.Series) -> pd.Series:
    return family.str.cat(names, sep="_")


class Samples(NamedTuple):
    """The sample table and, if there was a sheet, an account of how it matched."""

    table: pd.DataFrame
    sheet_account: dict[str, Any] | None


def describe_samples(names: Sequence[str], sheet: Sheet | None) -> Samples:
    if sheet is None:
        return Samples(sample_table(pd.DataFrame({"sample": names})), None)
    return Samples(*join_sheet(names, read_sheet(sheet), sheet_label(sheet)))


def sheet_label(sheet: Sheet) -> str:
    return "The sample sheet" if isinstance(sheet, pd.DataFrame) else str(sheet)


def _without_cycle(table: pd.DataFrame, sheet: Sheet) -> pd.DataFrame:
    if cycle := find_cycle(table):
        descent = ", who is a child of ".join([*cycle[1:], cycle[0]])
        raise GpucnvError(
            f"{sheet_label(sheet)} has a cycle: {cycle[0]} is a child of {descent}. Correct the parents."
        )
    return table


def _named_columns(table: Table) -> Table:
    if table.columns[0] == "" and not table.has(*SHEET_COLUMNS["sample"]):
        table = replace(table, columns=("sample", *table.columns[1:]))
    table.require(*SHEET_COLUMNS["sample"])
    for name in filter(None, table.columns):
        if table.columns.count(name) > 1:
            raise table.error(f"two columns are named '{name}'. Rename one.")
    return table


def _with_our_names(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.has_duplicates:
        raise GpucnvError("Two columns of the sample sheet have the same name. Rename one.")
    lacking = {name: aliases for name, aliases in SHEET_COLUMNS.items() if name not in frame}
    return frame.rename(columns={find_column(frame, *aliases): name for name, aliases in lacking.items()})


def _without_decimals(frame: pd.DataFrame) -> pd.DataFrame:
    """pandas writes 1.0 for 1 in a column that has gaps. That is no sex, and seldom anybody's name."""
    people = frame.filter(["sample", "individual"]).to_numpy().ravel()
    for name in frame.columns.intersection(["sex", "father", "mother"]):
        whole = frame[name].str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        frame = frame.assign(**{name: frame[name].where(frame[name].isin(people), whole)})
    return frame

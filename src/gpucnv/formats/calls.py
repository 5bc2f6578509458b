"""Tables of calls: gpucnv's own, a simulation's truth, and others with columns that we can recognise."""

import math
from collections.abc import Callable
from typing import Any

import pandas as pd

from gpucnv.formats.cells import column_key, is_missing, parse_number, parse_position
from gpucnv.formats.layouts import CHROM
from gpucnv.formats.sheets import SHEET_COLUMNS
from gpucnv.formats.table import Table, open_table
from gpucnv.genome.chromosomes import contig_key
from gpucnv.store.arrays import PathLike

INTERVAL_COLUMNS = {
    "chrom": CHROM,
    "start": ("start", "chrom start", "start position", "loc start", "bp1"),
    "end": ("end", "chrom end", "end position", "loc end", "stop", "bp2"),
}
_TYPE, _CN = ("type", "svtype", "cnv type"), ("cn", "copy number", "copies")
_TYPES = {
    **dict.fromkeys(("loss", "del", "deletion"), "loss"),
    **dict.fromkeys(("gain", "dup", "duplication", "amp", "amplification"), "gain"),
}


def read_calls(path: PathLike) -> pd.DataFrame:
    """`sample chrom start end type cn`, 0-based and half-open.

    The file needs `type`, `cn` or both. Without `type`, fewer than two copies are a loss and more are a
    gain, as are two copies of X or Y, which can be a call only in a male.
    """
    table = open_table(path, INTERVAL_COLUMNS["chrom"])
    at_sample, at_type, at_cn = table.require(*SHEET_COLUMNS["sample"]), table.find(*_TYPE), table.find(*_CN)
    cells = table.read()
    calls = read_intervals(table, cells)
    if at_type is None and at_cn is None:
        raise table.error("no column 'type' or 'cn'. Add loss or gain, or the copy number, for each call.")

    def copies(cell: str) -> float:
        return math.nan if is_missing(cell) else _whole(parse_number(cell, table.decimal))

    calls.insert(0, "sample", _column(table, cells, at_sample, _present, "string"))
    calls["type"] = _column(table, cells, at_type, _type, "string")
    calls["cn"] = _column(table, cells, at_cn, copies, "Int64")
    calls["type"] = calls["type"].fillna(_type_by_copies(calls[calls["type"].isna()]))
    _refuse(
        table,
        calls["end"] == calls["start"],
        "the call is empty. If starts are 1-based, subtract 1 from them.",
    )
    _refuse(
        table, calls["type"].isna(), "neither a loss nor a gain. Give the call's type, or remove the row."
    )
    return calls.reset_index(drop=True)


def read_intervals(table: Table, cells: pd.DataFrame) -> pd.DataFrame:
    """``chrom start end`` from a table's cells, indexed by line number."""
    at = {name: table.require(*aliases) for name, aliases in INTERVAL_COLUMNS.items()}

    def position(cell: str) -> float:
        return _whole(parse_position(_present(cell), table.decimal))

    chrom = _column(table, cells, at["chrom"], _present, "string")
    start, end = (_column(table, cells, at[name], position, "int64") for name in ("start", "end"))
    _refuse(table, end < start, "it ends before it starts. Correct start or end.")
    return pd.DataFrame({"chrom": chrom, "start": start, "end": end})


def _refuse(table: Table, wrong: pd.Series, problem: str) -> None:
    if wrong.any():
        raise table.error(problem, wrong.index[wrong][0])


def _column(
    table: Table, cells: pd.DataFrame, at: int | None, parse: Callable[[str], Any], dtype: Any
) -> pd.Series:
    text, values = pd.Series("", cells.index) if at is None else cells.iloc[:, at], {}
    for line, cell in text.drop_duplicates().items():
        try:
            values[cell] = parse(cell)
        except ValueError as error:
            raise table.error(f"'{cell}' in column '{text.name}' {error}.", int(str(line))) from None
    return text.map(values).astype(dtype)


def _present(cell: str) -> str:
    if not cell:
        raise ValueError("is empty. Fill it in")
    return cell


def _whole(number: float) -> float:
    if not (number.is_integer() and 0 <= number < 2**35):
        raise ValueError("is not a whole number from 0 up. Correct it")
    return number


def _type(cell: str) -> str | None:
    if is_missing(cell):
        return None
    if column_key(cell) not in _TYPES:
        raise ValueError("is not a type of CNV. Write loss or gain, or name a column of copy numbers 'cn'")
    return _TYPES[column_key(cell)]


def _type_by_copies(calls: pd.DataFrame) -> pd.Series:
    cn = calls["cn"].astype(float)
    gain = (cn > 2) | ((cn == 2) & calls["chrom"].map(contig_key).isin(["X", "Y"]))
    return pd.Series(pd.NA, calls.index, "string").mask(cn < 2, "loss").mask(gain, "gain")

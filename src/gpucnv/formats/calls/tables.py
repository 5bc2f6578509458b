"""Tables with a row for each call: gpucnv's, QuantiSNP's, PLINK's, SEG, BED, and any with such columns."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gpucnv.formats.calls.listing import CallList, Reading
from gpucnv.formats.cells import column_key, is_missing
from gpucnv.formats.headings import sample_of_file
from gpucnv.formats.labels import labels, relabelled, same_label
from gpucnv.formats.rows import Rows
from gpucnv.formats.sheets import family_names, read_sheet
from gpucnv.formats.table import Table
from gpucnv.formats.tsv import unguard, unguard_name
from gpucnv.genome.intervals import distinct_rows

SAMPLE = ("sample", "sample id", "sample name", "iid", "individual", "individual id", "subject", "patient")
TYPE = ("type", "svtype", "cnv type", "event type")
CN = ("cn", "copy number", "copies", "copy num", "total cn")
LOG2 = ("log2", "seg mean", "segment mean", "mean lrr", "log2 ratio", "log2r", "mean")
PROBES = ("probes", "n probes", "num probes", "no probes", "num mark", "numsnp", "markers", "sites")
_NUMBERS = {
    "cn": CN,
    "cell_fraction": ("cell fraction",),
    "log2": LOG2,
    "probes": PROBES,
    "quality": ("quality", "qual"),
    "score": ("score", "conf", "confidence", "max log bf", "log bf", "lbf", "bf", "lod"),
}
# A table with one of these columns is QuantiSNP's, PLINK's or SEG, and counts from 1.
_ONE_BASED = ("start position bp", "bp1", "loc start", "seg mean", "segment mean")
_DIRECTIONS = {
    **dict.fromkeys(("loss", "del", "deletion", "cnloss", "homdel", "hetdel", "homozygousdeletion"), -1),
    **dict.fromkeys(("gain", "dup", "duplication", "cngain", "amp", "amplification", "duptandem"), 1),
    **dict.fromkeys(("neutral", "normal", "ref", "loh", "cnloh", "roh", "aoh"), 0),
}
_OWN_BED = ("chrom", "start", "end", "sample", "quality", "", "type", "cn")
_COPIES = re.compile(r"(?:<?cn[ =:_]?)?(\d+)>?", re.IGNORECASE)
_MOST_BED_COPIES = 20
_NEUTRAL = 0.05


def read_call_table(table: Table, reading: Reading) -> CallList:
    aliases = {"sample": (*SAMPLE, "id"), "type": TYPE, "filter": ("filter",), "family": ("fid",)}
    text, numbers = (
        {name: at for name, names in columns.items() if (at := table.find(*names)) is not None}
        for columns in (aliases, _NUMBERS)
    )
    is_segments = "type" not in text and "cn" not in numbers
    if is_segments and "log2" not in numbers:
        raise table.error("no column 'type' or 'cn'. Add loss or gain, or the copy number, for each call.")
    one_based = table.has(*_ONE_BASED) or reading.one_based and table.has_header
    rows = Rows.of_table(table, text, numbers).with_intervals(one_based)
    calls, notes = rows.frame, []
    rows.refuse(
        calls["end"] == calls["start"], "the call is empty. If starts count from 1, give --one-based."
    )
    if "type" in calls:
        direction, copies = rows.parse("type", _type).reshape(-1, 2).astype(np.float32).T
        calls = calls.assign(
            direction=direction, cn=calls["cn"].fillna(pd.Series(copies)) if "cn" in calls else copies
        )
    if not is_segments:
        _check_copies(rows, calls)
    if "filter" in calls:
        calls["filter"] = relabelled(calls["filter"], calls["filter"].cat.categories.map(_reasons))

    sheet = _plink_sheet(table.path) if table.has("bp1") else None
    if "sample" in calls:
        rows.refuse(calls["sample"] == "", "the column 'sample' is empty. Fill it in.")
        calls["sample"] = _sample_names(calls, sheet)
    else:
        calls["sample"] = same_label(sample_of_file(table.path), len(calls))
        notes.append("Calls without a column 'sample' are taken for one sample a file, named after it.")
    if is_segments and _lacks_neutral_segments(calls):
        is_segments, calls["direction"] = False, np.nan if reading.sets_shift else np.sign(calls["log2"])
    return CallList(calls.drop(columns=["type", "family"], errors="ignore"), None, is_segments, sheet, notes)


def _lacks_neutral_segments(calls: pd.DataFrame) -> bool:
    """Whether hardly any lie near 0, and most of the samples' chromosomes are left out: so all are calls."""
    if calls.empty:
        return True
    if (calls["log2"].abs() < _NEUTRAL).mean() > 0.1:
        return False
    chromosomes = calls.groupby("chrom", observed=True)["end"].max().sum()
    return bool(2 * (calls["end"] - calls["start"]).sum() < chromosomes * calls["sample"].nunique())


def name_bed_columns(table: Table, alone: bool) -> Table:
    """Tell by their content what the columns after a BED's third hold. `alone` is for a run's only file."""
    columns = pd.DataFrame(table.head(200))
    if len(columns.columns) == len(_OWN_BED) and (columns[5] == ".").all() and columns[6].map(_is_type).all():
        return replace(table, columns=_OWN_BED)
    further = range(3, len(table.columns))
    values = columns.apply(lambda cells: pd.to_numeric(cells.mask(cells.str.match(r"0\d")), errors="coerce"))
    absent = columns.map(is_missing)
    numeric = [at for at in further if (values[at].notna() | absent[at]).all() and not absent[at].all()]
    words = [at for at in further if at not in numeric and not columns[at].isin(["+", "-", ".", ""]).all()]
    types = [at for at in words if columns[at].map(_is_type).all()]
    names = [at for at in words if at not in types]
    # Beside a type, BED's own score column is a score whatever it holds, unless it agrees with the type.
    copies = [at for at in numeric if values[at].dropna().isin(range(_MOST_BED_COPIES + 1)).all()]
    if types:
        direction = np.array([_type(cell)[0] for cell in columns[types[0]]])
        copies = [at for at in copies if not (direction * (values[at] - 2) < 0).any()]
    copies = [at for at in copies if values[at].any() or len(copies) == 1]
    if len(copies) > 1:
        raise table.error(
            f"either of columns {copies[0] + 1} and {copies[1] + 1} could be the copy number. "
            "Add a header such as: #chrom start end sample cn score",
            table.header_line + 1,
        )
    # In one file of many, a name that differs from row to row is the call's own.
    samples = [at for at in names if columns[at].duplicated().any()] or names * alone
    samples = samples or [at for at in numeric[:1] if at == 3 and at not in copies and alone]
    scores = [at for at in numeric if at == 4 and at not in copies]
    roles = {"type": types, "cn": copies, "sample": samples, "score": scores}
    named = {found[0]: role for role, found in roles.items() if found}
    return replace(table, columns=tuple(named.get(at, name) for at, name in enumerate(table.columns)))


def _type(cell: str) -> tuple[float, float]:
    """The direction or the copy number: PLINK's TYPE is the latter."""
    if is_missing(cell):
        return math.nan, math.nan
    if copies := _COPIES.fullmatch(cell):
        return math.nan, float(copies[1])
    if column_key(cell) not in _DIRECTIONS:
        raise ValueError("is not a type of CNV. Write loss or gain, or name a column of copy numbers 'cn'")
    return _DIRECTIONS[column_key(cell)], math.nan


def _is_type(cell: str) -> bool:
    is_copies = _COPIES.fullmatch(cell) and not cell.isdecimal()
    return is_missing(cell) or bool(is_copies) or column_key(cell) in _DIRECTIONS


def _check_copies(rows: Rows, calls: pd.DataFrame) -> None:
    cn, known = calls["cn"], calls.filter(["direction", "cn", "log2"]).notna().any(axis=1)
    impossible = (cn < 0) | (cn % 1 > 0) | np.isinf(cn)
    rows.refuse(impossible, "the copy number is not a whole number from 0 up. Correct it.")
    rows.refuse(~known, "neither a loss nor a gain. Give the call's type, or remove the row.")
    if "direction" in calls:
        opposed = (calls["direction"] > 0) & (cn < 2) | (calls["direction"] < 0) & (cn > 2)
        rows.refuse(opposed, "the type contradicts the copy number, which is the total. Correct one.")


def _reasons(cell: str) -> str:
    return "" if is_missing(cell) or cell.upper() in ("PASS", "PASSED", "OK") else cell


def _sample_names(calls: pd.DataFrame, sheet: pd.DataFrame | None) -> pd.Categorical:
    if "family" not in calls:
        return relabelled(calls["sample"], calls["sample"].cat.categories.map(unguard_name))
    keys, person = distinct_rows(np.column_stack([calls[name].cat.codes for name in ("family", "sample")]))
    family, sample = (
        unguard(pd.Series(calls[name].cat.categories[codes], dtype=str))
        for name, codes in zip(("family", "sample"), keys.T, strict=True)
    )
    joined = family_names(family, sample)
    in_sheet = sheet is not None and joined.isin(sheet["sample"]).all()
    return labels(person, joined if in_sheet or sample.duplicated().any() else sample)


def _plink_sheet(path: Path) -> pd.DataFrame | None:
    """PLINK keeps the list of all samples, with or without calls, beside them."""
    fam = path.with_name(re.sub(r"(\.cnv)?(\.gz)?$", ".fam", path.name, count=1))
    return read_sheet(fam) if fam.is_file() else None

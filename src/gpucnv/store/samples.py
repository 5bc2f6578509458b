"""The sample table: a cohort's samples, with what a sheet says of them."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from gpucnv.errors import GpucnvError

_SEXES = {"m": "M", "male": "M", "1": "M", "xy": "M", "f": "F", "female": "F", "2": "F", "xx": "F"}
_ALWAYS_PRESENT = ("father", "mother", "sex")


def examples(names: Sequence[Any], most: int = 3) -> str:
    """The first few names, for a message."""
    return ", ".join(map(str, names[:most])) + (" and more" if len(names) > most else "")


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def sample_table(sheet: pd.DataFrame) -> pd.DataFrame:
    """The sheet as text or NA, with `sex` as M or F, and always with `father`, `mother` and `sex`."""
    if "sample" not in sheet:
        raise GpucnvError(
            f"The sample sheet has no column 'sample', only {examples(list(sheet), 8)}. Add one."
        )
    # Whole numbers beside missing values arrive as floats, and 1.0 is not a sex or a name.
    text = sheet.convert_dtypes().astype(object).where(sheet.notna(), "").astype(str).rename(columns=str)
    text = text.assign(**{column: "" for column in _ALWAYS_PRESENT if column not in text})
    text["sex"] = text["sex"].str.strip().str.lower().map(_SEXES).fillna("").astype(str)
    for parent in ("father", "mother"):
        text[parent] = text[parent].replace("0", "")
    names = text["sample"]
    if (names == "").any():
        raise GpucnvError(f"Sample {names.tolist().index('') + 1} has no name. Give every sample one.")
    if repeated := names[names.duplicated()].unique().tolist():
        raise GpucnvError(f"Sample names are repeated: {examples(repeated)}. Give each sample its own name.")
    return text.where(text != "")[["sample", *text.columns.drop("sample")]].reset_index(drop=True)


def join_sheet(
    names: Sequence[str], sheet: pd.DataFrame, source: str = "The sample sheet"
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The sample table for these names, in their order, and an account of how the sheet matched."""
    table = sample_table(sheet).set_index("sample")
    wanted = pd.Index(names, name="sample")
    unlisted = wanted.difference(table.index, sort=False).tolist()
    unused = table.index.difference(wanted, sort=False).tolist()
    if len(unlisted) == len(wanted):
        raise GpucnvError(
            f"{source} names none of the samples: it has {examples(unused)} where the signal has "
            f"{examples(unlisted)}. Use the signal's names in the sheet's 'sample' column."
        )
    notes = []
    if unlisted:
        notes.append(f"Samples that the sheet does not list: {len(unlisted):,} ({examples(unlisted)}).")
    if unused:
        notes.append(f"Samples in the sheet that have no signal: {len(unused):,} ({examples(unused)}).")
    account = {"rows": len(table), "samples_not_listed": len(unlisted), "rows_without_signal": len(unused)}
    return table.reindex(wanted).reset_index(), {**account, "notes": notes}


def report_with_sheet(report: dict[str, Any], account: dict[str, Any]) -> dict[str, Any]:
    """An import's report, with this account of a sheet in place of any earlier one."""
    outdated = report.get("sheet", {}).get("notes", [])
    notes = [note for note in report.get("notes", []) if note not in outdated]
    return {**report, "sheet": account, "notes": notes + account["notes"]}

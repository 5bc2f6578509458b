"""Writing tables that awk, R and spreadsheets all read the same way."""

import re
from pathlib import Path

import pandas as pd

ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r", "\0": r"\0"})
FORMULA = re.compile(r"[=@]|[+-](?!(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$|$)")


def one_field(text: str) -> str:
    """Spell out the characters that would end a field or a line."""
    return text.translate(ESCAPES)


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write with ``NA`` for unknown. Text that a spreadsheet would run as a formula gets a leading ``'``."""
    safe = table.copy(deep=False)
    for name in table:
        if pd.api.types.is_string_dtype(table[name].dtype):
            safe[name] = table[name].astype("category").map(_inert, na_action="ignore")
    header = [_inert(name) for name in table]
    safe.to_csv(path, sep="\t", header=header, index=False, na_rep="NA", lineterminator="\n")


def unguard(names: pd.Series) -> pd.Series:
    """Take off the ``'`` that `write_tsv` puts before a formula."""
    return names.str.replace(r"^'([=@+-])", r"\1", regex=True)


def _inert(value: object) -> str:
    text = one_field(str(value))
    return f"'{text}" if FORMULA.match(text) else text

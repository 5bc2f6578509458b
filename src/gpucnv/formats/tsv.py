"""Writing tables that awk, R and spreadsheets all read the same way."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpucnv.errors import GpucnvError
from gpucnv.store.arrays import spans
from gpucnv.store.threads import on_cores

ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r", "\0": r"\0"})
FORMULA = re.compile(r"[=@]|[+-](?!(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$|$)")
_ROWS_AT_ONCE = 1 << 15


def one_field(text: str) -> str:
    """Spell out the characters that would end a field or a line."""
    return text.translate(ESCAPES)


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write with ``NA`` for unknown. Text that a spreadsheet would run as a formula gets a leading ``'``."""
    columns = [_spelling(table.iloc[:, at]) for at in range(table.shape[1])]

    def lines(rows: slice) -> pa.Buffer:
        cells = (spell(rows).fill_null("NA") for spell in columns)
        text = pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, "\t"), "", "\n")
        return pc.binary_join(pa.ListArray.from_arrays([0, len(text)], text), "")[0].as_buffer()

    header = _inert(pa.array(map(str, table.columns), pa.string())).to_pylist()
    with path.open("wb") as file:
        file.write(("\t".join(header) + "\n").encode())
        file.writelines(on_cores(lines, spans(len(table), _ROWS_AT_ONCE)))


def write_reports(tables: Mapping[Path, pd.DataFrame], telling: int = 7) -> None:
    """Write tables outside a result. Each replaces only one with the same first `telling` columns."""
    for path, table in tables.items():
        begins = "\t".join(table.columns[:telling]).encode()
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(begins)) not in (begins, b""):
                    raise GpucnvError(
                        f"{path} exists and is not such a table of gpucnv's. Choose another name."
                    )
    for path, table in tables.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_tsv(table, path)


def unguard(names: pd.Series) -> pd.Series:
    """Take off the ``'`` that `write_tsv` puts before a formula."""
    return names.str.replace(r"^'([=@+-])", r"\1", regex=True)


def _spelling(column: pd.Series) -> Callable[[slice], pa.Array]:
    """A function that gives some rows of the column as text."""
    if pd.api.types.is_numeric_dtype(column.dtype) and not pd.api.types.is_bool_dtype(column.dtype):
        numbers = pa.array(column, from_pandas=True)
        return lambda rows: numbers[rows].cast(pa.string())
    values = pd.Categorical(column)
    words = _inert(pa.array(values.categories.astype(str).tolist(), pa.string()))
    return lambda rows: words.take(pa.array(values.codes[rows], mask=values.codes[rows] < 0))


def _inert(words: pa.Array) -> pa.Array:
    """Text as one cell, that is no formula."""

    def mend(text: str) -> str:
        text = one_field(text)
        text = f"'{text}" if FORMULA.match(text) else text
        return '"{}"'.format(text.replace('"', '""')) if '"' in text else text

    odd = pc.match_substring_regex(words, r'^[=@+-]|["\t\n\r\x00]')
    return pc.replace_with_mask(words, odd, pa.array(map(mend, words.filter(odd).to_pylist()), pa.string()))

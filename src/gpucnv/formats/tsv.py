"""Writing tables that awk, R and spreadsheets all read the same way."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpucnv.errors import GpucnvError
from gpucnv.formats.bgzf import Output
from gpucnv.store.arrays import spans
from gpucnv.store.threads import on_cores

_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r", "\0": r"\0"})
_FORMULA = re.compile(r"[=@]|[+-](?!(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$|$)")
_GUARDED = re.compile(r"^'([=@+-])")
_ROWS_AT_ONCE = 1 << 15


def one_field(text: str) -> str:
    """Spell out the characters that would end a field or a line."""
    return text.translate(_ESCAPES)


def guard(text: str) -> str:
    """With a leading ``'`` if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        write_rows(table, file)


def write_rows(table: pd.DataFrame, file: Output, header: bool = True) -> None:
    """Between tabs, with ``NA`` for unknown and no text that is a formula."""
    if header:
        file.write(("\t".join(_as_cell(str(name)) for name in table.columns) + "\n").encode())
    write_lines([table.iloc[:, at] for at in range(table.shape[1])], file, "\t")


def write_lines(
    parts: Sequence[pd.Series | str], file: Output, separator: str = "", missing: str = "NA"
) -> None:
    """A line for each row of some columns, among which may be fixed text."""
    columns = [part if isinstance(part, str) else _spelling(part) for part in parts]

    def lines(rows: slice) -> pa.Buffer:
        cells = (each if isinstance(each, str) else each(rows).fill_null(missing) for each in columns)
        return joined_lines(pc.binary_join_element_wise(*cells, separator))

    length = next(len(part) for part in parts if not isinstance(part, str))
    for text in on_cores(lines, spans(length, _ROWS_AT_ONCE)):
        file.write(text)


def joined_lines(lines: pa.Array) -> pa.Buffer:
    ended = pc.binary_join_element_wise(lines, "", "\n")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "")[0].as_buffer()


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
    return names.str.replace(_GUARDED.pattern, r"\1", regex=True)


def unguard_name(name: str) -> str:
    return _GUARDED.sub(r"\1", name)


def _spelling(column: pd.Series) -> Callable[[slice], pa.Array]:
    """A function that gives some rows of the column as text."""
    if pd.api.types.is_numeric_dtype(column.dtype) and not pd.api.types.is_bool_dtype(column.dtype):
        numbers = pa.array(column, from_pandas=True)
        return lambda rows: numbers[rows].cast(pa.string())
    values = pd.Categorical(column)
    words = _as_cells(pa.array(values.categories.astype(str).tolist(), pa.string()))
    return lambda rows: words.take(pa.array(values.codes[rows], mask=values.codes[rows] < 0))


def _as_cell(text: str) -> str:
    """Text as one cell, that is no formula."""
    text = guard(one_field(text))
    return '"{}"'.format(text.replace('"', '""')) if '"' in text else text


def _as_cells(words: pa.Array) -> pa.Array:
    """`_as_cell`, of the few that it changes."""
    odd = pc.match_substring_regex(words, r'^[=@+-]|["\t\n\r\x00]')
    mended = pa.array(map(_as_cell, words.filter(odd).to_pylist()), pa.string())
    return pc.replace_with_mask(words, odd, mended)

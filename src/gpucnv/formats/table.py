"""The one table reader: finds a file's header, delimiter and decimal mark, and reads its rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

import pandas as pd

from gpucnv.errors import GpucnvError, line_error
from gpucnv.formats.cells import column_key, decimal_mark
from gpucnv.formats.text import PREVIEW_BYTES, Lines, decode, numbered_lines, stream_lines
from gpucnv.store.arrays import PathLike
from gpucnv.store.samples import examples

MAX_COLUMNS = 1_000_000

# In order of preference, since a later one may also occur inside the cells of an earlier one.
_DELIMITERS = "\t;|, "
# A preview has at least the first number of rows, and up to the second if they are short.
_PREVIEW_LINES, _SHORT_LINES = 12, 60
_HEAD_BYTES = 1 << 22

# Lines that begin so are no rows: comments, GATK's header and GEO's.
_REMARK = re.compile(r'"?[#@!^]')
_MOST_REMARKS, _KEPT_REMARKS = 1_000_000, 50
# The lines after which Illumina, GEO and Agilent begin a table, and those with which they end it.
_OPENING = re.compile(r'"?(\[data\]|\[assay\]|![a-z_]+_table_begin|features(?="?[\t,;]"?featurenum))', re.I)
_CLOSINGS = {
    "[assay]": "[Controls]",
    "!series_matrix_table_begin": "!series_matrix_table_end",
    "!platform_table_begin": "!platform_table_end",
    "!sample_table_begin": "!sample_table_end",
}


@dataclass(frozen=True)
class Table:
    """How one file is laid out. A column without a heading, such as R's row names, is named "".

    The rows follow `header_line`, up to the end or to a line that has the text `closing`.
    """

    path: Path
    columns: tuple[str, ...]
    delimiter: str
    decimal: str
    header_line: int
    row_bytes: int
    closing: str = ""
    has_header: bool = True

    def find(self, *aliases: str) -> int | None:
        """The index of the column with the first of these names that occurs, in any case or punctuation."""
        return next((self._keys[key] for key in map(_alias_key, aliases) if key in self._keys), None)

    def has(self, *aliases: str) -> bool:
        return self.find(*aliases) is not None

    def require(self, *aliases: str, advice: str = "Add or rename one") -> int:
        index = self.find(*aliases)
        if index is None:
            found = examples([name[:30] for name in self.columns], 8)
            raise self.error(f"no column '{aliases[0]}' among {found}. {advice}.")
        return index

    def error(self, message: str, line: int | None = None) -> GpucnvError:
        """An error at a line, by default the header."""
        return line_error(self.path, line or max(self.header_line, 1), message)

    def headed(self, *names: str) -> Self:
        """The table whose first row was taken for a header, with these names for its first columns."""
        columns = (*names, *[""] * (len(self.columns) - len(names)))
        return replace(self, columns=columns, header_line=self.header_line - 1, has_header=False)

    def preamble(self) -> str:
        """The text above the header."""
        with closing(numbered_lines(self.path)) as lines:
            above = takewhile(lambda line: line[0] < self.header_line + (not self.has_header), lines)
            return "\n".join(text for _, text in above)

    def stream(self, size: int) -> Iterator[Lines]:
        for lines in stream_lines(self.path, size, skip=self.header_line):
            if self.closing and (at := lines.content.find(self.closing.encode())) >= 0:
                yield lines._replace(content=lines.content[:at].rstrip(b'"'))
                return
            yield lines
        if self.closing.startswith("!"):  # GEO always writes its own.
            raise GpucnvError(f"{self.path} is cut off: it lacks the line {self.closing}. Copy it again.")

    def head(self, count: int) -> list[list[str]]:
        """The first rows: fewer than `count` if they are very long."""
        rows = chain.from_iterable(map(self.rows, self.stream(PREVIEW_BYTES)))
        return [cells for _, cells in islice(rows, min(count, 1 + _HEAD_BYTES // self.row_bytes))]

    def rows(self, lines: Lines) -> Iterator[tuple[int, list[str]]]:
        """The number and trimmed cells of each line that is neither blank nor a comment."""
        width = len(self.columns)
        reader = _reader(decode(self.path, lines), self.delimiter)
        line = lines.first_line
        try:
            for row in reader:
                cells = _trimmed(row, self.delimiter)
                is_comment = "".join(cells[:1]).startswith("#") and not any(cells[max(1, width - 1) :])
                if any(cells) and not is_comment:
                    if any(cells[width:]) or any(self.columns[len(cells) :]):
                        raise self._ragged(len(cells), line)
                    yield line, cells[:width] + [""] * (width - len(cells))
                line = lines.first_line + reader.line_num
        except csv.Error as error:
            raise self.error("a quotation mark is never closed. Remove or close it.", line) from error

    def read(self) -> pd.DataFrame:
        """All the cells as text, indexed by line number."""
        pieces = [lines.content for lines in self.stream(1 << 24)]
        rows = dict(self.rows(Lines(b"".join(pieces), self.header_line + 1, 0)))
        return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(self.columns), dtype=str)

    def _ragged(self, cells: int, line: int) -> GpucnvError:
        advice = (
            "If the file was cut off, copy it again; else write NA for each missing value"
            if cells < len(self.columns)
            else "Quote or remove a delimiter inside a cell, or name every column"
        )
        return self.error(f"expected {len(self.columns):,} cells, but found {cells:,}. {advice}.", line)

    @cached_property
    def _keys(self) -> dict[str, int]:
        return {column_key(name): at for at, name in reversed(list(enumerate(self.columns)))}


_alias_key = cache(column_key)


def open_table(path: PathLike, expected: Iterable[str] = ()) -> Table:
    """Find a file's layout. The header is the first line with an `expected` name, else the first full one."""
    path = Path(path)
    lines, closing = _preview(path)
    keys = set(map(_alias_key, expected))

    def is_expected(cells: Sequence[str]) -> bool:
        is_bed_row = len(cells) > 3 and all(map(str.isdecimal, cells[1:3]))  # Its name may be anything.
        return any(column_key(cell) in keys for cell in cells[: 1 if is_bed_row else None])

    delimiter, at = (
        _find_header(lines, is_expected)
        or _find_header(lines, lambda cells: sum(map(bool, cells)) > max(1, len(cells) / 2))
        or ("\t", min(lines))
    )
    columns = _split(lines[at], delimiter)
    body = [line for number, line in lines.items() if number > at]
    rows = [row for row in (_split(line, delimiter) for line in body) if any(row)]
    if rows and all(len(row) == len(columns) + 1 for row in rows[:_PREVIEW_LINES]):
        has_row_names = any(row[-1] for row in rows)
        columns = ["", *columns] if has_row_names else [*columns, ""]
    decimal = decimal_mark(islice(chain.from_iterable(rows), 5000))
    if columns[0].startswith("#'"):  # deepTools puts every heading in single quotes.
        columns = [name.strip("#'") for name in columns]
    return Table(path, tuple(columns), delimiter, decimal, at, max(map(len, body), default=1), closing)


def find_column(frame: pd.DataFrame, *aliases: str) -> str | None:
    """The frame's column with the first of these names that occurs, in any case or punctuation."""
    columns = {column_key(str(name)): name for name in reversed(frame.columns)}
    return next((columns[key] for key in map(column_key, aliases) if key in columns), None)


def _preview(path: Path) -> tuple[dict[int, str], str]:
    """The first lines of the table, after the last few remarks above them; and what closes the table."""
    preview: dict[int, str] = {}
    closing_line, rows, size = "", 0, 0
    with closing(numbered_lines(path)) as lines:
        for number, line in lines:
            if closing_line and line.lstrip('"').startswith(closing_line):
                break
            if len(line) > MAX_COLUMNS:
                _refuse_too_wide(path, number, line)
            if opening := _OPENING.match(line):
                preview, rows, size, closing_line = {}, 0, 0, _CLOSINGS.get(opening[1].lower(), "")
                if opening[1].lower() != "features":
                    continue
            preview[number] = line
            if not _REMARK.match(line):
                rows, size = rows + 1, size + len(line)
            elif number > _MOST_REMARKS:
                raise GpucnvError(f"{path} has no rows in its first {_MOST_REMARKS:,} lines. Is it a table?")
            elif not rows and len(preview) > _KEPT_REMARKS:
                del preview[next(iter(preview))]
            if rows >= (_PREVIEW_LINES if size > PREVIEW_BYTES else _SHORT_LINES):
                break
    if not preview:
        raise GpucnvError(f"{path} is empty. Give a table with a header line.")
    return preview, closing_line


def _refuse_too_wide(path: Path, number: int, line: str) -> None:
    delimiter = next((each for each in _DELIMITERS if each in line), "\t")
    if (len(line.split()) if delimiter == " " else line.count(delimiter) + 1) > MAX_COLUMNS:
        raise line_error(path, number, f"over {MAX_COLUMNS:,} columns. Split the samples among files.")


def _find_header(lines: dict[int, str], is_header: Callable[[Sequence[str]], bool]) -> tuple[str, int] | None:
    """The delimiter and line of the first header that is about as wide as the rows below it."""
    rows = [line for line in lines.values() if not _REMARK.match(line)]
    last = (rows or list(lines.values()))[-_PREVIEW_LINES:]
    for delimiter in _DELIMITERS:
        widths = Counter(len(_split(line, delimiter)) for line in last)
        width = max(widths, key=lambda width: (widths[width], width))
        if width == 1 and delimiter != "\t":  # A lone column was tried with the first delimiter.
            continue
        for number, line in lines.items():
            cells = _split(line, delimiter)
            if abs(len(cells) - width) <= 1 and (len(cells) > 1) == (width > 1) and is_header(cells):
                return delimiter, number
    return None


def _split(line: str, delimiter: str) -> list[str]:
    try:
        return _trimmed(next(_reader(line, delimiter)), delimiter)
    except csv.Error:  # With the wrong delimiter, a long line is one cell too large for `csv`.
        return [line]


def _reader(text: str, delimiter: str) -> Any:
    text = normalize("NFC", text)  # macOS writes ü as two characters.
    text = text.replace("\t", " ") if delimiter == " " else text
    return csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)


def _trimmed(row: list[str], delimiter: str) -> list[str]:
    padding = delimiter == " " and row[-1:] == [""]
    return [cell.strip() for cell in (row[:-1] if padding else row)]

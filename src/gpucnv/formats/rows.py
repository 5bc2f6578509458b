"""A table of intervals in memory, of any length, whose mistakes are reported by line."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpucnv.errors import line_error
from gpucnv.formats.cells import SUMMARY_ROWS, column_key, is_summary
from gpucnv.formats.headings import CHROM
from gpucnv.formats.streaming import Columns
from gpucnv.formats.table import Table, open_table
from gpucnv.formats.text import COMMENT, LINE_END, decode, stream_lines
from gpucnv.genome.intervals import POSITION_LIMIT

INTERVAL_COLUMNS = {
    "chrom": CHROM,
    "start": ("start", "chrom start", "start position", "start position bp", "loc start", "bp1", "begin"),
    "end": ("end", "chrom end", "end position", "end position bp", "loc end", "stop", "bp2"),
}
_PIECE_BYTES = 1 << 23


@dataclass(frozen=True)
class Rows:
    """Some columns of a file, with text as categoricals. `line` gives the number of a row's line."""

    path: Path
    frame: pd.DataFrame
    line: Callable[[int], int]

    @classmethod
    def of_table(cls, table: Table, text: Mapping[str, int], numbers: Mapping[str, int]) -> Self:
        """``chrom start end`` as they stand, and these further columns."""
        chrom, *positions = (table.require(*aliases) for aliases in INTERVAL_COLUMNS.values())
        text = {"chrom": chrom, **text}
        names = [*text, "start", "end", *numbers]
        pieces = [
            pa.table([*map(pc.dictionary_encode, block.text), *block.positions.T, *block.numbers.T], names)
            for block in Columns(table, list(text.values()), positions, list(numbers.values())).blocks()
        ]
        return cls(table.path, _joined(pieces, list(text), names), lambda row: line_of(table, row))

    @classmethod
    def of_lines(cls, path: Path, pattern: str, numbers: list[str], problem: str) -> Self:
        """The named groups of a pattern, which every line must match unless it is blank or a comment."""
        pieces, lines, names = [], [], list(pc.extract_regex([""], pattern).type.names)
        for piece in stream_lines(path, _PIECE_BYTES):
            text = pc.utf8_trim_whitespace(pc.split_pattern_regex([decode(path, piece)], LINE_END).values)
            wanted = pc.invert(pc.match_substring_regex(text, f"^$|{COMMENT}"))
            lines.append(piece.first_line + pc.indices_nonzero(wanted).to_numpy().astype(np.int64))
            found = pc.extract_regex(text.filter(wanted), pattern)
            cls(path, pd.DataFrame(), lines[-1].item).refuse(found.is_null().to_numpy(False), problem)
            columns = (
                _as_numbers(column) if name in numbers else column.dictionary_encode()
                for name, column in zip(names, found.flatten(), strict=True)
            )
            pieces.append(pa.table(list(columns), names))
        frame = _joined(pieces, [name for name in names if name not in numbers], names)
        return cls(path, frame, lambda row: np.concatenate(lines).item(row))

    def refuse(self, wrong: NDArray[np.bool_] | pd.Series, problem: str) -> None:
        if wrong.any():
            raise line_error(self.path, self.line(int(np.argmax(wrong))), problem)

    def parse(self, name: str, meaning: Callable[[str], Any]) -> NDArray:
        """What each cell of a column of text means. A ValueError from `meaning` says what is wrong."""
        column, values = self.frame[name].cat, []
        for code, cell in enumerate(column.categories):
            try:
                values.append(meaning(cell))
            except ValueError as error:
                self.refuse(column.codes == code, f"'{cell[:40]}' in column '{name}' {error}.")
        return np.array(values)[column.codes]

    def with_intervals(self, one_based: bool) -> Self:
        """With ``start`` and ``end`` checked, and made 0-based and half-open."""
        frame = self.frame
        self.refuse(frame["chrom"] == "", "the column 'chrom' is empty. Fill it in.")
        for name in frame.columns.intersection(["chrom", "sample"]):
            totals = list(filter(is_summary, frame[name].tail(SUMMARY_ROWS)))
            self.refuse(frame[name].isin(totals), "this row sums up the others. Delete it.")
        for name in ("start", "end"):
            fits = (frame[name] >= 0) & (frame[name] < POSITION_LIMIT)
            self.refuse(~fits, f"the column '{name}' does not hold a whole number from 0 up. Correct it.")
        start, end = (frame[name].to_numpy(np.int64) for name in ("start", "end"))
        self.refuse(end < start, "it ends before it starts. Correct start or end.")
        if one_based:
            start, end = np.maximum(start - 1, 0), np.maximum(end, 1)
        return replace(self, frame=frame.assign(start=start, end=end))


def open_intervals(path: Path) -> Table:
    """A BED has no header, and its further columns are named ""."""
    table = open_table(path, CHROM)
    has_positions = sum(cell[:1].isdecimal() for cell in table.columns[1:3]) == 2
    is_matrix = column_key(table.columns[0]) in ("", "locus")  # Its samples may be numbered.
    return table.headed(*INTERVAL_COLUMNS) if has_positions and not is_matrix else table


def line_of(table: Table, row: int) -> int:
    return next(islice(chain.from_iterable(map(table.rows, table.stream(1 << 20))), row, None))[0]


def _as_numbers(text: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(text, ""), None, text).cast(pa.float64())


def _joined(pieces: list[pa.Table], text: list[str], names: list[str]) -> pd.DataFrame:
    if not sum(map(len, pieces)):
        return pd.DataFrame(
            {name: pd.Series([], dtype="category" if name in text else float) for name in names}
        )
    return pa.concat_tables(pieces).to_pandas(split_blocks=True)

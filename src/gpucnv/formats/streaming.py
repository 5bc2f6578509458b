"""A table's chosen columns as arrays, a block of rows at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.cells import MISSING, parse_number, parse_position
from gpucnv.formats.table import Table
from gpucnv.formats.text import Lines, decode
from gpucnv.store.threads import on_cores

# Arrow has a cost per column and block, so many columns need large blocks, or stacking into one.
BLOCK_ROWS = 500
BLOCK_BYTES = (2 << 20, 32 << 20)
STACKED_FROM_COLUMNS = 1000

# Blocks or files being read at once. More would add memory, and little speed.
AT_ONCE = 4

_EMPTY = pa.scalar("")
_NULLS = sorted({cased for text in MISSING for cased in (text, text.lower(), text.upper())})


class Block(NamedTuple):
    """Some rows: trimmed text by column, and matrices with NaN where a cell is missing."""

    text: list[pa.Array]
    positions: NDArray[np.float64]
    numbers: NDArray[np.float32]
    lines: Lines


@dataclass(frozen=True)
class Columns:
    """The columns to read from a table, by index and type."""

    table: Table
    text: Sequence[int]
    positions: Sequence[int]
    numbers: Sequence[int]

    def blocks(self, threaded: bool = True) -> Iterator[Block]:
        size = int(np.clip(self.table.row_bytes * (1 if self._stacks else BLOCK_ROWS), *BLOCK_BYTES))
        pieces = self.table.stream(size)
        return on_cores(self._parse, pieces, AT_ONCE) if threaded else map(self._parse, pieces)

    def error(self, block: Block, row: int, message: str) -> GpucnvError:
        line, _ = next(islice(self.table.rows(block.lines), row, None))
        return self.table.error(message, line)

    @cached_property
    def _stacks(self) -> bool:
        """Whether each row is some labels, followed by many numbers and nothing else."""
        first = len(self.table.columns) - len(self.numbers)
        return len(self.numbers) >= STACKED_FROM_COLUMNS and min(self.numbers) == first

    def _parse(self, lines: Lines) -> Block:
        with suppress(ValueError):
            return self._parse_tidy(lines)
        return self._parse_by_cell(lines)

    def _parse_tidy(self, lines: Lines) -> Block:
        """The fast way. Raises ValueError if a line needs mending or holds a mistake."""
        text, positions, numbers, _ = self._split(lines)
        text = list(map(_tidied, text))
        has_blank_row = text and pc.any(reduce(pc.and_, (pc.equal(each, _EMPTY) for each in text))).as_py()
        if has_blank_row or np.isinf(positions).any() or (positions > np.floor(positions)).any():
            raise ValueError("a row is blank, or a position is not whole")
        return Block(text, positions, numbers, lines)

    def _split(self, lines: Lines) -> Block:
        labels = dict.fromkeys(self.text, pa.string()) | dict.fromkeys(self.positions, pa.float64())
        content = _single_spaced(lines.content) if self.table.delimiter == " " else lines.content
        if self._stacks:
            batch, numbers = self._parse_stacked(content, labels)
        else:
            types = labels | dict.fromkeys(self.numbers, pa.float32())
            batch = self._arrow(content, len(self.table.columns), types)
            numbers = _matrix(batch, self.numbers, np.float32)
        if batch is None or not labels:
            return Block([], np.empty((len(numbers), 0)), numbers, lines)
        text = [batch[str(index)] for index in self.text]
        return Block(text, _matrix(batch, self.positions, np.float64), numbers, lines)

    def _parse_stacked(
        self, content: bytes, labels: dict[int, pa.DataType]
    ) -> tuple[pa.RecordBatch | None, NDArray[np.float32]]:
        """Parse all the numbers as one column, by giving each its own line."""
        delimiter, first = self.table.delimiter.encode(), min(self.numbers)
        rows = [line.split(delimiter, first) for line in content.split(b"\n") if line.strip(b"\r")]
        if any(len(row) <= first or row[-1].count(delimiter) != len(self.numbers) - 1 for row in rows):
            raise ValueError("a row has too few or too many cells")
        heads = b"".join(delimiter.join(row[:-1]) + b"\n" for row in rows)
        batch = self._arrow(heads, first, labels) if labels else None
        stacked = b"\n".join([*(row[-1] for row in rows), b""]).translate(bytes.maketrans(delimiter, b"\n"))
        column = self._arrow(stacked, 1, {0: pa.float32()})[0].to_numpy(zero_copy_only=False)
        return batch, column.reshape(len(rows), len(self.numbers)).take(self._stacked_order, axis=1)

    @cached_property
    def _stacked_order(self) -> NDArray[np.intp]:
        return np.array(self.numbers) - min(self.numbers)

    def _arrow(self, content: bytes, width: int, types: dict[int, pa.DataType]) -> pa.RecordBatch:
        named = {str(index): kind for index, kind in types.items()}
        names = list(map(str, range(width)))
        (batch,) = pa.csv.read_csv(
            pa.py_buffer(content),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            pa.csv.ParseOptions(delimiter=self.table.delimiter, ignore_empty_lines=width > 1),
            pa.csv.ConvertOptions(
                column_types=named,
                include_columns=list(named),
                null_values=_NULLS,
                decimal_point=self.table.decimal,
            ),
        ).to_batches()
        return batch

    def _parse_by_cell(self, lines: Lines) -> Block:
        text, positions, numbers = [], [], []
        for line, cells in self.table.rows(lines):
            text.append([cells[index] for index in self.text])
            positions.append(self._convert(cells, self.positions, parse_position, line))
            numbers.append(self._convert(cells, self.numbers, parse_number, line))
        return Block(
            [pa.array([row[at] for row in text], pa.string()) for at in range(len(self.text))],
            np.array(positions, np.float64).reshape(len(text), len(self.positions)),
            np.array(numbers, np.float32).reshape(len(text), len(self.numbers)),
            lines,
        )

    def _convert(
        self, cells: list[str], indices: Sequence[int], parse: Callable[[str, str], float], line: int
    ) -> NDArray[np.float64]:
        values = np.empty(len(indices))
        for at, index in enumerate(indices):
            try:
                values[at] = parse(cells[index], self.table.decimal)
            except ValueError as problem:
                cell, column = cells[index][:40], self.table.columns[index]
                raise self.table.error(f"'{cell}' in column '{column}' {problem}.", line) from None
        return values


def check_ending(table: Table, before: Lines, last: Lines) -> list[str]:
    """Notes on a file whose last line has no line break. Refuses it if the last cell looks cut short."""
    if last.content.endswith((b"\n", b"\r")) or not decode(table.path, last).strip():
        return []
    earlier = [_decimals(cells[-1], table) for _, cells in islice(table.rows(before), 1000)]
    for line, cells in table.rows(last):
        fewest = min(filter(None, earlier), default=0)
        if len(earlier) >= 20 and (_decimals(cells[-1], table) or fewest) < fewest:
            raise table.error(
                f"the file ends in mid-number, at '{cells[-1]}', so it seems cut off. Copy it again or, "
                "if it is whole, end it with a line break.",
                line,
            )
    return [f"{table.path} does not end with a line break. Check that it was not cut off."]


def _tidied(text: pa.Array) -> pa.Array:
    """Trimmed, and with accents composed, as `Table.rows` gives it."""
    if text.buffers()[2].to_pybytes().isascii():
        return pc.ascii_trim_whitespace(text)
    coded = text.dictionary_encode()
    words = [normalize("NFC", word).strip() for word in coded.dictionary.to_pylist()]
    return pa.array(words, pa.string()).take(coded.indices)


def _single_spaced(content: bytes) -> bytes:
    """Without the spaces that pad columns, as PLINK's are. Those inside quotes would go too."""
    is_padded = content.startswith(b" ") or any(each in content for each in (b"  ", b" \n", b" \r", b"\n "))
    if not is_padded or b'"' in content:
        return content
    text = np.frombuffer(content, np.uint8)
    text = text[(text != ord(" ")) | (np.r_[np.uint8(0), text[:-1]] > ord(" "))]
    return text.tobytes().replace(b" \n", b"\n").replace(b" \r", b"\r")


def _decimals(cell: str, table: Table) -> int:
    """One more than the digits after the decimal mark, or 0 for a word such as NA."""
    return 0 if any(map(str.isalpha, cell)) else 1 + len(cell.partition(table.decimal)[2])


def _matrix(batch: pa.RecordBatch, indices: Sequence[int], dtype: type[np.floating]) -> NDArray:
    if not indices:
        return np.empty((len(batch), 0), dtype)
    first = batch.schema.get_field_index(str(indices[0]))
    columns = batch.select(range(first, first + len(indices)))
    return columns.to_tensor(null_to_nan=True).to_numpy()

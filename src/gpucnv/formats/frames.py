"""A DataFrame as a table, so that it is read by the same rules as its file would be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.names import TEXT, one_array
from gpucnv.formats.streaming import Block, Columns
from gpucnv.formats.table import Table
from gpucnv.formats.text import Lines

_CELLS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Frame(Table):
    """A line is a row's position, and a piece of lines has a line break for each."""

    frame: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)

    @classmethod
    def of(cls, frame: pd.DataFrame, label: str = "DataFrame") -> "Frame":
        """Any index but the rows' numbers becomes the first columns."""
        if not is_numbered(frame):
            frame = frame.reset_index(names=[name or "" for name in frame.index.names], allow_duplicates=True)
        if frame.empty:
            raise GpucnvError(f"The {label} is empty. Give a row per probe.")
        return cls(Path(label), tuple(str(name).strip() for name in frame), "\t", ".", -1, 1, frame=frame)

    def error(self, message: str, line: int | None = None) -> GpucnvError:
        return GpucnvError(f"The {self.path}{'' if line is None else f', row {line}'}: {message}")

    def preamble(self) -> str:
        return ""

    def stream(self, size: int) -> Iterator[Lines]:
        height = max(1, min(size, _CELLS_AT_ONCE) // len(self.columns))
        for first in range(0, len(self.frame), height):
            yield Lines(b"\n" * min(height, len(self.frame) - first), first, 0)

    def rows(self, lines: Lines) -> Iterator[tuple[int, list[str]]]:
        for line, row in enumerate(self.part(lines).itertuples(index=False, name=None), lines.first_line):
            yield line, ["" if pd.isna(cell) else str(cell).strip() for cell in row]

    def part(self, lines: Lines) -> pd.DataFrame:
        return self.frame.iloc[lines.first_line : lines.first_line + len(lines.content)]


@dataclass(frozen=True)
class _FrameColumns(Columns):
    table: Frame

    def _split(self, lines: Lines) -> Block:
        part = self.table.part(lines)

        def matrix(indices: Sequence[int], dtype: type[np.floating]) -> NDArray:
            try:
                return part.iloc[:, list(indices)].to_numpy(dtype, na_value=np.nan)
            except TypeError as error:
                raise ValueError("a column does not hold numbers") from error

        text = [one_array(as_text(part.iloc[:, at]), pa.string()) for at in self.text]
        return Block(text, matrix(self.positions, np.float64), matrix(self.numbers, np.float32), lines)


def columns_of(
    table: Table, text: Sequence[int], positions: Sequence[int], numbers: Sequence[int]
) -> Columns:
    if isinstance(table, Frame):
        return _FrameColumns(table, text, positions, numbers)
    return Columns(table, text, positions, numbers)


def is_numbered(frame: pd.DataFrame) -> bool:
    """Whether its index says no more than the row's number."""
    return pd.api.types.is_integer_dtype(frame.index) and not frame.index.name


def as_text(column: pd.Series) -> pd.Series:
    """Whole numbers beside missing values arrive as floats, and 1.0 is no name."""
    return column.convert_dtypes().astype(TEXT).fillna("")

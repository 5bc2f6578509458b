"""Which probe each row of a table is: the columns that say so, and reading them beside other columns."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpucnv.formats.cells import SUMMARY_ROWS, is_summary
from gpucnv.formats.frames import Frame, columns_of
from gpucnv.formats.headings import CHROM, CONTROL, END, GC, PFB, PLACE, POS, PROBE, START, file_type
from gpucnv.formats.names import TEXT, matching, parts
from gpucnv.formats.probe_lists import ProbeList
from gpucnv.formats.probes import intervals
from gpucnv.formats.streaming import Block, check_ending
from gpucnv.formats.table import Table, open_table
from gpucnv.formats.text import Lines

_PLACE = r"^(?P<chrom>[^:]+):(?P<start>\d{1,15})(?:-(?P<end>\d{1,15}))?$"
_NO_CONTROL = pa.array(["", "0", "0.0", "false", "na"])
_CHROMOSOME = re.compile(r"(chr\w+|\d+|[XYZWM]|XY|MT)", re.IGNORECASE)


@dataclass(frozen=True)
class ProbeColumns:
    """`positions` is (pos,), (start, end) or empty; `place` stands for `chrom` and them together.

    `numbers` are its ``gc`` and ``pfb``. `one_based` is None if only the user can say how starts count.
    """

    name: int | None
    chrom: int | None = None
    positions: tuple[int, ...] = ()
    place: int | None = None
    control: int | None = None
    numbers: Mapping[str, int] = field(default_factory=dict)
    one_based: bool | None = None

    @property
    def has_positions(self) -> bool:
        return bool(self.positions) or self.place is not None

    @property
    def used(self) -> set[int | None]:
        return {self.name, self.chrom, *self.positions, self.place, self.control, *self.numbers.values()}


def open_probe_table(source: Path | pd.DataFrame, label: str = "DataFrame") -> Table:
    """The columns of a BED and of a .bim, which have no header, are given their names."""
    if isinstance(source, pd.DataFrame):
        return Frame.of(source, label)
    table = open_table(source, PROBE + CHROM + POS + START + PLACE)
    if len(table.columns) < 3 or table.find(*PROBE, *CHROM) == 0 or not table.columns[0]:
        return table
    if len(table.columns) > 3 and table.columns[3].isdecimal() and _is_bim(table):
        return table.headed("chrom", "probe", "", "pos")
    return table.headed("chrom", "start", "end") if _is_bed(table) else table


def probe_columns(table: Table, *, need_positions: bool = False) -> ProbeColumns:
    name = table.find(*PROBE) if table.has(*PROBE) or table.columns[0] else 0
    numbers = {
        key: at for key, aliases in (("gc", GC), ("pfb", PFB)) if (at := table.find(*aliases)) is not None
    }
    named = ProbeColumns(name, control=table.find(*CONTROL), numbers=numbers)
    chrom, pos, start, end, place = (table.find(*aliases) for aliases in (CHROM, POS, START, END, PLACE))
    if chrom is None or pos is None and start is None:
        if place is not None:
            return replace(named, place=place, one_based=True)
        if name is not None and not need_positions:
            return named
    advice = "Name the columns chrom and pos (or start and end), or give positions with --probes MAP"
    named = replace(named, chrom=table.require(*CHROM, advice=advice))
    if start is None or end is None:
        return replace(named, positions=(table.require(*POS, advice=advice),), one_based=True)
    is_bed, is_geo = not table.has_header, table.has("range start")
    return replace(named, positions=(start, end), one_based=False if is_bed else is_geo or None)


class RecentProbes:
    """Turns probes into a DataFrame, and gives the same one again while file after file has the same."""

    def __init__(self) -> None:
        self._last = pa.table({}), pd.DataFrame()

    def frame(self, probes: pa.Table) -> pd.DataFrame:
        last, frame = self._last
        if not probes.equals(last):
            frame = _to_pandas(probes)
            self._last = probes, frame
        return frame


class KeptProbes:
    """A file's probes as they are read. They become a `ProbeList` once they outgrow a part."""

    def __init__(self, scratch: Path | None) -> None:
        self._list, self._waiting, self._count = ProbeList(scratch), list[pa.Table](), 0

    def add(self, probes: pa.Table) -> None:
        self._waiting.append(probes)
        self._count += len(probes)
        if len(parts(self._count - len(self._list))) > 1:
            self._list.add(_to_pandas(self._pop()))

    def frame(self, recent: RecentProbes | None = None) -> pd.DataFrame:
        if not self._list:
            return (recent or RecentProbes()).frame(self._pop())
        if self._waiting:
            self._list.add(_to_pandas(self._pop()))
        return self._list.frame()

    def _pop(self) -> pa.Table:
        waiting, self._waiting = self._waiting, []
        return pa.concat_tables(waiting)


class ProbeRows:
    """Reads a table in blocks, and keeps the probes of the rows that it is asked to.

    A block's `numbers` begin with the columns `numbers`, and its `text` ends with the column `label`.
    """

    def __init__(
        self,
        table: Table,
        columns: ProbeColumns,
        one_based: bool,
        numbers: Sequence[int] = (),
        label: int | None = None,
        scratch: Path | None = None,
    ) -> None:
        self.notes: list[str] = []
        self.ends_in_break = True
        self._columns, self._kept = columns, KeptProbes(scratch)
        self._one_based = one_based if columns.one_based is None else columns.one_based
        text = {"probe": columns.name, "chrom": columns.chrom, "place": columns.place}
        text |= {"control": columns.control, "label": label}
        self._text = {key: at for key, at in text.items() if at is not None}
        self.reader = columns_of(
            table, list(self._text.values()), columns.positions, [*numbers, *columns.numbers.values()]
        )

    def blocks(self, threaded: bool = True, advance: Callable[[int], None] | None = None) -> Iterator[Block]:
        """`advance` is told of every further so many bytes of the file."""
        offset, count, table = 0, 0, self.reader.table
        ending: list[Lines] = []
        for block in self.reader.blocks(threaded):
            self._refuse_summary(block)
            if len(block.numbers):
                yield block
            if advance:
                advance(block.lines.file_offset - offset)
            offset, count = block.lines.file_offset, count + len(block.numbers)
            ending = [*ending[-1:], block.lines]
        if not count:
            raise table.error("no rows follow the header. If the file was cut off, copy it again.")
        self.notes = check_ending(table, ending[0], ending[-1])
        self.ends_in_break = not self.notes

    def describe(self, block: Block) -> dict[str, pa.Array | np.ndarray]:
        """Whichever of ``probe chrom start end control gc pfb`` the rows have."""
        cells = dict(zip(self._text, block.text, strict=True))
        cells.pop("label", None)
        positions = block.positions
        if "place" in cells:
            cells["chrom"], positions = _split_places(cells.pop("place"))
        if "chrom" in cells:
            first, last = positions[:, 0], positions[:, -1]
            if (backward := last < first).any():
                problem = "the probe ends before it starts. Correct it."
                raise self.reader.error(block, int(backward.argmax()), problem)
            cells["chrom"] = cells["chrom"].dictionary_encode()
            cells["start"], cells["end"] = intervals(first, last, self._one_based)
        if "control" in cells:
            cells["control"] = pc.invert(pc.is_in(pc.utf8_lower(cells["control"]), _NO_CONTROL))
        own = self._columns.numbers
        return cells | {key: block.numbers[:, at].copy() for at, key in enumerate(own, -len(own))}

    def keep(self, block: Block, rows: np.ndarray | None = None) -> None:
        described = pa.table(self.describe(block))
        self._kept.add(described if rows is None else described.take(rows))

    def probes(self, recent: RecentProbes | None = None) -> pd.DataFrame:
        probes = self._kept.frame(recent)
        unheaded = "probe" in self._text and not self.reader.table.columns[self._text["probe"]]
        if unheaded and "start" in probes and all(map(np.all, matching(probes["probe"], r"\d*$"))):
            return probes.drop(columns="probe")  # Row numbers, as R and pandas write them, are no names.
        return probes

    def _refuse_summary(self, block: Block) -> None:
        """A total of the chromosomes and positions would pass for a probe. One without is dropped later."""
        first = max(len(block.numbers) - SUMMARY_ROWS, 0)
        for key, column in zip(self._text, block.text, strict=True):
            for row, label in enumerate(column[first:].to_pylist() if key != "label" else [], first):
                if is_summary(label) and not np.isnan(block.positions[row]).any():
                    problem = f"'{label}' sums up other rows, and is no probe. Delete it."
                    raise self.reader.error(block, row, problem)


def _to_pandas(probes: pa.Table) -> pd.DataFrame:
    return probes.to_pandas(types_mapper={pa.string(): TEXT}.get)


def _split_places(places: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Agilent writes the ends of a probe on the other strand in reverse."""
    chrom, start, end = pc.extract_regex(places, _PLACE).flatten()
    ends = (start, pc.if_else(pc.equal(end, ""), start, end))
    positions = np.column_stack([each.cast(pa.float64()).to_numpy(zero_copy_only=False) for each in ends])
    return chrom.fill_null(""), np.sort(positions, axis=1)


def _is_bim(table: Table) -> bool:
    """Chromosome, name, centimorgans, position and, except in a .map, two alleles."""
    if len(table.columns) not in (4, 6):
        return False
    _, name, distance, *_ = table.columns
    is_named = not re.fullmatch(r"[-+\d.,eE]+|NA|NaN", name) and re.fullmatch(r"[-+\d.,eE]+", distance)
    has_alleles = len(table.columns) == 6 and all(map(re.compile(r"[A-Z0.*-]+").fullmatch, table.columns[4:]))
    return file_type(table.path) in (".bim", ".map") or bool(is_named and has_alleles)


def _is_bed(table: Table) -> bool:
    if not all(re.fullmatch(r"\d+|\d(\.\d+)?e\+\d+", cell) for cell in table.columns[1:3]):
        return False
    rows = table.headed(*[""] * len(table.columns)).head(20)
    chromosomes = [row[0] for row in rows]
    ends = pd.DataFrame([row[1:3] for row in rows]).apply(pd.to_numeric, errors="coerce").to_numpy()
    has_chromosomes = len(set(chromosomes)) < len(rows) or all(map(_CHROMOSOME.fullmatch, chromosomes))
    return has_chromosomes and bool(((ends[:, 1] > ends[:, 0]) & (ends[:, 1] % 1 == 0)).mean() > 0.9)

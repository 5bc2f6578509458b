"""Reads files one after another, and joins their values by probe and sample."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.cells import SUMMARY_ROWS, is_summary
from gpucnv.formats.layouts import GC, Layout, ProbeColumns
from gpucnv.formats.probes import UNPLACED, count_moved, intervals, pair
from gpucnv.formats.scales import check_baf, preview_rows, settle_scale
from gpucnv.formats.spools import JoinedSpools, RowMap, Spool
from gpucnv.formats.streaming import Block, Columns, check_ending
from gpucnv.formats.table import Table
from gpucnv.formats.text import Lines
from gpucnv.store.samples import examples

# Two lists that share fewer probes than this are not from one array.
MIN_SHARED = 0.5


class Joiner:
    """Gathers a cohort from its signal files, then its BAF table, then its probe map.

    `advance` is told of every further so many bytes of a file that have been read.
    """

    def __init__(
        self,
        scratch: Path,
        *,
        scale: str | None,
        one_based: bool,
        has_map: bool,
        advance: Callable[[int], None],
    ) -> None:
        self.probes = pd.DataFrame()
        self.samples: list[str] = []
        self.signal, self.baf = JoinedSpools(), JoinedSpools()
        self.notes: list[str] = []
        self._scales: dict[str, Path] = {}
        self._previous: tuple[pd.DataFrame, RowMap] | None = None
        self._scratch, self._declared, self._one_based = scratch, scale, one_based
        self._has_map, self._advance = has_map, advance

    @property
    def scale(self) -> str:
        if len(self._scales) > 1:
            found = " and ".join(f"{path} holds {scale}" for scale, path in self._scales.items())
            raise GpucnvError(f"{found}. A cohort has one kind of signal, so run them apart.")
        return next(iter(self._scales), "log2")

    def add_signal(self, layout: Layout, with_baf: bool) -> None:
        path, names = layout.table.path, list(layout.signal)
        wanted = [layout.signal, layout.baf] if with_baf and layout.baf else [layout.signal]
        probes, (signal, *baf) = self._read(layout.table, layout.probes, names, wanted)
        if scale := settle_scale(_preview(signal), self._declared or layout.scale, str(path)):
            self._scales.setdefault(scale, path)
        if self._previous is None:
            self.probes = probes
            self._previous = probes, RowMap(self._scratch, np.arange(len(probes)))
        elif not probes.equals(self._previous[0]):
            self._previous = probes, RowMap(self._scratch, self._unite(probes, path))
        self.signal.add(signal, self._previous[1], len(self.samples))
        for spool in baf:
            check_baf(_preview(spool), f"The BAF of {path}")
            self.baf.add(spool, self._previous[1], len(self.samples))
        self.samples += names
        if layout.ignored:
            self.notes.append(f"Columns of {path} that are not samples: {examples(layout.ignored)}.")

    def add_baf(self, layout: Layout) -> None:
        path, columns = layout.table.path, layout.baf or layout.signal
        lacking = [name for name in self.samples if name not in columns]
        if len(lacking) == len(self.samples):
            raise layout.table.error(
                f"it has samples {examples(list(columns))} where the signal has {examples(lacking)}. "
                "Give the BAF table the signal's sample names."
            )
        probes, (baf,) = self._read(layout.table, layout.probes, self.samples, [columns])
        check_baf(_preview(baf), str(path))
        rows = np.arange(len(probes)) if probes.equals(self.probes) else self._pair(probes, path)
        self.baf.add(baf, RowMap(self._scratch, rows), 0)
        paired = int((rows >= 0).sum())
        self._count(f"Samples with no BAF in {path}", len(lacking))
        self._count(f"Samples in {path} with no signal", len(columns) - len(self.samples) + len(lacking))
        self._count(f"Probes with no BAF in {path}", len(self.probes) - paired)
        self._count(f"Probes in {path} with no signal", len(probes) - paired)

    def apply_map(self, table: Table, columns: ProbeColumns) -> int:
        """Take the probes' positions from a map. Returns how many it lacks."""
        mapped = self.read_probes(table, columns)
        if "probe" not in mapped or "probe" not in self.probes:
            raise table.error(
                "probes are looked up by name, but have none. Add a column 'probe' to each file."
            )
        rows = pair(self.probes, mapped, repeats=False)
        found = rows >= 0
        if found.mean() < MIN_SHARED:
            raise GpucnvError(
                f"{table.path} has only {found.sum():,} of the signal's {len(found):,} probes; it lacks "
                f"{examples(self.probes['probe'][~found].head().tolist())}. Give the map of this array."
            )
        moved = count_moved(self.probes, mapped, rows)
        self._count(
            f"Probes that {table.path} moves from the signal's position, as another build would", moved
        )
        placed = mapped.take(rows).reset_index(drop=True)
        if "gc" in self.probes and "gc" not in placed:
            placed["gc"] = self.probes["gc"]
        self.probes = placed.assign(probe=self.probes["probe"], start=placed["start"].where(found, UNPLACED))
        return int((~found).sum())

    def read_probes(self, table: Table, columns: ProbeColumns) -> pd.DataFrame:
        """Whichever of ``probe chrom start end gc`` a table has."""
        return self._read(table, columns, [], [])[0]

    def _unite(self, probes: pd.DataFrame, path: Path) -> NDArray[np.integer]:
        """The cohort's probes' rows in a further file, once the cohort has gained that file's new probes."""
        rows = self._pair(probes, path)
        new = np.setdiff1d(np.arange(len(probes)), rows, assume_unique=True)
        self._count(f"Probes of earlier files that {path} lacks", int((rows < 0).sum()))
        self._count(f"Probes in {path} that earlier files lack", len(new))
        if len(new):
            blanks: dict[str, Any] = {
                "probe": "",
                "chrom": "",
                "start": UNPLACED,
                "end": UNPLACED,
                "gc": np.nan,
            }
            added = probes.take(new).assign(**{name: blanks[name] for name in blanks if name not in probes})
            self.probes = pd.concat([self.probes, added[self.probes.columns]], ignore_index=True)
        return np.concatenate([rows, new])

    def _pair(self, probes: pd.DataFrame, path: Path) -> NDArray[np.int32]:
        if not any(key in probes and key in self.probes for key in ("probe", "start")):
            raise GpucnvError(f"{path} and the first file share neither probe names nor positions. Add them.")
        rows = pair(self.probes, probes)
        shared = int((rows >= 0).sum())
        if shared < MIN_SHARED * min(len(probes), len(self.probes)):
            raise GpucnvError(
                f"{path} shares {shared:,} of its {len(probes):,} probes with the signal read before it. "
                "Give files from one array or one set of bins."
            )
        moved = 0 if self._has_map else count_moved(self.probes, probes, rows)
        if moved > MIN_SHARED * shared:
            raise GpucnvError(
                f"{path} puts {moved:,} of {shared:,} probes elsewhere than the first file does, so the two "
                "seem to be on different builds. Give one set of positions with --probes MAP."
            )
        self._count(f"Probes that {path} puts elsewhere, and that keep their first position", moved)
        return rows

    def _read(
        self, table: Table, labels: ProbeColumns, samples: Sequence[str], wanted: list[dict[str, int]]
    ) -> tuple[pd.DataFrame, list[Spool]]:
        """A file's probes, and a spool of these samples' values for each `wanted` set of columns."""
        text = {key: at for key, at in (("probe", labels.name), ("chrom", labels.chrom)) if at is not None}
        numbers = [columns[name] for columns in wanted for name in samples if name in columns]
        at_gc = table.find(*GC)
        reader = Columns(
            table, list(text.values()), labels.positions, numbers if at_gc is None else [*numbers, at_gc]
        )
        spools = [Spool(self._scratch, len(samples)) for _ in wanted]
        present = [np.array([name in columns for name in samples]) for columns in wanted]
        pieces = []
        for block in self._blocks(reader):
            parts = np.split(block.numbers, np.cumsum([mask.sum() for mask in present]), axis=1)
            for spool, mask, values in zip(spools, present, parts, strict=False):
                spool.append(values if mask.all() else _widened(values, mask))
            cells = dict(zip(text, block.text, strict=True))
            if "chrom" in cells:
                cells["chrom"] = cells["chrom"].dictionary_encode()
            if at_gc is not None:
                cells["gc"] = block.numbers[:, -1].copy()
            pieces.append(pa.table({**cells, **self._spans(reader, block)}))
        if not sum(map(len, pieces)):
            raise table.error("no rows follow the header. If the file was cut off, copy it again.")
        strings = {pa.string(): pd.StringDtype("pyarrow")}
        probes = pa.concat_tables(pieces).to_pandas(types_mapper=strings.get)
        unheaded = "probe" in text and "start" in probes and not table.columns[text["probe"]]
        if unheaded and probes["probe"].str.fullmatch(r"\d*").all():
            del probes["probe"]  # Row numbers, as R and pandas write them, do not identify probes.
        return probes, spools

    def _blocks(self, reader: Columns) -> Iterator[Block]:
        offset = 0
        ending: list[Lines] = []
        for block in reader.blocks():
            _refuse_summary(reader, block)
            yield block
            self._advance(block.lines.file_offset - offset)
            offset, ending = block.lines.file_offset, [*ending[-1:], block.lines]
        if ending:
            self.notes += check_ending(reader.table, ending[0], ending[-1])

    def _spans(self, reader: Columns, block: Block) -> dict[str, NDArray[np.int64]]:
        if not reader.positions:
            return {}
        first, last = block.positions[:, 0], block.positions[:, -1]
        if (backward := last < first).any():
            raise reader.error(block, int(backward.argmax()), "the probe ends before it starts. Correct it.")
        start, end = intervals(first, last, one_based=self._one_based or len(reader.positions) == 1)
        return {"start": start, "end": end}

    def _count(self, what: str, count: int) -> None:
        if count:
            self.notes.append(f"{what}: {count:,}.")


def _refuse_summary(reader: Columns, block: Block) -> None:
    """A total of the chromosomes and positions would pass for a probe. One without them is dropped later."""
    for row in range(len(block.numbers))[-SUMMARY_ROWS:]:
        for label in (column[row].as_py() for column in block.text):
            if is_summary(label) and not np.isnan(block.positions[row]).any():
                raise reader.error(block, row, f"'{label}' sums up other rows, and is no probe. Delete it.")


def _preview(spool: Spool) -> NDArray[np.float32]:
    return spool.take(preview_rows(spool.length, spool.width))


def _widened(values: NDArray[np.float32], present: NDArray[np.bool_]) -> NDArray[np.float32]:
    wide = np.full((len(values), len(present)), np.nan, np.float32)
    wide[:, present] = values
    return wide

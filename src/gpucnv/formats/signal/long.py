"""Reading a table with a row for each probe in each sample, in any order."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.probe_lists import check_fits
from gpucnv.formats.probe_rows import ProbeRows
from gpucnv.formats.probes import MIN_SHARED
from gpucnv.formats.signal.layouts import Layout
from gpucnv.formats.signal.pieces import Piece, Reading
from gpucnv.formats.signal.spools import Grid, new_file
from gpucnv.formats.signal.wide import mended, piece_of
from gpucnv.formats.streaming import Block
from gpucnv.formats.tsv import unguard_name

# Rows in no order each touch a page of their own, which stays in memory until all of these are placed.
ROWS_AT_ONCE = 1 << 17
# Bytes per probe: for its name, and for looking it up once a second sample comes.
_NAME_BYTES, _INDEX_BYTES = 32, 270


class _Numbering:
    """Numbers names in the order in which they first appear.

    A report mostly goes through the same names again and again, so that is tried before any is looked up.
    """

    def __init__(self) -> None:
        self._parts: list[pa.Array] = [pa.array([], pa.string())]
        self._index: dict[str, int] = {}
        self._indexed = self._next = self.count = 0
        self._grew = True

    @property
    def names(self) -> pa.Array:
        self._parts = [pa.concat_arrays(self._parts)] if len(self._parts) > 1 else self._parts
        return self._parts[0]

    def add(self, names: pa.Array) -> NDArray[np.int32]:
        """Number names that are taken to be new."""
        self._parts.append(names)
        self.count += len(names)
        return np.arange(self.count - len(names), self.count, dtype=np.int32)

    def find(self, names: pa.Array) -> NDArray[np.int32]:
        numbers = None if self._grew else ((self._next + np.arange(len(names))) % self.count).astype(np.int32)
        if numbers is None or not self.names.take(numbers).equals(names):
            numbers = self._look_up(names)
        self._next = int(numbers[-1]) + 1
        return numbers

    def _look_up(self, names: pa.Array) -> NDArray[np.int32]:
        if self._indexed < self.count:
            added = self.names[self._indexed :].to_pylist()
            self._index.update(zip(added, range(self._indexed, self.count), strict=True))
        encoded = names.dictionary_encode()
        distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
        numbers = np.fromiter(map(self._index.get, distinct, repeat(-1)), np.int32, len(distinct))
        (new,) = np.nonzero(numbers < 0)
        if len(new):
            numbers[new] = self.add(encoded.dictionary.take(new))
            self._index.update(zip(distinct[new], numbers[new].tolist(), strict=True))
        self._indexed, self._grew = self.count, bool(len(new))
        return numbers[encoded.indices.to_numpy()]


class _ListedTwice(GpucnvError):
    """Two rows have one sample and, as far as they were told apart, one probe."""


def read_long(layout: Layout, reading: Reading) -> Piece:
    """Names are the quick way to tell probes apart. If some are shared, the place is needed too."""
    if not _has_names(layout):
        if not layout.probes.has_positions:
            raise layout.table.error(
                "a row per sample needs a column 'probe', or 'chrom' and 'pos'. Add them."
            )
        return _read(layout, reading, by_place=True)
    try:
        return _read(layout, reading, by_place=False)
    except _ListedTwice:
        if not layout.probes.has_positions:
            raise
    return _read(layout, reading._replace(advance=None), by_place=True)


def _has_names(layout: Layout) -> bool:
    """Row names do not count, since they differ from sample to sample."""
    return layout.probes.name is not None and bool(layout.table.columns[layout.probes.name])


def _read(layout: Layout, reading: Reading, by_place: bool) -> Piece:
    """The rows are parked as numbers, and placed once the size of the matrix is known."""
    columns = [*layout.signal.values(), *list(layout.baf.values())[:1]]
    rows = ProbeRows(layout.table, layout.probes, reading.one_based, columns, layout.sample, reading.scratch)
    record = np.dtype([("probe", np.int32), ("sample", np.int32), ("values", np.float32, (len(columns),))])
    probes, samples, parked = _Numbering(), _Numbering(), new_file(reading.scratch)
    with parked.open("wb") as file:
        for block in rows.blocks(reading.threaded, reading.advance):
            records = np.empty(len(block.numbers), record)
            records["sample"] = _number_samples(rows, block, samples)
            keys = _places(layout, rows, block) if by_place else block.text[0]
            records["probe"] = _number_probes(keys, rows, block, probes, is_first=samples.count == 1)
            records["values"] = mended(block.numbers[:, : len(columns)], layout.form)
            file.write(records.data)
            check_fits(probes.count, _NAME_BYTES + _INDEX_BYTES * (samples.count > 1))

    names = [unguard_name(normalize("NFC", name)) for name in samples.names.to_pylist()]
    held = _count_rows(layout.path, _parked(parked, record), probes.count, names)
    if samples.count > 1 and pc.count_distinct(probes.names).as_py() < probes.count:
        raise _listed_twice(layout.path, names[0])
    grids = [Grid(reading.scratch, probes.count, samples.count) for _ in columns]
    placed = np.zeros(samples.count, np.int64)
    for records in _parked(parked, record):
        for grid, values in zip(grids, records["values"].T, strict=True):
            grid.put(records["probe"], records["sample"], values)
        placed += np.bincount(records["sample"][~np.isnan(records["values"][:, 0])], minlength=samples.count)
    parked.unlink()
    if (overwritten := grids[0].count_values() < placed).any():
        raise _listed_twice(layout.path, names[overwritten.argmax()])
    signal, baf = grids[0] if layout.signal else None, grids[-1] if layout.baf else None
    return piece_of(layout, rows, rows.probes(reading.recent), names, signal, baf, held)


def _number_samples(rows: ProbeRows, block: Block, samples: _Numbering) -> NDArray[np.int32]:
    encoded = block.text[-1].dictionary_encode()
    if (blank := encoded.dictionary.index("").as_py()) >= 0:
        raise rows.reader.error(block, encoded.indices.index(blank).as_py(), "no sample name. Add it.")
    return samples.find(encoded.dictionary)[encoded.indices.to_numpy()]


def _places(layout: Layout, rows: ProbeRows, block: Block) -> pa.Array:
    """Each row's place as text, with its name if it has one."""
    described = rows.describe(block)
    keys = ["chrom", "start", "end", *["probe"] * _has_names(layout)]
    return pc.binary_join_element_wise(*(pa.array(described[key]).cast(pa.string()) for key in keys), ":")


def _number_probes(
    keys: pa.Array, rows: ProbeRows, block: Block, probes: _Numbering, is_first: bool
) -> NDArray[np.int32]:
    """While all rows are the first sample's, each is a further probe."""
    known = probes.count
    numbers = probes.add(keys) if is_first else probes.find(keys)
    if probes.count > known:
        (new,) = np.nonzero(np.diff(np.maximum.accumulate(np.maximum(numbers, known - 1)), prepend=known - 1))
        rows.keep(block, None if len(new) == len(numbers) else new)
    return numbers


def _parked(path: Path, record: np.dtype) -> Iterator[NDArray]:
    with path.open("rb") as file:
        while len(records := np.fromfile(file, record, ROWS_AT_ONCE)):
            yield records


def _count_rows(
    path: Path, parked: Iterator[NDArray], n_probes: int, samples: list[str]
) -> NDArray[np.int64]:
    """How many rows each sample has. Refuses a table that stops short, or is mostly holes."""
    of_sample, of_probe = np.zeros(len(samples), np.int64), np.zeros(n_probes, np.int64)
    for records in parked:
        np.add.at(of_sample, records["sample"], 1)
        np.add.at(of_probe, records["probe"], 1)
    probe, sample = records["probe"][-1], records["sample"][-1]
    # The last sample has just the first few probes, or the last probe just the first few samples.
    for counts, last, reached in ((of_sample, sample, probe), (of_probe, probe, sample)):
        if len(counts) > 1 and counts[last] == reached + 1 and counts[last] < np.delete(counts, last).min():
            raise GpucnvError(
                f"{path} seems cut off: it stops at probe {probe + 1:,} of {n_probes:,} in sample "
                f"{samples[sample]}, number {sample + 1:,} of {len(samples):,}. Copy it again."
            )
    if of_sample.mean() < MIN_SHARED * n_probes:
        raise GpucnvError(
            f"{path} has {of_sample.sum():,} rows for {n_probes:,} probes in {len(samples):,} samples, so "
            "most samples lack most probes. Give the samples of one array; calls go with --calls."
        )
    return of_sample


def _listed_twice(path: Path, sample: str) -> _ListedTwice:
    return _ListedTwice(
        f"{path} has two rows for one probe in sample {sample}. Give each scan a name of its own; "
        "the sheet's 'individual' column can link them."
    )

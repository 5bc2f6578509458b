"""A finished run, as ``result.zarr`` holds it."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import zarr
from numpy.typing import NDArray

from gpucnv.display import ROWS, summary_html, tally
from gpucnv.errors import GpucnvError
from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.store.arrays import (
    PathLike,
    create_array,
    create_group,
    finish_group,
    open_array,
    open_group,
    read_array,
)
from gpucnv.store.cohort import Cohort
from gpucnv.store.folder import RESULT, RESULT_FORMAT
from gpucnv.store.genotypes import Genotypes, open_genotypes
from gpucnv.store.samples import examples
from gpucnv.store.signal import Signal, SignalSource, StoredSignal, read_signal
from gpucnv.store.signal_to_noise import signal_to_noise
from gpucnv.store.urls import refuse_urls

FORMAT_VERSION = 2
_MAIN = ("calls", "loci", "samples")
_STEPS = ("waves", "caller", "regions", "genotyper", "refine")
_OF_LOCI = ["locus", "type", "probes", "carriers", "carrier_frequency", "hwe_p", "inherited_share"]
_EVENT = ["sample", "chrom", "start", "end"]

Names = str | Iterable[str] | None


class Result:
    """The outcome of a run. The tables are in memory; genotypes and signal are read when asked for.

    Attributes
    ----------
    path
        The result folder.
    calls, loci, samples, populations
        The tables of the same names in the folder.
    tables
        The method's own tables by name, such as "cbs.segments".
    record
        What ``run.json`` says of the run.
    """

    def __init__(self, path: PathLike) -> None:
        refuse_urls(path)
        self.path = Path(path).absolute()
        if not (self.path / RESULT).exists():
            raise GpucnvError(f"{path} holds no result. Give the output folder of a finished gpucnv run.")
        group = open_group(self.path / RESULT, RESULT_FORMAT, FORMAT_VERSION)
        attributes: dict[str, Any] = dict(group.attrs)
        self.record: dict[str, Any] = attributes["record"]
        self._identity = attributes["identity"]
        self._source = attributes["signal"] and SignalSource(**attributes["signal"])
        self._tables = _Tables(
            {name: read_array(open_array(group, f"tables/{name}")) for name in attributes["tables"]}
        )
        # The user may edit the tables in place, so the arrays' labels are kept apart.
        self._names = {axis: pd.Index(names).copy(deep=True) for axis, names in _labels(self._tables).items()}

    @property
    def calls(self) -> pd.DataFrame:
        self._require_calls()
        return self._tables["calls"]

    @property
    def loci(self) -> pd.DataFrame:
        self._require_calls()
        return self._tables["loci"]

    @property
    def samples(self) -> pd.DataFrame:
        return self._tables["samples"]

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: self._tables[name] for name in self._tables if "." in name}

    @property
    def populations(self) -> pd.DataFrame:
        if "populations" not in self._tables:
            raise GpucnvError(
                f"The run in {self.path} had no populations. Add that column to the sample sheet."
            )
        return self._tables["populations"]

    @property
    def has_signal(self) -> bool:
        return self._source is not None

    def genotypes(self, loci: Names = None, samples: Names = None) -> pd.DataFrame:
        """Total copy numbers as loci × samples of Int8, with NA where there is no data.

        `loci` and `samples` are names, in the order wanted; the default is all.
        """
        rows, columns = self.positions("locus", loci), self.positions("sample", samples)
        copies = np.asfortranarray(self.stored_genotypes().take(rows, columns))
        arrays = (pd.arrays.IntegerArray(column, column == MISSING_GENOTYPE) for column in copies.T)
        table = pd.DataFrame(dict(enumerate(arrays)), index=self._names["locus"][rows], copy=False)
        return table.set_axis(self._names["sample"][columns], axis="columns")

    def signal(self, region: str, samples: Names = None) -> Signal:
        """Raw and corrected signal, wave and BAF in a region such as "22:24,000,000-24,300,000", or "22"."""
        columns = self.positions("sample", samples)
        return read_signal(self.stored_signal(), region, columns)

    def signal_to_noise(self, events: pd.DataFrame | None = None) -> pd.DataFrame:
        """Each event's mean log2 ratio in SDs of its chromosome: ``before`` and ``after`` correction.

        ``gain`` is the difference. `events` has ``sample chrom start end``, and by default is the calls.
        """
        events = self.calls if events is None else events
        if lacking := [name for name in _EVENT if name not in events]:
            raise GpucnvError(f"The events have no column {lacking[0]!r}. Give {', '.join(_EVENT)}.")
        table = events[_EVENT].reset_index(drop=True)
        numeric = all(pd.api.types.is_numeric_dtype(table[name]) for name in ("start", "end"))
        if len(table) and not (numeric and (table["start"] < table["end"]).all()):
            raise GpucnvError("Every event needs a number for its start, and a larger one for its end.")
        ratios = signal_to_noise(self.stored_signal(), table, self.positions("sample", table["sample"]))
        return table.join(ratios).set_axis(events.index)

    def cohort(self) -> Cohort:
        """The cohort store that the run read."""
        if not self.has_signal:
            raise GpucnvError(f"The run in {self.path} had calls but no signal. Give it both.")
        return self._source.open_cohort(self.path)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(self._tables[name]):,} {name}" for name in _MAIN if name in self._tables)
        return f"<Result of {sizes}, at {self.path}>"

    def _repr_html_(self) -> str:
        """The counts are the record's, so that showing a result does not unpack its calls."""
        calls, samples, parameters = (self.record[name] for name in ("calls", "samples", "parameters"))
        title, tables = "Result of a run that stopped before calling", {}
        if calls:
            total = sum(sum(counts.values()) for counts in calls.values())
            title = f"Result of {total:,} calls at {len(self._names['locus']):,} loci"
            loci = self.loci.filter(_OF_LOCI)
            tables = {"The commonest loci": loci.nlargest(ROWS, "carriers") if "carriers" in loci else loci}
        facts = {
            "calls that pass": calls and tally(calls["passed"]),
            "marked calls": calls and tally(calls["marked"]),
            "samples": f"{samples['passed']:,} of {len(self._names['sample']):,} passed QC",
            "failed": tally(samples["failed"]),
            "methods": ", ".join(parameters[step]["method"] for step in _STEPS if parameters.get(step)),
            "paper": parameters["paper"],
            "folder": self.path,
        }
        return summary_html(title, facts, tables, self.record["notes"])

    def compact_calls(self) -> pd.DataFrame:
        """The calls as they are stored, with text as categoricals: a third of the memory."""
        self._require_calls()
        return self._tables.compact("calls")

    def stored_genotypes(self) -> Genotypes:
        self._require_calls()
        return open_genotypes(self.stored_group())

    def stored_group(self) -> zarr.Group:
        group = open_group(self.path / RESULT, RESULT_FORMAT, FORMAT_VERSION)
        if group.attrs["identity"] != self._identity:
            raise GpucnvError(f"A later run has replaced the result in {self.path}. Load it again.")
        return group

    def stored_signal(self) -> StoredSignal:
        cohort, corrected = self.cohort(), self._source.open_corrected(self.path)
        library = (
            read_array(open_array(self.stored_group(), "model/library"))
            if cohort.signal_kind == "depth"
            else None
        )
        return StoredSignal(cohort, corrected, library)

    def _require_calls(self) -> None:
        if "calls" not in self._tables:
            raise GpucnvError(f"The run in {self.path} stopped before calling. Run it again without `until`.")

    def positions(self, axis: str, names: Names) -> NDArray[np.intp]:
        if axis == "locus":
            self._require_calls()
        known = self._names[axis]
        if names is None:
            return np.arange(len(known))
        wanted = pd.Index([names] if isinstance(names, str) else list(names), dtype=object)
        positions = known.get_indexer(wanted)
        if unknown := wanted[positions < 0].tolist():
            raise GpucnvError(
                f"There is no {axis} named {examples(list(map(repr, unknown)))}. "
                f"Use names from the {axis} column, such as {examples(known[:3].tolist())}."
            )
        return positions


ResultSource = Result | PathLike


def opened(result: ResultSource) -> Result:
    return result if isinstance(result, Result) else Result(result)


def start_result(folder: Path) -> zarr.Group:
    """An unfinished ``result.zarr`` in `folder`, to receive the genotypes and the model."""
    return create_group(folder / RESULT, RESULT_FORMAT, FORMAT_VERSION)


def finish_result(
    group: zarr.Group,
    tables: Mapping[str, pd.DataFrame],
    source: SignalSource | None,
    record: Mapping[str, Any],
) -> None:
    for axis, names in _labels(tables).items():
        create_array(group, axis, names.shape, (axis,), str)[...] = names.to_numpy(object)
    # One Arrow file a table keeps the columns' types, and costs far less than an array a column.
    holder = group.create_group("tables")
    for name, table in tables.items():
        arrow, file = pa.Table.from_pandas(table, preserve_index=False), pa.BufferOutputStream()
        with pa.ipc.new_file(file, arrow.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            writer.write_table(arrow)
        data = np.frombuffer(file.getvalue(), np.uint8)
        chunks = (min(len(data), 1 << 24),)
        create_array(holder, name, data.shape, (f"{name}_byte",), np.uint8, chunks)[:] = data
    finish_group(
        group, identity=uuid.uuid4().hex, tables=list(tables), signal=source and asdict(source), record=record
    )


class _Tables(Mapping[str, pd.DataFrame]):
    """A table stays compressed until it is asked for, since ten million calls take gigabytes."""

    def __init__(self, files: dict[str, NDArray[np.uint8]]) -> None:
        self._files, self._opened = files, dict[str, pd.DataFrame]()

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._opened:
            table = self.compact(name)
            text = {column: table[column].cat.categories.dtype for column in table.select_dtypes("category")}
            self._opened[name] = table.astype(text)
        return self._opened[name]

    def compact(self, name: str) -> pd.DataFrame:
        """As it was stored, which may be with categoricals."""
        return pd.read_feather(pa.BufferReader(pa.py_buffer(self._files[name])))

    def __contains__(self, name: object) -> bool:
        return name in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def _labels(tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.Series]:
    axes = {"sample": "samples", "locus": "loci"}
    return {axis: tables[name][axis] for axis, name in axes.items() if name in tables}

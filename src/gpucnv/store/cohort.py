"""The cohort store: signal as it was read, with its probes and samples."""

import hashlib
import json
import weakref
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import zarr
from numpy.typing import ArrayLike, NDArray

from gpucnv.display import summary_html, tally
from gpucnv.genome.builds import pseudoautosomal
from gpucnv.genome.chromosomes import SexChromosomes, contig_kinds
from gpucnv.genome.ploidy import Kind
from gpucnv.store.arrays import (
    PathLike,
    check_replaceable,
    create_array,
    create_group,
    finish_group,
    open_array,
    open_group,
    read_array,
    spans,
    tile_shape,
)
from gpucnv.store.disk import require_room
from gpucnv.store.places import locate
from gpucnv.store.rulers import Contig, Probes, find_contigs
from gpucnv.store.samples import examples, join_sheet, report_with_sheet, sample_table
from gpucnv.store.staging import Scratch, copy_store
from gpucnv.store.urls import is_url

FORMAT = "cohort"
FORMAT_VERSION = 1
_CONTIGS_SHOWN = 26


class Region(NamedTuple):
    """A maximal run of probe rows of one kind."""

    first: int
    stop: int
    kind: Kind


@dataclass(frozen=True, eq=False, repr=False)
class Cohort(Probes):
    """A read-only view of a cohort store. Probes are in genome order.

    Attributes
    ----------
    path
        Where the store is: for a URL, a ``UPath``.
    samples
        A row per column of `signal`: ``sample``, ``father``, ``mother``, ``sex`` (M or F) and the
        sheet's other columns, as text or NA.
    signal_kind
        "log2" or "depth".
    signal, baf
        (probes, samples) float32, NaN where missing.
    start, end
        (probes,) int64, 0-based and half-open.
    gc
        (probes,) float32 GC content, in the input's unit, if it had any.
    pfb
        (probes,) float32 population frequency of the B allele, if the input had any: over 1 at a probe
        without alleles, and NaN where it is unknown.
    probe_names
        (probes,) text, empty if the input had none.
    report
        ``probes`` and ``samples`` (each ``read``, ``used`` and ``dropped`` by reason), and ``notes``.
    """

    path: Path
    samples: pd.DataFrame
    regions: tuple[Region, ...]
    signal_kind: str
    report: dict[str, Any]
    signal: zarr.Array
    baf: zarr.Array | None
    gc: zarr.Array | None
    pfb: zarr.Array | None
    probe_names: zarr.Array
    _checksum: str
    _longest_probe: int

    @classmethod
    def open(cls, path: PathLike) -> Self:
        place = locate(path).absolute()
        group = open_group(place, FORMAT, FORMAT_VERSION)
        attributes: dict[str, Any] = dict(group.attrs)
        cells, fields = (read_array(open_array(group, name)).tolist() for name in ("sheet", "field"))
        sheet = pd.DataFrame(cells, columns=fields)
        return cls(
            path=place,
            samples=sheet.where(sheet != ""),
            contigs=tuple(Contig(*contig) for contig in attributes["contigs"]),
            regions=tuple(Region(first, stop, Kind(kind)) for first, stop, kind in attributes["regions"]),
            signal_kind=attributes["signal_kind"],
            build=attributes["build"],
            sex_chromosomes=attributes.get("sex_chromosomes"),
            report=attributes["report"],
            signal=open_array(group, "signal"),
            baf=open_array(group, "baf") if attributes["has_baf"] else None,
            start=open_array(group, "start"),
            end=open_array(group, "end"),
            gc=open_array(group, "gc") if attributes.get("has_gc") else None,
            pfb=open_array(group, "pfb") if attributes.get("has_pfb") else None,
            probe_names=open_array(group, "probe_name"),
            _checksum=attributes["checksum"],
            _longest_probe=attributes["longest_probe"],
        )

    @property
    def n_probes(self) -> int:
        return self.signal.shape[0]

    @property
    def n_samples(self) -> int:
        return self.signal.shape[1]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, the same wherever and however it was imported."""
        content = [self._checksum, self.signal_kind, self.contigs, self.regions, self.samples.to_csv()]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:32]

    def with_sheet(self, sheet: pd.DataFrame, source: str = "The sample sheet") -> Self:
        """The same store, with this sheet in place of the stored one."""
        samples, account = join_sheet(self.samples["sample"].tolist(), sheet, source)
        return replace(self, samples=samples, report=report_with_sheet(self.report, account))

    def with_genome(self, build: str | None, sex_chromosomes: SexChromosomes) -> Self:
        """The same store, with its X, Y and pseudoautosomal probes decided anew."""
        regions = _regions(self.contigs, read_array(self.start), build, sex_chromosomes)
        return replace(self, build=build, sex_chromosomes=sex_chromosomes, regions=regions)

    def at(self, path: Path) -> Self:
        """The same view of a copy of the store."""
        copy = vars(self.open(path))
        arrays = {name: value for name, value in copy.items() if isinstance(value, zarr.Array)}
        return replace(self, path=copy["path"], **arrays)  # type: ignore[arg-type]

    def with_log2(self, log2: zarr.Array, key: str) -> Self:
        """The same probes and samples with other signal, whose content `key` stands for."""
        return replace(self, signal=log2, signal_kind="log2", _checksum=key)

    def breaks(self) -> NDArray[np.int64]:
        return np.union1d(super().breaks(), [region.first for region in self.regions])

    def rows(self, chrom: str, start: int = 0, end: int | None = None) -> slice:
        """The rows from the first to the last probe that overlaps a 0-based, half-open interval."""
        _, first, stop = self.contig(chrom)
        starts = read_array(self.start, slice(first, stop))
        high = len(starts) if end is None else bisect_left(starts, end)
        low = min(bisect_right(starts, start - self._longest_probe), high)
        overlapping = np.flatnonzero(read_array(self.end, slice(first + low, first + high)) > start)
        if not len(overlapping):
            return slice(first + high, first + high)
        return slice(first + low + int(overlapping[0]), first + low + int(overlapping[-1]) + 1)

    def __repr__(self) -> str:
        return f"<Cohort of {self.outline}, at {self.path}>"

    def _repr_html_(self) -> str:
        facts = {
            "chromosomes": examples([contig.name for contig in self.contigs], _CONTIGS_SHOWN),
            "build": self.build,
            "probes dropped": tally(self.report["probes"]["dropped"]),
            "store": self.path,
        }
        tables = {"The first samples": self.samples}
        return summary_html(f"Cohort of {self.outline}", facts, tables, self.report["notes"])

    @property
    def outline(self) -> str:
        values = self.signal_kind + (" and BAF" if self.baf is not None else "")
        return f"{self.n_probes:,} probes × {self.n_samples:,} samples, {values}"


class CohortWriter:
    """Builds a store beside `path`, or for a URL in a temporary folder, and moves it there when complete.

    `probes` has ``chrom``, ``start``, ``end`` and optionally ``probe gc pfb``, in genome order.
    Every value must be written before `finish`; whole tiles are fastest, and two threads must not share
    a tile. Without a path, the store is a temporary folder that lives as long as the cohort.
    """

    def __init__(
        self,
        path: PathLike | None,
        probes: pd.DataFrame,
        samples: pd.DataFrame,
        *,
        signal_kind: str = "log2",
        has_baf: bool = False,
        build: str | None = None,
        sex_chromosomes: SexChromosomes = None,
        report: dict[str, Any] | None = None,
    ) -> None:
        samples = sample_table(samples)
        contigs = find_contigs(probes["chrom"])
        shape = len(probes), len(samples)
        counts = [{"read": n, "used": n, "dropped": {}} for n in shape]
        self._attributes = {
            "signal_kind": signal_kind,
            "has_baf": has_baf,
            "has_gc": "gc" in probes,
            "has_pfb": "pfb" in probes,
            "build": build,
            "sex_chromosomes": sex_chromosomes,
            "contigs": contigs,
            "regions": _regions(contigs, probes["start"].to_numpy(), build, sex_chromosomes),
            "longest_probe": int((probes["end"] - probes["start"]).max()),
            "report": {"probes": counts[0], "samples": counts[1], "notes": [], **(report or {})},
        }
        self.tile = tile_shape(*shape)
        self._path = destination(path)
        self._scratch = Scratch(self._path)
        self._staging, self.discard = self._scratch.path, self._scratch.discard
        require_room([(self._staging, 4 * (1 + has_baf) * shape[0] * shape[1])], "The store")
        self._group = create_group(self._staging / "cohort.zarr", FORMAT, FORMAT_VERSION)
        self._write_labels(probes, contigs, samples)
        self._signal = create_array(self._group, "signal", shape, ("probe", "sample"), np.float32)
        self._baf = (
            create_array(self._group, "baf", shape, ("probe", "sample"), np.float32) if has_baf else None
        )

    def write(self, rows: slice, columns: slice, signal: ArrayLike, baf: ArrayLike | None = None) -> None:
        self._signal[rows, columns] = np.asarray(signal, np.float32)
        if self._baf is not None:
            self._baf[rows, columns] = np.nan if baf is None else np.asarray(baf, np.float32)

    def finish(self) -> Cohort:
        built = self._staging / "cohort.zarr"
        finish_group(self._group, **self._attributes, checksum=self._checksum(built))
        if self._path is None:
            cohort = Cohort.open(built)
            # Tied to the array, which every view of this cohort shares.
            weakref.finalize(cohort.signal, lambda scratch: scratch.discard(), self._scratch)
            return cohort
        check_replaceable(self._path, FORMAT)
        if is_url(self._path):
            copy_store(built, self._path)
        else:
            if self._path.exists():
                self._path.rename(self._staging / "replaced")
            built.rename(self._path)
        self.discard()
        return Cohort.open(self._path)

    def _write_labels(self, probes: pd.DataFrame, contigs: tuple[Contig, ...], samples: pd.DataFrame) -> None:
        lengths = [contig.stop - contig.first for contig in contigs]
        per_probe = {
            "probe_name": (probes["probe"].array if "probe" in probes else None, str),
            "probe_contig": (np.repeat(np.arange(len(contigs), dtype=np.int32), lengths), np.int32),
            "start": (probes["start"].to_numpy(), np.int64),
            "end": (probes["end"].to_numpy(), np.int64),
        }
        per_probe |= {name: (probes[name].to_numpy(), np.float32) for name in ("gc", "pfb") if name in probes}
        for name, (values, dtype) in per_probe.items():
            array = create_array(self._group, name, (len(probes),), ("probe",), dtype)
            for rows in spans(len(probes), array.chunks[0]):
                array[rows] = "" if values is None else np.asarray(values[rows])
        labels = {
            "contig": ([contig.name for contig in contigs], ("contig",)),
            "sample": (samples["sample"], ("sample",)),
            "field": (samples.columns, ("field",)),
            "sheet": (samples.fillna(""), ("sample", "field")),
        }
        for name, (text, dims) in labels.items():
            cells = np.ascontiguousarray(text, dtype=object)  # Zarr scrambles column-major text.
            create_array(self._group, name, cells.shape, dims, str, chunks=cells.shape)[...] = cells

    def _checksum(self, built: Path) -> str:
        """Each chunk ends in its own CRC, so hashing those covers all values without reading them."""
        digest = hashlib.sha256()
        optional = [name for name in ("baf", "gc", "pfb") if self._attributes[f"has_{name}"]]
        for name in ("probe_name", "start", "end", "signal", *optional):
            array = open_array(self._group, name)
            for index in np.ndindex(array.cdata_shape):
                with (built / name / array.metadata.encode_chunk_key(index)).open("rb") as chunk:
                    chunk.seek(-4, 2)
                    digest.update(chunk.read())
        return digest.hexdigest()


def destination(store: PathLike | None) -> Path | None:
    """Where a store is to be written, unless something else is there."""
    if store is None:
        return None
    place = locate(store).resolve()
    check_replaceable(place, FORMAT)
    return place


def _regions(
    contigs: tuple[Contig, ...], start: NDArray[np.int64], build: str | None, sex_chromosomes: SexChromosomes
) -> tuple[Region, ...]:
    kinds = contig_kinds((contig.name for contig in contigs), build, sex_chromosomes)
    pieces = []
    for name, first, stop in contigs:
        cuts = first + np.searchsorted(start[first:stop], np.ravel(pseudoautosomal(build, kinds[name])))
        for index, (low, high) in enumerate(pairwise([first, *cuts.tolist(), stop])):
            if low < high:
                pieces.append(Region(low, high, Kind.PAR if index % 2 else kinds[name]))
    runs = (list(run) for _, run in groupby(pieces, key=lambda piece: piece.kind))
    return tuple(run[0]._replace(stop=run[-1].stop) for run in runs)

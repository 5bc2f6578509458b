"""Signal in arrays with named dimensions: an xarray object, or a VCF Zarr on disk."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.cells import column_key
from gpucnv.formats.frames import Frame, as_text
from gpucnv.formats.headings import CHROM, CONTROL, END, GC, POS, PROBE, SAMPLE, START
from gpucnv.formats.maps import read_probes
from gpucnv.formats.signal.descriptions import LABELLED
from gpucnv.formats.signal.pieces import Piece, Reading
from gpucnv.formats.signal.spools import Values
from gpucnv.store.arrays import MAX_TILE_SAMPLES
from gpucnv.store.samples import examples

# The names of the signal, with the scale that each implies.
_SIGNALS = {"calllrr": "log2", "lrr": "log2", "logrratio": "log2", "log2": None, "signal": None}
_SIGNALS |= dict.fromkeys(("depth", "counts", "count"), "depth")
_BAFS = ("callbaf", "baf", "ballelefreq")
_SAMPLE_AXES = ("sample", "samples", "sampleid")
# VCF Zarr's and a cohort store's names for what a table's columns would be. Their contigs are indices.
_COLUMNS = {"variant_id": "probe", "variant_position": "pos", "variant_GC": "gc", "probes": "probe"}
_CONTIGS = {"variant_contig": "contig_id", "probe_contig": "contig"}
_OF_PROBES = set(map(column_key, PROBE + CHROM + POS + START + END + GC + CONTROL))


class _Variable(NamedTuple):
    dims: tuple[str, ...]
    array: Any

    def load(self) -> NDArray:
        values = np.asarray(self.array[...])
        return values.astype(str).astype(object) if values.dtype.kind == "S" else values


class _Matrix(Values):
    """A variable that stays where it is, and is read a window at a time."""

    def __init__(self, variable: _Variable, probe: str, sample: str) -> None:
        self._variable, self._probe, self._sample = variable, probe, sample
        sizes = dict(zip(variable.dims, variable.array.shape, strict=True))
        self.length, self.width, self.band = sizes[probe], sizes[sample], MAX_TILE_SAMPLES

    def _pick(self, window: slice, rows: NDArray[np.integer], columns: slice) -> NDArray[np.float32]:
        dims, low = self._variable.dims, int(rows.min())
        spans = {
            self._probe: slice(window.start + low, window.start + int(rows.max()) + 1),
            self._sample: columns,
        }
        values = np.asarray(self._variable.array[tuple(spans.get(dim, 0) for dim in dims)], np.float32)
        values = (values if dims.index(self._probe) < dims.index(self._sample) else values.T)[rows - low]
        # VCF Zarr's NaNs are of the kind that makes NumPy warn.
        return np.where(np.isnan(values), np.nan, values)


@dataclass(frozen=True)
class Labelled:
    path: Path
    variables: Mapping[str, _Variable]
    attributes: Mapping[str, Any]

    @classmethod
    def of_xarray(cls, data: Any) -> Self:
        if not hasattr(data, "data_vars"):
            data = data.to_dataset(name=data.name if column_key(str(data.name)) in _SIGNALS else "signal")
        variables = {str(name): _Variable(each.dims, each) for name, each in data.variables.items()}
        return cls(Path("xarray object"), variables, data.attrs)

    @classmethod
    def of_zarr(cls, path: Path) -> Self:
        try:
            arrays: dict[str, Any] = dict(zarr.open_group(path, mode="r").arrays())
        except (OSError, ValueError) as error:
            raise GpucnvError(f"{path} cannot be opened as VCF Zarr ({error}). Convert it again.") from error
        variables = {
            name: _Variable(
                tuple(array.attrs.get("_ARRAY_DIMENSIONS") or array.metadata.dimension_names), array
            )
            for name, array in arrays.items()
        }
        return cls(path, variables, {})

    def read(self, reading: Reading) -> Piece:
        matrices = {column_key(name): each for name, each in self.variables.items() if len(each.dims) > 1}
        name = next((key for key in _SIGNALS if key in matrices), None)
        if name is None:
            raise GpucnvError(
                f"{self.path} has no matrix named call_LRR, signal, log2 or depth, only "
                f"{examples(list(self.variables), 12)}. Add or rename one."
            )
        signal, baf = matrices[name], next((matrices[key] for key in _BAFS if key in matrices), None)
        probe, sample = self._axes(signal)
        if baf and baf.dims[:2] not in ((probe, sample), (sample, probe)):
            raise GpucnvError(
                f"The BAF of {self.path} lies along {baf.dims}. Give it the signal's dimensions."
            )
        table = Frame.of(self._probes(probe), "xarray object")
        probes = read_probes(table, False, reading.one_based, scratch=reading.scratch)
        values = [each and _Matrix(each, probe, sample) for each in (signal, baf)]
        scale = _SIGNALS[name] or self.attributes.get("signal_kind")
        names = self._samples(sample, signal.array.shape[signal.dims.index(sample)])
        return Piece(
            self.path, LABELLED, probes, names, values[0], values[1], scale, self.attributes.get("build")
        )

    def _axes(self, signal: _Variable) -> tuple[str, str]:
        """The dimensions of the probes and of the samples."""
        first, second = signal.dims[:2]
        if signal.array.shape[2:] not in ((), (1,)) or not all(signal.array.shape):
            raise GpucnvError(
                f"The signal of {self.path} has shape {signal.array.shape}. Give probes × samples."
            )
        is_turned = column_key(first) in _SAMPLE_AXES or self._probes(first).empty
        return (second, first) if is_turned else (first, second)

    def _along(self, axis: str) -> dict[str, _Variable]:
        return {name: each for name, each in self.variables.items() if each.dims == (axis,)}

    def _probes(self, axis: str) -> pd.DataFrame:
        columns: dict[str, Any] = {}
        for name, variable in self._along(axis).items():
            if name in _CONTIGS and _CONTIGS[name] in self.variables:
                columns["chrom"] = pd.Categorical.from_codes(
                    variable.load(), pd.Index(self.variables[_CONTIGS[name]].load().tolist())
                )
            elif name in _COLUMNS or column_key(name) in _OF_PROBES:
                values = variable.load()
                kind = values.dtype.kind
                is_row_numbers = name == axis and column_key(name) in ("probe", "probes") and kind == "i"
                if not is_row_numbers:
                    columns[_COLUMNS.get(name, name)] = values.astype(object) if kind in "TU" else values
        return pd.DataFrame(columns)

    def _samples(self, axis: str, count: int) -> list[str]:
        labels = {column_key(name): each for name, each in self._along(axis).items()}
        names = next((labels[key] for key in map(column_key, (*SAMPLE, axis)) if key in labels), None)
        if names is None:
            return [f"sample{number + 1}" for number in range(count)]
        return as_text(pd.Series(names.load().tolist())).tolist()

"""A result's way back to its signal, which stays in the cohort store and in the cache."""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.kernels.scales import to_log2, working_signal
from gpucnv.store.arrays import read_array
from gpucnv.store.cohort import Cohort
from gpucnv.store.places import exists, locate, place_of, zarr_store
from gpucnv.store.staging import METADATA
from gpucnv.store.urls import is_url

REGION = re.compile(r"(.+):\s*(\d[\d,]*)\s*-\s*(\d[\d,]*)")


@dataclass(frozen=True, eq=False)
class Signal:
    """A stretch of signal. `probes` has ``probe chrom start end``; the others are probes × samples.

    `raw` is log2 or depth as it was read, and `baf` is None without BAF. `corrected` is always log2,
    and `wave` is all that the correction took off the log2 ratios to get it.
    """

    probes: pd.DataFrame
    raw: pd.DataFrame
    corrected: pd.DataFrame
    baf: pd.DataFrame | None
    wave: pd.DataFrame


@dataclass(frozen=True)
class StoredSignal:
    """A run's signal. `library` is each sample's usual depth, if the signal is depth."""

    cohort: Cohort
    corrected: zarr.Array
    library: NDArray | None

    def read(self, rows: slice, columns: NDArray[np.intp]) -> tuple[NDArray, NDArray, NDArray]:
        """The raw signal, the corrected, and the wave."""
        raw, corrected = (
            read_array(array, (rows, columns)) for array in (self.cohort.signal, self.corrected)
        )
        log2 = (
            raw if self.library is None else to_log2(working_signal(raw, self.library[columns], True), True)
        )
        return raw, corrected, log2 - corrected


@dataclass(frozen=True)
class SignalSource:
    """Where a run's signal is, and how to tell that it is still the same.

    Paths inside the result folder are relative to it, so that the folder can be moved.
    """

    cohort: str
    fingerprint: str
    corrected: str
    stamp: str

    @classmethod
    def of(cls, folder: Path, cohort_store: Path, corrected: zarr.Array) -> Self:
        path = place_of(corrected.store_path)
        # An array that is written anew loses its stamp, and so cannot pass for this one.
        attributes = zarr.open_array(zarr_store(path), mode="r+").attrs
        stamp = str(attributes.setdefault("stamp", uuid.uuid4().hex))
        fingerprint = Cohort.open(cohort_store).fingerprint
        return cls(_portable(cohort_store, folder), fingerprint, _portable(path, folder), stamp)

    def open_cohort(self, folder: Path) -> Cohort:
        path = _found(self.cohort, folder)
        cohort = Cohort.open(path) if exists(path) else None
        if cohort is None or cohort.fingerprint != self.fingerprint:
            raise _gone(path)
        return cohort

    def open_corrected(self, folder: Path) -> zarr.Array:
        path = _found(self.corrected, folder)
        corrected = zarr.open_array(zarr_store(path), mode="r") if exists(path / METADATA) else None
        if corrected is None or corrected.attrs.get("stamp") != self.stamp:
            raise _gone(path)
        return corrected


def read_signal(stored: StoredSignal, region: str, columns: NDArray[np.intp]) -> Signal:
    cohort, (chrom, start, end) = stored.cohort, parse_region(region)
    rows = cohort.rows(chrom, start, end)
    probes: dict[str, Any] = {
        "probe": read_array(cohort.probe_names, rows).astype(object),
        "chrom": cohort.contig(chrom).name,
        "start": read_array(cohort.start, rows),
        "end": read_array(cohort.end, rows),
    }
    names = pd.Index(cohort.samples["sample"].iloc[columns])
    raw, corrected, wave = (pd.DataFrame(values, columns=names) for values in stored.read(rows, columns))
    baf = None if cohort.baf is None else pd.DataFrame(read_array(cohort.baf, (rows, columns)), columns=names)
    return Signal(pd.DataFrame(probes), raw, corrected, baf, wave)


def parse_region(region: str) -> tuple[str, int, int | None]:
    if ":" not in region:
        return region, 0, None
    if match := REGION.fullmatch(region.strip()):
        start, end = (int(number.replace(",", "")) for number in match.group(2, 3))
        if start < end:
            return match[1], start, end
    raise GpucnvError(f"Cannot read the region {region!r}. Write it like 22:24,000,000-24,300,000, or 22.")


def _portable(path: Path, folder: Path) -> str:
    if is_url(path):
        return str(path)
    path, folder = path.absolute(), folder.absolute()
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path.resolve())


def _found(portable: str, folder: Path) -> Path:
    return locate(portable) if is_url(portable) else folder / portable


def _gone(path: Path) -> GpucnvError:
    return GpucnvError(
        f"This result's signal was in {path}, which has since been removed or changed. "
        "Run gpucnv again to restore it."
    )

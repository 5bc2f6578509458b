"""A cohort from arrays in memory."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.frames import as_text
from gpucnv.formats.probes import intervals
from gpucnv.formats.sheets import Sheet, describe_samples, read_sheet
from gpucnv.formats.signal.assembly import Fetch, Input, assemble, check_options
from gpucnv.formats.signal.scales import check_baf, preview_rows, settle_scale
from gpucnv.genome.chromosomes import SexChromosomes
from gpucnv.store.arrays import PathLike
from gpucnv.store.cohort import Cohort
from gpucnv.store.samples import examples


def from_arrays(
    values: ArrayLike,
    /,
    *,
    chrom: ArrayLike,
    pos: ArrayLike | None = None,
    start: ArrayLike | None = None,
    end: ArrayLike | None = None,
    probes: ArrayLike | None = None,
    gc: ArrayLike | None = None,
    samples: Sequence[str] | Sheet | None = None,
    baf: ArrayLike | None = None,
    signal: str | None = None,
    invert: bool = False,
    build: str | None = None,
    sex_chromosomes: SexChromosomes = None,
    store: PathLike | None = None,
) -> Cohort:
    """Make a cohort from a (probes, samples) matrix, under the same checks as a file.

    Parameters
    ----------
    values
        The signal, with NaN where it is missing. Rows may be in any order.
    chrom, pos, start, end, probes
        Each row's chromosome (or one for all), its 1-based `pos` or its 0-based `start` and `end`,
        and optionally its name.
    gc
        Each row's GC content, as a share or a percentage, for `gpucnv.methods.GCWaves`.
    samples
        The columns' names, or a sheet. A sheet is joined by name if `values` is a DataFrame, and
        otherwise lists the columns in order.
    baf
        B allele frequencies, with the same rows and columns as `values`. pandas objects are matched by label.
    signal, invert, build, sex_chromosomes, store
        As in `read`.
    """
    check_options(signal, build, sex_chromosomes)
    baf, chrom, pos, start, end, probes, gc = (
        _aligned(each, values) for each in (baf, chrom, pos, start, end, probes, gc)
    )
    matrix = _matrix(values, "The signal")
    preview = preview_rows(*matrix.shape)
    fractions = None if baf is None else _matrix(baf, "The BAF")
    if fractions is not None:
        if fractions.shape != matrix.shape:
            raise GpucnvError(f"The BAF has shape {fractions.shape}. Give it the signal's, {matrix.shape}.")
        check_baf(fractions[preview], "The BAF")
    names, sheet = _samples(values, samples, matrix.shape[1])
    source = Input(
        label="The signal",
        probes=_probes(len(matrix), chrom, pos, start, end, probes, gc),
        samples=describe_samples(names, sheet),
        scale=settle_scale(matrix[preview], signal, "The signal") or "log2",
        signal=_fetcher(matrix),
        baf=None if fractions is None else _fetcher(fractions),
        invert=invert,
    )
    return assemble(source, build=build, sex_chromosomes=sex_chromosomes, store=store)


def _aligned(other: Any, values: ArrayLike) -> Any:
    """A pandas object in the order of the signal's labels, if it has the same ones."""
    if not isinstance(values, pd.DataFrame | pd.Series) or not isinstance(other, pd.DataFrame | pd.Series):
        return other
    for axis, (ours, theirs) in enumerate(zip(values.axes, other.axes, strict=False)):
        if ours.equals(theirs):
            continue
        if ours.is_unique and len(ours) == len(theirs) and ours.isin(theirs).all():
            other = other.loc[:, ours] if axis else other.loc[ours]
        elif not any(isinstance(labels, pd.RangeIndex) for labels in (ours, theirs)):
            raise GpucnvError(
                f"The signal is labelled {examples(ours[:4].tolist())}, but an argument beside it "
                f"{examples(theirs[:4].tolist())}. Give both the same labels, or plain arrays."
            )
    return other


def _matrix(values: ArrayLike, label: str) -> NDArray:
    """Floats are left as they are, so that a memory-mapped matrix is not copied."""
    try:
        if isinstance(values, pd.DataFrame | pd.Series):
            values = values.to_numpy(np.float32, na_value=np.nan)
        matrix = np.asanyarray(values)
        matrix = np.ma.filled(matrix if matrix.dtype.kind == "f" else matrix.astype(np.float32), np.nan)
    except (TypeError, ValueError) as error:
        raise GpucnvError(f"{label} must hold only numbers, with NaN for missing ones: {error}.") from error
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise GpucnvError(f"{label} has shape {matrix.shape}. Give a row per probe and a column per sample.")
    return matrix.reshape(len(matrix), -1)


def _fetcher(matrix: NDArray) -> Fetch:
    return lambda rows, columns: matrix[rows, columns].astype(np.float32, copy=False)


def _samples(
    values: ArrayLike, samples: Sequence[str] | Sheet | None, count: int
) -> tuple[list[str], pd.DataFrame | None]:
    headings = list(map(str, values.columns)) if isinstance(values, pd.DataFrame) else None
    if isinstance(samples, str | os.PathLike | pd.DataFrame):
        sheet = read_sheet(samples)
        names = headings or sheet["sample"].tolist()
    else:
        sheet, numbered = None, [f"sample{number + 1}" for number in range(count)]
        names = (headings or numbered) if samples is None else list(map(str, samples))
    if len(names) != count:
        raise GpucnvError(
            f"The signal has {count:,} columns, but {len(names):,} samples are named. Name each."
        )
    return names, sheet


def _probes(
    count: int,
    chrom: ArrayLike,
    pos: ArrayLike | None,
    start: ArrayLike | None,
    end: ArrayLike | None,
    names: ArrayLike | None,
    gc: ArrayLike | None,
) -> pd.DataFrame:
    if (pos is None) == (start is None) or (start is None) != (end is None):
        raise GpucnvError("Give either pos, or both start and end.")
    chrom = np.full(count, chrom) if np.ndim(chrom) == 0 else chrom
    columns = {"chrom": chrom, "pos": pos, "start": start, "end": end, "probes": names, "gc": gc}
    for label, column in columns.items():
        if column is not None and np.shape(column) != (count,):
            raise GpucnvError(
                f"{label} has shape {np.shape(column)}. Give one for each of the {count:,} rows."
            )
    first, last = map(_positions, (start, end) if pos is None else (pos, pos))
    if (last < first).any():
        raise GpucnvError("Some probes end before they start. Check that start and end are not swapped.")
    start, end = intervals(first, last, one_based=pos is not None)
    probes = pd.DataFrame({"chrom": _text(chrom), "start": start, "end": end})
    if gc is not None:
        probes["gc"] = _matrix(gc, "gc")[:, 0]
    return probes if names is None else probes.assign(probe=_text(names))


def _positions(column: ArrayLike | None) -> NDArray[np.float64]:
    try:
        positions = np.asarray(column, np.float64)
    except (TypeError, ValueError) as error:
        raise GpucnvError(f"Positions must be numbers: {error}.") from error
    if (positions % 1 > 0).any():
        raise GpucnvError("Positions must be whole numbers. Give them in bases.")
    return positions


def _text(column: ArrayLike) -> pd.Series:
    return as_text(pd.Series(np.asarray(column)))

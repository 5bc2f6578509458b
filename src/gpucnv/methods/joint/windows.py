"""Candidates of any width as windows of one shape: their probes, with some flank on either side."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, expand_ranges
from gpucnv.kernels.alleles import ProbeAlleles, SampleAlleles, allele_ratios
from gpucnv.kernels.scales import response, to_working
from gpucnv.store.arrays import read_rows
from gpucnv.store.blocks import in_batches
from gpucnv.store.layout import Layout, pad, padded_width
from gpucnv.store.model import Correction

# How far outward genotyping can move an end.
END_REACH = 4
# A long candidate keeps single probes at its ends, and between them the means of evenly spread runs.
END_ROWS, _MIDDLE_ROWS, _LONGEST_RUN = 8, 8, 16
ROWS = 2 * (END_REACH + END_ROWS) + _MIDDLE_ROWS
# Where most people have no copy, the offsets say little about how well a bin is read.
_LEAST_GAIN = 0.3


class Request(NamedTuple):
    """Some candidates by number, their (candidates, 2) ends, and the sorted samples to read."""

    candidates: Integers
    ends: Integers
    samples: Integers


class Windows(NamedTuple):
    """(candidates, `ROWS`, …) arrays on the working scale.

    Attributes
    ----------
    residual, coefficients, noise
        What the probes' fit leaves of each sample, that fit, and its noise.
    typical
        The noise that a row of typical probes would have.
    weight
        A row's worth as evidence: less for replicates, and 0 beyond a gap or a chromosome's end.
    row, inside
        A row's first probe, and whether it lies in the candidate.
    candidate, gathered
        Each one's number, and the (candidates, 2) ends for which its rows were chosen.
    alleles
        (candidates, `ROWS`, `ALLELIC_COPIES`, samples) log-likelihood ratios from BAF, if there is any.
    """

    residual: NDArray
    coefficients: NDArray
    noise: NDArray
    typical: NDArray
    weight: NDArray
    row: NDArray[np.int64]
    inside: NDArray[np.bool_]
    candidate: NDArray[np.int64]
    gathered: NDArray[np.int64]
    alleles: NDArray | None

    def ends(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        first = np.where(self.inside, self.row, np.iinfo(np.int64).max).min(axis=1)
        return first, np.where(self.inside, self.row, 0).max(axis=1) + 1

    def distinct(self) -> NDArray[np.bool_]:
        """Which candidates are the first to have their ends."""
        return ~pd.MultiIndex.from_arrays(self.ends()).duplicated()

    def places(self) -> NDArray:
        """How many rows each candidate has, counting replicates once."""
        return (self.weight * self.inside).sum(axis=1)

    def gain(self, depth: bool) -> NDArray:
        """How far a CNV moves each row, against the candidate's rows together."""
        offsets = self.coefficients[..., 0], self.mean_offset()[:, None]
        row, together = (np.maximum(response(offset, depth), _LEAST_GAIN) for offset in offsets)
        return (row / together).astype(np.float32)

    def evened(self, depth: bool) -> tuple[NDArray, NDArray]:
        """The residuals and noise, scaled so that a CNV moves all rows alike."""
        gain = self.gain(depth)
        return self.residual / gain[..., None] if depth else self.residual, self.noise / gain

    def mean_offset(self) -> NDArray:
        precision = self.weight * self.inside / self.noise**2 + 1e-12
        return np.average(self.coefficients[..., 0], axis=1, weights=precision)


def gather_windows(correction: Correction, requests: Sequence[Request]) -> Iterator[Windows]:
    """Each request's windows, from one reading for all."""
    layout, alleles = correction.layout, correction.alleles
    rows = [probes_read(each.ends).clip(0, layout.n_probes - 1) for each in requests]
    log2 = _read_cells(correction.log2, rows, requests, layout)
    baf = _read_cells(alleles.baf, rows, requests, layout) if alleles else [None] * len(rows)
    for request, own in zip(requests, rows, strict=True):
        yield _windows(correction, request, own, log2.pop(0), baf.pop(0))


def probes_read(ends: Integers) -> Integers:
    """Those in the windows of these candidates, which may run past either end of the cohort."""
    return np.unique(_members(*_rows(ends[:, :1], ends[:, 1:])))


def probes_inside(ends: Integers) -> tuple[Integers, Integers]:
    """Likewise without the flanks, as pairs of a candidate and a probe."""
    row, length = _rows(ends[:, :1], ends[:, 1:])
    candidate, at = np.nonzero((row >= ends[:, :1]) & (row < ends[:, 1:]))
    run, probe = expand_ranges(row[candidate, at], (row + length)[candidate, at])
    return candidate[run], probe


def _windows(
    correction: Correction, request: Request, needed: Integers, log2: NDArray, baf: NDArray | None
) -> Windows:
    layout, first, stop = correction.layout, request.ends[:, :1], request.ends[:, 1:]
    row, length = _rows(first, stop)
    near = layout.stretch(np.clip(row, first, stop - 1)) == layout.stretch(row)
    usable = near & (row < np.minimum(stop + END_REACH, layout.n_probes))
    position = needed.searchsorted(_members(np.where(usable, row, first), np.where(usable, length, 1)))
    coefficients, noise, weight = (read_rows(array, needed) for array in correction.probes)
    residual = to_working(log2, correction.depth) * response(coefficients[:, :1], correction.depth)

    runs = length > 1
    in_run = np.arange(_LONGEST_RUN) < length[runs, None]
    precision = np.nan_to_num(weight / noise**2)[position[runs]] * in_run

    def by_row(values: NDArray) -> NDArray:
        """Single probes as they are, and runs as their precision-weighted means."""
        rows, present = values[position[..., 0]], ~np.isnan(values)
        total, share = (_run_sums(x, position[runs], precision) for x in (np.nan_to_num(values), present))
        rows[runs] = total / np.where(share > 0, share, np.nan)
        return rows

    row_noise, row_weight = noise[position[..., 0]], weight[position[..., 0]]
    row_noise[runs], row_weight[runs] = np.maximum(precision.sum(axis=1), 1e-6) ** -0.5, 1
    usable &= ~np.isnan(row_noise)
    alleles = None
    if baf is not None:
        ratios = _allele_ratios(correction, request, needed, baf)
        alleles = ratios[position[..., 0]]
        alleles[runs] = _run_sums(ratios, position[runs], weight[position[runs]] * in_run)
    return Windows(
        residual=by_row(residual),
        coefficients=np.nan_to_num(by_row(coefficients)),
        noise=np.where(usable, row_noise, 1),
        typical=length.astype(np.float32) ** -0.5,
        weight=np.where(usable, row_weight, 0),
        row=row,
        inside=(row >= first) & (row < stop),
        candidate=request.candidates,
        gathered=request.ends,
        alleles=alleles,
    )


def _run_sums(values: NDArray, members: Integers, weights: NDArray) -> NDArray:
    """A member at a time, since all at once would take sixteen times the memory."""
    sums = np.zeros((len(members), *values.shape[1:]), np.float32)
    for member, weight in zip(members.T, weights.T, strict=True):
        sums += values[member] * weight.reshape(-1, *[1] * (values.ndim - 1))
    return sums


def _allele_ratios(correction: Correction, request: Request, rows: Integers, baf: NDArray) -> NDArray:
    """(rows, `ALLELIC_COPIES`, samples)"""
    alleles, width = correction.alleles, baf.shape[1]
    assert alleles
    first = request.ends[:1, 0] if len(rows) else np.zeros(1, int)
    ploidy = correction.of_samples("ploidy", first, np.arange(correction.layout.n_samples))
    samples = SampleAlleles(*(pad(each[request.samples], width) for each in alleles.of_samples(ploidy)))
    probes = ProbeAlleles(*read_rows(alleles.probes, rows).T[..., None])
    size = max(1, correction.layout.kernel_values // width)
    return np.stack(in_batches(allele_ratios, size, (baf, probes), samples), axis=1)


def _read_cells(
    array: zarr.Array, rows: list[Integers], requests: Sequence[Request], layout: Layout
) -> list[NDArray]:
    every = np.unique(np.concatenate(rows))
    wanted = [(every.searchsorted(own), each.samples) for own, each in zip(rows, requests, strict=True)]
    cells = [np.full((len(at), padded_width(len(samples))), np.nan, np.float32) for at, samples in wanted]
    for columns in layout.sample_tiles():
        tile = read_rows(array, every, columns)
        for (at, samples), own in zip(wanted, cells, strict=True):
            here = slice(*samples.searchsorted([columns.start, columns.stop]))
            is_whole = here.stop - here.start == tile.shape[1]
            own[:, here] = tile[at] if is_whole else tile[np.ix_(at, samples[here] - columns.start)]
    return cells


def _members(row: Integers, length: Integers) -> Integers:
    """(candidates, rows, probes of a row), where a short row repeats its last probe."""
    return row[..., None] + np.minimum(np.arange(_LONGEST_RUN), length[..., None] - 1)


def _rows(first: NDArray, stop: NDArray) -> tuple[NDArray, NDArray]:
    """Each row's first probe and number of probes."""
    index = np.arange(ROWS) - END_REACH
    middle = np.maximum(stop - first - 2 * END_ROWS, _MIDDLE_ROWS)
    part = np.clip(index - END_ROWS, 0, _MIDDLE_ROWS)
    row = first + index + part * middle // _MIDDLE_ROWS - part
    return row, np.minimum(np.diff(row, append=row[:, -1:] + 1), _LONGEST_RUN)

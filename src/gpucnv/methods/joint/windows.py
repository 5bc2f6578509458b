"""Candidates of any width as windows of one shape: their probes, with some flank on either side."""

from typing import NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.kernels.alleles import ProbeAlleles, SampleAlleles, allele_ratios
from gpucnv.kernels.scales import response, to_working
from gpucnv.store.arrays import read_array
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
    gathered
        (candidates, 2) the ends for which the rows were chosen.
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
    gathered: NDArray[np.int64]
    alleles: NDArray | None

    def ends(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        first = np.where(self.inside, self.row, np.iinfo(np.int64).max).min(axis=1)
        return first, np.where(self.inside, self.row, 0).max(axis=1) + 1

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


def gather_windows(correction: Correction, first: NDArray, stop: NDArray) -> Windows:
    layout, first, stop = correction.layout, first[:, None], stop[:, None]
    row, length = _rows(first, stop)
    near = layout.stretch(np.clip(row, first, stop - 1)) == layout.stretch(row)
    usable = near & (row < np.minimum(stop + END_REACH, layout.n_probes))
    # (candidates, rows, probes of a row), where a short row repeats its last probe.
    members = np.where(usable, row, first)[..., None] + np.minimum(
        np.arange(_LONGEST_RUN), length[..., None] - 1
    )
    needed, position = np.unique(members, return_inverse=True)
    position = position.reshape(members.shape)

    coefficients, noise, weight = (read_array(array, needed) for array in correction.probes)
    residual = _read_all_samples(correction.log2, needed, layout)
    residual = to_working(residual, correction.depth) * response(coefficients[:, :1], correction.depth)

    runs = length > 1
    precision = np.nan_to_num(weight / noise**2)[position[runs]] * (
        np.arange(_LONGEST_RUN) < length[runs, None]
    )

    def by_row(values: NDArray) -> NDArray:
        """Single probes as they are, and runs as their precision-weighted means."""
        rows, of_runs = values[position[..., 0]], values[position[runs]]
        missing = np.isnan(of_runs)
        total, share = (
            np.einsum("rp,rps->rs", precision, x) for x in (np.where(missing, 0, of_runs), ~missing)
        )
        rows[runs] = total / np.where(share > 0, share, np.nan)
        return rows

    row_noise, row_weight = noise[position[..., 0]], weight[position[..., 0]]
    row_noise[runs], row_weight[runs] = np.maximum(precision.sum(axis=1), 1e-6) ** -0.5, 1
    usable &= ~np.isnan(row_noise)
    return Windows(
        residual=by_row(residual),
        coefficients=np.nan_to_num(by_row(coefficients)),
        noise=np.where(usable, row_noise, 1),
        typical=length.astype(np.float32) ** -0.5,
        weight=np.where(usable, row_weight, 0),
        row=row,
        inside=(row >= first) & (row < stop),
        gathered=np.column_stack([first, stop]),
        alleles=_allele_rows(correction, needed, position, length, weight) if correction.alleles else None,
    )


def _allele_rows(
    correction: Correction, needed: NDArray, position: NDArray, length: NDArray, weight: NDArray
) -> NDArray:
    """A row's ratios are the sums of its probes'. All `needed` probes are on one kind of chromosome."""
    alleles, layout = correction.alleles, correction.layout
    assert alleles
    baf, width = _read_all_samples(alleles.baf, needed, layout), padded_width(layout.n_samples)
    ploidy = correction.of_samples(
        "ploidy", needed[:1] if len(needed) else np.zeros(1, int), np.arange(layout.n_samples)
    )
    samples = SampleAlleles(*(pad(each, width) for each in alleles.of_samples(ploidy)))
    probes = ProbeAlleles(*read_array(alleles.probes, needed).T[..., None])
    ratios = np.stack(
        in_batches(allele_ratios, max(1, layout.kernel_values // width), (baf, probes), samples), axis=1
    )
    rows, runs = ratios[position[..., 0]], length > 1
    members = weight[position[runs]] * (np.arange(_LONGEST_RUN) < length[runs, None])
    rows[runs] = np.einsum("rp,rpcs->rcs", members, ratios[position[runs]])
    return rows


def _read_all_samples(array: zarr.Array, rows: NDArray, layout: Layout) -> NDArray:
    values = np.full((len(rows), padded_width(layout.n_samples)), np.nan, np.float32)
    for columns in layout.sample_tiles():
        values[:, columns] = read_array(array, (rows, columns))
    return values


def _rows(first: NDArray, stop: NDArray) -> tuple[NDArray, NDArray]:
    """Each row's first probe and number of probes."""
    index = np.arange(ROWS) - END_REACH
    middle = np.maximum(stop - first - 2 * END_ROWS, _MIDDLE_ROWS)
    part = np.clip(index - END_ROWS, 0, _MIDDLE_ROWS)
    row = first + index + part * middle // _MIDDLE_ROWS - part
    return row, np.minimum(np.diff(row, append=row[:, -1:] + 1), _LONGEST_RUN)

"""Candidates of any width as windows of one shape: their probes, with some flank on either side."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges
from gpucnv.kernels.scales import response, to_working
from gpucnv.methods.joint.candidates import END_REACH
from gpucnv.store.arrays import read_array
from gpucnv.store.layout import pad, padded_width
from gpucnv.store.model import Correction

# A long candidate keeps single probes at its ends, and between them the means of evenly spread runs.
_END_ROWS, _MIDDLE_ROWS, _LONGEST_RUN = 8, 8, 16
_INNER_ROWS = 2 * _END_ROWS + _MIDDLE_ROWS
ROWS = _INNER_ROWS + 2 * END_REACH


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
    """

    residual: NDArray[np.float32]
    coefficients: NDArray[np.float32]
    noise: NDArray[np.float32]
    typical: NDArray[np.float32]
    weight: NDArray[np.float32]
    row: NDArray[np.int64]
    inside: NDArray[np.bool_]


def gather_windows(correction: Correction, first: NDArray, stop: NDArray) -> Windows:
    layout = correction.layout
    row, length = _rows(first[:, None], stop[:, None])
    inside = (row >= first[:, None]) & (row < stop[:, None])
    near = layout.stretch(np.clip(row, first[:, None], stop[:, None] - 1)) == layout.stretch(row)
    usable = near & (row < np.minimum(stop + END_REACH, layout.n_probes)[:, None])
    row_read = np.where(usable, row, first[:, None])

    owner, member = expand_ranges(row_read.ravel(), (row_read + length).ravel())
    needed, position = np.unique(member, return_inverse=True)
    coefficients, noise, weight = (read_array(array, needed) for array in correction.probes)
    log2 = [read_array(correction.log2, (needed, columns)) for columns in layout.sample_tiles()]
    residual = pad(np.hstack(log2), padded_width(layout.n_samples), axis=1)
    if correction.depth:
        residual = np.asarray(to_working(residual, True) * response(coefficients[:, :1], True))

    starts = np.searchsorted(owner, np.arange(row.size))
    runs = np.flatnonzero(length.ravel() > 1)
    members = np.minimum(np.arange(_LONGEST_RUN), length.ravel()[runs, None] - 1)
    precision = np.where(
        np.arange(_LONGEST_RUN) == members,
        np.nan_to_num(weight / noise**2)[position[starts[runs, None] + members]],
        0,
    )

    def by_row(values: NDArray) -> NDArray:
        """Single probes as they are, and runs as their precision-weighted means."""
        rows = values[position[starts]]
        of_runs = values[position[starts[runs, None] + members]]
        share = np.where(np.isnan(of_runs), 0, precision[..., None])
        total = share.sum(axis=1)
        rows[runs] = (share * np.nan_to_num(of_runs)).sum(axis=1) / np.where(total > 0, total, np.nan)
        return rows.reshape(*row.shape, -1)

    row_noise, row_weight = noise[position[starts]], weight[position[starts]]
    row_noise[runs], row_weight[runs] = np.maximum(precision.sum(axis=1), 1e-6) ** -0.5, 1
    row_noise, row_weight = row_noise.reshape(row.shape), row_weight.reshape(row.shape)
    usable &= ~np.isnan(row_noise)
    return Windows(
        by_row(residual),
        np.nan_to_num(by_row(coefficients)),
        np.where(usable, row_noise, 1),
        (length**-0.5).astype(np.float32),
        np.where(usable, row_weight, 0),
        row,
        inside,
    )


def _rows(first: NDArray, stop: NDArray) -> tuple[NDArray, NDArray]:
    """Each row's first probe and number of probes."""
    index = np.arange(ROWS) - END_REACH
    middle = np.maximum(stop - first - 2 * _END_ROWS, _MIDDLE_ROWS)
    part = np.clip(index - _END_ROWS, 0, _MIDDLE_ROWS)
    skipped = part * middle // _MIDDLE_ROWS - part
    row = first + index + skipped
    return row, np.minimum(np.diff(row, append=row[:, -1:] + 1), _LONGEST_RUN)

"""Robust summaries on the host, for tables too small or too irregular to be worth compiling for."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAD_TO_SD = 1.4826


def quantile(values: ArrayLike, share: ArrayLike = 0.5, axis: int = 0) -> NDArray:
    """The median or other quantiles, skipping NaN; NaN where there is nothing else.

    One vectorised sort, where `numpy.nanquantile` would loop over columns and warn of empty ones.
    """
    ordered = np.array(np.moveaxis(np.asarray(values), axis, -1), order="C")
    ordered.sort()
    if not ordered.shape[-1]:
        ordered = np.full((*ordered.shape[:-1], 1), np.nan, np.float32)
    rank = np.ravel(share) * np.maximum(
        (~np.isnan(ordered)).sum(axis=-1, keepdims=True, dtype=np.int32) - 1, 0
    )
    low, high = (np.take_along_axis(ordered, f(rank).astype(int), -1) for f in (np.floor, np.ceil))
    values = (low + (high - low) * (rank % 1)).astype(np.float32)
    return np.moveaxis(values, -1, 0) if np.ndim(share) else values[..., 0]


def robust_sd(values: ArrayLike, axis: int = 0) -> NDArray:
    """The standard deviation about zero that the median size of the values implies."""
    return MAD_TO_SD * quantile(np.abs(np.asarray(values)), axis=axis)


def densest_half(values: NDArray) -> tuple[NDArray, NDArray]:
    """The centre and SD of each column, from the shortest range that holds half its values.

    Unlike the median, it hardly moves when a third of the values lie to one side.
    """
    ordered = np.sort(values, axis=0)
    half = (~np.isnan(values)).sum(axis=0) // 2
    upper = np.take_along_axis(
        np.pad(ordered, ((0, len(values)), (0, 0)), constant_values=np.nan),
        np.arange(len(values))[:, None] + half,
        0,
    )
    best = np.nan_to_num(upper - ordered, nan=np.inf).argmin(axis=0)[None]
    low, high = (np.take_along_axis(each, best, 0)[0] for each in (ordered, upper))
    return (low + high) / 2, MAD_TO_SD * (high - low) / 2


def mean(values: NDArray, axis: int = 0) -> NDArray:
    """The mean, skipping NaN; NaN where there is nothing else."""
    missing, filled = np.isnan(values), np.array(values)
    np.copyto(filled, 0, where=missing, casting="unsafe")
    n = values.shape[axis] - missing.sum(axis=axis, dtype=np.float32)
    return filled.sum(axis=axis) / np.where(n, n, np.float32(np.nan))


def steps(values: NDArray) -> NDArray:
    """Each value less the last one above it in its column that is not missing."""
    row, column = np.divmod(np.flatnonzero(np.isnan(values)), values.shape[1])
    column, row = np.divmod(np.sort(column * len(values) + row), max(len(values), 1))
    is_first = np.diff([column, row - np.arange(len(row))], prepend=-1).any(axis=0)
    filled = values.copy()
    filled[row, column] = values[np.maximum(row[is_first] - 1, 0)[is_first.cumsum() - 1], column]
    return values[1:] - filled[:-1]


def run_means(values: NDArray, length: int) -> NDArray:
    """Means of consecutive runs of rows; the last may be short."""
    whole = len(values) // length * length
    runs = mean(values[:whole].reshape(-1, length, *values.shape[1:]), axis=1)
    return np.concatenate([runs, mean(values[whole:])[None]]) if whole < len(values) else runs

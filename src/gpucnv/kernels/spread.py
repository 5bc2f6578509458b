"""Robust summaries on the host, for tables too small or too irregular to be worth compiling for."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAD_TO_SD = 1.4826


def quantile(values: ArrayLike, share: ArrayLike = 0.5, axis: int = 0) -> NDArray:
    """The median or other quantiles, skipping NaN; NaN where there is nothing else.

    One vectorised sort, where `numpy.nanquantile` would loop over columns and warn of empty ones.
    """
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(np.asarray(values), axis, -1)))
    if not ordered.shape[-1]:
        ordered = np.full((*ordered.shape[:-1], 1), np.nan, np.float32)
    rank = np.ravel(share) * np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    low, high = (np.take_along_axis(ordered, f(rank).astype(int), -1) for f in (np.floor, np.ceil))
    values = (low + (high - low) * (rank % 1)).astype(np.float32)
    return np.moveaxis(values, -1, 0) if np.ndim(share) else values[..., 0]


def robust_sd(values: ArrayLike, axis: int = 0) -> NDArray:
    """The standard deviation about zero that the median size of the values implies."""
    return MAD_TO_SD * quantile(np.abs(values), axis=axis)


def mean(values: NDArray, axis: int = 0) -> NDArray:
    """The mean, skipping NaN; NaN where there is nothing else."""
    n = (~np.isnan(values)).sum(axis=axis)
    return np.nansum(values, axis=axis) / np.where(n, n, np.nan).astype(np.float32)


def run_means(values: NDArray, length: int) -> NDArray:
    """Means of consecutive runs of rows; the last may be short."""
    padding = [(0, -len(values) % length)] + [(0, 0)] * (values.ndim - 1)
    return mean(
        np.pad(values, padding, constant_values=np.nan).reshape(-1, length, *values.shape[1:]), axis=1
    )

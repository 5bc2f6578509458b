"""What a file's values measure, and their conversion to log2 ratios or depth."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError

SCALES = ("log2", "log10", "linear", "depth")
NO_SIGNAL_LOG2 = -8.0

_PREVIEW_VALUES = 1 << 20


def preview_rows(n_rows: int, n_columns: int) -> NDArray[np.intp]:
    """Rows spread over a matrix, enough to tell what it holds."""
    count = min(n_rows, 2000, max(16, _PREVIEW_VALUES // n_columns))
    return np.linspace(0, n_rows - 1, count).astype(np.intp)


def check_scale(scale: str | None) -> None:
    if scale is not None and scale not in SCALES:
        raise GpucnvError(f"Unknown signal {scale!r}. Give --signal {'|'.join(SCALES)}.")


def settle_scale(preview: NDArray[np.float32], declared: str | None, source: str) -> str | None:
    """The scale of these values: the declared one if they allow it, or None if they give no clue."""
    values = preview[np.isfinite(preview) & (preview != 0)]
    negative = values[values < 0]
    if declared in ("linear", "depth") and len(negative) > 0.01 * len(values):
        raise GpucnvError(
            f"{source} holds negative values such as {negative[0]:g}, so it is not --signal {declared}. "
            "Give --signal log2 or log10, or write NA for missing values."
        )
    if declared or not len(values):
        return declared
    positive = values[values > 0]
    typical = float(np.median(positive)) if len(positive) else 0.0
    # Depth and linear ratios sometimes mark missing values with one negative number.
    only_marks = len(negative) > 1 and np.ptp(negative) == 0 and len(np.unique(positive)) > 10
    if len(negative) > (0.01 if typical < 0.7 else 0.1) * len(values) and not only_marks:
        _check_log_columns(preview, source)
        return "log2"
    # Log intensities are also positive and near 10, but never zero, whole or large.
    counted = (positive % 1 == 0).all() or (preview == 0).any() or (positive > 20).any()
    if not len(negative) and typical > 3 and counted:
        return "depth"
    raise GpucnvError(
        f"{source}: cannot tell what the values are. Few or none are negative, as log ratios would be, and "
        f"they lie around {typical:.3g}. Give --signal {'|'.join(SCALES)}."
    )


def _check_log_columns(preview: NDArray[np.float32], source: str) -> None:
    varies = np.fmax.reduce(preview) > np.fmin.reduce(preview)
    large = ((preview > 3).sum(axis=0) > max(10, len(preview) / 2)) & ~(preview < 0).any(axis=0) & varies
    if large.any():
        raise GpucnvError(
            f"{source}: sample column {large.argmax() + 1} is large and never negative, but others hold log "
            "ratios. Remove it if it is depth or an annotation, or else give --signal log2."
        )


def check_baf(preview: NDArray[np.float32], source: str) -> None:
    values = preview[np.isfinite(preview) & (preview != 2)]
    outside = values[(values < -0.1) | (values > 1.1)]
    if len(outside) > 0.05 * len(values):
        raise GpucnvError(
            f"{source} holds values such as {outside[0]:g}, so it is not a B allele frequency. "
            "Give fractions from 0 to 1, and check that the signal and --baf are not swapped."
        )


def stored_signal(values: NDArray[np.float32], scale: str) -> NDArray[np.float32]:
    """Log2 ratios or depth, finite or NaN."""
    if scale == "depth":
        return np.where((values >= 0) & (values < np.inf), values, np.nan)
    if scale == "log10":
        values = values * np.float32(np.log2(10))
    elif scale == "linear":
        with np.errstate(divide="ignore"):
            values = np.log2(np.maximum(values, 0))
    if np.isinf(values).any():
        values = np.nan_to_num(values, nan=np.nan, posinf=np.nan, neginf=NO_SIGNAL_LOG2)
    return values


def stored_baf(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """BAF within [0, 1]. A value far outside, such as PennCNV's 2 for a probe without alleles, is missing."""
    return np.where(np.abs(values - 0.5) < 1, np.clip(values, 0, 1), np.nan)

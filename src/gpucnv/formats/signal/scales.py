"""What a file's values measure, and their conversion to log2 ratios or depth."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError

SCALES = ("log2", "log10", "linear", "depth")
NO_SIGNAL_LOG2 = -8.0
# What a format may say of its values, short of their scale.
SOME_LOG, LOG2_OR_COPIES = "log", "log2 or copies"

_PREVIEW_VALUES = 1 << 20
_ENOUGH_VALUES = 20
_MOST_LOG = 30


def preview_rows(n_rows: int, n_columns: int) -> NDArray[np.intp]:
    """Rows spread over a matrix, enough to tell what it holds."""
    count = min(n_rows, 1000, max(16, _PREVIEW_VALUES // n_columns))
    return np.linspace(0, n_rows - 1, count).astype(np.intp)


def check_scale(scale: str | None) -> None:
    if scale is not None and scale not in SCALES:
        raise GpucnvError(f"Unknown signal {scale!r}. Give --signal {'|'.join(SCALES)}.")


def settle_scale(
    preview: NDArray[np.float32], declared: str | None, source: str, usual: str | None = None
) -> str | None:
    """The scale of these values, or None if they give no clue.

    It is the user's `declared` one or else the format's `usual` one, if the values allow it.
    """
    values = preview[np.isfinite(preview) & (preview != 0)]
    negative, positive = values[values < 0], values[values > 0]
    typical = float(np.median(positive)) if len(positive) else 0.0
    scale = declared or usual
    if scale in ("linear", "depth") and len(negative) > 0.01 * len(values):
        raise GpucnvError(
            f"{source} holds negative values such as {negative[0]:g}, so it is not --signal {scale}. "
            "Give --signal log2 or log10, or write NA for missing values."
        )
    all_positive = len(values) >= _ENOUGH_VALUES and not len(negative)
    is_counts = typical > _MOST_LOG or typical > 3 and (positive % 1 == 0).all()
    is_depth = usual == "depth" and not len(negative) or all_positive and is_counts
    if declared in ("log2", "log10") and is_depth:
        raise GpucnvError(
            f"{source} holds depth, around {typical:.3g}, and no logarithms. Give --signal depth."
        )
    is_linear = not len(negative) and 0.75 < typical < 3 and positive.max() > 1
    if usual == LOG2_OR_COPIES and declared in (None, "linear") and is_linear:
        return "copies" if typical > 1.5 else "linear"
    if declared or usual == "depth" or usual in SCALES and not (all_positive and typical > 0.5):
        return scale
    found = _guess_scale(preview, values, typical, source) if len(values) else None
    if usual == SOME_LOG and found == "log2":
        raise GpucnvError(
            f"{source} does not say whether its ratios are log2 or log10. See how the series describes "
            "VALUE, and give --signal log2 or log10."
        )
    return found


def _guess_scale(
    preview: NDArray[np.float32], values: NDArray[np.float32], typical: float, source: str
) -> str:
    negative, positive = values[values < 0], values[values > 0]
    # Depth and linear ratios sometimes mark missing values with one negative number.
    only_marks = len(negative) > 1 and np.ptp(negative) == 0 and len(np.unique(positive)) > 10
    if len(negative) > (0.01 if typical < 0.7 else 0.1) * len(values) and not only_marks:
        _check_log_columns(preview, source)
        return "log2"
    # Log intensities are also positive and near 10, but never zero, whole or large.
    counted = (positive % 1 == 0).all() or (preview == 0).any() or (positive > 20).any()
    if not len(negative) and typical > 3 and counted:
        return "depth"
    if len(preview) >= _ENOUGH_VALUES and piles_like_baf(preview).all():
        raise GpucnvError(
            f"{source} looks like B allele frequencies. Give it with --baf beside the signal, or else give "
            f"--signal {'|'.join(SCALES)}."
        )
    raise GpucnvError(
        f"{source}: cannot tell what the values are. Few or none are negative, as log ratios would be, and "
        f"they lie around {typical:.3g}. Give --signal {'|'.join(SCALES)}."
    )


def piles_like_baf(values: NDArray[np.floating]) -> NDArray[np.bool_]:
    """For each column, whether it holds fractions that pile up at 0 and at 1, unlike scores."""
    fewer = np.minimum((values < 0.1).sum(axis=0), ((values > 0.9) & (values <= 1)).sum(axis=0))
    outside = ((values < 0) | (values > 1) & (values != 2)).any(axis=0)
    return (fewer > 0.1 * (values <= 1).sum(axis=0)) & ~outside


def _check_log_columns(preview: NDArray[np.float32], source: str) -> None:
    if len(preview) >= _ENOUGH_VALUES and (is_baf := piles_like_baf(preview)).any():
        raise GpucnvError(
            f"{source}: sample column {is_baf.argmax() + 1} looks like B allele frequencies, but others hold "
            "log ratios. Head a sample's columns <id>.LRR and <id>.BAF, or else give --signal log2."
        )
    varies = np.fmax.reduce(preview) > np.fmin.reduce(preview)
    least = 0.7 if len(preview) >= 100 else 3
    large = ((preview > least).sum(axis=0) > max(10, len(preview) / 2)) & ~(preview < 0).any(axis=0) & varies
    if large.any():
        raise GpucnvError(
            f"{source}: sample column {large.argmax() + 1} is never negative, but others hold log "
            "ratios. Remove it if it is linear, depth or an annotation, or else give --signal log2."
        )


def check_baf(preview: NDArray[np.float32], source: str) -> None:
    values = preview[np.isfinite(preview) & (preview != 2)]
    outside = values[(values < -0.1) | (values > 1.1)]
    if len(outside) > 0.05 * len(values):
        raise GpucnvError(
            f"{source} holds values such as {outside[0]:g}, so it is not a B allele frequency. "
            "Give fractions from 0 to 1, and check that the signal and --baf are not swapped."
        )


def stored_signal(values: NDArray[np.float32], scale: str, invert: bool) -> NDArray[np.float32]:
    """Log2 ratios or depth, finite or NaN."""
    if scale == "depth":
        return np.where((values >= 0) & (values < np.inf), values, np.nan)
    if scale == "log10":
        values = values * np.float32(np.log2(10))
    elif scale in ("linear", "copies"):
        with np.errstate(divide="ignore"):
            values = np.log2(np.maximum(values, 0)) - np.float32(scale == "copies")
    values = -values if invert else values
    if np.isinf(values).any():
        values = np.nan_to_num(values, nan=np.nan, posinf=np.nan, neginf=NO_SIGNAL_LOG2)
    return values


def stored_baf(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """BAF within [0, 1]. A value far outside, such as PennCNV's 2 for a probe without alleles, is missing."""
    return np.where(np.abs(values - 0.5) < 1, np.clip(values, 0, 1), np.nan)

"""How much each batch of samples is shifted at a locus."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_LEAST_BATCH = 8


def large_batches(batch: NDArray[np.int64]) -> NDArray[np.int64]:
    """Numbered anew, without those too small to tell from a family's CNV."""
    is_large = (batch >= 0) & (np.bincount(batch + 1)[batch + 1] >= _LEAST_BATCH)
    return pd.factorize(np.where(is_large, batch, np.nan), sort=True)[0]


def batch_shifts(deviation: NDArray, variance: NDArray, batch: NDArray[np.int64]) -> NDArray[np.float32]:
    """Each sample's share of its batch's shift, from (loci, samples) deviations; NaN leaves one out.

    Batches are random effects (DerSimonian and Laird), so where they agree nothing is shifted.
    Samples of batch -1 belong to none.
    """
    order = np.argsort(batch, kind="stable")[(batch < 0).sum() :]
    starts = np.flatnonzero(np.diff(batch[order], prepend=-1))
    if len(starts) < 2:
        return np.zeros(deviation.shape, np.float32)
    weight = np.where(np.isnan(deviation), 0, 1 / variance)
    precision, pull = (
        np.add.reduceat(x[:, order], starts, axis=1) for x in (weight, weight * np.nan_to_num(deviation))
    )
    total = precision.sum(axis=1, keepdims=True) + 1e-6
    pull -= precision * pull.sum(axis=1, keepdims=True) / total
    between = (pull**2 / (precision + 1e-6)).sum(axis=1, keepdims=True)
    freedom = (precision > 0).sum(axis=1, keepdims=True) - 1
    spread = np.maximum(between - freedom, 0) / (
        total - (precision**2).sum(axis=1, keepdims=True) / total + 1e-3
    )
    return np.where(batch >= 0, (spread * pull / (spread * precision + 1))[:, batch], 0).astype(np.float32)

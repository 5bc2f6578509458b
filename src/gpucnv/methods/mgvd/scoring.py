"""From a segment's three centroids to its score."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.spread import mean, quantile, robust_sd

REFERENCE_LOSS, REFERENCE_GAIN, REFERENCE_ABSENT = "reference_loss", "reference_gain", "reference_absent"


def centroid_cutoff(centroids: NDArray, robust: bool) -> float:
    """μ + σ of all the centroids of a chromosome, or the same from their median and MAD."""
    values = centroids.ravel()
    if robust:
        return float(np.abs(quantile(values)) + robust_sd(values - quantile(values)))
    return float(mean(values) + np.sqrt(mean((values - mean(values)) ** 2)))


def flag(centroids: NDArray, cutoff: NDArray | float) -> NDArray[np.int8]:
    """The sign of each centroid that is further than the cutoff from zero."""
    return np.where(np.abs(centroids) > cutoff, np.sign(centroids), 0).astype(np.int8)


def score(centroids: NDArray, flags: NDArray) -> NDArray:
    """The sum of the centroids' distances, with a reconstructed weight for lying to one side."""
    return (1 + np.abs(flags.sum(axis=-1))) * 2 * np.ptp(centroids, axis=-1)


def reference_label(flags: NDArray, outlying: NDArray[np.bool_]) -> NDArray[np.str_]:
    """Where every cluster is shifted one way, it is more likely the reference that has the CNV."""
    rho = flags.sum(axis=-1)
    return np.select(
        [(rho == 3) & outlying, rho == 3, rho == -3], [REFERENCE_ABSENT, REFERENCE_LOSS, REFERENCE_GAIN], ""
    )

"""The patterns that samples share: GC waves, plates, scanners."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.spread import robust_sd

_PARTS = 8
_SAMPLES_PER_FACTOR, _PROBES_PER_FACTOR = 5, 200
# Two scans of one person cannot explain more than twice the noise.
_LEAST_STRENGTH = 2.0
# A pattern of fewer samples than this is kinship, or one bad scan, and would soak up their CNVs.
_LEAST_MEMBERS = 6


def shared_factors(residual: NDArray, noise: NDArray, most: int) -> NDArray[np.float32]:
    """Each sample's (samples, factors) scores, scaled so that a probe's loadings are about one.

    These are the principal components of the (probes, samples) residuals that rise above noise in
    most parts of the genome. A component that lives on one stretch is a CNV.
    """
    n = residual.shape[1]
    z = residual / noise
    z /= np.maximum(robust_sd(z, axis=1), 0.3)[:, None] ** min(1, n / 30)
    z = np.clip(np.nan_to_num(z), -3, 3)[np.isfinite(z).any(axis=1)]
    most = min(most, n // _SAMPLES_PER_FACTOR, len(z) // _PROBES_PER_FACTOR)
    if not most:
        return np.zeros((n, 0), np.float32)
    z -= np.outer(z @ (1 / noise) / (noise**-2).sum(), 1 / noise)

    eigenvalues, vectors = np.linalg.eigh((z.T @ z / len(z)).astype(float))
    vectors = vectors[:, ::-1][:, : 3 * most]
    strength = np.median([(part**2).mean(axis=0) for part in np.array_split(z @ vectors, _PARTS)], axis=0)
    bulk = eigenvalues[:-most].mean()
    noise_edge = bulk * (1 + np.sqrt(n / len(z))) ** 2
    members = 1 / (vectors**4).sum(axis=0)
    real = (strength > max(1.2 * noise_edge, _LEAST_STRENGTH * bulk)) & (
        members >= min(_LEAST_MEMBERS, n / 5)
    )
    scores = (vectors * np.sqrt(np.maximum(strength - bulk, 0)))[:, real][:, :most]
    # An eigenvector's sign is arbitrary; fixing it keeps the model the same in any sample order.
    return (noise[:, None] * scores * np.sign((scores**3).sum(axis=0))).astype(np.float32)

"""Reading all samples at some clones, and what a clone without a CNV looks like."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.screening import FAR
from gpucnv.kernels.spread import quantile, robust_sd
from gpucnv.methods.ratios import Ratios

# The share of clones that tails alone may carry through the screen.
_CHANCE_SHARE = 0.02
_PILOT_CLONES, _PILOT_VALUES, _LEAST_OFFSET_SD = (64, 2048), 1 << 22, 0.05


class Clones(NamedTuple):
    """Each sample's `scale`, a usual clone's SD and offset, and how many far values are more than chance."""

    ratios: Ratios
    scale: NDArray
    usual_sd: float = math.nan
    offset_sd: float = math.nan
    least_far: int = 0

    def read(self, rows: slice | NDArray) -> NDArray:
        tiles = self.ratios.correction.layout.sample_tiles()
        return np.concatenate([self.ratios.read(rows, columns) for columns in tiles], axis=1) * self.scale


def measure_clones(ratios: Ratios, rescale: bool) -> Clones:
    """Rescale the arrays if asked, and see what a usual clone then looks like."""
    passed = ratios.correction.passed
    size = (
        ratios.per_sample(lambda values: quantile(np.abs(values)))
        if rescale
        else np.ones(len(passed), np.float32)
    )
    cohort = Clones(ratios, quantile(size[passed]) / np.where(size > 0, size, np.nan))
    n_probes = ratios.correction.layout.n_probes
    clones = int(np.clip(_PILOT_VALUES // len(passed), *_PILOT_CLONES))
    values = cohort.read(np.unique(np.linspace(0, n_probes - 1, clones).astype(int)))[:, passed]
    offsets = quantile(values, axis=1)
    deviation = values - offsets[:, None]
    sd = robust_sd(deviation, axis=1)
    usual_sd = float(np.fmax(quantile(sd[sd > 0]), 1e-6))
    z = deviation / np.maximum(sd, usual_sd / 2)[:, None]
    far = np.maximum((z > FAR).sum(axis=1), (z < -FAR).sum(axis=1))
    # Most clones have no CNV, so the mean of the counts, once capped, is that of chance.
    rate, chance, least_far = np.minimum(far, quantile(far, 0.75) + 1).mean(), 1.0, 0
    while chance > _CHANCE_SHARE:
        chance -= math.exp(least_far * math.log(rate + 1e-9) - rate - math.lgamma(least_far + 1))
        least_far += 1
    return cohort._replace(
        usual_sd=usual_sd, offset_sd=float(np.fmax(robust_sd(offsets), _LEAST_OFFSET_SD)), least_far=least_far
    )

"""Fitting probes on the panel."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.regression import Design, fit_rows
from gpucnv.store.blocks import in_batches
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import pad
from gpucnv.store.model import FIRST_FACTOR
from gpucnv.store.sketch import NO_READS

PANEL = 512
_NOISY_PROBE = 2.5


def choose_panel(cohort: Cohort, passed: NDArray[np.bool_], size: int) -> NDArray[np.int64]:
    return np.sort(by_lot(cohort, passed)[:size])


def by_lot(cohort: Cohort, chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
    """These samples shuffled by name, so that their order in the cohort does not matter."""
    samples = np.flatnonzero(chosen)
    return samples[np.argsort([zlib.crc32(name.encode()) for name in cohort.samples["sample"].iloc[samples]])]


def fit_probes(centred: Any, design: Design, depth: bool, height: int) -> tuple[NDArray, NDArray]:
    """The coefficients and noise of (probes, panel) values; NaN noise where a probe tells nothing."""
    centred = pad(centred, len(design.noise), axis=1)
    coefficients, noise = in_batches(fit_rows, height, (centred,), design)
    # What a very noisy probe seems to share with the factors is mostly the zeros of a common deletion.
    coefficients[:, FIRST_FACTOR:] *= np.minimum(_NOISY_PROBE / noise, 1)[:, None] ** 2
    if depth:
        # Where nobody has reads the bin is unmappable, not deleted.
        reads = (np.asarray(centred) > NO_READS) & np.isfinite(design.noise)
        noise = np.where(reads.any(axis=1), noise, np.nan)
    return coefficients, noise

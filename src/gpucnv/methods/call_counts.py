"""How many calls are too many for one sample."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.kernels.spread import quantile

# Ancestry and the array's reference alone can double a count, and small counts vary by chance.
_USUAL_TIMES, _SPARE_CALLS = 4, 30


def count_calls(calls: pd.DataFrame, n_samples: int) -> NDArray[np.intp]:
    return np.bincount(calls["sample"][calls["direction"] != 0].to_numpy(int), minlength=n_samples)


def most_calls(counts: NDArray[np.intp], passed: NDArray[np.bool_], given: float | None) -> float:
    return (
        float(_USUAL_TIMES * quantile(counts[passed].astype(float)) + _SPARE_CALLS)
        if given is None
        else given
    )

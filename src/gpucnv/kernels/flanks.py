"""Whether the probes of a window differ from those on both sides of it, by two-sample t tests."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

_LEAST_FLANK = 10


def flank_test(
    count: NDArray, total: NDArray, squares: NDArray, alpha: float
) -> tuple[NDArray, NDArray[np.bool_], NDArray[np.bool_]]:
    """From (3, …) sums over the left flank, the window and the right flank.

    Returns the window's shift from its flanks, whether both show it at level `alpha` and in one direction,
    and whether there was anything to test. A flank of under ten probes has no say.
    """
    mean = total / np.maximum(count, 1)
    scatter, sides = squares - total * mean, [0, 2]
    usable = (count[sides] >= _LEAST_FLANK) & (count[1] > 0)
    difference, freedom = (mean[1] - mean[sides]) * usable, (count[1] + count[sides] - 2).clip(1)
    variance = (scatter[1] + scatter[sides]) / freedom * (1 / count[1].clip(1) + 1 / count[sides].clip(1))

    # There are far fewer degrees of freedom than tests.
    seen = np.flatnonzero(np.bincount(freedom.astype(int).ravel(), minlength=2))
    critical = np.zeros(seen.max(initial=0) + 1)
    critical[seen] = fdtri(1, seen, 1 - alpha)
    shown = (difference**2 > critical[freedom.astype(int)] * variance.clip(1e-12)) | ~usable
    tested = usable.any(axis=0)
    differs = tested & shown.all(axis=0) & (difference.prod(axis=0) >= 0)
    return difference.sum(axis=0) / usable.sum(axis=0).clip(1), differs, tested

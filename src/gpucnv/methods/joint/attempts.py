"""The mixtures to try at each candidate. EM finds the nearest optimum, so each story gets its own start."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.mixture import Mixture, Summaries
from gpucnv.kernels.spread import quantile

# Some probes are erratic on one side. That all of a locus's probes are is less and less likely.
_ERRATIC_DF, _ERRATIC_COST, _MOST_ERRATIC_PLACES = 2.5, 3.0, 4
_WEAK_SPACING = 0.55


class Attempts(NamedTuple):
    """Each attempt's candidate, first centre and spacing, whether it allows variants, tails, and prior cost."""

    locus: NDArray[np.int64]
    start: NDArray[np.float32]
    variable: NDArray[np.bool_]
    df: NDArray[np.float32]
    cost: NDArray[np.float32]


def list_attempts(summaries: Summaries, platform: Platform, earlier: Mixture | None) -> Attempts:
    """Every candidate is fitted without variants and with them.

    Unless nearly everyone sits together near zero, the commonest genotype may be any, and each is tried.
    """
    levels, places, df = (np.asarray(each) for each in (platform.levels, summaries.places, summaries.df))
    value, variance = (np.where(summaries.fitted, each, np.nan) for each in summaries[:2])
    low, middle, high = (np.nan_to_num(quantile(value, share, axis=1)) for share in (0.1, 0.5, 0.9))
    noise = quantile(variance, axis=1) ** 0.5
    spread_out = high - low > np.minimum(0.7 * levels[3] + noise, 4 * noise)
    off_centre = np.abs(middle) > 0.4 * levels[3]
    everywhere, narrow = np.ones(len(middle), bool), places <= _MOST_ERRATIC_PLACES

    def attempt(
        where: NDArray, centre: NDArray, spacing: NDArray | float = 1, variable: bool = True, erratic_side: int = -1
    ) -> Attempts:
        start = np.column_stack(np.broadcast_arrays(centre, spacing)).astype(np.float32)
        tails = np.where(np.arange(2) == erratic_side, np.float32(_ERRATIC_DF), df)
        cost = _ERRATIC_COST * places**2 * (erratic_side >= 0)
        (locus,) = np.nonzero(where)
        return Attempts(locus, start[locus], np.full(len(locus), variable), tails[locus], cost[locus])

    zero, doubtful = np.zeros_like(middle), spread_out | off_centre
    attempts = [
        attempt(everywhere, middle, variable=False),
        *(attempt(narrow, middle, variable=False, erratic_side=side) for side in (0, 1)),
        attempt(everywhere, earlier.centre, earlier.spacing) if earlier else attempt(everywhere, middle),
        *(attempt(doubtful, centre) for centre in (middle - levels[1], middle - levels[3], high, zero)),
        attempt(spread_out, zero + middle * ~off_centre, _WEAK_SPACING),
        *(attempt(off_centre & (spacing > 0.25) & (spacing < 2), zero, spacing) for spacing in middle / levels[[1, 3, 4], None]),
    ]
    return Attempts(*map(np.concatenate, zip(*attempts, strict=True)))

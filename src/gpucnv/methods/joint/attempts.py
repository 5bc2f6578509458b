"""The mixtures to try at each candidate. EM finds the nearest optimum, so each story gets its own start."""

from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.em import DILUTED_SPACING, DILUTED_ZERO, NO_VARIANT
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.mixture import Mixture, Summaries
from gpucnv.kernels.scales import response
from gpucnv.kernels.spread import quantile
from gpucnv.store.blocks import take

_COMMON_VARIANTS = np.array([0.1, 0.8, 0.09, 0.01], np.float32)
_COMMON_DELETION = np.array([0.4, 0.598, 0.001, 0.001], np.float32)
_RARE_VARIANTS = np.array([0.01, 0.979, 0.01, 0.001], np.float32)
_WEAK_SPACING = 0.55
# Some probes are erratic on one side. That all of a locus's probes are is less and less likely.
_ERRATIC_DF, _ERRATIC_COST, _MOST_ERRATIC_PLACES = 2.5, 3.0, 3


class Attempts(NamedTuple):
    """Each attempt's candidate, first mixture, tails, and what its story costs a priori."""

    locus: NDArray[np.int64]
    start: Mixture
    most_df: NDArray[np.float32]
    cost: NDArray[np.float32]


def list_attempts(summaries: Summaries, platform: Platform, depth: bool, earlier: Mixture | None) -> Attempts:
    """Every candidate is fitted without variants and with them.

    Unless nearly everyone sits together near zero, the commonest genotype may be any, and each is tried.
    """
    levels, places = platform.levels, summaries.places
    value, variance = (np.where(summaries.fitted, each, np.nan) for each in summaries[:2])
    low, middle, high = np.nan_to_num(quantile(value, [0.1, 0.5, 0.9], axis=1))
    noise = quantile(variance, axis=1) ** 0.5
    spread_out = high - low > np.minimum(0.7 * levels[3] + noise, 4 * noise)
    off_centre = np.abs(middle) > 0.4 * levels[3]
    unanchored = summaries.centre_sd > 0.5 * levels[3]
    everywhere, zero = np.ones(len(middle), bool), np.zeros_like(middle)

    def attempt(
        where: NDArray,
        centre: NDArray,
        spacing: NDArray | float,
        alleles: NDArray,
        erratic: int = -1,
        diluted: bool = False,
    ) -> Attempts:
        """`erratic` is the side, if any, on which the tail is heavy."""
        spacing = response(centre, depth) * spacing
        none = spacing * (DILUTED_ZERO * levels[1] if diluted else levels[0])
        start = Mixture(
            centre, spacing, none, zero + 1, np.ones((len(zero), 2)), zero[:, None] + alleles, zero + diluted
        )
        df = np.where(np.arange(2) == erratic, np.float32(_ERRATIC_DF), summaries.most_df)
        every = Attempts(np.arange(len(middle)), start, df, _ERRATIC_COST * places**2 * (erratic >= 0))
        return take(every, where)

    attempts = [
        attempt(everywhere, middle, 1, NO_VARIANT),
        attempt(spread_out, middle, 1, _COMMON_VARIANTS),
        attempt(~spread_out & (earlier is None), middle, 1, _RARE_VARIANTS),
        attempt(spread_out, middle * ~off_centre, _WEAK_SPACING, _COMMON_VARIANTS),
        *(
            attempt(spread_out & unanchored, centre, 1, _COMMON_VARIANTS)
            for centre in (high - levels[1], middle - levels[4])
        ),
        *(
            attempt(spread_out | off_centre, centre, 1, _COMMON_VARIANTS)
            for centre in (middle - levels[1], middle - levels[3], high, zero)
        ),
        *(
            attempt(off_centre & (spacing > 0.25) & (spacing < 2), zero, spacing, _COMMON_VARIANTS)
            for spacing in middle / levels[[1, 3, 4], None]
        ),
    ]
    # Only where no copies is a tenth of the cohort does a paralogue make it pass for one.
    spacing = (low - high) / (DILUTED_ZERO * levels[1])
    shallow = spread_out & (spacing > DILUTED_SPACING / 2) & (spacing < 1.5 * DILUTED_SPACING) & (not depth)
    attempts.append(attempt(shallow, high, spacing, _COMMON_DELETION, diluted=True))
    if earlier:
        attempts.append(
            attempt(everywhere, middle, 1, NO_VARIANT)._replace(start=earlier._replace(inflation=zero + 1))
        )
        attempts += [attempt(places <= _MOST_ERRATIC_PLACES, middle, 1, NO_VARIANT, side) for side in (0, 1)]
    return jax.tree.map(lambda *parts: np.concatenate(parts), *attempts)

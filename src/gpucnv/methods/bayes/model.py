"""The priors and chains that segmenting and refining share, and windows as the kernels take them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpucnv.errors import GpucnvError
from gpucnv.kernels.events import Limits, Prior, Sums, Windows
from gpucnv.methods.parameters import Method, parameter

_LEAST_EDGES, _LEAST_KEPT, _LARGEST_IN_UNITS = 128, 8, 5
# Single precision cannot tell a variance below this share of the sum of squares from none.
_ROUNDING = 1e-7


@dataclass(frozen=True, kw_only=True)
class EventModel(Method):
    """Rectangular events on a zero baseline, in normal noise (Zhang and Gerstein 2010).

    Parameters
    ----------
    amplitudes
        The means of an amplitude's prior, in log2, of which each is equally likely.
    amplitude_sd
        The prior's SD about them. With 0, an amplitude is exactly one of them.
    noise_shape
        Of the noise variance's inverse-gamma prior.
    noise_scale
        Of the same prior.
    standardise
        Whether `amplitude_sd` and `noise_scale` count in the sample's noise, and so suit any platform.
        `amplitude_sd` counts in fifths of the window's largest value, where that is more.
    robust
        Whether to pull in wild probes, and the erratic values of zero copies, first.
    chains
        How many chains sample each window.
    sweeps
        Of each chain, with its warm-up.
    warmup
        The sweeps that are discarded. Few are needed, since a chain starts from an all but exact draw.
    second_try
        Chains that have not converged run again, this many times as long and thinned as much. 1 leaves them.
    seed
        Of the random numbers. `--seed` sets it too.
    """

    amplitudes: tuple[float, ...] = (0.0,)
    amplitude_sd: float = parameter(5.0, 0, 1_000_000, paper=100.0)
    noise_shape: float = parameter(1.0, 0.001, 1_000_000)
    noise_scale: float = parameter(1.0, 0.000001, 1_000_000)
    standardise: bool = parameter(True, paper=False)
    robust: bool = parameter(True, paper=False)
    chains: int = parameter(4, 1, 16)
    sweeps: int = parameter(220, _LEAST_KEPT, 20_000, paper=500)
    warmup: int = parameter(20, paper=100)
    second_try: int = parameter(4, 1, 100, paper=1)
    seed: int = parameter(0, 0, 2**31 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kept < _LEAST_KEPT:
            raise GpucnvError(
                f"{self.name}.sweeps is {self.sweeps}, which leaves too few after a warmup of {self.warmup}. "
                f"Choose {self.warmup + _LEAST_KEPT} or more, or lower the warmup."
            )
        if self.amplitude_sd == 0 and 0 in self.amplitudes:
            raise GpucnvError(
                f"With {self.name}.amplitude_sd at 0, an amplitude of 0 is no event. "
                f"Give the possible ones, as in {self.name}.amplitudes=-0.5,0.35."
            )

    @property
    def kept(self) -> int:
        return self.sweeps - self.warmup

    def windows(self, values: NDArray, noise: NDArray, limits: Limits, weights: ArrayLike = 1) -> Windows:
        """From (windows, rows) values, NaN where missing, and a guess at each window's noise."""
        n, rows = values.shape
        weights = np.where(np.isnan(values), 0, weights)
        values = np.where(weights > 0, values, 0)
        edges = max(1 << rows.bit_length(), _LEAST_EDGES)

        def running_sum(terms: NDArray) -> NDArray:
            sums = np.zeros((n, edges), np.float32)
            sums[:, 1 : rows + 1] = terms.cumsum(axis=1, dtype=float)
            sums[:, rows + 1 :] = sums[:, rows, None]
            return sums

        # An event far beyond the prior's reach would be shrunk, or taken for noise.
        units = noise, np.maximum(noise, np.abs(values).max(axis=1, initial=0) / _LARGEST_IN_UNITS)
        of_noise, of_amplitude = np.square(units) if self.standardise else np.ones((2, n))
        squares, present = (weights * values**2).sum(axis=1, dtype=float), (weights > 0).sum(axis=1)
        noise_scale = np.maximum(self.noise_scale * of_noise, _ROUNDING * squares * present)
        amplitude = np.tile(self.amplitudes, (n, 1)), self.amplitude_sd**2 * of_amplitude
        prior = Prior(
            *(each.astype(np.float32) for each in (*amplitude, np.full(n, self.noise_shape), noise_scale))
        )
        sums = Sums(running_sum(weights * values), running_sum(weights))
        return Windows(sums, squares.astype(np.float32), present.astype(np.float32), limits, prior)


def make_limits(
    rows: NDArray,
    events: int,
    start: Any = (0, math.inf),
    stop: Any = (0, math.inf),
    width: Any = (1, math.inf),
) -> Limits:
    """For windows of so many rows. Each least and most broadcasts to (windows, events)."""
    rows = rows[:, None] + np.zeros(events, int)
    # A least that lies past the window is held just past it, where it still allows nothing.
    bounds = (
        (np.minimum(least, last + 1), np.minimum(most, last))
        for (least, most), last in ((start, rows - 1), (stop, rows), (width, rows))
    )
    return Limits(*(each.astype(np.int32) for pair in bounds for each in pair))

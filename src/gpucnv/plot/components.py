"""A locus's fitted mixture, as curves."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import jax
import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.kernels.likelihood import Platform, student_log_density
from gpucnv.kernels.mixture import Mixture, Summaries, clusters
from gpucnv.kernels.scales import response
from gpucnv.store.arrays import open_array, read_array
from gpucnv.store.device import choose_device, keep_compiled_kernels
from gpucnv.store.model import open_platform


class Curves(NamedTuple):
    """(ploidies, copies): each component's level against the expected ploidy, scale, tails and share."""

    level: NDArray
    sd: NDArray
    df: NDArray
    share: NDArray

    def density(self, ploidy: int, copies: int, x: NDArray) -> NDArray:
        """Times the component's share."""
        level, sd, df, share = (each[ploidy, copies] for each in self)
        with jax.default_device(choose_device("cpu")):
            return share * np.exp(jax.jit(student_log_density)(x - level, sd**2, df))


@dataclass(frozen=True)
class FittedMixture:
    mixture: Mixture
    platform: Platform
    depth: bool

    @classmethod
    def of(cls, model: zarr.Group, row: int, depth: bool) -> Self:
        rows = read_array(open_array(model, "mixtures"), slice(row, row + 1))
        mixture = Mixture(*(each[0] for each in Mixture.of_rows(rows)))
        return cls(mixture._replace(inflation=1.0), open_platform(model), depth)

    def curves(self, sd: float, probes: int) -> Curves:
        """For samples whose mean of so many probes has this SD, which the run does not keep."""
        # The mixture is of reads as they were counted, and the plot of their ratio to the non-carriers'.
        gain, ploidy = float(response(self.mixture.centre, self.depth)), np.arange(3)
        unused = dict.fromkeys(("fitted", "centre_sd", "places"))
        data = Summaries(np.zeros(3), (gain * sd) ** 2, float(probes), most_df=np.full(2, np.inf), **unused)
        keep_compiled_kernels()
        with jax.default_device(choose_device("cpu")):
            found = jax.device_get(jax.jit(clusters)(data, self.mixture, ploidy, self.platform))
        return Curves(found.level.T / gain, np.sqrt(found.variance.T) / gain, found.df.T, found.prior.T)

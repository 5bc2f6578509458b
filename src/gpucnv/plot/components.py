"""A locus's fitted mixture, as curves. Only this part of the plots needs JAX, and only once there is one."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.scales import response
from gpucnv.store.arrays import open_array, read_array
from gpucnv.store.result import Result


class Curves(NamedTuple):
    """(ploidies, copies): each component's level against the expected ploidy, scale, tails and share."""

    level: NDArray
    sd: NDArray
    df: NDArray
    share: NDArray

    def density(self, ploidy: int, copies: int, x: NDArray) -> NDArray:
        """Times the component's share."""
        level, sd, df, share = (each[ploidy, copies] for each in self)
        shape = (1 + ((x - level) / sd) ** 2 / df) ** (-(df + 1) / 2)
        return share * shape * np.exp(-1 / (4 * df)) / (np.sqrt(2 * np.pi) * sd)


@dataclass(frozen=True)
class FittedMixture:
    parameters: NDArray
    platform: dict[str, NDArray]
    depth: bool

    @classmethod
    def of(cls, result: Result, row: int, depth: bool) -> Self | None:
        stored = result.stored_group()
        if "model/mixtures" not in stored:
            return None
        facts: Any = stored["model"].attrs["platform"]
        platform = {name: np.array(part, np.float32) for name, part in facts.items()}
        return cls(read_array(open_array(stored, "model/mixtures"), slice(row, row + 1)), platform, depth)

    def curves(self, sd: float, probes: int) -> Curves:
        """For samples whose mean of so many probes has this SD, which the run does not keep."""
        import jax

        from gpucnv.kernels.likelihood import Platform
        from gpucnv.kernels.mixture import Mixture, Summaries, clusters
        from gpucnv.store.device import choose_device, keep_compiled_kernels

        mixture = Mixture(*(each[0] for each in Mixture.of_rows(self.parameters)))._replace(inflation=1.0)
        # The mixture is of reads as they were counted, and the plot of their ratio to the non-carriers'.
        gain, ploidy = float(response(mixture.centre, self.depth)), np.arange(3)
        unused = dict.fromkeys(("fitted", "centre_sd", "places"))
        data = Summaries(np.zeros(3), (gain * sd) ** 2, float(probes), most_df=np.full(2, np.inf), **unused)
        keep_compiled_kernels()
        with jax.default_device(choose_device("cpu")):
            found = jax.device_get(jax.jit(clusters)(data, mixture, ploidy, Platform(**self.platform)))
        return Curves(found.level.T / gain, np.sqrt(found.variance.T) / gain, found.df.T, found.prior.T)

"""What the chains drew: diagnostics, quantiles, and means along the rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpucnv.kernels.events import Draw

QUANTILES = {"median": 0.5, "low": 0.025, "high": 0.975}
OF_EVENTS = ("start", "stop", "amplitude")
_MOST_R_HAT, _LEAST_ESS = 1.05, 100


class Draws(NamedTuple):
    """Of each window's so many `events`: (windows, chains, kept, events) draws, where spare ones are zero.

    The noise SD and the densities are (windows, chains, kept). `r_hat` and `ess` are each window's worst.
    """

    events: NDArray
    start: NDArray
    stop: NDArray
    amplitude: NDArray
    noise: NDArray
    log_likelihood: NDArray
    log_density: NDArray
    r_hat: NDArray
    ess: NDArray

    @classmethod
    def diagnosed(cls, events: NDArray, draw: Draw, log_likelihood: NDArray, log_prior: NDArray) -> "Draws":
        (window, event), noise = _used(events), np.sqrt(draw.variance)
        r_hat, ess = diagnose(noise)
        for name in OF_EVENTS:
            own_r_hat, own_ess = diagnose(getattr(draw, name)[window, ..., event])
            np.maximum.at(r_hat, window, own_r_hat)
            np.minimum.at(ess, window, own_ess)
        densities = log_likelihood, log_likelihood + log_prior
        return cls(events.copy(), draw.start, draw.stop, draw.amplitude, noise, *densities, r_hat, ess)

    @property
    def converged(self) -> NDArray[np.bool_]:
        return (self.r_hat <= _MOST_R_HAT) & (self.ess >= _LEAST_ESS)

    def verdicts(self) -> pd.DataFrame:
        """A row for each window."""
        return pd.DataFrame({"r_hat": self.r_hat, "ess": self.ess, "converged": self.converged})

    def of_events(self) -> pd.DataFrame:
        """A row for each event, with its window's verdict."""
        window, event = _used(self.events)
        parts = (describe(name, getattr(self, name)[window, ..., event]) for name in OF_EVENTS)
        return pd.concat([pd.DataFrame({"window": window, "event": event}), *parts], axis=1).join(
            self.verdicts(), on="window"
        )

    def row_means(self, rows: int, heights: ArrayLike = 1) -> NDArray:
        """(windows, rows): over the draws, the mean height of the event that covers a row, or else 0."""
        (n, chains, kept, _), (window, event) = self.start.shape, _used(self.events)
        heights = np.broadcast_to(heights, self.start.shape)[window, ..., event].ravel()
        origin = (rows + 1) * window[:, None, None]
        rise, fall = (
            np.bincount((origin + edge[window, ..., event]).ravel(), heights, n * (rows + 1))
            for edge in (self.start, self.stop)
        )
        return (rise - fall).reshape(n, rows + 1).cumsum(axis=1)[:, :-1] / (chains * kept)


def diagnose(draws: NDArray) -> tuple[NDArray, NDArray]:
    """Split R-hat and effective sample size of (quantities, chains, kept) draws.

    What never varies has nothing left to converge, but chains that each keep their own value do not agree.
    """
    from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

    n = draws.shape[1] * draws.shape[2]
    r_hat, ess = np.ones(len(draws)), np.full(len(draws), float(n))
    varies = (draws != draws[:, :1, :1]).any(axis=(1, 2))
    if varies.any():
        by_chain = np.moveaxis(draws[varies].astype(float), 0, -1)
        with np.errstate(divide="ignore", invalid="ignore"):
            r_hat[varies], ess[varies] = split_gelman_rubin(by_chain), effective_sample_size(by_chain)
    return np.where(np.isnan(r_hat), np.inf, r_hat), np.nan_to_num(ess).clip(0, n)


def describe(name: str, draws: NDArray) -> pd.DataFrame:
    """The quantiles, mean and SD of (rows, chains, kept) draws. A quantile is one of the draws."""
    n = draws.shape[1] * draws.shape[2]
    ordered = np.sort(draws.reshape(-1, n)).astype(float if draws.dtype.kind == "f" else np.int64)
    columns = {label: ordered[:, int(np.ceil(share * n)) - 1] for label, share in QUANTILES.items()}
    return pd.DataFrame({**columns, "mean": ordered.mean(axis=1), "sd": ordered.std(axis=1)}).add_prefix(
        f"{name}_"
    )


def _used(events: NDArray) -> tuple[NDArray, ...]:
    """Each event's window, and its place in it."""
    return np.nonzero(np.arange(events.max(initial=0)) < events[:, None])

"""What `segment` returns: the events of many windows, with everything that their chains drew."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpucnv.errors import GpucnvError
from gpucnv.methods.bayes.draws import OF_EVENTS, Draws, describe
from gpucnv.methods.bayes.factors import Chosen
from gpucnv.store.blocks import take


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """The events in each window. Starts and stops count its probes from 0, and a stop is past the last.

    Attributes
    ----------
    windows
        A row for each: its number of ``events``, their ``log_bayes_factor`` against none, and the ``noise``
        SD. Then the worst split ``r_hat`` and effective sample size ``ess`` of all that was sampled in it,
        and whether it has ``converged``.
    events
        A row for each ``window`` and ``event``: its ``start``, ``stop`` and ``amplitude``, and its window's
        diagnostics. Like the noise, each has a ``_median``, a 95% interval from ``_low`` to ``_high``, a
        ``_mean`` and an ``_sd``.
    log_bayes_factors
        Windows × numbers of events. It is empty if the number was given.
    values
        Probes × windows, as they were given.
    """

    events: pd.DataFrame
    windows: pd.DataFrame
    log_bayes_factors: pd.DataFrame
    values: pd.DataFrame
    _groups: list[Draws]

    @property
    def converged(self) -> bool:
        return bool(self.windows["converged"].all())

    @cached_property
    def probability(self) -> pd.DataFrame:
        """Probes × windows: that the probe lies in an event."""
        return self._row_means(lambda draws: 1)

    @cached_property
    def fitted(self) -> pd.DataFrame:
        """Probes × windows: the posterior mean of the signal."""
        return self._row_means(lambda draws: draws.amplitude)

    def draws(self, window: Hashable = None) -> dict[str, NDArray]:
        """One window's draws as ArviZ takes a posterior: (chain, draw), and (chain, draw, event).

        They are ``start stop amplitude noise log_likelihood`` and, up to a constant, ``log_density``.
        """
        names = self.windows.index
        if window not in names and not (window is None and len(names) == 1):
            raise GpucnvError(f"There is no window {window!r}. Name one, such as {names.tolist()[0]!r}.")
        group, at = divmod(0 if window is None else names.tolist().index(window), len(self._groups[0].events))
        drawn = take(self._groups[group], at)
        of_events = {
            name: getattr(drawn, name)[..., : drawn.events].copy() for name in OF_EVENTS if drawn.events
        }
        return of_events | {
            name: getattr(drawn, name).copy() for name in ("noise", "log_likelihood", "log_density")
        }

    def __repr__(self) -> str:
        sizes = f"{len(self.events):,} events in {len(self.windows):,} windows"
        return f"<Posterior of {sizes}, of which {(~self.windows['converged']).sum():,} have not converged>"

    def _row_means(self, heights: Callable[[Draws], ArrayLike]) -> pd.DataFrame:
        means = [draws.row_means(len(self.values), heights(draws)) for draws in self._groups]
        return pd.DataFrame(np.concatenate(means).T, self.values.index, self.windows.index)


class Part(NamedTuple):
    """Of some consecutive windows."""

    draws: Draws
    log_factors: NDArray
    windows: pd.DataFrame
    events: pd.DataFrame

    @classmethod
    def of(cls, draws: Draws, log_factors: NDArray, chosen: Chosen, names: pd.Index) -> "Part":
        windows = pd.DataFrame({"events": chosen.events, "log_bayes_factor": chosen.log_factor})
        windows, events = windows.join([describe("noise", draws.noise), draws.verdicts()]), draws.of_events()
        return cls(draws, log_factors, windows.set_axis(names), events.assign(window=names[events["window"]]))


def join_parts(parts: list[Part], values: pd.DataFrame) -> Posterior:
    draws, log_factors, of_windows, events = zip(*parts, strict=True)
    windows = pd.concat(list(of_windows)).rename_axis("window")
    factors = pd.DataFrame(np.concatenate(log_factors), windows.index).rename_axis(columns="events")
    return Posterior(pd.concat(list(events), ignore_index=True), windows, factors, values, list(draws))

"""The Bayesian model on values that the user holds."""

import warnings
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpucnv.errors import GpucnvError
from gpucnv.kernels.events import Limits, Windows
from gpucnv.methods.bayes import Bayes
from gpucnv.methods.bayes.factors import Chosen, estimated_evidence, exact_evidence, log_counts
from gpucnv.methods.bayes.model import make_limits
from gpucnv.methods.bayes.posterior import Part, Posterior, join_parts
from gpucnv.methods.bayes.sampling import Sampler, seed_names
from gpucnv.methods.bayes.stepwise import MOST_EVENTS, MOST_ROWS
from gpucnv.methods.cbs.smoothing import smooth_outliers, trimmed_sd
from gpucnv.methods.series import Series
from gpucnv.store.blocks import in_threads, take
from gpucnv.store.device import choose_device, keep_compiled_kernels

_MOST_BYTES, _LARGEST_VALUE = 4 * 10**9, 1e9
# As a share of the largest value. With less noise, single precision could not tell it from rounding.
_LEAST_NOISE = 1e-3


def segment(
    values: ArrayLike | pd.DataFrame,
    method: Bayes | None = None,
    *,
    events: int | None = None,
    start: ArrayLike | None = None,
    width: ArrayLike | None = None,
    device: str = "auto",
) -> Posterior:
    """Fit rectangular events on a zero baseline to each window, and sample their ends and amplitudes.

    Parameters
    ----------
    values
        One window's probes in genome order, or probes × windows, such as ``result.signal(region).corrected``.
        They are not centred. NaN is missing.
    method
        A `gpucnv.methods.Bayes` with the priors, the chains and the way to choose the number of events.
    events
        The number of events in every window. None chooses each window's by Bayes factor.
    start, width
        The least and the most, in probes: one pair, or with `events` a pair for each event.
    device
        "auto", "cpu" or "gpu".
    """
    method, table = Bayes() if method is None else method, _checked_values(values)
    if not isinstance(method, Bayes):
        raise GpucnvError(f"method is {method!r}. Give a gpucnv.methods.Bayes(...), or leave it out.")
    if events is not None and not (np.issubdtype(type(events), np.integer) and 0 <= events <= MOST_EVENTS):
        raise GpucnvError(f"events is {events!r}. Choose a whole number, 0 to {MOST_EVENTS}, or None.")
    (rows, n), room = table.shape, method.max_events if events is None else max(events, 1)
    if n * method.chains * method.kept * (8 * room + 12) > _MOST_BYTES:
        raise GpucnvError(f"The draws of {n:,} windows would take over 4 GB. Give fewer at a time.")
    starts = _checked_range("start", start, 0, events) or (0, rows)
    widths = _checked_range("width", width, 1, events) or method.widths
    limits = make_limits(np.full(n, rows), room, start=starts, width=widths)

    keep_compiled_kernels()
    with jax.default_device(chosen := choose_device(device)):
        job = _Job(
            method,
            Sampler.on(chosen, method),
            table.to_numpy().T,
            table.columns.to_flat_index(),
            limits,
            events,
        )
        job.check_room()
        posterior = join_parts(list(in_threads(job, job.sampler.groups(n, rows, room))), table)
    if not posterior.converged:
        warnings.warn(f"{posterior}. See its windows' `converged`, and give more sweeps.", RuntimeWarning, 2)
    return posterior


@dataclass(frozen=True)
class _Job:
    """`values` is (windows, probes)."""

    method: Bayes
    sampler: Sampler
    values: NDArray
    names: pd.Index
    limits: Limits
    events: int | None

    def check_room(self) -> None:
        window = self.method.windows(self.values[:1], np.ones(1), take(self.limits, slice(1)))
        events = 1 if self.events is None else self.events
        if not np.isfinite(log_counts(window, self.sampler)[0, events]):
            raise GpucnvError(
                f"{self.values.shape[1]:,} probes have no room for {events} of such events, in order and "
                "without overlap. Widen the limits on start and width."
            )

    def __call__(self, some: slice) -> Part:
        (windows, noise), seeds = self._windows(some), seed_names(self.names[some])
        if self.events is None:
            if self.method.evidence == "exact":
                evidence = exact_evidence(windows, noise, self.sampler)
            else:
                evidence = estimated_evidence(windows, noise, seeds, self.sampler)
            factors, chosen = evidence.log_factors, evidence.choose(self.method.event_cost)
        else:
            factors = np.empty((len(noise), 0))
            chosen = Chosen(np.full(len(noise), self.events), np.full(len(noise), np.nan), noise)
        draws = self.sampler.draws(windows, chosen.events, chosen.noise, seeds)
        return Part.of(draws, factors, chosen, self.names[some])

    def _windows(self, some: slice) -> tuple[Windows, NDArray]:
        values = self.values[some].copy()
        series = Series.of([values.T])
        least = np.maximum(_LEAST_NOISE * np.nanmax(np.abs(values), axis=1), 1 / _LARGEST_VALUE)
        noise = np.maximum(list(map(trimmed_sd, series)), least)
        if self.method.robust:
            smooth_outliers(series, noise)
            values[~np.isnan(values)] = series.flat[~np.isnan(series.flat)]
        return self.method.windows(values, noise, take(self.limits, some)), noise


def _checked_values(values: Any) -> pd.DataFrame:
    try:
        table = pd.DataFrame(values).astype(float)
    except (TypeError, ValueError) as error:
        raise GpucnvError(f"The values are not a list or a table of numbers ({error}).") from error
    if not 2 <= len(table) <= MOST_ROWS or table.empty:
        raise GpucnvError(
            f"The values are {len(table):,} probes × {table.shape[1]:,} windows, and a window has 2 to "
            f'{MOST_ROWS:,} probes. For whole chromosomes use gpucnv.run(..., caller="bayes").'
        )
    sizes = np.abs(table.to_numpy())
    problems = {
        "has fewer than two values": (sizes >= 0).sum(axis=0) < 2,
        f"has a value that is infinite or over {_LARGEST_VALUE:g}": (sizes > _LARGEST_VALUE).any(axis=0),
        "has the name of another": table.columns.duplicated(),
    }
    for problem, where in problems.items():
        for name in table.columns[where].tolist():
            raise GpucnvError(f"Window {name!r} {problem}. Mend it, or leave it out.")
    return table


def _checked_range(name: str, given: Any, least: int, events: int | None) -> tuple[NDArray, NDArray] | None:
    if given is None:
        return None
    pairs = np.array(given, object)
    shaped = pairs.shape == (2,) or events and pairs.shape == (events, 2)
    if shaped and all(isinstance(each, int | np.integer) and each >= least for each in pairs.flat):
        low, high = np.minimum(pairs, MOST_ROWS + 1).astype(int).T
        if np.all(low <= high):
            return low, high
    raise GpucnvError(
        f"{name} is {given!r}. Give the least and the most as whole numbers from {least}, such as (10, 40); "
        "or give `events`, and a pair for each."
    )

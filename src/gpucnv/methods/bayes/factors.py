"""Log Bayes factors of each number of events against none: exact, or as the paper estimates them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.events import Windows
from gpucnv.kernels.evidence import IMPOSSIBLE, total_factors
from gpucnv.methods.bayes.sampling import Sampler
from gpucnv.store.blocks import in_batches, take

# The grid of log σ² has steps of so many of its posterior SDs, and ends so many logs below every peak.
_STEP, _DROP = 1.4, 4.5
_MOST_NODES_AT_ONCE, _SHORT = 4, 32
# In logs: how far below its cost an event's Bayes factor must lie, for several not to win together either.
HOPELESS = 1.5
# The share of draws that Newton and Raftery imagine to come from the prior.
_FROM_PRIOR, _HALVINGS = 0.01, 24


class Chosen(NamedTuple):
    """Each window's best number of events, its log Bayes factor, and its noise SD."""

    events: NDArray
    log_factor: NDArray
    noise: NDArray


class Evidence(NamedTuple):
    """(windows, events + 1) log Bayes factors, which are -inf where the events do not fit, and noise SDs."""

    log_factors: NDArray
    noise: NDArray

    def choose(self, event_cost: float) -> Chosen:
        events = (self.log_factors - event_cost * np.arange(self.log_factors.shape[1])).argmax(axis=1)
        return Chosen(events, *(each[np.arange(len(events)), events] for each in self))


def exact_evidence(
    windows: Windows, noise: NDArray, sampler: Sampler, events: int | None = None, margin: float = np.inf
) -> Evidence:
    """Sums over placements, on a grid of σ² that grows both ways from the `noise` until it holds every peak.

    A number of events whose factor lies more than `margin` below the best may get only a lower bound.
    """
    size, counts = sampler.batch_size(windows), np.nan_to_num(log_counts(windows, sampler, events), neginf=0)
    shape, scale = (each.astype(float)[:, None] for each in _null_posterior(windows))
    step, null_variance = _STEP / np.sqrt(shape), scale / shape
    origin = np.log(np.minimum(noise[:, None] ** 2 / null_variance, 1))
    # In a short window the noise is a poor guess, and there may be a further peak past a valley.
    floor = np.where(windows.rows <= _SHORT, windows.prior.noise_scale / shape[:, 0], np.inf)
    # Without events, the integral is a gamma function.
    null = np.vectorize(math.lgamma, otypes=[float])(shape) - shape * np.log(shape) - np.log(step)
    total, peak, best = np.full((3, *counts.shape), -np.inf)
    for direction, node in ((-1, 0), (1, 1)):
        growing = np.arange(len(counts))
        while len(growing):
            nodes = node + direction * np.arange(np.clip(size // len(growing), 1, _MOST_NODES_AT_ONCE))
            offset = origin[growing] + nodes * step[growing]
            variance = null_variance[growing] * np.exp(offset)
            sums = _sums(take(windows, growing.repeat(len(nodes))), 1 / variance.ravel(), size, events)
            weight = -shape[growing] * (offset + np.exp(-offset)) - null[growing]
            terms = sums.reshape(*offset.shape, -1) + weight[..., None] - counts[growing, None]

            highest = np.take_along_axis(variance, terms.argmax(axis=1), 1)
            best[growing] = np.where(terms.max(axis=1) > peak[growing], highest, best[growing])
            peak[growing] = np.maximum(peak[growing], terms.max(axis=1))
            total[growing] = np.logaddexp(total[growing], np.logaddexp.reduce(terms, axis=1))
            bar = np.maximum(peak[growing] - _DROP, peak[growing, 1:].max(axis=1, keepdims=True) - margin)
            more = (terms[:, -1] > bar)[:, 1:].any(axis=1) | (
                (variance[:, -1] > floor[growing]) & (direction < 0)
            )
            growing, node = growing[more], nodes[-1] + direction
    total[:, :1], best[:, :1] = 0, null_variance
    return Evidence(total, np.sqrt(np.where(np.isfinite(best), best, null_variance)))


def one_event_factor(windows: Windows, noise: NDArray, least_mean: float, sampler: Sampler) -> NDArray:
    """The log Bayes factor of one event of at least this mean, at the `noise` or the null's if less."""
    shape, scale = _null_posterior(windows)
    sums = _sums(windows, np.maximum(noise**-2, shape / scale), sampler.batch_size(windows), 1, least_mean)
    return sums[:, 1] - np.nan_to_num(log_counts(windows, sampler)[:, 1], neginf=0)


def stepwise_evidence(windows: Windows, noise: NDArray, event_cost: float, sampler: Sampler) -> Evidence:
    """`exact_evidence` of the numbers that may win. It goes past two events only if the second helps."""
    room, margin = windows.limits.least_start.shape[1], 2 * _DROP + event_cost
    evidence = exact_evidence(windows, noise, sampler, min(2, room), margin)
    factors = evidence.log_factors
    if room > 2 and len(more := np.flatnonzero(factors[:, 2] > factors[:, 1] + event_cost - HOPELESS)):
        further = exact_evidence(take(windows, more), evidence.noise[more, 2], sampler, room, margin)
        for old, new in zip(evidence, further, strict=True):
            old[more] = new
    return evidence


def estimated_evidence(windows: Windows, noise: NDArray, names: NDArray, sampler: Sampler) -> Evidence:
    """From the likelihoods of each number's draws."""
    fits = np.isfinite(log_counts(windows, sampler))
    edges, room = windows.sums.total.shape[1], fits.shape[1] - 1
    marginal, found = np.full(fits.shape, -np.inf), np.ones(fits.shape)
    for events, possible in enumerate(fits.T):
        listed = np.flatnonzero(possible)
        for some in (listed[each] for each in sampler.groups(len(listed), edges, room) if len(listed)):
            draws = sampler.draws(take(windows, some), np.full(len(some), events), noise[some], names[some])
            marginal[some, events] = newton_raftery(draws.log_likelihood.reshape(len(some), -1))
            found[some, events] = draws.noise.mean(axis=(1, 2))
    return Evidence(marginal - marginal[:, :1], found)


def newton_raftery(log_likelihood: NDArray, from_prior: float = _FROM_PRIOR) -> NDArray:
    """The log marginal likelihood p of each row of draws: the root of Σ (L − p) / (δp + (1 − δ)L)."""
    top = log_likelihood.max(axis=-1, keepdims=True)
    logs = log_likelihood - top
    low, high = logs.min(axis=-1, keepdims=True), np.zeros_like(top)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        ratio = np.exp(np.clip(logs - middle, -60, 60))
        above = ((ratio - 1) / (from_prior + (1 - from_prior) * ratio)).sum(axis=-1, keepdims=True) > 0
        low, high = np.where(above, middle, low), np.where(above, high, middle)
    return (top.astype(float) + (low + high) / 2)[..., 0]


def log_counts(windows: Windows, sampler: Sampler, events: int | None = None) -> NDArray:
    """(windows, events + 1): how many placements the limits allow. Most windows share theirs."""
    limits = np.hstack(windows.limits)
    as_text = limits.view(f"V{limits.itemsize * limits.shape[1]}")[:, 0]
    _, some, alike = np.unique(as_text, return_index=True, return_inverse=True)
    distinct = take(windows, some)
    return _sums(distinct, np.zeros(len(some)), sampler.batch_size(distinct), events)[alike]


def _sums(
    windows: Windows, precision: NDArray, size: int, events: int | None = None, least_mean: float = 0.0
) -> NDArray:
    events = events or windows.limits.least_start.shape[1]
    sums = in_batches(total_factors, size, (windows, precision.astype(np.float32)), events, least_mean)
    return np.where(sums > IMPOSSIBLE / 2, sums.astype(float), -np.inf)


def _null_posterior(windows: Windows) -> tuple[NDArray, NDArray]:
    """The shape and scale of σ²'s inverse gamma, without events."""
    return windows.prior.noise_shape + windows.rows / 2, windows.prior.noise_scale + windows.squares / 2

"""Summing over every placement of events at a fixed σ², and drawing placements from that sum."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import ArrayLike

from gpucnv.kernels.compiling import compiled
from gpucnv.kernels.events import Limits, Sums, Windows, event_factor, look_up, side_by_side
from gpucnv.kernels.inverse_cdf import RUN, draw_edge

# The log of nothing. Unlike minus infinity, it can be subtracted from itself.
IMPOSSIBLE = -1e30


class Placements(NamedTuple):
    """(events + 1, edges, windows) logs of sums of Bayes factors, at σ² = 1 / `precision`.

    `until` is over the placements of so many events before an edge, and `ending` over those that stop at it.
    """

    until: jax.Array
    ending: jax.Array
    precision: jax.Array


def sum_placements(
    windows: Windows, precision: jax.Array, events: ArrayLike, least_mean: ArrayLike = 0.0
) -> Placements:
    """For up to this many events, whose mean values lie `least_mean` or more from zero.

    At a precision of 0 it counts the placements.
    """

    def add_event(event: jax.Array, tables: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        until, ending = tables
        ends_here = _one_more(until[event], windows, windows.limits.of_event(event), precision, least_mean)
        ends_by = lax.associative_scan(jnp.logaddexp, ends_here)
        return until.at[event + 1].set(ends_by), ending.at[event + 1].set(ends_here)

    empty = jnp.full((len(windows.limits.least_start) + 1, *windows.sums.total.shape), IMPOSSIBLE)
    until, ending = lax.fori_loop(0, events, add_event, (empty.at[0].set(0), empty))
    return Placements(until, ending, precision)


@compiled()
def total_factors(
    listed: Windows, precision: jax.Array, events: ArrayLike, least_mean: ArrayLike
) -> jax.Array:
    """(windows, events + 1): the log of the sum over all placements."""
    return sum_placements(side_by_side(listed), precision, events, least_mean).until[:, -1].T


def draw_placement(
    windows: Windows, placements: Placements, events: jax.Array, uniform: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Exact (events, windows) starts and stops, from each window's last event to its first.

    `uniform` is (events, 4, windows).
    """
    until, ending, precision = placements

    def earlier_event(done: jax.Array, state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        (starts, stops, bound), event = state, events.max() - 1 - done
        limits, ends_here, whole = windows.limits.of_event(event), ending[event + 1], until[event + 1]
        stop = draw_edge(ends_here - look_up(whole, bound), limits.least_stop, bound, uniform[event, :2])
        factor = event_factor(windows.sums.at(stop).since(windows.sums), precision, windows.prior)
        start = draw_edge(
            until[event] + factor - look_up(ends_here, stop), *limits.starts(stop), uniform[event, 2:]
        )
        used = event < events
        return (
            starts.at[event].set(start * used),
            stops.at[event].set(stop * used),
            jnp.where(used, start, bound),
        )

    nowhere = jnp.zeros_like(windows.limits.least_start)
    last_edge = nowhere[0] + until.shape[1] - 1
    return lax.fori_loop(0, events.max(), earlier_event, (nowhere, nowhere, last_edge))[:2]


def _one_more(
    before: jax.Array, windows: Windows, limits: Limits, precision: jax.Array, least_mean: ArrayLike
) -> jax.Array:
    """For each stop, the sum over starts: in square tiles, of which those past the diagonal are left out."""
    n_edges, n_windows = before.shape
    before, *sums = (each.reshape(-1, RUN, n_windows) for each in (before, *windows.sums))
    edges = jnp.arange(n_edges).reshape(-1, RUN, 1)

    def add_tile(total: jax.Array, tile: jax.Array) -> tuple[jax.Array, jax.Array]:
        stops, starts = tile
        inside = Sums(*(each[stops] - each[starts][:, None] for each in sums))
        (least, most), start = limits.starts(edges[stops]), edges[starts][:, None]
        term = before[starts][:, None] + event_factor(inside, precision, windows.prior)
        allowed = (start >= least) & (start <= most) & (jnp.abs(inside.total) >= least_mean * inside.weight)
        term = jnp.where(allowed, term, IMPOSSIBLE)
        total = jnp.where(starts > 0, total, IMPOSSIBLE)
        peak = jnp.maximum(total, term.max(axis=0))
        # Written out, the sum is fused with its terms.
        total = peak + jnp.log(sum(jnp.exp(each - peak) for each in (total, *term)))
        return total, total

    stops, starts = np.tril_indices(len(edges))
    total = lax.scan(add_tile, before[0], np.c_[stops, starts])[1][stops == starts]
    allowed = (edges >= limits.least_stop) & (edges <= limits.most_stop)
    return jnp.where(allowed, total, IMPOSSIBLE).reshape(n_edges, n_windows)

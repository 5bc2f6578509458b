"""The Gibbs sampler of Zhang and Gerstein 2010, as a NumPyro kernel over many windows."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import ndtr, ndtri
from jax.typing import ArrayLike
from numpyro.infer import MCMC
from numpyro.infer.mcmc import MCMCKernel

from gpucnv.kernels.compiling import compiled
from gpucnv.kernels.events import (
    Draw,
    Windows,
    event_factor,
    level_factors,
    log_likelihood,
    log_prior,
    look_up,
    misfit,
    side_by_side,
    signed_lead,
)
from gpucnv.kernels.evidence import Placements, draw_placement, sum_placements
from gpucnv.kernels.inverse_cdf import draw_edge, draw_row

# In a longer window a proposal costs more than a sweep, so there are fewer.
_SHORT_WINDOW = 256
# What an event's uniform numbers of one sweep are for. Only the first event's serve the whole window.
_START, _STOP, _AMPLITUDE, _WINDOW = (slice(at, at + 2) for at in range(0, 8, 2))


class Problem(NamedTuple):
    """What is sampled: each window's number of `events`. `names` seed the windows' random numbers."""

    windows: Windows
    events: Any
    placements: Placements
    names: Any


class State(NamedTuple):
    draw: Draw
    sweep: jax.Array
    keys: jax.Array
    uniform: jax.Array


class Gibbs(MCMCKernel):
    """Draws each start, stop and amplitude, and σ², given all else. Run it on a `Problem`.

    That alone never takes an event to a distant rival. So with `redraw`, every few sweeps a whole
    placement is proposed from the exact posterior at a fixed σ². Chains start from such a placement too,
    unless ``init_params`` gives a `Draw`.
    """

    def __init__(self, thinning: ArrayLike = 1, redraw: bool = True) -> None:
        """NumPyro's own thinning is compiled in, whereas this may be traced."""
        self.thinning, self.redraw = thinning, redraw

    @property
    def sample_field(self) -> str:
        return "draw"

    def init(
        self, rng_key: Any, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> State:
        (problem,) = model_args
        nowhere = jnp.zeros_like(problem.windows.limits.least_start)
        variance = 1 / problem.placements.precision
        draw = init_params or Draw(nowhere, nowhere, 0.0 * nowhere, variance)
        keys = jax.vmap(jax.random.fold_in, (None, 0))(rng_key, problem.names)
        uniform = jnp.zeros((len(nowhere), _period(problem) + 1, _WINDOW.stop, len(variance)))
        return State(draw, jnp.array(0), keys, uniform)

    def sample(self, state: State, model_args: Any, model_kwargs: Any) -> State:
        (problem,) = model_args

        def advance(_: int, state: State) -> State:
            phase, unchanged = state.sweep % _period(problem), (state.draw, state.uniform)
            draw, uniform = lax.cond(
                phase == 0, lambda: self._begin_period(problem, state), lambda: unchanged
            )
            return State(_sweep(problem, draw, uniform[:, phase]), state.sweep + 1, state.keys, uniform)

        return lax.fori_loop(0, self.thinning, advance, state)

    def _begin_period(self, problem: Problem, state: State) -> tuple[Draw, jax.Array]:
        def refill(event: jax.Array, uniform: jax.Array) -> jax.Array:
            def of_window(key: jax.Array) -> jax.Array:
                key = jax.random.fold_in(key, state.sweep + event * (1 << 24))
                return jax.random.uniform(key, uniform.shape[1:-1], minval=1e-10)

            return uniform.at[event].set(jax.vmap(of_window, out_axes=-1)(state.keys))

        windows, draw = problem.windows, state.draw
        uniform = lax.fori_loop(0, problem.events.max(initial=1), refill, state.uniform)
        start, stop = draw_placement(
            windows, problem.placements, problem.events, uniform[:, -1, : _STOP.stop]
        )

        def importance(start: jax.Array, stop: jax.Array) -> jax.Array:
            inside = windows.inside(start, stop)
            wanted = event_factor(inside, 1 / draw.variance, windows.prior)
            return (wanted - event_factor(inside, problem.placements.precision, windows.prior)).sum(axis=0)

        # Amplitudes are summed out here, which is right since a sweep draws them first.
        log_odds = importance(start, stop) - importance(draw.start, draw.stop)
        unplaced = draw.stop[0] == 0
        accepted = unplaced | (self.redraw & (jnp.log(uniform[0, -1, _WINDOW.start]) < log_odds))
        start, stop = jnp.where(accepted, start, draw.start), jnp.where(accepted, stop, draw.stop)
        return draw._replace(start=start, stop=stop), uniform


@compiled("chains", "warmup", "kept")
def run_chains(
    listed: Windows,
    precision: jax.Array,
    names: jax.Array,
    events: jax.Array,
    seed: ArrayLike,
    thinning: ArrayLike,
    chains: int,
    warmup: int,
    kept: int,
) -> tuple[Draw, jax.Array, jax.Array]:
    """The draws, their log likelihood and their log prior, with (windows, chains, kept) in front.

    `precision` is a guess at 1 / σ², for the proposals.
    """
    windows, sizes = side_by_side(listed), {"num_warmup": warmup, "num_samples": kept, "num_chains": chains}
    problem = Problem(windows, events, sum_placements(windows, precision, events.max()), names)
    mcmc = MCMC(Gibbs(thinning), **sizes, chain_method=jax.vmap, progress_bar=False)
    mcmc.run(jax.random.key(seed), problem)
    draws = mcmc.get_samples(group_by_chain=True)

    @jax.vmap
    @jax.vmap
    def densities(draw: Draw) -> tuple[jax.Array, jax.Array]:
        return log_likelihood(windows, draw), log_prior(windows.prior, draw)

    compact = draws._replace(start=draws.start.astype(jnp.int16), stop=draws.stop.astype(jnp.int16))
    return jax.tree.map(lambda each: jnp.moveaxis(each, -1, 0), (compact, *densities(draws)))


def _period(problem: Problem) -> int:
    """Sweeps from one proposal to the next. Random numbers are made for as many at once."""
    return 4 if len(problem.windows.sums.total) <= _SHORT_WINDOW else 8


def _sweep(problem: Problem, draw: Draw, uniform: jax.Array) -> Draw:
    windows, events, precision = problem.windows, problem.events, 1 / draw.variance
    in_use = jnp.arange(len(draw.start))[:, None] < events
    amplitude = jnp.where(in_use, _draw_amplitudes(windows, draw, precision, uniform[:, _AMPLITUDE]), 0)

    def move_ends(event: jax.Array, ends: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        (starts, stops), limits = ends, windows.limits.of_event(event)
        pull = amplitude[event] * precision
        cost = pull * amplitude[event] / 2

        def redrawn(
            edge: jax.Array, sign: int, least: jax.Array, most: jax.Array, uniform: jax.Array
        ) -> jax.Array:
            gained = windows.sums.since(windows.sums.at(edge))
            return draw_edge(sign * pull * gained.total - sign * cost * gained.weight, least, most, uniform)

        least, most = limits.starts(stops[event])
        least = jnp.where(event > 0, jnp.maximum(least, stops[event - 1]), least)
        start = redrawn(starts[event], -1, least, most, uniform[event, _START])
        least, most = limits.stops(start)
        most = jnp.where(event < events - 1, jnp.minimum(most, starts[event + 1]), most)
        stop = redrawn(stops[event], 1, least, most, uniform[event, _STOP])
        return starts.at[event].set(start * in_use[event]), stops.at[event].set(stop * in_use[event])

    start, stop = lax.fori_loop(0, events.max(), move_ends, (draw.start, draw.stop))
    squares = misfit(windows, start, stop, amplitude)
    return Draw(start, stop, amplitude, _draw_variance(windows, squares, draw.variance, uniform[0, _WINDOW]))


def _draw_amplitudes(windows: Windows, draw: Draw, precision: jax.Array, uniform: jax.Array) -> jax.Array:
    inside, prior = windows.inside(draw.start, draw.stop), windows.prior
    shrinkage = 1 + precision * inside.weight * prior.amplitude_variance
    variance = prior.amplitude_variance / shrinkage
    if prior.sign is not None:
        lead = signed_lead(precision * inside.total, shrinkage, prior)
        return prior.sign * jnp.sqrt(variance) * jnp.maximum(lead - ndtri(uniform[:, 1] * ndtr(lead)), 0)
    chances = jax.nn.softmax(jnp.stack(level_factors(inside, precision, prior), axis=1), axis=1)
    level = look_up(prior.levels, jax.vmap(draw_row)(chances, uniform[:, 0]))
    mean = level + variance * precision * (inside.total - level * inside.weight)
    return mean + jnp.sqrt(variance) * ndtri(uniform[:, 1])


def _draw_variance(windows: Windows, squares: jax.Array, old: jax.Array, uniform: jax.Array) -> jax.Array:
    """One try of Marsaglia and Tsang's gamma sampler. A miss keeps the old value, which spares a loop."""
    shape, normal = windows.prior.noise_shape + windows.rows / 2 - 1 / 3, ndtri(uniform[0])
    step = normal / jnp.sqrt(9 * shape)
    hit = jnp.log(uniform[1]) < 3 * shape * (jnp.log1p(step) - step + step**2 / 2 - step**3 / 3)
    return jnp.where(hit, (windows.prior.noise_scale + squares / 2) / (shape * (1 + step) ** 3), old)

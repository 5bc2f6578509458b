"""The sampler and the exact sums, against NumPyro's own density and against listing every placement."""

from itertools import combinations_with_replacement, product

import jax
import numpy as np
import pytest
from calibration import paper_series
from event_model import event_model
from numpyro.infer import MCMC
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import logsumexp

from gpucnv.kernels.events import Draw, side_by_side
from gpucnv.kernels.evidence import sum_placements
from gpucnv.kernels.gibbs import Gibbs, Problem
from gpucnv.methods import Bayes
from gpucnv.methods.bayes.draws import OF_EVENTS, Draws, diagnose
from gpucnv.methods.bayes.factors import exact_evidence, log_counts, newton_raftery, stepwise_evidence
from gpucnv.methods.bayes.model import make_limits
from gpucnv.methods.bayes.sampling import Sampler
from gpucnv.store.blocks import take

VALUES = np.array([0.1, 1.3, 0.9, -0.2, np.nan, -1.1, -0.4, 0.3])
WEIGHTS = np.array([1, 1, 0.5, 2, 0, 1, 1, 0.25])
ROOM, NOISE = 5, 0.5
NORMAL = Bayes(amplitudes=(0.2,), amplitude_sd=2, noise_shape=2, noise_scale=1.5)
CASES = {
    "normal": (NORMAL, {}),
    "limits": (NORMAL, {"start": (1, 5), "width": (2, 3)}),
    "discrete": (Bayes(amplitudes=(-1, 1), amplitude_sd=0), {}),
}


def small_windows(model, limits, n=1):
    limits = make_limits(np.full(n, len(VALUES)), ROOM, **limits)
    return model.windows(np.tile(VALUES, (n, 1)), np.full(n, NOISE), limits, WEIGHTS)


def placements(events, start=(0, 8), width=(1, 8)):
    edges = np.array(list(combinations_with_replacement(range(9), 2 * events))).reshape(-1, events, 2)
    first, size = edges[..., 0], np.diff(edges)[..., 0]
    return edges[
        ((first >= start[0]) & (first <= start[1]) & (size >= width[0]) & (size <= width[1])).all(axis=1)
    ]


def enumerate_model(model, ends):
    """For (placements, events, 2) ends: each one's log marginal likelihood, mean σ² and mean first amplitude.

    Given the ends, the levels and σ², the values are one multivariate normal.
    """
    seen, variances = WEIGHTS > 0, np.exp(np.linspace(-6, 6, 121))
    prior = stats.invgamma.logpdf(variances, model.noise_shape, scale=model.noise_scale * NOISE**2) + np.log(
        variances
    )
    row, spread = np.flatnonzero(seen)[:, None], (model.amplitude_sd * NOISE) ** 2
    design = ((row >= ends[:, None, :, 0]) & (row < ends[:, None, :, 1])).astype(float)
    covariance = spread * (design @ design.mT)[:, None] + variances[:, None, None] * np.diag(
        1 / WEIGHTS[seen]
    )
    logs, amplitudes = [], []
    for levels in product(model.amplitudes, repeat=ends.shape[1]):
        residual = (VALUES[seen] - design @ levels)[:, None]
        pull = np.linalg.solve(covariance, residual[..., None])[..., 0]
        logs.append(prior - (np.linalg.slogdet(covariance)[1] + (residual * pull).sum(axis=-1)) / 2)
        amplitudes.append(sum(levels[:1]) + spread * (pull @ design[..., :1]).sum(axis=-1))
    marginal = logsumexp(logs, axis=(0, 2))
    chance = np.exp(logs - marginal[:, None])
    return (
        marginal - np.log(len(logs)),
        (chance * variances).sum(axis=(0, 2)),
        (chance * amplitudes).sum(axis=(0, 2)),
    )


@pytest.mark.parametrize(("model", "limits"), CASES.values(), ids=CASES)
def test_the_exact_evidence_is_that_of_every_placement(model, limits):
    windows, sampler = small_windows(model, limits), Sampler(model, 128)
    null = enumerate_model(model, np.empty((1, 0, 2)))[0][0]
    listed = [placements(events, **limits) for events in (1, 2, 3)]
    expected = [logsumexp(enumerate_model(model, ends)[0]) - np.log(len(ends)) - null for ends in listed]
    np.testing.assert_allclose(
        np.exp(log_counts(windows, sampler)[0, 1:4]), list(map(len, listed)), rtol=1e-4
    )
    factors = exact_evidence(windows, np.array([NOISE]), sampler).log_factors[0]
    np.testing.assert_allclose(factors[:4], [0, *expected], atol=0.01)
    assert np.isneginf(factors[4]) == bool(limits)
    assert len(placements(2)) == 210


def test_the_callers_shortcuts_choose_as_the_full_sums_do():
    rng, model = np.random.default_rng(0), Bayes()
    values = rng.normal(size=(200, 127))
    for window, start, width in zip(*rng.integers([0, 0, 1], [200, 127, 12], (400, 3)).T, strict=True):
        values[window, start : start + width] += rng.choice([-12, -3, -2, 2, 3])
    noise, sampler = np.ones(200), Sampler(model, 128)
    windows = model.windows(values, noise, make_limits(np.full(200, 127), ROOM))
    full, quick = (
        each.choose(2)
        for each in (exact_evidence(windows, noise, sampler), stepwise_evidence(windows, noise, 2, sampler))
    )
    assert set(full.events) >= set(range(5))
    np.testing.assert_array_equal(quick.events, full.events)
    np.testing.assert_allclose(quick.log_factor, full.log_factor, atol=0.02)


def assert_draws_match(start, stop, amplitude, variance, model, limits):
    """Draws have the events on their last axis."""
    ends = placements(2, **limits)
    marginal, variances, amplitudes = enumerate_model(model, ends)
    chance, code = np.exp(marginal - logsumexp(marginal)), 9 ** np.arange(4)
    drawn = np.stack([start[..., :2], stop[..., :2]], axis=-1).reshape(-1, 4) @ code
    share = (drawn[:, None] == ends.reshape(-1, 4) @ code).mean(axis=0)
    assert share.sum() == pytest.approx(1)
    assert np.abs(share - chance).sum() / 2 < 0.025
    assert variance.mean() == pytest.approx(chance @ variances, rel=0.02)
    assert amplitude[..., 0].mean() == pytest.approx(chance @ amplitudes, abs=0.015)


@pytest.mark.parametrize(("model", "limits"), CASES.values(), ids=CASES)
def test_draws_match_enumeration_and_numpyros_density(model, limits):
    n, events = 128, np.where(np.arange(128) < 120, 2, np.arange(128) % 2)
    windows = small_windows(model, limits, n)
    draws = Sampler(model, n).draws(windows, events, np.full(n, NOISE), np.arange(n, dtype=np.uint32))
    two = take(draws, events == 2)
    assert_draws_match(two.start, two.stop, two.amplitude, two.noise**2, model, limits)
    assert not draws.stop[events == 0].any() and not draws.stop[events == 1][..., 1:].any()

    for window in (0, 1, n - 1):
        one, used = take(windows, window), slice(events[window])
        given = np.nan_to_num(VALUES), WEIGHTS, take(one.limits, used), one.prior
        ends_prior = -np.log(
            np.prod([(most - least + 1)[used] for least, most in (one.limits[:2], one.limits[2:4])])
        )
        for at in ((window, 0, 0), (window, 3, 77)):
            sites = {name: getattr(draws, name)[at][used] for name in OF_EVENTS} | {
                "variance": draws.noise[at] ** 2
            }
            assert log_density(event_model, given, {}, sites)[0] == pytest.approx(
                draws.log_density[at] + ends_prior, abs=1e-3
            )


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_half_normal_prior_against_a_grid_of_amplitudes(sign):
    model, n, ends = Bayes(), 128, placements(1)
    windows = model.windows(
        np.tile(VALUES, (n, 1)), np.full(n, NOISE), make_limits(np.full(n, 8), 1), WEIGHTS
    )
    windows = windows._replace(prior=windows.prior._replace(sign=np.full(n, sign, np.float32)))
    amplitude, variance = sign * np.arange(0.01, 12, 0.02), np.exp(np.linspace(-6, 6, 61))[:, None, None]
    inside = (np.arange(8) >= ends[..., 0]) & (np.arange(8) < ends[..., 1])
    squares = np.nansum(WEIGHTS * (VALUES - np.r_[0, amplitude][:, None, None] * inside) ** 2, axis=-1)
    likelihood = (variance**-4.5 * np.exp(-(squares / 2 + NOISE**2) / variance)).sum(axis=0)
    joint = likelihood[1:] * 0.02 * stats.halfnorm.pdf(sign * amplitude, scale=5 * NOISE)[:, None]

    sampler, noise = Sampler(model, n), np.full(n, NOISE)
    factor = exact_evidence(windows, noise, sampler).log_factors[0, 1]
    assert factor == pytest.approx(np.log(joint.sum() / likelihood[0].sum()), abs=0.01)
    draws = sampler.draws(windows, np.ones(n, int), noise, np.arange(n, dtype=np.uint32))
    assert draws.amplitude.mean() == pytest.approx(amplitude @ joint.sum(axis=1) / joint.sum(), rel=0.02)
    assert draws.start.mean() == pytest.approx(joint.sum(axis=0) @ ends[:, 0, 0] / joint.sum(), abs=0.03)
    one, sites = take(windows, 0), {name: getattr(draws, name)[0, 0, 0] for name in OF_EVENTS}
    density = log_density(
        event_model,
        (np.nan_to_num(VALUES), WEIGHTS, one.limits, one.prior),
        {},
        sites | {"variance": draws.noise[0, 0, 0] ** 2},
    )[0]
    assert density == pytest.approx(draws.log_density[0, 0, 0] - np.log(8 * 9), abs=1e-3)


def test_the_grid_crosses_a_valley_between_two_variances():
    values = np.array([[0, 20, 20, 0, 0, -30, 0, 5, 5, 0]]) + np.random.default_rng(0).normal(0, 0.05, 10)
    model = Bayes(standardise=False, noise_scale=0.01)
    windows, sampler = (
        model.windows(values, np.ones(1), make_limits(np.array([10]), ROOM)),
        Sampler(model, 128),
    )
    from_above, from_below = (
        exact_evidence(windows, np.array([noise]), sampler).log_factors[0] for noise in (10, 0.05)
    )
    assert from_above.argmax() == 3 and from_above[3] == pytest.approx(from_below[3], abs=0.01)


def test_the_model_forbids_overlap():
    one = take(small_windows(NORMAL, {}), 0)
    given = np.nan_to_num(VALUES), WEIGHTS, take(one.limits, slice(2)), one.prior
    sites = {"start": np.array([1, 3]), "amplitude": np.ones(2), "variance": 1.0}
    touching, overlapping = (
        log_density(event_model, given, {}, sites | {"stop": np.array([stop, 6])})[0] for stop in (3, 4)
    )
    assert np.isfinite(touching) and np.isneginf(overlapping)


@jax.jit
def plain_sweeps(windows, events, precision, first):
    """One chain of the sampler alone, which no exact proposal helps."""
    windows, mcmc = (
        side_by_side(windows),
        MCMC(Gibbs(redraw=False), num_warmup=0, num_samples=1500, progress_bar=False),
    )
    problem = Problem(
        windows, events, sum_placements(windows, precision, 2), np.arange(len(events), dtype=np.uint32)
    )
    mcmc.run(jax.random.key(0), problem, init_params=first)
    return mcmc.get_samples()


def run_plain(windows, start, stop, sd):
    """From (windows, events) first ends, to draws with (windows, sweeps) in front."""
    (n, events), room = start.shape, windows.limits.least_start.shape[1]
    ends = (np.pad(each, ((0, 0), (0, room - events))).T.astype(np.int32) for each in (start, stop))
    first = Draw(*ends, np.zeros((room, n), np.float32), np.full(n, sd**2, np.float32))
    drawn = plain_sweeps(windows, np.full(n, events), 1 / first.variance, first)
    return jax.tree.map(lambda each: np.moveaxis(np.asarray(each), -1, 0), drawn)


@pytest.mark.parametrize("case", ["normal", "limits"])
def test_the_gibbs_steps_alone_match_enumeration(case):
    windows = small_windows(*CASES[case], 128)
    drawn = run_plain(windows, np.tile([1, 4], (128, 1)), np.tile([3, 6], (128, 1)), 5.0)
    assert_draws_match(*(each[:, 100:] for each in drawn), *CASES[case])


def test_the_papers_chain_settles_in_about_ten_sweeps():
    values, model = paper_series(500, 0.4, [(200, 50, 1.5)], seed=0, copies=16).T, Bayes.published()
    windows = model.windows(values, np.ones(16), make_limits(np.full(16, 500), 1))
    drawn = run_plain(windows, np.full((16, 1), 100), np.full((16, 1), 101), 0.1)
    there = (np.abs(drawn.start[..., 0] - 200) <= 2) & (np.abs(drawn.stop[..., 0] - 250) <= 2)
    assert np.median(there.argmax(axis=1)) <= 20 and there[:, -100:].mean() > 0.99


def test_chains_stuck_at_rival_events_have_not_converged():
    values, model = np.random.default_rng(0).normal(0, 0.3, 127), Bayes()
    values[10:20] += 2
    values[100:110] = -values[10:20]
    windows = model.windows(
        np.tile(values, (128, 1)), np.full(128, 0.3), make_limits(np.full(128, 127), ROOM)
    )
    start = np.resize([10, 100], (128, 1))
    stuck = take(run_plain(windows, start, start + 10, 0.3), slice(4))
    one, density = np.ones(1, int), stuck.variance[None]
    assert not Draws.diagnosed(one, jax.tree.map(lambda each: each[None], stuck), density, density).converged[
        0
    ]

    free = Sampler(model, 128).draws(
        windows, np.ones(128, int), np.full(128, 0.3), np.arange(128, dtype=np.uint32)
    )
    assert free.converged.mean() > 0.95
    assert (free.amplitude[..., 0] > 0).mean() == pytest.approx(0.5, abs=0.05)


def test_diagnostics_of_constant_drifting_and_free_chains():
    free = np.random.default_rng(0).normal(size=(4, 200))
    chains = [np.full((4, 200), 7.0), np.arange(4.0)[:, None] + 0 * free, free + np.linspace(0, 3, 200), free]
    r_hat, ess = diagnose(np.array(chains))
    assert (r_hat <= 1.05).tolist() == (ess >= 100).tolist() == [True, False, False, True]
    one_stray_draw = np.full((1, 4, 200), 7.0)
    one_stray_draw[0, 1, 50] = 8
    assert diagnose(one_stray_draw)[1] > 700


def test_newton_and_rafterys_estimate():
    logs = np.array([-10.0, -11, -12, -15])
    assert newton_raftery(logs) == pytest.approx(-13.6607, abs=1e-4)
    assert newton_raftery(logs, from_prior=0) == pytest.approx(-13.6859, abs=1e-4)

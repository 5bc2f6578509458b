"""`gpucnv.segment` on the paper's examples, and the calibration of its intervals."""

import numpy as np
import pandas as pd
import pytest
from calibration import (
    PAPER_SERIES,
    cbs_fitted,
    coverage,
    lai_series,
    paper_series,
    sensitivity,
    windows_with_events,
)
from plain_gibbs import sample_one_event

import gpucnv
from gpucnv import GpucnvError
from gpucnv.methods import Bayes

TWO = [(20, 20, 1.0), (80, 10, -1.0)]
# Among very many windows a few may not converge.
many_windows = pytest.mark.filterwarnings("ignore:.*have not converged")


def assert_events(posterior, expected, slack=2):
    found = posterior.events[["start_median", "stop_median", "amplitude_median"]].to_numpy()
    assert posterior.converged and len(found) == len(expected)
    np.testing.assert_allclose(
        found[:, :2], [(start, start + width) for start, width, _ in expected], atol=slack
    )
    np.testing.assert_allclose(found[:, 2], [amplitude for *_, amplitude in expected], atol=0.25)


def test_the_papers_one_event():
    values = paper_series(*PAPER_SERIES["one event"], seed=0)
    posterior = gpucnv.segment(values[:, 0])
    assert_events(posterior, [(200, 50, 1.5)], slack=1)
    event, window = posterior.events.iloc[0], posterior.windows.iloc[0]
    assert event["amplitude_sd"] == pytest.approx(0.4 / 50**0.5, rel=0.12)
    assert window["noise_sd"] == pytest.approx(0.4 / 1000**0.5, rel=0.12)
    *_, amplitude, noise = sample_one_event(values.T, 2000, 2, 1, 0.16)[:, 100:]
    assert (event["amplitude_mean"], window["noise_mean"]) == pytest.approx(
        (amplitude.mean(), noise.mean()), rel=0.01
    )


@pytest.mark.parametrize(
    ("rows", "sd", "events"),
    [
        PAPER_SERIES["four events"],
        PAPER_SERIES["two distant events"],
        (700, 0.4, [(100, 20, 2), (600, 20, 2)]),
    ],
)
@pytest.mark.slow
def test_the_papers_four_events_and_two_distant_ones(rows, sd, events):
    values = paper_series(rows, sd, events, seed=1)
    for method in (Bayes(), Bayes.published(evidence="exact", sweeps=220, warmup=20, second_try=4)):
        posterior = gpucnv.segment(values, method)
        assert_events(posterior, events)
        assert (
            posterior.windows["log_bayes_factor"][0] == posterior.log_bayes_factors.loc[0, len(events)] > 100
        )


@pytest.mark.slow
def test_glioblastomas(data):
    gbm29, gbm31 = (
        pd.read_csv(data / f"glioblastoma/{name}.tsv.gz", sep="\t").iloc[:, -1]
        for name in ("GBM29_chr7", "GBM31_chr13")
    )
    amplified = gpucnv.segment(gbm29).events.query("amplitude_median > 2")
    assert amplified[["start_median", "stop_median"]].to_numpy().tolist() == [[81, 85], [89, 96], [123, 133]]
    three = gpucnv.segment(gbm29, events=3).events
    assert (
        three["start_median"].tolist() == [81, 89, 123]
        and three[["start_sd", "stop_sd"]].max(axis=None) < 0.1
    )

    posterior = gpucnv.segment(gbm31)
    loss = posterior.events.iloc[0]
    # The paper counts from 1, and its end is the last probe.
    assert loss["start_median"] + 1 == pytest.approx(12, abs=2) and loss["stop_median"] == pytest.approx(
        542, abs=2
    )
    assert loss["start_low"] + 1 == pytest.approx(4, abs=2) and 25 < loss["start_high"] < 59
    assert (loss["amplitude_mean"], posterior.windows["noise_mean"].iloc[0]) == pytest.approx(
        (-0.3, 0.38), abs=0.02
    )


@many_windows
@pytest.mark.slow
def test_intervals_are_calibrated():
    values, truth = windows_with_events(2000, 120, seed=0)
    covered = coverage(gpucnv.segment(values, events=1).events, truth, truth.columns)
    assert covered.min() >= 0.93 and covered["amplitude"] <= 0.97


@many_windows
def test_pure_noise_has_no_event_unless_the_paper_is_followed():
    noise = np.random.default_rng(0).normal(0, 0.4, (120, 1500))
    assert (gpucnv.segment(noise).windows["events"] == 0).mean() >= 0.99
    published = gpucnv.segment(noise[:, :100], Bayes.published(sweeps=220, warmup=20))
    assert (published.windows["events"] > 0).mean() > 0.2


@many_windows
def test_more_sensitive_than_cbs_at_a_weak_wide_event(tmp_path):
    values, inside = lai_series(seed=0, copies=200)
    ours = sensitivity(gpucnv.segment(values).fitted.to_numpy(), inside)
    assert np.greater(ours, sensitivity(cbs_fitted(values, tmp_path), inside)).all() and ours[1] > 0.85


@pytest.mark.filterwarnings("ignore::FutureWarning:arviz")
def test_draws_suit_arviz_and_the_summaries_follow_from_them():
    import arviz  # It is slow to import, and two workers must not do so at once.

    values = pd.DataFrame(paper_series(120, 0.4, TWO, seed=0, copies=3), columns=["b", "a", "none"])
    values["none"] = np.random.default_rng(1).normal(size=120)
    posterior = gpucnv.segment(values)
    assert posterior.windows["events"].to_dict() == {"b": 2, "a": 2, "none": 0}
    draws, events = posterior.draws("a"), posterior.events.query("window == 'a'")
    dataset = arviz.convert_to_dataset(draws)
    assert dict(dataset["start"].sizes) == {"chain": 4, "draw": 200, "start_dim_0": 2}
    np.testing.assert_allclose(
        dataset["amplitude"].mean(["chain", "draw"]), events["amplitude_mean"], rtol=1e-5
    )
    r_hat = arviz.rhat(dataset, method="split")
    worst = max(float(r_hat[name].max()) for name in ("start", "stop", "amplitude", "noise"))
    assert posterior.windows.loc["a", "r_hat"] == pytest.approx(worst, abs=1e-3)

    inside = (np.arange(120)[:, None] >= draws["start"][..., None, :]) & (
        np.arange(120)[:, None] < draws["stop"][..., None, :]
    )
    np.testing.assert_allclose(posterior.probability["a"], inside.any(axis=-1).mean(axis=(0, 1)), atol=1e-9)
    fitted = (inside * draws["amplitude"][..., None, :]).sum(axis=-1).mean(axis=(0, 1))
    np.testing.assert_allclose(posterior.fitted["a"], fitted, atol=1e-5)
    assert not posterior.probability["none"].any() and "start" not in posterior.draws("none")
    with pytest.raises(GpucnvError, match="no window None. Name one, such as 'b'"):
        posterior.draws()


@many_windows
@pytest.mark.slow
def test_draws_follow_the_seed_and_the_name_but_not_the_batch():
    values = pd.DataFrame(paper_series(120, 0.4, TWO, seed=0, copies=600))
    together, alone = (
        gpucnv.segment(each, events=2, method=Bayes(second_try=1)) for each in (values, values[[577]])
    )
    np.testing.assert_allclose(together.draws(577)["amplitude"], alone.draws()["amplitude"], atol=1e-3)
    other = gpucnv.segment(values[[577]], Bayes(seed=1), events=2)
    assert np.abs(other.draws()["amplitude"] - alone.draws()["amplitude"]).mean() > 0.05


def test_priors_hold():
    values = paper_series(120, 0.4, TWO, seed=0)
    draws = gpucnv.segment(values, events=2, start=[(24, 30), (70, 90)], width=(3, 8)).draws()
    width = draws["stop"] - draws["start"]
    assert width.min() >= 3 and width.max() == 8
    assert draws["start"][..., 0].min() >= 24 and draws["start"][..., 0].max() <= 30
    discrete = gpucnv.segment(values, Bayes(amplitudes=(-0.9, 0.9), amplitude_sd=0))
    np.testing.assert_allclose(
        discrete.events[["amplitude_low", "amplitude_high"]], [[0.9] * 2, [-0.9] * 2], rtol=1e-6
    )


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_the_default_priors_suit_any_unit(unit):
    values = paper_series(120, 0.4, TWO, seed=0)
    values[[3, 50]] = np.nan
    plain, scaled = gpucnv.segment(values), gpucnv.segment(values * unit)
    assert_events(plain, TWO)
    np.testing.assert_allclose(scaled.log_bayes_factors, plain.log_bayes_factors, atol=0.01)
    np.testing.assert_allclose(
        scaled.events["amplitude_mean"], unit * plain.events["amplitude_mean"], rtol=0.01
    )


def test_values_without_noise():
    assert_events(gpucnv.segment(paper_series(120, 0, TWO, seed=0)), TWO, slack=0)
    assert gpucnv.segment(np.zeros(120)).events.empty


def test_short_chains_are_not_reported_as_converged():
    with pytest.warns(RuntimeWarning, match="1 have not converged"):
        posterior = gpucnv.segment(paper_series(120, 0.4, TWO, seed=0), Bayes(sweeps=10, warmup=0), events=1)
    assert not posterior.converged and not posterior.events["converged"].any()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["a", "b"], {}, "not a list or a table of numbers"),
        (np.zeros((2, 2, 2)), {}, "not a list or a table of numbers"),
        ([], {}, "0 probes"),
        (np.zeros(10_000), {}, 'caller="bayes"'),
        ([0, np.inf, 0], {}, "Window 0 has a value that is infinite"),
        ({"s": [0, np.nan, np.nan]}, {}, "Window 's' has fewer than two values"),
        (np.zeros((2, 200_000)), {}, "Give fewer at a time"),
        (np.zeros(9), {"events": 1.5}, "Choose a whole number"),
        (np.zeros(9), {"events": True}, "Choose a whole number"),
        (np.zeros(9), {"method": "bayes"}, "Give a gpucnv.methods.Bayes"),
        (np.zeros(9), {"width": (4, 2)}, "the least and the most"),
        (np.zeros(9), {"start": [(0, 1), (4, 5)]}, "or give `events`"),
        (np.zeros(9), {"events": 2, "width": (5, 9)}, "no room for 2"),
        (np.zeros(9), {"start": (9, 20)}, "no room for 1"),
    ],
)
def test_mistakes(values, options, message):
    with pytest.raises(GpucnvError, match=message):
        gpucnv.segment(values, **options)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"amplitudes": "low,high"}, "numbers, with commas"),
        ({"amplitude_sd": "0"}, "Give the possible ones"),
        ({"sweeps": "20"}, "Choose 28 or more"),
        ({"window": "40"}, "up to half the window, 20"),
        ({"min_width": "9", "max_width": "5"}, "no event is wider than 5"),
    ],
)
def test_impossible_parameters(settings, message):
    with pytest.raises(GpucnvError, match=message):
        Bayes().with_settings(settings)


def test_a_list_of_numbers_may_be_typed():
    assert Bayes().with_settings({"amplitudes": "-0.5, 0.3"}) == Bayes(amplitudes=[-0.5, 0.3])

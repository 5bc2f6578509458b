"""The default run on simulations."""

import pytest
from scoring import Scorer, false_call_rate, frequency_errors
from textbook_cohort import simulate_platform

import gpucnv

# From `scripts/benchmark accuracy --seeds 201`, which needs R.
DNACOPY_F1 = {"snp": 0.828, "oligo": 0.659, "bac": 0.392, "depth": 0.629, "textbook": 0.817}


@pytest.mark.parametrize("platform", DNACOPY_F1)
def test_events_copy_numbers_and_qualities(tmp_path, platform):
    simulation = simulate_platform(tmp_path, platform, probes=20_000, samples=100, seed=201)
    result, scorer = gpucnv.run(simulation.cohort, tmp_path / "out"), Scorer.of(simulation)
    comparison = scorer.compare(result.calls)
    assert 1 - comparison.events.f1 <= (1 - DNACOPY_F1[platform]) / 2
    assert comparison.cn_agreement >= 0.93
    assert scorer.confident_precision(result.calls) >= 0.97
    if platform != "textbook":
        good = ~simulation.samples["bad"]
        assert result.samples["sex"][good].tolist() == simulation.samples["sex"][good].tolist()
        assert result.samples["passed"][good].mean() >= 0.97
        assert not result.samples["passed"][~good].all()


@pytest.mark.parametrize("platform", DNACOPY_F1)
@pytest.mark.slow
def test_next_to_nothing_is_called_without_cnvs(tmp_path, platform):
    simulation = simulate_platform(tmp_path, platform, probes=100_000, samples=100, seed=22, cnvs=False)
    assert false_call_rate(gpucnv.run(simulation.cohort, tmp_path / "out"), 100_000) <= 0.1


def test_allele_frequencies_are_nearer_than_counted_calls(tmp_path):
    simulation = simulate_platform(tmp_path, "oligo", probes=30_000, samples=100, seed=12)
    counted = gpucnv.run(simulation.cohort, tmp_path / "out", caller="cbs").calls
    errors = frequency_errors(simulation, gpucnv.run(simulation.cohort, tmp_path / "out"), counted).abs()
    assert len(errors) >= 5 and errors["ours"].mean() <= min(0.01, errors["counted"].mean() / 2)


def test_a_cohort_larger_than_the_panel_and_a_tile(tmp_path):
    # Its chunks are as wide as the cohorts of 200 in other tests, so it shares their compiled kernels.
    simulation = simulate_platform(tmp_path, "oligo", probes=4000, samples=800, seed=23, cnvs=False)
    assert false_call_rate(gpucnv.run(simulation.cohort, tmp_path / "out"), 4000) <= 0.1

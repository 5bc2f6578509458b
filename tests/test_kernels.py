"""Each kernel against a slow, obvious twin in float64."""

import itertools
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from gpucnv.kernels import loci, scan
from gpucnv.kernels.calibration import count_sides, fit_tails
from gpucnv.kernels.em import NO_VARIANT, improve_mixtures
from gpucnv.kernels.likelihood import COPIES, log_likelihood, make_platform, student_log_density
from gpucnv.kernels.median import median
from gpucnv.kernels.mixture import Mixture, Summaries, genotype, proportions
from gpucnv.kernels.regression import fit_rows, leverage, make_design
from gpucnv.kernels.scales import ROOT, to_log2, to_working
from gpucnv.kernels.segments import LANE, best_intervals
from gpucnv.kernels.spread import quantile, run_means
from gpucnv.kernels.waves import REACH, own_wave
from gpucnv.methods.joint.scanning import LEAST_PENALTY
from gpucnv.store.layout import HALO

ARRAY = make_platform(depth=False)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def with_gaps(values, rng, share=0.2):
    return np.where(rng.random(values.shape) < share, np.nan, values).astype(np.float32)


def test_kernels_import_without_zarr_or_pandas():
    code = (
        "import importlib, pkgutil, sys, gpucnv.kernels as k\n"
        "for m in pkgutil.iter_modules(k.__path__): importlib.import_module(f'{k.__name__}.{m.name}')\n"
        "print(sorted({'zarr', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("n", [1, 2, 7, 100])
def test_medians_match_numpy(rng, n):
    values = with_gaps(rng.standard_t(3, (50, n)).round(2), rng)
    values[0] = np.nan
    expected = np.nanmedian(values, axis=1)
    np.testing.assert_allclose(median(values, steps=24), expected, atol=1e-6)
    np.testing.assert_allclose(quantile(values, axis=1), expected, atol=1e-6)
    np.testing.assert_allclose(
        quantile(values, [0.1, 1], axis=1), np.nanquantile(values, [0.1, 1], axis=1), atol=1e-5
    )


def test_run_means_skip_missing_values_and_keep_a_short_last_run():
    np.testing.assert_array_equal(
        run_means(np.array([1, 3, np.nan, 4, np.nan, np.nan, 7]), 2), [2, 4, np.nan, 7]
    )


@pytest.mark.parametrize("df", [2, 4.5, 50])
def test_student_density_matches_scipy(df):
    x = np.linspace(-3, 3, 31)
    np.testing.assert_allclose(student_log_density(x, 0.04, df), stats.t.logpdf(x, df, scale=0.2), atol=0.005)


@pytest.mark.parametrize("depth", [False, True])
@pytest.mark.parametrize("ploidy", [1, 2])
def test_each_level_is_likeliest_at_its_own_copy_number(depth, ploidy):
    platform = make_platform(depth)
    values = platform.levels[:5] - platform.levels[ploidy]
    likelihoods = log_likelihood(values[:, None], 0.05, COPIES, ploidy, platform)
    assert np.argmax(likelihoods, axis=1).tolist() == [0, 1, 2, 3, 4]


def test_a_missing_value_says_nothing_and_a_wild_one_little():
    likelihoods = log_likelihood(jnp.array([[np.nan], [-7.0]]), 0.05, COPIES, 2, ARRAY)
    assert not likelihoods[0].any()
    assert 0 < likelihoods[1, 0] - likelihoods[1, 2] < LEAST_PENALTY


def test_the_depth_scale_evens_out_counting_noise(rng):
    spreads = [to_working(np.log2(rng.poisson(50 * cn, 20_000) / 100), True).std() for cn in (1, 2, 4)]
    np.testing.assert_allclose(spreads, ROOT / 20, rtol=0.03)
    log2 = jnp.linspace(-8, 3, 12)
    np.testing.assert_allclose(to_log2(to_working(log2, True), True), log2, atol=1e-4)


def naive_best_intervals(score, stretch, penalty):
    """Viterbi, probe by probe, carrying each state's whole path."""
    outside, inside = (0.0, []), (-np.inf, [])
    for index, value in enumerate(score):
        closed = max(outside, inside)
        fresh = index and stretch[index] != stretch[index - 1]
        opened = (closed[0] - penalty, closed[1])
        total, path = opened if fresh else max(inside, opened)
        outside, inside = (closed[0], [*closed[1], False]), (total + value, [*path, True])
    return max(outside, inside)[1]


def test_best_intervals_are_viterbis(rng):
    score = rng.normal(-0.3, 2, (6 * LANE, 12))
    score[40:300, :4] += 1.5
    stretch = np.cumsum(rng.random(len(score)) < 0.01)
    found = best_intervals(jnp.asarray(score), jnp.asarray(stretch), 5.0)
    expected = np.transpose([naive_best_intervals(column, stretch, 5.0) for column in score.T])
    assert expected.any(axis=0).all()
    np.testing.assert_array_equal(found, expected)


def test_window_evidence_is_the_mixture_over_carriers(rng):
    score = rng.normal(-0.5, 1.5, (64, 16))
    claimed, trusted, shares = rng.random(score.shape) < 0.1, np.arange(16) < 13, np.array([0.02, 0.2])
    found = scan.window_evidence(score, claimed, trusted, shares)
    counted = np.where(claimed, 0, score)[:, trusted]
    for (i, share), (j, width) in itertools.product(enumerate(shares), enumerate(scan.WIDTHS)):
        ratios = np.exp([counted[first : first + width].sum(axis=0) for first in range(64)])
        np.testing.assert_allclose(found[i, j], np.log(1 - share + share * ratios).sum(axis=1), atol=1e-3)


def regression(rng, n=96, rows=400):
    terms, noise = np.c_[np.ones(n), rng.normal(0, 0.1, (n, 2))], rng.uniform(0.08, 0.16, n)
    truth, row_noise = rng.normal(0, [0.1, 1, 1], (rows, 3)), rng.uniform(0.8, 1.6, rows)
    values = truth @ terms.T + row_noise[:, None] * noise * rng.normal(size=(rows, n))
    return values, make_design(terms, noise, np.array([0.1, 1, 1])), truth, row_noise


def test_robust_regression_is_close_to_least_squares_on_clean_data(rng):
    values, design, truth, row_noise = regression(rng)
    coefficients, noise = fit_rows(values, design)
    exact = np.linalg.lstsq(design.terms / design.noise[:, None], (values / design.noise).T)[0].T
    assert np.all(np.std(coefficients - truth, axis=0) < 1.1 * np.std(exact - truth, axis=0))
    assert np.mean(noise / row_noise) == pytest.approx(1, abs=0.05)
    assert leverage(design).sum() == pytest.approx(3, abs=0.1)


def test_carriers_and_missing_values_barely_move_a_regression(rng):
    values, design, truth, _ = regression(rng)
    values[:, :8] -= 1.5
    coefficients, _ = fit_rows(with_gaps(values, rng, 0.1), design)
    assert abs(np.mean(coefficients[:, 0] - truth[:, 0])) < 0.02  # the mean would move by 0.125


def wave_of(residual, stretch=None):
    stretch = np.zeros(len(residual), int) if stretch is None else stretch
    noise, waviness = np.full_like(residual, 0.1), np.full(residual.shape[1], 0.06)
    return np.asarray(own_wave(residual, noise, jnp.asarray(stretch), waviness, 0.2))


def test_the_wave_follows_a_wave_and_spares_cnvs(rng):
    wave = 0.08 * np.sin(np.arange(4096) / 120)[:, None]
    residual = wave + rng.normal(0, 0.1, (4096, 8))
    residual[1000:2000] += 0.35
    residual[3000:3008] -= 0.5
    corrected = residual - wave_of(residual)
    assert np.std((wave_of(residual) - wave)[:900]) < 0.25 * wave.std()
    assert (corrected - wave)[1100:1900].mean() == pytest.approx(0.35, abs=0.01)
    assert corrected[3000:3008].mean() == pytest.approx(-0.5, abs=0.04)


def test_the_wave_looks_no_further_than_the_halo_or_its_stretch(rng):
    residual = rng.normal(0, 0.1, (1024, 4))
    changed = residual + 0.1 * (np.arange(1024) >= 512)[:, None]
    assert REACH <= HALO
    np.testing.assert_array_equal(wave_of(residual)[: 512 - REACH], wave_of(changed)[: 512 - REACH])
    stretch = np.arange(1024) // 512
    np.testing.assert_array_equal(wave_of(residual, stretch)[:512], wave_of(changed, stretch)[:512])


def test_tails_are_recovered_on_each_side(rng):
    sides = [0.8 * np.abs(rng.standard_t(df, 500_000)) for df in (4, 12)]
    scale, df, _ = fit_tails(1.0 * count_sides(np.r_[-sides[0], sides[1]]))
    assert scale == pytest.approx(0.8, rel=0.02)
    np.testing.assert_allclose(df, [4, 12], rtol=0.12)


@pytest.mark.parametrize("probes", [1, 4, 20])
def test_a_summary_knows_its_own_variance(rng, probes):
    noise = np.full(4000, 0.1)
    residual = 0.3 + ARRAY.scale * noise * rng.standard_t(8, (1, 24, 4000))
    mean, variance, _ = loci.summarise(
        residual, np.ones((1, 24)), 1.0 * (np.arange(24) < probes)[None], noise, ARRAY
    )
    assert stats.median_abs_deviation(
        np.ravel((mean - 0.3) / np.sqrt(variance)), scale="normal"
    ) == pytest.approx(1, abs=0.1)


def test_proportions_are_hardy_weinberg_with_a_little_inbreeding():
    haploid, diploid = np.transpose(proportions(jnp.array([0.3, 0.7, 0, 0])))
    np.testing.assert_allclose(haploid[:3], [0.3, 0.7, 0], atol=1e-6)
    np.testing.assert_allclose(diploid[:3], [0.09 + 0.0105, 0.42 - 0.021, 0.49 + 0.0105], atol=1e-6)


def test_em_recovers_a_locus_with_haploid_and_diploid_samples(rng):
    ploidy = rng.choice([1, 2], 2000)
    copies = ploidy - rng.binomial(ploidy, 0.3)
    value = 0.1 + 0.8 * (ARRAY.levels[copies] - ARRAY.levels[ploidy]) + rng.normal(0, 0.06, 2000)
    two = np.ones(2)
    data = Summaries(
        np.tile(value, (2, 1)), np.full((2, 2000), 0.06**2), np.full((2, 2000), 10.0),
        np.ones((2, 2000), bool),
        np.full((2, 2), 50.0),  0.1 * two, 5 * two,
    )  # fmt: skip
    mixture = Mixture(
        0 * two,
        two,
        ARRAY.levels[0] * two,
        two,
        np.ones((2, 2)),
        np.array([[0.1, 0.8, 0.09, 0.01], NO_VARIANT]),
        0 * two,
    )
    for _ in range(6):
        mixture, score, gain = improve_mixtures(data, mixture, ploidy, np.zeros(2), ARRAY, False)
    assert (mixture.centre[0], mixture.spacing[0]) == pytest.approx((0.1, 0.8), abs=0.02)
    assert mixture.alleles[0, 0] == pytest.approx(0.3, abs=0.02)
    assert score[0] > score[1] + 500 and abs(gain[0]) < 0.1
    np.testing.assert_array_equal(mixture.alleles[1], NO_VARIANT)
    assert np.mean(genotype(data, mixture, ploidy, ARRAY).copies[0] == copies) > 0.995

    # Known non-carriers count toward the frequency as if they were there.
    diluted = improve_mixtures(data, mixture, ploidy, np.array([9000.0, 9000.0]), ARRAY, False)[0]
    assert diluted.alleles[0, 0] == pytest.approx(0.03, abs=0.003)

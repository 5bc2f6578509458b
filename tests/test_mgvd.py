"""MGVD's worked examples, its kernels against plain loops, and its zones."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from planted import Planted

from gpucnv.kernels.breaks import moving_average, neighbour_sums, step_sums
from gpucnv.kernels.three_means import three_means
from gpucnv.methods import MGVD
from gpucnv.methods.mgvd import scoring
from gpucnv.methods.mgvd.cutting import column_cuts, compare_columns
from gpucnv.population.comparison import agreement_by_base


def compare(smoothed):
    smoothed = np.asarray(smoothed, np.float32)
    return compare_columns(np.asarray(neighbour_sums(smoothed, np.ones(smoothed.shape[1], bool))))


@pytest.mark.parametrize(
    ("u", "v", "correlation", "total", "breaks"),
    [([0, 1] * 3, [0, 10] * 3, 1, 27, True), ([4, 5] * 3, [5, 4] * 3, -1, 6, False)],
)
@pytest.mark.parametrize("distance", [1, 4.49])
def test_the_papers_columns(u, v, correlation, total, breaks, distance):
    evidence = compare([u, v])
    np.testing.assert_allclose(evidence[:, 1], [correlation, total / 6], rtol=1e-6)
    assert column_cuts(evidence, 0.8, distance).tolist() == [False, breaks]


def test_constant_columns_and_pairs_are_judged_by_distance_alone():
    for columns in ([[0.3, 0.3, 0.3], [0.31, 0.29, 0.3]], [[0.1, 0.2], [0.2, 0.1]]):
        assert column_cuts(compare(columns), 0.8, 0.2).tolist() == [False, False]


def test_the_papers_flags():
    centroids = np.array([[-3, -4, -2], [-3, -4, 2]])
    flags = scoring.flag(centroids, 1)
    assert flags.sum(axis=1).tolist() == [-3, -1]
    assert scoring.score(centroids, flags).tolist() == [4 * 4, 2 * 12]


def test_the_papers_simulated_scores():
    called, true = (
        pd.DataFrame({"chrom": ["22"], "start": [start], "end": [end]}) for start, end in ((0, 90), (8, 100))
    )
    bases = agreement_by_base(called, true)
    assert (100 * bases.recall, 100 * (1 - bases.precision), bases.f1) == pytest.approx(
        (89.13, 8.88, 0.90), abs=0.01
    )


def test_white_noise_has_the_derived_correlation_and_distance():
    values = np.random.default_rng(0).normal(0, 0.25, (3000, 200)).astype(np.float32)
    evidence = compare(moving_average(values, np.zeros(3000, np.int32), 11))[:, 10:-10]
    np.testing.assert_allclose(evidence.mean(axis=1), [0.909, 0.0256], rtol=0.01)


def test_the_moving_average_skips_missing_values_and_stops_at_ends():
    values = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
    values[[4, 5, 31], 1] = np.nan
    stretch = np.repeat([0, 1], 30)
    expected = pd.DataFrame(values).groupby(stretch).rolling(5, min_periods=1, center=True).mean()
    np.testing.assert_allclose(moving_average(values, stretch, 5), expected, atol=1e-6)


def test_steps_are_chi_square():
    rng = np.random.default_rng(0)
    values, noise = rng.normal(0, 0.2, (400, 5)).astype(np.float32), np.float32([0.2, 0.2, 0.2, 0.2, np.nan])
    values[195, 0] = np.nan
    squares, degrees = np.asarray(step_sums(values, noise, 3, 3))[..., 200]
    for scale, width in enumerate([3, 12, 48]):
        before, after = (
            pd.DataFrame(values[rows, :4]) for rows in (slice(200 - width, 200), slice(200, 200 + width))
        )
        expected = (after.mean() - before.mean()) ** 2 / (0.04 * (1 / before.count() + 1 / after.count()))
        assert (squares[scale], degrees[scale]) == pytest.approx((expected.sum(), 4), rel=1e-4)


def test_three_means_are_the_optimum():
    rng = np.random.default_rng(0)
    rows = rng.standard_t(2, (40, 12)).astype(np.float32)
    rows[rng.random(rows.shape) < 0.2] = np.nan
    rows = np.sort(rows, axis=1)
    for row, found in zip(rows, np.asarray(three_means(rows)), strict=True):
        row = row[~np.isnan(row)]
        splits = (np.split(row, cuts) for cuts in combinations(range(1, len(row)), 2))
        best = min(splits, key=lambda parts: sum(len(part) * part.var() for part in parts))
        np.testing.assert_allclose(found, [part.mean() for part in best], atol=1e-4)


def test_three_means_of_very_many_samples_still_find_a_lone_carrier():
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 0.1, (3, 3000)).astype(np.float32)
    rows[0, 0], rows[1, :900], rows[1, 900:1000], rows[2, 5:] = -9, rows[1, :900] - 1, 1, np.nan
    rows = np.sort(rows, axis=1)
    found = np.asarray(three_means(rows))
    np.testing.assert_allclose(found[:2], [[-9, -0.08, 0.08], [-1, 0, 1]], atol=0.01)
    np.testing.assert_allclose(found[2:], three_means(rows[2:, :12]), atol=1e-4)


def test_under_three_distinct_values_repeat_a_centroid():
    rows = np.float32([[1, 1, 1, 4], [2, np.nan, np.nan, np.nan], [1, 3, np.nan, np.nan]])
    np.testing.assert_allclose(three_means(rows), [[1, 1, 4], [2, 2, 2], [1, 1, 3]], atol=1e-6)


def dense(**options):
    return Planted(samples=40, chromosomes={"21": 3000, "22": 3000}, noise=0.25, spacing=50, **options)


@pytest.fixture(scope="module")
def park(tmp_path_factory):
    """Shifts steep enough for the published rule: two near each other, a short one, and a deep one."""
    planted, folder = dense(), tmp_path_factory.mktemp("park")
    for first, stop in ((500, 600), (610, 700), (1500, 1502), (4000, 4200)):
        planted.signal[first:stop, :20] -= 0.8
        planted.signal[first:stop, 20:] += 0.8 * (np.arange(20) < 15)
    planted.signal[2000:2100, :20] -= 4
    (folder / "truth.bed").write_text("chr21\t25000\t35000\nchr22\t50000\t60000\n")
    return planted.call(
        folder / "out", paper="park", settings={"mgvd.truth": folder / "truth.bed", "mgvd.outlier": 5}
    )


def test_zones_are_merged_pruned_and_scored(park):
    zones = park.loci[park.loci["probes"] > 50]
    np.testing.assert_allclose(zones[["start", "end"]], [[25_000, 35_000], [50_000, 60_000]], atol=400)
    np.testing.assert_allclose(zones["score"], 2 * 1.6, rtol=0.2)
    assert zones["type"].tolist() == ["mixed"] * 2
    assert (park.loci["end"] - park.loci["start"]).min() >= 500
    copies = park.genotypes(zones["locus"]).to_numpy(int)
    assert (np.sign(copies - 2) == np.repeat([-1, 1, 0], [20, 15, 5])).all()


def test_the_sweep_covers_the_papers_grid(park):
    sweep = park.tables["mgvd.sweep"]
    assert sweep.groupby("chrom").size().to_dict() == {"all": 90, "21": 90, "22": 90}
    assert sweep["distance"].agg(["min", "max"]).tolist() == [0.025, 0.125]
    assert sweep["score"].agg(["min", "max"]).tolist() == [0.05, 1.4]
    published = sweep.query("distance == 0.075 and score == 0.5 and chrom == 'all'").iloc[0]
    assert (published["zones"], published["called_bp"]) == (
        len(park.loci),
        (park.loci["end"] - park.loci["start"]).sum(),
    )
    assert published["sensitivity"] > 0.95 and published["true_bp"] == 20_000


def test_the_default_sees_steps_that_neighbouring_columns_hide(tmp_path):
    planted = (
        dense().plant(500, 600, range(13), 3).plant(2000, 2100, [20, 21], 1).plant(4000, 4060, [5, 6], 0)
    )
    expected = [(sample, 500, 600, 3) for sample in range(13)]
    expected += [(20, 2000, 2100, 1), (21, 2000, 2100, 1), (5, 4000, 4060, 0), (6, 4000, 4060, 0)]
    planted.assert_calls(planted.call(tmp_path, caller="mgvd"), expected, slack=6)


@pytest.mark.parametrize("waves", ["cohort", "none"])
def test_variants_of_the_reference_are_labelled(tmp_path, waves):
    planted = dense().plant(5000, 5100, range(10), 1)
    planted.signal[500:600] += 0.8
    planted.signal[2000:2100] -= 0.5
    planted.signal[4000:4100] += planted.rng.uniform(1.5, 4, 40)
    result = planted.call(tmp_path, waves=waves, caller=MGVD())
    assert result.loci["label"].tolist() == ["reference_loss", "reference_gain", "reference_absent", pd.NA]
    assert result.calls["filter"].value_counts().to_dict() == {"reference_variant": 120, "PASS": 10}
    assert result.loci["called"].tolist() == [0, 0, 0, 40]

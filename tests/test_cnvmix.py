"""CNVmix's mixtures against mclust, and its rules and tables."""

import numpy as np
import pandas as pd
import pytest
from planted import Planted

import gpucnv
from gpucnv.methods import CNVmix
from gpucnv.methods.cnvmix.fitting import Search, fit_mixtures

CLONE_SPACING = 100_000


def test_mclusts_models(answers):
    table = pd.read_csv(answers / "mixtures.tsv.gz", sep="\t")
    best = fit_mixtures(table.iloc[:, 3:].to_numpy(np.float32), Search(), 512, 64)
    assert table["components"].nunique() >= 4
    assert (best.components == table["components"]).mean() >= 0.99
    assert (best.pooled == table["pooled"]).mean() >= 0.99
    assert ((best.bic - table["bic"]).abs() < 0.05).mean() >= 0.99


def test_clones_with_few_distinct_values():
    values = np.zeros((3, 120), np.float32)
    values[1, :30], values[2] = 1, np.nan
    assert fit_mixtures(values, Search(), 512, 64).components.tolist() == [0, 1, 0]
    assert fit_mixtures(values, Search(floor=0.01), 512, 64).components.tolist() == [0, 2, 0]


def clones():
    return Planted(samples=120, chromosomes={"1": 500, "2": 500}, noise=0.05, spacing=CLONE_SPACING)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    planted = clones().plant(100, 102, range(30), 1).plant(300, 301, range(50, 60), 3)
    planted.signal[700] = (
        np.random.default_rng(1).permutation(np.linspace(-0.25, 0.25, 120)) * np.hanning(120) ** 0.5
    )
    planted.signal[100, 119] = np.nan
    return planted.call(tmp_path_factory.mktemp("published"), waves="none", caller=CNVmix.published())


def test_the_percentile_rules_fire_on_noise(published):
    flagged = published.tables["cnvmix.clones"]
    assert 50 <= len(flagged) <= 150
    assert set(flagged["rule"]) == {1, 2, 3}
    assert (flagged["complex"] == (flagged["rule"] == 3)).all()


def test_the_papers_tables(published):
    flagged, matrix = (
        published.tables[f"cnvmix.{name}"].set_index(["chrom", "end"]) for name in ("clones", "matrix")
    )
    assert flagged.index.equals(matrix.index)
    codes = matrix.drop(columns=["probe", "start"])
    assert codes.loc["1", 101 * CLONE_SPACING].tolist() == [-1] * 30 + [0] * 89 + [pd.NA]
    assert codes.loc["1", 301 * CLONE_SPACING].tolist() == [0] * 50 + [1] * 10 + [0] * 60
    assert flagged.loc[("1", 101 * CLONE_SPACING), ["rule", "components", "losses"]].tolist() == [1, 2, 30]
    assert (codes[flagged["complex"]] == 2).all(axis=None)
    assert codes[~flagged["complex"]].stack().dropna().isin([-1, 0, 1]).all()
    written = pd.read_csv(published.path / "cnvmix.matrix.tsv", sep="\t")
    np.testing.assert_array_equal(written.iloc[:, 4:], codes.astype(float))


def test_a_complex_clone_is_called_beyond_a_fixed_shift(published):
    flagged = published.tables["cnvmix.clones"]
    for clone in flagged[flagged["complex"]].itertuples():
        values = published.signal(f"{clone.chrom}:{clone.start}-{clone.end}").corrected.iloc[0]
        # Arrays are rescaled first, by a few percent here.
        assert (values.abs() > 0.17).sum() <= clone.losses + clone.gains <= (values.abs() > 0.13).sum()
    assert flagged.loc[flagged["complex"], ["losses", "gains"]].sum(axis=None) > 0


def test_overlapping_clones_are_one_region(tmp_path):
    planted = clones().plant(100, 103, range(30), 1)
    length = np.where(np.arange(1000) == 100, 1.5, 0.5) * CLONE_SPACING
    cohort = gpucnv.from_arrays(
        planted.signal, chrom=planted.chrom, start=planted.pos, end=planted.pos + length
    )
    loci = gpucnv.run(cohort, tmp_path, waves="none", caller=CNVmix(by_carriers=False)).loci
    assert loci[["probes", "carriers"]].to_numpy().tolist() == [[2, 30], [1, 30]]


@pytest.mark.parametrize("waves", ["cohort", "loess"])
def test_the_normal_cluster_is_not_the_commonest_nor_need_it_lie_at_zero(tmp_path, waves):
    planted = clones().plant(100, 101, range(90), 1).plant(300, 301, range(20), 3)
    planted.signal[[300, 400]] += 0.12
    result = planted.call(tmp_path, waves=waves, caller="cnvmix")
    expected = [(sample, 100, 101, 1) for sample in range(90)] + [
        (sample, 300, 301, 3) for sample in range(20)
    ]
    planted.assert_calls(result, expected, slack=0)
    np.testing.assert_allclose(result.tables["cnvmix.clones"]["modal_mean"], [-0.55, 0.12], atol=0.03)


def test_screening_loses_no_call(tmp_path):
    cohort = gpucnv.simulate(tmp_path / "simulation", platform="bac", probes=1500, samples=120, seed=5).cohort
    screened, every = (
        gpucnv.run(cohort, tmp_path / "out", caller=CNVmix(screen=screen)).calls for screen in (True, False)
    )
    assert len(every) > 100
    assert gpucnv.compare(screened, every).events.f1 > 0.95


def test_a_sample_may_be_named_like_a_column(tmp_path):
    planted = clones().plant(100, 101, range(30), 1)
    planted.names[0] = "start"
    matrix = planted.call(tmp_path, caller="cnvmix").tables["cnvmix.matrix"]
    assert matrix[["clone_start", "start"]].to_numpy().tolist() == [[101 * CLONE_SPACING - 1, -1]]

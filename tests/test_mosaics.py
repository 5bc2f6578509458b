"""Long events are one call each, with the share of the cells that have them."""

import numpy as np
import pytest
from planted import Planted

import gpucnv
from gpucnv.kernels.likelihood import make_platform
from gpucnv.kernels.mixture import Mixture, Summaries, genotype

CHROMOSOMES = dict.fromkeys("12345", 800)


def long_cohort():
    return Planted(chromosomes=CHROMOSOMES, spacing=8000)


@pytest.fixture(scope="module")
def planted():
    planted = long_cohort().with_baf()
    planted.mosaic(0, 800, 0, 3, 0.3).mosaic(1000, 1500, 1, 1, 0.6).mosaic(1600, 2400, 2, 3, 1)
    planted.plant(400, 420, 0, 1).unbalance(400, 420, 0, 0.5)
    planted.unbalance(2400, 3200, 3, 0.2)  # A loss of heterozygosity alone.
    planted.signal[3300:3900, 4] += 0.1  # A wave.
    return planted


@pytest.fixture(scope="module")
def result(planted, tmp_path_factory):
    return planted.run(tmp_path_factory.mktemp("mosaics"))


def test_each_event_is_one_call_with_its_fraction(planted, result):
    planted.assert_calls(
        result, [(0, 0, 800, 3), (0, 400, 420, 1), (1, 1000, 1500, 1), (2, 1600, 2400, 3)], slack=32
    )
    np.testing.assert_allclose(result.calls["cell_fraction"], [0.3, np.nan, 0.6, 1], atol=0.04)
    assert result.samples["passed"].all()


def test_a_mosaic_is_no_genotype(result, tmp_path):
    assert result.calls["locus"].notna().tolist() == [False, True, False, True]
    assert len(result.loci) == 2
    exported = gpucnv.export(result, "bed", tmp_path)
    assert exported.calls == 2 and "mosaic" in exported.notes[0]
    again = gpucnv.run(out=tmp_path / "again", calls=result.path / "calls.tsv")
    assert (again.calls["cell_fraction"] < 1).sum() == 2 and len(again.loci) == 2


def test_without_baf_the_level_tells(tmp_path):
    planted = long_cohort().mosaic(0, 800, 0, 1, 0.5).mosaic(1600, 2400, 1, 1, 1)
    result = planted.run(tmp_path)
    planted.assert_calls(result, [(0, 0, 800, 1), (1, 1600, 2400, 1)])
    np.testing.assert_allclose(result.calls["cell_fraction"], [0.5, 1], atol=0.05)


def test_in_read_depth(tmp_path):
    planted = long_cohort()
    mean = np.full(planted.signal.shape, 200.0)
    mean[800:1600, 5] *= 1.15
    planted.signal = planted.rng.poisson(mean)
    (call,) = planted.run(tmp_path).calls.itertuples()
    assert (call.sample, call.chrom, call.cn, call.probes) == ("s5", "2", 3, 800)
    assert call.cell_fraction == pytest.approx(0.3, abs=0.04)


def test_a_long_cnv_that_many_have_makes_nobody_a_mosaic(tmp_path):
    planted = long_cohort().plant(900, 1400, slice(7), 3)
    result = planted.run(tmp_path)
    planted.assert_calls(result, [(sample, 900, 1400, 3) for sample in range(7)], slack=4)
    assert not (result.calls["cell_fraction"] < 1).any()


@pytest.mark.parametrize("cn", [1, 3])
def test_other_peoples_mosaics_do_not_double_an_event(tmp_path, cn):
    planted = Planted(samples=40, chromosomes=CHROMOSOMES, spacing=8000)
    for sample, fraction in enumerate([0.4, 0.5, 1]):
        planted.mosaic(800, 1600, sample, cn, fraction)
    result = planted.run(tmp_path)
    planted.assert_calls(result, [(sample, 800, 1600, cn) for sample in range(3)], slack=8)
    assert result.genotypes()["s2"].tolist() == [cn]


def test_a_level_between_the_inner_clusters_is_never_no_copies_or_many():
    platform, one = make_platform(False), np.ones(1, np.float32)
    value = np.float32([[-0.28, 0.12, 0.17, -3.5, 0.6]])
    data = Summaries(
        value, 0 * value + 1e-5, 0 * value + 300, value > -9, np.full((1, 2), 30.0), one, 300 * one
    )
    alleles = np.float32([[0.1, 0.8, 0.05, 0.05]])
    mixture = Mixture(0 * one, one, one * platform.levels[0], one, np.ones((1, 2)), alleles, 0 * one)
    copies = genotype(data, mixture, np.full(5, 2), platform).copies[0].tolist()
    assert copies[0] in (1, 2) and {*copies[1:3]} <= {2, 3} and copies[3:] == [0, 4]

"""Long events are one call each, with the share of the cells that have them."""

import numpy as np
import pytest
from planted import Planted

import gpucnv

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

"""Sex, its checks, and calls on the sex chromosomes of any cohort."""

import numpy as np
import pandas as pd
import pytest
from planted import Planted

import gpucnv

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SEXES = np.array(["M"] * 8 + ["F"] * 8)


def with_sexes(males=8, chromosomes="1XY", male_x=-0.55, female_x=0):
    sizes = dict(zip(chromosomes, (2000, 600, 100), strict=False))
    planted, male = Planted(16, sizes), np.arange(16) < males
    planted.signal[2000:2600] += np.where(male, male_x, female_x)
    planted.signal[2600:, ~male] += planted.rng.normal(-4, 1, planted.signal[2600:, ~male].shape)
    return planted


def sheet(sex, **columns):
    return pd.DataFrame({"sample": [f"s{number}" for number in range(16)], "sex": sex, **columns})


@pytest.mark.parametrize(
    ("males", "chromosomes", "male_x", "female_x"),
    [
        (8, "1XY", -0.25, 0.2),
        (8, "1X", 0, 0.7),
        (8, "1XY", 0, 0),
        (1, "1X", -0.5, 0),
        (16, "1X", -0.5, 0),
        (0, "1XY", 0, 0),
    ],
)
def test_sex_is_inferred_and_makes_no_call(tmp_path, males, chromosomes, male_x, female_x):
    result = with_sexes(males, chromosomes, male_x, female_x).run(tmp_path)
    assert result.samples["sex"].tolist() == ["M"] * males + ["F"] * (16 - males)
    assert result.calls.empty


def test_x_is_called_against_each_samples_ploidy(tmp_path):
    planted = with_sexes()
    planted.signal[2100:2130, 0] += 0.55
    planted.signal[2300:2320, 1] -= 3
    result = planted.plant(2300, 2320, 12, 1).run(tmp_path)
    planted.assert_calls(result, [(0, 2100, 2130, 2), (1, 2300, 2320, 0), (12, 2300, 2320, 1)])
    assert result.calls["type"].tolist() == ["gain", "loss", "loss"]


def test_the_sheet_settles_a_sex_that_the_signal_cannot(tmp_path):
    planted = with_sexes(16, "1X", male_x=0)
    unknown = planted.run(tmp_path)
    assert unknown.samples["sex"].isna().all()
    assert "X and Y are not called in s0" in unknown.record["notes"][0]
    assert (planted.run(tmp_path, samples=sheet("M")).samples["sex"] == "M").all()


@pytest.mark.parametrize(
    ("sample", "first", "stop", "step", "cn"),
    [(0, 2000, 2600, 0.55, 2), (12, 2000, 2600, 0.35, 3), (12, 2240, 2600, -0.55, 1)],
)
def test_much_or_all_of_x_is_called(tmp_path, sample, first, stop, step, cn):
    planted = with_sexes()
    planted.signal[first:stop, sample] += step
    result = planted.run(tmp_path)
    planted.assert_calls(result, [(sample, first, stop, cn)])
    assert result.samples["sex"].tolist() == SEXES.tolist()


def test_mismatches_and_unusual_karyotypes_are_flagged(tmp_path):
    planted, declared = with_sexes(), SEXES.astype(object)
    for sample, rows, step in (
        (0, slice(2000, 2600), 0.55),
        (1, slice(2600, None), 0.55),
        (8, slice(2000, 2600), -0.55),
        (9, slice(2000, 2600), 0.35),
    ):
        planted.signal[rows, sample] += step
    declared[[2, 3]] = "F", None
    result = planted.run(tmp_path, samples=sheet(declared))
    assert result.samples["sex"].tolist() == SEXES.tolist()
    checks = result.samples["sex_check"].fillna("unchecked")
    assert checks[checks != "ok"].to_dict() == {
        0: "XXY",
        1: "XYY",
        2: "mismatch",
        3: "unchecked",
        8: "X0",
        9: "XXX",
    }
    planted.assert_calls(
        result, [(0, 2000, 2600, 2), (1, 2600, 2700, 2), (8, 2000, 2600, 1), (9, 2000, 2600, 3)]
    )


def test_the_only_male_may_be_xxy(tmp_path):
    planted = with_sexes(males=1)
    planted.signal[2000:2600, 0] += 0.55
    assert planted.run(tmp_path).samples["sex_check"].dropna().to_dict() == {0: "XXY"}


def test_a_sex_that_only_the_sheet_gives_is_not_said_to_be_checked(tmp_path):
    samples = with_sexes(0, "1X").run(tmp_path, samples=sheet("F")).samples
    assert set(samples["sex"]) == {"F"} and samples["sex_check"].isna().all()


@pytest.mark.parametrize(("males", "sex"), [(0, "F"), (16, "M")])
def test_heterozygotes_tell_the_sex_of_a_cohort_whose_x_matches_its_reference(tmp_path, males, sex):
    planted = with_sexes(males, "1X", male_x=0).with_baf().unbalance(2000, 2600, slice(males), 0.5)
    assert set(planted.run(tmp_path).samples["sex"]) == {sex}


def test_x_alone(tmp_path):
    planted = Planted(16, {"X": 2600})
    planted.signal[:, :8] -= 0.55
    planted.signal[100:120, 0] += 0.55
    result = planted.plant(900, 920, 12, 1).run(tmp_path)
    assert result.samples["sex"].tolist() == SEXES.tolist()
    planted.assert_calls(result, [(0, 100, 120, 2), (12, 900, 920, 1)])


def test_a_build_makes_the_pseudoautosomal_region_diploid_in_males(tmp_path):
    planted = with_sexes(chromosomes="1X")
    planted.pos[2000:] += 2_499_520
    planted.signal[2000:2200, :8] += 0.55
    result = planted.plant(2050, 2070, 0, 1).run(tmp_path, build="hg19")
    planted.assert_calls(result, [(0, 2050, 2070, 1)])
    assert result.genotypes().iloc[0].tolist() == [1] + [2] * 15
    assert result.loci["allele_frequency"].tolist() == [1 / 32]


def test_in_birds_the_female_has_one_z_and_has_it_from_her_father(tmp_path):
    planted, birds = with_sexes(chromosomes="1ZW"), SEXES[::-1]
    planted.signal[2100:2120, 0] -= 3
    parents = {"father": ["s8"] + [None] * 15, "mother": ["s1"] + [None] * 15}
    result = planted.plant(2100, 2120, 8, 1).run(tmp_path, samples=sheet(birds, **parents))
    assert result.samples["sex"].tolist() == birds.tolist() and set(result.samples["sex_check"]) == {"ok"}
    assert result.genotypes().iloc[0].tolist() == [0] + [1] * 7 + [1] + [2] * 7
    assert result.calls["inheritance"][0] == "inherited" and result.loci["mendel_errors"][0] == 0
    assert gpucnv.export(result, "rawcnv", tmp_path / "a").files[0].read_text().startswith("chrZ:")


def test_a_level_between_the_sexes_leaves_it_to_the_sheet(tmp_path):
    planted = with_sexes(chromosomes="1X")
    planted.signal[2000:, 15] -= 0.33
    samples = planted.run(tmp_path, samples=sheet(SEXES)).samples
    assert samples["sex"].tolist() == SEXES.tolist()
    assert planted.run(tmp_path).samples["sex"][15] == "M"

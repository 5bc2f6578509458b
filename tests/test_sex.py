"""Sex, its checks, and calls on the sex chromosomes of any cohort."""

import numpy as np
import pandas as pd
import pytest
from planted import Planted

import gpucnv

SEXES = np.array(["M"] * 8 + ["F"] * 8)


def with_sexes(males=8, chromosomes=("1", "X", "Y"), baf=False):
    sizes = dict(zip(chromosomes, (2000, 600, 100), strict=False))
    planted, male = Planted(16, sizes), np.arange(16) < males
    planted.signal[2000:2600, male] -= 0.55
    planted.signal[2600:, ~male] += planted.rng.normal(-4, 1, planted.signal[2600:, ~male].shape)
    return planted.with_baf().unbalance(2000, 2700, male, 0.5) if baf else planted


def sheet(sex, **columns):
    return pd.DataFrame({"sample": [f"s{number}" for number in range(16)], "sex": sex, **columns})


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
    samples = with_sexes(0, ("1", "X")).run(tmp_path, samples=sheet("F")).samples
    assert set(samples["sex"]) == {"F"} and samples["sex_check"].isna().all()


@pytest.mark.parametrize(("males", "sex"), [(0, "F"), (16, "M")])
def test_heterozygotes_tell_the_sex_of_a_cohort_whose_x_matches_its_reference(tmp_path, males, sex):
    planted = with_sexes(males, ("1", "X"), baf=True)
    planted.signal[2000:] += 0.55 * bool(males)
    assert set(planted.run(tmp_path).samples["sex"]) == {sex}


def test_x_alone(tmp_path):
    planted = Planted(16, {"X": 2600})
    planted.signal[:, :8] -= 0.55
    planted.signal[100:120, 0] += 0.55
    result = planted.plant(900, 920, 12, 1).run(tmp_path)
    assert result.samples["sex"].tolist() == SEXES.tolist()
    planted.assert_calls(result, [(0, 100, 120, 2), (12, 900, 920, 1)])


def test_a_build_makes_the_pseudoautosomal_region_diploid_in_males(tmp_path):
    planted = with_sexes(chromosomes=("1", "X"))
    planted.pos[2000:] += 2_499_520
    planted.signal[2000:2200, :8] += 0.55
    result = planted.plant(2050, 2070, 0, 1).run(tmp_path, build="hg19")
    planted.assert_calls(result, [(0, 2050, 2070, 1)])
    assert result.genotypes().iloc[0].tolist() == [1] + [2] * 15
    assert result.loci["allele_frequency"].tolist() == [1 / 32]


def test_in_birds_the_female_has_one_z_and_has_it_from_her_father(tmp_path):
    planted, birds = with_sexes(chromosomes=("1", "Z", "W")), SEXES[::-1]
    planted.signal[2100:2120, 0] -= 3
    parents = {"father": ["s8"] + [None] * 15, "mother": ["s1"] + [None] * 15}
    result = planted.plant(2100, 2120, 8, 1).run(tmp_path, samples=sheet(birds, **parents))
    assert result.samples["sex"].tolist() == birds.tolist() and set(result.samples["sex_check"]) == {"ok"}
    assert result.genotypes().iloc[0].tolist() == [0] + [1] * 7 + [1] + [2] * 7
    assert result.calls["inheritance"][0] == "inherited" and result.loci["mendel_errors"][0] == 0
    assert gpucnv.export(result, "rawcnv", tmp_path / "a").files[0].read_text().startswith("chrZ:")

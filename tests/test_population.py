from fractions import Fraction
from itertools import product
from math import factorial

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from statsmodels.stats.proportion import proportion_confint

from gpucnv import GpucnvError
from gpucnv.formats.sheets import read_sheet
from gpucnv.genome.departures import Departures
from gpucnv.genome.pedigree import find_pedigree
from gpucnv.genome.ploidy import KINDS
from gpucnv.population.families import frequency_bound, inherited_p
from gpucnv.population.frequency import jeffreys_interval
from gpucnv.population.hardy_weinberg import combine, exact_test
from gpucnv.population.roster import Roster
from gpucnv.stages.statistics import locus_statistics
from gpucnv.store.genotypes import GenotypeList


def naive_exact_test(none, one, two):
    people, alleles = none + one + two, one + 2 * two
    weights = {
        singles: Fraction(
            2**singles, factorial(singles) * factorial(doubles) * factorial(people - singles - doubles)
        )
        for doubles in range(people + 1)
        if 0 <= (singles := alleles - 2 * doubles) <= people - doubles
    }
    if len(weights) == 1:
        return np.nan
    return float(sum(weight for weight in weights.values() if weight <= weights[one]) / sum(weights.values()))


def sheet(names, **columns):
    return pd.DataFrame({"sample": list(names), "sex": "F", "noise": 0.1, "passed": True, **columns})


def describe(copies, samples, kind="autosome", controls=None, called="loss"):
    roster, kinds = Roster.of(samples, controls), np.full(len(copies), KINDS.index(kind))
    genotypes = GenotypeList.of(Departures.of_matrix(np.array(copies, np.int8), kinds, roster.ploidy))
    return locus_statistics(genotypes, pd.Series([called] * len(copies)), roster)


def statistics(*arguments, **options):
    return describe(*arguments, **options).loci


def people(count, **columns):
    return sheet(map(str, range(count)), **columns)


def test_exact_test_matches_enumeration():
    counts = [*product(range(7), repeat=3), (300, 80, 20), (10, 380, 10), (200, 0, 200)]
    expected = [naive_exact_test(*count) for count in counts]
    np.testing.assert_allclose(exact_test(np.array(counts)), expected, rtol=1e-9)


def test_combining_is_fishers_method():
    p = np.array(
        [[0.01, 0.3, np.nan, 1.0, 1e-30], [0.2, np.nan, np.nan, 1.0, 1e-40], [0.7, np.nan, np.nan, 1.0, 0.5]]
    )
    fisher = [scipy.stats.combine_pvalues(p[:, locus]).pvalue for locus in (0, 4)]
    np.testing.assert_allclose(combine(p.T), [fisher[0], 0.3, 1, 1, fisher[1]])


def test_teos_check_values():
    np.testing.assert_allclose(exact_test(np.array([[27, 6, 4], [36, 0, 1]])), [0.01083, 0.0137], rtol=1e-3)
    (row,) = statistics([np.repeat([2, 1, 0], [27, 6, 4])], people(37)).itertuples()
    assert (row.allele_frequency, row.hwe_p) == pytest.approx((0.1892, 0.01083), rel=1e-3)


def test_hardy_weinberg_agrees_with_plink(tmp_path, program):
    rng, n = np.random.default_rng(0), 400
    alleles = rng.random((60, n, 2)) < rng.uniform(0.01, 0.9, (60, 1, 1))
    inbred = rng.random((60, n)) < rng.choice([0, 0.3], (60, 1))
    alleles[inbred, 1] = alleles[inbred, 0]
    missing = rng.random((60, n)) < 0.05
    letters = np.where(missing[..., None], "0", np.where(alleles, "D", "N")).transpose(1, 0, 2).reshape(n, -1)
    (tmp_path / "a.ped").write_text(
        "".join(f"f{i} s{i} 0 0 2 -9 {' '.join(row)}\n" for i, row in enumerate(letters))
    )
    (tmp_path / "a.map").write_text("".join(f"1 v{i} 0 {i + 1}\n" for i in range(60)))
    program("plink1.9", "--file", "a", "--hardy", "--memory", 256, "--out", "a")

    ours = statistics(np.where(missing, -1, 2 - alleles.sum(axis=2)), people(n))["hwe_p"]
    np.testing.assert_allclose(ours, pd.read_csv(tmp_path / "a.hwe", sep=r"\s+")["P"], rtol=1e-3)
    assert ours.min() < 1e-6


def test_populations_are_not_pooled():
    copies = 2 - np.repeat([0, 1, 2, 0, 1, 2], [81, 18, 1, 1, 18, 81])[None]
    loci, populations = describe(copies, people(200, population=np.repeat(["B", "A"], 100)))
    assert loci["hwe_p"][0] > 0.9 and statistics(copies, people(200))["hwe_p"][0] < 1e-10
    assert populations[["population", "called", "carriers", "allele_frequency"]].to_numpy().tolist() == [
        ["A", 100, 99, 0.9],
        ["B", 100, 19, 0.1],
    ]


def test_hardy_weinberg_in_controls_only():
    copies = np.repeat([2, 1, 0, 0], [81, 18, 1, 30])[None]
    samples = people(130, status=np.repeat(["Control", "case"], [100, 30]))
    everyone, controls = (statistics(copies, samples, controls=rule) for rule in (None, "Status = control"))
    assert everyone["hwe_p"][0] < 1e-6 and controls["hwe_p"][0] == pytest.approx(1)
    assert controls["allele_frequency"][0] == everyone["allele_frequency"][0]
    for rule, message in ("status", "COLUMN=VALUE"), ("state=1", "no column"), ("status=0", "Control, case"):
        with pytest.raises(GpucnvError, match=message):
            statistics(copies, samples, controls=rule)


def test_intervals_are_jeffreys():
    low, high = jeffreys_interval([3, 0, 10, 0], [10, 10, 10, 0])
    assert (low[0], high[0]) == pytest.approx(proportion_confint(3, 10, method="jeffreys"))
    assert (low[1], high[2]) == (0, 1) and np.isnan([low[3], high[3]]).all()
    (row,) = statistics([np.repeat([2, 1, 0], [7, 2, 1])], people(10)).itertuples()
    assert (row.carrier_low, row.carrier_high) == (low[0], high[0])
    assert (row.allele_low, row.allele_high) == pytest.approx(proportion_confint(4, 20, method="jeffreys"))


@pytest.mark.parametrize(
    ("counts", "called", "expected"),
    [
        ([1, 18, 81, 1, 0, 0], "mixed", ("DEL", 0.1)),
        ([1, 18, 81, 9, 0, 0], "loss", ("DEL", 0.1)),
        ([0, 9, 81, 18, 1, 0], "gain", ("DUP", 0.1)),
        ([1, 18, 81, 9, 0, 0], "mixed", ("CNV", np.nan)),
        ([0, 0, 81, 9, 9, 5], "gain", ("CNV", np.nan)),
    ],
)
def test_another_variant_does_not_cost_a_locus_its_frequency(counts, called, expected):
    (row,) = statistics([np.repeat(range(6), counts)], people(sum(counts)), called=called).itertuples()
    assert (row.allele, row.allele_frequency) == pytest.approx(expected, nan_ok=True)
    assert row.carriers == sum(counts) - counts[2]


def test_ionita_lazas_check_values():
    assert inherited_p(24, 25, 0.12) == pytest.approx(5.92e-15, rel=1e-3, abs=0)
    bounds = frequency_bound([0.96, 0.776, 1, 0.1], [0.12, 0.2, 0.3, 0.3])
    np.testing.assert_allclose(bounds, [0.1138, 0.13, 0.3, 0], atol=1e-4)


@pytest.mark.parametrize(("kind", "sex"), [("autosome", "F"), ("X", "F"), ("X", "M"), ("Y", "M")])
@pytest.mark.parametrize("alleles", [(0, 1), (1, 2)])
def test_mendelian_errors_against_all_transmissions(kind, sex, alleles):
    samples = sheet("CFM", sex=[sex, "M", "F"], father=["F", None, None], mother=["M", None, None])
    ploidy = Roster.of(samples).ploidy[KINDS.index(kind)]
    child, father, mother = (list(product(alleles, repeat=n)) for n in ploidy)
    possible = set()
    for his, hers in product(father, mother):
        given = [his, hers] if ploidy[0] == 2 else [his if kind == "Y" else hers]
        possible |= {(sum(each), sum(his), sum(hers)) for each in product(*given)}
    trios = sorted({tuple(map(sum, each)) for each in product(child, father, mother)})
    assert statistics(trios, samples, kind)["mendel_errors"].tolist() == [
        trio not in possible for trio in trios
    ]


def test_a_son_inherits_no_x_from_his_father():
    samples = sheet("CFM", sex=list("MMF"), father=["F", None, None], mother=["M", None, None])
    assert statistics([[0, 0, 2], [0, 1, 1], [0, -1, 1]], samples, "X")["inherited_share"].tolist() == [
        0,
        1,
        1,
    ]


def test_repeat_scans_count_once_and_are_compared():
    samples = sheet("abcdefg", individual=list("AABBCCC"))
    loci = statistics([[1, 1, 2, 2, 1, 2, 1], [2, 2, 2, 2, 2, 2, 2], [1, -1, 0, 1, 2, 2, 2]], samples)
    assert loci["called"].tolist() == [3, 3, 3] and loci["mendel_errors"].isna().all()
    np.testing.assert_allclose(loci["repeat_agreement"], [2 / 3, np.nan, 0])


def test_batch_effects_are_found_and_not_invented():
    rng, batch = np.random.default_rng(1), np.arange(1500) // 30
    frequency = np.exp(rng.uniform(np.log(5e-4), np.log(0.5), (3000, 1)))
    copies = np.where(rng.random((3000, 1500)) < 0.02, -1, 2 - rng.binomial(2, frequency, (3000, 1500)))
    p = statistics(copies, people(1500, batch=batch))["batch_p"].dropna()
    assert len(p) > 2700 and (p < 0.05).mean() < 0.05 and (p < 0.001).sum() <= 6

    one_plate = np.where(np.arange(1500) < 6, 1, 2)
    drifting = 2 - rng.binomial(2, np.where(batch % 2, 0.25, 0.45))
    assert (statistics([one_plate, drifting], people(1500, batch=batch))["batch_p"] < 1e-4).all()
    # Plates that hold different populations differ for a good reason.
    assert statistics([drifting], people(1500, batch=batch, population=batch % 2))["batch_p"][0] > 0.01
    assert statistics([drifting], people(1500))["batch_p"].isna().all()


@pytest.mark.parametrize(
    ("father", "message"),
    [
        ("abcz", "a is a child of a\\."),
        ("bca0", "a is a child of b, who is a child of c, who is a child of a"),
    ],
)
def test_a_cycle_is_refused_by_name(father, message):
    with pytest.raises(GpucnvError, match=message):
        read_sheet(pd.DataFrame({"sample": list("abcd"), "father": list(father), "mother": "absent"}))


def test_a_fam_may_repeat_names_in_different_families(tmp_path):
    (tmp_path / "a.fam").write_text("A 1 0 0 1 1\nA 2 1 0 2 2\nB 1 0 0 1 1\n")
    table = read_sheet(tmp_path / "a.fam")
    assert table["sample"].tolist() == ["A_1", "A_2", "B_1"] and table["father"].dropna().tolist() == ["A_1"]


def test_pedigree_takes_each_persons_best_scan_and_one_of_each_family():
    samples = sheet(
        ["dad", "mum", "mum_again", "child", "child_again", "orphan", "orphan_twin", "failed"],
        individual=[None, "M", "M", "C", "C", None, None, None],
        father=[None, None, None, "dad", None, "absent", "absent", None],
        mother=[None, None, None, "M", None, None, None, None],
        noise=[0.1, 0.2, 0.1, 0.2, 0.1, 0.2, 0.1, 0.1],
        passed=[True] * 7 + [False],
    )
    pedigree = find_pedigree(samples)
    assert pedigree.people.tolist() == [0, 2, 4, 5, 6]
    assert pedigree.unrelated.tolist() == [0, 2, 6]
    assert pedigree.trios.tolist() == [[4, 0, 2]]


def test_statistics_of_a_family():
    samples = sheet("FMCUB", father=[None, None, "F", None, None], mother=[None, None, "M", None, None])
    samples["passed"] = [True] * 4 + [False]
    inherited, de_novo, untyped_parent, mixed = (
        [1, 2, 1, 0, 3],
        [2, 2, 1, 2, 1],
        [-1, 2, 1, 1, 2],
        [3, 1, 3, 2, 2],
    )
    table = statistics([inherited, de_novo, untyped_parent, mixed, [-1] * 5], samples)
    expected = {
        "called": [4, 4, 3, 4, 0],
        "carriers": [3, 1, 2, 3, 0],
        "carrier_frequency": [2 / 3, 0, 1 / 2, 2 / 3, np.nan],
        "allele_frequency": [3 / 6, 0, 1 / 4, 1 / 4, np.nan],
        "hwe_p": [1, 1, 1, 1, np.nan],
        "inherited_share": [1, 0, np.nan, 1, np.nan],
        "allele": ["DEL", "DEL", "DEL", "DEL", "DEL"],
    }
    pd.testing.assert_frame_equal(table[list(expected)], pd.DataFrame(expected))
    assert table.filter(regex=r"^cn\d").iloc[0].tolist() == [1, 2, 1, 0, 0, 0, 0]


def test_males_count_one_allele_on_x_and_stay_out_of_hardy_weinberg():
    samples = sheet("abcdefgh", sex=["F", "F", "F", "F", "M", "M", "M", None])
    (row,) = statistics([[0, 0, 2, 2, 0, 1, 1, 2]], samples, kind="X").itertuples()
    assert (row.called, row.carriers, row.cn0, row.cn1, row.cn2) == (7, 3, 3, 2, 2)
    assert row.allele_frequency == pytest.approx(5 / 11)
    assert row.hwe_p == pytest.approx(naive_exact_test(2, 0, 2))


def test_a_cohort_in_which_nobody_passed():
    (row,) = statistics([[1, 2]], sheet("ab", passed=False)).itertuples()
    assert (row.called, row.carriers, row.allele) == (0, 0, "DEL")
    assert np.isnan([row.carrier_frequency, row.allele_frequency, row.hwe_p]).all()

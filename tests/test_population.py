from fractions import Fraction
from itertools import product
from math import factorial

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import zarr

from gpucnv.genome.pedigree import find_pedigree
from gpucnv.population.hardy_weinberg import combine, exact_test, stratified_test
from gpucnv.stages.statistics import locus_statistics
from gpucnv.store.genotypes import Genotypes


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


def statistics(copies, samples, kind="autosome", locus_type="loss", height=2):
    copies = zarr.array(np.array(copies, np.int8), chunks=(height, len(samples)))
    kinds, types = (pd.Series([value] * copies.shape[0]) for value in (kind, locus_type))
    return locus_statistics(Genotypes(copies, copies, kinds, samples["sex"]), types, samples)


def test_exact_test_matches_enumeration():
    counts = [*product(range(7), repeat=3), (300, 80, 20), (10, 380, 10), (200, 0, 200)]
    expected = [naive_exact_test(*count) for count in counts]
    np.testing.assert_allclose(exact_test(np.array(counts)), expected, rtol=1e-9)


def test_combining_is_fishers_method():
    p = np.array(
        [[0.01, 0.3, np.nan, 1.0, 1e-30], [0.2, np.nan, np.nan, 1.0, 1e-40], [0.7, np.nan, np.nan, 1.0, 0.5]]
    )
    fisher = [scipy.stats.combine_pvalues(p[:, locus]).pvalue for locus in (0, 4)]
    np.testing.assert_allclose(combine(p), [fisher[0], 0.3, 1, 1, fisher[1]])


def test_populations_are_not_pooled():
    dosage = np.repeat([0, 1, 2, 0, 1, 2], [81, 18, 1, 1, 18, 81])[None]
    assert stratified_test(dosage, np.repeat([0, 1], 100)) > 0.9
    assert stratified_test(dosage, np.zeros(200, int)) < 1e-10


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
        "allele_frequency": [3 / 6, 0, 1 / 4, np.nan, np.nan],
        "hwe_p": [1, 1, 1, np.nan, np.nan],
        "inherited_share": [1, 0, np.nan, 1, np.nan],
        "allele": ["DEL", "DEL", "DEL", "CNV", "DEL"],
    }
    pd.testing.assert_frame_equal(table, pd.DataFrame(expected))


def test_males_count_one_allele_on_x_and_stay_out_of_hardy_weinberg():
    samples = sheet("abcdefgh", sex=["F", "F", "F", "F", "M", "M", "M", None])
    (row,) = statistics([[0, 0, 2, 2, 0, 1, 1, 2]], samples, kind="X").itertuples()
    assert (row.called, row.carriers) == (7, 3)
    assert row.allele_frequency == pytest.approx(5 / 11)
    assert row.hwe_p == pytest.approx(naive_exact_test(2, 0, 2))


def test_a_cohort_in_which_nobody_passed():
    (row,) = statistics([[1, 2]], sheet("ab", passed=False)).itertuples()
    assert (row.called, row.carriers, row.allele) == (0, 0, "DEL")
    assert np.isnan([row.carrier_frequency, row.allele_frequency, row.hwe_p]).all()


def test_hapmap3_is_inherited_and_in_equilibrium_within_populations(data):
    table = pd.read_csv(data / "hapmap3-genotypes/genotypes.tsv.gz", sep="\t").iloc[:, 4:]
    people = pd.read_csv(data / "hapmap3-genotypes/pedigree.tsv", sep="\t", dtype=str, index_col="IID")
    people = people.reindex(table.columns).reset_index()
    samples = sheet(
        table.columns, father=people["dad"], mother=people["mom"], population=people["population"]
    )
    copies = table.fillna(-1).to_numpy(int)

    loci = statistics(copies, samples, height=300)
    child, father, mother = find_pedigree(samples).trios.T
    traceable = (copies[:, child] != 2) & (copies[:, [child, father, mother]] >= 0).all(axis=1)
    inherited = (loci["inherited_share"] * traceable.sum(axis=1)).sum()
    assert inherited / traceable.sum() == pytest.approx(0.988, abs=0.001)

    pooled = statistics(copies, samples.drop(columns="population"), height=300)
    assert (loci["hwe_p"].dropna() < 0.001).mean() < 0.03
    assert (pooled["hwe_p"].dropna() < 0.001).mean() > 0.1

"""What needs the signal: the flank test, inheritance by likelihood, and another tool's calls weighed."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from listed import calls_table, places
from planted import Planted

import gpucnv
from gpucnv.kernels.flanks import flank_test
from gpucnv.methods import Flank

TRIOS = 10
SAMPLES = 3 * TRIOS + 2


def sums(*parts):
    return (
        np.array([f(part) for part in parts], float)
        for f in (lambda x: 0 * x.sum(0) + len(x), lambda x: x.sum(0), lambda x: (x**2).sum(0))
    )


def test_the_flank_test_is_two_t_tests_with_the_papers_error_rate():
    rng = np.random.default_rng(0)
    left, inside, right = (rng.normal(size=(n, 100_000)) for n in (100, 10, 100))
    critical = scipy.stats.f.isf(0.01, 1, 108)
    t = np.array([scipy.stats.ttest_ind(inside, flank).statistic for flank in (left, right)])
    differs = flank_test(*sums(left, inside, right), 0.01)[1]
    np.testing.assert_array_equal(differs, (t**2 > critical).all(axis=0) & (t.prod(axis=0) > 0))
    # The paper's rates are for one direction.
    assert differs.mean() / 2 == pytest.approx(0.0023, rel=0.15)
    assert flank_test(*sums(left, inside, right), 0.05)[1].mean() / 2 == pytest.approx(0.015, rel=0.1)
    np.testing.assert_array_equal(flank_test(*sums(left[:9], inside, right), 0.01)[1], t[1] ** 2 > critical)
    assert not flank_test(*sums(left[:9], inside, right[:0]), 0.01)[2].any()


@pytest.fixture(scope="module")
def family():
    """Trios of father, mother and child. Five fathers pass on a loss; the sixth child has a new gain."""
    planted = Planted(samples=SAMPLES, seed=3)
    planted.plant(200, 212, [n for trio in range(5) for n in (3 * trio, 3 * trio + 2)], 1).plant(
        200, 212, [31], 0
    )
    planted.plant(700, 740, [17], 3).plant(2000, 2030, [20, 18], 1).plant(2500, 2530, [23], 1)
    planted.signal[2490:2540, 21] = np.nan
    sheet = pd.DataFrame({"sample": planted.names, "father": None, "mother": None})
    for role, before in ("father", 2), ("mother", 1):
        sheet.loc[2 : 3 * TRIOS : 3, role] = planted.names[2 - before : 3 * TRIOS : 3]
    return planted.cohort(samples=sheet)


# A strict caller's: it finds the children, but only one of the fathers.
STRICT = Planted(samples=SAMPLES).listed(
    [(n, 200, 212, 1) for n in (0, 2, 5, 8, 11, 14)]
    + [(17, 700, 740, 3), (20, 2000, 2030, 1), (23, 2500, 2530, 1), (26, 900, 905, 1)]
)


def verdicts(result):
    return result.calls.set_index("sample")["inheritance"][["s2", "s5", "s17", "s20", "s23", "s26"]].tolist()


def test_a_parent_without_a_call_is_judged_by_the_signal(family, tmp_path):
    by_calls = gpucnv.run(out=tmp_path, calls=STRICT, samples=family.samples)
    assert verdicts(by_calls) == ["inherited"] + ["de_novo"] * 5
    # The last two have a father without data, and a call that is false.
    result = gpucnv.run(family, tmp_path, calls=STRICT)
    assert verdicts(result) == ["inherited", "inherited", "de_novo", "inherited", "unknown", "unknown"]
    assert set(result.calls["inheritance"][result.calls["sample"] == "s0"]) == {"unknown"}

    own = gpucnv.run(family, tmp_path).calls.set_index("sample")["inheritance"]
    assert own[["s2", "s17", "s20", "s23"]].tolist() == ["inherited", "de_novo", "inherited", "unknown"]


def test_another_tools_calls_are_weighed_but_not_changed(family, tmp_path):
    extra = [("s31", "1", 200_999, 212_000, 0), ("stranger", "1", 0, 9000, 1), ("s1", "1", 1100, 1200, 1)]
    calls = pd.concat([STRICT, calls_table(*extra)])
    calls["type"] = np.where(calls["cn"] < 2, "DEL", "DUP")
    found = gpucnv.run(family, tmp_path, calls=calls.drop(columns="cn")).calls.set_index("sample")
    assert sorted(places(found)) == sorted(places(calls))
    assert found["cn"][["s2", "s17", "s31"]].tolist() == [1, 3, 0] and found["probes"]["s17"] == 40
    assert found["log2"]["s17"] == pytest.approx(0.35, abs=0.05)
    assert found["quality"]["s26"] < 3 and found["quality"]["s2"] > 30
    assert found["filter"][["stranger", "s1"]].tolist() == ["unknown_sample", "no_probes"]


def test_flanks_find_the_carriers_that_a_strict_caller_missed(family, tmp_path):
    result = gpucnv.run(family, tmp_path, calls=STRICT, genotyper="flank")
    locus = result.loci.iloc[0]
    assert (locus["carriers_before"], locus["inherited_share_before"]) == (6, 0.2)
    assert (locus["carriers"], locus["flank_carriers"], locus["inherited_share"]) == (11, 11, 1)
    assert (locus["carrier_frequency_before"], locus["carrier_frequency"]) == pytest.approx(
        (1 / 22, 6 / 22), rel=1e-5
    )
    assert result.genotypes().iloc[0][["s3", "s31", "s1"]].tolist() == [1, 0, 2]
    assert result.loci["reliable"].astype("Int8").fillna(-1).tolist() == [1, 0, 0, 1, -1]
    assert result.loci["flank_null_rate"].mean() < 0.02

    # The false call fails the test, and only the paper's rule drops it.
    assert result.loci["carriers"][2] == 1
    assert gpucnv.run(family, tmp_path, calls=STRICT, genotyper=Flank.published()).loci["carriers"][2] == 0


def test_flanks_skip_other_loci(tmp_path):
    planted = Planted().plant(100, 110, [0, 1], 1).plant(112, 200, [1, 2], 0).plant(1490, 1500, [3, 4], 3)
    calls = planted.listed([(0, 100, 110, 1), (2, 112, 200, 0), (3, 1490, 1499, 3)])
    genotypes = planted.call(tmp_path, calls=calls, genotyper="flank").genotypes()
    assert genotypes.iloc[:, :5].to_numpy().tolist() == [[1, 1, 2, 2, 2], [2, 0, 0, 2, 2], [2, 2, 2, 3, 3]]


@pytest.mark.parametrize("genotyper", ["mixture", "flank", "overlap"])
def test_given_loci_with_and_without_probes(family, shared_out, tmp_path, genotyper):
    (tmp_path / "loci.bed").write_text("chr1\t200500\t212500\nchr1\t1100\t1200\nchr2\t9000000\t9000100\n")
    result = gpucnv.run(family, shared_out, regions=tmp_path / "loci.bed", genotyper=genotyper)
    assert result.loci[["probes", "called", "carriers"]].to_numpy().tolist() == [
        [0, 0, 0],
        [12, 32, 11],
        [0, 0, 0],
    ]


def test_the_two_papers(family, tmp_path):
    ionita = gpucnv.run(family, tmp_path, paper="ionita")
    assert places(ionita.loci) == [("1", 200_999, 212_000)] and ionita.loci["reliable"][0]
    methods = [
        ionita.record["parameters"][step]["method"] for step in ("waves", "caller", "regions", "genotyper")
    ]
    assert methods == ["Loess", "CBS", "Graph", "Flank"]
    teo = gpucnv.run(family, tmp_path, paper="teo", settings={"cover.percentile": 0})
    assert teo.loci[["region", "carriers"]].to_numpy().tolist() == [["1_200999_212000", 11]]

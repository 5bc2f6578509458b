from itertools import product
from math import comb, prod

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.stats
import statsmodels.api as sm
from listed import calls_table, run_matrix

import gpucnv
from gpucnv import GpucnvError
from gpucnv.population import contingency
from gpucnv.population.regressions import Firth, Linear, benjamini_hochberg
from gpucnv.population.roster import sheet_column

PEOPLE, COVARIATES = 600, ["age", "site"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Locus 0 acts on both traits. Locus 1 has three carriers, all cases, and locus 2 has none.

    The last locus is missing in most cases.
    """
    rng = np.random.default_rng(0)
    copies = 2 - rng.binomial(2, np.r_[0.3, 0, 0, rng.uniform(0.02, 0.5, 17)][:, None], (20, PEOPLE))
    sheet = pd.DataFrame(
        {"age": rng.normal(50, 10, PEOPLE).round(1), "site": rng.choice(list("abc"), PEOPLE)}
    )
    effect = (sheet["age"] - 50) / 20 + 0.5 * (sheet["site"] == "b") - 0.8 * (copies[0] - 2)
    sheet["height"] = (170 + 7 * (effect + rng.normal(size=PEOPLE))).round(2)
    sheet["status"] = np.where(effect + rng.logistic(size=PEOPLE) > 1.5, "case", "Control")
    copies[1, np.flatnonzero(sheet["status"] == "case")[:3]] = 3
    copies[3:][rng.random((17, PEOPLE)) < rng.choice([0, 0.05, 0.4], (17, 1))] = -1
    copies[19, (sheet["status"] == "case") & (rng.random(PEOPLE) < 0.8)] = -1
    design = sm.add_constant(pd.get_dummies(sheet[COVARIATES], drop_first=True)).to_numpy(float)
    return run_matrix(tmp_path_factory.mktemp("study"), copies, sheet), copies, sheet, design


def naive_firth(case, terms):
    """The last coefficient, its standard error and the penalised likelihood ratio's p-value."""

    def information(beta):
        risk = scipy.special.expit(terms @ beta)
        return terms.T @ (terms * (risk * (1 - risk))[:, None])

    def cost(beta):
        eta = terms @ beta
        return -(case * eta - np.logaddexp(0, eta)).sum() - np.linalg.slogdet(information(beta))[1] / 2

    terms = np.column_stack([np.linalg.qr(terms[:, :-1])[0] * len(case) ** 0.5, terms[:, -1]])
    full = scipy.optimize.minimize(cost, np.zeros(terms.shape[1]))
    null = scipy.optimize.minimize(lambda beta: cost(np.r_[beta, 0]), np.zeros(terms.shape[1] - 1))
    se = np.linalg.inv(information(full.x))[-1, -1] ** 0.5
    return full.x[-1], se, scipy.stats.chi2.sf(2 * (null.fun - full.fun), 1)


def test_linear_regression_agrees_with_statsmodels(study):
    result, copies, sheet, design = study
    association = gpucnv.associate(result, "Height", covariates="age, site")
    loci = association.loci
    for row in loci.drop(index=2).itertuples():
        typed = copies[row.Index] >= 0
        fit = sm.OLS(sheet["height"][typed].to_numpy(), np.c_[design, copies[row.Index]][typed]).fit()
        assert (row.beta, row.se) == pytest.approx((fit.params[-1], fit.bse[-1]), rel=1e-4, abs=1e-4)
        assert (row.called, np.log(row.model_p)) == pytest.approx(
            (typed.sum(), np.log(fit.pvalues[-1])), abs=2e-3
        )
    assert association.test == "linear" and loci.loc[2, ["beta", "p", "q"]].isna().all()
    assert (loci["p"] == loci["model_p"])[3:].all() and (loci["q"] < 1e-6).tolist() == [True] + [False] * 19


def test_firth_regression_agrees_with_its_definition_and_is_near_statsmodels(study):
    result, copies, sheet, design = study
    association, case = (
        gpucnv.associate(result, "status", covariates=COVARIATES),
        (sheet["status"] == "case").to_numpy(),
    )
    assert (association.test, association.groups) == ("logistic", ["Control", "case"])
    for row in association.loci.drop(index=2).itertuples():
        typed = copies[row.Index] >= 0
        terms = np.c_[design, copies[row.Index]][typed]
        beta, se, p = naive_firth(case[typed], terms)
        assert (row.beta, row.se, row.model_p) == pytest.approx((beta, se, p), rel=0.02, abs=0.004)
        assert np.log(row.model_p) == pytest.approx(np.log(p), abs=0.02)
        if row.carriers > 100:
            fit = sm.Logit(case[typed], terms).fit(disp=0)
            assert (row.beta, row.se) == pytest.approx((fit.params[-1], fit.bse[-1]), rel=0.03, abs=0.015)


@pytest.mark.parametrize("trait", ["skewed", "few cases"])
def test_p_values_are_not_inflated_under_permutation(trait):
    rng, p, model_p = np.random.default_rng(1), [], []
    frequency = np.exp(rng.uniform(np.log(0.5 / PEOPLE), np.log(0.3), (3000, 1)))
    dosage = -rng.binomial(2, frequency, (3000, PEOPLE)).astype(np.int8)
    design = np.c_[np.ones(PEOPLE), rng.normal(size=(PEOPLE, 3))]
    values, model = (
        (rng.lognormal(0, 1.2, PEOPLE), Linear) if trait == "skewed" else (np.arange(PEOPLE) < 20, Firth)
    )
    for _ in range(6):
        tests = model(rng.permutation(values), design, 1 << 19).test(dosage, dosage <= 0).dropna()
        p.append(tests.assign(rare=tests["carriers"] <= 10))
        model_p.append(tests["model_p"])
    for _, some in pd.concat(p).groupby("rare")["p"]:
        for level in (0.05, 0.01, 0.001):
            assert (some < level).sum() <= scipy.stats.binom.ppf(0.999, len(some), level)
        assert (some < 0.05).mean() > 0.005
    if trait == "skewed":  # The t test alone is far off.
        assert (pd.concat(model_p) < 0.001).mean() > 0.005


def test_groups_reproduce_teos_check_values(tmp_path):
    population = np.repeat(["YRI", "CEU", "CHB+JPT"], [37, 46, 29])
    copies = np.full((2, 112), 2)
    copies[0, :17] = copies[1, :19] = copies[1, -4:] = 1
    association = gpucnv.associate(run_matrix(tmp_path, copies, {"population": population}), "population")
    np.testing.assert_allclose(association.loci["p"], [4.02e-10, 5.93e-9], rtol=2e-3)
    np.testing.assert_allclose(association.loci["chi2_p"], [1.51e-9, 3.70e-8], rtol=3e-3)
    kruskal = scipy.stats.kruskal(
        *((copies != 2).sum(axis=0)[population == each] for each in set(population))
    )
    assert association.burden["p"][0] == pytest.approx(kruskal.pvalue, rel=1e-5, abs=0)


def test_chi_square_and_fisher_against_their_definitions():
    rng = np.random.default_rng(0)
    for table in rng.integers(1, 30, (5, 3, 4)):
        assert contingency.chi_square(table[None])[0] == pytest.approx(
            scipy.stats.chi2_contingency(table).pvalue
        )
    assert contingency.chi_square(np.array([[[27, 9], [3, 11]]]))[0] < 0.001
    for table in ([[3000, 400], [50_000, 7300]], [[0, 5], [9, 0]], [[4, 4], [4, 4]]):
        assert contingency.fisher_test(np.array(table)) == pytest.approx(
            scipy.stats.fisher_exact(table).pvalue
        )
    for table in [*rng.integers(0, 5, (10, 2, 5)), np.array([[2, 0, 1, 1], [2, 4, 3, 3]])]:
        sizes = table.sum(axis=0)
        fillings = (each for each in product(*map(range, sizes + 1)) if sum(each) == table[0].sum())
        ways, seen = [prod(map(comb, sizes, each)) for each in fillings], prod(map(comb, sizes, table[0]))
        assert contingency.fisher_test(table) == pytest.approx(sum(n for n in ways if n <= seen) / sum(ways))


@pytest.mark.parametrize("carriers", [[9, 14, 8, 11, 2, 6], [1, 30, 4, 9, 0, 12], [0, 60, 0, 1, 0, 0]])
def test_the_approximation_for_large_tables_is_close(monkeypatch, carriers):
    table = np.array([carriers, np.array([90, 150, 70, 200, 40, 110]) - carriers])
    monkeypatch.setattr(contingency, "_MOST_WAYS", 10**6)
    exact = contingency.fisher_test(table)
    monkeypatch.setattr(contingency, "_MOST_WAYS", 0)
    assert 0.9 < contingency.fisher_test(table) / exact < 2


def test_false_discovery_rates():
    p = np.random.default_rng(0).random(50) ** 3
    q = benjamini_hochberg(np.r_[p[:9], np.nan, p[9:]])
    np.testing.assert_allclose(np.delete(q, 9), scipy.stats.false_discovery_control(p))
    assert np.isnan(q[9])


def test_burden_counts_each_persons_autosomal_calls(tmp_path):
    rows = [(f"s{n}", "1", 0, 500_000, 1) for n in range(6)] + [
        ("s0", "2", 0, 2_000_000, 3),
        ("s1", "X", 0, 9, 0),
    ]
    sheet = pd.DataFrame({"sample": [f"s{n}" for n in range(12)], "sex": "F", "score": np.arange(12.0) ** 2})
    association = gpucnv.associate(gpucnv.run(out=tmp_path, calls=calls_table(*rows), samples=sheet), "score")
    people = association.people.set_index("sample")
    assert people.loc["s0"].tolist() == [2, 1, 1, 0.5, 2, 1, 2, 0] and people.loc["s1", "calls"] == 1
    fit = sm.OLS(people["trait"], sm.add_constant(people["lost_mb"])).fit()
    lost = association.burden.set_index("measure").loc["lost_mb"]
    assert (lost["beta"], lost["model_p"]) == pytest.approx(
        (fit.params.iloc[1], fit.pvalues.iloc[1]), rel=1e-3
    )


def test_who_is_tested(tmp_path):
    sheet = {
        "phenotype": [1, 2, 2, 1, 2, 1, 2, 0, -9, 1],
        "father": [None, None, "s0", *[None] * 7],
        "individual": [*[None] * 4, "s3", *[None] * 5],
        "passed": [True] * 9 + [False],
    }
    result = run_matrix(tmp_path, [[1, 2] * 5], sheet)
    association = gpucnv.associate(result, "phenotype")
    assert association.people["sample"].tolist() == ["s0", "s1", "s3", "s5", "s6"]
    assert association.notes == [
        "Samples left out: 2 have no phenotype, 1 failed QC, 1 are repeat scans, 1 are relatives."
    ]
    assert len(gpucnv.associate(result, "phenotype", related=True).people) == 6


def test_a_later_sheet_may_be_as_people_type_it(study, tmp_path):
    result, _, sheet, _ = study
    typed = sheet.assign(
        ID=result.samples["sample"], site=sheet["site"].mask(sheet.index % 2 == 0, sheet["site"].str.upper())
    )
    typed.rename(columns={"height": "length"}).assign(twice=2 * sheet["age"])[::-1].to_csv(
        tmp_path / "a.csv", sep=";", decimal=",", index=False
    )
    association = gpucnv.associate(
        result, "length", covariates=[*COVARIATES, "twice"], samples=tmp_path / "a.csv", out=tmp_path / "out"
    )
    pd.testing.assert_frame_equal(
        association.loci, gpucnv.associate(result, "height", covariates=COVARIATES).loci
    )
    assert "twice adds nothing" in association.notes[0]
    assert pd.read_csv(tmp_path / "out/association.tsv", sep="\t")["carriers"].equals(
        association.loci["carriers"]
    )
    assert gpucnv.associate(result, "site", out=tmp_path / "out").test == "groups"
    (tmp_path / "out/people.tsv").write_text("my notes")
    with pytest.raises(GpucnvError, match="people.tsv exists and is not such a table"):
        gpucnv.associate(result, "height", out=tmp_path / "out")


@pytest.mark.parametrize(
    ("trait", "options", "message"),
    [
        ("weight", {}, "trait 'weight' is no column of the sample sheet, which has .*height"),
        ("height", {"covariates": "bmi"}, "covariate 'bmi' is no column"),
        ("height", {"covariates": "height"}, "leave nothing of height to explain"),
        ("height", {"test": "logistic"}, "needs two values"),
        ("site", {"test": "linear"}, "needs numbers"),
        ("site", {"pcs": 2}, "take no covariates"),
        ("passed", {}, "has only the value True"),
        ("sample", {}, "at most 100 groups"),
        (
            "age",
            {"samples": pd.DataFrame({"sample": [f"s{n}" for n in range(5)], "age": [1, 2, 3, 4, "5O"]})},
            "'5O' in column 'age'",
        ),
    ],
)
def test_mistakes_are_named(study, trait, options, message):
    with pytest.raises(GpucnvError, match=message):
        gpucnv.associate(study[0], trait, **options)


def test_components_are_those_of_the_centred_matrix(study):
    result, copies, *_ = study
    known = np.where(copies < 0, np.nan, copies)
    _, sizes, axes = np.linalg.svd(
        np.nan_to_num(known - np.nanmean(known, axis=1, keepdims=True)), full_matrices=False
    )
    components = gpucnv.pca(result, components=3)
    np.testing.assert_allclose(components.variance, sizes[:3] ** 2 / (sizes**2).sum())
    np.testing.assert_allclose(
        components.scores.filter(like="PC").abs(), np.abs(axes[:3].T * sizes[:3]), atol=1e-4
    )


def test_components_take_out_ancestry(tmp_path):
    rng, group = np.random.default_rng(0), np.arange(PEOPLE) % 2
    copies = 2 - rng.binomial(2, rng.uniform(0.05, 0.6, (200, 2))[:, group])
    result = run_matrix(tmp_path, copies, {"height": group + rng.normal(size=PEOPLE)})
    plain, adjusted = ((gpucnv.associate(result, "height", pcs=n).loci["q"] < 0.05).sum() for n in (0, 3))
    assert plain > 50 and adjusted == 0


def test_a_column_is_found_by_its_usual_names_and_a_slip_shows_the_likeliest():
    sheet = pd.DataFrame(columns=[*(f"measure{n}" for n in range(30)), "batch", "status"])
    assert sheet_column(sheet, "Plate", "covariate").name == "batch"
    with pytest.raises(GpucnvError, match="which has status, "):
        sheet_column(sheet, "statsu", "trait")


def test_a_marked_locus_is_marked_among_the_tests_too(tmp_path):
    sheet = pd.DataFrame({"sample": list("abcdef"), "height": [1.0, 2, 4, 3, 7, 5]})
    calls = calls_table(*[(name, "1", start, start + 100, 1) for name in "ab" for start in (0, 500)])
    (tmp_path / "doubtful.bed").write_text("1\t500\t600\n")
    result = gpucnv.run(None, tmp_path / "out", calls=calls, samples=sheet, exclude=tmp_path / "doubtful.bed")
    assert gpucnv.associate(result, "height").loci["filter"].tolist() == ["PASS", "excluded"]

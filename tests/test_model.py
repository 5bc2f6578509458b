"""New samples against a finished run."""

import shutil

import numpy as np
import pandas as pd
import pytest
from planted import LEVELS, Planted
from scoring import against_the_rest

import gpucnv
from gpucnv import GpucnvError

NEW = [60, 61, 62, 63]


@pytest.fixture(scope="module")
def planted():
    """With offsets and a wave that the new samples could not tell from CNVs by themselves."""
    planted = Planted(64, {"1": 2400, "X": 600})
    rng = planted.rng
    planted.signal += rng.normal(0, 0.3, (3000, 1)) + np.outer(rng.normal(size=3000), rng.normal(0, 0.1, 64))
    planted.signal[2400:, ::2] -= 0.55
    common = np.r_[2 - rng.binomial(2, 0.6, 60), 0, 1, 2, 2]
    planted.signal[500:510] += LEVELS[common]
    planted.plant(1000, 1020, 7, 3).plant(1500, 1515, 62, 1).plant(2600, 2620, 63, 3)
    return planted


def cohort_of(planted, columns, rows=slice(None)):
    names = np.array(planted.names)[columns]
    return gpucnv.from_arrays(
        planted.signal[rows][:, columns], chrom=planted.chrom[rows], pos=planted.pos[rows], samples=names
    )


@pytest.fixture(scope="module")
def model(planted, tmp_path_factory):
    result = gpucnv.run(cohort_of(planted, slice(60)), tmp_path_factory.mktemp("model"))
    shutil.rmtree(result.path / "work")
    return result


EXPECTED = [(60, 500, 510, 0), (61, 500, 510, 1), (62, 1500, 1515, 1), (63, 2600, 2620, 3)]


def test_together_or_alone_they_get_the_models_loci_and_their_own(planted, model, tmp_path):
    result = gpucnv.run(cohort_of(planted, NEW), tmp_path, model=model.path)
    planted.assert_calls(result, EXPECTED)
    assert result.samples["sex"].tolist() == ["M", "F", "M", "F"]
    assert result.genotypes(model.loci["locus"]).to_numpy(int).tolist() == [[0, 1, 2, 2], [2, 2, 2, 2]]
    for column, expected in zip(NEW, EXPECTED, strict=True):
        planted.assert_calls(gpucnv.run(cohort_of(planted, [column]), tmp_path, model=model), [expected])


def test_a_new_sample_is_judged_by_the_models_limits(planted, model, tmp_path):
    noisy = planted.signal[:, 61] + np.random.default_rng(1).normal(0, 0.2, 3000)
    result = gpucnv.run(
        gpucnv.from_arrays(noisy, chrom=planted.chrom, pos=planted.pos), tmp_path, model=model
    )
    assert result.samples["reason"].tolist() == ["noisy"]
    assert result.genotypes().iloc[0, 0] == 1


def test_a_few_probes_may_differ(planted, model, tmp_path):
    result = gpucnv.run(cohort_of(planted, NEW, np.arange(3000) % 50 != 30), tmp_path, model=model)
    planted.assert_calls(result, EXPECTED)
    assert "only in the model: 60" in result.record["notes"][0]
    assert result.signal("1").raw.isna().sum().tolist() == [48] * 4


def test_what_does_not_fit_the_model_is_refused(planted, model, tmp_path):
    other = pd.DataFrame({"chrom": planted.chrom, "pos": planted.pos + 500, "s": planted.signal[:, 0]})
    other.to_csv(tmp_path / "other_array.csv", index=False)
    new, out = cohort_of(planted, NEW), tmp_path / "out"
    cases = [
        (
            f"other_array.csv is of another array design than the model in {model.path}",
            tmp_path / "other_array.csv",
            {},
        ),
        ("holds depth", other.assign(s=np.arange(3000) % 40), {}),
        ("default methods only", new, {"caller": "cbs"}),
        ("would replace it", new, {"out": model.path}),
        (f"no model .* Give {model.path}", new, {"model": gpucnv.run(new, tmp_path / "first", model=model)}),
    ]
    for message, inputs, options in cases:
        with pytest.raises(GpucnvError, match=message):
            gpucnv.run(inputs, **{"out": out, "model": model} | options)


@pytest.mark.parametrize("platform", ["snp", pytest.param("depth", marks=pytest.mark.slow)])
def test_as_well_as_in_the_cohort(tmp_path, platform):
    cohort = gpucnv.simulate(
        tmp_path / "cohort", platform=platform, probes=20_000, samples=100, seed=11
    ).cohort
    whole = gpucnv.run(cohort, tmp_path / "whole")
    copies = pd.concat(
        against_the_rest(whole, column, tmp_path)[1] for column in np.flatnonzero(whole.samples["passed"])[:2]
    )
    assert len(copies) >= 5 and (copies["alone"] == copies["in_cohort"]).all()


def test_a_model_without_loci_and_one_of_a_panel(tmp_path):
    planted = Planted(17, dict.fromkeys("1234", 30))
    model = gpucnv.run(cohort_of(planted, slice(16)), tmp_path / "model")
    result = gpucnv.run(cohort_of(planted.plant(0, 30, 16, 1), [16]), tmp_path / "out", model=model)
    assert model.loci.empty
    planted.assert_calls(result, [(16, 0, 30, 1)])

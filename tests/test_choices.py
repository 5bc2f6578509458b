"""Choosing methods and setting their parameters, from Python and from the command line."""

import json
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from planted import Planted

from gpucnv import GpucnvError, load, methods
from gpucnv.methods import CBS, MGVD, CNVfinder, CNVmix, Loess
from gpucnv.methods.choices import CHOICES, describe, make_plan

REPORTS = True
EVERY_METHOD = [method for step in CHOICES.values() for method in step]


def plan(paper=None, settings=None, **given):
    return make_plan(dict.fromkeys(CHOICES) | given, paper, settings or {})


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, "cohort joint own mixture"),
        ({"caller": "CBS"}, "cohort cbs reciprocal overlap"),
        ({"paper": "marioni"}, "loess cnvmix own overlap"),
        ({"paper": "park"}, "none mgvd own overlap"),
        ({"paper": "zhang"}, "none bayes reciprocal overlap refine"),
        ({"caller": "bayes", "refine": False}, "cohort bayes reciprocal overlap"),
        ({"refine": True}, "cohort joint own mixture refine"),
        ({"paper": "park", "waves": "gc", "genotyper": "mixture"}, "gc mgvd own mixture"),
    ],
)
def test_each_step_has_a_default(options, names):
    chosen = " ".join(method.name for method in vars(plan(**options)).values() if method)
    assert chosen.replace(" qc filter", "") == names


def test_refining_takes_over_the_bayesian_callers_priors():
    settings = {"bayes.amplitudes": "-1,1", "bayes.chains": 2, "refine.chains": 3}
    assert plan(caller="bayes", settings=settings).refine == methods.Refine(amplitudes=(-1, 1), chains=3)
    assert plan(caller=methods.Bayes(chains=2), refine=methods.Refine()).refine == methods.Refine()
    with pytest.raises(GpucnvError, match="Choose True, False or"):
        plan(refine="yes")


def test_a_paper_gives_way_to_a_method_and_both_to_a_setting():
    assert plan("marioni", caller="cnvfinder").caller == CNVfinder.published() != CNVfinder()
    assert plan("marioni", caller=CNVmix()).caller == CNVmix()
    chosen = plan("marioni", {"loess.window": "80", "cnvmix.bic-gain": 5}, caller=CNVmix(components=4))
    assert (chosen.waves, chosen.caller) == (Loess.published(window=80), CNVmix(components=4, bic_gain=5))


def test_every_spelling_of_a_value_is_one_method():
    typed = {"cbs.alpha": "1e-3", "CBS.min_width": "3.0", "cbs.smooth": "No", "cbs.least_shift": "none"}
    given = CBS(alpha=np.float64(0.001), min_width=np.int8(3), smooth=np.False_, least_shift=None)
    assert repr(plan(caller="cbs", settings=typed).caller) == repr(given)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"caller": "hmm"}, "Choose joint, cnvfinder, cnvmix, mgvd, cbs or bayes"),
        ({"caller": Loess()}, "caller is Loess"),
        ({"paper": "olshen"}, "Choose marioni, park, teo, zhang or ionita"),
        ({"settings": {"cbs.alpha": 0.1}}, "does not use cbs: add --caller cbs"),
        ({"settings": {"alpha": 0.1}}, "NAME is one of this run's methods: cohort, joint"),
        ({"caller": "cbs", "settings": {"cbs.alfa": 1}}, "no parameter 'alfa'. Choose .*alpha"),
        ({"caller": "cbs", "settings": {"cbs.alpha": "2"}}, "cbs.alpha is 2. Choose 1e-05 to 0.5"),
        ({"caller": "cbs", "settings": {"cbs.alpha": "0,01"}}, "cbs.alpha is '0,01'"),
        ({"caller": "cbs", "settings": {"cbs.alpha": "nan"}}, "cbs.alpha is nan"),
        ({"caller": "cbs", "settings": {"cbs.min_width": "2.5"}}, "Choose a whole number, 2 to 5"),
        ({"caller": "cbs", "settings": {"cbs.smooth": "maybe"}}, "Choose true or false"),
        ({"caller": "mgvd", "settings": {"mgvd.window": 10}}, "Choose 9 or 11"),
        ({"caller": "mgvd", "settings": {"mgvd.distance": 0.1}}, "--set mgvd.disjoint=false"),
        ({"paper": "park", "settings": {"mgvd.score": 4}}, "less than mgvd.outlier"),
        ({"caller": "cnvfinder", "settings": {"cnvfinder.pair": 2}}, "Choose 1 to 2, or raise"),
    ],
)
def test_a_mistake_is_answered_with_what_would_work(options, message):
    with pytest.raises(GpucnvError, match=message):
        plan(**options)


@pytest.mark.parametrize(("caller", "samples", "needed"), [("cnvmix", 9, 10), ("mgvd", 2, 3)])
def test_a_small_cohort_is_sent_to_another_caller(tmp_path, caller, samples, needed):
    with pytest.raises(GpucnvError, match=f"needs {needed} or more, but the cohort has {samples}.*cbs"):
        Planted(samples=samples).call(tmp_path, caller=caller)


def test_a_missing_file_is_refused_at_once(tmp_path):
    with pytest.raises(GpucnvError, match="There is no file .*truth.bed"):
        Planted().call(tmp_path / "out", caller=MGVD(truth=tmp_path / "truth.bed"))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("method", EVERY_METHOD)
def test_every_method_is_public_and_explains_its_parameters(method):
    assert getattr(methods, method.__name__) is method and method.__name__ in methods.__all__
    assert method.summary() in describe(None)
    docs = "".join(page.read_text(encoding="utf-8") for page in Path(__file__).parents[1].glob("docs/*.md"))
    for field in fields(method):
        assert f"{method.name}.{field.name}=" in describe(method.name)
        assert f"`{field.name}`" in docs


def test_the_command_line_and_a_methods_own_files(command, tmp_path):
    store = Planted().plant(100, 120, [0], 1).cohort(store=tmp_path / "cohort.zarr").path
    out = tmp_path / "out"
    run = partial(command, "run", store, "-o", out)
    assert "cbs.segments.tsv" in run(
        "--caller", "cbs", "--set", "cbs.alpha=0.001", "--set", "reciprocal.overlap = 0.8"
    )
    parameters = json.loads((out / "run.json").read_text())["parameters"]
    assert (parameters["caller"]["alpha"], parameters["regions"]["overlap"]) == (0.001, 0.8)
    assert load(out).tables["cbs.segments"].query("sample == 's0'")["probes"].tolist() == [
        100,
        20,
        1380,
        1500,
    ]
    run()
    assert not (out / "cbs.segments.tsv").exists() and not load(out).tables
    with pytest.raises(SystemExit, match="Write NAME.FIELD=VALUE"):
        run("--set", "joint.batches")

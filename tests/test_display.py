"""What a notebook shows."""

from html.parser import HTMLParser

import pandas as pd
import pytest
from planted import Planted

import gpucnv

NAME = "<img src=x>&amp;"


class Shown(HTMLParser):
    """The texts that a browser would show. Its tags must be the display's own."""

    def __init__(self, thing):
        super().__init__()
        self.texts = []
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, _):
        assert tag in {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td", "ul", "li"}

    def handle_data(self, text):
        self.texts.append(text)

    def after(self, text):
        return self.texts[self.texts.index(text) + 1]

    def __contains__(self, part):
        return any(part in text for text in self.texts)


@pytest.fixture(scope="module")
def cohort():
    planted = Planted(samples=32, chromosomes={"1": 1500, NAME: 1500})
    planted.names[0] = NAME
    return planted.cohort(samples=pd.DataFrame({"sample": planted.names, NAME: [NAME, "other"] * 16}))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    names = [f"s{number}" for number in range(40)]
    sheet = pd.DataFrame(
        {"sample": names, NAME: [NAME] * 20 + ["other"] * 20, "passed": [True] * 39 + [False]}
    )
    rare = pd.DataFrame({"sample": names[-8:], "chrom": "1", "start": range(0, 8000, 1000), "cn": 3})
    common = pd.DataFrame({"sample": names[:18], "chrom": NAME, "start": 100, "cn": 1})
    calls = pd.concat([rare, common]).assign(end=lambda calls: calls["start"] + 500)
    return gpucnv.run(out=tmp_path_factory.mktemp("out") / "a&lt;b", calls=calls, samples=sheet)


def test_a_cohort_shows_its_size_and_first_samples(cohort):
    shown = Shown(cohort)
    assert "3,000 probes × 32 samples, log2" in shown and shown.after("chromosomes") == f"1, {NAME}"
    assert shown.texts.count(NAME) == 5 and "s4" in shown and "s5" not in shown


def test_a_result_shows_its_counts_and_commonest_loci(result):
    shown = Shown(result)
    assert "26 calls at 8 loci" in shown and shown.after("calls that pass") == "loss 18, gain 7"
    assert shown.after("samples") == "39 of 40 passed QC" and shown.after("folder") == str(result.path)
    assert f"{NAME}_100_600" in shown and "1_6000_6500" not in shown


def test_a_run_that_stopped_early_says_so(cohort, tmp_path):
    shown = Shown(gpucnv.run(cohort, tmp_path, waves="none", until="correct"))
    assert "stopped before calling" in shown and "calls that pass" not in shown


def test_an_association_shows_its_best_loci(result):
    shown = Shown(gpucnv.associate(result, NAME, test="groups"))
    assert f"{NAME} in 39 people" in shown and shown.after("loci with q < 0.05") == "1 of 8"
    assert f"{NAME}_100_600" in shown and "1 failed QC" in shown


def test_a_comparison_shows_its_scores(result):
    shown = Shown(gpucnv.compare(result, result.calls.query("cn == 1")))
    assert "50% reciprocal overlap in base pairs" in shown and "0.692" in shown


def test_a_simulation_counts_its_cnvs(tmp_path):
    simulation = gpucnv.simulate(tmp_path, probes=3000, samples=24)
    assert f"loss {(simulation.truth['type'] == 'loss').sum()}" in Shown(simulation).after("true CNVs")

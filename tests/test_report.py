"""report.html: what it holds, and what it does in a browser."""

import base64
import html
import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from planted import Planted

import gpucnv
from gpucnv.methods.choices import CHOICES
from gpucnv.page import citing, report

REPORTS = True
HOSTILE = '</script><img src=x onerror="document.title=1">{{ 7*7 }}&amp;'
BROWSER = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
BROWSER += " --disable-component-update --disable-sync --dump-dom"
# What a reader does, with the outcome left in the page.
READER = """<script>
const texts = (selector) => [...document.querySelectorAll(selector)].map((each) => each.textContent);
const loci = () => texts("#loci-table td:first-child"), seen = { listed: loci() };
const search = (query) => {
  const box = Object.assign(document.querySelector("#loci-table input"), { value: query });
  box.dispatchEvent(new Event("input"));
  return loci();
};
const heading = [...document.querySelectorAll("th")].find((each) => each.textContent == "carriers");
heading.click(), heading.click();
seen.sorted = loci();
[seen.by_place, seen.by_text, seen.by_gene] = ["chr2:1-400,000", "GAIN", "onerror"].map(search);
search("1_100"), document.querySelector("#loci-table tbody tr").click();
seen.heatmap = texts("#evidence figure:first-child text > title");
seen.copies = texts("#evidence figure:last-child figcaption");
seen.calls = texts("#evidence td:first-child");
seen.charts = ["qc", "waves", "loci"].map((id) => document.querySelectorAll(`#${id} > .charts svg`).length);
seen.images = document.images.length;
document.body.append(Object.assign(document.createElement("output"), { textContent: JSON.stringify(seen) }));
</script>"""
LOSS, GAIN, NEW = "1_100999_112000", "1_700999_720000", "2_300999_315000"


@pytest.fixture(scope="module")
def planted():
    planted = Planted(samples=32).plant(100, 112, [0, 2], 1).plant(100, 112, [5], 0)
    planted.plant(700, 720, slice(10, 16), 3).plant(1800, 1815, [2], 1)
    planted.signal[:, 31] *= 4
    planted.names[5], planted.names[31] = HOSTILE, "<b>noisy</b>"
    return planted


@pytest.fixture(scope="module")
def result(planted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "genes.bed").write_text(f"1\t700000\t710000\t{HOSTILE.replace(' ', '/')}\n")
    (folder / "private.bed").write_text("2\t1\t2\n")
    sheet = pd.DataFrame({"sample": planted.names})
    sheet.loc[2, ["father", "mother"]] = "s0", "s1"
    files = {"annotate": folder / "genes.bed", "exclude": folder / "private.bed"}
    return gpucnv.run(planted.cohort(samples=sheet), folder / "out", **files)


def page_of(result):
    return (result.path / "report.html").read_text("utf-8")


def data_of(result):
    return json.loads(re.search(r'id="data">(.*?)</script>', page_of(result))[1])


def words_of(result):
    page = re.sub(r"(?s)<(script|style).*?</\1>", "", page_of(result))
    return " ".join(html.unescape(re.sub("<.*?>", "", page)).split())


def test_it_opens_with_the_findings_and_needs_no_other_file(result):
    words, page = words_of(result), page_of(result)
    parts = ["Found 10 calls at 3 loci", "1 sample failed QC (noisy): <b>noisy</b>", "In 1 trio"]
    parts += [
        "a parent has 1 of the children's 2 calls",
        "De novo",
        "(cohort: factors=10",
        "exclude=private.bed",
    ]
    places = [words.index(part) for part in parts]
    assert places == sorted(places)
    assert not re.search(r'(src|href)="[^#]|url\(|@import', page)
    assert str(result.path.parent) not in page and "<b>noisy" not in page and "<img" not in page


def test_the_evidence_is_the_corrected_signal(result):
    locus = data_of(result)["evidence"]["0"]
    values = np.frombuffer(base64.b64decode(locus["values"]), np.int8).reshape(len(locus["samples"]), -1) / 32
    assert (locus["samples"][:3], locus["copies"][:4]) == ([5, 0, 2], [0, 1, 1, 2])
    stored = result.signal("1:100999-112000").corrected.to_numpy()[:, locus["samples"]].T
    np.testing.assert_allclose(values[:, slice(*locus["inside"])], stored.clip(-4, 4), atol=0.06)
    bars = pd.DataFrame(locus["bars"], columns=["copies", "bin", "count"]).groupby("copies")
    assert bars["count"].sum().to_dict() == {0: 1, 1: 2, 2: 28}
    assert bars["bin"].max().is_monotonic_increasing


def test_in_a_browser(result, program, tmp_path):
    (tmp_path / "read.html").write_text(page_of(result).replace("</body>", f"{READER}</body>"), "utf-8")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = program("chromium", *BROWSER.split(), *as_root, f"--user-data-dir={tmp_path}/profile", "read.html")
    seen = json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))
    assert (seen["listed"], seen["sorted"]) == ([LOSS, GAIN, NEW], [GAIN, LOSS, NEW])
    assert (seen["by_place"], seen["by_text"], seen["by_gene"]) == ([NEW], [GAIN], [GAIN])
    assert seen["heatmap"][:3] == [HOSTILE, "s0", "s2"] and seen["calls"] == ["s0", "s2", HOSTILE]
    assert seen["copies"][0].endswith("copies:012")
    assert (seen["charts"], seen["images"]) == ([2, 2, 1], 0)
    assert "<title>gpucnv report</title>" in dom


def test_it_says_what_it_leaves_out_to_stay_small(result, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_LOCI", 8)
    monkeypatch.setattr(report, "_SAMPLES", 40)
    monkeypatch.setattr(report, "MOST_BYTES", len(page_of(result).encode()) - 1000)
    smaller = gpucnv.run(result.cohort(), shutil.copytree(result.path, tmp_path / "out"))
    assert len(page_of(smaller).encode()) <= report.MOST_BYTES
    assert "Shown are 2 of 3, the commonest and the longest" in words_of(smaller)
    assert "Shown are 10 of 32" in words_of(smaller)
    assert data_of(smaller)["tables"]["samples"]["rows"][0][:2] == ["<b>noisy</b>", False]


def test_calls_without_signal_get_a_report_with_their_papers(result, tmp_path):
    listed = gpucnv.run(calls=result, out=tmp_path, regions="cover")
    assert "The run had no signal" in words_of(listed) and "Teo et al. (2010)" in words_of(listed)
    assert data_of(listed)["evidence"] == {} and data_of(listed)["tables"]["calls"]["total"] > 0


def test_notes_keep_no_folders(tmp_path):
    folder = tmp_path / "Jo Doe"
    folder.mkdir()
    (folder / "none.bed").touch()
    result = gpucnv.run(
        None, tmp_path / "out", calls=folder / "none.bed", samples=pd.DataFrame({"sample": ["a"]})
    )
    assert "Jo Doe" in result.record["notes"][0]
    assert "none.bed is empty" in words_of(result)
    assert "Jo Doe" not in page_of(result) and tmp_path.name not in page_of(result)


def test_every_method_has_its_words():
    assert {method.name for methods in CHOICES.values() for method in methods} == citing._PHRASES.keys()

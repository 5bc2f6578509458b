"""Which samples fail, and which calls are marked."""

import shutil

import numpy as np
import pandas as pd
import pysam
import pytest
from planted import Planted

import gpucnv
from gpucnv.genome.landmarks import landmarks
from gpucnv.methods import QC, Filter


@pytest.fixture(scope="module")
def planted():
    planted = Planted(32).with_baf()
    planted.signal[:, 0] *= 2.5
    planted.signal[::2, 1] = np.nan
    planted.signal[:, 2] += 0.17 * np.sin(np.arange(3000) / 45)
    planted.baf[:, 3] = 0.55 * planted.baf[:, 3] + 0.45 * planted.baf[:, 31]
    for first in range(20, 2900, 70):
        planted.plant(first, first + 8, 4, 0)
    planted.signal[:, 5] *= 1.3
    return planted.plant(50, 70, 5, 0)


@pytest.fixture(scope="module")
def result(planted, tmp_path_factory):
    return planted.run(tmp_path_factory.mktemp("checks"))


def test_each_kind_of_bad_sample_is_named_and_shapes_no_locus(planted, result):
    samples = result.samples
    assert samples["reason"].dropna().tolist() == ["noisy", "missing", "wavy", "baf_mixture", "many_calls"]
    assert result.loci["start"].tolist() == [50_999]
    assert set(result.calls.query("sample == 's4'")["filter"]) == {"failed_sample"}

    signal, baf = planted.signal[:, 6], planted.baf[:, 3]
    assert samples["lrr_sd"][6] == pytest.approx(signal.std(), abs=1e-3)
    assert samples["dlrs"][6] == pytest.approx(np.diff(signal).std() / 2**0.5, rel=0.05)
    assert samples["baf_drift"][3] == pytest.approx(
        np.mean(np.abs(np.abs(baf - 0.5) - 0.275) <= 0.025), abs=0.01
    )
    assert samples["missing"][1] == 0.5
    assert samples["raw_waviness"][2] > 0.09 > samples["corrected_waviness"][2]


def test_limits_can_be_set_and_nothing_stale_is_reused(planted, result, tmp_path):
    out = shutil.copytree(result.path, tmp_path / "out")
    result = planted.call(out, qc=QC(noise=0.12, missing=0.6), settings={"qc.calls": 100})
    assert result.samples["reason"].dropna().to_dict() == {
        0: "noisy",
        2: "wavy",
        3: "baf_mixture",
        5: "noisy",
    }
    assert len(result.loci) == 42 and 50_999 not in set(result.loci["start"])
    assert result.record["summary"]["qc_limits"].items() >= {"noise": 0.12, "calls": 100}.items()


CALLS = pd.DataFrame(
    [
        ("a", "chr1", 10_000, 60_000, 9, 50, "telomere"),
        ("a", "chr1", 100_000_000, 130_000_000, 9, 50, "PASS"),
        ("a", "chr1", 121_400_000, 121_600_000, 9, 50, "centromere"),
        ("a", "chr2", 5_000_000, 5_000_900, 2, 5, "few_probes;short;low_quality"),
        ("b", "chr2", 7_000_000, 7_100_000, 9, np.nan, "excluded"),
        ("b", "chr7", 142_000_000, 142_100_000, 9, 50, "t_cell_receptor"),
        ("b", "chr22", 22_700_000, 23_200_000, 9, 50, "immunoglobulin"),
    ],
    columns=["sample", "chrom", "start", "end", "probes", "quality", "expected"],
).assign(cn=1)


def test_calls_are_marked_and_not_dropped(tmp_path):
    (tmp_path / "a.bed").write_text("2\t6000000\t7030000\n2\t7020000\t7040000\n2\t7080000\t7100000\n")
    options = {"out": tmp_path / "out", "calls": CALLS.drop(columns="expected")}
    limits = Filter(least_probes=3, least_length=1000, least_quality=20)
    result = gpucnv.run(**options, build="hg19", filter=limits, exclude=tmp_path / "a.bed")
    assert result.calls["filter"].tolist() == CALLS["expected"].tolist()
    assert result.calls["locus"].notna().all()
    with pysam.VariantFile(result.path / "genotypes.vcf.gz") as file:
        assert [";".join(record.filter) for record in file] == result.loci["filter"].tolist()
    assert result.loci["filter"].tolist()[:4] == ["telomere", "PASS", "centromere", "PASS"]
    assert set(gpucnv.run(**options).calls["filter"]) == {"PASS"}


def test_a_cnv_in_an_immune_locus_is_never_called_new(tmp_path):
    sheet = pd.DataFrame(
        {"sample": ["b", "f", "m"], "father": ["f", None, None], "mother": ["m", None, None]}
    )
    calls = gpucnv.run(
        out=tmp_path, calls=CALLS[4:].drop(columns="expected"), samples=sheet, build="hg19"
    ).calls
    assert calls["inheritance"].tolist() == ["de_novo", "unknown", "unknown"]


@pytest.mark.parametrize("build", ["hg18", "hg19", "hg38"])
def test_landmarks_are_the_builds_own(data, build):
    ours = landmarks(build, 0).set_index("chrom")
    centromeres = pd.read_csv(data / "builds" / f"{build}.centromeres.tsv", sep="\t")
    np.testing.assert_allclose(
        ours.query("reason == 'centromere'")[["start", "end"]], centromeres.iloc[:, 1:], atol=1000
    )
    sizes = pd.read_csv(data / "builds" / f"{build}.chromosomes.tsv", sep="\t")["size"][:24]
    np.testing.assert_allclose(ours.query("reason == 'telomere' and end > 0")["end"], sizes, atol=1000)

"""scripts/reprocess_hapmap.py, with the quick methods."""

import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
from planted import Planted

import gpucnv
from gpucnv import cache

main = runpy.run_path(str(Path(__file__).parents[1] / "scripts/reprocess_hapmap.py"))["main"]

# Samples 2 and 5 are the children of the two before each. Both have the first CNV, but only one has it from
# a parent. The second is out of equilibrium, since nobody has one copy. The third is absent from the truth.
CNVS = [(200, 220, [0, 2, 5, 9], 1), (900, 920, range(10, 18), 0), (2000, 2020, [20], 3)]
ARGUMENTS = ["signal", "--pedigree", "relationships_w_pops.txt", "--truth", "truth.tsv", "-o", "out"]


def reprocess(*methods):
    main([*ARGUMENTS, "--methods", *methods])
    return comparison()


def comparison():
    return pd.read_csv("out/comparison.tsv", sep="\t", index_col="method")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    planted, folder, truth = Planted(samples=32), tmp_path_factory.mktemp("hapmap"), []
    for start, stop, samples, cn in CNVS:
        planted.plant(start, stop, list(samples), cn)
        place = {"chrom": planted.chrom[start], "start": planted.pos[start] - 1, "end": planted.pos[stop - 1]}
        truth += [{"sample": planted.names[sample], **place, "cn": cn} for sample in samples]
    signal = pd.DataFrame(planted.signal, columns=planted.names).assign(chrom=planted.chrom, pos=planted.pos)
    pedigree = pd.DataFrame({"FID": "1340", "IID": planted.names, "dad": "0", "mom": "0", "sex": 1})
    pedigree.loc[[2, 5], ["dad", "mom"]] = [["s0", "s1"], ["s3", "s4"]]
    pedigree.loc[[1, 4], "sex"] = 2
    tables = {
        "signal/log2.tsv": signal.round(3),
        "truth.tsv": pd.DataFrame(truth[:-1]),
        "relationships_w_pops.txt": pedigree.assign(pheno=0, population="CEU"),
    }
    (folder / "signal").mkdir()
    for name, table in tables.items():
        table.to_csv(folder / name, sep="\t", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return folder, reprocess("default", "teo")


@pytest.fixture
def table(first, monkeypatch):
    """The first comparison, from within its folder."""
    monkeypatch.chdir(first[0])
    return first[1]


def test_the_comparison_counts_what_was_planted(table):
    expected = {"samples_passed": 32, "calls_per_sample": 13 / 32, "regions": 3}
    expected |= {"carrier_children": 2, "inherited_share": 0.5, "hwe_tested": 3, "hwe_failed": 1}
    expected |= {"truth_precision": 12 / 13, "truth_recall": 1, "truth_f1": 24 / 25, "truth_genotypes": 1}
    assert table.loc["default", list(expected)].to_dict() == pytest.approx(expected, abs=0.001)
    assert table["f1_with_teo"]["default"] == table["f1_with_default"]["teo"] == 1
    assert table["regions"]["teo"] < 3 and (table["seconds"] > 0).all() and table["error"].isna().all()


def test_nothing_is_done_twice_and_the_first_times_stay(table, monkeypatch):
    monkeypatch.setattr(cache, "read", lambda *_, **__: pytest.fail("The signal was imported again."))
    pd.testing.assert_frame_equal(reprocess("default", "teo"), table)


def test_a_changed_file_is_run_again_and_one_failure_loses_no_other(table, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path.cwd(), tmp_path / "copy"))
    signal = pd.read_csv("signal/log2.tsv", sep="\t")
    signal.loc[2500:2520, "s25"] -= 0.55
    signal.to_csv("signal/log2.tsv", sep="\t", index=False)
    Path("out/teo/calls.tsv").write_text("edited")
    with pytest.raises(SystemExit, match="teo failed: .*calls.tsv was not written by gpucnv"):
        reprocess("teo", "default")
    again = comparison()
    assert again["regions"]["default"] == 4 and again["error"].notna().tolist() == [True, False]
    assert again.loc["teo"].drop("error").isna().all()
    assert set(gpucnv.load("out/default").samples["population"]) == {"CEU"}


def test_a_missing_truth_is_refused_before_any_work(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("relationships_w_pops.txt").touch()
    with pytest.raises(SystemExit):
        main(ARGUMENTS)
    assert "there is no file truth.tsv" in capsys.readouterr().err and not Path("out").exists()

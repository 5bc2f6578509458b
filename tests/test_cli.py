import gc
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from handmade import make_loci, write_result

import gpucnv
from gpucnv import GpucnvError, terminal


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    gpucnv.simulate(folder, probes=3000, samples=24, text=True)
    return folder


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def tables(out):
    return [
        (out / name).read_bytes() for name in ("calls.tsv", "loci.tsv", "samples.tsv", "genotypes.vcf.gz")
    ]


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "gpucnv", "--help")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "compare" in done.stdout and "gpucnv.cli" in imported
    assert not imported & {"numpy", "pandas", "jax", "zarr"}


def test_loading_needs_no_jax():
    assert python("-c", "import gpucnv, sys; gpucnv.load; sys.exit('jax' in sys.modules)").returncode == 0


def test_every_public_name_exists_and_is_described():
    for name in gpucnv.__all__:
        # A dataclass without a docstring is given its signature as one.
        assert not (getattr(gpucnv, name).__doc__ or f"{name}(").startswith(f"{name}("), name
    assert not hasattr(gpucnv, "nonsense")


def test_version(command):
    assert command("--version") == f"gpucnv {gpucnv.__version__}\n"


def test_bad_input_gets_one_line_and_no_traceback(tmp_path):
    (signal := tmp_path / "[bold]signal.tsv").write_text(
        "probe\tchrom\tpos\ta\np1\t1\t5\t0.1\np2\t1\t9\tabc\n"
    )
    done = python("-m", "gpucnv", "import", signal, "-o", tmp_path / "cohort.zarr")
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert "[bold]signal.tsv" in line and "abc" in line


def test_an_os_error_gets_a_message(command, simulated, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(SystemExit, match="gpucnv: .*file"):
        command("run", simulated / "cohort.zarr", "-o", tmp_path / "file/out")


def test_the_users_sheet_is_not_replaced(command, simulated):
    with pytest.raises(SystemExit, match="samples.tsv is an input"):
        command("run", simulated / "signal.tsv", "--samples", simulated / "samples.tsv", "-o", simulated)


def test_a_folder_named_like_a_url(simulated, tmp_path):
    out = tmp_path / "run [1] #2?%20::a"
    gpucnv.run(simulated / "signal.tsv", out)
    assert len(gpucnv.load(out).signal("1").corrected) > 0
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(
    "options", [{"caller": "hmm"}, {"waves": 3}, {"until": "call"}, {"build": "hg19"}, {"device": "abacus"}]
)
def test_a_bad_option_is_refused_before_the_folder_is_made(simulated, tmp_path, options):
    with pytest.raises(GpucnvError, match=next(iter(options))):
        gpucnv.run(gpucnv.read(simulated / "cohort.zarr"), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_summary_says_what_needs_attention(tmp_path, capsys):
    sheet = {"sample": ["[red]a[/]", ":smile:", "c"], "sex": "F"}
    loci = make_loci([("1", 99, 300, "mixed", "autosome")])
    result = write_result(tmp_path / "out", loci, [[1, 1, 3]], sheet, failed=["[red]a[/]"])
    result.samples["sex_check"] = ["ok", "mismatch", "XXY"]
    terminal.show_result(result)
    printed = capsys.readouterr().out
    assert "Found 3 calls at 1 locus: 1 loss, 1 gain, 1 in failed samples" in printed
    assert "1 sample failed QC (noisy): [red]a[/]" in printed
    assert "the sheet's sex in 1 sample: :smile:" in printed
    assert "suggests XXY in 1 sample: c" in printed
    assert str(result.path) in printed


@pytest.mark.parametrize("on_terminal", [True, False])
def test_progress_bars_are_for_terminals_only(monkeypatch, capsys, on_terminal):
    monkeypatch.setattr(terminal.Console, "is_terminal", on_terminal)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.progress_bars() as progress:
        if progress:
            progress("Scanning", 1, 2)
    assert ("Scanning" in capsys.readouterr().err) == on_terminal


def test_simulate_import_and_compare(command, tmp_path):
    assert "500 probes x 4 samples" in command(
        "simulate", "-o", tmp_path, "--probes", 500, "--samples", 4, "--text"
    )
    reading = "--samples", tmp_path / "samples.tsv", "--baf", tmp_path / "baf.tsv", "--build", "hg38"
    assert "Imported 500 probes" in command(
        "import", tmp_path / "signal.tsv", *reading, "-o", tmp_path / "c.zarr"
    )
    cohort = gpucnv.read(tmp_path / "c.zarr")
    assert cohort.build == "hg38" and cohort.baf is not None and cohort.samples["sex"].notna().all()
    printed = command("compare", tmp_path / "truth.tsv", tmp_path / "truth.tsv")
    assert "overlap in base pairs" in printed and "1.000" in printed


def test_a_text_run_reuses_its_import_and_clears_stale_ones(command, simulated, tmp_path):
    signal, out = shutil.copy(simulated / "signal.tsv", tmp_path), tmp_path / "out"
    assert "Results are in" in command("run", signal, "-o", out)
    first, (store,) = tables(out), out.glob("work/cohorts/*")
    imported, steps = store.stat().st_mtime_ns, set(out.glob("work/steps/*"))
    command("run", signal, "-o", out)
    assert (tables(out), store.stat().st_mtime_ns) == (first, imported)

    corrected = gpucnv.load(out).signal("1").corrected
    with pytest.raises(SystemExit, match="absent.tsv"):
        command("run", signal, "--samples", tmp_path / "absent.tsv", "-o", out)
    assert tables(out) == first
    pd.testing.assert_frame_equal(gpucnv.load(out).signal("1").corrected, corrected)

    command("run", signal, "--samples", simulated / "samples.tsv", "-o", out)
    assert not store.exists() and not steps & set(out.glob("work/steps/*"))
    assert "overlap in probes" in command("compare", out, simulated / "truth.tsv")

    next(out.glob("work/cohorts/*/zarr.json")).write_text("")
    with pytest.raises(SystemExit, match="Delete the cache"):
        command("run", signal, "--samples", simulated / "samples.tsv", "-o", out)


def test_a_temporary_cohort_stopped_early_and_continued(simulated, tmp_path):
    cohort, out = gpucnv.read(simulated / "signal.tsv"), tmp_path / "out"
    waves = gpucnv.methods.CohortWaves(factors=np.int64(3))
    early = gpucnv.run(cohort, out, waves=waves, until="correct")
    assert not (out / "calls.tsv").exists()
    assert len(gpucnv.run(cohort, out, waves=waves).calls) > 0
    assert json.loads((out / "run.json").read_text())["parameters"]["waves"]["factors"] == 3

    temporary = cohort.path
    del cohort
    gc.collect()
    assert not temporary.exists()
    pd.testing.assert_frame_equal(gpucnv.load(out).signal("1").corrected, early.signal("1").corrected)


def test_demo(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Against the truth" in command("demo")
    assert gpucnv.compare("gpucnv-demo", "gpucnv-demo/simulation/truth.tsv", passed=True).events.f1 > 0.6


def test_compare_replaces_only_its_own_table(command, simulated, tmp_path):
    truth = shutil.copy(simulated / "truth.tsv", tmp_path)
    for _ in range(2):
        command("compare", truth, truth, "-o", tmp_path / "scores.tsv")
    assert pd.read_csv(tmp_path / "scores.tsv", sep="\t")["f1"].tolist() == [1, 1]
    with pytest.raises(SystemExit, match="is not such a table"):
        command("compare", truth, truth, "-o", truth)


def test_from_another_tools_calls_to_association(command, simulated, tmp_path):
    (tmp_path / "genes.bed").write_text("chr1\t0\t999999999\tALL\n")
    out, truth = tmp_path / "out", simulated / "truth.tsv"
    options = (
        "--samples",
        simulated / "samples.tsv",
        "--annotate",
        tmp_path / "genes.bed",
        "--controls",
        "bad=false",
    )
    assert "Read " in command("run", "--calls", truth, *options, "--regions", "union", "-o", out)
    loci = gpucnv.load(out).loci
    assert (loci["genes"].notna() == (loci["chrom"] == "1")).all()
    with pytest.raises(GpucnvError, match="calls but no signal"):
        gpucnv.load(out).signal("1")

    printed = command("associate", out, "--trait", "sex", "--pcs", 1, "-o", tmp_path / "sex")
    assert "logistic regression of M against F" in printed and (tmp_path / "sex/burden.tsv").exists()
    assert "PC2" in command("pca", out, "--components", 2, "-o", tmp_path / "pcs.tsv")
    assert "specificity" in command("compare", out, truth, "--reference", truth, "-o", tmp_path / "a.tsv")
    assert pd.read_csv(tmp_path / "a.regions.tsv", sep="\t")["discordance"][0] == 0
    with pytest.raises(SystemExit, match="No input.*--calls"):
        command("run", "-o", out)

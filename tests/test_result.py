import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray
import zarr
from handmade import make_loci, write_result

import gpucnv
from gpucnv import GpucnvError

NAMES = ["007", "NA", "=SUM(A1)", "tab\there", 'say "hi"']
SHEET = {
    "sample": NAMES,
    "sex": ["F", "M", "F", "F", None],
    "noise": "low",
    "weight": ["-1.50", "-x", None, "+2", "@a"],
}
LOCI = make_loci([("1", 99, 300, "loss", "autosome"), ("10", 999, 2000, "gain", "autosome")])
COPIES = [[1, 2, 0, 2, -1], [3, 3, 2, 4, 2]]


def write(out, **options):
    return write_result(out, LOCI, COPIES, SHEET, failed=["NA"], **options)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return write(tmp_path_factory.mktemp("result") / "out", shift=1.0)


def lines(result, name):
    return [line.split("\t") for line in (result.path / name).read_text().splitlines()]


def test_calls_tsv(result):
    header, *rows = lines(result, "calls.tsv")
    assert (
        " ".join(header)
        == "sample chrom start end type cn cell_fraction probes log2 quality score locus filter inheritance"
    )
    assert " ".join(rows[0]) == "007 1 99 300 loss 1 NA 3 -0.5123 123.5 NA 1_99_300 PASS unknown"
    assert [(row[0], row[-2]) for row in rows[2:]] == [
        ("NA", "failed_sample"),
        ("'=SUM(A1)", "PASS"),
        (r"tab\there", "PASS"),
    ]


def test_loci_tsv(result):
    header, *rows = map(" ".join, lines(result, "loci.tsv"))
    assert header == (
        "locus chrom start end type probes called carriers "
        "carrier_frequency allele_frequency hwe_p inherited_share cn0 cn1 cn2 cn3 cn4 cn5 cn6 "
        "carrier_low carrier_high allele_low allele_high "
        "offspring inherited_p frequency_bound mendel_errors repeat_agreement batch_p"
    )
    assert [" ".join(row.split()[:19]) for row in rows] == [
        "1_99_300 1 99 300 loss 3 3 2 0.666667 0.5 1 NA 1 1 1 0 0 0 0",
        "10_999_2000 10 999 2000 gain 3 4 2 0.5 0.375 0.428571 NA 0 0 2 1 1 0 0",
    ]


def test_samples_tsv_keeps_the_sheet_but_runs_no_formula(result):
    table = pd.read_csv(result.path / "samples.tsv", sep="\t", dtype=str, keep_default_na=False)
    assert (
        " ".join(table.columns[:9])
        == "sample sex declared_sex noise waviness calls passed reason sheet_noise"
    )
    assert table["sample"].tolist() == ["007", "NA", "'=SUM(A1)", r"tab\there", 'say "hi"']
    assert table["weight"].tolist() == ["-1.50", "'-x", "NA", "+2", "'@a"]
    assert table["calls"].tolist() == ["2", "1", "1", "1", "0"]
    assert table["reason"].tolist() == ["NA", "noisy", "NA", "NA", "NA"]


def test_run_json(result):
    record = json.loads((result.path / "run.json").read_text())
    assert record["version"] == gpucnv.__version__
    assert list(record["seconds"]) == ["import", "call", "write", "report"]
    assert (record["samples"]["read"], record["samples"]["passed"]) == (5, 4)
    assert record["samples"]["failed"] == {"noisy": 1}
    assert result.record.items() <= record.items()


def test_names_survive_loading(result):
    assert result.samples["sample"].tolist() == NAMES
    assert result.calls["sample"].tolist() == ["007", *NAMES[:4]]
    assert result.loci["chrom"].tolist() == ["1", "10"]


def test_genotypes(result):
    everything = result.genotypes()
    assert (everything.dtypes == "Int8").all()
    assert everything.loc["1_99_300"].tolist() == [1, 2, 0, 2, pd.NA]
    chosen = result.genotypes(["10_999_2000", "1_99_300"], ["=SUM(A1)", "007"])
    assert chosen.to_numpy(int).tolist() == [[2, 3], [0, 1]]
    assert result.genotypes("1_99_300", "NA").to_numpy(int).tolist() == [[2]]
    assert result.genotypes([], []).shape == (0, 0)
    with pytest.raises(GpucnvError, match="no sample named 7"):
        result.genotypes(samples=[7])


def test_editing_a_table_does_not_relabel_genotypes(result):
    again = gpucnv.load(result.path)
    again.samples.loc[0, "sample"] = "renamed"
    pd.testing.assert_frame_equal(again.genotypes(), result.genotypes())


def test_signal(result):
    signal = result.signal("chr1:1,000-1,300", samples=["NA", "007"])
    assert signal.probes["end"].tolist() == [1100, 1200, 1300]
    np.testing.assert_array_equal(signal.raw, result.cohort().signal[10:13][:, [1, 0]])
    pd.testing.assert_frame_equal(signal.corrected, signal.raw + 1)
    pd.testing.assert_frame_equal(signal.baf, signal.raw.clip(0, 1))
    assert result.signal("1").raw.shape == (50, 5)
    assert result.signal("1:900000-900100").raw.shape == (0, 5)


@pytest.mark.parametrize(
    ("region", "message"), [("1:5", "Cannot read"), ("1:9-2", "Cannot read"), ("2", "no probes")]
)
def test_a_bad_region(result, region, message):
    with pytest.raises(GpucnvError, match=message):
        result.signal(region)


def test_xarray_opens_the_store(result):
    dataset = xarray.open_zarr(result.path / "result.zarr", consolidated=False, chunks=None)
    assert dataset["copies"].sel(locus="10_999_2000", sample="007") == 3
    assert zarr.open_group(result.path / "result.zarr/model").attrs["levels"] == [-0.5, 0.3]


def test_a_result_never_gives_a_later_runs_numbers(tmp_path):
    old = write(tmp_path / "out")
    write(tmp_path / "out", shift=1.0)
    with pytest.raises(GpucnvError, match="later run"):
        old.genotypes()
    with pytest.raises(GpucnvError, match="removed or changed"):
        old.signal("1")


def test_only_the_signal_needs_the_cache(tmp_path):
    write(tmp_path / "out")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    assert len(gpucnv.load(moved).signal("1").corrected) == 50
    shutil.rmtree(moved / "work")
    assert gpucnv.load(moved).genotypes().shape == (2, 5)
    with pytest.raises(GpucnvError, match="Run gpucnv again"):
        gpucnv.load(moved).signal("1")


def test_no_loci(tmp_path):
    result = write_result(tmp_path / "out", make_loci([]), [], SHEET)
    assert (len(result.calls), len(result.loci), result.genotypes().shape) == (0, 0, (0, 5))
    assert [len(lines(result, name)) for name in ("calls.tsv", "loci.tsv")] == [1, 1]


def test_a_run_stopped_early_has_signal_but_no_calls(tmp_path):
    result = write_result(tmp_path / "out", None, None, SHEET)
    assert result.signal("1").corrected.shape == (50, 5)
    with pytest.raises(GpucnvError, match="stopped before calling"):
        result.genotypes()


def test_loading_what_cannot_be_read(tmp_path):
    with pytest.raises(GpucnvError, match="holds no result"):
        gpucnv.load(tmp_path)
    write(tmp_path / "out")
    zarr.open_group(tmp_path / "out/result.zarr").attrs["version"] = 99
    with pytest.raises(GpucnvError, match="newer gpucnv"):
        gpucnv.load(tmp_path / "out")


def test_compare_takes_results_folders_files_and_tables(result):
    truth = pd.DataFrame([("=SUM(A1)", "1", 99, 300, "loss"), ("NA", "1", 999, 2000, "loss")])
    truth.columns = ["sample", "chrom", "start", "end", "type"]
    for calls in (result, result.path, result.path / "calls.tsv", result.calls):
        assert gpucnv.compare(calls, truth).events == gpucnv.compare(result, truth).events
    events = gpucnv.compare(result, truth, passed=True).events
    assert (events.called, events.true, events.matched) == (4, 1, 1)
    with pytest.raises(GpucnvError, match="result folder"):
        gpucnv.compare(result.calls, truth, passed=True)


def test_compare_counts_in_probes_when_it_has_them(result):
    one_probe = result.calls[:1].assign(start=99, end=100)
    around_it = one_probe.assign(start=50, end=150)
    assert gpucnv.compare(one_probe, around_it).events.matched == 0
    assert gpucnv.compare(one_probe, around_it, cohort=result.cohort()).events.matched == 1
    assert gpucnv.compare(result, one_probe.assign(start=150, end=499)).events.matched == 1

import pandas as pd
import pytest

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls import read_calls
from gpucnv.simulation.cohorts import simulate

HEADER = "sample\tchrom\tstart\tend\ttype\tcn\n"


def read(tmp_path, text):
    (tmp_path / "calls.txt").write_text(text)
    return read_calls(tmp_path / "calls.txt")


@pytest.mark.parametrize("cnvs", [True, False])
def test_a_simulation_s_truth_reads_back(tmp_path, cnvs):
    truth = simulate(tmp_path, platform="bac", probes=2000, samples=20, cnvs=cnvs).truth
    calls = read_calls(tmp_path / "truth.tsv")
    pd.testing.assert_frame_equal(calls, truth[calls.columns], check_dtype=False)
    assert calls.empty != cnvs


def test_types_follow_from_copy_numbers(tmp_path):
    text = "Sample_ID,Chr,Start,Stop,CN\n007,chr1,0,10,0\nNA,chr2,4,5,3\nNA,chrX,10,20,2\n"
    assert read(tmp_path, text).to_numpy().tolist() == [
        ["007", "chr1", 0, 10, "loss", 0],
        ["NA", "chr2", 4, 5, "gain", 3],
        ["NA", "chrX", 10, 20, "gain", 2],
    ]


def test_copy_numbers_may_be_unknown(tmp_path):
    calls = read(tmp_path, "chrom start end sample svtype\n1 0 9 a <DEL>\n1 0 9 b Duplication\n")
    assert list(calls["type"]) == ["loss", "gain"]
    assert calls["cn"].isna().all()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a\t1\tten\t20\tloss\t1", "'ten' in column 'start' is not a number"),
        ("a\t1\t10\tNA\tloss\t1", "'NA' in column 'end'"),
        ("\t1\t10\t20\tloss\t1", "column 'sample' is empty"),
        ("a\t1\t30\t20\tloss\t1", "ends before it starts"),
        ("a\t1\t20\t20\tloss\t1", "1-based"),
        ("a\t1\t10\t20\tinversion\t2", "Write loss or gain"),
        ("a\t1\t10\t20\tloss\t1.5", "not a whole number"),
        ("a\t1\t10\t20\tNA\t2", "neither a loss nor a gain"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    with pytest.raises(GpucnvError, match=f"calls.txt, line 3: .*{message}"):
        read(tmp_path, f"{HEADER}a\t1\t0\t5\tgain\t3\n{row}\n")


@pytest.mark.parametrize(
    ("header", "missing"), [("sample,chrom,start,end", "'type' or 'cn'"), ("chrom,start,end,cn", "'sample'")]
)
def test_a_missing_column_is_named(tmp_path, header, missing):
    with pytest.raises(GpucnvError, match=f"line 1: no column {missing}"):
        read(tmp_path, f"{header}\n1,1,2,3\n")

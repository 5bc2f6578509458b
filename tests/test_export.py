"""Every format holds the same calls, reads back, and is accepted by the program that it is for."""

import csv
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pysam
import pytest
from handmade import POSITIONS, make_loci, write_result
from hypothesis import given, settings
from hypothesis import strategies as st

import gpucnv
from gpucnv import GpucnvError, export
from gpucnv.formats.exports import bedgraph, vcf

CALL_FORMATS = ["vcf", "bed", "seg", "rawcnv", "plink"]
CALL = ["sample", "chrom", "start", "end", "type", "cn"]
SHEET = pd.DataFrame(
    {
        "sample": ["007", "NA", "Müller", "12", "quiet", "bad"],
        "sex": ["M", "F", "M", "F", "F", "F"],
        "father": [None, None, "007", None, None, None],
        "mother": [None, None, "NA", "bad", None, None],
        "phenotype": ["1", "1", "2", "2", None, "1"],
    }
)
LOCI = [
    (("1", 0, 500, "loss", "autosome"), [1, 2, 0, 2, 2, 1]),
    (("1", 1000, 9030, "mixed", "autosome"), [1, 3, 2, 5, -1, 2]),
    (("2", 1000, 2000, "gain", "autosome"), [2, 2, 3, 4, 2, 2]),
    (("X", 5000, 5500, "mixed", "X"), [2, 1, 0, 2, 2, 2]),
]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    loci, copies = zip(*LOCI, strict=True)
    return write_result(
        tmp_path_factory.mktemp("run") / "out", make_loci(loci), copies, SHEET, failed=["bad"]
    )


def listed(calls, columns=CALL):
    calls = calls.assign(chrom=calls["chrom"].str.removeprefix("chr"))
    return sorted(calls[columns].itertuples(index=False, name=None))


def from_calls(calls, folder, sheet=SHEET, **options):
    return gpucnv.run(out=folder / "run", calls=calls, samples=sheet, **options)


def assert_round_trip(result, name, folder, sheet=SHEET):
    written = export(result, name, folder)
    back, passed = (
        from_calls(written.files[0], folder, sheet),
        result.calls.query("filter == 'PASS' and not cell_fraction < 1"),
    )
    columns = CALL[:-1] if name == "seg" else CALL
    assert listed(back.calls, columns) == listed(passed, columns)
    assert written.calls == len(passed)


@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 1000))
def test_calls_come_back_from_every_format(tmp_path_factory, seed):
    rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("files")
    grid = pd.MultiIndex.from_product(
        [range(4), ["1", "10", "X"], [0, 10**5, 10**7]], names=["row", "chrom", "start"]
    )
    calls = grid.to_frame(index=False).sample(20, random_state=rng)
    ploidy = np.where((calls["chrom"] == "X") & (calls["row"] % 2 == 0), 1, 2)
    step = rng.choice([-2, -1, 1, 2, 4], len(calls))
    calls = calls.assign(
        sample=SHEET["sample"].to_numpy()[calls.pop("row")],
        end=calls["start"] + rng.choice([1, 700, 1500], len(calls)),
        cn=(ploidy + step).clip(0),
        log2=np.sign(step) * rng.uniform(0.1, 1, len(calls)),
        filter=rng.choice(["PASS", "PASS", "PASS", "low"], len(calls)),
    )
    result = from_calls(calls, folder)
    assert len(result.calls) == 20
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vcf, "BLOCK_GENOTYPES", 20)
        for name in CALL_FORMATS:
            assert_round_trip(result, name, tmp_path_factory.mktemp(name))


@pytest.mark.parametrize("name", CALL_FORMATS)
def test_no_calls(tmp_path, name):
    result = write_result(tmp_path / "out", make_loci([]), [], SHEET)
    assert_round_trip(result, name, tmp_path)
    assert export(result, "dosage", tmp_path / "d").files[0].read_text().count("\n") == 1


@pytest.mark.parametrize(("chrom", "sexes"), [("X", [None] * 4), ("23", ["F", "M", "M", "M"])])
def test_calls_on_x_come_back_from_a_vcf_without_a_sex_or_the_name_x(tmp_path, chrom, sexes):
    sheet = pd.DataFrame({"sample": list("abcd"), "sex": sexes})
    calls = pd.DataFrame({"sample": list("abc"), "chrom": chrom, "start": 10**7, "end": 2 * 10**7})
    calls = calls.assign(type=["loss", "gain", "loss"], cn=[1, 2, 0])
    result = from_calls(calls, tmp_path, sheet, sex_chromosomes=f"{chrom},Y")
    back = from_calls(export(result, "vcf", tmp_path).files[0], tmp_path / "back", sheet)
    assert listed(back.calls, CALL[:-1]) == listed(calls, CALL[:-1])


def test_a_segs_means_tell_losses_from_gains(tmp_path):
    calls = pd.DataFrame({"sample": ["007", "NA", "12"], "chrom": "1", "start": 0, "end": 10**8})
    calls = calls.assign(type=["gain", "loss", "gain"], cn=[3, 1, 3], log2=[-0.1, 0, 0.04])
    written = export(from_calls(calls, tmp_path), "seg", tmp_path)
    assert pd.read_csv(written.files[0], sep="\t")["seg.mean"].tolist() == [0.585, -1, 0.04]
    assert written.notes[0].endswith("instead: 2.")
    back = from_calls(written.files[0], tmp_path / "back", settings={"calls.least_shift": 0.001})
    assert listed(back.calls, CALL[:-1]) == listed(calls, CALL[:-1])


def test_the_lines_of_each_list(result, tmp_path):
    def lines(name):
        return export(result, name, tmp_path, samples=["Müller"]).files[0].read_text().splitlines()

    assert lines("bed")[::2] == [
        "1\t0\t500\tMüller\t124\t.\tloss\t0",
        "X\t5000\t5500\tMüller\t124\t.\tloss\t0",
    ]
    assert lines("seg")[:2] == [
        "ID\tchrom\tloc.start\tloc.end\tnum.mark\tseg.mean",
        "Müller\t1\t1\t500\t3\t-0.5123",
    ]
    assert (
        lines("rawcnv")[1] == "chr2:1001-2000 numsnp=3 length=1,000 state5,cn=3 Müller startsnp=NA endsnp=NA"
    )
    assert lines("plink")[1] == "Müller\tMüller\t1\t1\t500\t0\t0\t3"


def test_failed_samples_and_marked_calls_are_left_out_and_said(result, tmp_path):
    default, whole = export(result, "bed", tmp_path / "a"), export(result, "bed", tmp_path / "b", all=True)
    assert (default.samples, whole.samples, whole.calls - default.calls, whole.notes) == (5, 6, 1, [])
    assert "failed QC: 1 (bad)" in default.notes[0]
    assert export(result, "bed", tmp_path / "c", samples="bad").calls == 1


def test_a_named_samples_marked_calls_are_said_to_be_left_out(tmp_path):
    calls = pd.DataFrame({"sample": "007", "chrom": "1", "start": [0, 50], "end": [9, 59], "cn": 1})
    result = from_calls(calls.assign(filter=["PASS", "LowQual"]), tmp_path)
    written = export(result, "bed", tmp_path, samples="007")
    assert written.calls == 1 and "marked in their filter: 1" in written.notes[0]


def test_the_vcf_claims_nothing_of_a_sample_in_doubt(result, tmp_path):
    with pysam.VariantFile(export(result, "vcf", tmp_path).files[0]) as file:
        copies = {record.id: [each["CN"] for each in record.samples.values()] for record in file}
    assert copies["1_1000_9030"] == [1, None, 2, None, None]
    assert copies["1_1000_9030_2"] == [None, 3, 2, 5, None]
    assert copies["X_5000_5500"] == [None, 1, 0, 2, 2]


def test_the_genotypes_are_the_runs_own(result, tmp_path):
    files = export(result, "genotypes", tmp_path, all=True).files
    assert [file.read_bytes() for file in files] == [
        (result.path / f"genotypes.vcf.gz{end}").read_bytes() for end in ("", ".tbi")
    ]


@pytest.mark.parametrize("name", ["vcf", "genotypes"])
def test_bcftools_and_plink_read_the_vcf(result, tmp_path, program, name):
    path = export(result, name, tmp_path / "a.vcf.gz").files[0]
    program("bcftools", "--version")
    for arguments in (["view", "-H"], ["view", "-H", "-r", "1:1-1"]):
        done = subprocess.run(["bcftools", *arguments, path], capture_output=True, text=True)
        assert (done.returncode, done.stderr, done.stdout.split("\t")[2]) == (0, "", "1_0_500")
    for plink in ("plink1.9", "plink2"):
        program(plink, "--vcf", path, "--double-id", "--make-bed", "--out", plink)
        program("plink1.9", "--bfile", plink, "--keep-allele-order", "--recode", "A", "--out", plink)
        assert pd.read_csv(tmp_path / f"{plink}.raw", sep=" ")["1_0_500_<DEL>"].tolist() == [1, 0, 2, 0, 0]


def test_plink_reads_the_cnv_files(result, tmp_path, program):
    written = export(result, "plink", tmp_path / "study.cnv")
    assert (tmp_path / "study.fam").read_text().splitlines()[2:] == [
        "007\tMüller\t007\tNA\t1\t2",
        "12\t12\t0\t0\t2\t2",
        "quiet\tquiet\t0\t0\t2\t-9",
    ]
    program("plink1", "--noweb", "--cfile", "study", "--cnv-write")
    assert len(pd.read_csv(tmp_path / "plink.cnv", sep=r"\s+")) == written.calls == 10


def test_plink_2_reads_the_dosages(result, tmp_path, program):
    export(result, "dosage", tmp_path / "d")
    options = "format=1 skip0=2 chr-col-num=1 pos-col-num=2 ref-last"
    program(
        "plink2", "--import-dosage", "d.dosage", *options.split(), "--psam", "d.dosage.fam", "--export", "Av"
    )
    references = pd.read_csv(tmp_path / "plink2.traw", sep="\t", index_col="SNP").iloc[:, 5:]
    assert (2 - references).fillna(-1).T.to_dict("list") == {
        "1_0_500_DEL": [1, 0, 2, 0, 0],
        "1_1000_9030_DEL": [1, 0, 0, 0, -1],
        "1_1000_9030_DUP": [0, 1, 0, 2, -1],
        "2_1000_2000_DUP": [0, 0, 1, 2, 0],
        "X_5000_5500_DEL": [0, 1, 2, 0, 0],
        "X_5000_5500_DUP": [2, 0, 0, 0, 0],
    }


ODD = ["=1+1", "@x", "a b", "a_b", "A_b", "tab\there", 'say "x"', "0", "#1", "../up", "chr", "-2+3"]


@pytest.mark.parametrize("name", [*CALL_FORMATS, "genotypes", "dosage", "bedgraph"])
def test_odd_names_stay_one_harmless_field(tmp_path, name):
    locus = make_loci([("1", 10, 500, "loss", "autosome")])
    result = write_result(tmp_path / "out", locus, [[1] * len(ODD)], {"sample": ODD})
    files = export(result, name, tmp_path / "to" / "file").files
    assert set(files) == set(filter(lambda path: path.is_file(), (tmp_path / "to").rglob("*")))
    if name == "bedgraph":
        assert len({file.name.lower() for file in files}) == len(ODD)
        return
    for file in files:
        lines = [line for line in file.read_text().splitlines() if not line.startswith("##")]
        rows = list(csv.reader(lines, delimiter=" " if name == "rawcnv" else "\t"))
        assert len(set(map(len, rows))) == 1
        assert not any(cell.startswith(("=", "@", "-2+")) for row in rows for cell in row)
    if name in CALL_FORMATS:
        back = gpucnv.run(out=tmp_path / "back", calls=files[0]).calls["sample"]
        assert back.nunique() == len(back) == len(ODD)
        assert {"=1+1", "a_b", "chr", "-2+3"} < set(back)


def test_bedgraphs_read_back_as_the_corrected_signal(result, tmp_path, monkeypatch):
    monkeypatch.setattr(bedgraph, "_ROWS_AT_ONCE", 7)
    export(result, "bedgraph", tmp_path)
    cohort = gpucnv.read(tmp_path)
    assert cohort.end[:].tolist() == list(POSITIONS)
    np.testing.assert_allclose(
        cohort.signal[:], result.signal("1").corrected[cohort.samples["sample"]], atol=6e-5
    )


def test_a_bedgraphs_rows_do_not_overlap(tmp_path, monkeypatch):
    values = np.random.default_rng(0).normal(0, 0.1, (40, 3))
    values[3, 0] = np.nan
    start = np.r_[0, np.arange(39) * 100]
    cohort = gpucnv.from_arrays(values, chrom="1", start=start, end=start + 150)
    result = gpucnv.run(cohort, tmp_path / "out", waves="none", until="correct")
    path = export(result, "bedgraph", tmp_path / "one.bedgraph", samples="sample1").files[0]
    rows, corrected = pd.read_csv(path, sep="\t", header=None), result.signal("1").corrected["sample1"]
    assert rows[[1, 2]][:3].to_numpy().tolist() == [[0, 100], [100, 200], [300, 400]]
    assert rows[3][0] == pytest.approx(corrected[:2].mean(), abs=6e-5)


def test_nothing_is_replaced_unasked(result, tmp_path):
    (tmp_path / "study.fam").write_text("mine")
    with pytest.raises(GpucnvError, match="study.fam exists.*--force"):
        export(result, "plink", tmp_path / "study")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert len(export(result, "plink", tmp_path / "study", force=True).files) == 3
    os.mkfifo(tmp_path / "pipe")
    for options, message in [
        ({"format": "bed", "out": tmp_path / "pipe", "force": True}, "a pipe or a device"),
        ({"format": "bed", "out": tmp_path / ("x" * 300)}, "Cannot write .*too long"),
        ({"format": "vcf", "out": tmp_path / "a.bcf"}, "Cannot write a .bcf file"),
        ({"format": "vcf", "out": tmp_path, "samples": []}, "No sample is chosen"),
        ({"format": "bed", "out": result.path / "calls.tsv", "force": True}, "run's own"),
        ({"format": "bam", "out": tmp_path}, r"--format vcf\|bed"),
        ({"format": "bed", "out": tmp_path, "samples": "7"}, "no sample named '7'"),
        ({"format": "bedgraph", "out": tmp_path / "a.bedgraph"}, "one --sample"),
    ]:
        with pytest.raises(GpucnvError, match=message):
            export(result, **options)


@pytest.mark.slow
def test_a_real_run_through_the_command(data, tmp_path):
    folder = data / "hapmap-illumina"
    result = gpucnv.run(folder, tmp_path / "out", samples=folder / "samples.tsv", build="hg18")
    command = [sys.executable, "-m", "gpucnv", "export", "out", "--format", "rawcnv", "-o", "a.rawcnv"]
    assert "to a.rawcnv" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "startsnp=NA" not in (tmp_path / "a.rawcnv").read_text()
    for name in CALL_FORMATS:
        (tmp_path / name).mkdir()
        assert_round_trip(result, name, tmp_path / name, result.samples[["sample", "sex"]])

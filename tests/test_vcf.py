import gzip
import shutil
import subprocess

import numpy as np
import pysam
import pytest
from handmade import QUALITY, make_loci, write_result

from gpucnv import outputs
from gpucnv.store import genotypes

SHEET = {"sample": ["woman", "man", "unknown", "bad"], "sex": ["F", "M", None, "F"]}
CASES = [
    (("1", 0, 500, "loss", "autosome"), [2, 1, 0, -1], "<DEL>", "0/0:2 0/1:1 1/1:0 ./.:."),
    (("1", 1000, 1030, "gain", "autosome"), [2, 3, 4, 1], "<DUP>", "0/0:2 0/1:3 1/1:4 ./.:1"),
    (("1", 2000, 2500, "mixed", "autosome"), [1, 3, 2, 2], "<CNV>", "./.:1 ./.:3 ./.:2 ./.:2"),
    (("1", 3000, 3500, "gain", "autosome"), [12, 3, 2, 2], "<CNV>", "./.:12 ./.:3 ./.:2 ./.:2"),
    (("odd name;1", 0, 1, "loss", "autosome"), [2, 2, 2, 1], "<DEL>", "0/0:2 0/0:2 0/0:2 0/1:1"),
    (("X", 100, 900, "loss", "PAR"), [2, 1, 2, 2], "<DEL>", "0/0:2 0/1:1 0/0:2 0/0:2"),
    (("X", 5000, 5500, "loss", "X"), [1, 0, 2, 2], "<DEL>", "0/1:1 1:0 .:. 0/0:2"),
    (("Y", 100, 900, "gain", "Y"), [0, 2, 1, 0], "<DUP>", ".:. 1:2 .:. .:."),
    (("XY", 100, 900, "gain", "PAR"), [2, 3, 2, 2], "<DUP>", "0/0:2 0/1:3 0/0:2 0/0:2"),
]


def write_vcf(tmp_path, loci, copies, sheet=SHEET, **options):
    return write_result(tmp_path / "out", make_loci(loci), copies, sheet, **options).path / "genotypes.vcf.gz"


@pytest.fixture(scope="module")
def vcf(tmp_path_factory):
    loci, copies, _, _ = zip(*CASES, strict=True)
    return write_vcf(tmp_path_factory.mktemp("vcf"), loci, copies, failed=["bad"])


def records(path):
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def bcftools(*arguments):
    if not shutil.which("bcftools"):
        pytest.skip("bcftools is not installed")
    done = subprocess.run(["bcftools", *map(str, arguments)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_genotypes_follow_the_allele_and_the_ploidy(vcf):
    for fields, (_, _, allele, expected) in zip(records(vcf), CASES, strict=True):
        cells = [f"{cell}:{'.' if cell.endswith(':.') else QUALITY}" for cell in expected.split()]
        assert (fields[4], fields[9:]) == (allele, cells)


def test_pysam_reads_it_without_a_warning(vcf, capfd):
    with pysam.VariantFile(vcf) as file:
        assert file.header.version == "VCFv4.4"
        assert len(list(file)) == len(CASES)
        (record,) = file.fetch("1", 1010, 1020)
        (first,) = file.fetch("1", 0, 1)
    assert (record.id, record.pos, record.stop, record.info["SVLEN"]) == ("1_1000_1030", 1000, 1030, (30,))
    assert dict(record.samples["man"]) == {"GT": (0, 1), "CN": 3, "CNQ": QUALITY}
    assert record.info["AF"] == (0.5,)
    assert (first.id, first.pos, first.stop) == ("1_0_500", 1, 500)
    assert capfd.readouterr().err == ""


def test_bcftools_reads_it_without_a_warning(vcf):
    assert len(bcftools("view", "-H", vcf)) == len(CASES)
    assert bcftools("query", "-f", "%ID\n", "-r", "1:1-1010,XY", vcf) == [
        "1_0_500",
        "1_1000_1030",
        "XY_100_900",
    ]


def test_no_loci(tmp_path):
    vcf = write_vcf(tmp_path, [], [])
    assert list(pysam.VariantFile(vcf).header.samples) == SHEET["sample"]
    assert bcftools("view", "-H", vcf) == bcftools("view", "-H", "-r", "1:1-100", vcf) == []


@pytest.mark.parametrize(("reach", "index"), [(200_000_000, ".tbi"), (3_000_000_000, ".csi")])
def test_the_index_finds_exactly_the_overlapping_loci(tmp_path, monkeypatch, reach, index):
    monkeypatch.setattr(genotypes, "BLOCK_GENOTYPES", 10_000)
    rng = np.random.default_rng(1)
    starts = np.sort(rng.integers(1, reach, (2, 200)))
    ends = starts + (10 ** rng.uniform(1, 7.9, starts.shape)).astype(int)
    loci = [
        (chrom, *span, "loss", "autosome")
        for i, chrom in enumerate("12")
        for span in zip(starts[i], ends[i], strict=True)
    ]
    copies = rng.integers(0, 3, (len(loci), 60))
    vcf = write_vcf(tmp_path, loci, copies, {"sample": [f"s{i}" for i in range(60)]})

    assert [[int(cell.split(":")[1]) for cell in fields[9:]] for fields in records(vcf)] == copies.tolist()
    with pysam.VariantFile(vcf, index_filename=f"{vcf}{index}") as file:
        for low in rng.integers(0, min(reach, 2_000_000_000), 100):
            high = low + int(10 ** rng.uniform(0, 7))
            expected = [
                f"2_{s}_{e}" for s, e in zip(starts[1], ends[1], strict=True) if s <= high and e > low
            ]
            assert [record.id for record in file.fetch("2", low, high)] == expected


def test_too_many_genotypes_leave_a_note_and_no_stale_vcf(tmp_path, monkeypatch):
    locus, copies, _, _ = CASES[0]
    vcf = write_vcf(tmp_path, [locus], [copies])
    monkeypatch.setattr(outputs, "MOST_VCF_GENOTYPES", 3)
    result = write_result(tmp_path / "out", make_loci([locus]), [copies], SHEET)
    assert not list(vcf.parent.glob("*.vcf*"))
    assert "No VCF" in result.record["notes"][-1]
    assert result.genotypes().shape == (1, 4)

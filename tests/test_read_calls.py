import gzip

import numpy as np
import pandas as pd
import pytest
from listed import calls_table, places, random_calls, run_matrix

import gpucnv
from gpucnv import GpucnvError
from gpucnv.formats.bed import list_intervals
from gpucnv.methods import Imported

REPORTS = True
HEADER = "sample\tchrom\tstart\tend\ttype\tcn\n"
VCF = "##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"
# Bases 101 to 200 of chromosome 1 are lost once in 007, and 301 to 400 of chromosome 2 gained in NA.
FORMATS = {
    "own": f"{HEADER}007\t1\t100\t200\tloss\t1\nNA\t2\t300\t400\tgain\t3\n",
    "generic": 'Calls of May\n\n"Sample_ID";"Chr";"Start";"Stop";"Copy Number"\r\n'
    "007;1;100;200;1\r\n;;;;\r\nNA;2;300;400;3\r\n",
    "penncnv": (
        "1:101-200   numsnp=6   length=100  state2,cn=1 /my data/007.txt startsnp=a endsnp=b conf=15.2\n"
        "2:1-50  numsnp=9 length=50 state4,cn=2 C:\\x\\NA.txt startsnp=c endsnp=d conf=3\n\n"
        "2:301-400  numsnp=3 length=100 state5,cn=3 C:\\x\\NA.txt startsnp=e endsnp=f offspring "
        "triostate=335\n"
    ),
    "quantisnp": (
        "Sample Name\tChromosome\tStart Position (bp)\tEnd Position (bp)\tNo. Probes\t"
        "Copy Number\tMax. Log BF\n"
        "007\t1\t101\t200\t6\t1\t15.2\nNA\t2\t301\t400\t3\t3\t4\n"
    ),
    "plink": "  FID  IID  CHR  BP1  BP2  TYPE  SCORE  SITES\n   F1  007    1  101  200     1      0      6 \n"
    "   F2   NA    2  301  400     3      0      3\n",
    "seg": "ID\tchrom\tloc.start\tloc.end\tnum.mark\tseg.mean\n007\t1\t1\t100\t9\t0.02\n"
    "007\t1\t101\t200\t6\t-0.61\nNA\t2\t301\t400\t3\t0.33\nNA\t2\t401\t900\t3\tNA\n",
    "bed": "track name=calls\n1\t100\t200\t007\t900\t.\t1\n2\t300\t400\tNA\t55\t.\t3\n",
    "bed with a header": "#chrom\tstart\tend\tcn\tsample\n1\t100\t200\t1\t007\n2\t300\t400\t3\tNA\n",
    "vcf": f"{VCF}007\tNA\n1\t100\t.\tN\t<DEL>\t.\tPASS\tEND=200\tGT\t0/1\t0/0\n"
    "1\t500\t.\tA\tG\t.\t.\t.\tGT\t0/1\t1/1\n"
    "2\t300\t.\tN\t<CNV>\t.\t.\tSVLEN=100\tGT:CN\t./.:2\t./.:3\n",
    "matrix": "chrom,start,end,id,007,NA\n1,100,200,a,1,2\n2,300,400,b,2,3.0\n",
    "matrix of named loci": "locus\t007\tNA\n1_100_200\t1\t2\n2_300_400\t2\t3\n",
}


@pytest.fixture
def run(tmp_path):
    def on_text(text, **options):
        (tmp_path / "calls.txt").write_text(text)
        return gpucnv.run(out=tmp_path / "out", calls=tmp_path / "calls.txt", **options)

    return on_text


def rows(result, columns=("sample", "chrom", "start", "end", "type")):
    return result.calls[list(columns)].to_numpy().tolist()


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_calls(run, name):
    result = run(FORMATS[name])
    assert rows(result) == [["007", "1", 100, 200, "loss"], ["NA", "2", 300, 400, "gain"]]
    assert result.genotypes().to_numpy().tolist() == [[1, 2], [2, 3]]
    assert result.calls["cn"].isna().all() == (name == "seg")


def test_scores_and_probes_are_kept_as_written(run):
    for name in ("penncnv", "quantisnp"):
        assert rows(run(FORMATS[name]), ["probes", "score"])[0] == [6, 15.2]
    assert run(FORMATS["bed"]).calls["score"].tolist() == [900, 55]
    assert run("sample chrom start end cn score\na 1 0 9 1 3.2e-30\n").calls["score"][0] == 3.2e-30


def test_only_generic_tables_take_one_based(run):
    for name, start in ("own", 99), ("matrix", 99), ("bed", 100), ("seg", 100), ("vcf", 100):
        assert run(FORMATS[name], one_based=True).calls["start"][0] == start


def test_a_matrix_may_have_a_column_of_notes(run):
    result = run("chrom,start,end,a,Remark,b,c\n1,0,9,1,,2,2\n1,20,29,2,seen twice,NA,3\n")
    assert result.samples["sample"].tolist() == ["a", "b", "c"] and "Remark" in result.record["notes"][0]


def test_a_matrix_of_allele_counts_is_not_taken_for_copies(tmp_path):
    with pytest.raises(GpucnvError, match="2 is normal"):
        run_matrix(tmp_path, np.eye(12, dtype=int))


def test_the_threshold_of_segments_can_be_set(run):
    assert rows(run(FORMATS["seg"], caller=Imported(least_shift=0.5))) == [["007", "1", 100, 200, "loss"]]


def test_a_folder_with_a_file_for_each_sample(tmp_path):
    (folder := tmp_path / "calls").mkdir()
    (folder / "a.bed").write_text("chr1\t100\t200\tcnv1\tDEL\nchr1\t700\t900\tcnv2\tDUP\n")
    (folder / "b.cns").write_text("chromosome\tstart\tend\tgene\tlog2\tcn\n1\t100\t200\t-\t-4\t0\n")
    (folder / "c.bed").touch()
    record = "chr1\t100\t.\tN\t<DEL>\t12\tLowQual\tEND=200\tGT\t0/1\n"
    (folder / "x.vcf.gz").write_bytes(gzip.compress(f"{VCF}d\n{record}".encode()))
    result = gpucnv.run(out=tmp_path / "out", calls=folder)
    assert places(result.loci) == [("chr1", 100, 200), ("chr1", 700, 900)]
    assert result.genotypes().fillna(-1).to_dict("list") == {
        "a": [1, 3],
        "b": [0, 2],
        "c": [2, 2],
        "d": [-1, 2],
    }
    assert rows(result, ["score", "filter"])[-1] == [12, "LowQual"]


def test_a_missing_genotype_stays_missing_through_every_route(tmp_path):
    copies = [[1, -1, 2, 0], [-1, 3, 2, 2], [2, 2, 2, 2]]
    result = run_matrix(tmp_path / "first", copies)
    assert result.loci["called"].tolist() == [3, 3, 4] and len(result.calls) == 3
    for source in (result.path / "genotypes.vcf.gz", result.genotypes()):
        again = gpucnv.run(out=tmp_path / "again", calls=source)
        pd.testing.assert_frame_equal(again.genotypes(), result.genotypes())
    for regions in ("union", "reciprocal"):
        assert run_matrix(tmp_path / "other", copies, regions=regions).loci["called"].tolist() == [3, 3]
    assert not (result.path / "result.zarr/copies").exists()


def test_our_own_calls_come_back_with_their_samples(tmp_path):
    calls = random_calls(0).replace({"sample": {"s1": "=SUM(A1)"}})
    sheet = pd.DataFrame({"sample": [*calls["sample"].unique(), "none"]})
    sheet["passed"] = sheet["sample"] != "s2"
    first = gpucnv.run(out=tmp_path / "first", calls=calls, samples=sheet)
    assert set(first.calls["filter"][first.calls["sample"] == "s2"]) == {"failed_sample"}
    files = {"calls": first.path / "calls.tsv", "samples": sheet[["sample"]]}
    for options in ({"calls": first}, {"calls": first.path}, files):
        again = gpucnv.run(out=tmp_path / "again", **options)
        pd.testing.assert_frame_equal(again.calls, first.calls)
        pd.testing.assert_frame_equal(again.loci, first.loci)


def test_the_sheet_says_who_else_was_tested(run, tmp_path):
    assert "among the 2 samples that have a call" in run(FORMATS["own"]).record["notes"][0]
    sheet = pd.DataFrame({"sample": ["x", "data/007.txt", "NA", "y"]})
    result = run(FORMATS["penncnv"], samples=sheet)
    assert (
        result.loci["carrier_frequency"].tolist() == [0.25, 0.25]
        and result.calls["sample"][0] == "data/007.txt"
    )
    assert run(FORMATS["matrix"], samples=sheet).loci["called"].tolist() == [2, 2]
    with pytest.raises(GpucnvError, match="calls are of 007, NA, but the sample sheet has x, y"):
        run(FORMATS["own"], samples=sheet.iloc[[0, 3]])

    (tmp_path / "a.cnv").write_text(FORMATS["plink"])
    (tmp_path / "a.fam").write_text("F1 007 0 0 1 1\nF2 NA 0 0 2 2\nF3 007 0 0 2 1\n")
    result = gpucnv.run(out=tmp_path / "out", calls=tmp_path / "a.cnv")
    assert result.genotypes().iloc[0].to_dict() == {"F1_007": 1, "F2_NA": 2, "F3_007": 2}


def test_copies_on_x_are_set_against_each_samples_sex(tmp_path):
    sheet = pd.DataFrame({"sample": list("mnfu"), "sex": ["M", "M", "F", None]})
    calls = calls_table(
        *((name, "chrX", 5_000_000, 5_001_000, cn) for name, cn in zip("mnfu", (2, 1, 1, 1), strict=True))
    )
    result = gpucnv.run(out=tmp_path / "out", calls=calls, samples=sheet)
    assert rows(result, ["sample", "type"]) == [["m", "gain"], ["f", "loss"], ["u", "loss"]]
    assert result.genotypes().iloc[0].fillna(-1).tolist() == [2, 1, 1, -1]
    assert any("whose sex is unknown" in note for note in result.record["notes"])
    in_par = gpucnv.run(
        out=tmp_path / "out", calls=calls.assign(start=70_000, end=80_000), samples=sheet, build="hg19"
    )
    assert in_par.genotypes().iloc[0].tolist() == [2, 1, 1, 1] and len(in_par.calls) == 3
    assert run_matrix(tmp_path / "out", [[1, 2, 2, 1]], sheet[["sex"]], "X").calls["sample"].tolist() == [
        "s1"
    ]


def test_calls_that_have_no_place_are_marked_and_counted(tmp_path):
    (tmp_path / "map.pfb").write_text(
        "Name\tChr\tPosition\tPFB\na\tchr1\t150\t0.5\nb\tchr1\t190\t0.5\nc\tchrM\t5\t1\n"
    )
    calls = calls_table(
        ("a", "1", 100, 200, 1), ("a", "1", 900, 950, 1), ("b", "7", 1, 9, 3), ("b", "MT", 1, 9, 3)
    )
    result = gpucnv.run(out=tmp_path / "out", calls=calls, probes=tmp_path / "map.pfb")
    assert result.calls["filter"].tolist() == ["PASS", "no_probes", "no_probes", "mitochondrial"]
    assert places(result.loci) == [("chr1", 149, 190)] and places(result.calls)[0] == ("chr1", 100, 200)
    assert sum("Calls marked" in note for note in result.record["notes"]) == 3
    with pytest.raises(GpucnvError, match="calls are on 7, but the probes are on chr1"):
        gpucnv.run(out=tmp_path / "out", calls=calls.iloc[[2]], probes=tmp_path / "map.pfb")
    with pytest.raises(GpucnvError, match="another build"):
        gpucnv.run(out=tmp_path / "out", calls=calls.iloc[[1] * 20], probes=tmp_path / "map.pfb")


@pytest.mark.parametrize("regions", ["own", "cover", "composite", "graph", "union"])
@pytest.mark.parametrize("text", [HEADER, "", f"{VCF}a\n"])
def test_no_calls(run, regions, text):
    result = run(
        text, samples=pd.DataFrame({"sample": ["a"], "population": "P"}), regions=regions, paper="teo"
    )
    assert result.calls.empty and result.loci.empty and result.genotypes().shape == (0, 1)


def test_what_is_missing_is_named(run):
    with pytest.raises(GpucnvError, match="no calls, and so no samples"):
        run(HEADER)
    with pytest.raises(GpucnvError, match="line 1: no column 'type' or 'cn'"):
        run("sample,chrom,start,end\na,1,2,3\n")
    with pytest.raises(GpucnvError, match="A list of loci goes with --regions"):
        run("1\t5\t9\n")
    with pytest.raises(GpucnvError, match="either of columns 5 and 6 could be the copy number"):
        run("1\t5\t9\ta\t1\t4\n")
    for options, message in (
        ({"paper": "ionita"}, "flank needs the signal"),
        ({"caller": "cbs"}, "Leave out --caller"),
    ):
        with pytest.raises(GpucnvError, match=message):
            run(FORMATS["own"], **options)


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("own", "a\t1\tten\t20\tloss\t1", "line 4: 'ten' in column 'start' is not a number"),
        ("own", "a\t1\t10\tNA\tloss\t1", "line 4: the column 'end'"),
        ("own", "\t1\t10\t20\tloss\t1", "line 4: the column 'sample' is empty"),
        ("own", "\na\t1\t30\t20\tloss\t1", "line 5: it ends before it starts"),
        ("own", "a\t1\t20\t20\tloss\t1", "line 4: .*--one-based"),
        ("own", "a\t1\t10\t20\tinversion\t2", "line 4: .*Write loss or gain"),
        ("own", "a\t1\t10\t20\tloss\t1.5", "line 4: .*not a whole number"),
        ("own", "a\t1\t10\t20\tNA\tNA", "line 4: neither a loss nor a gain"),
        ("own", "a\t1\t10\t20\tloss\t3", "line 4: the type contradicts"),
        ("own", "Total\t3\t400\t600\t\t4", "line 4: this row sums up"),
        ("penncnv", "3:1-9  numsnp=3 length=9 sta", "line 5: not a call of PennCNV's"),
        ("matrix", "3,1,9,c,2,-0.37", "line 4: -0.37 in column 'NA' is not a copy number"),
        ("matrix of named loci", "DEL7\t1\t2", "line 4: no place"),
        ("vcf", "3\t5\t.\tN\t<DEL>\t.\t.\t.\tGT\t0/1\t0/0", "line 6: .*neither END nor SVLEN"),
        ("vcf", "3\t5\t.\tN\t<DEL>\t.\t.\tEND=9\tGT\t0/1", "line 6: expected 11 fields"),
    ],
)
def test_a_bad_row_is_named(run, name, row, message):
    with pytest.raises(GpucnvError, match=f"calls.txt, {message}"):
        run(f"{FORMATS[name]}{row}\n")


def test_genes_and_known_cnvs_are_named(run, tmp_path):
    gene = 'chr{}\tsource\t{}\t{}\t{}\t.\t+\t.\tgene_id "{}"; {}\n'
    (tmp_path / "genes.gtf").write_text(
        "#!genome-build x\n"
        + gene.format(1, "gene", 200, 260, "G2", 'gene_name "LAST"; note "gene 2";')
        + gene.format(1, "gene", 50, 101, "G1", "")
        + gene.format(1, "gene", 201, 300, "G3", 'gene_name "TOUCHING";')
        + gene.format(2, "exon", 350, 360, "G4", 'gene_name "NO_GENE_ROW";')
    )
    (tmp_path / "exons.gff3").write_text(
        "##gff-version 3\n2\t.\texon\t10\t20\t.\t+\t.\tgene=A%2BB\n###\n"
        "2\t.\texon\t900\t950\t.\t+\t.\tID=e;gene=A%2BB\n"
    )
    (tmp_path / "type.bed").write_text("2\t399\t500\n2\t400\t500\n")
    loci = run(
        FORMATS["own"], annotate=[tmp_path / name for name in ("genes.gtf", "exons.gff3", "type.bed")]
    ).loci
    assert loci.iloc[:, -3:].fillna("").to_dict("list") == {
        "genes": ["G1,LAST", ""],
        "exons": ["", "A+B"],
        "annotated_type": ["", "2_399_500"],
    }
    (tmp_path / "mouse.bed").write_text("scaffold9\t1\t5\tx\n")
    with pytest.raises(GpucnvError, match="has intervals on scaffold9"):
        run(FORMATS["own"], annotate=tmp_path / "mouse.bed")


@pytest.mark.parametrize(
    "text",
    [
        'track name=genes\n1\t.\tgene\t5\t9\t.\t+\t.\tgene_id "G"; gene_name "ABO";\n',
        '1\t.\tgene\t5\t9\t.\t+\t.\t"gene_id ""G""; gene_name ""ABO"";"\n',
        '1\t.\tgene\t5\t9\t.\t+\t.\t"gene_id ""ABO"";"\t\n',
    ],
)
def test_a_gtf_from_a_browser_or_a_spreadsheet(tmp_path, text):
    (tmp_path / "genes.gtf").write_text(text)
    assert list_intervals(tmp_path / "genes.gtf").to_numpy().tolist() == [["1", 4, 9, "ABO"]]


def test_a_dataframe_is_held_to_the_same_rules(tmp_path):
    with pytest.raises(GpucnvError, match="The DataFrame of calls.*line 3: it ends before"):
        gpucnv.run(out=tmp_path, calls=calls_table(("a", 1, 0, 9, 1), ("a", 1, 9, 0, np.nan)))


def test_a_name_is_the_same_with_its_accents_decomposed(tmp_path):
    rows = "Mu\u0308ller\t1\t100\t200\tloss\t1\nM\u00fcller\t2\t100\t200\tloss\t1\n"
    (tmp_path / "calls.tsv").write_text(HEADER + rows, encoding="utf-8")
    result = gpucnv.run(None, tmp_path / "out", calls=tmp_path / "calls.tsv")
    assert result.samples[["sample", "calls"]].to_numpy().tolist() == [["M\u00fcller", 2]]


def test_calls_outside_the_loci_are_counted(tmp_path):
    calls = calls_table(*((name, "1", 0, 100, 1) for name in "abc"), ("a", "2", 0, 100, 1))
    result = gpucnv.run(None, tmp_path, calls=calls, regions="cover", settings={"cover.percentile": 0})
    assert "Calls that pass but belong to no locus: 1." in result.record["notes"]


def test_calls_and_results_are_not_taken_for_signal(tmp_path):
    (tmp_path / "all.rawcnv").write_text(FORMATS["penncnv"])
    with pytest.raises(GpucnvError, match="Give it with --calls"):
        gpucnv.read(tmp_path / "all.rawcnv")
    gpucnv.run(None, tmp_path / "out", calls=tmp_path / "all.rawcnv")
    with pytest.raises(GpucnvError, match="holds no signal file"):
        gpucnv.read(tmp_path / "out")

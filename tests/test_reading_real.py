"""The reader on real files, against pandas."""

import numpy as np
import pandas as pd
import pytest

from gpucnv import GpucnvError, read
from gpucnv.store.arrays import read_array


@pytest.mark.parametrize(
    ("file", "signal_kind", "kinds"),
    [
        ("hapmap-illumina/log2.tsv.gz", "log2", ["autosome", "X", "Y", "PAR", "MT"]),
        ("coriell-bac/log2.tsv.gz", "log2", ["autosome", "X"]),
        ("plates-6038/log2.tsv.gz", "log2", ["autosome"]),
        ("depth-exomes/counts.tsv.gz", "depth", ["autosome"]),
        ("depth-genomes/depth.tsv.gz", "depth", ["autosome"]),
    ],
)
def test_wide_tables_keep_every_value(data, file, signal_kind, kinds):
    cohort = read(data / file)
    expected = pd.read_csv(data / file, sep="\t").iloc[:, 3:]
    assert cohort.signal_kind == signal_kind
    assert [region.kind for region in cohort.regions] == kinds
    assert cohort.samples["sample"].tolist() == list(expected.columns)
    np.testing.assert_allclose(np.sort(read_array(cohort.signal), 0), np.sort(expected, 0), rtol=1e-6)


def test_hapmap_with_baf_and_sheet(data):
    folder = data / "hapmap-illumina"
    cohort = read(folder / "log2.tsv.gz", baf=folder / "baf.tsv.gz", samples=folder / "samples.tsv")
    expected = pd.read_csv(folder / "baf.tsv.gz", sep="\t", index_col=0).iloc[:, 2:]
    np.testing.assert_allclose(
        read_array(cohort.baf), expected.loc[read_array(cohort.probe_names).tolist()], 1e-6
    )
    assert cohort.samples["individual"].nunique() == 43
    assert cohort.report["notes"] == []


def test_penncnv_trio(data):
    folder = data / "illumina-trio"
    cohort = read(folder)
    assert cohort.samples["sample"].tolist() == ["99HI0698C", "99HI0697A", "99HI0700A"]
    mother = pd.read_csv(folder / "mother.txt.gz", sep="\t", index_col=0)
    expected = mother.loc[read_array(cohort.probe_names).tolist()]
    np.testing.assert_allclose(read_array(cohort.signal)[:, 1], expected["99HI0697A.Log R Ratio"], 1e-6)
    np.testing.assert_array_equal(read_array(cohort.end), expected["Position"])


def test_a_map_on_another_build_is_said(data):
    report = read(data / "illumina-trio", probes=data / "illumina-trio" / "example.pfb.gz").report
    assert report["probes"]["dropped"] == {"not in the probe map": 4}
    assert any("another build" in note for note in report["notes"])


def test_a_folder_with_baf_a_sheet_and_genotypes(data):
    folder = data / "hapmap-illumina"
    cohort, named = read(folder), read(folder / "log2.tsv.gz", baf=folder / "baf.tsv.gz")
    assert cohort.fingerprint == named.fingerprint
    assert "samples.tsv, truth.tsv" in cohort.report["notes"][1]


def test_final_reports_agree_with_the_cohort_made_from_them(data):
    table = data / "hapmap-illumina" / "log2.tsv.gz"
    cohort = read([data / "formats" / f"final-report-{number}.csv.gz" for number in (5, 37)], probes=table)
    whole = read(table)
    for column, person in enumerate(["NA06991", "NA06985"]):
        scans = whole.signal[:][:, whole.samples["sample"].str.startswith(person)]
        assert np.nanmax(np.abs(scans - cohort.signal[:, [column]]), axis=0).min() < 1e-4


def test_a_report_on_cattle(data):
    cohort = read(data / "formats" / "cattle-report.txt.gz", probes=data / "formats" / "cattle.bim")
    rows = pd.read_csv(data / "formats" / "cattle-report.txt.gz", sep="\t")
    for array, field in ((cohort.signal, "Log R Ratio"), (cohort.baf, "B Allele Freq")):
        expected = rows.pivot(index="SNP Name", columns="Sample ID", values=field)
        np.testing.assert_allclose(
            array[:], expected.loc[cohort.probe_names[:].tolist(), cohort.samples["sample"]], 1e-6
        )


@pytest.mark.parametrize(
    ("file", "sample", "probes", "kind", "build", "chrom", "start", "value"),
    [
        ("NA12890.regions.bed.gz", "NA12890", 20_000, "depth", None, "1", 10_000, 34.73),
        ("affy-cnchp.txt.bz2", "affy-cnchp", 18_118, "log2", "hg19", "Y", 21_990_256, -1.4147),
        ("agilent.txt", "agilent", 2, "log2", "hg18", "6", 62_964_903, -0.1347051 * 3.321928),
        ("cnvkit.cnr", "cnvkit", 1433, "log2", None, "2", 29_415_994, -2.08816),
        ("final-report-NA12878.txt", "NA12878", 10, "log2", None, "14", 89_165_197, -0.13554093),
        ("igv.cn", "igv", 1000, "log2", None, "6", 160_790_174, 0.0674),
        ("lrr.vcf.gz", "7991775143_R01C01", 638, "log2", "hg19", "1", 762_319, 0.162),
    ],
)
def test_vendors_files(data, file, sample, probes, kind, build, chrom, start, value):
    cohort = read(data / "formats" / file)
    assert (cohort.samples["sample"].tolist(), cohort.report["probes"]["read"]) == ([sample], probes)
    assert (cohort.signal_kind, cohort.build) == (kind, build)
    assert cohort.signal[cohort.rows(chrom, start, start + 1)].ravel() == pytest.approx([value])


def test_a_geo_series_of_expression(data):
    matrix = data / "formats" / "geo-series-matrix.txt.gz"
    with pytest.raises(
        GpucnvError, match="geo-family.soft.gz, line 84: no column 'chrom' among ID, GENE_SYMBOL"
    ):
        read(matrix, probes=data / "formats" / "geo-family.soft.gz", signal="log2")
    spots = pd.DataFrame({"ID": range(1, 143), "chrom": "1", "pos": range(1, 143)})
    cohort = read(matrix, probes=spots, signal="log2")
    assert (cohort.signal.shape, cohort.samples["sample"][0]) == ((123, 24), "GSM1241791")
    assert cohort.signal[0, 0] == pytest.approx(-3.879630853)

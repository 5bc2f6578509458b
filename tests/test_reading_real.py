"""The reader on real files, against pandas."""

import numpy as np
import pandas as pd
import pytest

from gpucnv.formats.importing import read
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

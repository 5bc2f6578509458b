import pandas as pd
import pytest

from gpucnv.errors import GpucnvError
from gpucnv.genome.builds import PARS
from gpucnv.genome.chromosomes import contig_key, contig_kinds, genome_order, is_unplaced


def numbers(last):
    return [str(number) for number in range(1, last + 1)]


def not_autosomes(names, **options):
    return {name: kind for name, kind in contig_kinds(names, **options).items() if kind != "autosome"}


def test_spellings_of_one_contig_share_a_key():
    assert {contig_key(name) for name in ["1", "chr1", "Chr01", " 1 ", "1.0"]} == {"1"}
    assert {contig_key(name) for name in ["M", "chrM", "mt"]} == {"MT"}
    assert contig_key("NC_037328.10") != contig_key("NC_037328.1")
    assert [contig_key(f"NC_0000{number}.11") for number in ("01", "23")] == ["1", "X"]


def test_genome_order():
    ordered = ["1", "chr2", "2A", "10", "scaffold_9", "scaffold_10", "X", "chrY", "XY", "M"]
    assert sorted(sorted(ordered), key=genome_order) == ordered


def test_unplaced():
    assert all(map(is_unplaced, ["0", "chr0", "", "NA", "chrUn", "#N/A"]))
    assert not any(map(is_unplaced, ["10", "X", "chrUn_gl000220"]))


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (["chr1", "chrX", "y", "XY", "chrM"], {}, {"chrX": "X", "y": "Y", "XY": "PAR", "chrM": "MT"}),
        (numbers(23), {}, {"23": "X"}),
        (numbers(26), {}, {"23": "X", "24": "Y", "25": "PAR", "26": "MT"}),
        (numbers(29), {}, {}),
        ([*numbers(26), "X"], {}, {"X": "X"}),
        (["21", "23"], {}, {}),
        (["21", "23"], {"build": "hg19"}, {"23": "X"}),
        (numbers(31), {"sex_chromosomes": "30,31"}, {"30": "X", "31": "Y"}),
        ([*numbers(22), "24", "25"], {"build": "hg19", "sex_chromosomes": "24,25"}, {"24": "X", "25": "Y"}),
        (numbers(26), {"sex_chromosomes": "none"}, {}),
        (["1", "X", "MT"], {"sex_chromosomes": "none"}, {"MT": "MT"}),
    ],
)
def test_kinds(names, options, expected):
    assert not_autosomes(names, **options) == expected


@pytest.mark.parametrize("option", ["", "X,X", "X,Y,Z"])
def test_bad_sex_chromosomes(option):
    with pytest.raises(GpucnvError, match="--sex-chromosomes"):
        contig_kinds(["1"], sex_chromosomes=option)


@pytest.mark.parametrize("build", PARS)
def test_pars_are_the_published_ones(data, build):
    table = pd.read_csv(data / "builds" / f"{build}.pseudoautosomal.tsv", sep="\t").query("region != 'XTR'")
    for chrom, rows in table.groupby("chrom"):
        assert PARS[build][chrom] == tuple(zip(rows["start.base"] - 1, rows["end.base"], strict=True))

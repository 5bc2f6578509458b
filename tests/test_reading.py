"""Files in every dress give the values that were written, and mistakes get a message."""

import bz2
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpucnv.errors import GpucnvError
from gpucnv.formats import streaming
from gpucnv.formats.inputs import input_key
from gpucnv.formats.sheets import read_sheet
from gpucnv.formats.signal import assembly, spools
from gpucnv.formats.signal.importing import read
from gpucnv.store.arrays import read_array

NAN = np.nan
CLEAN = """\
probe\tchrom\tpos\t007\tNA\tMüller
a\t1\t100\t0.25\t-0.5\tNA
b\t1\t200000\t-0.125\tNA\t0.5
c\t2\t50\t0.5\t-1.5\t0.25
"""
VALUES = [[0.25, -0.5, NAN], [-0.125, NAN, 0.5], [0.5, -1.5, 0.25]]
HEADER, *ROWS = CLEAN.splitlines()


@pytest.fixture
def save(tmp_path):
    def write(content, name="signal.tsv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def missing_as(spelling):
    return lines(HEADER, *(row.replace("NA", spelling) for row in ROWS))


def assert_values(array, expected):
    np.testing.assert_allclose(read_array(array), expected, rtol=1e-6)


def penncnv(prefix, *rows, positions=True):
    header = f"Name\tChr\tPosition\t{prefix}GType\t{prefix}Log R Ratio\t{prefix}B Allele Freq"
    cells = [row.split("\t") for row in (header, *(row.replace(" ", "\t") for row in rows))]
    return lines(*("\t".join(row if positions else row[:1] + row[3:]) for row in cells))


DRESSES = {
    "clean": CLEAN,
    "commas": CLEAN.replace("\t", ","),
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "spaces": CLEAN.replace("\t", " "),
    "aligned": CLEAN.replace("\t", "   ").replace("\n", " \n"),
    "padded": CLEAN.replace("\t", " , "),
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr before crlf": f"Title\n# by hand\n{CLEAN}".replace("\n", "\r\r\n"),
    "cr in a comment": "# one\r# two\n" + CLEAN,
    "quotes": lines(*('"' + row.replace("\t", '","') + '"' for row in [HEADER, *ROWS])),
    "title": "Probe signal, second run\n\n# by hand\n" + CLEAN,
    "padded title": "Results\t\t\t\t\t\n" + CLEAN,
    "blank rows": lines(HEADER, "", ROWS[0], "\t" * 5, ROWS[1], "# checked", ROWS[2], "  "),
    "no final line break": CLEAN.rstrip(),
    "trailing delimiters": lines(HEADER, *(row + "\t" for row in ROWS)),
    "other names": CLEAN.replace("probe\tchrom\tpos", "SNP.Name\t#CHROMOSOME\tPosition"),
    "R write.table": CLEAN.removeprefix("probe\t").replace("200000", "2e+05"),
    "R write.csv": '""' + CLEAN.removeprefix("probe").replace("\t", ","),
    "row numbers": lines("\t" + HEADER, *(f"{n}\t{row}" for n, row in enumerate(ROWS))),
    "grouped positions": CLEAN.replace("200000", "200,000"),
    "chr1 beside 1": CLEAN.replace("b\t1", "b\tchr1").replace("c\t2", "c\t2.0"),
    "unsorted": lines(HEADER, *reversed(ROWS)),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "gzip": gzip.compress(CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    **{f"missing as '{word}'": missing_as(word) for word in ["", ".", "nan", "Null", "#N/A", "NaN (nombre)"]},
}


@pytest.mark.parametrize("dress", DRESSES)
def test_a_file_as_people_save_it(save, dress):
    cohort = read(save(DRESSES[dress]))
    assert_values(cohort.signal, VALUES)
    assert cohort.samples["sample"].tolist() == ["007", "NA", "Müller"]
    assert cohort.contigs == (("1", 0, 2), ("2", 2, 3))
    assert read_array(cohort.start).tolist() == [99, 199_999, 49]
    assert read_array(cohort.probe_names).tolist() == ["a", "b", "c"]
    assert cohort.report["probes"] == {"read": 3, "used": 3, "dropped": {}}


LONG = lines("chrom\tpos\ts", *(f"1\t{n}\t{n % 7 / 10 - 0.3:.4f}" for n in range(1, 100)))
MISTAKES = {
    "line 1: no column 'chrom'": CLEAN.replace("chrom", "where"),
    "line 1: no column 'pos'": CLEAN.replace("pos", "where"),
    "line 3: 'high' in column '007' is not a number": CLEAN.replace("-0.125", "high"),
    "line 5: 'high'": "title\n\n" + CLEAN.replace("-0.125", "high").replace("\n", "\r\n"),
    "line 4: '1,500' .* thousands separator": CLEAN.replace("-1.5", "1,500"),
    "line 2: '0.1' in column 'pos' is not a whole number": CLEAN.replace("100", "0.1"),
    "line 1: sample name 007 is repeated": CLEAN.replace("Müller", "007"),
    "line 4: expected 6 cells, but found 5. If the file was cut off": CLEAN[:-7],
    "line 3: expected 6 cells, but found 7": CLEAN.replace("-0.125", "1\t2"),
    "line 100: the file ends in mid-number": LONG[:-3],
    "is cut off: its compressed data ends": gzip.compress(LONG.encode())[:-30],
    "is damaged": gzip.compress(LONG.encode())[:-8] + bytes(8),
    "line 1: not UTF-8": CLEAN.encode("latin-1"),
    "line 5: 'Total' sums up other rows": CLEAN + "Total\t4\t200150\t0.625\t-2\t0.75\n",
    "line 101: 'mean:' sums up": LONG + "mean:\t50\t0.01\nSD\t29\t0.2\n",
    "is empty": "\n",
    "line 1: no rows": HEADER + "\n",
    "line 1: no column of signal": "Name\tChr\tPosition\tPFB\na\t1\t5\t0.5\n",
    "line 3: the probe ends before it starts": "chrom\tstart\tend\ts\n1\t5\t9\t-0.1\n1\t9\t5\t0.1\n",
    "has no probe with a chromosome": "chrom\tpos\ts\n0\t5\t-0.1\n",
    "suggests a row per sample": "SNP Name\tSample ID\tChr\tPosition\tX\na\ts\t1\t5\t0.1\n",
    "'depth' is a measurement": "chrom\tstart\tend\tdepth\tlog2\n1\t5\t9\t30\t-0.1\n",
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_names_the_file_and_spares_the_store(save, tmp_path, message):
    store = read(save(CLEAN), store=tmp_path / "cohort.zarr").path
    with pytest.raises(GpucnvError, match=f"signal.tsv.*{message}"):
        read(save(MISTAKES[message]), store=store)
    assert_values(read(store).signal, VALUES)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cohort.zarr", "signal.tsv"]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 1000),
    n_probes=st.integers(1, 60),
    widths=st.lists(st.sampled_from([1, 3, 255, 260]), min_size=1, max_size=3),
    style=st.sampled_from([("\t", "."), (",", "."), (";", ",")]),
    missing=st.sampled_from(["", "NA", " n/A"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    stacked=st.booleans(),
)
def test_shuffled_files_round_trip(
    tmp_path_factory, seed, n_probes, widths, style, missing, newline, stacked
):
    rng = np.random.default_rng(seed)
    values = rng.integers(-99, 99, (n_probes, sum(widths))) / 100
    values[rng.random(values.shape) < 0.1] = NAN
    chrom = np.sort(rng.integers(1, 13, n_probes))
    index = pd.MultiIndex.from_arrays([chrom, np.arange(n_probes) + 1], names=["chrom", "pos"])
    frame = pd.DataFrame(values, index).add_prefix("s")
    folder = tmp_path_factory.mktemp("files")
    for number, columns in enumerate(np.split(frame.columns.to_numpy(), np.cumsum(widths)[:-1])):
        frame[columns].sample(frac=1, random_state=rng).to_csv(
            folder / f"{number}.txt", sep=style[0], decimal=style[1], na_rep=missing, lineterminator=newline
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "BLOCK_BYTES", (700, 700))
        patch.setattr(streaming, "STACKED_FROM_COLUMNS", 1 if stacked else 1000)
        patch.setattr(spools, "WINDOW_VALUES", 2000)
        cohort = read(folder, signal="log2")
    assert cohort.samples["sample"].tolist() == list(frame.columns)
    assert_values(cohort.signal, values)


def test_many_tiles_and_the_line_of_a_late_mistake(save, monkeypatch):
    monkeypatch.setattr("gpucnv.store.arrays.TILE_VALUES", 1)
    monkeypatch.setattr(assembly, "SLAB_VALUES", 1)
    monkeypatch.setattr(streaming, "BLOCK_BYTES", (5000, 5000))
    text = lines("chrom,pos,s", *(f"1,{n},{-n}" for n in range(9000, 0, -1)))
    steps = []
    cohort = read(save(text), progress=lambda *step: steps.append(step))
    assert_values(cohort.signal, -np.arange(1, 9001)[:, None])
    assert {("Reading", len(text), len(text)), ("Storing", 3, 3)} <= set(steps)
    with pytest.raises(GpucnvError, match="line 9001: 'x'"):
        read(save(text.replace(",-1\n", ",x\n")))


def test_no_row_is_lost_after_a_long_preamble_with_doubled_line_ends(save):
    text = "# a remark of some length\n" * 2000 + CLEAN
    assert_values(read(save(text.replace("\n", "\r\r\n"))).signal, VALUES)


def test_coordinates_and_unplaced_probes(save):
    path = save("chrom,start,end,s\n1,0,0,-0.1\n1,11,20,0.2\n0,1,2,0\n1,NA,NA,0\n")
    cohort = read(path)
    assert (read_array(cohort.start).tolist(), read_array(cohort.end).tolist()) == ([0, 11], [1, 20])
    assert cohort.report["probes"] == {"read": 4, "used": 2, "dropped": {"no chromosome or position": 2}}
    assert read_array(read(path, one_based=True).start).tolist() == [0, 10]


def test_an_annotation_is_not_a_sample(save):
    cohort = read(save("chrom,pos,Gene,GC,log2\n1,5,ABO,0.5,-0.1\n", "NA12878.v2.csv.gz"))
    assert cohort.samples["sample"].tolist() == ["NA12878.v2"]
    assert "not samples: Gene." in cohort.report["notes"][0]
    assert cohort.gc[:].tolist() == [0.5]


def test_baf_is_joined_by_probe_and_sample(save):
    baf = save("probe,Müller,other,007\nc,0.1,0,0.2\nz,0,0,0\na,0.3,0,2\n", "baf.csv")
    cohort = read(save(CLEAN), baf=baf)
    assert_values(cohort.baf, [[NAN, NAN, 0.3], [NAN] * 3, [0.2, NAN, 0.1]])
    assert [note[-2] for note in cohort.report["notes"]] == ["1"] * 4
    with pytest.raises(GpucnvError, match="not a B allele frequency"):
        read(save(CLEAN), baf=save(CLEAN))
    with pytest.raises(GpucnvError, match="signal's sample names"):
        read(save(CLEAN), baf=save("probe,other\na,0.5\n", "baf.csv"))


def test_penncnv_files_are_joined_by_probe(save, tmp_path):
    save(penncnv("lab.1.", "a 1 10 AA 0.1 0", "b 1 20 AB 0.2 0.5", "c 1 30 NC -Infinity NaN"), "1.txt")
    save(penncnv("", "d 1 5 BB 0.4 1", "b 1 20 AB 0.5 0.4", "a 1 10 AA 0.6 0"), "second.txt")
    save("Name\tChr\tPosition\tPFB\na\t1\t10\t0.5\n", "array.pfb")
    save(b"\x89PNG\xff", "plot.png")
    cohort = read(tmp_path)
    assert cohort.samples["sample"].tolist() == ["lab.1", "second"]
    assert_values(cohort.signal, [[NAN, 0.4], [0.1, 0.6], [0.2, 0.5], [-8, NAN]])
    assert_values(cohort.baf, [[NAN, 1], [0, 0], [0.5, 0.4], [NAN, NAN]])
    assert len(cohort.report["notes"]) == 3
    save("", "3.txt")
    with pytest.raises(GpucnvError, match="3.txt is empty"):
        read(tmp_path)


def test_genomestudio_table(save):
    text = "Name,Chr,Position,y.B.Allele.Freq,x.Log.R.Ratio,y.Log.R.Ratio,y.GType\na,1,5,0.5,0.1,0.2,AB\n"
    cohort = read(save(text))
    assert cohort.samples["sample"].tolist() == ["x", "y"]
    assert_values(cohort.signal, [[0.1, 0.2]])
    assert_values(cohort.baf, [[NAN, 0.5]])


def test_repeated_probe_names_are_paired_by_position(save):
    first = save("probe,chrom,pos,s\na,1,10,-0.1\na,1,20,-0.2\n", "s.csv")
    second = save("probe,chrom,pos,t\na,1,20,-0.4\na,1,10,-0.3\n", "t.csv")
    assert_values(read([first, second]).signal, [[-0.1, -0.3], [-0.2, -0.4]])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("probe,chrom,pos,007\na,1,100,-0.1\n", "sample name 007 is repeated"),
        ("probe,chrom,pos,t\nz,1,100,-0.1\n", "shares 0 of its 1 probes"),
        ("probe,chrom,pos,t\na,1,777,-0.1\n", "different builds"),
        ("probe,chrom,pos,t\na,1,100,250\nc,2,50,99\n", "one kind of signal"),
    ],
)
def test_files_that_do_not_belong_together(save, second, message):
    with pytest.raises(GpucnvError, match=message):
        read([save(CLEAN), save(second, "second.csv")])


def test_positions_from_a_map(save):
    signal = save(penncnv("", "a 0 0 AA 0.1 0", "b 0 0 AB 0.2 0", "c 0 0 AB 0.3 0", positions=False))
    with pytest.raises(GpucnvError, match="--probes"):
        read(signal)
    cohort = read(signal, probes=save("Name\tChr\tPosition\tPFB\nb\t1\t7\t2\na\t2\t9\t0.5\n", "a.pfb"))
    assert_values(cohort.signal, [[0.2], [0.1]])
    assert cohort.report["probes"]["dropped"] == {"not in the probe map": 1}
    with pytest.raises(GpucnvError, match="only 1 of the signal's 3 probes"):
        read(signal, probes=save("Name\tChr\tPosition\nb\t1\t7\n", "a.pfb"))


@pytest.mark.parametrize(
    ("name", "sheet"),
    [
        ("s.csv", "Our samples\nSample ID;Gender;Dad;bmi\nNA;female;007;\n007;Male;NA;21\nlost;F;0;3\n"),
        ("s.csv", "Sample,sample,Sex,sex,father\nx,NA,?,2.0,007\ny,007,?,1.0,0.0\nz,lost,?,,\n"),
        ("s.fam", "f NA 007 0 2 -9\nf\t007  0 0 1 2\nf lost 0 0 0 1\n"),
    ],
)
def test_sheets(save, name, sheet):
    cohort = read(save(CLEAN), samples=save(sheet, name))
    assert cohort.samples[["sample", "sex", "father"]].fillna("?").to_numpy().tolist() == [
        ["007", "M", "?"],
        ["NA", "F", "007"],
        ["Müller", "?", "?"],
    ]
    assert [note.rpartition(": ")[2] for note in cohort.report["notes"]] == ["1 (Müller).", "1 (lost)."]


def test_numbered_parents_that_pandas_wrote_as_floats(save):
    sheet = read_sheet(save("sample,father,mother\n1,,\n2.0,,\n3,1.0,2.0\n", "s.csv"))
    assert sheet.loc[2, ["father", "mother"]].tolist() == ["1", "2.0"]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("who,sex\n007,M\n", ", line 1: no column 'sample'"),
        ("sample,sex\n", ", line 1: no rows"),
        ("sample,sex,sex\n007,M,F\n", ", line 1: two columns"),
        ("sample\n007\nNA\n007\n", ", line 4: sample 007 is listed again"),
        ("sample,sex\n7,M\n", " names none of the samples"),
    ],
)
def test_bad_sheets(save, sheet, message):
    with pytest.raises(GpucnvError, match=f"sheet.csv{message}"):
        read(save(CLEAN), samples=save(sheet, "sheet.csv"))


def test_a_store_as_input(save, tmp_path):
    store = read(save(CLEAN), store=tmp_path / "cohort.zarr", sex_chromosomes="2").path
    cohort = read(store, samples=save("sample,sex\n007,M\n", "sheet.csv"), build="hg19")
    assert cohort.samples["sex"][0] == "M"
    assert [region.kind for region in cohort.regions] == ["autosome", "X"]
    with pytest.raises(GpucnvError, match="already imported. Leave out --signal"):
        read(store, signal="depth")


def test_input_key_follows_files_and_options(save, tmp_path):
    save(CLEAN)
    keys = [input_key(tmp_path), input_key(tmp_path, build="hg19")]
    assert input_key([str(tmp_path)], build=None, one_based=False) == keys[0]
    save(CLEAN + "\n")
    keys += [input_key(tmp_path), input_key(tmp_path, samples=pd.DataFrame({"sample": ["007"]}))]
    assert len(set(keys)) == 4

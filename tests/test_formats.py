"""Every format gives the cohort that was written, and none is misread in silence."""

import gzip
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pysam
import pytest
import vendors
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from vendors import make_truth, save, table

import gpucnv
from gpucnv import GpucnvError, read
from gpucnv.conforming import conform
from gpucnv.formats import streaming, text
from gpucnv.formats.gc import read_gc
from gpucnv.formats.inputs import input_key
from gpucnv.formats.signal import long, spools
from gpucnv.store.arrays import read_array

WRITERS = [*vendors.WITH_BAF, *vendors.RATIOS, *vendors.DEPTHS]
TRUTH = make_truth()
TRUTH.log2.iloc[5, 1] = np.nan


def assert_holds(cohort, truth, depth=False, baf=False):
    names = cohort.samples["sample"].tolist()
    assert sorted(names) == sorted(truth.log2)
    assert cohort.signal_kind == ("depth" if depth else "log2")
    assert cohort.probe_table()["chrom"].str.removeprefix("chr").tolist() == truth.probes["chrom"].tolist()
    assert read_array(cohort.start).tolist() == (truth.probes["pos"] - 1).tolist()
    np.testing.assert_allclose(cohort.signal[:], (truth.depth if depth else truth.log2)[names], atol=1e-5)
    assert (cohort.baf is not None) == baf
    if baf:
        np.testing.assert_allclose(cohort.baf[:], truth.baf[names], atol=1e-6)


def assert_read(writer, options, truth=TRUTH):
    assert_holds(read(**options), truth, writer in vendors.DEPTHS, writer in vendors.WITH_BAF)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize("writer", WRITERS)
def test_each_format_plain_and_from_windows_compressed(tmp_path, writer):
    options = writer(TRUTH, tmp_path)
    assert_read(writer, options)
    mark = b"" if writer is vendors.vcf else b"\xef\xbb\xbf"
    for file in tmp_path.iterdir():
        edit(file, lambda data: gzip.compress(mark + data.replace(b"\r", b"").replace(b"\n", b"\r\n")))
    assert_read(writer, options)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    writer=st.sampled_from(WRITERS),
    seed=st.integers(0, 1000),
    n_probes=st.integers(30, 90),
    n_samples=st.sampled_from([2, 3, 9]),
    block=st.sampled_from([300, 1100, 9000]),
)
def test_block_and_window_sizes_do_not_matter(tmp_path_factory, writer, seed, n_probes, n_samples, block):
    truth = make_truth(n_probes, [f"s{number}" for number in range(n_samples)], seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streaming, "BLOCK_BYTES", (block, block))
        patch.setattr(streaming, "STACKED_FROM_COLUMNS", 2 if seed % 2 else 1000)
        patch.setattr(spools, "WINDOW_VALUES", block // 15)
        patch.setattr(long, "ROWS_AT_ONCE", 50)
        assert_read(writer, writer(truth, tmp_path_factory.mktemp("files")), truth)


def test_controls_unplaced_and_repeated_probes_are_counted(tmp_path):
    vendors.agilent(TRUTH, tmp_path)
    again = b"DATA\t902\t0\tA_2\tchr1:5-64\t1\t0.1\nDATA\t903\t0\tA_2\tchr1:64-5\t1\t0.2\n"
    for file in tmp_path.iterdir():
        edit(file, lambda data: data + again)
    result = gpucnv.run(tmp_path, tmp_path / "out", until="correct")
    dropped = {"control": 1, "no chromosome or position": 1}
    counts = {"read": 64, "used": 62, "dropped": dropped, "repeated_positions": 1, "repeated_names": 1}
    assert result.record["probes"].items() >= counts.items()
    assert result.record["input"] == {"formats": {"Agilent Feature Extraction": 3}, "signal": "log10"}
    assert result.record["genome"] == {"build": "hg19", "chromosomes": {"chrX": "X"}}


def test_a_dye_swap_and_a_stated_build(tmp_path):
    vendors.agilent(TRUTH, tmp_path)
    assert_holds(read(tmp_path, invert=True), TRUTH._replace(log2=-TRUTH.log2))
    with pytest.raises(GpucnvError, match="is on hg19, but --build is hg38"):
        read(tmp_path, build="hg38")
    edit(tmp_path / "NA.txt", lambda data: data.replace(b"hg19:GRCh37", b"hg18:NCBI36"))
    with pytest.raises(GpucnvError, match="007.txt is on hg19, but .*NA.txt is on hg18"):
        read(tmp_path)


def without_lines(count):
    return lambda data: b"".join(data.splitlines(keepends=True)[:-count])


CUTS = [
    (vendors.final_report, "FinalReport.txt", without_lines(1), "stops at probe 59 of 60 in sample Müller"),
    (vendors.final_report, "FinalReport.txt", without_lines(60), "counts 3 samples, but there are 2"),
    (vendors.final_report, "FinalReport.txt", without_lines(130), "counts 3 samples, but there are 1"),
    (vendors.final_report, "FinalReport.txt", lambda data: data[:-14], "expected 7 cells"),
    (vendors.report_by_snp, "FinalReport.txt", without_lines(4), "stops at probe 59 of 59"),
    (vendors.reports_without_a_sample_column, "NA.txt", without_lines(31), "only 29 of the cohort's 60"),
    (
        vendors.reports_without_a_sample_column,
        "NA.txt",
        lambda data: without_lines(3)(data)[:-1],
        "57 of its 60",
    ),
    (vendors.geo, "series_matrix.txt", without_lines(5), "lacks the line !series_matrix_table_end"),
    (vendors.biobank, "ukb_l2r_chr2_v2.txt", without_lines(1), "has 19 rows, but .*bim has 20"),
    (vendors.biobank, "ukb.fam", without_lines(1), "3 columns, but .*fam lists 2"),
    (vendors.vcf, "signal.vcf", lambda data: data[:-2], "is cut off"),
    (vendors.vcf, "signal.vcf", lambda data: gzip.compress(data)[:-40], "is cut off"),
    (vendors.vcf, "signal.vcf", lambda data: data[:-30] + b"\n", "record 60 cannot be read"),
    (vendors.penncnv_list_and_bim, "list", lambda data: data + b"lost.txt\n", "line 4: there is no file"),
]


@pytest.mark.parametrize(("writer", "name", "cut", "message"), CUTS)
def test_a_cut_off_file_is_refused(tmp_path, writer, name, cut, message):
    options = writer(TRUTH, tmp_path)
    edit(tmp_path / name, cut)
    with pytest.raises(GpucnvError, match=message):
        read(**options)


def test_a_trimmed_report_is_ordinary_and_its_holes_are_counted(tmp_path):
    rows = vendors.long_rows(TRUTH).query("Chr == '1'")
    assert read(save(tmp_path, "a.txt", vendors.report_header(9999, 3) + table(rows))).report["notes"] == []
    cohort = read(save(tmp_path, "a.txt", vendors.report_header(9999, 3) + table(rows.iloc[2:])))
    assert cohort.report["probes"]["values_without_a_row"] == 2
    assert np.isnan(cohort.signal[:]).sum(axis=0).tolist() == [2, 1, 0]


ROWS = vendors.long_rows(TRUTH)
HEAD = vendors.report_header(60, 1)
WIDE = TRUTH.probes.join(TRUTH.log2)
REFUSED = {
    "two rows for one probe in sample 007": table(ROWS.replace({"Sample ID": {"Müller": "007"}})),
    "two rows for one probe in sample NA": table(ROWS.replace({"Sample ID": {"Müller": "NA"}})),
    "several scans under one name": HEAD + table(ROWS.drop(columns="Sample ID")),
    "line 2: no sample name": table(ROWS.replace({"Sample ID": {"007": ""}})),
    "no Log R Ratio": HEAD + "\ta\tb\nrs1\tAA\tAB\nrs2\tBB\tAB\n",
    "most samples lack most probes": table(ROWS.assign(**{"Sample ID": np.arange(180) % 7})[:50]),
    "Give it with --calls": "ID\tchrom\tloc.start\tloc.end\tnum.mark\tseg.mean\na\t1\t5\t9\t3\t0.1\n",
    "cannot tell what the values are": table(ROWS.assign(**{"Log R Ratio": 1 + np.arange(180) / 999})),
    "sample column 3 is never negative": table(pd.concat([WIDE] * 2).assign(Müller=lambda t: 2 ** t["007"])),
    "sample column 4 looks like B allele": table(WIDE.join(TRUTH.baf.add_prefix("BAF_"))),
    "no header to name its samples": table(pd.DataFrame(vendors.bins(TRUTH)).join(TRUTH.depth), header=False),
    "give its .bim with --probes": table(TRUTH.log2, header=False),
    "there is no file 'lost.txt'": "lost.txt\nsignal.txt\n",
    "no byte-order mark": "\ufeff" + vendors.vcf_text(TRUTH),
    "no FORMAT field LRR": vendors.vcf_text(TRUTH).replace("LRR", "GQ"),
    "no values in GEO's table": '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\n!series_matrix_table_end\n',
    "over 1,000,000 columns": "probe\t" + "a\t" * 1_000_000 + "\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_would_be_misread_is_refused(tmp_path, message):
    with pytest.raises(GpucnvError, match=message):
        read(save(tmp_path, "signal.txt", REFUSED[message]))


BINS = pd.DataFrame(vendors.bins(TRUTH))
BYSTANDERS = {
    "targets.bed": table(BINS.assign(number=range(60)), header=False),
    "gc.bed": table(BINS.assign(gc=0.41), header=False),
    "ages.tsv": table({"ID": [*TRUTH.depth, "absent"], "age": 40, "bmi": 22.5}),
    "qc.csv": table(pd.DataFrame({"SD LRR": 0.2}, list(TRUTH.depth)), sep=",", index=True),
}


@pytest.mark.parametrize("name", BYSTANDERS)
def test_other_tables_of_numbers_in_a_folder_are_not_samples(tmp_path, name):
    save(tmp_path, "depth.tsv", table(BINS.join(TRUTH.depth)))
    save(tmp_path, name, BYSTANDERS[name])
    cohort = read(tmp_path)
    assert_holds(cohort, TRUTH, depth=True)
    assert name in cohort.report["notes"][0]


def test_an_unreadable_file_in_a_folder_names_the_way_round_it(tmp_path):
    vendors.nimblegen(TRUTH, tmp_path)
    save(tmp_path, "keep.txt", "1001\n1002\n")
    with pytest.raises(GpucnvError, match="keep.txt.*name the signal files, not their folder"):
        read(tmp_path)


@pytest.mark.parametrize("suffix", ["", ".B Allele Freq"])
def test_a_baf_table_is_found_beside_a_named_format(tmp_path, suffix):
    save(tmp_path, "a.txt", table(TRUTH.probes.join(TRUTH.log2.add_suffix(".Log R Ratio"))))
    save(tmp_path, "b.txt", table(TRUTH.probes.join(TRUTH.baf.add_suffix(suffix))))
    assert_holds(read(tmp_path / "a.txt", baf=tmp_path / "b.txt"), TRUTH, baf=True)
    assert_holds(read(tmp_path), TRUTH, baf=True)


@pytest.mark.parametrize("headings", [["X"], ["...1"], ["Unnamed: 0"], ["", "X.1", "X"]])
def test_row_numbers_that_were_saved_again_are_no_sample(tmp_path, headings):
    numbers = pd.DataFrame(dict.fromkeys(headings, range(1, 61)))
    assert_holds(
        read(save(tmp_path, "a.tsv", table(numbers.join(BINS).join(TRUTH.depth)))), TRUTH, depth=True
    )


def test_a_sample_may_be_named_x():
    rows = TRUTH.log2.set_axis(TRUTH.probes["probe"].tolist()).set_axis(list("XYZ"), axis=1)
    assert read(rows, probes=TRUTH.probes).samples["sample"].tolist() == list("XYZ")


@pytest.mark.parametrize("names", [{}, {"var_name": "IID", "value_name": "LogR"}])
def test_a_melted_table_keeps_its_samples_apart(names):
    assert_holds(read(WIDE.melt(list(TRUTH.probes), **names)), TRUTH)


@pytest.mark.parametrize("heading", ["Log2Ratio ({}.CYCHP)", "Log2Ratio..{}.CYCHP."])
def test_affymetrix_headings_name_their_samples(heading):
    ratios = TRUTH.log2.rename(columns=heading.format)
    probes = TRUTH.probes.rename(columns={"probe": "ProbeSetName"})
    assert_holds(read(probes.join(ratios).join(ratios.add_prefix("Weighted"))), TRUTH)


@pytest.mark.parametrize("order", [["sample", "pos"], ["pos", "sample"]])
@pytest.mark.parametrize("names", [".", [f"gene{number // 7}" for number in range(60)]])
def test_probes_of_a_long_table_may_share_a_name(order, names):
    rows = WIDE.assign(probe=names).melt(list(TRUTH.probes), var_name="sample")
    assert_holds(read(rows.sort_values(order, ignore_index=True)), TRUTH)


def test_row_names_are_not_the_probes_of_a_long_table(tmp_path):
    rows = save(tmp_path, "a.tsv", table(ROWS[["Sample ID", "Log R Ratio"]], index=True))
    with pytest.raises(GpucnvError, match="needs a column 'probe'"):
        read(rows, probes=TRUTH.probes)


def test_a_bedgraph_that_begins_like_mosdepths_can_be_declared_log2(tmp_path):
    truth = make_truth(200, ["a"])
    truth.log2["a"] = truth.log2["a"].round(2).mask(truth.log2.index < 60, 0)
    rows = pd.DataFrame(vendors.bins(truth)).join(truth.log2)
    path = save(tmp_path, "a.bedgraph", table(rows, header=False, float_format="%.2f"))
    with pytest.raises(GpucnvError, match="Give --signal log2"):
        read(path)
    assert_holds(read(path, signal="log2"), truth)


@pytest.mark.parametrize("heading", ["mean", "Mean LRR", "Median.Log.R.Ratio"])
@pytest.mark.parametrize("suffix", ["", ".Log R Ratio"])
def test_an_average_of_the_samples_is_not_one_of_them(heading, suffix):
    rows = TRUTH.probes.join(TRUTH.log2.add_suffix(suffix))
    assert_holds(read(rows.assign(**{heading: TRUTH.log2.mean(axis=1)})), TRUTH)


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_LINE_BYTES", 50_000)
    with pytest.raises(GpucnvError, match="line 2: over 64 MiB long"):
        read(save(tmp_path, "signal.txt", "chrom\tpos\ts\n" + "1" * 60_000 + "\n"))


def test_the_base_of_geos_logarithms_is_not_guessed(tmp_path):
    options = vendors.geo(TRUTH, tmp_path, "lowess")
    with pytest.raises(GpucnvError, match="--signal log2 or log10"):
        read(**options)
    assert_holds(read(**options, signal="log10"), TRUTH)


def test_depth_is_not_taken_for_log2_even_on_request(tmp_path):
    with pytest.raises(GpucnvError, match="Give --signal depth"):
        read(**vendors.deeptools(TRUTH, tmp_path), signal="log2")


def test_the_order_of_a_biobank_matrix_is_its_fams_and_never_a_sheets(tmp_path):
    vendors.biobank(TRUTH, tmp_path)
    assert read(tmp_path).samples["batch"].tolist() == ["Batch_b001"] * 3
    assert_holds(read(tmp_path, samples=pd.DataFrame({"sample": list(TRUTH.log2)[::-1]})), TRUTH, baf=True)
    matrices = sorted(tmp_path.glob("*l2r*"))
    assert_holds(read(matrices, probes=save(tmp_path, "all", vendors.bim(TRUTH.probes))), TRUTH)
    key = input_key(matrices)
    edit(tmp_path / "ukb.fam", lambda data: data.replace(b"007", b"8"))
    assert input_key(matrices) != key


def test_repeated_names_do_not_join_files_by_row(tmp_path):
    rows = WIDE.assign(probe="gene")
    files = [
        save(tmp_path, "a.tsv", table(rows.iloc[:, :4])),
        save(tmp_path, "b.tsv", table(rows.drop(columns="007")[1:])),
    ]
    expected = TRUTH.log2.copy()
    expected.iloc[0, 1:] = np.nan
    assert_holds(read(files), TRUTH._replace(log2=expected))


@pytest.mark.parametrize(
    ("reach", "options", "outcome"),
    [
        ({23: 155}, {}, ["autosome", "X"]),
        ({23: 62, 24: 42, 25: 45, 26: 44}, {}, "ends at 62 Mb, like an autosome"),
        ({23: 62, 24: 42}, {"sex_chromosomes": "none"}, ["autosome"]),
        ({23: 52, 29: 51}, {}, ["autosome"]),
        ({24: 155, 25: 28}, {"build": "hg19"}, "--sex-chromosomes 24,25"),
    ],
)
def test_23_is_x_only_in_humans(reach, options, outcome):
    reach = dict(zip(range(1, 23), np.linspace(249, 51, 22).round(), strict=True)) | reach
    rows = pd.DataFrame({"chrom": list(reach), "pos": np.array(list(reach.values())) * 1e6, "s": -0.1})
    if isinstance(outcome, str):
        with pytest.raises(GpucnvError, match=outcome):
            read(rows, **options)
    else:
        assert [region.kind for region in read(rows, **options).regions] == outcome


def test_a_model_and_a_gc_table_may_number_the_x_that_a_cohort_names(tmp_path):
    places = {"pos": [5, 5], "signal": "log2", "build": "hg19"}
    named, numbered = (gpucnv.from_arrays([-0.25, 0.5], chrom=["1", x], **places) for x in ("X", "23"))
    for ours, theirs in ((named, numbered), (numbered, named)):
        model = SimpleNamespace(
            ruler=theirs, signal_kind="log2", regions=theirs.regions, identity="0", path="m"
        )
        assert conform(ours, model, "The signal", tmp_path).signal[:, 0].tolist() == [-0.25, 0.5]
        gc = save(tmp_path, "gc.tsv", table({"chrom": theirs.names, "pos": 5, "gc": [40, 50]}))
        assert read_gc(gc, ours).tolist() == [40, 50]


def test_bcf_and_the_missing_extra(tmp_path, monkeypatch):
    source = pysam.VariantFile(vendors.vcf(TRUTH, tmp_path)["inputs"])
    with source, pysam.VariantFile(tmp_path / "a.bcf", "wb", header=source.header) as target:
        list(map(target.write, source))
    assert_holds(read(tmp_path / "a.bcf"), TRUTH, baf=True)
    assert read(tmp_path / "a.bcf").build == "hg19"
    edit(tmp_path / "a.bcf", lambda data: data[:-28])
    with pytest.raises(GpucnvError, match="is cut off"):
        read(tmp_path / "a.bcf")
    monkeypatch.setitem(sys.modules, "cyvcf2", None)
    with pytest.raises(GpucnvError, match="extra 'vcf'"):
        read(tmp_path / "signal.vcf")


def test_more_files_than_may_be_open(tmp_path):
    resource = pytest.importorskip("resource")
    truth = make_truth(30, [f"s{number}" for number in range(300)])
    options, limits = (
        vendors.penncnv_list_and_bim(truth, tmp_path),
        resource.getrlimit(resource.RLIMIT_NOFILE),
    )
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        assert_holds(read(**options), truth, baf=True)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def vcf_zarr():
    contig, names = pd.factorize(TRUTH.probes["chrom"])
    variables = {
        "call_LRR": (("variants", "samples"), TRUTH.log2),
        "call_BAF": (("variants", "samples", "FORMAT_BAF_dim"), TRUTH.baf.to_numpy()[..., None]),
        "variant_contig": ("variants", contig),
        "variant_position": ("variants", TRUTH.probes["pos"].to_numpy()),
        "variant_id": ("variants", np.full(60, ".", object)),
        "contig_id": ("contigs", names.to_numpy(object)),
        "sample_id": ("samples", TRUTH.log2.columns.to_numpy(object)),
    }
    return xarray.Dataset(variables)


def data_array():
    places = {name: ("probe", column.to_numpy()) for name, column in TRUTH.probes.items()}
    return xarray.DataArray(
        TRUTH.log2.T, dims=("sample", "probe"), coords=places | {"sample": list(TRUTH.log2)}
    )


OBJECTS = {
    "wide": (lambda: {"inputs": WIDE[::-1].astype({"chrom": "category", "NA": "Float64"})}, False),
    "indexed": (lambda: {"inputs": WIDE.set_index(["chrom", "pos"]).astype(str)}, False),
    "long": (lambda: {"inputs": ROWS}, True),
    "with map and BAF": (
        lambda: {
            "inputs": TRUTH.log2.set_axis(TRUTH.probes["probe"].tolist()),
            "probes": TRUTH.probes[::-1],
            "baf": TRUTH.baf.set_axis(TRUTH.probes["probe"]).iloc[::-1, ::-1],
        },
        True,
    ),
    "DataArray": (lambda: {"inputs": data_array()[:, ::-1]}, False),
    "Dataset": (lambda: {"inputs": vcf_zarr()}, True),
}


@pytest.mark.parametrize("name", OBJECTS)
def test_objects(name):
    options, has_baf = OBJECTS[name]
    assert_holds(read(**options()), TRUTH, baf=has_baf)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("version", [2, 3])
def test_vcf_zarr_and_a_cohort_store_through_xarray(tmp_path, version):
    vcf_zarr().to_zarr(tmp_path / "a.vcz", zarr_format=version)
    cohort = gpucnv.run(tmp_path / "a.vcz", tmp_path / "out", until="correct").cohort()
    assert_holds(cohort, TRUTH, baf=True)
    assert_holds(read(xarray.open_zarr(cohort.path, consolidated=False)), TRUTH, baf=True)


def test_objects_are_held_to_the_rules_of_files(tmp_path):
    assert_holds(gpucnv.run(WIDE, tmp_path, until="correct").cohort(), TRUTH)
    for data, message in [
        (
            WIDE.astype({"NA": object}).replace({"NA": {TRUTH.log2["NA"][7]: "high"}}),
            "row 7: 'high' in column 'NA'",
        ),
        (2 ** data_array(), "--signal"),
        (WIDE.drop(columns="pos"), "no column 'pos'"),
        (data_array().assign_coords(sample=list("aab")), "sample name a is repeated"),
        (TRUTH.log2.to_numpy(), "from_arrays"),
    ]:
        with pytest.raises(GpucnvError, match=message):
            read(data)


def test_pandas_arguments_of_from_arrays_are_matched_by_label():
    places = {name: TRUTH.probes[name][::-1] for name in ("chrom", "pos")}
    assert_holds(gpucnv.from_arrays(TRUTH.log2, baf=TRUTH.baf.iloc[::-1, ::-1], **places), TRUTH, baf=True)
    with pytest.raises(GpucnvError, match="same labels"):
        gpucnv.from_arrays(TRUTH.log2, baf=TRUTH.baf.add_prefix("x"), **places)


def test_baf_alone_is_named_as_such():
    baf = np.random.default_rng(0).choice([0.01, 0.5, 0.99], (300, 2))
    with pytest.raises(gpucnv.GpucnvError, match="Give it with --baf"):
        gpucnv.read(pd.DataFrame({"chrom": "1", "pos": range(1, 301), "a": baf[:, 0], "b": baf[:, 1]}))

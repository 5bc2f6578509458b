import gc
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray

from gpucnv.errors import GpucnvError
from gpucnv.store.arrays import read_array, tile_shape
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort, CohortWriter
from gpucnv.store.device import choose_device

PROBES = pd.DataFrame(
    {
        "probe": list("abcdefg"),
        "chrom": ["chr1", "chr1", "chr1", "chr2", "chrX", "chrX", "chrY"],
        "start": [0, 10, 20, 5, 70_000, 5_000_000, 20_000],
        "end": [15, 11, 21, 6, 70_001, 5_000_001, 20_001],
    }
)
SAMPLES = pd.DataFrame({"sample": ["007", "NA"], "sex": [1, None], "father": ["0", "007"], "age": [1.5, 40]})
SIGNAL = np.arange(14, dtype=np.float32).reshape(7, 2)
EVERYTHING = slice(None), slice(None)


def write(path, signal=SIGNAL, samples=SAMPLES, **options):
    writer = CohortWriter(path, PROBES, samples, **options)
    writer.write(*EVERYTHING, signal)
    return writer.finish()


@pytest.fixture
def cohort(tmp_path):
    return write(tmp_path / "cohort.zarr", build="hg19")


@pytest.mark.parametrize(
    ("shape", "tile"),
    [
        ((10, 3), (4096, 3)),
        ((550_000, 200), (4096, 200)),
        ((26_574, 270), (8192, 144)),
        ((42e6, 40), (32768, 40)),
        ((7e5, 1e5), (4096, 256)),
    ],
)
def test_tiles(shape, tile):
    assert tile_shape(*shape) == tile


def test_round_trip_through_pickle(cohort):
    cohort = pickle.loads(pickle.dumps(cohort))
    np.testing.assert_array_equal(read_array(cohort.signal, (np.array([1, 4]), slice(1, 2))), [[3], [9]])
    assert read_array(cohort.probe_names).tolist() == list("abcdefg")
    assert cohort.contigs == (("chr1", 0, 3), ("chr2", 3, 4), ("chrX", 4, 6), ("chrY", 6, 7))
    assert cohort.samples.fillna("?").to_dict("list") == {
        "sample": ["007", "NA"],
        "sex": ["M", "?"],
        "father": ["?", "007"],
        "age": ["1.5", "40.0"],
        "mother": ["?", "?"],
    }


def test_a_build_cuts_out_the_pars(cohort):
    assert cohort.regions == ((0, 4, "autosome"), (4, 5, "PAR"), (5, 6, "X"), (6, 7, "PAR"))
    assert cohort.with_genome(None, None).regions == ((0, 4, "autosome"), (4, 6, "X"), (6, 7, "Y"))


def test_rows_of_an_interval(cohort):
    assert cohort.rows("1") == slice(0, 3)
    assert cohort.rows("1", 12, 20) == slice(0, 1)
    assert cohort.rows("chr1", 15, 21) == slice(2, 3)
    assert cohort.rows("X", 0, 70_000) == slice(4, 4)
    with pytest.raises(GpucnvError, match="no probes on chromosome 3"):
        cohort.rows("3", 0, 1)


def test_xarray_reads_it(cohort):
    dataset = xarray.open_zarr(cohort.path, consolidated=False)
    np.testing.assert_array_equal(dataset["signal"].sel(sample="NA"), SIGNAL[:, 1])
    np.testing.assert_array_equal(dataset["start"], PROBES["start"])


def test_it_is_read_only(cohort):
    with pytest.raises(ValueError, match="read-only"):
        cohort.signal[0, 0] = 1


def test_fingerprint_follows_the_content(cohort):
    assert write(None, build="hg19").fingerprint == cohort.fingerprint
    changed = [
        write(None),
        write(None, SIGNAL + np.eye(7, 2), build="hg19"),
        write(None, build="hg19", signal_kind="depth"),
        cohort.with_sheet(SAMPLES.assign(sex="F")),
    ]
    assert len({cohort.fingerprint, *(other.fingerprint for other in changed)}) == 5


def test_another_sheet_leaves_the_store_alone(cohort):
    view = cohort.with_sheet(pd.DataFrame({"sample": ["other", "NA"], "sex": ["M", "female"]}))
    assert view.samples["sex"].fillna("?").tolist() == ["?", "F"]
    assert len(view.report["notes"]) == 2
    assert Cohort.open(cohort.path).fingerprint == cohort.fingerprint


def test_values_that_are_all_missing_are_not_a_missing_chunk():
    cohort = write(None, SIGNAL * np.nan)
    assert np.isnan(read_array(cohort.signal)).all()


@pytest.mark.parametrize("name", ["signal", "start", "probe_names"])
@pytest.mark.parametrize("damage", ["deleted", "emptied", "cut", "flipped"])
def test_a_damaged_chunk_is_an_error(cohort, name, damage):
    array = getattr(cohort, name)
    chunk = cohort.path.joinpath(array.path, "c", *["0"] * array.ndim)
    content = chunk.read_bytes()
    chunk.unlink()
    if damage != "deleted":
        flipped = bytes([content[0] ^ 1]) + content[1:]
        chunk.write_bytes({"emptied": b"", "cut": content[:-9], "flipped": flipped}[damage])
    with pytest.raises(GpucnvError, match=f"{array.path} is damaged"):
        read_array(array)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer gpucnv"),
        ({"finished": False}, "unfinished"),
        ({"format": "x"}, "not a gpucnv"),
    ],
)
def test_stores_that_cannot_be_opened(cohort, change, message):
    metadata = json.loads((cohort.path / "zarr.json").read_text())
    metadata["attributes"] |= change
    (cohort.path / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(GpucnvError, match=message):
        Cohort.open(cohort.path)


def test_only_a_cohort_store_is_replaced(cohort, tmp_path):
    np.testing.assert_array_equal(read_array(write(cohort.path, -SIGNAL).signal), -SIGNAL)
    (tmp_path / "thesis.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "thesis.txt"):
        with pytest.raises(GpucnvError, match="not replaced"):
            write(path)
    assert (tmp_path / "thesis.txt").read_text() == "mine"


def test_an_abandoned_writer_leaves_the_old_store_and_nothing_else(cohort, tmp_path):
    CohortWriter(cohort.path, PROBES, SAMPLES).write(*EVERYTHING, -SIGNAL)
    gc.collect()
    np.testing.assert_array_equal(read_array(Cohort.open(cohort.path).signal), SIGNAL)
    assert list(tmp_path.iterdir()) == [cohort.path]


def test_the_next_import_clears_what_a_killed_one_left(tmp_path):
    alive = CohortWriter(tmp_path / "a.zarr", PROBES, SAMPLES)
    (staging,) = tmp_path.iterdir()
    shutil.copytree(staging, tmp_path / ".a.zarr.partial-killed")  # The same files, and no lock.
    (mine := tmp_path / ".a.zarr.partial-mine").mkdir()
    assert {write(tmp_path / "a.zarr").path, staging, mine} == set(tmp_path.iterdir())
    alive.write(*EVERYTHING, -SIGNAL)
    np.testing.assert_array_equal(read_array(alive.finish().signal), -SIGNAL)


def test_other_gc_content_is_another_cohort():
    writers = [CohortWriter(None, PROBES.assign(gc=share), SAMPLES) for share in (0.4, 0.5)]
    for writer in writers:
        writer.write(*EVERYTHING, SIGNAL)
    assert len({writer.finish().fingerprint for writer in writers}) == 2


def test_a_temporary_store_lives_as_long_as_any_view():
    view = write(None).with_sheet(SAMPLES)
    gc.collect()
    path = view.path
    assert path.exists()
    del view
    gc.collect()
    assert not path.exists()


def test_steps_whose_labels_begin_alike_have_their_own_folders(tmp_path):
    runner = Runner(tmp_path, choose_device("cpu"))
    assert runner.step("Scanning", 1).folder == runner.step("Scanning", 1).folder
    assert runner.step("Scanning", 1).folder != runner.step("Scanning for long events", 1).folder

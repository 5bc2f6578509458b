"""However a cohort is cut up, ordered or interrupted, the answer is the same."""

import errno
import os
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import gpucnv
from gpucnv import pipeline
from gpucnv.methods.joint.genotyping import Genotyper
from gpucnv.methods.joint.scanning import Scanner
from gpucnv.store import arrays, blocks, layout
from gpucnv.store.arrays import read_array

EXACT = ["sample", "chrom", "start", "end", "cn", "probes"]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return gpucnv.simulate(tmp_path_factory.mktemp("simulation"), probes=20_000, samples=32, seed=3).cohort


@pytest.fixture(scope="module")
def reference(cohort, tmp_path_factory):
    return gpucnv.run(cohort, tmp_path_factory.mktemp("reference"))


def copy_of(cohort, order):
    chrom = np.repeat(
        [contig.name for contig in cohort.contigs], [stop - first for _, first, stop in cohort.contigs]
    )
    sheet = cohort.samples.iloc[order]
    return gpucnv.from_arrays(
        read_array(cohort.signal)[:, order],
        chrom=chrom,
        pos=read_array(cohort.end),
        gc=cohort.gc[:],
        baf=cohort.baf[:][:, order],
        samples=sheet,
    )


def assert_same_calls(result, reference):
    found, expected = (each.calls.sort_values(EXACT, ignore_index=True) for each in (result, reference))
    assert len(expected) > 50
    pd.testing.assert_frame_equal(found[EXACT], expected[EXACT])
    np.testing.assert_allclose(
        found[["log2", "quality"]], expected[["log2", "quality"]], rtol=0.02, atol=0.02
    )


def test_sample_order(cohort, reference, tmp_path):
    assert_same_calls(
        gpucnv.run(copy_of(cohort, np.random.default_rng(0).permutation(32)), tmp_path), reference
    )


def test_small_chunks_and_blocks(cohort, reference, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "TILE_VALUES", 1)
    monkeypatch.setattr(arrays, "MAX_TILE_SAMPLES", 16)
    monkeypatch.setattr(layout, "_BLOCK_VALUES", 1)
    copy = copy_of(cohort, np.arange(32))
    assert copy.signal.chunks == (4096, 16)
    assert_same_calls(gpucnv.run(copy, tmp_path), reference)


def test_the_tall_tiles_of_a_gpu(cohort, reference, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "tile_height", lambda *_: 1 << 16)
    assert_same_calls(gpucnv.run(cohort, tmp_path), reference)


def test_an_interrupted_run_resumes_to_identical_tables(cohort, reference, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Genotyper, "__call__", interrupt)
        gpucnv.run(cohort, tmp_path)
    monkeypatch.setattr(Scanner, "looks", interrupt)
    resumed = gpucnv.run(cohort, tmp_path)
    pd.testing.assert_frame_equal(resumed.calls, reference.calls, check_exact=True)


def test_blocks_that_were_cut_short_are_done_again(cohort, reference, tmp_path):
    out = shutil.copytree(reference.path, tmp_path / "out")
    for file in out.glob("work/steps/*/0.npz"):
        file.write_bytes(file.read_bytes()[:-10])
    pd.testing.assert_frame_equal(gpucnv.run(cohort, out).calls, reference.calls, check_exact=True)


@pytest.mark.parametrize(
    "files", ["correcting-*/*/noise/c/0", "correcting-*/*/noise/zarr.json", "genotyping-*/0.npz"]
)
def test_a_damaged_cache_is_named(cohort, reference, tmp_path, files):
    out = shutil.copytree(reference.path, tmp_path / "out")
    for file in out.glob(f"work/steps/{files}"):
        file.write_bytes(bytes(200) + file.read_bytes()[200:])
    with pytest.raises(gpucnv.GpucnvError, match="is damaged.*Delete the cache .*work and run again"):
        gpucnv.run(cohort, out)


def test_a_full_disk_is_named_and_what_it_left_is_cleared(cohort, reference, tmp_path, monkeypatch):
    def full(file, content):
        (file.parent / "chunk.partial").touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    out = shutil.copytree(reference.path, tmp_path / "out")
    next(out.glob("work/steps/genotyping-*/0.npz")).unlink()
    with monkeypatch.context() as patch, pytest.raises(gpucnv.GpucnvError, match="out: No space.*Make room"):
        patch.setattr(blocks, "write_file", full)
        gpucnv.run(cohort, out)
    pd.testing.assert_frame_equal(gpucnv.run(cohort, out).calls, reference.calls, check_exact=True)
    assert not list(out.rglob("*.partial"))


def test_other_parameters_reuse_nothing_stale(cohort, reference, tmp_path):
    plain = gpucnv.run(cohort, tmp_path, waves=gpucnv.methods.CohortWaves(factors=0))
    assert plain.samples["noise"].mean() > reference.samples["noise"].mean()
    pd.testing.assert_frame_equal(gpucnv.run(cohort, tmp_path).calls, reference.calls, check_exact=True)


def test_every_blocks_work_can_be_sent_to_another_process(cohort, reference, tmp_path, monkeypatch):
    map_blocks = blocks.Runner.map_blocks

    def through_pickle(runner, function, tasks, step):
        return map_blocks(runner, *pickle.loads(pickle.dumps((function, tasks))), step)

    monkeypatch.setattr(blocks.Runner, "map_blocks", through_pickle)
    pd.testing.assert_frame_equal(gpucnv.run(cohort, tmp_path).calls, reference.calls, check_exact=True)

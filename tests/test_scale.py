"""What keeps a large cohort within its memory, its disk and its time."""

import shutil
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from planted import Planted

import gpucnv
from gpucnv.methods import cnvmix
from gpucnv.methods.joint import groups
from gpucnv.methods.joint.genotyping import Genotyping
from gpucnv.store import memory, threads
from gpucnv.store.device import tile_height

RARE = [(3, 200, 215, 1), (4, 200, 215, 0), (40, 700, 720, 3), (77, 1800, 1812, 1), (90, 1700, 2100, 3)]
COMMON = [(sample, 2500, 2510, 1) for sample in range(10, 40)]
MISSING = 60


@pytest.fixture(scope="module")
def planted():
    planted = Planted(samples=96)
    for sample, first, stop, cn in RARE + COMMON:
        planted.plant(first, stop, sample, cn)
    planted.signal[190:225, MISSING] = np.nan
    return planted


@pytest.fixture(scope="module")
def whole(planted, tmp_path_factory):
    return planted.run(tmp_path_factory.mktemp("whole"))


@pytest.fixture
def sizes(monkeypatch):
    """Treats the cohort as large, and has the number of samples that each candidate was genotyped in."""
    for name, value in {"LARGE_COHORT": 0, "_LEAST_COMPANY": 32, "_BACKGROUND": 24}.items():
        monkeypatch.setattr(groups, name, value)
    sizes, genotype = {}, Genotyping.__call__

    def recording(self, task):
        sizes.update({first: len(each.samples) for _, each in task for first in each.ends[:, 0].tolist()})
        return genotype(self, task)

    monkeypatch.setattr(Genotyping, "__call__", recording)
    return sizes


def qualities(result):
    return np.concatenate([block.quality for block in result.stored_genotypes().blocks()])


def test_rare_loci_need_only_a_company_of_the_samples(planted, whole, sizes, tmp_path):
    result = planted.run(tmp_path)
    assert (sizes[200], sizes[700], sizes[2500]) == (32, 32, 96)
    planted.assert_calls(result, RARE + COMMON)
    pd.testing.assert_frame_equal(result.genotypes(), whole.genotypes())
    assert result.genotypes().iloc[0].isna().tolist() == [sample == MISSING for sample in range(96)]
    np.testing.assert_allclose(result.calls["quality"], whole.calls["quality"], rtol=0.25)
    assert qualities(result)[0, MISSING] == 0
    assert np.median(qualities(result), axis=1) == pytest.approx(np.median(qualities(whole), axis=1), abs=25)


def test_new_samples_are_screened_too(planted, whole, sizes, monkeypatch, tmp_path):
    monkeypatch.setattr("gpucnv.methods.reuse.calling.RARE_SHARE", 0.1)
    result = gpucnv.run(planted.cohort(), tmp_path, model=whole)
    assert set(sizes.values()) == {32, 96}
    pd.testing.assert_frame_equal(result.genotypes(), whole.genotypes())


@pytest.mark.parametrize(
    ("limit", "expected"), [("1G", 1), (None, 5), ("1.5 GiB", 3), ("64g", 8), (3 << 30, 8)]
)
def test_memory_decides_how_many_blocks_are_worked_on(limit, expected, monkeypatch):
    monkeypatch.setattr(threads, "usable_cores", lambda: 16)
    with memory.limited(limit):
        assert threads.thread_count() == expected


def test_the_limit_changes_no_result(planted, whole, tmp_path):
    result = gpucnv.run(planted.cohort(), tmp_path, memory="1G")
    pd.testing.assert_frame_equal(result.calls, whole.calls, check_exact=True)


@pytest.mark.parametrize("limit", ["2", 2, "lots", "-1G", "", "2 K", True])
def test_a_size_needs_its_unit(planted, limit, tmp_path):
    with pytest.raises(gpucnv.GpucnvError, match="Give a size with its unit"):
        gpucnv.run(planted.cohort(), tmp_path / "out", memory=limit)
    assert not (tmp_path / "out").exists()


def test_a_run_that_cannot_fit_says_so_before_its_first_step(planted, tmp_path, monkeypatch):
    cohort, usage = planted.cohort(), namedtuple("usage", "free")
    with pytest.raises(gpucnv.GpucnvError, match="3,000 probes × 96 samples.*take 500 MiB. Give --memory 1G"):
        gpucnv.run(cohort, tmp_path, memory="500M")
    with monkeypatch.context() as patch, pytest.raises(gpucnv.GpucnvError, match="machine has 512 MiB"):
        patch.setattr(memory, "_installed", lambda: 1 << 29)
        gpucnv.run(cohort, tmp_path, memory="64G")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage(1 << 20))
    with pytest.raises(gpucnv.GpucnvError, match="run needs at least 3 MiB on the disk of .*1 MiB free"):
        gpucnv.run(cohort, tmp_path)
    with pytest.raises(gpucnv.GpucnvError, match="store needs at least 2 MiB"):
        planted.cohort()
    assert not list(tmp_path.glob("work/steps/*"))


def test_a_resumed_run_needs_no_room_for_what_it_has(planted, whole, tmp_path, monkeypatch):
    cohort, out = planted.cohort(), shutil.copytree(whole.path, tmp_path / "out")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("usage", "free")(1 << 20))
    assert len(gpucnv.run(cohort, out).calls) == len(whole.calls)


def test_too_many_calls_for_the_limit_are_refused_once_counted(whole, tmp_path, monkeypatch):
    monkeypatch.setattr("gpucnv.job._CALL_BYTES", 1 << 26)
    with pytest.raises(gpucnv.GpucnvError, match="With 35 calls, .* Give --memory 4G"):
        gpucnv.run(calls=whole, out=tmp_path)


def test_cnvmix_leaves_out_a_matrix_too_large_for_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(cnvmix, "_MOST_MATRIX_CELLS", 100)
    result = Planted(samples=32).plant(100, 110, slice(8), 1).call(tmp_path, caller="cnvmix")
    assert list(result.tables) == ["cnvmix.clones"] and len(result.calls) == 8
    assert "cnvmix.matrix.tsv was not written" in result.record["notes"][-1]


@pytest.mark.parametrize(
    ("gibibytes", "samples", "height"),
    [(60, 256, 16_384), (60, 40, 65_536), (11, 256, 16_384), (3, 256, 4096)],
)
def test_tiles_are_sized_from_the_card(gibibytes, samples, height):
    card = namedtuple("card", "platform memory_stats")("gpu", lambda: {"bytes_limit": gibibytes << 30})
    assert tile_height(card, samples) == height

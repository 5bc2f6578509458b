import json
import shutil
from pathlib import Path

import pytest

from gpucnv.cache import clear_stale
from gpucnv.errors import GpucnvError
from gpucnv.store.folder import claim
from gpucnv.store.places import write_file
from gpucnv.store.result import start_result


class Killed(BaseException):
    pass


def run(out, text, names=("calls.tsv", "samples.tsv"), inputs=(), caches=None):
    with claim(out, inputs, caches) as folder:
        start_result(folder.staged)
        for name in (*names, "result.zarr/text"):
            (folder.staged / name).write_text(text)
        folder.publish({"text": text})


def contents(out):
    """What each output says, so that one run's folder gives a single value."""
    texts = {path.read_text() for path in [*out.glob("*.tsv"), out / "result.zarr/text"]}
    return texts | {json.loads((out / "run.json").read_text())["text"]}


def test_a_run_replaces_an_earlier_one_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    run(tmp_path, "first")
    run(tmp_path, "second", names=["samples.tsv"])
    assert contents(tmp_path) == {"second"}
    assert not (tmp_path / "calls.tsv").exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["samples.tsv", "calls.tsv", "run.json", "work/thesis.txt", "result.zarr/a"])
def test_the_users_files_are_refused_before_anything_is_written(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(GpucnvError, match=f"{Path(name).parts[0]} was not written by gpucnv"):
        run(tmp_path, "first")
    assert sorted(tmp_path.rglob("*")) == before


def test_an_edited_output_is_the_users(tmp_path):
    run(tmp_path, "first")
    (tmp_path / "calls.tsv").write_text("curated")
    with pytest.raises(GpucnvError, match="has been changed"):
        run(tmp_path, "second")


def test_a_file_that_appears_during_the_run_is_kept(tmp_path):
    with claim(tmp_path) as folder:
        (tmp_path / "calls.tsv").write_text("mine")
        with pytest.raises(GpucnvError, match="not written by gpucnv"):
            folder.publish({})
    assert (tmp_path / "calls.tsv").read_text() == "mine"


@pytest.mark.parametrize("name", ["samples.tsv", "work/../samples.tsv", "."])
def test_an_input_that_would_be_replaced_is_refused(tmp_path, name):
    run(tmp_path, "first")
    with pytest.raises(GpucnvError, match="an input"):
        run(tmp_path, "second", inputs=[tmp_path / name])


def test_a_second_run_is_told_to_wait(tmp_path):
    with claim(tmp_path) as folder:
        (folder.staged / "calls.tsv").write_text("first")
        with pytest.raises(GpucnvError, match="Another gpucnv run"):
            run(tmp_path, "second")
        assert (folder.staged / "calls.tsv").exists()


def test_runs_that_share_a_place_for_work_each_clear_only_their_own(tmp_path):
    shared, step = tmp_path / "shared", f"steps/old-{'0' * 16}/0.npz"
    with (
        claim(tmp_path / "a/out", caches=shared) as first,
        claim(tmp_path / "b/out", caches=shared) as second,
    ):
        kept = [shared / step, second.work / step, first.work / "cohorts/mine.zarr/zarr.json"]
        for file in (*kept, first.work / step):
            write_file(file, b"")
        clear_stale(first.work, in_use=[])
    assert all(map(Path.exists, kept)) and not (first.work / step).parent.exists()


@pytest.mark.parametrize("name", ["out/result.zarr/work", "out/.gpucnv/staged", "file"])
def test_places_that_cannot_hold_work(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(GpucnvError, match="--work"):
        run(tmp_path / "out", "first", caches=tmp_path / name)


def test_naming_the_usual_cache_changes_nothing(tmp_path):
    run(tmp_path, "first", caches=tmp_path / "work")
    run(tmp_path, "second")
    assert contents(tmp_path) == {"second"}


def test_results_survive_a_failed_run(tmp_path):
    run(tmp_path, "first")
    with pytest.raises(ValueError), claim(tmp_path) as folder:
        (folder.staged / "calls.tsv").write_text("second")
        raise ValueError
    assert contents(tmp_path) == {"first"}


def test_a_folder_is_still_ours_without_its_cache(tmp_path):
    run(tmp_path, "first")
    for name in ("work", ".gpucnv"):
        shutil.rmtree(tmp_path / name)
    run(tmp_path, "second")
    assert contents(tmp_path) == {"second"}


@pytest.mark.parametrize("has_result", [False, True])
@pytest.mark.parametrize("moves", range(1, 5))
def test_a_run_killed_while_publishing_is_finished_by_the_next(tmp_path, monkeypatch, has_result, moves):
    if has_result:
        run(tmp_path, "first", names=["calls.tsv", "loci.tsv", "samples.tsv"])
    attempts, replace = [], Path.replace

    def dying(source, target):
        if target.parent == tmp_path:
            attempts.append(target)
            if len(attempts) == moves:
                raise Killed
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", dying)
    with pytest.raises(Killed):
        run(tmp_path, "second")
    with claim(tmp_path):
        assert contents(tmp_path) == {"second"}
    assert attempts[-1].name == "run.json"

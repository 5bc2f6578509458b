"""The cohort that a run keeps in its cache, and clearing out what earlier runs left there."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gpucnv.formats.inputs import input_key, is_cohort_store
from gpucnv.formats.signal.importing import read
from gpucnv.store.arrays import Progress, damaged, is_finished, is_store
from gpucnv.store.blocks import ARRAYS, STEPS
from gpucnv.store.cohort import FORMAT, Cohort
from gpucnv.store.places import PARTIAL, entries, exists, remove
from gpucnv.store.staging import METADATA, copy_store, is_scratch
from gpucnv.store.urls import is_url

COHORTS = "cohorts"
# Whatever else is in these folders was put there by the user.
_STORE, _STEP = re.compile(r"[0-9a-f]{32}(-[0-9a-f]{32})?\.zarr"), re.compile(r".+-[0-9a-f]{16}")


def import_once(
    paths: list[Path], options: Mapping[str, Any], work: Path, progress: Progress | None
) -> Cohort:
    """Open a store, or import text unless an earlier run imported the same."""
    if any(map(is_cohort_store, paths)):
        return read(paths, **options)
    store = work / COHORTS / f"{input_key(paths, **options)}.zarr"
    return Cohort.open(store) if _is_kept(store) else read(paths, **options, store=store, progress=progress)


def outlive_process(cohort: Cohort, work: Path) -> Cohort:
    """Copy a temporary store, which vanishes with its cohort, so that the result keeps its signal."""
    if not is_scratch(cohort.path.parent):
        return cohort
    store = work / COHORTS / f"{cohort.fingerprint}.zarr"
    if not _is_kept(store):
        copy_store(cohort.path, store)
    return cohort.at(store)


def clear_unfinished(work: Path) -> None:
    """What a killed run was writing. A bucket never holds part of a file."""
    if not is_url(work):
        for entry in [*work.glob(f"{COHORTS}/.*{PARTIAL}-*"), *work.glob(f"{STEPS}/*/**/*{PARTIAL}")]:
            remove(entry)


def clear_stale(work: Path, in_use: Iterable[Path]) -> None:
    """What vouches for the rest goes first, so that a kill here leaves nothing that passes for whole."""
    keep = {str(path.resolve()) for path in in_use}

    def stale(folder: str, name: re.Pattern[str]) -> list[Path]:
        ours = (entry for entry in entries(work / folder) if name.fullmatch(entry.name))
        return [entry for entry in ours if str(entry.resolve()) not in keep]

    for store in stale(COHORTS, _STORE):
        remove(store / METADATA)
        remove(store)
    for step in stale(STEPS, _STEP):
        _remove_step(step)


def _remove_step(folder: Path) -> None:
    for marker in entries(folder):
        if marker.name != ARRAYS:
            remove(marker)
    remove(folder)


def _is_kept(store: Path) -> bool:
    """Whether an earlier run finished this store. What it left of an unfinished one is removed."""
    if is_finished(store, FORMAT):
        return True
    if exists(store / METADATA) and not is_store(store, FORMAT):
        raise damaged(store, "it cannot be opened")
    remove(store)
    return False

"""The cohort that a run keeps in ``work/``, and clearing out what earlier runs left there."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpucnv.formats.inputs import input_key, is_cohort_store
from gpucnv.formats.signal.importing import read
from gpucnv.store.arrays import Progress, damaged, is_store
from gpucnv.store.cohort import FORMAT, Cohort

COHORTS, STEPS = "cohorts", "steps"


def import_once(
    paths: list[Path], options: Mapping[str, Any], work: Path, progress: Progress | None
) -> Cohort:
    """Open a store, or import text unless an earlier run imported the same."""
    if any(map(is_cohort_store, paths)):
        return read(paths, **options)
    store = work / COHORTS / f"{input_key(paths, **options)}.zarr"
    if store.exists() and not is_store(store, FORMAT):
        raise damaged(store, "it cannot be opened")
    return Cohort.open(store) if store.exists() else read(paths, **options, store=store, progress=progress)


def outlive_process(cohort: Cohort, work: Path) -> Cohort:
    """Copy a temporary store, which vanishes with its cohort, so that the result keeps its signal."""
    folder = cohort.path.parent
    if folder.parent != Path(tempfile.gettempdir()) or not folder.name.startswith("gpucnv-"):
        return cohort
    store = work / COHORTS / f"{cohort.fingerprint}.zarr"
    if not store.exists():
        shutil.copytree(cohort.path, store.with_suffix(".partial"), dirs_exist_ok=True).rename(store)
    return replace(cohort, path=store)


def clear_stale(work: Path, in_use: Iterable[Path]) -> None:
    keep = {path.resolve() for path in in_use}
    for entry in [*work.glob(f"{COHORTS}/*"), *work.glob(f"{STEPS}/*")]:
        if entry.resolve() not in keep:
            shutil.rmtree(entry, ignore_errors=True)

"""Building a store out of sight on a local disk, and putting it in its place."""

import glob
import json
import os
import tempfile
import uuid
import weakref
from contextlib import closing, suppress
from pathlib import Path

import filelock

from gpucnv.errors import GpucnvError
from gpucnv.store.places import entries, read_file, remove, write_file
from gpucnv.store.threads import on_cores
from gpucnv.store.urls import is_url

METADATA = "zarr.json"
_LOCK, _MARKER = ".lock", ".gpucnv-scratch"


class Scratch:
    """A new folder on the disk of a store that is to be written, or else a temporary one.

    It lasts until `discard`, or as long as this object. A killed process cannot remove its folders, but it
    does lose their locks, which is how the next one knows that it may.
    """

    def __init__(self, store: Path | None) -> None:
        parent, prefix = Path(tempfile.gettempdir()), "gpucnv-"
        if store and not is_url(store):
            parent, prefix = store.parent, f".{store.name}.partial-"
        try:
            parent.mkdir(parents=True, exist_ok=True)
            for folder in list(parent.glob(f"{glob.escape(prefix)}*")):
                with suppress(OSError):  # It is in use.
                    if _is_own(folder) and is_scratch(folder):
                        _discard(folder, _lock(folder))
            self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
            self.discard = weakref.finalize(self, _discard, self.path, _lock(self.path))
            (self.path / _MARKER).touch()
        except OSError as error:
            raise GpucnvError(
                f"Cannot write {store or 'a cohort'} in {parent}: {error.strerror}. "
                "Make room, or choose another path."
            ) from error


def is_scratch(folder: Path) -> bool:
    return not is_url(folder) and (folder / _MARKER).exists()


def copy_store(source: Path, target: Path) -> None:
    """Replace a store without renaming. It is marked unfinished until the last file is there."""
    finished = (source / METADATA).read_bytes()
    metadata = json.loads(finished)
    metadata["attributes"] |= {"finished": False, "writer": uuid.uuid4().hex}
    unfinished = json.dumps(metadata).encode()

    def copy(file: Path) -> None:
        write_file(target.joinpath(*file.relative_to(source).parts), file.read_bytes())

    write_file(target / METADATA, unfinished)
    for entry in entries(target):
        if entry.name != METADATA:
            remove(entry)
    files = (file for file in source.rglob("*") if file.is_file() and file != source / METADATA)
    with closing(on_cores(copy, files)) as copies:
        list(copies)
    # There is no lock, so a writer that has been overtaken undoes the other's mark too.
    undisturbed = read_file(target / METADATA) == unfinished
    write_file(target / METADATA, finished if undisturbed else unfinished)
    if not undisturbed:
        raise GpucnvError(f"Another command wrote {target} at the same time. Run one of them again.")


def _is_own(folder: Path) -> bool:
    """In a shared temporary folder, another user's could lead anywhere."""
    return not hasattr(os, "getuid") or folder.lstat().st_uid == os.getuid()


def _lock(folder: Path) -> filelock.BaseFileLock:
    lock = filelock.FileLock(folder / _LOCK, thread_local=False)
    lock.acquire(blocking=False)
    return lock


def _discard(folder: Path, lock: filelock.BaseFileLock) -> None:
    """The marker goes last, in case this too is cut short."""
    for entry in entries(folder):
        if entry.name not in (_LOCK, _MARKER):
            remove(entry)
    lock.release()
    remove(folder)

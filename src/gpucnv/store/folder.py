"""The result folder: locked for a run, and never losing a file of the user's or a finished result.

Outputs are written to ``.gpucnv/staged``. Renaming that to ``.gpucnv/ready`` commits the run: from then
on its outputs are moved into place, if need be by the next run. ``run.json`` holds a checksum of each
file, which is how gpucnv tells its own files from the user's.
"""

import hashlib
import json
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Any

import filelock

from gpucnv.errors import GpucnvError
from gpucnv.store.arrays import CACHE_MARKER, is_store
from gpucnv.store.places import exists, is_free, write_file
from gpucnv.store.urls import is_url

CALLS, LOCI, SAMPLES, VCF = "calls.tsv", "loci.tsv", "samples.tsv", "genotypes.vcf.gz"
RESULT, RECORD, WORK, REPORT = "result.zarr", "run.json", "work", "report.html"
POPULATIONS = "populations.tsv"
METHOD_TABLES = (
    *("cnvmix.clones.tsv", "cnvmix.matrix.tsv", "mgvd.sweep.tsv", "cbs.segments.tsv"),
    *("bayes.windows.tsv", "cover.sweep.tsv", "composite.sweep.tsv"),
)
OUTPUTS = (
    REPORT,
    CALLS,
    LOCI,
    SAMPLES,
    POPULATIONS,
    *METHOD_TABLES,
    VCF,
    f"{VCF}.tbi",
    f"{VCF}.csi",
    RESULT,
    RECORD,
)

RESULT_FORMAT = "result"
PRIVATE = ".gpucnv"


@dataclass(frozen=True)
class Folder:
    """A result folder that this process has locked, and with it its cache `work`. See `claim`."""

    path: Path
    work: Path

    @property
    def staged(self) -> Path:
        return self.path / PRIVATE / "staged"

    def publish(self, record: Mapping[str, Any]) -> None:
        """Make what is in `staged` the folder's result, with `record` as its ``run.json``."""
        checksums = {file.name: _checksum(file) for file in sorted(self.staged.iterdir()) if file.is_file()}
        text = json.dumps({"program": "gpucnv", **record, "checksums": checksums}, indent=2)
        (self.staged / RECORD).write_text(text + "\n", encoding="utf-8")
        _refuse_to_replace(self.path)  # again, since a run may take hours
        self.staged.rename(_ready(self.path))
        _move_into_place(self.path)


@contextmanager
def claim(path: Path, inputs: Iterable[Path] = (), caches: Path | None = None) -> Iterator[Folder]:
    """Lock `path` for a run that reads `inputs`, unless the run would replace something of the user's.

    The cache is in `path`, or else has a folder of its own in `caches`.
    """
    if path.exists() and not path.is_dir():
        raise GpucnvError(f"{path} is a file. The output must be a folder: choose another name.")
    _refuse_to_read_outputs(path, inputs)
    _refuse_to_replace(path)
    work = _choose_cache(path, caches)
    (path / PRIVATE).mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(path / PRIVATE / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise GpucnvError(
            f"Another gpucnv run is writing to {path}. Wait for it, or choose another output folder."
        ) from None
    with lock:
        folder = Folder(path, work)
        _move_into_place(path)
        if is_url(work):
            write_file(work / CACHE_MARKER, b"")
        else:  # Not `write_file`, whose partial file would pass for the user's after a kill.
            work.mkdir(parents=True, exist_ok=True)
            (work / CACHE_MARKER).touch()
        shutil.rmtree(folder.staged, ignore_errors=True)
        folder.staged.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder.staged, ignore_errors=True)


def _choose_cache(path: Path, caches: Path | None) -> Path:
    """Named by the result folder, whose lock then covers it, and so the same on a new machine."""
    folder, work = path.resolve(), path / WORK
    if caches and caches.resolve() != work.resolve():
        if caches.is_file():
            raise GpucnvError(f"{caches} is a file. --work must be a folder: choose another name.")
        if not is_url(caches) and any(
            caches.resolve().is_relative_to(folder / name) for name in (*OUTPUTS, PRIVATE)
        ):
            raise GpucnvError(f"The run would replace {caches} with its outputs. Choose another --work.")
        name = re.sub(r"[^\w.-]", "_", folder.name[:40])
        work = caches / f"{name}-{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
    if not exists(work / CACHE_MARKER) and not is_free(work):
        raise _not_ours(work)
    return work


def _ready(path: Path) -> Path:
    return path / PRIVATE / "ready"


def _move_into_place(path: Path) -> None:
    """Finish a committed run. It may be interrupted anywhere and called again."""
    ready, replaced = _ready(path), path / PRIVATE / "replaced"
    if record := _read_record(ready):
        for name in OUTPUTS:
            new, old = ready / name, path / name
            if new.exists():
                if old.is_dir():
                    shutil.rmtree(replaced, ignore_errors=True)
                    old.rename(replaced)
                new.replace(old)
            elif name != RESULT and name not in record["checksums"]:
                old.unlink(missing_ok=True)
    for leftover in (ready, replaced):
        shutil.rmtree(leftover, ignore_errors=True)


def _refuse_to_read_outputs(path: Path, inputs: Iterable[Path]) -> None:
    for source in filterfalse(is_url, inputs):
        if source.resolve() == path.resolve():
            raise GpucnvError(
                f"{source} is both an input and the output folder. Choose another output folder."
            )
        for name in OUTPUTS:
            if source.resolve().is_relative_to((path / name).resolve()):
                raise GpucnvError(
                    f"{source} is an input, but the run would replace it with its own {name}. "
                    "Copy it elsewhere, or choose another output folder."
                )


def _refuse_to_replace(path: Path) -> None:
    records = [record for record in map(_read_record, (_ready(path), path)) if record]
    for name in OUTPUTS:
        entry = path / name
        if (entry.exists() or entry.is_symlink()) and not _is_ours(entry, records):
            raise _not_ours(entry)


def _not_ours(entry: Path) -> GpucnvError:
    return GpucnvError(
        f"{entry} was not written by gpucnv, or has been changed since, so it will not be replaced. "
        "Move it away, or choose another output folder."
    )


def _is_ours(entry: Path, records: list[dict[str, Any]]) -> bool:
    if entry.name == RESULT:
        return is_store(entry, RESULT_FORMAT)
    if entry.name == RECORD:
        return _read_record(entry.parent) is not None
    known = {record["checksums"].get(entry.name) for record in records}
    return entry.is_file() and _checksum(entry) in known


def _read_record(path: Path) -> dict[str, Any] | None:
    try:
        record = json.loads((path / RECORD).read_bytes())
    except (OSError, ValueError):
        return None
    ours = isinstance(record, dict) and record.get("program") == "gpucnv" and "checksums" in record
    return record if ours else None


def _checksum(path: Path) -> str:
    crc = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            crc = zlib.crc32(chunk, crc)
    return f"crc32:{crc:08x}"

"""Which files the inputs name, and a key that changes when they do."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.layouts import field_format, lists_probes, open_probe_table, sample_columns
from gpucnv.formats.table import Table
from gpucnv.store.arrays import PathLike
from gpucnv.store.cohort import FORMAT_VERSION
from gpucnv.store.samples import examples

Inputs = PathLike | Iterable[PathLike]


def as_paths(inputs: Inputs) -> list[Path]:
    return [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))


def input_paths(inputs: Inputs) -> list[Path]:
    if not (paths := as_paths(inputs)):
        raise GpucnvError(
            "No input. Name a signal file, a folder of them or a cohort store, or give --calls."
        )
    return paths


def is_zarr(path: Path) -> bool:
    return (path / "zarr.json").exists()


def signal_tables(paths: list[Path], claimed: set[Path]) -> tuple[list[Table], list[str]]:
    """The files named, and the folders' signal files that no option has `claimed`; and notes on the rest."""
    tables, notes = [], []
    for path in paths:
        if not path.is_dir():
            tables.append(open_probe_table(path))
            continue
        files = [file for file in files_in(path) if file.resolve() not in claimed]
        found = _signal_among(files)
        if not found:
            raise GpucnvError(f"{path} holds no signal file. Name the files, or the folder that has them.")
        tables += found
        if others := sorted({file.name for file in files} - {table.path.name for table in found}):
            notes.append(
                f"Files in {path} that were not read as signal: {len(others):,} ({examples(others)})."
            )
    return tables, notes


def input_key(inputs: Inputs, **options: Any) -> str:
    """A hash of the reading options and of each file's path, size and time of change. No file is read."""
    files = [options.pop(name, None) for name in ("samples", "probes", "baf")]
    settings = sorted((name, value) for name, value in options.items() if value)
    stamps = [_stamp(source) for source in (*input_paths(inputs), *files)]
    return hashlib.sha256(repr((FORMAT_VERSION, stamps, settings)).encode()).hexdigest()[:32]


def _stamp(source: PathLike | pd.DataFrame | None) -> object:
    if source is None or isinstance(source, pd.DataFrame):
        return None if source is None else source.to_csv(index=False)
    path = Path(source).resolve()
    if path.is_dir():
        return [_stamp(file) for file in files_in(path)]
    status = path.stat() if path.exists() else None
    return str(path), status and (status.st_size, status.st_mtime_ns)


def files_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))


def _signal_among(files: list[Path]) -> list[Table]:
    tables, unreadable = [], {}
    for file in files:
        try:
            tables.append(open_probe_table(file))
        except GpucnvError as error:
            unreadable[file.suffix] = error
    tables = list(filter(lists_probes, tables))
    found = list(filter(field_format, tables)) or list(filter(sample_columns, tables))
    # A picture may be passed over, but not a broken file that is named like the signal files.
    for table in found:
        if table.path.suffix in unreadable:
            raise unreadable[table.path.suffix]
    return found

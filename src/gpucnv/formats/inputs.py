"""Which files the inputs name, and a key that changes when they do."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd
import upath

from gpucnv.errors import GpucnvError, line_error
from gpucnv.formats.headings import file_type
from gpucnv.formats.text import first_line, numbered_lines
from gpucnv.store.arrays import PathLike, is_store
from gpucnv.store.cohort import FORMAT
from gpucnv.store.places import locate
from gpucnv.store.source import code_version
from gpucnv.store.urls import is_url, refuse_urls

Inputs = PathLike | Iterable[PathLike]


def as_paths(inputs: Inputs) -> list[Path]:
    """Local files."""
    refuse_urls(*(given := _each(inputs)))
    return list(map(Path, given))


def input_paths(inputs: Inputs) -> list[Path]:
    """The paths given, with each file that lists paths replaced by those."""
    try:
        paths = list(map(locate, _each(inputs)))
    except TypeError:
        raise GpucnvError(
            f"Cannot read this {type(inputs).__name__}. Give paths, a DataFrame or an xarray object; "
            "a bare matrix goes to gpucnv.from_arrays."
        ) from None
    if not paths:
        raise GpucnvError(
            "No input. Name a signal file, a folder of them or a cohort store, or give --calls."
        )
    for url in filter(is_url, paths):
        if not is_store(url, FORMAT):
            raise GpucnvError(
                f"There is no cohort store at {url}. Check the URL; other inputs must be local files."
            )
    return [each for path in paths for each in _listed_in(path) or [path]]


def is_vcf_zarr(path: Path) -> bool:
    return (path / "variant_position").is_dir()


def is_cohort_store(path: Path) -> bool:
    """Of `input_paths`, where a URL can be nothing else."""
    return is_url(path) or ((path / "zarr.json").exists() and not is_vcf_zarr(path))


def files_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.iterdir() if file.is_file() and not file.name.startswith("."))


def companions(folder: Path, suffix: str) -> list[Path]:
    """The folder's .bim or .fam files, which say what the rows or columns of a bare matrix are."""
    return sorted(file for file in folder.glob(f"[!.]*{suffix}*") if file_type(file) == suffix)


def input_key(inputs: Inputs, **options: Any) -> str:
    """A hash of the code, the reading options, and each file's path, size and time of change."""
    paths = input_paths(inputs)
    files = [options.pop(name, None) for name in ("samples", "probes", "baf")]
    settings = sorted((name, value) for name, value in options.items() if value)
    folders = dict.fromkeys(path.parent for path in paths if path.is_file())
    beside = [
        file for folder in folders for suffix in (".bim", ".fam") for file in companions(folder, suffix)
    ]
    stamps = [_stamp(source) for source in (*paths, *files, *beside)]
    return hashlib.sha256(repr((code_version(), stamps, settings)).encode()).hexdigest()[:32]


def _each(inputs: Inputs) -> list[PathLike]:
    is_one = isinstance(inputs, str | os.PathLike | upath.UPath)
    return [inputs] if is_one else list(inputs)  # type: ignore[list-item,arg-type]


def _stamp(source: PathLike | pd.DataFrame | None) -> object:
    if source is None:
        return None
    if isinstance(source, pd.DataFrame):
        return list(source), hashlib.sha256(pd.util.hash_pandas_object(source).to_numpy().data).hexdigest()
    path = Path(source).resolve()
    if path.is_dir():
        files = sorted(filter(Path.is_file, path.rglob("*"))) if is_vcf_zarr(path) else files_in(path)
        return list(map(_stamp, files))
    status = path.stat() if path.exists() else None
    return str(path), status and (status.st_size, status.st_mtime_ns)


def _listed_in(path: Path) -> list[Path]:
    """The paths in a list, which has one on each line. Any other file has none."""
    try:
        is_list = not is_url(path) and path.is_file() and _find_listed(path, first_line(path))
    except GpucnvError:  # It is not text, which its own reader will say if that is wrong.
        return []
    found = []
    for number, line in numbered_lines(path) if is_list else ():
        if not line.startswith("#"):
            if (file := _find_listed(path, line)) is None:
                raise line_error(path, number, f"there is no file '{line[:200]}'. Correct this list.")
            found.append(file)
    return found


def _find_listed(listing: Path, line: str) -> Path | None:
    """From the list's own folder, or else from the working folder."""
    name = line.strip().strip('"')
    places = (listing.parent / name, Path(name)) if name else ()
    # Path.exists raises an error for a header that is too long to be a name.
    return next(filter(os.path.exists, places), None)

"""A simulation's folder: its text tables, and the record that tells its files from the user's."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import zarr

from gpucnv.errors import GpucnvError
from gpucnv.store.arrays import is_store, read_array, spans
from gpucnv.store.cohort import FORMAT

STORE, TRUTH, SAMPLES, SIGNAL, BAF = "cohort.zarr", "truth.tsv", "samples.tsv", "signal.tsv", "baf.tsv"
RECORD = "simulation.json"

_VALUES_AT_ONCE = 1 << 22


@contextmanager
def staged(out: Path, settings: Mapping[str, Any]) -> Iterator[Path]:
    """An empty folder whose content replaces the simulation in `out`, once all of it is written."""
    _refuse_to_replace(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        staging = tempfile.TemporaryDirectory(prefix=".simulation-", dir=out)
    except OSError as error:
        raise GpucnvError(f"Cannot write to {out}: {error.strerror}. Choose another folder.") from error
    with staging:
        folder = Path(staging.name)
        yield folder
        checksums = {file.name: _checksum(file) for file in sorted(folder.glob("*.tsv"))}
        shutil.rmtree(out / STORE, ignore_errors=True)
        for name in (TRUTH, SAMPLES, SIGNAL, BAF):
            (out / name).unlink(missing_ok=True)
        record = {"program": "gpucnv", **settings, "checksums": checksums}
        (out / RECORD).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        for name in (STORE, *checksums):
            (folder / name).rename(out / name)


def write_wide_table(values: zarr.Array, probes: pd.DataFrame, samples: list[str], path: Path) -> None:
    """`probe chrom pos`, or `start end` for probes longer than a base, then a column per sample."""
    if (probes["end"] - probes["start"] == 1).all():
        probes = probes.drop(columns="start").rename(columns={"end": "pos"})
    if (probes["probe"] == "").all():
        probes = probes.drop(columns="probe")
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as file:
        file.write(("\t".join([*probes.columns, *samples]) + "\n").encode())
        for rows in spans(len(probes), max(1, _VALUES_AT_ONCE // len(samples))):
            labels = pa.Table.from_pandas(probes[rows], preserve_index=False).columns
            columns = [*labels, *np.ascontiguousarray(read_array(values, rows).T)]
            pyarrow.csv.write_csv(pa.table(columns, names=list(map(str, range(len(columns))))), file, options)


def _refuse_to_replace(out: Path) -> None:
    checksums = _recorded_checksums(out)
    for name in (RECORD, STORE, TRUTH, SAMPLES, SIGNAL, BAF):
        path = out / name
        if path.exists() and (checksums is None or not _is_ours(path, checksums)):
            raise GpucnvError(
                f"{path} was not written by gpucnv simulate, or has been changed since, so it will not be "
                "replaced. Move it away, or choose another output folder."
            )


def _is_ours(path: Path, checksums: Mapping[str, str]) -> bool:
    if path.name == STORE:
        return is_store(path, FORMAT) and "simulation" in _report(path)
    return path.name == RECORD or (path.is_file() and _checksum(path) == checksums.get(path.name))


def _report(store: Path) -> Any:
    return zarr.open_group(store, mode="r").attrs.get("report", {})


def _recorded_checksums(out: Path) -> dict[str, str] | None:
    try:
        record = json.loads((out / RECORD).read_bytes())
        return record["checksums"] if record["program"] == "gpucnv" else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()

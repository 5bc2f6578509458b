"""The last step of every import: place the probes, describe the samples, and fill the store."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.names import matching
from gpucnv.formats.probes import count_repeated_names, place
from gpucnv.formats.sheets import Samples
from gpucnv.formats.signal.scales import check_scale, stored_baf, stored_signal
from gpucnv.genome.builds import check_build
from gpucnv.genome.chromosomes import (
    SexChromosomes,
    contig_key,
    contig_kinds,
    doubt_about_numbers,
    parse_sex_chromosomes,
)
from gpucnv.genome.ploidy import Kind
from gpucnv.store.arrays import PathLike, Progress, spans
from gpucnv.store.cohort import Cohort, CohortWriter
from gpucnv.store.rulers import find_contigs
from gpucnv.store.samples import report_with_sheet
from gpucnv.store.threads import on_cores

Fetch = Callable[[NDArray[np.int32], slice], NDArray[np.float32]]

# Values fetched at once. Fetching rows that are out of order costs a pass over all of them.
SLAB_VALUES = 1 << 23
_SLABS_AT_ONCE = 2
# The indices of a row weigh as much as so many values.
_LEAST_WIDTH = 8


@dataclass(frozen=True)
class Input:
    """What was read, in its own order. `signal` and `baf` give the values at any rows of some columns.

    `files` has the samples whose own file is named otherwise, by that name: PennCNV's calls use it.
    `counts` are of probes, and `formats` counts the files of each. Names may wait in `scratch`.
    """

    label: str
    probes: pd.DataFrame
    samples: Samples
    scale: str
    signal: Fetch
    baf: Fetch | None
    notes: list[str] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    formats: dict[str, int] = field(default_factory=dict)
    invert: bool = False
    scratch: Path | None = None


def check_options(signal: str | None, build: str | None, sex_chromosomes: SexChromosomes) -> None:
    """Refuse a mistaken option before any data is read."""
    check_scale(signal)
    check_build(build)
    if sex_chromosomes is not None:
        parse_sex_chromosomes(sex_chromosomes)


def assemble(
    source: Input,
    *,
    build: str | None,
    sex_chromosomes: SexChromosomes,
    store: PathLike | None,
    progress: Progress | None = None,
) -> Cohort:
    probes, input_rows = place(source.probes, source.scratch)
    if not len(probes):
        raise GpucnvError(
            f"{source.label} has no probe with a chromosome and a position. Check those columns."
        )
    if source.invert and source.scale == "depth":
        raise GpucnvError(f"{source.label} holds depth, which has no reference to swap. Leave out --invert.")
    reach = {
        name: probes["end"].iloc[first:stop].max() for name, first, stop in find_contigs(probes["chrom"])
    }
    if sex_chromosomes is None and (doubt := doubt_about_numbers(reach, build)):
        raise GpucnvError(f"{source.label}: {doubt}")
    probes = _with_pfb(probes) if source.baf else probes.drop(columns="pfb", errors="ignore")
    samples, sheet_account = source.samples
    report = _report(source, probes)
    report["notes"] += contig_notes(list(probes["chrom"].cat.categories), build, sex_chromosomes)
    writer = CohortWriter(
        store,
        probes,
        samples,
        signal_kind="depth" if source.scale == "depth" else "log2",
        has_baf=source.baf is not None,
        build=build,
        sex_chromosomes=sex_chromosomes,
        report=report_with_sheet(report, sheet_account) if sheet_account else report,
    )
    del probes  # Its memory goes to the values.
    try:
        _fill(writer, source, input_rows, progress)
    except BaseException:
        writer.discard()
        raise
    return writer.finish()


def _with_pfb(probes: pd.DataFrame) -> pd.DataFrame:
    """As in PennCNV, 2 marks the probes that measure only intensity, which their names show."""
    if "probe" not in probes or not (named := np.concatenate([*matching(probes["probe"], "cnv|CN_")])).any():
        return probes
    return probes.assign(pfb=np.where(named, np.float32(2), probes.get("pfb", np.nan)))


def _fill(
    writer: CohortWriter, source: Input, input_rows: NDArray[np.int32], progress: Progress | None
) -> None:
    height, width = writer.tile
    slab_height = height * max(1, SLAB_VALUES // (height * max(width, _LEAST_WIDTH)))
    slabs = list(product(spans(len(source.samples.table), width), spans(len(input_rows), slab_height)))

    def store(slab: tuple[slice, slice]) -> None:
        columns, rows = slab
        signal = stored_signal(source.signal(input_rows[rows], columns), source.scale, source.invert)
        baf = stored_baf(source.baf(input_rows[rows], columns)) if source.baf else None
        writer.write(rows, columns, signal, baf)

    with closing(on_cores(store, slabs, _SLABS_AT_ONCE)) as stored:
        for done, _ in enumerate(stored, 1):
            if progress:
                progress("Storing", done, len(slabs))


def _report(source: Input, used: pd.DataFrame) -> dict[str, Any]:
    counts = dict(source.counts)
    reasons = {
        "control": int(source.probes["control"].sum()) if "control" in source.probes else 0,
        "not in the probe map": counts.pop("not_in_map", 0),
    }
    reasons["no chromosome or position"] = len(source.probes) - len(used) - sum(reasons.values())
    dropped = {reason: count for reason, count in reasons.items() if count}
    contigs = find_contigs(used["chrom"])
    same_place = (np.diff(used["chrom"].cat.codes) == 0) & (np.diff(used["start"]) == 0)
    counts["repeated_positions"] = int((same_place & (np.diff(used["end"]) == 0)).sum())
    counts["repeated_names"] = sum(count_repeated_names(used[first:stop]) for _, first, stop in contigs)
    notes = [*source.notes, *(f"Probes dropped, {reason}: {n:,}." for reason, n in dropped.items())]
    if 3 * counts["repeated_positions"] > len(used):
        notes.append(
            f"Probes taken for replicates of one at their position: {counts['repeated_positions']:,}. "
            "If they are of other samples, add a column 'sample'."
        )
    return {
        "signal": source.scale,
        "files": source.files,
        "formats": dict(source.formats),
        "probes": {"read": len(source.probes), "used": len(used), "dropped": dropped}
        | {name: count for name, count in counts.items() if count},
        "notes": notes,
    }


def contig_notes(names: list[str], build: str | None, sex_chromosomes: SexChromosomes) -> list[str]:
    kinds = contig_kinds(names, build, sex_chromosomes)
    if sex_chromosomes is not None:
        absent = parse_sex_chromosomes(sex_chromosomes).keys() - map(contig_key, names)
        return [f"--sex-chromosomes names {name}, which is not in the input." for name in sorted(absent)]
    numbered = [name for name in names if contig_key(name).isdecimal()]
    if taken := [f"{name} as {kinds[name]}" for name in numbered if kinds[name] != Kind.AUTOSOME]:
        return [f"Took chromosome {', '.join(taken)}. If that is wrong, give --sex-chromosomes."]
    # With a chromosome past 26 it is another species, and there is no doubt.
    numbers = {int(contig_key(name)) for name in numbered}
    if 23 in numbers and max(numbers) <= 26 and Kind.X not in kinds.values():
        return ["Took chromosome 23 as an autosome. If it is X, give --build or --sex-chromosomes 23,24."]
    return []

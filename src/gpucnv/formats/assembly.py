"""The last step of every import: place the probes, describe the samples, and fill the store."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.probes import place
from gpucnv.formats.scales import stored_baf, stored_signal
from gpucnv.formats.sheets import Sheet, describe_samples
from gpucnv.genome.chromosomes import SexChromosomes, contig_key, contig_kinds, parse_sex_chromosomes
from gpucnv.genome.ploidy import Kind
from gpucnv.store.arrays import PathLike, spans
from gpucnv.store.cohort import Cohort, CohortWriter
from gpucnv.store.samples import report_with_sheet

Progress = Callable[[str, int, int], None]
Fetch = Callable[[NDArray[np.intp], slice], NDArray[np.float32]]


@dataclass(frozen=True)
class Input:
    """What was read, still in its own order. `signal` and `baf` give the values at any rows of some columns."""

    label: str
    probes: pd.DataFrame
    samples: Sequence[str]
    scale: str
    signal: Fetch
    baf: Fetch | None
    notes: list[str] = field(default_factory=list)
    not_in_map: int = 0


def assemble(
    source: Input,
    *,
    sheet: Sheet | None,
    build: str | None,
    sex_chromosomes: SexChromosomes,
    store: PathLike | None,
    progress: Progress | None = None,
) -> Cohort:
    probes, input_rows = place(source.probes)
    if not len(probes):
        raise GpucnvError(
            f"{source.label} has no probe with a chromosome and a position. Check those columns."
        )
    samples, sheet_account = describe_samples(source.samples, sheet)
    report = _report(source, len(probes))
    report["notes"] += _contig_notes(list(probes["chrom"].cat.categories), build, sex_chromosomes)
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
    tiles = [
        (rows, columns)
        for columns in spans(len(samples), writer.tile[1])
        for rows in spans(len(probes), writer.tile[0])
    ]
    try:
        for done, (rows, columns) in enumerate(tiles, 1):
            signal = stored_signal(source.signal(input_rows[rows], columns), source.scale)
            baf = stored_baf(source.baf(input_rows[rows], columns)) if source.baf else None
            writer.write(rows, columns, signal, baf)
            if progress:
                progress("Storing", done, len(tiles))
    except BaseException:
        writer.discard()
        raise
    return writer.finish()


def _report(source: Input, used: int) -> dict[str, Any]:
    unplaced = len(source.probes) - used - source.not_in_map
    reasons = {"not in the probe map": source.not_in_map, "no chromosome or position": unplaced}
    dropped = {reason: count for reason, count in reasons.items() if count}
    return {
        "signal": source.scale,
        "probes": {"read": len(source.probes), "used": used, "dropped": dropped},
        "notes": [*source.notes, *(f"Probes dropped, {reason}: {n:,}." for reason, n in dropped.items())],
    }


def _contig_notes(names: list[str], build: str | None, sex_chromosomes: SexChromosomes) -> list[str]:
    kinds = contig_kinds(names, build, sex_chromosomes)
    if sex_chromosomes is not None:
        absent = parse_sex_chromosomes(sex_chromosomes).keys() - map(contig_key, names)
        return [f"--sex-chromosomes names {name}, which has no probes." for name in sorted(absent)]
    numbered = [name for name in names if contig_key(name).isdecimal()]
    if taken := [f"{name} as {kinds[name]}" for name in numbered if kinds[name] != Kind.AUTOSOME]:
        return [f"Took chromosome {', '.join(taken)}. If that is wrong, give --sex-chromosomes."]
    if "23" in map(contig_key, numbered) and Kind.X not in kinds.values():
        return ["Took chromosome 23 as an autosome. If it is X, give --build or --sex-chromosomes 23,24."]
    return []

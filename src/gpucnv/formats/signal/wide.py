"""Reading a table with a row for each probe."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.labels import relabelled
from gpucnv.formats.maps import read_probes
from gpucnv.formats.probe_lists import taken
from gpucnv.formats.probe_rows import ProbeRows
from gpucnv.formats.signal.bare import chromosome_in_name
from gpucnv.formats.signal.descriptions import Format
from gpucnv.formats.signal.layouts import Layout
from gpucnv.formats.signal.pieces import Piece, Reading
from gpucnv.formats.signal.spools import Spool, Values
from gpucnv.genome.chromosomes import NUMBERED, contig_key, standard_name
from gpucnv.store.samples import examples


def read_wide(layout: Layout, reading: Reading) -> Piece:
    samples = layout.samples
    has_baf = np.array([name in layout.baf for name in samples])
    numbers = [*layout.signal.values(), *(layout.baf[name] for name in samples if name in layout.baf)]
    rows = ProbeRows(layout.table, layout.probes, reading.one_based, numbers, scratch=reading.scratch)
    signal, baf = (
        Spool(reading.scratch, len(samples)) if any(has) else None for has in (layout.signal, has_baf)
    )
    for block in rows.blocks(reading.threaded, reading.advance):
        values = mended(block.numbers[:, : len(numbers)], layout.form)
        if signal:
            signal.append(values[:, : len(samples)])
        if baf:
            baf.append(_widened(values[:, len(layout.signal) :], has_baf))
        if layout.row_map is None:
            rows.keep(block)
    probes = _mapped_rows(layout, signal, reading) if layout.row_map else rows.probes(reading.recent)
    return piece_of(layout, rows, probes, samples, signal, baf)


def mended(values: NDArray[np.float32], form: Format) -> NDArray[np.float32]:
    """With NaN and -inf for the numbers that the format writes in their place."""
    if not np.isnan(form.missing):
        values = np.where(values == form.missing, np.float32("nan"), values)
    return values if np.isinf(form.floor) else np.where(values < form.floor, np.float32("-inf"), values)


def piece_of(
    layout: Layout,
    rows: ProbeRows,
    probes: pd.DataFrame,
    samples: list[str],
    signal: Values | None,
    baf: Values | None,
    held: NDArray[np.integer] | None = None,
) -> Piece:
    path, form, promise = layout.path, layout.form, layout.promise
    if not rows.ends_in_break and len(probes) < promise.probes:
        raise GpucnvError(
            f"{path} ends without a line break after {len(probes):,} of its {promise.probes:,} probes, so it "
            "seems cut off. Copy it again or, if you trimmed it, end it with a line break."
        )
    if form.chromosomes and "chrom" in probes and "23" not in (names := probes["chrom"].cat.categories):
        probes = probes.assign(chrom=relabelled(probes["chrom"], [form.chromosomes.get(n, n) for n in names]))
    notes = [*rows.notes, *filter(None, [form.note])]
    if layout.ignored:
        notes.append(f"Columns of {path} that are not samples: {examples(layout.ignored)}.")
    return Piece(
        path, form, probes, samples, signal, baf, layout.scale, layout.build, held, promise.samples, notes
    )


def _mapped_rows(layout: Layout, signal: Values | None, reading: Reading) -> pd.DataFrame:
    """A bare matrix has a row for each of its map's probes, or for each on the chromosome in its name."""
    assert layout.row_map and signal
    probes = read_probes(layout.row_map, True, reading.one_based, scratch=reading.scratch)
    if chromosome := chromosome_in_name(layout.path):
        numbers = {number: standard_name(number, kind) for number, kind in NUMBERED.items()}
        keys = probes["chrom"].map(contig_key).astype(str)
        named = (keys == chromosome) | (keys.replace(numbers) == numbers.get(chromosome, chromosome))
        if not named.any() or len(probes) != signal.length:
            probes = taken(probes, np.flatnonzero(named), reading.scratch)
    if len(probes) != signal.length:
        where = f" on chromosome {chromosome}" if chromosome else ""
        raise GpucnvError(
            f"{layout.path} has {signal.length:,} rows, but {layout.row_map.path} has {len(probes):,} probes"
            f"{where}. Give its own .bim with --probes or, if the matrix was cut off, copy it again."
        )
    return probes


def _widened(values: NDArray[np.float32], present: NDArray[np.bool_]) -> NDArray[np.float32]:
    if present.all():
        return values
    wide = np.full((len(values), len(present)), np.nan, np.float32)
    wide[:, present] = values
    return wide

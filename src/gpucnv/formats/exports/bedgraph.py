"""The corrected signal as bedGraph, a file for each sample."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpucnv.formats.exports.selection import Selection
from gpucnv.formats.tsv import guard, joined_lines, one_field
from gpucnv.store.arrays import MAX_TILE_SAMPLES, read_array, spans
from gpucnv.store.cohort import Cohort
from gpucnv.store.threads import on_cores

_ROWS_AT_ONCE = 1 << 15


def write_bedgraphs(selection: Selection, *paths: Path) -> list[str]:
    """Rows may not overlap, so probes with one start are averaged, and a probe ends where the next starts."""
    stored = selection.result.stored_signal()
    for path in paths:
        path.touch()
    for rows, firsts, places in _stretches(stored.cohort):
        for band in spans(len(paths), MAX_TILE_SAMPLES):
            values = read_array(stored.corrected, (rows, selection.columns[band]))
            if len(firsts) < len(values):
                place = np.searchsorted(firsts, np.arange(len(values)), "right")
                values = pd.DataFrame(values).groupby(place).mean().to_numpy()

            def lines(column: np.ndarray, places: pa.Array = places) -> pa.Buffer:
                text = pa.array(np.round(column, 4) + 0, from_pandas=True).cast(pa.string())
                return joined_lines(pc.binary_join_element_wise(places, text, "\t").drop_null())

            for path, text in zip(paths[band], on_cores(lines, values.T), strict=True):
                with path.open("ab") as file:
                    file.write(text)
        selection.advance(rows.stop, stored.cohort.n_probes)
    return []


def _stretches(cohort: Cohort) -> Iterator[tuple[slice, np.ndarray, pa.Array]]:
    """Some rows, the first of them with each start, and the text of those intervals."""
    for name, first, stop in cohort.contigs:
        start, end = (read_array(array, slice(first, stop)) for array in (cohort.start, cohort.end))
        firsts = np.flatnonzero(np.diff(start, prepend=-1))
        start, end = start[firsts], np.maximum.reduceat(end, firsts)
        end[:-1], edges = np.minimum(end[:-1], start[1:]), np.append(firsts, stop - first)
        for some in spans(len(firsts), _ROWS_AT_ONCE):
            ends = (pa.array(each[some]).cast(pa.string()) for each in (start, end))
            rows = slice(first + int(edges[some.start]), first + int(edges[some.stop]))
            places = pc.binary_join_element_wise(guard(one_field(name)), *ends, "\t")
            yield rows, firsts[some] - edges[some.start], places

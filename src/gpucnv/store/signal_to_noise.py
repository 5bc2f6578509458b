"""How far events stand out from their chromosome, before and after correction (Marioni et al. 2007)."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges
from gpucnv.kernels.spread import mean
from gpucnv.store.arrays import read_array, spans
from gpucnv.store.signal import StoredSignal

_VALUES_AT_ONCE = 1 << 24


def signal_to_noise(stored: StoredSignal, events: pd.DataFrame, column: NDArray[np.intp]) -> pd.DataFrame:
    """``before``, ``after`` and ``gain`` for each ``chrom start end``, in the sample of that `column`."""
    cohort, ratios = stored.cohort, np.full((2, len(events)), np.nan)
    chrom = events["chrom"].astype(str)
    for name, here in events.groupby(cohort.spell(chrom).astype(object).fillna(chrom)).indices.items():
        rows = slice(*cohort.contig(str(name))[1:])
        start, end = read_array(cohort.start, rows), read_array(cohort.end, rows)
        first = start.searchsorted(events["start"].iloc[here])
        stop = start.searchsorted(events["end"].iloc[here])
        samples = np.unique(column[here])
        for part in spans(len(samples), max(_VALUES_AT_ONCE // len(start), 1)):
            some = np.flatnonzero(np.isin(column[here], samples[part]))
            event, row = expand_ranges(first[some], stop[some])
            # Clones overlap, and one that only starts within an event is not part of it.
            inside = end[row] <= events["end"].to_numpy()[here[some]][event]
            event, row = event[inside], row[inside]
            cells = row, samples[part].searchsorted(column[here[some]])[event]
            _, corrected, wave = stored.read(rows, samples[part])
            # The wave's mean is the chromosome's level, which is no wave.
            for ratio, values in zip(ratios, (corrected + wave - mean(wave), corrected), strict=True):
                ratio[here[some]] = _standing_out(values, cells, event, len(some))
    return pd.DataFrame(
        {"before": ratios[0], "after": ratios[1], "gain": ratios[1] - ratios[0]}, events.index
    )


def _standing_out(values: NDArray, cells: tuple[NDArray, NDArray], event: NDArray, n: int) -> NDArray:
    sd = np.sqrt(mean((values - mean(values)) ** 2))
    z = values[cells] / np.where(sd > 0, sd, np.nan)[cells[1]]
    return pd.Series(z).groupby(event).mean().abs().reindex(range(n)).to_numpy()

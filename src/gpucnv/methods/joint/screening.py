"""A quick look at every sample at some intervals, which costs far less than a mixture does."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers
from gpucnv.kernels.alleles import ProbeAlleles
from gpucnv.kernels.scales import response
from gpucnv.methods.joint.scanning import GAIN, LOSS, Rows, Scanner
from gpucnv.methods.joint.windows import MOST_INSIDE, probes_inside
from gpucnv.store.arrays import read_rows
from gpucnv.store.blocks import Arrays, Runner, in_batches
from gpucnv.store.layout import Layout, pad

_ROWS_AT_ONCE, _BATCH = 1 << 14, 512
# One of k carriers among n samples needs a log-likelihood ratio of log(n/k). A suspect may have this less.
_MARGIN, _LEAST_RATIO = 2.0, 4.0


def find_suspects(ends: Integers, scanner: Scanner, runner: Runner) -> pd.DataFrame:
    """The (``candidate``, ``sample``) pairs, in order, where the sample might come to be called."""
    step = runner.step("Screening", scanner.correction.step, scanner.platform, ends)
    work, parts = partial(_suspects, ends, scanner), _parts(ends, scanner.correction.layout)
    return runner.map_blocks(work, parts, step).table("suspects").sort_values(["candidate", "sample"])


def interval_ratios(ends: Integers, scanner: Scanner) -> Iterator[tuple[Integers, slice, NDArray]]:
    """Some intervals, some samples, and the log-likelihood ratio of a CNV in each; NaN without signal."""
    correction, layout = scanner.correction, scanner.correction.layout
    alleles = correction.alleles
    for part in _parts(ends, layout):
        rows, kind = probes_inside(ends[part]), layout.regions[layout.region(ends[part[0], 0])].kind
        coefficients, noise, weight = (read_rows(array, rows) for array in correction.probes)
        noise /= response(coefficients[:, 0], correction.depth)
        of_probes = alleles and ProbeAlleles(*read_rows(alleles.probes, rows).T[..., None])
        low, high = rows.searchsorted(ends[part].T)
        for columns in layout.sample_tiles():
            log2, baf = (
                None if array is None else pad(read_rows(array, rows, columns), layout.tile_width, axis=1)
                for array in (correction.log2, alleles.baf if alleles else None)
            )
            scores = in_batches(
                lambda some, kind=kind, columns=columns: scanner.scores(some, kind, columns)[LOSS : GAIN + 1],
                _BATCH,
                (Rows(log2, noise, weight, baf, of_probes),),
            )
            loss, gain = (_sums(each[:, : columns.stop - columns.start], low, high) for each in scores)
            # A missing value scores zero both ways.
            yield part, columns, np.where((loss == 0) & (gain == 0), np.nan, np.maximum(loss, gain))


def _sums(values: NDArray, low: Integers, high: Integers) -> NDArray:
    before = np.zeros((len(values) + 1, values.shape[1]), np.float32)
    np.cumsum(values, axis=0, out=before[1:])
    return before[high] - before[low]


def _parts(ends: Integers, layout: Layout) -> list[Integers]:
    """The intervals' numbers, in runs of one region whose probes fit in memory."""
    rows = np.minimum(np.diff(ends)[:, 0], MOST_INSIDE).cumsum() // _ROWS_AT_ONCE
    return list(pd.DataFrame(ends).groupby([layout.region(ends[:, 0]), rows]).indices.values())  # type: ignore[arg-type]


def _suspects(ends: Integers, scanner: Scanner, part: Integers) -> Arrays:
    found = []
    for some, columns, ratios in interval_ratios(ends[part], scanner):
        row, column = np.nonzero(ratios > _LEAST_RATIO)
        cells = {"candidate": part[some[row]], "sample": columns.start + column, "ratio": ratios[row, column]}
        found.append(pd.DataFrame(cells))
    suspects = pd.concat(found, ignore_index=True)
    k = suspects.groupby("candidate")["ratio"].rank(ascending=False)
    callable_ = suspects["ratio"] + _MARGIN > np.log(scanner.correction.layout.n_samples / k)
    return {"suspects": suspects[callable_][["candidate", "sample"]].astype(np.int32)}

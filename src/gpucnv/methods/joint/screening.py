"""A quick look at every sample at some intervals, which costs far less than a mixture does."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers
from gpucnv.kernels.alleles import ProbeAlleles
from gpucnv.kernels.scales import response
from gpucnv.methods.joint.candidates import Others
from gpucnv.methods.joint.scanning import GAIN, LOSS, Rows, Scanner
from gpucnv.methods.joint.windows import probes_inside
from gpucnv.store.arrays import read_rows, spans
from gpucnv.store.blocks import Arrays, Runner, in_batches
from gpucnv.store.layout import Layout, pad

_CELL = ["candidate", "sample"]
_INTERVALS_AT_ONCE, _ROWS_AT_ONCE, _BATCH = 2048, 1 << 14, 512
# One of k carriers among n samples needs a log-likelihood ratio of log(n/k). A suspect may have this less.
_MARGIN, _LEAST_RATIO = 2.0, 4.0


def find_suspects(
    ends: Integers, screened: Integers, others: Others, scanner: Scanner, runner: Runner
) -> tuple[pd.DataFrame, Integers]:
    """The (``candidate``, ``sample``) pairs, in order, that might come to be calls; and each one's carriers.

    Candidates are counted among those `screened`. Failed samples, and those that have another event there,
    are suspects but do not count as carriers.
    """
    step = runner.step("Screening", scanner.correction.step, scanner.platform, ends, screened)
    work = partial(_suspects, ends, screened, others, scanner)
    parts = _parts(ends[screened], scanner.correction.layout)
    suspects = runner.map_blocks(work, parts, step).table("suspects")
    carriers = np.bincount(suspects["candidate"][suspects["carrier"]], minlength=len(screened))
    return suspects.sort_values(_CELL), carriers


def interval_ratios(ends: Integers, scanner: Scanner) -> Iterator[tuple[Integers, slice, NDArray]]:
    """Some intervals, some samples, and the log-likelihood ratio of a CNV in each; NaN without signal."""
    from scipy.sparse import csr_array  # Small cohorts can do without importing it.

    correction, layout = scanner.correction, scanner.correction.layout
    alleles = correction.alleles
    for part in _parts(ends, layout):
        interval, row = probes_inside(ends[part])
        rows, position = np.unique(row, return_inverse=True)
        kind = layout.regions[layout.region(ends[part[0], 0])].kind
        coefficients, noise, weight = (read_rows(array, rows) for array in correction.probes)
        noise /= response(coefficients[:, 0], correction.depth)
        of_probes = alleles and ProbeAlleles(*read_rows(alleles.probes, rows).T[..., None])
        adder = csr_array((np.ones(len(position), np.float32), (interval, position)), (len(part), len(rows)))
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
            loss, gain = ((adder @ each)[:, : columns.stop - columns.start] for each in scores)
            # A missing value scores zero both ways.
            yield part, columns, np.where((loss == 0) & (gain == 0), np.nan, np.maximum(loss, gain))


def _parts(ends: Integers, layout: Layout) -> list[Integers]:
    """The intervals' numbers, in runs of one region whose probes fit in memory."""

    def fitting(part: Integers) -> list[Integers]:
        if len(np.unique(probes_inside(ends[part])[1])) <= _ROWS_AT_ONCE:
            return [part]
        return [each for half in np.array_split(part, 2) for each in fitting(half)]

    runs = np.split(np.arange(len(ends)), np.flatnonzero(np.diff(layout.region(ends[:, 0]))) + 1)
    return [
        each for run in runs for some in spans(len(run), _INTERVALS_AT_ONCE) for each in fitting(run[some])
    ]


def _suspects(ends: Integers, screened: Integers, others: Others, scanner: Scanner, part: Integers) -> Arrays:
    found, passed = [], scanner.correction.passed
    for some, columns, ratios in interval_ratios(ends[screened[part]], scanner):
        row, column = np.nonzero(ratios > _LEAST_RATIO)
        found.append(np.c_[part[some[row]], columns.start + column, ratios[row, column]])
    cells = pd.DataFrame(np.concatenate(found), columns=[*_CELL, "ratio"])
    cells, other = cells.astype(dict.fromkeys(_CELL, np.int32)), others(screened[part])
    has_other = np.isin(
        screened[cells["candidate"]] * len(passed) + cells["sample"],
        other["candidate"] * len(passed) + other["sample"],
    )
    ratio = cells["ratio"].where(passed[cells["sample"]] & ~has_other)
    rank = ratio.groupby(cells["candidate"]).rank(ascending=False)
    k = rank.where(ratio > np.log(len(passed) / rank), 0).groupby(cells["candidate"]).transform("max")
    is_suspect = cells["ratio"] + _MARGIN > np.log(len(passed) / (k + 1))
    return {"suspects": cells[_CELL].assign(carrier=rank <= k)[is_suspect]}

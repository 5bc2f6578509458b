"""From the flagged clones' signs to calls and back. Clones × samples stays on disk, in the fit's blocks.

In memory there are only the cells that are not zero: ``clone sample sign``, by sample and then clone.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, expand_ranges
from gpucnv.methods.steps import ends_of, intervals_table
from gpucnv.store.blocks import Outputs
from gpucnv.store.layout import Layout

# The flagging rule that makes a clone complex, and the sign of a missing value.
COMPLEX, MISSING = 3, np.int8(-128)
_CELL = ["clone", "sample", "sign"]


def signs_by_block(clones: pd.DataFrame, fitted: Outputs) -> Iterator[tuple[Integers, NDArray[np.int8]]]:
    """Some of the clones' numbers, and their (clones, samples) signs."""
    for _, some in clones.groupby("block"):
        block, is_complex = some["block"].iloc[0], (some[["rule"]] == COMPLEX).to_numpy()
        by_mixture, beyond = (fitted.of_block(block, name)[some["in_block"]] for name in ("signs", "beyond"))
        yield some.index.to_numpy(), np.where(is_complex & (by_mixture != MISSING), beyond, by_mixture)


def nonzero_signs(clones: pd.DataFrame, fitted: Outputs) -> pd.DataFrame:
    cells = [np.empty((0, 3), np.int32)]
    for some, signs in signs_by_block(clones, fitted):
        at, sample = np.nonzero(np.abs(signs) == 1)
        cells.append(np.c_[some[at], sample, signs[at, sample]].astype(np.int32))
    return pd.DataFrame(np.concatenate(cells), columns=_CELL).sort_values("sample", kind="stable")


def calls_of(clones: pd.DataFrame, cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A call is a run of neighbouring clones with one sign. Its score is their highest gain in BIC."""
    at, sample, sign = cells[_CELL].to_numpy().T
    row = clones["row"].to_numpy()[at]
    starts = np.flatnonzero(
        np.diff([sample, row - np.arange(len(row)), sign, layout.stretch(row)], prepend=-2).any(axis=0)
    )
    last, score = (np.maximum.reduceat(each, starts) for each in (row, clones["bic_gain"].to_numpy()[at]))
    return intervals_table(np.c_[sample[starts], row[starts], last + 1, sign[starts], score])


def kept_in(calls: pd.DataFrame, clones: pd.DataFrame, fitted: Outputs) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The clones that are complex or in a call, and the signs that the calls give them."""
    call, at = expand_ranges(*clones["row"].to_numpy().searchsorted(ends_of(calls).T))
    cells = pd.DataFrame(np.c_[at, calls[["sample", "direction"]].to_numpy(int)[call]], columns=_CELL)
    cells = cells.drop_duplicates(_CELL[:2], keep="last").sort_values("clone")
    at, sample, present = cells["clone"].to_numpy(), cells["sample"].to_numpy(), np.zeros(len(cells), bool)
    for some, signs in signs_by_block(clones, fitted):
        here = slice(*at.searchsorted([some[0], some[-1] + 1]))
        present[here] = signs[at[here] - some[0], sample[here]] != MISSING
    flagged = (np.bincount(at, present, len(clones)) > 0) | (clones["rule"] == COMPLEX).to_numpy()
    return clones[flagged].reset_index(drop=True), cells.assign(clone=flagged.cumsum()[at] - 1)[present]

"""From flagged clones and their (clones, samples) signs to calls, loci and the paper's two tables."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import expand_ranges
from gpucnv.methods.steps import ENDS, Study, intervals_table
from gpucnv.store.arrays import read_array
from gpucnv.store.layout import Layout

# The flagging rule that makes a clone complex, the paper's code for a sample there, and ours for no value.
COMPLEX, _COMPLEX_CODE, MISSING = 3, 2, np.int8(-128)
_STATISTICS = ["bic", "bic_gain", "range", "largest", "sd", "spread", "modal_mean"]


def calls_of(clones: pd.DataFrame, signs: NDArray[np.int8], layout: Layout) -> pd.DataFrame:
    """A call is a run of neighbouring clones with one sign. Its score is their highest gain in BIC."""
    sample, at = np.nonzero(((signs != 0) & (signs != MISSING)).T)
    row, sign = clones["row"].to_numpy()[at], signs[at, sample]
    starts = np.flatnonzero(
        np.diff([sample, row - np.arange(len(row)), sign, layout.stretch(row)], prepend=-2).any(axis=0)
    )
    last, score = (np.maximum.reduceat(each, starts) for each in (row, clones["bic_gain"].to_numpy()[at]))
    return intervals_table(np.c_[sample[starts], row[starts], last + 1, sign[starts], score])


def kept_in(calls: pd.DataFrame, clones: pd.DataFrame, signs: NDArray) -> tuple[pd.DataFrame, NDArray]:
    """Without the signs that ended in no call, and the clones that are left with none."""
    call, at = expand_ranges(*clones["row"].to_numpy().searchsorted(calls[ENDS].to_numpy().T))
    kept = np.where(signs == MISSING, MISSING, np.int8(0))
    cells = at, calls["sample"].to_numpy()[call]
    kept[cells] = np.where(signs[cells] == MISSING, MISSING, calls["direction"].to_numpy()[call])
    flagged = (np.abs(kept) == 1).any(axis=1) | (clones["rule"] == COMPLEX).to_numpy()
    return clones[flagged].reset_index(drop=True), kept[flagged]


def overlapping_clones(clones: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The paper's regions: flagged clones that overlap."""
    placed = _placed(clones, study)
    placed["region"] = study.correction.layout.region(placed["first"].to_numpy())
    reached = (
        placed.groupby(["contig", "region"])["end"]
        .cummax()
        .groupby([placed["contig"], placed["region"]])
        .shift()
    )
    return placed.groupby((~(placed["start"] < reached)).cumsum()).agg({"first": "min", "stop": "max"})


def paper_tables(clones: pd.DataFrame, signs: NDArray[np.int8], study: Study) -> dict[str, pd.DataFrame]:
    cohort, is_complex = study.cohort, (clones["rule"] == COMPLEX).to_numpy()
    place = _placed(clones, study)[["chrom", "start", "end"]].astype({"chrom": str})
    names = pd.Series(read_array(cohort.probe_names, clones["row"].to_numpy()).astype(object), dtype=str)
    place.insert(0, "probe", names.where(names != ""))
    counted = signs[:, study.correction.passed]
    described = place.assign(
        rule=clones["rule"],
        complex=is_complex,
        components=clones["components"],
        variances=np.where(clones["pooled"], "equal", "free"),
        **clones[_STATISTICS].astype(float).round(4),
        losses=(counted == -1).sum(axis=1),
        gains=(counted == 1).sum(axis=1),
    )
    codes = np.where(is_complex[:, None], np.int8(_COMPLEX_CODE), signs)
    columns = (
        pd.arrays.IntegerArray(*pair)
        for pair in zip(codes.T.copy(), (signs == MISSING).T.copy(), strict=True)
    )
    matrix = pd.DataFrame(dict(zip(cohort.samples["sample"], columns, strict=True)))
    while place.columns.intersection(matrix.columns).size:  # A sample may be named "start".
        place = place.add_prefix("clone_")
    return {"cnvmix.clones": described, "cnvmix.matrix": pd.concat([place, matrix], axis=1)}


def _placed(clones: pd.DataFrame, study: Study) -> pd.DataFrame:
    return study.cohort.locate(pd.DataFrame({"first": clones["row"], "stop": clones["row"] + 1}))

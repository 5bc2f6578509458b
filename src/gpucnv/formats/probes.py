"""Probe lists: which probes are kept, their order, and how two files' probes are paired."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from gpucnv.genome.chromosomes import contig_key, genome_order, is_unplaced, plain_name

UNPLACED = -1


class Placement(NamedTuple):
    """The placed probes in genome order, and the input row of each."""

    probes: pd.DataFrame
    rows: NDArray[np.intp]


def intervals(
    first: ArrayLike, last: ArrayLike, one_based: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """0-based, half-open intervals of at least one base; UNPLACED if a position is missing or impossible."""
    first, last = np.asarray(first), np.asarray(last)
    placed = (first >= 0) & (last < 2**53)
    start = np.where(placed, np.maximum(first - one_based, 0), UNPLACED)
    return start.astype(np.int64), np.where(placed, np.maximum(last, start + 1), UNPLACED).astype(np.int64)


def place(probes: pd.DataFrame) -> Placement:
    """Drop the unplaced probes, and sort the rest by contig, start, end and name.

    Of several spellings of one contig, the first in the input is kept.
    """
    codes, names = pd.factorize(probes["chrom"])
    spellings = {contig_key(name): plain_name(name) for name in reversed(names) if not is_unplaced(name)}
    contigs = sorted(spellings.values(), key=genome_order)
    ranks = {contig_key(name): rank for rank, name in enumerate(contigs)}
    contig = np.array([*(ranks.get(contig_key(name), UNPLACED) for name in names), UNPLACED], np.int32)[codes]
    start = probes["start"].to_numpy()
    if min(contig.min(), start.min()) > UNPLACED and _ascend(contig, start):
        rows = np.arange(len(probes))  # The usual case, which need not copy the probes.
    else:
        keys = pa.table({"contig": contig, **{name: probes[name] for name in probes.columns.drop("chrom")}})
        by = [
            (name, "ascending") for name in ("contig", "start", "end", "probe") if name in keys.column_names
        ]
        rows = pc.sort_indices(keys, by).to_numpy().view(np.intp)
        rows = rows[((contig != UNPLACED) & (start != UNPLACED))[rows]]
        probes, contig = probes.take(rows).reset_index(drop=True), contig[rows]
    return Placement(probes.assign(chrom=pd.Categorical.from_codes(contig, pd.Index(contigs))), rows)


def pair(wanted: pd.DataFrame, offered: pd.DataFrame, repeats: bool = True) -> NDArray[np.int32]:
    """For each wanted probe, the row of the same probe among those offered, or -1.

    Probes are paired by name if both lists have names, else by position. With `repeats`, the rows of
    a repeated name are paired one to one in order of position; without, all are paired with the first.
    """
    by_name = "probe" in wanted and "probe" in offered
    keys = [frame["probe"] if by_name else _position_keys(frame) for frame in (wanted, offered)]
    codes = pd.factorize(pd.concat(keys, ignore_index=True))[0]
    ours, theirs = codes[: len(wanted)], codes[len(wanted) :]
    by_position = "start" in wanted and "start" in offered
    their_order = np.lexsort((offered["start"], theirs)) if by_position else np.argsort(theirs, kind="stable")
    counts = np.bincount(theirs, minlength=len(codes))
    occurrence = np.zeros(len(ours), np.intp)
    if repeats:
        order = np.lexsort((wanted["start"], ours)) if by_position else np.argsort(ours, kind="stable")
        occurrence[order] = np.arange(len(ours)) - np.searchsorted(ours[order], ours[order])
    found = occurrence < counts[ours]
    rows = np.full(len(ours), -1, np.int32)
    rows[found] = their_order[((np.cumsum(counts) - counts)[ours] + occurrence)[found]]
    return rows


def count_moved(ours: pd.DataFrame, theirs: pd.DataFrame, rows: NDArray[np.int32]) -> int:
    """How many of the probes that `pair` found are at another position in their list."""
    if "start" not in ours or "start" not in theirs:
        return 0
    here, there = ours[rows >= 0], theirs.take(rows[rows >= 0])
    other_contig = _contig_keys(here).to_numpy() != _contig_keys(there).to_numpy()
    return int((other_contig | (here["start"].to_numpy() != there["start"].to_numpy())).sum())


def _ascend(contig: NDArray[np.int32], start: NDArray[np.int64]) -> bool:
    return bool(np.where(contig[1:] == contig[:-1], start[1:] > start[:-1], contig[1:] > contig[:-1]).all())


def _contig_keys(probes: pd.DataFrame) -> pd.Series:
    return probes["chrom"].astype("category").map(contig_key, na_action="ignore").astype(str)


def _position_keys(probes: pd.DataFrame) -> pd.Series:
    return _contig_keys(probes) + ":" + probes["start"].astype(str) + "-" + probes["end"].astype(str)

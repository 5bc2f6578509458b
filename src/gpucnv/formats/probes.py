"""Probe lists: which probes are kept, their order, and how two files' probes are paired."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from gpucnv.genome.chromosomes import contig_key, genome_order, is_scaffold, is_unplaced, plain_name
from gpucnv.genome.intervals import CONTIG_SPAN, POSITION_LIMIT

UNPLACED = -1
# Two lists that share fewer probes than this are not from one array.
MIN_SHARED = 0.5
_NAMELESS = ("", ".")


class Placement(NamedTuple):
    """The placed probes in genome order, and the input row of each."""

    probes: pd.DataFrame
    rows: NDArray[np.intp]


def intervals(
    first: ArrayLike, last: ArrayLike, one_based: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """0-based, half-open intervals of at least one base; UNPLACED if a position is missing or impossible."""
    first, last = np.asarray(first), np.asarray(last)
    placed = (first >= 0) & (last < POSITION_LIMIT)
    start = np.where(placed, np.maximum(first - one_based, 0), UNPLACED)
    return start.astype(np.int64), np.where(placed, np.maximum(last, start + 1), UNPLACED).astype(np.int64)


def place(probes: pd.DataFrame) -> Placement:
    """Drop the controls and the unplaced probes, and sort the rest by contig, start, end and name.

    Scaffolds count as unplaced, unless most probes lie on them. Of several spellings of one contig,
    the first in the input is kept.
    """
    if "control" in probes:
        probes = probes.assign(start=probes["start"].mask(probes["control"], UNPLACED)).drop(
            columns="control"
        )
    codes, names = pd.factorize(probes["chrom"])
    scaffolds = np.array([*map(is_scaffold, names), False])
    dropped = scaffolds & (scaffolds[codes].mean() < 0.5)
    placed = [name for name, out in zip(names, dropped, strict=False) if not (out or is_unplaced(name))]
    spellings = {contig_key(name): plain_name(name) for name in reversed(placed)}
    contigs = sorted(spellings.values(), key=genome_order)
    ranks = {contig_key(name): rank for rank, name in enumerate(contigs)}
    contig = np.array([*(ranks.get(contig_key(name), UNPLACED) for name in names), UNPLACED], np.int32)[codes]
    start = probes["start"].to_numpy()
    if min(contig.min(), start.min()) > UNPLACED and _ascend(contig, start):
        rows = np.arange(len(probes))  # The usual case, which need not copy the probes.
    else:
        rows = _sorted_rows(probes, contig, np.flatnonzero((contig != UNPLACED) & (start != UNPLACED)))
        probes, contig = probes.take(rows).reset_index(drop=True), contig[rows]
    return Placement(probes.assign(chrom=pd.Categorical.from_codes(contig, pd.Index(contigs))), rows)


def pair(wanted: pd.DataFrame, offered: pd.DataFrame, repeats: bool = True) -> NDArray[np.int32]:
    """For each wanted probe, the row of the same probe among those offered, or -1.

    Probes are paired by name if both lists have names, else by position. With `repeats`, a name that is
    blank or repeated needs the same position too, and the rows that share both are paired one to one.
    Without, all are paired with the first.
    """
    by_name = "probe" in wanted and "probe" in offered
    keys = [frame["probe"] if by_name else _position_keys(frame) for frame in (wanted, offered)]
    codes = pd.factorize(pd.concat(keys, ignore_index=True))[0]
    by_position = "start" in wanted and "start" in offered
    if by_name and by_position and repeats:
        codes = _told_apart(codes, wanted, offered)
    ours, theirs = codes[: len(wanted)], codes[len(wanted) :]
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


def count_repeated_names(probes: pd.DataFrame) -> int:
    """How many rows have the name of an earlier one."""
    if "probe" not in probes:
        return 0
    names = pa.array(probes["probe"][~probes["probe"].isin(_NAMELESS)])
    return len(names) - pc.count_distinct(names).as_py()


def _told_apart(codes: NDArray[np.intp], wanted: pd.DataFrame, offered: pd.DataFrame) -> NDArray[np.intp]:
    """The codes of both lists' names, split by position where a name alone does not identify a probe."""
    lists = list(zip(np.split(codes, [len(wanted)]), (wanted, offered), strict=True))
    vague = np.zeros(len(codes), bool)
    for own, frame in lists:
        vague |= np.bincount(own, minlength=len(codes)) > 1
        vague[own[frame["probe"].isin(_NAMELESS)]] = True
    if not vague.any():
        return codes
    parts = [frame[vague[own]] for own, frame in lists]
    keys = pd.concat([part["probe"].astype(str) + " " + _position_keys(part) for part in parts])
    codes = codes.copy()
    codes[vague[codes]] = len(codes) + pd.factorize(keys)[0]
    return pd.factorize(codes)[0]


def _sorted_rows(probes: pd.DataFrame, contig: NDArray[np.int32], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """One number orders nearly all probes, and much more quickly than the further keys that settle ties."""
    place = contig[rows] * np.int64(CONTIG_SPAN) + probes["start"].to_numpy()[rows]
    order = np.argsort(place)
    rows, same = rows[order], np.diff(place[order]) == 0
    (tied,) = np.nonzero(np.r_[same, False][: len(rows)] | np.r_[False, same][: len(rows)])
    further = {name: probes[name].take(rows[tied]) for name in ("end", "probe") if name in probes}
    keys = pa.table({"place": place[order[tied]], **further, "row": rows[tied]})
    rows[tied] = rows[tied][pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])]
    return rows


def _ascend(contig: NDArray[np.int32], start: NDArray[np.int64]) -> bool:
    return bool(np.where(contig[1:] == contig[:-1], start[1:] > start[:-1], contig[1:] > contig[:-1]).all())


def _contig_keys(probes: pd.DataFrame) -> pd.Series:
    return probes["chrom"].astype("category").map(contig_key, na_action="ignore").astype(str)


def _position_keys(probes: pd.DataFrame) -> pd.Series:
    return _contig_keys(probes) + ":" + probes["start"].astype(str) + "-" + probes["end"].astype(str)

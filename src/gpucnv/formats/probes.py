"""Probe lists: which probes are kept, their order, and how two files' probes are paired."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from gpucnv.formats.names import TEXT, hashed, mixed, parts
from gpucnv.formats.probe_lists import code_type, grouped, loaded, taken
from gpucnv.genome.chromosomes import contig_key, genome_order, is_scaffold, is_unplaced, plain_name
from gpucnv.genome.intervals import CONTIG_SPAN, POSITION_LIMIT

UNPLACED = -1
# Two lists that share fewer probes than this are not from one array.
MIN_SHARED = 0.5
_NAMELESS = ("", ".")
_DRAWS_PER_PART = 256


class Placement(NamedTuple):
    """The placed probes in genome order, and the input row of each."""

    probes: pd.DataFrame
    rows: NDArray[np.int32]


def intervals(
    first: ArrayLike, last: ArrayLike, one_based: bool
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """0-based, half-open intervals of at least one base; UNPLACED if a position is missing or impossible."""
    first, last = np.asarray(first), np.asarray(last)
    placed = (first >= 0) & (last < POSITION_LIMIT)
    start = np.where(placed, np.maximum(first - one_based, 0), UNPLACED)
    return start.astype(np.int64), np.where(placed, np.maximum(last, start + 1), UNPLACED).astype(np.int64)


def place(probes: pd.DataFrame, scratch: Path | None = None) -> Placement:
    """Drop the controls and the unplaced probes, and sort the rest by contig, start, end and name.

    Scaffolds count as unplaced, unless most probes lie on them. Of several spellings of one contig,
    the first in the input is kept.
    """
    contig, contigs = _ranked(probes["chrom"])
    contig[probes["start"].to_numpy() == UNPLACED] = UNPLACED
    if "control" in probes:
        contig[probes["control"].to_numpy()] = UNPLACED
    probes = probes.drop(columns="control", errors="ignore")
    probes["chrom"] = pd.Categorical.from_codes(contig, pd.Index(contigs))
    if contig.min() > UNPLACED and _ascend(contig, probes["start"].to_numpy()):
        return Placement(probes, np.arange(len(probes), dtype=np.int32))  # The usual case needs no copy.
    del contig
    rows = _genome_order(probes)
    return Placement(taken(probes, rows, scratch), rows)


def pair(wanted: pd.DataFrame, offered: pd.DataFrame, repeats: bool = True) -> NDArray[np.int32]:
    """For each wanted probe, the row of the same probe among those offered, or -1.

    Probes are paired by name if both lists have names, else by position. With `repeats`, a name that is
    blank or repeated needs the same position too, and the rows that share both are paired one to one.
    Without, all are paired with the first.
    """
    by_name = "probe" in wanted and "probe" in offered
    count = len(parts(max(len(wanted), len(offered))))
    if count <= 1:
        return _pair_at_once(wanted, offered, by_name, repeats)
    rows = np.empty(len(wanted), np.int32)
    for ours, theirs in zip(_alike(wanted, by_name, count), _alike(offered, by_name, count), strict=True):
        found = _pair_at_once(loaded(wanted, ours), loaded(offered, theirs), by_name, repeats)
        rows[ours] = np.append(theirs, -1)[found]
    return rows


def count_moved(ours: pd.DataFrame, theirs: pd.DataFrame, rows: NDArray[np.int32]) -> int:
    """How many of the probes that `pair` found are at another position in their list."""
    if "start" not in ours or "start" not in theirs:
        return 0
    ours, theirs, moved = ours[["chrom", "start"]], theirs[["chrom", "start"]], 0
    for part in parts(len(rows)):
        found = rows[part] >= 0
        here, there = ours.iloc[part][found], theirs.take(rows[part][found])
        other_contig = pc.not_equal(_contig_keys(here), _contig_keys(there)).to_numpy(zero_copy_only=False)
        moved += int((other_contig | (here["start"].to_numpy() != there["start"].to_numpy())).sum())
    return moved


def count_repeated_names(probes: pd.DataFrame) -> int:
    """How many rows have the name of an earlier one."""
    if "probe" not in probes:
        return 0
    column, count = probes[["probe"]], len(parts(len(probes)))
    groups = (loaded(column, rows) for rows in _alike(probes, True, count)) if count > 1 else [column]
    named = (pa.array(group["probe"][~group["probe"].isin(_NAMELESS)]) for group in groups)
    return sum(len(names) - pc.count_distinct(names).as_py() for names in named)


def _alike(probes: pd.DataFrame, by_name: bool, count: int) -> Iterator[NDArray[np.intp]]:
    """Groups of rows that keep equal names, or else equal starts, together. A hash decides nothing more."""

    def group_of(part: slice) -> NDArray[np.uint64]:
        column = probes["probe" if by_name else "start"].iloc[part]
        return (hashed(column) if by_name else mixed(column.to_numpy())) % np.uint64(count)

    return grouped(len(probes), count, group_of)


def _pair_at_once(
    wanted: pd.DataFrame, offered: pd.DataFrame, by_name: bool, repeats: bool
) -> NDArray[np.int32]:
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


def _told_apart(codes: NDArray[np.intp], wanted: pd.DataFrame, offered: pd.DataFrame) -> NDArray[np.intp]:
    """The codes of both lists' names, split by position where a name alone does not identify a probe."""
    lists = list(zip(np.split(codes, [len(wanted)]), (wanted, offered), strict=True))
    vague = np.zeros(len(codes), bool)
    for own, frame in lists:
        vague |= np.bincount(own, minlength=len(codes)) > 1
        vague[own[frame["probe"].isin(_NAMELESS)]] = True
    if not vague.any():
        return codes
    unclear = [frame[vague[own]] for own, frame in lists]
    keys = pd.concat([frame["probe"].astype(TEXT) + " " + _position_keys(frame) for frame in unclear])
    codes = codes.copy()
    codes[vague[codes]] = len(codes) + pd.factorize(keys)[0]
    return pd.factorize(codes)[0]


def _ranked(chrom: pd.Series) -> tuple[NDArray[np.integer], list[str]]:
    """Each probe's index among the contigs in genome order, or UNPLACED; and those contigs."""
    listed = chrom.astype("category").cat
    codes, names = listed.codes.to_numpy(), listed.categories
    scaffolds = np.array([*map(is_scaffold, names), False])
    dropped = scaffolds & (scaffolds[codes].mean() < 0.5)
    met = [names[code] for code in pd.unique(codes).tolist() if code >= 0 and not dropped[code]]
    spellings = {contig_key(name): plain_name(name) for name in reversed(met) if not is_unplaced(name)}
    contigs = sorted(spellings.values(), key=genome_order)
    ranks = {contig_key(name): rank for rank, name in enumerate(contigs)}
    by_code = [*(ranks.get(contig_key(name), UNPLACED) for name in names), UNPLACED]
    return np.array(by_code, code_type(len(contigs)))[codes], contigs


def _genome_order(probes: pd.DataFrame) -> NDArray[np.int32]:
    """The placed rows, sorted a stretch of the genome at a time. The stretches have about a part each."""
    contig, start = probes["chrom"].cat.codes.to_numpy(), probes["start"].to_numpy()

    def places(rows: slice | NDArray[np.intp]) -> NDArray[np.int64]:
        return contig[rows] * np.int64(CONTIG_SPAN) + start[rows]

    def stretch_of(part: slice) -> NDArray[np.intp]:
        return np.where(contig[part] == UNPLACED, -1, np.searchsorted(edges, places(part)))

    count = len(parts(len(probes)))
    drawn = np.random.default_rng(0).integers(len(probes), size=count * _DRAWS_PER_PART)
    edges = np.sort(places(drawn))[_DRAWS_PER_PART::_DRAWS_PER_PART]
    order, done = np.empty(np.count_nonzero(contig != UNPLACED), np.int32), 0
    for rows in grouped(len(probes), count, stretch_of):
        order[done : done + len(rows)] = _sorted_rows(probes, rows, places(rows))
        done += len(rows)
    return order


def _sorted_rows(probes: pd.DataFrame, rows: NDArray[np.intp], place: NDArray[np.int64]) -> NDArray[np.intp]:
    """One number orders nearly all probes, and much more quickly than the further keys that settle ties."""
    order = np.argsort(place)
    rows, same = rows[order], np.diff(place[order]) == 0
    (tied,) = np.nonzero(np.r_[same, False][: len(rows)] | np.r_[False, same][: len(rows)])
    further = {
        name: pd.Series(probes[name].array.take(rows[tied])) for name in ("end", "probe") if name in probes
    }
    keys = pa.table({"place": place[order[tied]], **further, "row": rows[tied]})
    rows[tied] = rows[tied][pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])]
    return rows


def _ascend(contig: NDArray[np.integer], start: NDArray[np.integer]) -> bool:
    return bool(np.where(contig[1:] == contig[:-1], start[1:] > start[:-1], contig[1:] > contig[:-1]).all())


def _contig_keys(probes: pd.DataFrame) -> pa.Array:
    codes, names = pd.factorize(probes["chrom"])
    return pa.array([*map(contig_key, names), ""], pa.string()).take(codes % (len(names) + 1))


def _position_keys(probes: pd.DataFrame) -> pd.Series:
    ends = (pa.array(probes[name].to_numpy()).cast(pa.string()) for name in ("start", "end"))
    return pd.Series(pc.binary_join_element_wise(_contig_keys(probes), *ends, ":"), probes.index, TEXT)

"""Whether each of a child's calls is inherited or new."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.formats.labels import labels
from gpucnv.genome.intervals import Integers, merge_rows, overlapping_rows
from gpucnv.genome.pedigree import givers
from gpucnv.methods.grading import Scales
from gpucnv.methods.steps import ENDS, Called, Study, ends_of
from gpucnv.population.neighbours import shared_length
from gpucnv.population.regions import pieces_within
from gpucnv.population.roster import Roster

VERDICTS = ["unknown", "inherited", "de_novo"]
# Log-likelihood ratios that a parent has the CNV. About one CNV in a hundred is new, so to be 95% sure
# of that takes -7 in both parents, and a call that is false no more than once in a thousand times.
_CARRIER_RATIO, _NONCARRIER_RATIO, _SURE_QUALITY = 3.0, -7.0, 30
# The middle of a longer call says enough.
_MOST_PROBES = 500


def judge_inheritance(called: Called, kinds: NDArray, roster: Roster, study: Study | None) -> pd.Categorical:
    """`kinds` is each call's. With a `study`, a parent who has no call is judged by the signal."""
    calls, verdict = called.calls, np.zeros(len(called.calls), np.int8)
    sample, direction = calls["sample"].to_numpy(), calls["direction"].to_numpy()
    has_parent = roster.pedigree.parents.max(axis=1) >= 0
    rows = np.flatnonzero(has_parent[sample] & (direction != 0))
    parents, kind = roster.pedigree.parents[sample[rows]], kinds[rows]
    gives = givers(kind, roster.ploidy[kind, sample[rows]])
    known = gives & (parents >= 0) & (roster.ploidy[kind[:, None], parents] > 0)

    # Each question is whether one parent has one call.
    call, role = np.nonzero(known)
    asked = (
        calls[[*ENDS, "direction", "contig", "start", "end"]]
        .iloc[rows[call]]
        .assign(sample=parents[call, role])
    )
    has, lacks = _by_calls(asked, called)
    if study and not has.all():
        open_ = np.flatnonzero((np.bincount(call, has)[call] == 0) & (asked["stop"] > asked["first"]))
        ratio = np.full(len(asked), np.nan)
        ratio[open_] = _by_signal(asked.iloc[open_], called, study)
        sure = (calls["quality"].to_numpy()[rows] >= _SURE_QUALITY)[call]
        has, lacks = has | (ratio > _CARRIER_RATIO), lacks & sure & (ratio < _NONCARRIER_RATIO)

    inherited, cleared = (np.bincount(call, each, len(rows)) for each in (has, lacks))
    new = (
        (cleared == gives.sum(axis=1))
        & (cleared > 0)
        & roster.passed[sample[rows]]
        & called.unfiltered()[rows]
    )
    verdict[rows] = np.select([inherited > 0, new], [1, 2])
    return labels(verdict, VERDICTS)


def _by_calls(asked: pd.DataFrame, called: Called) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether the parent's calls that way cover half of the call; and whether it has nothing at all there."""
    of_parents = called.calls["sample"].isin(asked["sample"]).to_numpy()
    theirs, unfiltered = called.calls[of_parents], called.unfiltered()[of_parents]
    n_contigs = called.calls["contig"].to_numpy().max(initial=0) + np.int64(1)

    def intervals(table: pd.DataFrame) -> tuple[Integers, Integers]:
        group = table["sample"].to_numpy(int) * n_contigs + table["contig"].to_numpy(int)
        return group, table[["start", "end"]].to_numpy(int)

    (group, ends), (their_group, their_ends) = intervals(asked), intervals(theirs)
    i, j = overlapping_rows(ends, their_ends, group, their_group)
    agreement = asked["direction"].to_numpy()[i] * theirs["direction"].to_numpy()[j]
    if called.from_matrix:
        agreement[(ends[i] != their_ends[j]).any(axis=1)] = -1
    shared = np.bincount(
        i, shared_length(ends[i], their_ends[j]) * ((agreement > 0) & unfiltered[j]), len(asked)
    )
    return 2 * shared >= np.diff(ends)[:, 0], np.bincount(i, agreement >= 0, len(asked)) == 0


def _by_signal(asked: pd.DataFrame, called: Called, study: Study) -> NDArray:
    assert called.model and called.model.platform
    if asked.empty:
        return np.empty(0)
    study = replace(study, correction=called.model.correction)
    trimmed = ((asked["stop"] - asked["first"] - _MOST_PROBES) // 2).clip(lower=0)
    asked = asked.assign(first=asked["first"] + trimmed, stop=asked["stop"] - trimmed)
    # The others' calls matter only where the parents are weighed.
    calls, places = called.calls[called.calls["direction"] != 0], merge_rows(ends_of(asked))
    call, _, pieces = pieces_within(ends_of(calls), places)
    near = calls.iloc[call].assign(first=pieces[:, 0], stop=pieces[:, 1])
    scales = Scales.of(near, study, called.model.platform)
    weighed = scales.with_copies(asked[["sample", *ENDS, "direction"]].reset_index(drop=True))
    return weighed["ratio"].to_numpy()

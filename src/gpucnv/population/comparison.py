"""Scoring calls against the truth, by event and by base pair."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.chromosomes import contig_key
from gpucnv.genome.intervals import Integers, covered_length, overlapping_pairs, probe_ranges
from gpucnv.population.concordance import shared_labels
from gpucnv.population.frequency import share
from gpucnv.population.neighbours import reciprocal_overlap


@dataclass(frozen=True)
class Agreement:
    """How much was called, how much is true and how much is both, in events or base pairs.

    A share of nothing, such as the precision of no calls, is NaN.
    """

    called: int
    true: int
    matched: int

    @property
    def precision(self) -> float:
        return float(share(self.matched, self.called))

    @property
    def recall(self) -> float:
        return float(share(self.matched, self.true))

    @property
    def f1(self) -> float:
        return float(share(2 * self.matched, self.called + self.true))

    @property
    def jaccard(self) -> float:
        return float(share(self.matched, self.called + self.true - self.matched))


@dataclass(frozen=True, eq=False)
class Scores:
    """Calls against the truth.

    `cn_agreement` is the share of matched events with the true copy number, among those where both
    tables give one. `call_matched` and `truth_matched` have one value for each row of their table.
    """

    events: Agreement
    bases: Agreement
    cn_agreement: float
    call_matched: NDArray[np.bool_] = field(repr=False)
    truth_matched: NDArray[np.bool_] = field(repr=False)

    def table(self) -> pd.DataFrame:
        """The scores, with a row by event and a row by base pair."""
        columns = ["called", "true", "matched", "precision", "recall", "f1", "jaccard"]
        rows = [[getattr(each, column) for column in columns] for each in (self.events, self.bases)]
        table = pd.DataFrame(rows, columns=columns, index=pd.Index(["event", "base pair"], name="by"))
        return table.assign(cn_agreement=[self.cn_agreement, np.nan])


class _Intervals(NamedTuple):
    group: Integers
    start: Integers
    end: Integers

    def ends(self, rows: Integers) -> Integers:
        return np.column_stack([self.start[rows], self.end[rows]])


def compare_calls(
    calls: pd.DataFrame, truth: pd.DataFrame, *, probes: pd.DataFrame | None = None, overlap: float = 0.5
) -> Scores:
    """Score `calls` against `truth`.

    A call matches a true event of the same sample and type when each covers at least `overlap` of the
    other. Matching is one to one, closest pairs first.

    Parameters
    ----------
    calls, truth
        Tables of `sample chrom start end type`, 0-based and half-open, and optionally `cn`.
    probes
        A table of `chrom start`. With it, overlap is counted in the probes that start inside each
        event, and an event without probes matches nothing. Without it, overlap is in base pairs.
    """
    if not 0 < overlap <= 1:
        raise GpucnvError(f"The overlap is {overlap}: give a share above 0 and at most 1, such as 0.5.")
    _require(calls, "calls", ["sample", "chrom", "start", "end", "type"])
    _require(truth, "truth", ["sample", "chrom", "start", "end", "type"])
    called, true = _grouped(calls, truth)
    bases = _agreement_by_base(called, true)
    if probes is not None:
        _require(probes, "probes", ["chrom", "start"])
        called, true = _in_probes(called, calls, probes), _in_probes(true, truth, probes)
    call_row, truth_row = _match(called, true, overlap)
    return Scores(
        events=Agreement(len(calls), len(truth), len(call_row)),
        bases=bases,
        cn_agreement=_share_equal(_copy_numbers(calls)[call_row], _copy_numbers(truth)[truth_row]),
        call_matched=np.bincount(call_row, minlength=len(calls)) > 0,
        truth_matched=np.bincount(truth_row, minlength=len(truth)) > 0,
    )


def agreement_by_base(called: pd.DataFrame, true: pd.DataFrame) -> Agreement:
    """How many base pairs two tables of ``chrom start end`` cover, whoever carries what."""
    return _agreement_by_base(*_grouped(*(table.assign(sample="", type="") for table in (called, true))))


def _require(table: pd.DataFrame, name: str, columns: list[str]) -> None:
    for column in columns:
        if column not in table or table[column].isna().any():
            raise GpucnvError(f"The {name} table needs a column {column!r} with a value in every row.")


def _chromosomes(table: pd.DataFrame) -> NDArray[np.object_]:
    codes, names = pd.factorize(table["chrom"])
    return np.array([contig_key(str(name)) for name in names], dtype=object)[codes]


def _grouped(calls: pd.DataFrame, truth: pd.DataFrame) -> tuple[_Intervals, _Intervals]:
    """Both tables as intervals, with one group for each sample, chromosome and type."""
    tables = [calls, truth]
    called, true = (
        _Intervals(group, table["start"].to_numpy(np.int64), table["end"].to_numpy(np.int64))
        for group, table in zip(shared_labels(tables, ["sample", "type"]), tables, strict=True)
    )
    return called, true


def _in_probes(events: _Intervals, table: pd.DataFrame, probes: pd.DataFrame) -> _Intervals:
    ranks = probe_ranges(_chromosomes(table), events.start, events.end, _chromosomes(probes), probes["start"])
    return _Intervals(events.group, *ranks)


def _agreement_by_base(called: _Intervals, true: _Intervals) -> Agreement:
    in_calls, in_truth = covered_length(*called), covered_length(*true)
    in_either = covered_length(*np.concatenate([called, true], axis=1))
    return Agreement(in_calls, in_truth, in_calls + in_truth - in_either)


def _match(called: _Intervals, true: _Intervals, overlap: float) -> tuple[Integers, Integers]:
    """Rows of the matched pairs, as a greedy pass from the highest reciprocal overlap would pick them."""
    a, b = overlapping_pairs(*called, *true)
    reciprocal = reciprocal_overlap(called.ends(a), true.ends(b))
    ranked = np.argsort(-reciprocal, kind="stable")
    undecided = ranked[reciprocal[ranked] >= overlap]
    chosen = np.zeros(len(a), dtype=bool)
    while len(undecided):
        # A pair that is the best left for both of its rows is one that the greedy pass would take.
        best = ~pd.Index(a[undecided]).duplicated() & ~pd.Index(b[undecided]).duplicated()
        chosen[undecided[best]] = True
        undecided = undecided[~np.isin(a[undecided], a[chosen]) & ~np.isin(b[undecided], b[chosen])]
    return a[chosen], b[chosen]


def _copy_numbers(table: pd.DataFrame) -> NDArray[np.float64]:
    return table["cn"].to_numpy(float, na_value=np.nan) if "cn" in table else np.full(len(table), np.nan)


def _share_equal(a: NDArray[np.float64], b: NDArray[np.float64]) -> float:
    return float(share((a == b).sum(), np.isfinite(a + b).sum()))

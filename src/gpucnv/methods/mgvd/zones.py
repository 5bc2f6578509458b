"""Merging and pruning segments into zones and calls; describing zones, and scoring them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.methods.steps import ENDS, Study
from gpucnv.population.comparison import agreement_by_base
from gpucnv.store.cohort import Cohort


@dataclass(frozen=True)
class Tidying:
    """Limits in base pairs, or where they are None, in probes as the `window` implies."""

    merge_bp: int | None
    least_bp: int | None
    window: int
    study: Study

    def zones(self, candidates: pd.DataFrame) -> pd.DataFrame:
        return self.calls(candidates.assign(sample=0, direction=0))[ENDS]

    def calls(self, pieces: pd.DataFrame) -> pd.DataFrame:
        """Join the pieces of one sample and direction that follow each other closely, then drop the short."""
        pieces = self.study.cohort.locate(pieces.sort_values(["sample", "first"]))
        first, stop, start, end = pieces[[*ENDS, "start", "end"]].to_numpy(int).T
        stretch = self.study.correction.layout.stretch(first)
        joins = ~np.diff([pieces["sample"], pieces["direction"], stretch]).any(axis=0)
        if self.merge_bp is None:
            joins &= first[1:] - stop[:-1] < 2 * self.window - 1
        else:
            joins &= (start[1:] - end[:-1] < self.merge_bp) | (first[1:] == stop[:-1])
        rules = dict.fromkeys(["sample", "direction", "first", "start"], "first")
        rules |= dict.fromkeys(["stop", "end", "score"], "max")
        whole = pieces.groupby(np.cumsum(np.r_[0, ~joins])[: len(pieces)]).agg(rules)
        if self.least_bp is None:
            return whole[whole["stop"] - whole["first"] >= self.window]
        return whole[whole["end"] - whole["start"] >= self.least_bp]


def score_zones(zones: pd.DataFrame, truth: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Agreement by base pair: on each chromosome that the truth covers, and on ``all`` of those."""
    zones = cohort.locate(zones)
    covered = [contig.name for contig in cohort.contigs if (truth["chrom"] == contig.name).any()]
    rows = []
    for label, names in [("all", covered), *((name, [name]) for name in covered)]:
        called, true = (table[table["chrom"].isin(names)] for table in (zones, truth))
        bases = agreement_by_base(called, true)
        rows.append(
            (label, len(called), bases.called, bases.true, bases.recall, 1 - bases.precision, bases.f1)
        )
    return pd.DataFrame(
        rows, columns=["chrom", "zones", "called_bp", "true_bp", "sensitivity", "fdr", "f1"]
    ).round(4)


def described(zones: pd.DataFrame, candidates: pd.DataFrame) -> pd.DataFrame:
    """Add the highest ``score`` within each zone, and the ``label`` that over half of its probes have."""
    ends = zones[ENDS].to_numpy(int)
    zone, at = overlapping_rows(ends, candidates[ENDS].to_numpy(int))
    parts = candidates.iloc[at].assign(zone=zone).reset_index(drop=True)
    parts["share"] = (parts["stop"] - parts["first"]) / np.diff(ends)[zone, 0]
    labelled = (
        parts[parts["label"] != ""]
        .sort_values("share")
        .groupby("zone")
        .agg({"share": "sum", "label": "last"})
    )
    zones = pd.DataFrame(ends, columns=ENDS)
    label = labelled["label"][labelled["share"] > 0.5].astype("string")
    return zones.assign(
        score=parts.groupby("zone")["score"].max().astype(float).round(3), label=label.reindex(zones.index)
    )

"""Taking variants best first, so that each stretch of a sample is explained once."""

from math import exp, inf, log, log1p
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_pairs
from gpucnv.kernels.em import TWO_PLACES
from gpucnv.store.findings import PHRED

# Fewer carriers than this are not a cluster: at one probe they cannot be told from wild values.
LEAST_CLUSTER = 3
# A locus that varies one way is a likely place to vary the other way too.
_SECOND_DIRECTION_PRIOR = -3.0
_DISPLACING_COST = 2.0


def pooled_evidence(log_ratio: float, k: int, n: int) -> float:
    """The evidence of k carriers among n whose log ratios add up to this, at their own frequency."""
    return log_ratio + k * log(k / n) + (n - k) * log(max(1 - k / n, 1e-9)) if k else 0.0


def overlapping_calls(carriers: pd.DataFrame) -> list[list[int]]:
    """For each possible call, those of its sample that claim the same probes.

    Zero copies, or many, within a longer and milder event is no rival of that event. Nor is a short
    gain within a loss, or the reverse.
    """
    interval = carriers["sample"], carriers["first"], carriers["stop"]
    call, other = overlapping_pairs(*interval, *interval)
    first, stop, direction, log2 = (
        carriers[name].to_numpy() for name in ("first", "stop", "direction", "log2")
    )
    width, shared = stop - first, np.minimum(stop[call], stop[other]) - np.maximum(first[call], first[other])
    compatible = (direction[call] != direction[other]) & (2 * shared < np.maximum(width[call], width[other]))
    extreme = ((carriers["cn"] == 0) | (carriers["cn"] > carriers["ploidy"] + 2)).to_numpy()
    nested = [
        extreme[a] & ~extreme[b] & (width[a] < 0.75 * width[b]) & (np.abs(log2[a]) > 1.5 * np.abs(log2[b]))
        for a, b in ((call, other), (other, call))
    ]
    rival = ~np.any([compatible, *nested], axis=0)
    call, other = call[rival], other[rival]
    bounds, others = np.searchsorted(call, np.arange(len(carriers) + 1)).tolist(), other.tolist()
    return [others[low:high] for low, high in zip(bounds, bounds[1:], strict=False)]


class Contest:
    """A sample that already has a call in a place counts for a later variant only by what that adds."""

    def __init__(self, carriers: pd.DataFrame, overlaps: list[list[int]]) -> None:
        self._carriers, self._overlaps = carriers, overlaps
        self._passed, self._score, self._log_ratio, self._log_odds = (
            carriers[name].tolist() for name in ("passed", "score", "log_ratio", "log_odds")
        )
        # The standing calls: what a rival must beat, and the log odds that each is a CNV.
        self._credit: dict[int, float] = {}
        self._odds: dict[int, float] = {}
        self._contested: set[int] = set()
        self._real_loci: set[int] = set()

    def hold(self, variants: pd.DataFrame) -> NDArray:
        """Judge every variant, and return its probability. An earlier run may have ``settled`` its odds."""
        members, probability = self._carriers.groupby("variant").indices, np.zeros(len(variants))
        ranked: Any = variants.assign(is_settled=variants["settled"].notna())
        ranked = ranked.sort_values(["is_settled", "support", "score"], ascending=False, kind="stable")
        for variant in ranked.itertuples():
            probability[variant.Index] = self._judge(variant, list(map(int, members[variant.Index])))
        return probability

    def verdicts(self) -> pd.DataFrame:
        """The possible calls, with ``kept``, ``quality``, and whether another call has ``displaced`` one."""
        odds = pd.Series(self._odds, dtype=float).reindex(self._carriers.index, fill_value=-inf)
        kept = odds > -inf
        displaced = self._carriers.index.isin(self._contested) & ~kept
        return self._carriers.assign(kept=kept, displaced=displaced, quality=PHRED * np.logaddexp(0, odds))

    def _judge(self, variant: Any, calls: list[int]) -> float:
        rivals = {call: [other for other in self._overlaps[call] if other in self._credit] for call in calls}
        added = {call: self._added(call, rivals[call]) for call in calls}
        prior = {call: self._log_odds[call] - self._log_ratio[call] for call in calls}
        # Being common does not help a variant to displace another's call.
        bar = {
            call: max(-prior[call], 0) + _DISPLACING_COST if rivals[call] else -prior[call] for call in calls
        }
        carrying = [call for call in calls if added[call] > bar[call]]
        counted = [added[call] for call in carrying if self._passed[call]]
        odds = self._variant_odds(variant, counted, any(rivals.values()))
        genuine = min(odds, variant.ceiling)

        winners = {}
        if genuine > 0:
            self._real_loci.add(variant.locus)
            winners = {call: _both(genuine, self._log_odds[call]) for call in carrying}
        # A failed sample shapes no locus, but can still be called on its own evidence.
        for call in calls if variant.places >= TWO_PLACES else ():
            alone = added[call] + variant.prior - log(max(variant.fitted, 1))
            if not self._passed[call] and alone > winners.get(call, 0):
                winners[call] = alone

        for call, call_odds in winners.items():
            for rival in rivals[call]:
                call_odds = max(call_odds, self._odds.pop(rival))
                del self._credit[rival]
            self._contested.update(rivals[call])
            self._odds[call] = call_odds
            self._credit[call] = self._score[call] + log(max(variant.k, 1) / max(variant.fitted, 1))
        self._contested.update(call for call in calls if rivals[call])
        return exp(-_softplus(-odds))

    def _added(self, call: int, rivals: list[int]) -> float:
        beyond = self._score[call] - sum(self._credit[rival] for rival in rivals) if rivals else inf
        return min(self._log_ratio[call], beyond)

    def _variant_odds(self, variant: Any, counted: list[float], contested: bool) -> float:
        """Log odds of a variant, from the log ratios of the carriers that it still has."""
        if variant.is_settled:
            return variant.settled
        k = len(counted)
        if k < (LEAST_CLUSTER if variant.places < TWO_PLACES else 1):
            return -inf
        evidence = variant.evidence * k / max(variant.k, 1)
        if k < 0.75 * variant.k or (contested and k < LEAST_CLUSTER):
            evidence = min(variant.evidence, pooled_evidence(sum(counted), k, variant.fitted))
        if variant.locus in self._real_loci:
            return evidence + _SECOND_DIRECTION_PRIOR
        # The frequency was fitted, and k carriers leave it a range of this width in logs.
        return evidence + variant.prior + log(2 * np.pi / k) / 2


def _softplus(x: float) -> float:
    return max(x, 0) + log1p(exp(-abs(x)))


def _both(first: float, second: float) -> float:
    """Log odds that two independent claims both hold."""
    low, high = sorted((first, second))
    return low if high < 0 else low - log1p(exp(low - high) + exp(-high))

"""Deciding which candidates are loci, and which of a sample's overlapping calls stands."""

from collections import defaultdict
from math import log

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_pairs
from gpucnv.kernels.mixture import TWO_PLACES
from gpucnv.methods.joint.genotyping import PHRED
from gpucnv.methods.joint.peaks import TYPICAL_LENGTH

# Classes of width by their least number of probes, with the independent windows that start at a probe.
_LEAST_WIDTH = np.array([1, 2, 3, 5, 9, 25])
_WINDOWS_PER_PROBE = np.array([1, 1, 1.5, 1.5, 1, 0.1])
_MOST_RARE_CARRIERS = 2
# At one probe, fewer carriers than this cannot be told from wild values.
_LEAST_CLUSTER = 3
_CLUSTER_EVIDENCE = 5.0

# Before the data speak: this many variants in this many probes, and one of every class of width.
_PRIOR_VARIANTS, _PRIOR_PROBES = 0.3, 5000
_MOST_DENSITY = 2e-3
# A locus that varies one way is a likely place to vary the other way too.
_SECOND_DIRECTION_PRIOR = -3.0


def outvoted(loci: pd.DataFrame, least_step: float) -> NDArray[np.int64]:
    """The candidates that mostly lie within a better one, and take another cluster for the expected ploidy."""
    first, stop, evidence, centre = (loci[name].to_numpy() for name in ("first", "stop", "evidence", "centre"))
    interval = np.zeros(len(loci)), first, stop
    a, b = overlapping_pairs(*interval, *interval)
    shared = np.minimum(stop[a], stop[b]) - np.maximum(first[a], first[b])
    within = 2 * shared >= stop[a] - first[a]
    # Only a common variant leaves the expected ploidy in doubt.
    common = loci["margin"].to_numpy() < np.inf
    return a[within & common[a] & common[b] & (evidence[b] > evidence[a]) & (np.abs(centre[a] - centre[b]) > least_step)]


def select_calls(loci: pd.DataFrame, carriers: pd.DataFrame, n_probes: int, spacing: float) -> pd.DataFrame:
    """Mark each possible call as ``kept`` or ``displaced``, with its ``quality``.

    A variant is a locus's losses or its gains. Variants are taken best first. A sample that already
    has a call there counts for a later variant only by what that adds to the earlier call. How dense
    variants are, which is the prior, is learned from a first round.
    """
    carriers = carriers.assign(variant=carriers.groupby(["locus", "direction"]).ngroup())
    variants = _variants(loci, carriers)
    group = variants["group"].to_numpy()
    single = variants["places"].to_numpy() < TWO_PLACES
    variants["doubt"] = np.where(single, _log_artefact_share(variants, single, spacing), -np.inf)
    n_samples = int(np.max(loci["fitted"].to_numpy(), initial=1))
    probability = np.zeros(len(variants))
    for _ in range(3):
        found = np.bincount(group, probability, 2 * len(_LEAST_WIDTH)).reshape(2, -1)
        variants["prior"] = np.log(_density(found, n_probes, n_samples)).ravel()[group]
        decided, probability = _decide(variants, carriers)
    return decided


def _density(found: NDArray, n_probes: int, n_samples: int) -> NDArray:
    """Variants per window and per unit of log frequency, from (rare or common, width class) counts."""
    total = found.sum(axis=1, keepdims=True)
    per_probe = (total + _PRIOR_VARIANTS) / (n_probes + _PRIOR_PROBES) * (found + 1) / (total + found.shape[1])
    log_frequencies = np.array([[1.5], [max(log(n_samples) - 1, 1)]])
    return np.minimum(per_probe / _WINDOWS_PER_PROBE / log_frequencies, _MOST_DENSITY)


def _log_artefact_share(variants: pd.DataFrame, single: NDArray[np.bool_], spacing: float) -> float:
    """The log share of one-probe clusters that are not CNVs.

    A SNP under a short probe splits a cohort just as a CNV does. Only the numbers tell: where probes
    are dense, CNVs of one probe are no commoner than those of a few.
    """
    common = (variants["k"] >= _LEAST_CLUSTER) & (variants["evidence"] > _CLUSTER_EVIDENCE)
    clusters = (common & single).sum()
    wider = variants.loc[common & ~single & (variants["places"] < 5), "first"].nunique()
    plausible = (wider + 2) * max((spacing / TYPICAL_LENGTH) ** 2, 0.5)
    return log(1 - plausible / clusters) if clusters > plausible else -np.inf


def _pooled(log_ratio: float, k: int, n: int) -> float:
    """The evidence of k carriers among n whose ratios add up to this, at their own frequency."""
    return log_ratio + k * log(k / n) + (n - k) * log(max(1 - k / n, 1e-9)) if k else 0.0


def _variants(loci: pd.DataFrame, carriers: pd.DataFrame) -> pd.DataFrame:
    counted = carriers["passed"] & (carriers["log_odds"] > 0)
    variants = (
        carriers.assign(
            k=counted, log_ratio=carriers["log_ratio"] * counted, support=carriers["score"] * counted
        )
        .groupby("variant")
        .agg(
            {
                "locus": "first",
                "direction": "first",
                "k": "sum",
                "log_ratio": "sum",
                "support": "sum",
                "score": "max",
            }
        )
        .join(loci[["first", "stop", "places", "evidence", "fitted"]], on="locus")
    )
    own = pd.Series(
        map(_pooled, variants["log_ratio"], variants["k"], variants["fitted"]), variants.index, float
    )
    second = own.groupby(variants["locus"]).rank(method="first", ascending=False) > 1
    width = np.searchsorted(_LEAST_WIDTH, variants["stop"] - variants["first"], "right") - 1
    return variants.assign(
        evidence=variants["evidence"].where(~second, np.minimum(own, variants["evidence"])),
        second=second,
        group=width + len(_LEAST_WIDTH) * (variants["k"] > _MOST_RARE_CARRIERS),
    )


def _decide(
    variants: pd.DataFrame, carriers: pd.DataFrame
) -> tuple[pd.DataFrame, NDArray]:
    """One round of selection: the marked calls, and each variant's probability."""
    sample, passed, score, log_ratio, log_odds, first, stop = (
        carriers[name].tolist()
        for name in ("sample", "passed", "score", "log_ratio", "log_odds", "first", "stop")
    )
    members = carriers.groupby("variant").indices
    standing: dict[tuple[int, int], set[int]] = defaultdict(set)
    credit, call_odds = {}, np.full(len(carriers), -np.inf)
    displaced, at_locus = np.zeros((2, len(carriers)), bool)
    variant_odds, real_loci = np.full(len(variants), -np.inf), set()
    order = variants.sort_values(["support", "score"], ascending=False, kind="stable")
    for variant in order.itertuples():
        n, calls = max(variant.fitted, 1), members[variant.Index].tolist()
        log_share = log(max(variant.k, 1) / n)
        rivals, added = {}, {}
        for call in calls:
            held = standing[sample[call], variant.direction]
            rivals[call] = [
                other for other in held if first[other] < stop[call] and first[call] < stop[other]
            ]
            earlier = sum(credit[other] for other in rivals[call])
            added[call] = min(log_ratio[call], score[call] - earlier) if rivals[call] else log_ratio[call]
        odds = {call: log_odds[call] + added[call] - log_ratio[call] for call in calls}
        left = [added[call] for call in calls if passed[call] and odds[call] > 0]
        evidence = variant.evidence * len(left) / max(variant.k, 1)
        if len(left) < 0.75 * variant.k or (len(left) <= _MOST_RARE_CARRIERS and any(rivals.values())):
            evidence = min(variant.evidence, _pooled(sum(left), len(left), n))
        prior = (
            _SECOND_DIRECTION_PRIOR
            if variant.locus in real_loci
            else variant.prior + log(6 / max(len(left), 1)) / 2
        )
        lone = variant.places < TWO_PLACES and len(left) < _LEAST_CLUSTER
        if left and not lone:
            variant_odds[variant.Index] = evidence + prior
        wrong = np.logaddexp(-np.logaddexp(0, variant_odds[variant.Index]), variant.doubt)
        real = wrong < log(0.5)
        real_odds = np.log1p(-np.exp(wrong)) - wrong if real else -np.inf
        for call in calls:
            alone = added[call] + variant.prior - log(n) if variant.places >= TWO_PLACES else -np.inf
            both = -np.logaddexp(-real_odds, -odds[call])
            call_odds[call] = both if passed[call] else max(both, alone)
            if call_odds[call] <= 0 and not (real and odds[call] > 0):
                displaced[call] = bool(rivals[call])
                continue
            call_odds[call] = max(call_odds[call], 1e-6)
            held = standing[sample[call], variant.direction]
            held.difference_update(rivals[call])
            held.add(call)
            displaced[rivals[call]], call_odds[rivals[call]] = True, -np.inf
            credit[call], at_locus[call] = score[call] + log_share, real
            if rivals[call]:
                call_odds[call] += log_ratio[call] - added[call]
        if real:
            real_loci.add(variant.locus)
    decided = carriers.assign(
        kept=call_odds > 0, displaced=displaced, at_locus=at_locus, quality=PHRED * np.logaddexp(0, call_odds)
    )
    return decided, np.exp(-np.logaddexp(0, -variant_odds))

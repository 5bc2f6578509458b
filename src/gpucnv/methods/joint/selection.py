"""Deciding which candidates are loci, and which of a sample's overlapping calls stands."""

from math import log

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.kernels.em import TWO_PLACES
from gpucnv.kernels.likelihood import Platform
from gpucnv.methods.joint.contest import LEAST_CLUSTER, Contest, overlapping_calls, pooled_evidence
from gpucnv.store.layout import Layout

# Classes of width by their least number of probes, with the independent windows that start at a probe.
_LEAST_WIDTH = np.array([1, 2, 3, 5, 9, 25])
_WINDOWS_PER_PROBE = np.array([1, 1, 1.5, 1.5, 1, 0.1])
COMMON_FREQUENCY, _CLUSTER_EVIDENCE = 0.1, 5.0
_TYPICAL_CNV_LENGTH, _LONG_PROBE = 15_000, 100
# A genome has about a thousand common CNVs, and few of them lie on one probe of a dense array.
_MOST_SINGLES_PER_PROBE = 3e-4

# Before the data speak: this many variants in this many probes, and one of every class of width.
_PRIOR_VARIANTS, _PRIOR_PROBES = 0.3, 5000
_MOST_DENSITY = 2e-3


def without_twins(carriers: pd.DataFrame, loci: pd.DataFrame, n_samples: int) -> pd.DataFrame:
    """Candidates of different groups may have moved to the same ends. As within a group, the first stands."""
    whole = loci[loci["genotyped"] == n_samples]
    return carriers[~carriers["locus"].isin(whole.index[whole.duplicated(["first", "stop"])])]


def without_outvoted(carriers: pd.DataFrame, loci: pd.DataFrame, platform: Platform) -> pd.DataFrame:
    """Drop each common candidate that mostly lies within a better one, yet sees two copies elsewhere."""
    common = loci[loci["frequency"] > COMMON_FREQUENCY]
    first, stop, evidence, centre = (
        common[name].to_numpy() for name in ("first", "stop", "evidence", "centre")
    )
    a, b = overlapping_rows(np.c_[first, stop], np.c_[first, stop])
    within = 2 * (np.minimum(stop[a], stop[b]) - np.maximum(first[a], first[b])) >= stop[a] - first[a]
    disagree = np.abs(centre[a] - centre[b]) > 0.4 * platform.levels[3]
    outvoted = common.index[a[within & disagree & (evidence[b] > evidence[a])]]
    return carriers[~carriers["locus"].isin(outvoted)].reset_index(drop=True)


def select_calls(loci: pd.DataFrame, carriers: pd.DataFrame, layout: Layout) -> tuple[pd.DataFrame, NDArray]:
    """Each possible call as ``kept`` or ``displaced``, with its ``quality``; and the log density of variants.

    A variant is a locus's losses or its gains. Variants are taken best first. A sample that already
    has a call there counts for a later variant only by what that adds to the earlier call. How dense
    variants are, which is the prior, is learned from a first round.
    """
    carriers = carriers.assign(variant=carriers.groupby(["locus", "direction"]).ngroup())
    variants = _variants(loci, carriers)
    group = variants["group"].to_numpy()
    single = variants["places"].to_numpy() < TWO_PLACES
    # Whatever its evidence, a variant may be an artefact, or have the wrong cluster for normal.
    artefact = np.where(single, _artefact_share(variants, single, layout), 0)
    variants["ceiling"] = np.minimum(
        np.log((1 - artefact) / np.maximum(artefact, 1e-300)), variants["margin"] + 0.1
    )
    n_samples = int(np.max(loci["fitted"].to_numpy(), initial=1))
    overlaps, probability = overlapping_calls(carriers), np.zeros(len(variants))
    for _ in range(2):
        found = np.bincount(group, probability, 2 * len(_LEAST_WIDTH)).reshape(2, -1)
        density = np.log(_density(found, layout.n_probes, n_samples)).ravel()
        variants["prior"] = density[group]
        contest = Contest(carriers, overlaps)
        probability = contest.hold(variants)
    return contest.verdicts(), density


def select_against(loci: pd.DataFrame, carriers: pd.DataFrame, density: NDArray) -> pd.DataFrame:
    """Likewise for new samples. An earlier run's variants, which have their odds, go first."""
    carriers = carriers.assign(variant=carriers.groupby(["locus", "direction"]).ngroup())
    variants = _variants(loci, carriers)
    of_locus = loci.iloc[variants["locus"]].set_axis(variants.index)
    settled = of_locus["loss_odds"].where(variants["direction"] < 0, of_locus["gain_odds"])
    is_known = settled.notna()
    variants = variants.assign(
        settled=settled,
        evidence=variants["own"],
        ceiling=np.where(is_known | (variants["places"] >= TWO_PLACES), np.inf, -np.inf),
        prior=density[variants["group"]],
        k=variants["k"] + of_locus["carriers"].where(is_known, 0),
    )
    contest = Contest(carriers, overlapping_calls(carriers))
    contest.hold(variants)
    return contest.verdicts()


def _density(found: NDArray, n_probes: int, n_samples: int) -> NDArray:
    """Variants per window and per unit of log frequency, from (rare or common, width class) counts."""
    total = found.sum(axis=1, keepdims=True)
    per_probe = (
        (total + _PRIOR_VARIANTS) / (n_probes + _PRIOR_PROBES) * (found + 1) / (total + found.shape[1])
    )
    log_frequencies = np.array([[1.5], [max(log(n_samples) - 1, 1)]])
    return np.minimum(per_probe / _WINDOWS_PER_PROBE / log_frequencies, _MOST_DENSITY)


def _artefact_share(variants: pd.DataFrame, single: NDArray[np.bool_], layout: Layout) -> float:
    """The share of one-probe clusters that are not CNVs.

    A SNP under a short probe splits a cohort just as a CNV does. Only the numbers tell: where probes
    are dense, CNVs of one probe are no commoner than those of a few.
    """
    if layout.sparse or layout.probe_length >= _LONG_PROBE:
        return 0
    common = (variants["k"] >= LEAST_CLUSTER) & (variants["evidence"] > _CLUSTER_EVIDENCE)
    clusters = variants.loc[common & single, "first"].nunique()
    wider = variants.loc[common & ~single & (variants["places"] < 5), "first"].nunique()
    expected = (wider + 2) / 2 * max(layout.spacing / _TYPICAL_CNV_LENGTH, 1)
    expected = min(expected, 1 + _MOST_SINGLES_PER_PROBE * layout.n_probes)
    plausible = expected + 2 * expected**0.5
    return 1 - plausible / max(clusters, plausible)


def _variants(loci: pd.DataFrame, carriers: pd.DataFrame) -> pd.DataFrame:
    """Each variant's number of carriers ``k``, their summed ``support``, its evidence, and its class."""
    counted = carriers["passed"] & (carriers["log_odds"] > 0)
    sums = {
        "k": counted,
        "log_ratio": carriers["log_ratio"] * counted,
        "support": carriers["score"] * counted,
    }
    rules = {"locus": "first", "direction": "first", "score": "max"} | dict.fromkeys(sums, "sum")
    variants = carriers.assign(**sums).groupby("variant").agg(rules)
    variants = variants.join(loci[["first", "stop", "places", "evidence", "margin", "fitted"]], on="locus")
    # The mixture's evidence belongs to a locus's stronger direction. The other must bring its own.
    own = pd.Series(
        map(pooled_evidence, variants["log_ratio"], variants["k"], variants["fitted"]), variants.index, float
    )
    weaker = own.groupby(variants["locus"]).rank(method="first", ascending=False) > 1
    width = np.searchsorted(_LEAST_WIDTH, variants["stop"] - variants["first"], "right") - 1
    return variants.assign(
        own=own,
        settled=np.nan,
        evidence=variants["evidence"].where(~weaker, np.minimum(own, variants["evidence"])),
        group=width + len(_LEAST_WIDTH) * (variants["k"] >= LEAST_CLUSTER),
    )

"""Who carries which CNV: loci, their alleles in the founders, and transmission to the children.

Each sample has two haplotypes, and a haploid one only the first. A parent always passes on its first:
founders' alleles are drawn anew at every locus, so that is as good as a coin toss. The child holds the
mother's first and the father's second, but for the father's Y, which is all it has there.
"""

import numpy as np
import pandas as pd

from gpucnv.genome.intervals import Integers, overlapping_pairs
from gpucnv.genome.ploidy import Kind, expected_ploidy
from gpucnv.simulation.layout import chromosome_edges, kind_of, stretch_stops
from gpucnv.simulation.people import CHILD, FAMILY_STRIDE, FATHER, MOTHER, children
from gpucnv.simulation.platforms import Platform

# The share of people who carry a common CNV, at these quantiles of the loci, as in HapMap 3.
_QUANTILES = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
_CARRIER_SHARES = [0.01, 0.0135, 0.02, 0.05, 0.2, 0.5, 0.99]
# The changes in copies that a common locus's alleles make, and the share of such loci.
_ALLELE_SETS = {(-1,): 0.75, (1,): 0.15, (-1, 1): 0.05, (1, 2): 0.05}
_OVERLAPPING_SHARE = 0.1
_RARE_GAIN_SHARE = 0.37
_LARGE_EVENTS_PER_SAMPLE = 0.04
_LOCUS_RESPONSE_SPREAD = 0.12


def draw_events(
    platform: Platform, probes: pd.DataFrame, sex: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """The cohort's events, sorted by column, with each haplotype's copies and the locus's response."""
    chrom = probes["chrom"].to_numpy()
    founders = np.setdiff1d(np.arange(len(sex)), children(len(sex)))
    limit = stretch_stops(chrom, probes["start"].to_numpy())
    inherited = pd.concat([_common(platform, limit, founders, rng), _rare(platform, limit, founders, rng)])
    inherited = _held(inherited, chrom, sex)
    alleles = pd.concat([inherited, _transmitted(inherited, chrom, len(sex)), _large(chrom, len(sex), rng)])
    events = _longest_win(_genotypes(_held(alleles, chrom, sex)))
    return events.assign(response=_responses(platform, events, rng))


def _alleles(
    first: Integers, stop: Integers, column: Integers, haplotype: Integers, change: Integers
) -> pd.DataFrame:
    return pd.DataFrame(
        {"first": first, "stop": stop, "column": column, "haplotype": haplotype, "change": change}
    )


def _stops(
    first: Integers, limit: Integers, median: float, spread: float, rng: np.random.Generator
) -> Integers:
    length = np.rint(median * rng.lognormal(0, spread, len(first))).astype(np.int64)
    return np.minimum(first + np.maximum(length, 1), limit[first])


def _common(
    platform: Platform, limit: Integers, founders: Integers, rng: np.random.Generator
) -> pd.DataFrame:
    """Alleles drawn independently for each haplotype, which gives Hardy-Weinberg proportions."""
    count = max(1, len(limit) // platform.probes_per_common_locus)
    first = rng.integers(0, len(limit), count)
    moved = int(_OVERLAPPING_SHARE * count)
    beside = first[count - moved :] + rng.integers(0, int(platform.median_length) + 1, moved)
    first[:moved] = np.minimum(beside, len(limit) - 1)
    stop = _stops(first, limit, platform.median_length, platform.length_spread, rng)
    carrier_share = np.exp(np.interp(rng.random(count), _QUANTILES, np.log(_CARRIER_SHARES)))
    copies = rng.binomial(2 * len(founders), 1 - np.sqrt(1 - carrier_share))
    slot = np.concatenate([rng.choice(2 * len(founders), size, replace=False) for size in copies])
    locus = np.repeat(np.arange(count), copies)
    extremes = np.array([(changes[0], changes[-1]) for changes in _ALLELE_SETS])
    allele_set = rng.choice(len(extremes), count, p=list(_ALLELE_SETS.values()))
    change = extremes[allele_set[locus], rng.integers(0, 2, len(locus))]
    return _alleles(first[locus], stop[locus], founders[slot // 2], slot % 2, change)


def _rare(platform: Platform, limit: Integers, founders: Integers, rng: np.random.Generator) -> pd.DataFrame:
    count = rng.poisson(len(founders) * len(limit) / platform.probes_per_rare_event)
    first = rng.integers(0, len(limit), count)
    stop = _stops(first, limit, 1.5 * platform.median_length, 1.3 * platform.length_spread, rng)
    change = np.where(rng.random(count) < _RARE_GAIN_SHARE, 1, -1)
    return _alleles(first, stop, rng.choice(founders, count), rng.integers(0, 2, count), change)


def _large(chrom: np.ndarray, samples: int, rng: np.random.Generator) -> pd.DataFrame:
    """New mutations of a whole autosome or, as often, of a twentieth of it or more at one end."""
    edges = chromosome_edges(chrom)
    autosomes = [index for index, row in enumerate(edges[:-1]) if kind_of(chrom[row]) == Kind.AUTOSOME]
    count = rng.poisson(_LARGE_EVENTS_PER_SAMPLE * samples)
    chosen = rng.choice(autosomes, count)
    stop, share = edges[chosen + 1], np.minimum(1, 20 ** rng.uniform(-1, 1, count))
    first = stop - np.ceil(share * (stop - edges[chosen])).astype(np.int64)
    column, haplotype = rng.integers(0, samples, count), rng.integers(0, 2, count)
    return _alleles(first, stop, column, haplotype, rng.choice([-1, 1], count))


def _held(alleles: pd.DataFrame, chrom: np.ndarray, sex: np.ndarray) -> pd.DataFrame:
    """The alleles that lie on a haplotype which their sample has, with its ploidy."""
    index, names = pd.factorize(chrom[alleles["first"]])
    ploidies = np.array([expected_ploidy(kind_of(name), sex) for name in names], int).reshape(-1, len(sex))
    ploidy = ploidies[index, alleles["column"]]
    return alleles.assign(ploidy=ploidy)[alleles["haplotype"].to_numpy() < ploidy]


def _transmitted(alleles: pd.DataFrame, chrom: np.ndarray, samples: int) -> pd.DataFrame:
    role = alleles["column"].to_numpy() % FAMILY_STRIDE
    child = alleles["column"].to_numpy() - role + CHILD
    passed = np.isin(role, [FATHER, MOTHER]) & (alleles["haplotype"].to_numpy() == 0) & (child < samples)
    haplotype = (role == FATHER) & (chrom[alleles["first"]] != "Y")
    return alleles.assign(column=child, haplotype=haplotype.astype(int))[passed]


def _genotypes(alleles: pd.DataFrame) -> pd.DataFrame:
    """One row for each sample and locus where the copies do not add up to the ploidy."""
    keys = ["column", "first", "stop", "ploidy"]
    alleles = alleles.drop_duplicates([*keys, "haplotype"])
    on_first = alleles["change"].to_numpy() * (alleles["haplotype"].to_numpy() == 0)
    sums = alleles.assign(on_first=on_first).groupby(keys, as_index=False)[["change", "on_first"]].sum()
    sums = sums[sums["change"] != 0]
    return sums[keys].assign(cn=sums["ploidy"] + sums["change"], first_haplotype_copies=1 + sums["on_first"])


def _longest_win(events: pd.DataFrame) -> pd.DataFrame:
    """Without the events that overlap or touch a longer one of the same sample."""
    column, first, stop = (events[name].to_numpy() for name in ("column", "first", "stop"))
    a, b = overlapping_pairs(column, first, stop + 1, column, first, stop + 1)
    rank = (events["stop"] - events["first"]).rank(method="first").to_numpy()
    return events.drop(events.index[a[rank[a] < rank[b]]]).reset_index(drop=True)


def _responses(platform: Platform, events: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """How much of the platform's usual shift each event shows. A locus's carriers share it."""
    locus = events.groupby(["first", "stop"]).ngroup().to_numpy()
    count = int(locus.max(initial=-1)) + 1
    covered = rng.uniform(platform.smallest_probe_share, 1, count)[locus]
    one_probe = events["stop"] - events["first"] == 1
    return rng.lognormal(0, _LOCUS_RESPONSE_SPREAD, count)[locus] * np.where(one_probe, covered, 1)

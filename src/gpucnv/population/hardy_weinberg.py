"""Exact tests of Hardy-Weinberg proportions, for many loci at once."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, gammaln

from gpucnv.genome.intervals import distinct_rows, expand_ranges


def exact_test(counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """Two-sided p-values from (…, 3) counts of people with none, one and two of an allele.

    Given the allele counts, it sums the probability of every number of heterozygotes that is
    no likelier than the one seen (Wigginton et al. 2005). It is NaN where only one number is
    possible, as when an allele was seen once.
    """
    distinct, locus = distinct_rows(counts.reshape(-1, 3))
    people, seen = distinct.sum(axis=1), distinct[:, 1]
    rare = seen + 2 * distinct[:, [0, 2]].min(axis=1)

    # An outcome is one possible number of people with two of the rare allele.
    test, doubles = expand_ranges(0 * rare, rare // 2 + 1)
    first, singles = np.flatnonzero(doubles == 0), rare[test] - 2 * doubles
    classes = (doubles, singles, people[test] - doubles - singles)
    log_weight = singles * np.log(2) - sum(gammaln(size + 1) for size in classes)

    weight = np.exp(log_weight - np.maximum.reduceat(log_weight, first)[test])
    observed = weight[first + (rare - seen) // 2]
    as_unlikely = weight <= observed[test] * (1 + 1e-7)  # ties must survive rounding
    p = np.add.reduceat(weight * as_unlikely, first) / np.add.reduceat(weight, first)
    return np.where(rare >= 2, p, np.nan)[locus].reshape(counts.shape[:-1])


def combine(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fisher's combination of (loci, populations) p-values. NaN is left out; no test at all gives 1."""
    surprise = -np.nansum(np.log(p.clip(np.finfo(float).tiny)), axis=1)
    return chdtrc(2 * np.isfinite(p).sum(axis=1).clip(1), 2 * surprise)

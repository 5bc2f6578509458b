"""Exact tests of Hardy-Weinberg proportions, for many loci at once."""

import numpy as np
from numpy.typing import NDArray


def exact_test(counts: NDArray[np.integer]) -> NDArray[np.float64]:
    """Two-sided p-values from (loci, 3) counts of people with none, one and two of an allele.

    Given the allele counts, it sums the probability of every number of heterozygotes that is
    no likelier than the one seen (Wigginton et al. 2005). It is NaN where only one number is
    possible, as when an allele was seen once.
    """
    distinct, locus = np.unique(counts, axis=0, return_inverse=True)
    people = distinct.sum(axis=1, keepdims=True)
    seen = distinct[:, [1]]
    rare = seen + 2 * distinct[:, [0, 2]].min(axis=1, keepdims=True)

    # Each column is one possible number of people with two of the rare allele.
    doubles = np.arange(rare.max(initial=0) // 2 + 1)
    singles = rare - 2 * doubles
    log_factorial = np.log(np.arange(people.max(initial=0) + 1).clip(1)).cumsum()
    classes = (doubles, singles, people - doubles - singles)
    log_weight = singles * np.log(2) - sum(log_factorial.take(size, mode="clip") for size in classes)
    log_weight = np.where(singles >= 0, log_weight, -np.inf)

    weight = np.exp(log_weight - log_weight.max(axis=1, keepdims=True))
    observed = np.take_along_axis(weight, (rare - seen) // 2, axis=1)
    as_unlikely = weight <= observed * (1 + 1e-7)  # ties must survive rounding
    p = (weight * as_unlikely).sum(axis=1) / weight.sum(axis=1)
    return np.where(rare[:, 0] >= 2, p, np.nan)[locus.ravel()]


def combine(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """Fisher's combination of (populations, loci) p-values. NaN is left out; no test at all gives 1."""
    tests = np.isfinite(p).sum(axis=0).clip(1)
    tiny = np.finfo(float).tiny
    surprise = (-np.nansum(np.log(p.clip(tiny)), axis=0)).clip(tiny)

    # The tail of chi-squared with 2k degrees of freedom is the first k terms of a Poisson.
    term = np.arange(tests.max(initial=1))[:, None]
    log_poisson = term * np.log(surprise) - surprise - np.log(term.clip(1)).cumsum(axis=0)
    return np.exp(log_poisson).sum(axis=0, where=term < tests).clip(max=1)


def stratified_test(dosage: NDArray[np.integer], population: NDArray[np.integer]) -> NDArray[np.float64]:
    """Test within each population and combine, since pooling populations mimics inbreeding.

    `dosage` is (loci, people) counts of the allele, negative for anyone to be left out.
    A locus with nobody left gives NaN.
    """
    tested = (dosage >= 0).any(axis=1)
    p = np.full(len(dosage), np.nan)
    if tested.any():
        groups = (dosage[:, population == label] for label in np.unique(population))
        counts = (np.column_stack([(group == n).sum(axis=1) for n in range(3)]) for group in groups)
        p[tested] = combine(np.array([exact_test(count[tested]) for count in counts]))
    return p

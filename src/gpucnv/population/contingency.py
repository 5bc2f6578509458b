"""Whether genotypes differ between groups of people: Fisher's exact test, and chi-square."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, gammaln

from gpucnv.genome.departures import Departures
from gpucnv.genome.intervals import Integers, distinct_rows, expand_ranges
from gpucnv.population.rare_tails import saddlepoint_tail

_CHANGES = (-2, -1, 1, 2)
# Fisher's test lists the ways to fill each half of the groups, unless there are more than this.
_MOST_WAYS = 30_000
_TIE, _NEWTON_STEPS = 1e-7, 50


def compare_groups(people: Departures, group: Integers) -> pd.DataFrame:
    """``called carriers chi2_p p`` at each locus, where ``p`` is Fisher's.

    Fisher's test sets the commonest genotype against the others. Chi-square takes every copy number if
    there are people enough for that, else the same two rows, else nothing.
    """
    change = people.change.clip(_CHANGES[0], _CHANGES[-1])
    carriers = np.stack([people.total(change == each, group) for each in _CHANGES], axis=1)
    typed = people.called(group)
    table = np.concatenate([(typed - carriers.sum(axis=1))[:, None], carriers], axis=1)
    commonest = table[np.arange(len(table)), table.sum(axis=2).argmax(axis=1)]
    two_rows = np.stack([commonest, typed - commonest], axis=1)

    distinct, position = distinct_rows(two_rows.reshape(len(table), 2 * typed.shape[1]))
    p = np.array([fisher_test(each.reshape(2, -1)) for each in distinct], float)[position]
    chi2_p = np.select(
        [_is_full(table), _is_full(two_rows)], [chi_square(table), chi_square(two_rows)], np.nan
    )
    return pd.DataFrame(
        {"called": typed.sum(axis=1), "carriers": carriers.sum(axis=(1, 2)), "chi2_p": chi2_p, "p": p}
    )


def chi_square(tables: Integers) -> NDArray[np.float64]:
    """Pearson's test of (tables, rows, columns), without their empty rows and columns."""
    expected = _expected(tables)
    statistic = ((tables - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=(1, 2))
    rows, columns = ((tables.any(axis=axis).sum(axis=1) - 1).clip(0) for axis in (2, 1))
    return np.where(rows * columns > 0, chdtrc((rows * columns).clip(1), statistic), np.nan)


def fisher_test(table: Integers) -> float:
    """The chance, given its margins, of a (2, groups) table that is no likelier than this one."""
    table = table[:, table.any(axis=0)]
    counts, sizes = table[table.sum(axis=1).argmin()], table.sum(axis=0)
    total = int(counts.sum())
    if not total or len(sizes) < 2:
        return np.nan
    log_ways = [_log_choose(size, np.arange(min(size, total) + 1)) for size in sizes]
    seen = sum(ways[count] for ways, count in zip(log_ways, counts, strict=True)) + _TIE
    halves = log_ways[::2], log_ways[1::2]
    if len(sizes) > 2 and max(_count_fillings(half, total) for half in halves) > _MOST_WAYS:
        return _fisher_saddlepoint(log_ways, total, seen)

    # For each way to fill one half, add up those of the other that complete it and are unlikely enough.
    one, other = (_fillings(half, total) for half in halves)
    other = np.sort(other)
    last = np.searchsorted(other, total + 1j * seen - one, "right") - 1
    complete = (last >= 0) & (other.real[last] == total - one.real)
    unlikely = one.imag[complete] + _running_sums(other)[last[complete]]
    return min(float(np.exp(np.logaddexp.reduce(unlikely) - _log_choose(sizes.sum(), total))), 1)


def _expected(tables: Integers) -> NDArray[np.float64]:
    rows, columns = tables.sum(axis=2, keepdims=True), tables.sum(axis=1, keepdims=True)
    return rows * columns / rows.sum(axis=1, keepdims=True).clip(1)


def _is_full(tables: Integers) -> NDArray[np.bool_]:
    """Cochran's rule: no cell should have under one person, and four in five should have five."""
    expected = _expected(tables)
    cells, small, tiny = (((expected > 0) & (expected < limit)).sum(axis=(1, 2)) for limit in (np.inf, 5, 1))
    return (tiny == 0) & (5 * small <= cells)


def _log_choose(n: int, k: Integers | int) -> NDArray[np.float64]:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)


def _count_fillings(log_ways: list[NDArray], most: int) -> float:
    by_count = np.r_[1.0, np.zeros(most)]
    for group in log_ways:
        below = np.cumsum(by_count)
        by_count = (below - np.r_[np.zeros(len(group)), below][: most + 1]).clip(0, _MOST_WAYS + 1)
    return by_count.sum()


def _fillings(log_ways: list[NDArray], most: int) -> NDArray[np.complex128]:
    """Each way to put at most so many into these groups, as its count + i × its log number of orders.

    Complex numbers sort by the one and then the other.
    """
    fillings = np.zeros(1, complex)
    for group in log_ways:
        count = fillings.real.astype(int)
        old, added = expand_ranges(0 * count, np.minimum(most - count + 1, len(group)))
        fillings = fillings[old] + added + 1j * group[added]
    return fillings


def _running_sums(fillings: NDArray[np.complex128]) -> NDArray[np.float64]:
    """The log number of orders of each sorted filling and those before it with the same count."""
    count, sums, step = fillings.real, fillings.imag.copy(), 1
    while (same := np.flatnonzero(count[step:] == count[:-step])).size:
        sums[same + step] = np.logaddexp(sums[same + step], sums[same])
        step *= 2
    return sums


def _fisher_saddlepoint(log_ways: list[NDArray], total: int, seen: float) -> float:
    """Skovgaard's approximation: the groups are independent, and their counts are then made to add up."""
    group, count = expand_ranges(np.zeros(len(log_ways), int), np.array(list(map(len, log_ways))))
    ways, first = np.concatenate(log_ways), np.flatnonzero(count == 0)
    sums, wanted = np.stack([count, -ways]), np.array([total, -seen])

    def dual(tilt: NDArray) -> tuple[float, NDArray, NDArray]:
        exponent = ways + tilt @ sums
        top = np.maximum.reduceat(exponent, first)
        weight = np.exp(exponent - top[group])
        mass = np.add.reduceat(weight, first)
        weight /= mass[group]
        means = np.add.reduceat(sums * weight, first, axis=1)
        centred = sums - means[:, group]
        return (
            (top + np.log(mass)).sum() - tilt @ wanted,
            means.sum(axis=1) - wanted,
            (centred * weight) @ centred.T,
        )

    def minimise(tilt: NDArray, free: slice) -> tuple[NDArray, float, NDArray]:
        value, slope, curvature = dual(tilt)
        for _ in range(_NEWTON_STEPS):
            step = np.zeros(2)
            step[free] = np.linalg.lstsq(curvature[free, free], slope[free])[0]
            if step @ slope < 1e-8:
                break
            while (trial := dual(tilt - step))[0] > value and np.abs(step).max() > 1e-12:
                step /= 2
            tilt, (value, slope, curvature) = tilt - step, trial
        return tilt, value, curvature

    people = sum(np.exp(each[1]) for each in log_ways)
    null_tilt, null_value, null_curvature = minimise(
        np.array([np.log(total / (people - total)), 0]), slice(1)
    )
    tilt, value, curvature = minimise(null_tilt, slice(2))
    spread = np.sqrt(max(np.linalg.det(curvature), 0) / null_curvature[0, 0])
    tail = float(saddlepoint_tail(np.array(null_value - value), np.abs(tilt[1]) * spread))
    return 0.5 if abs(null_value - value) < 1e-6 else tail if tilt[1] > 0 else 1 - tail

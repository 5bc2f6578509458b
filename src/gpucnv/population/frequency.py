"""How common each locus is, and whether its genotypes are in Hardy-Weinberg proportions."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv

from gpucnv.genome.departures import ALLELES, MISSING_GENOTYPE, Departures
from gpucnv.genome.intervals import Integers, distinct_rows

# The last stands for all above it.
COUNTED_COPIES = range(7)
DEL, DUP, CNV = range(len(ALLELES))
_TAIL = 0.025
# Nearly every common deletion lies within somebody's long gain, which should not cost it its frequency.
_OTHER_ALLELES = 0.1


def share(part: ArrayLike, whole: ArrayLike) -> NDArray[np.float64]:
    """NaN for a share of nothing."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.true_divide(part, whole)


def jeffreys_interval(part: ArrayLike, whole: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The 95% interval of a share. It reaches 0 if none was seen, and 1 if all were."""
    distinct, position = distinct_rows(np.column_stack([np.ravel(part), np.ravel(whole)]))
    k, n = distinct.T
    low, high = (betaincinv(k + 0.5, n - k + 0.5, tail) for tail in (_TAIL, 1 - _TAIL))
    ends = np.where(n > 0, [np.where(k == 0, 0, low), np.where(k == n, 1, high)], np.nan)
    return ends[0, position], ends[1, position]


def count_copies(people: Departures) -> pd.DataFrame:
    """``called carriers cn0 … cn6`` at each locus."""
    copies = people.copies.clip(max=COUNTED_COPIES[-1])
    counts = {n: people.total(copies == n) for n in COUNTED_COPIES}
    carriers = sum(counts.values())
    for ploidy in (1, 2):
        counts[ploidy] += people.typed(ploidy) - people.total(~people.missing & (people.expected == ploidy))
    columns = {f"cn{n}": count for n, count in counts.items()}
    return pd.DataFrame({"called": sum(counts.values()), "carriers": carriers, **columns})


def name_alleles(people: Departures, types: NDArray[np.str_], others: float = _OTHER_ALLELES) -> Integers:
    """DEL or DUP where two alleles explain the copies of all carriers but this share, otherwise CNV.

    A locus whose calls are all of one type is that allele's: whoever has the other has a longer CNV over it.
    """
    carriers, change = people.total(~people.missing), people.change
    lost, gained = (people.total(fits(change, people.expected, each)) for each in (DEL, DUP))
    is_deletion = np.where(
        types == "loss", (lost > 0) | (carriers == 0), lost >= np.maximum(carriers * (1 - others), 1)
    )
    rivals = np.where((types == "gain") & (gained > 0), carriers - lost, carriers)
    is_duplication = (gained >= rivals * (1 - others)) & ((gained > 0) | (types == "gain"))
    return np.select([is_deletion, is_duplication], [DEL, DUP], CNV)


def fits(change: NDArray, ploidy: NDArray, allele: ArrayLike) -> NDArray[np.bool_]:
    """Whether this allele can make a carrier of so many copies beyond the expected."""
    is_deletion, is_duplication = (np.asarray(allele) == each for each in (DEL, DUP))
    return is_deletion & (change < 0) | is_duplication & (change > 0) & (change <= ploidy)


def frequencies(people: Departures, allele: Integers, group: Integers) -> pd.DataFrame:
    """Carrier and allele frequencies with their intervals: a row for each locus and, within it, group."""
    typed, carriers = people.called(group), people.total(~people.missing, group)
    people = _of_two_alleles(people, allele)
    chromosomes = (people.typed(1, group) + 2 * people.typed(2, group)) * (allele != CNV)[:, None]
    columns: dict[str, NDArray] = {"called": typed, "carriers": carriers}
    for name, part, whole in (
        ("carrier", carriers, typed),
        ("allele", people.total(np.abs(people.change), group), chromosomes),
    ):
        columns[f"{name}_frequency"] = share(part, whole)
        columns[f"{name}_low"], columns[f"{name}_high"] = jeffreys_interval(part, whole)
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def diploid_genotypes(people: Departures, allele: Integers, group: Integers) -> Integers:
    """(loci, groups, 3) diploid people with none, one and two of the variant allele."""
    people = _of_two_alleles(people, allele)
    dosage = np.abs(people.change) * (people.expected == 2)
    one, two = (people.total(dosage == n, group) for n in (1, 2))
    return np.stack([people.typed(2, group) - one - two, one, two], axis=-1) * (allele != CNV)[:, None, None]


def _of_two_alleles(people: Departures, allele: Integers) -> Departures:
    """With the carriers of any other allele as missing."""
    kept = fits(people.change, people.expected, allele[people.locus])
    return replace(people, copies=np.where(kept, people.copies, np.int8(MISSING_GENOTYPE)))

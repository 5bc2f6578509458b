"""Whether a locus runs in families, and whether repeat scans agree on it."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import bdtrc

from gpucnv.genome.departures import Departures
from gpucnv.genome.intervals import Integers
from gpucnv.genome.pedigree import Pedigree, givers
from gpucnv.population.frequency import CNV, DUP, fits, name_alleles, share

_MANY_COPIES = 100


def describe_inheritance(genotypes: Departures, pedigree: Pedigree) -> pd.DataFrame:
    """For each locus: ``carriers``, the founders' ``carrier_frequency``, and what the trios say of it."""
    people, unrelated = genotypes.among(pedigree.people), genotypes.among(pedigree.unrelated)
    carriers = people.total(~people.missing)
    frequency = share(unrelated.total(~unrelated.missing), unrelated.called())
    # A parent who is no founder can carry what no founder does.
    by_chance = np.fmax(frequency, share(carriers, people.called()))
    allele = name_alleles(people, np.full(people.n_loci, "mixed"))
    offspring, inherited, errors = _count_trios(genotypes, pedigree.trios, allele)
    return pd.DataFrame(
        {
            "carriers": carriers,
            "carrier_frequency": frequency,
            "inherited_share": share(inherited, offspring),
            "offspring": offspring,
            "inherited_p": inherited_p(inherited, offspring, by_chance),
            "frequency_bound": frequency_bound(share(inherited, offspring), frequency),
            "mendel_errors": pd.arrays.IntegerArray(errors, np.full(len(errors), not len(pedigree.trios))),
        }
    )


def _count_trios(genotypes: Departures, trios: Integers, allele: Integers) -> list[Integers]:
    """In fully typed trios: carrier children, those with a carrier parent, and Mendelian errors."""
    locus, copies, ploidy = genotypes.of_sets(trios)
    gives = givers(genotypes.kind[locus], ploidy[:, 0])
    typed = (copies[:, 0] >= 0) & ((copies[:, 1:] >= 0) | ~gives).all(axis=1)
    carrier = copies != ploidy
    offspring = typed & carrier[:, 0]

    inherited = offspring & (carrier[:, 1:] & gives).any(axis=1)
    errors = typed & _mendel_errors(copies, ploidy, gives, allele[locus])
    return [np.bincount(locus[where], minlength=genotypes.n_loci) for where in (offspring, inherited, errors)]


def inherited_p(inherited: ArrayLike, offspring: ArrayLike, frequency: ArrayLike) -> NDArray[np.float64]:
    """The chance that so many carrier children have a carrier parent, were carriers drawn at random."""
    by_chance = 1 - (1 - np.asarray(frequency)) ** 2
    p = bdtrc(np.subtract(inherited, 1), np.asarray(offspring), by_chance)
    return np.where(np.asarray(offspring) > 0, p, np.nan)


def frequency_bound(inherited_share: ArrayLike, frequency: ArrayLike) -> NDArray[np.float64]:
    """The least true carrier frequency that explains the inherited share (Ionita-Laza et al. 2008).

    A true carrier child always has a carrier parent, and a false one only by chance.
    """
    f = np.asarray(frequency)
    false = share(1 - np.asarray(inherited_share), np.maximum((1 - f) ** 2, 1e-12))
    return f * (1 - false).clip(0, 1)


def repeat_agreement(genotypes: Departures, repeats: Integers) -> NDArray[np.float64]:
    """Of the pairs of scans in which either is a carrier, the share with the same copies."""
    locus, copies, _ = genotypes.of_sets(repeats)
    typed = (copies >= 0).all(axis=1)
    same = typed & (copies[:, 0] == copies[:, 1])
    return share(*(np.bincount(locus[where], minlength=genotypes.n_loci) for where in (same, typed)))


def _mendel_errors(copies: NDArray, ploidy: NDArray, gives: NDArray, allele: Integers) -> NDArray[np.bool_]:
    """Whether the parents' chromosomes cannot add up to the child's. Rows are (child, father, mother)."""
    explained = (copies == ploidy) | (ploidy == 0) | fits(copies - ploidy, ploidy, allele[:, None])
    fitting = explained.all(axis=1)
    # The fewest and most copies on one chromosome: any, unless two alleles explain the trio.
    smallest = (fitting & (allele == DUP)).astype(int)[:, None]
    largest = np.where(fitting & (allele != CNV), 1 + (allele == DUP), _MANY_COPIES)[:, None]
    parents = copies[:, 1:]
    ends = [np.maximum(smallest, parents - largest), np.minimum(largest, parents - smallest)]
    least, most = (np.where(ploidy[:, 1:] == 2, ends, parents) * gives).sum(axis=2)
    return (copies[:, 0] < least) | (copies[:, 0] > most)

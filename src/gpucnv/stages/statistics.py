"""Population statistics of every locus, a block of loci at a time."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.departures import ALLELES, Departures
from gpucnv.population.batch_effects import batch_test
from gpucnv.population.families import describe_inheritance, repeat_agreement
from gpucnv.population.frequency import count_copies, diploid_genotypes, frequencies, name_alleles
from gpucnv.population.hardy_weinberg import combine, exact_test
from gpucnv.population.roster import Roster
from gpucnv.store.genotypes import Genotypes
from gpucnv.store.threads import on_cores

_FIRST = ["called", "carriers", "carrier_frequency", "allele_frequency", "hwe_p", "inherited_share"]


class Statistics(NamedTuple):
    """A row for each locus, with its ``allele``; and for each ``locus`` number and named ``population``."""

    loci: pd.DataFrame
    populations: pd.DataFrame


def locus_statistics(genotypes: Genotypes, types: pd.Series, roster: Roster) -> Statistics:
    locus_types = types.to_numpy(str)

    def describe(block: tuple[slice, Departures]) -> Statistics:
        rows, some = block
        loci, populations = describe_loci(some, locus_types[rows], roster)
        return Statistics(loci, populations.assign(locus=populations["locus"] + rows.start))

    described = zip(*on_cores(describe, genotypes.departures()), strict=True)
    return Statistics(*(pd.concat(tables, ignore_index=True) for tables in described))


def describe_loci(genotypes: Departures, types: NDArray[np.str_], roster: Roster) -> Statistics:
    pedigree, (population, names) = roster.pedigree, roster.populations
    people, unrelated = genotypes.among(pedigree.people), genotypes.among(pedigree.unrelated)
    allele = name_alleles(people, types)

    overall = frequencies(unrelated, allele, 0 * pedigree.unrelated)
    loci = count_copies(people).join(overall.drop(columns=["called", "carriers"]))
    tested = pedigree.unrelated[roster.controls[pedigree.unrelated]]
    diploid = diploid_genotypes(genotypes.among(tested), allele, population[tested])
    hwe_p = exact_test(diploid)
    loci["hwe_p"] = np.where(diploid.any(axis=(1, 2)), combine(hwe_p), np.nan)

    loci = loci.assign(**describe_inheritance(genotypes, pedigree))
    loci["repeat_agreement"] = repeat_agreement(genotypes, pedigree.repeats)
    loci["batch_p"] = _batch_p(genotypes, roster)
    loci = loci[[*_FIRST, *loci.columns.drop(_FIRST)]]

    populations = pd.DataFrame({"locus": np.empty(0, int)})
    if len(names):
        populations = frequencies(unrelated, allele, population[pedigree.unrelated])
        locus, label = np.divmod(populations.index, population[pedigree.unrelated].max(initial=0) + 1)
        by_label = pd.DataFrame(np.where(diploid.any(axis=2), np.nan_to_num(hwe_p, nan=1), np.nan))
        populations["hwe_p"] = by_label.reindex(columns=range(len(names) + 1)).to_numpy()[locus, label]
        populations.insert(0, "population", pd.Series(names.astype(str)).reindex(label).array)
        populations.insert(0, "locus", locus)
        populations = populations[populations["called"] > 0]
    return Statistics(loci.assign(allele=np.take(ALLELES, allele)), populations)


def _batch_p(genotypes: Departures, roster: Roster) -> NDArray[np.float64]:
    """Within each population, since a plate often holds just one."""
    unrelated, batch = roster.pedigree.unrelated, roster.batches
    batched = unrelated[batch[unrelated] >= 0]
    p = np.full((genotypes.n_loci, 1), np.nan)
    for rows in pd.Series(batched).groupby(roster.populations[0][batched]).indices.values():
        p = np.column_stack([p, batch_test(genotypes.among(batched[rows]), batch[batched[rows]])])
    return np.where(np.isfinite(p).any(axis=1), combine(p), np.nan)

"""Population statistics of every locus, a block of loci at a time."""

import pandas as pd

from gpucnv.genome.pedigree import find_pedigree
from gpucnv.population.frequency import describe_loci
from gpucnv.store.genotypes import Genotypes


def locus_statistics(genotypes: Genotypes, types: pd.Series, samples: pd.DataFrame) -> pd.DataFrame:
    """`describe_loci` for all loci. Samples without a population form one of their own."""
    pedigree = find_pedigree(samples)
    population, _ = pd.factorize(samples.reindex(columns=["population"])["population"], sort=True)
    locus_types = types.to_numpy(str)
    described = (
        describe_loci(block.copies, block.ploidy, locus_types[block.rows], pedigree, population)
        for block in genotypes.blocks()
    )
    return pd.concat(described, ignore_index=True)

"""How common each locus is, and whether it runs in families."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.pedigree import Pedigree
from gpucnv.population.hardy_weinberg import stratified_test


def describe_loci(
    copies: NDArray[np.int8],
    ploidy: NDArray[np.int8],
    types: NDArray[np.str_],
    pedigree: Pedigree,
    population: NDArray[np.integer],
) -> pd.DataFrame:
    """Population statistics of each locus.

    Parameters
    ----------
    copies, ploidy
        (loci, samples) copy numbers found and expected. Negative copies or zero ploidy is no data.
    types
        Each locus's type, which names its allele when nobody who passed QC carries it.
    population
        A label for each sample.

    Returns
    -------
    ``called carriers carrier_frequency allele_frequency hwe_p inherited_share``, and ``allele``:
    DEL or DUP where two alleles explain everyone's copies, otherwise CNV.
    """
    called = (copies >= 0) & (ploidy > 0)
    change = np.where(called, copies - ploidy, np.int8(0))
    carrier = change != 0
    people, unrelated = pedigree.people, pedigree.unrelated

    allele = _name_alleles(change[:, people], ploidy[:, people], types)
    counted = called[:, unrelated] & (allele != "CNV")[:, None]
    dosage, haplotypes = np.abs(change[:, unrelated]), ploidy[:, unrelated]
    diploid_dosage = np.where(counted & (haplotypes == 2), dosage, np.int8(-1))

    child, father, mother = pedigree.trios.T
    traceable = carrier[:, child] & called[:, father] & called[:, mother]
    return pd.DataFrame(
        {
            "called": called[:, people].sum(axis=1),
            "carriers": carrier[:, people].sum(axis=1),
            "carrier_frequency": _share(carrier[:, unrelated], called[:, unrelated]),
            "allele_frequency": _share(dosage * counted, haplotypes * counted),
            "hwe_p": stratified_test(diploid_dosage, population[unrelated]),
            "inherited_share": _share(traceable & (carrier[:, father] | carrier[:, mother]), traceable),
            "allele": allele,
        }
    )


def _name_alleles(
    change: NDArray[np.int8], ploidy: NDArray[np.int8], types: NDArray[np.str_]
) -> NDArray[np.str_]:
    lost, gained = (change < 0).any(axis=1), (change > 0).any(axis=1)
    multiallelic = (lost & gained) | (change > ploidy).any(axis=1)
    return np.select(
        [multiallelic, lost, gained, types == "loss", types == "gain"],
        ["CNV", "DEL", "DUP", "DEL", "DUP"],
        default="CNV",
    )


def _share(part: NDArray, whole: NDArray) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return part.sum(axis=1) / whole.sum(axis=1)

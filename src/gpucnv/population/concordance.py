"""How regions agree with the CNVs of a reference (Teo et al. 2010). Tables have ``chrom start end``."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.chromosomes import contig_key
from gpucnv.genome.intervals import Integers, overlapping_rows
from gpucnv.population.neighbours import reciprocal_overlap, shared_length

PLACE = ["chrom", "start", "end"]
_HALF = 0.5


class Concordance(NamedTuple):
    """Masks of the regions and of the reference's CNVs.

    A region is `concordant` if it lies inside a CNV or covers half of one, which is then `found`. That
    favours tiny regions, so `reciprocal` also asks that half of the region be covered.
    """

    concordant: NDArray[np.bool_]
    reciprocal: NDArray[np.bool_]
    found: NDArray[np.bool_]


def shared_labels(tables: list[pd.DataFrame], by: list[str]) -> list[Integers]:
    """A number for each chromosome, however it is spelled, and value of the columns `by`, in all tables."""
    label = np.zeros(sum(map(len, tables)), np.int64)
    for column in ["chrom", *by]:
        codes, names = zip(*(pd.factorize(table[column]) for table in tables), strict=True)
        key = contig_key if column == "chrom" else str
        common, distinct = pd.factorize(np.array([key(str(name)) for some in names for name in some], object))
        parts = np.split(common, np.cumsum([len(some) for some in names])[:-1])
        label = label * len(distinct) + np.concatenate([p[c] for p, c in zip(parts, codes, strict=True)])
    return np.split(label, np.cumsum([len(table) for table in tables])[:-1])


def find_concordance(regions: pd.DataFrame, reference: pd.DataFrame, by: list[str]) -> Concordance:
    """A region meets only the CNVs that agree with it in the columns `by`."""
    ours, theirs = (table[["start", "end"]].to_numpy(np.int64) for table in (regions, reference))
    i, j = overlapping_rows(ours, theirs, *shared_labels([regions, reference], by))
    shared = shared_length(ours[i], theirs[j])
    concordant = (shared == np.diff(ours)[i, 0]) | (shared >= _HALF * np.diff(theirs)[j, 0])
    reciprocal = reciprocal_overlap(ours[i], theirs[j]) >= _HALF
    return Concordance(
        np.bincount(i[concordant], minlength=len(ours)) > 0,
        np.bincount(i[reciprocal], minlength=len(ours)) > 0,
        np.bincount(j[concordant], minlength=len(theirs)) > 0,
    )

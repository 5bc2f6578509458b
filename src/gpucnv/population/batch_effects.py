"""Whether a locus's genotypes differ between batches of samples."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc, chdtrc

from gpucnv.genome.departures import Departures
from gpucnv.genome.intervals import Integers
from gpucnv.population.frequency import share

# Chi-square is trusted where the usual batch should have this many people of the rarer genotypes.
_LEAST_EXPECTED = 5


def batch_test(people: Departures, batch: Integers) -> NDArray[np.float64]:
    """A p-value for each locus; NaN with fewer than two batches or without variation.

    A rare variant is tested by its most enriched batch, with Bonferroni's correction. A common one is
    also tested by the variance of copy number between batches, and the smaller p-value is doubled.
    """
    sizes = np.array([np.bincount(batch, each > 0, 1) for each in people.ploidy])
    rows = {"missing": people.missing, "carriers": ~people.missing, "change": people.change.astype(int)}
    cells = pd.DataFrame(rows).groupby(people.locus * np.int64(sizes.shape[1]) + batch[people.sample]).sum()
    locus, which = np.divmod(cells.index.to_numpy(int), sizes.shape[1])
    size = sizes[people.kind[locus], which] - cells["missing"].to_numpy()

    def total(values: NDArray | pd.Series) -> NDArray:
        return np.bincount(locus, values, people.n_loci)

    n = sizes.sum(axis=1)[people.kind] - total(cells["missing"])
    batches = (sizes > 0).sum(axis=1)[people.kind] - total(size == 0)
    carriers, change = total(cells["carriers"]), total(cells["change"])

    # The binomial's tail is a little wider than that of drawing without replacement.
    tail = bdtrc(cells["carriers"].to_numpy() - 1, carriers[locus].astype(int), share(size, n[locus]))
    enriched = np.ones(people.n_loci)
    np.fmin.at(enriched, locus, tail * batches[locus])

    overall = share(change**2, n)
    spread = people.total(people.change.astype(int) ** 2) - overall
    between = total(cells["change"] ** 2 / np.maximum(size, 1)) - overall
    varied = chdtrc(batches - 1, (n - 1) * share(between.clip(0), spread))
    common = spread >= _LEAST_EXPECTED * batches
    p = np.where(common, np.minimum(2 * np.minimum(enriched, varied), 1), enriched)
    return np.where((batches > 1) & (spread > 1e-6), p, np.nan)

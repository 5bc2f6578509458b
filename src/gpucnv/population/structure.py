"""Principal components of genotypes."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, svds

from gpucnv.errors import GpucnvError
from gpucnv.genome.intervals import Integers
from gpucnv.genome.ploidy import KINDS, Kind
from gpucnv.population.frequency import share
from gpucnv.store.genotypes import Genotypes


def principal_components(genotypes: Genotypes, fitted: Integers, count: int) -> tuple[NDArray, NDArray]:
    """Every sample's (samples, components) scores, and each component's share of the variance.

    Copies at autosomal loci are centred on the `fitted` samples, which alone shape the axes, and are not
    scaled. A missing genotype counts as the mean. The matrix stays sparse, since centring is left implicit.
    """
    parts, means = [], []
    for _, some in genotypes.departures():
        people = some.among(fitted)
        used = (some.kind == KINDS.index(Kind.AUTOSOME)) & (people.total(~people.missing) > 0)
        mean = share(people.total(people.change), people.typed(2).clip(1))
        values = np.where(some.missing, mean[some.locus], some.change)
        parts.append(
            sparse.csr_array((values, (some.locus, some.sample)), (some.n_loci, some.n_samples))[used]
        )
        means.append(mean[used])
    changes, mean = sparse.vstack(parts, "csr"), np.concatenate(means)
    own = changes[:, fitted]
    variance = (own.data**2).sum() - len(fitted) * (mean**2).sum()
    if (count := min(count, min(own.shape) - 1)) < 1 or variance < 1e-9:
        raise GpucnvError(
            "Principal components need two or more unrelated people, and two autosomal loci that vary."
        )

    centred = LinearOperator(
        own.shape,
        matvec=lambda v: own @ v.ravel() - mean * v.sum(),
        rmatvec=lambda u: own.T @ u.ravel() - mean @ u.ravel(),
        dtype=float,
    )
    axes, sizes, _ = svds(centred, count, v0=np.random.default_rng(0).normal(size=min(own.shape)))
    order = np.argsort(-sizes)
    axes = axes[:, order] * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])[order]
    return changes.T @ axes - mean @ axes, sizes[order] ** 2 / variance

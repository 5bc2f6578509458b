"""The best of up to 17 mixtures for each clone, started and chosen as mclust does."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.gaussians import Gaussians, Queue, fit_gaussians, log_density
from gpucnv.store.layout import pad, padded_width

_MOST_TIE_LEVELS = 2000


class Search(NamedTuple):
    """Up to so many `components`, or until `patience` more have not helped; no variance under `floor`."""

    components: int = 9
    patience: int = 9
    floor: float = 0.0


class Best(NamedTuple):
    """Per clone. Absent components have a share of 0, and `gain` is the BIC less that of one."""

    components: NDArray[np.int64]
    pooled: NDArray[np.bool_]
    bic: NDArray
    gain: NDArray
    mixture: Gaussians


def fit_mixtures(values: NDArray, search: Search, capacity: int, lanes: int) -> Best:
    """Fit up to `capacity` rows of (clones, samples) values, skipping NaN. A constant one gets no fit."""
    ordered = np.sort(values, axis=1).astype(float)
    n, distinct = (~np.isnan(ordered)).sum(axis=1), 1 + (np.diff(ordered) > 0).sum(axis=1)
    padded = pad(pad(values, padded_width(values.shape[1]), axis=1), capacity)
    blank = np.zeros((search.components, len(values)))
    best = Best(
        0 * n, n < 0, np.full(len(n), -np.inf), np.zeros(len(n)), Gaussians(blank, 1 * blank, blank + 1)
    )

    for size in range(1, search.components + 1):
        clone = np.flatnonzero((distinct >= max(size, 2)) & (size - best.components <= search.patience))
        if not len(clone):
            break
        free = _start(ordered[clone], n[clone], size)
        if size == 1:
            mixture = free._replace(variance=np.maximum(free.variance, search.floor))
            fit = -n[clone] / 2 * (np.log(2 * np.pi * mixture.variance) + free.variance / mixture.variance)[0]
            _keep_better(best, clone, True, mixture, 2 * fit - 2 * np.log(n[clone]))
            single = best.bic.copy()
            continue
        pooled = free._replace(variance=(free.share * free.variance).sum(axis=0) + 0 * free.variance)
        # Free variances take longest, so they go first and leave no lanes idle at the end.
        start = Gaussians(
            *(np.concatenate(pair, axis=1).astype(np.float32) for pair in zip(free, pooled, strict=True))
        )
        start = start._replace(variance=np.maximum(start.variance, np.float32(search.floor)))
        queue = Queue(np.tile(clone, 2), np.arange(2 * len(clone)) >= len(clone), np.float32(search.floor))
        queue = queue._replace(
            row=pad(queue.row, 2 * capacity, fill=0), pooled=pad(queue.pooled, 2 * capacity, fill=0)
        )
        fits = fit_gaussians(
            padded, queue, Gaussians(*(pad(x, 2 * capacity, 1) for x in start)), 2 * len(clone), lanes
        )
        for is_pooled, parameters in ((True, 2 * size), (False, 3 * size - 1)):
            part = slice(is_pooled * len(clone), (1 + is_pooled) * len(clone))
            bic = 2 * np.asarray(fits.log_likelihood)[part] - parameters * np.log(n[clone])
            _keep_better(
                best, clone, is_pooled, Gaussians(*(np.asarray(x)[:, part] for x in fits.mixture)), bic
            )
    if (fitted := best.components > 0).any():
        best.gain[fitted] = best.bic[fitted] - single[fitted]
    return best


def memberships(values: NDArray, mixture: Gaussians) -> NDArray:
    """(components, clones, samples) probabilities; 0 for missing values."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = log_density(values, Gaussians(*(each[..., None].astype(np.float32) for each in mixture)))
        density = np.exp(logs - logs.max(axis=0))
        return np.nan_to_num(density / density.sum(axis=0), copy=False)


def _keep_better(best: Best, clone: NDArray, pooled: bool, mixture: Gaussians, bic: NDArray) -> None:
    better = bic > best.bic[clone]
    size, clone = len(mixture.share), clone[better]
    best.components[clone], best.pooled[clone], best.bic[clone] = size, pooled, bic[better]
    for kept, found in zip(best.mixture, mixture, strict=True):
        kept[:size, clone] = found[:, better]


def _start(ordered: NDArray, n: NDArray, size: int) -> Gaussians:
    """The moments of classes cut at equal quantiles, each closed on the left."""
    cuts = _quantiles(ordered, n, size + 1)
    for row in np.flatnonzero((np.diff(cuts) <= 0).any(axis=1)):
        cuts[row] = _cuts_despite_ties(ordered[row, : n[row]], size)
    inner = [(ordered < cut[:, None]).sum(axis=1) for cut in cuts.T[1:-1]]
    edges, centre = np.column_stack([0 * n, *inner, n]), cuts[:, [size // 2]]
    centred = np.nan_to_num(np.pad(ordered - centre, ((0, 0), (1, 0))), copy=False)
    first, second = (np.diff(np.take_along_axis(x.cumsum(axis=1), edges, 1)) for x in (centred, centred**2))
    members = np.diff(edges)
    lowest, highest = (
        np.take_along_axis(centred, np.minimum(at, n[:, None]), 1) for at in (edges[:, :-1] + 1, edges[:, 1:])
    )
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = first / members
        variance = np.where(highest > lowest, second / members - mean**2, 0)
    return Gaussians((members / n[:, None]).T, (mean + centre).T, variance.T)


def _quantiles(ordered: NDArray, n: NDArray, levels: int) -> NDArray:
    """In R's order of arithmetic, since rounding decides the class of a value that lies on a cut."""
    index = 1 + (n[:, None] - 1) * np.r_[np.arange(levels - 1) * (1 / (levels - 1)), 1]
    low, high = (np.take_along_axis(ordered, f(index).astype(int) - 1, 1) for f in (np.floor, np.ceil))
    return np.where(high != low, (1 - index % 1) * low + index % 1 * high, low)


def _cuts_despite_ties(ordered: NDArray, size: int) -> NDArray:
    """Add levels until enough cuts are distinct, then drop any surplus at the narrowest gaps."""
    for levels in range(size + 2, _MOST_TIE_LEVELS):
        cuts = np.unique(_quantiles(ordered[None], np.array([len(ordered)]), levels))
        if len(cuts) > size:
            return np.delete(cuts, np.argsort(np.diff(cuts), kind="stable")[: len(cuts) - size - 1])
    return np.linspace(ordered[0], ordered[-1], size + 1)

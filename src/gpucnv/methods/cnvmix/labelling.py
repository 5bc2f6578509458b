"""From a clone's mixture to a loss or a gain in each sample."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.gaussians import Gaussians
from gpucnv.methods.cnvmix.fitting import Best, memberships

_SETTLED = 2.0**-26
# A cluster this small is never the normal one. Among the others, size counts to this power.
_LEAST_NORMAL_SHARE, _SIZE_POWER = 0.05, 3


class Clusters(NamedTuple):
    """(components, clones) mixtures by mean, which is NaN if absent; and each sample's component."""

    mixture: Gaussians
    member: NDArray[np.intp]

    def of_samples(self, per_component: NDArray) -> NDArray:
        return np.take_along_axis(per_component.T, self.member, axis=1)

    def within_sd(self) -> NDArray:
        return np.sqrt((self.mixture.share * self.mixture.variance).sum(axis=0))

    def modal_mean(self) -> NDArray:
        return _pick(self.mixture.mean, self.mixture.share.argmax(axis=0))


def assign(values: NDArray, fitted: NDArray[np.bool_], best: Best) -> Clusters:
    """Put every sample in its likeliest component. As in mclust, unsettled means get one more M step."""
    size = max(best.components.max(initial=0), 1)
    mixture = Gaussians(*(each[:size] for each in best.mixture))
    member = memberships(values, mixture)
    weight = member[..., fitted]
    members = weight.sum(axis=2)
    unsettled = ((mixture.share - members / np.maximum(members.sum(axis=0), 1)) ** 2).sum(axis=0) > _SETTLED
    moved = np.einsum("kcs,cs->kc", weight, np.nan_to_num(values[:, fitted])) / np.maximum(members, 1e-30)
    mean = np.where(mixture.share > 0, np.where(unsettled, moved, mixture.mean), np.nan)
    order = np.argsort(mean, axis=0)
    ordered = Gaussians(*(np.take_along_axis(each, order, 0) for each in mixture._replace(mean=mean)))
    return Clusters(ordered, np.take_along_axis(np.argsort(order, axis=0).T, member.argmax(axis=0), 1))


def by_component(clusters: Clusters, least_shift: float) -> NDArray[np.int8]:
    """The paper's rule: the sign of the component's mean, if that is far enough from zero."""
    mean = clusters.of_samples(clusters.mixture.mean)
    return (mean > least_shift).astype(np.int8) - (mean < -least_shift)


def by_cluster(
    values: NDArray, clusters: Clusters, least_shift: float, separation: float, offset_sd: float
) -> NDArray[np.int8]:
    """Against the normal cluster, once components under `separation` SDs apart are merged.

    That is the largest, unless it lies further from zero than clones without a CNV do.
    """
    share, mean, variance = clusters.mixture
    # Carriers scatter more than others do, so of two components the narrower sets the scale.
    apart = np.diff(mean, axis=0) > separation * np.sqrt(np.minimum(variance[1:], variance[:-1]))
    cluster = np.pad(apart, ((1, 0), (0, 0))).cumsum(axis=0)
    together = (cluster[:, None] == cluster) * share
    size = together.sum(axis=1)
    level = (together * np.nan_to_num(mean)).sum(axis=1) / np.maximum(size, 1e-30)
    plausible = _SIZE_POWER * np.log(np.maximum(size, 1e-30)) - (level / offset_sd) ** 2 / 2
    normal = _pick(cluster, np.where(size >= _LEAST_NORMAL_SHARE, plausible, -np.inf).argmax(axis=0))
    core = np.where(cluster == normal, share, 0).argmax(axis=0)

    shift = values - _pick(mean, core)[:, None]
    # A wide component about the normal one can hold a lone carrier, which must then lie twice as far out.
    sds = np.where(clusters.of_samples(cluster != normal), separation, 2 * separation)
    far = np.abs(shift) > np.maximum(sds * np.sqrt(_pick(variance, core))[:, None], least_shift)
    return np.where(far, np.sign(shift), 0).astype(np.int8)


def _pick(per_component: NDArray, component: NDArray) -> NDArray:
    return np.take_along_axis(per_component, component[None], 0)[0]

"""The first genotypes at each candidate, from probes that were fitted with the carriers' signal still in."""

import jax
import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.likelihood import COPIES
from gpucnv.kernels.spread import quantile
from gpucnv.methods.joint.fitting import Fit, fit_candidates
from gpucnv.methods.joint.refining import refit_probes
from gpucnv.methods.joint.setting import Setting
from gpucnv.methods.joint.summaries import summarise, without_batches
from gpucnv.methods.joint.windows import Windows
from gpucnv.store.blocks import take
from gpucnv.store.model import FIRST_FACTOR, X_TERM

_INFLATED_NOISE = 1.3
# In natural logs: how much better other genotypes must explain the probes to replace the first.
_CLEARLY_BETTER = 8.0


def first_fit(windows: Windows, eligible: NDArray[np.bool_], setting: Setting) -> tuple[Fit, NDArray]:
    """The fit, and the mean of the offsets that its values include.

    Where most probes look noisy, carriers have made them so, and have bent their fit. The
    factors may then have taken up part of the CNV, as they do where it is commoner in one batch. So it
    is also genotyped with that part put back.
    """
    usual = quantile(np.where(windows.inside, windows.noise / windows.typical, np.nan), 0.6, axis=1)
    inflated = usual > _INFLATED_NOISE
    deflated = _deflated(windows, inflated, setting)
    fit, offset = _fit(deflated, eligible, setting), deflated.mean_offset()
    again = inflated & (fit.evidence > _CLEARLY_BETTER)
    if not again.any() or not setting.design.terms[:, FIRST_FACTOR:].any():
        return fit, offset

    windows, deflated, eligible, first = take((windows, deflated, eligible, fit), again)
    second = _fit(_with_factors_left(deflated, setting), eligible, setting)
    gain = _explanation(windows, second, eligible, setting) - _explanation(windows, first, eligible, setting)
    # Left in, a wave can be cut into clusters, which would explain it well. So no clusters may be added.
    is_tidier = _entropy(second) <= _entropy(first)
    better = is_tidier & (gain > _CLEARLY_BETTER) & (second.evidence > _CLEARLY_BETTER)
    rows = np.flatnonzero(again)[better]
    for values, others in zip(jax.tree.leaves(fit), jax.tree.leaves(take(second, better)), strict=True):
        values[rows] = others
    return fit, offset


def _fit(windows: Windows, eligible: NDArray[np.bool_], setting: Setting) -> Fit:
    return fit_candidates(
        without_batches(summarise(windows, eligible, setting), setting, None), setting, None
    )


def _deflated(windows: Windows, inflated: NDArray[np.bool_], setting: Setting) -> Windows:
    """Without the noise in which clusters would drown, and on X with the difference between the sexes."""
    if (x_level := setting.design.terms[:, X_TERM]).any():
        by_sex = (inflated[:, None] * windows.coefficients[..., X_TERM])[..., None] * x_level
        windows = windows._replace(residual=windows.residual + by_sex)
    capped = np.minimum(windows.noise, windows.typical)
    return windows._replace(noise=np.where(inflated[:, None], capped, windows.noise))


def _with_factors_left(windows: Windows, setting: Setting) -> Windows:
    """With the loadings that a candidate's probes share put back."""
    inside = (windows.inside / windows.inside.sum(axis=1, keepdims=True)).astype(np.float32)
    shared = np.einsum("cr,crf->cf", inside, windows.coefficients[..., FIRST_FACTOR:])
    return windows._replace(
        residual=windows.residual + (shared @ setting.design.terms[:, FIRST_FACTOR:].T)[:, None]
    )


def _explanation(windows: Windows, fit: Fit, eligible: NDArray[np.bool_], setting: Setting) -> NDArray:
    """The log probability of a fit's genotypes, and of the probes once they are fitted to those."""
    noise = refit_probes(windows, fit, eligible, setting).noise
    per_sample = (windows.weight * windows.inside * np.log(noise)).sum(axis=1) + _entropy(fit)
    return -fit.summaries.fitted.sum(axis=1) * per_sample


def _entropy(fit: Fit) -> NDArray:
    counts = ((fit.genotypes.copies[..., None] == COPIES) & fit.summaries.fitted[..., None]).sum(axis=1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    return -(shares * np.log(np.maximum(shares, 1e-9))).sum(axis=1)

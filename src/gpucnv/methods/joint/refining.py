"""What first genotypes make possible: better ends, and probes fitted without the carriers' signal."""

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels import loci
from gpucnv.kernels.alleles import ALLELIC_COPIES
from gpucnv.methods.joint.fitting import Fit
from gpucnv.methods.joint.setting import Setting
from gpucnv.methods.joint.windows import END_REACH, END_ROWS, ROWS, Windows

_TIE = 0.01


def move_ends(windows: Windows, level: NDArray, fit: Fit, setting: Setting) -> Windows:
    """Give each candidate the run of rows that its carriers support most.

    `level` is how far the non-carriers lie above the probes' offsets.
    """
    per_locus = (
        *windows.evened(setting.depth),
        level,
        fit.mixture,
        fit.genotypes.variant,
        fit.carrier,
        fit.summaries.fitted,
    )
    support = setting.run(loci.row_support, per_locus, setting.noise, setting.ploidy, setting.platform)
    if windows.alleles is not None:
        carrying = (fit.carrier * fit.summaries.fitted)[:, None] * (
            fit.genotypes.variant[:, None] == np.c_[[*ALLELIC_COPIES]]
        )
        support += np.einsum("lrcs,lcs->lr", windows.alleles, carrying.astype(np.float32))
    usable = windows.weight > 0
    # A slight pull toward the old ends settles ties, and keeps missing probes off them.
    support = np.where(usable, windows.weight * support, 0) + np.where(windows.inside & usable, _TIE, -_TIE)
    total = np.cumsum(np.pad(support, ((0, 0), (1, 0))), axis=1)

    # An end stays among the rows that are single probes.
    edge, old_stop = np.arange(ROWS + 1), END_REACH + windows.inside.sum(axis=1)[:, None]
    may_start = edge < END_REACH + END_ROWS
    may_stop = (edge > old_stop - END_ROWS) & (edge <= old_stop + END_REACH)
    allowed = may_start[:, None] & may_stop[:, None] & (edge[:, None] < edge)
    gain = np.where(allowed, total[:, None] - total[..., None], -np.inf)
    first, stop = np.divmod(gain.reshape(len(gain), len(edge) ** 2).argmax(axis=1), len(edge))
    moved = (edge[:-1] >= first[:, None]) & (edge[:-1] < stop[:, None])

    informed = (fit.summaries.fitted & (fit.carrier > 0.5)).any(axis=1) & (moved & usable).any(axis=1)
    return windows._replace(inside=np.where(informed[:, None], moved, windows.inside))


def refit_probes(windows: Windows, fit: Fit, eligible: NDArray[np.bool_], setting: Setting) -> Windows:
    """Fit the probes to the signal less the carriers' shifts. Zero copies says nothing of a probe."""
    shift = np.where(eligible & (fit.genotypes.copies > 0), fit.carrier * fit.genotypes.variant_shift, np.nan)
    per_locus = windows.residual, windows.coefficients, shift, windows.gain(setting.depth), windows.typical
    residual, coefficients, noise = setting.run(loci.refit, per_locus, setting.design)
    return windows._replace(residual=residual, coefficients=coefficients, noise=noise)

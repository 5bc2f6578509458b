"""Long events in any share of the cells, from bins of probes."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from gpucnv.kernels.alleles import HETEROZYGOUS_FROM, ProbeAlleles, SampleAlleles, from_middle
from gpucnv.kernels.segments import best_intervals

# A heterozygote's squared distance from the middle, in SDs, counts up to this.
_MOST_SQUARE = 9.0
# The mean and the variance of that in a balanced chromosome, a little overstated.
_USUAL_SQUARE, _SQUARE_VARIANCE = 1.45, 3.5
# No bin says more than this, so that a short CNV can neither make a long event nor break one.
_MOST_PER_BIN = 3.0


class Bins(NamedTuple):
    """(bins, samples) mean `level`, number of `heterozygotes`, and the sum of their `squares`.

    Per sample: the `variance` of a level, as if bins were independent, and the `baf_noise`.
    """

    level: Any
    heterozygotes: Any
    squares: Any
    variance: Any
    baf_noise: Any


@partial(jax.jit, static_argnames="size")
def bin_alleles(baf: jax.Array, probe: ProbeAlleles, sample: SampleAlleles, size: int) -> jax.Array:
    """The `heterozygotes` and `squares` of `Bins`, for each `size` rows of (probes, samples) values."""
    square = from_middle(baf, probe, sample) ** 2 + 0 * probe.frequency
    counted = (jnp.minimum(baf, 1 - baf) > 0.8 * HETEROZYGOUS_FROM) & ~jnp.isnan(square)
    terms = counted.astype(jnp.float32), jnp.where(counted, jnp.minimum(square, _MOST_SQUARE), 0)
    return jnp.stack([term.reshape(-1, size, baf.shape[1]).sum(axis=1) for term in terms])


@jax.jit
def scan_bins(
    bins: Bins, contig: jax.Array, shifts: jax.Array, imbalances: jax.Array, penalty: jax.Array
) -> jax.Array:
    """(events, bins, samples) scores within the best intervals of each kind of event, and NaN outside.

    An event moves the level by its shift, and heterozygotes by its imbalance.
    """

    def scan(event: tuple[jax.Array, jax.Array]) -> jax.Array:
        shift, imbalance = event
        from_level = (bins.level - shift / 2) * shift / bins.variance
        rise = jnp.minimum(0.8 * (imbalance / bins.baf_noise) ** 2, _MOST_SQUARE - 3)
        excess = bins.squares - bins.heterozygotes * (_USUAL_SQUARE + rise / 2)
        from_alleles = excess * rise / (_SQUARE_VARIANCE + rise) / 2
        score = _capped(from_level) + _capped(from_alleles)
        return jnp.where(best_intervals(score, contig, penalty), score, jnp.nan)

    return lax.map(scan, (shifts, imbalances))


def _capped(score: jax.Array) -> jax.Array:
    return jnp.nan_to_num(jnp.clip(score, -_MOST_PER_BIN, _MOST_PER_BIN))

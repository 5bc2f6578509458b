"""The slow wave that is a sample's own."""

import jax
import jax.numpy as jnp

from gpucnv.kernels.shifts import ahead, window_sum

BIN = 16
_TRICUBE = [(1 - abs(bins / 7) ** 3) ** 3 for bins in range(-6, 7)]
# How far a probe's wave looks: the smoother, the masks and the interpolation.
REACH = BIN * (6 + 4 + 2)


def own_wave(
    residual: jax.Array, noise: jax.Array, stretch: jax.Array, waviness: jax.Array, largest: jax.Array
) -> jax.Array:
    """A masked, locally constant loess of each sample, shrunk toward zero.

    Takes (probes, samples) residuals and noise, (probes,) stretch numbers, and each sample's wave
    SD. Probes come in whole bins. A run that lies further from zero than the sample's waves do, or
    than `largest`, is a CNV: it is masked, and inside it the wave fades to zero.
    """

    def binned(values: jax.Array) -> jax.Array:
        return values.reshape(-1, BIN, values.shape[-1]).sum(axis=1)

    present = ~jnp.isnan(residual)
    limit = largest + 2 * noise
    # Dropping wild values, not clipping them, keeps short CNVs from denting the wave.
    tame = present & (jnp.abs(residual) < limit)
    precision = jnp.where(present, noise**-2, 0)
    weighted = jnp.where(present, jnp.clip(residual, -limit, limit), 0) * precision
    bin_stretch = stretch[BIN // 2 :: BIN]

    total, weight = binned(weighted), binned(precision)
    neutral = jnp.ones_like(total, bool)
    for bins in (1, 3, 9):
        window_total, window_weight = (window_sum(x, bin_stretch, [1.0] * bins) for x in (total, weight))
        error = 1 / jnp.maximum(window_weight, 1e-6)
        allowed = jnp.minimum(3 * jnp.sqrt(waviness**2 + error), jnp.maximum(largest, 3 * jnp.sqrt(error)))
        neutral &= jnp.abs(window_total) * error < allowed

    total, weight = (
        window_sum(neutral * binned(jnp.where(tame, x, 0)), bin_stretch, _TRICUBE)
        for x in (weighted, precision)
    )
    wave = total * waviness**2 / (weight * waviness**2 + 1)

    along = ((jnp.arange(BIN) + 0.5) / BIN - 0.5)[:, None]
    before, after = (
        jnp.where((ahead(bin_stretch, by, -1) == bin_stretch)[:, None], ahead(wave, by), wave)[:, None]
        for by in (-1, 1)
    )
    here = wave[:, None]
    return (here + along * jnp.where(along < 0, here - before, after - here)).reshape(residual.shape)

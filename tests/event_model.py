"""The model of `gpucnv.kernels.events`, for one window, as NumPyro states it."""

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist

from gpucnv.kernels.events import Limits, Prior


def event_model(values: jax.Array, weights: jax.Array, limits: Limits, prior: Prior) -> None:
    """`limits` has a row for each event. A row of no weight is missing."""
    with numpyro.plate("events", len(limits.least_start)):
        start = numpyro.sample("start", dist.DiscreteUniform(limits.least_start, limits.most_start))
        stop = numpyro.sample("stop", dist.DiscreteUniform(limits.least_stop, limits.most_stop))
        amplitude = numpyro.sample("amplitude", _amplitude_prior(prior))
    least, most = limits.stops(start)
    allowed = ((stop >= least) & (stop <= most)).all() & (stop[:-1] <= start[1:]).all()
    numpyro.factor("placement", jnp.where(allowed, 0.0, -jnp.inf))

    variance = numpyro.sample("variance", dist.InverseGamma(prior.noise_shape, prior.noise_scale))
    row = jnp.arange(len(values))[:, None]
    fit = jnp.where((row >= start) & (row < stop), amplitude, 0).sum(axis=1)
    noise = dist.Normal(0, jnp.sqrt(variance)).mask(weights > 0)
    numpyro.sample("residuals", noise, obs=(values - fit) * jnp.sqrt(weights))


def _amplitude_prior(prior: Prior) -> dist.Distribution:
    sd = jnp.sqrt(prior.amplitude_variance)
    if prior.sign is not None:
        return dist.TransformedDistribution(
            dist.HalfNormal(sd), dist.transforms.AffineTransform(0, prior.sign)
        )
    level = dist.Categorical(logits=jnp.zeros(len(prior.levels)))
    return dist.MixtureSameFamily(
        level, dist.Normal(prior.levels, sd) if sd > 0 else dist.Delta(prior.levels)
    )

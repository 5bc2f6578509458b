"""Running the chains of any number of windows, in batches that suit the device."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.events import Windows
from gpucnv.methods.bayes.draws import Draws
from gpucnv.methods.bayes.model import EventModel
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import in_batches, take
from gpucnv.store.device import sampler_windows

_BATCH_SIZES, _USUAL_EDGES = (16, 128, 1024, 8192), 1024
_BATCHES_AT_ONCE, _MOST_DRAWS = 4, 1 << 24
# In logs. Proposals made for a variance further than this from the posterior's might miss a rival placement.
_GUESS_ERROR = 0.5
_SPARE_SDS = 1.5


@dataclass(frozen=True)
class Sampler:
    """`most_windows` is how many suit one call of a kernel."""

    model: EventModel
    most_windows: int

    @classmethod
    def on(cls, device: Any, model: EventModel) -> Self:
        return cls(model, sampler_windows(device))

    def batch_size(self, windows: Windows) -> int:
        return self._batch_size(*windows.sums.total.shape)

    def groups(self, n: int, rows: int, events: int) -> list[slice]:
        """Of as many of n windows as should have their draws in memory at once. There is always one."""
        most = _MOST_DRAWS // (self.model.chains * self.model.kept * events)
        return spans(n, max(min(_BATCHES_AT_ONCE * self._batch_size(n, rows), most), 1)) or [slice(0, 0)]

    def draws(self, windows: Windows, events: NDArray, noise: NDArray, names: NDArray) -> Draws:
        """`noise` is a guess at each window's SD, and `names` are from `seed_names`."""
        draws, thinning = self._run(windows, events, noise, names, 1), self.model.second_try
        found = draws.noise.mean(axis=(1, 2))
        misguided = (events > 0) & (2 * np.abs(np.log(found / noise)) > _GUESS_ERROR)
        if len(again := np.flatnonzero(misguided | (~draws.converged & (thinning > 1)))):
            better = self._run(*take((windows, events, found, names), again), thinning)
            for old, new in zip(draws, better, strict=True):
                old[again] = new
        return draws

    def _batch_size(self, n: int, edges: int) -> int:
        """One of a few sizes, so that few kernels are compiled."""
        most = min(3 * n, self.most_windows * _USUAL_EDGES // max(edges, _USUAL_EDGES))
        return max(size for size in _BATCH_SIZES if size <= max(most, _BATCH_SIZES[0]))

    def _run(self, windows: Windows, events: NDArray, noise: NDArray, names: NDArray, thinning: int) -> Draws:
        # NumPyro takes a second to import, which other runs can do without.
        from gpucnv.kernels.gibbs import run_chains

        # A batch takes as long as its window with most events.
        model, order = self.model, np.argsort(-events, kind="stable")
        # A chain sticks at placements that are proposed too rarely, so proposals allow for more noise.
        variance = noise**2 * (1 + _SPARE_SDS * np.sqrt(2 / windows.rows))
        batched = take((windows, (1 / variance).astype(np.float32), names, events.astype(np.int32)), order)
        size = self.batch_size(windows)
        sizes = model.seed, thinning, model.chains, model.warmup, model.kept
        return Draws.diagnosed(
            events, *take(in_batches(run_chains, size, batched, *sizes), np.argsort(order))
        )


def seed_names(*parts: Iterable[object]) -> NDArray[np.uint32]:
    """A number for each window from what names it, so that its draws do not depend on its batch."""
    return np.array(
        [zlib.crc32("\t".join(map(str, name)).encode()) for name in zip(*parts, strict=True)], np.uint32
    )

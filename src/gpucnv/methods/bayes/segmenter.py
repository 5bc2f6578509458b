"""Segmenting a strip of whole chromosomes, window by window."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.kernels.events import Windows
from gpucnv.methods.bayes.factors import (
    HOPELESS,
    Chosen,
    estimated_evidence,
    one_event_factor,
    stepwise_evidence,
)
from gpucnv.methods.bayes.model import make_limits
from gpucnv.methods.bayes.sampling import Sampler, seed_names
from gpucnv.methods.bayes.scale import EvenScale
from gpucnv.methods.bayes.stepwise import Stepwise
from gpucnv.methods.bayes.stitching import Frames, runs
from gpucnv.methods.cbs.smoothing import smooth_outliers, trimmed_sd
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.series import SampleSeries, Series
from gpucnv.methods.steps import Study
from gpucnv.store.arrays import spans
from gpucnv.store.blocks import Arrays, take
from gpucnv.store.strips import Strip

_WEIGHED_AT_ONCE, _LEAST_NOISE = 1 << 19, 1e-3


@dataclass(frozen=True)
class Segmenter:
    """`least_probes` is a call's, and `noise` and `names` are the samples'."""

    method: Stepwise
    least_probes: int
    sampler: Sampler
    scale: EvenScale
    ratios: Ratios
    noise: NDArray
    names: NDArray

    @classmethod
    def of(cls, method: Stepwise, least_probes: int, ratios: Ratios, study: Study) -> Self:
        scale = EvenScale(study.correction.depth, method.robust)
        noise = ratios.per_sample(
            lambda log2: np.array(list(map(trimmed_sd, Series.of([scale.of_log2(log2)]))))
        )
        sampler = Sampler.on(study.runner.block_device, scale.of_model(method))
        names = study.cohort.samples["sample"].to_numpy(object)
        return cls(method, least_probes, sampler, scale, ratios, np.maximum(noise, _LEAST_NOISE), names)

    def __call__(self, strip: Strip) -> Arrays:
        """Tables of the ``calls``, and of the ``windows`` that have events."""
        method, values = self.method, self.scale.of_log2(self.ratios.read(strip.rows, strip.columns))
        series = SampleSeries.of_strip(strip, values)
        if method.robust and self.least_probes > 1:
            smooth_outliers(series, self.noise[series.sample])
        frames, chosen = self._choose(series, Frames.of(series, method.window, method.overlap))
        sign = np.zeros(len(series.flat), np.int8)
        groups = self.sampler.groups(len(frames.first), method.window, method.max_events)
        windows = pd.concat([self._sample(series, *take((frames, chosen), some), sign) for some in groups])
        first, stop = runs(sign)
        calls = series.table(first, stop)
        total = np.add.reduceat(series.flat, np.c_[first, stop].ravel())[::2]
        score = np.abs(total) / np.sqrt(stop - first) / self.noise[calls["sample"]]
        return {"calls": calls.assign(direction=sign[first].astype(int), score=score), "windows": windows}

    @property
    def _shifts(self) -> list[float]:
        """The amplitudes beyond which an event is a loss, and a gain."""
        return self.scale.of_log2(np.array([-1.0, 1.0]) * self.method.least_shift).tolist()

    def _windows(
        self, series: SampleSeries, frames: Frames, events: int, width: tuple[int, int]
    ) -> tuple[Windows, NDArray]:
        noise = self.noise[series.sample[frames.series]]
        limits = make_limits(frames.rows, events, width=width)
        return self.sampler.model.windows(
            frames.values(series.flat, self.method.window), noise, limits
        ), noise

    def _names(self, series: SampleSeries, frames: Frames) -> NDArray:
        places = series.table(frames.first, frames.first + frames.rows)
        return seed_names(self.names[places["sample"]], places["first"])

    def _choose(self, series: SampleSeries, frames: Frames) -> tuple[Frames, Chosen]:
        """The windows that have events, from most to fewest, so that a batch's are alike."""
        method = self.method

        def parts(frames: Frames) -> list[Frames]:
            return [
                take(frames, some)
                for some in spans(len(frames.first), _WEIGHED_AT_ONCE // method.window) or [slice(0)]
            ]

        if method.evidence == "exact":
            frames = take(frames, np.concatenate([self._hopeful(series, each) for each in parts(frames)]))
        chosen = Chosen(
            *map(np.concatenate, zip(*(self._weigh(series, each) for each in parts(frames)), strict=True))
        )
        order = np.argsort(-chosen.events, kind="stable")
        return take((frames, chosen), order[: np.count_nonzero(chosen.events)])

    def _hopeful(self, series: SampleSeries, frames: Frames) -> NDArray[np.bool_]:
        """One sum shows that most windows have no event large enough to be a call."""
        (least, most), (below, above) = self.method.widths, self._shifts
        windows, noise = self._windows(series, frames, 1, (max(least, min(self.least_probes, 2, most)), most))
        factor = one_event_factor(windows, noise, min(-below, above), self.sampler)
        return factor > self.method.event_cost - HOPELESS

    def _weigh(self, series: SampleSeries, frames: Frames) -> Chosen:
        method, cost = self.method, self.method.event_cost
        windows, noise = self._windows(series, frames, method.max_events, method.widths)
        if method.evidence == "exact":
            return stepwise_evidence(windows, noise, cost, self.sampler).choose(cost)
        return estimated_evidence(windows, noise, self._names(series, frames), self.sampler).choose(cost)

    def _sample(self, series: SampleSeries, frames: Frames, chosen: Chosen, sign: NDArray) -> pd.DataFrame:
        """Set the `sign` of the probes that most draws call, and describe the windows."""
        method, (below, above) = self.method, self._shifts
        windows, _ = self._windows(series, frames, method.max_events, method.widths)
        draws = self.sampler.draws(windows, chosen.events, chosen.noise, self._names(series, frames))
        loss, gain = (
            draws.row_means(method.window, each) > 0.5
            for each in (draws.amplitude < below, draws.amplitude > above)
        )
        frames.write(sign, gain.astype(np.int8) - loss)
        facts = pd.DataFrame({"events": chosen.events, "log_bayes_factor": chosen.log_factor})
        return series.table(frames.first, frames.first + frames.rows).join([facts, draws.verdicts()])

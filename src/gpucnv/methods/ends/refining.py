"""Sampling one event around every call, for credible intervals of its ends and its amplitude."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.methods.bayes.draws import QUANTILES
from gpucnv.methods.bayes.factors import exact_evidence
from gpucnv.methods.bayes.model import EventModel, make_limits
from gpucnv.methods.bayes.sampling import Sampler, seed_names
from gpucnv.methods.bayes.scale import EvenScale
from gpucnv.methods.ends.call_windows import read_windows
from gpucnv.methods.ends.neighbours import as_events, name_events
from gpucnv.methods.ends.readings import CarrierReader, in_groups
from gpucnv.methods.ends.surroundings import (
    INTERVALS,
    Surroundings,
    in_bases,
    widening,
)
from gpucnv.methods.grading import drift_variance
from gpucnv.methods.steps import ENDS, Called, Study
from gpucnv.store.blocks import Arrays, Runner, take
from gpucnv.store.model import Correction

AMPLITUDES = [f"amplitude_{label}" for label in QUANTILES]
REFINED = {
    **dict.fromkeys(INTERVALS, "Int64"),
    **dict.fromkeys([*AMPLITUDES, "log_bayes_factor"], "float64"),
    "converged": "boolean",
}
_SLOTS_AT_ONCE = 1 << 19
# A call with a lower log Bayes factor could lie anywhere, so a wider window would only blur its ends.
_CLEAR = 3.0
# The most probes that one call counts for, and the most excess variance, against its amplitude squared.
_TELLING_PROBES, _MOST_UNEVEN = 30, 0.5
_NORMAL_95 = 1.96


@dataclass(frozen=True, kw_only=True)
class Refine(EventModel):
    """Sample around every call, and add credible intervals of its ends and its amplitude."""

    name: ClassVar[str] = "refine"

    def refine(self, called: Called, study: Study) -> Called:
        """The same rows with the columns `REFINED`, which are missing where a call has no signal."""
        assert called.model
        calls, correction = called.calls, called.model.correction
        solid = called.on_probes()[["sample", *ENDS, "direction", "cn"]].astype(np.int64)
        found = self._intervals(solid, correction, study) if len(solid) else pd.DataFrame()
        found = found.reindex(index=calls.index, columns=list(REFINED)).astype(REFINED)
        # The chains that made a call must have converged too.
        found["converged"] &= calls.get("converged", True)
        return replace(called, calls=calls.assign(**found))

    def _intervals(self, calls: pd.DataFrame, correction: Correction, study: Study) -> pd.DataFrame:
        scale, layout = EvenScale(correction.depth, self.robust), correction.layout
        sampler = Sampler.on(study.runner.block_device, scale.of_model(self))
        reader, names = CarrierReader.of(study.cohort, correction, calls), name_events(calls, layout)
        refiner = _Refiner(reader, sampler, scale, study.cohort.samples["sample"].to_numpy(object))
        events = as_events(calls, names, layout)
        placed = refiner.place(events, events.index, study.runner)

        # Where ends have grown until they meet, the calls were pieces of one CNV.
        medians = placed[placed["log_bayes_factor"] > _CLEAR].reindex(events.index)
        grown = events.assign(
            first=np.fmin(events["first"], medians["start_median"]),
            stop=np.fmax(events["stop"], medians["stop_median"]),
        )
        wholes = name_events(grown, layout)
        if wholes.duplicated().any():
            names = names.map(wholes)
            events = as_events(calls, names, layout)
            joined = events.index[events.index.isin(wholes[wholes.duplicated()])]
            placed = pd.concat(
                [placed.drop(joined, errors="ignore"), refiner.place(events, joined, study.runner)]
            )

        placed = placed.join(events, how="inner")
        amplitudes = placed[AMPLITUDES].to_numpy()
        if self.robust and self.amplitude_sd:
            amplitudes = _widened(amplitudes, placed, correction)
        placed[AMPLITUDES] = scale.to_log2(amplitudes)
        return placed.assign(**in_bases(placed, study.cohort)).reindex(names).set_axis(names.index)


@dataclass(frozen=True)
class _Refiner:
    reader: CarrierReader
    sampler: Sampler
    scale: EvenScale
    names: NDArray

    def place(self, events: pd.DataFrame, index: pd.Index, runner: Runner) -> pd.DataFrame:
        """The ends, in rows, and the amplitudes of some of the events."""
        correction = self.reader.correction
        inputs = correction.step, self.sampler.model, self.reader.changed, events.reset_index()

        def within(index: pd.Index, reach: int) -> pd.DataFrame:
            step = runner.step("Refining", *inputs, index.to_numpy(), reach)
            slots = np.full(len(index), 4 * reach)
            groups = in_groups(events.loc[index], slots, _SLOTS_AT_ONCE, correction.layout)
            return (
                runner.map_blocks(partial(self._sample, events, reach), groups, step)
                .table("calls")
                .set_index("call")
            )

        return widening(within, index)

    def _sample(self, events: pd.DataFrame, reach: int, group: pd.Index) -> Arrays:
        calls, sampler = events.loc[group], self.sampler
        read = read_windows(calls, Surroundings.of(calls, reach), events, self.reader, self.scale)
        calls, read = calls[read.noise > 0], take(read, read.noise > 0)
        around = Surroundings.of(calls, reach)
        limits = make_limits(around.slots, 1, *np.array(around.ranges())[..., None])
        windows = sampler.model.windows(read.values, read.noise, limits, read.weights)
        if not any(sampler.model.amplitudes):
            # Otherwise a loss nearby could pass for a gain's ends.
            windows = windows._replace(
                prior=windows.prior._replace(sign=calls["direction"].to_numpy(np.float32))
            )
        evidence = exact_evidence(windows, read.noise, sampler)

        names = seed_names(self.names[calls["sample"]], calls["first"], calls["stop"])
        given = windows, np.ones(len(calls), int), evidence.noise[:, 1], names
        groups = sampler.groups(len(calls), around.size, 1)
        found = pd.concat(
            [sampler.draws(*take(given, some)).of_events() for some in groups], ignore_index=True
        )
        facts: dict[str, Any] = {
            "call": calls.index,
            "log_bayes_factor": evidence.log_factors[:, 1],
            "excess": read.excess(found, around),
        }
        found = around.in_rows(found).assign(**facts)
        return {"calls": found.assign(cramped=found["cramped"] & (found["log_bayes_factor"] > _CLEAR))}


def _widened(amplitudes: NDArray, calls: pd.DataFrame, correction: Correction) -> NDArray:
    """Add what the model leaves out: neighbouring probes drift together, and all respond unevenly to a CNV.

    How unevenly shows in the clear calls, as their probes' variance beyond the noise.
    """
    median, (first, sample) = amplitudes[:, 0], calls[["first", "sample"]].to_numpy().T
    probes = (calls["stop_median"] - calls["start_median"]).fillna(calls["stop"] - calls["first"]).to_numpy()
    uneven = calls["excess"].to_numpy() / np.maximum(median**2, 1e-6)
    clear = (calls["log_bayes_factor"].to_numpy() > _CLEAR) & correction.passed[sample] & ~np.isnan(uneven)
    weight = (probes.clip(max=_TELLING_PROBES) - 1)[clear]
    uneven = max(weight @ uneven[clear].clip(-_MOST_UNEVEN, _MOST_UNEVEN) / max(weight.sum(), 1), 0)
    drift = drift_variance(correction.of_samples("drift", first, sample), probes)
    variance = uneven * median**2 / probes + drift
    reach = np.hypot(amplitudes.T - median, _NORMAL_95 * np.sqrt(variance))
    return median[:, None] + reach.T * [0, -1, 1]

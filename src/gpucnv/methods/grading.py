"""From any published caller's intervals to calls: mended, and with a copy number and a quality."""

from abc import ABC
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpucnv.genome.intervals import expand_ranges, merge_rows
from gpucnv.kernels.likelihood import MAX_COPIES, Platform
from gpucnv.methods.joint.pilot import calibrate_scanner
from gpucnv.methods.long_events import LongEvents
from gpucnv.methods.noncarriers import measure_noncarriers
from gpucnv.methods.parameters import parameter
from gpucnv.methods.ratios import Ratios
from gpucnv.methods.steps import ENDS, Called, Caller, Study, ends_of
from gpucnv.methods.weighing import Yardstick, weigh_calls
from gpucnv.population.clustering import reciprocal_groups
from gpucnv.store.findings import PHRED
from gpucnv.store.model import Model

# In log odds: that an interval is a CNV in anyone, and against each further copy lost or gained.
_LOCUS_PRIOR, _STEP_COST = -9.0, 1.0
# Two calls are one unless the probes between them have this log-likelihood ratio against it.
_GAP_COST, _SHORT_GAP = 5.0, 32
# In log2: above the level of any copy number that the likelihood has.
_AMPLIFIED = 1.6
# What neighbours share is measured over the first number of probes, and has faded by the second.
_SHORT_DRIFT, _LONG_DRIFT = 8, 256
# On a sparse array, a CNV in this many clones may cover only about this share of them.
_PARTIAL_PROBES, _PARTIAL_STRENGTH = 2, 0.45
# Where an array has much background, no copies reads no lower than this.
_SHALLOWEST_ZERO = -1.6


@dataclass(frozen=True, kw_only=True)
class PublishedCaller(Caller, ABC):
    """The parameters that all published callers have.

    Parameters
    ----------
    least_quality
        Calls of lower quality are dropped. At 3, a call is as likely true as not.
    least_probes
        Calls of fewer probes are dropped. None takes 2, since a SNP under one short probe looks just
        like a CNV; on an array as sparse as BAC clones it takes 1.
    mend
        Join two calls up to this many probes apart, unless the probes between speak against it.
    long_probes
        Also scan each sample by likelihood, to call events of this many probes whole however weak
        each probe is, and to cut a call where part of it has no copies. None does not.
    """

    least_quality: float = parameter(3.0, paper=0.0)
    least_probes: int | None = parameter(None, 1, paper=1)
    long_probes: int | None = parameter(50, 10, paper=None)
    mend: int = parameter(1000, 0, 100_000, paper=0)

    def fewest_probes(self, study: Study) -> int:
        return self.least_probes or (1 if study.correction.layout.sparse else 2)

    def grade(self, found: pd.DataFrame, ratios: Ratios, study: Study) -> Called:
        """From ``sample first stop direction score``, of which those of one sample do not overlap."""
        found = found[["sample", *ENDS, "direction", "score"]].sort_values(
            ["sample", *ENDS], ignore_index=True
        )
        with study.runner.timed("grade"):
            scanner, scanned = calibrate_scanner(study.correction, study.runner), None
            if self.long_probes is not None:
                scanned = LongEvents.scan(scanner, self.long_probes, ratios, study.runner)
                found = scanned.added_to(found)
            scales = Scales(
                study, scanner.platform, measure_noncarriers(found, ratios, study.runner), scanned
            )
            calls = scales.graded(scales.mended(found, min(self.mend, _SHORT_GAP)), self.least_quality)
            # Long gaps are costly to weigh, so they wait until the chance calls are gone.
            longer = scales.mended(calls[found.columns], self.mend) if self.mend > _SHORT_GAP else calls
            if len(longer) < len(calls):
                calls = scales.graded(longer, self.least_quality)
        least = self.fewest_probes(study)
        return Called(
            calls[calls["probes"] >= least].reset_index(drop=True), Model(study.correction, scanner.platform)
        )


@dataclass(frozen=True)
class Scales:
    """What it takes to weigh any interval of any sample as a CNV."""

    study: Study
    platform: Platform
    probes: Yardstick
    scanned: LongEvents | None

    @classmethod
    def of(cls, calls: pd.DataFrame, study: Study, platform: Platform) -> Self:
        """For the places of these `calls`, against the samples that have none there."""
        ratios = Ratios.of(study.correction, study.runner, near=merge_rows(ends_of(calls)))
        return cls(study, platform, measure_noncarriers(calls, ratios, study.runner), None)

    def mended(self, found: pd.DataFrame, longest_gap: int) -> pd.DataFrame:
        layout, (first, stop) = self.study.correction.layout, found[ENDS].to_numpy().T
        alike = ~np.diff(
            [found["sample"], found["direction"], layout.contig(first), layout.region(first)]
        ).any(axis=0)
        # Calls that touch are the caller's own way to say that the level changes.
        near = np.flatnonzero(alike & (first[1:] > stop[:-1]) & (first[1:] - stop[:-1] <= longest_gap))
        if not len(near):
            return found
        gaps = found.iloc[near].assign(first=stop[near], stop=first[near + 1])
        between_gains = gaps["direction"].to_numpy() > 0
        pieces = found.take(np.concatenate([near[between_gains], near[between_gains] + 1]))
        asked = self._with_samples(pd.concat([gaps, pieces], ignore_index=True))
        asked = self._weigh(asked.assign(cn=asked["ploidy"] + asked["direction"]))
        gaps, lower = asked[: len(near)], asked["log2"].to_numpy()[len(near) :].reshape(2, -1).min(axis=0)
        # A piece that lies further off than it is long may be mere noise, so its gap must speak for it.
        shorter = np.minimum((stop - first)[near], (stop - first)[near + 1])
        joins = np.zeros(len(found), bool)
        joins[near + 1] = gaps["score"] > np.where(gaps["probes"] > shorter, 0, -_GAP_COST)
        # Between two amplifications, what could pass for one copy more is a gap all the same.
        level = gaps["log2"].to_numpy()[between_gains]
        joins[near[between_gains] + 1] &= (lower < _AMPLIFIED) | (level > lower / 2)
        rules = {"sample": "first", "first": "min", "stop": "max", "direction": "first", "score": "max"}
        return found.groupby(np.cumsum(~joins)).agg(rules).reset_index(drop=True)

    def graded(self, found: pd.DataFrame, least_quality: float) -> pd.DataFrame:
        calls = self.with_quality(self.scanned.cut_at_extremes(found) if self.scanned else found)
        return calls[calls["quality"] >= least_quality].reset_index(drop=True)

    def with_quality(self, found: pd.DataFrame) -> pd.DataFrame:
        calls = self.with_copies(found)
        return calls.assign(quality=_quality(calls, self.study.correction.passed))

    def with_copies(self, found: pd.DataFrame) -> pd.DataFrame:
        """Add the likeliest ``cn`` that way, its ``cn_quality`` and log-likelihood ``ratio``."""
        calls = self._with_samples(found)
        ploidy, loss = calls["ploidy"].to_numpy(int), calls["direction"].to_numpy() < 0
        call, cn = expand_ranges(np.where(loss, 0, ploidy + 1), np.where(loss, ploidy, MAX_COPIES + 1))
        cases = calls.iloc[call].assign(call=call, cn=cn, steps=np.abs(cn - ploidy[call]), strength=1.0)
        if self.study.correction.layout.sparse:
            partial = cases[(cases["steps"] == 1) & (cases["stop"] - cases["first"] <= _PARTIAL_PROBES)]
            cases = pd.concat([cases, partial.assign(strength=_PARTIAL_STRENGTH, steps=2)])
        if not self.study.correction.depth:
            strength = min(_SHALLOWEST_ZERO / self.platform.levels[0], 1)
            cases = pd.concat([cases, cases.query("cn == 0 and steps == 2").assign(strength=strength)])
        cases = self._weigh(cases.reset_index(drop=True))
        cases["ratio"] = cases["score"] - _STEP_COST * (cases["steps"] - 1)
        best = cases.loc[cases.groupby("call")["ratio"].idxmax()].set_index("call")

        # What neighbours share does not average out, so it limits what any number of them can show.
        worth = 1 / (1 + best["probes"].clip(upper=_SHORT_DRIFT) * (best["drift"] / best["noise"]) ** 2)
        variance = best["noise"] ** 2 / best["probes"] + drift_variance(best["drift"], best["probes"])
        chosen = best.assign(worth=worth).loc[cases["call"]].set_axis(cases.index)
        rivals = np.exp((cases["ratio"] - chosen["ratio"]) * chosen["worth"]) * (cases["cn"] != chosen["cn"])
        odds_against = np.bincount(cases["call"], rivals, len(best)) + 1e-12
        return found.join(best[["cn", "probes", "log2"]]).assign(
            ratio=np.fmin(best["ratio"] * worth, best["log2"] ** 2 / variance / 2),
            cn_quality=PHRED * np.log1p(1 / odds_against),
        )

    def _with_samples(self, calls: pd.DataFrame) -> pd.DataFrame:
        first, sample = calls[["first", "sample"]].to_numpy(int).T
        of_samples = self.study.correction.of_samples
        return calls.assign(
            **{name: of_samples(name, first, sample) for name in ("ploidy", "noise", "drift")}
        )

    def _weigh(self, calls: pd.DataFrame) -> pd.DataFrame:
        return weigh_calls(calls, self.study.correction, self.platform, self.study.runner, self.probes)


def drift_variance(drift: ArrayLike, probes: ArrayLike) -> NDArray:
    """What neighbours share adds this to the variance of a mean over so many probes."""
    return np.square(drift) / np.maximum(np.divide(probes, _LONG_DRIFT), 1)


def _quality(calls: pd.DataFrame, passed: NDArray[np.bool_]) -> NDArray:
    """From the odds that the locus is a CNV, given all its calls, and that this sample is a carrier."""
    ratio, counted, n = calls["ratio"].to_numpy(float), passed[calls["sample"]], passed.sum() + 1
    group = 2 * reciprocal_groups(calls[ENDS].to_numpy(int), 0.5)[1] + (calls["direction"].to_numpy() > 0)
    # A failed sample's call gains from the others, but adds to nobody's but its own.
    share = np.minimum((np.bincount(group, counted)[group] + ~counted) / n, 0.9)
    gain = np.logaddexp(0, ratio + np.log(share / (1 - share)))
    evidence = (
        np.bincount(group, gain * counted)[group] + gain * ~counted + n * np.log1p(-share) + _LOCUS_PRIOR
    )
    no_locus = -np.logaddexp(0, evidence)
    return -PHRED * np.minimum(np.logaddexp(no_locus, no_locus + evidence - gain), 0)

"""Long events: each is one call, with the share of the cells that have it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers, overlapping_rows
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.scales import to_log2
from gpucnv.methods.mosaics.fractions import estimate_fractions
from gpucnv.methods.mosaics.scanning import is_long, scan_for_long_events
from gpucnv.methods.steps import ENDS, Study, ends_of, lengths_of, meetings
from gpucnv.population.neighbours import shared_length
from gpucnv.store.findings import is_mosaic
from gpucnv.store.layout import Layout

# A long event that this share of the samples have, and more than one, is inherited.
_COMMON_SHARE = 0.15
# A call is a piece of an event if its level is within this share of one copy of the event's.
_SAME_LEVEL = 0.6
# Calls whose ends are within this many bins of an event's know them better.
_END_BINS = 2
# A mean of this many standard errors is no chance, even among a chromosome's windows.
_CLEAR_DEVIATIONS = 6.0


@dataclass(frozen=True)
class Mosaics:
    """`table` has ``sample first stop direction cn probes log2 quality score cell_fraction step``.

    ``step`` is the log2 ratio that the event would have in all cells. `neutral` has the long
    stretches where heterozygotes split with no change of copies, and their sample's ``noise``.
    """

    table: pd.DataFrame
    neutral: pd.DataFrame
    layout: Layout

    @classmethod
    def find(cls, calls: pd.DataFrame, study: Study, platform: Platform) -> Self:
        """Among the scan's events and the long `calls`, which have their ``ploidy``."""
        long = is_long(calls, study)
        short, calls = calls[~long], calls[long & study.correction.passed[calls["sample"]]]
        events = scan_for_long_events(study, platform)
        single = calls[(calls["cn"] - calls["ploidy"]).abs() == 1]
        unscanned = np.setdiff1d(np.arange(len(single)), meetings(single, events)[0])
        events = pd.concat([events, single.iloc[unscanned][events.columns]], ignore_index=True)
        # A call of no copies, or of many, explains an event that it mostly covers.
        extreme = calls.drop(single.index)
        event, call = meetings(events, extreme)
        explained = np.bincount(event, _shared(events, event, extreme, call), len(events))
        is_common = _is_common(events, calls, study.correction.passed)
        events = events[(2 * explained < lengths_of(events)) & ~is_common]
        events, neutral = estimate_fractions(events, study, platform)
        events = _without_echoes(events[~_is_smeared(events, short)], study)
        noise = study.correction.main.noise[neutral["sample"]]
        return cls(events, neutral.assign(noise=noise), study.correction.layout)

    def mosaic_pieces(self, calls: pd.DataFrame) -> NDArray[np.bool_]:
        """Which calls are no genotypes: parts of an event that only some cells have, or of a neutral one."""
        event, call = self._pieces(calls)
        pieces = call[is_mosaic(self.table)[event]]
        return np.isin(np.arange(len(calls)), np.union1d(pieces, self._false_gains(calls)))

    def without_pieces(self, calls: pd.DataFrame) -> pd.DataFrame:
        return calls.drop(calls.index[np.union1d(self._pieces(calls)[1], self._false_gains(calls))])

    def added_to(self, calls: pd.DataFrame, mosaic_pieces: pd.DataFrame) -> pd.DataFrame:
        """The calls with each event in place of its pieces. It has the ``locus`` of the best of them."""
        event, call = self._pieces(calls)
        pieces = calls.iloc[call].assign(event=event).sort_values("score", ascending=False)
        of_events = pieces.groupby("event")
        events = self.table.reset_index(drop=True)
        every_piece = pd.concat([pieces, self._with_event(mosaic_pieces)]).groupby("event")
        for end, reached in (("first", every_piece["first"].min()), ("stop", every_piece["stop"].max())):
            reached = reached.reindex(events.index)
            is_near = (reached - events[end]).abs() <= _END_BINS * self.layout.bin_probes
            # A mosaic's pieces fade in and out, so cannot show that it stops short of a chromosome's end.
            is_near &= ~(
                is_mosaic(events) & events[end].isin([*self.layout.contig_firsts, self.layout.n_probes])
            )
            events[end] = events[end].mask(is_near, reached).astype(int)
        events["probes"] = lengths_of(events)
        # What is one call already stays as it was measured.
        best, whole = of_events.first(), of_events.size() == 1
        whole &= (best[ENDS] == events.loc[best.index, ENDS]).all(axis=1)
        for name in ("probes", "log2", "quality", "score"):
            events.loc[best.index[whole], name] = best[name][whole].astype(events[name].dtype)
        events["locus"] = best["locus"].reindex(events.index, fill_value=-1)
        joined = pd.concat([calls.drop(calls.index[call]), events[[*calls.columns, "cell_fraction"]]])
        return joined.sort_values(["sample", *ENDS], ignore_index=True)

    def _false_gains(self, calls: pd.DataFrame) -> Integers:
        """Where heterozygotes are split all along, a gain must show in the level alone."""
        stretch, call = meetings(self.neutral.assign(direction=1), calls)
        inside = calls.iloc[call]
        deviations = inside["log2"] * np.sqrt(inside["probes"]) / self.neutral["noise"].to_numpy()[stretch]
        return call[deviations.to_numpy() < _CLEAR_DEVIATIONS]

    def _with_event(self, calls: pd.DataFrame) -> pd.DataFrame:
        event, call = self._pieces(calls)
        return calls.iloc[call][ENDS].assign(event=event)

    def _pieces(self, calls: pd.DataFrame) -> tuple[Integers, Integers]:
        """The pairs of an event and a call that is all or part of it. A short CNV on top of it is no part."""
        event, call = meetings(self.table, calls)
        own, theirs = self.table.iloc[event], calls.iloc[call]
        shared = _shared(self.table, event, calls, call)
        apart = own["log2"].to_numpy() - theirs["log2"].to_numpy()
        is_alike = (np.abs(apart) < _SAME_LEVEL * own["step"].abs().to_numpy()) | (
            4 * shared > lengths_of(own)
        )
        is_inside = (2 * shared > lengths_of(theirs)) | (2 * shared > lengths_of(own))
        piece = is_alike & is_inside & (own["cn"].to_numpy() == theirs["cn"].to_numpy())
        first = np.unique(call[piece], return_index=True)[1]
        return event[piece][first], call[piece][first]


def without_overcounts(calls: pd.DataFrame, study: Study, platform: Platform) -> pd.DataFrame:
    """The calls, with one copy more or less in the long ones whose level is nearer to that than to two.

    A locus's mixture takes a mosaic for one step, and so the same event in all cells for two. But over
    so many probes the platform's own levels hold.
    """
    levels = 2 ** to_log2(platform.levels, study.correction.depth)
    is_one_step = (2 ** calls["log2"]).between(levels[:2].mean(), levels[3:5].mean())
    overcounted = is_one_step & (calls["ploidy"] == 2) & is_long(calls, study)
    return calls.assign(cn=calls["cn"].mask(overcounted, 2 + calls["direction"]))


def _is_common(events: pd.DataFrame, calls: pd.DataFrame, passed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """There the probes' offsets lie between the genotypes, so that everyone looks like a mosaic."""
    event, call = overlapping_rows(ends_of(events), ends_of(calls))
    covers = 2 * _shared(events, event, calls, call) > lengths_of(events)[event]
    return np.bincount(event, covers, len(events)) >= max(2, _COMMON_SHARE * passed.sum())


def _is_smeared(events: pd.DataFrame, short: pd.DataFrame) -> NDArray[np.bool_]:
    """Whether short calls of full strength, spread over whole bins, make up most of an event's signal."""
    event, call = meetings(events, short)
    log2 = short["log2"].abs().to_numpy()[call]
    is_full = (
        log2 > (1 + events["cell_fraction"].to_numpy()[event]) / 2 * events["step"].abs().to_numpy()[event]
    )
    explained = np.bincount(event, is_full * log2 * _shared(events, event, short, call), len(events))
    return (2 * explained > events["log2"].abs().to_numpy() * lengths_of(events)) & is_mosaic(events)


def _without_echoes(events: pd.DataFrame, study: Study) -> pd.DataFrame:
    """In a small cohort, one sample's event moves the offsets, and so the other samples the other way."""
    if _COMMON_SHARE * study.correction.passed.sum() > 1:
        return events
    event, other = overlapping_rows(ends_of(events), ends_of(events))
    quality, direction = events["quality"].to_numpy(), events["direction"].to_numpy()
    echo = (direction[event] != direction[other]) & (quality[other] > quality[event])
    echo &= is_mosaic(events)[event] & ~events["has_baf"].to_numpy()[event]
    return events[np.bincount(event, echo, len(events)) == 0]


def _shared(a: pd.DataFrame, of_a: Integers, b: pd.DataFrame, of_b: Integers) -> Integers:
    return shared_length(ends_of(a)[of_a], ends_of(b)[of_b])

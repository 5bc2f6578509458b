"""What callers that judge a few probes at a time cannot see, from the likelihood's scan of each sample."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gpucnv.methods.joint.candidates import join_pieces
from gpucnv.methods.joint.scanning import CLEAR_SCORE, EXTREME, Scanner
from gpucnv.methods.ratios import Ratios, range_means
from gpucnv.methods.steps import ENDS, ends_of, lengths_of, meetings
from gpucnv.store.blocks import Runner

# Zero copies is erratic, so fewer probes than this beside it do not show another copy number.
_LEAST_BESIDE = 10
_COMMON_SHIFT = 0.15


@dataclass(frozen=True)
class LongEvents:
    """Tables of ``sample first stop direction``: `long` events, and `extremes` of no copies."""

    long: pd.DataFrame
    extremes: pd.DataFrame

    @classmethod
    def scan(cls, scanner: Scanner, least_probes: int, ratios: Ratios, runner: Runner) -> Self:
        layout = scanner.correction.layout
        step = runner.step("Scanning for long events", scanner.correction.step)
        segments = runner.map_blocks(scanner.segments, layout.blocks(), step).table("segments")
        segments = join_pieces(segments, layout, scanner.platform).query(f"score > {CLEAR_SCORE}")
        found = segments[["sample", *ENDS]].assign(direction=np.where(segments["total"] < 0, -1, 1))
        # The scan is against the commonest level, so at a very common CNV it finds those who lack it.
        usual = range_means(ratios.restored_probes(), ends_of(found))
        wanted = (segments["probes"] >= least_probes) & (usual * found["direction"] > -_COMMON_SHIFT)
        extreme = segments["channel"] == EXTREME
        return cls(found[wanted & ~extreme], found[extreme & (found["direction"] < 0)])

    def added_to(self, calls: pd.DataFrame) -> pd.DataFrame:
        """The long events, in place of the calls that are pieces of them, and with their best score."""
        event, call = meetings(self.long, calls)
        score = calls["score"].iloc[call].groupby(event).max().reindex(range(len(self.long)))
        whole = lengths_of(calls)[call] >= lengths_of(self.long)[event]
        kept = ~np.isin(np.arange(len(calls)), np.setdiff1d(call, call[whole]))
        new = ~np.isin(np.arange(len(self.long)), event[whole])
        return _in_order(calls[kept], self.long.assign(score=score.to_numpy())[new])

    def cut_at_extremes(self, calls: pd.DataFrame) -> pd.DataFrame:
        """So that a call has one copy number."""
        extreme, call = meetings(self.extremes, calls)
        call, at = np.repeat(call, 2), self.extremes[ENDS].to_numpy()[extreme].ravel()
        first, stop = calls[ENDS].to_numpy()[call].T
        outward = np.where(np.arange(len(at)) % 2, stop - at, at - first)
        cut = (outward >= _LEAST_BESIDE) & (at > first) & (at < stop)
        pieces = _in_order(
            calls.assign(call=np.arange(len(calls))),
            calls.iloc[call[cut]].assign(call=call[cut], first=at[cut]),
        )
        following = pieces.groupby("call")["first"].shift(-1)
        return (
            pieces.assign(stop=following.fillna(pieces["stop"]).astype(int))
            .query("stop > first")[calls.columns]
            .reset_index(drop=True)
        )


def _in_order(*tables: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(tables).sort_values(["sample", *ENDS], ignore_index=True)

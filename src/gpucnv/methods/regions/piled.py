"""Regions where calls pile up: COVER and COMPOSITE (Teo et al. 2010), and the plain union."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.bed import read_bed
from gpucnv.methods.parameters import choice, parameter
from gpucnv.methods.regions.spanning import Mask, SpanningRegions
from gpucnv.methods.regions.sweeping import describe_regions
from gpucnv.methods.steps import Called, ends_of
from gpucnv.population.clustering import LINKAGES
from gpucnv.population.regions import Pile
from gpucnv.population.roster import Roster
from gpucnv.store.rulers import Ruler

_SWEPT_SAMPLES, _SWEPT_CALLS = (1, 2, 3, 5), range(0, 100, 10)
# The shares of the probes in any call that a sweep of COMPOSITE leaves out.
_SWEPT_PROBES = np.arange(0, 1, 0.1)


@dataclass(frozen=True, kw_only=True)
class Union(SpanningRegions):
    """Every run of probes that lie in some call."""

    name: ClassVar[str] = "union"

    def find(self, called: Called, ruler: Ruler, roster: Roster) -> Called:
        shaping = self.shaping(called, ruler, roster)
        piles = [_pile(called, shaping & side, ruler) for side in self.sides(called)]
        regions = [pile.runs(1, ruler.breaks()) for pile in piles]
        return self.assign(called, ruler, regions, np.ones_like(shaping), shaping)


@dataclass(frozen=True, kw_only=True)
class ScoredRegions(SpanningRegions, ABC):
    """The parameters of COVER and COMPOSITE.

    Parameters
    ----------
    sweep
        Also tabulate the regions at other thresholds.
    truth
        A file of known CNVs. It turns the sweep on, and adds the regions' discordance with them.
    """

    cluster: str | None = choice(None, *LINKAGES, paper="complete")
    sweep: bool = False
    truth: Path | str | None = None

    def find(self, called: Called, ruler: Ruler, roster: Roster) -> Called:
        shaping = self.shaping(called, ruler, roster)
        if self.sweep or self.truth:
            truth = None if self.truth is None else read_bed(Path(self.truth), ruler).drop_duplicates()
            rows = []
            for swept, thresholds in self._grid(called, ruler, shaping):
                found = swept._apply(replace(called, summary={}), ruler, shaping)
                rows.append(thresholds | found.summary | describe_regions(found, ruler, roster, truth))
            called = replace(
                called, tables={**called.tables, f"{self.name}.sweep": pd.DataFrame(rows).round(6)}
            )
        return self._apply(called, ruler, shaping)

    @abstractmethod
    def _apply(self, called: Called, ruler: Ruler, shaping: Mask) -> Called: ...

    @abstractmethod
    def _grid(self, called: Called, ruler: Ruler, shaping: Mask) -> Iterator[tuple[Self, dict[str, float]]]:
        """This rule at each setting of the sweep, and that setting."""

    def _confidence(self, called: Called, shaping: Mask, otherwise: str) -> NDArray[np.float64]:
        """Each call's score, or its quality if there are no scores."""
        for column in ("score", "quality"):
            confidence = called.calls[column].to_numpy(float)
            if not shaping.any() or np.nan_to_num(confidence[shaping]).any():
                return confidence
        raise GpucnvError(
            f"{self.name} weighs calls by their scores, but these calls have none. "
            f"Add a column 'score', or give {otherwise}."
        )


@dataclass(frozen=True, kw_only=True)
class Cover(ScoredRegions):
    """COVER: the runs of probes at which enough samples have a confident call.

    Parameters
    ----------
    samples
        How many samples a probe needs: u. 1 keeps rare variants.
    percentile
        A confident call has a score above this percentile of all calls: c. 0 takes every call.
    score
        The score to exceed, in place of the percentile.
    count_weak
        Whether the other calls count as carriers in the regions. If not, frequencies come out too low.
    """

    name: ClassVar[str] = "cover"
    samples: int = parameter(3, 1)
    percentile: float = parameter(60.0, 0, 100)
    score: float | None = parameter(None, -np.inf)
    count_weak: bool = False

    def _apply(self, called: Called, ruler: Ruler, shaping: Mask) -> Called:
        confident, summary = np.ones_like(shaping), called.summary
        if shaping.any() and (self.percentile or self.score is not None):
            scores = self._confidence(called, shaping, "--set cover.percentile=0")
            least = np.nanpercentile(scores[shaping], self.percentile) if self.score is None else self.score
            confident, summary = scores > least, {**summary, "cover_score": float(least)}
        piles = [_pile(called, shaping & confident & side, ruler) for side in self.sides(called)]
        regions = [pile.runs(self.samples, ruler.breaks()) for pile in piles]
        counted = confident | self.count_weak | ~called.unfiltered()
        return self.assign(replace(called, summary=summary), ruler, regions, counted, shaping & counted)

    def _grid(self, called: Called, ruler: Ruler, shaping: Mask) -> Iterator[tuple[Self, dict[str, float]]]:
        for samples in sorted({*_SWEPT_SAMPLES, self.samples}):
            for percentile in sorted({*_SWEPT_CALLS, self.percentile}):
                swept = replace(self, samples=samples, percentile=percentile, score=None)
                yield swept, {"samples": samples, "percentile": percentile, "cover_score": np.nan}


@dataclass(frozen=True, kw_only=True)
class Composite(ScoredRegions):
    """COMPOSITE: the runs of probes at which the scores of all calls add up to enough.

    Parameters
    ----------
    percentile
        The sum must reach this percentile of its values at all probes, those without a call too: v.
    score
        The sum to reach, in place of the percentile.
    """

    name: ClassVar[str] = "composite"
    percentile: float = parameter(94.0, 0, 100)
    score: float | None = parameter(None)

    def _apply(self, called: Called, ruler: Ruler, shaping: Mask) -> Called:
        scores, least = self._weights(called, shaping), self.score
        piles = [_pile(called, shaping & side, ruler, scores) for side in self.sides(called)]
        if least is None:
            whole = _pile(called, shaping, ruler, scores) if self.by_type else piles[0]
            least = whole.percentile(self.percentile, ruler.length)
        regions = [pile.runs(least, ruler.breaks()) for pile in piles]
        called = replace(called, summary={**called.summary, "composite_score": least})
        return self.assign(called, ruler, regions, np.ones_like(shaping), shaping)

    def _grid(self, called: Called, ruler: Ruler, shaping: Mask) -> Iterator[tuple[Self, dict[str, float]]]:
        # Every percentile below the share of probes without a call gives the same regions.
        pile = _pile(called, shaping, ruler, self._weights(called, shaping))
        covered = np.diff(pile.edges)[pile.height > 0].sum() / max(ruler.length, 1)
        for percentile in sorted({*(100 * (1 - covered * (1 - _SWEPT_PROBES))).round(3), self.percentile}):
            yield replace(self, percentile=percentile, score=None), {"percentile": percentile}

    def _weights(self, called: Called, shaping: Mask) -> NDArray[np.float64]:
        return np.nan_to_num(self._confidence(called, shaping, "--regions union")).clip(0)


def _pile(called: Called, chosen: Mask, ruler: Ruler, weight: NDArray | None = None) -> Pile:
    weight = np.ones(chosen.sum()) if weight is None else weight[chosen]
    return Pile.of(
        ends_of(called.calls)[chosen], called.calls["sample"].to_numpy()[chosen], weight, ruler.breaks()
    )

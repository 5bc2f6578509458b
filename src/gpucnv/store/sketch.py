"""A few thousand probes of each kind, spread over the genome, from which samples are measured."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.scales import ROOT
from gpucnv.store.arrays import read_array
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Layout

# Whole runs of neighbours, since waves show only there.
RUN = 256
_RUNS = {Kind.AUTOSOME: 32, Kind.X: 8, Kind.Y: 4, Kind.PAR: 4}
_KEPT_VALUES = 1 << 26


@dataclass
class Sketch:
    """The chosen `rows` of each kind that the cohort has; the first kind is the one to measure on."""

    cohort: Cohort
    layout: Layout
    rows: dict[Kind, NDArray[np.int64]] = field(init=False)
    library: NDArray[np.float32] = field(init=False)
    _kept: dict[tuple[Kind, int], NDArray[np.float32]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rows = {kind: rows for kind in _RUNS if len(rows := self._spread(kind))}
        self.library = np.ones(self.cohort.n_samples, np.float32)
        if self.depth:
            self.library = np.concatenate(
                [_library(self._raw(self.main, c)) for c in self.layout.sample_tiles()]
            )

    @property
    def main(self) -> Kind:
        return next(iter(self.rows))

    @property
    def depth(self) -> bool:
        return self.cohort.signal_kind == "depth"

    def tiles(self, kind: Kind) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """Each sample tile's columns, and its (rows, samples) values on the working scale."""
        for columns in self.layout.sample_tiles():
            yield columns, working_signal(self._raw(kind, columns), self.library[columns], self.depth)

    def of_samples(self, kind: Kind, chosen: NDArray[np.int64]) -> NDArray[np.float32]:
        """The values of some samples, given in ascending order."""
        parts = [
            values[:, chosen[(chosen >= columns.start) & (chosen < columns.stop)] - columns.start]
            for columns, values in self.tiles(kind)
        ]
        return np.hstack(parts)

    def _raw(self, kind: Kind, columns: slice) -> NDArray[np.float32]:
        key = kind, columns.start
        values = self._kept.get(key)
        if values is None:
            values = read_array(self.cohort.signal, (self.rows[kind], columns))
            if len(values) * self.cohort.n_samples <= _KEPT_VALUES:
                self._kept[key] = values
        return values

    def _spread(self, kind: Kind) -> NDArray[np.int64]:
        regions = [region for region in self.layout.regions if region.kind == kind]
        runs = [(row, min(row + RUN, stop)) for first, stop, _ in regions for row in range(first, stop, RUN)]
        chosen = np.linspace(0, len(runs) - 1, min(len(runs), _RUNS[kind])).round().astype(int)
        return np.concatenate([np.arange(*runs[index]) for index in chosen] or [np.empty(0, np.int64)])


def working_signal(
    raw: NDArray[np.float32], library: NDArray[np.float32], depth: bool
) -> NDArray[np.float32]:
    """Stored (probes, samples) values on the scale of `kernels.scales`."""
    return ROOT * (np.sqrt(raw / library) - 1) if depth else raw


def _library(depth: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each sample's mean depth where it has reads, with pile-ups clipped; NaN if it has none."""
    covered = pd.DataFrame(depth).where(depth > 0)
    return covered.clip(upper=covered.quantile(0.95), axis=1).mean().to_numpy(np.float32)

"""Where a simulated assay's probes lie, and the stretches between its gaps."""

from itertools import pairwise

import numpy as np
import pandas as pd

from gpucnv.genome.intervals import Integers
from gpucnv.genome.ploidy import Kind
from gpucnv.genome.stretches import gap_rows
from gpucnv.simulation.platforms import Platform

# Megabases that carry probes: human sizes, less the ends. Most of Y is repeats.
_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y"]
_MEGABASES = [240, 235, 190, 185, 175, 165, 155, 140, 135, 130, 130, 128]
_MEGABASES += [110, 100, 95, 85, 75, 72, 55, 57, 42, 45, 148, 20]
_FIRST_POSITION = 3_000_000  # past the pseudoautosomal region
_CENTROMERE = 3_000_000
_SPACING_SPREAD = 1.4


def place_probes(platform: Platform, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Sorted `probe chrom start end`, unevenly spaced, with a centromere's gap in each chromosome."""
    chromosome = np.searchsorted(np.cumsum(_MEGABASES) / sum(_MEGABASES), (np.arange(count) + 0.5) / count)
    intervals = [
        _place_on_chromosome(platform, int(size), _MEGABASES[index] * 1_000_000 - _CENTROMERE, rng)
        for index, size in zip(*np.unique(chromosome, return_counts=True), strict=True)
    ]
    start, end = np.concatenate(intervals, axis=1)
    names = "p" + pd.RangeIndex(1, count + 1).astype(str)
    return pd.DataFrame(
        {"probe": names, "chrom": np.take(_CHROMOSOMES, chromosome), "start": start, "end": end}
    )


def kind_of(chrom: str) -> Kind:
    return Kind(chrom) if chrom in ("X", "Y") else Kind.AUTOSOME


def chromosome_edges(chrom: np.ndarray) -> Integers:
    """Each chromosome's first row, then the number of rows."""
    return np.flatnonzero(np.concatenate([[True], chrom[1:] != chrom[:-1], [True]]))


def stretch_stops(chrom: np.ndarray, start: Integers) -> Integers:
    """For each probe, the row after the last one that can be reached without crossing a big gap."""
    chromosomes = pairwise(chromosome_edges(chrom))
    stops = np.concatenate([[*(first + gap_rows(start[first:stop])), stop] for first, stop in chromosomes])
    return np.repeat(stops, np.diff(stops, prepend=0))


def _place_on_chromosome(platform: Platform, count: int, room: int, rng: np.random.Generator) -> Integers:
    spaces = platform.spacing * rng.lognormal(0, _SPACING_SPREAD, count)
    squeeze = min(1.0, room / (spaces.sum() + count * platform.probe_width))
    width = max(1, int(platform.probe_width * squeeze))
    steps = width + (spaces * squeeze).astype(np.int64)
    steps[int(0.4 * count)] += _CENTROMERE
    end = _FIRST_POSITION + np.cumsum(steps)
    return np.stack([end - width, end])

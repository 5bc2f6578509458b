"""Adding known CNVs to a real cohort, whose noise no simulator has to imitate."""

import numpy as np
import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind
from gpucnv.simulation.artefacts import Floats
from gpucnv.simulation.assay import HETEROZYGOUS_NOISE, HOMOZYGOUS_NOISE
from gpucnv.simulation.events import values_in_block
from gpucnv.simulation.layout import stretch_stops
from gpucnv.simulation.streams import stream
from gpucnv.store.arrays import read_array
from gpucnv.store.cohort import Cohort

_PROBES_PER_LOCUS = 100
_MEDIAN_LENGTH, _LENGTH_SPREAD, _SHORTEST = 7, 0.7, 2
_LOSS_SHIFT, _GAIN_SHIFT, _SHIFT_SPREAD = -0.5, 0.3, 0.1
_MOST_CARRIERS = 0.3
_FLANK = 5  # probes kept clear between two loci


def draw_spikes(
    cohort: Cohort, probes: pd.DataFrame, max_carriers: int | None, rng: np.random.Generator
) -> pd.DataFrame:
    """One-copy losses and gains at separate autosomal loci, as events with a `shift` in log2."""
    first, stop = _place_loci(cohort, probes, rng)
    most = min(max_carriers or max(1, _MOST_CARRIERS * cohort.n_samples), cohort.n_samples)
    carriers = np.rint(most ** rng.random(len(first))).astype(int)
    loss = rng.random(len(first)) < 0.5
    shift = np.where(loss, _LOSS_SHIFT, _GAIN_SHIFT) * rng.lognormal(0, _SHIFT_SPREAD, len(first))
    loci = pd.DataFrame(
        {"first": first, "stop": stop, "ploidy": 2, "cn": np.where(loss, 1, 3), "shift": shift}
    )
    column = np.concatenate([rng.choice(cohort.n_samples, size, replace=False) for size in carriers])
    events = loci.loc[loci.index.repeat(carriers)].assign(column=column)
    return events.sort_values(["column", "first"], ignore_index=True)


def _place_loci(
    cohort: Cohort, probes: pd.DataFrame, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    limit = stretch_stops(probes["chrom"].to_numpy(), probes["start"].to_numpy())
    free = np.zeros(cohort.n_probes, dtype=bool)
    for region in cohort.regions:
        free[region.first : region.stop] = region.kind == Kind.AUTOSOME
    candidates = np.flatnonzero(free)
    wanted = max(1, len(candidates) // _PROBES_PER_LOCUS) if len(candidates) else 0
    lengths = np.rint(_MEDIAN_LENGTH * rng.lognormal(0, _LENGTH_SPREAD, wanted)).astype(int)
    loci = []
    for length in np.maximum(lengths, _SHORTEST):
        for first in rng.choice(candidates, 100):
            if first + length <= limit[first] and free[first : first + length].all():
                free[max(0, first - _FLANK) : first + length + _FLANK] = False
                loci.append((first, first + length))
                break
    if not loci:
        raise GpucnvError(
            f"{cohort.path} has no run of autosomal probes that fits a CNV. Spike a larger cohort."
        )
    first, stop = np.transpose(loci)
    return first, stop


class SpikedAssay:
    """A real cohort's signal and BAF with the events added, any block on demand."""

    def __init__(self, cohort: Cohort, events: pd.DataFrame, seed: int) -> None:
        self._cohort, self._events = cohort, events
        self._favours_b = stream(seed, "phase").random(cohort.n_probes) < 0.5

    def measure(self, rows: slice, columns: slice) -> list[Floats]:
        """The block's signal, followed by its BAF if the cohort has any."""
        event, row, column = values_in_block(self._events, rows, columns)
        cn, shift = (self._events[name].to_numpy()[event] for name in ("cn", "shift"))
        signal = read_array(self._cohort.signal, (rows, columns))
        if self._cohort.signal_kind == "depth":
            signal[row, column] *= cn / 2
        else:
            signal[row, column] += shift
        if self._cohort.baf is None:
            return [signal]
        baf = read_array(self._cohort.baf, (rows, columns))
        baf[row, column] = _unbalance(baf[row, column], cn, self._favours_b[rows][row])
        return [signal, baf]


def _unbalance(baf: Floats, cn: np.ndarray, favours_b: np.ndarray) -> np.ndarray:
    """Move heterozygotes to 0 or 1 in a loss, and to 1/3 or 2/3 in a gain, keeping their own noise."""
    noise = (baf - 0.5) * np.where(cn == 1, HOMOZYGOUS_NOISE / HETEROZYGOUS_NOISE, 1)
    moved = 0.5 + np.where(favours_b, 0.5, -0.5) / cn + noise
    return np.where(np.abs(baf - 0.5) < 0.25, np.clip(moved, 0, 1), baf)

"""Turning copy numbers and artefacts into what an instrument would report."""

import numpy as np
import pandas as pd

from gpucnv.genome.ploidy import Kind, expected_ploidy
from gpucnv.simulation.artefacts import Floats, draw_probe_artefacts, draw_sample_artefacts
from gpucnv.simulation.events import values_in_block
from gpucnv.simulation.people import CHILD, FAMILY_STRIDE, FATHER, MOTHER, children
from gpucnv.simulation.platforms import Platform
from gpucnv.simulation.streams import stream

# Values are drawn in fixed cells, each with its own random stream, so that how they are asked for cannot
# change them. A cell holds whole families.
CELL = (4096, 4 * FAMILY_STRIDE)

_WILD_VALUE_SHARE, _WILD_VALUE_DROP = 3e-4, 1.0
_MEAN_GC, _GC_SD = 41, 5
HETEROZYGOUS_NOISE, HOMOZYGOUS_NOISE = 0.05, 0.033


class Assay:
    """A simulated cohort's signal and BAF, any block on demand."""

    def __init__(
        self, platform: Platform, probes: pd.DataFrame, samples: pd.DataFrame, events: pd.DataFrame, seed: int
    ) -> None:
        self._platform, self._events, self._seed = platform, events, seed
        self._shape = len(probes), len(samples)
        self._on_x, self._on_y = ((probes["chrom"] == name).to_numpy() for name in ("X", "Y"))
        self._x_ploidy, self._y_ploidy = (expected_ploidy(kind, samples["sex"]) for kind in (Kind.X, Kind.Y))
        self._probes = draw_probe_artefacts(platform, len(probes), stream(seed, "probe artefacts"))
        self._samples = draw_sample_artefacts(platform, samples, stream(seed, "sample artefacts"))

    @property
    def gc(self) -> Floats:
        """The probes' GC content in percent: the first of the patterns that samples share."""
        return np.round(_MEAN_GC + _GC_SD * self._probes.patterns[:, 0], 2)

    def measure(self, rows: slice, columns: slice) -> list[Floats]:
        """The block's signal, followed by its BAF if the platform has any."""
        row_cells, row_crop = _cover(rows, CELL[0], self._shape[0])
        column_cells, column_crop = _cover(columns, CELL[1], self._shape[1])
        cells = [[self._cell(row, column) for column in column_cells] for row in row_cells]
        return list(np.block(cells)[:, row_crop, column_crop])

    def _cell(self, rows: slice, columns: slice) -> Floats:
        rng = stream(self._seed, "values", rows.start, columns.start)
        ploidy = np.full((rows.stop - rows.start, columns.stop - columns.start), 2, np.int8)
        ploidy[self._on_x[rows]], ploidy[self._on_y[rows]] = self._x_ploidy[columns], self._y_ploidy[columns]
        cn, first_copies, response = ploidy.copy(), np.minimum(ploidy, 1), np.ones(ploidy.shape, np.float32)
        event, row, column = values_in_block(self._events, rows, columns)
        for layer, name in ((cn, "cn"), (first_copies, "first_haplotype_copies"), (response, "response")):
            layer[row, column] = self._events[name].to_numpy()[event]

        background = self._background(rows, columns, rng)
        if self._platform.signal_kind == "depth":
            # Reads are capped far above any real count, as a Poisson mean must be finite.
            return rng.poisson(cn / 2 * np.exp2(np.minimum(background, 20))).astype(np.float32)[None]
        layers = [background + self._level(rows, ploidy, cn, response, rng)]
        if self._platform.has_baf:
            layers.append(self._baf(rows, columns, cn, first_copies, rng))
        missing = rng.random(cn.shape, np.float32) < self._probes.missing_rate[rows, None]
        return np.where(missing, np.nan, np.round(layers, 4))

    def _background(self, rows: slice, columns: slice, rng: np.random.Generator) -> Floats:
        """The log2 signal at two copies."""
        probes, samples, degrees = self._probes, self._samples, self._platform.tail_degrees
        values = np.einsum("pf,fs->ps", probes.patterns[rows], samples.loadings[:, columns])
        values += probes.offset[rows, None] + samples.centre[columns] + self._own_waves(rows, columns)
        chi_square = 2 * rng.standard_gamma(degrees / 2, values.shape, np.float32)
        student = rng.standard_normal(values.shape, np.float32) * np.sqrt(degrees / chi_square)
        student[1:] += self._platform.carry_over * student[:-1]
        values += student * probes.noise[rows, None] * samples.noise[columns]
        wild = rng.integers(0, values.size, rng.binomial(values.size, _WILD_VALUE_SHARE))
        values.flat[wild] -= rng.exponential(_WILD_VALUE_DROP, len(wild))
        return values

    def _own_waves(self, rows: slice, columns: slice) -> Floats:
        step = self._platform.wave_probes // 4
        shape = CELL[0] // step, columns.stop - columns.start
        # The last knot is the next cell's first, so that a wave runs on unbroken.
        here, following = (
            stream(self._seed, "own waves", first, columns.start).standard_normal(shape, np.float32)
            for first in (rows.start, rows.start + CELL[0])
        )
        knots = np.concatenate([here, following[:1]]) * self._samples.own_wave[columns] * 1.5**0.5
        along = np.arange(step, dtype=np.float32)[:, None] / step
        waves = knots[:-1, None] + along * np.diff(knots, axis=0)[:, None]
        return waves.reshape(CELL[0], -1)[: rows.stop - rows.start]

    def _level(
        self, rows: slice, ploidy: np.ndarray, cn: np.ndarray, response: Floats, rng: np.random.Generator
    ) -> Floats:
        """An array's log2 shift for the copy number. Y is measured against males, so one copy is 0."""
        levels = np.array(self._platform.levels, np.float32)
        level = levels[ploidy] + response * (levels[cn] - levels[ploidy])
        level[self._on_x[rows]] += self._platform.x_shift
        level[self._on_y[rows]] -= levels[1]
        level *= self._probes.response[rows, None]
        absent = cn == 0
        level[absent] += rng.normal(0, self._platform.zero_copy_noise * response[absent])
        return level

    def _baf(
        self, rows: slice, columns: slice, cn: np.ndarray, first_copies: np.ndarray, rng: np.random.Generator
    ) -> Floats:
        first, second = rng.random((2, *cn.shape), np.float32) < self._probes.b_frequency[rows, None]
        child = children(cn.shape[1])
        paternal, maternal = first[:, child - CHILD + FATHER], first[:, child - CHILD + MOTHER]
        first[:, child], second[:, child] = np.where(self._on_y[rows, None], paternal, maternal), paternal
        b_copies = first * first_copies + second * (cn - first_copies)
        homozygous = (b_copies == 0) | (b_copies == cn)
        noise = np.where(homozygous, np.float32(HOMOZYGOUS_NOISE), np.float32(HETEROZYGOUS_NOISE))
        noise *= self._samples.noise[columns] / self._platform.noise
        noise *= rng.standard_normal(cn.shape, np.float32)
        baf = b_copies / np.maximum(cn, 1, dtype=np.float32) + noise
        baf[cn == 0] = rng.random(np.count_nonzero(cn == 0))
        return np.clip(baf, 0, 1)


def _cover(wanted: slice, step: int, size: int) -> tuple[list[slice], slice]:
    """The cells along one axis that cover `wanted`, and where it lies within them."""
    origin = wanted.start // step * step
    cells = [slice(first, min(first + step, size)) for first in range(origin, wanted.stop, step)]
    return cells, slice(wanted.start - origin, wanted.stop - origin)

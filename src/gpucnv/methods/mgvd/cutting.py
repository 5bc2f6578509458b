"""Where MGVD cuts all samples at once."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.breaks import WIDENING, moving_average, neighbour_sums, step_sums
from gpucnv.kernels.spread import quantile
from gpucnv.methods.ratios import Ratios
from gpucnv.store.blocks import Arrays
from gpucnv.store.layout import HALO, Block, Tile

# A column that varies by less than this share of its mean square is constant, but for rounding.
_CONSTANT = 1e-6
_LEAST_RESCALED = 200


@dataclass(frozen=True)
class Evidence:
    """A block's sums over the passed samples: to compare `disjoint` windows, or neighbouring columns."""

    ratios: Ratios
    window: int
    disjoint: bool

    def __call__(self, block: Block) -> Arrays:
        shape = (2, len(step_widths(self.window))) if self.disjoint else (7,)
        sums = np.zeros((*shape, block.height), np.float32)
        for columns in block.layout.sample_tiles():
            values = self.ratios.read_block(block, columns)
            for tile in block.tiles():
                of_tile = self._sums(tile, tile.cut(values), columns)
                sums[..., block.within(tile.rows)] += of_tile[..., tile.own]
        return {"evidence": sums if self.disjoint else compare_columns(sums)}

    def _sums(self, tile: Tile, values: NDArray, columns: slice) -> NDArray:
        correction = self.ratios.correction
        trusted = correction.layout.across(correction.passed, columns, fill=False)
        if not self.disjoint:
            return np.asarray(neighbour_sums(moving_average(values, tile.stretch, self.window), trusted))
        noise = np.where(
            trusted, correction.layout.across(correction.baselines[tile.kind].noise, columns), np.nan
        )
        return np.asarray(step_sums(values, noise, self.window, len(step_widths(self.window))))


def step_widths(window: int) -> list[int]:
    return [width for scale in range(4) if (width := window * WIDENING**scale) < HALO]


def compare_columns(sums: NDArray) -> NDArray:
    """The correlation and the mean distance, from `neighbour_sums`. NaN where there is none."""
    n, *rest = sums.astype(float)
    u, v, uu, vv, uv, distance = rest / np.where(n > 0, n, np.nan)
    varied = (n >= 3) & (uu - u**2 > _CONSTANT * uu) & (vv - v**2 > _CONSTANT * vv)
    spread = np.sqrt(np.where(varied, (uu - u**2) * (vv - v**2), np.nan))
    return np.array([(uv - u * v) / spread, distance], np.float32)


def column_cuts(evidence: NDArray, correlation: float, distance: float) -> NDArray[np.bool_]:
    """Whether a segment starts at each probe, by the paper's rule."""
    return (np.abs(evidence[0]) < correlation) | (evidence[1] > distance)


def step_cuts(evidence: NDArray, window: int, tail: float, stretch: NDArray) -> NDArray[np.bool_]:
    """Likewise on one chromosome, at peaks of χ². Wide windows add what narrow ones missed."""
    rows, cuts = np.arange(len(stretch)), np.zeros(len(stretch), bool)
    for width, squares, degrees in zip(step_widths(window), *evidence, strict=True):
        z = _normal_scores(squares, degrees)
        at = np.flatnonzero((z > -NormalDist().inv_cdf(tail)) & (rows >= width) & (rows + width <= len(rows)))
        at = at[stretch[at - width] == stretch[at + width - 1]]
        for by in range(1, width // 2 + 1):
            at = at[(z[at] > z[at - by]) & (z[at] >= z[at + by]) & ~cuts[at - by] & ~cuts[at + by]]
        cuts[at] = True
    return cuts


def _normal_scores(squares: NDArray, degrees: NDArray) -> NDArray:
    """χ² as a normal deviate (Wilson and Hilferty), once its median is no higher than it should be."""
    variance = 2 / (9 * np.where(degrees > 0, degrees, np.nan))
    root = np.cbrt(squares * variance * 4.5)
    excess = np.fmax(quantile(root / (1 - variance)), 1) if len(root) >= _LEAST_RESCALED else 1
    return np.nan_to_num((root / excess - (1 - variance)) / np.sqrt(variance))

"""What genotyping knows of the samples on one kind of chromosome."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.regression import Design, leverage
from gpucnv.methods.joint.windows import ROWS
from gpucnv.store.blocks import in_batches
from gpucnv.store.layout import pad, padded_width
from gpucnv.store.model import Baseline, Correction

_BATCH_VALUES = 1 << 19


@dataclass(frozen=True)
class Setting:
    """The arrays are per sample, and padded. `sex` is 1 for male, -1 for female and 0 for unknown."""

    platform: Platform
    depth: bool
    baseline: Baseline
    design: Design
    leverage: NDArray
    noise: NDArray
    drift: NDArray
    waviness: NDArray
    ploidy: NDArray
    passed: NDArray
    sex: NDArray
    batch: NDArray

    @classmethod
    def of(cls, correction: Correction, kind: Kind, platform: Platform, sex: NDArray, batch: NDArray) -> Self:
        baseline, n = correction.baselines[kind], correction.layout.n_samples
        design = baseline.design(np.arange(n), correction.passed)
        spreads = (pad(each, padded_width(n)) for each in (baseline.noise, baseline.drift, baseline.waviness))
        signs = (sex == "M").astype(int) - (sex == "F")
        labels = (pad(each, padded_width(n), fill=0) for each in (baseline.ploidy, correction.passed, signs))
        batch = pad(batch, padded_width(n), fill=-1)
        return cls(platform, correction.depth, baseline, design, leverage(design), *spreads, *labels, batch)  # type: ignore[call-arg]

    @property
    def gain_level(self) -> float:
        """The smallest step between copy numbers that matters."""
        return float(self.platform.levels[3])

    def run(self, kernel: Callable[..., Any], per_locus: tuple[Any, ...], *shared: Any) -> Any:
        """Call a kernel on as many loci at a time as suits this many samples."""
        size = int(np.clip(_BATCH_VALUES // (ROWS * len(self.noise)), 4, 64))
        return in_batches(kernel, size, per_locus, *shared)


def make_settings(
    correction: Correction, platform: Platform, sex: NDArray, batch: NDArray
) -> dict[Kind, Setting]:
    return {kind: Setting.of(correction, kind, platform, sex, batch) for kind in correction.baselines}

"""What genotyping knows of the samples on one kind of chromosome."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpucnv.genome.intervals import Integers
from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.regression import Design, leverage
from gpucnv.methods.joint.batches import large_batches
from gpucnv.methods.joint.windows import ROWS
from gpucnv.store.blocks import in_batches
from gpucnv.store.layout import pad, padded_width
from gpucnv.store.model import Baseline, Correction

_BATCH_VALUES = 1 << 19


@dataclass(frozen=True)
class Setting:
    """The arrays are for each of the `samples`, and padded. `sex` is 1 for male, -1 for female, else 0.

    `unseen` counts the cohort's other passed samples, haploid and diploid, which are known non-carriers.
    """

    platform: Platform
    depth: bool
    baseline: Baseline
    samples: Integers
    unseen: NDArray
    design: Design
    leverage: NDArray
    noise: NDArray
    drift: NDArray
    waviness: NDArray
    ploidy: NDArray
    passed: NDArray
    sex: NDArray
    batch: NDArray

    @property
    def gain_level(self) -> float:
        """The smallest step between copy numbers that matters."""
        return float(self.platform.levels[3])

    def run(self, kernel: Callable[..., Any], per_locus: tuple[Any, ...], *shared: Any) -> Any:
        """Call a kernel on as many loci at a time as suits this many samples."""
        size = int(np.clip(_BATCH_VALUES // (ROWS * len(self.noise)), 1, 64))
        return in_batches(kernel, size, per_locus, *shared)


@dataclass(frozen=True)
class Settings:
    """Each sample's `sex`, and its `batch` or -1."""

    correction: Correction
    platform: Platform
    sex: NDArray
    batch: Integers

    def of(self, kind: Kind, samples: Integers) -> Setting:
        correction, width = self.correction, padded_width(len(samples))
        baseline, passed, sex = correction.baselines[kind], correction.passed[samples], self.sex[samples]
        design = baseline.design(samples, passed)
        others = np.delete(baseline.ploidy * (correction.passed & np.isfinite(baseline.noise)), samples)
        unseen = np.bincount(others, minlength=3)[1:].astype(np.float32)
        signs = (sex == "M").astype(int) - (sex == "F")
        return Setting(
            platform=self.platform,
            depth=correction.depth,
            baseline=baseline,
            samples=samples,
            unseen=unseen,
            design=design,
            leverage=leverage(design),
            noise=pad(baseline.noise[samples], width),
            drift=pad(baseline.drift[samples], width),
            waviness=pad(baseline.waviness[samples], width),
            ploidy=pad(baseline.ploidy[samples], width, fill=0),
            passed=pad(passed, width, fill=0),
            sex=pad(signs, width, fill=0),
            batch=pad(large_batches(self.batch[samples]), width, fill=-1),
        )

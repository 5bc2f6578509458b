"""The four steps at which there is a choice of method, and what passes between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind
from gpucnv.methods.parameters import Method
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.model import Baseline, Correction, Model
from gpucnv.store.sketch import Sketch

ENDS = ["first", "stop"]


def intervals_table(rows: NDArray) -> pd.DataFrame:
    """What a caller found, from rows of ``sample first stop direction score``."""
    whole = pd.DataFrame(rows[:, :4].astype(int), columns=["sample", *ENDS, "direction"])
    return whole.assign(score=rows[:, 4])


class Samples(NamedTuple):
    """What was measured of the samples. `passed` marks those that may shape a fit."""

    baselines: dict[Kind, Baseline]
    passed: NDArray[np.bool_]
    sex: NDArray[np.str_]


@dataclass(frozen=True)
class Study:
    """A corrected cohort, each sample's sex, and where to compute."""

    cohort: Cohort
    correction: Correction
    sex: NDArray[np.str_]
    runner: Runner


class Genotyped(NamedTuple):
    """(loci, samples) copies and their quality, as in `Findings`, and the model that gave them."""

    copies: zarr.Array
    quality: zarr.Array
    model: Model


@dataclass(frozen=True)
class Called:
    """A caller's answer. Places are ``first`` and ``stop`` rows.

    Attributes
    ----------
    calls
        ``sample first stop direction cn probes log2 quality score``, and optionally
        ``cn_quality`` and a ``filter``.
    loci
        ``first stop`` and any columns of the method's own; None if it has no loci.
    genotyped
        Genotypes at the loci, from a caller that makes them. Its calls then have a ``locus``.
    tables
        The method's own tables, by the name of their file.
    """

    calls: pd.DataFrame
    model: Model
    loci: pd.DataFrame | None = None
    genotyped: Genotyped | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)


class Waves(Method, ABC):
    @abstractmethod
    def correct(self, sketch: Sketch, samples: Samples, runner: Runner) -> Correction:
        """Write every sample's corrected log2 ratios."""


class Caller(Method, ABC):
    least_samples: ClassVar[int] = 1
    has_loci: ClassVar[bool] = False
    genotyper: ClassVar[str] = "overlap"

    def check_size(self, passed: int, total: int) -> None:
        if passed < self.least_samples:
            have = f"the cohort has {total}" if passed == total else f"only {passed} of {total} passed QC"
            raise GpucnvError(
                f"{self.name} compares samples and needs {self.least_samples} or more, but {have}. "
                "The callers joint, cbs and cnvfinder work on any number."
            )

    @abstractmethod
    def call(self, study: Study) -> Called:
        """Find each sample's CNVs."""


class Regions(Method, ABC):
    @abstractmethod
    def find(self, called: Called, study: Study) -> Called:
        """The same calls, with loci in genome order and each call's ``locus`` among them."""


class Genotyper(Method, ABC):
    @abstractmethod
    def genotype(self, called: Called, study: Study) -> Genotyped:
        """Every sample's copy number at every locus."""

"""The four steps at which there is a choice of method, and what passes between them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
import zarr
from numpy.typing import ArrayLike, NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.intervals import overlapping_pairs
from gpucnv.genome.ploidy import KINDS, Kind
from gpucnv.methods.parameters import Method
from gpucnv.population.roster import Roster
from gpucnv.store.blocks import Runner
from gpucnv.store.cohort import Cohort
from gpucnv.store.findings import is_mosaic
from gpucnv.store.model import Baseline, Correction, Model
from gpucnv.store.rulers import Ruler
from gpucnv.store.sketch import Sketch

ENDS = ["first", "stop"]


def ends_of(table: pd.DataFrame) -> NDArray[np.int64]:
    """(rows, 2) ``first`` and ``stop``."""
    return np.column_stack([table[name].to_numpy(np.int64) for name in ENDS])


def lengths_of(table: pd.DataFrame) -> NDArray[np.int64]:
    return (table["stop"] - table["first"]).to_numpy()


def near(table: pd.DataFrame, low: ArrayLike, high: ArrayLike) -> pd.DataFrame:
    """The ``first stop`` that reach into the span of these ranges of rows. There may be none."""
    if not np.size(low):
        return table[:0]
    return table[(table["first"] < np.max(high)) & (table["stop"] > np.min(low))]


def meetings(a: pd.DataFrame, b: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The pairs of two tables' calls that overlap in one sample and direction."""
    group_a, group_b = (2 * each["sample"] + (each["direction"] > 0) for each in (a, b))
    return overlapping_pairs(group_a, a["first"], a["stop"], group_b, b["first"], b["stop"])


def locus_kinds(loci: pd.DataFrame, ruler: Ruler) -> NDArray[np.int8]:
    """Each locus's index in `KINDS`. With signal it is that of its first probe, as all kernels take it."""
    loci = located(loci, ruler)
    kinds = ruler.kinds(loci)
    if isinstance(ruler, Cohort):
        first, stop = ends_of(loci).T
        region = np.searchsorted([each.first for each in ruler.regions], first, "right") - 1
        of_probe = np.array([KINDS.index(each.kind) for each in ruler.regions], np.int8)[region]
        return np.where(stop > first, of_probe, kinds)
    return kinds


def located(table: pd.DataFrame, ruler: Ruler) -> pd.DataFrame:
    """With ``contig chrom start end``: its own, if it came from a file."""
    return table if "start" in table else ruler.locate(table)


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
    """A corrected cohort, each sample's sex, and where to compute.

    "M" is the sex with one X. `most_calls` is what a sample may have, unless that is left to the cohort.
    """

    sketch: Sketch
    correction: Correction
    sex: NDArray[np.str_]
    runner: Runner
    most_calls: float | None = None

    @property
    def cohort(self) -> Cohort:
        return self.sketch.cohort

    def by_sample(self, found: pd.DataFrame) -> pd.DataFrame:
        """A method's table of ``sample first stop``, from its blocks, as the user should see it."""
        table = self.cohort.locate(found.sort_values(["sample", "first"], ignore_index=True))
        table["sample"] = self.cohort.samples["sample"].array[table["sample"].to_numpy()]
        return table[["sample", "chrom", "start", "end", *found.columns.drop(["sample", *ENDS, "block"])]]


class Genotyped(NamedTuple):
    """(loci, samples) copies and quality, as in `GenotypeMatrix`; their model; and columns for the loci."""

    copies: zarr.Array
    quality: zarr.Array
    model: Model
    columns: pd.DataFrame | None = None


@dataclass(frozen=True)
class Called:
    """A caller's answer. Places are ``first`` and ``stop`` rows of a `Ruler`.

    Calls and loci that were read from a file also keep their own ``contig chrom start end``.

    Attributes
    ----------
    calls
        ``sample first stop direction cn probes log2 quality score``, and optionally ``cn_quality``,
        ``cell_fraction``, a ``filter`` and what refining adds. A row of direction 0 is no call: it marks a
        sample that has no genotype there.
    model
        None without signal.
    loci
        ``first stop`` and any columns of the method's own; None if it has no loci.
    members
        ``call at shared``: the calls that belong ``at`` each locus, and how many rows they share with it.
        None leaves that to the genotyper.
    genotyped
        Genotypes at the loci, from a caller that makes them. Its calls then have a ``locus``.
    tables
        The methods' own tables, by the name of their file.
    summary, notes
        Facts for the run's record.
    from_matrix
        Whether the loci are those of a matrix, which says of every sample whether it was typed.
    unused
        As in `Findings`.
    first_counts
        Each sample's calls, if the caller has since set aside the samples with too many.
    """

    calls: pd.DataFrame
    model: Model | None
    loci: pd.DataFrame | None = None
    genotyped: Genotyped | None = None
    members: pd.DataFrame | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)
    from_matrix: bool = False
    notes: list[str] = field(default_factory=list)
    unused: pd.DataFrame | None = None
    first_counts: NDArray[np.intp] | None = None

    def unfiltered(self) -> NDArray[np.bool_]:
        """The calls that are not marked, and not known to be in only some of the cells."""
        calls = self.calls
        unmarked = calls["filter"] == "" if "filter" in calls else True
        return ((calls["direction"] != 0) & unmarked).to_numpy() & ~is_mosaic(calls)

    def on_probes(self) -> pd.DataFrame:
        """The losses and gains that cover a probe."""
        calls = self.calls
        return calls[(calls["direction"] != 0) & (calls["stop"] > calls["first"])]

    def trusted(self, roster: Roster) -> NDArray[np.bool_]:
        """The calls that may shape loci."""
        solid = (self.calls["stop"] > self.calls["first"]).to_numpy()
        return self.unfiltered() & solid & roster.shaping[self.calls["sample"].to_numpy(int)]


class Waves(Method, ABC):
    @abstractmethod
    def correct(self, sketch: Sketch, samples: Samples, runner: Runner) -> Correction:
        """Write every sample's corrected log2 ratios."""


class Caller(Method, ABC):
    least_samples: ClassVar[int] = 1
    has_loci: ClassVar[bool] = False
    refines: ClassVar[bool] = False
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
    def chromosomes(self) -> list[str]:
        """Those on which there will be loci, whatever the calls."""
        return []

    @abstractmethod
    def find(self, called: Called, ruler: Ruler, roster: Roster) -> Called:
        """The same calls, with loci in genome order and each call's ``locus`` among them."""


class Genotyper(Method, ABC):
    @abstractmethod
    def genotype(self, called: Called, study: Study, roster: Roster) -> Genotyped:
        """Every sample's copy number at every locus."""

"""The choices of how every sample gets a copy number at every locus."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import shared_rows
from gpucnv.methods.cohort_waves import with_offsets
from gpucnv.methods.joint.given import genotype_given
from gpucnv.methods.parameters import parameter
from gpucnv.methods.steps import ENDS, Called, Genotyped, Genotyper, Study
from gpucnv.store.arrays import read_array, spans
from gpucnv.store.blocks import Arrays
from gpucnv.store.findings import MISSING_GENOTYPE, UNKNOWN_QUALITY
from gpucnv.store.genotypes import genotype_arrays
from gpucnv.store.model import Correction

# A sample has no genotype if it lacks all of this many probes, spread over the locus.
_CHECKED_PROBES = 8


@dataclass(frozen=True, kw_only=True)
class Mixture(Genotyper):
    """Fit a mixture of copy numbers to all samples at each locus, whoever was called there."""

    name: ClassVar[str] = "mixture"

    def genotype(self, called: Called, study: Study) -> Genotyped:
        if called.genotyped:
            return called.genotyped
        assert called.loci is not None
        pairs = _covering(called.calls, called.loci)
        elsewhere = pairs[pairs["locus"] != pairs["at"]]
        return genotype_given(called.loci[ENDS].to_numpy(int), elsewhere, with_offsets(study))


@dataclass(frozen=True, kw_only=True)
class Overlap(Genotyper):
    """A sample has the copy number of its call at the locus, and otherwise the expected one.

    Parameters
    ----------
    cover
        A call of another locus counts too if it covers this share of the probes of this one.
    """

    name: ClassVar[str] = "overlap"
    cover: float = parameter(0.5, 0, 1)

    def genotype(self, called: Called, study: Study) -> Genotyped:
        assert called.loci is not None
        pairs, ends = _covering(called.calls, called.loci), called.loci[ENDS].to_numpy(int)
        pairs = pairs.assign(own=pairs["locus"] == pairs["at"]).sort_values(["at", "own", "cover", "quality"])
        pairs = pairs[pairs["own"] | (pairs["cover"] >= self.cover)].drop_duplicates(
            ["at", "sample"], keep="last"
        )
        if "filter" in pairs:
            pairs["cn"] = pairs["cn"].where(pairs["filter"] == "", MISSING_GENOTYPE)

        step = study.runner.step("Genotyping by overlap", study.correction.step, ends, pairs)
        genotyped = Genotyped(*genotype_arrays(step, len(ends), study.cohort.n_samples), called.model)
        work = partial(_fill, genotyped, ends, pairs, study.correction)
        study.runner.map_blocks(work, spans(len(ends), genotyped.copies.chunks[0]), step)
        return genotyped


def _covering(calls: pd.DataFrame, loci: pd.DataFrame) -> pd.DataFrame:
    """Each call once for every locus that it is ``at``, with the share of it that it does ``cover``."""
    of_loci = loci[ENDS].to_numpy(int)
    at, call, shared = shared_rows(of_loci, calls[ENDS].to_numpy(int))
    return calls.iloc[call].assign(at=at, cover=shared / np.diff(of_loci)[at, 0]).reset_index(drop=True)


def _fill(
    genotyped: Genotyped,
    ends: NDArray,
    pairs: pd.DataFrame,
    correction: Correction,
    loci: slice,
) -> Arrays:
    first, stop = ends[loci].T
    copies = correction.of_samples("ploidy", first[:, None], np.arange(correction.layout.n_samples))
    checked = np.linspace(first, stop - 1, _CHECKED_PROBES).round().astype(int)
    rows = np.unique(checked)
    for columns in correction.layout.sample_tiles():
        missing = np.isnan(read_array(correction.log2, (rows, columns)))
        copies[:, columns][missing[np.searchsorted(rows, checked)].all(axis=0)] = MISSING_GENOTYPE

    # No caller says how sure it is of a call that it did not make.
    quality = np.full(copies.shape, UNKNOWN_QUALITY, np.uint8)
    here = pairs[pairs["at"].between(loci.start, loci.stop - 1)]
    cells = here["at"].to_numpy() - loci.start, here["sample"].to_numpy()
    copies[cells] = here["cn"]
    quality[cells] = here.filter(["quality", "cn_quality"]).min(axis=1).clip(0, 99).round()
    genotyped.copies[loci], genotyped.quality[loci] = copies, quality
    return {}

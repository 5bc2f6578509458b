"""Genotypes that follow from the calls alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.departures import MISSING_GENOTYPE, usual_genotypes
from gpucnv.genome.intervals import best_of_each, distinct_rows, expand_ranges
from gpucnv.methods.parameters import parameter
from gpucnv.methods.steps import Called, Genotyped, Genotyper, Study, ends_of, locus_kinds
from gpucnv.population.neighbours import covering_pairs, shared_length
from gpucnv.population.roster import Roster
from gpucnv.store.arrays import read_array, spans
from gpucnv.store.blocks import Arrays
from gpucnv.store.genotypes import UNKNOWN_QUALITY, genotype_arrays
from gpucnv.store.model import Correction
from gpucnv.store.threads import on_cores

# A sample has no genotype if it lacks all of this many probes, spread over the locus.
_CHECKED_PROBES = 8
_LOCI_AT_ONCE = 2048


@dataclass(frozen=True, kw_only=True)
class Overlap(Genotyper):
    """A sample has the copy number of its call at the locus, and otherwise the expected one.

    Parameters
    ----------
    cover
        A call of another locus counts too if it covers this share of the probes of this one. In the
        regions of cover, composite, union and graph any overlap counts, and in a matrix none does.
    """

    name: ClassVar[str] = "overlap"
    cover: float = parameter(0.5, 0, 1)

    def carriers(self, called: Called) -> pd.DataFrame:
        """``locus sample cn call``, in that order: each sample's call that shares most with each locus."""
        calls, unfiltered = called.calls, called.unfiltered()
        sample, locus = calls["sample"].to_numpy(np.int32), calls["locus"].to_numpy()
        cn = np.where(unfiltered, calls["cn"].to_numpy(np.int8), np.int8(MISSING_GENOTYPE))
        confidence = np.where(calls["quality"].isna(), calls["score"], calls["quality"]).astype(np.float32)

        def choose(members: pd.DataFrame) -> pd.DataFrame:
            call, at = members["call"].to_numpy(np.int32), members["at"].to_numpy(np.int32)
            own = locus[call] == at if called.members is None else unfiltered[call]
            cell = at * np.int64(1 << 31) + sample[call]
            best = best_of_each(cell, own, members["shared"].to_numpy(), confidence[call])
            call = call[best]
            return pd.DataFrame(
                {"locus": at[best], "sample": sample[call], "cn": cn[call], "call": call}, copy=False
            )

        if called.members is not None:
            return choose(called.members)
        return pd.concat(on_cores(choose, covering(called, self.cover)), ignore_index=True)

    def genotype(self, called: Called, study: Study, roster: Roster) -> Genotyped:
        return store_carriers(self.carriers(called), called, study, roster)


def store_carriers(carriers: pd.DataFrame, called: Called, study: Study, roster: Roster) -> Genotyped:
    """From a table like that of `Overlap.carriers`, in which a ``call`` of -1 is none."""
    assert called.loci is not None and called.model
    ends, kinds = ends_of(called.loci), locus_kinds(called.loci, study.cohort)
    quality = called.calls.filter(["quality", "cn_quality"]).min(axis=1).clip(0, 99).round()
    carriers = carriers.assign(
        quality=quality.reindex(carriers["call"]).fillna(UNKNOWN_QUALITY).to_numpy(np.uint8)
    )
    step = study.runner.step(
        "Genotyping by overlap", study.correction.step, ends, carriers, called.from_matrix
    )
    genotyped = Genotyped(*genotype_arrays(step, len(ends), study.cohort.n_samples), called.model)
    # A matrix's genotypes stand whether or not there is signal at its loci.
    checked = None if called.from_matrix else study.correction
    work = partial(_fill, genotyped, ends, carriers, roster.ploidy, kinds, checked)
    study.runner.map_blocks(work, spans(len(ends), genotyped.copies.chunks[0]), step)
    return genotyped


def covering(called: Called, cover: float) -> Iterator[pd.DataFrame]:
    """As `Called.members`, for some loci at a time: each call at its own locus, and at all that it covers."""
    assert called.loci is not None
    loci, locus = ends_of(called.loci), called.calls["locus"].to_numpy()
    distinct, position = distinct_rows(ends_of(called.calls))
    calls, first = np.argsort(position).astype(np.int32), np.r_[0, np.bincount(position).cumsum()]
    for some in spans(len(loci), _LOCI_AT_ONCE) or [slice(0, 0)]:
        low, high = loci[some].min(initial=loci.max(initial=0)), loci[some].max(initial=0)
        near = np.flatnonzero((distinct[:, 0] < high) & (distinct[:, 1] > low))
        interval, at = covering_pairs(distinct[near], loci[some], cover)
        pair, rank = expand_ranges(first[near[interval]], first[near[interval] + 1])
        call = calls[rank]
        at = at[pair] + some.start
        own = np.flatnonzero((locus >= some.start) & (locus < some.stop))
        other = at != locus[call]
        call, at = np.r_[own, call[other]], np.r_[locus[own], at[other]]
        shared = shared_length(distinct.take(position[call], axis=0), loci.take(at, axis=0))  # type: ignore[arg-type]
        yield pd.DataFrame({"call": call, "at": at, "shared": shared}, copy=False)


def _fill(
    genotyped: Genotyped,
    ends: NDArray,
    carriers: pd.DataFrame,
    ploidy: NDArray[np.int8],
    kinds: NDArray[np.int8],
    correction: Correction | None,
    loci: slice,
) -> Arrays:
    copies = usual_genotypes(ploidy)[kinds[loci]]
    if correction:
        copies[_without_signal(ends[loci], correction)] = MISSING_GENOTYPE
    # No caller says how sure it is of a call that it did not make.
    quality = np.full(copies.shape, UNKNOWN_QUALITY, np.uint8)
    here = carriers.iloc[slice(*carriers["locus"].searchsorted([loci.start, loci.stop]))]
    cells = here["locus"].to_numpy() - loci.start, here["sample"].to_numpy()
    copies[cells], quality[cells] = here["cn"], here["quality"]
    genotyped.copies[loci], genotyped.quality[loci] = copies, quality
    return {}


def _without_signal(ends: NDArray, correction: Correction) -> NDArray[np.bool_]:
    (first, stop), layout = ends.T, correction.layout
    checked = np.linspace(first, stop - 1, _CHECKED_PROBES).round().astype(int).clip(0, layout.n_probes - 1)
    rows = np.unique(checked)
    missing = (np.isnan(read_array(correction.log2, (rows, columns))) for columns in layout.sample_tiles())
    return (
        np.hstack([each[np.searchsorted(rows, checked)].all(axis=0) for each in missing])
        | (stop == first)[:, None]
    )

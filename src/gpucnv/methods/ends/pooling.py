"""Placing a locus's ends from all its carriers at once: an exact sum over starts and stops."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.methods.bayes.draws import QUANTILES
from gpucnv.methods.ends.readings import CarrierReader, in_groups
from gpucnv.methods.ends.support import Support
from gpucnv.methods.ends.surroundings import INTERVALS, Surroundings, in_bases, widening, within_chromosomes
from gpucnv.methods.steps import ENDS, Called, Study, ends_of
from gpucnv.store.blocks import Arrays
from gpucnv.store.genotypes import Genotypes
from gpucnv.store.model import Correction, Model

# A cell takes about 200 bytes, and these should fit a block.
_CELLS_AT_ONCE = 1 << 20
# More carriers than this add nothing, since what they share at a probe does not average out.
_MOST_CARRIERS = 256
# So small a share of carriers moves the probes' fit too little to move an end.
_NEGLIGIBLE = 0.02


def pool_ends(called: Called, genotypes: Genotypes, model: Model, study: Study) -> pd.DataFrame:
    """The loci with their `INTERVALS`, which are missing where no passed sample is a carrier."""
    assert called.loci is not None and model.platform
    correction, runner = model.correction, study.runner
    calls = called.calls[called.calls["direction"] != 0][["sample", *ENDS, "cn", "locus"]].astype(np.int64)
    carriers = _carriers(called.loci, calls, genotypes)
    pooled, changed = _best(carriers, correction), pd.concat([calls, carriers[~carriers["called"]]])
    sizes = pooled.groupby("locus").size()
    loci = within_chromosomes(called.loci.loc[sizes.index, ENDS].sort_values("first"), correction.layout)
    support = Support(CarrierReader.of(study.cohort, correction, changed, _NEGLIGIBLE), model.platform, calls)
    inputs = correction.step, model.platform, carriers, calls

    def place(index: pd.Index, reach: int) -> pd.DataFrame:
        cells = 3 * reach * sizes[index].to_numpy()
        groups = in_groups(loci.loc[index], cells, _CELLS_AT_ONCE, correction.layout)
        work = partial(_place_group, support, loci, pooled, reach)
        return (
            runner.map_blocks(work, groups, runner.step("Pooling ends", *inputs, reach))
            .table("loci")
            .set_index("locus")
        )

    found = in_bases(widening(place, loci.index), study.cohort) if len(loci) else pd.DataFrame()
    return found.reindex(index=called.loci.index, columns=INTERVALS).astype("Int64").join(called.loci)


def end_chances(support: NDArray, may_start: NDArray, may_stop: NDArray) -> tuple[NDArray, NDArray]:
    """(loci, edges) posteriors of the start and the stop, from the slots' log-likelihood ratios."""
    before = np.pad(support.cumsum(axis=1), ((0, 0), (1, 0)))
    start, stop = np.where(may_start, -before, -np.inf), np.where(may_stop, before, -np.inf)
    earlier = np.logaddexp.accumulate(start, axis=1)
    later = np.logaddexp.accumulate(stop[:, ::-1], axis=1)[:, ::-1]
    start[:, :-1] += later[:, 1:]
    stop[:, 1:] += earlier[:, :-1]
    total = np.logaddexp.reduce(start, axis=1, keepdims=True)
    return np.exp(start - total), np.exp(stop - total)


def _place_group(
    support: Support, loci: pd.DataFrame, pooled: pd.DataFrame, reach: int, group: pd.Index
) -> Arrays:
    around, carriers = Surroundings.of(loci.loc[group], reach), pooled[pooled["locus"].isin(group)]
    carriers = carriers.assign(window=group.get_indexer(pd.Index(carriers["locus"])))
    edge = np.arange(around.size + 1)
    allowed = ((edge >= least[:, None]) & (edge <= most[:, None]) for least, most in around.ranges())
    chances = end_chances(support.of_slots(carriers, around), *allowed)
    edges = {
        f"{end}_{label}": (chance.cumsum(axis=1) < share).sum(axis=1)
        for end, chance in zip(("start", "stop"), chances, strict=True)
        for label, share in QUANTILES.items()
    }
    return {"loci": around.in_rows(pd.DataFrame(edges)).assign(locus=group)}


def _carriers(loci: pd.DataFrame, calls: pd.DataFrame, genotypes: Genotypes) -> pd.DataFrame:
    """``locus sample cn ploidy first stop``, and whether a call there is the locus's, or of ``another``."""
    parts = []
    for rows, listed in genotypes.departures():
        some = listed.where(~listed.missing)
        parts.append(np.c_[some.locus + rows.start, some.sample, some.copies, some.expected])
    carriers = pd.DataFrame(np.concatenate(parts), columns=["locus", "sample", "cn", "ploidy"])
    carriers = carriers.join(loci[ENDS], on="locus").query("stop > first").reset_index(drop=True)
    carrier, call = overlapping_rows(ends_of(carriers), ends_of(calls), carriers["sample"], calls["sample"])
    here = calls["locus"].to_numpy()[call] == carriers["locus"].to_numpy()[carrier]
    called, another = (np.bincount(carrier, each, len(carriers)) > 0 for each in (here, ~here))
    return carriers.assign(called=called, another=another)


def _best(carriers: pd.DataFrame, correction: Correction) -> pd.DataFrame:
    """Each locus's least noisy carriers. One whose CNV has other ends says nothing of these."""
    own = carriers[(carriers["called"] | ~carriers["another"]) & correction.passed[carriers["sample"]]]
    own = own.assign(noise=correction.of_samples("noise", *own[["first", "sample"]].to_numpy().T))
    return own.dropna().sort_values(["locus", "noise"]).groupby("locus").head(_MOST_CARRIERS)

"""Putting the chosen calls, their loci and everyone's genotypes in order."""

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.methods.joint.matrix import write_genotypes
from gpucnv.methods.joint.scanning import Scanner
from gpucnv.methods.steps import ENDS, Study
from gpucnv.store.blocks import Outputs, Step
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import Layout

_PLACE = ["contig", "start", "end"]
_CALL_COLUMNS = ["sample", *ENDS, "locus", "direction", "cn", "probes", "log2", "quality", "score"]


def assemble(
    study: Study,
    scanner: Scanner,
    candidates: pd.DataFrame,
    decided: pd.DataFrame,
    genotyped: Outputs,
    step: Step,
) -> tuple[pd.DataFrame, pd.DataFrame, tuple[zarr.Array, zarr.Array]]:
    """The calls, the loci with the ``candidate`` that each is, and everyone's copies and their quality."""
    cohort, layout = study.cohort, study.correction.layout
    calls = cohort.locate(decided[decided["kept"]])
    calls["type"] = np.where(calls["direction"] < 0, "loss", "gain")
    loci = _with_known(_loci(calls, candidates), candidates, cohort)
    of_loci, of_calls = (pd.MultiIndex.from_frame(table[_PLACE]) for table in (loci, calls))
    calls["locus"] = of_loci.get_indexer(of_calls)

    # A genotype follows the verdict on its call, unless another call of the sample explains it.
    rejected = decided[~decided["kept"] & ~decided["displaced"]]
    locus = pd.Index(loci["candidate"]).get_indexer(rejected["locus"])
    verdicts = pd.concat([rejected.assign(cn=rejected["ploidy"], locus=locus, quality=np.inf), calls])
    genotypes = write_genotypes(
        candidates.loc[loci["candidate"]], verdicts, genotyped, scanner, study.runner, step
    )

    calls = _joined(calls.sort_values(["sample", "first", "stop"], ignore_index=True), layout)
    return calls[_CALL_COLUMNS], loci, genotypes


def _loci(calls: pd.DataFrame, candidates: pd.DataFrame) -> pd.DataFrame:
    """The places where a passed sample has a call. Of candidates that ended up at one, the best stands."""
    calls = calls.assign(support=calls.groupby("locus")["score"].transform("sum"))
    best_first = calls[calls["passed"]].sort_values("support", ascending=False, kind="stable")
    loci = best_first.groupby(_PLACE, as_index=False).agg(
        candidate=("locus", "first"),
        type=("type", "first"),
        types=("type", "nunique"),
    )
    loci = loci.join(candidates[["first", "stop", "block", "row"]], on="candidate")
    return loci.assign(type=loci["type"].where(loci["types"] == 1, "mixed"))


def _with_known(loci: pd.DataFrame, candidates: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """An earlier run's loci are loci whether or not any of these samples has a call there."""
    if "loss_odds" not in candidates:
        return loci
    lost, gained = (candidates[name].notna() for name in ("loss_odds", "gain_odds"))
    known = candidates.assign(
        candidate=candidates.index, type=np.select([lost & gained, lost], ["mixed", "loss"], "gain")
    )
    both = pd.concat([cohort.locate(known[lost | gained]).assign(types=1)[loci.columns], loci])
    both["type"] = both["type"].where(both.groupby(_PLACE)["type"].transform("nunique") == 1, "mixed")
    return both.drop_duplicates(_PLACE).sort_values(_PLACE, ignore_index=True)


def _joined(calls: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Make one call of those that touch and have one copy number. Its locus is that of the best piece.

    Overlapping common CNVs can come out as loci side by side, with a person's CNV spanning several.
    """
    first, stop = calls["first"].to_numpy(), calls["stop"].to_numpy()
    alike = ~np.diff([calls["sample"], calls["cn"], calls["contig"], layout.region(first)]).any(axis=0)
    whole = np.cumsum(np.r_[0, ~(alike & (first[1:] <= stop[:-1]))])[: len(calls)]
    pieces = calls.assign(total=calls["log2"] * calls["probes"]).groupby(whole)
    joined = pieces.agg(
        {"first": "min", "stop": "max", "quality": "max", "probes": "sum", "score": "sum", "total": "sum"}
    )
    best = calls.loc[pieces["score"].idxmax()].reset_index(drop=True)
    return best.assign(**joined, log2=joined["total"] / joined["probes"])


def gather(genotyped: Outputs, name: str, source: pd.DataFrame) -> NDArray:
    """Rows of the blocks' arrays of this name, by the ``block`` and ``row`` of each."""
    if source.empty:
        return genotyped.of_block(0, name)[:0]
    by_block = source.reset_index(drop=True).groupby("block")["row"]
    parts = [genotyped.of_block(int(block), name)[rows] for block, rows in by_block]  # type: ignore[arg-type]
    return np.concatenate(parts)[np.argsort(np.concatenate([rows.index for _, rows in by_block]))]

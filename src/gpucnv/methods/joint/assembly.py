"""Putting the chosen calls, their loci and everyone's genotypes into genome coordinates and order."""

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.store.arrays import read_array, spans
from gpucnv.store.blocks import Outputs, Step
from gpucnv.store.cohort import Cohort
from gpucnv.store.findings import Findings
from gpucnv.store.layout import Layout

_CHUNK_GENOTYPES = 1 << 22
_TOSS_UP = 3


def assemble(
    cohort: Cohort,
    layout: Layout,
    candidates: pd.DataFrame,
    decided: pd.DataFrame,
    genotyped: Outputs,
    step: Step,
) -> tuple[Findings, NDArray]:
    """The findings, and the candidate that each locus came from."""
    calls = _placed(decided[decided["kept"]], cohort, layout)
    calls["type"] = np.where(calls["direction"] < 0, "loss", "gain")
    place = ["contig", "start", "end"]
    # Candidates whose ends moved to the same place are one locus, genotyped as the best of them was.
    shaping = calls[calls["passed"]].assign(support=calls.groupby("locus")["score"].transform("sum"))
    loci = (
        shaping.sort_values("support", ascending=False, kind="stable")
        .groupby(place, as_index=False)
        .agg(
            chrom=("chrom", "first"),
            candidate=("locus", "first"),
            low=("direction", "min"),
            high=("direction", "max"),
        )
    )
    source = candidates.loc[loci["candidate"]].reset_index(drop=True)
    loci["type"] = np.select([loci["high"] < 0, loci["low"] > 0], ["loss", "gain"], "mixed")
    loci["probes"], loci["kind"] = source["stop"] - source["first"], layout.kind(source["first"].to_numpy())
    calls["locus"] = pd.MultiIndex.from_frame(loci[place]).get_indexer(pd.MultiIndex.from_frame(calls[place]))

    # A genotype follows the verdict on its call, unless another call of the sample explains it.
    rejected = decided[~decided["kept"] & ~decided["displaced"]]
    rejected = rejected.assign(
        cn=rejected["ploidy"], locus=pd.Index(loci["candidate"]).get_indexer(rejected["locus"])
    )
    verdicts = pd.concat([rejected, calls])

    shape, dims = (len(loci), cohort.n_samples), ("locus", "sample")
    chunks = max(1, min(len(loci), _CHUNK_GENOTYPES // cohort.n_samples)), cohort.n_samples
    copies, quality = (
        step.array(name, shape, dims, dtype, chunks)
        for name, dtype in (("copies", np.int8), ("quality", np.uint8))
    )
    for rows in spans(len(loci), chunks[0]):
        cn, certainty = (_gather(genotyped, name, source.iloc[rows]) for name in ("copies", "quality"))
        here = verdicts[verdicts["locus"].between(rows.start, rows.stop - 1)]
        cell = here["locus"].to_numpy() - rows.start, here["sample"].to_numpy()
        # A genotype is no surer than its call, and one that was overruled is a toss-up.
        limit = np.where(cn[cell] == here["cn"], here["quality"].where(here["kept"], np.inf), _TOSS_UP)
        certainty[cell] = np.minimum(certainty[cell], limit.round())
        cn[cell] = here["cn"]
        copies[rows], quality[rows] = cn, certainty

    calls = _joined(calls.sort_values(["sample", "first", "stop"], ignore_index=True), layout)
    findings = Findings(
        calls[
            ["sample", "locus", "chrom", "start", "end", "type", "cn", "probes", "log2", "quality", "score"]
        ],
        loci[["chrom", "start", "end", "type", "probes", "kind"]],
        copies,
        quality,
    )
    return findings, loci["candidate"].to_numpy(int)


def _joined(calls: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Make one call of those that touch and have one copy number. Its locus is that of the best piece.

    Overlapping common CNVs can come out as loci side by side, with a person's CNV spanning several.
    """
    first, stop = calls["first"].to_numpy(), calls["stop"].to_numpy()
    alike = ~np.diff([calls["sample"], calls["cn"], calls["contig"], layout.region(first)]).any(axis=0)
    whole = np.cumsum(np.r_[0, ~(alike & (first[1:] <= stop[:-1]))])[: len(calls)]
    pieces = calls.assign(total=calls["log2"] * calls["probes"]).groupby(whole)
    joined = pieces.agg(
        {"start": "min", "end": "max", "quality": "max", "probes": "sum", "score": "sum", "total": "sum"}
    )
    best = calls.loc[pieces["score"].idxmax()].reset_index(drop=True)
    return best.assign(**joined, log2=joined["total"] / joined["probes"])


def _placed(calls: pd.DataFrame, cohort: Cohort, layout: Layout) -> pd.DataFrame:
    def at(array: zarr.Array, rows: NDArray) -> NDArray:
        needed, position = np.unique(rows, return_inverse=True)
        return read_array(array, needed)[position]

    first, last = calls["first"].to_numpy(), calls["stop"].to_numpy() - 1
    contig = layout.contig(first)
    names = np.array([each.name for each in cohort.contigs], object)
    return calls.assign(
        contig=contig, chrom=names[contig], start=at(cohort.start, first), end=at(cohort.end, last)
    )


def _gather(genotyped: Outputs, name: str, source: pd.DataFrame) -> NDArray:
    by_block = source.reset_index(drop=True).groupby("block")["row"]
    parts = [genotyped.of_block(int(block), name)[rows] for block, rows in by_block]  # type: ignore[arg-type]
    return np.concatenate(parts)[np.argsort(np.concatenate([rows.index for _, rows in by_block]))]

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
_PLACE = ["contig", "start", "end"]
_CALL_COLUMNS = [
    "sample",
    "locus",
    "chrom",
    "start",
    "end",
    "type",
    "cn",
    "probes",
    "log2",
    "quality",
    "score",
]
_LOCUS_COLUMNS = ["chrom", "start", "end", "type", "probes", "kind"]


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
    loci = _loci(calls, candidates, layout)
    of_loci, of_calls = (pd.MultiIndex.from_frame(table[_PLACE]) for table in (loci, calls))
    calls["locus"] = of_loci.get_indexer(of_calls)

    # A genotype follows the verdict on its call, unless another call of the sample explains it.
    rejected = decided[~decided["kept"] & ~decided["displaced"]]
    locus = pd.Index(loci["candidate"]).get_indexer(rejected["locus"])
    verdicts = pd.concat([rejected.assign(cn=rejected["ploidy"], locus=locus, quality=np.inf), calls])
    copies, quality = _write_genotypes(loci, verdicts, genotyped, step, cohort.n_samples)

    calls = _joined(calls.sort_values(["sample", "first", "stop"], ignore_index=True), layout)
    return Findings(calls[_CALL_COLUMNS], loci[_LOCUS_COLUMNS], copies, quality), loci["candidate"].to_numpy(
        int
    )


def _loci(calls: pd.DataFrame, candidates: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The places where a passed sample has a call. Of candidates that ended up at one, the best stands."""
    calls = calls.assign(support=calls.groupby("locus")["score"].transform("sum"))
    best_first = calls[calls["passed"]].sort_values("support", ascending=False, kind="stable")
    loci = best_first.groupby(_PLACE, as_index=False).agg(
        chrom=("chrom", "first"),
        candidate=("locus", "first"),
        type=("type", "first"),
        types=("type", "nunique"),
    )
    loci = loci.join(candidates[["first", "stop", "block", "row"]], on="candidate")
    return loci.assign(
        type=loci["type"].where(loci["types"] == 1, "mixed"),
        probes=loci["stop"] - loci["first"],
        kind=layout.kind(loci["first"].to_numpy()),
    )


def _write_genotypes(
    loci: pd.DataFrame, verdicts: pd.DataFrame, genotyped: Outputs, step: Step, n_samples: int
) -> tuple[zarr.Array, zarr.Array]:
    shape, dims = (len(loci), n_samples), ("locus", "sample")
    chunks = max(1, min(len(loci), _CHUNK_GENOTYPES // n_samples)), n_samples
    copies = step.array("copies", shape, dims, np.int8, chunks)
    quality = step.array("quality", shape, dims, np.uint8, chunks)
    for rows in spans(len(loci), chunks[0]):
        cn, certainty = (_gather(genotyped, name, loci.iloc[rows]) for name in ("copies", "quality"))
        here = verdicts[verdicts["locus"].between(rows.start, rows.stop - 1)]
        cell = here["locus"].to_numpy() - rows.start, here["sample"].to_numpy()
        # A genotype is no surer than its call, and one that was overruled is a toss-up.
        limit = np.where(cn[cell] == here["cn"], here["quality"].round(), _TOSS_UP)
        cn[cell], certainty[cell] = here["cn"], np.minimum(certainty[cell], limit)
        copies[rows], quality[rows] = cn, certainty
    return copies, quality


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
        type=np.where(calls["direction"] < 0, "loss", "gain"),
        contig=contig,
        chrom=names[contig],
        start=at(cohort.start, first),
        end=at(cohort.end, last),
    )


def _gather(genotyped: Outputs, name: str, source: pd.DataFrame) -> NDArray:
    by_block = source.reset_index(drop=True).groupby("block")["row"]
    parts = [genotyped.of_block(int(block), name)[rows] for block, rows in by_block]  # type: ignore[arg-type]
    return np.concatenate(parts)[np.argsort(np.concatenate([rows.index for _, rows in by_block]))]

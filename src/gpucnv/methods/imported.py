"""Another tool's calls, in place of a caller's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls.listing import LEAST_SHIFT, CallList, settle
from gpucnv.formats.calls.naming import match_samples
from gpucnv.formats.cells import significant
from gpucnv.formats.labels import labels, relabelled, same_label
from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.genome.intervals import expand_ranges
from gpucnv.genome.ploidy import KINDS, Kind, is_x_or_y
from gpucnv.methods.grading import Scales
from gpucnv.methods.joint.pilot import calibrate_scanner
from gpucnv.methods.parameters import Method, parameter
from gpucnv.methods.steps import ENDS, Called, Study
from gpucnv.population.roster import Roster
from gpucnv.store.model import Model
from gpucnv.store.rulers import Probes, Ruler
from gpucnv.store.samples import examples

_PLACE = ["contig", "chrom", "start", "end", *ENDS]
_FEW_CALLS = 10
# What a run marks by itself, and so does not take over from an earlier run's table.
_OUR_REASONS = {"failed_sample", "no_probes", "unknown_sample", "mitochondrial"}


@dataclass(frozen=True, kw_only=True)
class Imported(Method):
    """Take the calls of `--calls FILE`, made by any tool.

    Parameters
    ----------
    least_shift
        In a file of segments, such as SEG, a call is a segment this far from 0 in log2.
    one_based
        Whether the starts of a table in no known format count from 1. `--one-based` says it of all files.
    """

    name: ClassVar[str] = "calls"
    refines: ClassVar[bool] = False
    genotyper: ClassVar[str] = "overlap"
    least_shift: float = parameter(LEAST_SHIFT, 0.001)
    one_based: bool = False

    def place(self, listed: CallList, ruler: Ruler, roster: Roster, files: Mapping[str, str]) -> Called:
        """`files` names samples by their signal file."""
        column = match_samples(listed.samples, pd.Index(roster.table["sample"]), files, "the signal")
        calls, notes = _in_full(listed.calls), list(listed.notes)
        sample, chrom = column[calls["sample"].cat.codes].astype(np.int32), ruler.spell(calls["chrom"])
        if len(calls) and chrom.isna().all():
            raise GpucnvError(
                f"The calls are on {examples(calls['chrom'].cat.categories.tolist())}, but the probes are on "
                f"{examples(ruler.names)}. Give the calls and probes of one cohort."
            )
        kind = ruler.kinds(calls)
        unusable = {
            "unknown_sample": sample < 0,
            "no_probes": chrom.isna().to_numpy(),
            "mitochondrial": kind == KINDS.index(Kind.MT),
        }
        reason = np.select(list(unusable.values()), np.arange(len(unusable), dtype=np.int8), np.int8(-1))
        sexed = (reason < 0) & is_x_or_y(kind)
        ploidy = np.where(reason < 0, roster.ploidy[kind, sample], np.int8(2))
        settled = settle(listed, ploidy, sexed, self.least_shift)
        calls, kept = calls.assign(**settled.drop(columns="kept")), settled["kept"].to_numpy()
        if not listed.complete and not kept.all():
            notes.append(f"Rows with the expected copy number, which are no calls: {(~kept).sum():,}.")

        aside = kept & (reason >= 0) & (calls["direction"] != 0).to_numpy()
        unused = calls[aside].assign(filter=labels(reason[aside], list(unusable)))
        for why, group in unused.groupby("filter", observed=True):
            names = group["sample" if why == "unknown_sample" else "chrom"].unique().tolist()
            notes.append(f"Calls marked {why} and left out of the loci: {len(group):,} ({examples(names)}).")
        calls, used = calls.assign(sample=sample, chrom=chrom), kept & (reason < 0)
        calls = ruler.place(calls if used.all() else calls[used].reset_index(drop=True))
        called = Called(calls, None, notes=notes, unused=unused)
        if listed.loci is not None:
            called = _with_matrix(called, listed.loci, ruler, np.setdiff1d(range(len(roster.table)), column))
        return _with_probes(called) if isinstance(ruler, Probes) else called

    def measure(self, called: Called, study: Study) -> Called:
        """Take ``probes``, ``log2`` and ``quality`` from the signal, and ``cn`` where the file has none."""
        calls, correction = called.calls.astype({"log2": float, "quality": float}), study.correction
        platform = calibrate_scanner(correction, study.runner).platform
        found = called.on_probes()[["sample", *ENDS, "direction"]]
        found = found[correction.of_samples("ploidy", *found[["first", "sample"]].to_numpy(int).T) > 0]
        graded = (
            Scales.of(found, study, platform).with_quality(found.reset_index(drop=True)).set_axis(found.index)
        )
        graded = graded[graded["probes"] > 0]
        for name in ("probes", "log2", "quality"):
            calls.loc[graded.index, name] = graded[name].astype(calls[name].dtype)
        guessed = graded[calls.loc[graded.index, "guessed"]]
        calls.loc[guessed.index, "cn"] = guessed["cn"].astype(np.int8)
        calls.loc[guessed.index, "guessed"] = False
        calls["cn_quality"] = guessed["cn_quality"]
        return replace(called, calls=calls, model=Model(correction, platform))


def _in_full(calls: pd.DataFrame) -> pd.DataFrame:
    """With every column of a caller's calls."""
    absent = {name: np.float32("nan") for name in ("probes", "log2", "quality", "score") if name not in calls}
    calls = calls.assign(
        **absent, filter=calls["filter"] if "filter" in calls else same_label("", len(calls))
    )
    reasons = [
        ";".join(each for each in text.split(";") if each not in _OUR_REASONS)
        for text in calls["filter"].cat.categories
    ]
    return calls.assign(
        score=significant(calls["score"].to_numpy(), 7), filter=relabelled(calls["filter"], reasons)
    )


def _with_matrix(called: Called, loci: pd.DataFrame, ruler: Ruler, absent: NDArray) -> Called:
    """Add the matrix's loci, at all of which the samples that are `absent` from it are untyped."""
    loci = ruler.place_loci(loci.assign(chrom=ruler.spell(loci["chrom"])).dropna(subset="chrom"))
    calls = called.calls.assign(locus=loci.index.get_indexer(pd.Index(called.calls["locus"])))
    if len(absent):
        locus, rank = expand_ranges(np.zeros(len(loci), int), np.full(len(loci), len(absent)))
        untyped = loci[_PLACE].iloc[locus].assign(sample=absent[rank], locus=locus, guessed=False)
        untyped = untyped.assign(direction=np.int8(0), cn=np.int8(MISSING_GENOTYPE), filter="")
        calls = pd.concat([calls, untyped], ignore_index=True).astype({"filter": "category"})
    members = pd.DataFrame({"call": calls.index, "at": calls["locus"], "shared": 0})
    return replace(called, calls=calls, loci=loci.reset_index(drop=True), members=members, from_matrix=True)


def _with_probes(called: Called) -> Called:
    calls = called.calls.assign(probes=(called.calls["stop"] - called.calls["first"]).astype(np.float32))
    empty = ((calls["probes"] == 0) & (calls["direction"] != 0)).to_numpy()
    if called.from_matrix or not empty.any():
        return replace(called, calls=calls)
    if empty.mean() > 0.5 and empty.sum() > _FEW_CALLS:
        raise GpucnvError(
            f"{empty.sum():,} of the {len(calls):,} calls cover no probe, so they seem to be on another "
            "build or array. Give the probes that they were made with."
        )
    marked = calls["filter"].cat.add_categories("no_probes").mask(empty, "no_probes")
    note = f"Calls marked no_probes and left out of the loci: {empty.sum():,}."
    return replace(called, calls=calls.assign(filter=marked), notes=[*called.notes, note])

"""Formats with a line for each call: BED, SEG and PennCNV's rawcnv."""

from pathlib import Path

import numpy as np
import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.bgzf import open_output
from gpucnv.formats.exports.names import renaming_notes, words
from gpucnv.formats.exports.selection import Selection
from gpucnv.formats.labels import labels, relabelled, same_label
from gpucnv.formats.tsv import write_lines, write_rows
from gpucnv.store.arrays import read_rows

_MOST_BED_SCORE = 1000
# PennCNV's state by copy number. Its fourth is two copies without heterozygosity.
_STATES = np.array([1, 2, 3, 5, 6])
_NO_COPY_LOG2 = -4.0


def write_bed(selection: Selection, path: Path) -> list[str]:
    calls = selection.calls
    table = calls[["chrom", "start", "end"]].assign(
        name=labels(calls["sample"], selection.samples["sample"]),
        score=calls["quality"].astype(float).fillna(0).clip(0, _MOST_BED_SCORE).round().astype(int),
        strand=".",
        type=calls["type"],
        cn=calls["cn"],
    )
    with open_output(path) as file:
        write_rows(table, file, header=False)
    return []


def write_seg(selection: Selection, path: Path) -> list[str]:
    """The mean alone tells a loss from a gain, so one that does not gives way to that of the copy number."""
    calls = by_sample(selection)
    with np.errstate(divide="ignore"):
        ideal = np.log2(calls["cn"] / calls["ploidy"]).clip(lower=_NO_COPY_LOG2).round(4)
    mean = calls["log2"].astype(float).round(4)
    agrees = np.where(calls["type"] == "loss", mean < 0, mean > 0)
    table = {
        "ID": labels(calls["sample"], selection.samples["sample"]),
        "chrom": calls["chrom"],
        "loc.start": calls["start"] + 1,
        "loc.end": calls["end"],
        "num.mark": calls["probes"],
        "seg.mean": mean.where(agrees, ideal),
    }
    with open_output(path) as file:
        write_rows(pd.DataFrame(table), file)
    opposed = int((mean.notna() & ~agrees).sum())
    note = f"Calls whose log2 contradicts their type, and that have their copy number's instead: {opposed:,}."
    return [note] if opposed else []


def write_rawcnv(selection: Selection, path: Path) -> list[str]:
    calls, names = by_sample(selection), words(selection.samples["sample"])
    chrom = relabelled(calls["chrom"], words(selection.standard_chromosomes(calls["chrom"].cat.categories)))
    codes, lengths = pd.factorize(calls["end"] - calls["start"])
    first_probe, last_probe = _end_probes(selection, calls)
    has_score = calls["score"].notna().to_numpy()
    fields: list[pd.Series | str] = [
        *("chr", pd.Series(chrom), ":", calls["start"] + 1, "-", calls["end"]),
        *(" numsnp=", calls["probes"].fillna(0).astype(int)),
        *(" length=", pd.Series(labels(codes, [f"{length:,}" for length in lengths]))),
        *(" state", pd.Series(_STATES.take(calls["cn"], mode="clip")), ",cn=", calls["cn"]),
        *(" ", pd.Series(labels(calls["sample"], names)), " startsnp=", first_probe, " endsnp=", last_probe),
    ]
    with open_output(path) as file:
        write_lines([*fields, pd.Series(labels(has_score, ["", " conf="])), calls["score"]], file, missing="")
    return renaming_notes(selection.samples["sample"], names)


def by_sample(selection: Selection) -> pd.DataFrame:
    return selection.calls.sort_values("sample", kind="stable", ignore_index=True)


def _end_probes(selection: Selection, calls: pd.DataFrame) -> list[pd.Series]:
    """The names of each call's first and last probe, or NA."""
    try:
        cohort = selection.result.cohort()
    except GpucnvError:  # The run had no signal, or its store has gone.
        return [pd.Series(same_label("NA", len(calls)))] * 2
    first, stop = cohort.row_ranges(calls.assign(chrom=cohort.spell(calls["chrom"])))
    ends = []
    for rows in (first, stop - 1):
        codes, needed = pd.factorize(np.where(stop > first, rows, 0), sort=True)
        names = pd.Series(read_rows(cohort.probe_names, needed).astype(object), dtype=str)
        names = names.str.replace(r'[\s"]', "_", regex=True).replace("", "NA")
        ends.append(pd.Series(np.where(stop > first, names.to_numpy(object)[codes], "NA"), dtype=str))
    return ends

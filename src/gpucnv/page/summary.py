"""What a run found and what needs attention, in the words of both the terminal and the report."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from gpucnv.store.samples import counted, examples

_REASONS = {"failed_sample": "in failed samples", "reference_variant": "at variants of the reference"}


def headline(record: Mapping[str, Any], n_loci: int) -> str:
    passed, marked = record["calls"]["passed"], record["calls"]["marked"]
    total = counted(sum(passed.values()) + sum(marked.values()), "call")
    kinds = [counted(passed["loss"], "loss", "losses"), counted(passed["gain"], "gain")]
    kinds += [f"{number:,} {_REASONS.get(why, f'marked {why}')}" for why, number in marked.items()]
    verb = "Read" if record["parameters"].get("calls") else "Found"
    return f"{verb} {total} at {counted(n_loci, 'locus', 'loci')}: {', '.join(kinds)}"


def doubts(record: Mapping[str, Any], samples: pd.DataFrame) -> Iterator[str]:
    for reason, names in samples["sample"][~samples["passed"]].groupby(samples["reason"]):
        yield f"{counted(len(names), 'sample')} failed QC ({reason}): {examples(names.tolist())}"
    checks = samples.get("sex_check", pd.Series(dtype=str)).replace("ok", None).dropna()
    for check, names in samples["sample"].groupby(checks):
        what = "contradicts the sheet's sex" if check == "mismatch" else f"suggests {check!s}"
        yield f"The signal {what} in {counted(len(names), 'sample')}: {examples(names.tolist())}"
    yield from record["notes"]


def size(probes: int | None, samples: int) -> str:
    return (
        f"{counted(probes, 'probe')} x {counted(samples, 'sample')}" if probes else counted(samples, "sample")
    )

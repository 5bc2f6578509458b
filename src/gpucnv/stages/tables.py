"""The tables of a result, with names in place of row numbers and no more digits than mean anything."""

import numpy as np
import pandas as pd

from gpucnv.formats.cells import significant
from gpucnv.formats.labels import labels, same_label
from gpucnv.genome.intervals import numbered_names
from gpucnv.methods.ends.refining import AMPLITUDES, REFINED
from gpucnv.store.findings import Findings

PLACE = ["chrom", "start", "end", "type"]
SAMPLE_COLUMNS = ["sample", "sex", "declared_sex", "noise", "waviness", "calls", "passed", "reason"]
_QC_MEASURES = ["lrr_sd", "dlrs", "raw_waviness", "corrected_waviness", "baf_drift", "missing"]
_SEX_LEVELS = ["x_level", "y_level"]
SAMPLE_COLUMNS += ["sex_check", *_QC_MEASURES, *_SEX_LEVELS]
_MEASURES = [*PLACE, "cn", "cell_fraction", "probes", "log2", "quality", "score"]


def tabulate_samples(sheet: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    """What was measured of each sample, then the sheet."""
    table = measured.assign(sample=sheet["sample"], reason=measured["reason"].where(measured["reason"] != ""))
    columns = [name for name in SAMPLE_COLUMNS if name in table]

    carried_over = sheet.drop(columns=["sample", "sex"])
    for name in carried_over.columns.intersection(SAMPLE_COLUMNS):
        free = name
        while free in carried_over:
            free = f"sheet_{free}"
        carried_over = carried_over.rename(columns={name: free})
    digits = {name: 4 for name in ("noise", "waviness", *_QC_MEASURES, *_SEX_LEVELS) if name in table}
    return _tidy(table[columns].join(carried_over), **digits)


def with_call_counts(samples: pd.DataFrame, calls: pd.DataFrame) -> pd.DataFrame:
    samples = samples.copy(deep=False)
    counts = np.bincount(calls["sample"].to_numpy(int), minlength=len(samples))
    samples.insert(SAMPLE_COLUMNS.index("calls"), "calls", counts)
    return samples


def tabulate_loci(loci: pd.DataFrame, statistics: pd.DataFrame) -> pd.DataFrame:
    """Loci with the same ends, which a file may give, are told apart by a number."""
    table = _tidy(loci[[*PLACE, "probes"]]).astype({"chrom": str, "type": str})
    table.insert(0, "locus", numbered_names(table))
    own = _tidy(loci.drop(columns=[*PLACE, "probes"]))
    return with_few_digits(table.join(statistics).join(own))


def tabulate_populations(populations: pd.DataFrame, loci: pd.DataFrame) -> pd.DataFrame:
    return with_few_digits(populations.assign(locus=labels(populations["locus"], loci["locus"])))


def tabulate_calls(findings: Findings, loci: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """Text is categorical, since there may be millions of calls."""
    calls, unused = findings.calls, findings.unused
    table = _tidy(calls.reindex(columns=_MEASURES), cell_fraction=2, log2=4, quality=1).astype(
        {"chrom": "category", "type": "category"}
    )
    table.insert(0, "sample", labels(calls["sample"], samples["sample"]))
    table["locus"] = labels(calls["locus"], loci["locus"])

    own = pd.Categorical(calls["filter"]) if "filter" in calls else same_label("", len(calls))
    reasons = [
        *(text or "PASS" for text in own.categories),
        *(f"failed_sample;{text}".strip(";") for text in own.categories),
    ]
    failed = ~samples["passed"].to_numpy(bool)[calls["sample"].to_numpy(int)]
    table["filter"] = labels(own.codes + failed * np.int16(len(own.categories)), reasons)
    table["inheritance"] = calls["inheritance"].array
    table = table.join(
        _tidy(calls.filter(list(REFINED))).round(dict.fromkeys(AMPLITUDES, 4) | {"log_bayes_factor": 2})
    )
    if unused is None or unused.empty:
        return table
    unused = _tidy(
        unused.reindex(columns=["sample", *_MEASURES, "filter"]), cell_fraction=2, log2=4, quality=1
    ).assign(locus=None, inheritance="unknown")
    for name in table.select_dtypes("category"):
        known = table[name].cat.categories.union(
            pd.Index(unused[name].dropna().unique(), dtype=str), sort=False
        )
        table[name], unused[name] = (
            each[name].astype("category").cat.set_categories(known) for each in (table, unused)
        )
    return pd.concat([table, unused], ignore_index=True)


def with_few_digits(table: pd.DataFrame) -> pd.DataFrame:
    """Rounding to decimal places would turn rare alleles and small p-values into zero."""
    return table.assign(
        **{name: significant(table[name].to_numpy(), 6) for name in table.select_dtypes(float).columns}
    )


def _tidy(table: pd.DataFrame, **decimals: int) -> pd.DataFrame:
    table = table.reset_index(drop=True)
    return table.assign(
        **{name: table[name].astype(float).round(places) for name, places in decimals.items()}
    )

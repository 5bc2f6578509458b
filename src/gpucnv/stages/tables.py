"""The three tables of a result, with names in place of row numbers and no more digits than mean anything."""

import numpy as np
import pandas as pd

PLACE = ["chrom", "start", "end", "type"]
SAMPLE_COLUMNS = ["sample", "sex", "declared_sex", "noise", "waviness", "calls", "passed", "reason"]


def tabulate_samples(sheet: pd.DataFrame, measured: pd.DataFrame, calls: pd.DataFrame | None) -> pd.DataFrame:
    """What was measured of each sample, then the sheet. Without `calls`, there is no column for them."""
    table = _tidy(measured, noise=4, waviness=4).assign(sample=sheet["sample"])
    table["reason"] = table["reason"].where(table["reason"] != "")
    if calls is not None:
        table["calls"] = np.bincount(calls["sample"].to_numpy(int), minlength=len(table))
    columns = [name for name in SAMPLE_COLUMNS if name in table]

    carried_over = sheet.drop(columns=["sample", "sex"])
    for name in carried_over.columns.intersection(SAMPLE_COLUMNS):
        free = name
        while free in carried_over:
            free = f"sheet_{free}"
        carried_over = carried_over.rename(columns={name: free})
    return table[columns].join(carried_over)


def tabulate_loci(loci: pd.DataFrame, statistics: pd.DataFrame) -> pd.DataFrame:
    table = _tidy(loci[[*PLACE, "probes"]]).astype({"chrom": str, "type": str})
    table.insert(0, "locus", table["chrom"].str.cat(table[["start", "end"]].astype(str), sep="_"))
    table = table.join(statistics)
    # Rounding to decimal places would turn rare alleles and small p-values into zero.
    for name in statistics.select_dtypes(float):
        table[name] = np.array([f"{share:.6g}" for share in table[name]], float)
    return table.join(loci.drop(columns=[*PLACE, "probes", "kind"]).reset_index(drop=True))


def tabulate_calls(calls: pd.DataFrame, loci: pd.DataFrame, samples: pd.DataFrame) -> pd.DataFrame:
    """Calls by sample, then in genome order."""
    calls = calls.sort_values("sample", kind="stable")
    carrier = samples[["sample", "passed"]].iloc[calls["sample"].to_numpy(int)]
    table = _tidy(calls[[*PLACE, "cn", "probes", "log2", "quality", "score"]], log2=4, quality=1, score=2)
    table.insert(0, "sample", carrier["sample"].array)
    table["locus"] = loci["locus"].reindex(calls["locus"]).array
    reasons = pd.Series(np.where(carrier["passed"], "", "failed_sample"), dtype=str)
    if "filter" in calls:
        reasons = reasons.str.cat(calls["filter"].tolist(), sep=";").str.strip(";")
    table["filter"] = reasons.replace("", "PASS")
    return table.astype({"chrom": str, "type": str})


def _tidy(table: pd.DataFrame, **decimals: int) -> pd.DataFrame:
    return table.reset_index(drop=True).astype(dict.fromkeys(decimals, float)).round(decimals)

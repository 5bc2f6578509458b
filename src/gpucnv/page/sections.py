"""The report's tables, each cut to a size that a browser takes, and saying so."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpucnv.population.roster import Roster

_LONGEST_TEXT = 100
_CALL = ["sample", "chrom", "start", "end", "type", "cn", "probes", "log2", "quality"]
_SAMPLE = ["sample", "passed", "reason", "sex", "declared_sex", "sex_check", "noise", "waviness", "missing"]
_SAMPLE += ["raw_waviness", "corrected_waviness", "calls"]


class Table(NamedTuple):
    """The first `rows` of `total`, as JSON holds them."""

    columns: list[str]
    rows: list[list[Any]]
    total: int

    @classmethod
    def of(cls, table: pd.DataFrame, most: int, total: int | None = None) -> "Table":
        rows = json.loads(table[:most].to_json(orient="values", double_precision=12))
        rows = [[shortened(cell) for cell in row] for row in rows]
        return cls([shortened(str(name)) for name in table], rows, len(table) if total is None else total)


def shortened(cell: Any, most: int = _LONGEST_TEXT) -> Any:
    if isinstance(cell, float):
        return float(f"{cell:.3g}") if cell % 1 else cell
    return cell[: most - 1] + "…" if isinstance(cell, str) and len(cell) > most else cell


def by_interest(loci: pd.DataFrame) -> pd.DataFrame:
    """The commonest and the longest in turn."""
    merits = pd.DataFrame({"carriers": loci["carriers"], "length": loci["end"] - loci["start"]})
    return loci.iloc[np.argsort(merits.rank(method="first", ascending=False).min(axis=1), kind="stable")]


def sample_table(samples: pd.DataFrame, most: int) -> Table:
    """Those that need attention come first, but leave half of the room to the others."""
    table = samples.filter(_SAMPLE).dropna(axis=1, how="all")
    sex_check = samples.get("sex_check", pd.Series("ok", samples.index)).fillna("ok")
    is_odd = ~samples["passed"] | (sex_check != "ok")
    odd = table[is_odd]
    room = max(most // 2, most - (~is_odd).sum())
    return Table.of(pd.concat([odd[:room], table[~is_odd]]), most, len(table))


def calls_at(calls: pd.DataFrame, loci: pd.DataFrame, most: int) -> Table:
    """The first few of each of these loci."""
    own = calls[calls["locus"].isin(loci["locus"])].groupby("locus", observed=True).head(most)
    row = loci.index[pd.Index(loci["locus"]).get_indexer(pd.Index(own["locus"].astype(str)))]
    table = own[[*_CALL, "filter", "inheritance"]].drop(columns=["chrom", "type"]).assign(row=row)
    return Table.of(table, len(table))


def long_events(calls: pd.DataFrame, most: int) -> Table:
    long = calls[calls["cell_fraction"].notna()]
    return Table.of(long[[*_CALL, "cell_fraction"]].iloc[np.argsort(long["start"] - long["end"])], most)


def family_checks(calls: pd.DataFrame, loci: pd.DataFrame, roster: Roster, most: int) -> dict[str, Any]:
    trios, names = roster.pedigree.trios, roster.table["sample"].to_numpy(object)
    children = pd.DataFrame(names[trios], columns=["child", "father", "mother"])
    theirs = calls[calls["sample"].isin(children["child"]) & (calls["filter"] == "PASS")]
    verdicts = {name: theirs[theirs["inheritance"] == name] for name in ("inherited", "de_novo")}
    for name, some in {"calls": theirs, **verdicts}.items():
        counts = some["sample"].astype(object).value_counts()
        children[name] = counts.reindex(children["child"], fill_value=0).to_numpy(int)
    children["inherited_share"] = children["inherited"] / children["calls"].where(children["calls"] > 0)
    return {
        "trios": Table.of(children.sort_values("inherited_share", kind="stable"), most),
        "de_novo": Table.of(verdicts["de_novo"][_CALL], most),
        "calls": len(theirs),
        "inherited": int(children["inherited"].sum()),
        "mendel_errors": int(loci["mendel_errors"].sum()),
        "repeats": len(roster.pedigree.repeats),
        "repeat_agreement": float(loci["repeat_agreement"].astype(float).mean()),
    }

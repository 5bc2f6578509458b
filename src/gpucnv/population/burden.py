"""How much copy-number variation each person carries."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.population.frequency import share
from gpucnv.store.arrays import spans
from gpucnv.store.threads import on_cores

MEASURES = ["calls", "losses", "gains", "lost_mb", "gained_mb", "rare_calls", "rare_mb"]
_RARE, _AT_ONCE = 0.01, 1 << 18


def count_burden(
    calls: pd.DataFrame, loci: pd.DataFrame, samples: pd.Series, left_out: list[str]
) -> pd.DataFrame:
    """`MEASURES` for each sample, of its calls that pass and are not on the chromosomes `left_out`.

    The text of `calls` is categorical.
    """
    codes = {
        name: calls[name].cat.codes.to_numpy() for name in ("sample", "chrom", "type", "locus", "filter")
    }
    names = {name: calls[name].cat.categories for name in codes}
    # One carrier is as rare as a variant can be, however small the cohort.
    common = loci["locus"][(share(loci["carriers"], loci["called"]) > _RARE) & (loci["carriers"] > 1)]
    # What each value adds to a call's class, of which those from 4 up do not count.
    classes = {
        "type": 2 * (names["type"] == "gain"),
        "locus": np.append(~names["locus"].isin(common), True),
        "chrom": 4 * names["chrom"].isin(left_out),
        "filter": 4 * (names["filter"] != "PASS"),
    }
    start, end, n = calls["start"].to_numpy(), calls["end"].to_numpy(), len(names["sample"])

    def count(rows: slice) -> NDArray:
        kind = np.minimum(
            sum(values.astype(np.int8).take(codes[name][rows]) for name, values in classes.items()), 4
        )
        cell = codes["sample"][rows] * np.int64(5) + kind
        return np.stack(
            [np.bincount(cell, weight, 5 * n) for weight in (None, (end[rows] - start[rows]) / 1e6)]
        )

    sums = sum(on_cores(count, spans(len(calls), max(_AT_ONCE, 4 * n))), np.zeros((2, 5 * n)))
    number, size = sums.reshape(2, n, 5)[..., :4].reshape(2, n, 2, 2)
    parts = [
        number.sum(axis=(1, 2)),
        *number.sum(axis=2).T,
        *size.sum(axis=2).T,
        number[..., 1].sum(axis=1),
        size[..., 1].sum(axis=1),
    ]
    table = pd.DataFrame(dict(zip(MEASURES, parts, strict=True)), names["sample"]).reindex(
        samples, fill_value=0
    )
    return table.astype({name: int for name in MEASURES if not name.endswith("mb")})

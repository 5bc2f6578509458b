"""What a sample's calls mean for each other: some are one CNV, and others bound its ends."""

import numpy as np
import pandas as pd

from gpucnv.genome.intervals import overlapping_rows
from gpucnv.methods.ends.surroundings import FURTHEST_REACH, within_chromosomes
from gpucnv.methods.steps import ENDS, ends_of
from gpucnv.store.layout import Layout

_ALIKE = ["sample", "direction", "cn", "floor"]


def name_events(calls: pd.DataFrame, layout: Layout) -> pd.Series:
    """For each call, the label of the first among those of its sample and copy number that touch."""
    calls = within_chromosomes(calls, layout).sort_values([*_ALIKE, *ENDS], kind="stable")
    reached = calls.groupby(_ALIKE)["stop"].cummax().groupby([calls[name] for name in _ALIKE]).shift()
    return calls.index.to_series().groupby((~(calls["first"] <= reached)).cumsum()).transform("first")


def as_events(calls: pd.DataFrame, names: pd.Series, layout: Layout) -> pd.DataFrame:
    """A row for each name, in genome order. An end may move up to the sample's next event, and no further."""
    rules = {"sample": "first", "direction": "first", "cn": "first", "first": "min", "stop": "max"}
    events = within_chromosomes(calls.groupby(names).agg(rules).sort_values("first", kind="stable"), layout)
    ends, sample = ends_of(events), events["sample"].to_numpy()
    floor, ceiling = (events[name].to_numpy(copy=True) for name in ("floor", "ceiling"))
    one, other = overlapping_rows(ends + np.array([-1, 1]) * FURTHEST_REACH, ends, sample, sample)
    before, after = (ends[other] < ends[one]).all(axis=1), (ends[other] > ends[one]).all(axis=1)
    np.maximum.at(floor, one[before], np.minimum(ends[other, 1], ends[one, 0])[before])
    np.minimum.at(ceiling, one[after], np.maximum(ends[other, 0], ends[one, 1])[after])
    return events.assign(floor=floor, ceiling=ceiling)

"""The paper's regions and its two tables."""

import numpy as np
import pandas as pd

from gpucnv.methods.cnvmix.signs import COMPLEX, MISSING, signs_by_block
from gpucnv.methods.steps import Study
from gpucnv.store.arrays import read_array
from gpucnv.store.blocks import Outputs

# The paper's code for a sample at a complex clone.
_COMPLEX_CODE = 2
_STATISTICS = ["bic", "bic_gain", "range", "largest", "sd", "spread", "modal_mean"]


def overlapping_clones(clones: pd.DataFrame, study: Study) -> pd.DataFrame:
    """The paper's regions: flagged clones that overlap."""
    placed = _placed(clones, study)
    placed["region"] = study.correction.layout.region(placed["first"].to_numpy())
    reached = (
        placed.groupby(["contig", "region"])["end"]
        .cummax()
        .groupby([placed["contig"], placed["region"]])
        .shift()
    )
    return placed.groupby((~(placed["start"] < reached)).cumsum()).agg({"first": "min", "stop": "max"})


def clone_table(clones: pd.DataFrame, cells: pd.DataFrame, study: Study) -> pd.DataFrame:
    counted = cells[study.correction.passed[cells["sample"]]]
    losses, gains = (
        np.bincount(counted["clone"][counted["sign"] == way], minlength=len(clones)) for way in (-1, 1)
    )
    return _named(clones, study).assign(
        rule=clones["rule"],
        complex=clones["rule"] == COMPLEX,
        components=clones["components"],
        variances=np.where(clones["pooled"], "equal", "free"),
        **clones[_STATISTICS].astype(float).round(4),
        losses=losses,
        gains=gains,
    )


def paper_matrix(clones: pd.DataFrame, cells: pd.DataFrame, fitted: Outputs, study: Study) -> pd.DataFrame:
    codes, missing = (np.zeros((study.cohort.n_samples, len(clones)), kind) for kind in (np.int8, bool))
    codes[cells["sample"], cells["clone"]] = cells["sign"]
    codes[:, clones["rule"] == COMPLEX] = _COMPLEX_CODE
    for some, signs in signs_by_block(clones, fitted):
        missing[:, some] = signs.T == MISSING
    columns = map(pd.arrays.IntegerArray, codes, missing)
    place = _named(clones, study)
    matrix = pd.DataFrame(dict(zip(study.cohort.samples["sample"], columns, strict=True)))
    while place.columns.intersection(matrix.columns).size:  # A sample may be named "start".
        place = place.add_prefix("clone_")
    return pd.concat([place, matrix], axis=1)


def _named(clones: pd.DataFrame, study: Study) -> pd.DataFrame:
    place = _placed(clones, study)[["chrom", "start", "end"]].astype({"chrom": str})
    names = pd.Series(
        read_array(study.cohort.probe_names, clones["row"].to_numpy()).astype(object), dtype=str
    )
    place.insert(0, "probe", names.where(names != ""))
    return place


def _placed(clones: pd.DataFrame, study: Study) -> pd.DataFrame:
    return study.cohort.locate(pd.DataFrame({"first": clones["row"], "stop": clones["row"] + 1}))

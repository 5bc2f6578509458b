"""Naming the genes, or known CNVs, at each locus."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gpucnv.formats.bed import list_intervals, on_ruler
from gpucnv.formats.headings import sample_of_file
from gpucnv.genome.intervals import overlapping_pairs, place_names
from gpucnv.store.rulers import Ruler


class Annotation(NamedTuple):
    """A file's ``chrom start end name``."""

    path: Path
    features: pd.DataFrame


def read_annotations(paths: Iterable[Path], one_based: bool) -> list[Annotation]:
    return [Annotation(path, list_intervals(path, one_based)) for path in paths]


def spell_annotations(annotations: list[Annotation], ruler: Ruler) -> list[Annotation]:
    return [Annotation(path, on_ruler(features, ruler, path)) for path, features in annotations]


def annotate(loci: pd.DataFrame, annotations: Iterable[Annotation]) -> pd.DataFrame:
    """Add a column named after each file, of the features that overlap each locus, in genome order."""
    for path, features in annotations:
        features = features.sort_values(["start", "end"], kind="stable", ignore_index=True)
        places = [table[name].to_numpy() for table in (loci, features) for name in ("chrom", "start", "end")]
        locus, feature = overlapping_pairs(*places)
        found = (
            features.iloc[feature].reindex(columns=["chrom", "start", "end", "name"]).reset_index(drop=True)
        )
        names = found["name"].astype("string").fillna(place_names(found).astype("string"))
        pairs = pd.DataFrame({"locus": locus, "name": names}).drop_duplicates()
        column = re.sub(r"(?i)\.(gtf|gff3?)$", "", sample_of_file(path))
        while column in loci:
            column = f"annotated_{column}"
        loci = loci.assign(**{column: pairs.groupby("locus")["name"].agg(",".join).astype("string")})
    return loci

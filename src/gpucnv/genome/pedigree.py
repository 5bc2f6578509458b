"""Which samples stand for people, and how those people are related."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class Pedigree:
    """Row numbers of samples.

    Attributes
    ----------
    people
        One sample for each individual who passed QC.
    unrelated
        The people who have no parent among `people`, with one of each set of siblings.
    trios
        (trios, 3) child, father and mother, all among `people`.
    """

    people: NDArray[np.intp]
    unrelated: NDArray[np.intp]
    trios: NDArray[np.intp]


def find_pedigree(samples: pd.DataFrame) -> Pedigree:
    """Read relationships from ``sample noise passed`` and any of ``individual father mother``.

    Wherever one of several samples must be chosen, it is the least noisy.
    """
    table = samples.reset_index(drop=True)
    relations = table.reindex(columns=["individual", "father", "mother"]).astype("string")
    individual = relations["individual"].fillna(table["sample"].astype("string"))
    # Parents given for one scan hold for that individual's other scans too.
    parents = relations[["father", "mother"]].replace("0", pd.NA).groupby(individual).transform("first")

    best_first = table[table["passed"]].sort_values(["noise", "sample"]).index
    chosen = individual.loc[best_first].drop_duplicates()
    people = chosen.index.to_numpy(np.intp)
    parents = parents.loc[people]
    father, mother = (pd.Index(chosen).get_indexer(pd.Index(parents[role])) for role in parents)

    founders = parents[(father < 0) & (mother < 0)]
    same_father, same_mother = (parent.notna() & parent.duplicated() for _, parent in founders.items())
    complete = (father >= 0) & (mother >= 0)
    return Pedigree(
        people=np.sort(people),
        unrelated=np.sort(founders.index[~(same_father | same_mother)].to_numpy(np.intp)),
        trios=np.column_stack([people, people[father], people[mother]])[complete],
    )

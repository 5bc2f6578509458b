"""Which samples stand for people, and how those people are related."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.genome.ploidy import KINDS, Kind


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
    repeats
        (pairs, 2) a sample among `people`, and another of that individual that passed QC.
    parents
        (samples, 2) the father and mother of every sample, among `people`; or -1.
    """

    people: NDArray[np.intp]
    unrelated: NDArray[np.intp]
    trios: NDArray[np.intp]
    repeats: NDArray[np.intp]
    parents: NDArray[np.intp]


def find_pedigree(samples: pd.DataFrame) -> Pedigree:
    """Read relationships from ``sample noise passed`` and any of ``individual father mother``.

    Wherever one of several samples must be chosen, it is the least noisy.
    """
    table = samples.reset_index(drop=True)
    individual, named = _relations(table)
    best_first = table[table["passed"]].sort_values(["noise", "sample"]).index.to_numpy(np.intp)
    people = best_first[~pd.Index(individual[best_first]).duplicated()]
    # The last entry stands for a parent who is not named.
    scan = np.full(len(table) * 3 + 1, -1)
    scan[individual[people]] = people
    parents, best = scan[named], scan[individual[best_first]]

    founders = people[(parents[people] < 0).all(axis=1)]
    siblings = [(parent >= 0) & pd.Index(parent).duplicated() for parent in named[founders].T]
    children = people[(parents[people] >= 0).all(axis=1)]
    return Pedigree(
        people=np.sort(people),
        unrelated=np.sort(founders[~np.any(siblings, axis=0)]),
        trios=np.column_stack([children, parents[children]]),
        repeats=np.column_stack([best, best_first])[best != best_first],
        parents=parents,
    )


def find_families(samples: pd.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The row of the first sample in each one's family, and the (samples, 2) rows of its parents or -1."""
    individual, named = _relations(samples)
    family = np.full(len(samples) * 3 + 1, len(samples))
    np.minimum.at(family, individual, np.arange(len(samples)))
    child, parent = np.nonzero(named >= 0)
    links = individual[child], named[child, parent]
    while (family[links[0]] != family[links[1]]).any():
        first = np.minimum(family[links[0]], family[links[1]])
        for side in links:
            np.minimum.at(family, side, first)
    return family[individual], find_pedigree(samples.assign(passed=True)).parents


def givers(kind: NDArray[np.integer], ploidy: NDArray[np.int8]) -> NDArray[np.bool_]:
    """(…, 2) whether the father and the mother give a chromosome of this kind to a child of this ploidy."""
    haploid, on_y = ploidy == 1, kind == KINDS.index(Kind.Y)
    return np.stack([(ploidy == 2) | haploid & on_y, (ploidy == 2) | haploid & ~on_y], axis=-1)


def find_cycle(sheet: pd.DataFrame) -> list[str]:
    """Some people of whom each is a child of the next, and the last of the first. Usually there are none."""
    individual, named = _relations(sheet)
    parents = np.full((len(sheet) * 3 + 1, 2), -1)
    parents[individual] = named
    # Whoever is left when founders are taken away, again and again, has a parent who is left too.
    left, before = parents.max(axis=1) >= 0, -1
    while before != (before := left.sum()):
        left &= left[parents].any(axis=1)
    if not left.any():
        return []
    path: dict[int, int] = {}
    person = int(left.argmax())
    while person not in path:
        path[person], person = len(path), int(parents[person, left[parents[person]].argmax()])
    names = dict(zip(individual, _individuals(sheet), strict=True))
    return [names[each] for each in list(path)[path[person] :]]


def _individuals(sheet: pd.DataFrame) -> pd.Series:
    names = sheet["sample"].astype("string")
    return sheet["individual"].astype("string").fillna(names) if "individual" in sheet else names


def _relations(sheet: pd.DataFrame) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A number for each sample's individual, and for its (samples, 2) parents, or -1."""
    given = sheet.reindex(columns=["father", "mother"]).astype("string").replace("0", pd.NA)
    codes = pd.factorize(pd.concat([_individuals(sheet), given["father"], given["mother"]]))[0].reshape(3, -1)
    # Parents given for one scan hold for that individual's other scans too.
    known = np.full((len(sheet), 2), -1)
    np.maximum.at(known, codes[0], codes[1:].T)
    return codes[0], known[codes[0]]

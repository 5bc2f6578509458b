"""Two sets of CNVs against each other, by region and by genotype."""

import numpy as np
import pandas as pd

from gpucnv.genome.ploidy import KINDS, Kind
from gpucnv.population.call_sets import CallSet, rows_of
from gpucnv.population.concordance import find_concordance
from gpucnv.population.frequency import jeffreys_interval, share
from gpucnv.store.rulers import Ruler

Counts = dict[str, tuple[int, int]]


def with_intervals(counts: Counts) -> pd.DataFrame:
    part, whole = np.array(list(counts.values()), int).T
    low, high = jeffreys_interval(part, whole)
    table = {"value": share(part, whole), "low": low, "high": high, "count": part, "of": whole}
    return pd.DataFrame(table, pd.Index(list(counts), name="measure"))


def shared_samples(ours: CallSet, truth: CallSet) -> pd.Index:
    """A list of calls has nothing to say of whoever has no CNV, so it is taken to have tested them."""
    return truth.samples.intersection(ours.samples) if ours.complete else truth.samples


def count_regions(ours: CallSet, truth: CallSet) -> Counts:
    concordant, reciprocal, found = find_concordance(ours.loci, truth.variants, [])
    carried = ours.carried[ours.carried["sample"].isin(shared_samples(ours, truth))]
    masks = {
        "discordance": ~concordant,
        "reciprocal": reciprocal,
        "region_recall": found,
        "carrier_discordance": ~find_concordance(carried, truth.carried, ["sample"]).concordant,
    }
    return {name: (int(mask.sum()), len(mask)) for name, mask in masks.items()}


def count_genotypes(ours: CallSet, truth: CallSet, ruler: Ruler, overlap: float) -> Counts:
    """At the truth's autosomal loci that have a probe, wherever neither genotype is missing."""
    loci, samples = rows_of(truth.loci, ruler), shared_samples(ours, truth)
    loci = loci[loci[:, 1] > loci[:, 0]]
    places = ruler.locate(pd.DataFrame(loci, columns=["first", "stop"]))
    loci = loci[ruler.kinds(places) == KINDS.index(Kind.AUTOSOME)]

    def by_cell(side: CallSet) -> pd.DataFrame:
        cells = side.genotypes_at(loci, ruler, overlap)
        column = samples.get_indexer(pd.Index(cells["sample"]))
        cell = cells["locus"].to_numpy(int) * len(samples) + column
        return cells[["direction", "cn"]].set_axis(cell)[column >= 0]

    both = by_cell(ours).join(by_cell(truth).add_suffix("_true"), how="outer")
    typed = both[(both["direction"] != 0) & (both["direction_true"] != 0)]
    plain = len(loci) * len(samples) - len(both)
    carrier, same_way = typed["direction_true"].notna(), typed["direction"] == typed["direction_true"]
    same = same_way & ~((typed["cn"] - typed["cn_true"]).abs() > 0)
    return {
        "genotype_concordance": (plain + same.sum(), plain + len(typed)),
        "nonreference_concordance": (same.sum(), len(typed)),
        "sensitivity": (same_way.sum(), carrier.sum()),
        "specificity": (plain, plain + (~carrier).sum()),
    }


def tabulate_regions(sides: dict[str, CallSet], reference: CallSet | None) -> pd.DataFrame:
    """Teo's table: each of two sets' regions, split by whether they are concordant with the other's."""
    rows = []
    for (name, side), other in zip(sides.items(), reversed(sides.values()), strict=True):
        shared = find_concordance(side.loci, other.loci, []).concordant
        discordant = np.full(len(shared), np.nan)
        if reference is not None:
            discordant = ~find_concordance(side.loci, reference.variants, []).concordant
        frequency = side.frequencies()
        for label, chosen in (("shared", shared), ("own", ~shared)):
            row = {
                "set": name,
                "part": label,
                "regions": chosen.sum(),
                "carrier_frequency": frequency[chosen].mean(),
                "median_score": side.calls["score"][np.append(chosen, False)[side.call_loci]].median(),
                "discordance": share(discordant[chosen].sum(), chosen.sum()),
            }
            rows.append(row)
    return pd.DataFrame(rows)

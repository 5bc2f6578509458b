"""One row of a sweep over thresholds: what the regions are like, and how well they behave."""

import numpy as np
import pandas as pd

from gpucnv.genome.departures import Departures
from gpucnv.methods.overlap import Overlap
from gpucnv.methods.steps import Called
from gpucnv.population.concordance import find_concordance
from gpucnv.population.frequency import diploid_genotypes, frequencies, name_alleles, share
from gpucnv.population.hardy_weinberg import exact_test
from gpucnv.population.roster import Roster
from gpucnv.store.rulers import Ruler

_FAILING_P = 0.01


def describe_regions(
    called: Called, ruler: Ruler, roster: Roster, truth: pd.DataFrame | None
) -> dict[str, float]:
    assert called.loci is not None
    loci, unrelated = ruler.locate(called.loci), roster.pedigree.unrelated
    genotypes = Departures.of_cells(Overlap().carriers(called), ruler.kinds(loci), roster.ploidy)
    people = genotypes.among(unrelated)
    allele = name_alleles(people, np.full(len(loci), "mixed"), others=0)
    common = frequencies(people, allele, 0 * unrelated)

    controls = unrelated[roster.controls[unrelated]]
    p = exact_test(diploid_genotypes(genotypes.among(controls), allele, roster.populations[0][controls]))
    tested, size = np.isfinite(p).any(axis=1).sum(), loci["end"] - loci["start"]
    row = {
        "regions": loci["region"].nunique() if "region" in loci else len(loci),
        "loci": len(loci),
        "mean_bp": size.mean(),
        "median_bp": size.median(),
        "carrier_frequency": common["carrier_frequency"].mean(),
        "minor_allele_frequency": (0.5 - (common["allele_frequency"] - 0.5).abs()).mean(),
        "hwe_tested": tested,
        "hwe_failed": share((p < _FAILING_P).any(axis=1).sum(), tested),
    }
    if truth is not None:
        concordant, reciprocal, found = find_concordance(loci, truth, [])
        masks = {"discordance": ~concordant, "reciprocal": reciprocal, "recall": found}
        row |= {name: share(mask.sum(), len(mask)) for name, mask in masks.items()}
    return row

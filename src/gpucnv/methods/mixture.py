"""Genotypes from a mixture of copy numbers at each locus."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from gpucnv.methods.alleles import with_alleles
from gpucnv.methods.cohort_waves import with_offsets
from gpucnv.methods.joint.given import genotype_given
from gpucnv.methods.overlap import covering
from gpucnv.methods.steps import Called, Genotyped, Genotyper, Study, ends_of
from gpucnv.population.roster import Roster


@dataclass(frozen=True, kw_only=True)
class Mixture(Genotyper):
    """Fit a mixture of copy numbers to all samples at each locus, whoever was called there."""

    name: ClassVar[str] = "mixture"

    def genotype(self, called: Called, study: Study, roster: Roster) -> Genotyped:
        if called.genotyped:
            return called.genotyped
        assert called.loci is not None
        pairs = pd.concat(covering(called, 0))
        calls = called.calls.iloc[pairs["call"]].assign(at=pairs["at"].to_numpy())
        elsewhere = calls[(calls["locus"] != calls["at"]) & (calls["direction"] != 0)]
        return genotype_given(ends_of(called.loci), elsewhere, with_alleles(with_offsets(study)))

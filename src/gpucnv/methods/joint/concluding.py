"""From the possible calls to the caller's answer."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.methods.call_counts import count_calls, most_calls
from gpucnv.methods.joint.assembly import assemble, gather
from gpucnv.methods.joint.scanning import Scanner
from gpucnv.methods.mosaics import Mosaics, without_overcounts
from gpucnv.methods.steps import ENDS, Called, Genotyped, Study
from gpucnv.store.blocks import Outputs, Step
from gpucnv.store.findings import PHRED
from gpucnv.store.memory import require
from gpucnv.store.model import KnownLoci, Model

_CARRIER_BYTES = 750

# From possible calls to the verdicts on them, and the log density of variants that was assumed.
Select = Callable[[pd.DataFrame], tuple[pd.DataFrame, NDArray]]


def conclude(
    study: Study,
    loci: pd.DataFrame,
    carriers: pd.DataFrame,
    select: Select,
    genotyped: Outputs,
    genotyping: Step,
    model: Model,
    penalty: float,
) -> Called:
    """A sample with too many calls, once its long events are whole, shapes no locus."""
    assert model.platform
    require(len(carriers) * _CARRIER_BYTES, f"{len(carriers):,} possible calls")
    carriers = without_overcounts(carriers, study, model.platform)
    passed, (decided, density) = study.correction.passed, select(carriers)
    mosaics = Mosaics.find(decided[decided["kept"]], study, model.platform)
    counts = count_calls(mosaics.without_pieces(decided[decided["kept"]]), len(passed))
    overcalled = passed & (counts > most_calls(counts, passed, study.most_calls))
    if overcalled.any():
        decided, density = select(
            carriers.assign(passed=carriers["passed"] & ~overcalled[carriers["sample"]])
        )

    pieces = mosaics.mosaic_pieces(decided) & decided["kept"]
    step = study.runner.step("Assembling", genotyping, overcalled)
    decided = decided.assign(kept=decided["kept"] & ~pieces)
    scanner = Scanner(study.correction, model.platform)
    calls, chosen, genotypes = assemble(study, scanner, loci, decided, genotyped, step)
    known = _known_loci(chosen, loci, decided, genotyped, density, penalty, int(passed.sum()))
    model = replace(model, mixtures=known.mixtures, loci=known)
    calls = mosaics.added_to(calls, decided[pieces])
    return Called(calls, model, chosen[[*ENDS, "type"]], Genotyped(*genotypes, model), first_counts=counts)


def _known_loci(
    chosen: pd.DataFrame,
    candidates: pd.DataFrame,
    decided: pd.DataFrame,
    genotyped: Outputs,
    density: NDArray,
    penalty: float,
    fitted: int,
) -> KnownLoci:
    """A variant is as sure as the surest of its calls."""
    columns = [*ENDS, "window_first", "window_stop", "margin", "frequency"]
    table = candidates[columns].iloc[chosen["candidate"]].reset_index(drop=True)
    calls = decided[decided["kept"] & decided["passed"]]
    odds = calls["quality"] / PHRED + np.log(-np.expm1(-calls["quality"] / PHRED))
    for name, direction in (("loss_odds", -1), ("gain_odds", 1)):
        surest = odds[calls["direction"] == direction].groupby(calls["locus"]).max()
        table[name] = surest.reindex(chosen["candidate"]).to_numpy(float)
    table["carriers"] = calls.groupby("locus").size().reindex(chosen["candidate"], fill_value=0).to_numpy()
    arrays = (gather(genotyped, name, chosen) for name in ("mixtures", "inside", "coefficients", "noise"))
    return KnownLoci(table, *arrays, density, penalty, fitted)  # type: ignore[call-arg,arg-type]

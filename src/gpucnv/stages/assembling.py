"""Putting the calls, loci and genotypes of any methods into genome coordinates."""

import numpy as np
import pandas as pd

from gpucnv.methods.steps import ENDS, Called, Genotyped, Study
from gpucnv.store.findings import Findings


def make_findings(called: Called, genotyped: Genotyped, study: Study) -> Findings:
    assert called.loci is not None
    calls = study.cohort.locate(called.calls).sort_values(["contig", "start", "end"], kind="stable")
    calls["type"] = np.where(calls["direction"] < 0, "loss", "gain")
    loci = study.cohort.locate(called.loci)
    loci["probes"] = loci["stop"] - loci["first"]
    loci["kind"] = study.correction.layout.kind(loci["first"].to_numpy(int))
    if "type" not in loci:
        loci["type"] = _types(calls[study.correction.passed[calls["sample"]]], len(loci))
    return Findings(
        calls, loci.drop(columns=[*ENDS, "contig"]), genotyped.copies, genotyped.quality, called.tables
    )


def _types(calls: pd.DataFrame, n_loci: int) -> np.ndarray:
    lost, gained = (
        np.isin(np.arange(n_loci), calls["locus"][calls["type"] == kind]) for kind in ("loss", "gain")
    )
    return np.select([lost == gained, lost], ["mixed", "loss"], "gain")

"""Each sample's quality, sex and baseline, which depend on one another."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls.listing import CallList
from gpucnv.genome.ploidy import xy_sex
from gpucnv.methods import QC, CohortWaves
from gpucnv.methods.call_counts import most_calls
from gpucnv.methods.reuse import Reuse
from gpucnv.methods.steps import Samples, Waves
from gpucnv.stages.quality import cohort_limits, failure_reasons, screen_samples, with_settings
from gpucnv.stages.sex import ZW_KARYOTYPES, judge_sexes, sex_signs
from gpucnv.stages.tables import SAMPLE_COLUMNS
from gpucnv.store.model import Norms
from gpucnv.store.reference import MOST_PEERS
from gpucnv.store.sketch import Sketch


@dataclass(frozen=True)
class Measured:
    """`table` has what ``samples.tsv`` says of each sample so far, and `norms` what it was judged by."""

    table: pd.DataFrame
    samples: Samples
    norms: Norms

    def with_call_counts(self, counts: NDArray[np.intp]) -> Self:
        """Fail the samples with too many calls."""
        passed = self.table["passed"].to_numpy()
        limit = most_calls(counts, self.samples.passed, self.norms.limits.get("calls"))
        over = passed & (counts > limit)
        table = self.table.assign(passed=passed & ~over, reason=self.table["reason"].mask(over, "many_calls"))
        return replace(
            self, table=table, norms=self.norms._replace(limits=self.norms.limits | {"calls": limit})
        )


def measure_samples(sketch: Sketch, chosen: Waves | Reuse, qc: QC) -> Measured:
    """Samples are judged against the cohort's fit whatever the `chosen` correction, so the same ones pass.

    If none does, all with signal shape the fit.
    """
    waves = chosen if isinstance(chosen, CohortWaves | Reuse) else CohortWaves()
    known = chosen.reference.norms if isinstance(chosen, Reuse) else None
    screen = screen_samples(sketch)
    measures = screen.measures.assign(noise=screen.measures["dlrs"], waviness=0.0)
    usable = measures["noise"].notna().to_numpy()
    if not usable.any():
        raise GpucnvError("No sample has any signal: none has two different values. Check the input.")
    declared, is_zw = sketch.cohort.samples["sex"], sketch.cohort.females_are_heterogametic
    signs = sex_signs(sketch, screen, usable, xy_sex(declared, is_zw))

    # Offsets that all samples share can hide a noisy sample, so it is judged again once they are gone.
    fitted = np.zeros_like(usable)
    for is_first in (True, False):
        usual = known.limits if known else cohort_limits(measures, screen, sketch)
        limits = with_settings(usual, qc)
        # A limit that was not taken from these samples' own noise waits for their correction.
        is_foreign = is_first and (known is not None or qc.noise is not None)
        reason = failure_reasons(
            measures, screen, limits | ({"noise": np.inf} if is_foreign else {}), sketch.main
        )
        passed = reason == ""
        earlier, fitted = fitted, passed if passed.any() else usable
        if not np.array_equal(earlier, fitted):
            sexes = judge_sexes(signs, fitted, known and known.sexes)
            baselines = waves.fit(sketch, fitted, usable, sexes["sex"].to_numpy(str))
            main = baselines[sketch.main]
            measures = measures.assign(noise=main.noise, waviness=main.waviness)

    sex = sexes["sex"].to_numpy(str)
    table = measures.assign(
        sex=xy_sex(sexes["sex"].where(sex != ""), is_zw),
        declared_sex=declared.array,
        sex_check=sexes["check"].replace(ZW_KARYOTYPES if is_zw else {}),
        x_level=signs["x"],
        y_level=signs["y"],
        passed=passed,
        reason=pd.Series(reason).where(~passed),
    )
    table.loc[~usable, ["waviness", "raw_waviness", "lrr_sd"]] = np.nan
    norms = Norms(limits, signs.assign(declared=sex)[fitted].iloc[:MOST_PEERS], sketch.depth_scale)
    return Measured(table, Samples(baselines, fitted, sex), norms)


def judge_by_sheet(sheet: pd.DataFrame, listed: CallList) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Without signal: the rest of the sheet, and what it and the calls say that an earlier run measured."""
    earlier = sheet.reindex(columns=["noise", "passed", "reason"]).astype("string")
    passed = ~earlier["passed"].str.lower().isin(["false", "no", "0", "fail", "failed"]).to_numpy(bool)
    if "filter" in listed.calls:
        reasons = listed.calls["filter"].cat
        marked = np.array(["failed_sample" in text for text in reasons.categories], bool)[reasons.codes]
        passed &= ~sheet["sample"].isin(listed.calls["sample"][marked].unique()).to_numpy()
    table = {
        "sex": sheet["sex"],
        "declared_sex": sheet["sex"],
        "noise": pd.to_numeric(earlier["noise"], errors="coerce").astype(float),
        "waviness": np.nan,
        "passed": passed,
        "reason": earlier["reason"].fillna("failed_earlier").astype(str).where(~passed),
    }
    taken = [name for name in SAMPLE_COLUMNS if name not in ("sample", "sex")] if "passed" in sheet else []
    return sheet.drop(columns=taken, errors="ignore"), pd.DataFrame(table)

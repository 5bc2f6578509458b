"""Each sample's quality, sex and baseline, which depend on one another."""

import numpy as np
import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls.listing import CallList
from gpucnv.methods import CohortWaves
from gpucnv.methods.steps import Samples, Waves
from gpucnv.stages.quality import failure_reasons, screen_samples
from gpucnv.stages.sex import infer_sex, sex_levels
from gpucnv.store.sketch import Sketch


def measure_samples(sketch: Sketch, chosen: Waves) -> tuple[pd.DataFrame, Samples]:
    """Samples are judged against the cohort's fit whatever the `chosen` correction, so the same ones pass.

    If none does, all with signal shape the fit.
    """
    waves = chosen if isinstance(chosen, CohortWaves) else CohortWaves()
    screen = screen_samples(sketch)
    noise = screen.noise
    usable = ~np.isnan(noise)
    if not usable.any():
        raise GpucnvError("No sample has any signal: none has two different values. Check the input.")
    declared = sketch.cohort.samples["sex"]
    x, y = (np.where(usable, level, np.nan) for level in sex_levels(sketch, screen.centre))

    # Offsets that all samples share can hide a noisy sample, so it is judged again once they are gone.
    fitted = np.zeros_like(usable)
    for _ in range(2):
        reason = failure_reasons(screen, noise, sketch.depth)
        passed = reason == ""
        earlier, fitted = fitted, passed if passed.any() else usable
        if not np.array_equal(earlier, fitted):
            sex = infer_sex(x, y, declared.fillna("").to_numpy(str), fitted)
            baselines = waves.fit(sketch, fitted, usable, sex)
            noise = baselines[sketch.main].noise

    table = {
        "sex": pd.Series(sex).where(sex != ""),
        "declared_sex": declared.array,
        "noise": noise,
        "waviness": np.where(usable, baselines[sketch.main].waviness, np.nan),
        "passed": passed,
        "reason": pd.Series(reason).where(~passed),
    }
    return pd.DataFrame(table), Samples(baselines, fitted, sex)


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
    taken = ["noise", "passed", "reason", "declared_sex", "waviness", "calls"] if "passed" in sheet else []
    return sheet.drop(columns=taken, errors="ignore"), pd.DataFrame(table)

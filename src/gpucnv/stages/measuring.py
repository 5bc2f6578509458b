"""Each sample's quality, sex and baseline, which depend on one another."""

import numpy as np
import pandas as pd

from gpucnv.errors import GpucnvError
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

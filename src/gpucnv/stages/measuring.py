"""Each sample's quality, sex and baseline, which depend on one another."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind
from gpucnv.methods import CohortWaves
from gpucnv.stages.quality import failure_reasons, screen_samples
from gpucnv.stages.sex import infer_sex
from gpucnv.store.model import Baseline
from gpucnv.store.sketch import Sketch


def measure_samples(
    sketch: Sketch, waves: CohortWaves
) -> tuple[pd.DataFrame, NDArray[np.bool_], dict[Kind, Baseline]]:
    """The table of samples, which of them shape the model, and the baselines."""
    screened = screen_samples(sketch)
    noise, missing = screened["roughness"].to_numpy(), screened["missing"].to_numpy()
    usable = ~np.isnan(noise)
    if not usable.any():
        raise GpucnvError("No sample has any signal: each is constant or all missing. Check the input.")

    # Offsets that all samples share can hide a noisy sample, so it is judged again once they are gone.
    fitted = np.zeros_like(usable)
    for _ in range(2):
        reason = failure_reasons(noise, missing, sketch.depth)
        passed = reason == ""
        if np.array_equal(passed if passed.any() else usable, fitted):
            break
        fitted = passed if passed.any() else usable
        sex = infer_sex(sketch, fitted)
        baselines = waves.fit(sketch, fitted, usable, sex)
        noise = baselines[sketch.main].noise

    table = {
        "sex": sex,
        "declared_sex": sketch.cohort.samples["sex"].array,
        "noise": noise,
        "waviness": np.where(usable, baselines[sketch.main].waviness, np.nan),
        "passed": passed,
        "reason": np.where(passed, None, reason),  # type: ignore[call-overload]
    }
    return pd.DataFrame(table), fitted, baselines

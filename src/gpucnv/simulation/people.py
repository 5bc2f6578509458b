"""The simulated samples: families, sexes, batches and failures."""

import numpy as np
import pandas as pd

# Each run of this many samples starts with a trio, in these places.
FAMILY_STRIDE = 8
FATHER, MOTHER, CHILD = 0, 1, 2

_BATCH_SIZE = 48
_BAD_SHARE = 0.05


def draw_samples(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """A sample sheet: `sample father mother sex batch bad`."""
    names = np.array([f"S{number:05d}" for number in range(1, count + 1)], dtype=object)
    child = children(count)
    father, mother = child - CHILD + FATHER, child - CHILD + MOTHER
    sex = rng.choice(["M", "F"], count)
    sex[father], sex[mother] = "M", "F"
    return pd.DataFrame(
        {
            "sample": names,
            "father": pd.Series(names[father], index=child, dtype="string").reindex(range(count)),
            "mother": pd.Series(names[mother], index=child, dtype="string").reindex(range(count)),
            "sex": sex,
            "batch": [f"plate{1 + place // _BATCH_SIZE}" for place in rng.permutation(count)],
            "bad": rng.permutation(count) < int(_BAD_SHARE * count),
        }
    )


def children(count: int) -> np.ndarray:
    return np.arange(CHILD, count, FAMILY_STRIDE)

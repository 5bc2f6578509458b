"""How many copies a sample is expected to have of each part of the genome."""

from enum import StrEnum

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


class Kind(StrEnum):
    """A part of the genome within which each sample's expected ploidy is constant."""

    AUTOSOME = "autosome"
    PAR = "PAR"
    X = "X"
    Y = "Y"
    MT = "MT"


KINDS = tuple(Kind)


def is_x_or_y(kinds: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which of these indices in `KINDS` have a ploidy that depends on sex."""
    return np.isin(kinds, [KINDS.index(Kind.X), KINDS.index(Kind.Y)])


def expected_ploidy(kind: Kind | str, sex: ArrayLike) -> NDArray[np.int8]:
    """Copies expected in each sample, given its sex: "M", "F" or anything else for unknown.

    Zero means that the sample is not called there: on MT, on a female's Y, and on X and Y
    when the sex is unknown.
    """
    sexes = np.asarray(sex, dtype=object)
    male, female = sexes == "M", sexes == "F"
    copies = {Kind.X: male + 2 * female, Kind.Y: male, Kind.MT: 0}.get(Kind(kind), 2)
    return np.broadcast_to(copies, sexes.shape).astype(np.int8)


def xy_sex(sex: pd.Series, females_are_heterogametic: bool) -> pd.Series:
    """With "M" for the sex that has one X or Z. Applied twice, it gives the sexes back."""
    return sex.replace({"M": "F", "F": "M"}) if females_are_heterogametic else sex


def ploidy_table(sex: pd.Series) -> NDArray[np.int8]:
    """(kinds, samples) copies expected, in the order of `KINDS`."""
    return np.array([expected_ploidy(kind, sex.to_numpy(object, na_value="")) for kind in KINDS])

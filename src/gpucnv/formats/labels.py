"""Columns of text as categoricals, which ten million calls need to fit in memory."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def labels(codes: ArrayLike, names: Iterable[str]) -> Any:
    """The names that these indices stand for; NA for -1."""
    return pd.Categorical.from_codes(np.asarray(codes, np.int32), pd.Index(names, dtype=str))  # type: ignore[call-overload]


def same_label(text: str, count: int) -> Any:
    return labels(np.zeros(count, np.int32), [text])


def relabelled(column: pd.Series, names: Iterable[str]) -> Any:
    """With these names for its categories, some of which may then be the same."""
    codes, distinct = pd.factorize(pd.Index(names, dtype=str))  # type: ignore[call-overload]
    return labels(codes.astype(np.int32)[column.cat.codes], distinct)

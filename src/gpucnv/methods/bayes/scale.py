"""The scale on which a CNV's probes scatter about as much as the baseline's, as the model assumes."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from gpucnv.kernels.scales import to_log2, to_working
from gpucnv.methods.bayes.model import EventModel

Model = TypeVar("Model", bound=EventModel)
# On arrays, zero copies lies anywhere from -1.5 to -6. Below the knee, values count by their logarithm.
_KNEE, _BEND, _LOWEST = -1.0, 0.25, -8.0


@dataclass(frozen=True)
class EvenScale:
    depth: bool
    robust: bool

    def of_working(self, values: NDArray) -> NDArray:
        if self.depth or not self.robust:
            return values
        values, low = values.copy(), values < _KNEE
        values[low] = _KNEE - _BEND * np.log1p((_KNEE - values[low]) / _BEND)
        return values

    def of_log2(self, log2: NDArray) -> NDArray:
        return self.of_working(to_working(log2, self.depth))

    def to_log2(self, values: NDArray) -> NDArray:
        if self.depth or not self.robust:
            return to_log2(values, self.depth)
        return np.where(
            values < _KNEE,
            _KNEE - np.minimum(_BEND * np.expm1((_KNEE - values.clip(min=_LOWEST)) / _BEND), _KNEE - _LOWEST),
            values,
        )

    def of_model(self, model: Model) -> Model:
        return replace(model, amplitudes=tuple(self.of_log2(np.array(model.amplitudes))))

"""One trait against many dosages: by least squares, or by Firth's logistic regression."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, stdtr

from gpucnv.kernels.association import RIDGE, FirthStep, firth_step, linear_sums, products
from gpucnv.population.rare_tails import Residuals
from gpucnv.store.blocks import in_batches

_MOST_STEPS, _CONVERGED, _NEAR_NULL = 50, 1e-4, 0.25
# A dosage of which the covariates leave less than this share is one of them.
_LEAST_FREE = 1e-4


class _Estimates(NamedTuple):
    """`z` is that of the score test, and `free` the share of the dosage's variance that is its own."""

    beta: NDArray
    se: NDArray
    p: NDArray
    z: NDArray
    free: NDArray


class Regression(ABC):
    """`covariates` is (people, terms) of full rank, the constant included. `values` suit one kernel call."""

    residuals: Residuals

    def __init__(self, covariates: NDArray, values: int) -> None:
        self.terms = np.linalg.qr(covariates)[0] * np.sqrt(len(covariates))
        self.batch = int(np.clip(values // len(covariates), 4, 1024))

    def test(self, dosage: NDArray, typed: NDArray[np.bool_]) -> pd.DataFrame:
        """``called carriers beta se model_p p`` for each row of (loci, people). Carriers have any but 0."""
        levels = _count_levels(dosage, typed)
        count, level = levels["count"], levels["level"]
        by_locus = levels.assign(square=count * level**2, total=count * level, carriers=count * (level != 0))
        sums = by_locus.groupby("locus").sum().reindex(range(len(dosage)), fill_value=0)
        called = sums["count"].to_numpy(int)
        spread = (sums["square"] - sums["total"] ** 2 / called.clip(1)).to_numpy()

        rows = np.flatnonzero((spread > 1e-6) & (called > self.terms.shape[1] + 1))
        fit = self._fit(dosage[rows], typed[rows], called[rows], spread[rows])
        table = pd.DataFrame(
            {"beta": fit.beta, "se": fit.se, "model_p": fit.p, "z": fit.z}, rows, dtype=float
        )
        table = table[fit.free > _LEAST_FREE].reindex(range(len(dosage)))
        p = np.maximum(table["model_p"], self.residuals.tail(table.pop("z").to_numpy(), levels))
        return pd.DataFrame({"called": called, "carriers": sums["carriers"].to_numpy(int), **table, "p": p})

    @abstractmethod
    def _fit(self, dosage: NDArray, typed: NDArray, called: NDArray, spread: NDArray) -> _Estimates: ...


class Linear(Regression):
    def __init__(self, trait: NDArray, covariates: NDArray, values: int) -> None:
        super().__init__(covariates, values)
        residual = trait - self.terms @ (trait @ self.terms) / len(trait)
        self.unit, self.residuals = residual.std(), Residuals(residual, 0)
        terms = np.column_stack([self.terms, residual / self.unit]).astype(np.float32)
        self.shared = jax.device_put((terms, products(terms)))

    def _fit(self, dosage: NDArray, typed: NDArray, called: NDArray, spread: NDArray) -> _Estimates:
        lost, with_terms, square = in_batches(linear_sums, self.batch, (dosage, typed), *self.shared)
        n, k = self.terms.shape
        gram = (n + RIDGE) * np.eye(k + 1) - lost
        # Take the covariates out of the trait, which is the last term, and out of the dosage.
        both = np.stack([gram[:, :k, k], with_terms[:, :k]], axis=2)
        explained = both.mT @ np.linalg.solve(gram[:, :k, :k], both)
        yy = gram[:, k, k] - explained[:, 0, 0]
        gy = with_terms[:, k] - explained[:, 0, 1]
        gg = square - explained[:, 1, 1]
        gg, freedom = gg.clip(1e-12), called - k - 1
        se = np.sqrt((yy - gy**2 / gg).clip(1e-12) / freedom / gg)
        p, z = 2 * stdtr(freedom, -np.abs(gy / gg / se)), gy * np.sqrt((freedom + 1) / (gg * yy.clip(1e-12)))
        return _Estimates(gy / gg * self.unit, se * self.unit, p, z, gg / spread)


class Firth(Regression):
    """Its p-value is that of the penalised likelihood ratio, as in logistf."""

    def __init__(self, case: NDArray, covariates: NDArray, values: int) -> None:
        super().__init__(covariates, values)
        terms, case = self.terms.astype(np.float32), case.astype(np.float32)
        self.start = np.zeros(terms.shape[1] + 1, np.float32)
        self.shared = jax.device_put((case, 0 * case, terms, products(terms)))
        nothing = np.zeros((1, len(case)), np.int8)
        self.start = self._fit_null(nothing, nothing == 0).coefficients[0]
        eta = self.terms @ self.start[:-1]
        usual = (case * eta - np.logaddexp(0, eta)).astype(np.float32)
        self.shared = self.shared[0], jax.device_put(usual), *self.shared[2:]
        risk = (1 + np.tanh(eta / 2)) / 2
        self.residuals, self.weight = Residuals(case - risk, 1), np.mean(risk * (1 - risk))

    def _fit(self, dosage: NDArray, typed: NDArray, called: NDArray, spread: NDArray) -> _Estimates:
        first = self._step(dosage, typed, np.tile(self.start, (len(dosage), 1)), null=False)
        # Everyone's fit without dosage is near each locus's own, unless who is missing depends on the trait.
        if len(far := np.flatnonzero(first.null_gain > _NEAR_NULL)):
            own = self._fit_null(dosage[far], typed[far]).coefficients
            _put(first, far, self._step(dosage[far], typed[far], own, null=False))
        last = self._converge(dosage, typed, first, null=False)
        ratio = (last.likelihood + last.gain - first.likelihood - first.null_gain).astype(float)
        p = np.where(last.gain < _CONVERGED, chdtrc(1, 2 * ratio.clip(0)), np.nan)
        free = 1 / (first.variance * spread * self.weight)
        return _Estimates(last.coefficients[:, -1], np.sqrt(np.abs(last.variance)), p, first.z, free / 100)

    def _step(self, dosage: NDArray, typed: NDArray, coefficients: NDArray, null: bool) -> FirthStep:
        return in_batches(firth_step, self.batch, (dosage, typed, coefficients), *self.shared, null)

    def _converge(self, dosage: NDArray, typed: NDArray, first: FirthStep, null: bool) -> FirthStep:
        """Only the loci that still move take a step."""
        last = jax.tree.map(np.copy, first)
        for _ in range(_MOST_STEPS):
            if not len(going := np.flatnonzero(last.gain >= _CONVERGED)):
                break
            _put(last, going, self._step(dosage[going], typed[going], last.coefficients[going], null))
        return last

    def _fit_null(self, dosage: NDArray, typed: NDArray) -> FirthStep:
        first = self._step(dosage, typed, np.tile(self.start, (len(dosage), 1)), null=True)
        return self._converge(dosage, typed, first, null=True)


def benjamini_hochberg(p: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least false discovery rate at which each test is a discovery. NaN is no test."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    q = np.full(len(p), np.nan)
    q[order] = np.minimum.accumulate((p[order] * len(order) / np.arange(1, len(order) + 1))[::-1])[::-1]
    return q


def _put(fits: FirthStep, loci: NDArray, new: FirthStep) -> None:
    for values, others in zip(fits, new, strict=True):
        values[loci] = others


def _count_levels(dosage: NDArray, typed: NDArray[np.bool_]) -> pd.DataFrame:
    """``locus level count``: how many typed people have each dosage."""
    if dosage.dtype != np.int8:
        cells = pd.DataFrame({"locus": np.nonzero(typed)[0], "level": dosage[typed].astype(float)})
        return cells.value_counts(sort=False).reset_index()
    levels = np.arange(int(dosage.min(initial=0)), int(dosage.max(initial=0)) + 1)
    # Counting bits is several times quicker than adding up booleans.
    known = np.packbits(typed, axis=1)
    has = (np.packbits(dosage == level, axis=1) & known for level in levels.tolist())
    counts = np.column_stack([np.bitwise_count(each).sum(axis=1, dtype=int) for each in has])
    locus, index = np.nonzero(counts)
    return pd.DataFrame({"locus": locus, "level": levels[index].astype(float), "count": counts[locus, index]})

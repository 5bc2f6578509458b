"""A sheet's columns of text as a trait and its covariates."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.cells import column_key, decimal_mark, is_missing, parse_number
from gpucnv.store.samples import examples

MOST_GROUPS, MOST_TERMS = 100, 200
_NEEDS = {"linear": "numbers", "logistic": "two values", "groups": f"at most {MOST_GROUPS} groups"}
TESTS = tuple(_NEEDS)

_CASES = {"case", "cases", "affected", "yes", "y", "true", "t", "patient", "disease", "diseased"}
_CONTROLS = {"control", "controls", "ctrl", "unaffected", "no", "n", "false", "healthy", "normal"}
_PLINK_TRAITS, _LABELS = {"phenotype", "pheno", "pheno1"}, {"batch", "population", "family", "fid"}


class Trait(NamedTuple):
    """`values` are numbers, or else indices of `groups`, of which a case's is 1. NaN is unknown."""

    name: str
    test: str
    values: NDArray[np.float64]
    groups: list[str]


def read_trait(column: pd.Series, test: str | None) -> Trait:
    """Two values are controls and cases, more are a measurement if they are numbers, and else groups."""
    if test not in (None, *TESTS):
        raise GpucnvError(f"test is {test!r}. Choose {', '.join(TESTS)}, or leave it out.")
    name, values = str(column.name), interpret(column)
    numeric, is_plinks = values.dtype == float, column_key(name) in _PLINK_TRAITS
    if numeric and (is_plinks or values.dropna().isin([-9, 0, 1, 2]).all()):
        # PLINK writes -9 for unknown, and 0 too where 1 and 2 are controls and cases.
        values = values.mask(values == -9)
        if is_plinks and set(values.dropna()) == {0, 1, 2}:
            values = values.mask(values == 0)
    found = sorted(values.dropna().unique(), key=lambda each: each if numeric else (_caseness(each), each))
    groups = [f"{each:g}" if numeric else each for each in found]
    if len(groups) < 2:
        seen = f"only the value {groups[0]}" if groups else "no values"
        raise GpucnvError(f"The trait {name} has {seen}. Choose another.")
    test = test or ("logistic" if len(groups) == 2 else "linear" if numeric else "groups")
    if test == "linear" and numeric:
        return Trait(name, test, values.to_numpy(float), [])
    if len(groups) > (MOST_GROUPS if test == "groups" else 2):
        seen = f"{len(groups):,} values: {examples(groups)}"
        raise GpucnvError(f"The {test} test needs {_NEEDS[test]}, but {name} has {seen}.")
    index = pd.Index(found).get_indexer(pd.Index(values))
    return Trait(name, test, np.where(index < 0, np.nan, index), groups)


def design_matrix(covariates: list[pd.Series], n: int) -> tuple[NDArray[np.float64], list[str]]:
    """The constant and the covariates of `n` people, text as indicators; and the names that add nothing."""
    basis, redundant = np.full((n, 1), n**-0.5), []
    for column in covariates:
        if column.dtype != float and basis.shape[1] + column.nunique() > MOST_TERMS:
            raise GpucnvError(
                f"The covariate {column.name} has {column.nunique():,} different values, and all covariates "
                f"together may have {MOST_TERMS}. Leave it out, or join some of its values."
            )
        width = basis.shape[1]
        terms = column.to_frame() if column.dtype == float else pd.get_dummies(column)
        for term in terms.to_numpy(float).T:
            term = term - term.mean()
            rest = term - basis @ (term @ basis)
            if np.linalg.norm(rest) > 1e-7 * np.linalg.norm(term) and np.ptp(term):
                basis = np.column_stack([basis, rest / np.linalg.norm(rest)])
        if basis.shape[1] == width:
            redundant.append(str(column.name))
    return basis, redundant


def _caseness(value: str) -> int:
    return (value.casefold() in _CASES) - (value.casefold() in _CONTROLS)


def interpret(column: pd.Series) -> pd.Series:
    """Floats, or text in which letter case does not count. A few words among numbers are mistakes."""
    if pd.api.types.is_float_dtype(column):
        return column.astype(float)
    text = column.astype("string").str.strip()
    is_label = column_key(str(column.name)) in _LABELS
    with suppress(ValueError):  # The usual case, and far quicker.
        values = pa.array(text, pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
        if not (is_label or np.isinf(values).any()):
            return pd.Series(values, column.index, name=column.name)
    cells = [cell for cell in text.dropna().unique() if not is_missing(cell)]
    decimal, numbers, problems = decimal_mark(cells[:5000]), {}, []
    for cell in cells:
        try:
            numbers[cell] = parse_number(cell, decimal)
        except ValueError as error:
            problems.append(f"'{cell}' in column '{column.name}' {error}.")
    if not is_label:
        if not problems and np.isfinite(list(numbers.values())).all():
            return text.map(numbers).astype(float)
        if len(numbers) > max(len(problems), 2):
            raise GpucnvError(
                problems[0] if problems else f"The column '{column.name}' has an infinite value. Correct it."
            )
    spellings = {cell.casefold(): cell for cell in reversed(cells)}
    return text.str.casefold().map(spellings).astype(object)

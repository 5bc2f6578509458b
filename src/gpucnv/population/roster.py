"""Who the samples are: what the sheet says of them, and what a run has measured."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.cells import column_key
from gpucnv.formats.sheets import SHEET_COLUMNS
from gpucnv.formats.table import find_column
from gpucnv.genome.intervals import Integers
from gpucnv.genome.pedigree import Pedigree, find_pedigree
from gpucnv.genome.ploidy import ploidy_table, xy_sex
from gpucnv.store.samples import examples

_MOST_LISTED = 20


@dataclass(frozen=True, eq=False)
class Roster:
    """`table` has ``sample sex noise passed`` and the sheet's columns.

    `controls` marks the samples to test for Hardy-Weinberg proportions. Where `females_are_heterogametic`,
    `ploidy` and `pedigree` have the sexes swapped, so that the rules of X and Y serve for Z and W.
    """

    table: pd.DataFrame
    controls: NDArray[np.bool_]
    females_are_heterogametic: bool = False

    @classmethod
    def of(
        cls, table: pd.DataFrame, controls: str | None = None, females_are_heterogametic: bool = False
    ) -> Self:
        """`controls` is COLUMN=VALUE. Without it, everyone is one."""
        return cls(table, _find_controls(table, controls), females_are_heterogametic)

    @cached_property
    def passed(self) -> NDArray[np.bool_]:
        return self.table["passed"].to_numpy(bool)

    @cached_property
    def shaping(self) -> NDArray[np.bool_]:
        """The samples whose calls shape loci: all, if none passed."""
        return self.passed if self.passed.any() else ~self.passed

    @cached_property
    def pedigree(self) -> Pedigree:
        swapped = {"father": "mother", "mother": "father"} if self.females_are_heterogametic else {}
        return find_pedigree(self.table.rename(columns=swapped))

    @cached_property
    def ploidy(self) -> NDArray[np.int8]:
        return ploidy_table(xy_sex(self.table["sex"], self.females_are_heterogametic))

    @cached_property
    def populations(self) -> tuple[Integers, pd.Index]:
        """Each sample's population, and their names. Samples without one form a further one."""
        codes, names = _numbered(self.table, "population")
        return np.where(codes < 0, len(names), codes), names

    @cached_property
    def batches(self) -> Integers:
        return number_batches(self.table)


def number_batches(sheet: pd.DataFrame) -> Integers:
    """Each sample's batch, or -1 if it has none."""
    return _numbered(sheet, "batch")[0]


def sheet_column(sheet: pd.DataFrame, name: str, role: str) -> pd.Series:
    """The column of this name, in any usual spelling, which the user gave for this `role`."""
    renamed = [ours for ours, names in SHEET_COLUMNS.items() if column_key(name) in map(column_key, names)]
    found = name if name in sheet else find_column(sheet, name, *renamed)
    if found is None:
        likeliest = get_close_matches(name, list(map(str, sheet)), _MOST_LISTED + 1, cutoff=0)
        raise GpucnvError(
            f"The {role} {name!r} is no column of the sample sheet, which has "
            f"{examples(likeliest, _MOST_LISTED)}. Choose one, or add it to the sheet that --samples names."
        )
    return sheet[found]


def _numbered(sheet: pd.DataFrame, name: str) -> tuple[Integers, pd.Index]:
    """The codes and values of a column that the sheet may lack."""
    return pd.factorize(sheet.reindex(columns=[name])[name], sort=True)


def _find_controls(sheet: pd.DataFrame, rule: str | None) -> NDArray[np.bool_]:
    if rule is None:
        return np.ones(len(sheet), bool)
    name, equals, value = (part.strip() for part in rule.partition("="))
    if not equals:
        raise GpucnvError(f"--controls {rule} has no value. Write COLUMN=VALUE, as in status=control.")
    column = sheet_column(sheet, name, "column of controls").astype("string")
    controls = (column.str.casefold() == value.casefold()).fillna(False).to_numpy(bool)
    if not controls.any():
        found = examples(column.dropna().unique().tolist(), 8) or "nothing"
        raise GpucnvError(f"No sample has {name}={value}: that column holds {found}. Correct --controls.")
    return controls

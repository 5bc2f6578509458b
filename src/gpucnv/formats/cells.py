"""What the text in one cell means: a column's name, a number, or nothing."""

import math
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

MISSING = (
    *("", "NA", "N/A", "n.a.", "<NA>", "NaN", "-NaN", "NULL", "None", "missing", "\\N"),
    *(".", "?", "-", "--", "---", "–", "—"),
    *("#N/A", "#NUM!", "#DIV/0!", "#VALUE!"),  # spreadsheets
    *("Non Numérique", "NeuN", "n. def."),  # Windows in French, Spanish and German
)

# How many of a table's last rows may sum up the others.
SUMMARY_ROWS = 10

# What spreadsheets put under a table. MAX and MIN are left out, being genes too.
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "median"}
_MISSING = {spelling.casefold() for spelling in MISSING}
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")
_NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,']*(e[-+]?\d+)?|inf(inity)?|∞)", re.IGNORECASE)
_DECIMAL = re.compile(r"[-+−]?\d*([.,])\d+([eE][-+]?\d+)?")


def column_key(name: str) -> str:
    """The same text for `Log R Ratio`, `log_r_ratio` and R's `Log.R.Ratio`."""
    return re.sub(r"[\W_]", "", name).casefold()


def is_missing(cell: str) -> bool:
    # Windows localises NaN, as in "NaN (not a number)".
    return cell.casefold() in _MISSING or cell.startswith("NaN (")


def is_summary(cell: str) -> bool:
    return cell.casefold().rstrip(":") in _SUMMARIES


def decimal_mark(cells: Iterable[str]) -> str:
    """The mark that most numbers use. 1,234 has no vote, and 1.234.567 votes for the comma."""
    votes: Counter[str] = Counter()
    for cell in cells:
        if _GROUPED.fullmatch(cell):
            votes[","] += cell.count(".") > 1
        elif number := _DECIMAL.fullmatch(cell):
            votes[number[1]] += 1
    return "," if votes[","] > votes["."] else "."


def parse_number(cell: str, decimal: str = ".") -> float:
    """A number, or NaN if it is missing. The ValueError for anything else says what to do."""
    if is_missing(cell):
        return math.nan
    if _GROUPED.fullmatch(cell) and decimal not in cell:
        raise ValueError("may hold a thousands separator. Save the numbers without one")
    try:
        return float(cell.replace(",", ".").replace("−", "-").replace("∞", "inf"))
    except ValueError:
        raise ValueError("is not a number. Correct it, or write NA if it is missing") from None


def is_number(cell: str) -> bool:
    """Whether it is a number or missing, and not a word."""
    return is_missing(cell) or _NUMBER.fullmatch(cell) is not None


def parse_position(cell: str, decimal: str = ".") -> float:
    """A whole number of bases, perhaps with thousands separators, or NaN if it is missing."""
    position = float(re.sub(r"\D", "", cell)) if _GROUPED.fullmatch(cell) else parse_number(cell, decimal)
    if not (math.isnan(position) or position.is_integer()):
        raise ValueError("is not a whole number. Give positions in bases")
    return position


def significant(values: NDArray, digits: int) -> NDArray[np.float64]:
    """Rounded to so many significant digits, so that they print as no more."""
    values = values.astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        places = np.nan_to_num(digits - 1 - np.floor(np.log10(np.abs(values))), posinf=0, neginf=0)
    # Only up to 1e22 is a power of ten exact.
    extreme = np.flatnonzero((places < 0) | (places > 22))
    scale = 10.0 ** places.clip(0, 22)
    rounded = np.round(values * scale) / scale
    rounded[extreme] = [float(f"{value:.{digits}g}") for value in values[extreme]]
    return rounded

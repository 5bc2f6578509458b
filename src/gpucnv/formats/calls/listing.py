"""What a file of calls says, before it is known how many copies each sample should have."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from gpucnv.formats.labels import labels, relabelled, same_label
from gpucnv.genome.departures import MISSING_GENOTYPE

MOST_COPIES = 127
# In log2. One copy more reads about 0.3 on an array.
LEAST_SHIFT = 0.2
_TEXT = ("sample", "chrom", "filter")


class Reading(NamedTuple):
    """`one_based` is for tables of no known format. `is_sexed` tells a chromosome that may be X or Y.

    `sets_shift` is whether the user has said how far from 0 a segment must lie to be a call.
    """

    one_based: bool
    is_sexed: Callable[[str], bool]
    sets_shift: bool = False


@dataclass(frozen=True)
class CallList:
    """The content of one or more files.

    Attributes
    ----------
    calls
        ``sample chrom start end``, and any of ``direction cn probes log2 quality score filter locus``.
        Text is categorical, and `sample` has every sample that the file names. ``cn`` is NaN if it is
        unknown and `MISSING_GENOTYPE` if the sample was not typed. Rows may have the expected copies.
    loci
        ``chrom start end`` and perhaps ``name``, if the file is a matrix or lists regions alone.
    complete
        Whether the file names the samples without a CNV too.
    sheet
        What came with the calls about their samples.
    """

    calls: pd.DataFrame
    loci: pd.DataFrame | None = None
    complete: bool = False
    sheet: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def samples(self) -> pd.Index:
        return self.calls["sample"].cat.categories

    @classmethod
    def join(cls, parts: list[Self], keep_loci: bool) -> Self:
        if len(parts) == 1:
            return parts[0]
        frames, loci = [part.calls for part in parts], None
        if keep_loci:
            tables = [part.loci for part in parts if part.loci is not None]
            before = np.cumsum([0, *map(len, tables)])
            frames = [
                frame.assign(locus=frame["locus"] + n) for frame, n in zip(frames, before, strict=False)
            ]
            loci = pd.concat(tables, ignore_index=True)
        dropped = [*_TEXT] if keep_loci else [*_TEXT, "locus"]
        calls = pd.concat(
            [frame.drop(columns=dropped, errors="ignore") for frame in frames], ignore_index=True
        )
        for name in _TEXT:
            columns = (frame.get(name, pd.Series(same_label("", len(frame)))) for frame in frames)
            calls[name] = union_categoricals([relabelled(each, each.cat.categories) for each in columns])
        sheets = [part.sheet for part in parts if part.sheet is not None]
        sheet = pd.concat(sheets).drop_duplicates("sample") if sheets else None
        notes = list(dict.fromkeys(note for part in parts for note in part.notes))
        return cls(calls, loci, all(part.complete for part in parts), sheet, notes)


class CallFile(NamedTuple):
    """A file whose format is known. A matrix has `samples`; a list of regions has none."""

    read: Callable[[Reading], CallList]
    samples: frozenset[str] | None = None


def matrix_calls(
    loci: pd.DataFrame, samples: list[str], locus: NDArray, sample: NDArray, **columns: NDArray
) -> CallList:
    """From some cells of a matrix."""
    loci = loci.astype({"chrom": "category", "start": np.int64, "end": np.int64})
    calls = loci[["chrom", "start", "end"]].take(locus).reset_index(drop=True)
    names = labels(sample, samples)
    return CallList(calls.assign(sample=names, locus=locus, **columns), loci, complete=True)


def settle(
    listed: CallList, ploidy: NDArray[np.int8], sexed: NDArray[np.bool_], least_shift: float
) -> pd.DataFrame:
    """The ``direction`` and ``cn`` of each row, given its expected `ploidy`, which is 0 where unknown.

    ``guessed`` marks a ``cn`` that the file does not give, and ``kept`` a row that is a CNV or untyped.
    `sexed` marks X and Y.
    """
    calls = listed.calls
    given, cn, log2 = (
        calls[name].to_numpy(np.float32) if name in calls else np.full(len(calls), np.nan, np.float32)
        for name in ("direction", "cn", "log2")
    )
    # A tool reports only what it takes for a CNV, so two copies of X are a male's gain.
    usual = np.where(ploidy > 0, ploidy, np.where(cn == 2, 1, 2)).astype(np.int8)
    by_copies = np.sign(cn - usual)
    if listed.loci is not None:
        by_copies[(ploidy == 0) & ((cn == 1) | (cn == 2))] = 0
    # A tool that takes X for diploid calls every male's a loss.
    overruled = sexed & (ploidy > 0) & ~np.isnan(cn)
    direction = np.where(np.isnan(given) | overruled, by_copies, given)
    direction = np.where(np.isnan(direction), np.sign(log2) * (np.abs(log2) >= least_shift), direction)
    untyped = cn == MISSING_GENOTYPE
    direction = np.where(untyped, 0, np.nan_to_num(direction)).astype(np.int8)

    guessed = np.isnan(cn) | (by_copies == 0) & ~sexed
    steps = np.fmax(np.round(direction * usual * (2 ** log2.clip(max=6) - 1)), 1)
    cn = np.where(guessed, (usual + direction * steps).clip(0), cn).clip(max=MOST_COPIES).astype(np.int8)
    return pd.DataFrame(
        {"direction": direction, "cn": cn, "guessed": guessed, "kept": untyped | (direction != 0)}
    )

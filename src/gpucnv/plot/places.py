"""From what the user names to a result, a locus and its genotypes, or a track."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.genome.chromosomes import contig_kinds, match_names
from gpucnv.genome.ploidy import Kind
from gpucnv.plot.colours import copy_colours
from gpucnv.plot.tracks import Track
from gpucnv.population.roster import sheet_column
from gpucnv.store.cohort import Cohort
from gpucnv.store.result import Result
from gpucnv.store.samples import counted, examples
from gpucnv.store.signal import parse_region

CALLED = (Kind.AUTOSOME, Kind.PAR, Kind.X, Kind.Y)
_LEAST_FLANK = 20
# So many samples with the expected copies show where its level is.
LEAST_NONCARRIERS = 5


class Locus(NamedTuple):
    """Its row in the table, and each sample's copies and expected ones."""

    name: str
    row: int
    chrom: str
    start: int
    end: int
    copies: NDArray[np.int8]
    ploidy: NDArray[np.int8]

    @classmethod
    def of(cls, result: Result, name: str) -> Self:
        (row,), genotypes = result.positions("locus", str(name)), result.stored_genotypes()
        copies, place = genotypes.copies_at(slice(row, row + 1))[0], _place_of(result, name)
        return cls(name, row, *place, copies, genotypes.ploidy[genotypes.kind[row]])

    @property
    def typed(self) -> NDArray[np.bool_]:
        return (self.copies >= 0) & (self.ploidy > 0)


def genotype_name(copies: int, ploidy: int) -> str:
    if copies < 0 or not ploidy:
        return "no genotype"
    return counted(copies, "copy", "copies") + ", haploid" * (ploidy == 1)


def is_locus(result: Result, name: str | None) -> bool:
    return name is not None and has_calls(result) and bool((result.loci["locus"] == str(name)).any())


def has_calls(result: Result) -> bool:
    return result.record["calls"] is not None


def calls_on(result: Result, track: Track, samples: Collection[str] | None = None) -> pd.DataFrame:
    """With their ``left right direction colour``."""
    calls = result.compact_calls()
    calls = track.place(calls if samples is None else calls[calls["sample"].isin(samples)])
    direction = np.where(calls["type"] == "loss", -1, 1)
    colour = copy_colours(direction, calls["cn"].to_numpy(float, na_value=np.nan))
    return calls.assign(direction=direction, colour=colour)


def track_of_probes(
    result: Result, cohort: Cohort, region: str | None, kinds: Collection[Kind] = CALLED
) -> Track:
    """A region; a locus with its flanks; or else the chromosomes of these kinds, if there are any."""
    by_name = contig_kinds(cohort.names, cohort.build, cohort.sex_chromosomes)
    if region is None:
        contigs = [each for each in cohort.contigs if by_name[each.name] in kinds] or cohort.contigs
        names, first, stop = zip(*contigs, strict=True)
        return Track.of(names, *cohort.edges(np.array(first), np.array(stop)))
    chrom, start, end = _interval(result, region, by_name)
    rows, contig = cohort.rows(chrom, start, end), cohort.contig(chrom)
    if is_locus(result, region):
        flank = max(rows.stop - rows.start, _LEAST_FLANK)
        rows = slice(max(rows.start - flank, contig.first), min(rows.stop + flank, contig.stop))
    elif end is not None:
        return Track.of([chrom], start, end)
    return Track.of([chrom], *cohort.edges(np.array([rows.start]), np.array([rows.stop])))


def track_of_calls(result: Result, region: str | None) -> Track:
    """As `track_of_probes` while the probes are at hand, and otherwise as far as the calls and loci reach."""
    cohort = None
    with suppress(GpucnvError):
        cohort = result.cohort()
    if cohort:
        return track_of_probes(result, cohort, region)
    ends = [
        table.groupby("chrom", observed=True)["end"].max() for table in (result.compact_calls(), result.loci)
    ]
    if not any(map(len, ends)):
        raise GpucnvError(f"The run in {result.path} has no calls, and so nothing to draw.")
    whole = Track.around(pd.concat(ends).rename(index=str).reset_index())
    if region is None:
        return whole
    others: dict[str, Any] = result.record["genome"]["chromosomes"]
    chrom, start, end = _interval(
        result, region, {name: Kind(others.get(name, "autosome")) for name in whole.names}
    )
    if end is None:
        return Track.of([chrom], 0, whole.end[whole.names.index(chrom)])
    flank = (end - start) * is_locus(result, region)
    return Track.of([chrom], max(start - flank, 0), end + flank)


def _place_of(result: Result, locus: str) -> tuple[str, int, int]:
    row = result.loci[result.loci["locus"] == str(locus)].iloc[0]
    return row["chrom"], int(row["start"]), int(row["end"])


def _interval(result: Result, region: str, kinds: dict[str, Kind]) -> tuple[str, int, int | None]:
    if is_locus(result, region):
        return _place_of(result, region)
    chrom, start, end = parse_region(str(region))
    if (name := match_names([chrom], kinds)[0]) is None:
        raise GpucnvError(
            f"The result has no locus or chromosome named {chrom!r}. "
            f"Give a name from loci.tsv, or a region on one of {examples(list(kinds), 26)}."
        )
    return name, start, end


def sample_groups(samples: pd.DataFrame, by: str | None) -> pd.Series | None:
    """The column to colour by."""
    if by is not None:
        return sheet_column(samples, by, "grouping")
    return samples["population"] if samples.filter(["population"]).notna().any(axis=None) else None

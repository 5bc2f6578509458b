"""Scoring one set of CNVs against another, wherever each comes from."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from gpucnv.display import summary_html
from gpucnv.errors import GpucnvError
from gpucnv.formats.calls import CallSource, open_calls, resolved
from gpucnv.formats.calls.cohorts import chromosome_lengths
from gpucnv.formats.calls.listing import LEAST_SHIFT, settle
from gpucnv.formats.calls.naming import find_samples
from gpucnv.formats.labels import labels, relabelled
from gpucnv.formats.tsv import write_reports
from gpucnv.genome.chromosomes import contig_kinds, standard_name
from gpucnv.genome.ploidy import is_x_or_y, ploidy_table, xy_sex
from gpucnv.population.call_sets import CallSet
from gpucnv.population.comparison import Scores, compare_calls
from gpucnv.population.measures import count_genotypes, count_regions, tabulate_regions, with_intervals
from gpucnv.store.arrays import PathLike
from gpucnv.store.cohort import Cohort
from gpucnv.store.result import Result
from gpucnv.store.rulers import Bases
from gpucnv.store.urls import refuse_urls


@dataclass(frozen=True, eq=False)
class Comparison(Scores):
    """Calls against the truth: by event and base pair, and when asked, by region and genotype."""

    sides: tuple[CallSet, CallSet] = field(repr=False)
    reference: CallSet | None = field(repr=False)
    cohort: Cohort | None = field(repr=False)
    overlap: float = field(repr=False)

    def measures(self) -> pd.DataFrame:
        """Shares of events, regions and genotypes, each with Jeffreys' 95% interval."""
        return self._measures.copy()

    def regions(self) -> pd.DataFrame:
        """Each side's regions that the other has too, and those that it has not."""
        return self._regions.copy()

    @property
    def rule(self) -> str:
        unit = "probes" if self.cohort else "base pairs"
        return f"A call matches a true event at {self.overlap:.0%} reciprocal overlap in {unit}."

    def _repr_html_(self) -> str:
        return summary_html("Calls against the truth", {}, {self.rule: self.table().reset_index()})

    @cached_property
    def _measures(self) -> pd.DataFrame:
        ruler = self.cohort or Bases.of(chromosome_lengths(self.sides[1].loci, []), None, None)
        events = self.events
        counts = {"precision": (events.matched, events.called), "recall": (events.matched, events.true)}
        return with_intervals(
            counts | count_regions(*self.sides) | count_genotypes(*self.sides, ruler, self.overlap)
        )

    @cached_property
    def _regions(self) -> pd.DataFrame:
        return tabulate_regions(dict(zip(("calls", "truth"), self.sides, strict=True)), self.reference)


def compare(
    calls: CallSource,
    truth: CallSource,
    *,
    cohort: Cohort | PathLike | None = None,
    overlap: float = 0.5,
    passed: bool = False,
    reference: CallSource | None = None,
    one_based: bool = False,
    out: PathLike | None = None,
) -> Comparison:
    """Score calls against the truth, or against another method's.

    Parameters
    ----------
    calls, truth
        A `Result`, a result folder, a list of regions, or anything that `run` takes as its calls.
    cohort
        The cohort, or its store, in whose probes overlap is counted. The default is a result's own;
        with neither, overlap is in base pairs.
    overlap
        A call matches a true event of the same sample and type when each covers this share of the other.
    passed
        Leave out, on both sides, the samples that failed a result's QC.
    reference
        Known CNVs, against which `Comparison.regions` judges both sides.
    one_based
        Whether the ``start`` of a table in no known format counts from 1.
    out
        A file for the scores. Two more go beside it, with ``measures`` and ``regions`` in their names.
    """
    refuse_urls(out)
    sources = [resolved(each) for each in (calls, truth)]
    results = [source for source in sources if isinstance(source, Result)]
    if passed and not results:
        raise GpucnvError("A table does not say which samples passed QC. Give the result folder instead.")
    cohort = cohort or next((result.cohort() for result in results if result.has_signal), None)
    if cohort is not None and not isinstance(cohort, Cohort):
        cohort = Cohort.open(cohort)
    sex = results[0].samples.set_index("sample")["sex"] if results else pd.Series([], dtype=str)
    ours, true = (_read_side(source, sex, cohort, one_based) for source in sources)
    if not isinstance(sources[0], Result):
        ours = _renamed(ours, true.samples, cohort)
    elif not isinstance(sources[1], Result):
        true = _renamed(true, ours.samples, cohort)

    left_out = [result.samples["sample"][~result.samples["passed"]] for result in results if passed]
    if ours.complete and true.complete:
        left_out.append(ours.samples.symmetric_difference(true.samples).to_series())
    if left_out:
        ours, true = (_without(side, pd.concat(left_out)) for side in (ours, true))
    scores = compare_calls(
        ours.calls, true.calls, probes=cohort.probe_table() if cohort else None, overlap=overlap
    )
    known = None if reference is None else _read_side(resolved(reference), sex, cohort, one_based)
    comparison = Comparison(
        **vars(scores), sides=(ours, true), reference=known, cohort=cohort, overlap=overlap
    )
    if out is not None:
        path = Path(out)
        tables = {".measures": comparison.measures().reset_index(), ".regions": comparison.regions()}
        beside = {path.with_stem(path.stem + name): table for name, table in tables.items()}
        write_reports({path: comparison.table().reset_index(), **beside})
    return comparison


def _read_side(source: CallSource, sex: pd.Series, cohort: Cohort | None, one_based: bool) -> CallSet:
    """`sex` is by sample, as far as it is known."""
    if isinstance(source, Result):
        calls, loci = _spelled([source.compact_calls(), source.loci], cohort)
        calls = calls.assign(locus=pd.Index(loci["locus"]).get_indexer(pd.Index(calls["locus"])))
        return CallSet(calls, pd.Index(source.samples["sample"]), True, loci, partial(_stored_cells, source))

    build, sex_chromosomes = (cohort.build, cohort.sex_chromosomes) if cohort else (None, None)
    with open_calls(source) as files:
        listed = files.read(one_based, sex_chromosomes)
    rows, loci = _spelled([listed.calls, listed.calls[:0] if listed.loci is None else listed.loci], cohort)
    ruler = Bases.of(chromosome_lengths(rows, cohort.names if cohort else []), build, sex_chromosomes)
    kind = ruler.kinds(rows)
    ploidy = ploidy_table(xy_sex(sex.reindex(listed.samples), ruler.females_are_heterogametic))
    settled = settle(listed, ploidy[kind, rows["sample"].cat.codes], is_x_or_y(kind), LEAST_SHIFT)
    rows = rows.assign(direction=settled["direction"], cn=settled["cn"].mask(settled["guessed"]))
    rows = rows[settled["kept"]]
    calls = rows[rows["direction"] != 0].reset_index(drop=True)
    calls = calls.assign(
        type=np.where(calls["direction"] < 0, "loss", "gain"), score=calls.get("score", np.nan)
    )
    complete = listed.complete and bool(len(listed.samples))
    if listed.loci is None:
        return CallSet(calls, listed.samples, complete)
    cells = rows[["locus", "sample", "direction", "cn"]]
    return CallSet(calls, listed.samples, complete, loci, cells.copy)


def _spelled(tables: list[pd.DataFrame], cohort: Cohort | None) -> list[pd.DataFrame]:
    """One side's tables, so that PLINK's 23 meets X: in the cohort's names, or else if it is a human set."""
    columns = [table["chrom"].astype("category") for table in tables]
    names = pd.concat([each.cat.categories.to_series() for each in columns]).drop_duplicates()
    if cohort:
        spelled = cohort.spell(names).astype(object).fillna(names)
    else:
        kinds = contig_kinds(names)
        spelled = names.map(lambda name: standard_name(name, kinds[name]))
    return [
        table.assign(chrom=relabelled(chrom, spelled[chrom.cat.categories]))
        for table, chrom in zip(tables, columns, strict=True)
    ]


def _stored_cells(result: Result) -> pd.DataFrame:
    names, parts = pd.Index(result.samples["sample"]), []
    for rows, some in result.stored_genotypes().departures():
        cells = pd.DataFrame({"locus": some.locus + rows.start, "sample": labels(some.sample, names)})
        parts.append(cells.assign(direction=np.sign(some.change), cn=some.copies))
    return pd.concat(parts, ignore_index=True)


def _renamed(side: CallSet, names: pd.Index, cohort: Cohort | None) -> CallSet:
    """With the other side's names for the samples that a tool has named by their files."""
    found = find_samples(side.samples, names, cohort.report.get("files", {}) if cohort else {})
    samples = side.samples.where(found < 0, names.append(pd.Index([""]))[found])
    return side.with_samples(samples, lambda table: table.assign(sample=relabelled(table["sample"], samples)))


def _without(side: CallSet, samples: pd.Series) -> CallSet:
    kept = side.samples[~side.samples.isin(samples)]
    return side.with_samples(kept, lambda table: table[~table["sample"].isin(samples)])

"""What a finished run's genotypes say of traits and of ancestry."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from gpucnv.display import ROWS, summary_html
from gpucnv.errors import GpucnvError
from gpucnv.formats.sheets import Sheet, read_sheet, sheet_label
from gpucnv.formats.tsv import write_reports
from gpucnv.genome.chromosomes import contig_key
from gpucnv.genome.intervals import Integers
from gpucnv.genome.pedigree import find_pedigree
from gpucnv.genome.ploidy import is_x_or_y
from gpucnv.population.burden import MEASURES, count_burden
from gpucnv.population.contingency import compare_groups
from gpucnv.population.regressions import Firth, Linear, Regression, benjamini_hochberg
from gpucnv.population.roster import sheet_column
from gpucnv.population.traits import Trait, design_matrix, interpret, read_trait
from gpucnv.stages.tables import with_few_digits
from gpucnv.store.arrays import PathLike, Progress
from gpucnv.store.blocks import in_threads
from gpucnv.store.device import choose_device, keep_compiled_kernels, regression_values
from gpucnv.store.genotypes import Genotypes
from gpucnv.store.result import Result, ResultSource, opened
from gpucnv.store.samples import examples, join_sheet
from gpucnv.store.urls import refuse_urls

_BATCHES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class Association:
    """A trait against every locus, and against each person's burden of CNVs.

    Attributes
    ----------
    test
        "linear", "logistic" or "groups".
    groups
        The trait's values, unless it is a measurement. For the logistic test: controls, then cases.
    loci, burden, people
        The tables of the same names that `associate` writes.
    """

    trait: str
    test: str
    groups: list[str]
    loci: pd.DataFrame = field(repr=False)
    burden: pd.DataFrame = field(repr=False)
    people: pd.DataFrame = field(repr=False)
    notes: list[str] = field(default_factory=list)

    def _repr_html_(self) -> str:
        facts = {
            "test": self.test,
            "groups": examples(self.groups, ROWS),
            "loci with q < 0.05": f"{(self.loci['q'] < 0.05).sum():,} of {len(self.loci):,}",
        }
        best = self.loci.nsmallest(ROWS, "p").drop(columns=["chrom", "start", "end"])
        title = f"Association of {self.trait} in {len(self.people):,} people"
        return summary_html(title, facts, {"The loci with the least p": best}, self.notes)


@dataclass(frozen=True, eq=False)
class Components:
    """`scores` has ``sample fitted PC1 …`` and any population. `variance` is each component's share."""

    scores: pd.DataFrame = field(repr=False)
    variance: pd.Series


def associate(
    result: ResultSource,
    trait: str,
    *,
    covariates: str | Iterable[str] = (),
    pcs: int = 0,
    test: str | None = None,
    samples: Sheet | None = None,
    related: bool = False,
    out: PathLike | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Association:
    """Test a trait against the copy number at every locus, in people who passed QC, each once.

    Parameters
    ----------
    trait, covariates
        Columns of the sample sheet. Covariates may be one text, with commas between.
    pcs
        How many principal components of the genotypes to add to the covariates.
    test
        "linear", "logistic" or "groups". By default two values give logistic, other numbers linear,
        and other text groups.
    samples
        A sheet whose columns are added to, or replace, those that the run had.
    related
        Keep relatives, though no test allows for them.
    out
        A folder for ``association.tsv``, ``burden.tsv`` and ``people.tsv``.
    """
    refuse_urls(out, samples)
    result, chosen_device = opened(result), choose_device(device)
    sheet, notes = _with_sheet(result.samples, samples)
    names = (
        [name.strip() for name in covariates.split(",")] if isinstance(covariates, str) else list(covariates)
    )
    columns = [interpret(sheet_column(sheet, name, "covariate")) for name in names if name]
    outcome, genotypes = read_trait(sheet_column(sheet, trait, "trait"), test), result.stored_genotypes()
    if outcome.test == "groups" and (columns or pcs):
        raise GpucnvError(
            f"{trait} has {len(outcome.groups)} groups, and their tests take no covariates. "
            "Leave those out, or give a trait of numbers or of two values."
        )
    if pcs:
        scores = pca(result, components=pcs).scores
        columns += [scores[name] for name in scores.filter(regex=r"^PC\d+$")]
    people = _choose_people(sheet, outcome, columns, related, notes)

    burden = _burden(result, genotypes).iloc[people]
    keep_compiled_kernels()
    with jax.default_device(chosen_device):
        if outcome.test == "groups":
            group = np.unique(outcome.values[people], return_inverse=True)[1]
            tests = pd.concat(
                [compare_groups(some.among(people), group) for _, some in genotypes.departures()]
            )
            of_burden = _burden_by_group(burden, group)
        else:
            model = _regression(outcome, columns, people, regression_values(chosen_device), notes)
            tests = _test_loci(model, genotypes, people, progress)
            values = burden.to_numpy(np.float32).T
            of_burden = model.test(values, np.ones(values.shape, bool)).drop(columns=["called", "carriers"])

    loci = result.loci[["locus", "chrom", "start", "end", "type"]].join(tests.reset_index(drop=True))
    loci["q"] = benjamini_hochberg(loci["p"].to_numpy())
    loci = loci.join(result.loci.filter(["filter"]))
    of_burden = pd.DataFrame({"measure": MEASURES, "mean": burden.mean().to_numpy()}).join(of_burden)
    value = (
        np.take(outcome.groups, outcome.values[people].astype(int))
        if outcome.groups
        else outcome.values[people]
    )
    of_people = burden.assign(trait=value).set_axis(pd.Index(sheet["sample"].iloc[people])).reset_index()
    tables = [with_few_digits(loci), with_few_digits(of_burden), of_people.round(dict.fromkeys(MEASURES, 6))]
    if out is not None:
        files = (Path(out) / f"{name}.tsv" for name in ("association", "burden", "people"))
        write_reports(dict(zip(files, tables, strict=True)))
    return Association(outcome.name, outcome.test, outcome.groups, *tables, notes=notes)  # type: ignore[arg-type, misc]


def pca(result: ResultSource, *, components: int = 10, out: PathLike | None = None) -> Components:
    """Principal components of the autosomal genotypes, fitted on unrelated people who passed QC.

    Every sample gets scores. `out` is a file for them.
    """
    refuse_urls(out)
    from gpucnv.population.structure import principal_components  # Its solver is slow to import.

    if components < 1:
        raise GpucnvError(f"The number of principal components is {components}. Choose 1 or more.")
    result = opened(result)
    fitted = find_pedigree(result.samples).unrelated
    scores, variance = principal_components(result.stored_genotypes(), fitted, components)
    names = [f"PC{number}" for number in range(1, len(variance) + 1)]
    table = result.samples[["sample"]].assign(fitted=result.samples.index.isin(fitted))
    table = table.join(with_few_digits(pd.DataFrame(scores, columns=names))).join(
        result.samples.filter(["population"])
    )
    if out is not None:
        write_reports({Path(out): table}, telling=3)
    return Components(table, pd.Series(variance, names))


def _with_sheet(table: pd.DataFrame, sheet: Sheet | None) -> tuple[pd.DataFrame, list[str]]:
    if sheet is None:
        return table, []
    given, account = join_sheet(table["sample"].tolist(), read_sheet(sheet), sheet_label(sheet))
    return table.assign(
        **given.drop(columns=["noise", "passed"], errors="ignore").dropna(axis=1, how="all")
    ), account["notes"]


def _choose_people(
    sheet: pd.DataFrame, trait: Trait, covariates: list[pd.Series], related: bool, notes: list[str]
) -> Integers:
    known = np.isfinite(trait.values)
    complete = known & np.all([column.notna() for column in covariates], axis=0)
    pedigree = find_pedigree(sheet.assign(passed=sheet["passed"] & complete))
    people = pedigree.people if related else pedigree.unrelated
    reasons = {
        f"have no {trait.name}": ~known,
        "lack a covariate": known & ~complete,
        "failed QC": complete & ~sheet["passed"],
    }
    counts = {why: int(np.sum(mask)) for why, mask in reasons.items()}
    counts |= {"are repeat scans": len(pedigree.repeats), "are relatives": len(pedigree.people) - len(people)}
    left_out = ", ".join(f"{count:,} {why}" for why, count in counts.items() if count)
    if len(np.unique(trait.values[people])) < 2:
        raise GpucnvError(
            f"The {len(people):,} people who are left do not differ in {trait.name}: {left_out}."
        )
    notes += [f"Samples left out: {left_out}."] * bool(left_out)
    return people


def _regression(
    trait: Trait, covariates: list[pd.Series], people: Integers, values: int, notes: list[str]
) -> Regression:
    design, redundant = design_matrix([column.iloc[people] for column in covariates], len(people))
    notes += [f"The covariate {name} adds nothing to the others, and is left out." for name in redundant]
    outcome = trait.values[people]
    left = outcome - design @ (outcome @ design)
    if len(people) < design.shape[1] + 2 or left.std() < 1e-7 * outcome.std():
        raise GpucnvError(
            f"Among these {len(people):,} people the covariates leave nothing of {trait.name} to explain. "
            "Give fewer covariates."
        )
    return (Linear if trait.test == "linear" else Firth)(outcome, design, values)


def _test_loci(
    model: Regression, genotypes: Genotypes, people: Integers, progress: Progress | None
) -> pd.DataFrame:
    ploidy = genotypes.ploidy[:, people]

    def test(rows: slice) -> pd.DataFrame:
        copies, expected = genotypes.copies_at(rows).take(people, axis=1), ploidy[genotypes.kind[rows]]
        return model.test(copies - expected, (copies >= 0) & (expected > 0))

    blocks, tables = genotypes.spans(_BATCHES_AT_ONCE * model.batch), []
    for done, table in enumerate(in_threads(test, blocks), 1):
        tables.append(table)
        if progress:
            progress("Testing", done, len(blocks))
    return pd.concat(tables)


def _burden(result: Result, genotypes: Genotypes) -> pd.DataFrame:
    """Without X and Y, where it would mostly measure sex."""
    calls = result.compact_calls()
    sexed = result.loci["chrom"][is_x_or_y(genotypes.kind)]
    names = [name for name in calls["chrom"].cat.categories if contig_key(name) in ("X", "Y")]
    return count_burden(calls, result.loci, result.samples["sample"], [*names, *sexed.unique()])


def _burden_by_group(burden: pd.DataFrame, group: NDArray) -> pd.DataFrame:
    """Kruskal and Wallis's test, since burdens are skewed."""
    ranks = burden.rank() - (len(burden) + 1) / 2
    between = (ranks.groupby(group).sum() ** 2).div(np.bincount(group), axis=0).sum()
    p = chdtrc(group.max(), (between / ranks.var()).to_numpy())
    return pd.DataFrame({"beta": np.nan, "se": np.nan, "model_p": p, "p": p})

"""How the tests and the benchmark turn calls into scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

import gpucnv
from gpucnv.genome.intervals import expand_ranges, probe_ranges
from gpucnv.genome.pedigree import find_pedigree
from gpucnv.population.call_sets import rows_of
from gpucnv.population.clustering import closest_regions
from gpucnv.population.comparison import compare_calls
from gpucnv.population.neighbours import covering_pairs, shared_length

SEX_CHROMOSOMES = ["X", "Y"]


@dataclass(frozen=True)
class Scorer:
    """Scores calls on the autosomes of the chosen samples, with overlap counted in probes."""

    truth: pd.DataFrame
    probes: pd.DataFrame
    samples: list[str]

    @classmethod
    def of(cls, simulation, samples=None):
        """By default, for the samples that the simulation did not make bad."""
        if samples is None:
            samples = simulation.samples["sample"][~simulation.samples["bad"]]
        return cls(simulation.truth, simulation.probes, list(samples))

    def select(self, events):
        return events[events["sample"].isin(self.samples) & ~events["chrom"].isin(SEX_CHROMOSOMES)]

    def compare(self, calls):
        return compare_calls(self.select(calls), self.select(self.truth), probes=self.probes)

    def confident_precision(self, calls):
        """The share of true calls among those with quality 20 or more."""
        return self.compare(calls[calls["quality"] >= 20]).events.precision

    def without(self, calls, native):
        """The calls that match none of `native`, the calls made before the cohort was spiked."""
        return calls[~compare_calls(calls, native, probes=self.probes).call_matched]


def passed(result):
    return result.samples["sample"][result.samples["passed"]]


def score_spiked(simulation, result, unspiked):
    """Leaves out the samples that failed QC, and the calls that the run without spikes also made."""
    scorer = Scorer.of(simulation, passed(result))
    return scorer.compare(scorer.without(result.calls, unspiked.calls))


def false_call_rate(result, n_probes):
    """Calls per passed sample per 100,000 probes, for a cohort that has no CNVs."""
    samples = passed(result)
    return result.calls["sample"].isin(samples).sum() / len(samples) / (n_probes / 100_000)


def breakpoint_agreement(ours, theirs, slack=2):
    """The share of our breakpoints within `slack` probes of one of theirs, and the reverse.

    Both are tables of segments in order, with ``sample``, ``chrom`` and the ``first`` row.
    """

    def breakpoints(segments):
        return segments[segments.duplicated(["sample", "chrom"])].astype({"first": int}).sort_values("first")

    def matched(some, others):
        near = others[["sample", "first"]].assign(found=1)
        pairs = pd.merge_asof(some, near, on="first", by="sample", tolerance=slack, direction="nearest")
        return pairs["found"].notna().mean()

    ours, theirs = (breakpoints(each.astype({"sample": str})) for each in (ours, theirs))
    return matched(ours, theirs), matched(theirs, ours)


def inherited_share(result, trios):
    """The median share of a child's called probes that a parent has too, complex clones aside.

    `trios` has rows of a child, a father and a mother, by their place among the samples.
    """
    probes, calls = result.cohort().probe_table(), result.calls
    call, row = expand_ranges(
        *probe_ranges(calls["chrom"], calls["start"], calls["end"], probes["chrom"], probes["start"])
    )
    signs = np.zeros((len(probes), len(result.samples)), np.int8)
    column = pd.Index(result.samples["sample"]).get_indexer(calls["sample"])
    signs[row, column[call]] = np.where(calls["type"] == "loss", -1, 1)[call]
    if "cnvmix.clones" in result.tables:
        left_out = result.tables["cnvmix.clones"].query("complex")
        signs[
            probe_ranges(
                left_out["chrom"], left_out["start"], left_out["end"], probes["chrom"], probes["start"]
            )[0]
        ] = 0
    shares = [
        (signs[:, [father, mother]] == signs[:, [child]]).any(axis=1)[signs[:, child] != 0].mean()
        for child, father, mother in trios
        if signs[:, child].any()
    ]
    return np.median(shares)


def frequency_errors(simulation, result, calls, common=0.05):
    """Errors of allele frequency at each true common locus: of `result.loci`, and of counting `calls`.

    Loci are autosomal and have two alleles. The truth and the calls are counted alike: every event of the
    locus's type that covers half of it, in the people whom the result counts. A locus that the result
    lacks, or gives no frequency, has frequency 0.
    """
    cohort, people = simulation.cohort, result.samples["sample"].iloc[find_pedigree(result.samples).unrelated]
    scorer = Scorer.of(simulation, people)
    truth = scorer.select(simulation.truth)
    by_locus = truth.assign(alleles=(truth["cn"] - 2).abs()).groupby("locus")
    two_alleles = (by_locus["type"].nunique() == 1) & (by_locus["cn"].max() <= 4)
    loci = by_locus.first()[two_alleles & (by_locus["alleles"].sum() >= common * 2 * len(people))]
    ends = rows_of(loci, cohort)

    def count(events):
        event, at = covering_pairs(rows_of(events, cohort), ends, 0.5)
        pairs = events.iloc[event].assign(at=at)
        pairs = pairs[pairs["type"] == loci["type"].to_numpy()[at]].drop_duplicates(["at", "sample"])
        return np.bincount(pairs["at"], (pairs["cn"] - 2).abs().clip(upper=2), len(loci)) / (2 * len(people))

    match, true = closest_regions(ends, rows_of(result.loci, cohort), 0.5), count(truth)
    ours = result.loci["allele_frequency"].reindex(match).fillna(0).to_numpy()
    errors = {"ours": ours - true, "counted": count(scorer.select(calls)) - true}
    return pd.DataFrame({"first": ends[:, 0], "probes": np.diff(ends)[:, 0], "true": true, **errors})


def region_measures(data, source, regions, out):
    """How the regions of one array's PennCNV calls in 1000 Genomes agree with sequencing."""
    folder = data / "calls-1000g"
    calls = pd.read_csv(folder / "penncnv.tsv.gz", sep="\t")
    calls, samples = calls[calls["source"] == source], folder / "samples.tsv"
    result = gpucnv.run(out=out, calls=calls, samples=samples, regions=regions, one_based=True)
    return gpucnv.compare(result, folder / "sequencing.csv.gz", one_based=True).measures()


def some_samples(cohort, columns):
    return gpucnv.from_arrays(
        cohort.signal[:][:, columns],
        baf=None if cohort.baf is None else cohort.baf[:][:, columns],
        chrom=cohort.probe_table()["chrom"].astype(str),
        start=cohort.start[:],
        end=cohort.end[:],
        samples=cohort.samples.iloc[columns],
    )


def against_the_rest(whole, column, folder):
    """Calls one sample against a model of the others. Returns that result, and its copies beside those that
    it has in the `whole` run, at the loci that both runs have and where either is not the expected."""
    cohort = whole.cohort()
    rest = gpucnv.run(some_samples(cohort, np.delete(np.arange(cohort.n_samples), column)), folder / "rest")
    alone = gpucnv.run(some_samples(cohort, [column]), folder / "alone", model=rest)
    match = closest_regions(rows_of(whole.loci, cohort), rows_of(alone.loci, cohort), 0.5)
    stored = whole.stored_genotypes()
    copies = pd.DataFrame(
        {
            "in_cohort": stored.take(np.arange(len(match)), np.array([column]))[:, 0],
            "alone": alone.genotypes().iloc[:, 0].fillna(-1).to_numpy(int)[match],
        },
        index=whole.loci["locus"],
    )
    expected = stored.ploidy[stored.kind, column]
    return alone, copies[
        (match >= 0) & (expected > 0) & copies.ne(expected, axis=0).any(axis=1) & (copies["in_cohort"] >= 0)
    ]


def changed_by_failed_samples(whole, folder):
    """The share of the passed samples' calls that differ between runs with and without the failed ones."""
    others = gpucnv.run(
        some_samples(whole.cohort(), np.flatnonzero(whole.samples["passed"])), folder / "passed"
    )
    calls = whole.calls[whole.calls["sample"].isin(passed(whole))]
    events = compare_calls(calls, others.calls, probes=whole.cohort().probe_table()).events
    return (events.called + events.true - 2 * events.matched) / events.true


def hapmap_genotypes(folder, out):
    """The genotypes of a default run at HapMap 3's loci, and the published ones.

    A published locus is that of ours which matches it best among those that cover half of its bins.
    Where there is none, everyone has two copies.
    """
    result, truth = gpucnv.run(folder, out), pd.read_csv(folder / "truth.tsv", sep="\t", dtype={"chrom": str})
    theirs, ours = (rows_of(loci, result.cohort()) for loci in (truth, result.loci))
    locus, at = covering_pairs(ours, theirs, 0.5)
    shared = shared_length(ours[locus], theirs[at])
    pairs = pd.DataFrame(
        {"at": at, "locus": locus, "match": shared / (np.ptp(ours[locus], 1) + np.ptp(theirs[at], 1))}
    )
    best = pairs.sort_values("match").drop_duplicates("at", keep="last")
    truth = truth.set_index("cnp_id").iloc[:, 3:]
    found = truth * 0 + 2
    found.iloc[best["at"]] = (
        result.genotypes(samples=truth.columns).iloc[best["locus"]].fillna(-1).to_numpy(int)
    )
    return found, truth

"""How the tests and the benchmark turn calls into scores."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpucnv.genome.intervals import expand_ranges, probe_ranges
from gpucnv.population.comparison import compare_calls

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

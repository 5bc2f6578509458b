"""How the tests and the benchmark turn calls into scores."""

from dataclasses import dataclass

import pandas as pd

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

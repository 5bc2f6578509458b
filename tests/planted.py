"""Small cohorts of plain noise, into which a test plants exactly what it is about."""

import numpy as np
import pandas as pd

import gpucnv

SPACING = 1000
LEVELS = np.array([-3.5, -0.55, 0, 0.35, 0.6])


class Planted:
    def __init__(self, samples=16, chromosomes=None, noise=0.1, seed=0, spacing=SPACING):
        chromosomes = chromosomes or {"1": 1500, "2": 1500}
        self.rng = np.random.default_rng(seed)
        self.chrom = np.repeat(list(chromosomes), list(chromosomes.values()))
        self.pos = np.concatenate([spacing * np.arange(1, n + 1) for n in chromosomes.values()])
        self.signal = self.rng.normal(0, noise, (len(self.pos), samples))
        self.names = [f"s{number}" for number in range(samples)]
        self.genotypes = self.baf = None

    def with_baf(self):
        frequency = self.rng.uniform(0.15, 0.85, (len(self.pos), 1))
        self.genotypes = self.rng.binomial(2, frequency, self.signal.shape) / 2
        self.baf = np.zeros_like(self.signal)
        return self.unbalance(0, len(self.pos), slice(None), 0)

    def unbalance(self, first, stop, samples, imbalance):
        """Move the heterozygotes this far from one half, to either side."""
        alleles = self.genotypes[first:stop, samples]
        baf = alleles + (alleles == 0.5) * self.rng.choice([-imbalance, imbalance], alleles.shape)
        noise = np.where(baf % 1 == 0, 0.01, 0.035)
        self.baf[first:stop, samples] = self.rng.normal(baf, noise).clip(0, 1)
        return self

    def mosaic(self, first, stop, sample, cn, fraction):
        self.signal[first:stop, sample] += np.log2(1 - fraction + fraction * 2 ** LEVELS[cn])
        if self.baf is not None:
            self.unbalance(first, stop, sample, fraction / (2 * (2 + (cn - 2) * fraction)))
        return self

    def plant(self, first, stop, samples, cn):
        self.signal[first:stop, samples] += LEVELS[cn]
        return self

    def cohort(self, **options):
        options.setdefault("samples", self.names)
        return gpucnv.from_arrays(self.signal, chrom=self.chrom, pos=self.pos, baf=self.baf, **options)

    def run(self, out, **options):
        return gpucnv.run(self.cohort(**options), out)

    def call(self, out, **methods):
        return gpucnv.run(self.cohort(), out, **methods)

    def listed(self, events):
        """A table of calls, from (sample, first row, stop row, cn)."""
        rows = [
            (self.names[sample], self.chrom[first], self.pos[first] - 1, self.pos[stop - 1], cn)
            for sample, first, stop, cn in events
        ]
        return pd.DataFrame(rows, columns=["sample", "chrom", "start", "end", "cn"])

    def events(self, result):
        """The calls as (sample, first row, stop row, cn)."""
        place = {key: row for row, key in reversed(list(enumerate(zip(self.chrom, self.pos, strict=True))))}
        return [
            (
                self.names.index(call.sample),
                place[call.chrom, call.start + 1],
                place[call.chrom, call.end] + 1,
                call.cn,
            )
            for call in result.calls.itertuples()
        ]

    def assert_calls(self, result, expected, slack=2):
        found, expected = sorted(self.events(result)), sorted(expected)
        assert [(sample, cn) for sample, *_, cn in found] == [(sample, cn) for sample, *_, cn in expected], (
            found
        )
        np.testing.assert_allclose(np.reshape(found, (-1, 4)), np.reshape(expected, (-1, 4)), atol=slack)


def cohort_of_32(noise=0.05):
    return Planted(samples=32, chromosomes={"1": 1500, "2": 1200, "3": 300}, noise=noise)

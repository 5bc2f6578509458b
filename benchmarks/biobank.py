"""Calls and genotypes at the size of a biobank, without any signal."""

import numpy as np
import pandas as pd

import gpucnv
from gpucnv.formats.labels import labels
from gpucnv.formats.tsv import write_tsv

PROBES, CHROMOSOMES, MEAN_SPACING = 700_000, 22, 4000
# The share of all calls, and the number of loci that it is spread over. The last are seen once each.
COMMON, RARE, PRIVATE = (0.6, 3000), (0.25, 50_000), 0.15


def write_calls(folder, calls, people, seed, exact_ends=True):
    """Write ``calls.tsv``, ``probes.tsv`` and ``samples.tsv``.

    Each end of a call misses its locus's by a few probes. Without `exact_ends` it is also moved off the
    probe, as a sequencing caller's is, and hardly any two calls are the same.
    """
    rng = np.random.default_rng(seed)
    per_chromosome = PROBES // CHROMOSOMES
    pos = rng.geometric(1 / MEAN_SPACING, (CHROMOSOMES, per_chromosome)).cumsum(axis=1)

    loci = [np.arange(round(PRIVATE * calls))]
    for part, count in (COMMON, RARE):
        weight = rng.lognormal(0, 1.5, count)
        loci.append(
            max(map(np.max, loci)) + 1 + rng.choice(count, round(part * calls), p=weight / weight.sum())
        )
    locus = np.concatenate(loci)
    n = locus.max() + 1
    width = np.ceil(rng.lognormal(np.log(8), 1.2, n)).astype(int)[locus]
    chrom, first = rng.integers(CHROMOSOMES, size=n)[locus], rng.integers(per_chromosome, size=n)[locus]
    missed = np.round(rng.laplace(0, 0.5 + 0.05 * width, (2, len(locus)))).astype(int)
    first, last = np.sort(np.clip([first, first + width] + missed, 0, per_chromosome - 1), axis=0)
    start, end = pos[chrom, first] - 1, pos[chrom, last]
    if not exact_ends:
        start, end = (
            (start - rng.integers(MEAN_SPACING, size=len(end))).clip(0),
            end + rng.integers(MEAN_SPACING, size=len(end)),
        )

    names, chromosomes = (
        [f"P{number:07d}" for number in range(people)],
        list(map(str, range(1, CHROMOSOMES + 1))),
    )
    sample = rng.integers(people, size=len(locus))
    table = {
        "sample": labels(sample, names),
        "chrom": labels(chrom, chromosomes),
        "start": start,
        "end": end,
        "cn": np.where(rng.random(n) < 0.7, 1, 3)[locus],
        "probes": last - first + 1,
        "score": (rng.lognormal(1, 0.5, len(locus)) * (last - first + 1)).round(2),
    }
    write_tsv(pd.DataFrame(table).iloc[np.argsort(sample)], folder / "calls.tsv")
    write_tsv(
        pd.DataFrame({"chrom": np.repeat(chromosomes, per_chromosome), "pos": pos.ravel()}),
        folder / "probes.tsv",
    )
    write_tsv(pd.DataFrame({"sample": names}), folder / "samples.tsv")


def genotyped_cohort(out, loci, people, covariates, seed):
    """A result whose sheet has a ``height``, a ``disease`` in a tenth of people, and ``c0``, ``c1`` ...

    Allele frequencies are log-uniform from one carrier to a half, and one genotype in a hundred is missing.
    """
    rng = np.random.default_rng(seed)
    frequency = np.exp(rng.uniform(np.log(1 / people), np.log(0.5), loci))
    copies = np.stack([2 - rng.binomial(2, each, people).astype(np.int8) for each in frequency])
    copies[tuple(rng.integers(copies.shape, size=(copies.size // 100, 2)).T)] = -1

    terms = rng.normal(size=(people, covariates))
    effect = terms @ rng.normal(0, 0.2, covariates)
    sheet = pd.DataFrame(terms).add_prefix("c").round(4).assign(
        sample=[f"P{number:07d}" for number in range(people)],
        height=(effect + rng.normal(size=people)).round(4),
        disease=(effect + rng.logistic(size=people) > 2.3).astype(int),
    )  # fmt: skip
    places = pd.DataFrame(
        {"chrom": "1", "start": np.arange(loci) * 10_000, "end": np.arange(loci) * 10_000 + 5000}
    )
    matrix = places.join(pd.DataFrame(copies, columns=sheet["sample"]))
    return gpucnv.run(out=out, calls=matrix, samples=sheet, memory="8G"), sheet

"""Runs on calls that a test writes out, without any signal."""

import numpy as np
import pandas as pd

import gpucnv

COLUMNS = ["sample", "chrom", "start", "end", "cn", "score"]


def calls_table(*rows):
    """From ``(sample, chrom, start, end, cn)`` and perhaps a score."""
    return pd.DataFrame(rows, columns=COLUMNS[: len(rows[0])])


def random_calls(seed, count=300, samples=40, length=3000, longest=60):
    """Calls on two chromosomes, of which some overlap within a sample."""
    rng = np.random.default_rng(seed)
    start = rng.integers(0, length - longest, count)
    return pd.DataFrame(
        {
            "sample": [f"s{number}" for number in rng.integers(samples, size=count)],
            "chrom": rng.choice(["1", "2"], count),
            "start": start,
            "end": start + rng.integers(1, longest, count),
            "cn": rng.choice([0, 1, 1, 3], count),
            "score": rng.lognormal(2, 1, count).round(1),
        }
    )


def run_matrix(out, copies, sheet=None, chrom="1", **options):
    """A result from (loci, samples) copies, with -1 for missing. Samples are s0, s1 and so on."""
    names = [f"s{number}" for number in range(len(copies[0]))]
    start = 1000 * np.arange(len(copies))
    loci = pd.DataFrame({"chrom": chrom, "start": start, "end": start + 500})
    samples = None if sheet is None else pd.DataFrame(sheet).assign(sample=names)
    return gpucnv.run(
        out=out, calls=loci.join(pd.DataFrame(copies, columns=names)), samples=samples, **options
    )


def places(table):
    return list(table[["chrom", "start", "end"]].itertuples(index=False, name=None))

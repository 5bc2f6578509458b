"""A second simulator, unlike gpucnv's own, so that a score cannot come from knowing one of them.

Probes are evenly spaced and all alike. Noise is AR(1) with Laplace steps, the one shared artefact is a sine
wave, levels are the ideal log2(n/2), lengths are geometric, and there are no families, sexes or BAF.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import gpucnv
from gpucnv.store.cohort import CohortWriter

CHROMOSOMES, SPACING, SLOT = 10, 5000, 200


def simulate_platform(folder, platform, **options):
    """One of gpucnv's platforms, or "textbook"."""
    if platform == "textbook":
        return textbook_cohort(folder / "cohort.zarr", **options)
    return gpucnv.simulate(folder / "simulation", platform=platform, **options)


def textbook_cohort(store, *, probes=20_000, samples=100, seed=0, cnvs=True):
    """Has the fields of a gpucnv Simulation. `probes` must be a multiple of 2,000."""
    rng = np.random.default_rng(seed)
    chrom, place = np.divmod(np.arange(probes), probes // CHROMOSOMES)
    layout = pd.DataFrame({"chrom": (chrom + 1).astype(str), "start": place * SPACING})
    layout["end"] = layout["start"] + 1
    sheet = pd.DataFrame({"sample": [f"person{number}" for number in range(samples)]})

    steps = rng.laplace(0, rng.uniform(0.1, 0.2, samples), (probes, samples))
    signal = lfilter([1], [1, -0.2], steps, axis=0)
    signal += np.outer(np.sin(np.arange(probes) / 23), rng.normal(0, 0.06, samples))

    rows = []
    for slot in range(0, probes if cnvs else 0, SLOT):
        first = slot + rng.integers(10, 60)
        stop = first + min(1 + rng.geometric(0.1), 120)
        copies = 2 + rng.choice([-1, 1]) * _variant_alleles(samples, rng)
        signal[first:stop] += np.log2(np.maximum(copies, 0.2) / 2)
        where = layout["chrom"][first], layout["start"][first], layout["end"][stop - 1]
        rows += [
            (name, *where, "loss" if cn < 2 else "gain", cn)
            for name, cn in zip(sheet["sample"], copies, strict=True)
            if cn != 2
        ]

    writer = CohortWriter(store, layout, sheet)
    writer.write(slice(0, probes), slice(0, samples), signal)
    truth = pd.DataFrame(rows, columns=["sample", "chrom", "start", "end", "type", "cn"])
    return SimpleNamespace(
        cohort=writer.finish(), truth=truth, samples=sheet.assign(bad=False), probes=layout
    )


def _variant_alleles(samples, rng):
    """Half of the loci are private to one sample."""
    if rng.random() < 0.5:
        return (np.arange(samples) == rng.integers(samples)).astype(int)
    return rng.binomial(2, rng.beta(1, 9), samples)

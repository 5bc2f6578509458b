"""What real cohorts bring: B allele frequencies, failed samples, mosaics and latecomers."""

from collections import Counter

import numpy as np
from scoring import against_the_rest, changed_by_failed_samples, score_spiked

import gpucnv
from benchmarks.setting import scratch

LEFT_OUT = 5
FRACTIONS = [0.15, 0.2, 0.3, 0.5, 0.7, 1]
LEVELS = {-1: -0.55, 1: 0.33}


def alleles(options):
    print(
        "illumina-chr21 with spikes of one to three carriers: missed and false events, in ten cohorts a seed"
    )
    with scratch() as folder:
        real = gpucnv.read(options.data / "illumina-chr21", store=folder / "real.zarr")
        settings = {"with": {}, "without": {"joint.baf": False}}
        unspiked = {name: gpucnv.run(real, folder / name, settings=each) for name, each in settings.items()}
        for seed in options.seeds:
            errors, true = Counter(), 0
            for number in range(10):
                spiked = gpucnv.simulate(
                    folder / "spiked", into=real, seed=10 * seed + number, max_carriers=3
                )
                for name, each in settings.items():
                    result = gpucnv.run(spiked.cohort, folder / "out", settings=each)
                    events = score_spiked(spiked, result, unspiked[name]).events
                    errors[name] += events.true + events.called - 2 * events.matched
                true += events.true
            spiked = gpucnv.simulate(folder / "spiked", into=real, seed=seed)
            changed = changed_by_failed_samples(gpucnv.run(spiked.cohort, folder / "out"), folder)
            print(
                f"seed {seed}  {true:,} events  errors with BAF {errors['with']}, "
                f"without {errors['without']}  calls changed by the failed samples {changed:.1%}"
            )


def latecomers(options):
    print(f"Genotypes that agree between a sample in its cohort and alone with --model; {LEFT_OUT} a seed")
    sources = {name: {"platform": name, "probes": 40_000, "samples": 120} for name in options.platforms}
    sources.pop("textbook", None)
    if options.data:
        sources["spiked"] = {"into": gpucnv.read(options.data / "illumina-chr21")}
    for name, source in sources.items():
        same = []
        for seed in options.seeds:
            with scratch() as folder:
                whole = gpucnv.run(gpucnv.simulate(folder, seed=seed, **source).cohort, folder / "whole")
                passed = np.flatnonzero(whole.samples["passed"])
                for column in np.random.default_rng(seed).choice(passed, LEFT_OUT, replace=False):
                    _, copies = against_the_rest(whole, column, folder)
                    same.extend(copies["alone"] == copies["in_cohort"])
        print(f"{name:<8} {sum(same)} of {len(same)}, {np.mean(same):.1%}")


def mosaics(options):
    print("Chromosomes 13 to 22 of 200,000 SNPs × 100, lost or gained in a share of one sample's cells each")
    for has_baf in (True, False):
        found = [_mosaic_fractions(seed, has_baf) for seed in options.seeds]
        for direction in LEVELS:
            for fraction in FRACTIONS:
                each = np.concatenate([own[direction, fraction] for own in found])
                print(
                    f"BAF {has_baf!s:<5}  {direction:+} in {fraction:.2f}  "
                    f"one call in {np.isfinite(each).sum()} of {len(each)}  "
                    f"estimates {np.fmin.reduce(each):.2f} to {np.fmax.reduce(each):.2f}"
                )


def _mosaic_fractions(seed, has_baf):
    """For each direction and fraction, the estimates; NaN unless one call covers nine tenths of the event."""
    rng, kinds = np.random.default_rng(seed), [(way, share) for way in LEVELS for share in FRACTIONS] * 3
    with scratch() as folder:
        clean = gpucnv.simulate(folder, probes=200_000, samples=100, seed=seed).cohort
        passed = np.flatnonzero(gpucnv.run(clean, folder / "clean").samples["passed"])
        signal, baf = clean.signal[:], clean.baf[:]
        events = [
            (kind, column, str(13 + number % 10))
            for number, (kind, column) in enumerate(zip(kinds, rng.permutation(passed), strict=False))
        ]
        for (direction, fraction), column, chrom in events:
            signal[clean.rows(chrom), column] += np.log2(1 - fraction + fraction * 2 ** LEVELS[direction])
            own, split = baf[clean.rows(chrom), column], fraction / (2 * (2 + direction * fraction))
            own += (np.abs(own - 0.5) < 0.25) * rng.choice([-split, split], len(own))
        cohort = gpucnv.from_arrays(
            signal,
            baf=baf.clip(0, 1) if has_baf else None,
            chrom=clean.probe_table()["chrom"],
            pos=clean.end[:],
            samples=clean.samples,
        )
        calls, estimates = gpucnv.run(cohort, folder / "out").calls, {kind: [] for kind in kinds}
        for kind, column, chrom in events:
            rows = clean.rows(chrom)
            whole = calls[
                (calls["sample"] == clean.samples["sample"][column])
                & (calls["chrom"] == chrom)
                & (calls["cn"] == 2 + kind[0])
                & (calls["probes"] >= 0.9 * (rows.stop - rows.start))
            ]
            estimates[kind].append(whole["cell_fraction"].max())
    return estimates

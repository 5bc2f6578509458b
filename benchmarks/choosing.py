"""Every method on the same data, and the findings of Marioni et al. on a simulation of their cohort."""

import numpy as np
from scoring import Scorer, false_call_rate, inherited_share, score_spiked

import gpucnv
from benchmarks.published import HAPMAP
from benchmarks.setting import scratch
from benchmarks.speed import command_cost, flags
from gpucnv.genome.pedigree import find_pedigree

COHORTS = [HAPMAP, {"platform": "snp", "probes": 50_000, "samples": 100}]
METHODS = [
    {},
    {"waves": "loess"},
    {"waves": "gc"},
    {"caller": "cbs"},
    {"caller": "cbs", "waves": "loess"},
    {"caller": "mgvd"},
    {"caller": "cnvmix"},
    {"caller": "cnvfinder"},
    {"caller": "bayes"},
    {"paper": "marioni"},
    {"paper": "marioni", "caller": "cnvfinder"},
    {"paper": "park"},
]


def methods(options):
    print("For each simulation: event F1, false calls per sample per 100,000 probes, and seconds")
    rows, seed = [[" ".join(flags(chosen)) or "default"] for chosen in METHODS], options.seeds[0]
    with scratch() as folder:
        for size in COHORTS:
            simulation = gpucnv.simulate(folder / "cnvs", **size, seed=seed)
            null = gpucnv.simulate(folder / "null", **size, seed=seed, cnvs=False).cohort
            for row, chosen in zip(rows, METHODS, strict=True):
                rate = false_call_rate(gpucnv.run(null, folder / "out", **chosen), null.n_probes)
                with scratch() as out:
                    seconds = command_cost("run", simulation.cohort.path, *flags(chosen), out=out).seconds
                    f1 = Scorer.of(simulation).compare(gpucnv.load(out).calls).events.f1
                row += [f"{f1:.2f}", f"{rate:,.2f}", f"{seconds:.1f}"]
        if options.data:
            real = gpucnv.read(options.data / "illumina-chr21/log2.tsv.gz")
            spiked = gpucnv.simulate(folder / "spiked", into=real, seed=seed)
            for row, chosen in zip(rows, METHODS, strict=True):
                if chosen.get("waves") != "gc":  # That data set has no GC.
                    unspiked, result = (
                        gpucnv.run(each, folder / name, **chosen)
                        for name, each in (("a", real), ("b", spiked.cohort))
                    )
                    row.append(f"{score_spiked(spiked, result, unspiked).events.f1:.2f}")
    print(" | ".join(["method", *(size["platform"] for size in COHORTS), "spiked F1"]))
    print("\n".join(" | ".join(row) for row in rows))


def marioni(options):
    with scratch() as folder:
        simulation = gpucnv.simulate(folder, **HAPMAP, seed=options.seeds[0])
        for label, chosen in (("published", {"paper": "marioni"}), ("repaired", {"waves": "loess"})):
            for caller in ("cnvfinder", "cnvmix"):
                result = gpucnv.run(simulation.cohort, folder / label, caller=caller, **chosen)
                trios = find_pedigree(result.samples).trios
                strangers = np.c_[trios[:, 0], np.roll(trios[:, 1:], 1, axis=0)]
                own, other = (inherited_share(result, each) for each in (trios, strangers))
                print(f"{label} {caller}: in a parent {own:.1%}, in strangers {other:.1%}; n = {len(trios)}")
            ratios = result.signal_to_noise(Scorer.of(simulation).select(simulation.truth)).dropna()
            gain, share = ratios["gain"], ratios["gain"] / ratios["before"]
            print(
                f"{label} loess: signal-to-noise of {len(gain):,} true events gains {gain.median():.2f} "
                f"({share.median():.1%}), and rises in {(gain > 0).mean():.0%}"
            )

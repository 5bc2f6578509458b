"""How right the calls are: on simulations, on CNVs spiked into real data, and with no CNVs at all."""

from scoring import Scorer, false_call_rate, passed, score_spiked
from textbook_cohort import simulate_platform

import gpucnv
from benchmarks.setting import scratch
from benchmarks.tuned_peer import best_comparison

PROBES, SAMPLES = 20_000, 100
# Samples and probes. Both sizes hold enough values to expect 10 or more calls at 0.1 per 100,000.
NULL_SIZES = [(100, 100_000), (10_000, 10_000)]


def on_simulations(options):
    print(f"{PROBES:,} probes × {SAMPLES} samples, scored by event on the autosomes of samples not made bad")
    for platform in options.platforms:
        for seed in options.seeds:
            with scratch() as folder:
                simulation = simulate_platform(folder, platform, probes=PROBES, samples=SAMPLES, seed=seed)
                calls, scorer = gpucnv.run(simulation.cohort, folder / "out").calls, Scorer.of(simulation)
                scores = _beside(scorer.compare(calls), best_comparison(simulation.cohort, scorer))
            confident = scorer.confident_precision(calls)
            print(f"{platform:<8} seed {seed}  {scores}  true at quality ≥ 20 {confident:.3f}")


def on_spikes(options):
    print("illumina-chr21, without failed samples and calls also made without spikes")
    source = options.data / "illumina-chr21"
    with scratch() as folder:
        real = gpucnv.read(source / "log2.tsv.gz", baf=source / "baf.tsv.gz", store=folder / "real.zarr")
        unspiked = gpucnv.run(real, folder / "unspiked")
        for label, max_carriers in (("up to 30%", None), ("one carrier", 1)):
            for seed in options.seeds:
                spiked = gpucnv.simulate(folder / "spiked", into=real, seed=seed, max_carriers=max_carriers)
                result = gpucnv.run(spiked.cohort, folder / f"{label} {seed}")
                peer = best_comparison(spiked.cohort, Scorer.of(spiked, passed(result)), real)
                print(f"{label:<11} seed {seed}  {_beside(score_spiked(spiked, result, unspiked), peer)}")


def without_cnvs(options):
    print("Calls per passed sample per 100,000 probes")
    for platform in options.platforms:
        for samples, probes in NULL_SIZES:
            for seed in options.seeds:
                with scratch() as folder:
                    null = simulate_platform(
                        folder, platform, probes=probes, samples=samples, seed=seed, cnvs=False
                    )
                    rate = false_call_rate(gpucnv.run(null.cohort, folder / "out"), probes)
                print(f"{platform:<8} seed {seed}  {probes:>7,} probes × {samples:>6,} samples  {rate:.3f}")


def _beside(ours, peer):
    events = ours.events
    errors = f"{(1 - events.f1) / (1 - peer.events.f1):.2f}×" if peer.events.f1 < 1 else "NA"
    return (
        f"{events.true:>5,} events  F1 {events.f1:.3f} (precision {events.precision:.3f}, "
        f"recall {events.recall:.3f}, cn {ours.cn_agreement:.3f})  "
        f"DNAcopy {peer.events.f1:.3f}  errors {errors}"
    )

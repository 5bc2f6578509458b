"""The Bayesian model: how fast it samples, and whether its intervals hold the truth."""

import json
import os
import statistics

import numpy as np
import pandas as pd
from calibration import (
    PAPER_SERIES,
    PLACE,
    cbs_fitted,
    coverage,
    end_errors,
    lai_series,
    paper_series,
    pooled_beside_single,
    sensitivity,
    thinned_deletion,
    true_amplitudes,
    windows_with_events,
)
from plain_gibbs import sample_one_event
from scoring import Scorer, passed

import gpucnv
from benchmarks.peers import ask
from benchmarks.published import HAPMAP, SNP_ARRAY
from benchmarks.setting import scratch
from benchmarks.speed import REPEATS, command_cost, seconds_of
from gpucnv.methods import Bayes

WINDOWS, PLAIN_WINDOWS, SWEEPS = 8192, 256, 500


def windows_a_second(seed):
    values, method = _timed_windows(seed), Bayes(chains=1, sweeps=SWEEPS, warmup=100)
    return WINDOWS / _median_seconds(lambda: gpucnv.segment(values, method, events=1))


def _timed_windows(seed):
    return paper_series(1000, 0.4, [(200, 50, 1.5)], seed, WINDOWS)


def speed(options):
    ours, cores = windows_a_second(options.seeds[0]), len(os.sched_getaffinity(0))
    some = np.ascontiguousarray(_timed_windows(options.seeds[0])[:, :PLAIN_WINDOWS].T)
    plain = PLAIN_WINDOWS / _median_seconds(lambda: sample_one_event(some, SWEEPS, 2, 1, 0.16))
    print(
        f"Windows a second: {ours:,.0f}; NumPy on one core {plain:,.0f}; {ours / cores / plain:.1f}× per core"
    )

    with scratch() as folder:
        for size in (HAPMAP, SNP_ARRAY):
            store = gpucnv.simulate(folder / size["platform"], **size, seed=options.seeds[0]).cohort.path
            for flags in ([], ["--refine"], ["--caller", "bayes"]):
                cost, steps = _warm_run(store, flags, repeats=1 if flags and size is SNP_ARRAY else REPEATS)
                pooling = steps["pool ends"] / (cost.seconds - steps["pool ends"])
                print(
                    f"{size['probes']:,} × {size['samples']} {' '.join(flags)}: {cost.seconds:.1f} s, "
                    f"{cost.gibibytes:.2f} GiB; refining {steps.get('refine', 0):.1f} s; "
                    f"pooling adds {pooling:.1%}"
                )


def windows(options):
    for seed in options.seeds:
        print(f"Seed {seed}")
        for rows in (120, 500):
            values, truth = windows_with_events(2000, rows, seed)
            given, chosen = (gpucnv.segment(values, events=events).events for events in (1, None))
            chosen = chosen.drop_duplicates("window", keep=False)
            _show(f"  {rows} probes, told of one event, covered", coverage(given, truth, truth.columns))
            _show(
                f"  the {len(chosen):,} where it finds one",
                coverage(chosen, truth.loc[chosen["window"]], truth.columns),
            )
        for name, (rows, sd, events) in PAPER_SERIES.items():
            chosen = gpucnv.segment(paper_series(rows, sd, events, seed, 100)).windows["events"]
            print(f"  {name}: the right number in {(chosen == len(events)).sum()} of 100")
        for rows in (100, 500):
            noise = paper_series(rows, 0.4, [], seed, 2000)
            exact, paper = (
                gpucnv.segment(*each).windows["events"] == 0
                for each in ([noise], [noise[:, :100], Bayes.published()])
            )
            print(
                f"  noise of {rows} probes: no event in {exact.mean():.2%}; as published {paper.mean():.0%}"
            )

        values, inside = lai_series(seed, 1000)
        segments = ask("DNAcopy", values)[0].sort_values(["column", "first"])
        with scratch() as folder:
            fitted = {
                "bayes": gpucnv.segment(values).fitted.to_numpy(),
                "bayes, as published": gpucnv.segment(values, Bayes.published()).fitted.to_numpy(),
                "cbs": cbs_fitted(values, folder),
                "DNAcopy": np.repeat(segments["mean"].to_numpy(), segments["probes"])
                .reshape(values.T.shape)
                .T,
            }
        for name, each in fitted.items():
            _show(
                f"  {name}, found at false rates", pd.Series(sensitivity(each, inside), ["1%", "5%", "10%"])
            )


def intervals(options):
    with scratch() as folder:
        for platform in ("snp", "oligo", "depth", "bac"):
            size = {"platform": platform, "probes": 30_000, "samples": 100}
            pairs = (
                (
                    gpucnv.simulate(folder / "cnvs", **size, seed=seed),
                    gpucnv.simulate(folder / "null", **size, seed=seed, cnvs=False).cohort,
                )
                for seed in options.seeds
            )
            _hold_to_truth(platform, pairs, folder / "out")
        if options.data:
            real = gpucnv.read(options.data / "illumina-chr21/log2.tsv.gz")
            pairs = (
                (gpucnv.simulate(folder / "spiked", into=real, seed=seed), real) for seed in options.seeds
            )
            _hold_to_truth("spiked", pairs, folder / "out")
            shares = np.repeat([1, 0.5, 0.2, 0.1, 0.03], 3)
            thinned = pd.concat(
                thinned_deletion(options.data, shares, folder, seed) for seed in options.seeds
            )
            print(
                "A deletion at these shares of its reads: the widths of the intervals, in bases and in log2"
            )
            print(
                thinned.groupby("share")[["ends", "amplitude", "log_bayes_factor"]]
                .median()
                .round(2)
                .to_string()
            )


def _hold_to_truth(label, simulations, out):
    """`simulations` yields each with its cohort without CNVs."""
    parts = []
    for simulation, without in simulations:
        cohort, result = simulation.cohort, gpucnv.run(simulation.cohort, out, refine=True)
        truth = Scorer.of(simulation, passed(result)).select(simulation.truth)
        if cohort.signal_kind == "depth":
            truth = truth.assign(amplitude=np.log2(truth["cn"].where(truth["cn"] > 0) / 2))
        else:
            truth = truth.assign(amplitude=true_amplitudes(truth, cohort, without))
        calls, loci, true, carriers = pooled_beside_single(result, truth, cohort)
        errors = {
            name: end_errors(each, true, cohort) for name, each in (("single", calls), ("pooled", loci))
        }
        parts.append(
            (calls, loci, true.assign(**errors, common=carriers >= 10, first=~loci["locus"].duplicated()))
        )
    calls, loci, true = (pd.concat(each, ignore_index=True) for each in zip(*parts, strict=True))
    _show(
        f"{label}: {len(calls):,} calls, {calls['converged'].mean():.1%} converged, covered",
        coverage(calls, true, PLACE),
    )
    _show("  and", coverage(*(each[true["amplitude"].notna()] for each in (calls, true)), ["amplitude"]))
    _show(
        f"  {true['first'].sum():,} loci, covered", coverage(loci[true["first"]], true[true["first"]], PLACE)
    )
    _show("  error in probes, with ten or more carriers", true[true["common"]][["single", "pooled"]].mean())


def _show(label, figures):
    print(f"{label}: {', '.join(f'{name} {value:.3f}' for name, value in figures.items())}")


def _median_seconds(work):
    """After one run that warms the caches."""
    work()
    return statistics.median(seconds_of(work) for _ in range(REPEATS))


def _warm_run(store, flags, repeats):
    """The run of median length, and its steps' seconds. With repeats, one before them warms the caches."""
    runs = []
    for _ in range(repeats + (repeats > 1)):
        with scratch() as out:
            runs.append(
                (
                    command_cost("run", store, *flags, out=out),
                    json.loads((out / "run.json").read_text())["seconds"],
                )
            )
    return sorted(runs[-repeats:], key=lambda run: run[0])[repeats // 2]

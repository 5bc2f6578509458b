"""The published methods beside the R packages that they follow: how alike, and how much faster."""

import statistics
from itertools import combinations

import numpy as np
from scoring import breakpoint_agreement

import gpucnv
from benchmarks.peers import ask
from benchmarks.setting import scratch
from benchmarks.speed import REPEATS, command_cost, flags
from gpucnv.methods import CBS, NoWaves
from gpucnv.methods.cnvmix.fitting import Search, fit_mixtures

HAPMAP = {"platform": "bac", "probes": 26_574, "samples": 270}
SNP_ARRAY = {"platform": "snp", "probes": 550_000, "samples": 200}
PARK = {"platform": "oligo", "probes": 502_117, "samples": 40}
PEER_CLONES = 1000


def agreement(options):
    with scratch() as folder:
        for seed in options.seeds:
            clones = _some_clones(gpucnv.simulate(folder, **HAPMAP, seed=seed).cohort)
            theirs, ours = ask("mclust", clones.T)[0], fit_mixtures(clones, Search(), 1024, 64)
            same, near = ours.components == theirs["components"], (ours.bic - theirs["bic"]).abs() < 0.05
            print(
                f"mclust, seed {seed}: of {len(clones)}, {same.sum()} in components and {near.sum()} in BIC"
            )
            for platform in ("snp", "oligo", "bac"):
                cohort = gpucnv.simulate(
                    folder, platform=platform, probes=40_000, samples=40, seed=seed
                ).cohort
                _beside_dnacopy(f"{platform}, seed {seed}", cohort, folder)
        for name in ("illumina-chr21", "coriell-bac") if options.data else ():
            _beside_dnacopy(name, gpucnv.read(options.data / name / "log2.tsv.gz"), folder, runs=4)


def steps(options):
    print(
        f"The step in a warm process, as run.json times it, the median of {REPEATS}; then the whole command"
    )
    with scratch() as folder:
        hapmap, snp, park = (
            gpucnv.simulate(folder / size["platform"], **size, seed=options.seeds[0]).cohort
            for size in (HAPMAP, SNP_ARRAY, PARK)
        )
        for cohort, window, some in ((hapmap, 50, 40), (snp, 50, 4), (snp, 200, 2)):
            limma = _peer_seconds("limma", cohort, cohort.signal[:, :some], window)
            _time(
                f"loess of {window}",
                cohort,
                "correct",
                limma,
                waves="loess",
                settings={"loess.window": window},
            )

        mclust = ask("mclust", _some_clones(hapmap).T)[1] * hapmap.n_probes / PEER_CLONES
        _time("all 17 mixtures", hapmap, "call", mclust, repeats=1, paper="marioni")
        _time("default CNVmix", hapmap, "call", mclust, caller="cnvmix")

        corrected = gpucnv.run(park, folder / "corrected", until="correct")
        values = np.concatenate(
            [corrected.signal(name, ["S00001", "S00002"]).corrected for name, *_ in park.contigs]
        )
        _time("CBS, corrected", park, "call", _peer_seconds("DNAcopy", park, values, 2), caller="cbs")
        dnacopy = _peer_seconds("DNAcopy", park, park.signal[:, :4], 2)
        _time("CBS, with the waves in", park, "call", dnacopy, caller="cbs", waves="none")
        _time("MGVD", park, "call", None, caller="mgvd")
        _time("MGVD as published", park, "call", None, paper="park")


def _some_clones(cohort):
    values = cohort.signal[:]
    values = values[np.isfinite(values).sum(axis=1) >= 20]
    return values[np.linspace(0, len(values) - 1, PEER_CLONES).astype(int)]


def _beside_dnacopy(label, cohort, folder, runs=1):
    """Both see the signal as the run centred it."""
    result = gpucnv.run(cohort, folder / "out", waves=NoWaves.published(), caller=CBS.published())
    signals = [result.signal(name) for name, *_ in cohort.contigs]
    values, probes = np.concatenate([each.corrected for each in signals]), cohort.probe_table()
    names = cohort.samples["sample"].array
    found = (ask("DNAcopy", values, probes["chrom"], 2, seed)[0] for seed in range(1, 1 + runs))
    theirs = [_by_rank(each.assign(sample=names[each["column"].to_numpy()])) for each in found]
    ours, count = _by_rank(result.tables["cbs.segments"]), theirs[0].duplicated(["sample", "chrom"]).sum()
    print(
        f"DNAcopy, {label}, {count} breakpoints. Ours that it has; its that we have, for each of its seeds:"
    )
    print("   ", *("{:.1%}; {:.1%} ".format(*breakpoint_agreement(ours, each)) for each in theirs))
    if itself := [share for pair in combinations(theirs, 2) for share in breakpoint_agreement(*pair)]:
        print(f"    DNAcopy against itself: {min(itself):.1%} to {max(itself):.1%}")


def _by_rank(segments):
    """Probes may share a position, so count those with a value. DNAcopy also lists a segment of none."""
    segments = segments[segments["probes"] > 0]
    return segments.assign(first=segments.groupby("sample")["probes"].cumsum() - segments["probes"])


def _peer_seconds(peer, cohort, values, setting):
    return ask(peer, values, cohort.probe_table()["chrom"], setting)[1] * cohort.n_samples / values.shape[1]


def _time(label, cohort, step, peer, repeats=REPEATS, **methods):
    def seconds():
        with scratch() as out:
            return gpucnv.run(cohort, out, until="correct" if step == "correct" else None, **methods).record[
                "seconds"
            ]

    _, *runs = (seconds() for _ in range(1 + repeats))
    taken, grading = (statistics.median(run.get(name, 0) for run in runs) for name in (step, "grade"))
    # The command goes on to call, with kernels that its first run may have to compile.
    whole = [command_cost("run", cohort.path, *flags(methods)) for _ in range(1 + (step == "correct"))][-1]
    rate = cohort.n_probes * cohort.n_samples / taken / 1e6
    beside = f", {peer / taken:.0f}× the peer's {peer:,.0f} s" if peer else ""
    print(
        f"{label}, {cohort.n_probes:,} × {cohort.n_samples}: {taken:.2f} s, {rate:.1f} M values/s{beside}; "
        f"grading {grading:.2f} s; command {whole.seconds:.1f} s"
    )

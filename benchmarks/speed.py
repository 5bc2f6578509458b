"""How long gpucnv's commands take, each as a whole process."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import zarr

import gpucnv
from benchmarks.peers import ask
from benchmarks.setting import scratch

PROBES, SAMPLES = 550_000, 200
REPEATS = 3
LAUNCHER = Path(__file__).with_name("launcher.py")


class Cost(NamedTuple):
    seconds: float
    gibibytes: float


def measure(options):
    print(f"The median of {REPEATS} runs, after one that warms the caches; each writes to a new folder")
    with scratch() as folder:
        simulation = gpucnv.simulate(folder, probes=PROBES, samples=SAMPLES, seed=options.seeds[0])
        _main_job(simulation, options.peer_samples)
    print(f"--help: {_warm('--help', writes=False).seconds:.2f} s")
    if options.data is None:
        print("HapMap skipped: GPUCNV_DATA is not set.")
        return
    source = options.data / "hapmap-illumina"
    command = "run", source / "log2.tsv.gz", "--samples", source / "samples.tsv"
    with scratch() as cache:
        cold = command_cost(*command, environment=with_cache(cache))
    print(f"HapMap: {_warm(*command).seconds:.1f} s, and {cold.seconds:.1f} s once with an empty JAX cache")


def _main_job(simulation, peer_samples):
    store = simulation.cohort.path
    with_baf = _warm("run", store)
    _latecomer(simulation.cohort)
    zarr.open_group(store).attrs["has_baf"] = False
    seconds, gibibytes = _warm("run", store)
    rate = PROBES * SAMPLES / seconds / 1e6
    print(
        f"{PROBES:,} × {SAMPLES}, store to VCF: {seconds:.1f} s, {rate:.1f} M values/s, {gibibytes:.2f} GiB"
    )
    print(
        f"With BAF: {with_baf.seconds:.1f} s, {with_baf.gibibytes:.2f} GiB: {with_baf.seconds / seconds:.2f}×"
    )
    if peer_samples:
        _, taken = ask("DNAcopy", simulation.cohort.signal[:, :peer_samples], simulation.probes["chrom"])
        scaled = taken * SAMPLES / peer_samples
        print(
            f"DNAcopy: {scaled:,.0f} s, scaled from the first {peer_samples} samples: {scaled / seconds:.0f}×"
        )


def _latecomer(cohort):
    with scratch() as folder:
        command_cost("run", cohort.path, out=folder / "model")
        columns = {
            "Name": cohort.probe_names[:],
            "Chr": cohort.probe_table()["chrom"],
            "Position": cohort.end[:],
        }
        columns |= {"new.Log R Ratio": cohort.signal[:, 0], "new.B Allele Freq": cohort.baf[:, 0]}
        pd.DataFrame(columns).to_csv(folder / "new.txt", sep="\t", index=False)
        cost = _warm("run", folder / "new.txt", "--model", folder / "model")
    print(f"One sample with --model, text to VCF: {cost.seconds:.1f} s, {cost.gibibytes:.2f} GiB")


def _warm(*arguments, writes=True):
    _, *costs = (command_cost(*arguments, writes=writes) for _ in range(1 + REPEATS))
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.gibibytes for cost in costs))


def seconds_of(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def with_cache(folder):
    """The environment of a command that keeps its compiled kernels there."""
    return {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(folder)}


def command_cost(*arguments, writes=True, out=None, environment=None):
    with scratch() as folder:
        output = ["-o", out or folder / "out"] if writes else []
        command = [sys.executable, LAUNCHER, Path(sys.executable).with_name("gpucnv"), *arguments, *output]
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise SystemExit(f"gpucnv {arguments[0]} failed:\n{done.stderr}")
    seconds, kibibytes = map(float, done.stdout.split())
    return Cost(seconds, kibibytes / 2**20)


def flags(arguments):
    """A command's options for these arguments of its function."""
    options = [(name, value) for name, value in arguments.items() if name != "settings"]
    options += [("set", f"{key}={value}") for key, value in arguments.get("settings", {}).items()]
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in options]

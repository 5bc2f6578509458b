"""The largest cohorts under the default limit on memory, each beside a tenth of itself."""

import shutil

import pandas as pd

from benchmarks.setting import scratch
from benchmarks.speed import command_cost

# Probes and samples; then the smaller cohorts to hold it against.
SHAPES = {
    (550_000, 1_170): [(55_000, 1_170), (550_000, 117)],
    (20_000, 50_000): [(20_000, 5_000)],
    (42_000_000, 40): [(4_200_000, 40)],
}


def cohorts(options):
    print("One run each, after a run of the smaller cohort has filled the compilation cache")
    for shape, tenths in SHAPES.items():
        if options.samples not in (None, shape[1]):
            continue
        smaller = [_default_run(each, options.seeds[0], warm_up=True) for each in tenths]
        seconds = _default_run(shape, options.seeds[0])
        print("    against the tenths:", ", ".join(f"{seconds / each:.1f}×" for each in smaller))


def simulated(folder, shape, seed, platform="oligo"):
    """In a process of its own, which gives its memory back before the runs."""
    sizes = "--probes", str(shape[0]), "--samples", str(shape[1])
    command_cost("simulate", "--platform", platform, *sizes, "--seed", str(seed), out=folder)
    return folder / "cohort.zarr"


def _default_run(shape, seed, warm_up=False):
    with scratch() as folder:
        store, out = simulated(folder, shape, seed), folder / "out"
        for _ in range(1 + warm_up):
            shutil.rmtree(out, ignore_errors=True)
            seconds, gibibytes = command_cost("run", store, out=out)
        disk = sum(file.stat().st_size for file in folder.rglob("*")) / 1e9
        command_cost("compare", out, folder / "truth.tsv", "--passed", out=folder / "scores.tsv")
        f1 = pd.read_csv(folder / "scores.tsv", sep="\t", index_col=0).loc["event", "f1"]
    print(f"{_size(shape)}: {seconds:.0f} s, {gibibytes:.2f} GiB, {disk:.1f} GB of disk, event F1 {f1:.2f}")
    return seconds


def _size(shape):
    return "{:,} × {:,}".format(*shape)

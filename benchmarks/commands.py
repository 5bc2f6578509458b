"""Every command and its Python function, on a small input and a large one."""

import numpy as np
import pandas as pd

import gpucnv
from benchmarks.setting import scratch
from benchmarks.speed import command_cost, flags, seconds_of, with_cache
from gpucnv.plotting import save_plot

SIZES = {"small": (12_000, 60), "large": (150_000, 400)}


def every_command(options):
    print("Seconds: the command with an empty compilation cache; with a full one; the function, called again")
    rows = {}
    for size, (probes, samples) in SIZES.items():
        with scratch() as folder:
            for label, arguments, function in _jobs(folder, probes, samples, options.seeds[0]):
                rows.setdefault(label, {}).update(
                    zip(_columns(size), _times(arguments, function), strict=True)
                )
    print(pd.DataFrame(rows).T.round(2).to_string())


def _columns(size):
    return [f"{size} {state}" for state in ("cold", "warm", "function")]


def _jobs(folder, probes, samples, seed):
    """Each one's label, the command's arguments but for -o, and the function of that output."""
    shape = {"platform": "snp", "probes": probes, "samples": samples, "seed": seed}
    sheet = gpucnv.simulate(folder, **shape, text=True).samples
    sheet.assign(height=np.random.default_rng(seed).normal(size=samples)).to_csv(
        folder / "sheet.csv", index=False
    )
    text, baf, sheet, truth = (folder / name for name in ("signal.tsv", "baf.tsv", "sheet.csv", "truth.tsv"))
    store, out = gpucnv.read(text, baf=baf, samples=sheet, store=folder / "read.zarr").path, folder / "out"
    result = gpucnv.run(store, out)

    def job(label, arguments, function, *given, **options):
        target = "store" if function is gpucnv.read else "out"
        return (
            label,
            [*arguments, *flags(options)],
            lambda path: function(*given, **options, **{target: path}),
        )

    yield job("simulate", ["simulate"], gpucnv.simulate, **shape)
    yield job("import", ["import", text], gpucnv.read, text, baf=baf)
    yield job("run", ["run", store], gpucnv.run, store)
    yield job("run --model", ["run", store], gpucnv.run, store, model=out)
    yield job("run --calls", ["run"], gpucnv.run, calls=out / "calls.tsv")
    yield job("compare", ["compare", out, truth], gpucnv.compare, out, truth)
    yield job("associate", ["associate", out], gpucnv.associate, out, trait="height")
    yield job("pca", ["pca", out], gpucnv.pca, out)
    for name in ("vcf", "plink", "bedgraph"):
        yield job(f"export {name}", ["export", out], gpucnv.export, out, format=name)
    commonest = result.loci["locus"][result.loci["carriers"].idxmax()]
    for kind, options in {
        "profile": {"sample": result.samples["sample"][0]},
        "heatmap": {"locus": commonest},
    }.items():
        yield job(f"plot {kind}", ["plot", kind, out], save_plot, kind, out, **options)
    if probes == SIZES["small"][0]:
        yield job("demo", ["demo"], gpucnv.demo)


def _times(arguments, function):
    name = "out.png" if arguments[0] == "plot" else "out"
    with scratch() as cache:
        environment, commands = with_cache(cache), []
        for _ in range(2):
            with scratch() as folder:
                commands.append(command_cost(*arguments, out=folder / name, environment=environment).seconds)
    for _ in range(2):
        with scratch() as folder:
            again = seconds_of(function, folder / name)
    return *commands, again

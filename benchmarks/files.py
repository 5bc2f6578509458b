"""How quickly each shape of text is imported, beside pandas; and how quickly results are exported."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.setting import scratch
from benchmarks.speed import command_cost

OPEN_FILES = 256
FIELDS = ["B Allele Freq", "Log R Ratio"]


def reading(options):
    print(f"gpucnv import as a whole process, with {OPEN_FILES} open files at most; the quicker of two runs")
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for label, (write, large, small) in SHAPES.items():
        megabytes, cost, plain = _import(write, large, options.seeds[0])
        _, tenth, _ = _import(write, small, options.seeds[0])
        print(
            f"{label}, {large[0]:,} × {large[1]:,}, {megabytes:,.0f} MB: "
            f"{megabytes / cost.seconds:.0f} MB/s, {cost.gibibytes:.2f} GiB, "
            f"{cost.seconds / tenth.seconds:.1f}× the time of a tenth, {plain / cost.seconds:.1f}× pandas"
        )


def longest(options):
    print("gpucnv import as a whole process; it needs 12 GB of disk")
    for label, (write, *shape) in LONGEST.items():
        with scratch() as folder:
            _apart(write, folder, *shape, np.random.default_rng(options.seeds[0]))
            print(f"{label}, {shape[0]:,} × {shape[1]:,}: {command_cost('import', folder).gibibytes:.2f} GiB")


def exporting(options):
    with scratch() as folder:
        size = "--probes", "550000", "--samples", "200", "--seed", str(options.seeds[0])
        command_cost("simulate", *size, out=folder / "simulation")
        command_cost("run", folder / "simulation" / "cohort.zarr", out=folder / "run")
        for name in ("vcf", "bed", "seg", "rawcnv", "plink", "genotypes", "dosage", "bedgraph"):
            seconds, gibibytes = command_cost("export", folder / "run", "--format", name)
            print(f"{name}, 550,000 × 200: {seconds:.1f} s, {gibibytes:.2f} GiB")


def _import(write, shape, seed):
    with scratch() as folder:
        _apart(write, folder, *shape, np.random.default_rng(seed))
        files = sorted(folder.iterdir())
        cost = min(command_cost("import", folder) for _ in range(2))
        return sum(file.stat().st_size for file in files) / 1e6, cost, _apart(_pandas_seconds, files)


def _apart(function, *arguments):
    """In a new process, which gives its gigabytes back before a command is timed."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _pandas_seconds(files):
    """Parsing alone: nothing is joined, sorted or stored."""
    started = time.perf_counter()
    for file in files:
        pd.read_csv(file, sep="\t", low_memory=True, dtype={"Chr": str})
    return time.perf_counter() - started


def _probes(count, rng):
    """In no order, as a report's order by name is to the genome."""
    names = np.char.add("rs", (rng.permutation(count) + 10**6).astype(str))
    return {
        "Name": pa.array(names),
        "Chr": rng.integers(1, 23, count),
        "Position": rng.integers(1, 10**8, count),
    }


def _signal(shape, rng):
    return rng.normal(0, 0.2, shape).round(4)


def _fields(count, rng, prefix=""):
    values = (
        (rng.choice([0, 0.5, 1], count) + _signal(count, rng) / 8).clip(0, 1).round(4),
        _signal(count, rng),
    )
    return {prefix + field: column for field, column in zip(FIELDS, values, strict=True)}


def _write(path, parts):
    options = pa.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    with path.open("wb") as file:
        for part in parts:
            file.write(("\t".join(part) + "\n").encode() * (file.tell() == 0))
            pa.csv.write_csv(pa.table(part), file, options)


def _wide(folder, n_probes, n_samples, rng):
    probes, height = _probes(n_probes, rng), 10**7 // n_samples

    def part(first):
        rows = {name: column[first : first + height] for name, column in probes.items()}
        values = _signal((n_samples, len(rows["Chr"])), rng)
        return rows | {f"s{number}": column for number, column in enumerate(values)}

    _write(folder / "wide.txt", map(part, range(0, n_probes, height)))


def _long(folder, n_probes, n_samples, rng, by_sample):
    probes, samples = pa.table(_probes(n_probes, rng)), pa.array([f"NA{n:05}" for n in range(n_samples)])

    def part(first):
        rows = np.arange(first, min(first + 10**6, n_probes * n_samples))
        probe, sample = np.divmod(rows, n_probes)[::-1] if by_sample else np.divmod(rows, n_samples)
        named = dict(zip(probes.column_names, probes.take(probe).columns, strict=True))
        return named | {"Sample ID": samples.take(sample)} | _fields(len(rows), rng)

    _write(folder / "long.txt", map(part, range(0, n_probes * n_samples, 10**6)))


def _per_sample(folder, n_probes, n_samples, rng):
    probes = _probes(n_probes, rng)
    for number in range(n_samples):
        _write(folder / f"{number}.txt", [probes | _fields(n_probes, rng, f"s{number}.")])


def _tiled(numbers, n_probes):
    """A probe every 70 bases of 22 chromosomes, named as NimbleGen does."""
    chrom, index = np.divmod(numbers, n_probes // 22 + 1)
    chrom, pos = chrom + 1, 70 * index + 1
    digits = [pc.utf8_lpad(pa.array(each).cast(pa.string()), n, "0") for each, n in ((chrom, 2), (pos, 9))]
    names = pc.binary_join_element_wise("CHR", digits[0], "FS", digits[1], "")
    return {"probe": names, "chrom": chrom, "start": pos, "end": pos + 50}


def _tiling(path, samples, n_probes, rng, shuffled, columns=("probe", "chrom", "start", "end")):
    def part(numbers):
        probes = _tiled(numbers, n_probes)
        return {name: probes[name] for name in columns} | {s: _signal(len(numbers), rng) for s in samples}

    order = rng.permutation(n_probes) if shuffled else np.arange(n_probes)
    _write(path, map(part, np.array_split(order, n_probes // 10**6 + 1)))


def _one_tiling(folder, n_probes, n_samples, rng, **layout):
    _tiling(folder / "wide.txt", [f"s{number}" for number in range(n_samples)], n_probes, rng, **layout)


def _tiling_each(folder, n_probes, n_samples, rng, **layout):
    for number in range(n_samples):
        _tiling(folder / f"{number}.txt", [f"s{number}"], n_probes, rng, **layout)


def _mapped_tiling(folder, n_probes, n_samples, rng):
    _one_tiling(folder, n_probes, n_samples, rng, shuffled=True, columns=["probe"])
    _tiling(folder / "map.txt", [], n_probes, rng, shuffled=True)


LONGEST = {
    "wide, in genome order": (partial(_one_tiling, shuffled=False), 42_000_000, 3),
    "wide, shuffled": (partial(_one_tiling, shuffled=True), 42_000_000, 3),
    "a file per sample, each in its own order": (partial(_tiling_each, shuffled=True), 42_000_000, 3),
    "wide, with a map in another order": (_mapped_tiling, 42_000_000, 3),
    "very wide": (_wide, 2_000, 50_000),
}
# The probes and samples of each shape, and of a tenth of it.
SHAPES = {
    "long, by sample": (partial(_long, by_sample=True), (700_000, 40), (700_000, 4)),
    "long, by probe": (partial(_long, by_sample=False), (700_000, 40), (70_000, 40)),
    "wide": (_wide, (3_000_000, 40), (300_000, 40)),
    "very wide": (_wide, (15_000, 10_000), (1_500, 10_000)),
    "a file per sample": (_per_sample, (700_000, 40), (700_000, 4)),
    "many files": (_per_sample, (10_000, 5_000), (10_000, 500)),
}

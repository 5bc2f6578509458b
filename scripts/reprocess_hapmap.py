#!/usr/bin/env python
"""Run gpucnv's default and each paper's methods on HapMap signal, and compare them in one table.

The same command again does only what is unfinished or has changed. See docs/hapmap.md.
"""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

import pandas as pd

import gpucnv

METHODS = ("default", "marioni", "park", "teo", "zhang", "ionita")
HWE_LEVEL = 0.01
COMPARISON, FINISHED = "comparison.tsv", "finished.json"


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="signal files, a folder or list of them, or a store")
    add("--pedigree", required=True, type=_file, metavar="TABLE", help="HapMap's, or any sample sheet")
    add("-o", "--out", required=True, type=Path, metavar="DIR", help="the folder to write")
    add("--methods", nargs="+", choices=METHODS, default=METHODS, help="which to run (default: all)")
    add("--truth", type=_file, metavar="TABLE", help="true calls, or a matrix of copy numbers")
    add("--truth-one-based", action="store_true", help="the truth's start counts from 1, as HapMap 3's does")
    add = parser.add_argument_group("as in gpucnv run").add_argument
    for option in ("probes", "baf", "signal", "build", "memory"):
        add(f"--{option}")
    for option in ("invert", "one-based"):
        add(f"--{option}", action="store_true")
    add("--device", default="auto")
    return parser.parse_args(arguments)


def import_once(options: argparse.Namespace) -> gpucnv.Cohort:
    """A run that stops early keeps its import, and knows when any of the files behind it has changed."""
    names = ("probes", "baf", "signal", "build", "invert", "one_based", "memory", "device")
    given = {name: getattr(options, name) for name in names}
    started = gpucnv.run(options.inputs, options.out / "import", waves="none", until="correct", **given)
    # Joined afterwards, so that correcting the pedigree needs no new import.
    return gpucnv.read(started.cohort().path, samples=options.pedigree, build=options.build)


def run_once(cohort: gpucnv.Cohort, method: str, options: argparse.Namespace) -> gpucnv.Result:
    """Running again would be quick, from the cache, but would lose the time that the work took."""
    folder = options.out / method

    def stamp(result: gpucnv.Result) -> str:
        # The seconds tell this run from any that has replaced it.
        asked = [gpucnv.__version__, cohort.fingerprint, cohort.build, options.device]
        return json.dumps([*asked, result.record["seconds"]])

    with suppress(FileNotFoundError, gpucnv.GpucnvError):
        if (folder / FINISHED).read_text() == stamp(result := gpucnv.load(folder)):
            _say(f"{method}: already done")
            return result
    _say(f"{method}: running")
    paper = None if method == "default" else method
    result = gpucnv.run(cohort, folder, paper=paper, device=options.device, memory=options.memory)
    (folder / FINISHED).write_text(stamp(result))
    return result


def describe(result: gpucnv.Result) -> dict[str, Any]:
    passed, loci = result.samples[result.samples["passed"]], result.loci
    offspring = loci["offspring"].sum()
    inherited = (loci["inherited_share"] * loci["offspring"]).sum()
    return {
        "samples_passed": len(passed),
        "calls_per_sample": passed["calls"].mean(),
        "regions": len(loci),
        "carrier_children": offspring,
        "inherited_share": inherited / offspring if offspring else None,
        "hwe_tested": loci["hwe_p"].count(),
        "hwe_failed": (loci["hwe_p"] < HWE_LEVEL).sum(),
    }


def score(result: gpucnv.Result, cohort: gpucnv.Cohort, options: argparse.Namespace) -> dict[str, float]:
    comparison = gpucnv.compare(
        result, options.truth, cohort=cohort, passed=True, one_based=options.truth_one_based
    )
    return {
        "truth_precision": comparison.events.precision,
        "truth_recall": comparison.events.recall,
        "truth_f1": comparison.events.f1,
        "truth_genotypes": comparison.measures()["value"]["nonreference_concordance"],
    }


def tabulate(
    results: Mapping[str, gpucnv.Result], cohort: gpucnv.Cohort, options: argparse.Namespace
) -> dict[str, dict[str, Any]]:
    """Each method's measures."""
    rows = {
        method: describe(result)
        | (score(result, cohort, options) if options.truth else {})
        | {f"f1_with_{other}": None for other in results}
        | {"seconds": sum(result.record["seconds"].values())}
        for method, result in results.items()
    }
    for one, other in combinations(results, 2):
        f1 = gpucnv.compare(results[one], results[other], cohort=cohort, passed=True).events.f1
        rows[one][f"f1_with_{other}"] = rows[other][f"f1_with_{one}"] = f1
    return rows


def reprocess(options: argparse.Namespace) -> dict[str, str]:
    """Write and print the comparison. Returns why each method that failed did."""
    cohort, methods = import_once(options), list(dict.fromkeys(options.methods))
    _say(f"{cohort.n_probes:,} probes x {cohort.n_samples:,} samples", *cohort.report["notes"])
    results, errors = {}, {}
    for method in methods:
        try:
            results[method] = run_once(cohort, method, options)
        except Exception as error:  # Whatever stops one method, the others are still wanted.
            why = str(error) if isinstance(error, gpucnv.GpucnvError) else repr(error)
            errors[method] = " ".join(why.split())
    table = pd.DataFrame.from_dict(tabulate(results, cohort, options), orient="index", dtype=float)
    table = table.reindex(methods).rename_axis("method").round(3)
    written = table.assign(error=pd.Series(errors, dtype=object))
    written.to_csv(options.out / COMPARISON, sep="\t", na_rep="NA", float_format="%.10g")
    if results:
        print(table.T.to_string(na_rep="NA", float_format="{:,.10g}".format))
    _say(f"The comparison is in {options.out / COMPARISON}")
    return errors


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        errors = reprocess(parse(arguments))
    except (gpucnv.GpucnvError, OSError) as error:
        sys.exit(f"reprocess_hapmap: {error}")
    if errors:
        sys.exit("\n".join(f"reprocess_hapmap: {method} failed: {why}" for method, why in errors.items()))


def _file(name: str) -> Path:
    """A wrong name should not wait for hours of runs."""
    if not Path(name).exists():
        raise argparse.ArgumentTypeError(f"there is no file {name}")
    return Path(name)


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr)


if __name__ == "__main__":
    main()

import argparse
import importlib
import os
import sys
from pathlib import Path

from benchmarks.setting import keep_to_cores

SECTIONS = {
    "speed": ("speed", "measure"),
    "scale": ("scale", "cohorts"),
    "device": ("device", "targets"),
    "commands": ("commands", "every_command"),
    "longest": ("files", "longest"),
    "breakage": ("breakage", "main"),
    "reading": ("files", "reading"),
    "export": ("files", "exporting"),
    "regions": ("population", "regions"),
    "sampler": ("bayes", "speed"),
    "association": ("population", "association"),
    "steps": ("published", "steps"),
    "agreement": ("published", "agreement"),
    "methods": ("choosing", "methods"),
    "marioni": ("choosing", "marioni"),
    "accuracy": ("accuracy", "on_simulations"),
    "spiked": ("accuracy", "on_spikes"),
    "null": ("accuracy", "without_cnvs"),
    "alleles": ("cohorts", "alleles"),
    "mosaics": ("cohorts", "mosaics"),
    "latecomers": ("cohorts", "latecomers"),
    "windows": ("bayes", "windows"),
    "intervals": ("bayes", "intervals"),
    "frequencies": ("population", "frequencies"),
    "discordance": ("population", "discordance"),
    "calibration": ("population", "calibration"),
}
NEED_DATA = {"spiked", "alleles", "discordance"}
PLATFORMS = ["snp", "oligo", "bac", "depth", "textbook"]


def main():
    parser = argparse.ArgumentParser(
        "scripts/benchmark", description="gpucnv beside DNAcopy, limma, mclust and statsmodels."
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--seeds", nargs="+", type=int, default=[101], help="of the simulations and spikes")
    parser.add_argument("--platforms", nargs="+", choices=PLATFORMS, default=PLATFORMS)
    parser.add_argument("--cores", type=int, default=2, help="that each program may use (default: 2)")
    parser.add_argument("--peer-samples", type=int, default=4, help="that DNAcopy is timed on; 0 skips it")
    parser.add_argument("--shrink", type=int, default=1, help="divides the probes of device, for a trial")
    parser.add_argument("--samples", type=int, help="keeps scale to its cohort of so many")
    options = parser.parse_args()
    if unknown := [name for name in options.sections if name not in SECTIONS]:
        parser.error(f"unknown section {unknown[0]}: choose from {', '.join(SECTIONS)}")
    options.data = Path(os.environ["GPUCNV_DATA"]) if os.environ.get("GPUCNV_DATA") else None

    sys.stdout.reconfigure(line_buffering=True)
    cores = keep_to_cores(options.cores)
    for name, (module, function) in SECTIONS.items():
        if name in (options.sections or SECTIONS):
            print(f"\n== {name}, on {cores} cores")
            if name in NEED_DATA and options.data is None:
                print("Skipped: GPUCNV_DATA is not set.")
                continue
            # Imported only now, so that the thread pools of NumPy and JAX are bound to the cores too.
            getattr(importlib.import_module(f"benchmarks.{module}"), function)(options)


if __name__ == "__main__":
    main()

"""Regions, frequencies and association: how right, and how fast."""

import warnings

import numpy as np
import pandas as pd
from scoring import frequency_errors, region_measures

import gpucnv
from benchmarks.biobank import genotyped_cohort, write_calls
from benchmarks.setting import scratch
from benchmarks.speed import command_cost, seconds_of
from gpucnv.methods import Composite, Cover

CALLS, PEOPLE = 10_000_000, 500_000
LOCI, TESTED_PEOPLE, COVARIATES, PEER_LOCI = 10_000, 10_000, 10, 300
SIMULATED = {"snp": 100_000, "oligo": 100_000, "depth": 100_000, "bac": 26_574}
SIMULATED_SAMPLES, PERMUTATIONS = 200, 20


def frequencies(options):
    print(f"Mean error of allele frequency at common loci, in {SIMULATED_SAMPLES} samples")
    for platform in (each for each in options.platforms if each in SIMULATED):
        errors = []
        for seed in options.seeds:
            with scratch() as folder:
                size = {"probes": SIMULATED[platform], "samples": SIMULATED_SAMPLES}
                simulation = gpucnv.simulate(folder, platform=platform, seed=seed, **size)
                cbs = gpucnv.run(simulation.cohort, folder / "out", caller="cbs").calls
                errors.append(
                    frequency_errors(simulation, gpucnv.run(simulation.cohort, folder / "out"), cbs)
                )
        errors = pd.concat(errors).abs()
        print(
            f"{platform:<6} {len(errors)} loci  default {errors['ours'].mean():.4f} "
            f"(median {errors['ours'].median():.4f}, {(errors['ours'] > 0.05).sum()} loci over 0.05)  "
            f"counting CBS's calls {errors['counted'].mean():.4f}"
        )


def discordance(options):
    rules = {
        "all calls, u = 1": Cover(samples=1, percentile=0),
        "COVER u = 1, c = 60": Cover(samples=1),
        "COVER u = 1, c = 60, clustered": Cover(samples=1, cluster="complete"),
        "COVER u = 3, c = 60": Cover(),
        "COMPOSITE v = 94": Composite(),
        "COMPOSITE v = 99": Composite(percentile=99),
    }
    for source in ("GW", "HD"):
        for label, rule in rules.items():
            with scratch() as folder:
                measures = region_measures(options.data, source, rule, folder)
            shares = measures["value"][["discordance", "reciprocal", "region_recall", "carrier_discordance"]]
            listed = "  ".join(f"{name} {share:.3f}" for name, share in shares.items())
            print(f"{source}  {label:<31} {measures['of']['discordance']:>5,} regions  {listed}")


def regions(options):
    print(f"{CALLS:,} calls of {PEOPLE:,} people, from text to the result folder")
    every_call = "--paper", "teo", "--set", "cover.percentile=0"
    for exact_ends in (True, False):
        with scratch() as folder:
            write_calls(folder, CALLS, PEOPLE, options.seeds[0], exact_ends)
            probes = "--probes", folder / "probes.tsv"
            runs = {"every call, no two alike": every_call}
            if exact_ends:
                runs = {
                    "--paper teo": ("--paper", "teo", *probes),
                    "every call": (*every_call, *probes),
                    "every call, average linkage": (*every_call, *probes, "--set", "cover.cluster=average"),
                    "--regions reciprocal": probes,
                }
            for label, choices in runs.items():
                files = "--calls", folder / "calls.tsv", "--samples", folder / "samples.tsv"
                seconds, gibibytes = command_cost("run", *files, *choices, "--memory=8G")
                print(f"{label:<28} {seconds:.0f} s, {gibibytes:.1f} GiB")


def association(options):
    import statsmodels.api as sm

    print(f"{LOCI:,} loci × {TESTED_PEOPLE:,} people, {COVARIATES} covariates")
    names = [f"c{number}" for number in range(COVARIATES)]
    with scratch() as folder:
        result, sheet = genotyped_cohort(folder / "out", LOCI, TESTED_PEOPLE, COVARIATES, options.seeds[0])
        some = result.genotypes(result.loci["locus"][:PEER_LOCI]).to_numpy(float, na_value=np.nan)
        design = sm.add_constant(sheet[names].to_numpy())
        for trait, model, fitting in (("height", sm.OLS, {}), ("disease", sm.Logit, {"disp": 0})):
            gpucnv.associate(result, trait, covariates=names)
            ours = min(seconds_of(gpucnv.associate, result, trait, covariates=names) for _ in range(3))
            command = command_cost(
                "associate", result.path, "--trait", trait, "--covariates", ",".join(names)
            )
            peer = seconds_of(_loop, model, fitting, sheet[trait].to_numpy(), design, some) * LOCI / PEER_LOCI
            print(
                f"{trait}: {ours:.2f} s, or {command.seconds:.1f} s as a command; {model.__name__} "
                f"{peer:.0f} s, scaled from {PEER_LOCI} loci: {peer / ours:.0f}×"
            )


def calibration(options):
    print(f"P-values below a level, as a multiple of that level, over {PERMUTATIONS} permutations")
    rng, people = np.random.default_rng(options.seeds[0]), 2000
    traits = {
        "normal": rng.normal(size=people),
        "log-normal": rng.lognormal(0, 1.2, people),
        "half cases": np.arange(people) < people / 2,
        "2% cases": np.arange(people) < people / 50,
        "six groups": rng.choice(list("abcdef"), people, p=[0.5, 0.3, 0.1, 0.05, 0.03, 0.02]),
    }
    with scratch() as folder:
        result, sheet = genotyped_cohort(folder / "out", 5000, people, 2, options.seeds[0])
        for name, values in traits.items():
            covariates = [] if name == "six groups" else ["c0", "c1"]
            sheets = (sheet.assign(trait=rng.permutation(values)) for _ in range(PERMUTATIONS))
            tests = (
                gpucnv.associate(result, "trait", covariates=covariates, samples=each) for each in sheets
            )
            loci = pd.concat(each.loci for each in tests).dropna(subset="p")
            for rare, some in loci.groupby(loci["carriers"] <= 20):
                rates = {
                    column: [
                        round(float((some[column] < level).mean() / level), 2)
                        for level in (0.05, 0.01, 0.001)
                    ]
                    for column in some.columns.intersection(["p", "model_p"])
                }
                print(f"{name:<11} {'up to' if rare else 'over '} 20 carriers, at 0.05, 0.01, 0.001: {rates}")


def _loop(model, fitting, trait, design, dosages):
    """The usual way. Logit is not Firth's: it is cheaper, and gives up on separated loci."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for dosage in dosages:
            typed = ~np.isnan(dosage)
            if np.ptp(dosage[typed]):
                try:
                    model(trait[typed], np.column_stack([design, dosage])[typed]).fit(**fitting).pvalues[-1]
                except np.linalg.LinAlgError:
                    continue

"""How the tests and the benchmark hold credible intervals to the truth."""

import numpy as np
import pandas as pd

import gpucnv
from gpucnv.kernels.spread import mean
from gpucnv.methods import CBS, NoWaves
from gpucnv.population.call_sets import rows_of
from gpucnv.population.clustering import closest_regions

PLACE = ["start", "end"]
# Reads of 150 bases, in a bin of 1,000.
_READS_PER_DEPTH = 1000 / 150
# Zhang and Gerstein's examples, as `paper_series` takes them.
PAPER_SERIES = {
    "one event": (500, 0.4, [(200, 50, 1.5)]),
    "four events": (1000, 0.1, [(100, 30, 0.7), (200, 20, -0.3), (400, 80, 1.5), (600, 90, -0.6)]),
    "two distant events": (700, 0.4, [(100, 20, 2), (600, 20, -2)]),
}


def windows_with_events(n, rows, seed, sd=0.25):
    """(rows, n) noise with one event in each window, of 3 to 60 probes and 1 to 4 SDs; and those events."""
    rng = np.random.default_rng(seed)
    width = np.exp(rng.uniform(np.log(3), np.log(61), n)).astype(int)
    start, amplitude = rng.integers(0, rows - width + 1), sd * rng.uniform(1, 4, n) * rng.choice([-1, 1], n)
    inside = (np.arange(rows)[:, None] >= start) & (np.arange(rows)[:, None] < start + width)
    truth = pd.DataFrame({"start": start, "stop": start + width, "amplitude": amplitude})
    return rng.normal(0, sd, (rows, n)) + amplitude * inside, truth


def coverage(found, truth, names):
    """The share of the rows whose interval holds the truth. One that is missing does not."""
    truth = truth.set_axis(found.index)
    within = {
        name: (truth[name] >= found[f"{name}_low"]) & (truth[name] <= found[f"{name}_high"]) for name in names
    }
    return pd.DataFrame(within).fillna(False).mean().astype(float)


def matched(calls, truth, cohort):
    """The calls that overlap a true event of their sample and type, each beside the closest."""
    group = pd.factorize(pd.concat([each["sample"] + each["type"] for each in (calls, truth)]))[0]
    apart = np.split(group[:, None] * cohort.n_probes, [len(calls)])
    match = closest_regions(rows_of(calls, cohort) + apart[0], rows_of(truth, cohort) + apart[1], 0.01)
    return calls[match >= 0].reset_index(drop=True), truth.iloc[match[match >= 0]].reset_index(drop=True)


def true_amplitudes(truth, with_cnvs, without):
    """Each event's mean log2 shift, from the same array cohort with and without its CNVs."""
    shift, column = with_cnvs.signal[:] - without.signal[:], pd.Index(with_cnvs.samples["sample"])
    places = zip(rows_of(truth, with_cnvs), column.get_indexer(truth["sample"]), strict=True)
    return [float(mean(shift[first:stop, at])) for (first, stop), at in places]


def end_errors(found, truth, cohort):
    """How many probes each row's two median ends lie from the truth, on average."""
    medians = found.assign(**{end: found[f"{end}_median"].fillna(found[end]).astype(int) for end in PLACE})
    return np.abs(rows_of(medians, cohort) - rows_of(truth, cohort)).mean(axis=1)


def pooled_beside_single(result, truth, cohort):
    """For the true events that refined calls found: the calls, their loci, the truth, and its carriers."""
    calls, true = matched(result.calls.dropna(subset="locus"), truth, cohort)
    loci = result.loci.set_index("locus").loc[calls["locus"]].reset_index()
    return calls, loci, true, true["locus"].map(truth["locus"].value_counts()).to_numpy()


def paper_series(rows, sd, events, seed, copies=1):
    """(rows, copies) noise with the same (start, width, amplitude) events in each copy."""
    values = np.random.default_rng(seed).normal(0, sd, (rows, copies))
    for start, width, amplitude in events:
        values[start : start + width] += amplitude
    return values


def lai_series(seed, copies):
    """Signal-to-noise 1 and width 40, after Lai et al. 2005; and which probes the event covers."""
    return paper_series(100, 0.25, [(30, 40, 0.25)], seed, copies), (np.arange(100) >= 30) & (
        np.arange(100) < 70
    )


def sensitivity(fitted, inside, false_rates=(0.01, 0.05, 0.1)):
    """The share of the event's (probes, copies) fitted values above thresholds that so few others pass."""
    return [(fitted[inside] > np.quantile(fitted[~inside], 1 - rate)).mean() for rate in false_rates]


def cbs_fitted(values, out):
    """Each value's segment mean, by CBS with DNAcopy's defaults."""
    rows, copies = values.shape
    names = [f"s{number:05}" for number in range(copies)]
    cohort = gpucnv.from_arrays(values, chrom=["1"] * rows, pos=1000 * np.arange(1, rows + 1), samples=names)
    result = gpucnv.run(cohort, out, waves=NoWaves.published(), caller=CBS.published(undo_sd=0))
    segments = result.tables["cbs.segments"]
    return np.repeat(segments["mean"].to_numpy(), segments["probes"]).reshape(copies, rows).T


def thinned_deletion(data, shares, out, seed):
    """A 12 kb deletion that NA19210 alone has, refined with these shares of that sample's reads."""
    table = pd.read_csv(data / "depth-genomes/depth.tsv.gz", sep="\t").query("62e6 <= start < 67e6")
    reads, rng = np.rint(table["NA19210"] * _READS_PER_DEPTH).astype(int), np.random.default_rng(seed)
    call = pd.DataFrame(
        [{"sample": "NA19210", "chrom": "chr1", "start": 64_374_000, "end": 64_386_000, "cn": 1}]
    )
    rows = []
    for at, share in enumerate(shares):
        path = out / f"depth-{seed}-{at}.tsv"
        table.assign(NA19210=rng.binomial(reads, share) / _READS_PER_DEPTH).to_csv(
            path, sep="\t", index=False
        )
        rows.append(gpucnv.run(path, out / "out", calls=call, refine=True, signal="depth").calls)
    refined = pd.concat(rows, ignore_index=True).assign(share=shares)
    width = {name: refined[f"{name}_high"] - refined[f"{name}_low"] for name in (*PLACE, "amplitude")}
    return refined.assign(ends=(width["start"] + width["end"]) / 2, amplitude=width["amplitude"])

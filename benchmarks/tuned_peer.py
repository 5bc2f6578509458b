"""DNAcopy at its best: every choice left to its user is made by looking at the truth.

The choices are whether to subtract each probe's median and, for losses and gains separately, the cut-off in
log2, whether to join neighbours that pass it, the fewest probes, and a cut-off in standard errors.
"""

import warnings
from itertools import product

import numpy as np
import pandas as pd
from scoring import SEX_CHROMOSOMES

from benchmarks.peers import cached_segments
from gpucnv.population.comparison import compare_calls

CUTOFFS = [0.02, 0.05, 0.08, 0.1, 0.125, 0.15, 0.175, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6]
FEWEST_PROBES = np.array([1, 3, 4, 5, 6, 8, 10])
STANDARD_ERRORS = np.array([0, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 10, 12])


def best_comparison(cohort, scorer, unspiked=None):
    """DNAcopy's best score. With `unspiked`, calls that it also makes on that cohort are left out."""
    comparisons = []
    for centre_probes in (False, True):
        segments = _segments(cohort, scorer, centre_probes)
        native = segments[:0] if unspiked is None else _segments(unspiked, scorer, centre_probes)
        comparisons.append(scorer.compare(_best_calls(segments, native, scorer)))
    return max(comparisons, key=lambda comparison: comparison.events.f1)


def _segments(cohort, scorer, centre_probes):
    autosomal = ~scorer.probes["chrom"].isin(SEX_CHROMOSOMES).to_numpy()
    probes, log2 = scorer.probes[autosomal], cohort.signal[:][autosomal]
    if cohort.signal_kind == "depth":
        log2 = np.where(log2.any(axis=1, keepdims=True), np.log2(log2 + 0.5), np.nan)
    log2 -= np.nanmedian(log2, axis=0)
    if centre_probes:
        with warnings.catch_warnings(action="ignore"):  # of probes without any value
            log2 -= np.nanmedian(log2, axis=1, keepdims=True)
    log2 = log2[:, pd.Index(cohort.samples["sample"]).get_indexer(scorer.samples)]
    noise = 1.4826 * np.nanmedian(np.abs(np.diff(log2, axis=0)), axis=0) / np.sqrt(2)
    found = cached_segments(log2, probes["chrom"])
    return found.assign(
        sample=np.take(scorer.samples, found["column"]),
        chrom=probes["chrom"].to_numpy()[found["first"]],
        start=probes["start"].to_numpy()[found["first"]],
        end=probes["end"].to_numpy()[found["last"]],
        total=found["mean"] * found["probes"] / noise[found["column"]],
    )


def _best_calls(segments, native, scorer):
    """Losses and gains never match each other, so each is counted alone, then paired in all ways."""
    truth = scorer.select(scorer.truth)
    losses, gains = (_choices(segments, native, scorer, truth, kind) for kind in ("loss", "gain"))
    called, matched = (
        np.add.outer(losses[name].to_numpy(), gains[name].to_numpy()) for name in ("n", "true")
    )
    best = np.unravel_index(np.argmax(matched / (called + len(truth))), called.shape)
    chosen = losses.iloc[best[0]], gains.iloc[best[1]]
    return pd.concat(choice["candidates"][choice["kept"]] for choice in chosen)


def _choices(segments, native, scorer, truth, kind):
    choices = []
    for cutoff, join in product(CUTOFFS, (False, True)):
        calls = scorer.without(*(_past_cutoff(table, kind, cutoff, join) for table in (segments, native)))
        true = compare_calls(calls, truth, probes=scorer.probes).call_matched
        probes = calls["probes"].to_numpy()
        z = np.abs(calls["total"].to_numpy()) / np.sqrt(probes)
        for fewest, errors in product(FEWEST_PROBES, STANDARD_ERRORS):
            kept = (probes >= fewest) & (z >= errors)
            choices.append({"n": kept.sum(), "true": true[kept].sum(), "candidates": calls, "kept": kept})
    # Of the choices with as many true calls, only the one with the fewest calls can be best.
    return pd.DataFrame(choices).sort_values("n").drop_duplicates("true")


def _past_cutoff(segments, kind, cutoff, join):
    past = segments["mean"] * (-1 if kind == "loss" else 1) >= cutoff
    continues = past.shift(fill_value=False) & join
    runs = segments[past].groupby(["sample", "chrom", (~continues).cumsum()[past]])
    calls = runs.agg({"start": "min", "end": "max", "probes": "sum", "total": "sum"})
    return calls.reset_index(["sample", "chrom"]).assign(type=kind)

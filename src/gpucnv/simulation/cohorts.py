"""A cohort whose CNVs are known: made from nothing, or by spiking a real one."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from gpucnv.display import summary_html, tally
from gpucnv.errors import GpucnvError
from gpucnv.formats.tsv import write_tsv
from gpucnv.genome.ploidy import Kind
from gpucnv.simulation import files
from gpucnv.simulation.artefacts import Floats
from gpucnv.simulation.assay import Assay
from gpucnv.simulation.events import truth_table
from gpucnv.simulation.layout import place_probes
from gpucnv.simulation.people import draw_samples
from gpucnv.simulation.platforms import PLATFORMS
from gpucnv.simulation.spiking import SpikedAssay, draw_spikes
from gpucnv.simulation.streams import stream
from gpucnv.simulation.variants import draw_events
from gpucnv.store.arrays import PathLike, read_array, spans
from gpucnv.store.cohort import Cohort, CohortWriter
from gpucnv.store.urls import refuse_urls


@dataclass(frozen=True, eq=False)
class Simulation:
    """A cohort with its truth.

    Attributes
    ----------
    truth
        `sample chrom start end type cn probes locus`, 0-based and half-open, from first to last probe.
    samples
        `sample father mother sex batch bad`, where `bad` marks those made too noisy to use. A spiked
        cohort keeps its own sheet.
    probes
        `probe chrom start end`, with which `compare_calls` counts overlap in probes.
    """

    cohort: Cohort
    truth: pd.DataFrame
    samples: pd.DataFrame
    probes: pd.DataFrame

    def _repr_html_(self) -> str:
        facts = {
            "true CNVs": tally(Counter(self.truth["type"])),
            "folder": self.cohort.path.parent,
        }
        return summary_html(f"Simulation of {self.cohort.outline}", facts, {"The first CNVs": self.truth})


@dataclass(frozen=True)
class _Plan:
    probes: pd.DataFrame
    samples: pd.DataFrame
    events: pd.DataFrame
    measure: Callable[[slice, slice], list[Floats]]
    store_options: dict[str, Any]


def simulate(
    out: PathLike,
    *,
    platform: str = "snp",
    probes: int = 30_000,
    samples: int = 100,
    seed: int = 0,
    cnvs: bool = True,
    text: bool = False,
    into: Cohort | PathLike | None = None,
    max_carriers: int | None = None,
) -> Simulation:
    """Write `cohort.zarr`, `truth.tsv` and `samples.tsv` to the folder `out`.

    Parameters
    ----------
    platform
        "snp", "oligo", "bac" or "depth".
    cnvs
        False gives the same cohort without its CNVs.
    text
        Also write `signal.tsv`, and `baf.tsv` where there is BAF.
    into
        A real cohort, or its store, to spike a copy of. It decides the platform, probes and samples.
    max_carriers
        The most samples that carry one spiked CNV. The default is 30% of them.
    """
    refuse_urls(out)
    out = Path(out)
    if max_carriers is not None and into is None:
        raise GpucnvError(
            "max_carriers applies to spiked CNVs. Give a cohort to spike into, or leave it out."
        )
    _check_at_least(0, seed=seed)
    _check_at_least(1, probes=probes, samples=samples, max_carriers=max_carriers)
    if into is None:
        settings: dict[str, Any] = {"platform": platform, "probes": int(probes), "samples": int(samples)}
        plan = _plan_cohort(platform, probes, samples, seed, cnvs)
    else:
        source = into if isinstance(into, Cohort) else Cohort.open(into)
        if source.path.resolve() == (out / files.STORE).resolve():
            raise GpucnvError(
                f"{source.path} would be replaced by its spiked copy. Choose another output folder."
            )
        settings = {"into": source.fingerprint, "max_carriers": max_carriers and int(max_carriers)}
        plan = _plan_spikes(source, max_carriers, seed, cnvs)
    settings |= {"seed": int(seed), "cnvs": bool(cnvs)}

    truth = truth_table(plan.events, plan.probes, plan.samples)
    places = plan.probes.drop(columns="gc", errors="ignore")
    with files.staged(out, settings) as folder:
        cohort = _write_store(plan, folder / files.STORE, settings)
        write_tsv(truth, folder / files.TRUTH)
        write_tsv(plan.samples, folder / files.SAMPLES)
        for name, values in ((files.SIGNAL, cohort.signal), (files.BAF, cohort.baf)):
            if text and values is not None:
                files.write_wide_table(values, places, list(plan.samples["sample"]), folder / name)
    return Simulation(Cohort.open(out / files.STORE), truth, plan.samples, places)


def _check_at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise GpucnvError(f"{name} is {value}. Give a whole number of at least {least}.")


def _plan_cohort(name: str, n_probes: int, n_samples: int, seed: int, cnvs: bool) -> _Plan:
    if name not in PLATFORMS:
        raise GpucnvError(f"Unknown platform {name!r}. Choose from {', '.join(PLATFORMS)}.")
    platform = PLATFORMS[name]
    probes = place_probes(platform, n_probes, stream(seed, "probes"))
    samples = draw_samples(n_samples, stream(seed, "samples"))
    events = draw_events(platform, probes, samples["sex"].to_numpy(), stream(seed, "events"))
    events = events if cnvs else events[:0]
    options = {"signal_kind": platform.signal_kind, "has_baf": platform.has_baf}
    assay = Assay(platform, probes, samples, events, seed)
    return _Plan(probes.assign(gc=assay.gc), samples, events, assay.measure, options)


def _plan_spikes(source: Cohort, max_carriers: int | None, seed: int, cnvs: bool) -> _Plan:
    probes = pd.DataFrame(
        {
            "probe": read_array(source.probe_names).astype(object),
            "chrom": [name for name, first, stop in source.contigs for _ in range(first, stop)],
            "start": read_array(source.start),
            "end": read_array(source.end),
        }
    )
    if source.gc is not None:
        probes["gc"] = read_array(source.gc)
    events = draw_spikes(source, probes, max_carriers, stream(seed, "spikes"))
    events = events if cnvs else events[:0]
    named = {region.kind: probes["chrom"][region.first] for region in source.regions}
    sex_chromosomes = [named.get(kind, kind.value) for kind in (Kind.X, Kind.Y)]
    options = {
        "signal_kind": source.signal_kind,
        "has_baf": source.baf is not None,
        "build": source.build,
        "sex_chromosomes": sex_chromosomes if named.keys() & {Kind.X, Kind.Y, Kind.PAR} else "none",
    }
    return _Plan(probes, source.samples, events, SpikedAssay(source, events, seed).measure, options)


def _write_store(plan: _Plan, path: Path, settings: dict[str, Any]) -> Cohort:
    # Which samples are bad is part of the truth, which the store must not give away.
    sheet = plan.samples if "into" in settings else plan.samples.drop(columns="bad")
    writer = CohortWriter(path, plan.probes, sheet, report={"simulation": settings}, **plan.store_options)
    for rows in spans(len(plan.probes), writer.tile[0]):
        for columns in spans(len(plan.samples), writer.tile[1]):
            writer.write(rows, columns, *plan.measure(rows, columns))
    return writer.finish()

"""What a run keeps of its fit so that new samples can be called against it, and the way back from that."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import zarr

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.likelihood import Platform
from gpucnv.store.arrays import PathLike, open_array, read_array
from gpucnv.store.cohort import Cohort, Region
from gpucnv.store.model import Baseline, KnownLoci, Model, Norms, ProbeModel, open_platform, save_array
from gpucnv.store.result import Result
from gpucnv.store.rulers import Contig, Probes

_GROUP = "reference"
MOST_PEERS = 1000
_OF_LOCI = ("inside", "coefficients", "noise", "density")
_PER_SAMPLE = ("ploidy", "centre", "terms", "noise", "waviness", "drift")


@dataclass(frozen=True)
class Reference:
    """A finished run's model. `peers` are the baselines of some of its samples that passed QC."""

    path: Path
    identity: str
    ruler: Probes
    regions: tuple[Region, ...]
    signal_kind: str
    probes: ProbeModel
    alleles: zarr.Array | None
    peers: dict[Kind, Baseline]
    platform: Platform
    loci: KnownLoci
    norms: Norms

    @classmethod
    def open(cls, path: PathLike) -> Self:
        result = Result(path)
        stored = result.stored_group()
        if f"model/{_GROUP}" not in stored:
            earlier = result.record["parameters"].get("model")
            fix = f"Give {earlier}" if earlier else "Run its cohort again with the default methods"
            raise GpucnvError(f"The run in {path} has no model to call new samples against. {fix}.")
        model: Any = stored["model"]
        group = model[_GROUP]
        facts: dict[str, Any] = dict(group.attrs)

        def read(name: str) -> Any:
            return read_array(open_array(group, name))

        contigs = tuple(Contig(*each) for each in facts["contigs"])
        ends = open_array(group, "start"), open_array(group, "end")
        return cls(
            path=result.path,
            identity=str(stored.attrs["identity"]),
            ruler=Probes(contigs, facts["build"], facts["sex_chromosomes"], *ends),
            regions=tuple(Region(first, stop, Kind(kind)) for first, stop, kind in facts["regions"]),
            signal_kind=facts["signal_kind"],
            probes=ProbeModel(*(open_array(model, f"probe_{name}") for name in ProbeModel._fields)),
            alleles=open_array(group, "probe_alleles") if "probe_alleles" in group else None,
            peers={
                Kind(kind): Baseline(**{name: read(f"{kind}_{name}") for name in arrays}, **numbers)
                for kind, arrays, numbers in facts["baselines"]
            },
            platform=open_platform(model),
            loci=KnownLoci(
                pd.DataFrame({name: read(f"locus_{name}") for name in facts["locus_columns"]}),
                read_array(open_array(model, "mixtures")),
                **{name: read(name) for name in _OF_LOCI},
                penalty=facts["penalty"],
                fitted=facts["fitted"],
            ),
            norms=Norms(
                facts["limits"],
                pd.DataFrame(facts["sexes"]).astype({"x": float, "y": float}),
                facts["depth_scale"],
            ),
        )


def save_reference(parent: zarr.Group, model: Model, cohort: Cohort, norms: Norms) -> None:
    """Beside what `Model.save` has put in the group."""
    group, correction, loci = parent.create_group(_GROUP), model.correction, model.loci
    assert loci
    peers, baselines = np.flatnonzero(correction.passed)[:MOST_PEERS], []
    arrays: dict[str, Any] = {"start": cohort.start, "end": cohort.end}
    for kind, baseline in correction.baselines.items():
        values = {each.name: getattr(baseline, each.name) for each in fields(baseline)}
        per_sample = [name for name in (*_PER_SAMPLE, "target_levels") if values[name] is not None]
        own = {name: values[name][peers] for name in per_sample} | {"prior_sd": baseline.prior_sd}
        arrays |= {f"{kind}_{name}": array for name, array in own.items()}
        # New samples have no part in the offsets, so how far those could reach no longer matters.
        baselines.append((kind, list(own), {"offset_drift": baseline.offset_drift, "reach": 0.0}))
    arrays |= {f"locus_{name}": column.to_numpy() for name, column in loci.table.items()}
    arrays |= {name: getattr(loci, name) for name in _OF_LOCI}
    arrays |= {"probe_alleles": correction.alleles.probes} if correction.alleles else {}
    for name, array in arrays.items():
        save_array(array, group, name, tuple(f"{name}_{axis}" for axis in range(array.ndim)), array.dtype)
    sexes = norms.sexes.astype(object).where(norms.sexes.notna(), None)
    facts = {
        name: getattr(cohort, name)
        for name in ("contigs", "regions", "build", "sex_chromosomes", "signal_kind")
    }
    facts |= {
        "baselines": baselines,
        "locus_columns": list(loci.table),
        "penalty": loci.penalty,
        "fitted": loci.fitted,
    }
    group.update_attributes(facts | norms._replace(sexes=sexes.to_dict("list"))._asdict())  # type: ignore[arg-type]

"""All that is fitted to a cohort."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.regression import Design, make_design
from gpucnv.store.arrays import create_array, read_array, spans
from gpucnv.store.blocks import Step
from gpucnv.store.layout import Layout, pad, padded_width

# A probe's offset, its slope on the sample's X level, and its loadings on the factors.
TERMS = 12
FIRST_FACTOR = 2


@dataclass(frozen=True)
class Baseline:
    """What the samples look like without CNVs, on one kind of chromosome and on the working scale.

    Attributes
    ----------
    ploidy, centre, terms
        Per sample: expected copies; its level; its (samples, `TERMS`) weights on the probes' coefficients.
    noise, waviness, drift
        Per sample, the SD of: one typical probe (NaN if the sample is not called here); its own slow
        wave; and what neighbouring probes still share once that is removed.
    prior_sd
        (`TERMS`,) how large the probes' coefficients are.
    offset_drift
        The SD that neighbouring probes' offsets share.
    reach
        The largest offset that is not suspected of being a CNV shared by a small cohort.
    """

    ploidy: NDArray[np.int8]
    centre: NDArray[np.float32]
    terms: NDArray[np.float32]
    noise: NDArray[np.float32]
    waviness: NDArray[np.float32]
    drift: NDArray[np.float32]
    prior_sd: NDArray[np.float32]
    offset_drift: float
    reach: float

    def design(self, samples: NDArray[np.int64], fitted: NDArray[np.bool_] | bool = True) -> Design:
        """The regression of a probe on these samples, padded. Only the `fitted` ones shape it."""
        width = padded_width(len(samples))
        noise = np.where(fitted, self.noise[samples], np.nan)
        return make_design(
            pad(self.terms[samples], width, fill=0), pad(noise, width), self.prior_sd, self.reach
        )


class ProbeModel(NamedTuple):
    """Per probe: (probes, `TERMS`) coefficients, noise against a typical probe, and replicate weight."""

    coefficients: zarr.Array
    noise: zarr.Array
    weight: zarr.Array


@dataclass(frozen=True)
class Correction:
    """A cohort's corrected log2 ratios, and the fit that made them."""

    step: Step
    layout: Layout
    depth: bool
    passed: NDArray[np.bool_]
    baselines: dict[Kind, Baseline]
    probes: ProbeModel
    log2: zarr.Array


@dataclass(frozen=True)
class Model:
    """The correction's fit and, once loci are genotyped, the platform and each locus's mixture."""

    correction: Correction
    platform: Platform | None = None
    mixtures: NDArray | None = None

    def summary(self) -> dict[str, Any]:
        """The facts that a reader of the run's record wants."""
        layout, main = self.correction.layout, next(iter(self.correction.baselines.values()))
        facts: dict[str, Any] = {
            "probes_called": sum(region.stop - region.first for region in layout.regions),
            "factors": int((main.prior_sd[FIRST_FACTOR:] > 0).sum()),
        }
        if self.platform is not None:
            facts["levels"] = np.asarray(self.platform.levels, float).round(3).tolist()
            facts["tail_df"] = np.asarray(self.platform.df, float).round(1).tolist()
        return facts

    def save(self, group: zarr.Group) -> None:
        for name, source in self.correction.probes._asdict().items():
            dims = ("probe", "term")[: source.ndim]
            target = create_array(
                group,
                f"probe_{name}",
                source.shape,
                dims,
                np.float32,
                (1 << 17, *source.shape[1:]) if source.shape[0] > 1 << 17 else source.shape,
            )
            for rows in spans(source.shape[0], target.chunks[0]):
                target[rows] = read_array(source, rows)
        facts: dict[str, Any] = {
            kind.value: {"prior_sd": each.prior_sd.tolist(), "offset_drift": each.offset_drift}
            for kind, each in self.correction.baselines.items()
        }
        if self.platform is not None and self.mixtures is not None:
            facts["platform"] = {name: np.asarray(x).tolist() for name, x in self.platform._asdict().items()}
            shape = self.mixtures.shape
            chunks = max(1, min(shape[0], 1 << 17)), shape[1]
            create_array(group, "mixtures", shape, ("locus", "parameter"), np.float32, chunks)[...] = (
                self.mixtures
            )
        group.update_attributes(facts)

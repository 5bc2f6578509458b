"""All that is fitted to a cohort."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import zarr
from numpy.typing import DTypeLike, NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.genome.stretches import replicate_weights
from gpucnv.kernels.alleles import ProbeAlleles, SampleAlleles
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.regression import Design, make_design
from gpucnv.store.arrays import create_array, read_array, spans
from gpucnv.store.blocks import Step
from gpucnv.store.cohort import Cohort
from gpucnv.store.layout import HALO, Block, Layout, pad, padded_width

# A probe's offset, its slope on the sample's X level, and its loadings on the factors.
TERMS = 12
X_TERM, FIRST_FACTOR = 1, 2
# Below this many samples, what they share at a probe may be a CNV as well as an offset.
SMALL_COHORT = 10
_SAVED_ROWS = 1 << 17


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
    target_levels
        (samples, targets) on a targeted panel, from which the centres came.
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
    target_levels: NDArray[np.float32] | None = None

    def design(self, samples: NDArray[np.int64], fitted: NDArray[np.bool_] | bool = True) -> Design:
        """The regression of a probe on these samples, padded. Only the `fitted` ones shape it."""
        width = padded_width(len(samples))
        noise = np.where(fitted, self.noise[samples], np.nan)
        return make_design(
            pad(self.terms[samples], width, fill=0), pad(noise, width), self.prior_sd, self.reach
        )

    def with_waves_left(self) -> Self:
        """For signal that keeps its waves: they are then part of what neighbouring probes share."""
        return replace(self, waviness=0 * self.waviness, drift=np.hypot(self.drift, self.waviness))


class ProbeModel(NamedTuple):
    """Per probe: (probes, `TERMS`) coefficients, noise against a typical probe, and replicate weight."""

    coefficients: zarr.Array
    noise: zarr.Array
    weight: zarr.Array

    @classmethod
    def of(cls, step: Step, layout: Layout) -> Self:
        """Arrays for the step's blocks to fill."""
        return cls(
            per_probe(step, "coefficients", layout, TERMS),
            per_probe(step, "noise", layout),
            per_probe(step, "weight", layout),
        )

    def offsets(self, block: Block, halo: bool = True) -> NDArray:
        offsets = block.read(self.coefficients, slice(1), 1)[:, 0]
        return offsets if halo else offsets[HALO : HALO + block.height]


def per_probe(step: Step, name: str, layout: Layout, *terms: int) -> zarr.Array:
    """An array of one value for each probe, or of so many `terms`, for the step's blocks to fill."""
    shape, chunks = (layout.n_probes, *terms), (layout.blocks()[0].height, *terms)
    return step.array(name, shape, ("probe", "term")[: len(shape)], np.float32, chunks)


def weigh_replicates(cohort: Cohort, block: Block) -> NDArray:
    """The `ProbeModel.weight` of a block's probes."""
    stretch = block.layout.stretch(np.arange(block.with_halo.start, block.with_halo.stop))
    weights = replicate_weights(stretch, block.read(cohort.start), block.read(cohort.end))
    return weights[HALO : HALO + block.height]


class Norms(NamedTuple):
    """What samples are judged by: the limits of QC, and the signs of sex in some that passed.

    `depth_scale` turns a sample's mean depth into its library.
    """

    limits: dict[str, float]
    sexes: pd.DataFrame
    depth_scale: float

    def shown(self) -> dict[str, float]:
        return {name: float(f"{limit:.4g}") for name, limit in self.limits.items() if name != "heterozygous"}


class Alleles(NamedTuple):
    """The cohort's BAF, the (probes, 3) fields of `ProbeAlleles`, and each sample's part of the fit."""

    baf: zarr.Array
    probes: zarr.Array
    samples: SampleAlleles

    def of_samples(self, ploidy: NDArray[np.int8]) -> SampleAlleles:
        """One chromosome has no heterozygotes to lose or to split."""
        return self.samples._replace(noise=np.where(ploidy == 2, self.samples.noise, np.nan))

    def of_probes(self, block: Block) -> ProbeAlleles:
        """As columns, for a block and its halo."""
        return ProbeAlleles(*block.read(self.probes, slice(None), 3).T[..., None])


@dataclass(frozen=True)
class Correction:
    """A cohort's corrected log2 ratios, and the fit that made them.

    `library` is each sample's usual depth. Without `has_offsets`, the probes are taken to be all alike.
    `bins` has the mean of each `Layout.bin_probes` probes on the working scale, with own waves left in.
    """

    step: Step
    layout: Layout
    depth: bool
    library: NDArray[np.float32]
    passed: NDArray[np.bool_]
    baselines: dict[Kind, Baseline]
    probes: ProbeModel
    log2: zarr.Array
    has_offsets: bool = False
    bins: zarr.Array | None = None
    alleles: Alleles | None = None

    @property
    def main(self) -> Baseline:
        """The baseline of the autosomes, or of what the cohort has in their place."""
        return next(iter(self.baselines.values()))

    def with_waves_left(self) -> Self:
        return replace(
            self, baselines={kind: each.with_waves_left() for kind, each in self.baselines.items()}
        )

    def of_samples(self, field: str, rows: NDArray, samples: NDArray) -> NDArray:
        """A per-sample field of the baselines, at rows and samples that broadcast."""
        kind = self.layout.kind(rows)
        values = [getattr(each, field)[samples] for each in self.baselines.values()]
        return np.select([kind == each for each in self.baselines], values)


class KnownLoci(NamedTuple):
    """What the default caller needs to find its loci again in further samples.

    Attributes
    ----------
    table
        ``first stop margin frequency carriers``; the ``window_first`` and ``window_stop`` for which a locus's
        rows were chosen; and the log odds ``loss_odds`` and ``gain_odds`` of the variants that it has.
    mixtures, inside, coefficients, noise
        Each locus's mixture, and its rows as they were fitted without the carriers' signal.
    density, penalty, fitted
        The prior of variants by class, the score that makes a segment, and the number of samples.
    """

    table: pd.DataFrame
    mixtures: NDArray
    inside: NDArray
    coefficients: NDArray
    noise: NDArray
    density: NDArray
    penalty: float
    fitted: int


@dataclass(frozen=True)
class Model:
    """The correction's fit and, once loci are genotyped, the platform and each locus's mixture.

    A row of `mixtures` holds the fields of `kernels.mixture.Mixture`, in order.
    """

    correction: Correction
    platform: Platform | None = None
    mixtures: NDArray | None = None
    loci: KnownLoci | None = None

    def summary(self) -> dict[str, Any]:
        """The facts that a reader of the run's record wants."""
        facts: dict[str, Any] = {"factors": int((self.correction.main.prior_sd[FIRST_FACTOR:] > 0).sum())}
        if self.platform is not None:
            facts["levels"] = self.platform.levels.astype(float).round(3).tolist()
            facts["tail_df"] = self.platform.df.astype(float).round(1).tolist()
        return facts

    def save(self, group: zarr.Group) -> None:
        for name, source in self.correction.probes._asdict().items():
            save_array(source, group, f"probe_{name}", ("probe", "term"))
        save_array(self.correction.library, group, "library", ("sample",))
        facts: dict[str, Any] = {
            kind.value: {"prior_sd": each.prior_sd.tolist(), "offset_drift": each.offset_drift}
            for kind, each in self.correction.baselines.items()
        }
        if self.platform is not None:
            facts["platform"] = {name: part.tolist() for name, part in self.platform._asdict().items()}
        if self.mixtures is not None:
            save_array(self.mixtures, group, "mixtures", ("locus", "parameter"))
        group.update_attributes(facts)


def open_platform(model: zarr.Group) -> Platform:
    """From the group that `Model.save` wrote."""
    parts: Any = model.attrs["platform"]
    return Platform(**{name: np.array(part, np.float32) for name, part in parts.items()})


def save_array(
    source: zarr.Array | NDArray,
    group: zarr.Group,
    name: str,
    dims: tuple[str, ...],
    dtype: DTypeLike = np.float32,
) -> None:
    n, *rest = source.shape
    chunks = min(max(n, 1), _SAVED_ROWS), *rest
    target = create_array(group, name, source.shape, dims[: source.ndim], dtype, chunks)
    for rows in spans(n, chunks[0]):
        target[rows] = read_array(source, rows) if isinstance(source, zarr.Array) else source[rows]

"""Looking along each sample's bins for long events, however few of the cells have them."""

from functools import partial

import numpy as np
import pandas as pd
import zarr
from numpy.typing import NDArray

from gpucnv.genome.ploidy import Kind
from gpucnv.kernels.alleles import SampleAlleles
from gpucnv.kernels.likelihood import Platform
from gpucnv.kernels.mosaics import Bins, bin_alleles, scan_bins
from gpucnv.kernels.scales import to_log2, to_working
from gpucnv.kernels.spread import densest_half, robust_sd, steps
from gpucnv.methods.steps import ENDS, Study, ends_of
from gpucnv.store.arrays import read_array, spans
from gpucnv.store.blocks import Arrays, take
from gpucnv.store.layout import HALO, Block, Layout, pad, padded_length
from gpucnv.store.model import Correction

# In anything shorter, the share of the cells cannot be told from how the probes respond.
LEAST_BASES, _LEAST_PROBES, _LEAST_BINS = 2_000_000, 20, 3
_FRACTIONS = np.array([0.15, 0.3, 0.55, 1], np.float32)
_PENALTY = 12.0
_BINS_AT_ONCE = 1 << 19
# A sample's own wave keeps its course for about this many probes.
_WAVE_PROBES = 256


def is_long(table: pd.DataFrame, study: Study) -> NDArray[np.bool_]:
    first, stop = ends_of(table).T
    long = stop - first >= max(_LEAST_PROBES, _LEAST_BINS * study.correction.layout.bin_probes)
    start, end = study.cohort.edges(first[long], stop[long])
    long[long] = end - start >= LEAST_BASES
    return long


def mixed_level(fraction: NDArray, copies: int, ploidy: int, platform: Platform, depth: bool) -> NDArray:
    """On the working scale, when this share of the cells have these copies. Intensities and reads add up."""
    changed, usual = 2 ** to_log2(platform.levels[[copies, ploidy]], depth)
    level = to_working(np.log2(fraction * changed + (1 - fraction) * usual), depth)
    return level - platform.levels[ploidy]


def imbalance(fraction: NDArray, direction: int) -> NDArray:
    """How far heterozygotes lie from one half."""
    return fraction / (2 * (2 + direction * fraction))


def level_variance(levels: NDArray, waviness: NDArray, layout: Layout) -> NDArray:
    """Of one of each sample's (bins, samples) levels, for sums over many: with the wave that bins share."""
    return robust_sd(steps(levels)) ** 2 / 2 + waviness**2 * max(_WAVE_PROBES / layout.bin_probes, 1) + 1e-6


def bin_contigs(layout: Layout) -> NDArray[np.int32]:
    """Each bin's contig if it lies within one autosome, and otherwise -1."""
    first = np.arange(0, layout.n_probes, layout.bin_probes)
    last = np.minimum(first + layout.bin_probes, layout.n_probes) - 1
    autosomal = np.zeros(len(first), bool)
    for region in layout.regions:
        autosomal |= (first >= region.first) & (last < region.stop) & (region.kind == Kind.AUTOSOME)
    return np.where(
        autosomal & (layout.contig(first) == layout.contig(last)), layout.contig(first), -1
    ).astype(np.int32)


def scan_for_long_events(study: Study, platform: Platform) -> pd.DataFrame:
    """``sample first stop direction``, on the autosomes of the samples that passed. None overlap."""
    correction, runner, layout = study.correction, study.runner, study.correction.layout
    step, alleles = runner.step("Looking for long events", correction.step, platform), None
    assert correction.bins is not None
    if correction.alleles:
        shape, chunks = (2, *correction.bins.shape), (2, *correction.bins.chunks)
        alleles = step.array("alleles", shape, ("term", "bin", "sample"), np.float32, chunks)
        runner.map_blocks(partial(_bin_block, correction, alleles), layout.blocks(), step.part("alleles"))
    width = min(layout.tile_width, 1 << max(_BINS_AT_ONCE // len(bin_contigs(layout)), 1).bit_length() - 1)
    work = partial(_scan_samples, correction, platform, alleles, width)
    found = runner.map_blocks(work, spans(layout.n_samples, width), step)
    events = _best_apart(found.table("events"))
    events = _to_chromosome_ends(
        events.assign(**{end: events[end] * layout.bin_probes for end in ENDS}), layout
    )
    return events[is_long(events, study)][["sample", *ENDS, "direction"]].reset_index(drop=True)


def _bin_block(correction: Correction, target: zarr.Array, block: Block) -> Arrays:
    alleles, layout, size = correction.alleles, block.layout, block.layout.bin_probes
    assert alleles
    probes, own = alleles.of_probes(block), slice(block.rows.start // size, -(-block.rows.stop // size))
    for columns in layout.sample_tiles():
        baf = block.read(alleles.baf, columns, layout.tile_width)
        samples = SampleAlleles(*(layout.across(each, columns) for each in alleles.samples))
        tiles = (
            slice(first, first + layout.tile_height)
            for first in range(HALO, len(baf) - HALO, layout.tile_height)
        )
        sums = np.concatenate(
            [bin_alleles(*take((baf, probes), rows), samples, size) for rows in tiles], axis=1
        )
        target[:, own, columns] = sums[:, : own.stop - own.start, : columns.stop - columns.start]
    return {}


def _scan_samples(
    correction: Correction, platform: Platform, alleles: zarr.Array | None, width: int, columns: slice
) -> Arrays:
    """Each kind of event's intervals, in bins."""
    layout, contig = correction.layout, bin_contigs(correction.layout)
    assert correction.bins is not None
    usable = (contig >= 0)[:, None] & correction.passed[columns]
    level = np.where(usable, read_array(correction.bins, (slice(None), columns)), np.nan)
    sums = (
        np.zeros((2, *level.shape), np.float32)
        if alleles is None
        else read_array(alleles, (slice(None), slice(None), columns))
    )
    noise = correction.alleles.samples.noise[columns] if correction.alleles else np.ones(level.shape[1])
    variance = level_variance(level, correction.main.waviness[columns], layout)
    height = padded_length(len(level))
    per_bin = (
        pad(pad(each, height), width, axis=1) for each in (level - densest_half(level)[0], *(sums * usable))
    )
    bins = Bins(*per_bin, *(pad(each.astype(np.float32), width) for each in (variance, noise)))

    directions = np.repeat([-1, 1], len(_FRACTIONS))
    shifts = np.concatenate(
        [mixed_level(_FRACTIONS, 2 + way, 2, platform, correction.depth) for way in (-1, 1)]
    )
    imbalances = np.concatenate([imbalance(_FRACTIONS, way) for way in (-1, 1)])
    scores = np.asarray(
        scan_bins(bins, pad(contig, height, fill=-1), np.float32(shifts), imbalances, _PENALTY)
    )

    kind, row, column = np.nonzero(~np.isnan(scores[:, : len(contig)]) & (contig >= 0)[:, None])
    order = np.lexsort((row, column, kind))
    cells = pd.DataFrame(
        {"kind": kind, "sample": column + columns.start, "row": row, "score": scores[kind, row, column]}
    ).iloc[order]
    keys = [cells["kind"], cells["sample"], cells["row"] - np.arange(len(cells)), contig[cells["row"]]]
    runs = cells.groupby(np.cumsum(np.diff(np.array(keys), prepend=-1).any(axis=0)))
    events = runs.agg(
        sample=("sample", "first"),
        first=("row", "min"),
        stop=("row", "max"),
        score=("score", "sum"),
        kind=("kind", "first"),
    )
    return {"events": events.assign(stop=events["stop"] + 1, direction=directions[events["kind"]])}


def _best_apart(events: pd.DataFrame) -> pd.DataFrame:
    """Of each sample's events, best first, those that overlap no better one."""
    events = events.sort_values(["sample", "score"], ascending=[True, False], ignore_index=True)
    taken: dict[int, list[tuple[int, int]]] = {}
    kept = np.zeros(len(events), bool)
    for at, (sample, first, stop) in enumerate(events[["sample", *ENDS]].to_numpy(int).tolist()):
        earlier = taken.setdefault(sample, [])
        kept[at] = all(stop <= low or first >= high for low, high in earlier)
        earlier += [(first, stop)] * bool(kept[at])
    return events[kept]


def _to_chromosome_ends(events: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """A bin that spans two chromosomes belongs to neither, and the last bin or two say little."""
    edges, (first, stop) = np.append(layout.contig_firsts, layout.n_probes), ends_of(events).T
    low, high = edges[layout.contig(first)], edges[layout.contig(first) + 1]
    reach = np.maximum(2 * layout.bin_probes, (stop - first) // 20)
    return events.assign(
        first=np.where(first - low <= reach, low, first), stop=np.where(high - stop <= reach, high, stop)
    )

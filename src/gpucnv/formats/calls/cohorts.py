"""A cohort that is known by its calls alone."""

from dataclasses import replace

import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls.listing import CallList
from gpucnv.formats.calls.naming import list_samples
from gpucnv.formats.maps import ProbeMap, read_map
from gpucnv.formats.sheets import Sheet, read_sheet
from gpucnv.formats.signal.assembly import contig_notes
from gpucnv.genome.chromosomes import SexChromosomes, contig_key, genome_order, is_unplaced, plain_name
from gpucnv.store.rulers import Bases, Ruler


def read_without_signal(
    listed: CallList,
    chromosomes: list[str],
    *,
    samples: Sheet | None = None,
    probes: ProbeMap | None = None,
    build: str | None = None,
    sex_chromosomes: SexChromosomes = None,
    one_based: bool = False,
) -> tuple[CallList, Ruler, pd.DataFrame]:
    """The calls with further notes, their ruler, which has these `chromosomes` too, and the sample table."""
    if listed.loci is not None and not len(listed.samples):
        raise GpucnvError(
            "The calls have no column 'type' or 'cn', nor a column of copy numbers for each sample. "
            "Add one of those. A list of loci goes with --regions."
        )
    sheet, notes = list_samples(listed, None if samples is None else read_sheet(samples))
    if probes is None:
        lengths = chromosome_lengths(listed.calls if listed.loci is None else listed.loci, chromosomes)
        ruler: Ruler = Bases.of(lengths, build, sex_chromosomes)
    else:
        ruler = read_map(probes, one_based, build, sex_chromosomes)
    notes += contig_notes(ruler.names, build, sex_chromosomes)
    return replace(listed, notes=listed.notes + notes), ruler, sheet


def chromosome_lengths(table: pd.DataFrame, others: list[str]) -> dict[str, int]:
    """How far the calls or loci reach on each chromosome, in genome order and in its first spelling."""
    reach = [
        *table.groupby("chrom", observed=True, sort=False)["end"].max().items(),
        *((name, 0) for name in others),
    ]
    names: dict[str, str] = {}
    lengths: dict[str, int] = {}
    for chrom, end in reach:
        if not is_unplaced(str(chrom)):
            name = names.setdefault(contig_key(str(chrom)), plain_name(str(chrom)))
            lengths[name] = max(lengths.get(name, 0), int(end))
    return {name: lengths[name] for name in sorted(lengths, key=genome_order)}

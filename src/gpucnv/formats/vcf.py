"""Genotypes as indexed VCF 4.4."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv import __version__
from gpucnv.formats.bgzf import BgzfWriter, is_compressed, open_output, write_vcf_index
from gpucnv.formats.tsv import guard, one_field
from gpucnv.genome.departures import ALLELES
from gpucnv.store.genotypes import UNKNOWN_QUALITY, GenotypeBlock
from gpucnv.store.threads import on_cores, thread_count

INDEXES = (".tbi", ".csi")
INTERVALS = ["start_low", "start_high", "end_low", "end_high"]
NOT_IN_A_NAME = re.compile(r"^\*|[^0-9A-Za-z!$%&+./:?@^_|~*-]")

DEFINITIONS = """\
##FILTER=<ID=PASS,Description="All filters passed">
##FILTER=<ID=centromere,Description="In or beside a centromere">
##FILTER=<ID=telomere,Description="At the end of a chromosome">
##FILTER=<ID=immunoglobulin,Description="In an immunoglobulin locus">
##FILTER=<ID=t_cell_receptor,Description="In a T-cell receptor locus">
##FILTER=<ID=excluded,Description="In a region that the user excluded">
##ALT=<ID=DEL,Description="Deletion">
##ALT=<ID=DUP,Description="Duplication">
##ALT=<ID=CNV,Description="Copy-number variant whose alleles cannot be told from the totals">
##INFO=<ID=IMPRECISE,Number=0,Type=Flag,Description="The ends are those of the outermost probes">
##INFO=<ID=END,Number=1,Type=Integer,Description="Last base of the variant">
##INFO=<ID=SVTYPE,Number=1,Type=String,Description="Type of structural variant">
##INFO=<ID=SVLEN,Number=A,Type=Integer,Description="Length of the variant">
##INFO=<ID=SVCLAIM,Number=A,Type=String,Description="Claim made by the call: D for abundance">
##INFO=<ID=CIPOS,Number=.,Type=Integer,Description="95% credible interval around POS, from all carriers">
##INFO=<ID=CIEND,Number=.,Type=Integer,Description="95% credible interval around END, from all carriers">
##INFO=<ID=PROBES,Number=1,Type=Integer,Description="Probes in the variant">
##INFO=<ID=AF,Number=A,Type=Float,Description="Allele frequency among unrelated samples that passed QC">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=CN,Number=1,Type=Float,Description="Total copy number">
##FORMAT=<ID=CNQ,Number=1,Type=Float,Description="Phred-scaled probability that CN is wrong">
"""


def write_vcf(
    path: Path, loci: pd.DataFrame, samples: Iterable[str], blocks: Iterable[GenotypeBlock]
) -> None:
    """Write `path` and, if it is compressed, its index.

    `loci` has ``locus chrom start end probes allele allele_frequency`` in genome order, and with signal
    ``start_low start_high end_low end_high``, and perhaps a ``filter``.
    `blocks` holds their genotypes in the same order.
    """
    # POS is the base before the event. Base 0 is legal, but htslib warns of it at every query.
    position = loci["start"].clip(lower=1)
    records = loci.assign(
        chrom=loci["chrom"].map(_legal_name),
        pos=position,
        end=loci["end"].clip(lower=position + 1),
        filter=loci.get("filter", "PASS"),
    )
    sites = _format_sites(records)
    alleles = pd.Index(ALLELES).get_indexer(pd.Index(loci["allele"]))
    # Only plain text is opened by spreadsheets, and a program wants the names as they are.
    header = _format_header(
        records["chrom"].unique(), samples if is_compressed(path) else map(guard, samples)
    )

    def format_lines(block: GenotypeBlock) -> list[bytes]:
        genotypes = _format_genotypes(block, alleles[block.rows])
        return [b"%b%b\n" % parts for parts in zip(sites[block.rows], genotypes, strict=True)]

    lengths = [len(header)]
    with open_output(path) as vcf:
        vcf.write(header)
        for lines in on_cores(format_lines, blocks, ahead=thread_count()):
            lengths += map(len, lines)
            vcf.write(b"".join(lines))
    if isinstance(vcf, BgzfWriter):
        offsets = vcf.virtual_offsets(np.cumsum(lengths))
        write_vcf_index(path, records.assign(start=position - 1, first=offsets[:-1], last=offsets[1:]))


def _legal_name(name: str) -> str:
    return NOT_IN_A_NAME.sub("_", name)


def _format_header(contigs: Iterable[str], samples: Iterable[str]) -> bytes:
    columns = ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *map(one_field, samples)]
    lines = ["##fileformat=VCFv4.4", f"##source=gpucnv {__version__}"]
    lines += [f"##contig=<ID={contig}>" for contig in contigs]
    return "\n".join([*lines, DEFINITIONS + "\t".join(columns), ""]).encode()


def _format_sites(records: pd.DataFrame) -> list[bytes]:
    columns = ["chrom", "pos", "end", "locus", "allele", "probes", "allele_frequency", "filter"]
    sites: list[bytes] = []
    for (chrom, pos, end, locus, allele, probes, frequency, reasons), intervals in zip(
        records[columns].to_numpy(object), _format_intervals(records), strict=True
    ):
        info = f"IMPRECISE;END={end};SVTYPE={allele};SVLEN={end - pos};SVCLAIM=D{intervals}"
        if pd.notna(probes):
            info += f";PROBES={probes}"
        if pd.notna(frequency):
            info += f";AF={frequency:.4g}"
        sites.append(
            f"{chrom}\t{pos}\t{_legal_name(locus)}\tN\t<{allele}>\t.\t{reasons}\t{info}\tGT:CN:CNQ".encode()
        )
    return sites


def _format_intervals(records: pd.DataFrame) -> list[str]:
    """VCF wants each interval to span 0, and takes CIPOS for CIEND too if it stands alone."""
    bounds = records.reindex(columns=INTERVALS).astype(float)
    offsets = bounds.to_numpy() - records[["pos", "pos", "end", "end"]].to_numpy(float)
    offsets = offsets.clip([-np.inf, 0] * 2, [0, np.inf] * 2)
    known = ~np.isnan(offsets).any(axis=1)
    text = np.full(len(records), "", object)
    text[known] = [";CIPOS={},{};CIEND={},{}".format(*each) for each in offsets[known].astype(int).tolist()]
    return text.tolist()


def _format_genotypes(block: GenotypeBlock, alleles: NDArray[np.intp]) -> list[bytes]:
    """Each locus's sample columns: looked up as padded pieces, from which the padding is then dropped."""
    called = (block.copies >= 0) & (block.ploidy > 0)
    genotype_text, quality_text = _pieces()
    # Flat look-ups of whole numbers are several times as fast as those of text.
    _, ploidies, width = genotype_text.shape
    genotype = (alleles[:, None].astype(np.int16) * ploidies + block.ploidy) * width
    genotype += np.where(called, block.copies.view(np.uint8), np.uint8(width - 1))
    cells = np.empty(called.shape, [("genotype", np.uint64), ("quality", np.uint32)])
    cells["genotype"] = genotype_text.view(np.uint64).take(genotype)
    cells["quality"] = quality_text.view(np.uint32).take(np.where(called, block.quality, UNKNOWN_QUALITY))
    return [row.tobytes().translate(None, b"\0") for row in cells]


@cache
def _pieces() -> tuple[NDArray[np.bytes_], NDArray[np.bytes_]]:
    """``GT:CN`` by allele, ploidy and copies, and ``:CNQ`` by quality. The last entries are for no data."""
    copies = [*range(128), None]
    genotypes = [
        [[_genotype(allele, ploidy, n) for n in copies] for ploidy in range(3)] for allele in ALLELES
    ]
    qualities = [*(f":{quality}" for quality in range(UNKNOWN_QUALITY)), ":."]
    return np.array(genotypes, "S8"), np.array(qualities, "S4")


def _genotype(allele: str, ploidy: int, copies: int | None) -> str:
    haplotypes = "." * max(ploidy, 1)
    if copies is not None and allele != "CNV":
        variants = ploidy - copies if allele == "DEL" else copies - ploidy
        if 0 <= variants <= ploidy:
            haplotypes = "0" * (ploidy - variants) + "1" * variants
    return f"\t{'/'.join(haplotypes)}:{'.' if copies is None else copies}"

"""Log R ratios and B allele frequencies from a VCF or BCF, through cyvcf2."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.bgzf import BLOCK_HEADER, END_OF_FILE
from gpucnv.formats.names import matching
from gpucnv.formats.probe_rows import KeptProbes
from gpucnv.formats.probes import intervals
from gpucnv.formats.signal.descriptions import VCF
from gpucnv.formats.signal.pieces import Piece, Reading
from gpucnv.formats.signal.spools import Spool
from gpucnv.formats.text import stream_lines
from gpucnv.formats.tsv import unguard_name
from gpucnv.genome.builds import stated_build

_FIELDS = ("LRR", "BAF")
_VALUES_AT_ONCE = 1 << 20
_RECORDS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class VariantFile:
    path: Path


def is_variant_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with closing(stream_lines(path, 64)) as pieces:
        return any(lines.content.startswith((b"##fileformat=VCF", b"BCF\2")) for lines in islice(pieces, 1))


def has_signal(path: Path) -> bool:
    """Whether its header defines LRR, unlike that of genotypes alone or of calls."""
    with closing(stream_lines(path, 1 << 16)) as pieces:
        for lines in pieces:
            if b"##FORMAT=<ID=LRR," in lines.content or b"#CHROM" in lines.content:
                return b"##FORMAT=<ID=LRR," in lines.content
    return False


def read_variants(source: VariantFile, reading: Reading) -> Piece:
    path = source.path
    with closing(_open(path)) as file:
        samples = list(map(unguard_name, file.samples))
        if not samples:
            raise GpucnvError(f"{path} has no samples. Give a VCF with LRR for each.")
        fields = [name for name in _FIELDS if f"##FORMAT=<ID={name}," in file.raw_header]
        spools, sites = [Spool(reading.scratch, len(samples)) for _ in fields], KeptProbes(reading.scratch)
        for described, values in _blocks(path, file, fields):
            sites.add(described)
            for spool, matrix in zip(spools, values, strict=True):
                spool.append(matrix)
        build = stated_build(" ".join(re.findall(r"##(?:contig|reference).*", file.raw_header)))
    if not spools[0].length:
        raise GpucnvError(f"{path} has no records. If it was cut off, copy it again.")
    probes = sites.frame(reading.recent)
    empty = {"probe": not any(map(np.any, matching(probes["probe"], "."))), "gc": probes["gc"].isna().all()}
    probes = probes.drop(columns=[name for name, is_empty in empty.items() if is_empty])
    if reading.advance:
        reading.advance(path.stat().st_size)
    signal, baf = [*spools, None][:2]
    return Piece(path, VCF, probes, samples, signal, baf, VCF.scale, build)


def _open(path: Path) -> Any:
    try:
        import cyvcf2
    except ImportError:
        raise GpucnvError(
            f"{path} is a VCF or BCF, whose signal needs cyvcf2. Install it, or gpucnv's extra 'vcf'."
        ) from None
    _refuse_cut_off(path)
    try:
        # An absolute path cannot pass for a URL, which htslib would fetch.
        return cyvcf2.VCF(str(path.absolute()), threads=2 if path.suffix != ".vcf" else None)
    except Exception as error:  # cyvcf2 has no class of its own.
        raise GpucnvError(
            f"htslib cannot open {path} ({error}). Give a valid VCF, plain or gzipped, or a BCF."
        ) from error


def _refuse_cut_off(path: Path) -> None:
    """htslib only warns of a missing last block, and reads half a last number."""
    with path.open("rb") as file:
        head = file.read(len(BLOCK_HEADER))
        file.seek(max(0, path.stat().st_size - len(END_OF_FILE)))
        tail = file.read()
    is_blocked = head[:4] == BLOCK_HEADER[:4] and head[12:14] == b"BC"
    if is_blocked and tail != END_OF_FILE or head.startswith(b"##") and not tail.endswith(b"\n"):
        raise GpucnvError(f"{path} is cut off: it stops before the end that a VCF or BCF has. Copy it again.")
    if head.startswith(b"\x1f\x8b") and not is_blocked:
        for _ in stream_lines(path, 1 << 22):  # Plain gzip shows a cut only to one who unpacks it.
            pass


def _blocks(path: Path, file: Any, fields: list[str]) -> Iterator[tuple[pa.Table, NDArray[np.float32]]]:
    """Some records' sites, and their (fields, records, samples) values."""
    height, done = int(np.clip(_VALUES_AT_ONCE // len(file.samples), 1, _RECORDS_AT_ONCE)), 0
    while True:
        values, sites = np.full((len(fields), height, len(file.samples)), np.nan, np.float32), []
        try:
            for row, record in enumerate(islice(file, height)):
                for at, name in enumerate(fields):
                    if (found := record.format(name)) is not None:
                        values[at, row] = found[:, 0]
                sites.append((record.ID or "", record.CHROM, record.POS, record.INFO.get("GC")))
        except Exception as error:
            raise GpucnvError(
                f"{path}: record {done + len(sites) + 1:,} cannot be read ({error}). Correct it or, if the "
                "file was cut off, copy it again."
            ) from error
        if not sites:
            return
        name, chrom, pos, gc = zip(*sites, strict=True)
        start, end = intervals(pos, pos, one_based=True)
        described = {"probe": name, "chrom": pa.array(chrom).dictionary_encode(), "start": start, "end": end}
        content = pd.to_numeric(np.array(gc, object), errors="coerce").astype(np.float32)
        # htslib's own NaNs are of the kind that makes NumPy warn.
        yield (
            pa.table(described | {"gc": content}),
            np.where(np.isnan(values), np.nan, values)[:, : len(sites)],
        )
        done += len(sites)

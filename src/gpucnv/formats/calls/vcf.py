"""Deletions and duplications in a VCF. One sample's file is its calls, and one of several is a matrix."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError, line_error
from gpucnv.formats.calls.listing import CallList, Reading, matrix_calls
from gpucnv.formats.text import numbered_lines
from gpucnv.formats.tsv import unguard_name
from gpucnv.genome.departures import MISSING_GENOTYPE
from gpucnv.genome.intervals import POSITION_LIMIT

_FIXED_FIELDS = 9
_COPY_ALLELE = re.compile(r"<(DEL|DUP|CNV|CN(\d+))(?::.*)?>")
_EXPECTED = -2


def vcf_samples(path: Path) -> list[str]:
    for line, fields in _lines(path):
        if fields[0] != "#CHROM":
            break
        for name, count in Counter(fields[_FIXED_FIELDS:]).items():
            if count > 1:
                raise line_error(path, line, f"sample name {name} is repeated. Rename one.")
        return list(map(unguard_name, fields[_FIXED_FIELDS:]))
    raise GpucnvError(f"{path} has no #CHROM line before its records. If it was cut off, copy it again.")


def read_vcf(path: Path, reading: Reading) -> CallList:
    samples, cells = vcf_samples(path), [np.empty((5, 0))]
    records: list[tuple] = []
    skipped: Counter[str] = Counter()
    for line, fields in _lines(path):
        if fields[0] == "#CHROM":
            continue
        if len(fields) != _FIXED_FIELDS + len(samples) and (samples or len(fields) < _FIXED_FIELDS - 1):
            problem = f"expected {_FIXED_FIELDS + len(samples):,} fields, but found {len(fields):,}"
            raise line_error(path, line, f"{problem}. If the file was cut off, copy it again.")
        chrom, _, name, _, alt, qual, reasons, info = fields[:8]
        facts = dict(item.partition("=")[::2] for item in info.split(";"))
        alleles, reasons = _alleles(alt, facts), "" if reasons in ("PASS", ".") else reasons
        if not alleles or reasons and len(samples) != 1:
            skipped["with a FILTER" if alleles else "that are no deletion or duplication"] += 1
            continue
        try:
            place, score = _place(fields, facts), math.nan if qual == "." else float(qual)
            sample, *called = _genotypes(fields, alleles, reading.is_sexed(chrom))
        except (ValueError, IndexError) as error:
            raise line_error(path, line, f"the record cannot be read ({error}). Correct it.") from None
        cells.append(np.stack([np.full(len(sample), len(records)), sample, *called]))
        records.append((chrom, *place, None if name == "." else name, score, reasons))

    loci = pd.DataFrame(records, columns=["chrom", "start", "end", "name", "score", "filter"])
    locus, sample, cn, quality, direction = np.concatenate(cells, axis=1)
    locus, described = locus.astype(int), loci[["chrom", "start", "end", "name"]].astype({"name": "string"})
    listed = matrix_calls(
        described, samples, locus, sample.astype(int), cn=cn, quality=quality, direction=direction
    )
    notes = [f"VCF records left out, {why}: {count:,}." for why, count in skipped.items()]
    if len(samples) != 1:
        return replace(listed, notes=notes)
    own = loci[["score", "filter"]].astype({"score": float, "filter": "category"}).take(locus)
    calls = listed.calls.drop(columns="locus").join(own.reset_index(drop=True))
    return CallList(calls, complete=True, notes=notes)


def _lines(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, line in numbered_lines(path):
        if not line.startswith("##"):
            yield number, line.rstrip().split("\t")


def _alleles(alt: str, facts: dict[str, str]) -> tuple[int | None, ...]:
    """The copies on each allele, or None where that is not said. Nothing, if no allele changes them."""
    symbols = (each if each.startswith("<") else f"<{facts.get('SVTYPE')}>" for each in alt.split(","))
    matches = list(map(_COPY_ALLELE.fullmatch, symbols))
    copies = (1 if m is None else int(m[2]) if m[2] else {"DEL": 0, "DUP": 2}.get(m[1]) for m in matches)
    return (1, *copies) if any(matches) else ()


def _place(fields: list[str], facts: dict[str, str]) -> tuple[int, int]:
    """POS is the base before the event, and so its 0-based start."""
    start = int(fields[1])
    if "END" not in facts and "SVLEN" not in facts:
        raise ValueError("it has neither END nor SVLEN")
    end = int(facts["END"]) if "END" in facts else start + abs(int(facts["SVLEN"].split(",")[0]))
    if start == 1 and (own := re.fullmatch(rf"{re.escape(fields[0])}_0_(\d+)(_\d+)?", fields[2])):
        start, end = 0, int(own[1])  # Ours, at a chromosome's first base.
    if not 0 <= start < end < POSITION_LIMIT:
        raise ValueError("END is not after POS")
    return start, end


def _genotypes(fields: list[str], alleles: tuple[int | None, ...], sexed: bool) -> tuple[NDArray, ...]:
    """The samples that may not have the expected copies, with their copies, quality and direction.

    On X and Y the copies do not tell a loss from a gain unless the sex is known, but the alleles do.
    """
    codes, texts = pd.factorize(np.array(fields[_FIXED_FIELDS:], object))
    meanings = [_genotype(text, fields[_FIXED_FIELDS - 1], alleles, sexed) for text in texts]
    cn, quality, direction = np.reshape(meanings, (-1, 3))[codes].T
    sample = np.flatnonzero((cn != _EXPECTED) & ((cn != 2) | sexed))
    return sample, cn[sample], quality[sample], direction[sample]


@lru_cache(1 << 16)
def _genotype(text: str, keys: str, alleles: tuple[int | None, ...], sexed: bool) -> tuple[float, ...]:
    values = {
        key: value for key, value in zip(keys.split(":"), text.split(":"), strict=False) if value != "."
    }
    quality = float(values.get("CNQ", values.get("GQ", "nan")))
    haplotypes = re.split("[/|]", values.get("GT", "."))
    cn = by_alleles = _copies(haplotypes, alleles)
    if "CN" in values:
        cn = round(stated) if 0 <= (stated := float(values["CN"])) < math.inf else MISSING_GENOTYPE
    if sexed and haplotypes == ["0"] and cn == 1:  # A male's, whether or not 23 is known to be X.
        cn = _EXPECTED
    change = by_alleles - len(haplotypes) if sexed and by_alleles >= 0 else 0
    return cn, quality, math.copysign(1, change) if change else math.nan


def _copies(haplotypes: list[str], alleles: tuple[int | None, ...]) -> int:
    if set(haplotypes) <= {"0", "."}:
        return MISSING_GENOTYPE if "." in haplotypes else _EXPECTED
    # "./1" is how some callers say that there is a gain, on one chromosome or the other.
    copies = [1 if each == "." else alleles[int(each)] for each in haplotypes]
    return MISSING_GENOTYPE if None in copies else sum(filter(None, copies))

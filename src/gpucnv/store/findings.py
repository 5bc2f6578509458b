"""What a caller hands over to be written as a result."""

import math
from dataclasses import dataclass, field

import pandas as pd
import zarr

MISSING_GENOTYPE, UNKNOWN_QUALITY = -1, 255
# Natural logs to qualities.
PHRED = 10 / math.log(10)


@dataclass(frozen=True)
class Findings:
    """Calls, loci and genotypes, before population statistics.

    Attributes
    ----------
    calls
        In genome order: ``sample`` and ``locus`` (row numbers; -1 for no locus),
        ``chrom start end type cn probes log2 quality score``, and optionally a ``filter``.
    loci
        ``chrom start end type probes kind``, in genome order, no two with the same ends. ``kind``
        is a `Kind` value; ``type`` is loss, gain or mixed. Further columns are the method's own.
    copies
        (loci, samples) int8 total copy number, or `MISSING_GENOTYPE`.
    quality
        (loci, samples) uint8: -10 log10 P(that copy number is wrong), at most 99; or `UNKNOWN_QUALITY`.
    tables
        The method's own tables, by the name of their file.
    """

    calls: pd.DataFrame
    loci: pd.DataFrame
    copies: zarr.Array
    quality: zarr.Array
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

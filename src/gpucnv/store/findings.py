"""What a caller hands over to be written as a result."""

import math
from dataclasses import dataclass

import pandas as pd
import zarr

MISSING_GENOTYPE = -1
# Natural logs to qualities.
PHRED = 10 / math.log(10)


@dataclass(frozen=True)
class Findings:
    """Calls, loci and genotypes, before population statistics.

    Attributes
    ----------
    calls
        ``sample`` and ``locus`` (row numbers; -1 for no locus),
        ``chrom start end type cn probes log2 quality score``.
    loci
        ``chrom start end type probes kind``, in genome order, no two with the same ends. ``kind``
        is a `Kind` value; ``type`` is loss, gain or mixed.
    copies
        (loci, samples) int8 total copy number, or `MISSING_GENOTYPE`.
    quality
        (loci, samples) uint8: -10 log10 P(that copy number is wrong), at most 99.
    """

    calls: pd.DataFrame
    loci: pd.DataFrame
    copies: zarr.Array
    quality: zarr.Array

"""What a run hands over to be written as a result."""

import math
from dataclasses import dataclass, field

import pandas as pd

from gpucnv.store.genotypes import Genotypes

# Natural logs to qualities.
PHRED = 10 / math.log(10)


@dataclass(frozen=True)
class Findings:
    """Calls, loci and genotypes, before population statistics.

    Attributes
    ----------
    calls
        ``sample`` and ``locus`` (row numbers; -1 for no locus), ``chrom start end type cn probes log2
        quality score inheritance``, and optionally a ``filter``. Each sample's are in genome order.
    loci
        ``chrom start end type probes``, in genome order. ``type`` is loss, gain or mixed. Further
        columns are the methods' own.
    tables
        The methods' own tables, by the name of their file.
    unused
        Another tool's calls that have no sample or no chromosome here, as rows of ``calls.tsv``.
    """

    calls: pd.DataFrame
    loci: pd.DataFrame
    genotypes: Genotypes
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    unused: pd.DataFrame | None = None

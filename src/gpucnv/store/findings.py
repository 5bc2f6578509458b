"""What a run hands over to be written as a result."""

import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.store.genotypes import Genotypes

# Natural logs to qualities.
PHRED = 10 / math.log(10)


def is_mosaic(calls: pd.DataFrame) -> NDArray[np.bool_]:
    """Which calls are known to be in only some of the cells."""
    return (calls["cell_fraction"] < 1).to_numpy() if "cell_fraction" in calls else np.zeros(len(calls), bool)


@dataclass(frozen=True)
class Findings:
    """Calls, loci and genotypes, before population statistics.

    Attributes
    ----------
    calls
        ``sample`` and ``locus`` (row numbers; -1 for no locus), ``chrom start end type cn probes log2
        quality score inheritance``, and optionally ``cell_fraction`` and a ``filter``.
        Each sample's are in genome order.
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

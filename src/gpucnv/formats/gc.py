"""The probes' GC content, from a PennCNV gcmodel or any other table of probes."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.headings import GC
from gpucnv.formats.maps import read_probes
from gpucnv.formats.probe_rows import open_probe_table
from gpucnv.formats.probes import MIN_SHARED, pair
from gpucnv.store.arrays import read_array
from gpucnv.store.cohort import Cohort


def read_gc(path: Path, cohort: Cohort) -> NDArray[np.float32]:
    """The GC of each of the cohort's probes, or NaN. Joined by name if both have names, else by position."""
    table = open_probe_table(path)
    table.require(*GC)
    names = pd.Series(read_array(cohort.probe_names).astype(object), dtype="string[pyarrow]")
    named = bool((names != "").any())
    listed = read_probes(table, need_positions=not named)
    if "chrom" in listed:
        listed = listed.assign(chrom=cohort.spell(listed["chrom"]))
    probes = cohort.probe_table().assign(end=read_array(cohort.end))
    rows = pair(probes.assign(probe=names) if named else probes, listed, repeats=False)
    if (rows >= 0).mean() < MIN_SHARED:
        raise GpucnvError(
            f"{path} has only {(rows >= 0).sum():,} of the cohort's {len(rows):,} probes. "
            "Give the GC model of this array."
        )
    return np.where(rows >= 0, listed["gc"].to_numpy()[rows], np.nan)

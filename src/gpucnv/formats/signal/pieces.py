"""What reading one file gives, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.formats.probe_rows import RecentProbes
from gpucnv.formats.signal.descriptions import Format
from gpucnv.formats.signal.spools import Values


class Reading(NamedTuple):
    """Values wait in `scratch`. `advance` is told of every further so many bytes of a file."""

    scratch: Path
    one_based: bool
    recent: RecentProbes
    threaded: bool = True
    advance: Callable[[int], None] | None = None


@dataclass(frozen=True)
class Piece:
    """Some of a cohort's probes in some of its samples.

    Attributes
    ----------
    probes
        Whichever of ``probe chrom start end control gc pfb`` the file has, in its own order.
    signal, baf
        (probes, samples) values. A file has at least one of them.
    scale, build
        What the file says of itself.
    held
        How many of the probes each sample has a row for, if not all.
    promised_samples
        How many samples its header says that the export has.
    """

    path: Path
    form: Format
    probes: pd.DataFrame
    samples: list[str]
    signal: Values | None
    baf: Values | None
    scale: str | None = None
    build: str | None = None
    held: NDArray[np.integer] | None = None
    promised_samples: int = 0
    notes: list[str] = field(default_factory=list)

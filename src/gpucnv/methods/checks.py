"""The limits by which samples fail, and by which calls are marked."""

from dataclasses import dataclass
from typing import ClassVar

from gpucnv.methods.parameters import Method, parameter
from gpucnv.store.arrays import PathLike


@dataclass(frozen=True, kw_only=True)
class QC(Method):
    """Fail a sample whose measure in samples.tsv is over a limit. None takes the limit from the cohort.

    Parameters
    ----------
    noise
        The SD of one probe after correction.
    waviness
        The SD of the wave that the cohort's factors leave.
    baf_drift
        The share of B allele frequencies from 0.2 to 0.25 or from 0.75 to 0.8.
    missing
        The share of missing values.
    calls
        The number of calls.
    lrr_sd
        The SD of the log2 ratios as they were read. None sets no limit.
    dlrs
        Their derivative spread: the SD of the steps between neighbours, over √2. None sets no limit.
    """

    name: ClassVar[str] = "qc"
    noise: float | None = parameter(None)
    waviness: float | None = parameter(None)
    baf_drift: float | None = parameter(None, 0, 1)
    missing: float | None = parameter(None, 0, 1)
    calls: int | None = parameter(None)
    lrr_sd: float | None = parameter(None)
    dlrs: float | None = parameter(None)


@dataclass(frozen=True, kw_only=True)
class Filter(Method):
    """Mark doubtful calls in their filter. None is dropped.

    Parameters
    ----------
    least_probes
        Mark a call of fewer probes as few_probes.
    least_length
        Mark a call of fewer bases as short.
    least_quality
        Mark a call of lower quality as low_quality.
    exclude
        A BED, in whose intervals a call is marked as excluded.
    landmarks
        Whether to mark calls in centromeres, telomeres, and the immunoglobulin and T-cell receptor loci,
        if the build is known.
    margin
        How many bases make a telomere, and are added to a centromere on either side.
    overlap
        The share of a call that must lie in such regions.
    one_based
        Whether the starts of the excluded intervals count from 1, if they have a header.
    """

    name: ClassVar[str] = "filter"
    least_probes: int = parameter(0)
    least_length: int = parameter(0)
    least_quality: float = parameter(0.0)
    exclude: PathLike | None = None
    landmarks: bool = True
    margin: int = parameter(100_000)
    overlap: float = parameter(0.5, 0, 1)
    one_based: bool = False

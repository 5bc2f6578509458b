"""Whether a run fits in memory and on disk, from its cohort's shape and its methods."""

from collections.abc import Iterable
from pathlib import Path

from gpucnv.methods.parameters import Method
from gpucnv.store.blocks import STEPS
from gpucnv.store.cohort import Cohort
from gpucnv.store.disk import folder_bytes, require_room
from gpucnv.store.memory import require
from gpucnv.store.model import TERMS
from gpucnv.store.sketch import MOST_SKETCHED
from gpucnv.store.strips import largest_strip

# In memory: a sample's tables and baselines, and its part of one candidate's windows.
_SAMPLE_BYTES, _BLOCK_SAMPLE_BYTES = 2500, 3000
# On disk: a probe's fit, and what else is kept of it in the cache or in the result.
_PROBE_BYTES = 4 * (TERMS + 2) + 20


def check_footprint(cohort: Cohort, methods: Iterable[Method], work: Path, out: Path) -> None:
    """Calls and genotypes come on top, and cannot be known yet."""
    methods, (probes, samples) = list(methods), cohort.signal.shape
    held = samples * _SAMPLE_BYTES + probes * sum(each.probe_bytes for each in methods)
    block = max(
        samples * _BLOCK_SAMPLE_BYTES, largest_strip(cohort) * max(each.strip_bytes for each in methods)
    )
    require(held, f"{probes:,} probes × {samples:,} samples", block)

    rows = probes + min(probes, MOST_SKETCHED) * (1 + (cohort.baf is not None))
    cache = 4 * rows * samples + probes * _PROBE_BYTES - folder_bytes(work / STEPS)
    require_room([(work, cache), (out, probes * _PROBE_BYTES)], "The run")

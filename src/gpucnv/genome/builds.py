"""The human genome builds."""

import re

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind

# Pseudoautosomal regions, 0-based and half-open.
PARS: dict[str, dict[Kind, tuple[tuple[int, int], ...]]] = {
    "hg18": {
        Kind.X: ((0, 2_709_520), (154_584_237, 154_913_754)),
        Kind.Y: ((0, 2_709_520), (57_443_437, 57_772_954)),
    },
    "hg19": {
        Kind.X: ((60_000, 2_699_520), (154_931_043, 155_260_560)),
        Kind.Y: ((10_000, 2_649_520), (59_034_049, 59_363_566)),
    },
    "hg38": {
        Kind.X: ((10_000, 2_781_479), (155_701_382, 156_030_895)),
        Kind.Y: ((10_000, 2_781_479), (56_887_902, 57_217_415)),
    },
}

# Each build's names, and the length of its chromosome 1.
_SIGNS = {
    "hg18": r"hg18|NCBI36|247249719",
    "hg19": r"hg19|GRCh37|249250621",
    "hg38": r"hg38|GRCh38|248956422",
}


def stated_build(text: str) -> str | None:
    """The build that a file's header names, if it names just one."""
    named = [build for build, signs in _SIGNS.items() if re.search(signs, text)]
    return named[0] if len(named) == 1 else None


def check_build(build: str | None) -> None:
    if build is not None and build not in PARS:
        raise GpucnvError(
            f"Unknown build {build!r}. Give --build hg18 (for NCBI36), hg19 (GRCh37) or hg38 (GRCh38), "
            "or leave it out."
        )


def pseudoautosomal(build: str | None, kind: Kind) -> tuple[tuple[int, int], ...]:
    """The pseudoautosomal intervals on a contig of this kind; none if the build is unknown."""
    check_build(build)
    return PARS[build].get(kind, ()) if build else ()

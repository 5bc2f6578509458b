"""What tables call the columns that describe a probe, and what a file's name says of its sample."""

import re
from pathlib import Path
from unicodedata import normalize

PROBE = (
    *("probe", "probe name", "probe id", "name", "snp name", "snp", "snp id", "probe set name"),
    *("probe set id", "probe set", "marker", "clone", "id ref", "id", "ilmn id", "variant id"),
)
CHROM = ("chrom", "chr", "chromosome", "contig", "seqnames", "chr id", "range gb")
POS = ("pos", "chr position", "position", "physical position", "chromosomal position", "map info", "bp")
START = ("start", "chrom start", "range start")
END = ("end", "chrom end", "stop", "range stop", "range end")
# Columns with cells such as chr1:100-160.
PLACE = ("systematic name", "chromosomal location", "location", "interval", "target")
CONTROL = ("control type",)
GC = ("gc", "gc content", "gc percent")
PFB = ("pfb",)
SAMPLE = ("sample", "sample id", "sample name", "iid", "variable")

_TOOL_EXTENSIONS = r"(\.regions(?=\.bed)|\.(anti)?targetcoverage|\.counts|\.denoisedCR|(\.CN5)?\.C[NY]CHP)?"
_EXTENSIONS = re.compile(
    _TOOL_EXTENSIONS
    + r"(\.(txt|tsv|csv|tab|dat|lrr|baf|bed|bedgraph|bg|call|cn[nrs]?|seg|cnv|rawcnv|[bv]cf))*"
    + r"(\.(gz|bgz|bz2|xz))?$",
    re.IGNORECASE,
)


def sample_of_file(path: Path | str) -> str:
    """The file's name less its extensions. The path may be another system's."""
    return normalize("NFC", _EXTENSIONS.sub("", re.split(r"[/\\]", str(path))[-1], count=1))


def file_type(path: Path) -> str:
    """The extension, in lower case, under that of any compression."""
    suffixes = [each for each in map(str.lower, path.suffixes) if each not in (".gz", ".bgz", ".bz2", ".xz")]
    return suffixes[-1] if suffixes else ""

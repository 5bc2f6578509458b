"""The formats of signal tables. Each is a description that the one reader follows."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gpucnv.formats.signal.scales import LOG2_OR_COPIES, SOME_LOG
from gpucnv.formats.table import Table

# The rank of tables that no tool in particular writes.
GENERAL = 2
# A column such as "Mean LRR" sums up the samples, and is not one of them.
AVERAGES = ("mean", "median", "average")


@dataclass(frozen=True)
class Format:
    """What a format's tables have in common.

    Attributes
    ----------
    needs
        Columns by which it is known, beside its signal.
    signal, baf
        Patterns of headings, whose first group is the sample's name if the heading has one.
        Without `signal`, every column that does not describe the probe is a sample.
    scale, one_based
        What the values are and how starts count, if the format settles that.
    sample
        A pattern for the sample's name above the header.
    states_build
        Whether the text above the header names the genome build.
    chromosomes
        The names of those that it numbers in a way of its own, unless there is a 23.
    missing, floor
        A number that stands for no value, and one below which there is no signal.
    unique_names
        Whether each probe has a name of its own, so that repeats are a second sample.
    rank
        Of the formats in one folder, those of the lowest rank are read.
    """

    name: str
    needs: tuple[str, ...] = ()
    signal: str = ""
    baf: str = ""
    scale: str | None = None
    one_based: bool | None = None
    sample: str = ""
    states_build: bool = False
    chromosomes: Mapping[str, str] = field(default_factory=dict)
    missing: float = math.nan
    floor: float = -math.inf
    unique_names: bool = False
    rank: int = 0
    note: str = ""

    def describes(self, table: Table) -> bool:
        return all(map(table.has, self.needs)) and (not self.signal or bool(headed(table, self.signal)))


def headed(table: Table, pattern: str) -> list[tuple[str, int]]:
    """The columns whose heading fits a pattern, each with the sample that it names or ""."""
    heading = re.compile(pattern, re.IGNORECASE)
    matches = enumerate(map(heading.fullmatch, table.columns if pattern else ()))
    return [(match[1] or "" if heading.groups else "", at) for at, match in matches if match]


_GATK_SAMPLE = r'@RG\b.*?\bSM:([^\t\n"]+)'
_LRR = r"(?:log.?r.?ratio|lrr)"
_BAF = r"(?:(.*)[._ ])?(?:b.?allele.?freq(?:uency)?|baf)"

ILLUMINA = Format(
    "Illumina or PennCNV",
    signal=rf"(?!(?:{'|'.join(AVERAGES)})[._ ]{_LRR}$)(?:(.*)[._ ])?{_LRR}",
    baf=_BAF,
    scale="log2",
    unique_names=True,
)
AGILENT = Format(
    "Agilent Feature Extraction",
    needs=("systematic name",),
    signal=r"log.?ratio",
    scale="log10",
    states_build=True,
    note="Took Agilent's red channel (Cy5) for the sample. If that was the reference, give --invert.",
)
NIMBLEGEN = Format("NimbleGen segMNT", signal=r"ratio.?corrected", scale="log2")
AFFYMETRIX = Format(
    "Affymetrix CNCHP",
    signal=r"log2.?ratio(?:[ .]?[(.](.+?)(?:(?:\.CN5)?\.C[NY]CHP)?[).])?",
    scale="log2",
    states_build=True,
    chromosomes={"24": "X", "25": "Y", "26": "MT"},
    unique_names=True,
)
CNVKIT_RATIOS = Format("CNVkit .cnr", ("gene", "weight"), "log2", scale="log2", one_based=False, floor=-15)
CNVKIT_DEPTH = Format("CNVkit .cnn", ("gene", "log2"), "depth", scale="depth", one_based=False, rank=1)
GATK_COUNTS = Format(
    "GATK counts", ("contig",), "count", scale="depth", one_based=True, sample=_GATK_SAMPLE, states_build=True
)
GATK_RATIOS = Format(
    "GATK copy ratios",
    signal=r"log2.?copy.?ratio",
    scale="log2",
    one_based=True,
    sample=_GATK_SAMPLE,
    states_build=True,
    rank=1,
)
FEATURE_COUNTS = Format("featureCounts", ("geneid", "strand", "length"), scale="depth", one_based=True)
GEO = Format("GEO series matrix", ("id ref",), scale=SOME_LOG)
IGV = Format("IGV .cn", ("snp", "chromosome", "physical position"), scale=LOG2_OR_COPIES, one_based=False)

VCF = Format("VCF", scale="log2")
LABELLED = Format("labelled arrays")

# In the order in which they are tried.
HEADED_FORMATS = (
    ILLUMINA,
    AGILENT,
    NIMBLEGEN,
    *(replace(AFFYMETRIX, needs=(name,)) for name in ("probe set name", "probe set", "probe set id")),
    CNVKIT_RATIOS,
    CNVKIT_DEPTH,
    GATK_COUNTS,
    GATK_RATIOS,
    FEATURE_COUNTS,
    GEO,
    IGV,
)

# These have no header, and are known by their cells.
MOSDEPTH = Format("mosdepth", signal="value", scale="depth")
# Beside a table with a header, a BED is more likely its targets or their GC than a further sample.
RENAMED_MOSDEPTH = replace(MOSDEPTH, rank=GENERAL + 1)
BEDGRAPH = Format("bedGraph", signal="value", sample=r'track\b.*\bname=(?:"([^"]+)"|(\S+))', rank=GENERAL + 2)
BIOBANK = Format("UK Biobank matrix", scale="log2", missing=-1)

# Any other table: a column for each sample, or one of signal for one sample or beside a column of samples.
WIDE = Format("table", rank=GENERAL)
PLAIN = Format(
    "table",
    signal=r"log2|log2?.?r(?:atio)?|ratio|signal|value|depth|coverage|counts?|cn",
    baf=r"b.?allele.?freq(?:uency)?|baf",
    rank=GENERAL,
)

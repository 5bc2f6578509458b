"""What the columns of one signal table hold."""

import re
from dataclasses import dataclass, field, replace
from itertools import product, takewhile
from pathlib import Path
from typing import NamedTuple

from gpucnv.errors import GpucnvError
from gpucnv.formats.cells import column_key, is_missing, is_number
from gpucnv.formats.headings import CHROM, END, GC, PLACE, POS, PROBE, SAMPLE, START, sample_of_file
from gpucnv.formats.probe_rows import ProbeColumns, probe_columns
from gpucnv.formats.signal import descriptions as formats
from gpucnv.formats.signal.descriptions import Format, headed
from gpucnv.formats.signal.scales import SOME_LOG
from gpucnv.formats.table import Table
from gpucnv.formats.tsv import unguard_name
from gpucnv.genome.builds import stated_build

_ANNOTATIONS = (
    *("index", "address", "gene", "gene id", "genes", "exon", "region", "pfb", "strand", "width", "length"),
    *("size", "band", "cytoband", "mappability", "rmask", "spread", "weight", "gen train score", "norm id"),
    *map(" ".join, product(formats.AVERAGES, ("", "lrr", "log r ratio", "log2", "depth", "coverage"))),
)
_NOT_SAMPLES = {"", *map(column_key, PROBE + CHROM + POS + START + END + PLACE + GC + _ANNOTATIONS)}
# What R, readr and pandas call a column of row numbers once they have read it and written it again.
_ROW_NUMBERS = re.compile(r"X(\.\d+)?|\.\.\.\d+|Unnamed: [\d.]+")
_PROBE_COUNTS = ("probes", "n probes", "num probes", "no probes", "num mark", "numsnp")


class NoSignal(GpucnvError):
    """A file that may be sound, but holds something else. In a folder it is passed over."""

    def __init__(self, why: GpucnvError, table: Table | None = None) -> None:
        super().__init__(str(why))
        self.table = table


class Promise(NamedTuple):
    """How many probes and samples an Illumina report says that it has, or 0."""

    probes: int = 0
    samples: int = 0


@dataclass(frozen=True)
class Layout:
    """`signal` and `baf` map sample names to columns.

    A long table has one column of each, and names its samples in the column `sample`. A bare matrix has
    no `probes`, and its rows are those of the map `row_map`.
    """

    table: Table
    form: Format
    probes: ProbeColumns
    signal: dict[str, int]
    baf: dict[str, int] = field(default_factory=dict)
    sample: int | None = None
    ignored: list[str] = field(default_factory=list)
    scale: str | None = None
    build: str | None = None
    promise: Promise = Promise()
    row_map: Table | None = None

    @property
    def path(self) -> Path:
        return self.table.path

    @property
    def samples(self) -> list[str]:
        """Those that are known before the rows are read."""
        return list(self.signal or self.baf) if self.sample is None else []


def _recognise(table: Table) -> Format:
    if not table.has_header:
        return _bed_format(table)
    named = next((form for form in formats.HEADED_FORMATS if form.describes(table)), None)
    if named:
        return named
    return formats.PLAIN if headed(table, f"{formats.PLAIN.signal}|{formats.PLAIN.baf}") else formats.WIDE


def signal_layout(table: Table) -> Layout:
    form, sample = _recognise(table), table.find(*SAMPLE)
    if problem := _other_content(table, form):
        raise NoSignal(table.error(problem), table)
    if not table.has_header:
        table = replace(table, columns=(*table.columns[:-1], "value"))
    try:
        probes = probe_columns(table)
        signal, baf, ignored = _value_columns(table, form, probes, sample)
    except GpucnvError as error:
        raise NoSignal(error, table) if form.rank >= formats.GENERAL else error from None
    if form.one_based is not None:
        probes = replace(probes, one_based=form.one_based)
    above = table.preamble() if table.header_line > table.has_header else ""
    stated = re.search(form.sample, above) if form.sample else None
    own = next(filter(None, stated.groups())).strip() if stated else sample_of_file(table.path)
    return Layout(
        table,
        form,
        probes,
        _by_sample(table, signal, own),
        _by_sample(table, baf, own),
        sample,
        ignored,
        _geo_scale(above) if form is formats.GEO else form.scale,
        stated_build(above) if form.states_build else None,
        _promise(above),
    )


def _bed_format(table: Table) -> Format:
    """mosdepth may name its regions, and writes two decimals."""
    if ".regions." in table.path.name:
        return formats.MOSDEPTH
    is_depth = all(re.fullmatch(r"\d+[.,]\d\d", row[-1]) for row in table.head(50))
    return formats.RENAMED_MOSDEPTH if is_depth else formats.BEDGRAPH


def _other_content(table: Table, form: Format) -> str | None:
    """What the table is, if it is plainly not signal that can be read."""
    if not table.has_header:
        if not table.has("start") or len(table.columns) == 3 or not is_number(table.head(1)[0][-1]):
            return "no column of signal. A probe map goes with --probes, and calls with --calls."
        if len(table.columns) > 4 + (form is not formats.BEDGRAPH):
            return "it has no header to name its samples. Add one such as: chrom start end s1 s2"
    elif len(table.columns) == 1 and table.path.is_file():
        return f"just one column. If this is a list of files, there is no file '{table.columns[0][:200]}'."
    elif all(map(table.has, ("ref", "alt", "info", "format"))):
        return "a VCF must begin with ##fileformat. Restore that line, with no byte-order mark before it."
    elif _lists_calls(table, form):
        return "it holds calls or segments, not a row per probe. Give it with --calls."
    elif form is formats.CNVKIT_DEPTH and table.has("spread"):
        return "it is CNVkit's reference, not a sample. Give the samples' .cnn or .cnr files."
    elif table.closing == "!platform_table_end":
        return "it describes a GEO platform. Give it with --probes, and the series matrix as INPUT."
    elif form is formats.GEO and not table.head(1):
        return "this series has no values in GEO's table. Give its supplementary files instead."
    elif form is formats.WIDE and table.header_line > 1 and "[header]" in table.preamble().lower():
        return "this report has no Log R Ratio. Export it in standard format, with that column."
    return None


def _lists_calls(table: Table, form: Format) -> bool:
    has = table.has
    of_calls = has(*_PROBE_COUNTS) and bool(form.signal) or has(*SAMPLE) and has("type", "svtype", "cn")
    return has("seg mean", "segment mean") or has(*START) and has(*END) and of_calls


def _value_columns(
    table: Table, form: Format, probes: ProbeColumns, sample: int | None
) -> tuple[list[tuple[str, int]], list[tuple[str, int]], list[str]]:
    """The columns of signal and of BAF, and the names of others that a user may have meant as samples."""
    signal, baf = headed(table, form.signal), headed(table, form.baf)
    if sample is not None and (len(signal) > 1 or not (signal or baf)):
        raise table.error(
            f"column '{table.columns[sample]}' suggests a row per sample, so there must be one column of "
            "signal, such as 'log2' or 'depth'. A sample sheet goes with --samples."
        )
    if form.signal and form is not formats.PLAIN or sample is not None:
        return signal, baf, []

    used = probes.used
    others = [at for at in range(len(table.columns)) if at not in used and (at or table.columns[0])]
    n_leading = len(list(takewhile(lambda name: not name or _ROW_NUMBERS.fullmatch(name), table.columns)))
    first = n_leading if n_leading in used else 0  # Row numbers come before the probe's own columns.
    candidates = [at for at in others if at >= first and column_key(table.columns[at]) not in _NOT_SAMPLES]
    words = _columns_of_words(table, candidates) if len(candidates) > 1 else set()
    samples = [(table.columns[at], at) for at in candidates if at not in words]
    ignored = [
        table.columns[at] or f"number {at + 1}" for at in sorted(set(others) - {at for _, at in samples})
    ]
    if not samples:
        raise table.error("no column of signal. Give a column per sample; a probe map goes with --probes.")
    if len(frequencies := headed(table, formats.ILLUMINA.baf)) == len(samples):
        return [], frequencies, ignored
    measures = signal + baf or headed(table, formats.PLAIN.signal)
    if measures and (len(samples) > len(measures) or len(signal) > 1):
        raise table.error(
            f"column '{table.columns[measures[0][1]]}' is a measurement, not a sample. Keep one column of "
            "signal per sample, headed by the sample's name."
        )
    return (signal or measures * (not baf), baf, ignored) if measures else (samples, [], ignored)


def _columns_of_words(table: Table, columns: list[int]) -> set[int]:
    """Those that begin with a word, and have no number in their first rows."""
    worded = [at for row in table.head(1) for at in columns if not is_number(row[at])]
    rows = table.head(50) if worded else []
    return {
        at
        for at in worded
        if len(rows) > 1 and all(is_missing(row[at]) or not is_number(row[at]) for row in rows)
    }


def _by_sample(table: Table, columns: list[tuple[str, int]], own_name: str) -> dict[str, int]:
    found: dict[str, int] = {}
    for name, at in columns:
        name = unguard_name(name) or own_name
        if name in found:
            raise table.error(
                f"sample name {name} is repeated, in columns {found[name] + 1} and {at + 1}. Rename one; "
                "the sheet's 'individual' column can link repeat scans."
            )
        found[name] = at
    return found


def _geo_scale(above: str) -> str:
    """The base of the logarithm, if the submitter's account of the values names just one."""
    account = " ".join(re.findall(r"(?im)^\"?(?:!Sample_data_processing|#VALUE).*", above))
    bases = set(re.findall(r"(?i)log[ _(-]*(?:base)?[ _(-]*(2|10)\b", account))
    return f"log{bases.pop()}" if len(bases) == 1 else SOME_LOG


def _promise(above: str) -> Promise:
    """A report that is one file of several has just one of the samples."""
    counts = (re.search(rf'(?im)^"?Num {what}\W+(\d+)', above) for what in ("SNPs", "Samples"))
    probes, samples = (int(match[1]) if match else 0 for match in counts)
    return Promise(probes, 0 if re.search(r'(?im)^"?File\W+\d+ of \d+', above) else samples)

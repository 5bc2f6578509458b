"""The signal formats, described by the names of their columns."""

import re
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from gpucnv.formats.cells import column_key
from gpucnv.formats.table import Table, open_table

PROBE = ("probe", "probe id", "probe name", "name", "snp name", "snp", "snp id", "marker", "clone", "id")
CHROM = ("chrom", "chr", "chromosome", "contig", "seqnames")
POS = ("pos", "position", "physical position", "map info", "bp")
START = ("start", "chrom start")
END = ("end", "chrom end", "stop")
GC = ("gc", "gc content", "gc percent")

_ANNOTATIONS = ("index", "address", "gene", "pfb", "strand", "width", "band", "cytoband")
_NOT_SAMPLES = {"", *map(column_key, PROBE + CHROM + POS + START + END + GC + _ANNOTATIONS)}
_MEASURES = {
    "log2",
    "log2ratio",
    "logratio",
    "ratio",
    "signal",
    "value",
    "depth",
    "count",
    "counts",
    "baf",
    "cn",
}
_SAMPLE = ("sample", "sample id", "sample name")
_EXTENSIONS = re.compile(
    r"(\.(txt|tsv|csv|tab|dat|lrr|bed|call|cns|seg|cnv|rawcnv|vcf))*(\.(gz|bgz|bz2|xz))?$", re.IGNORECASE
)


@dataclass(frozen=True)
class FieldFormat:
    """A format that heads each column with a field, after the sample's name if it has one."""

    signal: str
    baf: str
    unused: str
    scale: str


PENNCNV = FieldFormat(
    signal=r"log.?r.?ratio|lrr",
    baf=r"b.?allele.?freq(?:uency)?|baf",
    unused=r"gtype|score|theta|[rxy](?:.raw)?",
    scale="log2",
)
FIELD_FORMATS = (PENNCNV,)


@dataclass(frozen=True)
class ProbeColumns:
    """Where a table says which probe a row is. `positions` is (pos,), (start, end) or empty."""

    name: int | None
    chrom: int | None
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """What a signal file's columns hold. `signal` and `baf` map sample names to columns."""

    table: Table
    probes: ProbeColumns
    signal: dict[str, int]
    baf: dict[str, int]
    scale: str | None
    ignored: list[str]


def open_probe_table(path: Path) -> Table:
    return open_table(path, PROBE + CHROM + POS + START)


def probe_columns(table: Table, *, need_names: bool, need_positions: bool) -> ProbeColumns:
    name = 0 if table.find(*PROBE) is None and table.columns[0] == "" else table.find(*PROBE)
    if name is None and need_names:
        table.require(*PROBE, advice="Probes are matched by name, so add or rename one")
    if not need_positions and (table.find(*CHROM) is None or table.find(*POS, *START) is None):
        return ProbeColumns(table.require(*PROBE) if name is None else name, None, ())
    advice = "Name the columns chrom and pos (or start and end), or give positions with --probes MAP"
    chrom = table.require(*CHROM, advice=advice)
    start, end = table.find(*START), table.find(*END)
    if start is not None and end is not None:
        return ProbeColumns(name, chrom, (start, end))
    return ProbeColumns(name, chrom, (table.require(*POS, advice=advice),))


def field_format(table: Table) -> FieldFormat | None:
    """The format of a table that is not simply a column per sample."""
    return next((form for form in FIELD_FORMATS if _field_columns(table, form.signal)), None)


def lists_probes(table: Table) -> bool:
    """Whether it has a row per probe, unlike a sheet or a table of calls."""
    return table.find(*PROBE, *CHROM, "") is not None and table.find(*_SAMPLE) is None


def sample_columns(table: Table) -> list[tuple[str, int]]:
    """The columns that say nothing of the probe."""
    return [(name, at) for at, name in enumerate(table.columns) if column_key(name) not in _NOT_SAMPLES]


def signal_layout(table: Table, *, need_names: bool = False, need_positions: bool = False) -> Layout:
    if (index := table.find(*_SAMPLE)) is not None:
        raise table.error(
            f"column '{table.columns[index]}' suggests a row per sample, but signal needs a row per probe. "
            "Give a column or a file per sample; a sample sheet goes with --samples."
        )
    probes = probe_columns(table, need_names=need_names, need_positions=need_positions)
    if form := field_format(table):
        signal, baf, unused = (_field_columns(table, field) for field in (form.signal, form.baf, form.unused))
        scale: str | None = form.scale
    else:
        signal, baf, unused, scale = _wide_columns(table), [], [], None
    known = {probes.name, probes.chrom, *probes.positions, table.find(*GC)}
    known |= {at for _, at in signal + baf + unused}
    unknown = [at for at in range(len(table.columns)) if at not in known and (at or table.columns[0])]
    ignored = [table.columns[at] or f"number {at + 1}" for at in unknown]
    return Layout(table, probes, _by_sample(table, signal), _by_sample(table, baf), scale, ignored)


def sample_of_file(path: Path | str) -> str:
    """The file's name less its extensions. The path may be another system's."""
    return normalize("NFC", _EXTENSIONS.sub("", re.split(r"[/\\]", str(path))[-1], count=1))


def _wide_columns(table: Table) -> list[tuple[str, int]]:
    samples = sample_columns(table)
    if not samples:
        raise table.error("no column of signal. Give a column per sample; a probe map goes with --probes.")
    measures = [name for name, _ in samples if column_key(name) in _MEASURES]
    if measures and len(samples) > 1:
        raise table.error(
            f"column '{measures[0]}' is a measurement, not a sample. Keep one column of signal per sample, "
            "headed by the sample's name."
        )
    return [("", samples[0][1])] if measures else samples


def _field_columns(table: Table, field: str) -> list[tuple[str, int]]:
    heading = re.compile(rf"(?:(.*)[._ ])?(?:{field})", re.IGNORECASE)
    matches = enumerate(map(heading.fullmatch, table.columns))
    return [(match[1] or "", at) for at, match in matches if match]


def _by_sample(table: Table, columns: list[tuple[str, int]]) -> dict[str, int]:
    found: dict[str, int] = {}
    for name, at in columns:
        name = name or sample_of_file(table.path)
        if name in found:
            raise table.error(
                f"sample name {name} is repeated, in columns {found[name] + 1} and {at + 1}. Rename one; "
                "the sheet's 'individual' column can link repeat scans."
            )
        found[name] = at
    return found

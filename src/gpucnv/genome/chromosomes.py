"""What a chromosome's name means: which contig it is, where it sorts, and its kind."""

import re
from collections.abc import Iterable, Mapping, Sequence

from gpucnv.errors import GpucnvError
from gpucnv.genome.ploidy import Kind

SexChromosomes = str | Sequence[str] | None

_NAMED = {"X": Kind.X, "Y": Kind.Y, **dict.fromkeys(("XY", "PAR", "PAR1", "PAR2"), Kind.PAR)}
_NAMED |= {"Z": Kind.X, "W": Kind.Y, "MT": Kind.MT}
NUMBERED = {"23": Kind.X, "24": Kind.Y, "25": Kind.PAR, "26": Kind.MT}
_HUMAN_AUTOSOMES = {str(number) for number in range(1, 23)}
_WHOLE_CHROMOSOME = 50_000_000
_UNPLACED = {"", "0", "NA", "N/A", "NAN", "NULL", "NONE", ".", "-", "---", "UN", "UNKNOWN"}
# Pieces of the human references that have no place on a chromosome, or are other versions of one.
_SCAFFOLD = re.compile(
    r"UN_.*|.*_(RANDOM|ALT|FIX|DECOY|HAP\d)|HLA-.*|EBV|HS37D5|NC_007605(\.\d)?|(GL000|KI270)\d{3}\.\d"
)
_ALIASES = {f"NC_{number:06}": str(number) for number in range(1, 23)}
_ALIASES |= {"NC_000023": "X", "NC_000024": "Y", "NC_012920": "MT", "M": "MT"}


def plain_name(name: str) -> str:
    """The name as spelled, unless a program took it for a float and wrote 1.0 for 1."""
    name = name.strip()
    return f"{float(name):g}" if re.fullmatch(r"\d+\.0+|\d(\.\d+)?[eE]\+?0*[01]", name) else name


def contig_key(name: str) -> str:
    """The same text for every spelling of one contig, such as chr1, Chr01, NC_000001.10 and 1."""
    key = plain_name(name).upper().removeprefix("CHR")
    return str(int(key)) if key.isdecimal() else _ALIASES.get(key.partition(".")[0], key)


def is_unplaced(name: str) -> bool:
    # A spreadsheet's errors, such as #N/A, start with a hash.
    return contig_key(name) in _UNPLACED or name.startswith("#")


def is_scaffold(name: str) -> bool:
    return _SCAFFOLD.fullmatch(contig_key(name)) is not None


def genome_order(name: str) -> tuple[int, list[str | int]]:
    """A sort key: 1, 2, ..., 10, ..., other names, X, Y, XY, Z, W, MT."""
    key = contig_key(name)
    rank = list(_NAMED).index(key) if key in _NAMED else -1
    return rank, [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", key)]


def contig_kinds(
    names: Iterable[str], build: str | None = None, sex_chromosomes: SexChromosomes = None
) -> dict[str, Kind]:
    """The kind of each contig.

    23 to 26 are X, Y, XY and MT when a build is given or the names are exactly a human set.
    `sex_chromosomes` ("X,Y", "X" or "none") overrides which contigs are X and Y.
    """
    keys = {name: contig_key(name) for name in names}
    kinds = _NAMED | (NUMBERED if build or _is_numbered_human_set(set(keys.values())) else {})
    if sex_chromosomes is not None:
        chosen = parse_sex_chromosomes(sex_chromosomes)
        kept = {Kind.PAR, Kind.MT} if chosen else {Kind.MT}
        kinds = {key: kind for key, kind in (kinds if chosen else _NAMED).items() if kind in kept} | chosen
    return {name: kinds.get(key, Kind.AUTOSOME) for name, key in keys.items()}


def has_z_and_w(kinds: Mapping[str, Kind]) -> bool:
    """Whether it is the female that has two different sex chromosomes, as in birds."""
    return any(contig_key(name) in ("Z", "W") for name, kind in kinds.items() if kind in (Kind.X, Kind.Y))


def standard_name(name: str, kind: Kind) -> str:
    """Without chr, and with X, Y, XY or MT for a contig of that kind. Z and W keep their letters."""
    key = contig_key(name)
    if kind == Kind.AUTOSOME:
        return key if key.isdecimal() else name.removeprefix("chr")
    return key if has_z_and_w({name: kind}) else "XY" if kind == Kind.PAR else kind.value


def match_names(names: Iterable[str], kinds: dict[str, Kind]) -> list[str | None]:
    """Each name as it is spelled among `kinds`, if it is there. X, Y, 23 and 24 find their X and Y."""
    ours = {kind.value: name for name, kind in kinds.items() if kind in (Kind.X, Kind.Y)}
    ours |= {number: ours[kind] for number, kind in NUMBERED.items() if kind in ours}
    ours |= {contig_key(name): name for name in kinds}
    return [ours.get(contig_key(str(name))) for name in names]


def parse_sex_chromosomes(option: str | Sequence[str]) -> dict[str, Kind]:
    """The kinds that the option assigns, by contig key."""
    keys = [contig_key(str(name)) for name in (option.split(",") if isinstance(option, str) else option)]
    if keys == ["NONE"]:
        return {}
    if len(keys) > 2 or "" in keys or len(set(keys)) < len(keys):
        raise GpucnvError(
            f"--sex-chromosomes {option} is not understood. Name X, then Y, as in 23,24, or give none."
        )
    return dict(zip(keys, (Kind.X, Kind.Y), strict=False))


def doubt_about_numbers(reach: Mapping[str, int], build: str | None) -> str | None:
    """Why the chromosomes' lengths, as far as probes `reach`, contradict what their numbers suggest."""
    lengths = {contig_key(name): end for name, end in reach.items()}
    if "X" in lengths or lengths.get("1", 0) < _WHOLE_CHROMOSOME:
        return None
    is_human = build or _is_numbered_human_set(set(lengths))
    if not build and is_human and lengths["23"] < min(1.5 * lengths["22"], 0.9 * lengths["1"]):
        return (
            f"Chromosome 23 ends at {lengths['23'] / 1e6:.0f} Mb, like an autosome; a human X has 155. "
            "Give --sex-chromosomes 23,24 if the cohort is human, and otherwise its own or none."
        )
    fits_a_human = lengths.keys() <= _HUMAN_AUTOSOMES | {*NUMBERED, "MT"}
    if fits_a_human and "23" not in lengths and lengths.get("24", 0) > 2 * lengths.get("22", lengths["1"]):
        return (
            "There is no chromosome 23, and 24 is as long as a human X, as in Affymetrix's numbering. "
            "Give --sex-chromosomes 24,25, or none."
        )
    return None


def _is_numbered_human_set(keys: set[str]) -> bool:
    return _HUMAN_AUTOSOMES | {"23"} <= keys <= _HUMAN_AUTOSOMES | {*NUMBERED, "MT"}

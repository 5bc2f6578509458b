"""Lists of intervals: BED, GTF and GFF, or any table with a chromosome, a start and an end."""

from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.cells import is_missing
from gpucnv.formats.rows import Rows, open_intervals
from gpucnv.formats.text import first_line
from gpucnv.store.rulers import Ruler
from gpucnv.store.samples import examples

NAME = (
    *("name", "gene name", "gene symbol", "gene", "symbol"),
    *("cnp id", "cnv id", "id", "locus", "region", "cnvr"),
)

_LONGEST_INTRON = 1_500_000
_FEATURE = (
    r"^(?P<chrom>[^\t]+)\t[^\t]*\t(?P<feature>[^\t]+)\t(?P<start>\d+)\t(?P<end>\d+)(?:\t[^\t]*){3}\t"
    # Whichever name a feature has, the friendliest first. A spreadsheet adds quotes of its own.
    r'"?(?:(?:.*; *)?(?:gene_name|gene|Name)[ =]"*(?P<name>[^";]+)'
    r'|(?:.*; *)?(?:gene_id|ID)[ =]"*(?P<id>[^";]+)|)'
)


def list_intervals(path: Path, one_based: bool = False) -> pd.DataFrame:
    """``chrom start end``, 0-based and half-open, and ``name`` if the file has names."""
    cells = first_line(path).rstrip().split("\t")
    if len(cells) == 9 and not cells[1].isdecimal() and cells[3].isdecimal() and cells[4].isdecimal():
        return _genes(path)
    table = open_intervals(path)
    at = table.find(*NAME) if table.has_header else 3 if len(table.columns) > 3 else None
    rows = Rows.of_table(table, {} if at is None else {"name": at}, {})
    intervals = rows.with_intervals(one_based and table.has_header).frame
    if intervals.empty:
        raise table.error("no rows follow the header. List the intervals.")
    if at is not None:
        intervals["name"] = intervals["name"].astype("string").mask(rows.parse("name", is_missing))
    return intervals


def read_bed(path: Path, ruler: Ruler, one_based: bool = False) -> pd.DataFrame:
    """`list_intervals` on the ruler's chromosomes, as it spells them."""
    return on_ruler(list_intervals(path, one_based), ruler, path)


def on_ruler(intervals: pd.DataFrame, ruler: Ruler, path: Path) -> pd.DataFrame:
    chrom = ruler.spell(intervals["chrom"])
    if chrom.isna().all() and ruler.contigs:
        raise GpucnvError(
            f"{path} has intervals on {examples(intervals['chrom'].unique().tolist())}, but the cohort has "
            f"probes or calls on {examples(ruler.names)}. Give a list for this cohort."
        )
    return intervals.assign(chrom=chrom).dropna(subset="chrom").astype({"chrom": str})


def _genes(path: Path) -> pd.DataFrame:
    """The genes, where features are marked so. Otherwise each name's features, from first to last."""
    problem = "not a line of GTF or GFF, which has nine fields between tabs. Correct or remove it."
    features = Rows.of_lines(path, _FEATURE, ["start", "end"], problem).with_intervals(one_based=True).frame
    names = features["name"].astype(str).where(features["name"] != "", features["id"].astype(str))
    features = features.assign(name=names.where(names != "").astype("string"))
    if (is_gene := features["feature"].str.endswith("gene")).any():
        genes = features[is_gene]
    else:
        # One name can stand at several places of a chromosome, and must not span all between them.
        features = features.sort_values(["chrom", "name", "start"])
        place = (features["start"].diff() > _LONGEST_INTRON).cumsum()
        spans = features.groupby(["chrom", "name", place.rename("place")], observed=True, dropna=False)
        genes = spans.agg({"start": "min", "end": "max"}).reset_index()
    return genes[["chrom", "start", "end"]].assign(name=genes["name"].map(unquote, na_action="ignore"))

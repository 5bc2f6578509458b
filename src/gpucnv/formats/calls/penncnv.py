"""PennCNV's rawcnv."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from gpucnv.formats.calls.listing import CallList, Reading
from gpucnv.formats.headings import sample_of_file
from gpucnv.formats.labels import relabelled
from gpucnv.formats.rows import Rows
from gpucnv.formats.tsv import unguard_name

_CALL = r"^(?P<chrom>\S+):(?P<start>\d+)-(?P<end>\d+)\s+numsnp=(?P<probes>\d+)"
_LINE = _CALL + (
    r"\s+length=\S+\s+state\d+,cn=(?P<cn>\d+)\s+(?P<sample>.+?)\s+startsnp=\S+\s+endsnp=\S+"
    r"(?:\s+conf=(?P<score>-?\d+\.?\d*(?:e[-+]?\d+)?))?"
)


def is_rawcnv(line: str) -> bool:
    return re.match(_CALL, line.strip()) is not None


def read_rawcnv(path: Path, _: Reading) -> CallList:
    """A sample is named after its signal file, unless that would give two files one name."""
    problem = "not a call of PennCNV's. If the file was cut off, copy it again; else remove the line."
    rows = Rows.of_lines(path, _LINE, ["start", "end", "probes", "cn", "score"], problem)
    calls = rows.with_intervals(one_based=True).frame.astype({"probes": np.float32, "cn": np.float32})
    files = calls["sample"].cat.categories
    names = pd.Index([unguard_name(sample_of_file(file)) for file in files])
    calls["sample"] = relabelled(calls["sample"], names.where(~names.duplicated(keep=False), files))
    return CallList(calls)

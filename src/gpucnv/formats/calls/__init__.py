"""Reading any tool's calls. The format of each file is recognised from its content."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls.listing import LEAST_SHIFT, CallFile, CallList, Reading
from gpucnv.formats.calls.matrix import matrix_columns, read_matrix, read_regions
from gpucnv.formats.calls.penncnv import is_rawcnv, read_rawcnv
from gpucnv.formats.calls.tables import CN, LOG2, SAMPLE, TYPE, name_bed_columns, read_call_table
from gpucnv.formats.calls.vcf import read_vcf, vcf_samples
from gpucnv.formats.frames import is_numbered
from gpucnv.formats.headings import sample_of_file
from gpucnv.formats.inputs import as_paths, files_in
from gpucnv.formats.rows import open_intervals
from gpucnv.formats.text import first_line
from gpucnv.formats.tsv import write_tsv
from gpucnv.genome.chromosomes import SexChromosomes, contig_key, parse_sex_chromosomes
from gpucnv.store.arrays import PathLike
from gpucnv.store.folder import RESULT
from gpucnv.store.result import Result

CallSource = Result | pd.DataFrame | PathLike | Iterable[PathLike]

_SIDECARS = (".tbi", ".csi", ".fam", ".map", ".log")


@dataclass(frozen=True)
class CallFiles:
    """Files whose formats are known, but that are not yet read. `paths` are those that the user named."""

    files: list[CallFile]
    paths: list[Path]
    sheet: pd.DataFrame | None = None

    @property
    def names(self) -> list[str]:
        return [str(path.absolute()) for path in self.paths] or ["a DataFrame"]

    @property
    def has_loci(self) -> bool:
        """Whether they are one matrix, perhaps in parts."""
        return len({file.samples for file in self.files}) == 1 and self.files[0].samples is not None

    def read(
        self,
        one_based: bool = False,
        sex_chromosomes: SexChromosomes = None,
        least_shift: float = LEAST_SHIFT,
    ) -> CallList:
        sexed = {"X", "Y", "Z", "W", "23", "24", *parse_sex_chromosomes(sex_chromosomes or "none")}
        reading = Reading(
            one_based and self.sheet is None,
            cache(lambda name: contig_key(name) in sexed),
            least_shift != LEAST_SHIFT,
        )
        listed = CallList.join([file.read(reading) for file in self.files], self.has_loci)
        if self.sheet is None:
            return listed
        names = listed.samples.union(pd.Index(self.sheet["sample"]), sort=False)
        calls = listed.calls.assign(sample=listed.calls["sample"].cat.set_categories(names))
        return replace(listed, calls=calls, sheet=self.sheet, complete=True)


def resolved(source: CallSource) -> Result | pd.DataFrame | list[Path]:
    if isinstance(source, Result | pd.DataFrame):
        return source
    paths = as_paths(source)
    return Result(paths[0]) if len(paths) == 1 and (paths[0] / RESULT).exists() else paths


@contextmanager
def open_calls(source: CallSource) -> Iterator[CallFiles]:
    """A DataFrame or a result is read as its file would be, so that the same rules hold."""
    if isinstance(source := resolved(source), list):
        files = [file for path in source for file in _call_files(path)]
        if not files:
            raise GpucnvError("No file of calls. Name one or more, or a folder that holds them.")
        yield CallFiles([_recognise(file, alone=len(files) == 1) for file in files], source)
        return

    if isinstance(source, Result):
        frame, paths, sheet = source.compact_calls(), [source.path], source.samples
    else:
        frame, paths, sheet = source, [], None
    with tempfile.TemporaryDirectory(prefix="gpucnv-calls-") as folder:
        path = Path(folder) / "calls.tsv"
        write_tsv(frame if is_numbered(frame) else frame.reset_index(), path)
        try:
            yield CallFiles([_recognise(path, alone=True)], paths, sheet)
        except GpucnvError as error:
            error.args = (str(error).replace(str(path), "The DataFrame of calls, as a file with a header"),)
            raise


def _call_files(path: Path) -> list[Path]:
    return [file for file in files_in(path) if file.suffix not in _SIDECARS] if path.is_dir() else [path]


def _recognise(path: Path, alone: bool) -> CallFile:
    line = first_line(path, comments=True)
    if line.startswith("##fileformat=VCF"):
        names = vcf_samples(path)
        return CallFile(partial(read_vcf, path), None if len(names) == 1 else frozenset(names))
    if not line:
        return CallFile(partial(_without_calls, path, alone))
    if is_rawcnv(first_line(path)):
        return CallFile(partial(read_rawcnv, path))

    table = open_intervals(path)
    table = table if table.has_header else name_bed_columns(table, alone)
    if not table.has(*SAMPLE):
        is_loci, has_type = table.has("carriers"), table.has(*TYPE)
        if not is_loci and not table.has(*CN, *LOG2, "score"):
            samples, ignored = matrix_columns(table)
            # Beside a type or other words, a column or two of numbers describe calls, and are no samples.
            if len(samples) > 2 * (has_type or bool(ignored)):
                return CallFile(partial(read_matrix, table), frozenset(samples.values()))
        if is_loci or not has_type and not table.has(*CN, *LOG2):
            return CallFile(partial(read_regions, path), frozenset())
    return CallFile(partial(read_call_table, table))


def _without_calls(path: Path, alone: bool, _: Reading) -> CallList:
    """Formats without a header leave an empty file. Among many, it is that of a sample without a CNV."""
    names = pd.Categorical([], pd.Index([] if alone else [sample_of_file(path)], dtype=str))
    calls = pd.DataFrame({"sample": names, "chrom": pd.Categorical([]), "start": 0, "end": 0})
    return CallList(calls, notes=[f"{path} is empty, and is taken to hold no calls."] if alone else [])

"""Writing a result in another tool's format."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from gpucnv.errors import GpucnvError
from gpucnv.formats.exports.bedgraph import write_bedgraphs
from gpucnv.formats.exports.lists import write_bed, write_rawcnv, write_seg
from gpucnv.formats.exports.names import file_names, renaming_notes
from gpucnv.formats.exports.plink import write_dosage, write_plink
from gpucnv.formats.exports.selection import Selection
from gpucnv.formats.exports.vcf import write_calls_vcf
from gpucnv.formats.vcf import INDEXES, write_vcf
from gpucnv.store.arrays import PathLike, Progress
from gpucnv.store.folder import OUTPUTS
from gpucnv.store.genotypes import GenotypeBlock
from gpucnv.store.result import Names, Result, ResultSource, opened
from gpucnv.store.urls import refuse_urls

# Plain text under one of these endings would mislead the next tool.
_OTHER_ENCODINGS = (".bcf", ".bz2", ".xz", ".zst", ".zip", ".bw", ".bigwig")


@dataclass(frozen=True)
class Export:
    """The files written, and how many samples they hold. `calls` is None for genotypes and signal."""

    files: list[Path]
    samples: int
    calls: int | None
    notes: list[str]


class _Format(NamedTuple):
    """`write` takes a path for each of the `extensions`, and returns notes."""

    write: Callable[..., list[str]]
    extensions: tuple[str, ...]
    has_calls: bool = True


def export(
    result: ResultSource,
    format: str,
    out: PathLike,
    *,
    samples: Names = None,
    all: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> Export:
    """Write a result for another tool.

    Parameters
    ----------
    result
        A `Result`, or the folder of one.
    format
        The calls as "vcf", "bed", "seg", "rawcnv" or "plink"; the loci's "genotypes" as VCF, or their
        "dosage"; or the corrected signal as "bedgraph".
    out
        The file, or a folder for it. For "plink" and "dosage" it is the stem of the files' names, and for
        "bedgraph" a folder. A VCF, BED, SEG or rawcnv whose name ends in .gz is compressed.
    samples
        The names of those to export. By default, all that passed QC.
    all
        Whether to add the samples that failed QC, and the calls that are marked in their filter.
    force
        Whether to replace files that exist.
    progress
        Called with a label, the amount done and the total.
    """
    refuse_urls(out)
    if (form := _FORMATS.get(format.lower())) is None:
        raise GpucnvError(f"Unknown format {format!r}. Give --format {'|'.join(_FORMATS)}.")
    selection = Selection.of(opened(result), samples, all, progress)
    if not len(selection.columns):
        raise GpucnvError("No sample is chosen. Name some, or leave out `samples`.")
    try:
        paths, notes = _paths(selection, form, Path(out), os.fspath(out).endswith(("/", os.sep)))
        _refuse_to_replace(paths, selection.result, force)
        folder, names = paths[0].parent, [path.name for path in paths]
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gpucnv-export-", dir=folder) as staging:
            notes += form.write(selection, *(Path(staging, name) for name in names))
            for name, index in product(names, INDEXES):
                (folder / (name + index)).unlink(missing_ok=True)
            indexes = sorted({file.name for file in Path(staging).iterdir()} - set(names))
            files = [Path(staging, name).replace(folder / name) for name in names + indexes]
    except OSError as error:
        raise GpucnvError(f"Cannot write {out}: {error.strerror}. Choose another place.") from error
    notes = selection.left_out(form.has_calls, by_name=samples is not None) + notes
    return Export(files, len(selection.samples), len(selection.calls) if form.has_calls else None, notes)


def _write_genotypes(selection: Selection, path: Path) -> list[str]:
    # Only this format needs SciPy and JAX, which take a second to import.
    from gpucnv.population.roster import Roster
    from gpucnv.stages.statistics import locus_statistics

    result, columns = selection.result, selection.columns
    genotypes = result.stored_genotypes()
    alleles = locus_statistics(genotypes, result.loci["type"], Roster.of(result.samples)).loci["allele"]

    def chosen(block: GenotypeBlock) -> GenotypeBlock:
        selection.advance(block.rows.stop, len(alleles))
        return GenotypeBlock._make([block.rows, *(matrix[:, columns] for matrix in block[1:])])

    loci = result.loci.assign(allele=alleles)
    write_vcf(path, loci, selection.samples["sample"], map(chosen, genotypes.blocks()))
    return []


_FORMATS = {
    "vcf": _Format(write_calls_vcf, (".vcf.gz",)),
    "bed": _Format(write_bed, (".bed",)),
    "seg": _Format(write_seg, (".seg",)),
    "rawcnv": _Format(write_rawcnv, (".rawcnv",)),
    "plink": _Format(write_plink, (".cnv", ".cnv.map", ".fam")),
    "genotypes": _Format(_write_genotypes, (".vcf.gz",), has_calls=False),
    "dosage": _Format(write_dosage, (".dosage", ".dosage.fam"), has_calls=False),
    "bedgraph": _Format(write_bedgraphs, (), has_calls=False),
}


def _paths(
    selection: Selection, form: _Format, out: Path, ends_in_slash: bool
) -> tuple[list[Path], list[str]]:
    is_folder = ends_in_slash or out.is_dir()
    if out.suffix.lower() in _OTHER_ENCODINGS:
        raise GpucnvError(f"Cannot write a {out.suffix} file. Leave that ending off, or write .gz instead.")
    if not form.extensions:
        samples = selection.samples["sample"]
        if out.suffix.lower() not in (".bedgraph", ".bg", ".gz") or is_folder:
            names = file_names(samples)
            return [out / f"{name}.bedgraph" for name in names], renaming_notes(samples, names)
        if len(samples) > 1 or out.suffix.lower() == ".gz":
            raise GpucnvError("A bedGraph is one sample's, as plain text. Give a folder, or one --sample.")
        return [out], []
    if is_folder:
        out /= ("calls" if form.has_calls else "loci") + form.extensions[0]
    if len(form.extensions) == 1:
        return [out], []
    stem = out.name.removesuffix(form.extensions[0])
    return [out.with_name(stem + extension) for extension in form.extensions], []


def _refuse_to_replace(paths: list[Path], result: Result, force: bool) -> None:
    in_result = paths[0].parent.resolve() == result.path.resolve()
    for path in paths:
        if in_result and path.name in OUTPUTS:
            raise GpucnvError(f"{path} is a name of the run's own. Choose another.")
        refuse_to_overwrite(path, force)


def refuse_to_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not path.is_file():
        raise GpucnvError(f"{path} is a folder, a pipe or a device. Give the name of a file.")
    if path.exists() and not force:
        raise GpucnvError(f"{path} exists. Choose another name, or replace it with --force.")

"""From a user's files to a cohort store."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.headings import sample_of_file
from gpucnv.formats.inputs import Inputs, input_paths, is_cohort_store
from gpucnv.formats.maps import ProbeMap, open_map
from gpucnv.formats.probe_rows import RecentProbes
from gpucnv.formats.sheets import Sheet, describe_samples, read_sheet, sheet_label
from gpucnv.formats.signal.assembly import Input, assemble, check_options
from gpucnv.formats.signal.bare import Companions
from gpucnv.formats.signal.joining import Joiner
from gpucnv.formats.signal.labelled import Labelled
from gpucnv.formats.signal.layouts import Layout
from gpucnv.formats.signal.long import read_long
from gpucnv.formats.signal.pieces import Piece, Reading
from gpucnv.formats.signal.sources import InMemory, Source, is_in_memory, open_baf, open_files, open_in_memory
from gpucnv.formats.signal.vcf import VariantFile, read_variants
from gpucnv.formats.signal.wide import read_wide
from gpucnv.formats.streaming import AT_ONCE
from gpucnv.genome.chromosomes import SexChromosomes
from gpucnv.store.arrays import PathLike, Progress
from gpucnv.store.cohort import Cohort, destination
from gpucnv.store.memory import budget, limited
from gpucnv.store.staging import Scratch
from gpucnv.store.threads import on_cores
from gpucnv.store.urls import refuse_urls


def read(
    inputs: "Inputs | InMemory",
    *,
    samples: Sheet | None = None,
    probes: ProbeMap | None = None,
    baf: PathLike | pd.DataFrame | None = None,
    signal: str | None = None,
    invert: bool = False,
    build: str | None = None,
    sex_chromosomes: SexChromosomes = None,
    one_based: bool = False,
    store: PathLike | None = None,
    memory: str | int | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """Read a cohort's signal.

    Parameters
    ----------
    inputs
        Signal files, folders or lists of them; a DataFrame or an xarray object; or one cohort store,
        which may be a URL.
    samples
        A sample sheet or .fam, or a DataFrame with a ``sample`` column.
    probes
        A probe map, .pfb, .bim or BED, or a DataFrame. Its positions replace any in the signal files.
    baf
        A table of B allele frequencies, a folder of them, or a DataFrame.
    signal
        "log2", "log10", "linear" or "depth". Log2 ratios and depth are usually recognised without it.
    invert
        Whether the ratios are of the reference to the sample, as after a dye swap.
    build
        "hg18", "hg19" or "hg38". Places the pseudoautosomal regions, and makes chromosome 23 X.
    sex_chromosomes
        The names of X and Y, as in "23,24", or "none".
    one_based
        Whether a ``start`` column counts from 1.
    store
        A path or URL to keep the cohort at. Without it, a temporary folder lives as long as the cohort does.
    memory
        The most that importing may take, such as "8G". The default is 2 GiB.
    progress
        Called with a label, the amount done and the total.
    """
    check_options(signal, build, sex_chromosomes)
    refuse_urls(samples, probes, baf)
    paths = [] if is_in_memory(inputs) else input_paths(inputs)  # type: ignore[arg-type]
    if stores := [path for path in paths if is_cohort_store(path)]:
        cohort = Cohort.open(stores[0])
        fixed = {"another input": len(paths) > 1, "--probes": probes is not None, "--baf": baf is not None}
        fixed |= {"--one-based": one_based, "--invert": invert}
        fixed |= {"--signal": signal not in (None, cohort.signal_kind), "a second store": store is not None}
        if given := [option for option, value in fixed.items() if value]:
            raise GpucnvError(
                f"{stores[0]} is already imported. Leave out {given[0]}, or import the files again."
            )
        return _view(cohort, samples, build, sex_chromosomes)

    companions = Companions(None if probes is None else open_map(probes), samples)
    options = [each for each in (samples, probes, baf) if each is not None]
    claimed = {Path(each).resolve() for each in options if not isinstance(each, pd.DataFrame)}
    sources = (
        open_files(paths, claimed, companions, baf is None) if paths else open_in_memory(inputs, companions)
    )
    baf_tables = sources.baf if baf is None else open_baf(baf, companions)
    probe_map = sources.probe_map(companions.probes)
    sheet = _checked_sheet(samples, sources.signal, companions)
    advance = _meter([*sources.signal, *baf_tables], progress)

    with limited(memory), _scratch(store) as scratch:
        joiner, files = Joiner(scratch, scale=signal, has_map=probe_map is not None), {}
        reading = Reading(scratch, one_based, RecentProbes(), advance=advance)
        with closing(_read_pieces(sources.signal, reading)) as pieces:
            for piece in pieces:
                joiner.add_signal(piece, with_baf=baf is None)
                if len(piece.samples) == 1 and sample_of_file(piece.path) != piece.samples[0]:
                    files[sample_of_file(piece.path)] = piece.samples[0]
                del piece  # Its probes may be a fifth of the memory.
        joiner.check_complete()
        with closing(_read_pieces(baf_tables, reading)) as pieces:
            joiner.add_baf(pieces)
        if probe_map:
            joiner.apply_map(probe_map, one_based)
        elif "start" not in joiner.probes:
            raise GpucnvError(f"{sources.signal[0].path} has no positions. Add them, or give --probes MAP.")
        source = Input(
            label=str((probe_map or sources.signal[0]).path),
            probes=joiner.probes,
            samples=describe_samples(list(joiner.samples), sheet),
            scale=joiner.scale,
            signal=joiner.signal.take,
            baf=joiner.baf.take if joiner.baf.parts else None,
            notes=sources.notes + joiner.notes,
            counts=joiner.counts,
            files=files,
            formats=joiner.formats,
            invert=invert,
            scratch=scratch,
        )
        build = joiner.build(build)
        return assemble(source, build=build, sex_chromosomes=sex_chromosomes, store=store, progress=progress)


@contextmanager
def _scratch(store: PathLike | None) -> Iterator[Path]:
    staging = Scratch(destination(store))
    try:
        yield staging.path
    except OSError as error:
        raise GpucnvError(
            f"Cannot write in {staging.path.parent}: {error.strerror}. "
            "Make room: importing needs 8 bytes there per value."
        ) from error
    finally:
        staging.discard()


def _view(cohort: Cohort, sheet: Sheet | None, build: str | None, sex_chromosomes: SexChromosomes) -> Cohort:
    if build or sex_chromosomes:
        cohort = cohort.with_genome(build or cohort.build, sex_chromosomes or cohort.sex_chromosomes)
    return cohort if sheet is None else cohort.with_sheet(read_sheet(sheet), sheet_label(sheet))


def _checked_sheet(sheet: Sheet | None, sources: list[Source], companions: Companions) -> Sheet | None:
    """The sheet, or else a bare matrix's .fam. Its mistakes should not wait for a long import."""
    tables = [each for each in sources if isinstance(each, Layout)]
    if sheet is None:
        fams = {companions.fam(each.table) for each in tables if each.row_map}
        return pd.concat(map(read_sheet, sorted(fams))).drop_duplicates("sample") if fams else None
    if len(tables) == len(sources) and all(each.samples for each in tables):
        describe_samples(list(dict.fromkeys(name for each in tables for name in each.samples)), sheet)
    else:
        read_sheet(sheet)
    return sheet


def _meter(sources: Sequence[Source], progress: Progress | None) -> Callable[[int], None]:
    done, total = 0, sum(map(_size, sources))

    def advance(n_bytes: int) -> None:
        nonlocal done
        done += n_bytes
        if progress and total:
            progress("Reading", done, total)

    return advance


def _size(source: Source | Piece) -> int:
    return source.path.stat().st_size if source.path.is_file() else 0


def _read_pieces(sources: Sequence[Source], reading: Reading) -> Generator[Piece, None, None]:
    """The cores share many files among them, or else the blocks of each, as they do of large ones."""
    if len(sources) < 2 * AT_ONCE or max(map(_size, sources)) > budget() // 32:
        yield from (_read_piece(source, reading) for source in sources)
        return
    read = partial(_read_piece, reading=reading._replace(threaded=False, advance=None))
    with closing(on_cores(read, sources, AT_ONCE)) as pieces:
        for piece in pieces:
            yield piece
            if reading.advance:
                reading.advance(_size(piece))


def _read_piece(source: Source, reading: Reading) -> Piece:
    if isinstance(source, VariantFile):
        return read_variants(source, reading)
    if isinstance(source, Labelled):
        return source.read(reading)
    return read_wide(source, reading) if source.sample is None else read_long(source, reading)

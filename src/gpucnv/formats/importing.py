"""From a user's files to a cohort store."""

import shutil
from pathlib import Path

import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.assembly import Input, assemble, check_options
from gpucnv.formats.inputs import Inputs, input_key, input_paths, is_zarr, signal_tables
from gpucnv.formats.joining import Joiner
from gpucnv.formats.layouts import Layout, open_probe_table, probe_columns, sample_of_file, signal_layout
from gpucnv.formats.sheets import Sheet, describe_samples, read_sheet, sheet_label
from gpucnv.genome.chromosomes import SexChromosomes
from gpucnv.store.arrays import PathLike, Progress
from gpucnv.store.cohort import Cohort, staging_folder

__all__ = ["input_key", "read"]

_MOST_NOTES = 20


def read(
    inputs: Inputs,
    *,
    samples: Sheet | None = None,
    probes: PathLike | None = None,
    baf: PathLike | None = None,
    signal: str | None = None,
    build: str | None = None,
    sex_chromosomes: SexChromosomes = None,
    one_based: bool = False,
    store: PathLike | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """Read a cohort's signal.

    Parameters
    ----------
    inputs
        Wide tables or PennCNV signal files, a folder of them, or one cohort store.
    samples
        A sample sheet or .fam, or a DataFrame with a ``sample`` column.
    probes
        A probe map or .pfb. Its positions replace any in the signal files.
    baf
        A wide table of B allele frequencies.
    signal
        "log2", "log10", "linear" or "depth". Log2 ratios and depth are usually recognised without it.
    build
        "hg18", "hg19" or "hg38". Places the pseudoautosomal regions, and makes chromosome 23 X.
    sex_chromosomes
        The names of X and Y, as in "23,24", or "none".
    one_based
        Whether a ``start`` column counts from 1.
    store
        Where to keep the cohort. Without it, a temporary folder lives as long as the cohort does.
    progress
        Called with a label, the amount done and the total.
    """
    check_options(signal, build, sex_chromosomes)
    paths = input_paths(inputs)
    if stores := [path for path in paths if is_zarr(path)]:
        cohort = Cohort.open(stores[0])
        fixed = {"another input": len(paths) > 1, "--probes": probes, "--baf": baf, "--one-based": one_based}
        fixed |= {"--signal": signal not in (None, cohort.signal_kind), "a second store": store}
        if given := [option for option, value in fixed.items() if value]:
            raise GpucnvError(
                f"{stores[0]} is already imported. Leave out {given[0]}, or import the files again."
            )
        return _view(cohort, samples, build, sex_chromosomes)

    claimed = [
        path for path in (samples, probes, baf) if path is not None and not isinstance(path, pd.DataFrame)
    ]
    tables, notes = signal_tables(paths, {Path(path).resolve() for path in claimed})
    has_map = probes is not None
    layouts = [signal_layout(table, need_names=has_map, need_positions=not has_map) for table in tables]
    described = describe_samples(_sample_names(layouts), samples)
    baf_layout = None if baf is None else signal_layout(open_probe_table(Path(baf)))
    map_table = None if probes is None else open_probe_table(Path(probes))
    map_columns = map_table and probe_columns(map_table, need_names=True, need_positions=True)

    done, total = (
        0,
        sum(Path(path).stat().st_size for path in (*(t.path for t in tables), baf, probes) if path),
    )

    def advance(n_bytes: int) -> None:
        nonlocal done
        done += n_bytes
        if progress:
            progress("Reading", done, total)

    scratch = staging_folder(None if store is None else Path(store).resolve())
    try:
        joiner = Joiner(scratch, scale=signal, one_based=one_based, has_map=has_map, advance=advance)
        for layout in layouts:
            joiner.add_signal(layout, with_baf=baf is None)
        if baf_layout:
            joiner.add_baf(baf_layout)
        not_in_map = joiner.apply_map(map_table, map_columns) if map_table and map_columns else 0
        source = Input(
            label=str(probes or paths[0]),
            probes=joiner.probes,
            samples=described,
            scale=joiner.scale,
            signal=joiner.signal.take,
            baf=joiner.baf.take if joiner.baf.parts else None,
            notes=_shortened(notes + joiner.notes),
            not_in_map=not_in_map,
            files=_own_files(layouts),
        )
        return assemble(source, build=build, sex_chromosomes=sex_chromosomes, store=store, progress=progress)
    except OSError as error:
        raise GpucnvError(
            f"Cannot write in {scratch.parent}: {error.strerror}. Importing needs 8 bytes there per value."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _view(cohort: Cohort, sheet: Sheet | None, build: str | None, sex_chromosomes: SexChromosomes) -> Cohort:
    if build or sex_chromosomes:
        cohort = cohort.with_genome(build or cohort.build, sex_chromosomes or cohort.sex_chromosomes)
    return cohort if sheet is None else cohort.with_sheet(read_sheet(sheet), sheet_label(sheet))


def _sample_names(layouts: list[Layout]) -> list[str]:
    files: dict[str, Path] = {}
    for layout in layouts:
        for name in layout.signal:
            if name in files:
                raise layout.table.error(
                    f"sample name {name} is repeated: it is also in {files[name]}. Rename one or, if only "
                    "one of the files is signal, name that file alone; a BAF table goes with --baf."
                )
            files[name] = layout.table.path
    return list(files)


def _own_files(layouts: list[Layout]) -> dict[str, str]:
    single = {sample_of_file(each.table.path): min(each.signal) for each in layouts if len(each.signal) == 1}
    return {file: name for file, name in single.items() if file != name}


def _shortened(notes: list[str]) -> list[str]:
    more = len(notes) - _MOST_NOTES
    return notes if more <= 0 else [*notes[:_MOST_NOTES], f"Further notes on the files, not shown: {more:,}."]

"""Which samples a file of calls is about, when there is no signal to say so."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gpucnv.errors import GpucnvError
from gpucnv.formats.calls.listing import CallList
from gpucnv.formats.headings import sample_of_file
from gpucnv.genome.intervals import Integers
from gpucnv.store.samples import examples, sample_table


def find_samples(theirs: pd.Index, ours: pd.Index, files: Mapping[str, str]) -> Integers:
    """Where each of the calls' samples is among ours, or -1.

    Tools name a sample by its file, with or without the folder and extension. `files` gives the samples
    of files that are named otherwise.
    """
    found = ours.get_indexer(theirs)
    if (found < 0).any():
        free = np.setdiff1d(np.arange(len(ours)), found)
        stems = pd.Series(free, ours[free].map(sample_of_file))
        known = pd.concat([stems, pd.Series(ours.get_indexer(pd.Index(list(files.values()))), list(files))])
        known = known[~known.index.duplicated(keep=False) & known.isin(free)]
        second = known.reindex(theirs[found < 0].map(sample_of_file), fill_value=-1)
        found[found < 0] = second.mask(second.duplicated(keep=False), -1)
    return found


def match_samples(theirs: pd.Index, ours: pd.Index, files: Mapping[str, str], source: str) -> Integers:
    """`find_samples`, of which some must be found. `source` is what lists ours."""
    found = find_samples(theirs, ours, files)
    if len(theirs) and (found < 0).all():
        raise GpucnvError(
            f"The calls are of {examples(theirs.tolist())}, but {source} has {examples(ours.tolist())}. "
            "Use the same names in both."
        )
    return found


def list_samples(listed: CallList, sheet: pd.DataFrame | None) -> tuple[pd.DataFrame, list[str]]:
    """The sample table of a cohort that is known by its calls, and notes on it.

    A list of calls leaves out whoever has none, so there the sheet's other samples count too.
    """
    if listed.sheet is not None:
        own = sample_table(listed.sheet).set_index("sample")
        given = own if sheet is None else sheet.set_index("sample")
        both = given.combine_first(own).reindex(given.index.union(own.index, sort=False))
        sheet = both[given.columns.union(own.columns, sort=False)].reset_index()
    names, notes = listed.samples, []
    if sheet is None:
        if not len(names):
            raise GpucnvError("There are no calls, and so no samples. List the samples with --samples.")
        if not listed.complete:
            notes.append(
                f"Frequencies are among the {len(names):,} samples that have a call. "
                "If others were tested too, list all with --samples."
            )
        return sample_table(pd.DataFrame({"sample": names})), notes

    row = match_samples(names, pd.Index(sheet["sample"]), {}, "the sample sheet")
    others = sheet["sample"][~sheet.index.isin(row)].tolist()
    if unlisted := names[row < 0].tolist():
        notes.append(f"Samples that the sheet does not list: {len(unlisted):,} ({examples(unlisted)}).")
    if others:
        fate = (
            "are not in the calls, and are left out"
            if listed.complete
            else "have no call, and count as non-carriers"
        )
        notes.append(f"Samples in the sheet that {fate}: {len(others):,} ({examples(others)}).")
    kept = sheet.iloc[np.sort(row[row >= 0])] if listed.complete and len(names) else sheet
    return sample_table(pd.concat([kept, pd.DataFrame({"sample": unlisted}, dtype=str)])), notes

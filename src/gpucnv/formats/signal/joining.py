"""Joins the pieces of a cohort by probe and sample."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.errors import GpucnvError
from gpucnv.formats.maps import read_probes
from gpucnv.formats.names import parts
from gpucnv.formats.probe_lists import stacked, taken
from gpucnv.formats.probes import MIN_SHARED, UNPLACED, count_moved, count_repeated_names, pair
from gpucnv.formats.signal.pieces import Piece
from gpucnv.formats.signal.scales import check_baf, preview_rows, settle_scale
from gpucnv.formats.signal.spools import JoinedValues, RowMap, Values
from gpucnv.formats.table import Table
from gpucnv.store.samples import examples

_BLANKS: dict[str, Any] = {"probe": "", "chrom": "", "start": UNPLACED, "end": UNPLACED, "gc": np.nan}
_BLANKS |= {"pfb": np.nan, "control": False}
_MOST_FILE_NOTES = 20


class Joiner:
    """Gathers a cohort from its signal, then its BAF tables, then its probe map.

    Pieces may add samples, or further probes of the same samples, as files by chromosome do.
    """

    def __init__(self, scratch: Path, *, scale: str | None, has_map: bool) -> None:
        self.probes = pd.DataFrame()
        self.samples: dict[str, int] = {}
        self.signal, self.baf = JoinedValues(), JoinedValues()
        self.counts: Counter[str] = Counter()
        self.formats: Counter[str] = Counter()
        self._scratch, self._declared, self._has_map = scratch, scale, has_map
        self._file_notes: dict[str, None] = {}
        self._notes: list[str] = []
        self._scales: dict[str, Path] = {}
        self._builds: dict[str, Path] = {}
        self._origins: list[Path] = []
        self._held: list[int] = []
        self._promised: list[tuple[int, Path]] = []
        self._previous: tuple[pd.DataFrame, RowMap] | None = None

    @property
    def scale(self) -> str:
        if len(self._scales) > 1:
            found = " and ".join(f"{path} holds {scale}" for scale, path in self._scales.items())
            raise GpucnvError(f"{found}. A cohort has one kind of signal, so run them apart.")
        return next(iter(self._scales), "log2")

    @property
    def notes(self) -> list[str]:
        more = len(self._file_notes) - _MOST_FILE_NOTES
        rest = [f"Further notes on the files, not shown: {more:,}."] * (more > 0)
        return [*list(self._file_notes)[:_MOST_FILE_NOTES], *rest, *self._notes]

    def build(self, given: str | None) -> str | None:
        """The build that the user or the files state. A map's positions make the files' build moot."""
        stated = {build: f"{path} is on {build}" for build, path in self._builds.items() if not self._has_map}
        if given:
            stated.setdefault(given, f"--build is {given}")
        if len(stated) > 1:
            raise GpucnvError(
                f"{', but '.join(stated.values())}. Correct that, or give positions with --probes."
            )
        return next(iter(stated), None)

    def add_signal(self, piece: Piece, with_baf: bool) -> None:
        assert piece.signal
        path, name = piece.path, str(piece.path)
        if scale := settle_scale(_preview(piece.signal), self._declared, name, piece.scale):
            self._scales.setdefault(scale, path)
        if piece.build:
            self._builds.setdefault(piece.build, path)
        known = np.array([self.samples[each] for each in piece.samples if each in self.samples], np.intp)
        if not self._previous or not _are_same(piece.probes, self._previous[0]):
            self._previous = None  # Pairing needs its memory.
            _refuse_stacked_samples(piece)
            rows = self._unite(piece.probes, path, must_share=not len(known))
            self._previous = piece.probes, RowMap(self._scratch, rows)
        row_map = self._previous[1]
        self._refuse_second_values(path, row_map, known)
        columns = self._place_samples(piece)
        self.signal.add(piece.signal, row_map, columns)
        if with_baf and piece.baf:
            check_baf(_preview(piece.baf), f"The BAF of {path}")
            self.baf.add(piece.baf, row_map, columns)
        self.formats[piece.form.name] += 1
        self._file_notes |= dict.fromkeys(piece.notes)

    def check_complete(self) -> None:
        """Refuse a cohort that lacks samples that a header promised, or most of a sample's probes."""
        self._previous = None
        for promised, path in self._promised:
            if len(self.samples) < promised:
                raise _lacks_samples(path, len(self.samples), promised)
        held, total = np.array(self._held), len(self.probes)
        if held.min() < MIN_SHARED * total:
            worst = int(held.argmin())
            raise GpucnvError(
                f"{self._origins[worst]} has only {held[worst]:,} of the cohort's {total:,} probes for "
                f"sample {list(self.samples)[worst]}. If it was cut off, copy it again; "
                "run different arrays apart."
            )
        if lacking := int((total - held).sum()):
            self.counts["values_without_a_row"] = lacking
            self._notes.append(
                f"Samples that lack some of the {total:,} probes: {(held < total).sum():,}. "
                f"One lacks {total - held.min():,}."
            )

    def add_baf(self, pieces: Iterable[Piece]) -> None:
        samples, probes = np.zeros(len(self.samples), bool), np.zeros(len(self.probes), bool)
        unused, paths = Counter[str](), []
        for piece in pieces:
            paths.append(piece.path)
            values = piece.baf or piece.signal
            assert values
            columns = np.array([self.samples.get(name, -1) for name in piece.samples])
            if columns.max() < 0:
                raise GpucnvError(
                    f"{piece.path} has samples {examples(piece.samples)} where the signal has "
                    f"{examples(list(self.samples))}. Give the BAF table the signal's sample names."
                )
            check_baf(_preview(values), str(piece.path))
            same = _are_same(piece.probes, self.probes)
            rows = _all_rows(self.probes) if same else self._pair(piece.probes, piece.path, must_share=True)
            self.baf.add(values, RowMap(self._scratch, rows), columns)
            samples[columns[columns >= 0]], probes[rows >= 0] = True, True
            unused["Samples"] = max(unused["Samples"], int((columns < 0).sum()))
            unused["Probes"] = max(unused["Probes"], len(piece.probes) - int((rows >= 0).sum()))
        if not paths:
            return
        for what, has_baf in (("Samples", samples), ("Probes", probes)):
            self._notes += _counted(f"{what} with no BAF in {examples(paths)}", int((~has_baf).sum()))
            self._notes += _counted(f"{what} in {examples(paths)} with no signal", unused[what])

    def apply_map(self, table: Table, one_based: bool) -> None:
        """Take the probes' positions from a map."""
        names = self.probes.get("probe")
        mapped = read_probes(table, True, one_based, wanted=names, scratch=self._scratch)
        if names is None or "probe" not in mapped:
            raise table.error(
                "probes are looked up by name, but have none. Add a column 'probe' to each file."
            )
        rows = pair(self.probes, mapped, repeats=False)
        is_control = (
            self.probes["control"].to_numpy() if "control" in self.probes else np.zeros(len(rows), bool)
        )
        found, lacking = rows >= 0, (rows < 0) & ~is_control
        if lacking.mean() > 1 - MIN_SHARED:
            raise GpucnvError(
                f"{table.path} has only {found.sum():,} of the signal's {len(found):,} probes; it lacks "
                f"{examples(names.take(np.flatnonzero(lacking)[:5]).tolist())}. Give the map of this array."
            )
        moved = self.counts["moved_by_map"] = count_moved(self.probes, mapped, rows)
        self.counts["not_in_map"] = int(lacking.sum())
        self._notes += _counted(
            f"Probes that {table.path} moves from the signal's position, as another build would", moved
        )
        kept = self.probes.columns.intersection(["probe", "gc", "pfb"]).difference(
            mapped.columns.drop("probe")
        )
        self.probes = self.probes[kept]
        placed = taken(mapped.drop(columns="probe"), rows, self._scratch)
        del mapped, rows
        is_control = is_control | found & placed.get("control", False)
        placed = placed.assign(start=placed["start"].where(found, UNPLACED), control=is_control)
        self.probes = placed.assign(**{name: self.probes[name] for name in kept})

    def _place_samples(self, piece: Piece) -> NDArray[np.intp]:
        """The cohort's column for each of the piece's samples."""
        if len(set(piece.samples)) < len(piece.samples):
            name = Counter(piece.samples).most_common(1)[0][0]
            raise GpucnvError(f"{piece.path}: sample name {name} is repeated. Rename one.")
        if 1 < len(piece.samples) < piece.promised_samples:
            raise _lacks_samples(piece.path, len(piece.samples), piece.promised_samples)
        if piece.promised_samples:
            self._promised.append((piece.promised_samples, piece.path))
        columns = [self.samples.setdefault(name, len(self.samples)) for name in piece.samples]
        added = len(self.samples) - len(self._held)
        self._held += [0] * added
        self._origins += [piece.path] * added
        held = np.full(len(columns), len(piece.probes)) if piece.held is None else piece.held
        for column, count in zip(columns, held.tolist(), strict=True):
            self._held[column] += count
        return np.array(columns)

    def _refuse_second_values(self, path: Path, row_map: RowMap, known: NDArray[np.intp]) -> None:
        """Samples that were met before may come again only with other probes."""
        if not len(known):
            return
        again = row_map.held()
        for part in self.signal.parts:
            is_near = part.least <= known.max() and part.most >= known.min()
            if is_near and (part.rows[again] >= 0).any() and len(both := np.intersect1d(part.columns, known)):
                raise GpucnvError(
                    f"{path}: sample name {list(self.samples)[both[0]]} is repeated: it is also in "
                    f"{self._origins[both[0]]}, at the same probes. Rename one or, if only one of the files "
                    "is signal, name that file alone; a BAF table goes with --baf."
                )

    def _unite(self, probes: pd.DataFrame, path: Path, must_share: bool) -> NDArray[np.integer]:
        """The cohort's probes' rows in a further file, once the cohort has gained that file's new probes."""
        if not self.signal.parts:
            self.probes = probes
            return _all_rows(probes)
        rows = self._pair(probes, path, must_share)
        is_new = np.ones(len(probes) + 1, bool)  # The last stands for -1.
        is_new[rows] = False
        new = np.flatnonzero(is_new[:-1])
        if must_share:
            self._file_notes |= dict.fromkeys(_counted(f"Probes in {path} that earlier files lack", len(new)))
        if len(new):
            blanks = {name: blank for name, blank in _BLANKS.items() if name not in probes}
            known = (self.probes.iloc[part] for part in parts(len(self.probes)))
            added = (probes.take(new[part]).assign(**blanks)[self.probes.columns] for part in parts(len(new)))
            self.probes = stacked(chain(known, added), self._scratch)
        return np.concatenate([rows, new], dtype=np.int32)

    def _pair(self, probes: pd.DataFrame, path: Path, must_share: bool) -> NDArray[np.int32]:
        if not any(key in probes and key in self.probes for key in ("probe", "start")):
            raise GpucnvError(f"{path} and the first file share neither probe names nor positions. Add them.")
        rows = pair(self.probes, probes)
        shared = int((rows >= 0).sum())
        if must_share and shared < MIN_SHARED * min(len(probes), len(self.probes)):
            raise GpucnvError(
                f"{path} shares {shared:,} of its {len(probes):,} probes with the signal read before it. "
                "Give files from one array or one set of bins."
            )
        moved = 0 if self._has_map else count_moved(self.probes, probes, rows)
        if moved > MIN_SHARED * shared:
            raise GpucnvError(
                f"{path} puts {moved:,} of {shared:,} probes elsewhere than the first file does, so the two "
                "seem to be on different builds. Give one set of positions with --probes MAP."
            )
        what = f"Probes that {path} puts elsewhere, and that keep their first position"
        self._file_notes |= dict.fromkeys(_counted(what, moved))
        return rows


def _are_same(probes: pd.DataFrame, others: pd.DataFrame) -> bool:
    return probes is others or probes.equals(others)


def _all_rows(probes: pd.DataFrame) -> NDArray[np.int32]:
    return np.arange(len(probes), dtype=np.int32)


def _refuse_stacked_samples(piece: Piece) -> None:
    if piece.form.unique_names and 3 * (repeats := count_repeated_names(piece.probes)) > len(piece.probes):
        raise GpucnvError(
            f"{piece.path} has {repeats:,} rows that repeat a probe, so it seems to hold several scans under "
            "one name. Export it with a column 'Sample ID' that tells them apart."
        )


def _lacks_samples(path: Path, found: int, promised: int) -> GpucnvError:
    return GpucnvError(
        f"{path} seems cut off: its header counts {promised:,} samples, but there are {found:,}. "
        "Copy it again or, if you took samples out, correct its line 'Num Samples'."
    )


def _counted(what: str, count: int) -> list[str]:
    return [f"{what}: {count:,}."] if count else []


def _preview(values: Values) -> NDArray[np.float32]:
    return values.take(preview_rows(values.length, values.width))

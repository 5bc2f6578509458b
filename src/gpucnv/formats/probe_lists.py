"""Long lists of probes in little memory: built a part at a time, and worked on a group at a time."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpucnv.formats.names import NameFiles, parts
from gpucnv.store.memory import as_size, check_room

# An import's peak, as `benchmarks.files.longest` measures it: the program with its buffers, and each probe.
BASE_BYTES = 560 << 20
PROBE_BYTES = 28


def import_bytes(n_probes: int, extra: int = 0) -> int:
    """The most memory that importing takes, if each probe needs `extra` bytes beside its place."""
    return BASE_BYTES + n_probes * (PROBE_BYTES + extra)


def check_fits(n_probes: int, extra: int = 0) -> None:
    """Sets nothing aside, since the peak is over before a run's steps."""
    what = f"the first {n_probes:,} probes, at {as_size((PROBE_BYTES + extra) * 1e6)} a million"
    check_room(import_bytes(n_probes, extra), what)


class ProbeList:
    """Grows into a DataFrame with its names in `scratch`, and 9 bytes for a probe's place."""

    def __init__(self, scratch: Path | None) -> None:
        self._scratch, self._length = scratch, 0
        self._names: NameFiles | None = None
        self._chromosomes: dict[str, int] = {}
        self._columns: dict[str, NDArray] = {}

    def __len__(self) -> int:
        return self._length

    def add(self, part: pd.DataFrame) -> None:
        self._length += len(part)
        # A column is held twice while the probes are sorted.
        check_fits(self._length, 2 * 4 * len(part.columns.intersection(["gc", "pfb"])))
        for name in part.columns:
            if name == "probe":
                self._names = self._names or NameFiles(self._scratch)
                self._names.append(part[name])
            elif name == "chrom":
                self._extend(name, self._codes(part[name]))
            else:
                values = part[name].to_numpy()
                self._extend(name, _narrowed(values) if name in ("start", "end") else values)

    def frame(self) -> pd.DataFrame:
        columns: dict = ({"probe": self._names.column()} if self._names else {}) | self._columns
        if "chrom" in columns:
            columns["chrom"] = pd.Categorical.from_codes(columns["chrom"], pd.Index(list(self._chromosomes)))
        return pd.DataFrame(columns, copy=False)

    def _codes(self, chrom: pd.Series) -> NDArray[np.integer]:
        own, known = chrom.astype("category").cat, self._chromosomes
        codes = [known.setdefault(name, len(known)) for name in own.categories]
        return np.array([*codes, -1], code_type(len(known)))[own.codes.to_numpy()]

    def _extend(self, name: str, values: NDArray) -> None:
        """In place: the system moves a large array's pages rather than copy them."""
        column = self._columns.get(name, np.empty(0, values.dtype))
        column = self._columns[name] = column.astype(np.result_type(column, values), copy=False)
        column.resize(self._length, refcheck=False)
        column[self._length - len(values) :] = values


def stacked(frames: Iterable[pd.DataFrame], scratch: Path | None) -> pd.DataFrame:
    """One list of probes from its parts."""
    probes = ProbeList(scratch)
    for frame in frames:
        probes.add(frame)
    return probes.frame()


def loaded(probes: pd.DataFrame, rows: NDArray[np.integer]) -> pd.DataFrame:
    """Some rows in memory. `DataFrame.take` would leave the names on disk when asked for all."""
    return pd.DataFrame({name: column.array.take(rows) for name, column in probes.items()}, copy=False)


def taken(probes: pd.DataFrame, rows: NDArray[np.integer], scratch: Path | None) -> pd.DataFrame:
    """Any number of rows, of which no more than a part's names are ever in memory."""
    if len(parts(len(rows))) <= 1:
        return loaded(probes, rows)
    return stacked((loaded(probes, rows[part]) for part in parts(len(rows))), scratch)


def grouped(length: int, count: int, group_of: Callable[[slice], NDArray]) -> Iterator[NDArray[np.intp]]:
    """The rows in each of `count` groups. `group_of` numbers a part's rows, with -1 for those in none."""
    groups = np.empty(length, code_type(count))
    for part in parts(length):
        groups[part] = group_of(part)
    return (np.flatnonzero(groups == number) for number in range(count))


def code_type(count: int) -> np.dtype:
    """The smallest type for the numbers from -1 to `count`."""
    return np.min_scalar_type(-count - 1)


def _narrowed(positions: NDArray[np.integer]) -> NDArray[np.integer]:
    return positions.astype(np.int32) if positions.max(initial=0) <= np.iinfo(np.int32).max else positions

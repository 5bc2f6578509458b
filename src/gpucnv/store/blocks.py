"""Running a function over blocks: the device, the threads, progress, and resuming."""

import hashlib
import io
import zipfile
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeVar

import jax
import numpy as np
import pandas as pd
import zarr
from numpy.typing import DTypeLike, NDArray

from gpucnv.store.arrays import Progress, create_array, damaged, open_array, spans
from gpucnv.store.layout import pad
from gpucnv.store.memory import release_freed
from gpucnv.store.places import entries, make_folder, read_file, write_file, zarr_store
from gpucnv.store.source import code_version
from gpucnv.store.threads import on_cores
from gpucnv.store.urls import is_url

if TYPE_CHECKING:
    from gpucnv.store.cluster import Cluster

STEPS, ARRAYS = "steps", "arrays.zarr"

Arrays = Mapping[str, Any]
Task = TypeVar("Task")
Tree = TypeVar("Tree")


@dataclass(frozen=True)
class Step:
    """A folder of one step's output, named by everything that the output depends on."""

    label: str
    folder: Path

    def part(self, name: str) -> "Step":
        """Room for the blocks of a further pass within this step."""
        make_folder(self.folder / name)
        return Step(self.label, self.folder / name)

    def array(
        self,
        name: str,
        shape: tuple[int, ...],
        dims: tuple[str, ...],
        dtype: DTypeLike,
        chunks: tuple[int, ...] | None = None,
    ) -> zarr.Array:
        """An array for the step's blocks to fill: the one that an earlier attempt began, if any."""
        try:
            group = zarr.open_group(
                zarr_store(self.folder / ARRAYS), mode="a", zarr_format=3, use_consolidated=False
            )
            begun = name in group
        except ValueError as error:
            raise damaged(self.folder, "its arrays cannot be opened") from error
        return open_array(group, name) if begun else create_array(group, name, shape, dims, dtype, chunks)


@dataclass(frozen=True)
class Outputs:
    """What each block returned. It stays on disk until asked for."""

    files: list[Path]

    def of_block(self, index: int, name: str) -> NDArray:
        file = self.files[index]
        try:
            with np.load(io.BytesIO(read_file(file)) if is_url(file) else file) as arrays:
                return arrays[name]
        except FileNotFoundError as error:
            raise damaged(file, "it is missing") from error
        except (zipfile.BadZipFile, ValueError, EOFError, KeyError) as error:
            raise damaged(file, "it does not match its checksum") from error

    def each(self, name: str) -> list[NDArray]:
        spread = on_cores if any(map(is_url, self.files[:1])) else map
        return list(spread(partial(self.of_block, name=name), range(len(self.files))))

    def table(self, name: str) -> pd.DataFrame:
        """The blocks' tables of this name end to end, with each row's ``block``."""
        records = self.each(name)
        block = np.repeat(np.arange(len(records)), [len(each) for each in records])
        return pd.DataFrame(np.concatenate(records)).assign(block=block)


@dataclass
class Runner:
    """Where steps keep their output, and the device that they compute on.

    `context` holds what every further step depends on, beside its own inputs. With a `cluster`, blocks go to
    its workers and only the work between them is done on the `device`.
    """

    work: Path
    device: Any
    progress: Progress | None = None
    cluster: "Cluster | None" = None
    context: tuple[object, ...] = ()
    folders: set[Path] = field(default_factory=set)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def block_device(self) -> Any:
        """The ``platform`` and ``device_kind`` that blocks run on."""
        return self.cluster or self.device

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        """Compute on the device, and note the seconds taken, less those of any part timed by itself."""
        began, noted = perf_counter(), sum(self.seconds.values())
        self.seconds[name] = 0
        with jax.default_device(self.device):
            yield
        self.seconds[name] = perf_counter() - began - (sum(self.seconds.values()) - noted)

    def step(self, label: str, *inputs: object) -> Step:
        """The step of this label whose output follows from these parameters, arrays and earlier steps."""
        inputs = tuple(map(_identity, (*self.context, *inputs)))
        key = hashlib.sha256(repr((code_version(), self.block_device.device_kind, label, inputs)).encode())
        folder = self.work / STEPS / f"{label.split()[0].lower()}-{key.hexdigest()[:16]}"
        make_folder(folder)
        self.folders.add(folder)
        return Step(label, folder)

    def map_blocks(self, function: Callable[[Task], Arrays], blocks: Sequence[Task], step: Step) -> Outputs:
        """Call `function` on every block that an earlier attempt has not finished.

        It returns arrays and tables by name. Their file is written last and appears whole, so it is
        also the block's done marker. While one thread reads, another computes.
        """
        files = [step.folder / f"{index}.npz" for index in range(len(blocks))]
        marked = _done_markers(step.folder)
        tasks = [(block, file) for block, file in zip(blocks, files, strict=True) if file.name not in marked]
        spread, earlier = self.cluster.map if self.cluster else in_threads, len(files) - len(tasks)
        self._report(step, earlier, len(files))
        with jax.default_device(self.device), closing(spread(partial(_finish, function), tasks)) as finished:
            for done, _ in enumerate(finished, start=earlier + 1):
                self._report(step, done, len(files))
        release_freed()
        return Outputs(files)

    def _report(self, step: Step, done: int, total: int) -> None:
        if self.progress and total:
            self.progress(step.label, done, total)


def _finish(function: Callable[[Task], Arrays], task: tuple[Task, Path]) -> None:
    block, file = task
    arrays = {name: _as_array(values) for name, values in function(block).items()}
    np.savez(content := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    write_file(file, content.getbuffer())


def _done_markers(folder: Path) -> set[str]:
    # On a disk, a power cut can leave a file short.
    return {file.name for file in entries(folder) if is_url(file) or zipfile.is_zipfile(file)}


def in_threads(function: Callable[[Task], Any], tasks: Iterable[Task]) -> Generator[Any, None, None]:
    """`on_cores`, computing on the caller's device."""
    device = jax.config.jax_default_device  # type: ignore[attr-defined]

    def on_device(task: Task) -> Any:
        with jax.default_device(device):
            return function(task)

    return on_cores(on_device, tasks)


def in_batches(kernel: Callable[..., Any], size: int, batched: tuple[Any, ...], *shared: Any) -> Any:
    """Call a kernel on `size` rows at a time of the `batched` trees of arrays, so that it compiles once."""
    n = len(jax.tree.leaves(batched)[0])
    results = [
        kernel(*jax.tree.map(lambda values, rows=rows: pad(values[rows], size, fill=0), batched), *shared)
        for rows in spans(n, size) or [slice(0)]
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:n], *results)


def take(tree: Tree, rows: NDArray | slice | int) -> Tree:
    """Some rows of every array in a tree."""
    return jax.tree.map(lambda values: values[rows], tree)


def _identity(value: object) -> object:
    """What stands for an input in a step's key. The text of a long array would leave most of it out."""
    if isinstance(value, pd.DataFrame):
        value = pd.util.hash_pandas_object(value, index=False).to_numpy()
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    return value.folder.name if isinstance(value, Step) else value


def _as_array(values: Any) -> NDArray:
    return values.to_records(index=False) if isinstance(values, pd.DataFrame) else np.asarray(values)

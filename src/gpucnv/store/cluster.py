"""Running blocks on Dask's workers, one for each GPU. They are sent locations and slices, never data."""

import logging
import socket
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax

from gpucnv.errors import GpucnvError
from gpucnv.store.device import choose_device, keep_compiled_kernels, nvidia_gpus
from gpucnv.store.places import exists
from gpucnv.store.source import code_version
from gpucnv.store.threads import thread_count, usable_cores

try:
    import cloudpickle
    import distributed
except ImportError as error:
    raise GpucnvError('--scheduler needs Dask. Install it with: pip install "gpucnv[cluster]"') from error

_LOOPBACK = "127.0.0.1"
_CORES_PER_CPU_WORKER = 4
_CONNECT_SECONDS, _QUEUE_SECONDS = 30, 3600


@dataclass(frozen=True)
class Cluster:
    """Stands for the workers' devices: `platform`, `device_kind` and `memory_stats` are as in JAX."""

    client: distributed.Client
    work: Path
    platform: str
    device_kind: str
    bytes_limit: int | None

    def memory_stats(self) -> dict[str, int | None]:
        return {"bytes_limit": self.bytes_limit}

    def map(self, function: Callable[[Any], None], tasks: Sequence[Any]) -> Generator[None, None, None]:
        """Yields as each task ends. Dask runs one again if its worker dies."""
        # As a task of its own it travels once to each worker, and is rebuilt if they all die.
        shared = self.client.submit(bytes, cloudpickle.dumps(function), pure=False)
        place: dict[str, Any] = {
            "function": shared,
            "version": code_version(),
            "work": self.work,
            "platform": self.platform,
        }
        futures = self.client.map(_run, list(map(cloudpickle.dumps, tasks)), pure=False, **place)
        try:
            for future in distributed.as_completed(futures, loop=self.client.loop):
                yield future.result()
        except distributed.KilledWorker as error:
            raise GpucnvError(
                "Several workers in turn died on one block, most likely for lack of memory. "
                "Give them more of it, or fewer threads, and run the same command to continue."
            ) from error
        except distributed.client.FutureCancelledError as error:
            raise GpucnvError("The scheduler has gone. Run the same command to continue.") from error
        finally:
            if self.client.status == "running":
                self.client.cancel(futures)


@contextmanager
def connect(scheduler: str, device: str, work: Path) -> Iterator[Cluster]:
    """Join the scheduler at an address, or start a "local" one for as long as it is needed."""
    with ExitStack() as stack:
        target = stack.enter_context(_local_cluster(device)) if scheduler == "local" else scheduler
        try:
            client = distributed.Client(target, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise GpucnvError(
                "No Dask scheduler answers at that --scheduler. Give tcp://HOST:PORT, or local."
            ) from error
        stack.enter_context(client)
        try:
            found = client.submit(_describe_device, device, pure=False).result(_QUEUE_SECONDS)
        except TimeoutError as error:
            raise GpucnvError("No worker has joined the scheduler in an hour. Start some.") from error
        yield Cluster(client, work, *found)


def _local_cluster(device: str) -> distributed.SpecCluster:
    """Other users of the machine can reach loopback too, so all parts need this run's own certificate."""
    gpus = [] if device == "cpu" else nvidia_gpus()
    cards = gpus or [""] * max(2, usable_cores() // _CORES_PER_CPU_WORKER)
    security = distributed.Security.temporary()
    private = {"host": _LOOPBACK, "protocol": "tls", "security": security}
    private |= {"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"}
    workers = {
        number: {
            "cls": distributed.Nanny,
            "options": {
                **private,
                "nthreads": thread_count(len(cards)),
                "memory_limit": 0,
                "silence_logs": logging.ERROR,
                "env": {"CUDA_VISIBLE_DEVICES": card} | ({} if gpus else {"JAX_PLATFORMS": "cpu"}),
            },
        }
        for number, card in enumerate(cards)
    }
    scheduler = {"cls": distributed.Scheduler, "options": {**private, "port": 0}}
    return distributed.SpecCluster(workers, scheduler, security=security, silence_logs=logging.ERROR)


def _describe_device(name: str) -> tuple[str, str, int | None]:
    device = choose_device(name)
    return device.platform, device.device_kind, (device.memory_stats() or {}).get("bytes_limit")


def _run(task: bytes, function: bytes, version: str, work: Path, platform: str) -> None:
    """Workers may join at any time, so each task checks the one that it is on."""
    if version != code_version():
        raise GpucnvError(
            f"The worker on {socket.gethostname()} has another gpucnv. Install the same on all."
        )
    if not exists(work):
        raise GpucnvError(
            f"The worker on {socket.gethostname()} cannot see {work}. "
            "Put --work and any cohort store in a bucket, or on a file system that all machines share."
        )
    keep_compiled_kernels()
    with jax.default_device(choose_device(platform)):
        cloudpickle.loads(function)(cloudpickle.loads(task))

"""The targets for an H100, on whatever device there is, and where the time goes."""

import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import jax
import numpy as np
from wrapping import is_kernel, wrapped

import gpucnv
from benchmarks.bayes import windows_a_second
from benchmarks.scale import simulated
from benchmarks.setting import scratch
from benchmarks.speed import command_cost, seconds_of
from gpucnv.store import arrays, threads

# The platform, probes and samples, the paper, and the target in seconds.
RUNS = [
    ("bac", (26_574, 270), "marioni", 10),
    ("oligo", (550_000, 1_170), None, 20),
    ("oligo", (42_000_000, 40), None, 60),
]


def targets(options):
    """This process keeps off the device until the commands have had it to themselves."""
    seed = options.seeds[0]
    with scratch() as folder:
        stores = []
        for number, (platform, shape, paper, target) in enumerate(RUNS):
            shape = shape[0] // options.shrink, shape[1]
            label, flags = "{:,} × {:,}".format(*shape), ["--paper", paper] * bool(paper)
            store = simulated(folder / str(number), shape, seed, platform)
            _, cost = (command_cost("run", store, *flags) for _ in range(2))
            print(
                f"{label} {' '.join(flags)}: {cost.seconds:.1f} s (target {target}), {cost.gibibytes:.2f} GiB"
            )
            stores.append((label, store, paper))

        print(f"On {jax.devices()[0].device_kind}. Warm, with nothing overlapped, so that the shares add up:")
        for label, store, paper in stores:
            _show_shares(label, store, paper)
        print(f"Gibbs: {windows_a_second(seed):,.0f} windows a second (target 50,000)")
        if jax.default_backend() == "cpu":
            print("There is no GPU, so no calls to compare with the CPU's.")
            return
        results = (gpucnv.run(stores[1][1], folder / name, device=name) for name in ("gpu", "cpu"))
        events = gpucnv.compare(*results).events
        print(f"Calls shared with the CPU's: {min(events.precision, events.recall):.2%} (target 99.5%)")


def _show_shares(label, store, paper):
    with scratch() as out:  # This also imports all that the stopwatches must find.
        gpucnv.run(store, out, paper=paper)
    with scratch() as out, _stopwatches() as seconds:
        total = seconds_of(gpucnv.run, store, out, paper=paper)
    parts = {**seconds, "the rest, on the host": total - sum(seconds.values())}
    shares = ", ".join(f"{name} {taken:.1f} s, {taken / total:.0%}" for name, taken in parts.items())
    print(f"{label}: {shares}")


@contextmanager
def _stopwatches():
    """Time every reading of the store, every kernel, and every copy to and from the device."""
    seconds, busy = Counter(reading=0, transferring=0, computing=0), []

    def timed(name, function):
        def call(*args, **kwargs):
            if busy:
                return function(*args, **kwargs)
            busy.append(time.perf_counter())
            try:
                return jax.block_until_ready(function(*args, **kwargs))
            finally:
                seconds[name] += time.perf_counter() - busy.pop()

        return call

    def send(leaf):
        is_sent = isinstance(leaf, np.ndarray) and leaf.ndim and not busy
        return timed("transferring", jax.device_put)(leaf) if is_sent else leaf

    def kernel(function):
        def call(*args, **kwargs):
            return timed("computing", function)(*jax.tree.map(send, args), **kwargs)

        return call

    array_type, read = type(jax.numpy.zeros(1)), arrays.read_array
    with (
        patch.object(array_type, "__array__", timed("transferring", array_type.__array__)),
        patch.object(threads, "thread_count", lambda: 1),
        wrapped(is_kernel, kernel),
        wrapped(lambda value: value is read, partial(timed, "reading")),
    ):
        yield seconds

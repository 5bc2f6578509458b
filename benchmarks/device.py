"""The targets for an H100, on whatever device there is, and where the time goes."""

import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import jax
import numpy as np

import gpucnv
from benchmarks.bayes import windows_a_second
from benchmarks.scale import simulated
from benchmarks.setting import scratch
from benchmarks.speed import command_cost
from gpucnv.store import arrays, threads

JITTED = type(jax.jit(abs))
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
    for _ in range(2):
        with scratch() as out, _stopwatches() as seconds:
            started = time.perf_counter()
            gpucnv.run(store, out, paper=paper)
            total = time.perf_counter() - started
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
        return timed("transferring", jax.device_put)(leaf) if np.ndim(leaf) and not busy else leaf

    def kernel(function):
        def call(*args, **kwargs):
            arrays_sent = jax.tree.map(
                lambda leaf: send(leaf) if isinstance(leaf, np.ndarray) else leaf, args
            )
            return timed("computing", function)(*arrays_sent, **kwargs)

        return call

    with ExitStack() as stack:
        array_type, read = type(jax.numpy.zeros(1)), arrays.read_array
        stack.enter_context(
            patch.object(array_type, "__array__", timed("transferring", array_type.__array__))
        )
        stack.enter_context(patch.object(threads, "thread_count", lambda: 1))
        for module in [each for name, each in sys.modules.items() if name.startswith("gpucnv.")]:
            for name, value in list(vars(module).items()):
                if isinstance(value, JITTED) or value is read:
                    wrapped = timed("reading", read) if value is read else kernel(value)
                    stack.enter_context(patch.object(module, name, wrapped))
        yield seconds

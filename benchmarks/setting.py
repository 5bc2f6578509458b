"""Where the benchmark runs."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path


def keep_to_cores(count):
    """Bind this process, and so all that it starts, to the same cores. Returns how many there are."""
    cores = sorted(os.sched_getaffinity(0))[:count]
    os.sched_setaffinity(0, cores)
    return len(cores)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="gpucnv-benchmark-") as folder:
        yield Path(folder)

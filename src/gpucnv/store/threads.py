"""Running NumPy, Arrow or JAX work on all cores: each releases the interpreter while it computes."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from gpucnv.store.memory import blocks_at_once

Task = TypeVar("Task")
Answer = TypeVar("Answer")
_MOST_THREADS, _AHEAD = 8, 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(processes: int = 1) -> int:
    """For each of so many processes. With two or more, one reads while another computes."""
    return min(max(usable_cores() // processes, 2), _MOST_THREADS, blocks_at_once())


def on_cores(
    function: Callable[[Task], Answer], tasks: Iterable[Task], ahead: int | None = None
) -> Generator[Answer, None, None]:
    """The answers in order. A failure cancels what has not begun.

    Only a few tasks are taken `ahead`: by default four for each thread.
    """
    threads = thread_count()
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Answer]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(function, task))
            if len(pending) >= (ahead or _AHEAD * threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

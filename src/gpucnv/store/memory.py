"""The memory that a run may take, and how it is shared between the run's tables and its blocks.

Blocks have the same size under any limit, so the limit never changes a result. It decides how many are
worked on at once, and whether the run can go ahead at all.
"""

import ctypes
import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from gpucnv.errors import GpucnvError

MIB, GIB = 1 << 20, 1 << 30
DEFAULT = 2 * GIB
# Python with its libraries and compiled kernels, and the work on one block.
PROGRAM, BLOCK = 650 * MIB, 250 * MIB
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*([MGT])(?:I?B)?")
_UNITS = {"M": MIB, "G": GIB, "T": 1 << 40}


@dataclass
class _Account:
    """`held` has the bytes that the run keeps between blocks, by what they are for."""

    limit: int = DEFAULT
    block: int = BLOCK
    held: dict[str, int] = field(default_factory=dict)

    @property
    def for_blocks(self) -> int:
        return self.limit - PROGRAM - sum(self.held.values())


_account: ContextVar[_Account | None] = ContextVar("memory", default=None)


@contextmanager
def limited(memory: str | int | None) -> Iterator[None]:
    """Work within a size such as "2G", or so many bytes. None keeps the limit that there is."""
    token = _account.set(_Account(budget() if memory is None else _bytes(memory)))
    try:
        yield
    finally:
        _account.reset(token)


def budget() -> int:
    """In bytes, for the whole process."""
    return (_account.get() or _Account()).limit


def blocks_at_once() -> int:
    account = _account.get() or _Account()
    return max(account.for_blocks // account.block, 1)


def require(size: int, what: str, block: int = BLOCK) -> None:
    """Set aside so many bytes for the rest of the run, whose blocks may each need `block` bytes."""
    account = _account.get() or _Account()
    account.held[what], account.block = size, max(block, account.block)
    check_room(account.limit - account.for_blocks + account.block, what)


def check_room(need: int, what: str) -> None:
    """Refuse work for which the whole process would need more bytes than it may or can take."""
    problem = f"With {what}, the run needs about {as_size(need)} of memory"
    if need > (installed := _installed()):
        raise GpucnvError(f"{problem}, and this machine has {as_size(installed)}. Use a larger one.")
    if need > budget():
        raise GpucnvError(
            f"{problem}, and may take {as_size(budget())}. Give --memory {math.ceil(need / GIB)}G."
        )


def release_freed() -> None:
    """Hand back what each thread's allocator has kept, which would otherwise add up from step to step."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def as_size(size: float) -> str:
    return f"{math.ceil(10 * size / GIB) / 10:,.1f} GiB" if size >= GIB else f"{math.ceil(size / MIB)} MiB"


def _installed() -> float:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf


def _bytes(memory: str | int) -> int:
    if match := _SIZE.fullmatch(str(memory).strip().upper()):
        return int(float(match[1]) * _UNITS[match[2]])
    if isinstance(memory, int) and memory >= MIB:
        return memory
    raise GpucnvError(f"memory is {memory!r}. Give a size with its unit, such as 2G or 1500M.")

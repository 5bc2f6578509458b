"""Blocked gzip with a tabix index, as the SAM, tabix and CSI specifications of hts-specs define them."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
from isal import isal_zlib
from numpy.typing import NDArray

BLOCK = 0xFF00  # leaves room under 64 KiB for text that does not compress
BLOCK_HEADER = bytes.fromhex("1f8b08040000000000ff060042430200")
END_OF_FILE = BLOCK_HEADER + bytes.fromhex("1b0003000000000000000000")

WINDOW_BITS = 14
TBI_DEPTH = 5
TBI_REACH = 1 << WINDOW_BITS + 3 * TBI_DEPTH
VCF_LAYOUT = (2, 1, 2, 0, ord("#"), 0)  # format; columns of contig, start and end; comment mark; skip


class BgzfWriter:
    """Compresses into an open file. All blocks but the last are full, so offsets are plain arithmetic."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._pending = b""
        self._block_starts = [0]

    def write(self, text: bytes) -> None:
        pending = memoryview(b"".join([self._pending, text]))
        whole = len(pending) - len(pending) % BLOCK
        for start in range(0, whole, BLOCK):
            self._write_block(pending[start : start + BLOCK])
        self._pending = bytes(pending[whole:])

    def finish(self) -> None:
        if self._pending:
            self._write_block(memoryview(self._pending))
        self._file.write(END_OF_FILE)

    def virtual_offsets(self, positions: NDArray[np.int64]) -> NDArray[np.int64]:
        """Where an index says that these positions of the uncompressed text are."""
        block, within = np.divmod(positions, BLOCK)
        return np.array(self._block_starts)[block] << 16 | within

    def _write_block(self, text: memoryview) -> None:
        deflated = isal_zlib.compress(text, level=2, wbits=-15)
        size = len(BLOCK_HEADER) + 2 + len(deflated) + 8
        trailer = struct.pack("<II", isal_zlib.crc32(text), len(text))
        self._file.write(BLOCK_HEADER + struct.pack("<H", size - 1) + deflated + trailer)
        self._block_starts.append(self._block_starts[-1] + size)


Output = BinaryIO | BgzfWriter


@contextmanager
def open_output(path: Path) -> Iterator[Output]:
    """A file that is compressed if its name says so."""
    with path.open("wb") as file:
        if not is_compressed(path):
            yield file
            return
        yield (blocked := BgzfWriter(file))
        blocked.finish()


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in (".gz", ".bgz")


def write_vcf_index(vcf: Path, records: pd.DataFrame) -> None:
    """Index a VCF, given each record's ``chrom start end`` and its ``first`` and ``last`` virtual offsets.

    The index is .tbi, which every reader knows, unless a chromosome is too long for it; then .csi.
    """
    contigs = dict(list(records.groupby("chrom", sort=False)))
    names = "".join(f"{name!s}\0" for name in contigs).encode()
    layout = struct.pack("<7i", *VCF_LAYOUT, len(names)) + names
    count = struct.pack("<i", len(contigs))
    if (records["end"] <= TBI_REACH).all():
        suffix, header, depth = ".tbi", b"TBI\1" + count + layout, TBI_DEPTH
    else:
        suffix, depth = ".csi", TBI_DEPTH + 2
        header = b"CSI\1" + struct.pack("<3i", WINDOW_BITS, depth, len(layout)) + layout + count
    with vcf.with_name(vcf.name + suffix).open("wb") as file:
        index = BgzfWriter(file)
        index.write(header + b"".join(_index_contig(rows, depth) for rows in contigs.values()))
        index.finish()


def _index_contig(records: pd.DataFrame, depth: int) -> bytes:
    start, end, first, last = records[["start", "end", "first", "last"]].to_numpy(np.int64).T
    left, right = start >> WINDOW_BITS, end - 1 >> WINDOW_BITS

    # A record belongs to the smallest bin that holds it. Each level's bins are eight times wider.
    bins = np.zeros_like(left)
    for level in range(1, depth + 1):
        shift = 3 * (depth - level)
        bins = np.where(left >> shift == right >> shift, (8**level - 1) // 7 + (left >> shift), bins)

    # Each bin gets one chunk, from its first record to its last.
    used, earliest = np.unique(bins, return_index=True)
    latest = len(bins) - 1 - np.unique(bins[::-1], return_index=True)[1]
    chunks = zip(used.tolist(), first[earliest].tolist(), last[latest].tolist(), strict=True)
    count = struct.pack("<i", len(used))
    if depth > TBI_DEPTH:
        return count + b"".join(struct.pack("<IQiQQ", number, 0, 1, *span) for number, *span in chunks)

    listed = b"".join(struct.pack("<IiQQ", number, 1, *span) for number, *span in chunks)
    first_reaching = np.searchsorted(np.maximum.accumulate(right), np.arange(right.max() + 1))
    return (
        count
        + listed
        + struct.pack("<i", len(first_reaching))
        + first[first_reaching].astype("<u8").tobytes()
    )

"""A text file, compressed or not, as a stream of whole lines."""

import bz2
import io
import lzma
import re
from collections.abc import Callable, Generator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from isal import igzip, isal_zlib

from gpucnv.errors import GpucnvError

MAX_LINE_BYTES = 64 << 20
PREVIEW_BYTES = 1 << 14
LINE_END = r"\r\n?|\n"
# With the lines that a genome browser reads above a track.
COMMENT = r"^(#|track \w+=|browser \w+ )"

_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": igzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}


class Lines(NamedTuple):
    """Consecutive lines. Only the last of a file may lack its line break."""

    content: bytes
    first_line: int
    file_offset: int


def stream_lines(path: Path, size: int, skip: int = 0) -> Generator[Lines, None, None]:
    """The file in pieces of about `size` bytes, less its first `skip` lines."""
    line, rest = 1, bytearray()
    try:
        with path.open("rb") as file:
            magic = file.peek(8)
            opener = next((opener for key, opener in _DECOMPRESSORS.items() if magic.startswith(key)), None)
            stream = opener(file) if opener else file
            while fresh := stream.read(size):
                # A final CR may be half of a CRLF.
                cut = fresh.rfind(b"\n") + 1 or fresh.rfind(b"\r", 0, -1) + 1
                if len(rest) + (max(fresh.find(b"\n"), 0) if cut else len(fresh)) > MAX_LINE_BYTES:
                    raise GpucnvError(f"{path}, line {line}: over 64 MiB long. Is this a text table?")
                if not cut:
                    rest += fresh
                    continue
                content, rest = b"".join([rest, memoryview(fresh)[:cut]]), bytearray(fresh[cut:])
                lines = _after_line(Lines(content, line, file.tell()), skip)
                if lines.content:
                    yield lines
                line = lines.first_line + lines.content.count(content[-1:])
            lines = _after_line(Lines(bytes(rest), line, file.tell()), skip)
            if lines.content and lines.first_line > skip:
                yield lines
    except EOFError as error:
        raise GpucnvError(
            f"{path} is cut off: its compressed data ends somewhere after line {line - 1}. Copy it again."
        ) from error
    except (OSError, isal_zlib.error, lzma.LZMAError) as error:  # type: ignore[misc]
        if reason := getattr(error, "strerror", None):
            raise GpucnvError(f"Cannot read {path}: {reason}. Check the path.") from error
        raise GpucnvError(f"{path} is damaged after line {line - 1} ({error}). Copy it again.") from error


def decode(path: Path, lines: Lines) -> str:
    try:
        return lines.content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = lines.first_line + lines.content.count(b"\n", 0, error.start)
        raise GpucnvError(
            f"{path}, line {line}: not UTF-8 text. Save the file as UTF-8 TSV or CSV."
        ) from error


def numbered_lines(path: Path) -> Generator[tuple[int, str], None, None]:
    """The lines that are not blank. Little is read ahead, so that a look at the first few is quick."""
    if path.exists() and not path.is_file():
        raise GpucnvError(f"{path} is a folder or a pipe. Give a file here.")
    with closing(stream_lines(path, PREVIEW_BYTES)) as pieces:
        lines = chain.from_iterable(io.StringIO(decode(path, piece), newline=None) for piece in pieces)
        yield from ((number, line.rstrip("\n")) for number, line in enumerate(lines, 1) if line.strip())


def first_line(path: Path, comments: bool = False) -> str:
    """The first line that is not blank, nor a comment unless those are wanted; or an empty string."""
    with closing(numbered_lines(path)) as lines:
        return next((line for _, line in lines if comments or not re.match(COMMENT, line)), "")


def _after_line(lines: Lines, skip: int) -> Lines:
    """Every kind of line end counts, as in `numbered_lines`, or rows would be skipped with a header."""
    if lines.first_line > skip:
        return lines
    *above, content = re.split(LINE_END.encode(), lines.content, maxsplit=skip + 1 - lines.first_line)
    return Lines(content, lines.first_line + len(above), lines.file_offset)

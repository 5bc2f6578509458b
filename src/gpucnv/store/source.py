"""Which code is running, for telling whose finished work may be used."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def code_version() -> str:
    """A hash of the package's source: a checkout changes more often than its version number."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()

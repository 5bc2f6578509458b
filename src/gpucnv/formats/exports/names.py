"""Names for formats whose fields end at a space, and for files."""

import re
from collections.abc import Callable, Iterable
from urllib.parse import quote

from gpucnv.formats.tsv import guard
from gpucnv.store.samples import examples

_LONGEST_FILE_NAME = 200


def words(names: Iterable[str]) -> list[str]:
    """Each name as one word of its own. PLINK takes 0 for nobody, and # for a comment."""
    return _distinct(names, lambda name: guard(re.sub(r'[\s"\0]|^(?=#|0$)', "_", name)), str)


def file_names(names: Iterable[str]) -> list[str]:
    """Each name as that of one file, also where the file system ignores case."""

    def spell(name: str) -> str:
        safe = re.sub(r'[\0-\x1f/\\:*?"<>|%]', lambda match: quote(match[0], safe=""), name)
        safe = re.sub(r"^[.-]", lambda match: f"%{ord(match[0]):X}", safe)
        return safe.encode()[:_LONGEST_FILE_NAME].decode(errors="ignore")

    return _distinct(names, spell, str.casefold)


def renaming_notes(names: Iterable[str], written: Iterable[str]) -> list[str]:
    changed = [f"{name!r} as {word}" for name, word in zip(names, written, strict=True) if name != word]
    note = f"Sample names that this format cannot hold: {len(changed):,} ({examples(changed)})."
    return [note] if changed else []


def _distinct(names: Iterable[str], spell: Callable[[str], str], key: Callable[[str], str]) -> list[str]:
    """Names that need no change come first in claiming their spelling."""
    given = list(names)
    spelled, taken = list(map(spell, given)), set()
    for at in sorted(range(len(given)), key=lambda at: spelled[at] != given[at]):
        stem, number = spelled[at], 1
        while key(spelled[at]) in taken:
            number += 1
            spelled[at] = f"{stem}_{number}"
        taken.add(key(spelled[at]))
    return spelled

"""Refusing early what a disk has no room for. A bucket always has room."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from gpucnv.errors import GpucnvError
from gpucnv.store.memory import as_size
from gpucnv.store.urls import is_url


def require_room(needs: Iterable[tuple[Path, int]], who: str) -> None:
    """So many more bytes in each of these folders, which may share a disk."""
    by_disk: dict[int, int] = {}
    for folder, size in needs:
        if is_url(folder):
            continue
        disk = folder.stat().st_dev
        by_disk[disk] = by_disk.get(disk, 0) + max(size, 0)
        if by_disk[disk] > (free := shutil.disk_usage(folder).free):
            raise GpucnvError(
                f"{who} needs at least {as_size(by_disk[disk])} on the disk of {folder}, which has "
                f"{as_size(free)} free. Make room, or choose another place."
            )


def folder_bytes(folder: Path) -> int:
    return 0 if is_url(folder) else sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())

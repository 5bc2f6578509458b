"""Places for stores and caches: a local `Path`, or for a URL a `UPath`, which has the same methods.

A bucket differs in three ways. It has no folders to make, rename or lock, each object appears whole or not at
all, and any request may fail.
"""

import errno
import glob
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import fsspec
import upath
import zarr
from zarr.storage import FsspecStore, LocalStore, StorePath

from gpucnv.errors import GpucnvError
from gpucnv.store.urls import URL, is_url, refuse_secrets

# How a file ends while it is being written, here and in Zarr.
PARTIAL = ".partial"
_REQUESTS_AT_ONCE = 64
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs"}
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def locate(given: object) -> Path:
    """The place that a path or URL names. A URL's server must answer, and have the bucket."""
    if not (url := URL.match(str(given))):
        return Path(given)  # type: ignore[arg-type]
    refuse_secrets(given)
    if url["scheme"] == "file":
        return Path("/", url["rest"])
    place = _remote(url["scheme"], url["rest"])
    if not all(
        item in place.storage_options.items() for item in getattr(given, "storage_options", {}).items()
    ):
        raise GpucnvError(f"A result could not keep the options of {place}. Give them in the environment.")
    with reaching(place):
        if not place.exists() and place.drive:
            _require_bucket(place)
    return cast(Path, place)


def zarr_store(place: Path) -> "Path | _Bucket":
    """What Zarr opens. It would take "::" in a local path's text for part of a URL."""
    if not isinstance(place, upath.UPath):
        return place
    store = cast(_Bucket, _Bucket.from_url(str(place), dict(place.storage_options)))
    store.place = place
    return store


def place_of(node: StorePath) -> Path:
    """Where an array or group is."""
    store: Any = node.store
    return (store.root if isinstance(store, LocalStore) else store.place) / node.path


@contextmanager
def reaching(place: object) -> Iterator[None]:
    """Explain a failed request to a URL. Each backend has its own classes of error."""
    try:
        yield
    except (GpucnvError, FileNotFoundError):
        raise
    except Exception as error:
        if not is_url(place):
            raise
        kind = type(error).__name__
        if isinstance(error, PermissionError) or "Credential" in kind:
            problem = f"Access to {place} was refused. Check the credentials in the environment"
        else:
            # The error's own text may quote a signed request.
            problem = f"Cannot reach {place} ({kind}). Check the endpoint and the network"
        raise GpucnvError(f"{problem}, and run the same command again.") from None


@contextmanager
def needing_room(*folders: Path) -> Iterator[None]:
    """Explain a full disk under any of these folders."""
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        names = " or ".join(str(folder) for folder in folders if not is_url(folder))
        raise GpucnvError(
            f"Cannot write in {names}: {error.strerror}. Make room, and run the same command to continue."
        ) from error


def exists(place: Path) -> bool:
    with reaching(place):
        return place.exists()


def entries(folder: Path) -> list[Path]:
    """What a folder holds, which is nothing if there is none."""
    with reaching(folder):
        return list(folder.iterdir()) if folder.is_dir() else []


def is_free(place: Path) -> bool:
    """Whether there is nothing here, or an empty folder."""
    with reaching(place):
        return not (place.is_file() or entries(place))


def make_folder(folder: Path) -> None:
    # For a URL, mkdir would create a missing bucket.
    if not is_url(folder):
        folder.mkdir(parents=True, exist_ok=True)


def remove(place: Path) -> None:
    """Delete a file, or a folder with all that it holds."""
    if isinstance(place, upath.UPath):
        with reaching(place), suppress(FileNotFoundError):
            place.fs.rm(place.path, recursive=True)
    elif place.is_dir():
        shutil.rmtree(place, ignore_errors=True)
    else:
        place.unlink(missing_ok=True)


def write_file(file: Path, content: bytes | memoryview) -> None:
    """The file appears only once it is complete."""
    if isinstance(file, upath.UPath):
        with reaching(file):
            file.fs.pipe_file(file.path, bytes(content))
    else:
        make_folder(file.parent)
        unfinished = file.with_name(file.name + PARTIAL)
        unfinished.write_bytes(content)
        unfinished.replace(file)


def read_file(file: Path) -> bytes:
    with reaching(file):
        # One request, where opening an object would take several.
        return file.fs.cat_file(file.path) if isinstance(file, upath.UPath) else file.read_bytes()


def _remote(scheme: str, rest: str) -> upath.UPath:
    try:
        fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        extra = _EXTRAS.get(scheme)
        fix = f'Install it with: pip install "gpucnv[{extra}]"' if extra else f"{error}."
        raise GpucnvError(f"The backend for {scheme}:// is missing. {fix}") from error
    except ValueError:
        raise GpucnvError(
            f"{scheme}:// is not a kind of URL that fsspec knows. Try s3:// or gs://."
        ) from None
    # When deleting, fsspec would take * and [ for a pattern, which other stores might match.
    if not rest or glob.has_magic(rest):
        raise GpucnvError(f"Cannot use {scheme}://{rest}. Write {scheme}://BUCKET/NAME, without * or [.")
    # Other processes write here too, so no listing stays true.
    options: dict[str, Any] = {"use_listings_cache": False}
    if _EXTRAS.get(scheme) == "s3":
        configured = fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
        options["config_kwargs"] = {"max_pool_connections": _REQUESTS_AT_ONCE, **configured}
    return upath.UPath(f"{scheme}://{rest.rstrip('/')}", **options)


def _require_bucket(place: upath.UPath) -> None:
    try:
        with suppress(PermissionError):  # Credentials may cover only a part of the bucket.
            place.fs.info(place.drive)
    except FileNotFoundError:
        raise GpucnvError(f"The bucket of {place} does not exist. Check its name, or create it.") from None


class _Bucket(FsspecStore):
    """Keeps a failed request from passing for a damaged store."""

    place: upath.UPath

    def with_read_only(self, read_only: bool = False) -> "_Bucket":
        store = cast(_Bucket, super().with_read_only(read_only))
        store.place = self.place
        return store

    @contextmanager
    def _request(self) -> Iterator[None]:
        # Here it reaches Dask's workers too. Zarr's own 10 would leave the link idle.
        if zarr.config.get("async.concurrency") in range(_REQUESTS_AT_ONCE):
            zarr.config.set({"async.concurrency": _REQUESTS_AT_ONCE})
        with reaching(self.place):
            yield

    async def get(self, *arguments: Any, **options: Any) -> Any:
        with self._request():
            return await super().get(*arguments, **options)

    async def set(self, *arguments: Any, **options: Any) -> None:
        with self._request():
            await super().set(*arguments, **options)

    async def exists(self, key: str) -> bool:
        with self._request():
            return await super().exists(key)

    async def delete_dir(self, prefix: str) -> None:
        with self._request():
            await super().delete_dir(prefix)

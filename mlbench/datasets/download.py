"""Verified downloads into the data folder."""

import hashlib
import os
import time
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from mlbench.datasets.cache import data_folder
from mlbench.datasets.registry import CatalogueEntry, RemoteFile
from mlbench.datasets.verification import content_fault, expected_hash, record_hash, record_of
from mlbench.errors import InputError
from mlbench.io.files import expand_home, file_sha256, write_atomically
from mlbench.wording import dialect, option

TIMEOUT_SECONDS = 30.0
RETRY_PAUSES = (1.0, 3.0)
MAX_DOWNLOAD_BYTES = 2**33
_CHUNK_BYTES = 1 << 16

# Told the bytes of the dataset that have arrived, and its size if that is known.
Progress = Callable[[int, int | None], None]


class FetchError(InputError):
    """A dataset could not be downloaded."""


class _Failure(Exception):
    def __init__(self, cause: str, *, retry: bool = True) -> None:
        super().__init__(cause)
        self.retry = retry


def local_path(entry: CatalogueEntry, file: RemoteFile) -> Path:
    """Return where a dataset's file lies in the data folder."""
    return data_folder() / entry.name / file.name


def is_fetched(entry: CatalogueEntry) -> bool:
    """Return whether all the files are there, intact or not."""
    return all(local_path(entry, file).is_file() for file in entry.files.values())


def is_intact(entry: CatalogueEntry) -> bool:
    """Return whether all the files are there and match their checksums."""
    return all(_is_verified(entry, file) for file in entry.files.values())


def fetch(
    entry: CatalogueEntry,
    mirror: str | None = None,
    progress: Progress | None = None,
    images: bool = False,
) -> bool:
    """Make sure that the dataset's files, or its images, are there and verified.

    Return whether any was downloaded.
    """
    files = [entry.images] if images and entry.images else list(entry.files.values())
    if all(_is_verified(entry, file) for file in files):
        return False
    mirror = mirror or os.environ.get("MLBENCH_MIRROR")
    folder = data_folder() / entry.name
    total = sum(file.size or 0 for file in files) or None
    finished, downloaded = 0, False

    def report(received: int) -> None:
        if progress:
            progress(finished + received, total)

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        # Under the lock, any partial file was left by a process that died.
        for leftover in folder.glob(".*.part"):
            leftover.unlink()
        for file in files:
            if not _is_verified(entry, file) and not _adopt(entry, file):
                _download(entry, file, _source(entry, file, mirror), report)
                downloaded = True
            finished += file.size or 0
    return downloaded


def _is_verified(entry: CatalogueEntry, file: RemoteFile) -> bool:
    path = local_path(entry, file)
    return path.is_file() and file_sha256(path) == expected_hash(file, path)


def _adopt(entry: CatalogueEntry, file: RemoteFile) -> bool:
    """Verify a file that was placed by hand and has no known hash."""
    path = local_path(entry, file)
    if not path.is_file() or expected_hash(file, path):
        return False
    if fault := content_fault(entry, file, path):
        raise FetchError(f"{entry.name}: {path} is not the right file: {fault}. Move it away.")
    record_hash(path, file_sha256(path))
    return True


def _source(entry: CatalogueEntry, file: RemoteFile, mirror: str | None) -> str | Path:
    if not mirror:
        return file.url
    if mirror.lower().startswith(("http://", "https://")):
        return f"{mirror.rstrip('/')}/{quote(entry.name)}/{quote(file.name)}"
    folder = url2pathname(urlsplit(mirror).path) if mirror.startswith("file://") else mirror
    return expand_home(folder) / entry.name / file.name


def _download(
    entry: CatalogueEntry, file: RemoteFile, source: str | Path, report: Callable[[int], None]
) -> None:
    target = local_path(entry, file)
    for pause in (*RETRY_PAUSES, None):
        try:
            _copy_verified(entry, file, source, report)
            return
        except _Failure as failure:
            if pause is None or not failure.retry or isinstance(source, Path):
                damaged = f"{target} fails its checksum, and " if target.exists() else ""
                needed = [file] if file is entry.images else entry.files.values()
                # Only the commands have an option for a mirror.
                flag = f"{option('mirror', 'DIR|URL')} or " if dialect() == "flags" else ""
                raise FetchError(
                    f"{entry.name}: {damaged}could not get {source}: {failure}. "
                    f"Name a mirror that holds {entry.name}/{file.name} with {flag}"
                    f"MLBENCH_MIRROR, or put {', '.join(each.name for each in needed)} in "
                    f"{target.parent} by hand."
                ) from None
            time.sleep(pause)


def _copy_verified(
    entry: CatalogueEntry, file: RemoteFile, source: str | Path, report: Callable[[int], None]
) -> None:
    target = local_path(entry, file)
    digest, received, expected = hashlib.sha256(), 0, expected_hash(file, target)
    chunks = _read_file(source) if isinstance(source, Path) else _read_url(source)
    with write_atomically(target) as stream, closing(chunks):
        for chunk in chunks:
            received += len(chunk)
            if file.size is not None and received > file.size:
                raise _Failure(f"wrong checksum (more than the expected {file.size} bytes arrived)")
            if received > MAX_DOWNLOAD_BYTES:
                raise _Failure(f"it is over {MAX_DOWNLOAD_BYTES:,} bytes long", retry=False)
            digest.update(chunk)
            stream.write(chunk)
            report(received)
        if expected is None:
            stream.flush()
            if fault := content_fault(entry, file, Path(stream.name)):
                raise _Failure(fault, retry=False)
        elif digest.hexdigest() != expected:
            first = f", which {record_of(target).name} recorded" if file.sha256 is None else ""
            raise _Failure(
                f"wrong checksum ({received} bytes arrived, with SHA-256 "
                f"{digest.hexdigest()[:12]}... in place of {expected[:12]}...{first})"
            )
    if expected is None:
        record_hash(target, digest.hexdigest())


def _read_file(path: Path) -> Generator[bytes, None, None]:
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                yield chunk
    except OSError as error:
        raise _Failure(str(error.strerror).lower()) from None


def _read_url(url: str) -> Generator[bytes, None, None]:
    import requests  # slow to import, and most commands download nothing

    try:
        with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
            status = response.status_code
            if status != 200:
                passing = status >= 500 or status in (408, 429)
                raise _Failure(f"HTTP {status} {response.reason}", retry=passing)
            yield from response.iter_content(_CHUNK_BYTES)
    except requests.exceptions.ChunkedEncodingError:
        raise _Failure("the connection closed early, so the checksum cannot match") from None
    except requests.exceptions.SSLError:
        raise _Failure("the server's certificate could not be verified", retry=False) from None
    except ValueError:
        raise _Failure("that is not a valid address", retry=False) from None
    except requests.RequestException as error:
        # A stall in the middle of the body is not raised as a Timeout.
        if isinstance(error, requests.Timeout) or "timed out" in str(error):
            raise _Failure(f"timed out after {TIMEOUT_SECONDS:g} s") from None
        raise _Failure("the connection failed") from None

"""Verified downloads into the data folder."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home, file_sha256
from mlbench._utils.wording import dialect, option
from mlbench.data.cache import data_folder
from mlbench.data.catalogue.partial_file import CHUNK_BYTES, Failure, PartialFile, Reply
from mlbench.data.catalogue.registry import CatalogueEntry, RemoteFile
from mlbench.data.catalogue.verification import content_fault, expected_hash, record_hash, record_of

RETRY_PAUSES = (1.0, 3.0)
MAX_DOWNLOAD_BYTES = 2**33
# A password that was not quoted may hold any mark, so all up to the last @ goes.
_CREDENTIALS = re.compile(r"^(\s*\w+://)(?:[^/]*:.*|[^/]*)@|^[^/\\:]+:(?!\\).*@", re.DOTALL)

# Told the bytes of the dataset that have arrived, and its size if that is known.
Progress = Callable[[int, int | None], None]


class FetchError(InputError):
    """A dataset could not be downloaded."""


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
        # Under the lock, any such file was left by a process that died.
        for leftover in folder.glob(".*.part"):
            leftover.unlink()
        for file in files:
            if not _is_verified(entry, file) and not _adopt(entry, file):
                _download(entry, file, _sources(entry, file, mirror), report)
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


def _sources(entry: CatalogueEntry, file: RemoteFile, mirror: str | None) -> list[str | Path]:
    if not mirror:
        return [file.url, *file.other_urls]
    if mirror.startswith("file://"):
        mirror = url2pathname(urlsplit(mirror).path)
    elif "://" in mirror:
        return [f"{mirror.rstrip('/')}/{quote(entry.name)}/{quote(file.name)}"]
    return [expand_home(mirror) / entry.name / file.name]


def _download(
    entry: CatalogueEntry,
    file: RemoteFile,
    sources: list[str | Path],
    report: Callable[[int], None],
) -> None:
    target, causes = local_path(entry, file), []
    with closing(PartialFile(target, expected_hash(file, target) is not None)) as held:
        for source in sources:
            try:
                _keep_trying(entry, file, source, held, report)
                return
            except Failure as failure:
                shown = _CREDENTIALS.sub(r"\1***@", str(source))
                causes.append(f"{shown}: {failure}")
            except OSError as error:
                error.filename = error.filename or str(target)
                raise
    damaged = f"{target} fails its checksum, and " if target.exists() else ""
    kept = f"The next try goes on from byte {held.size():,}. " if held.size() else ""
    needed = [file] if file is entry.images else entry.files.values()
    # Only the commands have an option for a mirror.
    flag = f"{option('mirror', 'DIR|URL')} or " if dialect() == "flags" else ""
    raise FetchError(
        f"{entry.name}: {damaged}could not get {'; nor '.join(causes)}. {kept}"
        f"Name a mirror that holds {entry.name}/{file.name} with {flag}MLBENCH_MIRROR, or put "
        f"{', '.join(each.name for each in needed)} in {target.parent} by hand."
    )


def _keep_trying(
    entry: CatalogueEntry,
    file: RemoteFile,
    source: str | Path,
    held: PartialFile,
    report: Callable[[int], None],
) -> None:
    pauses = [] if isinstance(source, Path) else list(RETRY_PAUSES)
    furthest = held.size()
    while True:
        start = 0
        try:
            with (
                _open(source, held) as (start, chunks),
                closing(held.write(start, chunks)) as sizes,
            ):
                for size in sizes:
                    _require_room(file, size)
                    report(size)
            _accept(entry, file, held, is_joined=start > 0)
            return
        except Failure as failure:
            if failure.spoilt:
                held.discard()
            # A link that keeps dropping still gets there, if each try adds to the last.
            has_advanced = start > 0 and held.size() > furthest
            furthest = max(furthest, held.size())
            if not failure.retry or not (pauses or has_advanced):
                raise
            time.sleep(RETRY_PAUSES[0] if has_advanced else pauses.pop(0))


def _open(source: str | Path, held: PartialFile) -> AbstractContextManager[Reply]:
    if isinstance(source, Path):
        held.discard()
        return nullcontext((0, _read_file(source)))
    from mlbench.data.catalogue.transfer import open_url  # requests is slow to import

    return open_url(source, held)


def _read_file(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk
    except OSError as error:
        raise Failure(str(error.strerror).lower()) from None


def _require_room(file: RemoteFile, size: int) -> None:
    if file.size is not None and size > file.size:
        cause = f"wrong checksum (more than the expected {file.size} bytes arrived)"
        raise Failure(cause, spoilt=True)
    if size > MAX_DOWNLOAD_BYTES:
        raise Failure(f"it is over {MAX_DOWNLOAD_BYTES:,} bytes long", retry=False, spoilt=True)


def _accept(entry: CatalogueEntry, file: RemoteFile, held: PartialFile, is_joined: bool) -> None:
    """Verify what has arrived, and give it its name."""
    target = held.target
    found, expected = file_sha256(held.path), expected_hash(file, target)
    if expected is None:
        if fault := content_fault(entry, file, held.path):
            raise Failure(fault, retry=is_joined, spoilt=True)
    elif found != expected:
        first = f", which {record_of(target).name} recorded" if file.sha256 is None else ""
        raise Failure(
            f"wrong checksum ({held.size()} bytes arrived, with SHA-256 {found[:12]}... in place "
            f"of {expected[:12]}...{first})",
            spoilt=True,
        )
    held.path.replace(target)
    if expected is None:
        record_hash(target, found)

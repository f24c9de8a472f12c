"""Fetching a dataset's files into the data folder, and verifying them."""

import hashlib
import lzma
import os
import re
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home, file_sha256, write_file
from mlbench._utils.wording import dialect, option
from mlbench.data.catalogue.registry import CatalogueEntry, RemoteFile
from mlbench.data.catalogue.tib_sid import make_tables
from mlbench.data.files import archives
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.lear import Lear, shape_mismatch
from mlbench.data.readers.paths import open_all
from mlbench.data.storage import data_folder

# A password that was not quoted may hold any mark, so all up to the last @ goes.
_CREDENTIALS = re.compile(r"^(\s*\w+://)(?:[^/]*:.*|[^/]*)@|^[^/\\:]+:(?!\\).*@", re.DOTALL)
_ABANDONED_SECONDS = 24 * 60 * 60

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

    Return whether any was downloaded. Several processes may fetch one dataset at once.
    """
    files = [entry.images] if images and entry.images else list(entry.files.values())
    if all(_is_verified(entry, file) for file in files):
        return False
    # filelock is slow to import, and most commands download nothing.
    from mlbench._utils.files.locks import wait_for_lock

    mirror = mirror or os.environ.get("MLBENCH_MIRROR")
    total_bytes = sum(file.size or 0 for file in files) or None
    finished_bytes, downloaded = 0, False

    def report(received: int) -> None:
        if progress:
            progress(finished_bytes + received, total_bytes)

    folder = data_folder() / entry.name
    with wait_for_lock(folder / ".lock") as lock:
        _remove_leftovers(folder, lock.is_exclusive)
        for file in files:
            if not _is_verified(entry, file) and not _adopt(entry, file):
                archive = entry.made_from
                if archive and (not mirror or local_path(entry, archive).is_file()):
                    _make_files(entry, archive, report, lock.is_exclusive)
                else:
                    _download(entry, file, _places(entry, file, mirror), report, lock.is_exclusive)
                downloaded = True
            finished_bytes += file.size or 0
    return downloaded


def _make_files(
    entry: CatalogueEntry, archive: RemoteFile, report: Callable[[int], None], has_lock: bool
) -> None:
    """Make all the dataset's files of its archive, which is downloaded unless it is there."""
    path = local_path(entry, archive)
    is_downloaded = not path.is_file()
    if is_downloaded:
        _download(entry, archive, _places(entry, archive, None), report, has_lock)
    try:
        tables = _verified_tables(entry, path)
    except InputError as error:
        cause = str(error).replace(str(path), archive.name).rstrip(".")
        remedy = "Try again, or set MLBENCH_MIRROR" if is_downloaded else "Move it away"
        raise FetchError(
            f"{entry.name}: {archive.url if is_downloaded else path} is not the right file: "
            f"{cause}. {remedy}."
        ) from None
    finally:
        if is_downloaded:
            path.unlink(missing_ok=True)

    for file in entry.files.values():
        table = tables[file.name]
        is_packed = file.name.endswith(".xz")
        write_file(local_path(entry, file), lzma.compress(table, preset=0) if is_packed else table)
        _record_hash(local_path(entry, file))


def _verified_tables(entry: CatalogueEntry, archive: Path) -> dict[str, bytes]:
    tables = make_tables(archives.walk(Source.of_file(archive)))
    for file in entry.files.values():
        if fault := _fault_in_table(file, tables[file.name]):
            raise InputError(f"it gives a {file.name} with a {fault}")
    return tables


def _remove_leftovers(folder: Path, has_lock: bool) -> None:
    """Remove the unfinished files of processes that died. Without a lock, only age shows that."""
    for leftover in folder.glob(".*.part"):
        with suppress(FileNotFoundError):  # its writer has just finished it
            if has_lock or time.time() - leftover.stat().st_mtime > _ABANDONED_SECONDS:
                leftover.unlink()


def _places(entry: CatalogueEntry, file: RemoteFile, mirror: str | None) -> list[str | Path]:
    """List the addresses to try, or the one address or path that a mirror has in their place."""
    if not mirror:
        return [file.url, *file.other_urls]
    if mirror.startswith("file://"):
        from urllib.request import url2pathname  # slow to import

        mirror = url2pathname(urlsplit(mirror).path)
    elif "://" in mirror:
        return [f"{mirror.rstrip('/')}/{quote(entry.name)}/{quote(file.name)}"]
    return [expand_home(mirror) / entry.name / file.name]


def _download(
    entry: CatalogueEntry,
    file: RemoteFile,
    places: list[str | Path],
    report: Callable[[int], None],
    has_lock: bool,
) -> None:
    """Get a file from the first of these places that has it, and give it its name."""
    from mlbench.data.catalogue import transfer  # requests is slow to import

    target = local_path(entry, file)
    has_checksum = _expected_hash(entry, file) is not None
    causes = []
    with closing(transfer.PartialFile(target, file.size, has_checksum, has_lock)) as held:
        for place in places:
            try:
                transfer.receive(place, held, partial(_find_fault, entry, file), report)
                held.path.replace(target)
            except transfer.Failure as failure:
                shown = _CREDENTIALS.sub(r"\1***@", str(place))
                causes.append(f"{shown}: {failure}")
            except OSError as error:
                error.filename = error.filename or str(target)
                raise
            else:
                # A repository's archive is packed anew for each request, so its bytes may vary.
                if file.sha256 is None and file is not entry.made_from:
                    _record_hash(target)
                return
    raise _could_not_get(entry, file, causes, held.size())


def _could_not_get(
    entry: CatalogueEntry, file: RemoteFile, causes: list[str], bytes_kept: int
) -> FetchError:
    target = local_path(entry, file)
    damaged = f"{target} fails its checksum, and " if target.exists() else ""
    kept = f"The next try goes on from byte {bytes_kept:,}. " if bytes_kept else ""
    needed = [file] if file in (entry.images, entry.made_from) else entry.files.values()
    mirrored = next(iter(entry.files.values())) if file is entry.made_from else file
    # Only the commands have an option for a mirror.
    flag = f"{option('mirror', 'DIR|URL')} or " if dialect() == "flags" else ""
    return FetchError(
        f"{entry.name}: {damaged}could not get {'; nor '.join(causes)}. {kept}"
        f"Name a mirror that holds {entry.name}/{mirrored.name} with {flag}MLBENCH_MIRROR, or put "
        f"{', '.join(other.name for other in needed)} in {target.parent} by hand."
    )


def _is_verified(entry: CatalogueEntry, file: RemoteFile) -> bool:
    path = local_path(entry, file)
    return path.is_file() and file_sha256(path) == _expected_hash(entry, file)


def _adopt(entry: CatalogueEntry, file: RemoteFile) -> bool:
    """Verify a file that was placed by hand and has no known hash. Return whether there is one."""
    path = local_path(entry, file)
    if not path.is_file() or _expected_hash(entry, file):
        return False
    fault = _fault_in_content(entry, file, path)
    if fault:
        raise FetchError(f"{entry.name}: {path} is not the right file: {fault}. Move it away.")
    _record_hash(path)
    return True


def _find_fault(entry: CatalogueEntry, file: RemoteFile, arrived: Path) -> str | None:
    """Say why the bytes that have arrived are not the right file, if they are not."""
    expected = _expected_hash(entry, file)
    if expected is None or file.unpacked_sha256:
        return _fault_in_content(entry, file, arrived)
    found = file_sha256(arrived)
    if found == expected:
        return None
    record = _hash_file(local_path(entry, file))
    origin = f", which {record.name} recorded" if file.sha256 is None else ""
    return (
        f"wrong checksum ({arrived.stat().st_size} bytes arrived, with SHA-256 {found[:12]}... in "
        f"place of {expected[:12]}...{origin})"
    )


def _fault_in_content(entry: CatalogueEntry, file: RemoteFile, path: Path) -> str | None:
    """Check a file that has no known hash. An archive must be whole, with the dataset's shape."""
    source = Source.of_file(path)
    try:
        if file.unpacked_sha256:
            return _fault_in_table(file, source.read())
        if not archives.is_archive(source):
            return "it is not an archive"
        if file is entry.made_from:  # the tables that it gives are verified
            return None
        if file is not entry.images:
            return shape_mismatch(Lear(file.name, open_all([path])).annotations(), entry.shape)
        n_files = sum(1 for _ in archives.walk(source))
    except InputError as error:
        return str(error).replace(str(path), file.name).rstrip(".")
    n_images = entry.shape["train"] + entry.shape["test"]
    if n_files < n_images:
        return f"it holds {n_files} files, too few for {n_images} images"
    return None


def _fault_in_table(file: RemoteFile, unpacked: bytes) -> str | None:
    found = hashlib.sha256(unpacked).hexdigest()
    if found == file.unpacked_sha256:
        return None
    return f"wrong checksum (SHA-256 {found[:12]}... in place of {file.unpacked_sha256!s:.12}...)"


def _expected_hash(entry: CatalogueEntry, file: RemoteFile) -> str | None:
    """Return the published hash, or else the one that was recorded when the file arrived."""
    record = _hash_file(local_path(entry, file))
    if file.sha256 or not record.is_file():
        return file.sha256
    found = re.match(rb"[0-9a-f]{64}", record.read_bytes())
    return found[0].decode() if found else None


def _record_hash(path: Path) -> None:
    write_file(_hash_file(path), f"{file_sha256(path)}  {path.name}\n")


def _hash_file(path: Path) -> Path:
    """Return the file beside a download in which its hash is recorded, if none is published."""
    return path.with_name(f"{path.name}.sha256")

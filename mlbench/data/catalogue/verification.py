"""Whether a downloaded file is the right one."""

import re
from pathlib import Path

from mlbench._utils.errors import InputError
from mlbench._utils.files import archives
from mlbench._utils.files.sources import Source
from mlbench._utils.files.writing import write_file
from mlbench.data.catalogue.registry import CatalogueEntry, RemoteFile
from mlbench.data.readers.formats.lear import Lear, shape_mismatch
from mlbench.data.readers.paths import open_all


def record_of(path: Path) -> Path:
    """Return the file beside a download in which its hash is recorded."""
    return path.with_name(f"{path.name}.sha256")


def expected_hash(file: RemoteFile, path: Path) -> str | None:
    """Return the published hash, or else the one that was recorded when the file arrived."""
    if file.sha256 or not record_of(path).is_file():
        return file.sha256
    found = re.match(rb"[0-9a-f]{64}", record_of(path).read_bytes())
    return found[0].decode() if found else None


def record_hash(path: Path, sha256: str) -> None:
    """Record the hash of a download that has no published one."""
    write_file(record_of(path), f"{sha256}  {path.name}\n")


def content_fault(entry: CatalogueEntry, file: RemoteFile, path: Path) -> str | None:
    """Check an archive that has no known hash: it must be whole, and have the dataset's shape."""
    try:
        if not archives.is_archive(source := Source.of_file(path)):
            return "it is not an archive"
        if file is not entry.images:
            return shape_mismatch(Lear(file.name, open_all([path])).annotations(), entry.shape)
        files, needed = (
            sum(1 for _ in archives.walk(source)),
            entry.shape["train"] + entry.shape["test"],
        )
        return None if files >= needed else f"it holds {files} files, too few for {needed} images"
    except InputError as error:
        return str(error).replace(str(path), file.name).rstrip(".")

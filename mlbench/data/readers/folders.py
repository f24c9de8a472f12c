"""Listing the files of a folder that may be a dataset's, and refusing one that holds stale rows."""

from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from mlbench._utils import limits
from mlbench._utils.errors import InputError
from mlbench.data.files.archives import is_hidden
from mlbench.data.files.shards import is_partition
from mlbench.data.files.sources import Source
from mlbench.data.readers.cards import front_matter
from mlbench.data.readers.file_names import (
    ending_of,
    is_json,
    is_shard,
    is_split,
    may_be_data,
    may_hold_shards,
)

_KEEPS_DELETED_ROWS = (
    "table, whose files also hold deleted rows. Read it with its own library, and export its rows "
    "to a new Parquet file."
)
# The files by which a folder shows that its data files are not just the table's rows.
_MARKERS = {
    "_delta_log/*": f"a Delta Lake {_KEEPS_DELETED_ROWS}",
    "metadata/*.metadata.json": f"an Iceberg {_KEEPS_DELETED_ROWS}",
    ".hoodie/*": f"a Hudi {_KEEPS_DELETED_ROWS}",
    "_temporary/*": "the output of a job that has not finished, as _temporary shows. Let the job "
    "finish, or run it again.",
}


def files_in(folder: Path, is_thorough: bool = True) -> dict[str, Path]:
    """Return a folder's visible files, by their paths within it.

    Its subfolders are searched if its README lists files, or if it has no data of its own and
    `is_thorough`. Otherwise they give only shards and the files of a split, since a dataset may
    lie beside its images, or beside the results of runs.
    """
    entries = _entries(folder)
    while len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        entries = _entries(entries[0])
    files = {entry.relative_to(folder).as_posix(): entry for entry in entries if entry.is_file()}
    data = [name for name in files if may_be_data(name) or is_json(name)]
    takes_all = (is_thorough and not data) or _declares_its_files(entries)

    seen = {folder.resolve()}
    for entry in filter(Path.is_dir, entries):
        if is_split(entry.name) and not takes_all:
            for file in _files_like(data, entry):
                files[file.relative_to(folder).as_posix()] = file
        if takes_all or may_hold_shards(entry.name, data):
            for file in _walk(entry, seen):
                name = file.relative_to(folder).as_posix()
                if takes_all or is_shard(name):
                    files[name] = file
                limits.require_within(
                    str(folder), "the number of files", len(files), limits.MAX_MEMBERS
                )
    return files


def _files_like(data: Collection[str], folder: Path) -> list[Path]:
    """List the folder's files that have the format of any of these. It may have many images."""
    # Beside other data, a .json file only describes it.
    endings = set(map(ending_of, list(filter(may_be_data, data)) or data))
    alike = []
    for ending in endings - {""}:
        alike += [file for file in folder.glob(f"*{ending}*") if ending_of(file.name) == ending]
    return [file for file in sorted(alike) if file.is_file() and not is_hidden(file.name)]


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in sorted(folder.iterdir()) if not is_hidden(entry.name)]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Yield the visible files. A link is followed, unless it leads to a folder already `seen`."""
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _walk(entry, seen)
        elif entry.is_file():
            yield entry


def _declares_its_files(entries: Collection[Path]) -> bool:
    for entry in entries:
        if entry.name == "README.md" and entry.is_file():
            return "configs" in front_matter(Source.of_file(entry))
    return False


def refuse_marked_folders(where: Path, files: Collection[Path]) -> None:
    """Refuse files that lie in a marked folder, though the path that was given lies within it."""
    folders = {where.resolve()}
    for parent in {file.parent for file in files}:
        folder = parent.resolve()
        folders.add(folder)
        while is_partition(folder.name) or folder.name == "data":
            folder = folder.parent
            folders.add(folder)
    for pattern, description in _MARKERS.items():
        if any(next(folder.glob(pattern), None) for folder in folders):
            raise InputError(f"{where}: this is {description}")


def refuse_marker(archive: Source, name: str) -> None:
    """Refuse an archive whose member of this name marks its folder."""
    path = PurePosixPath(name)
    for pattern, description in _MARKERS.items():
        if any(each.match(pattern) for each in (path, *path.parents[:-1])):
            raise InputError(f"{archive}: this is {description}")

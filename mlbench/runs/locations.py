"""Where a folder's runs got their data, so that a later change in it can be noticed.

Records are shared, so they hold no path. A hidden file beside them does, relative to the folder.
"""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from mlbench.datasets.formats.options import Reading
from mlbench.datasets.loading import expand_names, is_path, needs_fetching
from mlbench.errors import InputError
from mlbench.io.files import expand_home, write_file
from mlbench.runs.entry import DatasetEntry, PlannedDataset
from mlbench.runs.identity import json_sha256
from mlbench.runs.record import EXTERNAL, Record


def remember_locations(folder: Path, datasets: Iterable[PlannedDataset]) -> None:
    """Store where each dataset lies. One that has a name needs no file; one in memory has null."""

    def relative(path: str) -> str:
        with suppress(ValueError):  # Windows has no way from one drive to another
            return Path(os.path.relpath(expand_home(path).absolute(), folder.resolve())).as_posix()
        return str(expand_home(path).absolute())

    for data in datasets:
        entry, file = data.origin, _location_file(folder, data.name, data.content_hash)
        if entry.path is not None:
            test = entry.test and relative(entry.test)
            location = {"path": relative(entry.path), "test": test, **entry.reading.given()}
            write_file(file, json.dumps(location) + "\n")
        elif isinstance(entry.source, str):
            file.unlink(missing_ok=True)
        elif not file.exists():
            write_file(file, "null\n")


def data_changes(
    folder: Path | None, records: Sequence[Record], planned: Iterable[PlannedDataset] = ()
) -> dict[str, str]:
    """Read the runs' datasets again, and name those that are `changed`, or `absent` from here.

    `planned` has the datasets of runs that this process made. Nothing is downloaded.
    """
    planned = list(planned)
    runs = {(run.dataset, run.dataset_hash): run for run in records if run.protocol != EXTERNAL}
    changes: dict[str, str] = {}
    for run in runs.values():
        entry = find_entry(run, folder, planned)
        if entry is None:
            changes.setdefault(run.dataset, "absent")
        elif _content_hash(entry) != run.dataset_hash:
            changes[run.dataset] = "changed"
    return changes


def find_entry(
    run: Record, folder: Path | None = None, planned: Iterable[PlannedDataset] = ()
) -> DatasetEntry | None:
    """Return the entry that reads a run's dataset, whatever it now holds, if it is within reach."""
    known = {(data.name, data.content_hash): data.origin for data in planned}
    entry = known.get((run.dataset, run.dataset_hash))
    entry = entry or _stored_entry(run.path.parent.parent if run.path else folder, run)
    return entry if entry is not None and _is_here(entry) else None


def _location_file(folder: Path, dataset: str, content_hash: str) -> Path:
    return folder / f".dataset-{json_sha256([dataset, content_hash])[:16]}.location"


def _stored_entry(folder: Path | None, run: Record) -> DatasetEntry | None:
    file = folder and _location_file(folder, run.dataset, run.dataset_hash)
    if folder is None or file is None or not file.is_file():
        return None if run.dataset_arguments or is_path(run.dataset) else DatasetEntry(run.dataset)
    # Null stands for data that was in memory, and a damaged file tells as little.
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        location = json.loads(file.read_bytes())
        path, test = (
            each and os.path.normpath(folder.resolve() / each)
            for each in (location.pop("path"), location.pop("test"))
        )
        return DatasetEntry(path, reading=Reading.of(**location), test=test)
    return None


def _is_here(entry: DatasetEntry) -> bool:
    if not isinstance(entry.source, str):
        return True
    try:
        expand_names([entry.source])
    except InputError:
        return False
    return not needs_fetching(entry.source)


def _content_hash(entry: DatasetEntry) -> str | None:
    """Return None for a file that can no longer be read as it was."""
    with suppress(InputError):
        return entry.load().content_hash
    return None

"""Where a folder's runs got their data, so that a later change in it can be noticed.

Records are shared, so they hold no path. A hidden file beside them does, relative to the folder.
A model travels alone, so the records inside it have a `source`, in names that are safe to share.
"""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home, json_sha256, write_file
from mlbench.data.names import expand_names, is_path, needs_fetching
from mlbench.data.places import find_named, private_name, relative_name
from mlbench.data.readers.options import Reading
from mlbench.runs.options.entry import DatasetEntry, PlannedDataset
from mlbench.runs.records.record import EXTERNAL, Record


def remember_locations(folder: Path, datasets: Iterable[PlannedDataset]) -> None:
    """Store where each dataset lies. A name alone needs no file; a dataset in memory has null."""
    for data in datasets:
        entry = data.origin
        file = _location_file(folder, data.name, data.content_hash)
        if entry.path is not None or entry.reading.vocabulary is not None:
            write_location(file, entry)
        elif isinstance(entry.source, str):
            file.unlink(missing_ok=True)
        elif not file.exists():
            write_file(file, "null\n")


def write_location(file: Path, entry: DatasetEntry) -> None:
    """Store how a dataset is read, by paths that survive a move of both it and this file."""
    folder = file.parent
    where = {"path": _way_from(folder, entry.path)} if entry.path else {"name": entry.source}
    test = entry.test and _way_from(folder, entry.test)
    reading = _with_vocabulary_as(partial(_way_from, folder), entry.reading.given())
    write_file(file, json.dumps({**where, "test": test, **reading}) + "\n")


def read_location(file: Path) -> DatasetEntry | None:
    """Return the entry that `write_location` stored."""
    folder = file.parent.resolve()
    # Null stands for data that was in memory, and an absent or damaged file tells as little.
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        location = json.loads(file.read_bytes())
        source = location.pop("name", None) or os.path.normpath(folder / location.pop("path"))
        test = location.pop("test")
        test = test and os.path.normpath(folder / test)
        reading = _with_vocabulary_as(lambda way: os.path.normpath(folder / way), location)
        return DatasetEntry(source, reading=Reading.of(**reading), test=test)
    return None


def _with_vocabulary_as(convert: Callable[[Any], Any], reading: dict[str, Any]) -> dict[str, Any]:
    """Convert the one option of reading that is a path, to or from the form that is stored."""
    if "vocabulary" not in reading:
        return reading
    return reading | {"vocabulary": convert(reading["vocabulary"])}


def _way_from(folder: Path, path: str) -> str:
    whole = expand_home(path).absolute()
    with suppress(ValueError):  # Windows has no way from one drive to another
        return Path(os.path.relpath(whole, folder.resolve())).as_posix()
    return str(whole)


def with_source(run: Record, data: PlannedDataset) -> Record:
    """Return the record as a model holds it, with what finds its data again."""
    entry = data.origin
    reading = _with_vocabulary_as(_names_of, entry.reading.given())
    if entry.path is None:
        name = entry.source if isinstance(entry.source, str) else None
        return replace(run, source={"name": name, "reading": reading})
    source = {
        "path": _names_of(entry.path),
        "test": entry.test and _names_of(entry.test),
        "reading": reading,
    }
    return replace(run, source=source)


def _names_of(text: str) -> list[str]:
    """The relative name serves in any copy of the project, and the private one on this machine."""
    path = expand_home(text)
    return [name for name in (relative_name(path), private_name(path)) if name]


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
    if entry is None and run.source:
        entry = _entry_of_source(run)
    elif entry is None:
        entry = _stored_entry(run.path.parent.parent if run.path else folder, run)
    return entry if entry is not None and is_within_reach(entry) else None


def _entry_of_source(run: Record) -> DatasetEntry | None:
    def find(names: Sequence[str]) -> str:
        for name in names:
            if path := find_named(name, run.path):
                return str(path)
        raise FileNotFoundError

    # A damaged source tells as little as an absent file.
    with suppress(OSError, ValueError, TypeError, KeyError):
        source = run.source
        reading = Reading.of(**_with_vocabulary_as(find, source["reading"]))
        if "path" in source:
            test = find(source["test"]) if source["test"] else None
            return DatasetEntry(find(source["path"]), reading=reading, test=test)
        if isinstance(source["name"], str):  # it is null for data that was in memory
            return DatasetEntry(source["name"], reading=reading)
    return None


def _location_file(folder: Path, dataset: str, content_hash: str) -> Path:
    return folder / f".dataset-{json_sha256([dataset, content_hash])[:16]}.location"


def _stored_entry(folder: Path | None, run: Record) -> DatasetEntry | None:
    file = folder and _location_file(folder, run.dataset, run.dataset_hash)
    if file and file.is_file():
        return read_location(file)
    independent = run.dataset_arguments == ["--dataset", run.dataset, "--independent"]
    if is_path(run.dataset) or (run.dataset_arguments and not independent):
        return None
    return DatasetEntry(run.dataset, reading=Reading(independent=independent))


def is_within_reach(entry: DatasetEntry) -> bool:
    """Tell whether the dataset can be loaded with no download."""
    if not isinstance(entry.source, str):
        return True
    for file in (entry.test, entry.reading.vocabulary):
        if isinstance(file, str) and not expand_home(file).exists():
            return False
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

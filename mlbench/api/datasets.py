"""Fetching and loading the datasets that a command or a call names."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from rich.progress import DownloadColumn

from mlbench._utils.errors import InputError
from mlbench.api.progress import progress_bar, tell
from mlbench.data.catalogue import download
from mlbench.data.catalogue.registry import CatalogueEntry
from mlbench.data.dataset import Dataset
from mlbench.data.loading import absolute_source, entry_to_fetch, expand_names
from mlbench.runs.options.entry import DatasetEntry


def sources_of(datasets: object) -> list[str | Dataset]:
    """Read what Python gave as one dataset or several."""
    is_list = isinstance(datasets, Iterable) and not isinstance(datasets, str | Mapping)
    listed: Any = datasets if is_list and not hasattr(datasets, "shape") else [datasets]
    sources: list[str | Dataset] = []
    for each in listed:
        if isinstance(each, Dataset):
            sources.append(each)
        elif isinstance(each, str | os.PathLike):
            names = expand_names([each if isinstance(each, str) else absolute_source(each)])
            sources += map(absolute_source, names)
        else:
            raise InputError(
                f"datasets takes names, paths and Datasets, but got a {type(each).__name__}. "
                "Give a DataFrame to mlbench.load_dataset, or arrays to Dataset.from_arrays."
            )
    if not sources:
        raise InputError('datasets is empty. Give at least one, such as "yeast" or "builtin".')
    return sources


def fetch_named(sources: Iterable[str | Dataset]) -> None:
    """Fetch those that are registered. A failure is raised, as Python's callers expect."""
    for source in sources:
        if isinstance(source, str) and (entry := entry_to_fetch(source)):
            download.fetch(entry)


def fetch_missing(
    names: Iterable[str], mirror: str | None, *, tell_present: bool = False
) -> list[str]:
    """Fetch those of the names that are registered, going on after a failure; list the failed."""
    failed = []
    for name in dict.fromkeys(names):
        if (entry := entry_to_fetch(name)) is None:
            continue
        try:
            if fetch_with_bar(entry, mirror):
                tell(f"{entry.name}: downloaded and verified")
            elif tell_present:
                tell(f"{entry.name}: already here, verified")
        except download.FetchError as error:
            tell(str(error))
            failed.append(name)
    return failed


def fetch_with_bar(entry: CatalogueEntry, mirror: str | None, images: bool = False) -> bool:
    with progress_bar(DownloadColumn()) as bar:
        task = bar.add_task(entry.name, total=None)
        return download.fetch(
            entry, mirror, lambda done, total: bar.update(task, completed=done, total=total), images
        )


def load_telling(entry: DatasetEntry) -> Dataset:
    """Load a dataset, and tell what its reader had to assume."""
    data = entry.load()
    # A dataset in memory gave its notes when it was loaded.
    for note in data.notes if isinstance(entry.source, str) else ():
        tell(f"Note: {data.name}: {note}")
    return data

"""Fetching and loading the datasets that a command or a call names."""

from collections.abc import Iterable

from rich.progress import DownloadColumn

from mlbench.api.progress import progress_bar, tell
from mlbench.datasets import download
from mlbench.datasets.dataset import Dataset
from mlbench.datasets.loading import entry_to_fetch
from mlbench.datasets.registry import CatalogueEntry
from mlbench.runs.entry import DatasetEntry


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

"""Loading the datasets that a command names."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from mlbench.cli.fetch import fetch_missing
from mlbench.cli.options import Files
from mlbench.errors import InputError

if TYPE_CHECKING:
    from mlbench.datasets import Dataset
    from mlbench.runs.entry import Entry


def entries_for(names: Sequence[str], files: Files) -> list["Entry"]:
    """The flags apply to every path among the names."""
    from mlbench.datasets.formats.options import Reading
    from mlbench.datasets.loading import is_path
    from mlbench.runs.entry import Entry

    reading = Reading(files.labels, files.drop, files.header, files.decimal)
    paths = list(filter(is_path, names))
    if not paths:
        reading.refuse_all_but(", ".join(names) or "The list", "a dataset that has a name")
    if files.test is not None and len(paths) != 1:
        raise InputError(
            "--test goes with the path of one training file. For several pairs, put each in a "
            "folder, or name them in datasets.yaml."
        )
    return [
        Entry(name, reading=reading, test=files.test) if name in paths else Entry(name)
        for name in names
    ]


def load_all(
    entries: Sequence["Entry"], mirror: str | None
) -> tuple[list[tuple["Entry", "Dataset"]], list[str]]:
    """Return the entries with their data, and the names of those that could not be fetched."""
    from mlbench.cli.output import tell
    from mlbench.datasets.loading import load

    unfetched = fetch_missing(dict.fromkeys(entry.name for entry in entries), mirror)
    loaded = []
    for entry in (entry for entry in entries if entry.name not in unfetched):
        with entry.placing_errors():
            data = load(entry.name, entry.reading, entry.test)
        loaded.append((entry, data))
        for note in data.notes:
            tell(f"Note: {data.name}: {note}")
    return loaded, unfetched


def load_one(name: str, mirror: str | None, files: Files | None = None) -> "Dataset":
    loaded, unfetched = load_all(entries_for([name], files or Files()), mirror)
    if unfetched:
        raise click.ClickException(f"Could not fetch {name}.")
    return loaded[0][1]

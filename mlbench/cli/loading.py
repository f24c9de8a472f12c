"""From a command's names and flags to its datasets."""

from collections.abc import Sequence
from typing import Any

from mlbench.cli.options import Files
from mlbench.errors import InputError


def entry_arguments(names: Sequence[str], files: Files) -> list[dict[str, Any]]:
    """Give the arguments of each name's DatasetEntry. The flags apply to every path."""
    from mlbench.datasets.formats.options import Reading
    from mlbench.datasets.loading import is_path

    reading = Reading.among(vars(files))
    paths = list(filter(is_path, names))
    if not paths:
        reading.refuse_all_but(", ".join(names) or "The list", "a dataset that has a name")
    if files.test is not None and len(paths) != 1:
        raise InputError(
            "--test goes with the path of one training file. For several pairs, put each in a "
            "folder, or name them in datasets.yaml."
        )
    for_paths = {"reading": reading, "test": files.test}
    for_names = {"reading": Reading(independent=files.independent)}
    return [{"source": name} | (for_paths if name in paths else for_names) for name in names]

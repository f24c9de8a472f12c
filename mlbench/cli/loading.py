"""From a command's names and flags to its datasets."""

from collections.abc import Sequence
from typing import Any

from mlbench._utils.errors import InputError
from mlbench.cli.options import Files


def entry_arguments(names: Sequence[str], files: Files) -> list[dict[str, Any]]:
    """Give the arguments of each name's DatasetEntry. The flags apply to every path."""
    from mlbench.data.loading import is_path
    from mlbench.data.readers.options import Reading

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

"""Several files that hold the rows of one table between them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from urllib.parse import unquote

from mlbench.data.files.sources import Source

# For each column that holds the numbers of classes, their names.
ClassNames = Mapping[str, Sequence[str]]

_PARTITION = re.compile(r"([^=]+)=(.*)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Shards(Source):
    """The files of one table, which are read in turn. Its own bytes are the largest file's.

    `class_names` are those that a description beside the files declares. `split_key` is the key of
    any folders that name splits, as `split=train` does, and so give no column.
    """

    files: Sequence[Source] = ()
    class_names: ClassNames = field(default_factory=dict)
    split_key: str | None = None

    @classmethod
    def of(cls, label: str, name: str, files: Sequence[Source]) -> "Shards":
        """Return one source for these files, which gathers the notes of them all."""
        largest = max(files, key=lambda file: file.packed_size)
        shards = cls(label, name, largest.packed_size, largest.open_packed)
        shards.files = [replace(file, notes=shards.notes) for file in files]
        return shards

    @classmethod
    def joined(cls, label: str, parts: Sequence[Source]) -> "Shards":
        """Return one source for the files of several parts of a dataset, with their notes."""
        files: list[Source] = []
        for part in parts:
            files += part.files if isinstance(part, Shards) else [part]
        shards = cls.of(label, parts[0].name, files)
        for part in parts:
            shards.notes += part.notes
            if isinstance(part, Shards):
                shards.class_names, shards.split_key = part.class_names, part.split_key
        return shards


def is_partition(folder: str) -> bool:
    """Return whether a folder's name gives a column's value, as Hive's `year=2025` does."""
    return _PARTITION.fullmatch(folder) is not None


def partition_values(name: str) -> dict[str, str | None]:
    """Return the value of each column that the folders above a file give. None is missing."""
    values: dict[str, str | None] = {}
    for folder in filter(is_partition, PurePosixPath(name).parts[:-1]):
        key, _, value = folder.partition("=")
        values[unquote(key)] = None if value == _NULL_PARTITION else unquote(value)
    return values

"""A dataset's part in an experiment, and the little that a plan needs to know of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import json_sha256
from mlbench._utils.wording import Dialect, dialect, speaking
from mlbench.data.dataset import Dataset
from mlbench.data.loading import ORIGINS, load
from mlbench.data.names import is_path
from mlbench.data.readers.options import Reading
from mlbench.data.readers.sheet_option import sheets_for
from mlbench.preprocessing.text import MAX_TERMS


@dataclass(frozen=True)
class DatasetEntry:
    """A dataset, how it is read, and the seeds and folds that it is run with.

    `source` is a name, a path or the data itself. Without `seeds` or `folds` of its own, it takes
    the experiment's. `place` is the line of an experiment file that names it, and `words` says how
    its errors name options.
    """

    source: str | Dataset
    reading: Reading = field(default_factory=Reading)
    test: str | None = None
    seeds: Sequence[int] = ()
    folds: int | None = None
    place: str | None = None
    words: Dialect = field(default_factory=dialect)

    @property
    def path(self) -> str | None:
        return self.source if isinstance(self.source, str) and is_path(self.source) else None

    def load(self) -> Dataset:
        if isinstance(self.source, Dataset):
            return _as_it_is_now(self.source)
        with self.placing_errors():
            return load(self.source, self.reading, self.test)

    def origin(self, data: Dataset) -> "DatasetEntry":
        """Return the entry by which `data`, which this one gave, can be read again, if any can."""
        origin = ORIGINS.get(self.source) if isinstance(self.source, Dataset) else None
        if origin is None or origin.content_hash != data.content_hash:
            return self
        return DatasetEntry(origin.source, reading=origin.reading, test=origin.test)

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Word any error for whoever named the dataset, and say where a file names it."""
        try:
            with speaking(self.words):
                yield
        except InputError as error:
            if self.place is None:
                raise
            raise InputError(f"{self.place}: {error}") from None

    def arguments(self) -> list[str]:
        """Spell the flags that read a file, without its folders, which could name its owner."""
        if self.path is None:
            flags = self.reading.for_named_dataset().as_flags()
            return ["--dataset", str(self.source), *flags] if flags else []
        test = [] if self.test is None else [f"--test={Path(self.test).name}"]
        return ["--dataset", Path(self.path).resolve().name, *test, *self.reading.as_flags()]


def entries_of(names: Sequence[str], reading: Reading, test: str | None) -> list[DatasetEntry]:
    """Make an entry for each dataset of a command. Its flags of reading apply to every path."""
    paths = list(filter(is_path, names))
    if not paths:
        reading.refuse_all_but(", ".join(names) or "The list", "a dataset that has a name")
    if test is not None and len(paths) != 1:
        raise InputError(
            "--test goes with the path of one training file. For several pairs, put each in a "
            "folder, or name them in datasets.yaml."
        )
    entries = []
    for name in names:
        if name in paths:
            entries.append(DatasetEntry(name, sheets_for(name, paths, reading), test))
        else:
            entries.append(DatasetEntry(name, reading.for_named_dataset()))
    return entries


@dataclass(frozen=True, eq=False)
class PlannedDataset:
    """A dataset as it was when its runs were planned. It holds no rows that a file could give.

    Runs load it by `entry`. A later check that it has not changed reads it by `origin`.
    """

    entry: DatasetEntry
    origin: DatasetEntry
    name: str
    content_hash: str
    key: str
    generated: bool
    arguments: tuple[str, ...]
    n_train: int
    n_test: int | None
    n_features: int
    n_labels: int
    by_time: bool

    @classmethod
    def of(cls, data: Dataset, entry: DatasetEntry | None = None) -> "PlannedDataset":
        entry = entry or DatasetEntry(data)
        origin = entry.origin(data)
        return cls(
            entry=entry,
            origin=origin,
            name=data.name,
            content_hash=data.content_hash,
            key=data_key(data),
            generated=data.generated,
            arguments=tuple(origin.arguments()),
            n_train=len(data.tables[0]),
            n_test=len(data.tables[1]) if data.has_test else None,
            # A column of text gives terms of two kinds: words, and runs of characters.
            n_features=len(data.feature_names) + len(data.schema.texts) * 2 * MAX_TERMS,
            n_labels=len(data.label_names),
            by_time=data.tables[0].times is not None,
        )


def _as_it_is_now(data: Dataset) -> Dataset:
    """Forget what a dataset has cached, since its arrays can have been changed in place."""
    if data.schema.categories:
        for table in data.tables:
            encoded_again = replace(table).matrix
            if _differ(encoded_again, table.matrix):
                raise InputError(
                    f"{data.name}: its one-hot encoded rows were changed in place. Change the "
                    "table, and load that."
                )
    return replace(data)


def _differ(first: Matrix, second: Matrix) -> bool:
    one, other = sparse.csr_matrix(first), sparse.csr_matrix(second)
    return not (
        np.array_equal(one.indptr, other.indptr)
        and np.array_equal(one.indices, other.indices)
        and np.array_equal(one.data, other.data, equal_nan=True)
    )


def data_key(data: Dataset) -> str:
    """Hash all that a run, or its saved model, takes from a dataset."""
    taken = [data.content_hash, data.scale, data.schema.to_json(), data.label_names]
    # Not the notes' sentences, which depend on who is calling and may be reworded.
    safeguards = [note.to_json() for note in data.safeguards]
    return json_sha256([*taken, data.published, data.independent, safeguards])


class DatasetLoader:
    """Loads the dataset of each run in turn, and holds only the last."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[str, str], Dataset] = {}

    def load(self, planned: PlannedDataset) -> Dataset:
        key = planned.name, planned.key
        if key not in self._loaded:
            self._loaded.clear()
            data = planned.entry.load()
            if data_key(data) != planned.key:
                raise InputError("The data has changed since the run was planned. Run it again.")
            self._loaded[key] = data
        return self._loaded[key]

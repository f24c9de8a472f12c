"""A dataset's part in an experiment."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mlbench.datasets.formats.options import Reading
from mlbench.datasets.loading import is_path
from mlbench.errors import InputError


@dataclass(frozen=True)
class Entry:
    """A dataset's name or path, how it is read, and the seeds and folds that it is run with."""

    name: str
    seeds: Sequence[int] = (0,)
    folds: int | None = None
    reading: Reading = field(default_factory=Reading)
    test: str | None = None
    place: str | None = None

    @contextmanager
    def placing_errors(self) -> Iterator[None]:
        """Say where an experiment file names the dataset that is at fault."""
        try:
            yield
        except InputError as error:
            if self.place is None:
                raise
            hint = " (Here, such a flag is a key beside `dataset`.)" * (" --" in str(error))
            raise InputError(f"{self.place}: {error}{hint}") from None

    def arguments(self) -> list[str]:
        """The flags that name a file, without its folders, which could name its owner."""
        if not is_path(self.name):
            return []
        reading = self.reading
        labels = ",".join(reading.labels) if isinstance(reading.labels, tuple) else reading.labels
        flags = [("test", self.test and Path(self.test).name), ("labels", labels)]
        flags += [("decimal", reading.decimal), *(("drop", name) for name in reading.drop)]
        words = ["--dataset", Path(self.name).resolve().name]
        words += [f"--{name}={value}" for name, value in flags if value is not None]
        return words + {True: ["--header"], False: ["--no-header"], None: []}[reading.header]

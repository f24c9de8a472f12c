"""Vectors on disk by the hash of what was encoded, so that nothing is encoded twice."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench.solvers.threads import blocks

# Every SQLite takes this many parameters in one statement.
_KEYS_IN_A_QUERY = 900
_WAIT_SECONDS = 600


class Entry(NamedTuple):
    """A vector, and the seconds that it took to make."""

    vector: Array
    seconds: float


@dataclass(frozen=True)
class VectorCache:
    """One network's vectors, of one type, in a file that several processes may share."""

    path: Path
    dtype: type

    def read(self, keys: Sequence[str]) -> dict[str, Entry]:
        """Return the entries of those keys that have one."""
        entries = {}
        if not self.path.exists():
            return {}
        with self._database() as database:
            for part in blocks(len(keys), _KEYS_IN_A_QUERY):
                marks = ",".join("?" * len(keys[part]))
                query = f"SELECT key, vector, seconds FROM vectors WHERE key IN ({marks})"
                for key, vector, seconds in database.execute(query, keys[part]):
                    entries[key] = Entry(np.frombuffer(vector, self.dtype), seconds)
        return entries

    def add(self, keys: Sequence[str], vectors: Array, seconds: Sequence[float]) -> None:
        """Store all of these vectors or, if interrupted, none. A key keeps its first vector."""
        contents = [vector.tobytes() for vector in vectors.astype(self.dtype)]
        rows = zip(keys, contents, map(float, seconds), strict=True)
        with self._database() as database, database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)

    def discard(self) -> None:
        """Delete the file, if the system lets it."""
        with suppress(OSError):
            self.path.unlink()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self.path, timeout=_WAIT_SECONDS)) as database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector, seconds)"
                )
                yield database
        except (sqlite3.Error, OSError) as error:
            raise InputError(
                f"{self.path}: cannot use this cache of vectors ({error}). Delete it if it is "
                "damaged, or set MLBENCH_DATA to a folder that can be written and has room."
            ) from None

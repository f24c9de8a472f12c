"""Reading a table that may be many files, with the reader of one."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from mlbench.data.files.shards import Shards, partition_values
from mlbench.data.files.sources import NoRowsError, Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.classes import with_class_names, with_shared_class_names
from mlbench.data.readers.tables.joining import join_tables, with_columns_of
from mlbench.data.readers.tables.table import TEXT, Table, require_cells


@dataclass(frozen=True)
class ShardReader:
    """A format's readers of one file, and what joining its files must know.

    Parameters
    ----------
    read_table, read_batches : callable
        As in `table_format`.
    may_lack_header : bool
        Whether the header is just a first row, which has to be told from the others.
    has_keys : bool
        Whether each row names its own columns, so that a file may lack some.
    """

    read_table: Callable[[Source, Reading], Table]
    read_batches: Callable[[Source, Reading], Iterable[Table]]
    may_lack_header: bool
    has_keys: bool

    def table(self, source: Source, reading: Reading) -> Table:
        """Read all the rows of a file, or of `Shards`."""
        if not isinstance(source, Shards):
            table = self.read_table(source, reading)
            return with_class_names(table, table.class_names, reading)
        tables, n_rows = [], 0
        for table in self._of_each_file(source, reading, lambda *args: [self.read_table(*args)]):
            n_rows += len(table)
            require_cells(source, n_rows, len(table.names))
            tables.append(table)
        tables = with_shared_class_names(tables, reading)
        return join_tables(source, tables, [table.source.name for table in tables], self.has_keys)

    def batches(self, source: Source, reading: Reading) -> Iterator[Table]:
        """Yield some rows at a time. Each batch is from one file."""
        if isinstance(source, Shards):
            yield from self._of_each_file(source, reading, self.read_batches)
            return
        for table in self.read_batches(source, reading):
            yield with_class_names(table, table.class_names, reading)

    def _of_each_file(
        self, shards: Shards, reading: Reading, read: Callable[[Source, Reading], Iterable[Table]]
    ) -> Iterator[Table]:
        """Yield the files' tables, with what their folder says of them. An empty file has none."""
        separator = ""
        if self.may_lack_header and len(shards.files) > 1:
            # A file of a row or two shows too little, so the largest speaks for all.
            largest = max(shards.files, key=lambda file: file.packed_size)
            sample = next(iter(self.read_batches(replace(largest, notes=[]), reading)))
            reading, separator = reading.changed(header=sample.has_header), sample.separator
        first = None
        for file in shards.files:
            with suppress(NoRowsError):
                for table in read(replace(file, separator=separator), reading):
                    class_names = {**table.class_names, **shards.class_names}
                    table = _with_partitions(table, shards.split_key)
                    table = with_class_names(table, class_names, reading)
                    first = table if first is None else first
                    yield table if self.has_keys else with_columns_of(first, table)
        if first is None:
            raise NoRowsError(f"{shards}: none of its files has any rows. Is it complete?")


def _with_partitions(table: Table, split_key: str | None) -> Table:
    """Add a column for each folder such as `year=2025`, unless the file has that column too."""
    columns = {}
    for key, value in partition_values(table.source.name).items():
        if key != split_key and key not in table.names:
            # It is text, so that it gets the type that it would have in a CSV file.
            columns[key] = pd.Series(value, table.frame.index, TEXT)
    if not columns:
        return table
    return replace(table, frame=pd.concat([table.frame, pd.DataFrame(columns)], axis=1))

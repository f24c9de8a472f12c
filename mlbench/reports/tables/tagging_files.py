"""Writing what `predict` says in the format that a file's name asks for."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.kinds import PACKERS, PREDICT_SIGNATURE
from mlbench._utils.wording import option
from mlbench.reports.tables.formats import csv_lines, joined_tags
from mlbench.reports.tables.tagging import Row, Tagging
from mlbench.reports.text import printable

Writer = Callable[[IO[bytes], Tagging, Iterable[Row]], None]

_OTHER_SUFFIXES = {"ndjson": "jsonl", "tab": "tsv", "pq": "parquet", "feather": "arrow"}
# CSV under one of these names would mislead whatever opens it.
_NOT_WRITTEN = {
    *("arff", "avro", "db", "h5", "hdf5", "html", "mat", "npy", "npz", "ods", "orc", "pickle"),
    *("pkl", "sqlite", "tar", "tgz", "xls", "xlsb", "xlsm", "xml", "yaml", "yml", "zip", "zst"),
}
_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14
# Parquet describes each group of rows in its footer, so small groups would swell the file.
_CELLS_IN_A_GROUP = 2**21


@dataclass(frozen=True)
class OutputFormat:
    """The name of one of the `WRITERS`, and the suffix of any compression around it."""

    name: str
    packing: str = ""

    @property
    def joins_tags(self) -> bool:
        """Whether a row's tags have to share one cell of text."""
        return self.name in ("csv", "tsv", "xlsx")

    def write(self, stream: IO[bytes], tagging: Tagging, rows: Iterable[Row]) -> None:
        if not self.packing:
            WRITERS[self.name](stream, tagging, rows)
            return
        with PACKERS[self.packing](stream, "wb") as packed:
            WRITERS[self.name](packed, tagging, rows)


def output_format(path: Path | None, asked: str | None) -> OutputFormat:
    """Return the format that the path's name says, or else the one `asked` for, or else CSV."""
    suffixes = [suffix.lower() for suffix in path.suffixes] if path else []
    packing = suffixes.pop() if suffixes and suffixes[-1] in PACKERS else ""
    suffix = suffixes[-1].removeprefix(".") if suffixes else ""
    named = _OTHER_SUFFIXES.get(suffix, suffix)
    if named in _NOT_WRITTEN or (packing and named in ("parquet", "arrow", "xlsx")):
        endings = ", ".join(f".{name}" for name in WRITERS)
        raise InputError(
            f"{path}: predict does not write .{suffix}{packing} files. End the name in one of "
            f"{endings}."
        )
    if named not in WRITERS:
        return OutputFormat(asked or "csv", packing)
    if asked not in (None, named):
        raise InputError(
            f"{path}: its name says {named}, and {option('format')} says {asked}. Leave out "
            f"{option('format')}, or change the name."
        )
    if named == "xlsx" and find_spec("openpyxl") is None:
        raise InputError(
            f"{path}: writing a workbook needs the extra `tables`. Install it, or end the name in "
            ".csv."
        )
    return OutputFormat(named, packing)


def _write_delimited(
    separator: str, stream: IO[bytes], tagging: Tagging, rows: Iterable[Row]
) -> None:
    stream.write(csv_lines([tagging.header()], separator).encode(errors="replace"))
    for lines in tagging.lines(rows, joined_tags(tagging.labels)):
        stream.write(csv_lines(lines, separator).encode(errors="replace"))


def _json_objects(tagging: Tagging, rows: Iterable[Row]) -> Iterator[list[bytes]]:
    for records in tagging.records(rows):
        texts = [json.dumps(record, ensure_ascii=False) for record in records]
        yield [text.encode(errors="replace") for text in texts]


def _write_json(stream: IO[bytes], tagging: Tagging, rows: Iterable[Row]) -> None:
    before = b"[\n  "
    for objects in _json_objects(tagging, rows):
        stream.write(before + b",\n  ".join(objects))
        before = b",\n  "
    stream.write(b"\n]\n")


def _write_json_lines(stream: IO[bytes], tagging: Tagging, rows: Iterable[Row]) -> None:
    for objects in _json_objects(tagging, rows):
        stream.write(b"\n".join(objects) + b"\n")


def _write_columns(
    is_parquet: bool, stream: IO[bytes], tagging: Tagging, rows: Iterable[Row]
) -> None:
    """Write Parquet or an Arrow file, in which the tags are a list."""
    import pyarrow as pa  # slow to import, and text needs none of it
    from pyarrow import parquet

    header = tagging.header()
    name_type = pa.int64() if tagging.id_heading is None else pa.string()
    if tagging.has_label_columns:
        types = [name_type, *[pa.float64()] * len(tagging.labels)]
    elif tagging.is_top:
        types = [name_type, pa.int64(), pa.string(), pa.float64(), name_type]
    else:
        types = [name_type, pa.list_(pa.string()), name_type]
    schema = pa.schema(zip(header, types, strict=False), metadata={"creator": PREDICT_SIGNATURE})

    open_writer = parquet.ParquetWriter if is_parquet else pa.ipc.new_file
    with open_writer(stream, schema) as writer:
        for lines in _in_groups(tagging.lines(rows, list)):
            writer.write_table(pa.table(list(zip(*lines, strict=True)), schema=schema))


def _in_groups(batches: Iterable[list[list[Any]]]) -> Iterator[list[list[Any]]]:
    group: list[list[Any]] = []
    for lines in batches:
        group += lines
        if len(group) * (len(lines[0]) + 32) >= _CELLS_IN_A_GROUP:
            yield group
            group = []
    if group:
        yield group


def _write_workbook(stream: IO[bytes], tagging: Tagging, rows: Iterable[Row]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    # A program that saves the file again puts its user here, and it is then no longer replaced.
    book.properties.lastModifiedBy = PREDICT_SIGNATURE
    sheet = book.create_sheet("predictions")

    def as_cell(value: str | float) -> Any:
        if not isinstance(value, str) and math.isfinite(value):
            return value
        cell = WriteOnlyCell(sheet, printable(str(value)))
        cell.data_type = "s"  # or else a text that starts with = would be a formula
        return cell

    header, n_lines = tagging.header(), 1
    try:
        sheet.append(list(map(as_cell, header)))
        for lines in tagging.lines(rows, joined_tags(tagging.labels)):
            n_lines += len(lines)
            if n_lines > _SHEET_ROWS or len(header) > _SHEET_COLUMNS:
                raise InputError(
                    f"A worksheet holds only {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. "
                    f"End the name of {option('out')} in .csv or .parquet."
                )
            for line in lines:
                sheet.append(list(map(as_cell, line)))
    except BaseException:
        sheet.close()  # an open one complains when it is collected
        raise
    book.save(stream)


WRITERS: dict[str, Writer] = {
    "csv": partial(_write_delimited, ","),
    "tsv": partial(_write_delimited, "\t"),
    "json": _write_json,
    "jsonl": _write_json_lines,
    "parquet": partial(_write_columns, True),
    "arrow": partial(_write_columns, False),
    "xlsx": _write_workbook,
}

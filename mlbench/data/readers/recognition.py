"""The registry of file formats: telling one from a file's content, and calling its reader.

To add a format of named columns, write a function that makes a DataFrame of the file and returns
`table_of_file(source, frame, reading)`, and give it a `table_format` line in `FORMATS`. For any
other format, write one that returns `assemble(...)`, and give it a `FileFormat` line.
"""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mlbench._utils.errors import InputError
from mlbench.data.contents import Contents
from mlbench.data.files.archives import is_archive, is_zip
from mlbench.data.files.npz import is_npy
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.fasttext import read_fasttext
from mlbench.data.readers.formats.matlab import read_matlab
from mlbench.data.readers.formats.named_arrays import read_named_arrays, read_npz
from mlbench.data.readers.formats.sparse_text import is_sparse_text, lacks_partner
from mlbench.data.readers.options import PERMISSIONS, TABLE_OPTIONS, Reading

if TYPE_CHECKING:
    import pandas as pd

    from mlbench.data.readers.tables.shards import ShardReader
    from mlbench.data.readers.tables.table import Table

TableReader = Callable[[Source, Reading], "Table"]
BatchReader = Callable[[Source, Reading], Iterable["Table"]]
CellReader = Callable[[Source], "pd.DataFrame"]

_REFUSED_FORMATS = {
    rb"\x80[\x02-\x05]": "a Python pickle, which is never opened. Save it with numpy.savez.",
    rb"\x89HDF": "HDF5 that MATLAB did not write. Save X and Y with numpy.savez.",
    rb"Rar!|7z\xbc\xaf|\x28\xb5\x2f\xfd": "a RAR, 7z or zstd archive. Unpack it first.",
}
# The start of HTML, XML or JSON. A library's labels, such as <http://…>, are none of these.
_MARKUP = re.compile(r"\s*(<(?!https?://)[?!a-zA-Z]|[{\[]\s*([{\[\"]|$))")
_WORKBOOK_PART = re.compile(
    rb"\[Content_Types\]\.xml|_rels/(\.rels)?|docProps/(\w+\.xml)?|xl/.*\.(xml|rels|bin)"
)
_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__")
_LIBSVM_ROW = re.compile(
    r"\s*([^\s:;]+(,\s+[^\s:;]+)*\s+)?\d+:[^\s:;,]+(\s+\d+:[^\s:,]*)*\s*(#.*)?"
)


@dataclass(frozen=True)
class FileFormat:
    """A format that datasets are read from.

    Parameters
    ----------
    recognises : callable
        It tells whether a source is in this format, from its `head_text`, or its `head` if binary.
    read : callable
        It takes the training source, any validation source and any test source; the XML files
        beside them; and the user's options. It returns what `assemble` gives.
    options : tuple of str, default=()
        The fields of `Reading` that the reader follows. The others are refused, but for those
        that only allow something.
    read_table, read_batches, read_cells : callable, default=None
        As in `table_format`, which fills them in.
    """

    recognises: Callable[[Source], bool]
    read: Callable[[Sequence[Source], Sequence[Source], Reading], Contents]
    options: tuple[str, ...] = ()
    read_table: TableReader | None = None
    read_batches: BatchReader | None = None
    read_cells: CellReader | None = None


def table_format(
    recognises: Callable[[Source], bool],
    read_table: TableReader,
    read_batches: BatchReader | None = None,
    read_cells: CellReader | None = None,
    options: tuple[str, ...] = (),
    has_keys: bool = False,
) -> FileFormat:
    """Describe a format of named columns, which then serves wherever a table is read.

    Its readers take one file. Those that are returned take the `Shards` of a table too.

    Parameters
    ----------
    recognises : callable
        As in `FileFormat`.
    read_table : callable
        It takes a source and the user's options, and returns the whole `Table`.
    read_batches : callable, default=None
        It yields the same some rows at a time, so that `predict` can take a file of any length.
        Without it, the whole table is the one batch.
    read_cells : callable, default=None
        For a format whose header is just its first row, and which so takes the option `header`.
        It returns the cells as `read_cells` below does.
    options : tuple of str, default=()
        The fields of `Reading` that this format follows, besides those of every table.
    has_keys : bool, default=False
        Whether each row names its own columns, so that a shard may lack some.
    """

    def one_batch(source: Source, reading: Reading) -> Iterable["Table"]:
        return [read_table(source, reading)]

    def reader() -> "ShardReader":
        from mlbench.data.readers.tables.shards import ShardReader  # pandas is slow to import

        return ShardReader(read_table, read_batches or one_batch, bool(read_cells), has_keys)

    def whole(source: Source, reading: Reading) -> "Table":
        return reader().table(source, reading)

    def in_batches(source: Source, reading: Reading) -> Iterable["Table"]:
        return reader().batches(source, reading)

    def read(sources: Sequence[Source], _xml: Sequence[Source], reading: Reading) -> Contents:
        from mlbench.data.readers.tables.classes import (
            refuse_hidden_labels,
            with_shared_class_names,
        )
        from mlbench.data.readers.tables.datasets import contents_of_tables

        tables = with_shared_class_names([whole(source, reading) for source in sources], reading)
        refuse_hidden_labels(tables, reading)
        return contents_of_tables(tables, reading)

    options = (*TABLE_OPTIONS, *options, *(["header"] if read_cells else []))
    return FileFormat(recognises, read, options, whole, in_batches, read_cells)


def _lazily(name: str) -> Callable[..., Any]:
    """Refer to a function in this package, whose libraries are imported only if it is called."""
    module, _, function = name.rpartition(".")
    return lambda *args: getattr(import_module(f"{__package__}.{module}"), function)(*args)


# Telling each format


def _first_lines(source: Source) -> list[str]:
    """Return the lines of the head that are not blank, or none if the file is not text."""
    if is_archive(source) or _refused_format(source) or "\0" in source.head_text:
        return []
    return list(filter(None, map(str.strip, source.head_text.splitlines())))


def _refused_format(source: Source) -> str | None:
    for magic, description in _REFUSED_FORMATS.items():
        if re.match(magic, source.head):
            return description
    return None


def _first_member(source: Source) -> bytes:
    """Return the name of a zip archive's first file."""
    length = int.from_bytes(source.head[26:28], "little") if is_zip(source) else 0
    return source.head[30 : 30 + length]


def _is_npz(source: Source) -> bool:
    return re.fullmatch(rb"[^/]*\.npy", _first_member(source)) is not None


def _is_parquet(source: Source) -> bool:
    return source.head.startswith(b"PAR1\x15")


def _is_arrow(source: Source) -> bool:
    """Tell Arrow's file format, which is Feather's, or its stream, which starts with a mark."""
    return source.head.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff"))


def _is_workbook(source: Source) -> bool:
    first = _first_member(source)
    if first == b"mimetype":
        return b"opendocument" in source.head[:200]
    is_xls = source.head.startswith(b"\xd0\xcf\x11\xe0")
    return is_xls or _WORKBOOK_PART.fullmatch(first) is not None


def _is_matlab(source: Source) -> bool:
    if re.match(rb"MATLAB \d", source.head):
        return not is_archive(source)
    # Version 4 has no header. Its first variable starts with five integers, and then its name.
    name = re.match(rb"[A-Za-z]\w{0,62}\0", source.head[20:])
    if name is None:
        return False
    for byte_order, machine in (("<", 0), (">", 1000)):
        kind, _, _, is_complex, name_length = struct.unpack_from(f"{byte_order}5I", source.head)
        if 0 <= kind - machine <= 52 and is_complex <= 1 and name_length == name.end():
            return True
    return False


def _is_arff(source: Source) -> bool:
    lines = _first_lines(source)[:1000]
    if any(re.match(r"\s*@(relation|attribute)\b", line, re.IGNORECASE) for line in lines):
        return True
    return bool(lines) and all(line.startswith("%") for line in lines)


def _is_libsvm(source: Source) -> bool:
    lines = _first_lines(source)[:200]
    return any(map(_is_libsvm_row, lines)) and not _MARKUP.match(lines[0])


def _is_libsvm_row(line: str) -> bool:
    if len(line) > 200:  # its end is left out, and with it any pair that the head cuts in two
        line = line[:200].rsplit(None, 1)[0]
    if not _LIBSVM_ROW.fullmatch(line):
        return False
    # A lone pair such as 12:30, after a date or a row of values, is a time.
    return line.count(":") > 1 or re.fullmatch(r"\s*([\d,]+\s+)?\d+:[^\s,]+\s*", line) is not None


def _is_json(source: Source) -> bool:
    # JSON under a comment or a code fence is refused as JSON, and not as a table.
    lines = [line for line in _first_lines(source)[:200] if not line.startswith(("//", "```"))]
    return bool(lines) and lines[0][0] in "{[" and _MARKUP.match(lines[0]) is not None


def _is_fasttext(source: Source) -> bool:
    first, *others = _first_lines(source)[:200] or [""]
    if others and not any(map(_FASTTEXT_LABEL.search, others)):
        return False
    if _FASTTEXT_LABEL.search(first):
        return True
    # A first line with no label may be a table's header.
    for separator in "\t,;|":
        if all(separator in line for line in (first, *others)):
            return False
    if all(len(line.split()) == len(first.split()) for line in others):
        return False
    return any(line.startswith("__label__") for line in others)


def _is_csv(source: Source) -> bool:
    lines = _first_lines(source)
    return bool(lines) and not _MARKUP.match(lines[0])


# Reading the formats that are no tables


def _read_npz(sources: Sequence[Source], _xml: Sequence[Source], reading: Reading) -> Contents:
    files = [(source, read_npz(source)) for source in sources]
    return read_named_arrays(files, reading, may_be_transposed=False)


def _read_npy(sources: Sequence[Source], _xml: Sequence[Source], _reading: Reading) -> Contents:
    raise InputError(
        f"{sources[0]}: this is a single NumPy array. Give a folder that has X.npy and Y.npy, or "
        "save them together with numpy.savez."
    )


def _read_matlab(sources: Sequence[Source], _xml: Sequence[Source], reading: Reading) -> Contents:
    files = [(source, read_matlab(source)) for source in sources]
    return read_named_arrays(files, reading, may_be_transposed=True)


def _read_libsvm(sources: Sequence[Source], _xml: Sequence[Source], _reading: Reading) -> Contents:
    from mlbench.data.readers.formats.libsvm import read_libsvm  # scikit-learn is slow to import

    return read_libsvm(sources)


def _read_sparse_text(sources: Sequence[Source], _xml: Sequence[Source], _: Reading) -> Contents:
    raise lacks_partner(sources[0])


def _read_fasttext(sources: Sequence[Source], xml: Sequence[Source], reading: Reading) -> Contents:
    # Only a table has columns to count or to number, and its cells may look like these labels.
    if reading.labels is not None and (reading.tag_column or "0").isdecimal():
        return FORMATS["csv"].read(sources, xml, reading)
    return read_fasttext(sources, reading)


_ARFF_OPTIONS = tuple(name for name in TABLE_OPTIONS if name != "decimal")

# The first that recognises a file reads it. Nearly any text could be CSV, so that comes last.
FORMATS = {
    "npz": FileFormat(_is_npz, _read_npz, ("label_value",)),
    "npy": FileFormat(is_npy, _read_npy),
    "parquet": table_format(
        _is_parquet, _lazily("tables.parquet.read_table"), _lazily("tables.parquet.read_batches")
    ),
    "arrow": table_format(
        _is_arrow, _lazily("tables.arrow.read_table"), _lazily("tables.arrow.read_batches")
    ),
    "workbook": table_format(
        _is_workbook,
        _lazily("tables.workbook.read_table"),
        read_cells=_lazily("tables.workbook.read_cells"),
        options=("sheet",),
    ),
    "matlab": FileFormat(_is_matlab, _read_matlab, ("label_value",)),
    "arff": FileFormat(_is_arff, _lazily("formats.mulan.read_arff_dataset"), _ARFF_OPTIONS),
    "sparse-text": FileFormat(is_sparse_text, _read_sparse_text),
    "libsvm": FileFormat(_is_libsvm, _read_libsvm),
    "json": table_format(
        _is_json,
        _lazily("tables.json_rows.read_table"),
        _lazily("tables.json_rows.read_batches"),
        has_keys=True,
    ),
    "fasttext": FileFormat(_is_fasttext, _read_fasttext, (*TABLE_OPTIONS, "header")),
    "csv": table_format(
        _is_csv,
        _lazily("tables.csv_file.read_table"),
        _lazily("tables.csv_file.read_batches"),
        _lazily("tables.csv_file.read_cells"),
    ),
}


def recognise(source: Source) -> str:
    """Return the name of the file's format, or `archive`, or say what else the file is."""
    for name, candidate in FORMATS.items():
        if candidate.recognises(source):
            return name
    refused = _refused_format(source)
    if refused:
        raise InputError(f"{source}: this is {refused}")
    if is_archive(source):
        return "archive"
    if "\0" in source.head_text:
        raise _not_text(source)
    if not _first_lines(source):
        raise InputError(f"{source}: the file is empty.")
    raise InputError(
        f"{source}, line 1: this is HTML or XML, and not data that mlbench reads. "
        "Give the data file itself, or export it as CSV."
    )


def read_files(sources: Sequence[Source], xml: Sequence[Source], reading: Reading) -> Contents:
    """Read one file, or the files of training, any validation and test rows.

    `xml` may name an ARFF's labels.
    """
    name = recognise(sources[0])
    for source in reversed(sources):
        own = recognise(source)
        if own != name or own == "archive":
            cause = "an archive within an archive" if own == name else f"{own}, not {name}"
            raise InputError(f"{source}: it is {cause}. Give plain files of one format.")
    allowed = (*PERMISSIONS, *FORMATS[name].options)
    reading.refuse_all_but(sources[0], f"this format ({name})", *allowed)
    return FORMATS[name].read(sources, xml, reading)


def is_table(source: Source) -> bool:
    """Return whether the file is in a format of named columns, such as CSV or Parquet."""
    name = recognise(source)
    return name in FORMATS and FORMATS[name].read_table is not None


def read_table(source: Source, reading: Reading) -> "Table":
    """Read a table in any format, with its header found and any title left out."""
    read = _table_format_of(source).read_table
    assert read is not None
    return read(source, reading)


def read_cells(source: Source) -> "pd.DataFrame":
    """Read a table's cells as text, for a caller that finds the header and the layout itself.

    The index is the line numbers, and the columns count from 0. Blank rows are left out, and a
    short row is padded with None. Where a format keeps the names apart, they are row 0.
    """
    read = _table_format_of(source).read_cells
    return read(source) if read else read_table(source, Reading()).as_cells()


def _table_format_of(source: Source) -> FileFormat:
    """Return the format of a file that should be a table. Any other text is taken for CSV."""
    for candidate in FORMATS.values():
        if candidate.read_table and candidate.recognises(source):
            return candidate
    if "\0" in source.head_text:
        raise _not_text(source)
    return FORMATS["csv"]


def _not_text(source: Source) -> InputError:
    return InputError(
        f"{source}: it is not text, nor a format that mlbench reads. Export it as CSV, in UTF-8."
    )

"""The registry of file formats: telling one from a file's content, and calling its reader."""

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.archives import is_archive, is_zip
from mlbench._utils.files.npz import is_npy
from mlbench._utils.files.sources import Source
from mlbench.data.dataset import Dataset
from mlbench.data.leaks.screening import screened
from mlbench.data.readers.formats.named_arrays import read_named_arrays
from mlbench.data.readers.formats.npz import read_npz
from mlbench.data.readers.options import PERMISSIONS, TABLE_OPTIONS, Reading

if TYPE_CHECKING:
    import pandas as pd

    from mlbench.data.readers.tables.sheet import Sheet
    from mlbench.data.readers.tables.table import Table

_OTHER_FORMATS = {
    rb"\x80[\x02-\x05]": "a Python pickle, which is never opened. Save it with numpy.savez.",
    rb"\x89HDF": "HDF5 that MATLAB did not write. Save X and Y with numpy.savez.",
    rb"Rar!|7z\xbc\xaf|\x28\xb5\x2f\xfd": "a RAR, 7z or zstd archive. Unpack it first.",
}
_MARKUP = re.compile(r"\s*(<[?!a-zA-Z]|[{\[]\s*([{\[\"]|$))")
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
        It takes the training source, any validation source and any test source, the XML files
        beside them, and the user's options. It returns what `assemble` and then `screened` give.
    options : tuple of str, default=()
        The fields of `Reading` that the reader follows. The others are refused, but for those
        that only allow something.
    sheet : callable, default=None
        For a format of named columns, it takes a source and the options, and returns the cells.
        A folder's separate X and Y are read with it.
    sheets : callable, default=None
        It does the same some rows at a time, for the rows that a model is to tag. It also takes
        the names of the columns that are wanted.
    """

    recognises: Callable[[Source], bool]
    read: Callable[[Sequence[Source], Sequence[Source], Reading], Dataset]
    options: tuple[str, ...] = ()
    sheet: "Callable[[Source, Reading], Sheet] | None" = None
    sheets: "Callable[[Source, Reading, Sequence[str]], Iterable[Sheet]] | None" = None


def _first_member(source: Source) -> bytes:
    """Return the name of a zip archive's first file."""
    length = int.from_bytes(source.head[26:28], "little") if is_zip(source) else 0
    return source.head[30 : 30 + length]


def _is_npz(source: Source) -> bool:
    return re.fullmatch(rb"[^/]*\.npy", _first_member(source)) is not None


def _is_parquet(source: Source) -> bool:
    return source.head.startswith(b"PAR1\x15")


def _is_workbook(source: Source) -> bool:
    if (first := _first_member(source)) == b"mimetype":
        return b"opendocument" in source.head[:200]
    return source.head.startswith(b"\xd0\xcf\x11\xe0") or bool(_WORKBOOK_PART.fullmatch(first))


def _is_matlab(source: Source) -> bool:
    if re.match(rb"MATLAB \d", source.head):
        return not is_archive(source)
    # Version 4 has no header. Its first variable starts with five integers, and then its name.
    if name := re.match(rb"[A-Za-z]\w{0,62}\0", source.head[20:]):
        for order, machine in (("<", 0), (">", 1000)):
            kind, _, _, is_complex, length = struct.unpack_from(f"{order}5I", source.head)
            if 0 <= kind - machine <= 52 and is_complex <= 1 and length == name.end():
                return True
    return False


def _is_arff(source: Source) -> bool:
    lines = _first_lines(source)[:1000]
    if any(re.match(r"\s*@(relation|attribute)\b", line, re.IGNORECASE) for line in lines):
        return True
    return bool(lines) and all(line.startswith("%") for line in lines)


def _is_libsvm(source: Source) -> bool:
    lines = _first_lines(source)[:200]
    # The end of a long row is left out, and with it any pair that the head cuts in two.
    starts = (line[:200].rsplit(None, 1)[0] if len(line) > 200 else line for line in lines)
    return any(map(_is_libsvm_row, starts)) and not _MARKUP.match(lines[0])


def _is_libsvm_row(line: str) -> bool:
    """Take a lone pair such as 12:30, after a date or a row of values, for a time."""
    if not _LIBSVM_ROW.fullmatch(line):
        return False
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
    has_columns = any(
        mark in first and all(mark in line for line in others) for mark in "\t,;|"
    ) or all(len(line.split()) == len(first.split()) for line in others)
    return not has_columns and any(line.startswith("__label__") for line in others)


def _is_table(source: Source) -> bool:
    lines = _first_lines(source)
    return bool(lines) and not _MARKUP.match(lines[0])


def _read_npz(sources: Sequence[Source], _xml: Sequence[Source], reading: Reading) -> Dataset:
    files = [(each, read_npz(each)) for each in sources]
    return read_named_arrays(files, reading, may_be_transposed=False)


def _read_npy(sources: Sequence[Source], _xml: Sequence[Source], _reading: Reading) -> Dataset:
    raise InputError(
        f"{sources[0]}: this is a single NumPy array. Give a folder that has X.npy and Y.npy, or "
        "save them together with numpy.savez."
    )


def _read_matlab(sources: Sequence[Source], _xml: Sequence[Source], reading: Reading) -> Dataset:
    files = [(each, read_variables(each, is_matlab=True)) for each in sources]
    return read_named_arrays(files, reading, may_be_transposed=True)


# These readers are imported when they are needed, since their libraries are slow to import.
def _read_arff(sources: Sequence[Source], xml: Sequence[Source], reading: Reading) -> Dataset:
    from mlbench.data.readers.formats.mulan import read_arff_dataset

    return read_arff_dataset(sources, xml, reading)


def _read_libsvm(sources: Sequence[Source], _xml: Sequence[Source], reading: Reading) -> Dataset:
    from mlbench.data.readers.formats.libsvm import read_libsvm

    return screened(read_libsvm(sources), reading, is_table=False)[0]


def _read_fasttext(sources: Sequence[Source], xml: Sequence[Source], reading: Reading) -> Dataset:
    from mlbench.data.readers.tables.fasttext import read_fasttext

    # Only a table has columns to count or to number, and its cells may look like these labels.
    if reading.labels is not None and (reading.tag_column or "0").isdecimal():
        return FORMATS["table"].read(sources, xml, reading)
    return screened(read_fasttext(sources, reading), reading)[0]


def _tabular(recognises: Callable[[Source], bool], module: str, *options: str) -> FileFormat:
    """Return a format of named columns, whose module has a function `read_sheet`.

    If the format can be streamed, the module also has `read_sheets`.
    """

    def sheet(source: Source, reading: Reading) -> "Sheet":
        return import_module(f"mlbench.data.readers.tables.{module}").read_sheet(source, reading)

    def sheets(source: Source, reading: Reading, wanted: Sequence[str]) -> "Iterable[Sheet]":
        stream = getattr(
            import_module(f"mlbench.data.readers.tables.{module}"), "read_sheets", None
        )
        return stream(source, reading, wanted) if stream else [sheet(source, reading)]

    def read(sources: Sequence[Source], _xml: Sequence[Source], reading: Reading) -> Dataset:
        from mlbench.data.readers.tables.spreadsheet import dataset_of_sheets

        return dataset_of_sheets([sheet(source, reading) for source in sources], reading)

    return FileFormat(recognises, read, (*TABLE_OPTIONS, *options), sheet, sheets)


# The first that recognises a file reads it. Nearly any text is a table, so that comes last.
FORMATS = {
    "npz": FileFormat(_is_npz, _read_npz),
    "npy": FileFormat(is_npy, _read_npy),
    "parquet": _tabular(_is_parquet, "parquet"),
    "workbook": _tabular(_is_workbook, "workbook", "header"),
    "matlab": FileFormat(_is_matlab, _read_matlab),
    "arff": FileFormat(
        _is_arff, _read_arff, ("labels", "drop", "text", "group", "time", "tag_separator", "dates")
    ),
    "libsvm": FileFormat(_is_libsvm, _read_libsvm),
    "json": _tabular(_is_json, "json_rows"),
    "fasttext": FileFormat(_is_fasttext, _read_fasttext, (*TABLE_OPTIONS, "header")),
    "table": _tabular(_is_table, "sheet", "header"),
}


def recognise(source: Source) -> str:
    """Return the name of the file's format, or `archive`, or say what else the file is."""
    for name, candidate in FORMATS.items():
        if candidate.recognises(source):
            return name
    if what := _other_format(source):
        raise InputError(f"{source}: this is {what}")
    if is_archive(source):
        return "archive"
    if "\0" in source.head_text:
        raise InputError(
            f"{source}: it is neither text nor a format that mlbench reads. Export it as CSV, "
            "in UTF-8."
        )
    if not _first_lines(source):
        raise InputError(f"{source}: the file is empty.")
    raise InputError(
        f"{source}, line 1: this is HTML or XML, and not data that mlbench reads. "
        "Give the data file itself, or export it as CSV."
    )


def read_files(sources: Sequence[Source], xml: Sequence[Source], reading: Reading) -> Dataset:
    """Read one file, or the files of training, any validation and test rows.

    `xml` may name an ARFF's labels.
    """
    kind = recognise(sources[0])
    for source in reversed(sources):
        if (own := recognise(source)) != kind or kind == "archive":
            cause = "an archive within an archive" if own == kind else f"{own}, not {kind}"
            raise InputError(f"{source}: it is {cause}. Give plain files of one format.")
    reading.refuse_all_but(
        sources[0], f"this format ({kind})", *PERMISSIONS, *FORMATS[kind].options
    )
    return FORMATS[kind].read(sources, xml, reading)


def read_table(source: Source, reading: Reading) -> "Table":
    """Read a table."""
    from mlbench.data.readers.tables import csv_file

    return csv_file.read_table(source, reading)


def read_cells(source: Source) -> "pd.DataFrame":
    """Read a table's cells as text, with no header taken. The index is the line numbers."""
    from mlbench.data.readers.tables import csv_file

    if "\0" in source.head_text:
        raise InputError(f"{source}: it is not text. Export the table as CSV.")
    return csv_file.read_cells(source)


def read_variables(source: Source, is_matlab: bool) -> dict[str, Matrix]:
    """Return the variables of a MATLAB or .npz file by name."""
    if not is_matlab:
        return read_npz(source)
    from mlbench.data.readers.formats.matlab import read_matlab

    return read_matlab(source)


def _other_format(source: Source) -> str | None:
    head = source.head[:4096]
    return next((what for magic, what in _OTHER_FORMATS.items() if re.match(magic, head)), None)


def _first_lines(source: Source) -> list[str]:
    """Return the lines of the head that are not blank, or none if the file is not text."""
    text = source.head_text
    if "\0" in text or is_archive(source) or _other_format(source):
        return []
    return list(filter(None, map(str.strip, text.splitlines())))

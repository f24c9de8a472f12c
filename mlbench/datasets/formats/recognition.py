"""The registry of file formats: telling one from a file's content, and calling its reader."""

import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mlbench.arrays import Matrix
from mlbench.datasets.dataset import Dataset
from mlbench.datasets.formats.named_arrays import read_named_arrays
from mlbench.datasets.formats.npz import read_npz
from mlbench.datasets.formats.options import Reading
from mlbench.errors import InputError
from mlbench.io.archives import is_archive, is_zip
from mlbench.io.sources import Source

_EXPORT = "Export it as CSV."
_OTHER_FORMATS = {
    rb"\x80[\x02-\x05]": "a Python pickle, which is never opened. Save it with numpy.savez.",
    rb"\x93NUMPY": "a single NumPy array. Save X and Y together, with numpy.savez.",
    rb"\x89HDF": "HDF5 that MATLAB did not write. Save X and Y with numpy.savez.",
    rb"\xd0\xcf\x11\xe0": f"an Excel workbook. {_EXPORT}",
    rb"(?s)PK.*(\[Content_Types\]\.xml|opendocument)": f"a workbook. {_EXPORT}",
    rb"PAR1\x15": f"Parquet. {_EXPORT}",
    rb"Rar!|7z\xbc\xaf|\x28\xb5\x2f\xfd": "a RAR, 7z or zstd archive. Unpack it first.",
}
_MARKUP = re.compile(r"\s*(<[?!a-zA-Z]|[{\[]\s*([{\[\"]|$))")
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
        It takes the training source and any test source, the XML files beside them, and the
        user's options, and returns the result of `assembly.assemble`.
    options : tuple of str, default=()
        The fields of `Reading` that the reader follows. The others are refused.
    """

    recognises: Callable[[Source], bool]
    read: Callable[[Sequence[Source], Sequence[Source], Reading], Dataset]
    options: tuple[str, ...] = ()


def _is_npz(source: Source) -> bool:
    first_name = source.head[30 : 30 + int.from_bytes(source.head[26:28], "little")]
    return is_zip(source) and first_name.endswith(b".npy")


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


def _is_table(source: Source) -> bool:
    lines = _first_lines(source)
    return bool(lines) and not _MARKUP.match(lines[0])


def _read_npz(sources: Sequence[Source], _xml: Sequence[Source], _reading: Reading) -> Dataset:
    return read_named_arrays([(each, read_npz(each)) for each in sources], may_be_transposed=False)


def _read_matlab(sources: Sequence[Source], _xml: Sequence[Source], _reading: Reading) -> Dataset:
    files = [(each, read_variables(each, is_matlab=True)) for each in sources]
    return read_named_arrays(files, may_be_transposed=True)


# These readers are imported when they are needed, since their libraries are slow to import.
def _read_arff(sources: Sequence[Source], xml: Sequence[Source], reading: Reading) -> Dataset:
    from mlbench.datasets.formats.mulan import read_arff_dataset

    return read_arff_dataset(sources, xml, reading)


def _read_libsvm(sources: Sequence[Source], _xml: Sequence[Source], _reading: Reading) -> Dataset:
    from mlbench.datasets.formats.libsvm import read_libsvm

    return read_libsvm(sources)


def _read_table(sources: Sequence[Source], _xml: Sequence[Source], reading: Reading) -> Dataset:
    from mlbench.datasets.formats.spreadsheet import read_spreadsheets

    return read_spreadsheets(sources, reading)


# The first that recognises a file reads it. Nearly any text is a table, so that comes last.
FORMATS = {
    "npz": FileFormat(_is_npz, _read_npz),
    "matlab": FileFormat(_is_matlab, _read_matlab),
    "arff": FileFormat(
        _is_arff, _read_arff, ("labels", "drop", "text", "group", "time", "tag_separator", "dates")
    ),
    "libsvm": FileFormat(_is_libsvm, _read_libsvm),
    "table": FileFormat(
        _is_table,
        _read_table,
        ("labels", "drop", "header", "decimal", "text", "group", "time", "tag_separator", "dates"),
    ),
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
        raise InputError(f"{source}: it is neither text nor a format that mlbench reads. {_EXPORT}")
    if not _first_lines(source):
        raise InputError(f"{source}: the file is empty.")
    raise InputError(
        f"{source}, line 1: this is HTML, XML or JSON, and not data that mlbench reads. "
        "Give the data file itself, or export it as CSV."
    )


def read_files(sources: Sequence[Source], xml: Sequence[Source], reading: Reading) -> Dataset:
    """Read one file, or a training file and a test file. `xml` may name an ARFF's labels."""
    kind, last = recognise(sources[0]), recognise(sources[-1])
    if kind != last or kind == "archive":
        cause = (
            "it is an archive within an archive" if kind == last else f"it is {last}, not {kind}"
        )
        raise InputError(f"{sources[-1]}: {cause}. Give plain files of one format.")
    reading.refuse_all_but(sources[0], f"this format ({kind})", *FORMATS[kind].options)
    return FORMATS[kind].read(sources, xml, reading)


def read_variables(source: Source, is_matlab: bool) -> dict[str, Matrix]:
    """Return the variables of a MATLAB or .npz file by name."""
    if not is_matlab:
        return read_npz(source)
    from mlbench.datasets.formats.matlab import read_matlab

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

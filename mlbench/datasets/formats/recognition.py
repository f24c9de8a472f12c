"""Telling a file's format from its content, and handing it to that format's reader."""

import re
from collections.abc import Sequence

from mlbench.arrays import Matrix
from mlbench.datasets.dataset import Dataset
from mlbench.datasets.formats.named_arrays import read_named_arrays
from mlbench.datasets.formats.npz import read_npz
from mlbench.datasets.formats.options import Reading
from mlbench.errors import InputError
from mlbench.io.archives import is_archive, is_zip
from mlbench.io.sources import Source, encoding_of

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
_LIBSVM_ROW = re.compile(
    r"\s*([^\s:;]+(,\s+[^\s:;]+)*\s+)?\d+:[^\s:;,]+(\s+\d+:[^\s:,]*)*\s*(#.*)?"
)


def recognise(source: Source) -> str:
    """Return arff, libsvm, matlab, npz, archive or table, or say what else the file is."""
    head = source.head
    for magic, what in _OTHER_FORMATS.items():
        if re.match(magic, head[:4096]):
            raise InputError(f"{source}: this is {what}")
    if is_zip(source):
        first_name = head[30 : 30 + int.from_bytes(head[26:28], "little")]
        return "npz" if first_name.endswith(b".npy") else "archive"
    if is_archive(source):
        return "archive"
    if re.match(rb"MATLAB \d", head):
        return "matlab"
    text = head.decode(encoding_of(head), "replace")
    if "\0" in text:
        raise InputError(f"{source}: it is neither text nor a format that mlbench reads. {_EXPORT}")
    lines = list(filter(None, map(str.strip, text.splitlines())))
    if not lines:
        raise InputError(f"{source}: the file is empty.")
    if any(re.match(r"\s*@(relation|attribute)\b", line, re.IGNORECASE) for line in lines[:1000]):
        return "arff"
    if re.match(r"\s*(<[?!a-zA-Z]|[{\[]\s*([{\[\"]|$))", lines[0]):
        raise InputError(
            f"{source}, line 1: this is HTML, XML or JSON, and not data that mlbench reads. "
            "Give the data file itself, or export it as CSV."
        )
    if all(line.startswith("%") for line in lines[:1000]):
        return "arff"
    # The end of a long row is left out, and with it any pair that the head cuts in two.
    starts = (line[:200].rsplit(None, 1)[0] if len(line) > 200 else line for line in lines[:200])
    return "libsvm" if any(map(_is_libsvm_row, starts)) else "table"


def _is_libsvm_row(line: str) -> bool:
    """A lone pair such as 12:30, after a date or a row of values, is more likely a time."""
    if not _LIBSVM_ROW.fullmatch(line):
        return False
    return line.count(":") > 1 or re.fullmatch(r"\s*([\d,]+\s+)?\d+:[^\s,]+\s*", line) is not None


def read_files(sources: Sequence[Source], xml: Sequence[Source], reading: Reading) -> Dataset:
    """Read one file, or a training file and a test file. `xml` may name an ARFF's labels."""
    kind, last = recognise(sources[0]), recognise(sources[-1])
    if kind != last or kind == "archive":
        cause = (
            "it is an archive within an archive" if kind == last else f"it is {last}, not {kind}"
        )
        raise InputError(f"{sources[-1]}: {cause}. Give plain files of one format.")
    # Some readers need libraries that are slow to import.
    if kind == "arff":
        from mlbench.datasets.formats.mulan import read_arff_dataset

        return read_arff_dataset(sources, xml, reading)
    if kind == "table":
        from mlbench.datasets.formats.spreadsheet import read_spreadsheets

        return read_spreadsheets(sources, reading)
    reading.refuse_all_but(sources[0], "this format, which says what the labels are")
    if kind == "libsvm":
        from mlbench.datasets.formats.libsvm import read_libsvm

        return read_libsvm(sources)
    files = [(source, read_variables(source, kind == "matlab")) for source in sources]
    return read_named_arrays(files, may_be_transposed=kind == "matlab")


def read_variables(source: Source, is_matlab: bool) -> dict[str, Matrix]:
    if not is_matlab:
        return read_npz(source)
    from mlbench.datasets.formats.matlab import read_matlab

    return read_matlab(source)

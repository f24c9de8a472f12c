"""The kinds of file that mlbench writes for the user, and how each is told by its content.

A file's name proves nothing: `tags.csv` may be last week's predictions, or the only copy of some
data. So each test asks whether mlbench could have written what the file holds.
"""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

# It stands in the properties of each binary file that `predict` writes.
PREDICT_SIGNATURE = "mlbench predict"
# What opens a compressed output, by its suffix.
PACKERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_NOT_A_ZIP = (BadZipFile, NotImplementedError, ValueError)
_HEAD_BYTES = 2**20
_FLOAT = re.compile(r"-?(\d+\.\d+|\d(\.\d+)?e[+-]\d+|inf|nan)")
# An optional title, then a table, then notes. In a note, all markup is escaped.
_MARKDOWN_TITLE = r"### .*\n"
_MARKDOWN_ROWS = r"\| .* \|\n\|(?:---:?\|)+\n(?:\| .* \|\n)+"
_MARKDOWN_NOTES = r"(?:\n(?:\\.|[^\n\\`*_\[\]<>|#])+\n)*"


@dataclass(frozen=True)
class Kind:
    """A kind of output. `name` completes "it is not ...", and `describes` tests a file."""

    name: str
    describes: Callable[[Path], bool]


def _head_text(path: Path, open_file: Callable[..., Any] = open) -> str:
    """Return the whole lines at the start of a file. Git may have changed their endings."""
    with open_file(path, "rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        head = head[: head.rfind(b"\n") + 1] or head
    return head.decode(errors="replace").replace("\r\n", "\n")


def _rows_of(text: str, separator: str = ",") -> list[list[str]]:
    try:
        return list(csv.reader(text.split("\n"), delimiter=separator))
    except csv.Error:
        return [[]]


def _starting_with(name: str, pattern: str) -> Kind:
    """Make the kind of text whose start matches a regular expression."""
    return Kind(name, lambda path: re.match(pattern, _head_text(path)) is not None)


def _is_model(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return {"format_version.npy", "header.npy"} <= set(archive.namelist())
    except _NOT_A_ZIP:
        return False


MODEL = Kind("a model", _is_model)
JUNIT = _starting_with(
    "a JUnit report by mlbench", r'<\?xml .*\s+<testsuites .*name="mlbench check"'
)
HTML_REPORT = _starting_with(
    "a report by mlbench",
    r"\s*<!doctype html>\n(.*\n){1,9}<meta http-equiv=\"Content-Security-Policy\" "
    r"content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-",
)
REPRODUCED_PAGE = _starting_with(
    "a page by `mlbench reproduce`", r"# .*\n\n`mlbench reproduce[^`]*` wrote this page\."
)
COMPARISON_JSON = _starting_with(
    "a comparison by mlbench",
    r'\{\n  "(metrics|curves)": \{(\},|\n    ".*": [{\[])\n',
)
MARKDOWN_TABLE = _starting_with(
    "a table by mlbench",
    rf"(?:{_MARKDOWN_TITLE}(?:\n{_MARKDOWN_ROWS})?|{_MARKDOWN_ROWS}){_MARKDOWN_NOTES}\Z",
)
LATEX_TABLE = _starting_with(
    "a table by mlbench",
    r"(% .*\n)?\\begin\{tabular\}\{[lr]*\}\n\\toprule\n(.*\\\\\n|\\midrule\n)*"
    r"\\bottomrule\n\\end\{tabular\}\n(% .*\n)*\Z",
)


def exactly(name: str, text: str) -> Kind:
    """Return the kind of a file whose text never varies."""
    return _starting_with(name, re.escape(text) + r"\Z")


def text_table(title: str) -> Kind:
    """Return the kind of a table for a terminal, which has a rule under its header, if any rows."""
    ruled = r"(.*\n\n)?.*\n─+\n"
    return _starting_with("a table by mlbench", rf"{ruled}|{re.escape(title)}\n")


def csv_table(header: Collection[str]) -> Kind:
    """Return the kind of a CSV table of results with this header.

    Its methods and datasets change from one call to the next, and may swap places. What stays is
    the first heading, and how many columns say what a row is about.
    """

    def layout(headings: Collection[str]) -> tuple[list[str], int]:
        names = [heading.casefold() for heading in headings]
        return names[:1], len({"metric", "dataset", "method"}.intersection(names))

    return Kind(
        "such a table", lambda path: layout(_rows_of(_head_text(path))[0]) == layout(header)
    )


def figure(content: bytes) -> Kind:
    """Return the kind of this figure: its file format, and Matplotlib's name if it bears that."""

    def describes(path: Path) -> bool:
        old = path.read_bytes()
        is_signed = b"Matplotlib" in old or b"Matplotlib" not in content
        return old[:4] == content[:4] and is_signed

    return Kind("a figure", describes)


def predictions(label_names: Collection[str], id_heading: str | None = None) -> Kind:
    """Return the kind of all that `predict` writes for these labels and this column of names."""
    with_id = f"(,{re.escape(id_heading)})?" if id_heading else ""
    header = re.compile(rf"row,(tags|rank,label,(score|probability)){with_id}")
    first_object = re.compile(r'(\[\n  )?\{"row": .*?, "(tags|top|scores|probabilities)": ')

    def describes(path: Path) -> bool:
        if _is_signed_by_predict(path):
            return True
        text = _unpacked_head_text(path)
        rows = _rows_of(text, "\t" if "\t" in text.partition("\n")[0] else ",")
        if first_object.match(text) or header.fullmatch(",".join(rows[0])):
            return True
        has_our_heading = "".join(rows[0][:1]).rstrip("_") in ("", "row", id_heading)
        return has_our_heading and _are_scores(rows, set(label_names))

    return Kind("an earlier output of `predict` for these labels", describes)


def _is_signed_by_predict(path: Path) -> bool:
    """Tell the workbooks, Parquet files and Arrow files that `predict` wrote."""
    signature = PREDICT_SIGNATURE.encode()
    with suppress(*_NOT_A_ZIP, KeyError), ZipFile(path) as book:
        return signature in book.read("docProps/core.xml")
    with path.open("rb") as stream, mmap(stream.fileno(), 0, access=ACCESS_READ) as content:
        return content[:4] in (b"PAR1", b"ARRO") and content.rfind(signature) > 0


def _unpacked_head_text(path: Path) -> str:
    try:
        return _head_text(path, PACKERS.get(path.suffix.lower(), open))
    except (OSError, EOFError, lzma.LZMAError, zlib.error):
        return ""


def _are_scores(table: list[list[str]], labels: set[str]) -> bool:
    """Tell a table of scores from one of data, whose first column may be headed alike."""
    header, *rows = table
    # A name that a spreadsheet would take for a formula is written after an apostrophe.
    known = [name for name in header[1:] if name in labels or name.removeprefix("'") in labels]
    # A retrained model may have gained or lost a few labels.
    if 2 * len(known) <= len(header[1:]):
        return False
    columns = [at for at, name in enumerate(header) if name in known]
    rows = [row for row in rows if len(row) == len(header)]
    all_floats = all(_FLOAT.fullmatch(cell) for row in rows for cell in row[1:])
    # True labels may be floats too, but they are all 0 or 1.
    return all_floats and any(row[at] not in ("0.0", "1.0") for row in rows for at in columns)

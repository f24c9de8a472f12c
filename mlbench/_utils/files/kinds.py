"""The kinds of file that mlbench writes for the user, and how each is told by its content.

A file's name proves nothing: `tags.csv` may be last week's predictions, or the only copy of some
data. So each test asks whether mlbench could have written what the file holds.
"""

import csv
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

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


def _head_text(path: Path) -> str:
    """Return the whole lines at the start of a file. Git may have changed their endings."""
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        head = head[: head.rfind(b"\n") + 1] or head
    return head.decode(errors="replace").replace("\r\n", "\n")


def _head_rows(path: Path) -> list[list[str]]:
    try:
        return list(csv.reader(_head_text(path).split("\n")))
    except csv.Error:
        return [[]]


def _starting_with(name: str, pattern: str) -> Kind:
    """Make the kind of text whose start matches a regular expression."""
    return Kind(name, lambda path: re.match(pattern, _head_text(path)) is not None)


def _is_model(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return {"format_version.npy", "header.npy"} <= set(archive.namelist())
    except (BadZipFile, NotImplementedError, ValueError):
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

    return Kind("such a table", lambda path: layout(_head_rows(path)[0]) == layout(header))


def figure(content: bytes) -> Kind:
    """Return the kind of this figure: its file format, and Matplotlib's name if it bears that."""

    def describes(path: Path) -> bool:
        old = path.read_bytes()
        is_signed = b"Matplotlib" in old or b"Matplotlib" not in content
        return old[:4] == content[:4] and is_signed

    return Kind("a figure", describes)


def predictions(label_names: Collection[str]) -> Kind:
    """Return the kind of all that `predict` writes for a model with these labels."""
    signed = _starting_with(
        "",
        r"row,tags\n|row,rank,label,(score|probability)\n"
        r'|\[\n  \{"row": .*?, "(tags|top|scores|probabilities)": ',
    )
    return Kind(
        "an earlier output of `predict` for these labels",
        lambda path: signed.describes(path) or _is_table_of_scores(path, set(label_names)),
    )


def _is_table_of_scores(path: Path, labels: set[str]) -> bool:
    """Tell scores from data that pandas wrote, whose first column has no name either."""
    header, *rows = _head_rows(path)
    # A name that a spreadsheet would take for a formula is written after an apostrophe.
    known = [name for name in header[1:] if name in labels or name.removeprefix("'") in labels]
    # A retrained model may have gained or lost a few labels.
    if header[:1] != [""] or 2 * len(known) <= len(header[1:]):
        return False
    columns = [at for at, name in enumerate(header) if name in known]
    rows = [row for row in rows if len(row) == len(header)]
    all_floats = all(_FLOAT.fullmatch(cell) for row in rows for cell in row[1:])
    # True labels may be floats too, but they are all 0 or 1.
    return all_floats and any(row[at] not in ("0.0", "1.0") for row in rows for at in columns)

"""A score table as it came: its columns, before any has a part, and the scores in their cells."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.wording import FAILED
from mlbench.analysis.imported.headings import role_of
from mlbench.data.readers.tables.values import MISSING
from mlbench.notes.note import Note

# A cell's value: a number, or text that is still to be read.
Value = float | str

_FAILURES = {FAILED, "dnf", "oom", "oot", "timeout"}
_NO_SCORE = MISSING | _FAILURES | {"none", "n.a.", "#div/0!", "#value!", "x", "/", "."}
# Digits with either decimal mark, and perhaps marks of thousands and an exponent.
_NUMERAL = r"[+-]?(?:[0-9]|[.,][0-9])(?:[0-9.,]|[ '](?=[0-9]{3}))*+(?:[eE][+-]?[0-9]+)?"
_SCORE = re.compile(
    rf"(?P<mean>{_NUMERAL}) ?(?P<percent>%?) ?"
    rf"(?:\(?(?:±|\+/-|\+-|\\pm) ?(?P<deviation>{_NUMERAL}) ?(?P<late_percent>%?)\)?)? ?"
    rf"(?P<bracketed>[(\[]{_NUMERAL}%?[)\]])?"
    r"(?: ?[a-d])?"  # a footnote's letter
)
# LaTeX's and Markdown's emphasis, and marks of significance.
_DECORATION = re.compile(r"\\(?:textbf|textit|emph|mathbf|underline|bf)|\\(?=%)|[*_${}†‡•●○↑↓]")
_DASH = re.compile("[‐‑‒–—―−]")


@dataclass(eq=False)
class Column:
    """A column, or a level of a DataFrame's index. Its cells can be read as names or as scores."""

    heading: str
    cells: list[Any]
    in_index: bool = False

    @cached_property
    def role(self) -> str | None:
        """The role that its heading suggests."""
        return role_of(self.heading)

    @cached_property
    def labels(self) -> list[str]:
        return [as_label(cell) for cell in self.cells]

    @cached_property
    def values(self) -> list[Value]:
        return [_as_value(cell) for cell in self.cells]

    @cached_property
    def filled(self) -> list[Value]:
        return [value for value in self.values if not is_missing(value)]

    @property
    def has_scores(self) -> bool:
        return any(map(is_score, self.filled))

    @property
    def is_text(self) -> bool:
        """Whether it holds something, but nothing like a score."""
        return bool(self.filled) and not self.has_scores

    @cached_property
    def is_measured(self) -> bool:
        """Whether it holds only scores, of which some could not be identifiers."""
        return any(map(is_measured, self.filled)) and all(map(is_score, self.filled))

    @property
    def is_real(self) -> bool:
        """Whether its values or their type show that it holds real numbers."""
        if self.in_index:
            return False
        return self.is_measured or all(isinstance(cell, float) for cell in self.cells)

    @property
    def may_count_rows(self) -> bool:
        """Whether it holds whole numbers. An index with a name, or of text, names its rows."""
        if self.in_index:
            return not self.heading and all(isinstance(cell, Integral) for cell in self.cells)
        return all(label.isdecimal() for label in self.labels if label)


@dataclass
class RawTable:
    """The columns of a file or a DataFrame, and each row's place for messages, as in `line 3`.

    A table that people wrote to be read `has_margins`: rows and columns of summaries and
    descriptions, merged cells and loose spelling. In any other, such as a DataFrame or our own
    output, names are taken as they are. `title` is the text above a file's table, and
    `header_name` a DataFrame's name for its columns. `sheet` is its name, if it is one of several
    sheets that are read.
    """

    source: str
    columns: list[Column]
    places: list[str]
    is_file: bool
    has_margins: bool
    title: str = ""
    header_name: str = ""
    sheet: str = ""
    notes: list[Note] = field(default_factory=list)

    @property
    def name(self) -> str:
        return Path(self.source).name

    def place(self, row: int) -> str:
        return f"{self.source}, {self.places[row]}"


def from_frame(frame: pd.DataFrame, source: str) -> RawTable:
    """Take a user's DataFrame, with the levels of its index as the first columns."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(
            f"{source} has several levels of columns. Give one metric's part of it, or melt it "
            "into the columns dataset, method, metric and value."
        )
    if frame.empty:
        raise InputError(f"{source} is empty.")
    levels = []
    for position, name in enumerate(frame.index.names):
        cells = frame.index.get_level_values(position).tolist()
        levels.append(Column(as_label(name), cells, in_index=True))
    return RawTable(
        source,
        [*levels, *columns_of(frame)],
        places=[f"row {number}" for number in range(1, len(frame) + 1)],
        is_file=False,
        has_margins=False,
        header_name=as_label(frame.columns.name),
    )


def columns_of(frame: pd.DataFrame) -> list[Column]:
    """List a frame's columns, without the names that pandas gives to those that had none."""
    columns = []
    for name, cells in with_failures_in_cells(frame).items():
        heading = re.sub(r"^Unnamed: \d+$", "", as_label(name))
        columns.append(Column(heading, cells.tolist()))
    return columns


def with_failures_in_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Move the word `failed` from each column `NAME status` into the cells of the column `NAME`.

    Our CSV keeps it apart, so that its columns of scores hold only numbers.
    """
    if not frame.columns.is_unique:
        return frame
    for name in list(frame.columns):
        status = f"{name} status"
        if name not in frame or status not in frame:
            continue
        if set(map(as_label, frame[status])) <= {"", FAILED}:
            has_failed = frame[status].isin([FAILED])
            frame = frame.drop(columns=status)
            frame[name] = frame[name].astype(object).mask(has_failed, FAILED)
    return frame


def fill_merged(names: Iterable[str]) -> list[str]:
    """Repeat each name over the blanks after it, which is how a spreadsheet saves merged cells."""
    filled = []
    last = ""
    for name in names:
        last = name or last
        filled.append(last)
    return filled


def as_label(cell: Any) -> str:
    """Read a cell as a name."""
    if isinstance(cell, str):
        return cell.strip()
    return "" if _is_null(cell) else str(cell).strip()


def _as_value(cell: Any) -> Value:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float):
        return cell
    if _is_null(cell):
        return math.nan
    if isinstance(cell, Real | Decimal) and not isinstance(cell, bool):
        try:
            return float(cell)
        except OverflowError:
            return math.inf
    return str(cell).strip()


def _is_null(cell: Any) -> bool:
    return pd.api.types.is_scalar(cell) and bool(pd.isna(cell))


# A score as people write it: `0,81`, `81.2 %`, `**0.81 ± 0.02**`, or a dash


class Written(NamedTuple):
    """`is_bracketed` says that a number followed in brackets, as a rank or a deviation may."""

    mean: str
    deviation: str | None = None
    is_percent: bool = False
    is_bracketed: bool = False


def split_score(text: str) -> Written | None:
    """Split a cell into its numerals, or return None if it is no score."""
    if _is_simple(text):
        return Written(text)
    found = _SCORE.fullmatch(_undecorated(text))
    if found is None:
        return None
    is_percent = bool(found["percent"] or found["late_percent"])
    return Written(found["mean"], found["deviation"], is_percent, bool(found["bracketed"]))


def is_score(value: Value) -> bool:
    return isinstance(value, float) or split_score(value) is not None


def is_measured(value: Value) -> bool:
    """Tell whether it is a score that is not a whole number, and so could not be an identifier."""
    if isinstance(value, float):
        return not value.is_integer()
    return is_score(value) and not re.fullmatch(r"\d+([.,]0)?", value)


def is_missing(value: Value) -> bool:
    """Tell whether a cell is NaN, empty, a dash, or a word such as `n/a` or `DNF`."""
    if isinstance(value, float):
        return math.isnan(value)
    return not _is_simple(value) and _as_word(value) in _NO_SCORE


def is_failure(value: Value) -> bool:
    """Tell whether a cell says that the method gave no result, as `DNF` and `OOM` do."""
    return isinstance(value, str) and _as_word(value) in _FAILURES


def _is_simple(text: str) -> bool:
    """Most cells are like `0.81`, and this spares them the patterns."""
    return text.isascii() and text.replace(".", "", 1).isdecimal()


def _undecorated(text: str) -> str:
    return " ".join(_DASH.sub("-", _DECORATION.sub("", text)).split())


def _as_word(text: str) -> str:
    return _undecorated(text).strip("-").casefold()

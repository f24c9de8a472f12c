"""How a CSV or TSV file is laid out: its separator, its quoting, any title and any header.

A worksheet's header is told in the same way.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice, pairwise, repeat
from operator import add
from typing import NamedTuple

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.files.sources import NoRowsError, Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, clean_name, first_repeated
from mlbench.data.readers.tables.stray_quotes import QuoteCheck
from mlbench.data.readers.tables.values import MISSING, TRUTH, is_number
from mlbench.notes.tables import title_skipped

# Of those that fit equally well, the first wins: a comma may be a decimal mark.
SEPARATORS = "\t;|,"
# A file of one column has no separator, and this stands in for it.
_NO_SEPARATOR = "\x1f"
_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')

_ABOUT_QUOTES = (
    'Remove a stray quote, or double it and put its whole cell in quotes, as in "a 24"" screen".'
)
_ABOUT_BACKSLASHES = 'Within quotes, write a quote as "" and not as \\", or save the table as JSON.'

# A table's layout is told from this many of its first rows.
SAMPLE_ROWS = 60


class Row(NamedTuple):
    """The line on which a row starts, and its cells."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Dialect:
    """How a line is cut into cells.

    A table `is_prose` if it has free text, whose separators and quotes say little of its layout.
    Its quoting must then be strictly regular.
    """

    separator: str
    skips_spaces: bool = True
    has_quoting: bool = True
    is_prose: bool = False

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Return the csv module's reader of these lines."""
        csv.field_size_limit(2**31 - 1)  # the most that Windows allows
        if self.separator == " ":
            lines = map(str.strip, lines)
        return csv.reader(
            map(add, lines, repeat("\n")),
            delimiter=self.separator,
            skipinitialspace=self.skips_spaces,
            quoting=csv.QUOTE_MINIMAL if self.has_quoting else csv.QUOTE_NONE,
            strict=self.is_prose,
        )

    def quote_check(self, lines: Iterable[str]) -> QuoteCheck:
        """Return the check for stray quotes in a file of these lines."""
        return QuoteCheck(lines, self.separator, replace(self, is_prose=False).reader)


class RowReader:
    """It parses lines into the rows that hold something, and keeps count of the lines.

    `empty_lines` gathers those that had separators but no values.
    """

    def __init__(
        self, source: Source, dialect: Dialect, quotes: QuoteCheck, first_line: int = 1
    ) -> None:
        self._source, self._dialect, self._quotes = source, dialect, quotes
        self.next_line = first_line
        self.empty_lines: list[int] = []
        self._row_start, self._last_line = first_line, ""

    def rows(self, lines: Iterable[str], last_line: float = float("inf")) -> Iterator[Row]:
        """Yield the rows that start by the `last_line`. A quoted cell may run on past it."""
        try:
            for cells in self._dialect.reader(self._counted(lines)):
                if self.next_line > self._row_start + 1:
                    self._refuse_hidden_rows(cells)
                if any(map(str.strip, cells)):
                    yield Row(self._row_start, cells)
                elif len(cells) > 1 or self._last_line == '""':
                    self.empty_lines.append(self._row_start)
                self._row_start = self.next_line
                if self.next_line > last_line:
                    return
        except csv.Error as error:
            remedy = _ABOUT_BACKSLASHES if '\\"' in self._last_line else _ABOUT_QUOTES
            raise InputError(
                f"{self._source}, line {self._row_start}: cannot read this row ({error}). {remedy}"
            ) from None

    def _counted(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self.next_line += 1
            self._last_line = line
            yield line
        # Only a quoted cell that is still open asks for more within a row.
        if self.next_line > self._row_start:
            raise csv.Error("a quote is never closed")

    def _refuse_hidden_rows(self, cells: list[str]) -> None:
        if self._quotes.hides_rows(cells):
            n_lines = self.next_line - 1 - self._row_start
            raise InputError(
                f"{self._source}, line {self._row_start}: a quote here takes in the next "
                f"{'row' if n_lines == 1 else f'{n_lines:,} rows'}, up to a quote on line "
                f"{self.next_line - 1}. {_ABOUT_QUOTES} If those lines are really one text, save "
                "the table as JSON or Parquet."
            )


@dataclass(frozen=True)
class Layout:
    """A file's dialect and its columns' names.

    `first_line` is that of the header, if there is one, and `empty_lines` are those of any empty
    rows between that and the `first_data_line`. In a file that `is_of_tags`, which is one column
    of them, an empty row is a row with no tags.
    """

    dialect: Dialect
    names: list[str]
    has_header: bool
    first_line: int
    first_data_line: int
    empty_lines: list[int]
    is_of_tags: bool = False


@dataclass(frozen=True)
class _Body:
    """A file's lines with the first few blanked, to be passed over any number of times."""

    lines: Iterable[str]
    n_blanked: int

    def __iter__(self) -> Iterator[str]:
        return chain(repeat("", self.n_blanked), islice(self.lines, self.n_blanked, None))


def all_rows(source: Source, lines: Iterable[str]) -> Iterator[Row]:
    """Yield every row that holds something, whatever its width."""
    body, declared = _without_declaration(lines)
    dialect = Dialect(declared or _find_separator(body))
    return RowReader(source, dialect, dialect.quote_check(body)).rows(body)


def find_layout(source: Source, lines: Iterable[str], reading: Reading) -> Layout:
    """Find the dialect and the header, below any title. `lines` are read several times."""
    body, declared = _without_declaration(lines)
    declared = declared or source.separator
    if reading.text:
        body, dialect = _prose_dialect(source, body, declared, reading)
    else:
        dialect = Dialect(declared or _find_separator(body))
        if not declared and (layout := _as_column_of_tags(source, body, dialect, reading)):
            return layout
    reader = RowReader(source, dialect, dialect.quote_check(body))
    sample = list(islice(reader.rows(body), SAMPLE_ROWS))
    if not sample:
        raise NoRowsError(f"{source}: it has no rows. Is the file complete?")
    if dialect.is_prose:
        _name_the_row_names(sample, body, dialect.separator)
        width = len(sample[0].cells)
    else:
        width, _ = usual_width([row.cells for row in sample])
        sample = _without_title(source, sample, width)
        _name_the_row_names(sample, body, dialect.separator)
        last_cells = [cell for row in sample for cell in row.cells[width - 1 :]]
        if len(sample[0].cells) == width - 1 and not any(map(str.strip, last_cells)):
            width -= 1  # Each row but the header ends with a separator.
    sample = list(of_one_width(source, sample, width))

    names, has_header = header_names(source, sample, reading)
    if has_header and len(sample) == 1:
        raise NoRowsError(f"{source}: it has no rows under its header. Is it complete?")
    first_line, first_data_line = sample[0].line, sample[int(has_header)].line
    empty_lines = [line for line in reader.empty_lines if first_line < line < first_data_line]
    return Layout(dialect, names, has_header, first_line, first_data_line, empty_lines)


def usual_width(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Return the commonest width, or the widest of those, and how many rows have it."""
    counts = Counter(map(len, rows))
    width = max(counts, key=lambda width: (counts[width], width), default=0)
    return width, counts[width]


def of_one_width(source: Source, rows: Iterable[Row], width: int) -> Iterator[Row]:
    """Yield the rows without any empty cells past the width, and refuse any other width."""
    for row in rows:
        if len(row.cells) != width:
            if len(row.cells) < width or any(map(str.strip, row.cells[width:])):
                raise wrong_width(source, row.line, len(row.cells), width)
            del row.cells[width:]
        yield row


def wrong_width(source: object, line: int, found: int, expected: int) -> InputError:
    """Describe a row that has too few or too many cells."""
    return InputError(
        f"{source}, line {line}: the row has {found} values, and the others have {expected}. Is "
        "the file complete? Quote a value that holds the separator, and remove any stray quote."
    )


def _without_declaration(lines: Iterable[str]) -> tuple[_Body, str]:
    """Return the lines, and the separator if the first declares it, as Excel's `sep=;` does."""
    declared = re.fullmatch(r'"?sep=(.)"?', next(iter(lines)), re.IGNORECASE)
    return (_Body(lines, 1), declared[1]) if declared else (_Body(lines, 0), "")


def _find_separator(lines: Iterable[str]) -> str:
    """Return the separator that gives the most rows one width. Spaces are the last resort."""
    sample = list(islice(filter(str.strip, lines), SAMPLE_ROWS))

    def n_agreeing(separator: str) -> int:
        if not any(separator in line for line in sample):
            return 0
        try:
            width, count = usual_width(list(Dialect(separator).reader(sample)))
        except csv.Error:
            return 0
        return count if width > 1 else 0

    counts = {separator: n_agreeing(separator) for separator in SEPARATORS}
    best = max(SEPARATORS, key=counts.__getitem__)
    return " " if not counts[best] and n_agreeing(" ") else best


def _as_column_of_tags(
    source: Source, body: _Body, dialect: Dialect, reading: Reading
) -> Layout | None:
    """Tell one name above cells such as `a;b`, which would pass for a title above a table."""
    if reading.header is False or (reading.labels is not None and reading.tag_column is None):
        return None
    numbered = ((number, line) for number, line in enumerate(body, start=1) if line.strip())
    sample = list(islice(numbered, SAMPLE_ROWS))
    tag_column = bare(reading.tag_column or "")
    named = [at for at, (_, line) in enumerate(sample) if bare(line) == tag_column]
    n_titles = named[0] if len(named) == 1 else 0
    if len(sample) < n_titles + 2 or any(mark in sample[n_titles][1] for mark in SEPARATORS):
        return None
    (first_line, first), *others = sample[n_titles:]
    name = clean_name(first)
    below = [next(dialect.reader([line])) for _, line in others]
    # A table's header may have that name too, under a title or above a row that is cut short.
    all_cells = (next(dialect.reader([line])) for _, line in sample)
    if tag_column and any(tag_column in map(bare, cells) for cells in all_cells if len(cells) > 1):
        return None
    if tag_column != bare(name):
        is_one_name = _is_word(name) and len(next(dialect.reader([first]))) == 1
        if not is_one_name or not _are_tags(below):
            return None
    if n_titles:
        source.notes.append(title_skipped(source.file_name, f"line {first_line}"))
    dialect = Dialect(_NO_SEPARATOR)
    return Layout(dialect, [name], True, first_line, first_line + 1, [], is_of_tags=True)


def _are_tags(rows: list[list[str]]) -> bool:
    """Return whether rows are no table: their widths vary, or the first one's words come again."""
    if all(len(cells) == 1 for cells in rows):
        return all(_is_word(cells[0]) or not cells[0] for cells in rows)
    # The first may be more lines of a title.
    first, *others = dropwhile(lambda cells: len(cells) == 1, rows)
    _, n_usual = usual_width(others)
    # A table that is cut short has one row of another width.
    if len(others) - n_usual > 1:
        return True
    later = set(chain.from_iterable(others))
    return not later.isdisjoint(first) and not any(map(is_number, later))


def _without_title(source: Source, sample: list[Row], width: int) -> list[Row]:
    start = 0
    while start < len(sample) - 1 and _is_title(sample[start].cells, width):
        start += 1
    if start:
        source.notes.append(title_skipped(source.file_name, f"line {sample[start].line}"))
    return sample[start:]


def _is_title(cells: list[str], width: int) -> bool:
    """Return whether a row starts with text, and fills few of the table's columns."""
    filled = [cell for cell in cells if cell.strip()]
    # pandas heads a Series and its index with a blank and a name.
    if is_number(filled[0]) or (len(cells) == width == 2 and not cells[0]):
        return False
    return len(filled) == 1 < width or (len(cells) < width and 2 * len(filled) <= width)


def _name_the_row_names(sample: Sequence[Row], body: Iterable[str], separator: str) -> None:
    """Add the blank name that R's `write.table` leaves out of the header, above the row names."""
    header, *below = sample
    if {len(row.cells) for row in below} != {len(header.cells) + 1}:
        return
    names = [row.cells[0] for row in below]
    if not len(set(names)) == len(names) > 1 or not any(row.cells[-1] for row in below):
        return
    lines = ["", *islice(body, sample[-1].line)]  # so that they count from 1
    are_counted = names == [str(number + 1) for number in range(len(names))]
    if all(lines[row.line].startswith('"') for row in sample):
        # R quotes no number, so a file that quotes every cell has just lost a name.
        has_bare_cells = all(lines[row.line].count('"') < 2 * len(row.cells) for row in below)
        is_from_r = are_counted or has_bare_cells
    else:
        is_from_r = are_counted and separator in " \t"
    if is_from_r:
        header.cells.insert(0, "")


def _prose_dialect(
    source: Source, body: _Body, declared: str, reading: Reading
) -> tuple[_Body, Dialect]:
    """Find the header by the names that the user gave, and the dialect by the header."""
    given = [*reading.text, reading.group, reading.time, reading.tag_column]
    # A number may be a column's position, and so in no header.
    names = [name for name in given if name and not name.isdecimal()]
    separator, n_above = _find_header(body, names, declared or SEPARATORS)
    if any(map(str.strip, islice(body, n_above))):
        source.notes.append(title_skipped(source.file_name, f"line {n_above + 1}"))
    body = replace(body, n_blanked=max(body.n_blanked, n_above))
    separator = separator or declared or ("\t" if _is_tabbed(body) else _find_separator(body))
    first = next(filter(str.strip, body), "")
    is_padded = first.count(f"{separator} ") == first.count(separator) > 0
    has_quoting = not (separator == "\t" and _has_bare_quotes(body))
    return body, Dialect(separator, separator == " " or is_padded, has_quoting, is_prose=True)


def _find_header(lines: Iterable[str], names: Collection[str], separators: str) -> tuple[str, int]:
    """Return the separator of the line that has these names, and the number of lines above it."""
    wanted = {clean_name(name).casefold() for name in names}
    if not wanted:
        return "", 0
    for n_above, line in enumerate(islice(lines, SAMPLE_ROWS)):
        for separator in (_NO_SEPARATOR, *separators):
            with suppress(csv.Error):
                cells = next(Dialect(separator).reader([line]))
                if wanted <= {clean_name(cell).casefold() for cell in cells}:
                    return separator, n_above
    return "", 0


def _is_tabbed(lines: Iterable[str]) -> bool:
    """Return whether every line is a whole row of a TSV file."""
    counts = {line.count("\t") for line in lines if line.strip()}
    return len(counts) == 1 and counts != {0}


def _has_bare_quotes(lines: Iterable[str]) -> bool:
    """Return whether a TSV file quotes nothing, as many do, so that a quote is part of a text."""
    for line in lines:
        if '"' in line:
            cells = [cell for cell in line.split("\t") if '"' in cell]
            if not all(map(_QUOTED.fullmatch, cells)):
                return _is_tabbed(lines)
    return False


# The header


def header_names(source: Source, sample: Sequence[Row], reading: Reading) -> tuple[list[str], bool]:
    """Return the columns' names, which are 1, 2, … with no header, and whether there is one."""
    first = sample[0]
    has_header = _told_by_options(first.cells, reading)
    if has_header is None:
        has_header = _told_by_cells(source, sample)
    if not has_header:
        return [str(position + 1) for position in range(len(first.cells))], False
    names = [clean_name(cell) for cell in first.cells]
    repeated = first_repeated(names)
    if repeated:
        # A line that has a name which the user gave is no data.
        named = {bare(name) for name in (*reading.text, *reading.drop, reading.tag_column) if name}
        is_header = reading.header or not named.isdisjoint(map(bare, names))
        as_data = "" if is_header else f", or give {option('header', False)} if this line is data"
        raise InputError(
            f"{source}, {source.line(first.line)}: two columns are named '{repeated}'. Rename "
            f"one{as_data}."
        )
    return names, True


def _told_by_options(first: Sequence[str], reading: Reading) -> bool | None:
    """Tell a header by the names that the user gave, since any row of prose looks like one."""
    if reading.header is not None:
        return reading.header
    if not all(name.isdecimal() for name in reading.text):
        return True
    if not set(reading.text) <= set(first):
        return False
    roles = (*reading.drop, reading.group, reading.time, reading.id, reading.tag_column)
    named = {bare(name) for name in roles if name}
    if any(bare(cell) in named and not is_number(cell) for cell in first):
        return True
    return None


def _told_by_cells(source: Source, sample: Sequence[Row]) -> bool:
    """Tell a header by its words above columns of values, or by its counting the columns."""
    first, *below = sample
    # pandas and R leave the cell above the rows' names empty, and those all differ.
    row_names = {row.cells[0].strip() for row in below} - {""}
    has_row_names = not first.cells[0].strip() and len(row_names) == len(below) > 0
    named = first.cells[int(has_row_names) :]
    if named and all(_is_word(cell.strip()) for cell in named):
        return True
    above_values = []
    values = set(filter(_is_value, set().union(*(row.cells for row in below))))
    for cell, *column in zip(*(row.cells for row in sample), strict=True):
        if 2 * sum(map(values.__contains__, column)) > len(below):
            above_values.append(cell.strip())
    numbers = [cell for cell in above_values if is_number(cell)]
    words = list(filter(_is_word, above_values))
    if not numbers:
        # A lone y, n, t or f above values is likelier a column's name than a yes or a no.
        return bool(words) or not above_values or any(len(cell) == 1 for cell in above_values)
    # pandas names an array's columns 0, 1, 2…, and leaves the cell above its index empty.
    has_index = not first.cells[0] and [row.cells[0] for row in below[:3]] == ["0", "1", "2"]
    is_from_pandas = has_index and numbers[0] == "0"
    if _are_consecutive(numbers) and (words or len(numbers) > 3 or is_from_pandas):
        return True
    if not words:
        return False
    raise InputError(
        f"{source}, {source.line(first.line)}: it has both '{words[0]}' and {numbers[0]} above "
        f"columns of numbers. If it names the columns, give {option('header', True)}; else mend "
        "the value."
    )


def _is_value(cell: str) -> bool:
    return is_number(cell) or cell.strip().lower() in TRUTH


def _is_word(cell: str) -> bool:
    return not _is_value(cell) and cell.lower() not in MISSING


def _are_consecutive(numbers: Sequence[str]) -> bool:
    if not all(number.isdecimal() and len(number) < 9 for number in numbers):
        return False
    return {int(later) - int(earlier) for earlier, later in pairwise(numbers)} == {1}

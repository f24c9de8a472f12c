"""The rows of a CSV or TSV file, as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import MAX_FILE_BYTES
from mlbench.data.readers.tables.streams import TextStream, in_parts, read_text

# Of those that fit equally well, the first wins: a comma may be a decimal mark.
_DELIMITERS = "\t;|,"
# A file of one column has no separator, and this stands in for it.
_NO_DELIMITER = "\x1f"
_SAMPLE_ROWS = 60
_QUOTED = re.compile(r'"[^"]*(""[^"]*)*"')
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")

# A line number, and the cells that start there.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class DelimitedRows:
    """The rows of a file, which begin with any header. `sample` is the start of `all`.

    `empty_lines` gathers the lines of nothing but separators, as `all` passes over them.
    `lines` are the file's, after the `skipped` ones, unless it is being streamed. `dialect` is how
    the csv module reads them, if not as usual.
    """

    delimiter: str
    sample: list[Row]
    all: Iterator[Row]
    empty_lines: list[int]
    lines: Sequence[str]
    dialect: Mapping[str, Any]
    skipped: int = 0


@dataclass
class _Lines:
    """A file's lines, to be passed over any number of times. The first few may be `blanked`."""

    every: list[str] | TextStream
    blanked: int = 0

    def __iter__(self) -> Iterator[str]:
        return chain(repeat("", self.blanked), islice(self.every, self.blanked, None))

    @property
    def held(self) -> Sequence[str]:
        return self.every if isinstance(self.every, list) else ()


def parse_rows(source: Source) -> tuple[str, Iterator[Row], list[int]]:
    """Return the delimiter, the rows that hold something, and the list of empty lines."""
    lines, declared = _lines(source)
    delimiter = declared or _find_delimiter(lines)
    empty_lines: list[int] = []
    return delimiter, _parse(source, lines, delimiter, empty_lines), empty_lines


def read_prose_rows(
    source: Source, names: Collection[str], stream: TextStream | None = None
) -> DelimitedRows:
    """Read a table with free text, whose separators and quotes say little of its layout.

    The header is the first line that has all these names, if any has.
    """
    lines, declared = _lines(source, stream)
    delimiter, header = _find_header(lines, names, declared or _DELIMITERS)
    if any(map(str.strip, islice(lines, header))):
        source.note(f"the text above line {header + 1} was taken for a title.")
    lines.blanked = max(lines.blanked, header)
    delimiter = delimiter or declared or ("\t" if _is_tabbed(lines) else _find_delimiter(lines))
    first = next(filter(str.strip, lines), "")
    dialect = {
        "skipinitialspace": delimiter == " "
        or first.count(f"{delimiter} ") == first.count(delimiter) > 0,
        "quoting": csv.QUOTE_NONE if delimiter == "\t" and _has_bare_quotes(lines) else 0,
        "strict": True,
    }
    csv.field_size_limit(MAX_FILE_BYTES - 1)
    empty_lines: list[int] = []
    rows = _parse(source, lines, delimiter, empty_lines, **dialect)
    sample = _sample(source, rows)
    _name_row_names(sample, lines, delimiter)
    width = len(sample[0][1])
    sample = list(of_one_width(source, iter(sample), width))
    every = chain(sample, of_one_width(source, rows, width))
    return DelimitedRows(delimiter, sample, every, empty_lines, lines.held, dialect)


def read_rows(source: Source, stream: TextStream | None = None) -> DelimitedRows:
    """Find the delimiter, and pass over blank lines and any title. All rows have one width."""
    lines, declared = _lines(source, stream)
    delimiter, empty_lines = declared or _find_delimiter(lines), list[int]()
    rows = _parse(source, lines, delimiter, empty_lines)
    sample = _sample(source, rows)
    width = usual_width([cells for _, cells in sample])[0]
    titles = 0
    while titles < len(sample) - 1 and _is_title(sample[titles][1], width):
        titles += 1
    if titles:
        source.note(f"the text above line {sample[titles][0]} was taken for a title.")
    sample = sample[titles:]
    _name_row_names(sample, lines, delimiter)
    last = (cell for _, cells in sample for cell in cells[width - 1 :])
    if len(sample[0][1]) == width - 1 and not any(map(str.strip, last)):
        width -= 1  # Each row but the header ends with a separator.
    sample = list(of_one_width(source, iter(sample), width))
    every = chain(sample, of_one_width(source, rows, width))
    return DelimitedRows(delimiter, sample, every, empty_lines, lines.held, {})


def row_parts(rows: DelimitedRows, stream: TextStream) -> Iterator[tuple[DelimitedRows, list[Row]]]:
    """Cut the streamed rows that are left into parts, each with its own lines and empty lines."""
    lines, skipped = iter(stream), 0
    for part in in_parts(rows.all, lambda row: sum(map(len, row[1])) + 4 * len(row[1])):
        last = part[-1][0]
        own = list(islice(lines, last - skipped))
        empty = [line for line in rows.empty_lines if line < last]
        del rows.empty_lines[: len(empty)]
        sample = part[:_SAMPLE_ROWS]
        yield (
            DelimitedRows(rows.delimiter, sample, iter(part), empty, own, rows.dialect, skipped),
            part,
        )
        skipped = last


def is_number(cell: str) -> bool:
    """Return whether a cell is a plain number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def clean_name(cell: str) -> str:
    """Return a cell without the spaces and the quotes around it."""
    name = cell.strip()
    return name[1:-1].strip() if len(name) > 1 and name[0] == name[-1] in "'\"" else name


def _lines(source: Source, stream: TextStream | None = None) -> tuple[_Lines, str]:
    """Return the lines, and the delimiter if the first declares it, as Excel's may."""
    lines = _Lines(stream or read_text(source).split("\n"))
    if declared := re.fullmatch(r'"?sep=(.)"?', next(iter(lines)), re.IGNORECASE):
        lines.blanked = 1
    return lines, declared[1] if declared else ""


def _sample(source: Source, rows: Iterator[Row]) -> list[Row]:
    if sample := list(islice(rows, _SAMPLE_ROWS)):
        return sample
    raise InputError(f"{source}: it has no rows. Is the file complete?")


def _name_row_names(sample: Sequence[Row], every: Iterable[str], delimiter: str) -> None:
    """Add the blank name that R's `write.table` leaves out of the header, above the row names."""
    (_, header), *below = sample
    names = [cells[0] for _, cells in below]
    is_short = {len(cells) for _, cells in below} == {len(header) + 1}
    if not (is_short and len(set(names)) == len(names) > 1 and any(row[-1] for _, row in below)):
        return
    lines = list(islice(every, sample[-1][0]))
    is_counted = names == [str(at + 1) for at in range(len(names))]
    is_quoted = all(lines[line - 1].startswith('"') for line, _ in sample)
    # R quotes no number, so a file that quotes every cell has just lost a name.
    has_bare = all(lines[line - 1].count('"') < 2 * len(cells) for line, cells in below)
    if (is_quoted and (is_counted or has_bare)) or (is_counted and delimiter in " \t"):
        header.insert(0, "")


def _find_header(lines: Iterable[str], names: Collection[str], delimiters: str) -> tuple[str, int]:
    """Return the delimiter and the place of the line that has these names, or else "" and 0."""
    wanted = {clean_name(name).casefold() for name in names}
    for at, line in enumerate(islice(lines, _SAMPLE_ROWS) if wanted else ()):
        for delimiter in (_NO_DELIMITER, *delimiters):
            with suppress(csv.Error):
                cells = next(_reader(iter([line]), delimiter))
                if wanted <= {clean_name(cell).casefold() for cell in cells}:
                    return delimiter, at
    return "", 0


def _is_tabbed(lines: Iterable[str]) -> bool:
    """Return whether every line is a whole row of a TSV file."""
    tabs = {line.count("\t") for line in lines if line.strip()}
    return len(tabs) == 1 and tabs != {0}


def _has_bare_quotes(lines: Iterable[str]) -> bool:
    """Many TSV files quote nothing, and then a quote is part of the text."""
    cells = (cell for line in lines if '"' in line for cell in line.split("\t") if '"' in cell)
    return _is_tabbed(lines) and not all(map(_QUOTED.fullmatch, cells))


def _reader(lines: Iterator[str], delimiter: str, **dialect: Any) -> Iterator[list[str]]:
    ended = (f"{line.strip() if delimiter == ' ' else line}\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, **{"skipinitialspace": True, **dialect})


def _parse(
    source: Source, lines: Iterable[str], delimiter: str, empty_lines: list[int], **dialect: Any
) -> Iterator[Row]:
    consumed, start, line = 0, 1, ""

    def counting() -> Iterator[str]:
        nonlocal consumed, line
        for line in lines:
            consumed += 1
            yield line
        # Only a quoted cell that is still open asks for more within a row.
        if consumed >= start:
            raise csv.Error("a quote is never closed")

    try:
        for cells in _reader(counting(), delimiter, **dialect):
            # Prose has separators in any number, so strict quoting guards it instead.
            if consumed > start and not dialect and (swallowed := _swallowed_row(cells, delimiter)):
                raise csv.Error(f"a quote here takes in the next row, {swallowed[:30]!r}")
            if any(map(str.strip, cells)):
                yield start, cells
            elif len(cells) > 1 or line == '""':
                empty_lines.append(start)
            start = consumed + 1
    except csv.Error as error:
        raise InputError(
            f"{source}, line {start}: cannot read this row ({error}). Check its quotes."
        ) from None


def _swallowed_row(cells: list[str], delimiter: str) -> str | None:
    """Find a cell of several lines whose first and last together have just a row's separators."""
    for cell in cells:
        first, *others = cell.split("\n")
        if others and (first + others[-1]).count(delimiter) == len(cells) - 1 > 0:
            return others[0] or delimiter
    return None


def _find_delimiter(lines: Iterable[str]) -> str:
    sample = list(islice(filter(str.strip, lines), _SAMPLE_ROWS))

    def fit(delimiter: str) -> int:
        with suppress(csv.Error):
            width, agreeing = usual_width(list(_reader(iter(sample), delimiter)))
            return agreeing if width > 1 else 0
        return 0

    best = max(_DELIMITERS, key=fit)
    return " " if not fit(best) and fit(" ") else best


def usual_width(rows: Sequence[list[str]]) -> tuple[int, int]:
    """Return the commonest width, or the widest of those, and how many rows have it."""
    counts = Counter(map(len, rows))
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def _is_title(cells: list[str], width: int) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    if is_number(filled[0]):
        return False
    return len(filled) == 1 < width or (len(cells) < width and 2 * len(filled) <= width)


def of_one_width(source: Source, rows: Iterator[Row], width: int) -> Iterator[Row]:
    """Yield the rows without any empty cells past the width, and refuse any other width."""
    for line, cells in rows:
        if len(cells) != width:
            if len(cells) < width or any(map(str.strip, cells[width:])):
                raise InputError(
                    f"{source}, line {line}: the row has {len(cells)} values, and the others "
                    f"have {width}. Is the file complete? Quote a value that holds the separator."
                )
            del cells[width:]
        yield line, cells

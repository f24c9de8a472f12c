"""The rows of a CSV or TSV file, as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from mlbench.errors import InputError
from mlbench.io.sources import Source

# Of those that fit equally well, the first wins: a comma may be a decimal mark.
_DELIMITERS = "\t;|,"
_SAMPLE_ROWS = 60
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")

# A line number, and the cells that start there.
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class DelimitedRows:
    """The rows of a file, which begin with any header. `sample` is the start of `all`.

    `empty_lines` gathers the lines of nothing but separators, as `all` passes over them.
    """

    delimiter: str
    sample: list[Row]
    all: Iterator[Row]
    empty_lines: list[int]


def parse_rows(source: Source) -> tuple[str, Iterator[Row], list[int]]:
    """Return the delimiter, the rows that hold something, and the list of empty lines."""
    lines = source.text().split("\n")
    if declared := re.fullmatch(r'"?sep=(.)"?', lines[0], re.IGNORECASE):
        lines[0] = ""
    delimiter = declared[1] if declared else _find_delimiter(lines)
    empty_lines: list[int] = []
    return delimiter, _parse(source, lines, delimiter, empty_lines), empty_lines


def read_rows(source: Source) -> DelimitedRows:
    """Find the delimiter, and pass over blank lines and any title. All rows have one width."""
    delimiter, rows, empty_lines = parse_rows(source)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{source}: it has no rows. Is the file complete?")
    width = usual_width([cells for _, cells in sample])[0]
    titles = 0
    while titles < len(sample) - 1 and _is_title(sample[titles][1], width):
        titles += 1
    if titles:
        source.note(f"the text above line {sample[titles][0]} was taken for a title.")
    sample = list(of_one_width(source, iter(sample[titles:]), width))
    return DelimitedRows(
        delimiter, sample, chain(sample, of_one_width(source, rows, width)), empty_lines
    )


def is_number(cell: str) -> bool:
    """Return whether a cell is a plain number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def clean_name(cell: str) -> str:
    """Return a cell without the spaces and the quotes around it."""
    name = cell.strip()
    return name[1:-1].strip() if len(name) > 1 and name[0] == name[-1] in "'\"" else name


def _reader(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    ended = (f"{line.strip() if delimiter == ' ' else line}\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True)


def _parse(
    source: Source, lines: Sequence[str], delimiter: str, empty_lines: list[int]
) -> Iterator[Row]:
    consumed, start = 0, 1

    def counting() -> Iterator[str]:
        nonlocal consumed
        for line in lines:
            consumed += 1
            yield line
        # Only a quoted cell that is still open asks for more within a row.
        if consumed >= start:
            raise csv.Error("a quote is never closed")

    try:
        for cells in _reader(counting(), delimiter):
            if consumed > start and (swallowed := _swallowed_row(cells, delimiter)):
                raise csv.Error(f"a quote here takes in the next row, {swallowed[:30]!r}")
            if any(map(str.strip, cells)):
                yield start, cells
            elif len(cells) > 1:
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


def _find_delimiter(lines: Sequence[str]) -> str:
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

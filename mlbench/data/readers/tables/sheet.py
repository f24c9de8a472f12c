"""A CSV or TSV file's cells, sorted into plain numbers and text."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import option
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, find_column, first_repeated, name_finder
from mlbench.data.readers.tables.delimited import (
    DelimitedRows,
    Row,
    clean_name,
    is_number,
    read_prose_rows,
    read_rows,
    row_parts,
)
from mlbench.data.readers.tables.encoding import MISSING, TRUE_BY_FALSE
from mlbench.data.readers.tables.plain_rows import parse_lines, plain_lines
from mlbench.data.readers.tables.streams import TextStream

TRUTH = dict.fromkeys(TRUE_BY_FALSE, 0.0) | dict.fromkeys(TRUE_BY_FALSE.values(), 1.0)

_BLOCK_CELLS = 2**19
_WITH_POINT = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|inf(inity)?)", re.I | re.A)
_WHOLE = re.compile(r"[+-]?(\d+([eE][+-]?\d+)?|inf(inity)?)", re.I | re.A)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


class _Block(NamedTuple):
    """Some rows: their numbers so far, and the cells of the columns that are still text."""

    lines: list[int]
    numbers: Array
    columns: Sequence[int]
    cells: Array


@dataclass
class Sheet:
    """A table's cells, before its columns are typed.

    `numbers` and `texts` are rows × columns, as CSC. The latter holds places in `vocabulary`,
    whose place 0 stands for a number. A DataFrame's `delimiter` is empty.
    """

    source: Source
    delimiter: str
    names: list[str]
    first_line: int
    has_header: bool
    empty_lines: list[int]
    line_numbers: list[int] = field(default_factory=list)
    numbers: Matrix = None
    texts: Matrix = None
    vocabulary: list[str] = field(default_factory=list)
    tags: list[Any] = field(default_factory=list)
    # The rows' names, where a file keeps them apart from its columns.
    row_names: Sequence[Any] = ()
    # The columns that a DataFrame declares as categories.
    categorical: set[int] = field(default_factory=set)
    # It gives a column's cells exactly as they were written, with None for a missing one.
    spellings: Callable[[int], Sequence[str | None]] | None = None
    # It gives a column of free text, or of groups, in which a missing cell is empty.
    written: Callable[[int], Sequence[str]] = field(default=lambda _: ())
    # Why a DataFrame's column can be neither numbers nor categories, by its position.
    problems: dict[int, str] = field(default_factory=dict)
    # The options that the caller takes, and so that a message may suggest.
    options: tuple[str, ...] = ("drop", "decimal", "dates", "text", "time")
    # The first number that was read with a point, and whether any point cannot group thousands.
    first_point: tuple[int, str] | None = None
    sure_of_point: bool = False
    # The first number whose comma cannot group thousands, once the columns are typed.
    first_comma: tuple[int, str] | None = None

    def follow(self, earlier: "Sheet") -> None:
        """Take on what an earlier part of the same file showed of its decimal mark."""
        self.first_point = earlier.first_point or self.first_point
        self.first_comma = earlier.first_comma
        self.sure_of_point |= earlier.sure_of_point

    def place(self, row: int) -> str:
        """Name the file and the line of a row, for a message."""
        return f"{self.source}, {self.source.line(self.line_numbers[row])}"

    def take(self, order: Sequence[int]) -> "Sheet":
        """Return a sheet of these columns, in this order."""
        new, spellings = {old: at for at, old in enumerate(order)}, self.spellings
        return replace(
            self,
            names=[self.names[at] for at in order],
            numbers=self.numbers[:, order],
            texts=self.texts[:, order],
            categorical={new[at] for at in self.categorical & new.keys()},
            spellings=None if spellings is None else lambda at: spellings(order[at]),
            written=lambda at: self.written(order[at]),
            problems={new[at]: problem for at, problem in self.problems.items() if at in new},
        )

    def column(self, index: int) -> tuple[Array, Array]:
        """Return a column's numbers and its places in the vocabulary, both dense."""
        numbers, texts = np.zeros(len(self.line_numbers)), np.zeros(len(self.line_numbers), int)
        for dense, stored in ((numbers, self.numbers), (texts, self.texts)):
            span = slice(*stored.indptr[index : index + 2])
            dense[stored.indices[span]] = stored.data[span]
        return numbers, texts

    def strings(self, index: int) -> list[str]:
        """Return a column's cells as text."""
        return [
            self.vocabulary[text] if text else f"{number:.15g}"
            for number, text in zip(*self.column(index), strict=True)
        ]


def could_group_thousands(number: str) -> bool:
    """Return whether the number's one mark could be a decimal mark or group thousands."""
    return _THOUSANDS.fullmatch(number) is not None


def read_sheet(source: Source, reading: Reading) -> Sheet:
    """Read a CSV or TSV file's header, if it has one, and its cells."""
    rows = _rows(source, reading)
    first_line, (names, has_header) = rows.sample[0][0], header_names(source, rows.sample, reading)
    if has_header:
        next(rows.all)
    sheet = Sheet(source, rows.delimiter, names, first_line, has_header, rows.empty_lines)
    taken = _read_cells(sheet, rows, int(has_header), reading)
    sheet.written = lambda at: taken.get(at) or _read_again(sheet, at, reading)
    return sheet


def read_sheets(source: Source, reading: Reading, _wanted: Sequence[str]) -> Iterator[Sheet]:
    """Read a CSV or TSV file of any length, a sheet of some rows at a time."""
    stream = TextStream(source)
    rows = _rows(source, reading, stream)
    first_line, (names, has_header) = rows.sample[0][0], header_names(source, rows.sample, reading)
    if has_header:
        next(rows.all)
        if len(rows.sample) == 1:
            raise _no_rows(source)
    for part, cells in row_parts(rows, stream):
        sheet = Sheet(source, rows.delimiter, list(names), first_line, has_header, part.empty_lines)
        _read_cells(sheet, part, 0, reading)
        sheet.written = partial(_column_of, cells)
        yield sheet


def _read_cells(
    sheet: Sheet, rows: DelimitedRows, first: int, reading: Reading
) -> dict[int, list[str]]:
    """Fill the sheet from the `first` row on, and return the columns that stay as written."""
    source, names = sheet.source, sheet.names
    taken: dict[int, list[str]] = {at: [] for at in written_columns(source, names, reading)}
    if lines := plain_lines(rows, first):
        blocks = _parsed_blocks(sheet, rows, lines, taken, reading.decimal)
    else:
        blocks = _blocks(rows.all, len(names))
    _fill(sheet, _taking(blocks, taken), reading.decimal)
    if reading.tag_column is not None:
        sheet.tags = list(map(str.strip, taken[find_column(source, names, reading.tag_column)]))
    return taken


def header_names(source: Source, sample: Sequence[Row], reading: Reading) -> tuple[list[str], bool]:
    """Return the columns' names, which are 1, 2, … with no header, and whether there is one."""
    first_line, first = sample[0]
    has_header = reading.header
    if has_header is None and reading.text:
        # Prose looks like a header, so the names that the user gave decide.
        if not all(map(str.isdecimal, reading.text)):
            has_header = True
        elif not set(reading.text) <= set(first):
            has_header = False
    named = {bare(name) for name in (*reading.drop, reading.group, reading.time) if name}
    if has_header is None and any(not is_number(c) and bare(c) in named for c in first):
        has_header = True
    if has_header is None:
        has_header = _has_header(source, sample)
    if has_header:
        names = list(map(clean_name, first))
        _require_distinct(source, first_line, names)
    else:
        names = [str(at + 1) for at in range(len(first))]
    return names, has_header


def written_columns(source: Source, names: Sequence[str], reading: Reading) -> set[int]:
    """Find the text, the groups and the tags, which stay as written even if they look numeric."""
    wanted = [*reading.text, *([] if reading.group is None else [reading.group])]
    found = {at for at in map(name_finder(names), wanted) if at is not None}
    if reading.tag_column is not None:
        found.add(find_column(source, names, reading.tag_column))
    return found


def _rows(source: Source, reading: Reading, stream: TextStream | None = None) -> DelimitedRows:
    if not reading.text:
        return read_rows(source, stream)
    names = [*reading.text, reading.group, reading.time, reading.tag_column]
    # A number may be a column's place, and so in no header.
    return read_prose_rows(source, [n for n in names if n and not n.isdecimal()], stream)


def _read_again(sheet: Sheet, column: int, reading: Reading) -> list[str]:
    rows = _rows(replace(sheet.source, notes=[]), reading).all
    return _column_of(islice(rows, int(sheet.has_header), None), column)


def _column_of(rows: Iterable[Row], column: int) -> list[str]:
    return [cells[column] for _, cells in rows]


def _no_rows(source: Source) -> InputError:
    return InputError(f"{source}: it has no rows under its header. Is it complete?")


def fill_sheet(sheet: Sheet, rows: Iterator[Row], width: int, decimal: str | None) -> None:
    """Sort the rows' cells into numbers and text."""
    _fill(sheet, _blocks(rows, width), decimal)


def _blocks(rows: Iterator[Row], width: int) -> Iterator[_Block]:
    while block := list(islice(rows, max(_BLOCK_CELLS // max(width, 1), 1))):
        flat = chain.from_iterable(cells for _, cells in block)
        cells = np.fromiter(flat, object, len(block) * width).reshape(len(block), width)
        yield _Block([line for line, _ in block], np.zeros(cells.shape), range(width), cells)


def _parsed_blocks(
    sheet: Sheet, rows: DelimitedRows, lines: list[int], taken: Collection[int], decimal: str | None
) -> Iterator[_Block]:
    """Have pandas read the numbers. Fractions stay text until their decimal mark is sure."""
    require_shape(sheet.source.label, len(lines), len(sheet.names), 0)
    starts = range(len(rows.sample), len(lines), _BLOCK_CELLS // len(sheet.names))
    for start, end in pairwise([0, *starts, len(lines)]):
        kinds = "iuf" if sheet.sure_of_point and decimal != "comma" else "iu"
        yield _Block(lines[start:end], *parse_lines(rows, lines[start:end], taken, kinds))


def _taking(blocks: Iterator[_Block], taken: dict[int, list[str]]) -> Iterator[_Block]:
    for block in blocks:
        for at, column in taken.items():
            place = block.columns.index(at)
            column += block.cells[:, place].tolist()
            block.cells[:, place] = "0"
        yield block


def _fill(sheet: Sheet, blocks: Iterator[_Block], decimal: str | None) -> None:
    """Find the numbers among the cells of text. A spelling is parsed once in a block of rows."""
    plain = _WHOLE if decimal == "comma" else _WITH_POINT
    places, numbers, texts = {"\n": 0}, [], []
    for lines, parsed, columns, cells in blocks:
        sheet.line_numbers += lines
        require_shape(sheet.source.label, len(sheet.line_numbers), parsed.shape[1], 0)
        codes, distinct = pd.factorize(cells.ravel())
        values, ids = np.zeros(len(distinct)), np.zeros(len(distinct), np.int32)
        for at, cell in enumerate(distinct):
            cell = cell.strip().replace("\N{MINUS SIGN}", "-")
            if not plain.fullmatch(cell):
                ids[at] = places.setdefault(clean_name(cell), len(places))
                continue
            values[at] = float(cell)
            if not sheet.sure_of_point and "." in cell:
                sheet.sure_of_point = not could_group_thousands(cell)
                if sheet.first_point is None:
                    sheet.first_point = lines[np.argmax(codes == at) // len(columns)], cell
        words, codes = np.zeros(parsed.shape, np.int32), codes.reshape(cells.shape)
        where = slice(None) if len(columns) == parsed.shape[1] else columns
        parsed[:, where], words[:, where] = values[codes], ids[codes]
        numbers.append(sparse.csr_matrix(parsed))
        texts.append(sparse.csr_matrix(words))
    if not numbers:
        raise _no_rows(sheet.source)
    sheet.numbers, sheet.texts = (sparse.vstack(each, "csr").tocsc() for each in (numbers, texts))
    sheet.vocabulary = list(places)


def _has_header(source: Source, sample: Sequence[Row]) -> bool:
    """Tell a header by its words above numbers, or by its counting the columns as pandas does."""
    (line, first), below = sample[0], [cells for _, cells in sample[1:]]

    def is_value(cell: str) -> bool:
        return is_number(cell) or cell.strip().lower() in TRUTH

    above_values = [
        cell.strip()
        for at, cell in enumerate(first)
        if 2 * sum(is_value(cells[at]) for cells in below) > len(below)
    ]
    numbers = [cell for cell in above_values if is_number(cell)]
    words = [each for each in above_values if not is_value(each) and each.lower() not in MISSING]
    if not numbers:
        return bool(words) or not above_values or any(len(each) == 1 for each in above_values)
    counting = all(map(str.isdecimal, numbers)) and all(len(each) < 9 for each in numbers)
    steps = {int(b) - int(a) for a, b in pairwise(numbers)} if counting else {0}
    # pandas leaves the cell above its index empty.
    has_index = not first[0] and numbers[0] == "0" and [c[0] for c in below[:3]] == ["0", "1", "2"]
    if steps == {1} and (words or len(numbers) > 3 or has_index):
        return True
    if not words:
        return False
    raise InputError(
        f"{source}, {source.line(line)}: it has both '{words[0]}' and {numbers[0]} above columns "
        f"of numbers. If it names the columns, give {option('header', True)}; else mend the value."
    )


def _require_distinct(source: Source, line: int, names: Sequence[str]) -> None:
    if name := first_repeated(names):
        raise InputError(
            f"{source}, {source.line(line)}: two columns are named '{name}'. Rename one, or give "
            f"{option('header', False)} if this line is data."
        )

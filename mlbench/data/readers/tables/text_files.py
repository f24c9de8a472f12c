"""Files with a text on each line: plain ones, and fastText's, whose lines have labels too."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source, plain_name
from mlbench._utils.wording import option
from mlbench.data.contents import Contents, assemble
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, clean_name
from mlbench.data.readers.tables.csv_layout import SEPARATORS
from mlbench.data.readers.tables.header import SAMPLE_ROWS
from mlbench.data.readers.tables.streams import TextStream, in_parts, read_text
from mlbench.data.readers.tables.table import Table
from mlbench.data.readers.tables.tags import tag_matrices

# As in `__label__billing __label__late where is my money`.
_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")

# A line's number, its text and its labels.
_Line = tuple[int, str, tuple[str, ...]]


def read_fasttext(sources: Sequence[Source], reading: Reading) -> Contents:
    """Read a file, and perhaps others alike. The text's column is `text`, unless it is named."""
    if len(reading.text) > 1:
        raise InputError(f"{sources[0]}: a fastText line has one text. Leave out {option('text')}.")
    # Its labels are a column of tags by any name, so that one flag can serve other files too.
    reading.changed(labels=None).refuse_all_but(sources[0], "this format (fasttext)", "text")
    name = reading.text[0] if reading.text else "text"
    texts, tags = [], []
    for source in sources:
        lines = list(_labelled_lines(source, read_text(source).split("\n")))
        table = _table(source, lines, name)
        texts.append(table.written(0))
        tags.append(table.column(1).tolist())
    matrices, label_names = tag_matrices(sources[0], tags)
    parts = [(np.zeros((Y.shape[0], 0)), Y) for Y in matrices]
    return assemble(sources, parts, label_names, texts={name: texts})


def read_fasttext_batches(source: Source, name: str) -> Iterator[Table]:
    """Read a fastText file of any length, some rows at a time. The text's column is `name`."""
    return _batches(source, _labelled_lines(source, TextStream(source)), name)


def read_plain_batches(source: Source, name: str) -> Iterator[Table]:
    """Read plain lines likewise. A blank one is an empty text, unless no text follows it."""

    def lines() -> Iterator[_Line]:
        last = 0
        for number, line in enumerate(TextStream(source), start=1):
            if line.strip():
                for blank in range(last + 1, number):
                    yield blank, "", ()
                yield number, line, ()
                last = number

    return _batches(source, lines(), name)


def is_plain_text(source: Source, name: str, header: bool | None) -> bool:
    """Return whether each line is a text, and the file is no table with a column of this name."""
    start = [line for line in source.head_text.splitlines() if line.strip()][:SAMPLE_ROWS]
    if header or (header is None and _names_the_column(start, name)):
        return False
    if plain_name(source.name).lower().endswith((".csv", ".tsv")):
        return False
    if header is None and _has_columns(start):
        raise InputError(
            f"{source}: it looks like a table, but has no column '{name}', which the model "
            f"needs. Name it so or, if each line is one text, give {option('header', False)}."
        )
    return True


def _labelled_lines(source: Source, lines: Iterable[str]) -> Iterator[_Line]:
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        pieces = _LABEL.split(line)
        text, labels = "".join(pieces[::2]).strip(), tuple(pieces[1::2])
        if "" in labels:
            raise InputError(f"{source}, line {number}: a __label__ has no name. Add or remove it.")
        yield number, text, labels


def _batches(source: Source, lines: Iterable[_Line], name: str) -> Iterator[Table]:
    for part in in_parts(lines, lambda line: len(line[1])):
        yield _table(source, part, name)


def _table(source: Source, lines: Sequence[_Line], name: str) -> Table:
    """Make a table of the texts and of their labels, whose column has no name."""
    cells = np.fromiter(chain.from_iterable(lines), object, 3 * len(lines)).reshape(-1, 3)
    numbers, texts, labels = cells.T
    frame = pd.DataFrame({name: pd.array(texts, "string[python]"), "": labels}, numbers.astype(int))
    return Table(source, frame, first_line=1)


def _names_the_column(lines: list[str], name: str) -> bool:
    """Look for a header. After the first line, a lone word is just a short text."""
    for number, line in enumerate(lines, start=1):
        cells = re.split(f"[{SEPARATORS}]", line)
        could_be_header = number == 1 or len(cells) > 1
        if could_be_header and any(bare(clean_name(cell)) == bare(name) for cell in cells):
            return True
    return False


def _has_columns(lines: list[str]) -> bool:
    """Tell a table from prose, which has a space after a comma where a header seldom has."""
    for separator in SEPARATORS:
        if len(lines) > 1 and re.search(rf"[{separator}]\S", lines[0]):
            rows = csv.reader((line[:100_000] for line in lines), delimiter=separator)
            try:
                if len(set(map(len, rows))) == 1:
                    return True
            except csv.Error:
                return False
    return False

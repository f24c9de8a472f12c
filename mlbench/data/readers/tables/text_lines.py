"""Plain text with a row on each line, for a model whose only column is text."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import repeat

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source, plain_name
from mlbench._utils.wording import option
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.delimited import clean_name
from mlbench.data.readers.tables.streams import TextStream

_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 60


def read_text_lines(source: Source, column: str, header: bool | None) -> Iterator[str] | None:
    """Return the lines, or None if the file is a table with the column in its header."""
    start = [line for line in source.head_text.splitlines() if line.strip()][:_SAMPLE_LINES]
    if header or (header is None and _names_the_column(start, column)):
        return None
    if plain_name(source.name).lower().endswith((".csv", ".tsv")):
        return None
    if header is None and _has_columns(start):
        raise InputError(
            f"{source}: it looks like a table, but has no column '{column}', which the model "
            f"needs. Name it so or, if each line is one text, give {option('header', False)}."
        )
    source.note("each of its lines was taken for one text.")
    return _up_to_the_last(TextStream(source))


def _up_to_the_last(lines: Iterable[str]) -> Iterator[str]:
    """A blank line keeps its place if a text follows, which would else lose its number."""
    blanks = 0
    for line in lines:
        if line.strip():
            yield from repeat("", blanks)
            yield line
        blanks = 0 if line.strip() else blanks + 1


def _names_the_column(lines: list[str], column: str) -> bool:
    """Later lines count only with a separator, since a lone word there is just a short text."""
    for at, line in enumerate(lines):
        cells = re.split(f"[{_SEPARATORS}]", line)
        if (at == 0 or len(cells) > 1) and bare(column) in (bare(clean_name(c)) for c in cells):
            return True
    return False


def _has_columns(lines: list[str]) -> bool:
    """Prose has a space after a comma, and a table's header seldom has."""
    for separator in _SEPARATORS:
        if len(lines) > 1 and re.search(f"[{separator}]\\S", lines[0]):
            rows = csv.reader((line[:100_000] for line in lines), delimiter=separator)
            try:
                if len(set(map(len, rows))) == 1:
                    return True
            except csv.Error:
                return False
    return False

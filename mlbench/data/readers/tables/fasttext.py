"""fastText's lines, such as `__label__billing __label__late where is my money`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.wording import option
from mlbench.data.dataset import Dataset
from mlbench.data.readers.assembly import assemble
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.streams import read_text
from mlbench.data.readers.tables.tags import tag_matrices

_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")


def read_fasttext(sources: Sequence[Source], reading: Reading) -> Dataset:
    """Read a file, and perhaps another of test rows. The text's column is `text`, unless named."""
    if len(reading.text) > 1:
        raise InputError(f"{sources[0]}: a fastText line has one text. Leave out {option('text')}.")
    # Its labels are a column of tags by any name, so one flag can serve other files too.
    replace(reading, labels=None).refuse_all_but(sources[0], "this format (fasttext)", "text")
    texts, tags = zip(*map(_read_file, sources), strict=True)
    matrices, names = tag_matrices(sources[0], tags)
    halves = [(np.zeros((Y.shape[0], 0)), Y) for Y in matrices]
    return assemble(sources, halves, names, texts={(*reading.text, "text")[0]: texts})


def _read_file(source: Source) -> tuple[list[str], list[list[str]]]:
    rows = list(read_lines(source, read_text(source).split("\n")))
    return [text for text, _ in rows], [tags for _, tags in rows]


def read_lines(source: Source, lines: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield the text and the labels of each line that is not blank."""
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        parts = _LABEL.split(line)
        if "" in parts[1::2]:
            raise InputError(f"{source}, line {number}: a __label__ has no name. Add or remove it.")
        yield "".join(parts[::2]).strip(), parts[1::2]

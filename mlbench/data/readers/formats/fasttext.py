"""fastText's files, which have a text and its labels on each line."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.contents import Contents, assemble
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.tags import tag_matrices

# As in `__label__billing __label__late where is my money`.
_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")


def read_fasttext(sources: Sequence[Source], reading: Reading) -> Contents:
    """Read a file, and perhaps others alike. The text's column is `text`, unless it is named."""
    if len(reading.text) > 1:
        raise InputError(f"{sources[0]}: a fastText line has one text. Leave out {option('text')}.")
    # Its labels are a column of tags by any name, so that one flag can serve other files too.
    reading.changed(labels=None).refuse_all_but(sources[0], "this format (fasttext)", "text")
    name = reading.text[0] if reading.text else "text"
    texts, tags = [], []
    for source in sources:
        rows = list(texts_and_labels(source, source.text().split("\n")))
        texts.append([text for text, _ in rows])
        tags.append([labels for _, labels in rows])
    matrices, label_names = tag_matrices(sources[0], tags)
    parts = [(np.zeros((Y.shape[0], 0)), Y) for Y in matrices]
    return assemble(sources, parts, label_names, texts={name: texts})


def texts_and_labels(source: Source, lines: Iterable[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield the text and the labels of each line that is not blank."""
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        pieces = _LABEL.split(line)
        text, labels = "".join(pieces[::2]).strip(), tuple(pieces[1::2])
        if "" in labels:
            raise InputError(f"{source}, line {number}: a __label__ has no name. Add or remove it.")
        yield text, labels

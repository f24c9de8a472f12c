"""fastText's files, which have a text and its labels on each line."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.contents import Contents, assemble
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.joined_tags import compound_tags, likeliest_joint
from mlbench.data.readers.tables.label_cells import is_dropped
from mlbench.data.readers.tables.tags import USUAL_SEPARATORS, tag_matrices

_PREFIX = "__label__"
# fastText parts words at these characters alone, so a label may hold a no-break space.
_SPACES = r" \n\r\t\v\f\0"
# As in `__label__billing __label__late where is my money`.
_LABEL = re.compile(rf"(?<![^{_SPACES}]){_PREFIX}([^{_SPACES}]*)[{_SPACES}]*")


def read_fasttext(sources: Sequence[Source], reading: Reading) -> Contents:
    """Read a file, and perhaps others alike. The text's column is `text`, unless it is named."""
    if len(reading.text) > 1:
        raise InputError(f"{sources[0]}: a fastText line has one text. Leave out {option('text')}.")
    # Its labels are a column of tags by any name, so that one flag can serve other files too.
    reading.changed(labels=None).refuse_all_but(
        sources[0], "this format (fasttext)", "text", "tag_separator", "drop_label"
    )
    name = reading.text[0] if reading.text else "text"
    texts, tags = [], []
    for source in sources:
        lines = source.text(keep_returns=ends_rows_at_line_feeds(source)).split("\n")
        rows = list(texts_and_labels(source, lines))
        texts.append([text for text, _ in rows])
        tags.append([labels for _, labels in rows])
        if reading.tag_separator is None:
            _refuse_joined_labels(source, lines, set(chain.from_iterable(tags[-1])), reading)
        else:
            tags[-1] = [_split(labels, reading) for labels in tags[-1]]
    matrices, label_names = tag_matrices(sources[0], tags)
    parts = [(np.zeros((Y.shape[0], 0)), Y) for Y in matrices]
    return assemble(sources, parts, label_names, texts={name: texts})


def ends_rows_at_line_feeds(source: Source) -> bool:
    """Return whether a carriage return is just a space, as it is unless no line has another end."""
    return "\n" in source.head_text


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


def _split(labels: Sequence[str], reading: Reading) -> tuple[str, ...]:
    """Read `__label__a,b` and `__label__a,__label__b` as two labels. A dropped one stays whole."""
    tags = []
    for label in labels:
        parts = [label] if is_dropped(label, reading) else label.split(reading.tag_separator)
        tags += [part.removeprefix(_PREFIX).strip() for part in parts]
    return tuple(filter(None, tags))


def _refuse_joined_labels(
    source: Source, lines: Sequence[str], labels: set[str], reading: Reading
) -> None:
    """Refuse labels that seem to be lists, each of which fastText would take for one class."""
    joint, joined = _joined_labels({label for label in labels if not is_dropped(label, reading)})
    for number, line in enumerate(lines if joined else (), start=1):
        if joined[0] in _LABEL.findall(line):
            remedy = (
                f"Give {option('tag-separator', joint, quote=True)} to split such labels, or "
                f"{option('tag-separator', ' ', quote=True)} to keep them whole."
            )
            # Splitting would leave the text within the last label.
            if re.search(rf"\s{_PREFIX}\S+\s(?!{_PREFIX})", joined[0]):
                remedy = "Only plain spaces part words, so put them in place of no-break spaces."
            raise InputError(
                f"{source}, line {number}: {_PREFIX}{joined[0][:40]} looks like several labels in "
                f"one. {remedy}"
            )


def _joined_labels(labels: set[str]) -> tuple[str, list[str]]:
    """Return a mark that seems to join labels, and those that have it; or no labels."""
    for mark in USUAL_SEPARATORS:
        marked = sorted(label for label in labels if mark in label)
        # A few names may have a comma of their own, as `Washington,_D.C.` has.
        if 4 * len(marked) >= len(labels) and len(marked) > 1:
            return mark, marked
        listing = [name for name in marked if name.endswith(mark) or mark + _PREFIX in name]
        joined = compound_tags(labels, mark) + listing if marked else []
        if joined:
            return mark, joined
    glued = sorted(label for label in labels if _PREFIX in label)
    if glued:
        return _PREFIX, glued
    joint, compounds = likeliest_joint(labels)
    return joint, compounds if 4 * len(compounds) >= len(labels) and len(compounds) > 1 else []

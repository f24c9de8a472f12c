"""Labels written as one column of tags."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from mlbench.arrays import Array
from mlbench.datasets.formats.columns import bare
from mlbench.errors import InputError
from mlbench.io.limits import require_shape
from mlbench.io.sources import Source
from mlbench.wording import option

_LIST = re.compile(r"\[(.*)\]|\{(.*)\}|\((['\"].*)\)", re.DOTALL)


def split_tags(
    source: Source,
    cells: Sequence[str | Sequence[str]],
    lines: Sequence[int],
    separator: str | None = None,
) -> list[list[str]]:
    """Return each row's tags. A cell of text is split, and one that is a list is taken whole."""
    texts = [cell if isinstance(cell, str) else "" for cell in cells]
    return [
        split if isinstance(cell, str) else list(filter(None, map(str.strip, cell)))
        for cell, split in zip(cells, _split_texts(source, texts, lines, separator), strict=True)
    ]


def _split_texts(
    source: Source, cells: Sequence[str], lines: Sequence[int], separator: str | None
) -> list[list[str]]:
    """Split at the one of , ; | that the column uses; if it uses none, at spaces."""
    inner = [each[each.lastindex or 0] if (each := _LIST.fullmatch(c)) else c for c in cells]
    for line, cell in zip(lines, cells, strict=True):
        if cell in ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "?"):
            raise InputError(
                f"{source}, {source.line(line)}: the tags are missing ({cell}). Leave the cell "
                "empty if there are none, or else remove the row."
            )
    used = {mark: at for mark in ",;|" for at, cell in enumerate(inner) if mark in cell}
    if len(used) > 1 and separator is None:
        first, second = list(used)[:2]
        raise InputError(
            f"{source}, {source.line(lines[used[second]])}: tags are separated by '{second}' "
            f"here, and by '{first}' on {source.line(lines[used[first]])}. Use one of them, "
            f"or name it with {option('tag-separator')}."
        )
    mark = separator or next(iter(used), None)
    if mark is None and any(len(cell.split()) > 1 for cell in inner):
        source.note("its tags were split at spaces, since no row has a comma, semicolon or bar.")
    return [[t for tag in cell.split(mark) if (t := tag.strip().strip("'\""))] for cell in inner]


def tag_matrices(
    source: Source, halves: Sequence[Sequence[Sequence[str]]]
) -> tuple[list[Array], list[str]]:
    """Return each half's rows × labels matrix, and the names in order. Case tells no tags apart."""
    counts = Counter(tag for rows in halves for row in rows for tag in row)
    names: dict[str, str] = {}
    merged = [tag for tag, _ in counts.most_common() if names.setdefault(bare(tag), tag) != tag]
    if merged:
        source.note(f"tags that differ only in case, such as '{merged[0]}', are one label.")
    order = sorted(names, key=lambda tag: (not tag.isdecimal(), len(tag) * tag.isdecimal(), tag))
    position = {tag: at for at, tag in enumerate(order)}
    column = {tag: position[bare(tag)] for tag in counts}
    require_shape(source.label, sum(map(len, halves)), 0, len(order))
    matrices = [np.zeros((len(rows), len(order)), dtype=bool) for rows in halves]
    for Y, rows in zip(matrices, halves, strict=True):
        owners = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        Y[owners, [column[tag] for row in rows for tag in row]] = True
    return matrices, [names[tag] for tag in order]

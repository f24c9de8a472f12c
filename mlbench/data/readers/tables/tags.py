"""Labels written as one column of tags."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from mlbench._utils.arrays import Matrix, sparse_labels, with_unknown
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import counted, option
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.tag_cells import (
    are_bits,
    as_vector,
    bracketed_tags,
    fault_of,
    is_cut_badly,
    quoted_tags,
    unwrapped,
)

Cell = str | Sequence[str]

_MISSING = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "?")
_BRACKET = re.compile(r"[][(){}]")
_JOINT = re.compile(r"[^\w\s]+|_+| and ")


class RowTags(list[list[str]]):
    """Each row's tags, and how they were written, which a test file then follows.

    `mark` parted them, or spaces did if it is empty. `forms` read the cells that were lists.
    `width` is the length of cells that were 0/1 vectors. `unknown` lists the rows whose tags are.
    """

    mark = ""
    forms: tuple[Callable[[str], list[str]], ...] = ()
    width = 0
    unknown: Sequence[int] = ()


@dataclass(frozen=True)
class _Column:
    source: Source
    cells: Sequence[Cell]
    lines: Sequence[int]
    subject: str

    def line(self, cell: Cell) -> str:
        return self.source.line(self.lines[self.cells.index(cell)])

    def refusal(self, cell: Cell, cause: str) -> InputError:
        return InputError(f"{self.source}, {self.line(cell)}: {cause}")


def split_tags(
    source: Source,
    cells: Sequence[Cell],
    lines: Sequence[int],
    separator: str | None = None,
    *,
    name: str | None = None,
    training: RowTags | None = None,
    keep_unknown: bool = False,
) -> RowTags:
    """Return each row's tags. A cell of text is split, and one that is a list is taken whole.

    `name` is the column's. For a test file, `training` is what the training file gave.
    """
    if keep_unknown and (unknown := [at for at, cell in enumerate(cells) if cell in _MISSING]):
        kept = sorted(set(range(len(cells))) - set(unknown))
        others = [cells[at] for at in kept], [lines[at] for at in kept]
        rows = split_tags(source, *others, separator, name=name, training=training)
        by_row = dict(zip(kept, rows, strict=True))
        rows[:], rows.unknown = [by_row.get(at, []) for at in range(len(cells))], unknown
        return rows
    column = _Column(source, cells, lines, f"the tags in '{name}'" if name else "its tags")
    texts = list(dict.fromkeys(cell for cell in cells if isinstance(cell, str)))
    for text in texts:
        if text in _MISSING:
            raise column.refusal(
                text,
                f"the tags are missing ({text}). Leave the cell empty if there are none, or else "
                f"remove the row or give {option('keep-unknown', True)}.",
            )
    if separator is None and are_bits(texts, None if training is None else training.width):
        cells = [list(cell) for cell in cells]
        column = replace(column, cells=cells)
    if width := _vector_width(cells) if training is None else training.width:
        return _of_vectors(column, width)
    rows = RowTags()
    if training is not None:
        rows.mark, rows.forms = training.mark, training.forms
    split = _split_texts(column, texts, separator, rows)
    rows += (
        split[cell] if isinstance(cell, str) else list(filter(None, map(str.strip, cell)))
        for cell in cells
    )
    return rows


def _vector_width(cells: Sequence[Cell]) -> int:
    """Return the length of the cells if they are 0/1 vectors, and not the tags 0 and 1, or 0."""
    filled = [cell for cell in cells if cell]
    lengths = Counter(len(as_vector(cell) or ()) for cell in filled[:1000])
    width, count = next(iter(lengths.most_common(1)), (0, 0))
    # A longer list must repeat a value, as no list of tags does.
    is_pair = width == 2 and count == lengths.total()
    return width if is_pair or (width > 2 and 2 * count > lengths.total()) else 0


def _of_vectors(column: _Column, width: int) -> RowTags:
    rows, noes = RowTags(), set[int]()
    for cell in column.cells:
        vector = as_vector(cell) or []
        noes |= set(vector) - {1}
        if len(vector) != width or len(noes) > 1:
            raise column.refusal(
                cell,
                f"{column.subject} are vectors of {width} values, each 0 or 1, but this row has "
                f"{str(cell)[:40]!r}. Give each row a yes or a no for every label.",
            )
        rows.append([str(at) for at, value in enumerate(vector) if value == 1])
    rows.width = width
    column.source.note(f"{column.subject} were read as vectors, with a place for each label.")
    return rows


def _split_texts(
    column: _Column, texts: Sequence[str], separator: str | None, rows: RowTags
) -> dict[str, list[str]]:
    """Return the tags of each text, and keep in `rows` how they were written."""
    whole: dict[str, list[str]] = {}
    for read in (bracketed_tags, quoted_tags):
        found = {text: tags for text in texts if (tags := read(text))}
        # Until some cell lists two tags, the brackets may be part of a tag, or hold a separator.
        if read in rows.forms or any(len(tags) > 1 for tags in found.values()):
            whole |= found
            rows.forms, rows.mark = (*rows.forms, read), rows.mark or ","
    plain = {text: unwrapped(text) for text in texts if text not in whole}
    for text in plain:
        if fault := fault_of(text):
            raise column.refusal(
                text,
                f"{column.subject} are {fault}, {text[:40]!r}. Give a list "
                "of just the tags that the row has, or a 0/1 column for each label.",
            )
    mark = rows.mark = separator or _used_mark(column, plain) or rows.mark
    split = {
        text: [tag for part in inner.split(mark or None) if (tag := part.strip().strip("'\""))]
        for text, inner in plain.items()
    }
    if separator is None:
        _check_parts(column, plain, split, mark)
    if not mark and any(len(tags) > 1 for tags in split.values()):
        column.source.note(
            f"{column.subject} were split at spaces, since no row has a comma, semicolon or bar. "
            f"{option('tag-separator', ',', quote=True)} keeps them whole."
        )
    return split | whole


def _used_mark(column: _Column, plain: dict[str, str]) -> str:
    """Return the one of , ; | that the cells use, if any."""
    used = {mark: text for mark in ",;|" for text, inner in plain.items() if mark in inner}
    if len(used) > 1:
        first, second = list(used)[:2]
        raise column.refusal(
            used[second],
            f"tags are separated by '{second}' here, and by '{first}' on "
            f"{column.line(used[first])}. Use one of them, or name it with "
            f"{option('tag-separator')}.",
        )
    return next(iter(used), "")


def _check_parts(
    column: _Column, plain: dict[str, str], split: dict[str, list[str]], mark: str
) -> None:
    """Look for the signs of a wrong separator: brackets that it cuts, or tags made of tags."""
    for text in (text for text, inner in plain.items() if _BRACKET.search(inner)):
        if tag := next((tag for tag in split[text] if is_cut_badly(tag, text)), None):
            raise column.refusal(
                text,
                f"splitting {column.subject} leaves brackets or quotes in {tag[:40]!r}. Write "
                f"them as a;b, or say what parts them with {option('tag-separator')}.",
            )
    units = {tag for tags in split.values() for tag in tags} if mark else set(plain.values()) - {""}
    found = Counter(joint for unit in sorted(units) for joint in _JOINT.findall(unit))
    joins = {joint: _joins(units, joint) for joint in [" ", *dict(found.most_common(8))]}
    joint = max(joins, key=lambda each: len(joins[each]))
    if joint == " " or 4 * len(joins[joint]) < len(units):
        return
    example = joins[joint][0]
    message = (
        f"{column.subject} include {counted(len(joins[joint]), 'join')} of other tags, such as "
        f"{example[:40]!r}. {option('tag-separator', joint, quote=True)} splits those, and "
        f"{option('tag-separator', mark or ' ', quote=True)} does not."
    )
    if mark or len(joins[joint]) < 2:
        column.source.note(message)
    else:
        text = next(text for text in plain if plain[text] == example)
        raise column.refusal(text, f"{message} Give one, or write the tags as a;b.")


def _joins(units: Collection[str], joint: str) -> list[str]:
    """Return those whose parts each stand alone, or both first and later, as no prefix does."""
    parts = {unit: [bare(part) for part in unit.split(joint) if part.strip()] for unit in units}
    alone = {each[0] for each in parts.values() if len(each) == 1}
    first = {each[0] for each in parts.values() if each}
    known = alone | (first & {part for each in parts.values() for part in each[1:]})
    return sorted(
        unit
        for unit, each in parts.items()
        if len(set(each)) > 1 and known.issuperset(each) and not _is_number(unit)
    )


def _is_number(tag: str) -> bool:
    return re.fullmatch(r"\d+(\.\d+)+", tag) is not None


def tag_matrices(
    source: Source, halves: Sequence[Sequence[Sequence[str]]]
) -> tuple[list[Matrix], list[str]]:
    """Return each half's rows × labels matrix, and the names in order. Case tells no tags apart."""
    counts = Counter(chain.from_iterable(chain.from_iterable(halves)))
    if isinstance(halves[0], RowTags):
        counts.update(map(str, range(halves[0].width)))
    names: dict[str, str] = {}
    merged = [tag for tag, _ in counts.most_common() if names.setdefault(bare(tag), tag) != tag]
    if merged:
        source.note(f"tags that differ only in case, such as '{merged[0]}', are one label.")
    order = sorted(names, key=lambda tag: (not tag.isdecimal(), len(tag) * tag.isdecimal(), tag))
    position = {tag: at for at, tag in enumerate(order)}
    column = {tag: position[bare(tag)] for tag in counts}
    require_shape(source.label, sum(map(len, halves)), 0, len(order))
    matrices = [
        with_unknown(sparse_labels(rows, len(order), column), _unknown_cells(rows, len(order)))
        for rows in halves
    ]
    return matrices, [names[tag] for tag in order]


def _unknown_cells(rows: Sequence[Sequence[str]], n_labels: int) -> Matrix | None:
    if not (unknown := set(rows.unknown if isinstance(rows, RowTags) else ())):
        return None
    return sparse_labels([range(n_labels * (at in unknown)) for at in range(len(rows))], n_labels)

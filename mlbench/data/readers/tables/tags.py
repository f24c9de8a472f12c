"""Labels written as one column of tags, in any of the ways in which programs write a list."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from mlbench._utils.arrays import Matrix, sparse_labels, with_unknown
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import option
from mlbench.data.files.sources import Source
from mlbench.data.readers.tables.columns import bare
from mlbench.notes.tables import (
    advice_on_joined_tags,
    tags_as_vectors,
    tags_in,
    tags_joined,
    tags_merged_by_case,
    tags_split_at_spaces,
)

# Text, which is to be split, or a list of tags, which is taken whole.
TagCell = str | Sequence[str]

_MISSING = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "?")
_USUAL_SEPARATORS = ",;|"
_BRACKET = re.compile(r"[][(){}]")
# What else could join two tags.
_JOINT = re.compile(r"[^\w\s]+|_+| and ")
_MOST_JOINTS_TRIED = 8

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_ITEM = rf"(?:u?{_QUOTED}|np\.str_\({_QUOTED}\))"
_ITEMS = re.compile(rf"\s*{_ITEM}(?:[,\s]+{_ITEM})*[,\s]*")
# Python's lists, sets and tuples, JSON's and PostgreSQL's arrays, and R's vectors.
_LIST = re.compile(
    r"\[(.*)\]|\{(.*)\}|c?\((u?['\"].*)\)|(?:set\(\)|\(\)|character\(0\))()", re.DOTALL
)
# As in {"choices": ["a", "b"]}.
_OBJECT_OF_ONE_LIST = re.compile(rf"\{{\s*{_QUOTED}\s*:\s*(\[[^\[\]]*\])\s*\}}")
_START_OF_OBJECT = re.compile(rf"\[?\s*\{{\s*(?:u?{_QUOTED}\s*:|\d+: )")
_BRACKETED = [
    re.compile(rf"\{left}([^\{left}\{right}]+)\{right}") for left, right in ("<>", "[]", "()", "{}")
]
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)|np\.(True|False)_")
_PROBABILITY = r"(?:[01]\.\d*|\d(?:\.\d*)?e-\d+)"
_PROBABILITIES = re.compile(rf"\[\s*{_PROBABILITY}(?:[,\s]+{_PROBABILITY})+\s*\]")
# NumPy prints a long vector as [0 1 ... 0 0].
_CUT_SHORT = re.compile(r"\[[\d\s.,-]+\s\.\.\.[\d\s.,-]+\]")
_VECTOR_VALUES = {"0": 0, "1": 1, "-1": -1, "false": 0, "true": 1}


class RowTags(list[list[str]]):
    """Each row's tags, and how they were written, which a test file then follows.

    Attributes
    ----------
    separator : str
        What parted them. Spaces did if it is empty.
    list_readers : tuple of callable
        The functions that read the cells which were written as lists.
    vector_width : int
        The length of the cells if they were 0/1 vectors, or else 0.
    unknown_rows : sequence of int
        The rows whose tags are not known.
    """

    separator = ""
    list_readers: tuple[Callable[[str], list[str]], ...] = ()
    vector_width = 0
    unknown_rows: Sequence[int] = ()


@dataclass(frozen=True)
class _Column:
    source: Source
    name: str | None
    cells: Sequence[TagCell]
    lines: Sequence[int]

    def line_of(self, cell: TagCell) -> str:
        return self.source.line(self.lines[self.cells.index(cell)])

    def refusal(self, cell: TagCell, cause: str) -> InputError:
        return InputError(f"{self.source}, {self.line_of(cell)}: {cause}")


def split_tags(
    source: Source,
    cells: Sequence[TagCell],
    lines: Sequence[int],
    separator: str | None = None,
    *,
    name: str | None = None,
    training: RowTags | None = None,
    keep_unknown: bool = False,
) -> RowTags:
    """Return each row's tags. A cell of text is split, and one that is a list is taken whole.

    `name` is the column's. For a test file, `training` is what the training file gave. With
    `keep_unknown`, a cell such as NA marks its row as unknown, and is not refused.
    """
    unknown = [row for row, cell in enumerate(cells) if cell in _MISSING]
    if not unknown:
        return _split(_Column(source, name, cells, lines), separator, training)
    if not keep_unknown:
        raise InputError(
            f"{source}, {source.line(lines[unknown[0]])}: the tags are missing "
            f"({cells[unknown[0]]}). Leave the cell empty if there are none, or else remove the "
            f"row or give {option('keep-unknown', True)}."
        )
    known = sorted(set(range(len(cells))) - set(unknown))
    column = _Column(source, name, [cells[row] for row in known], [lines[row] for row in known])
    tags = _split(column, separator, training)
    by_row = dict(zip(known, tags, strict=True))
    tags[:] = [by_row.get(row, []) for row in range(len(cells))]
    tags.unknown_rows = unknown
    return tags


def tag_matrices(
    source: Source, parts: Sequence[Sequence[Sequence[str]]]
) -> tuple[list[Matrix], list[str]]:
    """Return each part's rows × labels matrix, and the labels' names in order.

    Tags that differ only in case are one label, which takes their commonest spelling.
    """
    counts = Counter(chain.from_iterable(chain.from_iterable(parts)))
    if isinstance(parts[0], RowTags):  # a vector has a place even for a label that no row has
        counts.update(map(str, range(parts[0].vector_width)))
    spellings: dict[str, str] = {}
    merged = []
    for tag, _ in counts.most_common():
        if spellings.setdefault(bare(tag), tag) != tag:
            merged.append(tag)
    if merged:
        source.notes.append(tags_merged_by_case(source.file_name, merged[0]))

    labels = sorted(spellings, key=_numbers_first)
    require_shape(source.label, sum(map(len, parts)), 0, len(labels))
    positions = {label: position for position, label in enumerate(labels)}
    column_of = {tag: positions[bare(tag)] for tag in counts}
    matrices = []
    for rows in parts:
        present = sparse_labels(rows, len(labels), column_of)
        matrices.append(with_unknown(present, _unknown_cells(rows, len(labels))))
    return matrices, [spellings[label] for label in labels]


def _numbers_first(tag: str) -> tuple[bool, int, str]:
    """Sort 2 before 10, and both before any word."""
    return (False, len(tag), tag) if tag.isdecimal() else (True, 0, tag)


def _unknown_cells(rows: Sequence[Sequence[str]], n_labels: int) -> Matrix | None:
    if not (isinstance(rows, RowTags) and rows.unknown_rows):
        return None
    unknown = set(rows.unknown_rows)
    cells = [range(n_labels if row in unknown else 0) for row in range(len(rows))]
    return sparse_labels(cells, n_labels)


def _split(column: _Column, separator: str | None, training: RowTags | None) -> RowTags:
    texts = list(dict.fromkeys(cell for cell in column.cells if isinstance(cell, str)))
    known_width = None if training is None else training.vector_width
    if separator is None and _are_bit_strings(texts, known_width):
        column = replace(column, cells=[list(cell) for cell in column.cells])
    width = _vector_width(column.cells) if known_width is None else known_width
    if width:
        return _read_vectors(column, width)

    rows = RowTags()
    if training is not None:
        rows.separator, rows.list_readers = training.separator, training.list_readers
    tags_of = _read_lists(texts, rows)
    tags_of |= _split_texts(
        column, [text for text in texts if text not in tags_of], separator, rows
    )
    for cell in column.cells:
        is_text = isinstance(cell, str)
        rows.append(tags_of[str(cell)] if is_text else list(filter(None, map(str.strip, cell))))
    return rows


def _vector_width(cells: Sequence[TagCell]) -> int:
    """Return the length of the cells if they are 0/1 vectors, and not the tags 0 and 1, or 0."""
    sample = list(filter(None, cells))[:1000]
    if not sample:
        return 0
    ((width, count),) = Counter(len(_as_vector(cell) or ()) for cell in sample).most_common(1)
    # A longer list must repeat a value, as no list of tags does. Pairs count only if all are so.
    if width > 2:
        return width if 2 * count > len(sample) else 0
    return width if width == 2 and count == len(sample) else 0


def _read_vectors(column: _Column, width: int) -> RowTags:
    rows, ways_of_no = RowTags(), set[int]()
    for cell in column.cells:
        vector = _as_vector(cell) or []
        ways_of_no |= set(vector) - {1}
        if len(vector) != width or len(ways_of_no) > 1:
            raise column.refusal(
                cell,
                f"{tags_in(column.name)} are vectors of {width} values, each 0 or 1, but this row "
                f"has {str(cell)[:40]!r}. Give each row a yes or a no for every label.",
            )
        rows.append([str(label) for label, value in enumerate(vector) if value == 1])
    rows.vector_width = width
    column.source.notes.append(tags_as_vectors(column.source.file_name, column.name))
    return rows


def _read_lists(texts: Sequence[str], rows: RowTags) -> dict[str, list[str]]:
    """Return the tags of the texts that are written as lists, and keep in `rows` which kind."""
    tags_of: dict[str, list[str]] = {}
    for read in (_bracketed_tags, _quoted_tags):
        found = {text: read(text) for text in texts}
        # Until some cell lists two tags, the brackets may be part of a tag, or hold a separator.
        if read in rows.list_readers or any(len(tags) > 1 for tags in found.values()):
            tags_of |= {text: tags for text, tags in found.items() if tags}
            rows.list_readers = (*rows.list_readers, read)
            rows.separator = rows.separator or ","
    return tags_of


def _split_texts(
    column: _Column, texts: Sequence[str], separator: str | None, rows: RowTags
) -> dict[str, list[str]]:
    """Return the tags of each text, and keep in `rows` what parted them."""
    for text in texts:
        other = _in_place_of_tags(text)
        if other:
            raise column.refusal(
                text,
                f"{tags_in(column.name)} are {other}, {text[:40]!r}. Give a list of just the tags "
                "that the row has, or a 0/1 column for each label.",
            )
    insides = {text: _unwrapped(text) for text in texts}
    rows.separator = separator or _usual_separator(column, insides) or rows.separator
    tags_of = {}
    for text, inside in insides.items():
        pieces = filter(None, map(str.strip, inside.split(rows.separator or None)))
        tags_of[text] = list(filter(None, (piece.strip("'\"") for piece in pieces)))
    if separator is None:
        _refuse_cut_brackets(column, insides, tags_of)
        _check_for_compound_tags(column, insides, tags_of, rows.separator)
    if not rows.separator and any(len(tags) > 1 for tags in tags_of.values()):
        column.source.notes.append(tags_split_at_spaces(column.source.file_name, column.name))
    return tags_of


def _usual_separator(column: _Column, insides: Mapping[str, str]) -> str:
    """Return the one of , ; | that the cells use, if any."""
    examples = {}
    for separator in _USUAL_SEPARATORS:
        for text, inside in insides.items():
            if separator in inside:
                examples[separator] = text
    if len(examples) > 1:
        first, second = list(examples)[:2]
        raise column.refusal(
            examples[second],
            f"tags are separated by '{second}' here, and by '{first}' on "
            f"{column.line_of(examples[first])}. Use one of them, or name it with "
            f"{option('tag-separator')}.",
        )
    return next(iter(examples), "")


def _refuse_cut_brackets(
    column: _Column, insides: Mapping[str, str], tags_of: Mapping[str, list[str]]
) -> None:
    """Refuse a separator that cuts a tag such as `Drama (TV, film)` in two."""
    for text, inside in insides.items():
        if not _BRACKET.search(inside):
            continue
        for tag in tags_of[text]:
            if _is_cut_badly(tag, text):
                raise column.refusal(
                    text,
                    f"splitting {tags_in(column.name)} leaves brackets or quotes in {tag[:40]!r}. "
                    f"Write them as a;b, or say what parts them with {option('tag-separator')}.",
                )


def _check_for_compound_tags(
    column: _Column, insides: Mapping[str, str], tags_of: Mapping[str, list[str]], separator: str
) -> None:
    """Suspect another separator if a quarter of the tags are others joined, as a#b is a and b."""
    # With no usual separator, whole cells are examined, and spaces compete with the other joints.
    tags = set(chain.from_iterable(tags_of.values())) if separator else set(insides.values()) - {""}
    counts = Counter(joint for tag in sorted(tags) for joint in _JOINT.findall(tag))
    joints = [" ", *(joint for joint, _ in counts.most_common(_MOST_JOINTS_TRIED))]
    compounds_by = {joint: _compound_tags(tags, joint) for joint in joints}
    joint = max(joints, key=lambda joint: len(compounds_by[joint]))
    compounds = compounds_by[joint]
    if joint == " " or 4 * len(compounds) < len(tags):
        return
    finding = column.name, len(compounds), compounds[0], joint, separator or " "
    if separator or len(compounds) < 2:
        column.source.notes.append(tags_joined(column.source.file_name, *finding))
        return
    cell = next(text for text, inside in insides.items() if inside == compounds[0])
    advice = advice_on_joined_tags(*finding)
    raise column.refusal(cell, f"{advice} Give one, or write the tags as a;b.")


def _compound_tags(tags: Collection[str], joint: str) -> list[str]:
    """Return the tags that are several other tags with this joint between them.

    A part counts as a tag if it stands alone somewhere, or comes first in one tag and later in
    another. A mere prefix, such as `topic` in `topic:sport`, does neither.
    """
    parts_of = {tag: [bare(part) for part in tag.split(joint) if part.strip()] for tag in tags}
    alone, first, later = set[str](), set[str](), set[str]()
    for parts in parts_of.values():
        first.update(parts[:1])
        later.update(parts[1:])
        if len(parts) == 1:
            alone.add(parts[0])
    known = alone | (first & later)
    compounds = []
    for tag, parts in parts_of.items():
        is_code = re.fullmatch(r"\d+(\.\d+)+", tag)  # such as the diagnosis 250.1
        if len(set(parts)) > 1 and known.issuperset(parts) and not is_code:
            compounds.append(tag)
    return sorted(compounds)


# One cell


def _unwrapped(cell: str) -> str:
    """Return what lies inside a list's brackets. The list may be the one value of an object."""
    wrapped = _OBJECT_OF_ONE_LIST.fullmatch(cell)
    if wrapped:
        cell = wrapped[1]
    found = _LIST.fullmatch(cell)
    return found[found.lastindex or 0] if found else cell


def _quoted_tags(cell: str) -> list[str]:
    """Return the tags of a list such as `["a", "b"]`, or none if the cell is no such list."""
    inner = _unwrapped(cell)
    if inner == cell or not _ITEMS.fullmatch(inner):
        return []
    tags = [_unquoted(item).strip() for item in re.findall(_QUOTED, inner)]
    return list(filter(None, tags))


def _bracketed_tags(cell: str) -> list[str]:
    """Return the tags of a cell such as `<a><b>`, or none if it is not written so."""
    for pattern in _BRACKETED:
        if not pattern.sub("", cell):
            return list(filter(None, map(str.strip, pattern.findall(cell))))
    return []


def _is_cut_badly(tag: str, cell: str) -> bool:
    """Return whether a tag has half of a pair of its cell's brackets, or a list's quotes."""
    if _unwrapped(cell) != cell and re.search(r"[\[(]['\"]|['\"][\])]", tag):
        return True
    for left, right in ("()", "[]", "{}"):
        touches_a_word = re.search(rf"\{left}\w|\w\{right}", tag)  # as a smiley's does not
        is_unpaired = tag.count(left) != tag.count(right)
        if touches_a_word and is_unpaired and cell.count(left) == cell.count(right):
            return True
    return False


def _as_vector(cell: str | Sequence[str]) -> list[int] | None:
    """Return the 1s, 0s and -1s of a cell such as `[1, 0, 1]`, or None if it holds more."""
    if isinstance(cell, str):
        cell = re.findall(r"[^\s,;|]+", _without_numpy_types(cell).strip("[](){}"))
    vector = []
    for item in cell:
        value = _VECTOR_VALUES.get(item.lower().removesuffix(".0").rstrip("."))
        if value is None:
            return None
        vector.append(value)
    return vector


def _are_bit_strings(cells: Sequence[str], width: int | None) -> bool:
    """Return whether all the cells are vectors such as `011`, of this width if it is known.

    Where it is not, only a leading zero tells them from codes.
    """
    if not cells or not all(re.fullmatch(r"[01]{2,}", cell) for cell in cells):
        return False
    widths = set(map(len, cells))
    if width is not None:
        return widths == {width}
    return len(widths) == 1 and any(cell.startswith("0") for cell in cells)


def _in_place_of_tags(cell: str) -> str | None:
    """Say what a cell holds, if it is another thing that programs write where tags should be."""
    if _START_OF_OBJECT.match(cell) and not _OBJECT_OF_ONE_LIST.fullmatch(cell):
        return "JSON with more in it than tags"
    if _CUT_SHORT.fullmatch(cell):
        return "vectors that were cut short in writing"
    if _PROBABILITIES.fullmatch(_without_numpy_types(cell)) and not _as_vector(cell):
        return "scores"
    return None


def _without_numpy_types(cell: str) -> str:
    """Turn `[np.int64(1), np.True_]` into `[1, True]`."""
    return _NUMPY_SCALAR.sub(r"\1\2", cell)


def _unquoted(item: str) -> str:
    inner = item[1:-1].replace("\\'", "'") if item[0] == "'" else item[1:-1]
    with suppress(ValueError):
        return str(json.loads(f'"{inner}"')).encode(errors="replace").decode()
    return inner

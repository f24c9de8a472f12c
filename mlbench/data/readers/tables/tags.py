"""Labels written as one column of tags, in any of the ways in which programs write a list."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from types import MappingProxyType

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix, sparse_labels, with_unknown
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_dense_shape, require_shape
from mlbench._utils.wording import option
from mlbench.data.files.sources import Source
from mlbench.data.readers.options import BLANK, Reading, label_key
from mlbench.data.readers.tables.columns import bare
from mlbench.data.readers.tables.joined_tags import likeliest_joint
from mlbench.data.readers.tables.label_cells import cells_of_matrix, is_dropped, label_matrices
from mlbench.data.readers.tables.tag_cells import (
    VECTOR_VALUES,
    TagCell,
    are_bit_strings,
    as_vector,
    bracketed_tags,
    in_place_of_tags,
    is_cut_badly,
    quoted_tags,
    unwrapped,
)
from mlbench.data.readers.tables.values import is_plain_number
from mlbench.notes.data import declaring
from mlbench.notes.tables import (
    advice_on_joined_tags,
    tags_as_vectors,
    tags_in,
    tags_joined,
    tags_merged_by_case,
    tags_split_at_spaces,
)

_MISSING = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "?")
USUAL_SEPARATORS = ",;|"
# What lies between two tags: a separator, or the end of a quoted or bracketed one and a start.
_TWO_TAGS = re.compile(r"""[,;|]|['"]\s+['"]|[>\])}][<\[({]""")
_SAMPLED_ROWS = 1000
# Among more rows than these, rounded measurements would recur too.
_ROWS_OF_MEASUREMENTS = 10
_BRACKET = re.compile(r"[][(){}]")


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
    unknown_tags : mapping of int to sequence of str
        For each vector that is partly known, by row, the labels that are not.
    values : collection of str
        Its whole cells and its tags, as they were before any `label_value` was followed.
    """

    separator = ""
    list_readers: tuple[Callable[[str], list[str]], ...] = ()
    vector_width = 0
    unknown_rows: Sequence[int] = ()
    unknown_tags: Mapping[int, Sequence[str]] = MappingProxyType({})
    values: Collection[str] = ()


@dataclass(frozen=True)
class TagColumn:
    """A file's column of tags, with each cell's line.

    `separator` is for a file that is known to have its own, whatever the options say.
    """

    source: Source
    name: str | None
    cells: Sequence[TagCell]
    lines: Sequence[int]
    separator: str | None = None

    def line_of(self, cell: TagCell) -> str:
        """Name the first line that has this cell."""
        return self.source.line(self.lines[self.cells.index(cell)])

    def refusal(self, cell: TagCell, cause: str) -> InputError:
        """Make an error that names the file, and the first line that has this cell."""
        return InputError(f"{self.source}, {self.line_of(cell)}: {cause}")


def split_tags(
    source: Source, cells: Sequence[TagCell], lines: Sequence[int], separator: str | None = None
) -> RowTags:
    """Do as `read_tags` does, for a column that has no name and no other options."""
    return read_tags(TagColumn(source, None, cells, lines, separator), Reading())


def read_tags(column: TagColumn, reading: Reading, training: RowTags | None = None) -> RowTags:
    """Return each row's tags. A cell of text is split, and one that is a list is taken whole.

    For a test file, `training` is what the training file gave. A label that `drop_label` names is
    kept in one piece, to be left out by its name.
    """
    known_width = None if training is None else training.vector_width
    return _read(column, reading, training or RowTags(), known_width)


def read_tags_together(columns: Sequence[TagColumn], reading: Reading) -> list[RowTags]:
    """Read files that have the same labels, such as the truth and predictions, in any order.

    A file in which no cell lists two tags cannot show its separator, and so takes another's.
    """
    shown = {}
    for index, column in enumerate(columns):
        if _shows_its_separator(column, reading):
            shown[index] = read_tags(column, reading)
    known_tags: set[str] = set()
    like = RowTags()
    for rows in shown.values():
        if not rows.vector_width:
            known_tags.update(map(bare, set(chain.from_iterable(rows))))
            like.separator = like.separator or rows.separator or ","
            like.list_readers += rows.list_readers
    parts = []
    for index, column in enumerate(columns):
        if index in shown:
            parts.append(shown[index])
        elif _has_spaces_between(column, known_tags):
            parts.append(read_tags(column, reading))
        else:
            parts.append(_read(column, reading, like, None))
    return parts


def _shows_its_separator(column: TagColumn, reading: Reading) -> bool:
    if column.separator or reading.tag_separator:
        return True
    phrases = _phrase_pattern(reading, None)
    for cell in column.cells:
        if not isinstance(cell, str):
            return True
        if _TWO_TAGS.search(cell if phrases is None else phrases.sub("", cell)):
            return True
    return False


def _has_spaces_between(column: TagColumn, known_tags: Collection[str]) -> bool:
    """Return whether more of a column's cells are several of the known tags than are one."""
    n_several = n_one = 0
    for cell in set(map(str, column.cells)):
        inside = bare(unwrapped(cell))
        words = inside.split()
        if len(words) > 1:
            n_one += inside in known_tags
            n_several += inside not in known_tags and any(word in known_tags for word in words)
    return n_several > n_one


def _read(column: TagColumn, reading: Reading, like: RowTags, known_width: int | None) -> RowTags:
    """Split the cells, but for those that say as a whole what their row has."""
    whole = _whole_cells(column, reading)
    if not whole:
        return _with_meanings(_split(column, reading, like, known_width), reading)
    others, settled = [], {}
    for row, cell in enumerate(column.cells):
        if isinstance(cell, str) and cell in whole:
            settled[row] = whole[cell]
        else:
            others.append(row)
    cells, lines = [column.cells[row] for row in others], [column.lines[row] for row in others]
    tags = _split(replace(column, cells=cells, lines=lines), reading, like, known_width)
    by_row = dict(zip(others, tags, strict=True)) | settled
    tags[:] = [by_row[row] or [] for row in range(len(column.cells))]
    tags.values = list(whole)
    tags.unknown_rows = [row for row, row_tags in settled.items() if row_tags is None]
    tags.unknown_tags = {others[row]: labels for row, labels in tags.unknown_tags.items()}
    return _with_meanings(tags, reading)


def _with_meanings(rows: RowTags, reading: Reading) -> RowTags:
    """Follow `label_value` where it names a tag within a cell, as in `[-1]`."""
    declared = reading.label_meanings
    if not declared or rows.vector_width:
        return rows
    meaning_of = {
        tag: declared.get(label_key(tag), "yes") for tag in set(chain.from_iterable(rows))
    }
    rows.values = [*rows.values, *meaning_of]
    unknown_rows = list(rows.unknown_rows)
    for row, tags in enumerate(rows):
        if any(meaning_of[tag] == "unknown" for tag in tags):
            unknown_rows.append(row)
            rows[row] = []
        else:
            rows[row] = [tag for tag in tags if meaning_of[tag] == "yes"]
    rows.unknown_rows = sorted(unknown_rows)
    return rows


def _whole_cells(column: TagColumn, reading: Reading) -> dict[str, list[str] | None]:
    """Return the tags of the cells that are not to be split, with None where they are unknown.

    Those are the gaps, the values that `label_value` names and the labels that are dropped.
    """
    declared = reading.label_meanings
    if declared.get(BLANK) == "yes":
        raise InputError(
            f"{column.source}: {declaring(BLANK, 'yes')} does not apply to a column of tags, "
            "where it would not say which. Leave it out."
        )
    texts = dict.fromkeys(cell for cell in column.cells if isinstance(cell, str))
    if not (declared or reading.drop_label):
        texts = dict.fromkeys(text for text in texts if text in _MISSING)
    whole: dict[str, list[str] | None] = {}
    for text in texts:
        meaning = declared.get(label_key(text))
        if is_dropped(text, reading) or meaning == "yes":
            whole[text] = [text]
        elif meaning == "no":
            whole[text] = []
        elif meaning == "unknown" or (text in _MISSING and reading.keep_unknown):
            whole[text] = None
        elif text in _MISSING:
            raise column.refusal(
                text,
                f"the tags are missing ({text}). If the row has none, leave the cell empty or give "
                f"{declaring(text, 'no')}. If they are unknown, give "
                f"{option('keep-unknown', True)}.",
            )
    return whole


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
        if isinstance(rows, RowTags):  # each cell of such a row is stored
            where = f"{source}, in the rows whose tags are unknown"
            require_dense_shape(where, len(rows.unknown_rows), len(labels))
        present = sparse_labels(rows, len(labels), column_of)
        matrices.append(with_unknown(present, _unknown_cells(rows, len(labels), column_of)))
    return matrices, [spellings[label] for label in labels]


def _numbers_first(tag: str) -> tuple[bool, int, str]:
    """Sort 2 before 10, and both before any word."""
    return (False, len(tag), tag) if tag.isdecimal() else (True, 0, tag)


def _unknown_cells(
    rows: Sequence[Sequence[str]], n_labels: int, column_of: Mapping[str, int]
) -> Matrix | None:
    if not (isinstance(rows, RowTags) and (rows.unknown_rows or rows.unknown_tags)):
        return None
    cells: list[Sequence[int]] = [()] * len(rows)
    for row in rows.unknown_rows:
        cells[row] = range(n_labels)
    for row, tags in rows.unknown_tags.items():
        cells[row] = [column_of[tag] for tag in tags]
    return sparse_labels(cells, n_labels)


def _split(column: TagColumn, reading: Reading, like: RowTags, known_width: int | None) -> RowTags:
    """Split the cells. Where they show no way of their own, they are written `like` another's."""
    separator = column.separator or reading.tag_separator
    texts = list(dict.fromkeys(cell for cell in column.cells if isinstance(cell, str)))
    if separator is None and are_bit_strings(texts, known_width):
        column = replace(column, cells=[list(cell) for cell in column.cells])
    width = _vector_width(column.cells, reading) if known_width is None else known_width
    if width:
        return _read_vectors(column, width, reading)

    rows = RowTags()
    rows.separator, rows.list_readers = like.separator, like.list_readers
    # Beside real lists, a bare text is how some programs write a single tag.
    if any(texts) and any(cell and not isinstance(cell, str) for cell in column.cells):
        rows.separator = rows.separator or ","
    tags_of = _read_lists(texts, rows)
    tags_of |= _split_texts(column, [text for text in texts if text not in tags_of], reading, rows)
    for cell in column.cells:
        is_text = isinstance(cell, str)
        rows.append(tags_of[str(cell)] if is_text else list(filter(None, map(str.strip, cell))))
    if _are_measurements(rows[:_ROWS_OF_MEASUREMENTS]):
        cell = next(cell for cell in column.cells if cell)
        raise column.refusal(
            cell,
            f"{tags_in(column.name)} are vectors or scores, such as {str(cell)[:40]!r}. Name a "
            "column that lists just the tags that each row has, or a 0/1 column for each label.",
        )
    return rows


def _are_measurements(rows: Sequence[Sequence[str]]) -> bool:
    """Tell lists of one length whose fractions seldom recur, and are not all codes like 250.1."""
    lengths = set(map(len, rows)) - {0}
    if len(lengths) != 1 or lengths == {1} or len(rows) < 5:
        return False
    tags = list(chain.from_iterable(rows))
    fractions = {tag for tag in tags if "." in tag and is_plain_number(tag, "point")}
    return 2 * len(fractions) > len(tags) and min(map(float, fractions)) < 1


def _vector_width(cells: Sequence[TagCell], reading: Reading) -> int:
    """Return the length of the cells if they are 0/1 vectors, and not the tags 0 and 1, or 0."""
    sample = list(filter(None, cells))[:_SAMPLED_ROWS]
    if not sample:
        return 0
    values = _vector_values(reading)
    widths = Counter(len(as_vector(cell, values) or ()) for cell in sample)
    ((width, count),) = widths.most_common(1)
    # A longer list must repeat a value, as no list of tags does. Pairs count only if all are so.
    if width > 2:
        return width if 2 * count > len(sample) else 0
    return width if width == 2 and count == len(sample) else 0


def _vector_values(reading: Reading) -> dict[str, float]:
    """Return the number for each value that a vector may hold."""
    declared = {key: float(key) for key in reading.label_meanings if is_plain_number(key, "point")}
    return VECTOR_VALUES | declared


def _read_vectors(column: TagColumn, width: int, reading: Reading) -> RowTags:
    values = _vector_values(reading)
    vectors = np.zeros((len(column.cells), width), np.float32)
    for row, cell in enumerate(column.cells):
        vector = as_vector(cell, values) or []
        if len(vector) != width:
            raise column.refusal(
                cell,
                f"{tags_in(column.name)} are vectors of {width} values, each 0 or 1, but this row "
                f"has {str(cell)[:40]!r}. Give each row a yes or a no for every label.",
            )
        vectors[row] = vector

    def place(row: int, label: int) -> str:
        return f"{column.source}, {column.source.line(column.lines[row])}: the label '{label}'"

    (labels,) = label_matrices([cells_of_matrix(vectors, reading, place)], reading)
    rows = RowTags([] for _ in column.cells)
    unknown_tags: dict[int, list[str]] = defaultdict(list)
    for row, label, value in zip(*(part.tolist() for part in sparse.find(labels)), strict=True):
        (rows if value == 1 else unknown_tags)[row].append(str(label))
    rows.vector_width, rows.unknown_tags = width, unknown_tags
    column.source.notes.append(tags_as_vectors(column.source.file_name, column.name))
    return rows


def _read_lists(texts: Sequence[str], rows: RowTags) -> dict[str, list[str]]:
    """Return the tags of the texts that are written as lists, and keep in `rows` which kind."""
    tags_of: dict[str, list[str]] = {}
    for read in (bracketed_tags, quoted_tags):
        found = {text: read(text) for text in texts}
        # Until some cell lists two tags, the brackets may be part of a tag, or hold a separator.
        if read in rows.list_readers or any(len(tags) > 1 for tags in found.values()):
            tags_of |= {text: tags for text, tags in found.items() if tags}
            rows.list_readers = (*rows.list_readers, read)
            rows.separator = rows.separator or ","
    return tags_of


def _split_texts(
    column: TagColumn, texts: Sequence[str], reading: Reading, rows: RowTags
) -> dict[str, list[str]]:
    """Return the tags of each text, and keep in `rows` what parted them."""
    for text in texts:
        other = in_place_of_tags(text)
        if other:
            raise column.refusal(
                text,
                f"{tags_in(column.name)} are {other}, {text[:40]!r}. Give a list of just the tags "
                "that the row has, or a 0/1 column for each label.",
            )
    separator = column.separator or reading.tag_separator
    insides = {text: unwrapped(text) for text in texts}
    # A dropped phrase's own commas say nothing of the separator.
    others = dict(insides)
    _take_phrases(others, _phrase_pattern(reading, None))
    rows.separator = separator or _usual_separator(column, others) or rows.separator
    dropped = _take_phrases(insides, _phrase_pattern(reading, rows.separator or " "))
    tags_of = {}
    for text, inside in insides.items():
        pieces = filter(None, map(str.strip, inside.split(rows.separator or None)))
        tags_of[text] = list(filter(None, (piece.strip("'\"") for piece in pieces)))
    if separator is None:
        _refuse_cut_brackets(column, insides, tags_of)
        _check_for_compound_tags(column, insides, tags_of, rows.separator)
    if not rows.separator and any(len(tags) > 1 for tags in tags_of.values()):
        column.source.notes.append(tags_split_at_spaces(column.source.file_name, column.name))
    for text, phrase in dropped:
        tags_of[text].append(phrase)
    return tags_of


def _phrase_pattern(reading: Reading, separator: str | None) -> re.Pattern[str] | None:
    """Match a dropped label that is more than a word, between two separators, or any marks."""
    phrases = [name.strip() for name in reading.drop_label if re.search(r"\W", name.strip())]
    if not phrases:
        return None
    any_phrase = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    mark = re.escape(separator) if separator else f"[{USUAL_SEPARATORS} ]"
    return re.compile(rf"(?:^|(?<={mark})) ?['\"]?({any_phrase})['\"]?(?= ?(?:{mark}|$))", re.I)


def _take_phrases(
    insides: dict[str, str], pattern: re.Pattern[str] | None
) -> list[tuple[str, str]]:
    """Take the phrases out of the `insides`, lest they be split, and list each with its cell."""
    taken: list[tuple[str, str]] = []
    if pattern is not None:
        for text, inside in insides.items():
            taken += [(text, phrase) for phrase in pattern.findall(inside)]
            insides[text] = pattern.sub("", inside)
    return taken


def _usual_separator(column: TagColumn, insides: Mapping[str, str]) -> str:
    """Return the one of , ; | that the cells use, if any."""
    examples = {}
    for separator in USUAL_SEPARATORS:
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
    column: TagColumn, insides: Mapping[str, str], tags_of: Mapping[str, list[str]]
) -> None:
    """Refuse a separator that cuts a tag such as `Drama (TV, film)` in two."""
    for text, inside in insides.items():
        if not _BRACKET.search(inside):
            continue
        for tag in tags_of[text]:
            if is_cut_badly(tag, text):
                raise column.refusal(
                    text,
                    f"splitting {tags_in(column.name)} leaves brackets or quotes in {tag[:40]!r}. "
                    f"Write them as a;b, or say what parts them with {option('tag-separator')}.",
                )


def _check_for_compound_tags(
    column: TagColumn, insides: Mapping[str, str], tags_of: Mapping[str, list[str]], separator: str
) -> None:
    """Suspect another separator if a quarter of the tags are others joined, as a#b is a and b."""
    # With no usual separator, whole cells are examined, and spaces compete with the other joints.
    tags = set(chain.from_iterable(tags_of.values())) if separator else set(insides.values()) - {""}
    joint, compounds = likeliest_joint(tags)
    if joint == " " or 4 * len(compounds) < len(tags):
        return
    finding = column.name, len(compounds), compounds[0], joint, separator or " "
    if separator or len(compounds) < 2:
        column.source.notes.append(tags_joined(column.source.file_name, *finding))
        return
    cell = next(text for text, inside in insides.items() if inside == compounds[0])
    advice = advice_on_joined_tags(*finding)
    raise column.refusal(cell, f"{advice} Give one, or write the tags as a;b.")

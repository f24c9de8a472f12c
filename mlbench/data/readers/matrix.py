"""A matrix of labels, scores or predictions: reading one, and pairing two by their names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import (
    Array,
    Matrix,
    count_missing,
    first_other,
    split_unknown,
    to_dense,
    with_unknown,
)
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import option
from mlbench.data.files.archives import walk
from mlbench.data.files.npz import read_array, read_arrays, take_csr
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.named_arrays import role_of
from mlbench.data.readers.options import Reading
from mlbench.data.readers.recognition import is_table, read_table, recognise
from mlbench.data.readers.tables.attributes import Attribute
from mlbench.data.readers.tables.column_types import typed_as, typed_tables
from mlbench.data.readers.tables.columns import (
    UNNAMED,
    bare,
    clean_name,
    find_column,
    name_finder,
    without_shared_ends,
)
from mlbench.data.readers.tables.datasets import unnamed_columns
from mlbench.data.readers.tables.roles import WrittenColumns, choose_labels
from mlbench.data.readers.tables.table import Table
from mlbench.data.readers.tables.tags import TagCell, split_tags, tag_matrices
from mlbench.notes.tables import stacked_probabilities, unlabelled_rows

# The header under which `mlbench predict` writes each row's tags.
PREDICTED_TAGS = ["row", "tags"]

Names = Sequence[str]
# The columns that may identify the rows, by heading. An unnamed first column's heading is empty.
Keys = Mapping[str, Names]
# For each wanted name, its position among the others, or None if it is not there.
Positions = list[int | None]

_NUMBERED = re.compile(r"(?P<prefix>\D*)(?P<number>\d{1,9})(?P<suffix>\D*)")
_NUMERAL = re.compile(r"[+-]?\d+(\.\d*)?", re.ASCII)


@dataclass(frozen=True)
class LabelMatrix:
    """Rows × labels, as one file or one argument has them.

    Parameters
    ----------
    source : Source
        Where it came from.
    values : ndarray or sparse matrix of shape (n_samples, n_labels)
        The labels, scores or predictions, as yet unchecked.
    names : tuple of str, default=None
        The labels' names, if it has any.
    lines : sequence of int, default=None
        Each row's line, if the file is a table.
    keys : Keys, default={}
        The columns that may name the rows.
    as_tags : bool, default=False
        Whether it came as tags, and so has only the labels that some row has.
    is_stacked : bool, default=False
        Whether it came from a stacked `predict_proba`, and so may be labels × rows.
    unknown : matrix of bool, default=None
        The cells that were missing, and are now a no.
    """

    source: Source
    values: Matrix
    names: tuple[str, ...] | None = None
    lines: Sequence[int] | None = None
    keys: Keys = field(default_factory=dict)
    as_tags: bool = False
    is_stacked: bool = False
    unknown: Matrix | None = None

    def place(self, row: int, column: int) -> str:
        """Name the file, the row and the column of a value, for a message."""
        down = f"row {row + 1}" if self.lines is None else self.source.line(self.lines[row])
        across = column + 1 if self.names is None else f"'{self.names[column]}'"
        return f"{self.source}, {down}, column {across}"

    def scored_rows(self) -> Array | None:
        """Among labels of 0 and 1, mark the rows that are not all -1, if any is."""
        if 0 in self.values.shape or not self.values.min() < 0:
            return None
        values = to_dense(self.values)
        is_unlabelled = (values == -1).all(axis=1)
        if not is_unlabelled.any() or not (values == 0).any():
            return None
        self.source.notes.append(unlabelled_rows(self.source.file_name, int(is_unlabelled.sum())))
        return ~is_unlabelled

    def checked_labels(self, rows: Array | None = None) -> Matrix:
        """Read 0/1 or -1/1, in all the rows or in those that are marked. Sparse 0/1 stays so."""
        if rows is None and sparse.issparse(self.values) and not first_other(self.values, 0, 1):
            return self.values == 1
        values = to_dense(self.values)
        if rows is not None:
            values = np.where(rows[:, None], values, 0)
        is_zero, is_minus = values == 0, values == -1
        is_wrong = (values != 1) & ~is_zero & ~is_minus
        if is_wrong.any():
            row, column = np.argwhere(is_wrong)[0]
            raise InputError(
                f"{self.place(row, column)}: {values[row, column]:g} is not a label. Labels "
                "must be all 0/1 or all -1/1. Are these scores, or is that column an identifier?"
            )
        if is_zero.any() and is_minus.any():
            raise InputError(
                f"{self.place(*np.argwhere(is_minus)[0])}: -1 stands among labels of 0 and 1. "
                "Write 0 if it means no. If it means unknown, only whole rows of the truth can be "
                "left out, by -1 for every label."
            )
        return (values if rows is None else values[rows]) == 1

    def as_labels(self, rows: Array | None = None) -> Array:
        """Return the `checked_labels` as a dense array."""
        return to_dense(self.checked_labels(rows))

    def partly_known(self) -> Matrix:
        """Return the `checked_labels`, with NaN for a label that is unknown."""
        return with_unknown(self.checked_labels(), self.unknown)

    def lies_in_unit_interval(self) -> bool:
        """Return whether every value could be a probability."""
        return bool(self.values.min() >= 0 and self.values.max() <= 1)

    def refuse_identifier(self, column: int) -> None:
        """Refuse a named column of whole numbers that all differ, which is no label's."""
        cells = self.values[:, column]
        if not self.names or len(np.unique(cells)) < max(len(cells), 3):
            return
        if (cells == cells.round()).all():
            name = self.names[column]
            raise InputError(
                f"{self.source}: '{name}' is no tag of the truth, and looks like an identifier. "
                f"Leave it out with {option('drop', name, quote=True)}."
            )


def holds_a_matrix(path: Path) -> bool:
    """Return whether the path could be a lone matrix, and is not plainly a dataset."""
    if not path.is_file():
        return False
    source = Source.of_file(path)
    if recognise(source) != "npz":
        return recognise(source) == "npy" or is_table(source)
    for member in walk(source):
        name = member.name.removesuffix(".npy")
        role = role_of(name)
        if role and role[0] == "X" and name != "data":  # SciPy calls a sparse matrix's values so
            return False
    return True


def read_matrix(path: Path, array_names: Sequence[str], reading: Reading) -> LabelMatrix:
    """Read a file's one matrix, which in an .npz of several has one of the `array_names`.

    A table is read as tags if it has the column that `reading` names, or is what `predict` wrote.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    source = Source.of_file(path)
    if recognise(source) == "npy":
        return of_array(source, read_array(source, "it", source.read()), reading.keep_unknown)
    if recognise(source) == "npz":
        return of_array(source, array_in_npz(source, array_names), reading.keep_unknown)
    if not is_table(source):
        raise InputError(f"{path}: this is no plain matrix. Save it as CSV, .npy or .npz.")
    table = read_table(source, reading)
    if table.names == PREDICTED_TAGS and "predictions" in array_names and "row" not in reading.drop:
        return _of_predicted_tags(table, reading)
    tags = reading.tag_column
    has_tags = tags and table.has_header and name_finder(table.names)(tags) is not None
    return of_table(table, reading if has_tags else reading.changed(labels=None))


def of_table(table: Table, reading: Reading) -> LabelMatrix:
    """Read a table's column of tags, or else all its columns but those that name the rows."""
    source, keys = table.source, row_keys(table, reading)
    if reading.tag_column is not None:
        cells = table.tag_cells(find_column(source, table.names, reading.tag_column))
        return replace(of_tags(source, cells, table.lines, reading), keys=keys)
    unused = {*_key_columns(table, reading), *unnamed_columns([table], {})}
    columns = {at: Attribute(name) for at, name in enumerate(table.names) if at not in unused}
    if not columns:
        raise InputError(f"{source}: no column is left. Check the separator.")
    require_shape(source.label, len(table), 0, len(columns))
    try:
        typed = typed_as(table, columns, reading)
    except InputError as error:
        if len(columns) > 1:
            raise
        as_tags = option("labels", f"tags:{table.names[min(columns)]}", quote=True)
        raise InputError(f"{error} If it holds tags, give {as_tags}.") from None
    names = tuple(typed.names) if table.has_header else None
    matrix = LabelMatrix(source, typed.cells.toarray(), names, table.lines, keys)
    return _without_gaps(matrix, reading.keep_unknown)


def of_tags(
    source: Source, cells: Sequence[TagCell], lines: Sequence[int], reading: Reading
) -> LabelMatrix:
    """Make a column for each tag that some cell has."""
    keep_unknown = reading.keep_unknown
    tags = split_tags(source, cells, lines, reading.tag_separator, keep_unknown=keep_unknown)
    (values,), names = tag_matrices(source, [tags])
    matrix = LabelMatrix(source, to_dense(values), tuple(names), lines, as_tags=True)
    return _without_gaps(matrix, keep_unknown)


def of_array(source: Source, values: Matrix, keep_unknown: bool = False) -> LabelMatrix:
    """Check a matrix of numbers, or take one from a stacked `predict_proba`."""
    if values is None:
        raise InputError(f"{source}: it holds Python objects, which are never unpickled.")
    if values.dtype.kind not in "biuf":
        raise InputError(f"{source}: it is not a matrix of real numbers, with rows and labels.")
    shape = " × ".join(map(str, values.shape)) or "that of one number"
    is_stacked = _is_stacked(values)
    if is_stacked:
        source.notes.append(stacked_probabilities(source.file_name, shape))
        values = values[:, :, 1].T
    if values.ndim != 2 or 0 in values.shape:
        remedy = "Save a matrix of rows × labels"
        if values.ndim == 3:
            remedy += ": of a stacked predict_proba, that is array[:, :, 1].T"
        raise InputError(f"{source}: its shape is {shape}. {remedy}.")
    require_shape(source.label, values.shape[0], 0, values.shape[1])
    return _without_gaps(LabelMatrix(source, values, is_stacked=is_stacked), keep_unknown)


def array_in_npz(source: Source, array_names: Sequence[str]) -> Matrix:
    """Return the one matrix of an .npz file, or the one that has one of these names."""
    arrays = read_arrays(source)
    if {"format", "indptr"} <= arrays.keys():
        return _saved_by_scipy(source, arrays)
    if {"format", "shape", "data"} <= arrays.keys():
        raise InputError(f"{source}: its sparse matrix is not CSR or CSC. Save matrix.tocsr().")
    named = [name for name in arrays if name.replace("_", "").lower() in array_names]
    if "format_version" in arrays and array_names[0] in named:  # a run's own predictions
        named = [array_names[0]]
    candidates = named or list(arrays)
    if len(candidates) != 1:
        raise InputError(
            f"{source}: it has {', '.join(arrays) or 'no arrays'}. Keep one, or name it "
            f"{array_names[0]}."
        )
    return arrays[candidates[0]]


def has_features(table: Table, reading: Reading) -> bool:
    """Return whether a table has more than its labels and the names of its rows."""
    if reading.text or reading.group or reading.time:
        return True
    keys = _key_columns(table, reading)
    others = [at for at, name in enumerate(table.names) if name and at not in keys]
    if reading.tag_column is not None or not others:
        return len(others) > 1
    (typed,) = typed_tables([table], others, reading)
    return len(choose_labels(typed, reading.labels)) < len(others)


def row_keys(file: WrittenColumns, reading: Reading) -> Keys:
    """Return the columns that may name the rows, unless their cells are all alike.

    Those are the dropped ones, and an unnamed first one or else a DataFrame's index.
    """
    keys = {}
    for position, heading in _key_columns(file, reading).items():
        keys[heading] = [clean_name(cell) for cell in file.written(position)]
    if isinstance(file, Table):
        keys.setdefault("", [str(name) for name in file.row_names])
    return {heading: cells for heading, cells in keys.items() if len(set(cells)) > 1}


def _key_columns(file: WrittenColumns, reading: Reading) -> dict[int, str]:
    dropped = {bare(name) for name in reading.drop}
    headings = {at: bare(name) for at, name in enumerate(file.names) if bare(name) in dropped}
    if file.names[0] in UNNAMED:
        headings[0] = ""
    return headings


def _of_predicted_tags(table: Table, reading: Reading) -> LabelMatrix:
    """Read what `predict` wrote. Rows that it only counted are taken in order."""
    names, cells = table.written(0), table.tag_cells(1)
    is_json = all(isinstance(cell, str) and cell.startswith('["') for cell in cells if cell != "[]")
    separator = reading.tag_separator or (None if is_json else ";")
    matrix = of_tags(table.source, cells, table.lines, reading.changed(tag_separator=separator))
    if names == [str(number + 1) for number in range(len(names))]:
        return matrix
    return replace(matrix, keys={"": [clean_name(name) for name in names]})


def _saved_by_scipy(source: Source, arrays: dict[str, Array]) -> Matrix:
    """Rebuild what `scipy.sparse.save_npz` wrote. CSC is read as the CSR of the transpose."""
    is_csc = b"csc" in arrays["format"].tobytes().replace(b"\0", b"")
    parts = {f"matrix_{name}": values for name, values in arrays.items()}
    if is_csc and "shape" in arrays:
        parts["matrix_shape"] = np.flip(arrays["shape"])
    matrix = take_csr(source, "matrix", parts)
    return matrix.T if is_csc else matrix


def _is_stacked(values: Matrix) -> bool:
    """Tell pairs of probabilities, unless the labels could not be told from the rows."""
    if values.ndim != 3 or values.shape[2] != 2 or values.shape[0] == values.shape[1]:
        return False
    return bool((values >= 0).all() and np.allclose(values.sum(axis=2), 1, atol=0.01))


def _without_gaps(matrix: LabelMatrix, keep_unknown: bool) -> LabelMatrix:
    """Mark the missing values as unknown, or else refuse them."""
    if keep_unknown:
        values, unknown = split_unknown(matrix.values)
        return replace(matrix, values=values, unknown=unknown)
    if count_missing(matrix.values):
        row, column = np.argwhere(np.isnan(to_dense(matrix.values)))[0]
        raise InputError(
            f"{matrix.place(row, column)}: the value is missing or NaN. Every row needs one for "
            f"every label, unless these are the true labels and {option('keep-unknown', True)} is "
            "given."
        )
    return matrix


# Pairing the rows and the columns of two matrices by their names


def find_columns(wanted: Names, names: Names) -> tuple[Positions, Names]:
    """Return each wanted name's position, and the names as they were compared.

    Either side may have a prefix or a suffix throughout, as in `prob_cat` and `prob_dog`.
    """
    attempts = []
    for ours in (wanted, without_shared_ends(wanted)):
        for theirs in (names, without_shared_ends(names)):
            positions = _one_to_one(list(map(name_finder(theirs), ours)))
            attempts.append((positions, theirs))
    return min(attempts, key=lambda attempt: attempt[0].count(None))


def find_rows(wanted: Names, names: Names) -> Positions:
    """Return each wanted name's position. Names that repeat are found only in the same order."""
    positions: Positions = []
    for spell in (str, _plain_id):
        ours, theirs = list(map(spell, wanted)), list(map(spell, names))
        if ours == theirs:
            return list(range(len(ours)))
        position_of = {name: position for position, name in enumerate(theirs)}
        positions = _one_to_one([position_of.get(name) for name in ours])
        if None not in positions:
            break
    return positions


def key_pairs(ours: Keys, theirs: Keys) -> list[tuple[Names, Names]]:
    """List the pairs of columns, one of each side, that could name the same rows, best first."""
    shared = [heading for heading in ours if heading and heading in theirs]
    if shared:
        # No one column need tell the rows apart, if they do so together.
        unique = [heading for heading in shared if len(set(ours[heading])) == len(ours[heading])]
        chosen = unique[:1] or shared
        return [(_joined(ours, chosen), _joined(theirs, chosen))]
    both_have_headings = any(ours) and any(theirs)
    pairs = []
    for our_heading in _unnamed_last(ours):
        for their_heading in _unnamed_last(theirs):
            if our_heading or their_heading or not both_have_headings:
                pairs.append((ours[our_heading], theirs[their_heading]))
    return pairs


def only_counts(names: Names, others: Names) -> bool:
    """Tell whether names such as 0, 1, 2 or V1, V2, V3 say nothing that the others contradict."""
    numbers, other_numbers = _as_count(names), _as_count(others)
    return bool(numbers) and numbers == sorted(numbers) and other_numbers == sorted(other_numbers)


def _as_count(names: Names) -> list[int]:
    """Return the names' numbers if they are a count from 0 or 1, in any order, and else none."""
    numbers, affixes = [], set()
    for name in names:
        found = _NUMBERED.fullmatch(name)
        if found is None:
            return []
        numbers.append(int(found["number"]))
        affixes.add((found["prefix"], found["suffix"]))
    if len(affixes) != 1:
        return []
    start = min(*numbers, 1)
    return numbers if sorted(numbers) == list(range(start, start + len(names))) else []


def _one_to_one(positions: Positions) -> Positions:
    """Give no position to two names, as could happen if they differ only in case."""
    last_with = {position: index for index, position in enumerate(positions)}
    return [at if last_with[at] == index else None for index, at in enumerate(positions)]


def _unnamed_last(keys: Keys) -> list[str]:
    return sorted(keys, key=lambda heading: not heading)


def _joined(keys: Keys, headings: Names) -> list[str]:
    columns = [keys[heading] for heading in headings]
    return [", ".join(cells) for cells in zip(*columns, strict=True)]


def _plain_id(name: str) -> str:
    """Spell `007` and `7.0` as `7`. A long identifier keeps every digit, as no float would."""
    if not _NUMERAL.fullmatch(name):
        return bare(name)
    text = f"{Decimal(name):f}"
    return text.rstrip("0").rstrip(".") if "." in text else text

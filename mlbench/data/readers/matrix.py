"""One matrix of labels, scores or predictions, in a table or a NumPy file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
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
from mlbench._utils.files.archives import is_zip, walk
from mlbench._utils.files.npz import is_npy, read_array, read_arrays, take_csr
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import counted, option
from mlbench.data.readers.formats.arff import read_arff
from mlbench.data.readers.formats.arff_roles import as_sheet
from mlbench.data.readers.formats.named_arrays import role_of
from mlbench.data.readers.options import Reading
from mlbench.data.readers.pairing import Keys
from mlbench.data.readers.recognition import FORMATS, recognise
from mlbench.data.readers.tables.column_types import typed_tables
from mlbench.data.readers.tables.columns import bare, choose_labels, name_finder
from mlbench.data.readers.tables.delimited import clean_name
from mlbench.data.readers.tables.sheet import Sheet
from mlbench.data.readers.tables.spreadsheet import numeric_table
from mlbench.data.readers.tables.tags import split_tags, tag_matrices


@dataclass(frozen=True)
class LabelMatrix:
    """Rows × labels. `names` and `lines` are None where the file has none.

    One that came `as_tags` has only the labels that some row has. One that `is_stacked` may be
    labels × rows. `unknown` marks the cells that were missing, and are now a no.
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
        down = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        across = column + 1 if self.names is None else f"'{self.names[column]}'"
        return f"{self.source}, {down}, column {across}"

    def scored_rows(self) -> Array | None:
        """Among labels of 0 and 1, mark the rows that are not all -1, if any is."""
        if 0 in self.values.shape or not self.values.min() < 0:
            return None
        values = to_dense(self.values)
        scored = ~(values == -1).all(axis=1)
        if scored.all() or not (values == 0).any():
            return None
        self.source.note(
            "among labels of 0 and 1, -1 throughout a row was taken to mean unlabelled, which left "
            f"out {counted(int((~scored).sum()), 'row')}."
        )
        return scored

    def as_labels(self, rows: Array | None = None) -> Array:
        """Read 0/1 or -1/1, in all the rows or in those that are marked."""
        return to_dense(self.checked_labels(rows))

    def checked_labels(self, rows: Array | None = None) -> Matrix:
        """Do as `as_labels` does, but leave a sparse matrix of 0 and 1 sparse."""
        if rows is None and sparse.issparse(self.values) and not first_other(self.values, 0, 1):
            return self.values == 1
        values = to_dense(self.values)
        if rows is not None:
            values = np.where(rows[:, None], values, 0)
        zero, minus = values == 0, values == -1
        if (wrong := (values != 1) & ~zero & ~minus).any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(
                f"{self.place(row, column)}: {values[row, column]:g} is not a label. Labels "
                "must be all 0/1 or all -1/1. Are these scores, or is that column an identifier?"
            )
        if zero.any() and minus.any():
            raise InputError(
                f"{self.place(*np.argwhere(minus)[0])}: -1 stands among labels of 0 and 1. Write 0 "
                "if it means no. If it means unknown, only whole rows of the truth can be left "
                "out, by -1 for every label."
            )
        return (values if rows is None else values[rows]) == 1

    def partly_known(self) -> Matrix:
        """Do as `checked_labels` does, with NaN for a label that is unknown."""
        return with_unknown(self.checked_labels(), self.unknown)

    def lies_in_unit_interval(self) -> bool:
        return bool(self.values.min() >= 0 and self.values.max() <= 1)

    def refuse_identifier(self, column: int) -> None:
        """Refuse a named column of whole numbers that all differ, which is no label's."""
        cells = self.values[:, column]
        if (
            self.names
            and len(np.unique(cells)) == len(cells) > 2
            and (cells == cells.round()).all()
        ):
            name = self.names[column]
            raise InputError(
                f"{self.source}: '{name}' is no tag of the truth, and looks like an identifier. "
                f"Leave it out with {option('drop', name, quote=True)}."
            )


def holds_a_matrix(path: Path) -> bool:
    """Return whether the path is a lone matrix, and not a dataset with features too."""
    if not path.is_file():
        return False
    source = Source.of_file(path)
    if is_npy(source) or _sheet_reader(source):
        return True
    names = (member.name.removesuffix(".npy") for member in walk(source))
    is_npz = recognise(source) == "npz"
    roles = [role_of(name) for name in names if name != "data"] if is_npz else [("X", "")]
    return not any(role and role[0] == "X" for role in roles)


def sheet_at(path: Path, reading: Reading) -> Sheet | None:
    """Read a file's cells, if it is a table in any format."""
    if not path.is_file():
        return None
    source = Source.of_file(path)
    return read(source, reading) if (read := _sheet_reader(source)) else None


def _sheet_reader(source: Source) -> Callable[[Source, Reading], Sheet] | None:
    kind = FORMATS.get(recognise(source))
    return kind.sheet if kind else None


def read_matrix(path: Path, keys: Sequence[str], reading: Reading) -> LabelMatrix:
    """Read a file's one matrix. `keys` are the names that it may have in an .npz of several.

    A table that has the column of tags that `reading` names is read as tags.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    source, plain = Source.of_file(path), replace(reading, labels=None)
    if is_npy(source):
        return of_array(source, read_array(source, "it", source.read()), reading.keep_unknown)
    if is_zip(source) and recognise(source) == "npz":
        return of_array(source, in_npz(source, keys), reading.keep_unknown)
    if (read_sheet := _sheet_reader(source)) is None:
        raise InputError(f"{path}: this is no plain matrix. Save it as CSV, .npy or .npz.")
    sheet, tags = read_sheet(source, plain), reading.tag_column
    if tags and sheet.has_header and name_finder(sheet.names)(tags) is not None:
        source.notes.clear()  # the second reading makes them again
        return in_sheet(read_sheet(source, reading), reading)
    return in_sheet(sheet, plain)


def in_sheet(sheet: Sheet, reading: Reading) -> LabelMatrix:
    """Read a table's column of tags, or else all its columns but those that name the rows."""
    source, keys = sheet.source, row_keys(sheet, reading)
    if reading.tag_column is not None:
        tags = of_tags(source, sheet.tags, sheet.line_numbers, reading)
        return replace(tags, keys=keys)
    try:
        table = numeric_table(sheet, reading)
    except InputError as error:
        if len(others := _other_columns(sheet, reading)) != 1:
            raise
        as_tags = option("labels", f"tags:{sheet.names[others[0]]}", quote=True)
        raise InputError(f"{error} If it holds tags, give {as_tags}.") from None
    require_shape(source.label, table.cells.shape[0], 0, table.cells.shape[1])
    header = tuple(each.name for each in table.attributes) if sheet.has_header else None
    matrix = LabelMatrix(source, table.cells.toarray(), header, table.line_numbers, keys)
    return _complete(matrix, reading.keep_unknown)


def of_tags(
    source: Source,
    cells: Sequence[str | Sequence[str]],
    lines: Sequence[int],
    reading: Reading,
) -> LabelMatrix:
    """Make a column for each tag that some cell has."""
    keep = reading.keep_unknown
    tags = split_tags(source, cells, lines, reading.tag_separator, keep_unknown=keep)
    (values,), names = tag_matrices(source, [tags])
    return _complete(LabelMatrix(source, to_dense(values), tuple(names), lines, as_tags=True), keep)


def has_features(sheet: Sheet, reading: Reading) -> bool:
    """Tell whether a table has more than its labels and the names of its rows."""
    if reading.text or reading.group or reading.time:
        return True
    others = _other_columns(sheet, reading)
    if reading.tag_column is not None or not others:
        return len(others) > 1
    (table,) = typed_tables([sheet], others, reading)
    return len(choose_labels(table, reading.labels)) < len(others)


def row_keys(sheet: Sheet, reading: Reading) -> Keys:
    """Return the dropped columns and an unnamed first one, unless their cells are all alike."""
    columns = _naming_rows(sheet, reading).items()
    keys = {name: list(map(clean_name, sheet.written(at))) for at, name in columns}
    keys.setdefault("", list(map(str, sheet.row_names)))
    return {name: cells for name, cells in keys.items() if len(set(cells)) > 1}


def row_keys_at(path: Path, reading: Reading) -> Keys:
    """Return the `row_keys` of a table or an ARFF file, and none for any other path."""
    if reading.drop and path.is_file() and recognise(Source.of_file(path)) == "arff":
        return row_keys(as_sheet(read_arff(Source.of_file(path))), reading)
    return {} if (sheet := sheet_at(path, reading)) is None else row_keys(sheet, reading)


def _naming_rows(sheet: Sheet, reading: Reading) -> dict[int, str]:
    dropped = set(map(bare, reading.drop))
    found = {at: bare(name) for at, name in enumerate(sheet.names) if bare(name) in dropped}
    return found | ({0: ""} if sheet.names[0] in ("", "Unnamed: 0") else {})


def _other_columns(sheet: Sheet, reading: Reading) -> list[int]:
    naming = _naming_rows(sheet, reading)
    return [at for at, name in enumerate(sheet.names) if name and at not in naming]


def in_npz(source: Source, keys: Sequence[str]) -> Matrix:
    """Return the one matrix of an .npz file, or the one that has one of these names."""
    arrays = read_arrays(source)
    if {"format", "indptr"} <= arrays.keys():  # from scipy.sparse.save_npz
        by_column = b"csc" in arrays["format"].tobytes().replace(b"\0", b"")
        parts = {f"matrix_{name}": values for name, values in arrays.items()}
        if by_column and "shape" in arrays:
            parts["matrix_shape"] = np.flip(arrays["shape"])
        matrix = take_csr(source, "matrix", parts)
        return matrix.T if by_column else matrix
    if "format" in arrays and "shape" in arrays and "data" in arrays:
        raise InputError(f"{source}: its sparse matrix is not CSR or CSC. Save matrix.tocsr().")
    named = [name for name in arrays if name.replace("_", "").lower() in keys]
    if "format_version" in arrays and keys[0] in named:  # a run's own predictions
        named = [keys[0]]
    if len(candidates := named or list(arrays)) != 1:
        raise InputError(
            f"{source}: it has {', '.join(arrays) or 'no arrays'}. Keep one, or name it {keys[0]}."
        )
    return arrays[candidates[0]]


def of_array(source: Source, values: Matrix, keep_unknown: bool = False) -> LabelMatrix:
    """Check a matrix of numbers, or take one from a stacked `predict_proba`."""
    if values is None:
        raise InputError(f"{source}: it holds Python objects, which are never unpickled.")
    if values.dtype.kind not in "biuf":
        raise InputError(f"{source}: it is not a matrix of real numbers, with rows and labels.")
    shape = " × ".join(map(str, values.shape)) or "that of one number"
    if is_stacked := _is_stacked(values):
        source.note(
            f"its shape is {shape}, so it was taken for each label's probabilities of no and yes, "
            "and the latter were used."
        )
        values = values[:, :, 1].T
    if values.ndim != 2 or 0 in values.shape:
        remedy = "Save a matrix of rows × labels"
        if values.ndim == 3:
            remedy += ": of a stacked predict_proba, that is array[:, :, 1].T"
        raise InputError(f"{source}: its shape is {shape}. {remedy}.")
    require_shape(source.label, values.shape[0], 0, values.shape[1])
    return _complete(LabelMatrix(source, values, is_stacked=is_stacked), keep_unknown)


def _is_stacked(values: Matrix) -> bool:
    """Tell pairs of probabilities, unless the labels could not be told from the rows."""
    if values.ndim != 3 or values.shape[2] != 2 or values.shape[0] == values.shape[1]:
        return False
    return bool((values >= 0).all() and np.allclose(values.sum(axis=2), 1, atol=0.01))


def _complete(matrix: LabelMatrix, keep_unknown: bool) -> LabelMatrix:
    if keep_unknown:
        values, unknown = split_unknown(matrix.values)
        return replace(matrix, values=values, unknown=unknown)
    if count_missing(matrix.values):
        raise InputError(
            f"{matrix.place(*np.argwhere(np.isnan(to_dense(matrix.values)))[0])}: the value is "
            "missing or NaN. Every row needs one for every label, unless these are the true labels "
            f"and {option('keep-unknown', True)} is given."
        )
    return matrix

"""One matrix of labels, scores or predictions, in a table or a NumPy file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mlbench.arrays import Array, Matrix, to_dense
from mlbench.datasets.formats.named_arrays import role_of
from mlbench.datasets.formats.options import Reading
from mlbench.datasets.formats.recognition import recognise
from mlbench.datasets.formats.sheet import read_sheet
from mlbench.datasets.formats.spreadsheet import numeric_table
from mlbench.errors import InputError
from mlbench.io.archives import is_zip, walk
from mlbench.io.limits import require_shape
from mlbench.io.npz import read_array, read_arrays, take_csr
from mlbench.io.sources import Source

_NPY = b"\x93NUMPY"


@dataclass(frozen=True)
class LabelMatrix:
    """Rows × labels. `names`, `lines` and `row_names` are None where the file has none."""

    source: Source
    values: Array
    names: tuple[str, ...] | None = None
    lines: Sequence[int] | None = None
    row_names: Sequence[str] | None = None

    def place(self, row: int, column: int) -> str:
        """Name the file, the row and the column of a value, for a message."""
        down = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        across = column + 1 if self.names is None else f"'{self.names[column]}'"
        return f"{self.source}, {down}, column {across}"

    def as_labels(self) -> Array:
        """Read 0/1 or -1/1."""
        no = -1 if self.values.dtype.kind in "if" and (self.values == -1).any() else 0
        if (wrong := (self.values != 1) & (self.values != no)).any():
            row, column = np.argwhere(wrong)[0]
            raise InputError(
                f"{self.place(row, column)}: {self.values[row, column]:g} is not a label. Labels "
                "must be all 0/1 or all -1/1. Are these scores, or is that column an identifier?"
            )
        return self.values == 1


def holds_a_matrix(path: Path) -> bool:
    """Return whether the path is a lone matrix, and not a dataset with features too."""
    if not path.is_file():
        return False
    source = Source.of_file(path)
    if source.head.startswith(_NPY) or (kind := recognise(source)) == "table":
        return True
    names = (member.name.removesuffix(".npy") for member in walk(source))
    roles = [role_of(name) for name in names if name != "data"] if kind == "npz" else [("X", "")]
    return not any(role and role[0] == "X" for role in roles)


def read_matrix(path: Path, keys: Sequence[str], reading: Reading) -> LabelMatrix:
    """Read a file's one matrix. `keys` are the names that it may have in an .npz of several."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    source = Source.of_file(path)
    if source.head.startswith(_NPY):
        matrix = LabelMatrix(source, _checked(source, read_array(source, "it", source.read())))
    elif is_zip(source) and recognise(source) == "npz":
        matrix = LabelMatrix(source, _checked(source, _in_npz(source, keys)))
    elif recognise(source) == "table":
        matrix = _in_table(source, reading)
    else:
        raise InputError(f"{path}: this is no plain matrix. Save it as CSV, .npy or .npz.")
    if (missing := np.isnan(matrix.values)).any():
        raise InputError(
            f"{matrix.place(*np.argwhere(missing)[0])}: the value is missing or NaN. Every row "
            "needs one for every label."
        )
    return matrix


def _in_table(source: Source, reading: Reading) -> LabelMatrix:
    sheet = read_sheet(source, reading)
    table = numeric_table(sheet, reading)
    require_shape(source.label, table.cells.shape[0], 0, table.cells.shape[1])
    matrix = LabelMatrix(source, table.cells.toarray(), lines=table.line_numbers)
    if sheet.names[0] not in (attribute.name for attribute in table.attributes):
        matrix = replace(matrix, row_names=sheet.strings(0))
    names = tuple(attribute.name for attribute in table.attributes)
    return replace(matrix, names=names) if sheet.has_header else matrix


def _in_npz(source: Source, keys: Sequence[str]) -> Matrix:
    arrays = read_arrays(source)
    if {"format", "indptr"} <= arrays.keys():  # from scipy.sparse.save_npz
        by_column = b"csc" in arrays["format"].tobytes().replace(b"\0", b"")
        parts = {f"matrix_{name}": values for name, values in arrays.items()}
        if by_column and "shape" in arrays:
            parts["matrix_shape"] = np.flip(arrays["shape"])
        matrix = take_csr(source, "matrix", parts)
        return matrix.T if by_column else matrix
    named = [name for name in arrays if name.replace("_", "").lower() in keys]
    if len(candidates := named or list(arrays)) != 1:
        raise InputError(
            f"{source}: it has {', '.join(arrays) or 'no arrays'}. Keep one, or name it {keys[0]}."
        )
    return arrays[candidates[0]]


def _checked(source: Source, matrix: Matrix) -> Array:
    if matrix is None:
        raise InputError(f"{source}: it holds Python objects, which are never unpickled.")
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or 0 in matrix.shape:
        raise InputError(f"{source}: it is not a matrix of numbers, with rows and labels.")
    require_shape(source.label, matrix.shape[0], 0, matrix.shape[1])
    return to_dense(matrix)

"""Datasets stored as named matrices, as MATLAB and NumPy files hold them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix, has_infinite
from mlbench._utils.errors import InputError, require_readable
from mlbench._utils.limits import MAX_DENSE_VALUES, require_shape, require_within
from mlbench.data.contents import Contents, assemble, join_validation_rows
from mlbench.data.files.archives import walk
from mlbench.data.files.npz import CSR_PARTS, read_member, take_csr
from mlbench.data.files.sources import Source, plain_name
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.label_cells import cells_of_matrix, label_matrices
from mlbench.notes.data import names_not_used

# Of the .npz files that `mlbench features` stores. A user's own needs none.
FORMAT_VERSION = 1

# The words that make a variable's name, in either order: X_train, train_data, Yte.
_KINDS = {"X": "x|data|features?|fea", "Y": "y|targets?|labels?"}
_HALVES = {"train": "train|tr|trn", "valid": "val|valid|validation|dev", "test": "test|te|tst|t"}
_NAME_LISTS = ("label_names", "feature_names")


@dataclass(frozen=True)
class _Part:
    """Some rows' features and labels as a file stores them, with their variables' names."""

    source: Source
    half: str
    X_name: str
    X: Matrix
    Y_name: str
    Y: Matrix


def role_of(name: str) -> tuple[str, str] | None:
    """Return whether a variable is "X" or "Y", and its half: "train", "valid", "test" or ""."""
    squeezed = name.lower().replace("_", "")
    for kind, words in _KINDS.items():
        if re.fullmatch(words, squeezed):
            return kind, ""
        for half, marks in _HALVES.items():
            if re.fullmatch(f"({marks})({words})|({words})({marks})", squeezed):
                return kind, half
    return None


def role_of_file(name: str) -> tuple[str, str] | None:
    """Return the `role_of` a file, such as `y-train.csv.gz`."""
    return role_of(re.sub("[-. ]", "", PurePosixPath(plain_name(name)).stem))


def is_named(name: str, names: Sequence[str]) -> bool:
    """Return whether a variable has one of these names, whatever its case and underscores."""
    return name.replace("_", "").lower() in names


def is_wanted(name: str, also: Sequence[str] = ()) -> bool:
    """Return whether a variable of this name can be part of a dataset, or is `also` wanted."""
    return name in _NAME_LISTS or role_of(name) is not None or is_named(name, also)


def read_npz(source: Source, also: Sequence[str] = ()) -> dict[str, Matrix]:
    """Return an .npz file's variables by name, with None for those that are not wanted."""
    arrays: dict[str, Any] = {}
    for member in walk(source):
        name = member.name.removesuffix(".npy")
        stem, _, suffix = name.rpartition("_")
        is_csr_part = suffix in CSR_PARTS and is_wanted(stem, also)
        is_read = is_wanted(name, also) or is_csr_part or name == "format_version"
        arrays[name] = read_member(source, name, member) if is_read else None
        if arrays[name] is None and role_of(name):
            raise InputError(
                f"{source}: {name} holds Python objects, which are never unpickled. Save a dense "
                f"array, or a CSR matrix as {name}_data, {name}_indices, {name}_indptr and "
                f"{name}_shape."
            )

    version = arrays.get("format_version")
    if version is not None and version.dtype.kind == "i":
        require_readable(source.label, int(version.max(initial=0)), FORMAT_VERSION)

    sparse_names = [name.removesuffix("_indptr") for name in arrays if name.endswith("_indptr")]
    for name in filter(partial(is_wanted, also=also), sparse_names):
        arrays[name] = take_csr(source, name, arrays)
    return arrays


def read_named_arrays(
    files: Sequence[tuple[Source, Mapping[str, Matrix]]],
    reading: Reading,
    *,
    may_be_transposed: bool,
) -> Contents:
    """Find the features and labels among each file's variables. An unwanted one may be None."""
    first_source, first_arrays = files[0]
    parts = []
    for source, arrays in files:
        parts += _parts_in(source, arrays)
    if len(parts) > len(files) > 1:
        raise InputError(f"{first_source}: it has a test half of its own. Give it alone.")

    transpose_X, transpose_Y = _orientation(parts, may_be_transposed)
    features, labels = [], []
    for part in parts:
        X = part.X.T if transpose_X else part.X
        Y = part.Y.T if transpose_Y else part.Y
        require_shape(part.source.label, X.shape[0], X.shape[1], Y.shape[1])
        _check_features(part.source, part.X_name, X)
        features.append(X)
        labels.append(Y)

    label_names = _names(first_source, first_arrays, "label_names", labels[0].shape[1])
    feature_names = _names(first_source, first_arrays, "feature_names", features[0].shape[1])
    cells = []
    for part, Y in zip(parts, labels, strict=True):
        cells.append(cells_of_matrix(Y, reading, partial(_place_of_label, part), label_names))
    halves = list(zip(features, label_matrices(cells, reading), strict=True))
    sources = [source for source, _ in files]
    contents = assemble(sources, halves, label_names, feature_names, is_table=False)
    if len(parts) == 2 and parts[1].half == "valid":
        return join_validation_rows(contents)
    return contents


def _parts_in(source: Source, arrays: Mapping[str, Matrix]) -> list[_Part]:
    """Return a file's training rows, then any validation rows, then any test rows."""
    by_role: dict[tuple[str, str], str] = {}
    for name in arrays:
        role = role_of(name)
        if role in by_role:
            raise InputError(
                f"{source}: both {by_role[role]} and {name} could be {role[0]}. Keep one."
            )
        if role is not None:
            by_role[role] = name

    present = {half for _, half in by_role}
    if ("Y", "valid") not in by_role:  # rows without labels cannot join the training rows
        present.discard("valid")
    in_order = "train" if "train" in present else "", "valid", "test"
    halves = [half for half in in_order if half in present]
    if not halves or not by_role.keys() >= set(product(_KINDS, halves)):
        raise InputError(
            f"{source}: it needs X and Y, or X_train, Y_train, X_test and Y_test; data and target "
            f"work as names too. It has {', '.join(list(arrays)[:12]) or 'no variables'}."
        )

    parts = []
    for half in halves:
        X_name, Y_name = by_role["X", half], by_role["Y", half]
        for name in (X_name, Y_name):
            matrix = arrays[name]
            if matrix is None or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
                raise InputError(
                    f"{source}: {name} is not a matrix of real numbers. Save it as one."
                )
        parts.append(_Part(source, half, X_name, arrays[X_name], Y_name, arrays[Y_name]))
    return parts


def _orientation(parts: Sequence[_Part], may_be_transposed: bool) -> tuple[bool, bool]:
    """Find whether X and Y have a column, and not a row, for each example."""
    choices = (False, True) if may_be_transposed else (False,)
    fitting = [(X, Y) for X, Y in product(choices, choices) if _shapes_agree(parts, X, Y)]
    if len(fitting) == 1:
        return fitting[0]

    sizes = []
    for part in parts:
        for name, matrix in ((part.X_name, part.X), (part.Y_name, part.Y)):
            sizes.append(f"{name} is {matrix.shape[0]} × {matrix.shape[1]}")
    if fitting:
        raise InputError(
            f"{parts[0].source}: {', '.join(sizes)}, so the examples could be rows or columns. "
            "Save them with a test half of another size, or as .npz, where examples are rows."
        )
    raise InputError(
        f"{parts[-1].source}: the shapes disagree: {', '.join(sizes)}. Features and labels need "
        "the same rows, and both halves the same columns."
    )


def _shapes_agree(parts: Sequence[_Part], transpose_X: bool, transpose_Y: bool) -> bool:
    widths = set()
    for part in parts:
        X_rows, n_features = part.X.shape[::-1] if transpose_X else part.X.shape
        Y_rows, n_labels = part.Y.shape[::-1] if transpose_Y else part.Y.shape
        if X_rows != Y_rows:
            return False
        widths.add((n_features, n_labels))
    return len(widths) == 1


def _check_features(source: Source, name: str, X: Matrix) -> None:
    if not sparse.issparse(X):
        require_within(source.label, f"the size of {name}", X.size, MAX_DENSE_VALUES)
    if has_infinite(X):
        rows, _, _ = sparse.find(abs(X) == np.inf)
        raise InputError(
            f"{source}: {name} has an infinite value, in row {rows.min() + 1}. Give a number, or "
            "NaN if missing."
        )


def _place_of_label(part: _Part, row: int, label: int) -> str:
    return f"{part.source}: in {part.Y_name}, label {label + 1} of example {row + 1}"


def _names(source: Source, arrays: Mapping[str, Matrix], key: str, count: int) -> list[str] | None:
    stored = arrays.get(key)
    if stored is None:
        return None
    if not isinstance(stored, np.ndarray) or stored.dtype.kind != "U" or stored.shape != (count,):
        source.notes.append(names_not_used(source.file_name, key, count))
        return None
    return [name.strip() for name in stored.tolist()]

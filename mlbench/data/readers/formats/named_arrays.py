"""Datasets stored as named matrices, as MATLAB and NumPy files hold them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import (
    Array,
    Matrix,
    first_other,
    has_infinite,
    split_unknown,
    with_unknown,
)
from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source, plain_name
from mlbench._utils.limits import MAX_DENSE_VALUES, require_shape, require_within
from mlbench.data.dataset import Dataset
from mlbench.data.leaks.screening import screened
from mlbench.data.readers.assembly import assemble, without_split
from mlbench.data.readers.options import Reading, about_unknown

_KINDS = {"X": "x|data|features?|fea", "Y": "y|targets?|labels?"}
_HALVES = {"train": "train|tr|trn", "valid": "val|valid|validation|dev", "test": "test|te|tst|t"}
_NAME_LISTS = ("label_names", "feature_names")

# A file, and the names in it of some rows' features and labels.
_Pair = tuple[Source, Mapping[str, Matrix], str, str]


def role_of(name: str) -> tuple[str, str] | None:
    """Tell whether a variable is X or Y, and of the train, valid or test rows or none."""
    squeezed = name.lower().replace("_", "")
    for kind, words in _KINDS.items():
        if re.fullmatch(words, squeezed):
            return kind, ""
        for half, marks in _HALVES.items():
            if re.fullmatch(f"({marks})({words})|({words})({marks})", squeezed):
                return kind, half
    return None


def role_of_file(name: str) -> tuple[str, str] | None:
    """Tell the same of a file, such as `y-train.csv.gz`."""
    return role_of(re.sub("[-. ]", "", PurePosixPath(plain_name(name)).stem))


def is_wanted(name: str) -> bool:
    """Return whether a variable of this name can be part of a dataset."""
    return name in _NAME_LISTS or role_of(name) is not None


def read_named_arrays(
    files: Sequence[tuple[Source, Mapping[str, Matrix]]],
    reading: Reading,
    *,
    may_be_transposed: bool,
) -> Dataset:
    """Make a dataset of each file's variables by name. One that is not wanted may be None."""
    pairs = [pair for source, arrays in files for pair in _pairs(source, arrays)]
    if len(pairs) > len(files) > 1:
        raise InputError(f"{files[0][0]}: it has a test half of its own. Give it alone.")
    turn_X, turn_Y = _orientation(pairs, may_be_transposed)
    halves = []
    for source, arrays, features, labels in pairs:
        X, Y = arrays[features], arrays[labels]
        X, Y = X.T if turn_X else X, Y.T if turn_Y else Y
        require_shape(source.label, X.shape[0], X.shape[1], Y.shape[1])
        if not sparse.issparse(X):
            require_within(source.label, f"the size of {features}", X.size, MAX_DENSE_VALUES)
        if has_infinite(X):
            raise InputError(
                f"{source}: {features} has an infinite value, in row "
                f"{sparse.find(abs(X) == np.inf)[0].min() + 1}. Give a number, or NaN if missing."
            )
        halves.append((X, _binary(source, labels, Y, reading.keep_unknown)))
    source, arrays = files[0]
    label_names, feature_names = (
        _names(source, arrays.get(key), key, matrix.shape[1])
        for key, matrix in zip(_NAME_LISTS, halves[0][::-1], strict=True)
    )
    data = assemble([source for source, _ in files], halves, label_names, feature_names)
    if len(pairs) == 2 and role_of(pairs[-1][2]) == ("X", "valid"):
        data = without_split(data)
    return screened(data, reading, is_table=False)[0]


def _pairs(source: Source, arrays: Mapping[str, Matrix]) -> list[_Pair]:
    found: dict[tuple[str, str], str] = {}
    for name in arrays:
        if (role := role_of(name)) and found.setdefault(role, name) != name:
            raise InputError(
                f"{source}: both {found[role]} and {name} could be {role[0]}. Keep one."
            )
    present = {half for _, half in found}
    if ("Y", "valid") not in found:  # rows without labels cannot join the training rows
        present.discard("valid")
    in_order = "train" if "train" in present else "", "valid", "test"
    halves = [half for half in in_order if half in present]
    if not halves or any((kind, half) not in found for half in halves for kind in _KINDS):
        raise InputError(
            f"{source}: it needs X and Y, or X_train, Y_train, X_test and Y_test; data and target "
            f"work as names too. It has {', '.join(list(arrays)[:12]) or 'no variables'}."
        )
    for name in (found[kind, half] for half in halves for kind in _KINDS):
        if arrays[name] is None or arrays[name].ndim != 2 or arrays[name].dtype.kind not in "biuf":
            raise InputError(f"{source}: {name} is not a matrix of real numbers. Save it as one.")
    return [(source, arrays, found["X", half], found["Y", half]) for half in halves]


def _orientation(pairs: Sequence[_Pair], may_be_transposed: bool) -> tuple[bool, bool]:
    """Find whether X and Y have a column, and not a row, for each example."""
    shapes = [(arrays[X].shape, arrays[Y].shape) for _, arrays, X, Y in pairs]
    turns = (False, True) if may_be_transposed else (False,)
    fitting = [
        (turn_X, turn_Y)
        for turn_X in turns
        for turn_Y in turns
        if all(X[turn_X] == Y[turn_Y] for X, Y in shapes)
        and len({(X[not turn_X], Y[not turn_Y]) for X, Y in shapes}) == 1
    ]
    if len(fitting) == 1:
        return fitting[0]
    sizes = ", ".join(
        f"{name} is {' × '.join(map(str, arrays[name].shape))}"
        for _, arrays, *names in pairs
        for name in names
    )
    if fitting:
        raise InputError(
            f"{pairs[0][0]}: {sizes}, so the examples could be rows or columns. Save them with a "
            "test half of another size, or as .npz, where examples are rows."
        )
    raise InputError(
        f"{pairs[-1][0]}: the shapes disagree: {sizes}. Features and labels need the same rows, "
        "and both halves the same columns."
    )


def _binary(source: Source, name: str, values: Matrix, keep_unknown: bool) -> Matrix:
    values, unknown = split_unknown(values) if keep_unknown else (values, None)
    no = -1 if values.dtype.kind in "if" and (values == -1).sum() else 0
    if wrong := first_other(values, no, 1):
        row, label, value = wrong
        remedy = about_unknown() if np.isnan(value) else "Labels must be all 0/1 or all -1/1."
        raise InputError(
            f"{source}: {name} is not binary: example {row + 1} has {value:g} for "
            f"label {label + 1}. {remedy}"
        )
    return with_unknown(values == 1, unknown)


def _names(source: Source, stored: Array | None, key: str, count: int) -> list[str] | None:
    if stored is None:
        return None
    if not isinstance(stored, np.ndarray) or stored.dtype.kind != "U" or stored.shape != (count,):
        source.note(f"{key} is not a list of {count} texts, so it was not used.")
        return None
    return [name.strip() for name in stored.tolist()]

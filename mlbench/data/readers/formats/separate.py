"""Datasets whose features and labels are separate files, such as X_train.npy and y_train.csv."""

import re
from collections.abc import Sequence
from dataclasses import replace

from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.files.npz import read_array
from mlbench._utils.files.sources import Source
from mlbench._utils.wording import option
from mlbench.data.dataset import Dataset, changed
from mlbench.data.readers.assembly import without_split
from mlbench.data.readers.formats.named_arrays import read_named_arrays, role_of, role_of_file
from mlbench.data.readers.matrix import in_npz, in_sheet, of_array, row_keys
from mlbench.data.readers.options import PERMISSIONS, Reading
from mlbench.data.readers.pairing import find_rows, key_pairs
from mlbench.data.readers.recognition import FORMATS, read_variables, recognise
from mlbench.data.readers.tables.columns import matching_order, name_finder, require_same_columns
from mlbench.data.readers.tables.roles import read_tags
from mlbench.data.readers.tables.sheet import Sheet
from mlbench.data.readers.tables.spreadsheet import dataset_of_sheets
from mlbench.data.readers.tables.tags import tag_matrices

_VARIABLES = {"X": ("x", "data", "features"), "Y": ("y", "labels", "target")}


def read_separate(where: str, sources: Sequence[Source], reading: Reading) -> Dataset:
    """Read X and Y, in that order, and then those of any validation rows and any test rows."""
    if reading.labels is not None and reading.tag_column is None:
        raise InputError(
            f"{where}: its labels are the columns of {sources[1].name}. Leave out "
            f"{option('labels')}, or name a column of tags with {option('labels', 'tags:COLUMN')}."
        )
    if reading.header is None and all(map(_starts_with_a_count, sources)):
        reading = replace(reading, header=True)
    of_labels = replace(reading, text=(), group=None, time=None)
    of_features = replace(reading, labels=None, tag_separator=None)
    features = [_contents(source, of_features) for source in sources[::2]]
    labels: list[Matrix] = [_contents(source, of_labels) for source in sources[1::2]]
    x_sheets, y_sheets = _sheets(sources[::2], features), _sheets(sources[1::2], labels)
    for name in reading.drop:
        if all(name_finder(each.names)(name) is None for each in (*x_sheets, *y_sheets)):
            raise InputError(f"{where}: no file has a column '{name}' for {option('drop')}.")
    if not x_sheets:
        allowed = ("labels", "drop", "header", "decimal", "tag_separator") if y_sheets else ()
        reading.refuse_all_but(sources[0], "a matrix of numbers", *PERMISSIONS, *allowed)
    names = None
    if y_sheets:
        for X, Y in zip(x_sheets, y_sheets, strict=False):
            _require_same_rows(X, Y, reading)
        labels, names = _labels_in(y_sheets, of_labels)
    elif of_labels.labels or of_labels.tag_separator:
        raise InputError(f"{sources[1]}: it is a matrix of numbers, and has no column of tags.")
    notes = [note for source in sources for note in source.notes]
    if x_sheets:
        pairs = zip(sources[1::2], labels, strict=True)
        if not y_sheets:
            labels = [of_array(*pair, reading.keep_unknown).partly_known() for pair in pairs]
        data = _beside(x_sheets, sources[1::2], labels, of_features)
    else:
        halves = [matrix for half in zip(features, labels, strict=True) for matrix in half]
        data = _of_matrices(where, sources, halves, reading)
    if role_of_file(sources[-1].name) == ("Y", "valid"):
        data = without_split(data)
    label_names = tuple(names or map(str, range(len(data.label_names))))
    named = tuple(replace(half, names=label_names) for half in data.labels)
    return changed(data, labels=named, notes=tuple(dict.fromkeys([*notes, *data.notes])))


def read_features(source: Source) -> Matrix:
    """Return the one matrix of an .npy file, or of one from `scipy.sparse.save_npz`."""
    return _contents(source, Reading())


def _contents(source: Source, reading: Reading) -> Sheet | Matrix:
    kind, (role, _) = recognise(source), role_of_file(source.name) or ("X", "")
    if kind == "npy":
        matrix = read_array(source, "it", source.read())
    elif kind == "npz":
        matrix = in_npz(source, _VARIABLES[role])
    elif kind == "matlab":
        variables = read_variables(source, is_matlab=True)
        found = [name for name in variables if (role_of(name) or " ")[0] == role]
        if len(found) != 1:
            raise InputError(f"{source}: it needs one variable named {role}. Save it so.")
        matrix = variables[found[0]]
    elif (read := FORMATS[kind].sheet if kind in FORMATS else None) and not _is_market(source):
        return read(source, reading)
    else:
        raise InputError(f"{source}: this is no plain matrix. Save it as CSV, .npy or .npz.")
    if matrix is None:
        raise InputError(f"{source}: it holds Python objects, which are never unpickled.")
    return matrix


def _starts_with_a_count(source: Source) -> bool:
    """Tell the header 0,1,2… that pandas gives to an array's columns."""
    cells = re.split(r"[,;\t]", source.head_text.partition("\n")[0].strip())
    return cells == [str(at) for at in range(len(cells))]


def _is_market(source: Source) -> bool:
    """Matrix Market's list of entries would pass for a table of three columns."""
    return source.head_text.startswith("%%MatrixMarket")


def _sheets(sources: Sequence[Source], halves: Sequence[Sheet | Matrix]) -> list[Sheet]:
    sheets = [half for half in halves if isinstance(half, Sheet)]
    if 0 < len(sheets) < len(halves):
        raise InputError(f"{sources[-1]}: give it the format of {sources[0].name}.")
    return sheets


def _require_same_rows(X: Sheet, Y: Sheet, reading: Reading) -> None:
    """Rows are paired in order, so any names that both files give them must agree."""
    if reading.tag_column is not None:
        shared = set(X.names) & set(Y.names) - {reading.tag_column, ""}
        reading = replace(reading, drop=(*reading.drop, *sorted(shared)))
    pairs = key_pairs(row_keys(X, reading), row_keys(Y, reading))
    if len(X.line_numbers) != len(Y.line_numbers) or not pairs:
        return
    if all(find_rows(*pair) != list(range(len(pair[0]))) for pair in pairs):
        row, ours, theirs = next(
            (row, *both) for row, both in enumerate(zip(*pairs[0], strict=True)) if len({*both}) > 1
        )
        raise InputError(
            f"{Y.place(row)}: this row is {theirs[:40]!r}, but in {X.source.name} it is "
            f"{ours[:40]!r}. Give both files the same rows, in the same order."
        )


def _labels_in(
    sheets: Sequence[Sheet], reading: Reading
) -> tuple[list[Matrix], Sequence[str] | None]:
    if reading.tag_column is not None:
        return tag_matrices(sheets[0].source, read_tags(sheets, reading))
    train, *others = (in_sheet(sheet, reading) for sheet in sheets)
    halves = [train.partly_known()]
    for test in others:
        ours, theirs = (
            each.names or [str(at + 1) for at in range(each.values.shape[1])]
            for each in (train, test)
        )
        order = matching_order(ours, theirs)
        names = [f"'{name}'" for name in ours], [f"'{theirs[at]}'" for at in order]
        require_same_columns(train.source, test.source, sheets[1].first_line, *names)
        halves.append(test.partly_known()[:, order])
    return halves, train.names


def _beside(
    sheets: Sequence[Sheet], sources: Sequence[Source], labels: Sequence[Matrix], reading: Reading
) -> Dataset:
    """Read the sheets with the labels as their last columns."""
    width, joined = labels[0].shape[1], []
    for sheet, source, Y in zip(sheets, sources, labels, strict=True):
        if Y.shape != (len(sheet.line_numbers), width):
            raise InputError(
                f"{source}: it has {Y.shape[0]} rows of {Y.shape[1]} labels, but "
                f"{sheet.source.name} needs {len(sheet.line_numbers)} rows of {width}. Does a file "
                "lack its header?"
            )
        joined.append(
            replace(
                sheet,
                names=[*sheet.names, *(f"(label {at})" for at in range(width))],
                numbers=sparse.hstack([sheet.numbers, sparse.csc_matrix(Y, dtype=float)], "csc"),
                texts=sparse.hstack([sheet.texts, sparse.csc_matrix(Y.shape, dtype=int)], "csc"),
            )
        )
    find = name_finder(sheets[0].names)
    drop = tuple(name for name in reading.drop if find(name) is not None)
    return dataset_of_sheets(joined, replace(reading, labels=f"last:{width}", drop=drop))


def _of_matrices(
    where: str, sources: Sequence[Source], matrices: Sequence[Matrix], reading: Reading
) -> Dataset:
    halves = {2: [""], 4: ["train", "test"], 6: ["train", "valid", "test"]}[len(matrices)]
    names = [f"{kind}_{half}".rstrip("_") for half in halves for kind in "XY"]
    folder = Source.of_bytes(where, sources[0].name, b"")
    is_matlab = all(recognise(source) == "matlab" for source in sources)
    variables = dict(zip(names, matrices, strict=True))
    return read_named_arrays([(folder, variables)], reading, may_be_transposed=is_matlab)

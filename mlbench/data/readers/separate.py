"""Datasets whose features and labels are separate files, such as X_train.npy and y_train.csv."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import option
from mlbench.data.contents import Contents, join_validation_rows
from mlbench.data.files.npz import read_array
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.lone_arrays import array_in_npz
from mlbench.data.readers.formats.matlab import read_matlab
from mlbench.data.readers.formats.named_arrays import read_named_arrays, role_of, role_of_file
from mlbench.data.readers.formats.sparse_text import is_sparse_text, read_sparse_text, role_in_pair
from mlbench.data.readers.options import PERMISSIONS, Reading
from mlbench.data.readers.recognition import is_table, read_table, recognise
from mlbench.data.readers.tables.columns import UNNAMED, bare, name_finder
from mlbench.data.readers.tables.datasets import contents_of_tables, unnamed_columns
from mlbench.data.readers.tables.joining import with_columns_of
from mlbench.data.readers.tables.keys import keys_of
from mlbench.data.readers.tables.label_cells import Meaning, cells_of_matrix, label_matrices
from mlbench.data.readers.tables.label_columns import cells_of_table
from mlbench.data.readers.tables.long_form import joined_apart
from mlbench.data.readers.tables.pairing import RowsInDoubt, pair_rows
from mlbench.data.readers.tables.roles import LabelMatrices, labels_of_tags
from mlbench.data.readers.tables.table import Table

# What each matrix may be called in an .npz file of several.
_ARRAY_NAMES = {"X": ("x", "data", "features"), "Y": ("y", "labels", "target")}
_OPTIONS_OF_LABELS = ("labels", "drop", "header", "decimal", "tag_separator", "sheet", "id")


def read_separate(where: str, sources: Sequence[Source], reading: Reading) -> Contents:
    """Read X and Y, in that order, and then those of any validation rows and any test rows."""
    x_sources, y_sources = sources[::2], sources[1::2]
    if reading.labels is not None and reading.tag_column is None:
        raise InputError(
            f"{where}: its labels are the columns of {y_sources[0].name}. Leave out "
            f"{option('labels')}, or name a column of tags with {option('labels', 'tags:COLUMN')}."
        )
    if reading.header is None and all(map(_starts_with_a_count, sources)):
        reading = reading.changed(header=True)
    x_reading = reading.changed(labels=None, tag_separator=None)
    # The rows' names may be in either file, and are no label.
    not_labels = (*reading.drop, reading.id) if reading.id else reading.drop
    y_reading = reading.changed(text=(), group=None, time=None, id=None, drop=not_labels)
    x_tables, features = _read_all(x_sources, x_reading)
    y_tables, labels = _read_all(y_sources, y_reading)
    _require_options_apply(where, sources, x_tables, y_tables, reading)

    names = None
    if y_tables:
        for part in range(len(x_tables)):
            x_tables[part], y_tables[part] = joined_apart(x_tables[part], y_tables[part], reading)
            _require_same_rows(x_tables[part], y_tables[part], y_reading)
        labels, names = _labels_in(y_tables, y_reading)
    elif x_tables:
        labels = _labels_of_arrays(y_sources, labels, reading)
    if x_tables:
        shared = set(x_tables[0].names) & set(y_tables[0].names) if reading.tag_column else ()
        contents = _of_tables(x_tables, y_sources, labels, x_reading)
        contents = replace(contents, joins_by_id=any(shared))
    else:
        if y_tables:  # Their cells' meanings are settled, and must not be read a second time.
            reading = reading.changed(label_value=(), drop_label=(), keep_unknown=True)
        contents = _of_matrices(where, sources, features, labels, reading)
    if len(y_sources) == 2 and _role(y_sources[-1]) == ("Y", "valid"):
        contents = join_validation_rows(contents)

    label_names = tuple(names or map(str, range(len(contents.label_names))))
    notes = [note for source in sources for note in source.notes]
    return replace(
        contents,
        labels=tuple(replace(half, names=label_names) for half in contents.labels),
        notes=tuple(dict.fromkeys([*notes, *contents.notes])),
    )


def _role(source: Source) -> tuple[str, str]:
    return role_in_pair(source.name) or role_of_file(source.name) or ("X", "")


def read_lone_matrix(source: Source) -> Matrix:
    """Return the one matrix of a file that is no table, whose name says if it is X or Y."""
    if is_sparse_text(source):
        return read_sparse_text(source)
    role, _ = _role(source)
    kind = recognise(source)
    if kind == "npy":
        matrix = read_array(source, "it", source.read())
    elif kind == "npz":
        matrix = array_in_npz(source, _ARRAY_NAMES[role])
    elif kind == "matlab":
        variables = read_matlab(source)
        found = [name for name in variables if (role_of(name) or ("", ""))[0] == role]
        if len(found) != 1:
            raise InputError(f"{source}: it needs one variable named {role}. Save it so.")
        matrix = variables[found[0]]
    else:
        raise InputError(f"{source}: this is no plain matrix. Save it as CSV, .npy or .npz.")
    if matrix is None:
        raise InputError(f"{source}: it holds Python objects, which are never unpickled.")
    return matrix


def _read_all(sources: Sequence[Source], reading: Reading) -> tuple[list[Table], Sequence[Matrix]]:
    """Read files that are all tables or all matrices, so that one of the two lists is empty."""
    tables, matrices = [], []
    for source in sources:
        # Matrix Market's list of entries would pass for a table of three columns.
        if is_table(source) and not source.head.startswith(b"%%MatrixMarket"):
            tables.append(read_table(source, reading))
        else:
            matrices.append(read_lone_matrix(source))
    if tables and matrices:
        raise InputError(f"{sources[-1]}: give it the format of {sources[0].name}.")
    return tables, matrices


def _starts_with_a_count(source: Source) -> bool:
    """Tell the header 0,1,2… that pandas gives to an array's columns."""
    cells = re.split(r"[,;\t]", source.head_text.partition("\n")[0].strip())
    return cells == [str(number) for number in range(len(cells))]


def _require_options_apply(
    where: str,
    sources: Sequence[Source],
    x_tables: Sequence[Table],
    y_tables: Sequence[Table],
    reading: Reading,
) -> None:
    named = [("drop", name) for name in reading.drop] + [("id", reading.id)]
    for flag, name in named:
        if name and all(name_finder(table.names)(name) is None for table in (*x_tables, *y_tables)):
            raise InputError(f"{where}: no file has a column '{name}' for {option(flag)}.")
    if not x_tables:
        allowed = ("label_value", *(_OPTIONS_OF_LABELS if y_tables else ()))
        reading.refuse_all_but(sources[0], "a matrix of numbers", *PERMISSIONS, *allowed)
    if reading.sheet and all(recognise(source) != "workbook" for source in sources):
        raise InputError(f"{where}: {option('sheet')} applies only to a workbook. Leave it out.")
    if not y_tables and (reading.labels or reading.tag_separator):
        raise InputError(f"{sources[1]}: it is a matrix of numbers, and has no column of tags.")


def _require_same_rows(X: Table, Y: Table, reading: Reading) -> None:
    """Rows are paired in order, so any names that both files give them must agree."""
    shared = []
    if reading.tag_column is not None:
        shared = [
            name for name in Y.names if name in X.names and name not in ("", reading.tag_column)
        ]
    if shared and len(X) < len(Y) and Y.column(Y.names.index(shared[0])).nunique() == len(X):
        raise InputError(
            f"{Y.source}: it has {len(Y)} rows for the {len(X)} of {X.source.name}. If it has a "
            f"row for each tag, with one in each, give {option('id', shared[0], quote=True)}."
        )
    if len(X) != len(Y):
        return
    reading = reading.changed(drop=(*reading.drop, *sorted(shared)))
    keys = []
    for table in (X, Y):
        named = {*UNNAMED, *map(bare, reading.drop)}
        positions = [
            at for at, name in enumerate(table.names) if name in named or bare(name) in named
        ]
        keys.append(keys_of(table, positions, reading))
    try:
        order = pair_rows(keys[0], keys[1], len(X))
    except RowsInDoubt as doubt:
        place, cause = str(Y.source), f"beside {X.source.name}, {doubt.cause}"
    else:
        if order.is_unchanged:
            return
        row = int(np.argmax(order.places != np.arange(len(X))))
        in_x_cell, in_y_cell = (
            order.by[0].cells[row],
            order.by[0].cells[list(order.places).index(row)],
        )
        place = Y.place(row)
        cause = f"this row is {in_y_cell[:40]!r}, but in {X.source.name} it is {in_x_cell[:40]!r}"
    raise InputError(f"{place}: {cause}. Give both files the same rows, in the same order.")


def _labels_in(tables: Sequence[Table], reading: Reading) -> LabelMatrices:
    if reading.tag_column is not None:
        return labels_of_tags(tables, reading)
    first, *others = (_label_columns(table, reading) for table in tables)
    parts = []
    for table in (first, *(with_columns_of(first, other) for other in others)):
        parts.append(cells_of_table(table, range(len(table.names)), reading))
    # The rows' names would otherwise be refused one by one, as if each might mean yes or no.
    odd_cell = parts[0].first(Meaning.OTHER) if len(first.names) > 1 else None
    if odd_cell and odd_cell[1] == 0 and first.has_header and first.column(0).is_unique:
        name = first.names[0]
        raise InputError(
            f"{first.source}: the column '{name}' has another value in every row, and so is no "
            f"label. If it names the rows, give {option('id', name, quote=True)}."
        )
    return label_matrices(parts, reading), first.names


def _label_columns(table: Table, reading: Reading) -> Table:
    """Keep the columns that are labels. Without a header, they count from 0 as an array's do."""
    dropped, unnamed = set(map(bare, reading.drop)), unnamed_columns([table], {})
    kept = [at for at, name in enumerate(table.names) if bare(name) not in dropped]
    labels = table.take([at for at in kept if at not in unnamed])
    if not labels.names:
        raise InputError(f"{table.source}: no column is left as a label. Drop fewer.")
    return labels if table.has_header else labels.renamed(list(map(str, range(len(labels.names)))))


def _labels_of_arrays(
    sources: Sequence[Source], arrays: Sequence[Matrix], reading: Reading
) -> Sequence[Matrix]:
    parts = []
    for source, Y in zip(sources, arrays, strict=True):
        if Y.ndim != 2 or Y.dtype.kind not in "biuf" or Y.shape[1] != arrays[0].shape[1]:
            raise InputError(
                f"{source}: its shape is {Y.shape}, of {Y.dtype}. Save a matrix of numbers, with a "
                "column for each of the dataset's labels."
            )
        require_shape(source.label, Y.shape[0], 0, Y.shape[1])
        parts.append(cells_of_matrix(Y, reading, partial(_place_of_label, source)))
    return label_matrices(parts, reading)


def _place_of_label(source: Source, row: int, label: int) -> str:
    return f"{source}: label {label + 1} of example {row + 1}"


def _of_tables(
    tables: Sequence[Table], y_sources: Sequence[Source], labels: Sequence[Matrix], reading: Reading
) -> Contents:
    n_labels = labels[0].shape[1]
    for table, source, Y in zip(tables, y_sources, labels, strict=True):
        if Y.shape != (len(table), n_labels):
            raise InputError(
                f"{source}: it has {Y.shape[0]} rows of {Y.shape[1]} labels, but "
                f"{table.source.name} needs {len(table)} rows of {n_labels}. Give both the "
                f"same rows or, if a header was taken for a row, give {option('header', True)}."
            )
    if reading.id and name_finder(tables[0].names)(reading.id) is None:
        reading = reading.changed(id=None)
    return contents_of_tables(tables, dropping_only_from(tables[0], reading), (labels, None))


def dropping_only_from(table: Table, reading: Reading) -> Reading:
    """Forget the dropped columns that this table lacks, which are meant for another file."""
    find = name_finder(table.names)
    return reading.changed(drop=tuple(name for name in reading.drop if find(name) is not None))


def _of_matrices(
    where: str,
    sources: Sequence[Source],
    features: Sequence[Matrix],
    labels: Sequence[Matrix],
    reading: Reading,
) -> Contents:
    """Read the matrices as if they were the variables of one file."""
    suffixes = {1: [""], 2: ["_train", "_test"], 3: ["_train", "_valid", "_test"]}[len(features)]
    variables: dict[str, Matrix] = {}
    for suffix, X, Y in zip(suffixes, features, labels, strict=True):
        variables |= {f"X{suffix}": X, f"Y{suffix}": Y}
    folder = Source.of_bytes(where, sources[0].name, b"")
    is_matlab = all(recognise(source) == "matlab" for source in sources)
    return read_named_arrays([(folder, variables)], reading, may_be_transposed=is_matlab)

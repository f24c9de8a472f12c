"""Rows for a model to tag. Their columns are matched to its features; labels are ignored."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from mlbench.arrays import Matrix
from mlbench.datasets.formats import lear
from mlbench.datasets.formats.arff import read_arff
from mlbench.datasets.formats.columns import bare, find_column, name_finder
from mlbench.datasets.formats.encoding import Attribute, Table, encode_features
from mlbench.datasets.formats.libsvm import read_libsvm_features
from mlbench.datasets.formats.named_arrays import role_of
from mlbench.datasets.formats.options import Reading
from mlbench.datasets.formats.recognition import read_variables, recognise
from mlbench.datasets.formats.sheet import read_sheet
from mlbench.datasets.formats.spreadsheet import typed_as
from mlbench.datasets.loading import is_path, load
from mlbench.datasets.paths import data_and_xml, files_at, open_all
from mlbench.errors import InputError, counted
from mlbench.io.files import expand_home
from mlbench.io.sources import Source


@dataclass
class NewRows:
    """X has the model's columns. `names` identify the rows, if the user chose a column for that."""

    X: Matrix
    names: list[str] | None = None
    notes: list[str] = field(default_factory=list)


def read_new_rows(
    name: str, features: Sequence[str], labels: int, reading: Reading, id_column: str | None = None
) -> NewRows:
    """Read a file, or the test half of a dataset that has one."""
    source = _source_of(name) if is_path(name) else None
    kind = source and recognise(source)
    if source and kind == "table":
        return _from_table(source, features, labels, reading, id_column)
    if id_column is not None:
        raise InputError(f"{name}: --id takes a column of a CSV or TSV file.")
    reading.refuse_all_but(name, "this format")
    if source is None:
        data = load(name)
        X = data.X_train if data.X_test is None else data.X_test
        notes = [f"{name}: its test rows were tagged."] * (data.X_test is not None)
        return NewRows(_by_name(name, X, data.feature_names, features), notes=notes)
    if kind == "arff":
        X = _from_attributes(read_arff(source)[1], features)
    elif kind == "libsvm":
        X = _from_indices(source, features)
    else:
        X = _from_variables(source, features, is_matlab=kind == "matlab")
    return NewRows(X, notes=source.notes)


def _source_of(name: str) -> Source | None:
    """Find the file that holds the rows, or None if the dataset has to be read whole."""
    if not (path := expand_home(name)).exists():
        return None
    sources = open_all(files := files_at(path))
    if any(lear.is_dictionary(each.name) for each in sources):
        return None
    found = data_and_xml(name, sources, files)[0]
    if len(found) > 1:
        found[-1].note("this is the test half, whose rows were tagged.")
    return found[-1]


def _columns_for(
    where: object, columns: Sequence[str], features: Sequence[str]
) -> dict[int, list[str]]:
    """Map each needed column to its categories: the feature `colour=red` needs `colour`."""
    find = name_finder(columns)
    needed: dict[int, list[str]] = {}
    lacking = []
    for feature in features:
        for cut in (len(feature), *(mark.start() for mark in re.finditer("=", feature))):
            if (at := find(feature[:cut])) is not None:
                needed.setdefault(at, []).extend([feature[cut + 1 :]] * (cut < len(feature)))
                break
        else:
            lacking.append(feature.partition("=")[0])
    if lacking := list(dict.fromkeys(lacking)):
        more = f", and {len(lacking) - 5} more" * (len(lacking) > 5)
        raise InputError(
            f"{where}: it lacks {counted(len(lacking), 'column')} that the model needs: "
            f"{', '.join(map(repr, lacking[:5]))}{more}. Name them as in the training data."
        )
    return needed


def _from_table(
    source: Source, features: Sequence[str], labels: int, reading: Reading, id_column: str | None
) -> NewRows:
    # Read as a column of tags is, identifiers stay as they were written.
    as_tags = None if id_column is None else f"tags:{id_column}"
    sheet = read_sheet(source, Reading(as_tags, (), reading.header, reading.decimal))
    named = None if id_column is None else find_column(source, sheet.names, id_column)
    others = [at for at in range(len(sheet.names)) if at != named]
    in_order = list(dict.fromkeys(feature.partition("=")[0] for feature in features))
    if not sheet.has_header and len(others) == len(in_order):
        source.note("it has no header, so its columns were taken in the model's order.")
        sheet.names = [*in_order[:named], "", *in_order[named:]] if named is not None else in_order
    elif not sheet.has_header:
        if named is not None or len(others) != len(in_order) + labels:
            raise InputError(
                f"{source}: it has no header and {len(others)} columns, but the model needs "
                f"{len(in_order)}. Give just those, in order, or name an identifier with --id."
            )
        source.note("it has no header, so its columns were taken to be the training file's.")
    needed = _columns_for(source, sheet.names, features)
    if named in needed:
        raise InputError(
            f"{source}: '{id_column}' is a feature of the model, so it cannot be --id."
        )
    attributes = {
        at: Attribute(sheet.names[at], tuple(map(bare, values)) or None)
        for at, values in needed.items()
    }
    X = _from_attributes(typed_as(sheet, attributes, reading), features)
    if named is not None:
        return NewRows(X, sheet.tags, source.notes)
    # A row whose values are all missing must keep its place, or later rows would lose theirs.
    gaps = [line for line in sheet.empty_lines if sheet.first_line < line < sheet.line_numbers[-1]]
    if gaps:
        source.note(f"line {gaps[0]} has no values, so it was tagged as a row of training means.")
        unknown = sparse.csr_matrix(np.full((len(gaps), X.shape[1]), np.nan))
        X = sparse.vstack([X, unknown], "csr")[np.argsort([*sheet.line_numbers, *gaps])]
    return NewRows(X, notes=source.notes)


def _from_attributes(table: Table, features: Sequence[str]) -> Matrix:
    needed = _columns_for(table.source, [each.name for each in table.attributes], features)
    X, names = encode_features(table, list(needed), [at for at in needed if needed[at]])
    unseen = []
    for at, values in needed.items():
        attribute, cells = table.attributes[at], table.cells[:, at] if values else None
        if values and attribute.values is None:
            raise InputError(
                f"{table.source}: '{attribute.name}' is numeric, but the model knows it as a "
                f"category. Declare it as {{{','.join(values[:5])}}}."
            )
        if cells is not None:
            known = set(map(bare, values))
            places = [
                place for place, value in enumerate(attribute.values or ()) if bare(value) in known
            ]
            found = cells.toarray().ravel()
            unseen += [attribute.name] * bool((~np.isin(found, places) & ~np.isnan(found)).any())
    if unseen:
        table.source.note(
            f"values that the model never saw count as no category, in {', '.join(unseen)}."
        )
    # A category that this file does not declare is absent from all its rows.
    present = set(map(bare, names))
    columns = ((table.attributes[at].name, values) for at, values in needed.items())
    absent = [
        name
        for column, values in columns
        for v in values
        if bare(name := f"{column}={v}") not in present
    ]
    X = sparse.hstack([X, sparse.csc_matrix((X.shape[0], len(absent)))], "csc")
    return _by_name(table.source, X, [*names, *absent], features)


def _by_name(where: object, X: Matrix, names: Sequence[str], features: Sequence[str]) -> Matrix:
    if tuple(names) != tuple(features):
        order = list(map(name_finder(names), features))
        if None in order:
            raise InputError(
                f"{where}: it lacks the feature '{features[order.index(None)]}', which the model "
                "needs. Name and type the columns as in the training data."
            )
        if len(set(order)) < len(order):
            twice = next(
                name for name, at in zip(features, order, strict=True) if order.count(at) > 1
            )
            raise InputError(
                f"{where}: the model has features like '{twice}' that differ only in case, and "
                "there is one column for them. Name each exactly."
            )
        X = X[:, order]
    return X.tocsr() if sparse.issparse(X) else X


def _from_indices(source: Source, features: Sequence[str]) -> Matrix:
    """A model that was trained on LIBSVM knows the index base, from its first feature's name."""
    X, has_header = read_libsvm_features(source)
    width = len(features)
    if features[0] in ("#0", "#1") and features[-1] == f"#{int(features[0][1]) + width - 1}":
        first = int(features[0][1])
    elif has_header or 0 in X.indices or X.shape[1] == width + 1:
        first = int(not has_header and 0 not in X.indices)
        source.note(f"its features have no names, so index {first} was taken for '{features[0]}'.")
    else:
        raise InputError(
            f"{source}: its indices could count from 0 or from 1, and the model was not trained on "
            "LIBSVM. Give the rows in the format that it was trained on."
        )
    if unknown := int(np.sum((X.indices < first) | (X.indices >= first + width))):
        source.note(f"{counted(unknown, 'value')} of features that the model lacks were left out.")
    X.resize(X.shape[0], first + width)
    return X[:, first:]


def _from_variables(source: Source, features: Sequence[str], is_matlab: bool) -> Matrix:
    arrays = read_variables(source, is_matlab)
    halves = {role[1]: name for name in arrays if (role := role_of(name)) and role[0] == "X"}
    name = next((halves[half] for half in ("test", "", "train") if half in halves), None)
    X = None if name is None else arrays[name]
    if X is None or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"{source}: it needs a matrix of numbers named X or X_test.")
    if len(halves) > 1:
        source.note(f"the rows of {name} were tagged.")
    if np.isinf(X.data if sparse.issparse(X) else X).any():
        raise InputError(
            f"{source}: {name} has an infinite value. Give a number, or NaN if missing."
        )
    X = X.T if is_matlab and X.shape[1] != len(features) == X.shape[0] else X
    names = arrays.get("feature_names")
    if isinstance(names, np.ndarray) and names.dtype.kind == "U" and names.shape == X.shape[1:]:
        return _by_name(source, X, [each.strip() for each in names.tolist()], features)
    if X.shape[1] != len(features):
        raise InputError(
            f"{source}: {name} has {X.shape[1]} columns, but the model has {len(features)} "
            "features. Give the same, or name them in feature_names."
        )
    return _by_name(source, X, features, features)

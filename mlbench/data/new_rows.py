"""Reading the rows that a model is to tag, a batch at a time. Any labels in them are ignored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix, has_infinite
from mlbench._utils.errors import InputError
from mlbench._utils.files.archives import walk
from mlbench._utils.files.sources import Source
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import first_few, option
from mlbench.data.loading import load
from mlbench.data.names import is_path, unambiguous
from mlbench.data.readers.formats import lear
from mlbench.data.readers.formats.arff import read_arff_parts
from mlbench.data.readers.formats.libsvm import read_libsvm_features
from mlbench.data.readers.formats.named_arrays import role_of
from mlbench.data.readers.matching import match_arff, match_matrix, match_names, match_table
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import are_separate, data_and_xml, files_at, open_all
from mlbench.data.readers.recognition import FORMATS, read_variables, recognise
from mlbench.data.readers.separate import read_lone_matrix
from mlbench.data.readers.tables.columns import find_column
from mlbench.data.readers.tables.table import Table, with_absent_columns
from mlbench.data.readers.tables.text_files import (
    is_plain_text,
    read_fasttext_batches,
    read_plain_batches,
)
from mlbench.data.readers.tables.values import DecimalEvidence
from mlbench.data.schema import FeatureTable, Schema, stacked, text_cells
from mlbench.notes import tables as notes
from mlbench.notes.note import Note


@dataclass
class NewRows:
    """A model's columns of some rows.

    `names` are the rows' own, if the user chose a column for that. `notes` say what had to be
    assumed since the batch before.
    """

    table: FeatureTable
    names: list[str] | None = None
    notes: list[Note] = field(default_factory=list)


def read_new_rows(
    name: str, schema: Schema, n_labels: int, reading: Reading, id_column: str | None = None
) -> Iterable[NewRows]:
    """Read a model's columns from the file at a path, or from a named dataset's last half.

    `n_labels` is the model's, since a file with no header may have a column for each too.
    `id_column` names the rows, and only a table can have one.
    """
    name = unambiguous(name)
    source = _source_of(name) if is_path(name) else None
    kind = _kind_of(source, schema, reading, id_column) if source else "dataset"
    read_batches = FORMATS[kind].read_batches if kind in FORMATS else None
    if source and read_batches:
        reading.refuse_all_but(name, f"this format ({kind})", *FORMATS[kind].options)
        reading = reading.changed(text=schema.texts)
        needed = [*schema.names, *schema.texts]
        tables = with_absent_columns(lambda: read_batches(source, reading), needed)
        return _with_notes(source, _from_tables(tables, schema, n_labels, reading, id_column))
    if id_column is not None:
        raise InputError(
            f"{name}: {option('id')} takes a column of a CSV or TSV file, or of another table."
        )
    if kind != "lines":
        reading.refuse_all_but(name, "this format")
    if source and kind in ("lines", "fasttext"):
        batches = _from_lines(source, schema, kind)
    elif source and kind in ("arff", "libsvm", "matlab", "npy", "npz"):
        batches = _from_other_file(source, schema, kind)
    else:
        return [_from_dataset(name, schema)]
    return _with_notes(source, map(NewRows, batches))


def _source_of(name: str) -> Source | None:
    """Find the file that holds the rows, or return None if the dataset has to be read whole."""
    path = expand_home(name)
    if not path.exists():
        return None
    files = files_at(path)
    sources = open_all(files)
    if any(lear.is_dictionary(source.name) for source in sources):
        return None
    parts, _ = data_and_xml(name, sources, files)
    if are_separate(parts):
        parts = parts[::2]
    if len(parts) > 1:
        parts[-1].notes.append(notes.only_test_rows_tagged(parts[-1].file_name))
    return parts[-1]


def _kind_of(source: Source, schema: Schema, reading: Reading, id_column: str | None) -> str:
    """Return the file's format, or "lines" if each line is one text for a model of text alone."""
    kind = recognise(source)
    if kind == "fasttext" and not schema.texts:
        return "table"
    needs_only_text = len(schema.texts) == 1 and not schema.names
    # Prose can pass for either of these.
    if needs_only_text and id_column is None and kind in ("table", "libsvm"):
        return "lines" if is_plain_text(source, schema.texts[0], reading.header) else "table"
    return kind


def _with_notes(source: Source, batches: Iterable[NewRows]) -> Iterator[NewRows]:
    for batch in batches:
        yield replace(batch, notes=list(source.notes))
        source.notes.clear()


def _from_dataset(name: str, schema: Schema) -> NewRows:
    data = load(name)
    table = data.tables[-1]
    if not (schema.texts and data.schema == schema):
        table = match_matrix(name, table.matrix, data.feature_names, schema)
    return NewRows(table, notes=[notes.only_test_rows_tagged(name)] if len(data.tables) > 1 else [])


def _from_lines(source: Source, schema: Schema, kind: str) -> Iterator[FeatureTable]:
    needed = (*schema.names, *schema.texts)
    if len(needed) > 1:
        raise InputError(
            f"{source}: each line has only one text, but the model needs {first_few(needed)}. Give "
            "a table with those columns."
        )
    if kind == "lines":
        source.notes.append(notes.lines_as_texts(source.file_name))
    read_batches = read_plain_batches if kind == "lines" else read_fasttext_batches
    for table in read_batches(source, needed[0]):
        yield match_table(table, schema, Reading())


def _from_other_file(source: Source, schema: Schema, kind: str) -> Iterator[FeatureTable]:
    if kind == "arff":
        for part in read_arff_parts(source):
            yield match_arff(part, schema)
    elif kind == "libsvm":
        for X in _from_libsvm(source, schema.feature_names):
            yield match_matrix(source, X, schema.feature_names, schema)
    else:
        X, names = _from_arrays(source, schema.feature_names, kind)
        yield match_matrix(source, X, names, schema)


# Tables


def _from_tables(
    tables: Iterable[Table], schema: Schema, n_labels: int, reading: Reading, id_column: str | None
) -> Iterator[NewRows]:
    decimals, has_noted_gaps = DecimalEvidence(), False
    for table in tables:
        table = replace(table, options=("decimal", "dates"), decimals=decimals)
        source = table.source
        id_position = None if id_column is None else find_column(source, table.names, id_column)
        if not table.has_header:
            table = _with_names(table, schema, n_labels, id_position)
        if id_position is not None:
            if id_position in match_names(source, table.names, schema)[0]:
                raise InputError(
                    f"{source}: '{id_column}' is a feature of the model, so it cannot be "
                    f"{option('id')}."
                )
            ids = [cell.strip() for cell in table.written(id_position)]
            yield NewRows(match_table(table, schema, reading), ids)
            continue
        features = match_table(table, schema, reading)
        gaps = [line for line in table.empty_lines if table.first_line < line < table.lines[-1]]
        if gaps and not has_noted_gaps:
            source.notes.append(notes.empty_row_tagged(source.file_name, source.line(gaps[0])))
            has_noted_gaps = True
        yield NewRows(_with_empty_rows(features, table.lines, gaps) if gaps else features)


def _with_names(table: Table, schema: Schema, n_labels: int, id_position: int | None) -> Table:
    """Name the columns of a table that has no header, if their number says which they are."""
    source, needed = table.source, [*schema.names, *schema.texts]
    width = len(table.names) - (id_position is not None)
    # A model does not keep the order of its text among its other columns.
    if width == len(needed) and not (schema.names and schema.texts):
        source.notes.append(notes.columns_in_model_order(source.file_name))
        if id_position is not None:
            needed.insert(id_position, "")
        return table.renamed(needed)
    if not schema.texts:
        if id_position is not None or width != len(schema.names) + n_labels:
            raise InputError(
                f"{source}: it has no header and {width} columns, but the model needs "
                f"{len(schema.names)}. Give just those, in order, or name an identifier with "
                f"{option('id')}."
            )
        source.notes.append(notes.columns_in_training_order(source.file_name))
    return table


def _with_empty_rows(table: FeatureTable, lines: list[int], gaps: list[int]) -> FeatureTable:
    """Put back the rows that have no values, or else the later rows would lose their numbers."""
    no_values = sparse.csr_matrix(np.full((len(gaps), len(table.schema.names)), np.nan))
    no_texts = text_cells([[""] * len(gaps)] * len(table.schema.texts))
    table = stacked([table, FeatureTable(table.schema, no_values, no_texts)])
    return table.take(np.argsort([*lines, *gaps]))


# Matrices


def _from_libsvm(source: Source, features: Sequence[str]) -> Iterator[Matrix]:
    first = _first_index(source, features)
    end = first + len(features)
    for X, _ in read_libsvm_features(source):
        if ((X.indices < first) | (X.indices >= end)).any():
            source.notes.append(notes.unseen_features(source.file_name))
        X.resize(X.shape[0], end)
        yield X[:, first:]


def _first_index(source: Source, features: Sequence[str]) -> int:
    """Tell whether LIBSVM's indices start at 0 or at 1."""
    for first in (0, 1):
        # A model that was trained on LIBSVM has the indices in its features' names.
        if (features[0], features[-1]) == (f"#{first}", f"#{first + len(features) - 1}"):
            return first
    first, widest = 1, 0
    for X, has_header in read_libsvm_features(source):
        if has_header or 0 in X.indices:
            first = 0
            break
        widest = max(widest, X.shape[1])
    if first == 1 and widest != len(features) + 1:
        raise InputError(
            f"{source}: its indices could count from 0 or from 1, and the model was not trained on "
            "LIBSVM. Give the rows in the format that it was trained on."
        )
    source.notes.append(notes.first_index_assumed(source.file_name, first, features[0]))
    return first


def _from_arrays(
    source: Source, features: Sequence[str], kind: str
) -> tuple[Matrix, Sequence[str]]:
    """Return the rows, and their columns' names, which are the model's unless the file has any."""
    members = {member.name for member in walk(source)} if kind == "npz" else set()
    if kind == "npy" or {"format.npy", "indptr.npy"} <= members:
        arrays = {"X": read_lone_matrix(source)}
    else:
        arrays = read_variables(source, is_matlab=kind == "matlab")
    name = _name_of_rows(source, arrays)
    X = arrays.get(name)
    if X is None or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"{source}: it needs a matrix of numbers named X or X_test.")
    if has_infinite(X):
        raise InputError(
            f"{source}: {name} has an infinite value. Give a number, or NaN if missing."
        )
    if kind == "matlab" and X.shape[1] != len(features) == X.shape[0]:
        X = X.T
    names = arrays.get("feature_names")
    if isinstance(names, np.ndarray) and names.dtype.kind == "U" and names.shape == X.shape[1:]:
        return X, [name.strip() for name in names.tolist()]
    if X.shape[1] != len(features):
        raise InputError(
            f"{source}: {name} has {X.shape[1]} columns, but the model has {len(features)} "
            "features. Give the same, or name them in feature_names."
        )
    return X, features


def _name_of_rows(source: Source, variables: Iterable[str]) -> str:
    """Choose X_test, or else X, or else X_train, however the file spells them."""
    by_half = {}
    for name in variables:
        role = role_of(name)
        if role and role[0] == "X":
            by_half[role[1]] = name
    chosen = by_half.get("test") or by_half.get("") or by_half.get("train") or ""
    if len(by_half) > 1:
        source.notes.append(notes.variable_tagged(source.file_name, chosen))
    return chosen

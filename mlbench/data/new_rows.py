"""Reading the rows that a model is to tag, a batch at a time. Any labels in them are ignored."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import has_infinite
from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import first_few, option
from mlbench.data.files.archives import walk
from mlbench.data.files.shards import Shards
from mlbench.data.files.sources import Source, plain_name
from mlbench.data.files.streams import TextStream, in_parts
from mlbench.data.loading import load
from mlbench.data.names import is_path, unambiguous
from mlbench.data.readers.formats.arff import read_arff_parts
from mlbench.data.readers.formats.fasttext import ends_rows_at_line_feeds, texts_and_labels
from mlbench.data.readers.formats.libsvm import read_libsvm_features
from mlbench.data.readers.formats.matlab import read_matlab
from mlbench.data.readers.formats.named_arrays import read_npz, role_of
from mlbench.data.readers.formats.sparse_text import read_sparse_text_parts
from mlbench.data.readers.matching import (
    match_arff,
    match_matrix,
    match_names,
    match_table,
    without_other_columns,
)
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import are_separate, parts_at
from mlbench.data.readers.recognition import FORMATS, recognise
from mlbench.data.readers.separate import read_lone_matrix
from mlbench.data.readers.tables import workbook
from mlbench.data.readers.tables.columns import bare, clean_name, find_column, name_finder
from mlbench.data.readers.tables.csv_layout import SAMPLE_ROWS, SEPARATORS
from mlbench.data.readers.tables.roles import WrittenColumns
from mlbench.data.readers.tables.table import Table
from mlbench.data.readers.tables.values import DecimalEvidence
from mlbench.data.readers.tables.vectors import with_known_vectors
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


def read_new_rows(name: str, schema: Schema, n_labels: int, reading: Reading) -> Iterable[NewRows]:
    """Read a model's columns from the file at a path, or from a named dataset's last half.

    `n_labels` is the model's, since a file with no header may have a column for each too.
    """
    name = unambiguous(name)
    source = _source_of(name) if is_path(name) else None
    kind = _kind_of(source, schema, reading) if source else "dataset"
    if source and kind in FORMATS and FORMATS[kind].read_batches:
        reading.refuse_all_but(name, f"this format ({kind})", *FORMATS[kind].options)
        reading = reading.changed(text=schema.texts)
        batches = partial(_batches, source, kind, schema, reading)
        tables = _with_absent_columns(batches, [*schema.names, *schema.texts])
        return _with_notes(source, _from_tables(tables, schema, n_labels, reading))
    if source and kind == "arff":
        reading.refuse_all_but(name, "this format", "id")
        return _with_notes(source, _from_arff(source, schema, reading))
    if reading.id is not None:
        raise InputError(
            f"{name}: {option('id')} takes a column of a CSV or TSV file, or of another table."
        )
    if kind != "lines":
        reading.refuse_all_but(name, "this format")
    features = _from_unnamed(source, schema, kind) if source else None
    if source is None or features is None:
        return [_from_dataset(name, schema)]
    return _with_notes(source, map(NewRows, features))


def _from_unnamed(source: Source, schema: Schema, kind: str) -> Iterable[FeatureTable] | None:
    """Read a format that has no named columns, or return None if it is read only as a dataset."""
    if kind in ("lines", "fasttext"):
        return _from_lines(source, schema, kind)
    if kind == "libsvm":
        return _from_libsvm(source, schema)
    if kind == "sparse-text":
        names = schema.feature_names
        parts = read_sparse_text_parts(source, len(names))
        return (match_matrix(source, X, names, schema) for X in parts)
    return _from_arrays(source, schema, kind) if kind in ("matlab", "npy", "npz") else None


def _source_of(name: str) -> Source | None:
    """Find the file that holds the rows, or return None if the dataset has to be read whole."""
    path = expand_home(name)
    if not path.exists():
        return None
    parts = parts_at(path)
    if not parts:
        return None
    if are_separate(parts):
        parts = parts[::2]
    if len(parts) > 1:
        parts[-1].notes.append(notes.only_test_rows_tagged(parts[-1].file_name))
    return parts[-1]


def _kind_of(source: Source, schema: Schema, reading: Reading) -> str:
    """Return the file's format, or "lines" if each line is one text for a model of text alone."""
    kind = recognise(source)
    if isinstance(source, Shards):
        return kind
    if kind == "fasttext" and not schema.texts:
        return "csv"
    needs_only_text = len(schema.texts) == 1 and not schema.names
    # Prose can pass for either of these.
    if needs_only_text and reading.id is None and kind in ("csv", "libsvm"):
        return "lines" if _is_plain_text(source, schema.texts[0], reading.header) else "csv"
    return kind


def _with_notes(source: Source, batches: Iterable[NewRows]) -> Iterator[NewRows]:
    """Give each batch the notes that reading it left, and refuse a file that has no batch."""
    batch = None
    for batch in batches:
        yield replace(batch, notes=list(source.notes))
        source.notes.clear()
    if batch is None:
        raise InputError(f"{source}: it has no rows. Is the file complete?")


def _from_dataset(name: str, schema: Schema) -> NewRows:
    data = load(name)
    table = without_other_columns(data.tables[-1], schema) if schema.texts else data.tables[-1]
    if not (schema.texts and table.schema == schema):
        table = match_matrix(name, table.matrix, data.feature_names, schema)
    return NewRows(table, notes=[notes.only_test_rows_tagged(name)] if len(data.tables) > 1 else [])


# Tables


def _batches(source: Source, kind: str, schema: Schema, reading: Reading) -> Iterator[Table]:
    read_batches = FORMATS[kind].read_batches
    assert read_batches is not None
    if kind == "workbook" and not isinstance(source, Shards):
        # The model's columns choose the sheet, and a fault in any other column stops nothing.
        used = partial(_used_columns, source, schema)
        tables: Iterable[Table] = [workbook.read_table(source, reading, find_used=used)]
    else:
        tables = read_batches(source, reading)
    for table in tables:
        yield with_known_vectors(table, schema)


def _used_columns(source: Source, schema: Schema, names: Sequence[str]) -> list[int]:
    """Find the model's columns among these names, or refuse them as lacking some."""
    return match_names(source, names, schema)[0]


def _from_tables(
    tables: Iterable[Table], schema: Schema, n_labels: int, reading: Reading
) -> Iterator[NewRows]:
    decimals, has_noted_gaps = DecimalEvidence(), False
    for table in tables:
        table = replace(table, options=("decimal", "dates"), decimals=decimals)
        source = table.source
        id_position = None if reading.id is None else find_column(source, table.names, reading.id)
        if not table.has_header:
            table = _with_names(table, schema, n_labels, id_position)
        if id_position is not None:
            ids = _ids(table, id_position, schema)
            yield NewRows(match_table(table, schema, reading), ids)
            continue
        features = match_table(table, schema, reading)
        gaps = table.gaps
        if gaps and not has_noted_gaps:
            source.notes.append(notes.empty_row_tagged(source.file_name, source.line(gaps[0])))
            has_noted_gaps = True
        yield NewRows(_with_empty_rows(features, table.lines, gaps) if gaps else features)


def _from_arff(source: Source, schema: Schema, reading: Reading) -> Iterator[NewRows]:
    for part in read_arff_parts(source):
        ids = None
        if reading.id is not None:
            ids = _ids(part, find_column(source, part.names, reading.id), schema)
        yield NewRows(match_arff(part, schema), ids)


def _ids(file: WrittenColumns, position: int, schema: Schema) -> list[str]:
    if position in _used_columns(file.source, schema, file.names):
        raise InputError(
            f"{file.source}: '{file.names[position]}' is a feature of the model, so it cannot be "
            f"{option('id')}."
        )
    return [cell.strip() for cell in file.written(position)]


def _with_absent_columns(
    read_batches: Callable[[], Iterable[Table]], wanted: Sequence[str]
) -> Iterator[Table]:
    """Yield a file's batches, with an empty column for each wanted one that only others have.

    A JSON key or a record's field may be absent from a whole batch. To tell that from a column
    that the file lacks, the file is read a second time, as far as is needed.
    """
    in_no_batch: set[str] | None = None
    for table in read_batches():
        absent = _absent(table, wanted) if table.has_header else set()
        if absent and in_no_batch is None:
            in_no_batch = set(absent)
            # Every batch of a CSV file has the same columns.
            for other in () if table.separator else read_batches():
                in_no_batch &= _absent(other, wanted)
                if not in_no_batch:
                    break
        to_add = sorted(absent - (in_no_batch or set()))
        if to_add:
            empty = pd.DataFrame(np.nan, table.frame.index, to_add)
            table = replace(table, frame=pd.concat([table.frame, empty], axis=1))
        yield table


def _absent(table: Table, wanted: Sequence[str]) -> set[str]:
    find = name_finder(table.names)
    return {name for name in wanted if find(name) is None}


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


# A text on each line


def _from_lines(source: Source, schema: Schema, kind: str) -> Iterator[FeatureTable]:
    needed = (*schema.as_written(schema.names), *schema.texts)
    if len(needed) > 1:
        raise InputError(
            f"{source}: each line has only one text, but the model needs {first_few(needed)}. Give "
            "a table with those columns."
        )
    if kind == "lines":
        source.notes.append(notes.lines_as_texts(source.file_name))
        texts = _plain_texts(TextStream(source))
    else:
        lines = TextStream(source, keep_returns=ends_rows_at_line_feeds(source))
        texts = (text for text, _ in texts_and_labels(source, lines))
    for part in in_parts(texts, len):
        yield FeatureTable(schema, sparse.csr_matrix((len(part), 0)), text_cells([part]))


def _plain_texts(lines: Iterable[str]) -> Iterator[str]:
    """Yield each line. A blank one is an empty text, unless no text follows it."""
    n_blank = 0
    for line in lines:
        if line.strip():
            yield from [""] * n_blank
            yield line
            n_blank = 0
        else:
            n_blank += 1


def _is_plain_text(source: Source, name: str, header: bool | None) -> bool:
    """Return whether each line is a text, and the file is no table with a column of this name."""
    start = [line for line in source.head_text.splitlines() if line.strip()][:SAMPLE_ROWS]
    if header or (header is None and _names_the_column(start, name)):
        return False
    if plain_name(source.name).lower().endswith((".csv", ".tsv")):
        return False
    if header is None and _has_columns(start):
        raise InputError(
            f"{source}: it looks like a table, but has no column '{name}', which the model "
            f"needs. Name it so or, if each line is one text, give {option('header', False)}."
        )
    return True


def _names_the_column(lines: list[str], name: str) -> bool:
    """Look for a header. After the first line, a lone word is just a short text."""
    for number, line in enumerate(lines, start=1):
        cells = re.split(f"[{SEPARATORS}]", line)
        could_be_header = number == 1 or len(cells) > 1
        if could_be_header and any(bare(clean_name(cell)) == bare(name) for cell in cells):
            return True
    return False


def _has_columns(lines: list[str]) -> bool:
    """Tell a table from prose, which has a space after a comma where a header seldom has."""
    for separator in SEPARATORS:
        if len(lines) > 1 and re.search(rf"[{separator}]\S", lines[0]):
            rows = csv.reader((line[:100_000] for line in lines), delimiter=separator)
            try:
                if len(set(map(len, rows))) == 1:
                    return True
            except csv.Error:
                return False
    return False


# Matrices


def _from_libsvm(source: Source, schema: Schema) -> Iterator[FeatureTable]:
    features = schema.feature_names
    first = _first_index(source, features)
    end = first + len(features)
    for X, _ in read_libsvm_features(source):
        if ((X.indices < first) | (X.indices >= end)).any():
            source.notes.append(notes.unseen_features(source.file_name))
        X.resize(X.shape[0], end)
        yield match_matrix(source, X[:, first:], features, schema)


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


def _from_arrays(source: Source, schema: Schema, kind: str) -> Iterator[FeatureTable]:
    """Yield all the rows at once. Their columns are the model's, unless the file names them."""
    features: Sequence[str] = schema.feature_names
    members = {member.name for member in walk(source)} if kind == "npz" else set()
    if kind == "npy" or {"format.npy", "indptr.npy"} <= members:
        arrays = {"X": read_lone_matrix(source)}
    else:
        arrays = read_matlab(source) if kind == "matlab" else read_npz(source)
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
        features = [name.strip() for name in names.tolist()]
    elif X.shape[1] != len(features):
        raise InputError(
            f"{source}: {name} has {X.shape[1]} columns, but the model has {len(features)} "
            "features. Give the same, or name them in feature_names."
        )
    yield match_matrix(source, X, features, schema)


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

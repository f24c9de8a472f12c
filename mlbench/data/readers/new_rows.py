"""Reading the rows that a model is to tag from a file. Any labels in it are ignored."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Matrix, has_infinite
from mlbench._utils.errors import InputError
from mlbench._utils.files.archives import walk
from mlbench._utils.files.sources import Source
from mlbench._utils.files.writing import expand_home
from mlbench._utils.wording import first_few, option
from mlbench.data.loading import is_path, load, own_path_first
from mlbench.data.readers.formats import lear
from mlbench.data.readers.formats.arff import Arff, read_arff_parts
from mlbench.data.readers.formats.libsvm import read_libsvm_features
from mlbench.data.readers.formats.named_arrays import role_of
from mlbench.data.readers.formats.separate import read_features
from mlbench.data.readers.matching import match_attributes, match_matrix, match_names, match_sheet
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import are_separate, data_and_xml, files_at, open_all
from mlbench.data.readers.recognition import FORMATS, read_variables, recognise
from mlbench.data.readers.tables.columns import find_column
from mlbench.data.readers.tables.delimited import is_number
from mlbench.data.readers.tables.encoding import stored_cells
from mlbench.data.readers.tables.fasttext import read_lines
from mlbench.data.readers.tables.sheet import Sheet
from mlbench.data.readers.tables.streams import TextStream, in_parts
from mlbench.data.readers.tables.text_lines import read_text_lines
from mlbench.data.schema import FeatureTable, Schema, stacked, text_cells


@dataclass
class NewRows:
    """A model's columns of some rows, with their `names` if the user chose a column for that."""

    table: FeatureTable
    names: list[str] | None = None
    notes: list[str] = field(default_factory=list)


def read_new_rows(
    name: str, schema: Schema, n_labels: int, reading: Reading, id_column: str | None = None
) -> Iterable[NewRows]:
    """Read the schema's columns from a file, a part at a time, or from a dataset's last half."""
    name = own_path_first(name)
    source = _source_of(name) if is_path(name) else None
    kind = source and recognise(source)
    has_only_text = len(schema.texts) == 1 and not schema.names
    if kind == "fasttext" and not schema.texts:
        kind = "table"
    if source and has_only_text and id_column is None and kind in ("table", "libsvm"):
        if (lines := read_text_lines(source, schema.texts[0], reading.header)) is not None:
            return _noted(source, _from_texts(source, lines, schema))
        kind = "table"
    if source and kind in FORMATS and (read := FORMATS[kind].sheets):
        reading.refuse_all_but(name, f"this format ({kind})", *FORMATS[kind].options)
        return _noted(source, _from_table(source, read, schema, n_labels, reading, id_column))
    if id_column is not None:
        raise InputError(
            f"{name}: {option('id')} takes a column of a CSV or TSV file, or of another table."
        )
    reading.refuse_all_but(name, "this format")
    if source and kind == "fasttext":
        texts = (text for text, _ in read_lines(source, TextStream(source)))
        return _noted(source, _from_texts(source, texts, schema))
    if source is None or kind not in ("arff", "libsvm", "matlab", "npy", "npz"):
        data = load(name)
        notes = [] if data.X_test is None else [f"{name}: its test rows were tagged."]
        table = data.tables[-1]
        if not (schema.texts and data.schema == schema):
            table = match_matrix(name, table.matrix, data.feature_names, schema)
        return [NewRows(table, notes=notes)]
    names = schema.feature_names
    tables: Iterable[FeatureTable]
    if kind == "arff":
        tables = (_from_arff(part, schema) for part in read_arff_parts(source))
    elif kind == "libsvm":
        tables = (match_matrix(source, X, names, schema) for X in _from_indices(source, names))
    else:
        tables = [match_matrix(source, *_from_variables(source, names, kind), schema)]
    return _noted(source, map(NewRows, tables))


def _noted(source: Source, parts: Iterable[NewRows]) -> Iterator[NewRows]:
    """Give each part what the reader has had to assume since the last."""
    for part in parts:
        yield replace(part, notes=list(source.notes))
        source.notes.clear()


def _source_of(name: str) -> Source | None:
    """Find the file that holds the rows, or None if the dataset has to be read whole."""
    if not (path := expand_home(name)).exists():
        return None
    sources = open_all(files := files_at(path))
    if any(lear.is_dictionary(each.name) for each in sources):
        return None
    found = data_and_xml(name, sources, files)[0]
    found = found[::2] if are_separate(found) else found
    if len(found) > 1:
        found[-1].note("this is the test half, whose rows were tagged.")
    return found[-1]


def _from_texts(source: Source, texts: Iterable[str], schema: Schema) -> Iterator[NewRows]:
    if len(needs := (*schema.names, *schema.texts)) > 1:
        raise InputError(
            f"{source}: each line has only one text, but the model needs {first_few(needs)}. Give "
            "a table with those columns."
        )
    for part in in_parts(texts, len):
        yield NewRows(FeatureTable(schema, sparse.csr_matrix((len(part), 0)), text_cells([part])))


def _from_table(
    source: Source,
    read: Callable[[Source, Reading, Sequence[str]], Iterable[Sheet]],
    schema: Schema,
    n_labels: int,
    reading: Reading,
    id_column: str | None,
) -> Iterator[NewRows]:
    # Read as a column of tags is, identifiers stay as they were written.
    as_tags = None if id_column is None else f"tags:{id_column}"
    reading = replace(reading, labels=as_tags, text=schema.texts)
    earlier, had_gaps = None, False
    for sheet in read(source, reading, [*schema.names, *schema.texts]):
        if earlier is not None:
            sheet.follow(earlier)
        rows, earlier = _from_sheet(source, sheet, schema, n_labels, reading, id_column), sheet
        gaps = [n for n in sheet.empty_lines if sheet.first_line < n < sheet.line_numbers[-1]]
        if gaps and id_column is None:
            if not had_gaps:
                source.note(
                    f"{sheet.source.line(gaps[0])} has no values, so it was tagged as a row of "
                    "training means."
                )
            rows, had_gaps = NewRows(_with_gaps(rows.table, sheet.line_numbers, gaps)), True
        yield rows


def _with_gaps(table: FeatureTable, lines: list[int], gaps: list[int]) -> FeatureTable:
    """A row whose values are all missing must keep its place, or later rows would lose theirs."""
    unknown = sparse.csr_matrix(np.full((len(gaps), len(table.schema.names)), np.nan))
    no_text = text_cells([[""] * len(gaps)] * len(table.schema.texts))
    table = stacked([table, FeatureTable(table.schema, unknown, no_text)])
    return table.take(np.argsort([*lines, *gaps]))


def _from_sheet(
    source: Source,
    sheet: Sheet,
    schema: Schema,
    n_labels: int,
    reading: Reading,
    id_column: str | None,
) -> NewRows:
    sheet.options = ("decimal", "dates")
    named = None if id_column is None else find_column(source, sheet.names, id_column)
    width = len(sheet.names) - (named is not None)
    needs = [*schema.names, *schema.texts]
    # A model does not keep the order of its text among its other columns.
    if not sheet.has_header and width == len(needs) and not (schema.names and schema.texts):
        source.note("it has no header, so its columns were taken in the model's order.")
        sheet.names = needs
        if named is not None:
            sheet.names.insert(named, "")
    elif not sheet.has_header and not schema.texts:
        if named is not None or width != len(schema.names) + n_labels:
            raise InputError(
                f"{source}: it has no header and {width} columns, but the model needs "
                f"{len(schema.names)}. Give just those, in order, or name an identifier with "
                f"{option('id')}."
            )
        source.note("it has no header, so its columns were taken to be the training file's.")
    positions, needed = match_names(source, sheet.names, schema)
    if named in positions:
        raise InputError(
            f"{source}: '{id_column}' is a feature of the model, so it cannot be {option('id')}."
        )
    known = (value for values in needed.categories.values() for value in values)
    if sheet.spellings is None and any(map(is_number, known)):
        # As numbers, the categories 1.1 and 1.10 would be one.
        sheet.spellings = lambda at: [cell.strip() or None for cell in sheet.written(at)]
    names = None if named is None else [cell.strip() for cell in sheet.written(named)]
    return NewRows(match_sheet(sheet, positions, needed, reading), names)


def _from_arff(file: Arff, schema: Schema) -> FeatureTable:
    source = file.table.source
    positions, needed = match_names(source, file.names, schema)
    typed, texts = positions[: len(needed.names)], positions[len(needed.names) :]
    for at, position in enumerate(typed):
        name, is_date = (
            file.table.attributes[position].name,
            file.table.attributes[position].is_date,
        )
        if is_date and at not in needed.dates:
            raise InputError(
                f"{source}: '{name}' is a date, but the model does not know it as one. Declare it "
                "as in the training data."
            )
        if at in needed.dates and not is_date:
            raise InputError(f"{source}: the model knows '{name}' as a date. Declare it as one.")
        if is_date:
            stored_cells(file.table, position)  # it refuses a date that cannot be read
    table = match_attributes(file.table, replace(schema, texts=()))
    return replace(table, schema=needed, texts=text_cells([file.texts(at) for at in texts]))


def _from_indices(source: Source, features: Sequence[str]) -> Iterator[Matrix]:
    first, width = _index_base(source, features), len(features)
    for X, _ in read_libsvm_features(source):
        if ((X.indices < first) | (X.indices >= first + width)).any():
            source.note("values of features that the model lacks were left out.")
        X.resize(X.shape[0], first + width)
        yield X[:, first:]


def _index_base(source: Source, features: Sequence[str]) -> int:
    """Tell where LIBSVM's indices start. A model that was trained on them has it in its names."""
    if (
        features[0] in ("#0", "#1")
        and features[-1] == f"#{int(features[0][1]) + len(features) - 1}"
    ):
        return int(features[0][1])
    first, widest = 1, 0
    for X, has_header in read_libsvm_features(source):
        if has_header or 0 in X.indices:
            first = 0
            break
        widest = max(widest, X.shape[1])
    if first and widest != len(features) + 1:
        raise InputError(
            f"{source}: its indices could count from 0 or from 1, and the model was not trained on "
            "LIBSVM. Give the rows in the format that it was trained on."
        )
    source.note(f"its features have no names, so index {first} was taken for '{features[0]}'.")
    return first


def _from_variables(
    source: Source, features: Sequence[str], kind: str | None
) -> tuple[Matrix, Sequence[str]]:
    """Return the rows, and their columns' names, which are the model's unless the file has any."""
    is_matlab = kind == "matlab"
    # A lone matrix needs no name.
    names_in_npz = {member.name for member in walk(source)} if kind == "npz" else set()
    if kind == "npy" or {"format.npy", "indptr.npy"} <= names_in_npz:
        arrays = {"X": read_features(source)}
    else:
        arrays = read_variables(source, is_matlab)
    halves = {role[1]: name for name in arrays if (role := role_of(name)) and role[0] == "X"}
    name = next((halves[half] for half in ("test", "", "train") if half in halves), None)
    X = None if name is None else arrays[name]
    if X is None or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"{source}: it needs a matrix of numbers named X or X_test.")
    if len(halves) > 1:
        source.note(f"the rows of {name} were tagged.")
    if has_infinite(X):
        raise InputError(
            f"{source}: {name} has an infinite value. Give a number, or NaN if missing."
        )
    X = X.T if is_matlab and X.shape[1] != len(features) == X.shape[0] else X
    names = arrays.get("feature_names")
    if isinstance(names, np.ndarray) and names.dtype.kind == "U" and names.shape == X.shape[1:]:
        return X, [each.strip() for each in names.tolist()]
    if X.shape[1] != len(features):
        raise InputError(
            f"{source}: {name} has {X.shape[1]} columns, but the model has {len(features)} "
            "features. Give the same, or name them in feature_names."
        )
    return X, features

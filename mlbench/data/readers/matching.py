"""Finding a model's columns, by name, among those of new rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, first_few
from mlbench.data.readers.formats.arff import Arff
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.attributes import (
    Attribute,
    AttributeTable,
    sparse_columns,
    typed_features,
    with_columns,
)
from mlbench.data.readers.tables.column_types import typed_as
from mlbench.data.readers.tables.columns import name_finder
from mlbench.data.readers.tables.lists import first_cells
from mlbench.data.readers.tables.table import Table, table_of_frame
from mlbench.data.readers.tables.values import is_number
from mlbench.data.readers.tables.vectors import with_known_vectors
from mlbench.data.schema import FeatureTable, Schema, text_cells
from mlbench.notes.note import Note
from mlbench.notes.tables import unseen_categories

_FEWEST_CLASS_NUMBERS = 5


def match_names(where: object, names: Sequence[str], schema: Schema) -> tuple[list[int], Schema]:
    """Return the position among `names` of each column that is needed, and those columns' types.

    Those of free text come last. The types are the schema's, but for a category that the table
    holds already one-hot encoded.
    """
    find = name_finder(names)
    encoded = {at for at in schema.categories if None not in map(find, schema.encoded_names(at))}
    if encoded:
        schema = schema.with_encoded(encoded)
    positions, lacking = [], []
    for name in (*schema.names, *schema.texts):
        position = find(name)
        if position is None:
            lacking.append(name)
        else:
            positions.append(position)
    if lacking:
        # A table that has some of a vector's places needs the others, and not the vector.
        found = [name for name in schema.names if find(name) is not None]
        if not set(schema.as_written(found)) & set(schema.vectors):
            lacking = schema.as_written(lacking)
        raise InputError(
            f"{where}: it lacks {counted(len(lacking), 'column')} that the model needs: "
            f"{first_few(list(map(repr, lacking)))}. Name them as in the training data."
        )
    if len(set(positions)) < len(positions):
        ((shared, _),) = Counter(positions).most_common(1)
        raise InputError(
            f"{where}: the model has features like '{names[shared]}' that differ only in case, and "
            "there is one column for them. Name each exactly."
        )
    return positions, schema


def match_table(table: Table, schema: Schema, reading: Reading) -> FeatureTable:
    """Return the model's columns of a table, read with the types that the model knows."""
    table = with_known_vectors(table, schema)
    positions, schema = match_names(table.source, table.names, schema)
    n_typed = len(schema.names)
    known = {}
    for feature, position in enumerate(positions[:n_typed]):
        known[position] = Attribute(
            table.names[position],
            schema.categories.get(feature),
            is_date=feature in schema.dates,
            date_order=schema.dates.get(feature),
        )
        _refuse_class_numbers(table, position, schema.categories.get(feature))
    features = _as_features(typed_as(table, known, reading), range(n_typed), schema)
    return replace(features, texts=text_cells([table.written(at) for at in positions[n_typed:]]))


def _refuse_class_numbers(table: Table, position: int, values: Sequence[str] | None) -> None:
    """Refuse a column of numbers for a category of words, none of which it could ever match."""
    if not values or any(map(is_number, values)):
        return
    cells = first_cells(table.column(position))
    # A few rows may well have values that the model never saw.
    if len(cells) >= _FEWEST_CLASS_NUMBERS and all(is_number(str(cell)) for cell in cells):
        raise InputError(
            f"{table.source}: '{table.names[position]}' holds numbers, but the model knows it by "
            f"names such as '{values[0]}'. Write the names."
        )


def match_frame(frame: pd.DataFrame, schema: Schema) -> tuple[FeatureTable, list[Note]]:
    """Return the model's columns of a user's DataFrame, and notes on what had to be assumed."""
    table = replace(table_of_frame(frame, "The DataFrame"), options=())
    # Columns that pandas has only numbered are taken in order, as those of a matrix are.
    is_numbered = frame.columns.equals(pd.RangeIndex(len(table.names)))
    if is_numbered and set(table.names) != set(schema.names) and not schema.texts:
        for names in (schema.names, schema.feature_names):
            if len(names) == len(table.names):
                table = table.renamed(names)
    return match_table(table, schema, Reading()), table.source.notes


def without_other_columns(table: FeatureTable, schema: Schema) -> FeatureTable:
    """Cut a dataset's table down for a model that was trained on only some of its columns."""
    needed = [*schema.names, *schema.texts]
    has_all = {*table.schema.names, *table.schema.texts}.issuperset(needed)
    return table.with_columns(needed) if has_all else table


def match_arff(file: Arff, schema: Schema) -> FeatureTable:
    """Return the model's columns of an ARFF file, which declares types of its own."""
    table = file.table
    positions, schema = match_names(table.source, table.names, schema)
    typed, texts = positions[: len(schema.names)], positions[len(schema.names) :]
    attributes, recoded = list(table.attributes), {}
    for feature, position in enumerate(typed):
        _require_declared_alike(table, position, schema, feature)
        known, declared = schema.categories.get(feature), attributes[position].values
        if known is not None and declared is not None:
            found = map(name_finder(known), declared)
            # A missing cell becomes -1, and so takes the last of these.
            codes = np.array([*(len(known) if code is None else code for code in found), np.nan])
            cells = np.nan_to_num(file.numbers(position), nan=-1).astype(int)
            recoded[position] = sparse_columns(codes[cells])
            attributes[position] = Attribute(table.names[position], known)
    table = replace(table, attributes=tuple(attributes), cells=with_columns(table.cells, recoded))
    features = _as_features(table, typed, schema)
    return replace(features, texts=text_cells([file.written(position) for position in texts]))


def match_matrix(where: object, X: Matrix, names: Sequence[str], schema: Schema) -> FeatureTable:
    """Return the model's features of a matrix whose columns have these names."""
    if schema.texts:
        raise InputError(
            f"{where}: the model needs the text of '{schema.texts[0]}', and these rows have only "
            "numbers. Give a table with that column."
        )
    encoded = Schema(schema.feature_names)
    if tuple(names) != encoded.names:
        positions, _ = match_names(where, names, encoded)
        X = X[:, positions]
    return FeatureTable(encoded, X.tocsr() if sparse.issparse(X) else X)


def _require_declared_alike(
    table: AttributeTable, position: int, schema: Schema, feature: int
) -> None:
    """Refuse an attribute whose declared type is not that of the model's feature."""
    attribute, source = table.attributes[position], table.source
    if attribute.is_date and feature not in schema.dates:
        raise InputError(
            f"{source}: '{attribute.name}' is a date, but the model does not know it as one. "
            "Declare it as in the training data."
        )
    if feature in schema.dates and not attribute.is_date:
        raise InputError(
            f"{source}: the model knows '{attribute.name}' as a date. Declare it as one."
        )
    if attribute.problem and not attribute.is_date:
        raise InputError(
            f"{source}: the model needs '{attribute.name}', which is a string or a date. Declare "
            "it as in the training data."
        )
    if feature in schema.categories and attribute.values is None:
        raise InputError(
            f"{source}: '{attribute.name}' is not nominal, but the model knows it as a category. "
            f"Declare it as {{{','.join(schema.categories[feature][:5])}}}."
        )


def _as_features(table: AttributeTable, positions: Sequence[int], schema: Schema) -> FeatureTable:
    """Take the columns, whose categories are the schema's by now, and note any other values."""
    if not positions:
        return FeatureTable(schema, sparse.csr_matrix((len(table), 0)))
    found = typed_features(table, positions, {positions[at] for at in schema.categories})
    unexpected = found.schema.categories.keys() - schema.categories.keys()
    if unexpected:
        raise InputError(
            f"{table.source}: '{found.schema.names[min(unexpected)]}' is nominal, but the model "
            "knows it as a number. Declare it as numeric."
        )
    with_unseen = []
    for feature, known in schema.categories.items():
        if (found.values[:, feature].data >= len(known)).any():
            with_unseen.append(found.schema.names[feature])
    if with_unseen:
        table.source.notes.append(unseen_categories(table.source.file_name, with_unseen))
    return FeatureTable(schema, found.values.tocsr())

"""Finding a model's columns, by name, among those of a table of new rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.column_types import typed_as
from mlbench.data.readers.tables.columns import name_finder
from mlbench.data.readers.tables.encoding import (
    Attribute,
    AttributeTable,
    sparse_column,
    typed_features,
    with_columns,
)
from mlbench.data.readers.tables.frames import column_names, sheet_of_frame
from mlbench.data.readers.tables.sheet import Sheet
from mlbench.data.schema import FeatureTable, Schema, text_cells


def match_names(where: object, names: Sequence[str], schema: Schema) -> tuple[list[int], Schema]:
    """Return the position among `names` of each column that is needed, and those columns' types.

    Those of free text come last. The types are the schema's, but for a category that the table
    holds already one-hot encoded.
    """
    find = name_finder(names)
    encoded = {at for at in schema.categories if None not in map(find, schema.encoded_names(at))}
    if encoded:
        schema = schema.with_encoded(encoded)
    needed = (*schema.names, *schema.texts)
    positions = [at for at in map(find, needed) if at is not None]
    if len(positions) < len(needed):
        lacking = [repr(name) for name in needed if find(name) is None]
        more = f", and {len(lacking) - 5} more" if len(lacking) > 5 else ""
        raise InputError(
            f"{where}: it lacks {counted(len(lacking), 'column')} that the model needs: "
            f"{', '.join(lacking[:5])}{more}. Name them as in the training data."
        )
    if len(set(positions)) < len(positions):
        twice = names[Counter(positions).most_common(1)[0][0]]
        raise InputError(
            f"{where}: the model has features like '{twice}' that differ only in case, and "
            "there is one column for them. Name each exactly."
        )
    return positions, schema


def match_frame(frame: pd.DataFrame, schema: Schema) -> tuple[FeatureTable, list[str]]:
    """Return the model's columns of a DataFrame, and notes on what had to be assumed."""
    label = "The DataFrame"
    names = column_names(frame, label)
    # Columns that pandas has only numbered are taken in order, as those of a matrix are.
    if (
        frame.columns.equals(pd.RangeIndex(len(names)))
        and set(names) != set(schema.names)
        and not schema.texts
    ):
        for in_order in (schema.names, schema.feature_names):
            if len(in_order) == len(names):
                names = list(in_order)
    positions, needed = match_names(label, names, schema)
    sheet = sheet_of_frame(frame.iloc[:, positions], label, Reading(text=needed.texts))
    sheet.options = ()
    return match_sheet(sheet, range(len(positions)), needed, Reading()), sheet.source.notes


def match_sheet(
    sheet: Sheet, positions: Sequence[int], schema: Schema, reading: Reading
) -> FeatureTable:
    """Read these columns of a sheet as the schema's, which `match_names` has paired them with."""
    typed, texts = positions[: len(schema.names)], positions[len(schema.names) :]
    attributes = {
        position: Attribute(
            sheet.names[position],
            schema.categories.get(at),
            is_date=at in schema.dates,
            date_order=schema.dates.get(at),
        )
        for at, position in enumerate(typed)
    }
    table = _finished(typed_as(sheet, attributes, reading), range(len(typed)), schema)
    return replace(table, texts=text_cells([sheet.written(at) for at in texts]))


def match_attributes(table: AttributeTable, schema: Schema) -> FeatureTable:
    """Return the model's columns of a table that declares types and categories of its own."""
    positions, schema = match_names(table.source, [each.name for each in table.attributes], schema)
    attributes, recoded = list(table.attributes), {}
    if unusable := [attributes[at].name for at in positions if attributes[at].problem]:
        raise InputError(
            f"{table.source}: the model needs '{unusable[0]}', which is a string or a date. "
            "Declare it as in the training data."
        )
    for at, known in schema.categories.items():
        position = positions[at]
        attribute = attributes[position]
        if attribute.values is None:
            raise InputError(
                f"{table.source}: '{attribute.name}' is not nominal, but the model knows it as a "
                f"category. Declare it as {{{','.join(known[:5])}}}."
            )
        found = map(name_finder(known), attribute.values)
        codes = np.array([*(len(known) if code is None else code for code in found), np.nan])
        cells = table.cells[:, position].toarray().ravel()
        recoded[position] = sparse_column(codes[np.nan_to_num(cells, nan=-1).astype(int)])
        attributes[position] = Attribute(attribute.name, known)
    table = replace(table, attributes=tuple(attributes), cells=with_columns(table.cells, recoded))
    return _finished(table, positions, schema)


def match_matrix(where: object, X: Matrix, names: Sequence[str], schema: Schema) -> FeatureTable:
    """Return the model's features of a matrix whose columns have these names."""
    if schema.texts:
        raise InputError(
            f"{where}: the model needs the text of '{schema.texts[0]}', and these rows have only "
            "numbers. Give a table with that column."
        )
    encoded = Schema(schema.feature_names)
    if tuple(names) != encoded.names:
        X = X[:, match_names(where, names, encoded)[0]]
    return FeatureTable(encoded, X.tocsr() if sparse.issparse(X) else X)


def _finished(table: AttributeTable, positions: Sequence[int], schema: Schema) -> FeatureTable:
    """Take the columns, whose categories are the schema's by now, and note any other values."""
    if not positions:
        return FeatureTable(schema, sparse.csr_matrix((table.cells.shape[0], 0)))
    found = typed_features(table, positions, {positions[at] for at in schema.categories})
    if unexpected := found.schema.categories.keys() - schema.categories.keys():
        raise InputError(
            f"{table.source}: '{found.schema.names[min(unexpected)]}' is nominal, but the model "
            "knows it as a number. Declare it as numeric."
        )
    unseen = [
        found.schema.names[at]
        for at, known in schema.categories.items()
        if (found.values[:, at].data >= len(known)).any()
    ]
    if unseen:
        table.source.note(
            f"values that the model never saw count as no category, in {', '.join(unseen)}."
        )
    return FeatureTable(schema, found.values.tocsr())

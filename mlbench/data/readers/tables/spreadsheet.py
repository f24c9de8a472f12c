"""Datasets in CSV files, TSV files or DataFrames, whose columns' types come from their values."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.dataset import Dataset
from mlbench.data.leaks.columns import Column, column_of_cells
from mlbench.data.leaks.screening import screened
from mlbench.data.readers.assembly import assemble
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.column_types import typed_as, typed_tables
from mlbench.data.readers.tables.columns import (
    bare,
    choose_labels,
    matching_order,
    require_same_columns,
)
from mlbench.data.readers.tables.encoding import (
    Attribute,
    AttributeTable,
    encode_labels,
    typed_features,
)
from mlbench.data.readers.tables.roles import (
    find_roles,
    read_groups,
    read_ids,
    read_tags,
    read_times,
)
from mlbench.data.readers.tables.sheet import Sheet
from mlbench.data.readers.tables.tags import tag_matrices
from mlbench.data.schema import FeatureTable, Schema

# A sheet keeps 15 digits of a number, which would merge longer identifiers.
_LONG_NUMBER = 1e15


def dataset_of_sheets(sheets: Sequence[Sheet], reading: Reading) -> Dataset:
    """Choose the labels and the features of a training sheet, and of any others alike."""
    train, source = sheets[0], sheets[0].source
    sheets = [train, *(test.take(matching_order(train.names, test.names)) for test in sheets[1:])]
    for test in sheets[1:]:
        names = ([f"'{name}'" for name in sheet.names] for sheet in (train, test))
        require_same_columns(source, test.source, test.first_line, *names)
    if reading.tag_separator is not None and reading.tag_column is None:
        raise InputError(
            f"{source}: {option('tag-separator')} needs a column of tags. Name it with "
            f"{option('labels', 'tags:COLUMN')}."
        )
    roles = find_roles(train, reading)
    unnamed = _unnamed(sheets, roles)
    unused = {*roles, *unnamed}
    kept = [at for at in range(len(train.names)) if at not in unused]
    if not kept and not reading.text:
        remedy = "Check the separator" if train.delimiter else "Add one, or drop fewer"
        raise InputError(f"{source}: no column is left as a feature. {remedy}.")

    tables = typed_tables(sheets, kept, reading)
    if reading.tag_column is None:
        labels = choose_labels(tables[0], reading.labels)
        all_labels = [encode_labels(table, labels, reading.keep_unknown) for table in tables]
        label_names = [tables[0].attributes[at].name for at in labels]
    else:
        labels, (all_labels, label_names) = [], tag_matrices(source, read_tags(sheets, reading))
    features = sorted(set(range(len(kept))) - set(labels))
    # A column that is unfit to be a feature may yet be the group, as a customer's name is.
    unfit = {at: problem for at in features if (problem := tables[0].attributes[at].problem)}
    features = [at for at in features if at not in unfit]
    if unfit and not (features or reading.text):
        raise InputError(next(iter(unfit.values())))
    if features or not reading.text:
        typed = [typed_features(table, features) for table in tables]
    else:
        typed = [FeatureTable(Schema(()), np.zeros((Y.shape[0], 0))) for Y in all_labels]
    encoded = [
        each.name
        for at, each in zip(kept, tables[0].attributes, strict=True)
        if each.values is not None and at not in train.categorical
    ]
    if encoded:
        source.note(f"these text columns were one-hot encoded: {', '.join(encoded)}.")
    halves = [(half.values, Y) for half, Y in zip(typed, all_labels, strict=True)]
    column = {role: at for at, role in roles.items()}
    dropped = [at for at, role in roles.items() if role == "drop"]
    data = assemble(
        [sheet.source for sheet in sheets],
        halves,
        label_names,
        typed[0].schema,
        texts={
            train.names[at]: [sheet.written(at) for sheet in sheets]
            for at, role in roles.items()
            if role == "text"
        },
        groups=[read_groups(s, column["group"]) for s in sheets] if "group" in column else None,
        times=read_times(sheets, column["time"], reading) if "time" in column else None,
        ids=read_ids(sheets, [*dropped, 0] if 0 in unnamed else dropped),
    )
    others = dict.fromkeys([*dropped, *unnamed, *(kept[at] for at in unfit)])
    cells = train.numbers.tocoo()
    for at in np.unique(cells.col[np.abs(cells.data) >= 2**53]).tolist():
        if at in kept:  # as a feature it has lost its last digits, so it is read again
            others[at] = None
    data, grouping = screened(data, reading, (_whole_column(sheets, at) for at in others))
    for at, problem in unfit.items():
        if train.names[kept[at]] not in grouping:
            raise InputError(problem)
    return data


def _whole_column(sheets: Sequence[Sheet], index: int) -> Column:
    name = sheets[0].names[index]
    numbers, texts = map(np.concatenate, zip(*(s.column(index) for s in sheets), strict=True))
    if (np.abs(numbers) >= _LONG_NUMBER).any():
        return column_of_cells(name, [cell for sheet in sheets for cell in sheet.written(index)])
    if not texts.any():
        return Column(name, numbers)
    return column_of_cells(name, [cell for sheet in sheets for cell in sheet.strings(index)])


def numeric_table(sheet: Sheet, reading: Reading) -> AttributeTable:
    """Read every column as numbers, but for row names and whichever of the dropped it has."""
    unused = {at for at, name in enumerate(sheet.names) if bare(name) in map(bare, reading.drop)}
    unused.update(_unnamed([sheet], {}))
    kept = {at: Attribute(name) for at, name in enumerate(sheet.names) if at not in unused}
    if not kept:
        raise InputError(f"{sheet.source}: no column is left. Check the separator.")
    return typed_as(sheet, kept, reading)


def _unnamed(sheets: Sequence[Sheet], roles: Mapping[int, str]) -> list[int]:
    """Find the row names that pandas and R write first, and the gap after a last separator."""
    names, unused = sheets[0].names, []
    if names[0] in ("", "Unnamed: 0") and roles.get(0, "drop") == "drop":
        sheets[0].source.note("its first column has no name, and was taken for row names.")
        unused.append(0)
    for at in reversed(range(len(names))):
        if names[at] not in ("", str(at + 1)) or any(any(each.strings(at)) for each in sheets):
            break
        unused.append(at)
    return unused

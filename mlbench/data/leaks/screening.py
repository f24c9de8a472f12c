"""Examining a table's columns for leaks, and leaving them out, grouping by them or objecting.

The leaks are row numbers, identifiers, drift and copies of the labels. Only the training rows are
examined, so that no test row informs a choice.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.data.contents import Contents
from mlbench.data.copies import find_copies, first_of_linked
from mlbench.data.leaks.association import LabelStatistics, labels_drift
from mlbench.data.leaks.columns import (
    Column,
    are_fields,
    codes_among_texts,
    column_of_cells,
    feature_columns,
    without_columns,
)
from mlbench.data.leaks.identifiers import (
    identifier_share,
    is_row_number,
    may_be_identifier,
    owners,
)
from mlbench.data.leaks.label_copies import (
    copies_labels,
    sorts_labels,
    summarises_labels,
    texts_and_flags_that_copy_labels,
)
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.schema import FeatureTable, Schema, stacked
from mlbench.notes import data as say
from mlbench.notes.note import Note
from mlbench.notes.vectors import places_leak


@dataclass
class Findings:
    """The columns that would leak. `groups` has a number for every training and test row."""

    row_numbers: list[Column] = field(default_factory=list)
    identifiers: list[Column] = field(default_factory=list)
    groups: Array | None = None
    drifting: list[Column] = field(default_factory=list)
    sorting: list[str] = field(default_factory=list)
    label_copies: list[str] = field(default_factory=list)


@dataclass
class _Suspects:
    """The columns that look like times or identifiers. They leak only if the labels follow them."""

    times: list[Column] = field(default_factory=list)
    identifiers: list[Column] = field(default_factory=list)


def screen(contents: Contents, reading: Reading) -> Contents:
    """Look for leaks. Mend those that need no choice by the user, and object to the others."""
    schema = contents.tables[0].schema
    kept = _kept_names(schema, reading)
    findings = _find_leaks(contents, set(kept), reading.independent)
    objections = _objections_to_places(findings, contents)
    objections += _objections(findings, schema, contents.is_table)

    leaving = list(findings.row_numbers)
    # Numbers with decimals may be a measurement of each group, and do no harm once it is whole.
    leaving += [column for column in findings.identifiers if column.is_feature and column.is_whole]
    leaving = [column for column in leaving if not _is_place(column, schema)]
    is_every_feature = len(leaving) == len(schema.names) + len(schema.texts)
    if leaving and (is_every_feature or not contents.is_table):
        objections += _objection_to_keeping(leaving, contents)
        findings, leaving = Findings(), []

    grouping = {column.name for column in findings.identifiers}
    for column in contents.unused:
        if column.problem and column.name not in grouping:
            raise InputError(column.problem)

    safeguards, advice = _safeguards_and_advice(findings)
    if kept:
        safeguards.append(say.kept_by_user(schema.as_written(kept)))
    return replace(
        contents,
        tables=_mended_tables(contents.tables, leaving, findings),
        unused=(),
        notes=(*contents.notes, *advice),
        safeguards=tuple(safeguards),
        objections=tuple(objections),
    )


def _training_labels(contents: Contents) -> LabelStatistics:
    labels = contents.labels[0]
    return LabelStatistics(labels.present, labels.unknown, labels.names)


def _find_leaks(contents: Contents, kept: Collection[str], independent: bool) -> Findings:
    """Examine the features, but for those that the user has `kept`, and the unused columns."""
    training, all_rows = contents.tables[0], stacked(contents.tables)
    labels = _training_labels(contents)
    findings, suspects = Findings(), _Suspects()

    # A row that was copied together with its number does not make that number repeat.
    rows = _rows_without_copies(training)
    examined_labels = labels.take(rows)
    is_field = are_fields(training)
    for column in feature_columns(all_rows):
        if column.name not in kept:
            fields = training if is_field[column.position] else None
            _examine_feature(column, rows, examined_labels, fields, findings, suspects)
    for name in texts_and_flags_that_copy_labels(training, labels):
        if name not in kept:
            findings.label_copies.append(name)

    # Copies share their labels too, and are kept together in any case.
    if findings.row_numbers:
        rows = _rows_without_copies(without_columns(training, findings.row_numbers))
        examined_labels = labels.take(rows)
    unused = (column_of_cells(column.name, column.cells) for column in contents.unused)
    for column in chain(unused, codes_among_texts(all_rows)):
        if column.name not in kept:
            _examine_unused(column, rows, examined_labels, independent, suspects)

    if contents.is_table and not independent and training.groups is None:  # else the user chose
        _find_groups(findings, suspects.identifiers, labels, rows)
    grouping = {column.name for column in findings.identifiers}
    findings.row_numbers = [col for col in findings.row_numbers if col.name not in grouping]

    if training.times is None:
        groups = training.groups if findings.groups is None else findings.groups
        times = [column for column in suspects.times if column.name not in grouping]
        findings.drifting = _drifting(times, labels, rows, groups)
    return findings


def _examine_feature(
    column: Column,
    rows: Array,
    labels: LabelStatistics,
    table: FeatureTable | None,
    findings: Findings,
    suspects: _Suspects,
) -> None:
    """Judge a feature by these rows, whose `labels` are given, and list it where it belongs.

    The `table` is given if the feature is one of its own fields, which are held to more.
    """
    cells = column.take(rows)
    is_copy = summarises_labels(cells, labels)
    if table is not None and not is_copy:
        # A customer who alone has some set of labels can be told from them too, and is no copy.
        is_copy = copies_labels(cells, labels, table, may_be_code=not may_be_identifier(cells))
    if is_copy:
        findings.label_copies.append(column.name)
        return
    if cells.holds_dates:
        suspects.times.append(column)
        return

    if is_row_number(cells):
        findings.row_numbers.append(column)
    elif cells.may_hold_times:
        suspects.times.append(column)
    elif sorts_labels(cells, labels):
        findings.sorting.append(column.name)
        return
    # So may a row number be, where a table lists the same customers month after month.
    if may_be_identifier(cells):
        suspects.identifiers.append(column)


def _examine_unused(
    column: Column, rows: Array, labels: LabelStatistics, independent: bool, suspects: _Suspects
) -> None:
    """Judge a column that is no feature. Others can give it away, as words do a row's season."""
    cells = column.take(rows)
    if summarises_labels(cells, labels):
        return
    if cells.holds_dates and not independent:
        suspects.times.append(column)
    if may_be_identifier(cells):
        suspects.identifiers.append(column)


def _find_groups(
    findings: Findings, candidates: list[Column], labels: LabelStatistics, rows: Array
) -> None:
    """Group by the column that gives most away, and then by any that still does between groups."""
    examined_labels = labels.take(rows)
    while candidates:
        leaking = []
        for column in candidates:
            if findings.groups is None:
                share = identifier_share(column.take(rows), examined_labels)
            else:
                # One row for each group and value, so that the groups' own share does not count.
                pairs = np.c_[findings.groups, owners(column)]
                sample = rows[_first_occurrences(pairs[rows])]
                share = identifier_share(column.take(sample), labels.take(sample))
            if share:
                leaking.append((column, share))
        if not leaking:
            return
        # A customer's weight marks the same rows as their number does, and the number wins.
        best, _ = max(leaking, key=lambda pair: (pair[0].is_whole, pair[1]))
        findings.identifiers.append(best)
        first_rows = first_of_linked([owners(column) for column in findings.identifiers])
        findings.groups = np.unique(first_rows, return_inverse=True)[1]
        candidates = [column for column, _ in leaking if column is not best]


def _drifting(
    times: list[Column], labels: LabelStatistics, rows: Array, groups: Array | None
) -> list[Column]:
    if groups is not None:  # the rows of one customer may well share a date and their labels
        rows = rows[_first_occurrences(groups[rows])]
    return [column for column in times if labels_drift(column.take(rows), labels.take(rows))]


def _rows_without_copies(table: FeatureTable) -> Array:
    """Return the positions of the rows that copy no earlier row."""
    copies = find_copies(table)
    return np.arange(len(table)) if copies is None else _first_occurrences(copies)


def _first_occurrences(values: Array) -> Array:
    """Return the position at which each different number, or row of numbers, first occurs."""
    axis = 0 if values.ndim > 1 else None  # None is far quicker
    return np.sort(np.unique(values, axis=axis, return_index=True)[1])


def _kept_names(schema: Schema, reading: Reading) -> list[str]:
    """Return the features that the user insists on, as the schema spells them."""
    if not reading.keep:  # which spares an index of millions of names
        return []
    features = [*schema.names, *schema.texts]
    find = name_finder(features)
    dropped = {bare(name) for name in reading.drop}
    names = []
    vectors = {bare(name): name for name in schema.vectors if find(name) is None}
    for name in schema.with_places(vectors.get(bare(name), name) for name in reading.keep):
        if bare(name) in dropped:
            raise InputError(
                f"Both {option('drop')} and {option('keep')} name the column '{name}'. Give it "
                "one role."
            )
        position = find(name)
        if position is None:
            choices = schema.as_written(features)
            raise InputError(f"{option('keep')}: {unknown_name('feature', name, choices, 10)}")
        names.append(features[position])
    return list(dict.fromkeys(names))


def _mended_tables(
    tables: Sequence[FeatureTable], leaving: Sequence[Column], findings: Findings
) -> tuple[FeatureTable, ...]:
    mended = []
    start = 0
    for table in tables:
        rows = slice(start, start + len(table))
        start = rows.stop
        if leaving:
            table = without_columns(table, leaving)
        if findings.groups is not None:
            table = replace(table, groups=findings.groups[rows])
        if findings.row_numbers and table.ids is None:  # it names the rows, as if it were dropped
            numbers = findings.row_numbers[0].values[rows]
            table = replace(table, ids=np.array([f"{number:.0f}" for number in numbers], object))
        mended.append(table)
    return tuple(mended)


def _safeguards_and_advice(findings: Findings) -> tuple[list[Note], list[Note]]:
    """Return notes for the record, which name no option, and notes that say how to overrule."""
    safeguards, advice = [], []
    for column in findings.row_numbers:
        safeguards.append(say.row_number(column.name))
        advice.append(say.row_number_advice(column.name))
    for column in findings.identifiers:
        safeguards.append(say.grouped_by_identifier(column.name))
        advice.append(say.identifier_advice(column.name, column.is_feature))
    return safeguards, advice


def _objections(findings: Findings, schema: Schema, is_table: bool) -> list[Note]:
    # A table's vector is dropped or kept whole.
    copies, sorting = findings.label_copies, findings.sorting
    if is_table:
        copies, sorting = schema.as_written(copies), schema.as_written(sorting)
    objections = []
    if copies:
        objections.append(say.labels_restated(copies, is_table))
    for name in sorting:
        objections.append(say.sorts_a_label(name, is_table))
    for column in findings.drifting:
        objections.append(say.labels_drift(column.name, column.is_feature))
    groups = findings.groups
    # Identifiers that cross each other, as users and items do, link most rows into one group.
    if groups is not None and 2 * np.bincount(groups).max() > len(groups):
        objections.append(say.identifiers_cross([column.name for column in findings.identifiers]))
    return objections


def _objections_to_places(findings: Findings, contents: Contents) -> list[Note]:
    """Take the places of vectors off the row numbers and times, and object to those that leak.

    A model needs its vectors whole, so no place can be left out, or be made the time.
    """
    schema, labels = contents.tables[0].schema, _training_labels(contents)
    leaking = [column.name for column in findings.drifting if _is_place(column, schema)]
    for column in findings.row_numbers:
        if _is_place(column, schema) and labels_drift(column.take(np.arange(len(labels))), labels):
            leaking.append(column.name)
    findings.drifting = [col for col in findings.drifting if not _is_place(col, schema)]
    findings.row_numbers = [col for col in findings.row_numbers if not _is_place(col, schema)]
    return [places_leak(leaking)] if leaking else []


def _is_place(column: Column, schema: Schema) -> bool:
    return any(column.position in places for places in schema.vectors.values() if column.is_feature)


def _objection_to_keeping(leaving: Sequence[Column], contents: Contents) -> list[Note]:
    """Object to row numbers and identifiers that cannot be left out, if the labels follow them."""
    labels = _training_labels(contents)
    names = []
    for column in leaving:
        cells = column.take(np.arange(len(labels)))
        # An identifier was found because the labels follow it. A row number need not leak.
        if not is_row_number(cells) or labels_drift(cells, labels):
            names.append(column.name)
    return [say.only_identifies_rows(names, contents.is_table)] if names else []

"""Acting on the columns that would leak: leaving them out, grouping by them, or objecting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.data.contents import Contents
from mlbench.data.leaks.association import labels_drift
from mlbench.data.leaks.columns import Column, column_of_cells, without_columns
from mlbench.data.leaks.findings import Findings, find_leaks, training_labels
from mlbench.data.leaks.identifiers import is_row_number
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.schema import FeatureTable, Schema
from mlbench.notes import data as say
from mlbench.notes.note import Note


@dataclass(frozen=True)
class Screening:
    """Contents whose leaks were mended where that is safe, and what was done or is left to do.

    Parameters
    ----------
    contents : Contents
        Without row numbers, and grouped by any identifier. Its notes say how to overrule that.
    safeguards : tuple of Note, default=()
        What was done or overruled, for a run's record.
    objections : tuple of Note, default=()
        The leaks that only the user can settle.
    """

    contents: Contents
    safeguards: tuple[Note, ...] = ()
    objections: tuple[Note, ...] = ()


def screen(contents: Contents, reading: Reading) -> Screening:
    """Look for leaks, and mend those that need no choice by the user."""
    schema = contents.tables[0].schema
    kept = _kept_names(schema, reading)
    unused = (column_of_cells(column.name, column.cells) for column in contents.unused)
    findings = find_leaks(contents, unused, kept, reading.independent)
    objections = _objections(findings, contents.is_table)

    leaving = list(findings.row_numbers)
    # Numbers with decimals may be a measurement of each group, and do no harm once it is whole.
    leaving += [column for column in findings.identifiers if column.is_feature and column.is_whole]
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
        safeguards.append(say.kept_by_user(kept))
    tables = _mended_tables(contents.tables, leaving, findings)
    mended = replace(contents, tables=tables, notes=(*contents.notes, *advice), unused=())
    return Screening(mended, tuple(safeguards), tuple(objections))


def _kept_names(schema: Schema, reading: Reading) -> list[str]:
    """Return the features that the user insists on, as the schema spells them."""
    features = [*schema.names, *schema.texts]
    find = name_finder(features)
    dropped = {bare(name) for name in reading.drop}
    names = []
    for name in reading.keep:
        if bare(name) in dropped:
            raise InputError(
                f"Both {option('drop')} and {option('keep')} name the column '{name}'. Give it "
                "one role."
            )
        position = find(name)
        if position is None:
            raise InputError(f"{option('keep')}: {unknown_name('feature', name, features, 10)}")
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


def _objections(findings: Findings, is_table: bool) -> list[Note]:
    objections = []
    if findings.label_copies:
        objections.append(say.labels_restated(findings.label_copies, is_table))
    for name in findings.sorting:
        objections.append(say.sorts_a_label(name, is_table))
    for column in findings.drifting:
        objections.append(say.labels_drift(column.name, column.is_feature))
    groups = findings.groups
    # Identifiers that cross each other, as users and items do, link most rows into one group.
    if groups is not None and 2 * np.bincount(groups).max() > len(groups):
        objections.append(say.identifiers_cross([column.name for column in findings.identifiers]))
    return objections


def _objection_to_keeping(leaving: Sequence[Column], contents: Contents) -> list[Note]:
    """Object to row numbers and identifiers that cannot be left out, if the labels follow them."""
    labels = training_labels(contents)
    names = []
    for column in leaving:
        cells = column.take(np.arange(len(labels)))
        # An identifier was found because the labels follow it. A row number need not leak.
        if not is_row_number(cells) or labels_drift(cells, labels):
            names.append(column.name)
    return [say.only_identifies_rows(names, contents.is_table)] if names else []

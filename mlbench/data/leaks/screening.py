"""Leaving out row numbers, grouping by identifiers, and objecting to drift and copied labels.

Only the training rows are examined, so that no test row informs a choice.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, canonical
from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import first_few, option
from mlbench.data.contents import Contents
from mlbench.data.copies import find_copies, first_of_linked, has_few_possible_rows
from mlbench.data.dataset import Dataset, label_halves, of_contents
from mlbench.data.leaks.association import Labels
from mlbench.data.leaks.columns import (
    NARROW,
    Column,
    codes_among_texts,
    column_of_cells,
    feature_columns,
)
from mlbench.data.leaks.drift import labels_drift
from mlbench.data.leaks.identifiers import (
    identifier_share,
    is_row_number,
    may_be_identifier,
    owners,
)
from mlbench.data.leaks.label_copies import (
    encodes_labels,
    flags_that_copy_labels,
    lists_labels,
    marks_a_label,
    sorts_labels,
    summarises_labels,
)
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.schema import FeatureTable, Schema, stacked


@dataclass
class Findings:
    """The columns that would leak. `groups` has a number for every training and test row."""

    row_numbers: list[Column] = field(default_factory=list)
    identifiers: list[Column] = field(default_factory=list)
    groups: Array | None = None
    drifting: list[Column] = field(default_factory=list)
    sorting: list[str] = field(default_factory=list)
    label_copies: list[str] = field(default_factory=list)


def screen_contents(contents: Contents, reading: Reading) -> Dataset:
    if isinstance(contents, Dataset) and contents.name == "screened":
        return contents
    unused = [
        Column(column.name, column.cells)
        if isinstance(column.cells, np.ndarray) and column.cells.dtype.kind == "f"
        else column_of_cells(column.name, list(column.cells))
        for column in contents.unused
    ]
    data, grouping = screened(of_contents(contents), reading, unused, contents.is_table)
    for column in contents.unused:
        if column.problem and column.name not in grouping:
            raise InputError(column.problem)
    return data


def screened(
    data: Dataset, reading: Reading, unused: Iterable[Column] = (), is_table: bool = True
) -> tuple[Dataset, list[str]]:
    """Return the dataset with its leaks mended or objected to, and the columns that group it.

    `unused` has the columns that are no features, with the training rows and then any test rows.
    A matrix, unlike a table, is known by its columns' places, so none of them is ever removed.
    """
    kept = _kept_names(data.schema, reading)
    findings = _examine(data, kept, unused, is_table, reading.independent)
    # Numbers with decimals may be a measurement of each group, and do no harm once it is whole.
    identifiers = [each for each in findings.identifiers if _is_feature(each) and each.is_whole]
    leaving = [*findings.row_numbers, *identifiers]
    objections = _objections(findings, is_table)
    if leaving and (not is_table or len(leaving) == data.n_attributes):
        objections += _objection_to_keeping(leaving, data, is_table)
        findings, leaving = Findings(), []

    safeguards, notes = _what_was_done(findings)
    if kept:
        safeguards.append(f"The user had {_listed(kept)} kept among the features.")
    mended = Dataset(
        tables=tuple(_mended_tables(data.tables, leaving, findings)),
        labels=data.labels,
        name="screened",
        scale=data.scale,
        notes=(*data.notes, *notes),
        independent=reading.independent,
        safeguards=tuple(safeguards),
        objections=tuple(objections),
    )
    return mended, [column.name for column in findings.identifiers]


def _kept_names(schema: Schema, reading: Reading) -> list[str]:
    """Return the features that the user insists on, as the schema spells them."""
    features = [*schema.names, *schema.texts]
    find, names = name_finder(features), []
    for name in reading.keep:
        if bare(name) in map(bare, reading.drop):
            raise InputError(
                f"Both {option('drop')} and {option('keep')} name the column '{name}'. Give it "
                "one role."
            )
        if (at := find(name)) is None:
            raise InputError(f"{option('keep')}: {unknown_name('feature', name, features, 10)}")
        names.append(features[at])
    return list(dict.fromkeys(names))


def _training_labels(data: Dataset) -> Labels:
    true = label_halves(data)[0]
    unknown = data.unknown[0] if data.unknown else sparse.csr_matrix(true.shape, dtype=bool)
    return Labels(data.label_names, true, unknown)


def _examine(
    data: Dataset,
    kept: Collection[str],
    unused: Iterable[Column],
    is_table: bool,
    independent: bool,
) -> Findings:
    training, labels, table = data.tables[0], _training_labels(data), stacked(data.tables)
    findings = Findings()

    # A row that was copied together with its number does not make that number repeat.
    rows = _one_of_each(find_copies(training), len(training))
    features = (column for column in feature_columns(table) if column.name not in kept)
    dates, candidates = _examine_features(findings, features, labels, rows, training)
    findings.label_copies += [n for n in _other_label_copies(training, labels) if n not in kept]

    # Copies share their labels too, and are kept together in any case.
    if findings.row_numbers:
        rows = _one_of_each(find_copies(_without(training, findings.row_numbers)), len(training))
    own_labels = labels.take(rows)
    for column in chain(unused, codes_among_texts(table)):
        own = column.take(rows)
        if column.name in kept or summarises_labels(own, own_labels):
            continue
        # The other features can tell a row's period, as a season's words do.
        if own.holds_dates and not independent:
            dates.append(column)
        if may_be_identifier(own):
            candidates.append(column)
    if is_table and not independent and training.groups is None:  # else the user has chosen
        _find_groups(findings, candidates, labels, rows)

    groups = training.groups if findings.groups is None else findings.groups
    if groups is not None:  # the rows of one customer may well share a date and their labels
        rows = rows[_one_of_each(groups[rows], len(rows))]
    grouping = {column.name for column in findings.identifiers}
    findings.row_numbers = [each for each in findings.row_numbers if each.name not in grouping]
    for column in dates if training.times is None else ():
        if column.name not in grouping and labels_drift(column.take(rows), labels.take(rows)):
            findings.drifting.append(column)
    return findings


def _examine_features(
    findings: Findings, features: Iterable[Column], labels: Labels, rows: Array, table: FeatureTable
) -> tuple[list[Column], list[Column]]:
    """Judge each feature by these rows. Return those that may be dates, and identifiers."""
    dates, candidates = [], []
    labels, is_narrow = labels.take(rows), len(table.schema.names) <= NARROW
    for column in features:
        own = column.take(rows)
        if summarises_labels(own, labels) or (is_narrow and _copies_labels(own, labels, table)):
            findings.label_copies.append(column.name)
        elif own.holds_dates:
            dates.append(column)
        elif is_row_number(own):
            findings.row_numbers.append(column)
            if may_be_identifier(own):  # a table may list the same customers month after month
                candidates.append(column)
        elif not own.may_hold_times and sorts_labels(own, labels):
            findings.sorting.append(column.name)
        else:
            if own.may_hold_times:
                dates.append(column)
            if may_be_identifier(own):
                candidates.append(column)
    return dates, candidates


def _copies_labels(column: Column, labels: Labels, table: FeatureTable) -> bool:
    # A customer who alone has some set of labels can be told from them too.
    is_code = not may_be_identifier(column) and encodes_labels(column, labels)
    if not (is_code or marks_a_label(column, labels)):
        return False
    # Where a few kinds of row make up the table, a label may fairly follow from one column.
    is_flag = column.words is None and np.isin(column.known, (0, 1)).all()
    return bool(is_flag or not has_few_possible_rows(table))


def _other_label_copies(table: FeatureTable, labels: Labels) -> list[str]:
    """Name the texts that restate the labels, and the flags of a wide table that do."""
    schema, names = table.schema, []
    if len(schema.names) > NARROW:
        names += [schema.names[at] for at in flags_that_copy_labels(table, labels)]
    if table.texts is not None:
        for name, texts in zip(schema.texts, table.texts.T, strict=True):
            if lists_labels(texts, labels):
                names.append(name)
    return names


def _find_groups(findings: Findings, candidates: list[Column], labels: Labels, rows: Array) -> None:
    """Group by the column that gives most away, and then by any that still does between groups."""
    own_labels = labels.take(rows)
    while candidates:
        shares = []
        for column in candidates:
            if findings.groups is None:
                shares.append(identifier_share(column.take(rows), own_labels))
                continue
            # One row for each group and value, so that the groups' own share does not count.
            pairs = np.c_[findings.groups, owners(column)][rows]
            own = rows[_one_of_each(pairs, len(rows))]
            shares.append(identifier_share(column.take(own), labels.take(own)))
        if not any(shares):
            return
        # A customer's weight marks the same rows as their number does, and the number wins.
        tested = list(zip(candidates, shares, strict=True))
        best, _ = max(tested, key=lambda pair: (pair[1] > 0 and pair[0].is_whole, pair[1]))
        findings.identifiers.append(best)
        first_rows = first_of_linked([owners(column) for column in findings.identifiers])
        findings.groups = np.unique(first_rows, return_inverse=True)[1]
        candidates = [column for column, share in tested if share and column is not best]


def _one_of_each(numbers: Array | None, n_rows: int) -> Array:
    """Return the position of each number's first row."""
    if numbers is None:
        return np.arange(n_rows)
    axis = 0 if numbers.ndim > 1 else None  # which is far quicker
    return np.sort(np.unique(numbers, axis=axis, return_index=True)[1])


def _is_feature(column: Column) -> bool:
    return column.position is not None


def _without(table: FeatureTable, columns: Sequence[Column]) -> FeatureTable:
    gone = {column.position for column in columns}
    left = [at for at in range(len(table.schema.names)) if at not in gone]
    return replace(table, schema=table.schema.take(left), values=canonical(table.values[:, left]))


def _mended_tables(
    tables: Sequence[FeatureTable], leaving: Sequence[Column], findings: Findings
) -> list[FeatureTable]:
    mended, start = [], 0
    for table in tables:
        rows, start = slice(start, start + len(table)), start + len(table)
        if leaving:
            table = _without(table, leaving)
        if findings.groups is not None:
            table = replace(table, groups=findings.groups[rows])
        if findings.row_numbers and table.ids is None:  # it names the rows, as if it were dropped
            numbers = findings.row_numbers[0].values[rows]
            table = replace(table, ids=np.array([f"{each:.0f}" for each in numbers], object))
        mended.append(table)
    return mended


def _what_was_done(findings: Findings) -> tuple[list[str], list[str]]:
    """Return sentences for the record, which name no option, and notes that say how to overrule."""
    safeguards, notes = [], []
    for column in findings.row_numbers:
        safeguards.append(f"'{column.name}' numbers the rows, so it is no feature.")
        notes.append(f"{safeguards[-1]} If it is a measurement, give {_keep(column.name)}.")
    for column in findings.identifiers:
        safeguards.append(
            f"Rows with the same '{column.name}' share their labels, so it is the group: they "
            "stay on one side of every split."
        )
        overrule = _keep(column.name) if _is_feature(column) else option("independent", True)
        notes.append(f"{safeguards[-1]} If new rows will have the same values, give {overrule}.")
    return safeguards, notes


def _objections(findings: Findings, is_table: bool) -> list[str]:
    def leave_out(name: str) -> str:  # a matrix takes no such option
        return f"with {option('drop', name, quote=True)}" if is_table else "of the matrix"

    objections = []
    if copies := findings.label_copies:
        objections.append(
            f"Its labels are restated by {_listed(copies)}, so a method would only have to copy "
            f"them. Leave each such column out {leave_out(copies[0])}. "
            f"If new rows will really have it, give {_keep(copies[0])}."
        )
    for name in findings.sorting:
        objections.append(
            f"Sorting by '{name}' sorts a label too, as if it numbered a sorted file or the label "
            f"were computed from it. Leave it out {leave_out(name)}, or give "
            f"{_keep(name)} if it is a measurement."
        )
    for column in findings.drifting:
        name = column.name
        remedy, overrule = option("time", name, quote=True), _keep(name)
        if not _is_feature(column):
            remedy, overrule = f"{remedy} in place of {option('drop')}", option("independent", True)
        objections.append(
            f"Its labels drift along '{name}', so a random split would let a method learn from "
            f"the future. Give {remedy} to train on the past, or "
            f"{overrule} if it is a measurement, such as a date of birth."
        )
    groups = findings.groups
    if groups is not None and 2 * np.bincount(groups).max() > len(groups):
        names = [column.name for column in findings.identifiers]
        objections.append(
            f"Rows that agree in any of {_listed(names)} share their labels, and no split can keep "
            f"all those together. Name the one whose values will be new, as in "
            f"{option('group', names[0], quote=True)}, or give {option('independent', True)}."
        )
    return objections


def _objection_to_keeping(leaving: Sequence[Column], data: Dataset, is_table: bool) -> list[str]:
    """Object to identifiers that cannot be left out, if the labels follow them."""
    labels, training = _training_labels(data), np.arange(len(data.tables[0]))
    names = [
        column.name
        for column in leaving
        if not is_row_number(column.take(training)) or labels_drift(column.take(training), labels)
    ]
    if not names:
        return []
    remedy = "Add some features" if is_table else "Remove that column"
    return [
        f"{_listed(names)} only identifies rows, yet the labels follow it, so a method would score "
        f"well without learning anything. {remedy}, or give {_keep(names[0])} if it is a "
        "measurement."
    ]


def _keep(name: str) -> str:
    return option("keep", name, quote=True)


def _listed(names: Sequence[str]) -> str:
    return first_few([f"'{name}'" for name in names])

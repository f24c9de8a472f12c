"""From a table to the true labels in it, or to another tool's scores or predictions."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Matrix, split_unknown, stack_rows
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_dense_shape
from mlbench._utils.wording import option
from mlbench.data.predictions import matrix as matrices
from mlbench.data.predictions.columns import (
    Columns,
    Expected,
    Found,
    Holds,
    find_output,
    find_truth,
    holds_pairs,
    score_column,
)
from mlbench.data.predictions.matrix import LabelMatrix
from mlbench.data.predictions.score_pairs import of_pairs, zipped
from mlbench.data.readers.options import BLANK, Reading
from mlbench.data.readers.tables.attributes import Attribute
from mlbench.data.readers.tables.cells import Cells
from mlbench.data.readers.tables.classes import with_shared_class_names
from mlbench.data.readers.tables.column_types import typed_as
from mlbench.data.readers.tables.columns import bare, find_column
from mlbench.data.readers.tables.label_columns import cells_of_table, labels_of_table
from mlbench.data.readers.tables.lists import first_cells, is_blank, kind_of_lists
from mlbench.data.readers.tables.long_form import one_row_for_each_id
from mlbench.data.readers.tables.pairing import ROW_HEADING
from mlbench.data.readers.tables.roles import tag_column, tags_of_parts
from mlbench.data.readers.tables.table import Table
from mlbench.data.readers.tables.tags import USUAL_SEPARATORS, TagColumn, tag_matrices
from mlbench.data.readers.tables.vectors import read_vectors, vector_width
from mlbench.notes.pairing import columns_paired_without_affix

# The header under which `mlbench predict` writes each row's tags.
_PREDICTED_TAGS = [ROW_HEADING, "tags"]


@dataclass(frozen=True)
class Wanted:
    """What is to be read from a file of another tool's.

    Parameters
    ----------
    are_scores : bool
        Whether it is scores, and not predictions.
    expected : Expected
        What the truth says of them.
    columns : str, default=None
        The columns that the user named, as the option `labels` names the truth's.
    """

    are_scores: bool
    expected: Expected
    columns: str | None = None

    @property
    def flag(self) -> str:
        """The option that names the `columns`."""
        return "score-columns" if self.are_scores else "prediction-columns"


def truth_in(tables: Sequence[Table], reading: Reading) -> LabelMatrix:
    """Return the labels of the last table. Any before it have training rows."""
    tables = with_shared_class_names(tables, reading)
    classes = _declared_classes(tables[-1], reading)
    if reading.tag_column is not None:
        tables = [_one_row_for_each_example(table, reading) for table in tables]
    table = tables[-1]
    columns = Columns(table, reading)
    found = find_truth(columns)
    if found.labels is None:
        truth, training = _true_tags(tables, reading)
    else:
        truth = _yes_or_no(columns, found, is_truth=True)
        training = []
        for other in tables[:-1]:
            positions = [find_column(other.source, other.names, name) for name in found.labels]
            training.append(labels_of_table(other, positions, reading))
    return replace(
        truth,
        training=split_unknown(stack_rows(training))[0] != 0 if training else None,
        keys=columns.keys(found.positions),
        classes=classes,
        headings=tuple(table.names[position] for position in found.positions),
        empty_rows=_empty_rows(table) if len(truth.lines or ()) == len(table) else (),
    )


def _declared_classes(table: Table, reading: Reading) -> Sequence[str]:
    for name, classes in table.class_names.items():
        if reading.tag_column is not None and bare(name) == bare(reading.tag_column):
            return classes
    return ()


def _one_row_for_each_example(table: Table, reading: Reading) -> Table:
    """Join the rows of each `id`. Columns that scoring does not use need not agree."""
    if reading.id is None or bare(reading.id) not in map(bare, table.names):
        return table
    return one_row_for_each_id(table, reading.changed(drop=tuple(table.names)))


def _true_tags(tables: Sequence[Table], reading: Reading) -> tuple[LabelMatrix, list[Matrix]]:
    columns = [tag_column(table, reading.tag_column or "") for table in tables]
    parts = tags_of_parts(columns, reading)
    (*training, test), names = tag_matrices(tables[0].source, parts)
    return matrices.of_tag_matrix(columns[-1], test, names, parts), training


def _empty_rows(table: Table) -> list[int]:
    """Return the places that the rows with no values had, before they were left out."""
    gaps = sorted(table.gaps)
    return list(np.searchsorted(table.lines, gaps) + np.arange(len(gaps))) if gaps else []


def output_in(table: Table, reading: Reading, wanted: Wanted) -> LabelMatrix:
    """Return a table's scores or predictions, in whichever form it has them."""
    columns = Columns(table, reading)
    if wanted.columns is not None:
        found = columns.named_by(wanted.columns)
        if len(found.positions) == 1 and columns.holds(found.positions[0]) == Holds.OTHER:
            found = Found(found.positions, None)  # it is no label's, and so lists labels
    elif table.names[:2] == _PREDICTED_TAGS and not wanted.are_scores and len(table.names) <= 3:
        return replace(_tags_by_predict(table), keys=columns.keys([1]))
    else:
        found = find_output(columns, wanted.expected, wanted.are_scores, wanted.flag)
    if found.labels is None:
        output = _listed(columns, found, wanted)
    else:
        heading, label = table.names[found.positions[0]], found.labels[0]
        if heading != label and not found.is_partial:
            table.source.notes.append(
                columns_paired_without_affix(table.source.file_name, heading, label)
            )
        output = _in_columns(columns, found, wanted)
        output = replace(output, keys=columns.keys(found.positions))
    if wanted.columns is None:
        headings = tuple(table.names[position] for position in found.positions)
        are_last = len(headings) > 1 and list(headings) == table.names[-len(headings) :]
        spelling = f"last:{len(headings)}" if are_last else ",".join(headings)
        output = replace(output, headings=headings, guessed_columns=spelling)
    if wanted.are_scores or output.values.dtype == bool:
        return output
    return matrices.as_predicted(output)


# A column for each label


def _in_columns(columns: Columns, found: Found, wanted: Wanted) -> LabelMatrix:
    table = columns.table
    require_dense_shape(table.source.label, len(table), len(found.positions))
    if not (wanted.are_scores or found.is_partial):
        _refuse_other_numbers(columns, found, wanted)
        return _yes_or_no(columns, found, is_truth=False)
    numbers = _numbers(columns, found.positions)
    names = tuple(found.labels or ()) if table.has_header else None
    scores = LabelMatrix(table.source, numbers, names, table.lines)
    return matrices.without_gaps(scores) if found.is_partial else scores


def _refuse_other_numbers(columns: Columns, found: Found, wanted: Wanted) -> None:
    """Refuse scores, or the numbers of classes, where predictions of yes and no are wanted."""
    table, first = columns.table, found.positions[0]
    real = (Holds.PROBABILITIES, Holds.REAL_NUMBERS)
    if all(columns.holds(position) in real for position in found.positions):
        raise matrices.scores_are_no_predictions(table.source)
    are_too_few = len(found.positions) < wanted.expected.shape[1]
    if are_too_few and columns.holds(first) == Holds.WHOLE_NUMBERS:
        as_tags = option(wanted.flag, f"tags:{table.names[first]}", quote=True)
        raise InputError(
            f"{table.source}: the column '{table.names[first]}' is not one of yes and no. If it "
            f"has all of each row's classes, give {as_tags}. If other columns have more, join them "
            "in one, as 3;7."
        )


def _numbers(columns: Columns, positions: Sequence[int]) -> Matrix:
    table = replace(columns.table, options=("decimal",))
    known = {position: Attribute(table.names[position]) for position in positions}
    return typed_as(table, known, columns.reading).cells.toarray()


def _yes_or_no(columns: Columns, found: Found, is_truth: bool) -> LabelMatrix:
    table, reading = columns.table, columns.reading
    if BLANK in reading.label_meanings and len(found.positions) == len(table.names):
        # With nothing but labels in it, a row of blanks is a row like any other.
        lines = sorted([*table.lines, *table.empty_lines])
        table = replace(table, frame=table.frame.reindex(lines))
    cells = cells_of_table(table, found.positions, reading)
    cells = replace(cells, names=found.labels or ())
    names = tuple(cells.names) if table.has_header else None
    unread = LabelMatrix(table.source, cells.meanings, names, table.lines)
    return matrices.of_cells(unread, cells, reading, is_truth)


# One column, which lists labels


def _tags_by_predict(table: Table) -> LabelMatrix:
    """Read the tags exactly as they were joined, whatever marks the labels have in them."""
    cells = table.tag_cells(1)
    texts = {cell for cell in cells if isinstance(cell, str)}
    lists = {text: _json_list(text) for text in texts}
    if None in lists.values():
        lists = {text: [tag for tag in text.split(";") if tag] for text in texts}
    tags = [lists[cell] or [] if isinstance(cell, str) else cell for cell in cells]
    return matrices.of_listed(table.source, tags, table.lines)


def _json_list(text: str) -> list[str] | None:
    try:
        return list(map(str, json.loads(text))) if text.startswith(('["', "[]")) else None
    except ValueError:
        return None


def _listed(columns: Columns, found: Found, wanted: Wanted) -> LabelMatrix:
    table, (position,) = columns.table, found.positions
    column, keys = table.column(position), columns.keys(found.positions)
    if holds_pairs(columns, position):
        cells = ["" if is_blank(cell) else cell for cell in column.to_numpy(object)]
        return replace(of_pairs(table.source, cells, table.lines), keys=keys)
    if position in columns.parallel_lists:
        return _in_parallel_lists(columns)
    if wanted.are_scores and kind_of_lists(column) == "numbers":
        (first,) = first_cells(column, 1)
        vectors = read_vectors(table, position, vector_width(first), columns.reading)
        return LabelMatrix(table.source, vectors, None, table.lines, keys)
    if wanted.are_scores or len(table) > wanted.expected.shape[0] or "rank" in table.names:
        long_form = _line_for_each_label(columns, found, wanted.are_scores)
        if long_form is not None:
            return long_form
    if wanted.are_scores:
        raise InputError(
            f"{table.source}: '{table.names[position]}' has no scores. If it holds the predicted "
            f"tags, give the file as {option('predictions')}."
        )
    tags = TagColumn(table.source, table.names[position], table.tag_cells(position), table.lines)
    return replace(predicted_tags(tags, columns.reading, wanted.expected), keys=keys)


def _in_parallel_lists(columns: Columns) -> LabelMatrix:
    table, positions = columns.table, columns.parallel_lists
    cells: list[list[tuple[str, float]]] = []
    for labels, scores in zip(
        *(table.column(at).to_numpy(object) for at in positions), strict=True
    ):
        pairs = [] if is_blank(labels) and is_blank(scores) else zipped(labels, scores)
        if pairs is None:
            raise InputError(
                f"{table.place(len(cells))}: '{table.names[positions[1]]}' does not have a score "
                f"for each label in '{table.names[positions[0]]}'. Mend this row."
            )
        cells.append(pairs)
    return replace(of_pairs(table.source, cells, table.lines), keys=columns.keys(positions))


def predicted_tags(column: TagColumn, reading: Reading, expected: Expected) -> LabelMatrix:
    """Split a column of predictions so that its tags are the truth's, or say why they are not."""
    predicted = matrices.of_tags(column, reading, expected.labels)
    known = set(map(bare, expected.labels))
    for tag in predicted.names or ():
        for mark in () if bare(tag) in known else USUAL_SEPARATORS:
            parts = [bare(part) for part in tag.split(mark)]
            if len(parts) > 1 and known.issuperset(parts):
                raise InputError(
                    f"{column.source}: it has the tag {tag[:40]!r}, which is several labels of the "
                    f"truth with '{mark}' between them. Part the tags alike in both files, or "
                    f"leave out {option('tag-separator')}."
                )
    return predicted


def _line_for_each_label(columns: Columns, found: Found, are_scores: bool) -> LabelMatrix | None:
    """Read lines of a row's name, one label and perhaps its score; or None for any other table."""
    table, with_scores = columns.table, score_column(columns, found)
    keys = columns.keys([*found.positions, *with_scores])
    keys = [key for key in keys if key.heading]  # an index counts the lines, and not the rows
    naming = sorted((key for key in keys if key.is_identifier), key=lambda key: not key.is_chosen)
    if not naming or (are_scores and not with_scores):
        return None
    row_of_line, _ = pd.factorize(np.array(naming[0].cells, object))
    _, first_lines = np.unique(row_of_line, return_index=True)
    if len(first_lines) == len(table) and not with_scores:
        return None

    values = _numbers(columns, with_scores).ravel() if with_scores else np.ones(len(table))
    cells = Cells.of(table.column(found.positions[0]))
    names = np.array([(spelling or "").strip() for spelling in cells.spellings], object)
    with_label = np.flatnonzero((names != "")[cells.codes])
    by_row = with_label[np.argsort(row_of_line[with_label], kind="stable")]
    starts = np.searchsorted(row_of_line[by_row], np.arange(len(first_lines) + 1)).tolist()
    all_labels, all_scores = names[cells.codes[by_row]].tolist(), values[by_row].tolist()
    labels = [all_labels[start:end] for start, end in pairwise(starts)]
    scores = [all_scores[start:end] for start, end in pairwise(starts)]
    lines = [table.lines[first] for first in first_lines]
    listed = matrices.of_listed(table.source, labels, lines, scores if with_scores else None)
    return replace(listed, keys=[key.of_rows(first_lines) for key in keys])

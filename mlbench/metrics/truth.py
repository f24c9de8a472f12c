"""The true labels of an evaluation, and putting another tool's matrix in their order."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, dense_scores, require_dense_room, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.wording import dialect, first_few, option
from mlbench.data.dataset import Dataset
from mlbench.data.labels import Labels
from mlbench.data.readers.matrix import (
    Keys,
    LabelMatrix,
    find_columns,
    find_rows,
    key_pairs,
    only_counts,
)
from mlbench.data.readers.tables.columns import first_repeated
from mlbench.data.readers.tables.roles import choose_ids
from mlbench.data.schema import FeatureTable, Schema
from mlbench.notes.methods import (
    absent_scores_rank_last,
    columns_paired_in_order,
    columns_paired_without_affix,
    labels_added_to_truth,
    rows_only_numbered,
    rows_reordered,
    truth_names_no_labels,
    truth_names_no_rows,
)
from mlbench.notes.note import Note

# For each of the truth's rows or labels, its position in the other matrix, or None if it has none.
Places = list[int | None]


@dataclass(frozen=True)
class Truth:
    """The labels that another tool's output is scored against.

    Parameters
    ----------
    test_labels : Labels
        The true labels. Their `names` are empty if the file has none.
    name, content_hash : str
        The dataset under which their runs are stored.
    generated : bool, default=False
        Whether that dataset is a generated one.
    keys : Keys, default={}
        The columns that may name the rows. They cover all the rows of the file.
    scored : ndarray of bool or None, default=None
        Which of the file's rows are in `test_labels`, if some are unlabelled and left out.
    as_tags : bool, default=False
        Whether the labels came as lists of tags, so that only those that some row has are known.
    rows : FeatureTable or None, default=None
        A dataset's test rows, if the labels are theirs.
    Y_train : matrix or None, default=None
        That dataset's training labels.
    """

    test_labels: Labels
    name: str
    content_hash: str
    generated: bool = False
    keys: Keys = field(default_factory=dict)
    scored: Array | None = None
    as_tags: bool = False
    rows: FeatureTable | None = None
    Y_train: Matrix | None = None

    @classmethod
    def of_dataset(cls, data: Dataset) -> "Truth":
        """Take a dataset's test labels, or all its labels if it has no split."""
        *training, test = data.labels
        require_dense_room(test.present, "A dense matrix of")  # the metrics ask for the dense view
        return cls(
            test,
            data.name,
            data.content_hash,
            generated=data.generated,
            rows=data.tables[-1],
            Y_train=training[0].present if training else None,
        )

    @classmethod
    def of_matrix(cls, matrix: LabelMatrix, name: str) -> "Truth":
        """Take a lone matrix of labels, without any rows that it marks as unlabelled."""
        scored = matrix.scored_rows()
        Y = matrix.as_labels(scored)
        if not Y.size:
            raise InputError(f"{matrix.source}: no row has a tag. Is this the right column?")
        mask = None
        if matrix.unknown is not None:
            mask = ~_only_scored(to_dense(matrix.unknown), scored)
            if not mask.any():
                raise InputError(f"{matrix.source}: every label is unknown, so none can be scored.")
        return cls(
            Labels.of(Y, mask, matrix.names or ()),
            name,
            content_hash=digest(Y if mask is None else np.c_[Y, mask]),
            keys=matrix.keys,
            scored=scored,
            as_tags=matrix.as_tags,
        )

    def has_the_labels_of(self, other: "Truth") -> bool:
        """Tell whether both have the same labels, and the same unknown cells, in the same order."""
        ours, theirs = self.test_labels, other.test_labels
        same_mask = np.array_equal(np.asarray(ours.mask), np.asarray(theirs.mask))
        return same_mask and np.array_equal(ours.dense, theirs.dense)

    def with_names_of(self, other: "Truth") -> "Truth":
        """Take the names of the rows, and of any labels, from the same truth in another file."""
        names = other.test_labels.names or self.test_labels.names
        labels = replace(self.test_labels, names=names)
        return replace(self, test_labels=labels, keys=other.keys, scored=other.scored)

    def table(self) -> FeatureTable:
        """Return what is known of the rows: any names, text and groups."""
        table = self.rows or FeatureTable(Schema(()), np.empty((len(self.test_labels), 0)))
        columns = {name: lambda cells=cells: [cells] for name, cells in self.keys.items()}
        ids = choose_ids(columns)
        if ids is None:
            return table
        return replace(table, ids=_only_scored(np.array(ids[0], object), self.scored))


def _only_scored(values: Array, scored: Array | None) -> Array:
    return values if scored is None else values[scored]


def digest(matrix: Array) -> str:
    """Hash a dense matrix's shape and values, alike on every machine."""
    values = np.ascontiguousarray(matrix, dtype="<f8" if matrix.dtype != bool else bool)
    return hashlib.sha256(str(values.shape).encode() + values.tobytes()).hexdigest()


@dataclass
class Aligner:
    """Puts matrices in the truth's order of rows and labels.

    Parameters
    ----------
    truth : Truth
        What to follow. If it came as tags, `pair` may replace it by one with more labels.
    by_order : collection of {"rows", "columns"}
        What to take in the order that it has, whatever its names.
    notes : list of Note, default=[]
        `pair` adds whatever it had to assume.
    """

    truth: Truth
    by_order: Collection[str]
    notes: list[Note] = field(default_factory=list)

    def pair(
        self, scores: LabelMatrix | None, predictions: LabelMatrix | None
    ) -> tuple[Array | None, Array | None]:
        """Return the values of both in the truth's order."""
        for matrix in (scores, predictions):
            if matrix is not None:
                self._add_unused_labels(matrix)

        aligned_scores = aligned_predictions = None
        if scores is not None:
            if sparse.issparse(scores.values) and scores.values.min() < 0:
                self.notes.append(absent_scores_rank_last(scores.source.name))
            aligned_scores = self._align(scores, dense_scores(scores.values))
        if predictions is not None:
            aligned_predictions = self._align(predictions, predictions.as_labels())
        if scores is not None and predictions is not None:
            self._require_alike(scores, predictions)
        return aligned_scores, aligned_predictions

    def _add_unused_labels(self, matrix: LabelMatrix) -> None:
        """Give a truth of tags the labels that only the matrix has, as true of no row."""
        label_names = self.truth.test_labels.names
        if not (self.truth.as_tags and label_names and matrix.names) or "columns" in self.by_order:
            return
        places, column_names = find_columns(label_names, matrix.names)
        if None in places and not matrix.as_tags:
            if len(column_names) != len(places):
                raise _no_column(matrix, label_names[places.index(None)], suggest_order=False)
            return  # the columns may yet be taken in order

        unpaired = set(range(len(column_names))) - set(places)
        if not unpaired or len(unpaired) == len(column_names):
            return
        unused = []
        for column in sorted(unpaired, key=column_names.__getitem__):
            matrix.refuse_identifier(column)
            unused.append(column_names[column])
        self.notes.append(labels_added_to_truth(matrix.source.name, unused))
        widened = _with_absent_labels(self.truth.test_labels, unused)
        self.truth = replace(self.truth, test_labels=widened)

    def _align(self, matrix: LabelMatrix, values: Array) -> Array:
        """Return the matrix's values, with the truth's rows and columns."""
        values = self._align_rows(matrix, self._with_checked_shape(matrix, values))
        if matrix.as_tags:
            return self._spread_tags(matrix, values)
        if "columns" not in self.by_order:
            places = self._column_places(matrix)
            if places:
                return values[:, np.array(places)]
        return values

    def _with_checked_shape(self, matrix: LabelMatrix, values: Array) -> Array:
        """Turn stacked probabilities the right way round, and refuse any other wrong shape."""
        n_rows, n_labels = self.truth.test_labels.shape
        # The matrix may or may not have the rows that the truth leaves unlabelled.
        heights = {n_rows} if self.truth.scored is None else {n_rows, len(self.truth.scored)}
        if matrix.is_stacked and len(values) not in heights:
            values = values.T
        if len(values) in heights and (matrix.as_tags or values.shape[1] == n_labels):
            return values
        turned = " It seems to be transposed." if values.shape == (n_labels, n_rows) else ""
        drop = "" if dialect() == "python" else f"; {option('drop')} leaves out an identifier"
        raise InputError(
            f"{matrix.source}: it is {values.shape[0]} × {values.shape[1]}, but the truth has "
            f"{max(heights)} rows and {n_labels} labels.{turned} Give a row for each test row "
            f"and a column for each label{drop}."
        )

    def _align_rows(self, matrix: LabelMatrix, values: Array) -> Array:
        """Put the rows in the truth's order, and leave out any that it does not score."""
        scored, keys = self.truth.scored, self.truth.keys
        has_unscored_rows = len(values) > len(self.truth.test_labels)
        if scored is not None and not has_unscored_rows:
            keys = {name: list(compress(cells, scored)) for name, cells in keys.items()}
        if "rows" not in self.by_order:
            places = self._row_places(matrix, keys)
            if places:
                values = values[np.array(places)]
        return values[scored] if has_unscored_rows else values

    def _row_places(self, matrix: LabelMatrix, keys: Keys) -> Places | None:
        """Find the truth's rows in the matrix by their names. None means to take them in order."""
        file = matrix.source.name
        pairs = key_pairs(keys, matrix.keys)
        if not pairs:
            if not all(only_counts(cells, ()) for cells in matrix.keys.values()):
                self.notes.append(truth_names_no_rows(file))
            return None

        for ours, theirs in pairs:
            places = find_rows(ours, theirs)
            if None in places:
                continue
            # A count may have been added afresh, to rows that were shuffled.
            is_count = only_counts(ours, ()) or only_counts(theirs, ())
            if is_count and places != list(range(len(places))):
                self.notes.append(rows_reordered(file))
            return places

        ours, theirs = pairs[0]
        # pandas and R number the rows unasked, in a column with no heading.
        we_only_number = ours is keys.get("") and only_counts(ours, theirs)
        they_only_number = theirs is matrix.keys.get("") and only_counts(theirs, ours)
        if not (we_only_number or they_only_number):
            raise _rows_differ(matrix, ours, theirs)
        self.notes.append(rows_only_numbered(file))
        return None

    def _column_places(self, matrix: LabelMatrix) -> Places | None:
        """Find the truth's labels among the columns by name. None means to take them in order."""
        file = matrix.source.name
        ours, theirs = self.truth.test_labels.names, matrix.names
        if not ours:
            if theirs and not only_counts(theirs, ()):
                self.notes.append(truth_names_no_labels(file, list(theirs)))
            return None
        if theirs is None:
            # A matrix of labels has an order of its own to follow, but tags have none.
            if self.truth.as_tags:
                self.notes.append(columns_paired_in_order(file, list(ours)))
            return None

        places, as_compared = find_columns(ours, theirs)
        if None not in places:
            if as_compared is not theirs:
                self.notes.append(columns_paired_without_affix(file, theirs[0], as_compared[0]))
            return places
        if not _either_only_counts(ours, theirs) or set(ours) & set(theirs):
            raise _no_column(matrix, ours[places.index(None)])
        self.notes.append(columns_paired_in_order(file, list(ours)))
        return None

    def _spread_tags(self, matrix: LabelMatrix, values: Array) -> Array:
        """Spread predicted tags over the truth's labels, some of which may never be predicted."""
        tags = matrix.names or ()
        places, _ = find_columns(self.truth.test_labels.names, tags)
        unknown_tags = set(range(len(tags))) - set(places)
        if unknown_tags:
            raise InputError(
                f"{matrix.source}: it has the tag '{tags[min(unknown_tags)]}', which is no label "
                "of the truth. Spell it alike in both."
            )
        with_empty_column = np.pad(values, [(0, 0), (0, 1)])
        return with_empty_column[:, [-1 if place is None else place for place in places]]

    def _require_alike(self, first: LabelMatrix, second: LabelMatrix) -> None:
        """Where the truth has no names to go by, refuse two matrices whose own names disagree."""
        for axis, disagree in (("rows", self._rows_disagree), ("columns", self._columns_disagree)):
            if axis not in self.by_order and disagree(first, second):
                raise InputError(
                    f"{second.source}: its {axis} are not named as those of {first.source.name} "
                    "are, in the same order, and the truth has no names to settle that. Save both "
                    f"in the truth's order, or {_or_by_order(axis)}"
                )

    def _rows_disagree(self, first: LabelMatrix, second: LabelMatrix) -> bool:
        if self.truth.keys:
            return False
        pairs = key_pairs(first.keys, second.keys)
        for ours, theirs in pairs:
            if _are_in_order(find_rows(ours, theirs), ours, theirs):
                return False
        return bool(pairs)

    def _columns_disagree(self, first: LabelMatrix, second: LabelMatrix) -> bool:
        if not first.names or not second.names or second.as_tags:
            return False
        label_names = self.truth.test_labels.names
        if label_names:
            are_real_names = not only_counts(label_names, ())
            if are_real_names or None not in find_columns(label_names, first.names)[0]:
                return False  # the truth's names have settled the order
        places, _ = find_columns(first.names, second.names)
        return not _are_in_order(places, first.names, second.names)


def _with_absent_labels(labels: Labels, names: Sequence[str]) -> Labels:
    """Add labels that no row has, to labels that came as tags."""
    Y = np.pad(labels.dense, [(0, 0), (0, len(names))])
    # Tags are known, or not, for a whole row.
    mask = None if labels.mask is None else np.broadcast_to(labels.mask[:, :1], Y.shape)
    return Labels.of(Y, mask, (*labels.names, *names))


def _either_only_counts(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    return only_counts(ours, theirs) or only_counts(theirs, ours)


def _are_in_order(places: Places, ours: Sequence[str], theirs: Sequence[str]) -> bool:
    return _either_only_counts(ours, theirs) or places == list(range(len(places)))


def _rows_differ(matrix: LabelMatrix, ours: Sequence[str], theirs: Sequence[str]) -> InputError:
    repeated = first_repeated(ours) or first_repeated(theirs)
    if repeated:
        cause = f"its rows' names differ from the truth's, and '{repeated}' names several rows"
    else:
        missing = ours[find_rows(ours, theirs).index(None)]
        cause = f"no row is named '{missing}', as one of the truth is"
    return InputError(
        f"{matrix.source}: {cause}. Name the rows alike in both, or {_or_by_order('rows')}"
    )


def _no_column(matrix: LabelMatrix, label: str, suggest_order: bool = True) -> InputError:
    remedy = f", or {_or_by_order('columns')}" if suggest_order else "."
    return InputError(
        f"{matrix.source}: no column is named '{label}', as a label of the truth is. It has "
        f"{first_few(matrix.names or ())}. Spell it alike in both{remedy}"
    )


def _or_by_order(axis: str) -> str:
    return f"give {option('by-order', axis)} if the order is right as it is."

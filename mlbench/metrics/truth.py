"""The true labels of an evaluation, and putting another tool's matrix in their order."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, dense_scores, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted, dialect, first_few, option
from mlbench.data.dataset import Dataset, label_halves, mask_of
from mlbench.data.readers.matrix import LabelMatrix
from mlbench.data.readers.pairing import Keys, find_columns, find_rows, key_pairs, only_counts
from mlbench.data.readers.tables.columns import first_repeated
from mlbench.data.readers.tables.identifiers import choose_ids
from mlbench.data.schema import FeatureTable, Schema


@dataclass(frozen=True)
class Truth:
    """Test labels, with the name and hash under which their runs are stored.

    `keys` name all the rows of the file, and `scored` marks those that `labels` has, if it lacks
    some. Labels that came `as_tags` are only those that some row has. `rows` are a
    dataset's test rows, if the labels are theirs, and `Y_train` its training labels. `mask` marks
    the known labels, unless all are.
    """

    labels: Array
    label_names: tuple[str, ...] | None
    name: str
    content_hash: str
    generated: bool = False
    keys: Keys = field(default_factory=dict)
    scored: Array | None = None
    as_tags: bool = False
    rows: FeatureTable | None = None
    mask: Array | None = None
    Y_train: Matrix | None = None

    @classmethod
    def of_dataset(cls, data: Dataset) -> "Truth":
        *training, test = label_halves(data)
        labels, mask = to_dense(test != 0), mask_of(data, slice(-1, None))
        about = data.label_names, data.name, data.content_hash, data.generated
        return cls(
            labels, *about, rows=data.tables[-1], mask=mask, Y_train=next(iter(training), None)
        )

    @classmethod
    def of_matrix(cls, matrix: LabelMatrix, name: str) -> "Truth":
        scored = matrix.scored_rows()
        labels = matrix.as_labels(scored)
        if not labels.size:
            raise InputError(f"{matrix.source}: no row has a tag. Is this the right column?")
        about = matrix.names, name, digest(labels), False, matrix.keys, scored, matrix.as_tags
        if matrix.unknown is None:
            return cls(labels, *about)
        mask = ~to_dense(matrix.unknown)[... if scored is None else scored]
        if not mask.any():
            raise InputError(f"{matrix.source}: every label is unknown, so none can be scored.")
        return replace(cls(labels, *about), mask=mask, content_hash=digest(np.c_[labels, mask]))

    def has_the_labels_of(self, other: "Truth") -> bool:
        masks = np.asarray(self.mask), np.asarray(other.mask)
        return np.array_equal(self.labels, other.labels) and np.array_equal(*masks)

    def table(self) -> FeatureTable:
        """Return what is known of the rows: any names, text and groups."""
        table = self.rows or FeatureTable(Schema(()), np.empty((len(self.labels), 0)))
        columns = {name: lambda cells=cells: [cells] for name, cells in self.keys.items()}
        if (ids := choose_ids(columns)) is None:
            return table
        return replace(
            table, ids=np.array(ids[0], object)[... if self.scored is None else self.scored]
        )


def digest(matrix: Array) -> str:
    values = np.ascontiguousarray(matrix, dtype="<f8" if matrix.dtype != bool else bool)
    return hashlib.sha256(str(values.shape).encode() + values.tobytes()).hexdigest()


@dataclass
class Aligner:
    """Puts matrices in the truth's order. `by_order` has `rows` or `columns` to ignore names."""

    truth: Truth
    by_order: Collection[str]
    notes: list[str]

    def pair(
        self, scores: LabelMatrix | None, predictions: LabelMatrix | None
    ) -> tuple[Array | None, Array | None]:
        """Return the values of both in the truth's order. The truth may gain labels."""
        for matrix in filter(None, (scores, predictions)):
            self._add_unused_labels(matrix)
        if scores and sparse.issparse(scores.values) and scores.values.min() < 0:
            self.notes.append(
                f"{scores.source.name}: it is sparse, so the entries that it lacks rank below its "
                "negative ones. If they stand for 0, give it dense."
            )
        ranked = self._aligned(scores, dense_scores(scores.values)) if scores else None
        chosen = self._aligned(predictions, predictions.as_labels()) if predictions else None
        if scores and predictions:
            self._require_alike(scores, predictions)
        return ranked, chosen

    def _add_unused_labels(self, matrix: LabelMatrix) -> None:
        """Give a truth of tags the labels that only the matrix has, as true of no row."""
        truth = self.truth
        if not (truth.as_tags and truth.label_names and matrix.names) or "columns" in self.by_order:
            return
        places, names = find_columns(truth.label_names, matrix.names)
        if None in places and not matrix.as_tags:
            if len(names) != len(places):
                raise _no_column(matrix, truth.label_names[places.index(None)], hint_order=False)
            return
        others = sorted(set(range(len(names))) - set(places), key=names.__getitem__)
        if not others or len(others) == len(names):
            return
        for at in others:
            matrix.refuse_identifier(at)
        unused = [names[at] for at in others]
        self.notes.append(
            f"{matrix.source.name}: the truth has no row with {first_few(unused)}, so "
            f"{counted(len(unused), 'label')} with no positives joined it."
        )
        labels = np.pad(truth.labels, [(0, 0), (0, len(unused))])
        # Tags are known, or not, for a whole row.
        mask = None if truth.mask is None else np.broadcast_to(truth.mask[:, :1], labels.shape)
        names = (*truth.label_names, *unused)
        self.truth = replace(truth, labels=labels, label_names=names, mask=mask)

    def _aligned(self, matrix: LabelMatrix, values: Array) -> Array:
        """Return the matrix's values, with the truth's rows and columns."""
        truth = self.truth
        n_rows, n_labels = truth.labels.shape
        heights = {n_rows} if truth.scored is None else {n_rows, len(truth.scored)}
        if matrix.is_stacked and len(values) not in heights:
            values = values.T
        if len(values) not in heights or (values.shape[1] != n_labels and not matrix.as_tags):
            turned = " It seems to be transposed." if values.shape == (n_labels, n_rows) else ""
            drop = "" if dialect() == "python" else f"; {option('drop')} leaves out an identifier"
            raise InputError(
                f"{matrix.source}: it is {values.shape[0]} × {values.shape[1]}, but the truth has "
                f"{max(heights)} rows and {n_labels} labels.{turned} Give a row for each test row "
                f"and a column for each label{drop}."
            )
        keys = truth.keys
        if truth.scored is not None and len(values) == n_rows:
            kept = np.flatnonzero(truth.scored).tolist()
            keys = {name: [cells[at] for at in kept] for name, cells in keys.items()}
        if "rows" not in self.by_order and (rows := self._rows(matrix, keys)):
            values = values[np.array(rows)]
        if len(values) > n_rows:
            values = values[truth.scored]
        if matrix.as_tags:
            return self._tags(matrix, values)
        if "columns" not in self.by_order and (columns := self._columns(matrix)):
            values = values[:, np.array(columns)]
        return values

    def _require_alike(self, first: LabelMatrix, second: LabelMatrix) -> None:
        """Where the truth has no names to go by, refuse two matrices whose own names disagree."""
        ours, theirs = first.names, second.names
        disagree = {}
        if not self.truth.keys and (pairs := key_pairs(first.keys, second.keys)):
            disagree["rows"] = not any(_in_order(find_rows(*each), *each) for each in pairs)
        labels = self.truth.label_names
        if ours and theirs and not second.as_tags and (not labels or only_counts(labels, ())):
            named = labels and None not in find_columns(labels, ours)[0]
            places = find_columns(ours, theirs)[0]
            disagree["columns"] = not named and not _in_order(places, ours, theirs)
        for axis in (axis for axis in disagree if disagree[axis] and axis not in self.by_order):
            raise InputError(
                f"{second.source}: its {axis} are not named as those of {first.source.name} are, "
                "in the same order, and the truth has no names to settle that. Save both in the "
                f"truth's order, or {_or_by_order(axis)}"
            )

    def _rows(self, matrix: LabelMatrix, keys: Keys) -> list[int | None] | None:
        pairs, file = key_pairs(keys, matrix.keys), matrix.source.name
        if not pairs:
            if matrix.keys and not all(only_counts(each, ()) for each in matrix.keys.values()):
                self.notes.append(f"{file}: the truth names no rows, so they were taken in order.")
            return None
        found = [find_rows(*pair) for pair in pairs]
        for pair, places in zip(pairs, found, strict=True):
            if None in places:
                continue
            # A count may have been added afresh, to rows that were shuffled.
            if places != list(range(len(places))) and any(only_counts(each, ()) for each in pair):
                self.notes.append(
                    f"{file}: its rows were put in the truth's order, by their names. If they "
                    f"were in it already, give {option('by-order', 'rows')}."
                )
            return places
        ours, theirs = pairs[0]
        # pandas and R number the rows unasked, in a column with no heading.
        if (ours is keys.get("") and only_counts(ours, theirs)) or (
            theirs is matrix.keys.get("") and only_counts(theirs, ours)
        ):
            self.notes.append(
                f"{file}: one side only numbers its rows, so they were taken in order."
            )
            return None
        cause = f"no row is named '{ours[found[0].index(None)]}', as one of the truth is"
        if twice := first_repeated(ours) or first_repeated(theirs):
            cause = f"its rows' names differ from the truth's, and '{twice}' names several rows"
        raise InputError(
            f"{matrix.source}: {cause}. Name the rows alike in both, or {_or_by_order('rows')}"
        )

    def _columns(self, matrix: LabelMatrix) -> list[int | None] | None:
        ours, theirs, file = self.truth.label_names, matrix.names, matrix.source.name
        if ours is None and theirs and not only_counts(theirs, ()):
            self.notes.append(
                f"{file}: the truth names no labels, so they were taken to be {first_few(theirs)}, "
                "in that order."
            )
        if ours is None or (theirs is None and not self.truth.as_tags):
            return None
        if theirs is not None:
            places, names = find_columns(ours, theirs)
            if None not in places:
                if names is not theirs:
                    self.notes.append(
                        f"{file}: '{theirs[0]}' was taken for '{names[0]}', and so on."
                    )
                return places
            is_count = only_counts(ours, theirs) or only_counts(theirs, ours)
            if not is_count or set(ours) & set(theirs):
                raise _no_column(matrix, ours[places.index(None)])
        self.notes.append(f"{file}: its columns were taken in order, for {first_few(ours)}.")
        return None

    def _tags(self, matrix: LabelMatrix, values: Array) -> Array:
        """Spread predicted tags over the truth's labels, some of which may never be predicted."""
        ours, theirs = self.truth.label_names or (), matrix.names or ()
        places = find_columns(ours, theirs)[0]
        if strangers := sorted(set(range(len(theirs))) - set(places)):
            raise InputError(
                f"{matrix.source}: it has the tag '{theirs[strangers[0]]}', which is no label of "
                "the truth. Spell it alike in both."
            )
        return np.pad(values, [(0, 0), (0, 1)])[:, [-1 if at is None else at for at in places]]


def _in_order(places: Sequence[int | None], ours: Sequence[str], theirs: Sequence[str]) -> bool:
    is_count = only_counts(ours, theirs) or only_counts(theirs, ours)
    return is_count or list(places) == list(range(len(places)))


def _no_column(matrix: LabelMatrix, label: str, hint_order: bool = True) -> InputError:
    remedy = f", or {_or_by_order('columns')}" if hint_order else "."
    return InputError(
        f"{matrix.source}: no column is named '{label}', as a label of the truth is. It has "
        f"{first_few(matrix.names or ())}. Spell it alike in both{remedy}"
    )


def _or_by_order(axis: str) -> str:
    return f"give {option('by-order', axis)} if the order is right as it is."

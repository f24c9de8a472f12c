"""The worst of a model's mistakes, which its file keeps for `inspect`.

A model is shared, so a row is known only by its number and its wrong labels. The rows and the
confusions each have a list over all the labels and a list for every label, and the model keeps the
start of each list.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array
from mlbench.training.mistakes import Confusions, Mistakes

KEPT_IN_ALL = 100
KEPT_BY_LABEL = 10
# The labels' own lists may add so many numbers, and so many more for each label. A run's record
# has several times as many for each label, so the file grows little.
_SPARE_NUMBERS = 10_000
_SPARE_NUMBERS_BY_LABEL = 2
# In place of a length, this says that nothing was cut from a list.
_WHOLE = -1


@dataclass(frozen=True, eq=False)
class KeptMistakes:
    """Some `rows` and `confusions`, and how much of each list they cover.

    `row_lengths` and `confusion_lengths` have, for each label and lastly for all the labels, the
    number of entries that come before the first that was cut from its list.
    """

    rows: Mistakes
    confusions: Confusions
    row_lengths: Array
    confusion_lengths: Array

    @classmethod
    def of(cls, mistakes: Mistakes) -> "KeptMistakes":
        """Choose what to keep of all the held-out rows' mistakes."""
        n_labels = mistakes.missed.shape[1]
        # In this order the rows need no log-loss to break their ties.
        rows = mistakes.take(np.argsort(-mistakes.surprise, kind="stable"))
        rows = replace(rows, surprise=np.zeros(len(rows.numbers)))
        wrong = rows.missed + rows.extra
        row_sizes = 3 + wrong.getnnz(axis=1)
        kept_rows, row_lengths = _starts_of_lists(rows.worst_first(), wrong, row_sizes)

        confusions = mistakes.confusions()
        n_pairs = len(confusions.rows)
        both_labels = np.column_stack([confusions.missed, confusions.given]).ravel()
        pairs = _marks(np.full(n_pairs, 2), both_labels, n_labels)
        pair_sizes = np.full(n_pairs, len(confusions))
        kept_pairs, pair_lengths = _starts_of_lists(np.arange(n_pairs), pairs, pair_sizes)
        return cls(rows.take(kept_rows), confusions.take(kept_pairs), row_lengths, pair_lengths)

    def has_worst_rows(self, top: int, labels: Sequence[int]) -> bool:
        """Tell whether the `top` worst rows are here, for these labels or else for all."""
        lengths = self.row_lengths[labels or [-1]]
        if len(labels) > 1:  # a row that is wrong in two labels may lead the list of neither
            return bool((lengths == _WHOLE).all())
        return _reach(lengths, top)

    def has_commonest_confusions(self, top: int, labels: Sequence[int]) -> bool:
        """Tell whether the `top` commonest confusions are here, of these labels or else of all."""
        return _reach(self.confusion_lengths[labels or [-1]], top)

    def to_json(self) -> dict[str, Any]:
        """Return what a model's file holds, which is only lists of integers."""
        missed, extra = self.rows.missed.sorted_indices(), self.rows.extra.sorted_indices()
        return {
            "numbers": self.rows.numbers.tolist(),
            "missed": [missed.getnnz(axis=1).tolist(), missed.indices.tolist()],
            "extra": [extra.getnnz(axis=1).tolist(), extra.indices.tolist()],
            "confusions": [column.tolist() for column in self.confusions],
            "lengths": [self.row_lengths.tolist(), self.confusion_lengths.tolist()],
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], n_labels: int) -> "KeptMistakes":
        """Undo `to_json`. Damage raises an error of any kind."""
        numbers = np.array(stored["numbers"], int)
        missed = _marks(stored["missed"][0], stored["missed"][1], n_labels)
        extra = _marks(stored["extra"][0], stored["extra"][1], n_labels)
        confusions = Confusions(*np.array(stored["confusions"], int))
        row_lengths, confusion_lengths = np.array(stored["lengths"], int).reshape(2, n_labels + 1)
        confused = np.concatenate([confusions.missed, confusions.given])
        fits_rows = numbers.shape == missed.shape[:1] == extra.shape[:1]
        fits_labels = np.isin(confused, np.arange(n_labels)).all()
        if not (fits_rows and fits_labels and confusions.misses.all()):
            raise ValueError("its mistakes do not match its labels")
        rows = Mistakes(numbers, missed, extra, np.zeros(len(numbers)))
        return cls(rows, confusions, row_lengths, confusion_lengths)


def _reach(lengths: Array, top: int) -> bool:
    return bool(((lengths == _WHOLE) | (lengths >= top)).all())


def _marks(counts: Any, labels: Any, n_labels: int) -> sparse.csr_matrix:
    """Make a boolean matrix from each row's count of labels, and those labels row after row."""
    starts = np.concatenate([[0], np.cumsum(counts, dtype=int)])
    arrays = np.ones(len(labels), bool), np.asarray(labels, int), starts
    marks = sparse.csr_matrix(arrays, shape=(len(counts), n_labels))
    marks.check_format(full_check=True)
    return marks


def _starts_of_lists(
    overall: Array, members: sparse.csr_matrix, sizes: Array
) -> tuple[Array, Array]:
    """Choose entries from the start of every list. Also return the lengths that they cover.

    `overall` has the positions of the entries in the list over all the labels. A column of
    `members` (entries × labels) marks those of a label's list, in their order. `sizes` says how
    many numbers it takes to store each entry.
    """
    n_entries, n_labels = members.shape
    by_label = members.tocsc()
    by_label.sort_indices()
    entries = by_label.indices
    labels = np.repeat(np.arange(n_labels), np.diff(by_label.indptr))
    places = np.arange(len(entries)) - by_label.indptr[labels]

    is_kept = np.zeros(n_entries, bool)
    is_kept[overall[:KEPT_IN_ALL]] = True
    # Every label's first entry comes before any label's second, until the room runs out.
    room = _SPARE_NUMBERS + _SPARE_NUMBERS_BY_LABEL * n_labels
    for place in range(KEPT_BY_LABEL):
        wanted = np.unique(entries[places == place])
        wanted = wanted[~is_kept[wanted]]
        is_kept[wanted[np.cumsum(sizes[wanted]) <= room]] = True
        room -= sizes[wanted].sum()

    lengths = np.full(n_labels + 1, _WHOLE)
    is_cut = ~is_kept[entries]
    cut_labels, first_cuts = np.unique(labels[is_cut], return_index=True)
    lengths[cut_labels] = places[is_cut][first_cuts]
    if not is_kept[overall].all():
        lengths[-1] = is_kept[overall].argmin()
    return np.flatnonzero(is_kept), lengths

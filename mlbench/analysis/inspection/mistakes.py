"""The rows that a model got most wrong, and the labels that it took for others."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench.analysis.inspection.labels import stored_counts
from mlbench.analysis.scores import of_lowest_seed
from mlbench.metrics.registry import PRIMARY_METRIC, PROBABILITY_METRICS, under_models_rule
from mlbench.runs.records.predictions import has_predictions, load_output
from mlbench.runs.records.record import Record

ROW_COLUMNS = ("row", "wrong", "missed", "extra", "text")
CONFUSION_COLUMNS = ("missed", "given", "rows", "share")


@dataclass(frozen=True)
class Mistakes:
    """The labels that were `missed`, and the `extra` ones that were given; both rows × labels.

    `surprise` is each row's log-loss, or 0 if there are no probabilities. The rows are those of
    the `runs`, one run after another.
    """

    names: Array
    missed: Matrix
    extra: Matrix
    surprise: Array
    runs: Sequence[Record]

    def worst_rows(
        self, top: int, ids: Sequence[str], texts: Sequence[str], labels: Collection[str] = ()
    ) -> pd.DataFrame:
        """List the rows with the most wrong labels; of equals, those that were surest of them.

        `ids` and `texts` are those of all the rows. With `labels`, only mistakes in those count
        towards the order.
        """
        wrong = self.missed + self.extra
        counts = wrong[:, self._is_among(labels)].getnnz(axis=1)
        worst_first = np.lexsort((-self.surprise, -counts))
        rows = []
        for row in worst_first[: min(top, np.count_nonzero(counts))]:
            missed = self.names[self.missed[row].indices].tolist()
            extra = self.names[self.extra[row].indices].tolist()
            rows.append((ids[row], len(missed) + len(extra), missed, extra, texts[row]))
        return pd.DataFrame(rows, columns=ROW_COLUMNS)

    def confusions(self, top: int, labels: Collection[str] = ()) -> pd.DataFrame:
        """Count the rows in which one label was missed and another wrongly given.

        `share` is of all the rows in which the first was missed.
        """
        pairs = (self.missed.T @ self.extra).tocoo()
        missed, given, rows = pairs.row, pairs.col, pairs.data
        shares = rows / self.missed.getnnz(axis=0)[missed]
        is_chosen = self._is_among(labels)
        order = np.lexsort((given, missed, -shares, -rows))
        order = order[is_chosen[missed[order]] | is_chosen[given[order]]][:top]
        columns = self.names[missed[order]], self.names[given[order]], rows[order], shares[order]
        return pd.DataFrame(dict(zip(CONFUSION_COLUMNS, columns, strict=True)))

    def _is_among(self, labels: Collection[str]) -> Array:
        """Mark these labels, or all if none is given."""
        return np.array([not labels or name in labels for name in self.names])


def mistakes_of(runs: Sequence[Record]) -> Mistakes | None:
    """Gather the folds of one method's lowest seed, or return None without their predictions."""
    runs = of_lowest_seed(runs)
    if not all(has_predictions(run) and PRIMARY_METRIC in run.metrics for run in runs):
        return None
    names = np.array(stored_counts(runs[0])["names"], object)
    missed, extra, surprise = [], [], []
    for run in runs:
        tested = load_output(run, under_models_rule(PRIMARY_METRIC))
        truth, mask = tested.labels.dense, tested.labels.mask
        given = tested.scores if mask is None else tested.scores * mask
        if truth.shape[1] != len(names):
            raise InputError(f"{run.label}: its predictions have other labels. Run it again.")
        missed.append(sparse.csr_matrix(truth > given, dtype=np.int32))
        extra.append(sparse.csr_matrix(truth < given, dtype=np.int32))
        if "log-loss" in run.metrics:
            probabilities = load_output(run, "log-loss").scores
            surprise.append(PROBABILITY_METRICS["log-loss"].by_row(tested.labels, probabilities))
        else:
            surprise.append(np.zeros(len(truth)))
    return Mistakes(
        names=names,
        missed=sparse.vstack(missed, "csr"),
        extra=sparse.vstack(extra, "csr"),
        surprise=np.concatenate(surprise),
        runs=runs,
    )

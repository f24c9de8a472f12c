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

        `ids` and `texts` are those of all the rows.
        """
        wrong = self.missed + self.extra
        counts, counted = wrong.getnnz(axis=1), wrong[:, self._among(labels)].getnnz(axis=1)
        order = np.lexsort((-self.surprise, -counted))[: min(top, np.count_nonzero(counted))]
        rows = [
            (
                ids[row],
                int(counts[row]),
                *(self.names[each[row].indices].tolist() for each in (self.missed, self.extra)),
                texts[row],
            )
            for row in order
        ]
        return pd.DataFrame(rows, columns=ROW_COLUMNS)

    def confusions(self, top: int, labels: Collection[str] = ()) -> pd.DataFrame:
        """Count the rows in which one label was missed and another wrongly given.

        `share` is of all the rows in which the first was missed.
        """
        pairs, among = (self.missed.T @ self.extra).tocoo(), self._among(labels)
        shares = pairs.data / self.missed.getnnz(axis=0)[pairs.row]
        order = np.lexsort((pairs.col, pairs.row, -shares, -pairs.data))
        order = order[(among[pairs.row] | among[pairs.col])[order]][:top]
        columns = self.names[pairs.row], self.names[pairs.col], pairs.data, shares
        named = zip(CONFUSION_COLUMNS, columns, strict=True)
        return pd.DataFrame({name: column[order] for name, column in named})

    def _among(self, labels: Collection[str]) -> Array:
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
        truth, mask = tested.truth, tested.mask
        given = tested.scores if mask is None else tested.scores * mask
        if truth.shape[1] != len(names):
            raise InputError(f"{run.label}: its predictions have other labels. Run it again.")
        missed.append(sparse.csr_matrix(truth > given, dtype=np.int32))
        extra.append(sparse.csr_matrix(truth < given, dtype=np.int32))
        surprise.append(
            PROBABILITY_METRICS["log-loss"].by_row(truth, load_output(run, "log-loss").scores, mask)
            if "log-loss" in run.metrics
            else np.zeros(len(truth))
        )
    cells = sparse.vstack(missed, "csr"), sparse.vstack(extra, "csr")
    return Mistakes(names, *cells, np.concatenate(surprise), runs)

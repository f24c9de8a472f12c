"""What a model says of some rows, beside their labels.

Scores have either form of `_utils/top_scores.py`, and tags and probabilities have their scores'.
This is also the one place where they are made to agree with a hierarchy.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, stack_rows
from mlbench._utils.top_scores import best_of, marks_at, rows_of_entries
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.labels import Labels
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.many_labels import kept_scores, own_tags
from mlbench.metrics.cells import only_known
from mlbench.solvers.calibration import Calibration, fit_calibration


@dataclass(frozen=True)
class Output:
    """Some rows' labels, with a model's scores and its own (`native`) predictions for them.

    All three are rows × labels.
    """

    labels: Labels
    scores: Matrix
    native: Matrix

    @classmethod
    def joined(cls, outputs: Sequence["Output"]) -> "Output":
        """Put the rows of several outputs together."""
        return cls(
            Labels.stacked([output.labels for output in outputs]),
            stack_rows([output.scores for output in outputs]),
            stack_rows([output.native for output in outputs]),
        )

    def parts(self, count: int, seed: int) -> list["Output"]:
        """Deal the rows at random into folds."""
        order = np.random.RandomState(seed).permutation(len(self.labels))
        return [self.take(rows) for rows in np.array_split(order, count)]

    def take(self, rows: Array) -> "Output":
        """Return the rows at these positions."""
        return Output(self.labels.take(rows), self.scores[rows], self.native[rows])


def output_of(
    model: MultiLabelClassifier, X: Matrix, labels: Labels, top_k: int | None = None
) -> Output:
    """Score rows and apply the model's own rule. Their labels are only passed on."""
    scores = kept_scores(model, X, top_k)
    native = with_ancestors(own_tags(model, X, scores), labels.hierarchy)
    return Output(labels, judged_scores(scores, labels.hierarchy, top_k), native)


def judged_scores(scores: Matrix, hierarchy: Hierarchy | None, top_k: int | None) -> Matrix:
    """Bring a method's scores into a run's form, in which no child outranks its parent."""
    if hierarchy is not None:
        scores = hierarchy.consistent(scores)
    if top_k is not None:
        return best_of(scores, top_k, None if hierarchy is None else hierarchy.depths)
    if not sparse.issparse(scores):
        return scores
    every_score = np.full(scores.shape, scores.data.min(initial=0))
    every_score[rows_of_entries(scores), scores.indices] = scores.data
    return every_score


def with_ancestors(tags: Matrix, hierarchy: Hierarchy | None) -> Matrix:
    """Give each row the ancestors of its tags too."""
    return tags if hierarchy is None else hierarchy.closed(tags)


def probabilities_of(
    scores: Matrix, calibration: Calibration, hierarchy: Hierarchy | None
) -> Matrix:
    """Calibrate scores. Each label has its own line, which could lift a child above its parent."""
    probabilities = calibration.probabilities(scores)
    return probabilities if hierarchy is None else hierarchy.consistent(probabilities)


def calibration_for(labels: Labels, scores: Matrix) -> Calibration:
    """Learn probabilities from held-out scores, in the cells whose labels are known."""
    if sparse.issparse(scores):
        return fit_calibration(labels.present, only_known(labels, scores))
    return fit_calibration(labels.dense, scores, labels.mask)


def known_cells(labels: Labels, scores: Matrix) -> tuple[Array, Array]:
    """Return the truth and the score of each cell that is known and scored, as two vectors."""
    if sparse.issparse(scores):
        scores = only_known(labels, scores)
        return marks_at(labels.present, scores), scores.data
    if labels.mask is None:
        return labels.dense.ravel(), scores.ravel()
    return labels.dense[labels.mask], scores[labels.mask]

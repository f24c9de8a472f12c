"""The baseline that ignores the features."""

from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import best_of
from mlbench.estimator.base import ProbabilityClassifier
from mlbench.estimator.rows import TrainingRows


class Prior(ProbabilityClassifier):
    """Scores each label by its share of the training rows, whatever the features are.

    Attributes
    ----------
    frequencies_ : ndarray of shape (n_labels,)
        Those shares.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import Prior
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 5
    >>> model = Prior().fit(X, Y)
    >>> model.predict_proba([[1, 0]])
    array([[0.5 , 0.5 , 0.75]])
    """

    revision = 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self.frequencies_ = rows.labels.present.getnnz(axis=0) / len(rows.labels)

    def compute_scores(self, X: Matrix) -> Array:
        return np.tile(self.frequencies_, (X.shape[0], 1))

    def compute_top_k(self, X: Matrix, k: int) -> sparse.csr_matrix:
        return best_of(self.frequencies_[None], k)[np.zeros(X.shape[0], int)]

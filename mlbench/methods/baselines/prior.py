"""The baseline that ignores the features."""

from typing import Any

import numpy as np

from mlbench.arrays import Array, Matrix
from mlbench.methods.base import ProbabilityClassifier
from mlbench.methods.rows import TrainingRows


class Prior(ProbabilityClassifier):
    """Scores each label by its share of the training rows, kept in `frequencies_`."""

    _learnt = ("frequencies_",)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True
        return tags

    def _train(self, rows: TrainingRows) -> None:
        self.frequencies_ = rows.Y.mean(axis=0)

    def _scores(self, X: Matrix) -> Array:
        return np.tile(self.frequencies_, (X.shape[0], 1))

"""A method with its training rows, ready to be fitted with many settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from mlbench._utils.arrays import Array, Matrix
from mlbench.data.copies import have_copies
from mlbench.estimator.base import (
    MultiLabelClassifier,
    fit_out_of_fold,
    is_users_own,
    out_of_fold_kind,
)
from mlbench.estimator.outputs import as_decisions, as_label_matrix, require_finite
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import Axis, SearchRange, make_axis


@dataclass(frozen=True)
class Trainer:
    """Fits one method to the same rows with many settings, and shares what work it can.

    Parameters
    ----------
    build : callable
        Takes the tuned settings, and returns an unfitted estimator.
    rows : TrainingRows
        The data. If it is past the method's size limit, making the trainer raises TooLargeError.
    """

    build: Callable[[Mapping[str, Any]], MultiLabelClassifier]
    rows: TrainingRows

    def __post_init__(self) -> None:
        self.build({}).check_size(self.rows)

    def axes(self, space: Mapping[str, SearchRange]) -> list[Axis]:
        """Work out a search space's candidates for these rows. The last axis will vary fastest."""
        model = self.build({})
        return [make_axis(name, values, model, self.rows) for name, values in space.items()]

    def fit_candidate(self, settings: Mapping[str, Any]) -> MultiLabelClassifier:
        """Fit a draft, which may use a warm start and a looser tolerance."""
        return self.build(settings).fit_rows(self.rows, draft=True)

    def like_final(self, model: MultiLabelClassifier, settings: Mapping[str, Any]) -> Any:
        """Turn a draft into a model whose scores can set the final model's thresholds."""
        return self.fit(settings) if model.drafts_by_proxy else model

    def fit(self, settings: Mapping[str, Any]) -> MultiLabelClassifier:
        """Fit exactly as the estimator's own `fit` would."""
        return self.build(settings).fit_rows(self.rows)

    def out_of_fold_kind(self, axes: Sequence[Axis]) -> str | None:
        """Name the out-of-fold scores that every candidate can supply, if there are such."""
        names = [axis.name for axis in axes]
        kinds = (
            out_of_fold_kind(self.build(dict(zip(names, values, strict=True))), self.rows)
            for values in product(*(axis.values for axis in axes))
        )
        first = next(kinds)
        return first if first and all(kind == first for kind in kinds) else None

    def fit_out_of_fold(
        self, settings: Mapping[str, Any], draft: bool
    ) -> tuple[MultiLabelClassifier, Array, Array]:
        """Fit, and return the model with the positions and the scores of the rows it held out.

        A row that has a copy is left out of those, since the copy was not held out with it.
        """
        model = self.build(settings)
        positions, scores = fit_out_of_fold(model, self.rows, draft)
        if self.rows.copies is None:
            return model, positions, scores
        is_unseen = ~have_copies(self.rows.copies)[positions]
        return model, positions[is_unseen], scores[is_unseen]


def own_predictions(model: MultiLabelClassifier, X: Matrix, scores: Array) -> Array:
    """Return what `predict` would, as booleans, without computing the scores again."""
    if is_users_own(model, "predict") or is_users_own(model, "decision_function"):
        values = as_label_matrix(model.predict(X), scores.shape, "predict")
        return require_finite(values, "predict") > 0.5
    return as_decisions(model.decide(X, scores), scores.shape, "decide")

"""Fitting one method to the same rows with many settings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.deadline import OutOfTime
from mlbench._utils.top_scores import stored_values
from mlbench.data.copies import have_copies
from mlbench.estimator.base import MultiLabelClassifier, mark_fitted
from mlbench.estimator.constraints import check_each_param
from mlbench.estimator.introspection import is_users_own
from mlbench.estimator.rows import TrainingRows, mixed_rows
from mlbench.estimator.space import Axis, SearchRange, make_axis
from mlbench.estimator.text_rows import TextRows, reads_text
from mlbench.estimator.validation import as_label_matrix, as_top_scores, require_finite

# An inherited `train_out_of_fold` mimics these, so it is wrong for a subclass that changes one.
_MIMICKED = {"fit_rows", "train", "solve", "compute_scores", "decide"}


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
        if not self.awaits_mix:
            self.build({}).check_size(self.rows)

    @property
    def awaits_mix(self) -> bool:
        """Whether the rows' TF-IDF and vectors have yet to be `mixed` for the method."""
        return isinstance(self.rows.X, TextRows) and not reads_text(self.build({}))

    @property
    def holds_out_soundly(self) -> bool:
        """Whether the method's own held-out rows are apart from their copies, group and future.

        Those that read text, which the stack is one of, take them from `TrainingRows.split`.
        """
        return reads_text(self.build({}))

    def mixed(self, mix: float | None) -> "Trainer":
        """Prepare to fit this mix of the rows' TF-IDF and vectors. None stands for no mixing."""
        return self if mix is None else Trainer(self.build, mixed_rows(self.rows, mix))

    def axes(self, space: Mapping[str, SearchRange]) -> list[Axis]:
        """Work out a search space's candidates for these rows. The last axis will vary fastest."""
        model = self.build({})
        return [make_axis(name, values, model, self.rows) for name, values in space.items()]

    def fit(self, settings: Mapping[str, Any]) -> MultiLabelClassifier:
        """Fit exactly as the estimator's own `fit` would."""
        return self.build(settings).fit_rows(self.rows)

    def fit_candidate(self, settings: Mapping[str, Any]) -> MultiLabelClassifier:
        """Fit a draft, which may use a warm start and a looser tolerance."""
        with self._safe_to_abandon():
            return self.build(settings).fit_rows(self.rows, draft=True)

    @contextmanager
    def _safe_to_abandon(self) -> Iterator[None]:
        """A fit that a budget stops may leave the work that fits share half done."""
        try:
            yield
        except OutOfTime:
            self.rows._forget_shared_work()
            raise

    def out_of_fold_kind(self, axes: Sequence[Axis]) -> str | None:
        """Name the out-of-fold scores that every candidate can supply, if there are such."""
        names = [axis.name for axis in axes]
        shared_kind = None
        for values in product(*(axis.values for axis in axes)):
            model = self.build(dict(zip(names, values, strict=True)))
            kind = _out_of_fold_kind(model, self.rows)
            if not kind or shared_kind not in (None, kind):
                return None
            shared_kind = kind
        return shared_kind

    def fit_out_of_fold(
        self, settings: Mapping[str, Any], draft: bool
    ) -> tuple[MultiLabelClassifier, Array, Matrix]:
        """Fit, and return the model with the positions and the scores of the rows it held out.

        A row that has a copy is left out of those, since the copy was not held out with it.
        """
        model = self.build(settings)
        check_each_param(model)
        model.check_size(self.rows)
        with self._safe_to_abandon():
            positions, scores = model.train_out_of_fold(self.rows, draft)
        mark_fitted(model, self.rows)

        positions = np.asarray(positions)
        shape = len(positions), self.rows.labels.shape[1]
        if sparse.issparse(scores) and model.scales_to_many_labels:
            scores = as_top_scores(scores, shape, shape[1], "train_out_of_fold")
        else:
            scores = as_label_matrix(scores, shape, "train_out_of_fold")
        if self.rows.copies is not None and not self.holds_out_soundly:
            is_unseen = ~have_copies(self.rows.copies)[positions]
            positions, scores = positions[is_unseen], scores[is_unseen]
        require_finite(stored_values(scores), "train_out_of_fold")
        return model, positions, scores


def _out_of_fold_kind(estimator: MultiLabelClassifier, rows: TrainingRows) -> str | None:
    """Name an estimator's own out-of-fold scores, unless a subclass has changed what they mimic."""
    for cls in type(estimator).__mro__:
        if "train_out_of_fold" in vars(cls):
            break
        if _MIMICKED & vars(cls).keys():
            return None
    if any(is_users_own(estimator, name) for name in ("fit", "decision_function", "predict")):
        return None
    return estimator.get_out_of_fold_kind(rows)

"""Tuning and fitting one member of a stack, and scoring the training rows out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.deadline import OutOfTime
from mlbench.data.splits import Split
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.pace import TWO_DRAFTS, Pace
from mlbench.estimator.rows import TrainingRows, mixed_rows
from mlbench.estimator.search import (
    Fold,
    OwnFold,
    Score,
    Validation,
    models_of_folds,
    own_scores_kind,
    search,
)
from mlbench.estimator.space import Axis, middle_settings
from mlbench.estimator.text_rows import TextRows, reads_text
from mlbench.estimator.validation import scores_of
from mlbench.methods.spec import MethodSpec
from mlbench.solvers.stacking import pooled_precision

# What a member sees of TF-IDF and an encoder's vectors, unless it has a `mix` of its own.
_EVEN_MIX = 0.5


def mix_of(spec: MethodSpec, rows: TrainingRows) -> float | None:
    """Return a member's mix of TF-IDF and vectors, or None if it takes the rows as they are."""
    if not isinstance(rows.X, TextRows) or reads_text(spec.method.build(spec.fixed)):
        return None
    return _EVEN_MIX if spec.inputs.mix is None else spec.inputs.mix


def rows_for(spec: MethodSpec, rows: TrainingRows) -> TrainingRows:
    """Return the rows as a member sees them. They have a cache of their own, which goes with it."""
    mix = mix_of(spec, rows)
    return rows.with_labels(rows.labels) if mix is None else mixed_rows(rows, mix)


def features_for(mix: float | None, X: Matrix) -> Matrix:
    """Return new rows as a member with this mix sees them."""
    return X if mix is None else X.mixed(mix)


@dataclass(frozen=True)
class Member:
    """A model of all the rows, and out-of-fold scores for the rows at `positions`."""

    model: MultiLabelClassifier
    positions: Array
    scores: Array

    def places_of(self, positions: Array) -> Array:
        """Find some of its rows, by their positions, among its scores."""
        order = np.argsort(self.positions)
        return order[np.searchsorted(self.positions, positions, sorter=order)]


class _PooledPrecision:
    """Judges a member by the average precision of all its scores in one ranking.

    The second model maps all of a member's scores to probabilities by one curve, so they must be
    comparable across rows and labels.
    """

    def measure(self, validation: Validation) -> tuple[Array, Array]:
        return validation.labels.dense, validation.scores

    def combine(self, measurements: Sequence[tuple[Array, Array]]) -> Score:
        truth = np.vstack([truth for truth, _ in measurements])
        scores = np.vstack([scores for _, scores in measurements])
        precision = pooled_precision(truth, scores)
        return Score(precision, merit=precision)


def fit_member(
    spec: MethodSpec, rows: TrainingRows, splits: Sequence[Split], seed: int, pace: Pace
) -> Member:
    """Tune a member, fit it to all the rows, and score those out of fold."""
    rows = rows_for(spec, rows)
    trainer = spec.trainer(rows, seed)
    axes = trainer.axes(spec.search_space())

    if own_scores_kind(trainer, axes):
        settings = middle_settings(axes)
        if axes and pace.affords(TWO_DRAFTS):
            own_fold = OwnFold(trainer, rows.labels)
            settings = search(axes, [own_fold], _PooledPrecision(), pace=pace).best.settings
        return Member(*trainer.fit_out_of_fold(settings, draft=False))
    if not splits:  # there is one row, or one group, so nothing can be held out
        model = trainer.fit({})
        return Member(model, np.arange(len(rows.labels)), scores_of(model, rows.X))

    settings, positions, scores = _tune_on_folds(spec, axes, rows, splits, seed, pace)
    return Member(trainer.fit(settings), positions, scores)


def _tune_on_folds(
    spec: MethodSpec,
    axes: Sequence[Axis],
    rows: TrainingRows,
    splits: Sequence[Split],
    seed: int,
    pace: Pace,
) -> tuple[dict[str, Any], Array, Array]:
    """Return the best settings, and the positions and the scores of the folds' held-out rows."""
    folds = []
    for train, held_out in splits:
        trainer = spec.trainer(rows.take(train), seed)
        folds.append(Fold(trainer, rows.X[held_out], rows.labels.take(held_out), (train, held_out)))
    # A member need not be at its very best, so only one candidate goes on from a screening.
    result = search(axes, folds, _PooledPrecision(), n_finalists=1, pace=pace)
    settings = result.best.settings
    positions, scores = [], []
    for fold, model in models_of_folds(folds, result.drafts, settings, pace):
        positions.append(fold.split[1])
        scores.append(scores_of(model, fold.X))
    # The second model learns only from the rows that every member has scored.
    if pace.is_optional and len(scores) < len(folds):
        raise OutOfTime
    return settings, np.concatenate(positions), np.vstack(scores)


def scores_of_shared_rows(members: Sequence[Member]) -> tuple[Array, list[Array]]:
    """Return the rising positions of the rows that every member scored, and each one's scores."""
    shared = reduce(np.intersect1d, [np.sort(member.positions) for member in members])
    return shared, [member.scores[member.places_of(shared)] for member in members]

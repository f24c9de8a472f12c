"""Tuning a stack's member, and scoring the training rows with it out of fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.data.splits import Split
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.outputs import member_scores, require_finite
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import Axis
from mlbench.estimator.walk import (
    CLIMBING_MARGIN,
    FEWEST_LEFT_OUT,
    NARROW_MARGIN,
    PATIENCE,
    SCREENING_ROWS,
    WIDE_MARGIN,
    settings_at,
    walk,
)
from mlbench.methods.spec import MethodSpec
from mlbench.solvers.blend import pooled_precision


@dataclass(frozen=True)
class Member:
    """A model of all the rows, and out-of-fold scores for the rows at `positions`, which rise."""

    model: MultiLabelClassifier
    positions: Array
    scores: Array


def fit_member(spec: MethodSpec, rows: TrainingRows, splits: Sequence[Split], seed: int) -> Member:
    """Walk its search space as a run does, by the average precision of all its scores together."""
    # Its own copy of the rows has a cache that goes when it is done.
    trainer, n = spec.trainer_on(replace(rows), seed), len(rows.Y)
    axes = trainer.axes(spec.search_space())

    def own_score(settings: dict[str, Any]) -> float:
        _, positions, scores = trainer.fit_out_of_fold(settings, draft=True)
        return pooled_precision(rows.Y[positions], scores)

    if rows.are_independent and n >= FEWEST_LEFT_OUT and trainer.out_of_fold_kind(axes):
        pace = (WIDE_MARGIN, PATIENCE) if n < SCREENING_ROWS else (CLIMBING_MARGIN, 1)
        model, positions, scores = trainer.fit_out_of_fold(_best(axes, own_score, *pace), False)
        order = np.argsort(positions)
        return Member(model, positions[order], require_finite(scores[order], "train_out_of_fold"))
    if not splits:  # there is one row, or one group, so nothing can be held out
        model = trainer.fit({})
        return Member(model, np.arange(n), member_scores(model, rows.X))

    folds = [(spec.trainer_on(rows.take(train), seed), test) for train, test in splits]
    is_large = len(splits[0][1]) >= SCREENING_ROWS
    screened = folds[:1] if is_large else folds
    truth = np.vstack([rows.Y[test] for _, test in screened])

    peak, leader = -1.0, None
    drafts: list[MultiLabelClassifier] = []

    def fold_score(settings: dict[str, Any]) -> float:
        nonlocal peak, leader, drafts
        models = [fold.fit_candidate(settings) for fold, _ in screened]
        scores = [
            member_scores(model, rows.X[at])
            for model, (_, at) in zip(models, screened, strict=True)
        ]
        if (value := pooled_precision(truth, np.vstack(scores))) > peak:
            peak, leader, drafts = value, settings, models
        return value

    settings = _best(axes, fold_score, NARROW_MARGIN if is_large else WIDE_MARGIN, PATIENCE)
    drafts = drafts if leader == settings else []
    drafts += [fold.fit_candidate(settings) for fold, _ in folds[len(drafts) :]]
    found = [
        member_scores(fold.like_final(model, settings), rows.X[test])
        for model, (fold, test) in zip(drafts, folds, strict=True)
    ]
    # The final fit needs the memory that the folds hold.
    folds, screened, drafts = [], [], []
    positions = np.concatenate([test for _, test in splits])
    return Member(trainer.fit(settings), np.sort(positions), np.vstack(found)[positions.argsort()])


def _best(
    axes: Sequence[Axis], score: Callable[[dict[str, Any]], float], margin: float, patience: int
) -> dict[str, Any]:
    if not axes:
        return {}
    scores = walk(axes, lambda candidate: score(settings_at(axes, candidate)), margin, patience)
    return settings_at(axes, max(sorted(scores), key=scores.__getitem__))

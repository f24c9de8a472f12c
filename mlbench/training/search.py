"""The one search procedure that tunes every method."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product, zip_longest
from statistics import fmean
from typing import Any

import numpy as np

from mlbench.arrays import Array, Matrix
from mlbench.errors import InputError
from mlbench.methods.outputs import as_label_matrix
from mlbench.methods.params import plain
from mlbench.methods.space import Axis, spell_value
from mlbench.methods.trainer import Trainer, own_predictions
from mlbench.methods.walk import (
    CLIMBING_MARGIN,
    NARROW_MARGIN,
    SCREENING_ROWS,
    WIDE_MARGIN,
    Candidate,
    settings_at,
    walk,
)
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import find_metric, rule_of, score_metric
from mlbench.metrics.scores import ScoredRows, ScoreMetric, inverse_propensities
from mlbench.metrics.sets import SetMetric
from mlbench.solvers.calibration import fit_calibration
from mlbench.training.options import Options
from mlbench.training.thresholds import Output, Sweep, choose_rules, needs_out_of_fold

FINALISTS = 3


@dataclass(frozen=True)
class Fold:
    """A method ready to fit some rows, and the scaled rows that were held out.

    `split` has the positions of both among the training rows. `mask` marks the known labels of Y.
    """

    trainer: Trainer
    X: Matrix
    Y: Array
    split: tuple[Array, Array] | None = None
    mask: Array | None = None

    def attempt(self, settings: dict[str, Any], options: Options) -> tuple[float, Any]:
        """Return a candidate's validation score, and its model."""
        model = self.trainer.fit_candidate(settings)
        if isinstance(find_metric(options.select), ScoreMetric):  # it needs no predictions
            return self._rank(options.select, self.Y, scores_of(model, self.X), self.mask), model
        return self.score(output_of(model, self.X, self.Y, self.mask), options), model

    def score(self, output: Output, options: Options) -> float:
        """Score by the metric that selects. Unless the rule is fixed, its best threshold serves."""
        truth, scores, mask = output.truth, output.scores, output.mask
        metric = find_metric(options.select)
        if mask is not None and not mask.any():
            return math.nan
        if isinstance(metric, ProbabilityMetric):
            return metric(truth, fit_calibration(truth, scores, mask).probabilities(scores), mask)
        if not isinstance(metric, SetMetric):
            return self._rank(options.select, truth, scores, mask)
        purpose = str(rule_of(options.select))
        if needs_out_of_fold(options.rule_choice):
            rule = Sweep([output]).fit("global", purpose)
        else:
            rule = choose_rules(options.rule_choice, [])[purpose]
        return metric(truth, rule.predict(output), mask)

    def _rank(self, name: str, truth: Array, scores: Array, mask: Array | None) -> float:
        metric = score_metric(name)
        weights = inverse_propensities(self.trainer.rows.Y) if metric.weighs_labels else None
        return metric(ScoredRows(truth, scores, mask, weights))


class OwnFold(Fold):
    """All the training rows, which the method scores out of fold by itself."""

    def attempt(self, settings: dict[str, Any], options: Options) -> tuple[float, Any]:
        return self.score(self.fit(settings, draft=True)[1], options), None

    def fit(self, settings: dict[str, Any], draft: bool) -> tuple[Any, Output]:
        """Return the fitted model, and its output for the rows that it held out."""
        model, positions, scores = self.trainer.fit_out_of_fold(settings, draft)
        native = own_predictions(model, self.X[positions], _finite(scores))
        mask = None if self.mask is None else self.mask[positions]
        return model, Output(self.Y[positions], scores, native, mask)


@dataclass(frozen=True)
class SearchResult:
    """The best settings, their mean validation score, and their model for each fold.

    `trials` has each candidate's `settings`, and its mean `score` over so many `folds`.
    """

    settings: dict[str, Any]
    score: float
    models: list[Any]
    trials: list[dict[str, Any]]


def scores_of(model: Any, X: Matrix) -> Array:
    """Score rows, and refuse anything but finite numbers, rows × labels."""
    shape = X.shape[0], model.n_labels_
    return _finite(as_label_matrix(model.decision_function(X), shape, "decision_function"))


def _finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise InputError(
            f"The model gave NaN or infinite scores: {np.count_nonzero(~np.isfinite(scores)):,} "
            f"of {scores.size:,}. If the features are very large or small, scale them."
        )
    return scores


def output_of(model: Any, X: Matrix, Y: Array, mask: Array | None = None) -> Output:
    """Score rows and apply the model's own rule. Their labels and mask are only passed on."""
    scores = scores_of(model, X)
    return Output(Y, scores, own_predictions(model, X, scores), mask)


def search(
    axes: Sequence[Axis],
    folds: Sequence[Fold],
    options: Options,
    on_candidate: Callable[[], None] = lambda: None,
) -> SearchResult:
    """Choose the settings with the best mean score over the folds; of equals, the simplest."""
    sign = 1 if higher_is_better(options.select) else -1

    def trial(candidate: Candidate, on: Sequence[Fold]) -> float:
        for fold in on:
            score, model = fold.attempt(settings_at(axes, candidate), options)
            trials.add(candidate, sign * score, model)
        on_candidate()
        trials.forget_the_beaten()
        return trials.mean(candidate)

    trials = _Trials()
    if any(axis.exhaustive for axis in axes):
        for candidate in product(*(range(len(axis.values)) for axis in axes)):
            trial(candidate, folds)
    elif len(folds[0].Y) < SCREENING_ROWS:
        walk(axes, lambda candidate: trial(candidate, folds), WIDE_MARGIN)
    elif isinstance(folds[0], OwnFold):
        walk(axes, lambda candidate: trial(candidate, folds), CLIMBING_MARGIN, patience=1)
    else:
        walk(axes, lambda candidate: trial(candidate, folds[:1]), NARROW_MARGIN)
        leaders = trials.leaders()
        peak = trials.mean(leaders[0])
        close = [each for each in leaders if trials.mean(each) >= peak - WIDE_MARGIN * abs(peak)]
        trials.keep_only(close)
        for candidate in sorted(close):
            trial(candidate, folds[1:])

    tried = [
        {
            "settings": plain(settings_at(axes, each)),
            "score": sign * trials.mean(each),
            "folds": len(trials.scores[each]),
        }
        for each in sorted(trials.scores)
    ]
    best = trials.leaders()[0]
    best_score, best_models = trials.mean(best), trials.models[best]
    choice = SearchResult(settings_at(axes, best), sign * best_score, best_models, tried)
    if len(tried) > 1 and trials.all_alike():
        warnings.warn(
            f"{options.select} does not tell the candidates apart, so the simplest was kept. "
            "Selecting by another metric, such as macro-auc, may help.",
            stacklevel=2,
        )
    else:
        _warn_of_edges(choice, axes)
    return choice


class _Trials:
    """Each candidate's score on the folds so far, and the models of those that can still win."""

    def __init__(self) -> None:
        self.scores: dict[Candidate, list[float]] = {}
        self.models: dict[Candidate, list[Any]] = {}

    def add(self, candidate: Candidate, score: float, model: Any) -> None:
        self.scores.setdefault(candidate, []).append(score)
        self.models.setdefault(candidate, []).append(model)

    def mean(self, candidate: Candidate) -> float:
        defined = [score for score in self.scores[candidate] if not math.isnan(score)]
        return round(fmean(defined), 12) if defined else -math.inf

    def leaders(self) -> list[Candidate]:
        """List the best few, best first. Of those with equal scores, the simplest stands."""
        by_score: dict[float, Candidate] = {}
        for candidate in sorted(self.models):
            by_score.setdefault(self.mean(candidate), candidate)
        return [by_score[score] for score in sorted(by_score, reverse=True)[:FINALISTS]]

    def keep_only(self, candidates: Sequence[Candidate]) -> None:
        self.models = {candidate: self.models[candidate] for candidate in candidates}

    def forget_the_beaten(self) -> None:
        if len(self.models) > FINALISTS:
            self.keep_only(self.leaders())

    def all_alike(self) -> bool:
        by_fold = zip_longest(*self.scores.values(), fillvalue=math.nan)
        return all(len({round(s, 12) for s in fold if not math.isnan(s)}) < 2 for fold in by_fold)


def _warn_of_edges(choice: SearchResult, axes: Sequence[Axis]) -> None:
    for axis in axes:
        if (value := choice.settings[axis.name]) in axis.edges:
            warnings.warn(
                f"The best {axis.name}, {spell_value(value)}, is on the edge of its grid; "
                "a better one may lie beyond.",
                stacklevel=3,
            )

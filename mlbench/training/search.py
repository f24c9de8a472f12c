"""The one search procedure that tunes every method."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench.estimator.outputs import as_label_matrix
from mlbench.estimator.params import plain
from mlbench.estimator.space import Axis, spell_value
from mlbench.estimator.trainer import Trainer, own_predictions
from mlbench.estimator.walk import (
    CLIMBING_MARGIN,
    NARROW_MARGIN,
    SCREENING_ROWS,
    WIDE_MARGIN,
    Candidate,
    settings_at,
    walk,
)
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.pooling import Counts, pooling_of
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import find_metric, rule_of, score_metric
from mlbench.metrics.resampling import counts_to_pool
from mlbench.metrics.scores import ScoredRows, ScoreMetric, inverse_propensities
from mlbench.metrics.sets import SetMetric
from mlbench.notes.training import edge_of_grid
from mlbench.solvers.blend import pooled_precision
from mlbench.solvers.calibration import fit_calibration
from mlbench.training.options import Options
from mlbench.training.thresholds import Output, Sweep, choose_rules, needs_out_of_fold

FINALISTS = 3
# The tie-breaker's weight is too small to outweigh any real difference in the selecting metric.
_TIE_WEIGHT = 1e-9
# So many cells are enough to break a tie, and cost little to sort for every candidate.
_TIE_CELLS = 2**17


@dataclass(frozen=True)
class FoldScore:
    """A candidate's `value` of the selecting metric on one fold, or NaN.

    `counts` pool that metric over the folds, if it is a mean over labels. `tie_breaker` is the
    average precision of all the cells, which tells candidates apart even with a single label.
    """

    value: float
    tie_breaker: float
    counts: Counts | None = None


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

    def attempt(self, settings: dict[str, Any], options: Options) -> tuple[FoldScore, Any]:
        """Return a candidate's validation score, and its model."""
        model = self.trainer.fit_candidate(settings)
        if isinstance(find_metric(options.select), ScoreMetric):  # it needs no predictions
            return self._rank(options.select, self.Y, scores_of(model, self.X), self.mask), model
        return self.score(output_of(model, self.X, self.Y, self.mask), options), model

    def score(self, output: Output, options: Options) -> FoldScore:
        """Score by the metric that selects. Unless the rule is fixed, its best threshold serves."""
        truth, scores, mask = output.truth, output.scores, output.mask
        metric = find_metric(options.select)
        if not isinstance(metric, SetMetric | ProbabilityMetric):
            return self._rank(options.select, truth, scores, mask)
        if mask is not None and not mask.any():
            return FoldScore(math.nan, 0.0)
        tie_breaker = _tie_breaker(truth, scores, mask)
        if isinstance(metric, ProbabilityMetric):
            probabilities = fit_calibration(truth, scores, mask).probabilities(scores)
            return FoldScore(metric(truth, probabilities, mask), tie_breaker)
        purpose = str(rule_of(options.select))
        if needs_out_of_fold(options.rule_choice):
            rule = Sweep([output]).fit("global", purpose)
        else:
            rule = choose_rules(options.rule_choice, [])[purpose]
        predictions = rule.predict(output)
        counts = _counts(options.select, ScoredRows(truth, predictions, mask))
        return FoldScore(metric(truth, predictions, mask), tie_breaker, counts)

    def _rank(self, name: str, truth: Array, scores: Array, mask: Array | None) -> FoldScore:
        metric = score_metric(name)
        weights = inverse_propensities(self.trainer.rows.Y) if metric.weighs_labels else None
        rows = ScoredRows(truth, scores, mask, weights)
        return FoldScore(metric(rows), _tie_breaker(truth, scores, mask), _counts(name, rows))


def _tie_breaker(truth: Array, scores: Array, mask: Array | None) -> float:
    some = slice(None, None, math.ceil(truth.size / _TIE_CELLS))
    known = slice(None) if mask is None else mask[some]
    return pooled_precision(truth[some][known], scores[some][known])


def _counts(name: str, rows: ScoredRows) -> Counts | None:
    pooling = pooling_of(name)
    return counts_to_pool(pooling, rows)(np.arange(len(rows.truth))) if pooling else None


class OwnFold(Fold):
    """All the training rows, which the method scores out of fold by itself."""

    def attempt(self, settings: dict[str, Any], options: Options) -> tuple[FoldScore, Any]:
        return self.score(self.fit(settings, draft=True)[1], options), None

    def fit(self, settings: dict[str, Any], draft: bool) -> tuple[Any, Output]:
        """Return the fitted model, and its output for the rows that it held out."""
        model, positions, scores = self.trainer.fit_out_of_fold(settings, draft)
        native = own_predictions(model, self.X[positions], _finite(scores))
        mask = None if self.mask is None else self.mask[positions]
        return model, Output(self.Y[positions], scores, native, mask)


@dataclass(frozen=True)
class SearchResult:
    """The best settings, their validation score, and their model for each fold.

    `trials` has each candidate's `settings`, and its `score` over so many `folds`.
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
    """Choose the settings with the best score over the folds.

    Of equal ones, it takes that which ranks all the cells best, and then the simplest.
    """

    def trial(candidate: Candidate, on: Sequence[Fold]) -> float:
        for fold in on:
            trials.add(candidate, *fold.attempt(settings_at(axes, candidate), options))
        on_candidate()
        trials.forget_the_beaten()
        return trials.merit(candidate)

    trials = _Trials(options.select)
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
        peak = trials.merit(leaders[0])
        close = [each for each in leaders if trials.merit(each) >= peak - WIDE_MARGIN * abs(peak)]
        trials.keep_only(close)
        for candidate in sorted(close):
            trial(candidate, folds[1:])

    tried = [
        {
            "settings": plain(settings_at(axes, each)),
            "score": trials.score(each),
            "folds": len(trials.by_fold[each]),
        }
        for each in sorted(trials.by_fold)
    ]
    best = trials.leaders()[0]
    choice = SearchResult(settings_at(axes, best), trials.score(best), trials.models[best], tried)
    if len(tried) == 1 or not trials.all_alike():
        _warn_of_edges(choice, axes)
    return choice


class _Trials:
    """Each candidate's scores on the folds so far, and the models of those that can still win."""

    def __init__(self, metric: str) -> None:
        self.metric = metric
        self.by_fold: dict[Candidate, list[FoldScore]] = {}
        self.models: dict[Candidate, list[Any]] = {}

    def add(self, candidate: Candidate, score: FoldScore, model: Any) -> None:
        self.by_fold.setdefault(candidate, []).append(score)
        self.models.setdefault(candidate, []).append(model)

    def score(self, candidate: Candidate) -> float:
        """Return the selecting metric over the folds, or NaN if it is undefined."""
        folds = self.by_fold[candidate]
        counts = [fold.counts for fold in folds if fold.counts is not None]
        pooling = pooling_of(self.metric)
        if pooling and len(counts) > 1:
            return round(pooling.score(counts), 12)
        defined = [fold.value for fold in folds if not math.isnan(fold.value)]
        return round(fmean(defined), 12) if defined else math.nan

    def merit(self, candidate: Candidate) -> float:
        """Return the number that the search maximises."""
        score = self.score(candidate)
        if math.isnan(score):  # that is the labels' doing, so it holds for every candidate
            score = 0.0
        tie_breaker = fmean(fold.tie_breaker for fold in self.by_fold[candidate])
        sign = 1 if higher_is_better(self.metric) else -1
        return sign * score + _TIE_WEIGHT * tie_breaker

    def leaders(self) -> list[Candidate]:
        """List the best few, best first. Of those with equal merit, the simplest stands."""
        by_merit: dict[float, Candidate] = {}
        for candidate in sorted(self.models):
            by_merit.setdefault(self.merit(candidate), candidate)
        return [by_merit[merit] for merit in sorted(by_merit, reverse=True)[:FINALISTS]]

    def keep_only(self, candidates: Sequence[Candidate]) -> None:
        self.models = {candidate: self.models[candidate] for candidate in candidates}

    def forget_the_beaten(self) -> None:
        if len(self.models) > FINALISTS:
            self.keep_only(self.leaders())

    def all_alike(self) -> bool:
        return len(set(map(self.merit, self.by_fold))) == 1


def _warn_of_edges(choice: SearchResult, axes: Sequence[Axis]) -> None:
    for axis in axes:
        if (value := choice.settings[axis.name]) in axis.edges:
            warnings.warn(edge_of_grid(axis.name, spell_value(value)), stacklevel=3)

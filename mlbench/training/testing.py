"""Scoring a trained method on test rows."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlbench._utils.arrays import Array, count_missing
from mlbench.data.statistics import count_repeated_rows
from mlbench.metrics.by_label import fold_counts, label_counts
from mlbench.metrics.evaluation import compute, count_degenerate
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import ALL_METRICS, MODEL, TRAIN_HAMMING_LOSS, find_metric
from mlbench.metrics.scores import ScoredRows, inverse_propensities
from mlbench.training.options import Options
from mlbench.training.protocol import Trained
from mlbench.training.search import output_of
from mlbench.training.splits import Part
from mlbench.training.thresholds import Output


@dataclass(frozen=True)
class Tested:
    """The metrics and counts of the test rows, with the output that they were computed from.

    `predictions` are by rule. `seconds` is the time from the rows' columns to their scores.
    `keeps_precision` says that the model's rule is for a least precision.
    """

    metrics: dict[str, float]
    counts: dict[str, int]
    output: Output
    predictions: dict[str, Array]
    probabilities: Array | None
    label_weights: Array
    seconds: float
    keeps_precision: bool

    def metrics_of_rows(self, rows: Array) -> dict[str, float]:
        """Score the test rows at these positions. A metric that is undefined on them is NaN."""
        names, output = list(self.metrics), self.output.take(rows)
        predictions = {rule: tags[rows] for rule, tags in self.predictions.items()}
        found = _of_scores(names, output, predictions, self.label_weights, self.keeps_precision)
        if self.probabilities is not None:
            found |= _of_probabilities(names, output, self.probabilities[rows])
        return self.metrics | found

    def label_counts(self, names: Sequence[str], is_fold: bool) -> dict[str, Any]:
        """Return a record's `labels`. A fold's also have what is needed to pool it."""
        truth, scores, mask = self.output.truth, self.output.scores, self.output.mask
        counts = label_counts(names, truth, scores, self.predictions[MODEL], mask)
        if is_fold:
            rows = ScoredRows(truth, scores, mask)
            counts["pooling"] = fold_counts(rows, self.predictions["macro-f1"])
        return counts


def score(trained: Trained, test: Part, options: Options) -> Tested:
    """Compute every metric on the test rows, each set metric with its own rule and the model's."""
    started = time.perf_counter()
    X, mask = trained.preprocessing.transform(test.features), test.mask
    output = output_of(trained.model, X, test.Y != 0, mask)
    seconds, truth = time.perf_counter() - started, output.truth
    del X
    predictions = {name: rule.predict(output) for name, rule in trained.rules.items()}
    # They are of the labels as they were given, so that every condition is scored alike.
    weights = inverse_propensities(trained.training.Y)
    names = list(dict.fromkeys([*ALL_METRICS, *options.extra_metrics]))
    keeps_precision = options.min_precision is not None
    found = _of_scores(names, output, predictions, weights, keeps_precision)
    # The probabilities come last, so that they and the rankings are not in memory at once.
    probabilities = None
    if trained.calibration is not None:
        probabilities = trained.calibration.probabilities(output.scores)
        found |= _of_probabilities(names, output, probabilities)
    found[TRAIN_HAMMING_LOSS] = trained.train_hamming_loss
    metrics = {name: found[name] for name in names if name in found}

    X_train, X_test = trained.training.features.matrix, test.features.matrix
    counts = count_degenerate(truth, predictions["macro-f1"], mask) | {
        "repeated_test_rows": count_repeated_rows(trained.training.features, test.features),
        "imputed_values": count_missing(X_train) + count_missing(X_test),
        **trained.counts,
    }
    return Tested(
        metrics, counts, output, predictions, probabilities, weights, seconds, keeps_precision
    )


def _of_scores(
    names: Sequence[str],
    output: Output,
    predictions: Mapping[str, Array],
    label_weights: Array,
    keeps_precision: bool,
) -> dict[str, float]:
    """Compute those of the metrics that judge the scores or the predictions."""
    ranked = ScoredRows(output.truth, output.scores, output.mask, label_weights)
    found = {}
    for name in names:
        if name != TRAIN_HAMMING_LOSS and not isinstance(find_metric(name), ProbabilityMetric):
            found[name] = compute(name, output.truth, output.mask, ranked, predictions, None)
    if keeps_precision and not predictions[MODEL].any():
        found["micro-precision"] = math.nan  # as 0, it would spoil the other folds' mean
    return found


def _of_probabilities(
    names: Sequence[str], output: Output, probabilities: Array
) -> dict[str, float]:
    return {
        name: compute(name, output.truth, output.mask, None, {}, probabilities)
        for name in names
        if isinstance(find_metric(name), ProbabilityMetric)
    }

"""Scoring a trained method on test rows."""

import math
import time
from dataclasses import dataclass

from mlbench.arrays import Array, count_missing
from mlbench.datasets.statistics import count_repeated_rows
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
    """

    metrics: dict[str, float]
    counts: dict[str, int]
    output: Output
    predictions: dict[str, Array]
    probabilities: Array | None
    label_weights: Array
    seconds: float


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
    of_probabilities = [n for n in names if isinstance(find_metric(n), ProbabilityMetric)]
    ranked = ScoredRows(truth, output.scores, mask, weights)
    found = {TRAIN_HAMMING_LOSS: trained.train_hamming_loss}
    for name in (name for name in names if name not in (*of_probabilities, TRAIN_HAMMING_LOSS)):
        found[name] = compute(name, truth, mask, ranked, predictions, None)
    del ranked
    if options.min_precision is not None and not predictions[MODEL].any():
        found["micro-precision"] = math.nan  # as 0, it would spoil the other folds' mean
    probabilities = None
    if trained.calibration is not None:
        probabilities = trained.calibration.probabilities(output.scores)
        for name in of_probabilities:
            found[name] = compute(name, truth, mask, None, predictions, probabilities)
    metrics = {name: found[name] for name in names if name in found}

    X_train, X_test = trained.training.features.matrix, test.features.matrix
    counts = count_degenerate(truth, predictions["macro-f1"], mask) | {
        "repeated_test_rows": count_repeated_rows(trained.training.features, test.features),
        "imputed_values": count_missing(X_train) + count_missing(X_test),
        **trained.counts,
    }
    return Tested(metrics, counts, output, predictions, probabilities, weights, seconds)

"""Scoring a trained method on test rows."""

import math
import time
from dataclasses import dataclass

from mlbench.arrays import Array, count_missing
from mlbench.datasets.statistics import count_repeated_rows
from mlbench.metrics.evaluation import evaluate
from mlbench.metrics.registry import (
    ALL_METRICS,
    MODEL,
    MODEL_METRICS,
    PROBABILITY_METRICS,
    SCORE_METRICS,
    TRAIN_HAMMING_LOSS,
    TUNED_METRICS,
)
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
    seconds: float


def score(trained: Trained, test: Part, options: Options) -> Tested:
    """Compute every metric on the test rows, each set metric with its own rule and the model's."""
    started = time.perf_counter()
    output = output_of(trained.model, trained.preprocessing.transform(test.features), test.Y != 0)
    seconds, truth = time.perf_counter() - started, output.truth
    predictions = {name: rule.predict(output) for name, rule in trained.rules.items()}
    ranked = evaluate(
        truth,
        output.scores,
        predictions["macro-f1"],
        metrics=[*SCORE_METRICS, *options.extra_metrics],
    )
    found = {**ranked, TRAIN_HAMMING_LOSS: trained.train_hamming_loss}
    found |= {name: metric(truth, predictions[name]) for name, metric in TUNED_METRICS.items()}
    found |= {name: metric(truth, predictions[MODEL]) for name, metric in MODEL_METRICS.items()}
    if options.min_precision is not None and not predictions[MODEL].any():
        found["micro-precision"] = math.nan  # as 0, it would spoil the other folds' mean
    probabilities = None
    if trained.calibration is not None:
        probabilities = trained.calibration.probabilities(output.scores)
        found |= {name: each(truth, probabilities) for name, each in PROBABILITY_METRICS.items()}
    metrics = {name: found[name] for name in ALL_METRICS if name in found} | found

    X_train, X_test = trained.training.features.matrix, test.features.matrix
    counts = ranked.counts | {
        "repeated_test_rows": count_repeated_rows(trained.training.features, test.features),
        "imputed_values": count_missing(X_train) + count_missing(X_test),
    }
    return Tested(metrics, counts, output, predictions, probabilities, seconds)

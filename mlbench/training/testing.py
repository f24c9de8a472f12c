"""Scoring a trained method on test rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array, Matrix, count_missing
from mlbench._utils.clock import work_time
from mlbench.data.copies import count_repeated_rows
from mlbench.data.dataset import Dataset
from mlbench.data.labels import Labels
from mlbench.metrics.by_label import counts_by_label, fold_counts
from mlbench.metrics.evaluation import compute_metric, count_degenerate
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import ALL_METRICS, MODEL, TRAIN_HAMMING_LOSS, find_metric, why_absent
from mlbench.metrics.scores import ScoredRows, inverse_propensities
from mlbench.training.options import ProtocolOptions
from mlbench.training.outputs import Output, output_of, probabilities_of
from mlbench.training.protocol import Trained, encoding_time
from mlbench.training.splits import Part


@dataclass(frozen=True)
class Tested:
    """The metrics and counts of the test rows, with the output that they were computed from.

    `predictions` are by rule. `by_label` is a record's `labels`. `seconds` is the time from the
    rows' columns to their scores, of which a cache of vectors spared the run `saved_seconds`.
    `keeps_precision` says that the model's rule is for a least precision.
    """

    metrics: dict[str, float]
    counts: dict[str, int]
    by_label: dict[str, Any]
    output: Output
    predictions: dict[str, Matrix]
    probabilities: Matrix | None
    label_weights: Array
    seconds: float
    saved_seconds: float
    keeps_precision: bool

    def metrics_of_rows(self, rows: Array) -> dict[str, float]:
        """Score the test rows at these positions. A metric that is undefined on them is NaN."""
        names = list(self.metrics)
        labels = self.output.labels.take(rows)
        scored = ScoredRows(labels, self.output.scores[rows], label_weights=self.label_weights)
        predictions = {rule: tags[rows] for rule, tags in self.predictions.items()}
        found = _score_and_set_metrics(names, scored, predictions, self.keeps_precision)
        if self.probabilities is not None:
            found |= _probability_metrics(names, labels, self.probabilities[rows])
        return self.metrics | found


def score(trained: Trained, test: Part, options: ProtocolOptions, is_fold: bool = False) -> Tested:
    """Compute every metric on the test rows, each set metric with its own rule and the model's.

    A fold's counts by label also hold what is needed to pool it with the other folds.
    """
    schema, step = trained.training.features.schema, trained.preprocessing.vectors
    if test.features.schema != schema:
        test = test.with_columns([*schema.names, *schema.texts])
    encoding = encoding_time(step.encoder if step else None, test.features)
    started = work_time() - encoding.seconds
    X = trained.preprocessing.transform(test.features)
    output = output_of(trained.model, X, test.labels, options.top_k)
    del X
    seconds = work_time() - started
    predictions = {name: rule.predict(output) for name, rule in trained.rules.items()}

    hierarchy = test.labels.hierarchy
    names = []
    for name in dict.fromkeys([*ALL_METRICS, *options.extra_metrics]):
        if why_absent(name, options.top_k, hierarchy is not None) is None:
            names.append(name)
    keeps_precision = options.min_precision is not None
    # They are of the labels as they were given, so that every condition is scored alike.
    weights = inverse_propensities(trained.training.labels.present)
    scored = ScoredRows(test.labels, output.scores, label_weights=weights)
    found = _score_and_set_metrics(names, scored, predictions, keeps_precision)
    found[TRAIN_HAMMING_LOSS] = trained.train_hamming_loss
    # With many labels, `inspect` bands them by how often training saw them.
    Y_train = None if options.top_k is None else trained.training.labels.present
    by_label = counts_by_label(test.labels, scored, predictions[MODEL], Y_train)
    if is_fold:
        by_label["pooling"] = fold_counts(scored, predictions["macro-f1"])

    # The probabilities come last, so that they and the rankings are not in memory at once.
    del scored
    probabilities = None
    if trained.calibration is not None:
        probabilities = probabilities_of(output.scores, trained.calibration, hierarchy)
        found |= _probability_metrics(names, test.labels, probabilities)

    return Tested(
        metrics={name: found[name] for name in names if name in found},
        counts=_counts(trained, test, predictions["macro-f1"]),
        by_label=by_label,
        output=output,
        predictions=predictions,
        probabilities=probabilities,
        label_weights=weights,
        seconds=seconds,
        saved_seconds=encoding.saved,
        keeps_precision=keeps_precision,
    )


def unrepeated_scores(data: Dataset, folds: int | None, tested: Tested) -> dict[str, object]:
    """Score the test rows of a published split that copy no training row, if some others do."""
    if folds is not None or not data.published or data.copies is None:
        return {}
    n_train = len(data.tables[0])
    is_repeat = np.isin(data.copies[n_train:], data.copies[:n_train])
    if not is_repeat.any():
        return {}
    new_rows = np.flatnonzero(~is_repeat)
    metrics = tested.metrics_of_rows(new_rows) if new_rows.size else {}
    return {"rows": len(new_rows), "metrics": metrics}


def _counts(trained: Trained, test: Part, predictions: Array) -> dict[str, int]:
    """Count what a reader of the scores should know about the rows and the labels."""
    training = trained.training.features
    return count_degenerate(test.labels, predictions) | {
        "repeated_test_rows": count_repeated_rows(training, test.features),
        "imputed_values": count_missing(training.matrix) + count_missing(test.features.matrix),
        **trained.counts,
    }


def _score_and_set_metrics(
    names: Sequence[str],
    scored: ScoredRows,
    predictions: Mapping[str, Array],
    keeps_precision: bool,
) -> dict[str, float]:
    """Compute those of the metrics that judge the scores or the predictions."""
    found = {}
    for name in names:
        if name != TRAIN_HAMMING_LOSS and not isinstance(find_metric(name), ProbabilityMetric):
            found[name] = compute_metric(name, scored.labels, scored, predictions, None)
    if keeps_precision and not predictions[MODEL].sum():
        found["micro-precision"] = math.nan  # as 0, it would spoil the other folds' mean
    return found


def _probability_metrics(
    names: Sequence[str], labels: Labels, probabilities: Array
) -> dict[str, float]:
    return {
        name: compute_metric(name, labels, None, {}, probabilities)
        for name in names
        if isinstance(find_metric(name), ProbabilityMetric)
    }

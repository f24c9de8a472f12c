"""Metrics as Mulan and MEKA compute them. docs/metrics.md names the source of each rule."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.ranking import Ranking, mean_where_defined
from mlbench.metrics.scores import ScoredRows, ScoreMetric
from mlbench.metrics.sets import Formula, SetMetric
from mlbench.solvers.threads import blocks

TOOLS = {"mulan": "Mulan", "meka": "MEKA"}
Convention = SetMetric | ScoreMetric | ProbabilityMetric

_LABELS_AT_ONCE = 64
_MICRO = ("micro-f1", "micro-precision", "micro-recall")
_MACRO = ("macro-f1", "macro-precision", "macro-recall")
_EXAMPLE = ("example-f1", "example-precision", "example-recall")
# What each tool computes just as we do.
AS_OURS = {
    "mulan": ("hamming-loss", "subset-accuracy", "micro-auc"),
    "meka": ("hamming-loss", "subset-accuracy", *_MICRO, *_MACRO, "example-f1"),
}
# Where each tool gives 1, and not 0, if nothing is true and nothing is predicted.
_EMPTY_IS_RIGHT = {"mulan": (*_MICRO, *_MACRO, *_EXAMPLE, "jaccard"), "meka": ("jaccard",)}


def _one_if_empty(formula: Formula, hits: Array, predicted: Array, actual: Array) -> Array:
    return np.where(predicted + actual == 0, 1.0, formula(hits, predicted, actual))


def _empty_is_right(metric: SetMetric, name: str) -> SetMetric:
    """Make the tool's metric. It judges the same predictions as ours of this name."""
    formula = partial(_one_if_empty, metric.formula)
    return replace(metric, formula=formula, rule=metric.rule or name)


def _one_error(ranking: Ranking) -> Array:
    """A row with no label counts as an error."""
    return ranking.where_undefined(ranking.one_error(), 1)


def _ranking_loss(ranking: Ranking) -> Array:
    """A row with no pair to order counts as 0."""
    return ranking.where_undefined(1 - ranking.auc, 0)


def _mulan_coverage(rows: ScoredRows) -> Array:
    """A row with no label counts as 0."""
    return rows.ranking.where_undefined(rows.ranking_last_first.coverage(), 0)


def _mulan_mean_average_precision(rows: ScoredRows) -> float:
    # Breaking the ties of all the labels at once would be a run's peak of memory.
    areas = []
    for labels in blocks(rows.scores.shape[1], _LABELS_AT_ONCE):
        ranking = rows.rank_rows(labels).with_ties_broken(first_wins=True)
        areas.append(ranking.average_precision())
    return mean_where_defined(np.concatenate(areas))


def _macro_auc(rows: ScoredRows) -> float:
    return strict_mean(rows.by_label.roc[rows.by_label.is_known])


def _meka_macro_average_precision(rows: ScoredRows) -> float:
    return strict_mean(rows.by_label.precision_recall[rows.by_label.is_known])


def strict_mean(values: Array) -> float:
    """Return the mean, which is NaN if any value is NaN or if there are none."""
    return float(values.mean()) if len(values) else float("nan")


def _meka_average_precision(rows: ScoredRows) -> Array:
    """Tied labels all take the last of their ranks, and a row with no label counts as 1."""
    return rows.ranking.where_undefined(rows.ranking.precision_recall_area(), 1)


def _meka_log_loss(errors: Array) -> Array:
    """No cell costs more than the logarithm of the number of labels."""
    n_labels = errors.shape[1]
    return -np.log(np.maximum(1 - errors, 1 / n_labels))


_OF_SCORES = {
    "mulan": {
        "macro-auc": _macro_auc,
        "macro-average-precision": _mulan_mean_average_precision,
        "average-precision": lambda rows: rows.ranking_last_first.average_precision(),
        "ranking-loss": lambda rows: _ranking_loss(rows.ranking_last_first),
        "coverage": _mulan_coverage,
        "one-error": lambda rows: _one_error(rows.ranking_last_first),
    },
    "meka": {
        "macro-auc": _macro_auc,
        "macro-average-precision": _meka_macro_average_precision,
        "average-precision": _meka_average_precision,
        "ranking-loss": lambda rows: _ranking_loss(rows.ranking),
        "one-error": lambda rows: _one_error(rows.full_ranking.with_ties_broken(first_wins=True)),
    },
}


def other_tools_metrics(ours: Mapping[str, Any]) -> dict[str, Convention]:
    """Return the metrics that differ from `ours`, by names such as `one-error:mulan`."""
    theirs: dict[str, Convention] = {}
    for tool in TOOLS:
        for name in _EMPTY_IS_RIGHT[tool]:
            theirs[f"{name}:{tool}"] = _empty_is_right(ours[name], name)
        for name, function in _OF_SCORES[tool].items():
            theirs[f"{name}:{tool}"] = replace(ours[name], function=function, places=None)
    theirs["log-loss:meka"] = replace(ours["log-loss"], loss=_meka_log_loss)
    return theirs

"""Every metric, in the order in which records list them."""

import re
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlbench.metrics.probabilities import ProbabilityMetric, log_loss
from mlbench.metrics.scores import ScoreMetric, macro_auc, micro_auc
from mlbench.metrics.sets import SetMetric, all_right, f1, mistakes, precision, recall, right_cells


@dataclass(frozen=True)
class TrainingMetric:
    """A metric of the training rows, which only a run can give."""

    higher_is_better: bool
    is_fraction: bool = True


Metric = SetMetric | ScoreMetric | ProbabilityMetric | TrainingMetric
TRAIN_HAMMING_LOSS = "train-hamming-loss"
# Unless the user chooses otherwise, a run's model tags rows by this metric's decision rule.
PRIMARY_METRIC = "micro-f1"
# It names that one rule among the metrics' own, and a metric under it, as in `macro-f1:model`.
MODEL = "model"

METRICS: dict[str, Metric] = {
    "micro-f1": SetMetric(f1, axis=None),
    "macro-f1": SetMetric(f1, axis=0, label_gain=f1),
    "example-f1": SetMetric(f1, axis=1),
    "hamming-loss": SetMetric(
        mistakes, axis=None, higher_is_better=False, per_cell=True, label_gain=right_cells
    ),
    "subset-accuracy": SetMetric(all_right, axis=1, label_gain=right_cells),
    "micro-precision": SetMetric(precision, axis=None, tuned=False),
    "micro-recall": SetMetric(recall, axis=None, tuned=False),
    TRAIN_HAMMING_LOSS: TrainingMetric(higher_is_better=False),
    "auc": ScoreMetric(lambda rows: rows.ranking.auc),
    "macro-auc": ScoreMetric(macro_auc, ranks_rows=True),
    "micro-auc": ScoreMetric(micro_auc, ranks_rows=True),
    "top-K": ScoreMetric(lambda rows, k: rows.ranking.precision_at(k), stored_k=(1, 3, 5)),
    "ndcg-K": ScoreMetric(lambda rows, k: rows.ranking.ndcg_at(k), stored_k=(1, 3, 5)),
    "average-precision": ScoreMetric(lambda rows: rows.ranking.average_precision()),
    "ranking-loss": ScoreMetric(lambda rows: 1 - rows.ranking.auc, higher_is_better=False),
    "coverage": ScoreMetric(
        lambda rows: rows.ranking.coverage(), higher_is_better=False, is_fraction=False
    ),
    "one-error": ScoreMetric(lambda rows: rows.ranking.one_error(), higher_is_better=False),
    "annotation-precision": ScoreMetric(lambda rows: rows.annotation.precision),
    "annotation-recall": ScoreMetric(lambda rows: rows.annotation.recall),
    "annotation-f1": ScoreMetric(lambda rows: rows.annotation.f1),
    "annotation-n-plus": ScoreMetric(lambda rows: rows.annotation.n_plus, is_fraction=False),
    "brier": ProbabilityMetric(np.square),
    "log-loss": ProbabilityMetric(log_loss, is_fraction=False),
}
SET_METRICS = {name: each for name, each in METRICS.items() if isinstance(each, SetMetric)}
TUNED_METRICS = {name: each for name, each in SET_METRICS.items() if each.tuned}
PROBABILITY_METRICS = {
    name: each for name, each in METRICS.items() if isinstance(each, ProbabilityMetric)
}


def under_models_rule(name: str) -> str:
    """Name the stored metric that says what a model delivers on this one."""
    return f"{name}:{MODEL}" if name in TUNED_METRICS else name


# What a model delivers with its one rule.
MODEL_METRICS = {under_models_rule(name): each for name, each in SET_METRICS.items()}
METRICS |= MODEL_METRICS


def find_metric(name: str) -> Metric | None:
    """Look a metric up. A name such as `top-3` gives the entry `top-K`, with its k."""
    if name in METRICS:
        return None if name.endswith("-K") else METRICS[name]
    at_k = re.fullmatch(r"(.+)-([1-9][0-9]{0,8})", name)
    if at_k and isinstance(family := METRICS.get(f"{at_k[1]}-K"), ScoreMetric):
        return replace(family, function=partial(family.function, k=int(at_k[2])))
    return None


def score_metric(name: str) -> ScoreMetric:
    """Look up a metric that is known to be one of scores."""
    if not isinstance(metric := find_metric(name), ScoreMetric):
        raise KeyError(name)
    return metric


def _stored_names(name: str, metric: Metric) -> list[str]:
    if isinstance(metric, ScoreMetric) and name.endswith("-K"):
        return [f"{name.removesuffix('K')}{k}" for k in metric.stored_k]
    return [name]


def rule_of(name: str) -> str | None:
    """Name the decision rule whose predictions a metric judges, if it judges any."""
    return MODEL if name in MODEL_METRICS else name if name in TUNED_METRICS else None


# The metrics that a run stores unasked, and those of them that rank scores.
ALL_METRICS = tuple(each for name in METRICS for each in _stored_names(name, METRICS[name]))
SCORE_METRICS = tuple(name for name in ALL_METRICS if isinstance(find_metric(name), ScoreMetric))

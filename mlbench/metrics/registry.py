"""Every metric, in the order in which records list them."""

import re
from dataclasses import dataclass, replace
from functools import partial

from mlbench.metrics.scores import ScoreMetric, macro_auc, micro_auc
from mlbench.metrics.sets import SetMetric, all_right, f1, mistakes, right_cells


@dataclass(frozen=True)
class TrainingMetric:
    """A metric of the training rows, which only a run can give."""

    higher_is_better: bool
    is_fraction: bool = True


Metric = SetMetric | ScoreMetric | TrainingMetric
TRAIN_HAMMING_LOSS = "train-hamming-loss"
# Its decision rule is the one by which a run's model tags rows.
PRIMARY_METRIC = "micro-f1"

METRICS: dict[str, Metric] = {
    "micro-f1": SetMetric(f1, axis=None),
    "macro-f1": SetMetric(f1, axis=0, label_gain=f1),
    "example-f1": SetMetric(f1, axis=1),
    "hamming-loss": SetMetric(
        mistakes, axis=None, higher_is_better=False, per_cell=True, label_gain=right_cells
    ),
    "subset-accuracy": SetMetric(all_right, axis=1, label_gain=right_cells),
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
}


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


# The metrics that every run stores, and those of them that need predictions, or scores.
ALL_METRICS = tuple(each for name in METRICS for each in _stored_names(name, METRICS[name]))
SET_METRICS = {name: each for name, each in METRICS.items() if isinstance(each, SetMetric)}
SCORE_METRICS = tuple(name for name in ALL_METRICS if isinstance(find_metric(name), ScoreMetric))

"""Every metric, in the order in which records list them. To add one, add an entry to `METRICS`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mlbench.metrics.annotation import TAGS
from mlbench.metrics.conventions import AS_OURS, other_tools_metrics
from mlbench.metrics.probabilities import ProbabilityMetric, log_loss
from mlbench.metrics.ranking import mean_where_defined
from mlbench.metrics.scores import ScoreMetric, normalised_coverage
from mlbench.metrics.sets import (
    SetMetric,
    all_right,
    f1,
    jaccard,
    mistakes,
    precision,
    recall,
    right_cells,
)


@dataclass(frozen=True)
class TrainingMetric:
    """A metric of the training rows, which only a run can give."""

    higher_is_better: bool
    is_fraction: bool = True


Metric = SetMetric | ScoreMetric | ProbabilityMetric | TrainingMetric
TRAIN_HAMMING_LOSS = "train-hamming-loss"
# Unless the user chooses otherwise, a run's model tags rows by this metric's decision rule.
PRIMARY_METRIC = "micro-f1"
# The name of the model's one rule, and the suffix of a metric under it, as in `macro-f1:model`.
MODEL = "model"

METRICS: dict[str, Metric] = {
    "micro-f1": SetMetric(f1, axis=None),
    "macro-f1": SetMetric(f1, axis=0),
    "example-f1": SetMetric(f1, axis=1),
    "hamming-loss": SetMetric(
        mistakes, axis=None, higher_is_better=False, per_cell=True, label_gain=right_cells
    ),
    "subset-accuracy": SetMetric(all_right, axis=1, label_gain=right_cells),
    "micro-precision": SetMetric(precision, axis=None, rule=MODEL),
    "micro-recall": SetMetric(recall, axis=None, rule=MODEL),
    "macro-precision": SetMetric(precision, axis=0, rule="macro-f1"),
    "macro-recall": SetMetric(recall, axis=0, rule="macro-f1"),
    "example-precision": SetMetric(precision, axis=1, rule="example-f1"),
    "example-recall": SetMetric(recall, axis=1, rule="example-f1"),
    "jaccard": SetMetric(jaccard, axis=1, rule="example-f1"),
    "hierarchical-f1": SetMetric(f1, axis=None, rule="micro-f1", needs_hierarchy=True),
    TRAIN_HAMMING_LOSS: TrainingMetric(higher_is_better=False),
    "auc": ScoreMetric(lambda rows: rows.ranking.auc),
    "macro-auc": ScoreMetric(lambda rows: mean_where_defined(rows.by_label.roc), ranks_rows=True),
    "micro-auc": ScoreMetric(lambda rows: mean_where_defined(rows.pooled.roc), ranks_rows=True),
    "top-K": ScoreMetric(
        lambda rows, k: rows.ranking.precision_at(k), stored_k=(1, 3, 5), places="K"
    ),
    "recall-K": ScoreMetric(
        lambda rows, k: rows.ranking.recall_at(k), stored_k=(1, 3, 5), places="K"
    ),
    "psp-K": ScoreMetric(
        lambda rows, k: rows.ranking.weighted_precision_at(k, rows.label_weights),
        stored_k=(1, 3, 5),
        places="K",
        weighs_labels=True,
    ),
    "ndcg-K": ScoreMetric(lambda rows, k: rows.ranking.ndcg_at(k), stored_k=(1, 3, 5), places="K"),
    "average-precision": ScoreMetric(lambda rows: rows.ranking.average_precision()),
    "macro-average-precision": ScoreMetric(
        lambda rows: rows.by_label.average_precision(), ranks_rows=True
    ),
    "micro-average-precision": ScoreMetric(
        lambda rows: rows.pooled.average_precision(), ranks_rows=True
    ),
    "ranking-loss": ScoreMetric(lambda rows: 1 - rows.ranking.auc, higher_is_better=False),
    "coverage": ScoreMetric(
        lambda rows: rows.ranking.coverage(), higher_is_better=False, is_fraction=False
    ),
    "normalised-coverage": ScoreMetric(normalised_coverage, higher_is_better=False),
    "one-error": ScoreMetric(
        lambda rows: rows.ranking.one_error(), higher_is_better=False, places=1
    ),
    "annotation-precision": ScoreMetric(lambda rows: rows.annotation.precision, places=TAGS),
    "annotation-recall": ScoreMetric(lambda rows: rows.annotation.recall, places=TAGS),
    "annotation-f1": ScoreMetric(lambda rows: rows.annotation.f1, places=TAGS),
    "annotation-n-plus": ScoreMetric(
        lambda rows: rows.annotation.n_plus, is_fraction=False, places=TAGS
    ),
    "brier": ProbabilityMetric(np.square),
    "log-loss": ProbabilityMetric(log_loss, is_fraction=False),
}
SET_METRICS = {name: metric for name, metric in METRICS.items() if isinstance(metric, SetMetric)}
# A run tunes a decision rule for each of these.
TUNED_METRICS = {name: metric for name, metric in SET_METRICS.items() if metric.rule is None}
PROBABILITY_METRICS = {
    name: metric for name, metric in METRICS.items() if isinstance(metric, ProbabilityMetric)
}


def under_models_rule(name: str) -> str:
    """Return the name of this metric when it judges the model's own tags."""
    if name in SET_METRICS and SET_METRICS[name].rule != MODEL:
        return f"{name}:{MODEL}"
    return name


# The entries above also give those under the model's rule, and those by other tools' conventions.
MODEL_METRICS = {
    under_models_rule(name): replace(metric, rule=MODEL) for name, metric in SET_METRICS.items()
}
CONVENTIONS = other_tools_metrics(METRICS)
METRICS |= MODEL_METRICS | CONVENTIONS
# A name such as `hamming-loss:mulan` stands for a metric of ours, which is stored under its own.
ALIASES = {f"{name}:{tool}": name for tool, names in AS_OURS.items() for name in names}


def find_metric(name: str) -> Metric | None:
    """Look a metric up. A name such as `top-3` gives the entry `top-K`, with its k."""
    name = ALIASES.get(name, name)
    if name in METRICS:
        return None if name.endswith("-K") else METRICS[name]
    at_k = re.fullmatch(r"(.+)-([1-9][0-9]{0,8})", name)
    if at_k is None:
        return None
    family = METRICS.get(f"{at_k[1]}-K")
    if not isinstance(family, ScoreMetric):
        return None
    k = int(at_k[2])
    places = k if family.places == "K" else family.places
    return replace(family, function=partial(family.function, k=k), places=places)


def why_absent(name: str, top_k: int | None, has_hierarchy: bool) -> str | None:
    """Say in a sentence why a metric cannot be had, or return None if it can.

    `top_k` is how many scores of each row there are, or None if every label has one.
    """
    metric = find_metric(name)
    if isinstance(metric, SetMetric) and metric.needs_hierarchy and not has_hierarchy:
        return f"{name} needs a hierarchy, and these labels have none."
    if top_k is None or not isinstance(metric, ScoreMetric | ProbabilityMetric):
        return None
    kept = f"with so many labels only each row's best {top_k:,} are kept"
    if isinstance(metric, ProbabilityMetric) or not isinstance(metric.places, int):
        return f"{name} needs a score for every label, and {kept}."
    if metric.places > top_k:
        return f"{name} needs each row's best {metric.places:,} scores, and {kept}."
    return None


def score_metric(name: str) -> ScoreMetric:
    """Look up a metric that is known to be one of scores."""
    metric = find_metric(name)
    if not isinstance(metric, ScoreMetric):
        raise KeyError(name)
    return metric


def rule_of(name: str) -> str | None:
    """Name the decision rule whose predictions a metric judges, if it judges any."""
    metric = find_metric(name)
    if not isinstance(metric, SetMetric):
        return None
    return metric.rule or ALIASES.get(name, name)


def _stored_names() -> Iterator[str]:
    for name, metric in METRICS.items():
        if isinstance(metric, ScoreMetric) and name.endswith("-K"):
            for k in metric.stored_k:
                yield f"{name.removesuffix('K')}{k}"
        else:
            yield name


# The metrics that a run stores unasked, and those of them that judge scores by our own rules.
ALL_METRICS = tuple(_stored_names())
SCORE_METRICS = tuple(
    name
    for name in ALL_METRICS
    if isinstance(find_metric(name), ScoreMetric) and name not in CONVENTIONS
)

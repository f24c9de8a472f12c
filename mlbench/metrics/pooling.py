"""Means over labels under cross-validation, from each label's counts over all the folds.

A fold that has no positive of a rare label would score it 0, so a mean of the folds' own scores
would fall as their number rose. Runs are given as plain dicts, in the form of a stored record.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.grouping import group_by
from mlbench.metrics.annotation import harmonic_mean
from mlbench.metrics.by_label import count_above, known_cells
from mlbench.metrics.conventions import strict_mean
from mlbench.metrics.ranking import mean_where_defined
from mlbench.metrics.registry import ALIASES, METRICS, MODEL
from mlbench.metrics.sets import SetMetric

Run = Mapping[str, Any]
# One fold's lists by label, named as in a record's `labels` and its `pooling`.
Counts = Mapping[str, Any]


@dataclass(frozen=True)
class Pooling:
    """How a metric follows from the counts of K folds.

    Parameters
    ----------
    needs : str
        The list by label that each fold's counts must have.
    by_label : callable
        Takes the folds' counts, and S subsets of the folds as an S × K array of 0 and 1. It
        returns each label's value over each subset, S × labels, or several values for each along
        a third axis.
    mean : callable, default=mean_where_defined
        Turns one subset's values into the metric.
    """

    needs: str
    by_label: Callable[[Sequence[Counts], Array], Array]
    mean: Callable[[Array], float] = mean_where_defined

    def score(self, folds: Sequence[Counts]) -> float:
        """Return the metric of all the folds together."""
        values = self.by_label(folds, np.ones((1, len(folds))))
        return self.mean(values[0, _is_known(folds)])

    def pseudo_values(self, folds: Sequence[Counts]) -> list[float]:
        """Return θ + (K − 1)(m − θₖ) for each fold k: the jackknife's values, centred on θ.

        θ is the metric of all K folds, θₖ that of all but fold k, and m the mean of the θₖ. The
        values average to θ, and vary as K independent folds' scores would. For a metric that is a
        plain mean over the folds, they are the folds' own scores.
        """
        n_folds = len(folds)
        # The first subset has every fold, and subset k + 1 lacks fold k.
        subsets = np.vstack([np.ones(n_folds), 1 - np.eye(n_folds)])
        values = self.by_label(folds, subsets)
        has_positives = _totals(folds, subsets, "support") > 0
        is_known = _is_known(folds)
        whole = self.mean(values[0, is_known])

        gaps = np.zeros(n_folds)
        for fold in range(n_folds):
            # A label whose positives all leave with the fold leaves the mean too. As a 0, it would
            # give even a faultless method a spread.
            stays = is_known & (has_positives[fold + 1] == has_positives[0])
            without_fold = self.mean(values[fold + 1, stays])
            if not math.isnan(without_fold):
                gaps[fold] = whole - without_fold
        return (whole + (n_folds - 1) * (gaps - gaps.mean())).tolist()


def _is_known(folds: Sequence[Counts]) -> Array:
    """Mark the labels that are known in some row of some fold."""
    return np.sum([known_cells(fold) for fold in folds], axis=0) > 0


def _totals(folds: Sequence[Counts], subsets: Array, name: str) -> Array:
    """Sum one list of counts over each subset of the folds, as subsets × labels."""
    return subsets @ np.array([fold[name] for fold in folds], float)


def _ratio(part: Array, whole: Array, if_empty: float) -> Array:
    return np.divide(part, whole, out=np.full(part.shape, if_empty), where=whole > 0)


def _of_decisions(metric: SetMetric, folds: Sequence[Counts], subsets: Array) -> Array:
    hits = _totals(folds, subsets, "hits")
    predicted = _totals(folds, subsets, "predicted")
    return metric.formula(hits, predicted, _totals(folds, subsets, "support"))


def _auc(folds: Sequence[Counts], subsets: Array) -> Array:
    """Return each label's AUC and its weight, which is the share of its pairs in the subset.

    Only the rows of one fold are paired, and the AUC of those does not depend on the folds' size.
    Over all the folds, every weight is 1. In the jackknife the weights matter: a rare label's few
    positives were each learnt from the others, so they agree, and hide how much of it is luck.
    """
    positives = np.array([fold["support"] for fold in folds], float)
    negatives = np.array([known_cells(fold) for fold in folds]) - positives
    pairs = positives * negatives
    ordered_pairs = pairs * np.nan_to_num(np.array([fold["auc"] for fold in folds], float))
    aucs = _ratio(subsets @ ordered_pairs, subsets @ pairs, math.nan)
    weights = subsets @ pairs / np.maximum(pairs.sum(axis=0), 1)
    return np.stack([aucs, weights], axis=-1)


def _mean_auc(values: Array) -> float:
    aucs, weights = values[~np.isnan(values[:, 0])].T
    return float(np.average(aucs, weights=weights)) if len(aucs) else math.nan


def _strict_mean_auc(values: Array) -> float:
    return math.nan if np.isnan(values).any() else _mean_auc(values)


def _average_precision(folds: Sequence[Counts], subsets: Array) -> Array:
    """Rank all the folds' rows together. Within a fold, a rare label would have too few rivals."""
    known = [known_cells(fold) for fold in folds]
    areas = []
    for label in range(len(known[0])):
        positive_scores = np.concatenate([fold["positive_scores"][label] for fold in folds])
        thresholds = np.unique(positive_scores)[::-1]
        hits, false_alarms = [], []
        for fold, known_in_fold in zip(folds, known, strict=True):
            n_positives = fold["support"][label]
            n_negatives = int(known_in_fold[label]) - n_positives
            positives, negatives = fold["positive_scores"][label], fold["negative_scores"][label]
            hits.append(count_above(positives, n_positives, thresholds, positive=True))
            false_alarms.append(count_above(negatives, n_negatives, thresholds, positive=False))
        areas.append(_precision_recall_area(subsets @ hits, subsets @ false_alarms))
    return np.column_stack(areas)


def _precision_recall_area(hits: Array, false_alarms: Array) -> Array:
    """Return Σₜ (Rₜ − Rₜ₋₁)·Pₜ, for the recall R and the precision P at each threshold t.

    Both arguments are curves × thresholds, and count the positives and the negatives at or above
    each distinct score of a positive, highest first. A curve with no positive gives NaN.
    """
    new_hits = np.diff(hits, axis=1, prepend=0)
    precisions = hits / np.maximum(hits + false_alarms, 1)
    positives = new_hits.sum(axis=1)
    return (new_hits * precisions).sum(axis=1) / np.where(positives > 0, positives, np.nan)


def _mean_with_zeros(values: Array) -> float:
    return mean_where_defined(np.nan_to_num(values))


def _tag_precision(folds: Sequence[Counts], subsets: Array) -> Array:
    return _ratio(_totals(folds, subsets, "tag_hits"), _totals(folds, subsets, "tags"), 0.0)


def _tag_recall(folds: Sequence[Counts], subsets: Array) -> Array:
    return _ratio(_totals(folds, subsets, "tag_hits"), _totals(folds, subsets, "support"), 0.0)


def _tag_precision_and_recall(folds: Sequence[Counts], subsets: Array) -> Array:
    return np.stack([_tag_precision(folds, subsets), _tag_recall(folds, subsets)], axis=-1)


def _f1_of_means(values: Array) -> float:
    return harmonic_mean(mean_where_defined(values[:, 0]), mean_where_defined(values[:, 1]))


def _ever_right(folds: Sequence[Counts], subsets: Array) -> Array:
    """Return each label's chance of being given rightly in some fold of the subset."""
    never_right = np.array([fold["never_right"] for fold in folds], float)
    return 1 - np.array([never_right[subset > 0].prod(axis=0) for subset in subsets])


def _poolings_of_set_metrics() -> dict[str, Pooling]:
    poolings = {}
    for name, metric in METRICS.items():
        # Mulan averages its folds, so the metrics that follow its rules are not pooled.
        if isinstance(metric, SetMetric) and metric.axis == 0 and not name.endswith(":mulan"):
            poolings[name] = Pooling("hits", partial(_of_decisions, metric))
    return poolings


POOLINGS = {
    **_poolings_of_set_metrics(),
    "macro-auc": Pooling("auc", _auc, _mean_auc),
    "macro-auc:meka": Pooling("auc", _auc, _strict_mean_auc),
    "macro-average-precision": Pooling("positive_scores", _average_precision, _mean_with_zeros),
    "macro-average-precision:meka": Pooling("positive_scores", _average_precision, strict_mean),
    "annotation-precision": Pooling("tags", _tag_precision),
    "annotation-recall": Pooling("tags", _tag_recall),
    "annotation-f1": Pooling("tags", _tag_precision_and_recall, _f1_of_means),
    "annotation-n-plus": Pooling("tags", _ever_right, lambda values: float(values.sum())),
}


def pooling_of(name: str) -> Pooling | None:
    """Return how a metric is pooled, or None if the mean of the folds' own values serves."""
    return POOLINGS.get(ALIASES.get(name, name))


def can_pool(runs: Sequence[Run], name: str) -> bool:
    """Tell whether these runs of one method are folds, with the counts that the metric needs."""
    pooling = pooling_of(name)
    if pooling is None:
        return False
    for run in runs:
        if not run.get("folds") or pooling.needs not in _counts_for(run, name):
            return False
        if run["labels"]["names"] != runs[0]["labels"]["names"]:
            return False
    return True


def _counts_for(run: Run, name: str) -> Counts:
    """Gather a run's lists by label, with the `hits` and `predicted` of the metric's own rule."""
    labels = run.get("labels") or {}
    if name.endswith(f":{MODEL}"):
        return labels
    if "pooling" in labels:
        return labels | labels["pooling"]
    # A record with no `pooling` has counts only under the model's rule. They serve if the run had
    # no other rule.
    rules = list(run.get("thresholds", {}).values())
    if rules and all(rule == rules[0] for rule in rules):
        return labels
    return {key: values for key, values in labels.items() if key not in ("hits", "predicted")}


def fold_values(runs: Sequence[Run], name: str) -> list[float]:
    """Return the pseudo-value of each run. `can_pool` must hold, and each seed is pooled apart."""
    pooling = POOLINGS[ALIASES.get(name, name)]
    values = [math.nan] * len(runs)
    by_seed = group_by(range(len(runs)), lambda position: runs[position]["seed"])
    for positions in by_seed.values():
        if len(positions) == 1:  # as in a model that one fold saved
            stored = runs[positions[0]]["metrics"].get(name)
            values[positions[0]] = math.nan if stored is None else stored
            continue
        folds = [_counts_for(runs[position], name) for position in positions]
        for position, value in zip(positions, pooling.pseudo_values(folds), strict=True):
            values[position] = value
    return values


def pooled_metrics(runs: Sequence[Run]) -> list[dict[str, Any]]:
    """Return the metrics of each of one method's runs, such that their mean is the method's score.

    Where the runs can be pooled, a mean over labels becomes the fold's pseudo-value, or None.
    """
    by_run = [dict(run["metrics"]) for run in runs]
    for name in POOLINGS:
        if all(name in metrics for metrics in by_run) and can_pool(runs, name):
            for metrics, value in zip(by_run, fold_values(runs, name), strict=True):
                metrics[name] = None if math.isnan(value) else value
    return by_run

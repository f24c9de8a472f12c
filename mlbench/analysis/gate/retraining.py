"""Setting a retrained method beside its baseline, with which it need share only the test rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

from mlbench.analysis.scores import Cell, cells, has_score
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import CONVENTIONS, find_metric
from mlbench.metrics.sets import SetMetric
from mlbench.runs.records.record import Record

_DIVIDED_BY_LABELS = (
    "macro-average-precision",
    "normalised-coverage",
    "annotation-precision",
    "annotation-recall",
    "annotation-f1",
)
_DIVIDED_BY_FALSE_LABELS = ("auc", "micro-auc", "ranking-loss")


def have_same_test_rows(run: Record, old: Record) -> bool:
    """Tell whether two finished runs were scored on one fixed test set.

    Release 0.2.0 hashed only the test rows' labels, in their order, so those stand for the rows.
    """
    if run.folds or old.folds:
        return False
    if run.test_rows_hash and old.test_rows_hash:
        return run.test_rows_hash == old.test_rows_hash
    return run.test_labels_hash is not None and run.test_labels_hash == old.test_labels_hash


def predecessors(current: Sequence[Record], baseline: Sequence[Record]) -> dict[Cell, str]:
    """Find the baseline's dataset for each cell whose data has a new name, as v2 follows v1."""
    accepted = cells(baseline)
    newest_first = sorted(baseline, key=lambda old: old.created, reverse=True)
    found = {}
    for (dataset, method), runs in cells(current).items():
        if (dataset, method) in accepted:
            continue
        for old in newest_first:
            if old.method == method and any(_follows(run, old) for run in runs):
                found[dataset, method] = old.dataset
                break
    return found


def _follows(run: Record, old: Record) -> bool:
    """Tell whether a run's dataset is the old one under a new name, or has its test rows."""
    if run.test_labels_hash is not None and run.dataset_hash == old.dataset_hash:
        return True
    # A catalogue's datasets can share their labels, and differ in all their features.
    is_proven = bool(old.test_rows_hash or old.dataset_arguments)
    return is_proven and have_same_test_rows(run, old)


def replaced_cells(current: Sequence[Record], earlier: dict[Cell, str]) -> dict[Cell, str]:
    """Keep those of the `predecessors` that have no current run of their own."""
    present = cells(current)
    return {cell: name for cell, name in earlier.items() if (name, cell[1]) not in present}


def under_new_names(
    baseline: Sequence[Record], current: Sequence[Record], earlier: dict[Cell, str]
) -> list[Record]:
    """Return the baseline with a copy of each predecessor under its successor's name."""
    accepted = cells(baseline)
    renamed = []
    for (dataset, method), predecessor in earlier.items():
        renamed += [replace(old, dataset=dataset) for old in accepted[predecessor, method]]
    gone = {(name, method) for (_, method), name in replaced_cells(current, earlier).items()}
    kept = [old for old in baseline if (old.dataset, old.method) not in gone]
    return [*kept, *renamed]


def label_count(run: Record) -> int:
    """Return the number of a run's labels, or 0 if its record does not say."""
    return len(run.labels.get("names", ()))


def rescale_to_labels_of(run: Record, old: Record) -> Record:
    """Express a run's scores as if it had as many labels as `old` has.

    With the same test rows, a label that only one side has is true of no test row. It adds 0 to a
    sum of F1s and only its false alarms to a sum of errors, but it would add to their divisor.
    """
    n_now, n_before = label_count(run), label_count(old)
    if run.dataset_hash == old.dataset_hash or not (n_now and n_before) or n_now == n_before:
        return run
    labels_per_row = sum(run.labels["support"]) / run.labels["rows"]
    metrics = dict(run.metrics)
    for name, score in run.metrics.items():
        if not has_score(run, name):
            continue
        if _is_divided_by_labels(name):
            metrics[name] = score * n_now / n_before
        elif re.fullmatch(r"top-\d+", name):  # it divides by k, or by the labels if they are fewer
            k = int(name.removeprefix("top-"))
            metrics[name] = score * min(k, n_now) / min(k, n_before)
        elif name in _DIVIDED_BY_FALSE_LABELS and labels_per_row < n_before:
            # This is exact for micro-auc. The others divide row by row, so for them it is close.
            best = 1 if higher_is_better(name) else 0
            factor = (n_now - labels_per_row) / (n_before - labels_per_row)
            metrics[name] = best + (score - best) * factor
    return replace(run, metrics=metrics)


def _is_divided_by_labels(name: str) -> bool:
    metric = find_metric(name)
    if isinstance(metric, SetMetric) and name not in CONVENTIONS:
        return metric.axis == 0 or metric.per_cell
    return isinstance(metric, ProbabilityMetric) or name in _DIVIDED_BY_LABELS


def depends_on_training_rows(name: str) -> bool:
    """Tell whether a metric weighs the labels by their frequency among the training rows."""
    return getattr(find_metric(name), "weighs_labels", False)

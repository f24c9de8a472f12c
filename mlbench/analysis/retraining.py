"""Setting a retrained method beside its baseline, with which it need share only the test rows."""

from collections.abc import Sequence
from dataclasses import replace

from mlbench.analysis.scores import cells, has_score
from mlbench.metrics.probabilities import ProbabilityMetric
from mlbench.metrics.registry import CONVENTIONS, find_metric
from mlbench.metrics.sets import SetMetric
from mlbench.runs.record import Record

# A dataset and a method.
Cell = tuple[str, str]

_DIVIDED_BY_LABELS = (
    "macro-average-precision",
    "normalised-coverage",
    "annotation-precision",
    "annotation-recall",
    "annotation-f1",
)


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
    for (dataset, method), name in earlier.items():
        renamed += [replace(old, dataset=dataset) for old in accepted[name, method]]
    gone = {(name, method) for (_, method), name in replaced_cells(current, earlier).items()}
    return [*(old for old in baseline if (old.dataset, old.method) not in gone), *renamed]


def label_count(run: Record) -> int:
    """Return the number of a run's labels, or 0 if its record does not say."""
    return len(run.labels.get("names", ()))


def over_labels_of(run: Record, old: Record) -> Record:
    """Express a run's means over labels or cells as means over as many labels as `old` has.

    With the same test rows, a label that only one side has is true of no test row. It adds 0 to a
    sum of F1s and only its false alarms to a sum of errors, but it would add 1 to their divisor.
    """
    if run.dataset_hash == old.dataset_hash or not (label_count(run) and label_count(old)):
        return run
    factor = label_count(run) / label_count(old)
    metrics = dict(run.metrics)
    for name in filter(_is_divided_by_labels, run.metrics):
        if has_score(run, name):
            metrics[name] *= factor
    return replace(run, metrics=metrics)


def _is_divided_by_labels(name: str) -> bool:
    metric = find_metric(name)
    if isinstance(metric, SetMetric) and name not in CONVENTIONS:
        return metric.axis == 0 or metric.per_cell
    return isinstance(metric, ProbabilityMetric) or name in _DIVIDED_BY_LABELS


def depends_on_training_rows(name: str) -> bool:
    """Tell whether a metric weighs the labels by their frequency among the training rows."""
    return getattr(find_metric(name), "weighs_labels", False)

"""What a model delivers with its one decision rule, which a table of tuned rules would hide."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from mlbench._utils.wording import counted, first_few, option
from mlbench.analysis.gathering.caveats import condition_notes
from mlbench.analysis.gathering.metrics import MANY_LABEL_METRICS, POOLED_AREA, tells_little
from mlbench.analysis.inspection import label_scores, pool_reliability
from mlbench.analysis.scores import (
    has_hierarchy,
    have_many_labels,
    mean_and_deviation,
    summarise,
    whole_cells,
    why_runs_lack,
)
from mlbench.metrics.pooling import pooled_metrics
from mlbench.metrics.probabilities import calibration_error
from mlbench.metrics.registry import PRIMARY_METRIC, TUNED_METRICS, under_models_rule
from mlbench.notes.reports import folds_tagged_nothing
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.training.model import Model, own_scores

_METRICS = ("micro-precision", "micro-recall", *TUNED_METRICS, "brier", "log-loss")
_RANKING_METRICS = ("auc", "macro-auc", "top-1", "top-3")
_CHIEF_RANKING_METRICS = ("top-1", "ndcg-5", "psp-5")
# With more models than this, their table says better what a least precision has cost.
_MOST_SENTENCES = 3


def purpose_of(run: Record) -> str:
    """Say what the run's one rule was chosen for."""
    if run.overrides.get("min_precision"):
        return f"for a precision of {run.overrides['min_precision']}"
    if run.protocol == EXTERNAL:  # `evaluate` may have cut its scores itself
        cut = run.thresholds.get(PRIMARY_METRIC, {}).get("threshold")
        threshold = "native" if cut is None else cut
    else:
        threshold = run.overrides.get("threshold", "native" if run.protocol == "paper" else "auto")
    if threshold == "native":
        return "the method's own"
    if isinstance(threshold, str):
        return f"for {run.overrides.get('rule_for', PRIMARY_METRIC)}"
    return f"a score above {threshold}"


def _models_among(records: Sequence[Record]) -> list[list[Record]]:
    """Group the runs by dataset and method, where they have their model's own scores."""
    cells = whole_cells(records).values()
    return [runs for runs in cells if under_models_rule(PRIMARY_METRIC) in runs[0].metrics]


def _metrics_for(runs: Sequence[Record], with_rankings: bool = False) -> list[str]:
    """List the metrics that suit some of these runs. With many labels, a few rankings always do."""
    names = list(_METRICS)
    if with_rankings:
        names += MANY_LABEL_METRICS if have_many_labels(runs) else _RANKING_METRICS
        if all(map(has_hierarchy, runs)):
            names.append(POOLED_AREA)
    elif have_many_labels(runs):
        names += _CHIEF_RANKING_METRICS

    def is_of_no_use(name: str) -> bool:
        return all(tells_little(name, run) or why_runs_lack([run], name) for run in runs)

    return [name for name in dict.fromkeys(names) if not (runs and is_of_no_use(name))]


def _own_score(runs: Sequence[Record], metric: str) -> float:
    return summarise(runs, under_models_rule(metric))[0]


def _calibration_error(runs: Sequence[Record]) -> float:
    bins = pool_reliability(runs)
    return calibration_error(bins) if bins else math.nan


def shipped_scores(records: Sequence[Record]) -> pd.DataFrame:
    """Tabulate each dataset's and method's own scores, with `ece` pooled over the folds."""
    models = _models_among(records)
    metrics = _metrics_for([runs[0] for runs in models])
    rows = []
    for runs in models:
        names = runs[0].dataset, runs[0].method, purpose_of(runs[0])
        scores = [_own_score(runs, metric) for metric in metrics]
        rows.append([*names, *scores, _calibration_error(runs)])
    return pd.DataFrame(rows, columns=["dataset", "method", "rule", *metrics, "ece"])


def shipped_tables(records: Sequence[Record]) -> list[Table]:
    """Make a table of `shipped_scores`, if there are any."""
    scores = shipped_scores(records)
    if scores.empty:
        return []
    rows: list[list[Cell]] = []
    for dataset, method, rule, *values in scores.to_numpy().tolist():
        rows.append([dataset, method, rule, *(Number(value, 4) for value in values)])
    costs = [
        _cost_of_precision(runs)
        for runs in _models_among(records)
        if runs[0].overrides.get("min_precision")
    ]
    title = "The model's own scores, under its one decision rule"
    text = costs if len(costs) <= _MOST_SENTENCES else []
    return [Table(list(scores.columns), rows, title, text=text, key_columns=2)]


def _cost_of_precision(runs: Sequence[Record]) -> str:
    """Say what recall is left by the least precision that was asked for."""
    first = runs[0]
    opening = f"Asked {purpose_of(first)}, {first.method} on {first.dataset}"
    precision, recall = _own_score(runs, "micro-precision"), _own_score(runs, "micro-recall")
    if math.isnan(precision):
        return f"{opening} tagged no held-out row."
    return f"{opening} has {precision:.3f} on held-out rows, which leaves a recall of {recall:.3f}."


def model_tables(model: Model, runs: Sequence[Record]) -> list[Table]:
    """Describe a model from `train`, by its scores on the test rows or in its folds."""
    by_fold = [own_scores(metrics) for metrics in pooled_metrics(model.runs)]
    scores = {}
    for metric in _metrics_for(runs, with_rankings=True):
        values = [fold[metric] for fold in by_fold if metric in fold]
        if values:
            mean, deviation = mean_and_deviation(values)
            scores[metric] = Number(mean, 4, deviation=deviation)
    scores["ece"] = Number(_calibration_error(runs), 4)

    header = ["metric", "score"]
    rows: list[list[Cell]] = [[metric, score] for metric, score in scores.items()]
    unrepeated = runs[0].unrepeated
    if unrepeated:
        header.append(f"on the {unrepeated['rows']:,} that repeat no training row")
        on_unrepeated = own_scores(unrepeated.get("metrics", {}))
        for row, metric in zip(rows, scores, strict=True):
            row.append(Number(on_unrepeated.get(metric), 4))

    on_conditions = condition_notes(runs)
    notes = [*runs[0].safeguards, *on_conditions]
    # A fold that tagged nothing has no precision.
    idle_folds = sum("micro-precision" not in fold for fold in by_fold)
    if idle_folds and runs[0].folds:
        notes.append(folds_tagged_nothing(idle_folds))
    scored_on = f"on {runs[0].labels['rows']:,} test rows"
    if runs[0].folds:
        scored_on = f"over {len(runs)} folds"
    title = f"{model.method} on {model.dataset}: the model's own scores, {scored_on}"
    text = _describe_model(model, runs, has_unknown_labels=bool(on_conditions))
    return [Table(header, rows, title, text=text, notes=notes)]


def _describe_model(model: Model, runs: Sequence[Record], has_unknown_labels: bool) -> list[str]:
    """Say which rows it learnt from, what was chosen for it, and which labels it never finds."""
    count = f"{model.provenance['rows']:,}"
    known = " that have a known label" if has_unknown_labels else ""
    if runs[0].folds:
        text = [f"It was fitted on all {count} rows{known}."]
    else:
        adding = f"{option('fit-test', True)} would add the test rows"
        text = [f"It was fitted on {count} training rows{known}; {adding}."]

    chosen = [f"{name}={value}" for name, value in model.provenance["chosen"].items()]
    if chosen:
        text.append(f"The search chose {', '.join(chosen)}.")
    if runs[0].overrides.get("min_precision"):
        text.append(_cost_of_precision(runs))
    else:
        text.append(f"Its one decision rule is {purpose_of(runs[0])}.")

    if runs[0].top_k:
        text.append(f"ece is the calibration error of each row's best {runs[0].top_k} labels.")

    labels = label_scores(runs)
    never_found = labels["label"][(labels["f1"] == 0) & (labels["support"] > 0)].tolist()
    if never_found:
        text.append(
            f"It never found {counted(len(never_found), 'label')}: {first_few(never_found)}"
        )
    return text


def model_json(model: Model, runs: Sequence[Record]) -> dict[str, Any]:
    """Return that description as the JSON output has it."""
    about = {key: model.provenance[key] for key in ("dataset", "method", "rows", "chosen")}
    return about | {
        "rule": purpose_of(runs[0]),
        "folds": runs[0].folds,
        "test_rows": None if runs[0].folds else runs[0].labels["rows"],
        "safeguards": runs[0].safeguards,
        "scores": model.scores | {"ece": float(_calibration_error(runs))},
    }

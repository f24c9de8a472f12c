"""What a model delivers with its one decision rule, which a table of tuned rules would hide."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from mlbench._utils.wording import counted, first_few, option
from mlbench.analysis.gathering.conditions import condition_notes
from mlbench.analysis.inspection.labels import label_scores, pool_reliability
from mlbench.analysis.scores import mean_and_deviation, summarise, whole_cells
from mlbench.metrics.pooling import pooled_metrics
from mlbench.metrics.probabilities import calibration_error
from mlbench.metrics.registry import PRIMARY_METRIC, TUNED_METRICS, under_models_rule
from mlbench.reports.tables.table import Cell, Number, Table
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.training.model import Model, own_scores

_METRICS = ("micro-precision", "micro-recall", *TUNED_METRICS, "brier", "log-loss")
_RANKING = ("auc", "macro-auc", "top-1", "top-3")
_MOST_SENTENCES = 3
_FOR_PRECISION = "for a precision of "


def purpose_of(run: Record) -> str:
    """Say what the run's one rule was chosen for."""
    if least := run.overrides.get("min_precision"):
        return f"{_FOR_PRECISION}{least}"
    metric = run.overrides.get("rule_for", PRIMARY_METRIC)
    choice = run.overrides.get("threshold", "native" if run.protocol == "paper" else "auto")
    if run.protocol == EXTERNAL:  # `evaluate` may have cut its scores itself
        cut = run.thresholds.get(PRIMARY_METRIC, {}).get("threshold")
        choice = "native" if cut is None else cut
    if choice == "native":
        return "the method's own"
    return f"for {metric}" if isinstance(choice, str) else f"a score above {choice}"


def shipped_scores(records: Sequence[Record]) -> pd.DataFrame:
    """Tabulate each dataset's and method's own scores, with `ece` pooled over the folds."""
    rows: list[dict[str, Any]] = []
    for (dataset, method), runs in whole_cells(records).items():
        if under_models_rule(PRIMARY_METRIC) not in runs[0].metrics:
            continue
        bins = pool_reliability(runs)
        rows.append(
            {"dataset": dataset, "method": method, "rule": purpose_of(runs[0])}
            | {name: summarise(runs, under_models_rule(name))[0] for name in _METRICS}
            | {"ece": calibration_error(bins) if bins else math.nan}
        )
    return pd.DataFrame(rows, columns=["dataset", "method", "rule", *_METRICS, "ece"])


def shipped_tables(scores: pd.DataFrame) -> list[Table]:
    """Make a table of `shipped_scores`, if there are any."""
    rows: list[list[Cell]] = [
        [*row[:3], *(Number(value, 4) for value in row[3:])] for row in scores.to_numpy().tolist()
    ]
    notes = [
        _trade(row) for row in scores.to_dict("records") if row["rule"].startswith(_FOR_PRECISION)
    ]
    notes = notes if len(notes) <= _MOST_SENTENCES else []  # the table says it better
    title = "The model's own scores, under its one decision rule"
    return [Table(list(scores.columns), rows, title, notes=notes, key_columns=2)] if rows else []


def _trade(row: Mapping[str, Any]) -> str:
    """Say what a least precision has cost."""
    opening = f"Asked {row['rule']}, {row['method']} on {row['dataset']}"
    if math.isnan(precision := row["micro-precision"]):
        return f"{opening} tagged no held-out row."
    recall = row["micro-recall"]
    return f"{opening} has {precision:.3f} on held-out rows, which leaves a recall of {recall:.3f}."


def model_tables(model: Model, runs: Sequence[Record]) -> list[Table]:
    """Describe a model from `train`, by its scores on the test rows or in its folds."""
    own = [own_scores(metrics) for metrics in pooled_metrics(model.runs)]
    unrepeated = runs[0].unrepeated
    on_new_rows = own_scores(unrepeated.get("metrics", {}))
    rows: list[list[Cell]] = []
    for name in (*_METRICS, *_RANKING):
        if values := [scores[name] for scores in own if name in scores]:
            mean, deviation = mean_and_deviation(values)
            rows.append([name, Number(mean, 4, deviation=deviation)])
    shipped = shipped_scores(runs)
    rows.append(["ece", Number(shipped["ece"][0], 4)])
    header = ["metric", "score"]
    if unrepeated:
        header.append(f"on the {unrepeated['rows']:,} that repeat no training row")
        rows = [[*row, Number(on_new_rows.get(str(row[0]), math.nan), 4)] for row in rows]

    notes = _model_notes(model, runs, shipped)
    idle = sum("micro-precision" not in scores for scores in own)
    if idle and runs[0].folds:
        notes.append(f"With fewer rows, {idle} of the folds tagged nothing, and lower that recall.")
    labels = label_scores(runs)
    if lost := labels["label"][(labels["f1"] == 0) & (labels["support"] > 0)].tolist():
        notes.append(f"It never found {counted(len(lost), 'label')}: {first_few(lost)}")
    scored_on = f"on {runs[0].labels['rows']:,} test rows"
    if runs[0].folds:
        scored_on = f"over {len(runs)} folds"
    title = f"{model.method} on {model.dataset}: the model's own scores, {scored_on}"
    return [Table(header, rows, title, notes=notes)]


def _model_notes(model: Model, runs: Sequence[Record], shipped: pd.DataFrame) -> list[str]:
    """Say which rows it learnt from, and what was chosen for it."""
    of_unknown = condition_notes(runs)
    rows = f"{model.provenance['rows']:,} {'rows' if runs[0].folds else 'training rows'}"
    if of_unknown:
        rows += " that have a known label"
    fitted = f"It was fitted on all {rows}."
    if not runs[0].folds:
        fitted = f"It was fitted on {rows}; {option('fit-test', True)} would add the test rows."
    notes = [fitted, *runs[0].safeguards, *of_unknown]
    chosen = ", ".join(f"{name}={value}" for name, value in model.provenance["chosen"].items())
    if chosen:
        notes.append(f"The search chose {chosen}.")
    trade = shipped_tables(shipped)[0].notes
    return [*notes, *(trade or [f"Its one decision rule is {purpose_of(runs[0])}."])]


def model_json(model: Model, runs: Sequence[Record]) -> dict[str, Any]:
    """Return that description as the JSON output has it."""
    about = {key: model.provenance[key] for key in ("dataset", "method", "rows", "chosen")}
    return about | {
        "rule": purpose_of(runs[0]),
        "folds": runs[0].folds,
        "test_rows": None if runs[0].folds else runs[0].labels["rows"],
        "safeguards": runs[0].safeguards,
        "scores": model.scores | {"ece": float(shipped_scores(runs)["ece"][0])},
    }

"""Which decision rule a column is under: the model's one, or one tuned for that metric."""

from collections.abc import Sequence

from mlbench.analysis.unrepeated import on_all_rows
from mlbench.metrics.names import PAPER_METRICS
from mlbench.metrics.registry import MODEL, PRIMARY_METRIC, rule_of, under_models_rule
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import is_model
from mlbench.training.model_file import model_path
from mlbench.training.options import PURPOSES

# It follows a metric's name in a heading.
OWN_RULE = " (own rule)"


def default_metrics(
    records: Sequence[Record], models_are_saved: bool = False, for_programs: bool = False
) -> list[str]:
    """Choose the metrics to show, if none is asked for.

    Whoever works on one dataset, asks for a rule or saves a model is choosing a tagger, and gets
    what the model delivers. `for_programs` adds the plain names, by which programs find columns.
    """
    is_about_a_model = (
        models_are_saved
        or len({run.dataset for run in records}) == 1
        or any(run.overrides.keys() & {*PURPOSES, "threshold"} for run in records)
        or any(map(_has_saved_model, records))
    )
    # Release 0.1.0 did not store the model's scores.
    scored = [run for run in records if PRIMARY_METRIC in run.metrics]
    are_stored = all(under_models_rule(PRIMARY_METRIC) in run.metrics for run in scored)
    if not (is_about_a_model and scored and are_stored):
        return list(PAPER_METRICS)
    names = [under_models_rule(name) for name in PAPER_METRICS]
    return list(dict.fromkeys([*names, *PAPER_METRICS])) if for_programs else names


def heading_of(metric: str, records: Sequence[Record]) -> str:
    """Name a metric as tables do, which say if it has a decision rule of its own."""
    return metric + (OWN_RULE if _has_own_rule(on_all_rows(metric), records) else "")


def _has_own_rule(metric: str, records: Sequence[Record]) -> bool:
    """Tell whether some run judged this metric by another decision rule than its model's."""
    rule = rule_of(metric)
    if rule is None or rule == MODEL:
        return False
    for run in records:
        if rule not in run.thresholds:
            continue
        models_rule = run.thresholds.get(MODEL, run.thresholds.get(PRIMARY_METRIC))
        own_score = run.metrics.get(rule)
        models_score = run.metrics.get(under_models_rule(rule), own_score)
        if run.thresholds[rule] != models_rule or own_score != models_score:
            return True
    return False


def _has_saved_model(run: Record) -> bool:
    return run.path is not None and is_model(model_path(run.path))

"""A published split's scores on the test rows that repeat no training row, as metrics."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mlbench.analysis.scores import with_pooled_metrics
from mlbench.metrics.registry import ALIASES
from mlbench.runs.records.record import EXTERNAL, Record

UNREPEATED = ":unrepeated"
# Runs of an earlier revision of the protocol did not look for repeats.
_FIRST_REVISION = 2


def on_all_rows(metric: str) -> str:
    """Return the metric that `METRIC:unrepeated` is made from. Any other name stays as it is."""
    return metric.removesuffix(UNREPEATED)


def with_unrepeated(records: Sequence[Record], metrics: Iterable[str]) -> list[Record]:
    """Give the runs those of these metrics that are named `METRIC:unrepeated`.

    A run with no repeats has its plain score there. One that did not look for them has none.
    """
    names = [name for name in metrics if name.endswith(UNREPEATED)]
    if not names:
        return list(records)
    found = []
    for run, pooled in zip(records, with_pooled_metrics(records), strict=True):
        scores = {}
        if run.unrepeated:
            scores = run.unrepeated.get("metrics", {})
        elif run.protocol != EXTERNAL and run.revision("protocol") >= _FIRST_REVISION:
            scores = pooled.metrics
        metrics_of_run = dict(run.metrics)
        for name in names:
            stored = ALIASES.get(on_all_rows(name), on_all_rows(name))
            if stored in scores:
                metrics_of_run[name] = scores[stored]
        found.append(replace(run, metrics=metrics_of_run))
    return found


def where_rows_repeat(records: Iterable[Record]) -> list[Record]:
    """Keep the runs that have scores on the unrepeated rows, with those as their metrics."""
    return [
        replace(run, metrics=run.unrepeated["metrics"])
        for run in records
        if run.unrepeated.get("metrics")
    ]

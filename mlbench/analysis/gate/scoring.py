"""Judging one method's scores on one dataset against the baseline's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlbench._utils.wording import option
from mlbench.analysis.gate.retraining import (
    depends_on_training_rows,
    label_count,
    rescale_to_labels_of,
)
from mlbench.analysis.gate.tolerances import (
    TIE_FACTOR,
    ChangedChoices,
    Tolerance,
    Tolerances,
    changed_choices,
    retraining_factor,
    same_code,
)
from mlbench.analysis.gathering.metrics import tells_little
from mlbench.analysis.inspection import MEASURES, pool_labels
from mlbench.analysis.scores import (
    are_pooled,
    has_score,
    summarise_alike,
    why_incomplete,
    why_runs_lack,
)
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.registry import (
    CONVENTIONS,
    MODEL,
    SET_METRICS,
    TRAIN_HAMMING_LOSS,
    under_models_rule,
)
from mlbench.notes import gate as say
from mlbench.notes.note import Note
from mlbench.runs.records.record import Record

# The metrics of single labels, with what each measures.
LABEL_METRICS = {f"label-{measure}": measure for measure in MEASURES}
_ROUNDING = 1e-12
# One fold or seed is noisier than the mean of several, so it may fall this many times as far.
_ONE_RUN_FACTOR = 3
# A note on widened tolerances gives a few as examples, and prefers these.
_HEADLINE_METRICS = ("micro-f1", "macro-f1", "example-f1", "top-1", "auc")
_HEADLINE_OF_MANY_LABELS = ("top-1", "top-5", "ndcg-5", "micro-f1")


@dataclass(frozen=True)
class Finding:
    """What became of one score or, where there is no `metric`, of a method's runs on a dataset.

    A score's `status` is same, improved, regressed, missing or incomparable, or in an update
    replaced. That of runs is missing, failed, stale, skipped, new or incomparable. `label` names
    the one label that a score is of.
    """

    dataset: str
    method: str
    status: str
    metric: str | None = None
    baseline: float | None = None
    current: float | None = None
    tolerance: float | None = None
    detail: str = ""
    label: str | None = None


class PairedRuns:
    """A method's runs on a dataset, each with the baseline's finished run of its seed and fold.

    `name` is what the findings call the method.
    """

    def __init__(
        self, name: str, runs: Sequence[Record], baseline: Sequence[Record], tolerances: Tolerances
    ) -> None:
        self._name = name
        self._tolerances = tolerances
        by_slot = {run.slot: run for run in runs}
        self._olds = [old for old in baseline if old.status == "ok"]
        self._runs = [rescale_to_labels_of(by_slot[old.slot], old) for old in self._olds]
        self._pairs = list(zip(self._runs, self._olds, strict=True))
        self._dataset = self._olds[0].dataset
        self._is_retrained = self._runs[0].dataset_hash != self._olds[0].dataset_hash

        self._changed = changed_choices(self._pairs)
        is_same_code = all(same_code(run, old) for run, old in self._pairs)
        self._ties = self._changed if is_same_code else ChangedChoices()

    @property
    def cell(self) -> str:
        return f"{self._name} on {self._dataset}"

    def judge(self, metrics: Sequence[str], labels: Sequence[str]) -> list[Finding]:
        """Judge these metrics, or else the baseline's; and each label, by default on its F1."""
        findings = []
        for metric in metrics or gated_metrics(self._olds, self._is_retrained):
            if metric not in LABEL_METRICS and (finding := self._judge_metric(metric)):
                findings.append(finding)
        if labels:
            for metric in [name for name in metrics if name in LABEL_METRICS] or ["label-f1"]:
                findings += self._judge_labels(metric, labels)
        return findings

    def notes(self, findings: Sequence[Finding]) -> list[Note]:
        """Say how the runs differ from the baseline's, and which tolerances that widened."""
        run, old = self._pairs[0]
        notes = []
        if run.specification != old.specification:
            notes.append(
                say.specification_changed(run.method, old.specification, run.specification)
            )
        elif run.encoder_hash != old.encoder_hash:
            notes.append(say.encoder_changed(run.method))
        if self._ties.settings:
            notes.append(say.settings_tied(self.cell))
        elif self._ties.rules:
            notes.append(say.rules_tied(self.cell, sorted(self._ties.rules - {MODEL})))
        if not self._is_retrained:
            return notes

        rows_are_proven = bool(run.test_rows_hash and old.test_rows_hash)
        notes.append(say.training_data_changed(run.dataset, rows_are_proven))
        if label_count(old) and label_count(run) != label_count(old):
            notes.append(say.scores_rescaled(run.dataset, label_count(run), label_count(old)))
        # A check that passes shows no table, so say how far the main scores could fall.
        allowed = {}
        for finding in findings:
            if finding.metric and finding.tolerance is not None:
                allowed[finding.metric] = float(finding.tolerance)
        headline = _HEADLINE_OF_MANY_LABELS if run.top_k else _HEADLINE_METRICS
        shown = [name for name in headline if name in allowed] or list(allowed)[:3]
        if shown:
            notes.append(
                say.tolerances_in_force(self.cell, {name: allowed[name] for name in shown})
            )
        return notes

    def may_have_tied(self, findings: Sequence[Finding]) -> bool:
        """Tell whether a score fell after a changed choice that is not provably a tie."""
        if self._is_retrained or self._changed == self._ties:
            return False
        fallen = [found for found in findings if found.status == "regressed" and not found.label]
        return any(self._changed.affect(str(finding.metric)) for finding in fallen)

    def _tolerance(self, metric: str, label: str | None = None) -> Tolerance:
        run = self._runs[0]
        test_rows = run.labels.get("rows")
        if self._is_retrained and test_rows:
            widening = retraining_factor(metric, test_rows)
        else:
            widening = TIE_FACTOR if self._ties.affect(metric) else 1
        return self._tolerances.of(run, metric, widening, label)

    def _judge_metric(self, metric: str) -> Finding | None:
        """Compare the means of the runs where the baseline has a score, and then each such run."""
        finding = Finding(self._dataset, self._name, "same", metric)
        scored = [(run, old) for run, old in self._pairs if has_score(old, metric)]
        if not scored:
            if all(metric in old.metrics for old in self._olds):
                return None  # it is undefined on these rows
            remedy = f"accept runs that have it with {option('update', True)}"
            lacking = f"the baseline lacks this metric; {remedy}"
            detail = why_runs_lack(self._runs, metric) or lacking
            return replace(finding, status="incomparable", detail=detail)

        before, now = self._means(metric)
        for run, _ in scored:
            if not has_score(run, metric):
                detail = _why_unscored(run, metric)
                return replace(finding, status="missing", baseline=before, detail=detail)
        allowed = self._tolerance(metric).around(before)
        finding = replace(finding, baseline=before, current=now, tolerance=allowed)

        sign = 1 if higher_is_better(metric) else -1
        gain = sign * (now - before)
        if -gain > allowed + _ROUNDING:
            return replace(finding, status="regressed")
        for run, old in scored:
            old_score, new_score = old.metrics[metric], run.metrics[metric]
            if sign * (old_score - new_score) > _ONE_RUN_FACTOR * allowed + _ROUNDING:
                change = f"went from {old_score:.4g} to {new_score:.4g}, which the mean hides"
                return replace(finding, status="regressed", detail=f"{split_name(run)} {change}")
        return replace(finding, status="improved") if gain > allowed + _ROUNDING else finding

    def _means(self, metric: str) -> tuple[float, float]:
        """Return the baseline's score and the runs', both pooled over the folds or neither."""
        olds, runs = self._olds, self._runs
        is_whole = not why_incomplete(olds) and all(metric in old.metrics for old in olds)
        if not (is_whole and are_pooled([olds, runs], metric)):
            # Only the folds where the baseline has a score count, each as a split of its own.
            scored = [(run, old) for run, old in self._pairs if has_score(old, metric)]
            olds = [replace(old, folds=None) for _, old in scored]
            runs = [replace(run, folds=None) for run, _ in scored]
        (before, _), (now, _) = summarise_alike([olds, runs], metric)
        return before, now

    def _judge_labels(self, metric: str, labels: Sequence[str]) -> list[Finding]:
        """Compare single labels, pooled over the folds, since one fold may have few of its rows."""
        finding = Finding(self._dataset, self._name, "same", metric)
        if metric == "label-auc" and (cause := why_runs_lack(self._runs, "auc")):
            return [replace(finding, status="incomparable", detail=cause)]
        now, before = pool_labels(self._runs), pool_labels(self._olds)
        if before is None or (now is not None and now.index.intersection(before.index).empty):
            detail = f"the baseline lacks these labels; accept runs with {option('update', True)}"
            return [replace(finding, status="incomparable", detail=detail)]

        measure = LABEL_METRICS[metric]
        old_scores = before[measure][before.index.isin(labels)].dropna()
        new_scores = {} if now is None else now[measure].to_dict()
        findings = []
        for label, old in old_scores.items():
            new = new_scores.get(label, math.nan)
            allowed = self._tolerance(metric, label).around(old)
            of_label = replace(finding, baseline=old, tolerance=allowed, label=label)
            if not math.isnan(new):
                status = "improved" if new > old else "regressed"
                if abs(new - old) <= allowed + _ROUNDING:
                    status = "same"
                findings.append(replace(of_label, status=status, current=new))
            # A label with no support was only in the baseline's training rows, so it may go.
            elif now is None or before["support"][label]:
                detail = "the run has no such score; run it again"
                findings.append(replace(of_label, status="missing", detail=detail))
        return findings


def gated_metrics(baseline: Sequence[Record], is_retrained: bool = False) -> list[str]:
    """List the baseline's metrics that are checked when none is asked for."""
    names = dict.fromkeys(name for run in baseline for name in run.metrics)
    # A closer fit to the training rows is neither better nor worse, and other tools' conventions
    # tell nothing new.
    ungated = {TRAIN_HAMMING_LOSS, *CONVENTIONS}
    # Nor is a trade of precision for recall a loss, unless the rule was to keep one of them.
    for name in SET_METRICS:
        if name.endswith(("precision", "recall")):
            ungated |= {name, under_models_rule(name)}
    if "min_precision" in baseline[0].overrides:
        ungated -= {"micro-precision", "micro-recall"}
    ungated.update(name for name in names if tells_little(name, baseline[0]))
    if is_retrained:
        ungated.update(filter(depends_on_training_rows, names))
    return [name for name in names if name not in ungated]


def split_name(run: Record) -> str:
    return f"seed {run.seed}" if run.fold is None else f"seed {run.seed}, fold {run.fold}"


def _why_unscored(run: Record, metric: str) -> str:
    if cause := why_runs_lack([run], metric):
        return cause
    if metric in run.metrics:
        remedy = "it has become undefined, so check the run's labels and scores"
    else:
        remedy = f"run it again with {option('metric', metric, keyword='metrics')}"
    return f"the run of {split_name(run)} has no such score; {remedy}"

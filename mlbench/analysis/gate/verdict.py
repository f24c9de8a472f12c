"""The regression gate: new runs against a baseline's."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.analysis.gate.retraining import (
    depends_on_training_rows,
    have_same_test_rows,
    label_count,
    over_labels_of,
)
from mlbench.analysis.gate.ties import ChangedChoices, RunPair, changed_choices, same_code
from mlbench.analysis.gate.tolerances import TIE_FACTOR, Tolerance, Tolerances, retraining_factor
from mlbench.analysis.gathering.revisions import revision_changes, revision_notes
from mlbench.analysis.inspection.labels import MEASURES, pool_labels
from mlbench.analysis.scores import are_pooled, has_score, summarise_alike, why_incomplete
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.registry import (
    CONVENTIONS,
    MODEL,
    SET_METRICS,
    TRAIN_HAMMING_LOSS,
    under_models_rule,
)
from mlbench.runs.records.record import Record

TRIPPING = ("regressed", "missing", "failed", "stale")
LABEL_METRICS = {f"label-{measure}": measure for measure in MEASURES}
_ROUNDING = 1e-12
# One fold or seed is noisier than the mean of several, so it may fall this many times as far.
_ONE_RUN_FACTOR = 3
# A note on widened tolerances gives a few as examples, and prefers these.
_HEADLINE_METRICS = ("micro-f1", "macro-f1", "example-f1", "top-1", "auc")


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


@dataclass
class Verdict:
    """The findings of one check. If it is `accepting` runs, `accepted` counts them afterwards."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    has_baseline: bool = True
    accepting: bool = False
    accepted: int = 0
    update_notes: list[str] = field(default_factory=list)

    def having(self, *statuses: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.status in statuses]

    @property
    def compared(self) -> int:
        return len(self.having("same", "improved", "regressed"))

    @property
    def exit_status(self) -> int:
        if self.having("incomparable") or not (self.compared or self.having("failed", "stale")):
            return 2
        return 1 if self.having(*TRIPPING) else 0


def judge_runs(
    current: Sequence[Record],
    baseline: Sequence[Record],
    metrics: Sequence[str],
    tolerances: Tolerances,
    labels: Sequence[str] = (),
    accepting: bool = False,
) -> Verdict:
    """Compare the runs over the baseline's folds and seeds; by default, on all of its metrics.

    Those of `LABEL_METRICS`, or else F1, are compared for each of the `labels`. If the runs are
    for `accepting`, scores that cannot be compared are listed too, as `replaced`.
    """
    now, before = (group_by(side, _conditions) for side in (current, baseline))
    unmatched = group_by(
        (run for run in current if _conditions(run) not in before),
        lambda run: (run.dataset, run.method),
    )
    keys = list(dict.fromkeys([*before, *now]))
    variants = Counter(key[:2] for key in keys)
    verdict = Verdict(accepting=accepting)
    doubtful = []
    for key in keys:
        dataset, method = key[:2]
        name = method if variants[key[:2]] == 1 else f"{method} [{' '.join(key[2:]).strip()}]"
        runs, old, others = now.get(key, []), before.get(key, []), unmatched.get(key[:2], [])
        if obstacle := _obstacle(runs, old, others):
            verdict.findings.append(Finding(dataset, name, obstacle[0], detail=obstacle[1]))
            if accepting and old and (runs or others):
                verdict.findings += _replaced_scores(name, runs or now[_conditions(others[0])], old)
            continue
        by_slot = {run.slot: run for run in runs}
        pairs = [
            (over_labels_of(by_slot[then.slot], then), then) for then in old if then.status == "ok"
        ]
        subject = f"{name} on {dataset}"
        changed = changed_choices(pairs)
        ties = changed if all(same_code(*pair) for pair in pairs) else ChangedChoices()
        findings = _judge_pairs(name, pairs, metrics, labels, tolerances, ties)
        verdict.findings += findings
        verdict.notes += [*_differences(*pairs[0]), *_widening_notes(subject, ties)]
        if _is_retrained(pairs[0]):
            verdict.notes += _tolerances_in_force(subject, findings)
        elif changed != ties and any(_may_be_a_tie(each, changed) for each in findings):
            doubtful.append(subject)
    if doubtful:
        verdict.notes.append(
            f"For {', '.join(dict.fromkeys(doubtful))}, other settings or another kind of decision "
            "rule were chosen. Another BLAS can cause that, but so can a bug, and the code is not "
            "provably the baseline's, so the tolerances stay strict. To tell which it is, run the "
            "baseline's code on this machine, and check against those runs."
        )
    verdict.notes += [
        *revision_changes(current, baseline),
        *revision_notes(current),
        *_version_changes(current, baseline),
    ]
    return replace(verdict, notes=list(dict.fromkeys(verdict.notes)))


def _judge_pairs(
    name: str,
    pairs: Sequence[RunPair],
    metrics: Sequence[str],
    labels: Sequence[str],
    tolerances: Tolerances,
    ties: ChangedChoices,
) -> list[Finding]:
    """Judge one method on one dataset, from each run and its counterpart in the baseline."""
    run = pairs[0][0]

    def tolerance_of(metric: str, label: str | None = None) -> Tolerance:
        widening = _widening(metric, pairs[0], ties)
        return tolerances.of(run.dataset, run.method, metric, widening, label)

    findings = []
    for metric in metrics or _metrics_of([old for _, old in pairs], _is_retrained(pairs[0])):
        if metric in LABEL_METRICS:
            continue
        if finding := _judge_score(name, pairs, metric, tolerance_of(metric)):
            findings.append(finding)
    if labels:
        for metric in [each for each in metrics if each in LABEL_METRICS] or ["label-f1"]:
            findings += _judge_labels(name, pairs, metric, labels, partial(tolerance_of, metric))
    return findings


def _is_retrained(pair: RunPair) -> bool:
    run, old = pair
    return run.dataset_hash != old.dataset_hash


def _may_be_a_tie(finding: Finding, changed: ChangedChoices) -> bool:
    is_fallen_score = finding.status == "regressed" and finding.label is None
    return is_fallen_score and changed.affect(str(finding.metric))


def _tolerances_in_force(subject: str, findings: Sequence[Finding]) -> list[str]:
    """Say how far the main scores could fall, since a check that passes shows no table."""
    allowed = {each.metric: each.tolerance for each in findings if each.tolerance is not None}
    shown = [name for name in _HEADLINE_METRICS if name in allowed] or list(allowed)[:3]
    listed = ", ".join(f"{allowed[name]:.2g} for {name}" for name in shown)
    return [f"For {subject}, the tolerance is {listed}."] if shown else []


def _conditions(run: Record) -> tuple[str, str, str, str]:
    return run.dataset, run.method, run.protocol, run.variant


def _metrics_of(runs: Sequence[Record], is_retrained: bool = False) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run.metrics)
    # A closer fit to the training rows is neither better nor worse. Nor is a trade of precision
    # for recall, unless the rule was to keep one of them. Other tools' rules tell nothing new.
    trades = (name for name in SET_METRICS if name.endswith(("precision", "recall")))
    unasked = {TRAIN_HAMMING_LOSS, *CONVENTIONS}
    unasked.update(each for name in trades for each in (name, under_models_rule(name)))
    if "min_precision" in runs[0].overrides:
        unasked -= {"micro-precision", "micro-recall"}
    if is_retrained:
        unasked.update(filter(depends_on_training_rows, names))
    return [name for name in names if name not in unasked]


def _differences(run: Record, old: Record) -> list[str]:
    """Say how a run that is compared differs from the baseline's."""
    notes = []
    if run.specification != old.specification:
        notes.append(f"{run.method} was {old.specification}, and is now {run.specification}.")
    if not _is_retrained((run, old)):
        return notes
    shared = "test rows" if run.test_rows_hash and old.test_rows_hash else "test rows' labels"
    notes.append(
        f"On {run.dataset}, the {shared} are the baseline's, but the training data is not. Default "
        "tolerances are wider, since retraining changes some of their tags by chance."
    )
    if label_count(old) and label_count(run) != label_count(old):
        notes.append(
            f"{run.dataset} has {label_count(run)} labels, and the baseline {label_count(old)}. "
            "So that labels which no test row has move no score, the new scores are rescaled to "
            f"{label_count(old)} labels."
        )
    return notes


def _replaced_scores(name: str, runs: Sequence[Record], old: Sequence[Record]) -> list[Finding]:
    """List the old and the new scores, with no verdict."""
    findings = []
    for metric in _metrics_of(old):
        (before, _), (now, _) = summarise_alike([old, runs], metric)
        if math.isfinite(before) and math.isfinite(now):
            findings.append(Finding(runs[0].dataset, name, "replaced", metric, before, now))
    return findings


def _split_of(run: Record) -> str:
    return f"seed {run.seed}" if run.fold is None else f"seed {run.seed}, fold {run.fold}"


def _obstacle(
    runs: Sequence[Record], old: Sequence[Record], unmatched: Sequence[Record]
) -> tuple[str, str] | None:
    """Return a status and its cause, if there are no scores to compare."""
    if cause := _why_tested_otherwise(runs, old):
        return "incomparable", cause
    if not runs and unmatched:
        then, now = (" ".join(_conditions(run)[2:]).strip() for run in (old[0], unmatched[0]))
        return "incomparable", f"the baseline ran it as '{then}', and it is now '{now}'"
    if not runs:
        return "missing", "there is no run"
    for run in runs:
        if run.status == "failed":
            return "failed", str(run.error)
    if not old:
        return "new", "the baseline does not have it"
    if not {run.seed for run in runs} & {run.seed for run in old}:
        return (
            "incomparable",
            f"the baseline has seed {old[0].seed}, and the runs seed {runs[0].seed}",
        )
    by_slot = {run.slot: run for run in runs}
    for run in old:
        if run.slot not in by_slot:
            return "missing", f"there is no run for {_split_of(run)}"
        if run.status == "ok" and by_slot[run.slot].status == "skipped":
            return "failed", f"it is now skipped: {by_slot[run.slot].error}"
    scored = [run for run in old if run.status == "ok"]
    if not scored and by_slot[old[0].slot].status == "skipped":
        return "skipped", str(old[0].error)
    if not scored:
        return "new", "the baseline has no score for it"
    # A fold that the baseline holds without a score must not excuse the others from the check.
    if why_incomplete([replace(run, status="ok") for run in old]):
        return "incomparable", "the baseline lacks some of its folds"
    return None


def _why_tested_otherwise(runs: Sequence[Record], old: Sequence[Record]) -> str | None:
    """Say why the two sides were not scored on the same rows, if they were not."""
    run, then = (next((r for r in side if r.status == "ok"), None) for side in (runs, old))
    if run is None or then is None or have_same_test_rows(run, then):
        return None
    if run.split_by != then.split_by:
        return f"the baseline was split {then.splitting}, and it is now split {run.splitting}"
    if run.dataset_hash == then.dataset_hash:
        return None
    if run.folds:
        return (
            "the dataset's content differs from the baseline's, and so do its folds; to compare "
            f"retrained models, give both the same {option('test')}"
        )
    if run.test_labels_hash and run.test_labels_hash == then.test_labels_hash:
        return (
            "the test rows have the baseline's labels, but other features; if that is meant, "
            f"{option('update', True)} shows both sides' scores, and accepts the new ones"
        )
    return "the dataset's content differs from the baseline's, and its test rows are not the same"


def _widening(metric: str, pair: RunPair, ties: ChangedChoices) -> float:
    """Return how many times its usual size a default tolerance is for this comparison."""
    test_rows = pair[0].labels.get("rows")
    if _is_retrained(pair) and test_rows:
        return retraining_factor(metric, test_rows)
    return TIE_FACTOR if ties.affect(metric) else 1


def _widening_notes(subject: str, ties: ChangedChoices) -> list[str]:
    if ties.settings:
        return [
            f"For {subject}, the same code chose other settings that validate as well, so default "
            "tolerances are ten times as wide."
        ]
    if ties.rules:
        return [
            f"For {subject}, the same code chose another kind of decision rule for "
            f"{', '.join(sorted(ties.rules - {MODEL}))}, whose default tolerance is ten times as "
            "wide."
        ]
    return []


def _judge_score(
    name: str, pairs: Sequence[RunPair], metric: str, tolerance: Tolerance
) -> Finding | None:
    """Compare the scores of the runs where the baseline has a score, and then each such run."""
    finding = Finding(pairs[0][1].dataset, name, "same", metric)
    scored = [(run, old) for run, old in pairs if has_score(old, metric)]
    if not scored:
        if any(metric not in old.metrics for _, old in pairs):
            remedy = f"accept runs that have it with {option('update', True)}"
            detail = f"the baseline lacks this metric; {remedy}"
            return replace(finding, status="incomparable", detail=detail)
        return None
    before, now = _scores(pairs, metric)
    for run, _ in scored:
        if not has_score(run, metric):
            remedy = f"run it again with {option('metric', metric, keyword='metrics')}"
            if metric in run.metrics:
                remedy = "it has become undefined, so check the run's labels and scores"
            detail = f"the run of {_split_of(run)} has no such score; {remedy}"
            return replace(finding, status="missing", baseline=before, detail=detail)
    allowed = tolerance.around(before)
    finding = replace(finding, baseline=before, current=now, tolerance=allowed)

    sign = 1 if higher_is_better(metric) else -1
    if sign * (before - now) > allowed + _ROUNDING:
        return replace(finding, status="regressed")
    for run, old in scored:
        loss = sign * (old.metrics[metric] - run.metrics[metric])
        if loss > _ONE_RUN_FACTOR * allowed + _ROUNDING:
            detail = (
                f"{_split_of(run)} went from {old.metrics[metric]:.4g} to "
                f"{run.metrics[metric]:.4g}, which the mean hides"
            )
            return replace(finding, status="regressed", detail=detail)
    if sign * (now - before) > allowed + _ROUNDING:
        return replace(finding, status="improved")
    return finding


def _scores(pairs: Sequence[RunPair], metric: str) -> tuple[float, float]:
    """Return the baseline's score and the runs', both pooled over the folds or neither."""
    sides = [[old for _, old in pairs], [run for run, _ in pairs]]
    is_whole = not why_incomplete(sides[0]) and all(metric in old.metrics for old in sides[0])
    if not (is_whole and are_pooled(sides, metric)):
        # Only the folds where the baseline has a score count, each as a split of its own.
        scored = [at for at, old in enumerate(sides[0]) if has_score(old, metric)]
        sides = [[replace(side[at], folds=None) for at in scored] for side in sides]
    (before, _), (now, _) = summarise_alike(sides, metric)
    return before, now


def _judge_labels(
    name: str,
    pairs: Sequence[RunPair],
    metric: str,
    labels: Sequence[str],
    tolerance: Callable[[str], Tolerance],
) -> list[Finding]:
    """Compare single labels, pooled over the folds, of which each may have very few of its rows."""
    now, before = (pool_labels(side) for side in zip(*pairs, strict=True))
    finding, measure = Finding(pairs[0][1].dataset, name, "same", metric), LABEL_METRICS[metric]
    if before is None or (now is not None and now.index.intersection(before.index).empty):
        detail = f"the baseline lacks these labels; accept runs with {option('update', True)}"
        return [replace(finding, status="incomparable", detail=detail)]
    findings = []
    for label, old in before[measure][before.index.isin(labels)].dropna().items():
        new = math.nan if now is None else float(now[measure].get(label, math.nan))
        if math.isnan(new) and now is not None and not before["support"][label]:
            continue  # only the baseline's training rows had this label
        allowed = tolerance(label).around(old)
        status = "missing" if math.isnan(new) else "improved" if new > old else "regressed"
        findings.append(
            replace(
                finding,
                status="same" if abs(new - old) <= allowed + _ROUNDING else status,
                baseline=old,
                current=None if math.isnan(new) else new,
                tolerance=allowed,
                detail="the run has no such score; run it again" if math.isnan(new) else "",
                label=label,
            )
        )
    return findings


def _version_changes(current: Sequence[Record], baseline: Sequence[Record]) -> list[str]:
    if not current or not baseline:
        return []
    now, then = current[0].versions, baseline[0].versions
    changes = [
        f"{name} {then[name]} to {now[name]}"
        for name in then
        if now.get(name, then[name]) != then[name]
    ]
    return [f"Versions changed: {', '.join(changes)}."] if changes else []

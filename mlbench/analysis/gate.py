"""The regression gate: new runs against a baseline's."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mlbench.analysis.scores import summarise
from mlbench.analysis.tolerances import Tolerances
from mlbench.grouping import group_by
from mlbench.metrics.names import higher_is_better
from mlbench.metrics.registry import TRAIN_HAMMING_LOSS
from mlbench.runs.record import Record

TRIPPING = ("regressed", "missing", "failed")
_ROUNDING = 1e-12
# Candidates whose validation scores are this close, as a share, can swap places with the BLAS.
_NEAR_TIE = 5e-3


@dataclass(frozen=True)
class Finding:
    """`status` is of a score (same, improved, regressed, missing) or, with no metric, of whole runs
    (missing, failed, skipped, new, incomparable)."""

    dataset: str
    method: str
    status: str
    metric: str | None = None
    baseline: float | None = None
    current: float | None = None
    tolerance: float | None = None
    detail: str = ""


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    notes: list[str] = field(default_factory=list)

    def having(self, *statuses: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.status in statuses]

    @property
    def compared(self) -> int:
        return len(self.having("same", "improved", "regressed"))

    @property
    def exit_status(self) -> int:
        if self.having("incomparable") or not (self.compared or self.having("failed")):
            return 2
        return int(bool(self.having(*TRIPPING)))


@dataclass(frozen=True)
class _Tipped:
    """The near ties that fell the other way: of the search, and of these metrics' rules."""

    settings: bool = False
    rules: frozenset[str] = frozenset()


def check(
    current: Sequence[Record],
    baseline: Sequence[Record],
    metrics: Sequence[str],
    tolerances: Tolerances,
) -> Verdict:
    """Compare means over the baseline's folds and seeds; by default, of all its metrics."""
    now, before = (group_by(side, _setting) for side in (current, baseline))
    settings = group_by(current, lambda run: (run.dataset, run.method))
    keys = list(dict.fromkeys([*before, *now]))
    ways = Counter(key[:2] for key in keys)
    findings, notes = [], []
    for key in keys:
        dataset, method = key[:2]
        name = method if ways[key[:2]] == 1 else f"{method} [{' '.join(key[2:]).strip()}]"
        runs, old = now.get(key, []), before.get(key, [])
        unmatched = [run for run in settings.get(key[:2], ()) if _setting(run) not in before]
        if trouble := _trouble(runs, old, unmatched):
            findings.append(Finding(dataset, name, trouble[0], detail=trouble[1]))
            continue
        if runs[0].specification != old[0].specification:
            notes.append(
                f"{method} was {old[0].specification}, and is now {runs[0].specification}."
            )
        slots = {run.slot for run in old}
        matched = [run for run in runs if run.slot in slots]
        tipped = _tipped(matched, old)
        if tipped.settings:
            notes.append(
                f"For {name} on {dataset}, the search chose other settings that validate as well, "
                "so default tolerances are ten times as wide."
            )
        elif tipped.rules:
            notes.append(
                f"For {name} on {dataset}, another kind of decision rule was chosen for "
                f"{', '.join(sorted(tipped.rules))}, whose default tolerance is ten times as wide."
            )
        findings += _scores(name, matched, old, metrics, tolerances, tipped)
    return Verdict(findings, list(dict.fromkeys([*notes, *_version_changes(current, baseline)])))


def _setting(run: Record) -> tuple[str, str, str, str]:
    return run.dataset, run.method, run.protocol, run.variant


def _trouble(
    runs: Sequence[Record], old: Sequence[Record], unmatched: Sequence[Record]
) -> tuple[str, str] | None:
    """Say why there are no scores to compare."""
    if runs and old and runs[0].dataset_hash != old[0].dataset_hash:
        return "incomparable", "the dataset's content differs from the baseline's"
    if not runs and unmatched:
        then, now = (" ".join(_setting(run)[2:]).strip() for run in (old[0], unmatched[0]))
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
            return "missing", f"there is no run for seed {run.seed}" + f", fold {run.fold}" * (
                run.fold is not None
            )
        if run.status == "ok" and by_slot[run.slot].status == "skipped":
            return "failed", f"it is now skipped: {by_slot[run.slot].error}"
    if unscored := [run for run in old if run.status != "ok"]:
        both = by_slot[unscored[0].slot].status == "skipped"
        return (
            ("skipped", str(unscored[0].error))
            if both
            else ("new", "the baseline has no score for it")
        )
    if len(old) % (old[0].folds or 1):
        return "incomparable", "the baseline lacks some of its folds"
    return None


def _tipped(runs: Sequence[Record], old: Sequence[Record]) -> _Tipped:
    """Nothing, unless the fixed settings and every validation score stayed where they were."""
    before, changed, rules = {run.slot: run for run in old}, False, set()
    for run in runs:
        then = before[run.slot]
        scores: list = [(each.search or {}).get("score") for each in (run, then)]
        if run.search is None or not all(isinstance(score, int | float) for score in scores):
            return _Tipped()
        names = {
            name for name, value in run.parameters.items() if then.parameters.get(name) != value
        }
        if not math.isclose(*scores, rel_tol=_NEAR_TIE) or not names <= set(
            run.search.get("settings", ())
        ):
            return _Tipped()
        changed |= bool(names)
        rules |= {metric for metric in then.thresholds if _rule(run, metric) != _rule(then, metric)}
    return _Tipped(changed, frozenset(rules))


def _rule(run: Record, metric: str) -> object:
    stored = run.thresholds.get(metric)
    return stored.get("rule") if isinstance(stored, dict) else None


def _scores(
    name: str,
    runs: Sequence[Record],
    old: Sequence[Record],
    metrics: Sequence[str],
    tolerances: Tolerances,
    tipped: _Tipped,
) -> Iterator[Finding]:
    dataset = old[0].dataset
    # A closer fit to the training rows is neither better nor worse.
    for metric in metrics or [each for each in old[0].metrics if each != TRAIN_HAMMING_LOSS]:
        before, now = summarise(old, metric)[0], summarise(runs, metric)[0]
        if math.isnan(before):
            if any(metric not in run.metrics for run in old):
                yield Finding(
                    dataset, name, "incomparable", metric, detail="the baseline lacks this metric"
                )
            continue
        if math.isnan(now):
            yield Finding(
                dataset, name, "missing", metric, before, detail="the run has no such score"
            )
            continue
        wide = tipped.settings or metric in tipped.rules
        allowed = tolerances.of(dataset, old[0].method, metric, wide).around(before)
        gain = (now - before) * (1 if higher_is_better(metric) else -1)
        status = (
            "same" if abs(gain) <= allowed + _ROUNDING else "improved" if gain > 0 else "regressed"
        )
        yield Finding(dataset, name, status, metric, before, now, allowed)


def _version_changes(current: Sequence[Record], baseline: Sequence[Record]) -> list[str]:
    if not current or not baseline:
        return []
    now, then = current[0].versions, baseline[0].versions
    changes = [
        f"{name} {then[name]} to {now[name]}"
        for name in then
        if now.get(name, then[name]) != then[name]
    ]
    return [f"Versions changed: {', '.join(changes)}."] * bool(changes)

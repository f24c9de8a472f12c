"""The regression gate: matching new runs with a baseline's, and the verdict on them all."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from mlbench._utils.grouping import group_by
from mlbench._utils.wording import option
from mlbench.analysis.gate.retraining import have_same_test_rows
from mlbench.analysis.gate.scoring import Finding, PairedRuns, gated_metrics, split_name
from mlbench.analysis.gate.tolerances import Tolerances
from mlbench.analysis.gathering.caveats import revision_notes
from mlbench.analysis.scores import cells, summarise_alike, why_incomplete
from mlbench.notes import gate as say
from mlbench.notes.note import Note
from mlbench.runs.records.record import Record

# The statuses that fail a check.
TRIPPING = ("regressed", "missing", "failed", "stale")


@dataclass
class Verdict:
    """The findings of one check. If it is `accepting` runs, `accepted` counts them afterwards."""

    findings: list[Finding] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    has_baseline: bool = True
    accepting: bool = False
    accepted: int = 0
    update_notes: list[Note] = field(default_factory=list)

    def having(self, *statuses: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.status in statuses]

    @property
    def compared(self) -> int:
        return len(self.having("same", "improved", "regressed"))

    @property
    def exit_status(self) -> int:
        """0 if it passed, 1 if it failed, and 2 if the sides are unlike or nothing was checked."""
        if self.having("incomparable") or not (self.compared or self.having("failed", "stale")):
            return 2
        return 1 if self.having(*TRIPPING) else 0


class _Setup(NamedTuple):
    """What runs must share with the baseline's to be compared with them."""

    dataset: str
    method: str
    options: str


class _Obstacle(NamedTuple):
    """Why some runs have no scores to compare."""

    status: str
    detail: str


def judge_runs(
    current: Sequence[Record],
    baseline: Sequence[Record],
    metrics: Sequence[str],
    tolerances: Tolerances,
    labels: Sequence[str] = (),
    accepting: bool = False,
) -> Verdict:
    """Compare the runs over the baseline's folds and seeds; by default, on all of its metrics.

    The metrics of single labels, or else F1, are compared for each of the `labels`. If the runs
    are for `accepting`, scores that cannot be compared are listed too, as `replaced`.
    """
    now, before = group_by(current, _setup), group_by(baseline, _setup)
    unmatched = cells(run for run in current if _setup(run) not in before)
    setups = dict.fromkeys([*before, *now])
    n_setups = Counter((setup.dataset, setup.method) for setup in setups)

    findings, notes, unproven_ties = [], [], []
    for setup in setups:
        cell = setup.dataset, setup.method
        name = setup.method if n_setups[cell] == 1 else f"{setup.method} [{setup.options}]"
        runs, olds = now.get(setup, []), before.get(setup, [])
        # Where the options have changed, the runs with the new ones stand in.
        successors = now[_setup(unmatched[cell][0])] if cell in unmatched else []
        if obstacle := _obstacle(runs, olds, successors):
            findings.append(Finding(setup.dataset, name, obstacle.status, detail=obstacle.detail))
            if accepting and olds and (runs or successors):
                findings += _replaced_scores(name, runs or successors, olds)
            continue
        paired = PairedRuns(name, runs, olds, tolerances)
        judged = paired.judge(metrics, labels)
        findings += judged
        notes += paired.notes(judged)
        if paired.may_have_tied(judged):
            unproven_ties.append(paired.cell)

    if unproven_ties:
        notes.append(say.tie_not_proven(unproven_ties))
    notes += _revision_changes(current, baseline)
    notes += revision_notes(current)
    notes += _version_changes(current, baseline)
    return Verdict(findings, list(dict.fromkeys(notes)), accepting=accepting)


def _setup(run: Record) -> _Setup:
    return _Setup(run.dataset, run.method, f"{run.protocol} {run.variant}".strip())


def _obstacle(
    runs: Sequence[Record], olds: Sequence[Record], successors: Sequence[Record]
) -> _Obstacle | None:
    if cause := _why_test_rows_differ(runs, olds):
        return _Obstacle("incomparable", cause)
    if not runs and successors:
        then, now = _setup(olds[0]).options, _setup(successors[0]).options
        return _Obstacle("incomparable", f"the baseline ran it as '{then}', and it is now '{now}'")
    if not runs:
        return _Obstacle("missing", "there is no run")
    for run in runs:
        if run.status == "failed":
            return _Obstacle("failed", str(run.error))
    if not olds:
        return _Obstacle("new", "the baseline does not have it")
    return _obstacle_in_splits(runs, olds)


def _obstacle_in_splits(runs: Sequence[Record], olds: Sequence[Record]) -> _Obstacle | None:
    """Check that each of the baseline's seeds and folds has a run, and that some have scores."""
    if not {run.seed for run in runs} & {old.seed for old in olds}:
        seeds = f"the baseline has seed {olds[0].seed}, and the runs seed {runs[0].seed}"
        return _Obstacle("incomparable", seeds)
    by_slot = {run.slot: run for run in runs}
    for old in olds:
        if old.slot not in by_slot:
            return _Obstacle("missing", f"there is no run for {split_name(old)}")
        if old.status == "ok" and by_slot[old.slot].status == "skipped":
            return _Obstacle("failed", f"it is now skipped: {by_slot[old.slot].error}")
    if not any(old.status == "ok" for old in olds):
        if by_slot[olds[0].slot].status == "skipped":
            return _Obstacle("skipped", str(olds[0].error))
        return _Obstacle("new", "the baseline has no score for it")
    # A fold that the baseline holds without a score must not excuse the others from the check.
    if why_incomplete([replace(old, status="ok") for old in olds]):
        return _Obstacle("incomparable", "the baseline lacks some of its folds")
    return None


def _why_test_rows_differ(runs: Sequence[Record], olds: Sequence[Record]) -> str | None:
    """Say why the two sides were not scored on the same rows, if they were not."""
    run = next((run for run in runs if run.status == "ok"), None)
    old = next((old for old in olds if old.status == "ok"), None)
    if run is None or old is None or have_same_test_rows(run, old):
        return None
    if run.split_by != old.split_by:
        return f"the baseline was split {old.splitting}, and it is now split {run.splitting}"
    if run.dataset_hash == old.dataset_hash:
        return None
    if run.folds:
        return (
            "the dataset's content differs from the baseline's, and so do its folds; to compare "
            f"retrained models, give both the same {option('test')}"
        )
    if run.test_labels_hash and run.test_labels_hash == old.test_labels_hash:
        return (
            "the test rows have the baseline's labels, but other features; if that is meant, "
            f"{option('update', True)} shows both sides' scores, and accepts the new ones"
        )
    return "the dataset's content differs from the baseline's, and its test rows are not the same"


def _replaced_scores(name: str, runs: Sequence[Record], olds: Sequence[Record]) -> list[Finding]:
    """List the old and the new scores, with no verdict."""
    findings = []
    for metric in gated_metrics(olds):
        (before, _), (now, _) = summarise_alike([olds, runs], metric)
        if math.isfinite(before) and math.isfinite(now):
            findings.append(Finding(runs[0].dataset, name, "replaced", metric, before, now))
    return findings


def _revision_changes(current: Sequence[Record], baseline: Sequence[Record]) -> list[Note]:
    """Say which revisions differ between the runs and the baseline's runs in the same slots."""
    by_slot = {old.slot: old for old in baseline}
    changes: list[list[str | int]] = []
    for run in current:
        old = by_slot.get(run.slot, run)
        for name in run.revisions | old.revisions:
            before, now = old.revision(name), run.revision(name)
            if before != now and [name, before, now] not in changes:
                changes.append([name, before, now])
    return [say.baseline_revisions_differ(changes)] if changes else []


def _version_changes(current: Sequence[Record], baseline: Sequence[Record]) -> list[Note]:
    if not current or not baseline:
        return []
    changes = {}
    for library, before in baseline[0].versions.items():
        now = current[0].versions.get(library, before)
        if now != before:
            changes[library] = [before, now]
    return [say.versions_changed(changes)] if changes else []

"""Near ties that another BLAS can break the other way: the one cause for which the gate widens.

A bug can change a search's choice or a decision rule just as rounding can. So a changed choice
counts as a tie only between runs that were provably made by the same code.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from mlbench.analysis.gathering.revisions import raised_revisions
from mlbench.metrics.registry import MODEL, PRIMARY_METRIC, rule_of
from mlbench.runs.records.record import Record

# Candidates whose validation scores are this close, as a share, can swap places with the BLAS.
_NEAR_TIE = 5e-3

# A new run, and the baseline's run of the same seed and fold.
RunPair = tuple[Record, Record]


@dataclass(frozen=True)
class ChangedChoices:
    """`settings` says that the search chose others. `rules` lists metrics whose rule changed."""

    settings: bool = False
    rules: frozenset[str] = frozenset()

    def affect(self, metric: str) -> bool:
        return (
            self.settings
            or (MODEL if metric.startswith("label-") else rule_of(metric)) in self.rules
        )


def same_code(run: Record, old: Record) -> bool:
    """Tell whether both runs come from the same source, libraries, data and specification.

    No hash covers an environment variable that the user's own code reads. So such code counts as
    the same only if the BLAS has changed, without which nothing else can have tipped a choice.
    """
    if run.code.keys() - {"mlbench"} and run.versions.get("blas") == old.versions.get("blas"):
        return False
    return (
        bool(run.code)
        and run.code == old.code
        and run.files == old.files
        and run.dataset_hash == old.dataset_hash
        and run.specification == old.specification
        and run.scale == old.scale
        and raised_revisions(run) == raised_revisions(old)
    )


def changed_choices(pairs: Sequence[RunPair]) -> ChangedChoices:
    """Find the choices that changed in a near tie.

    There are none if a fixed setting or any run's validation score has moved too.
    """
    settings: set[str] = set()
    rules: set[str] = set()
    for run, old in pairs:
        search = run.search or {}
        scores: list = [search.get("score"), (old.search or {}).get("score")]
        if not all(isinstance(score, int | float) for score in scores):
            return ChangedChoices()
        changed = {
            name
            for name in {*run.parameters, *old.parameters}
            if run.parameters.get(name) != old.parameters.get(name)
        }
        if not math.isclose(*scores, rel_tol=_NEAR_TIE) or changed - {*search.get("settings", ())}:
            return ChangedChoices()
        settings |= changed
        rules |= {metric for metric in old.thresholds if _rule(run, metric) != _rule(old, metric)}
        if run.overrides.get("rule_for", PRIMARY_METRIC) in rules and MODEL not in run.thresholds:
            rules.add(MODEL)
    return ChangedChoices(bool(settings), frozenset(rules))


def _rule(run: Record, metric: str) -> object:
    stored = run.thresholds.get(metric)
    return stored.get("rule") if isinstance(stored, dict) else None

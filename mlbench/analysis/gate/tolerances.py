"""How far a score may fall before the gate trips.

A default tolerance widens for two causes. One is retraining on other data. The other is a near tie
between settings or decision rules, which another BLAS can break the other way. A bug can change
such a choice too, so it counts as a tie only between runs that provably come from the same code.
"""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.metrics.names import is_fraction
from mlbench.metrics.registry import MODEL, PRIMARY_METRIC, rule_of
from mlbench.runs.records.record import Record

# A new run, and the baseline's run of the same seed and fold.
RunPair = tuple[Record, Record]

# Where the same code broke a tie otherwise, default tolerances are so many times as wide.
TIE_FACTOR = 10
# Candidates whose validation scores are this close, as a share, can swap places with the BLAS.
_NEAR_TIE = 5e-3
# In a mean over labels, one row can decide a rare label's whole share. The keys start the names.
_RARE_LABEL_FACTORS = {"macro": 2, "annotation": 2, "label": 5}
# With many labels, a whole score can be smaller than the usual tolerance. So a tolerance is then
# at most this share of the score, but never less than this share of the usual one.
_SHARE_FOR_MANY_LABELS = 0.1
# Retraining widens a tolerance by this number over √n, for n test rows. That makes it at least 2.5
# times the standard deviation of a harmless retraining's effect, as measured on validation rows.
_USUAL_NOISE = 100
_LESSER_NOISE = {
    **dict.fromkeys(["jaccard", "one-error", "top-1", "recall-1", "ndcg-1"], 75),
    **dict.fromkeys(["micro-f1", "example-f1", "hierarchical-f1"], 60),
    # These average over several scores of each row, so no single decision moves them far.
    **dict.fromkeys(["auc", "macro-auc", "micro-auc", "ranking-loss", "brier"], 50),
    **dict.fromkeys(["average-precision", "micro-average-precision"], 50),
    **dict.fromkeys(["top-K", "recall-K", "ndcg-K"], 50),
}


@dataclass(frozen=True)
class Tolerance:
    """An amount, or a share of the baseline's score, for the scores that have all these names.

    A share allows no less than `least`, and no more than `most`.
    """

    amount: float
    relative: bool = False
    names: frozenset[str] = frozenset()
    least: float = 0.0
    most: float = math.inf

    def around(self, baseline: float) -> float:
        if not self.relative:
            return self.amount
        return min(max(self.amount * abs(baseline), self.least), self.most)


class Tolerances:
    """The user's tolerances, such as `0.01`, `2%`, `auc=0.002` or `yeast/lrml/auc=0.01`.

    Every name in them must be `known`.
    """

    def __init__(self, texts: Sequence[str], known: Collection[str]) -> None:
        self._given = [_read_tolerance(text, known) for text in texts]

    def of(self, run: Record, metric: str, widening: float, label: str | None = None) -> Tolerance:
        """Return the given tolerance with the most names, of equals the last; or the default."""
        names = {run.dataset, run.method, metric, label}
        fitting = [tolerance for tolerance in self._given if tolerance.names <= names]
        if not fitting:
            return _default_tolerance(metric, widening, bool(run.top_k) and label is None)
        return max(reversed(fitting), key=lambda tolerance: len(tolerance.names))


def _read_tolerance(text: str, known: Collection[str]) -> Tolerance:
    selector, _, value = (part.strip() for part in text.rpartition("="))
    try:
        amount = float(value.removesuffix("%"))
    except ValueError:
        amount = math.nan
    if not 0 <= amount < math.inf:
        raise InputError(
            f"{option('tolerance', text)}: give a number, 0 or more, as in 0.01, 2%, auc=0.002 or "
            "yeast/lrml/auc=0.01."
        )
    names = []
    if selector in known:  # a name may hold a slash itself
        names = [selector]
    elif selector:
        names = selector.split("/")
    for name in names:
        if name not in known:
            cause = unknown_name("dataset, method, metric or label", name, sorted(known), most=60)
            raise InputError(f"{option('tolerance', text)}: {cause}")
    is_relative = value.endswith("%")
    return Tolerance(amount / 100 if is_relative else amount, is_relative, frozenset(names))


def _default_tolerance(metric: str, widening: float, is_over_many_labels: bool) -> Tolerance:
    factor = _RARE_LABEL_FACTORS.get(metric.partition("-")[0], 1) * widening
    # These are as small as the labels are rare, or have no upper bound.
    if "hamming-loss" in metric or metric == "brier" or not is_fraction(metric):
        return Tolerance(0.03 * factor, relative=True)
    usual = 0.01 * factor
    if not is_over_many_labels:
        return Tolerance(usual)
    share = _SHARE_FOR_MANY_LABELS
    return Tolerance(share * widening, relative=True, least=share * usual, most=usual)


def retraining_factor(metric: str, test_rows: int) -> float:
    """Return how many times the usual tolerance a score may fall if the training data differs.

    Other training rows change some of the test rows' predictions, for better or worse. The effect
    on a mean over n rows falls as 1/√n. `python -m benchmarks.retraining` measures the outcome.
    """
    name = metric.removesuffix(f":{MODEL}")
    if name not in _LESSER_NOISE:
        name = re.sub(r"-\d+$", "-K", name)
    noise = _LESSER_NOISE.get(name, _USUAL_NOISE)
    return min(max(noise / math.sqrt(test_rows), 1), TIE_FACTOR)


@dataclass(frozen=True)
class ChangedChoices:
    """`settings` says that the search chose others. `rules` has the metrics whose rule changed."""

    settings: bool = False
    rules: frozenset[str] = frozenset()

    def affect(self, metric: str) -> bool:
        rule = MODEL if metric.startswith("label-") else rule_of(metric)
        return self.settings or rule in self.rules


def changed_choices(pairs: Sequence[RunPair]) -> ChangedChoices:
    """Find the choices that changed in a near tie.

    There are none if a fixed setting or any run's validation score has moved too.
    """
    any_setting_changed = False
    rules: set[str] = set()
    for run, old in pairs:
        settings = _changed_settings(run, old)
        searched = set(run.searched)
        if not _validate_alike(run, old) or not settings <= searched:
            return ChangedChoices()
        any_setting_changed |= bool(settings)
        for metric in old.thresholds:
            if _kind_of_rule(run, metric) != _kind_of_rule(old, metric):
                rules.add(metric)
        # A model with no rule of its own uses that of the metric which it serves.
        if MODEL not in run.thresholds and run.overrides.get("rule_for", PRIMARY_METRIC) in rules:
            rules.add(MODEL)
    return ChangedChoices(any_setting_changed, frozenset(rules))


def _changed_settings(run: Record, old: Record) -> set[str]:
    names = run.parameters.keys() | old.parameters.keys()
    return {name for name in names if run.parameters.get(name) != old.parameters.get(name)}


def _validate_alike(run: Record, old: Record) -> bool:
    now, before = (run.search or {}).get("score"), (old.search or {}).get("score")
    if not (isinstance(now, int | float) and isinstance(before, int | float)):
        return False
    return math.isclose(now, before, rel_tol=_NEAR_TIE)


def _kind_of_rule(run: Record, metric: str) -> object:
    stored = run.thresholds.get(metric)
    return stored.get("rule") if isinstance(stored, dict) else None


def same_code(run: Record, old: Record) -> bool:
    """Tell whether both runs come from the same source, libraries, data and specification.

    No hash covers an environment variable that the user's own code reads. So such code counts as
    the same only if the BLAS has changed, without which nothing else can have tipped a choice.
    """
    if run.own_code and run.versions.get("blas") == old.versions.get("blas"):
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


def raised_revisions(run: Record) -> dict[str, int]:
    """Return the revisions that are not 1, so that a record which omits one compares equal."""
    return {name: revision for name, revision in run.revisions.items() if revision != 1}

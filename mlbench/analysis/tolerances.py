"""How far a score may fall before the gate trips."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mlbench.errors import InputError, unknown_name
from mlbench.metrics.names import is_fraction
from mlbench.wording import option

# Where the same code broke a tie otherwise, default tolerances are so many times as wide.
TIE_FACTOR = 10
# These average over every cell's score, so no single decision or first place moves them far.
_STEADY_METRICS = ("auc", "macro-auc", "micro-auc", "ranking-loss", "average-precision", "brier")


@dataclass(frozen=True)
class Tolerance:
    """An amount, or a share of the baseline's score, for the scores that have all these names."""

    amount: float
    relative: bool = False
    names: frozenset[str] = frozenset()

    def around(self, baseline: float) -> float:
        return self.amount * abs(baseline) if self.relative else self.amount


def retraining_factor(metric: str, test_rows: int) -> float:
    """Return how many times the usual tolerance a score may fall if the training data differs.

    Other training rows change some of the test rows' predictions, for better or worse. The effect
    on a mean over n rows falls as 1/√n. `python -m benchmarks.retraining` measures the outcome.
    """
    enough_rows = 2_500 if metric in _STEADY_METRICS else 10_000
    return min(max(math.sqrt(enough_rows / test_rows), 1), TIE_FACTOR)


def default_tolerance(metric: str, widening: float = 1) -> Tolerance:
    """Return a metric's tolerance, times `widening`."""
    # In a mean over labels, one row can decide a rare label's whole share.
    factor = {"macro": 2, "annotation": 2, "label": 5}.get(metric.partition("-")[0], 1) * widening
    # These are as small as the labels are rare.
    if "hamming-loss" in metric or metric == "brier" or not is_fraction(metric):
        return Tolerance(0.03 * factor, relative=True)
    return Tolerance(0.01 * factor)


class Tolerances:
    """Reads `0.01`, `2%`, `auc=0.002` or `yeast/lrml/auc=0.01`. Names must be `known`."""

    def __init__(self, texts: Sequence[str], known: Collection[str]) -> None:
        self._given = [_parse(text, known) for text in texts]

    def of(
        self, dataset: str, method: str, metric: str, widening: float, label: str | None = None
    ) -> Tolerance:
        """Return the given tolerance with the most names, of equals the last; or the default."""
        fitting = [each for each in self._given if each.names <= {dataset, method, metric, label}]
        return max(
            reversed(fitting),
            key=lambda each: len(each.names),
            default=default_tolerance(metric, widening),
        )


def _parse(text: str, known: Collection[str]) -> Tolerance:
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
    names = [selector] if selector in known else selector.split("/") if selector else []
    for name in names:
        if name not in known:
            cause = unknown_name("dataset, method, metric or label", name, sorted(known), most=60)
            raise InputError(f"{option('tolerance', text)}: {cause}")
    relative = value.endswith("%")
    return Tolerance(amount / 100 if relative else amount, relative, frozenset(names))

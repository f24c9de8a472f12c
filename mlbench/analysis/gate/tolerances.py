"""How far a score may fall before the gate trips."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option
from mlbench.metrics.names import is_fraction
from mlbench.metrics.registry import MODEL

# Where the same code broke a tie otherwise, default tolerances are so many times as wide.
TIE_FACTOR = 10
# Retraining widens a tolerance by this number over √n, for n test rows. That makes it at least 2.5
# times the standard deviation of a harmless retraining's effect, as measured on validation rows.
_USUAL_NOISE = 100
_LESSER_NOISE = {
    **dict.fromkeys(["jaccard", "one-error", "top-1", "recall-1", "ndcg-1"], 75),
    **dict.fromkeys(["micro-f1", "example-f1"], 60),
    # These average over several scores of each row, so no single decision moves them far.
    **dict.fromkeys(["auc", "macro-auc", "micro-auc", "ranking-loss", "brier"], 50),
    **dict.fromkeys(["average-precision", "micro-average-precision"], 50),
    **dict.fromkeys(["top-K", "recall-K", "ndcg-K"], 50),
}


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
    name = metric.removesuffix(f":{MODEL}")
    if name not in _LESSER_NOISE:
        name = re.sub(r"-\d+$", "-K", name)
    noise = _LESSER_NOISE.get(name, _USUAL_NOISE)
    return min(max(noise / math.sqrt(test_rows), 1), TIE_FACTOR)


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

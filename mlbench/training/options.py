"""What a user can choose about how methods are evaluated."""

import math
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

from mlbench._utils.options import expected
from mlbench.metrics.registry import PRIMARY_METRIC

PROTOCOLS = ("tuned", "paper")
SCALES = ("auto", "by-type", "columns+rows", "columns", "rows", "none")
THRESHOLD_RULES = ("auto", "global", "per-label", "native")
DEFAULT_FOLDS = 5
INNER_FOLDS = 3
# Where only the best scores are kept, this takes the place of the default selecting metric.
SELECT_AT_K = "ndcg-5"
# The options that say what a model's one rule is for.
PURPOSES = ("rule_for", "min_precision")
# The ways of altering the training rows, each with the level that leaves them as they are.
CONDITIONS = {"hide_labels": 0.0, "hide_positives": 0.0, "flip_labels": 0.0, "train_share": 1.0}
# The options by which a run can depart from its protocol. A record lists those that do.
OVERRIDABLE = ("scale", "select", "threshold", "stratify", *PURPOSES, "budget")

Condition = tuple[str, float]


def condition_of(name: str, level: float) -> Condition | None:
    """Return a condition, or None for the level that alters nothing."""
    return None if level == CONDITIONS[name] else (name, level)


def read_level(name: str, value: object) -> float:
    """Read a condition's level, such as 0.2 or 20%. One that leaves nothing to learn is refused."""
    ruinous = None if name == "flip_labels" else 1 - CONDITIONS[name]
    text = str(value).strip()
    with suppress(ArithmeticError):
        # In decimal, so that 7% is the same level as 0.07.
        share = float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
        if 0 <= share <= 1 and share != ruinous:
            return abs(share)  # not -0.0
    lowest = "above 0" if ruinous == 0 else "0"
    highest = "below 1" if ruinous == 1 else "1"
    raise expected(f"a share from {lowest} to {highest}, such as 0.2 or 20%", value)


def spell_condition(condition: Condition | None) -> str:
    """Write `hide-labels=0.5`, or nothing."""
    if condition is None:
        return ""
    name, level = condition
    return f"{name.replace('_', '-')}={level:.15g}"


@dataclass(frozen=True)
class ProtocolOptions:
    """The options of one run, already checked by the models in `runs/options`.

    `folds` forces cross-validation; `threshold` is a kind of rule, `auto` or a number. The model's
    one rule serves the metric `rule_for`, unless there is a `min_precision`. A fixed rule needs no
    out-of-fold scores, and `calibrate` asks for them all the same. `condition` is one of the
    CONDITIONS, with its level. `top_k` is how many scores of each row are kept, if the dataset has
    too many labels for all to be. The plan sets it, and no user does. It also sets `seconds`, which
    is this run's share of the `budget` that all the folds have.
    """

    protocol: str = "tuned"
    seed: int = 0
    folds: int | None = None
    scale: str = "auto"
    select: str = "average-precision"
    threshold: str | float = "auto"
    stratify: str = "labels"
    rule_for: str = PRIMARY_METRIC
    min_precision: float | None = None
    budget: float | None = None
    seconds: float = math.inf
    extra_metrics: tuple[str, ...] = ()
    calibrate: bool = False
    condition: Condition | None = None
    top_k: int | None = None

    @property
    def rule_choice(self) -> str | float:
        """The `threshold` in force: the paper keeps each loss's natural one."""
        return "native" if (self.protocol, self.threshold) == ("paper", "auto") else self.threshold

    @property
    def selecting_metric(self) -> str:
        """The `select` in force: the default needs every score, so `top_k` has another."""
        is_default = self.select == ProtocolOptions.select
        return SELECT_AT_K if is_default and self.top_k is not None else self.select

    def overrides(self) -> dict[str, str | float]:
        """Return the options that differ from the protocol as it is documented."""
        overrides = {}
        for name in OVERRIDABLE:
            if getattr(self, name) != getattr(ProtocolOptions, name):
                overrides[name] = getattr(self, name)
        if self.condition:
            name, level = self.condition
            overrides[name] = level
        return overrides

"""What a user can choose about how methods are evaluated."""

import math
from dataclasses import dataclass

from mlbench.errors import InputError, unknown_name
from mlbench.metrics.names import TRAIN_HAMMING_LOSS, check_metric

PROTOCOLS = ("tuned", "paper")
SCALES = ("auto", "columns+rows", "columns", "rows", "none")
DEFAULT_FOLDS = 5
_RULES = ("auto", "global", "per-label", "native")


def parse_threshold(text: str) -> str | float:
    if text in _RULES:
        return text
    try:
        number = float(text)
    except ValueError:
        raise unknown_name("threshold", text, [*_RULES, "a number"]) from None
    if not math.isfinite(number):
        raise InputError(f"The threshold must be finite, but it is {text}.")
    return number


@dataclass(frozen=True)
class Options:
    """`folds` forces cross-validation; `threshold` is a kind of rule, `auto` or a number."""

    protocol: str = "tuned"
    seed: int = 0
    folds: int | None = None
    scale: str = "auto"
    select: str = "average-precision"
    threshold: str | float = "auto"
    extra_metrics: tuple[str, ...] = ()
    stratify: str = "labels"

    def __post_init__(self) -> None:
        if check_metric(self.select) == TRAIN_HAMMING_LOSS:
            raise InputError("Settings are chosen on held-out rows: use --select hamming-loss.")

    @property
    def rule_choice(self) -> str | float:
        """The `threshold` in force: the paper keeps each loss's natural one."""
        return "native" if (self.protocol, self.threshold) == ("paper", "auto") else self.threshold

    def overrides(self) -> dict[str, str | float]:
        """The options that differ from the protocol as it is documented."""
        names = ("scale", "select", "threshold")
        return {
            name: getattr(self, name)
            for name in names
            if getattr(self, name) != getattr(Options, name)
        }
